// SPDX-License-Identifier: MIT
/* Non-maximum suppression, alone and as the end of an SSD. */
#include <math.h>

#include "flatbuffers.h"
#include "lowering.h"

/* With @kind set it is the soft form, which also gives the scores. */
uint32_t tflite_nms(struct lower *l, struct tflite_operator *op, int kind)
{
	static const struct nna_tensor_desc out[3] = {
		{ .type = NNA_I32 },
		{ .type = NNA_F32 },
		{ .type = NNA_I32 },
	};
	uint32_t in[2], values[3];
	struct nna_layer_desc layer = {
		.op = NNA_OP_NMS,
		.input_count = 2,
		.inputs = in,
		.output_count = 3,
		.outputs = out,
	};
	struct nna_nms_params *params = &layer.params.nms;

	if (!tflite_has_outputs(l, op, kind ? 3 : 2))
		return NNA_NONE;
	in[0] = lower_unsqueeze(l, tflite_input(op, 0), 1);
	in[1] = lower_unsqueeze(l, tflite_input(op, 1), 3);
	params->limit = lower_narrow(l, lower_read_int(l, tflite_input(op, 2), "limit"));
	params->iou_threshold = (float)lower_read_number(l, tflite_input(op, 3), "overlap");
	params->score_threshold = (float)lower_read_number(l, tflite_input(op, 4), "least score");
	params->inclusive = true;
	if (kind)
		params->sigma = (float)lower_read_number(l, tflite_input(op, 5), "sigma");
	lower_layer(l, &layer, values);
	op->outputs[1] = values[1];
	op->outputs[op->output_count - 1] = values[2];
	return lower_squeeze(l, lower_slice(l, values[0], 1, 2, 1), 1u << 1);
}

static int32_t read_count(struct fb_buffer *options, const char *key, double absent)
{
	double count = flex_number(options, key, absent);

	if (!(fabs(count) <= INT32_MAX))
		options->damaged = true;
	return options->damaged ? 0 : (int32_t)count;
}

uint32_t tflite_detection(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	static const char *const scales[] = { "y_scale", "x_scale", "h_scale", "w_scale" };
	struct fb_buffer options = { .data = op->custom_options, .bytes = op->custom_bytes };
	struct nna_layer_desc layer = {
		.op = NNA_OP_DETECTION,
		.input_count = op->input_count,
		.inputs = op->inputs,
		.output_count = 4,
	};
	struct nna_detection_params *params = &layer.params.detection;

	params->classes = read_count(&options, "num_classes", 0);
	params->max_detections = read_count(&options, "max_detections", 0);
	params->classes_per_detection = read_count(&options, "max_classes_per_detection", 0);
	params->detections_per_class = read_count(&options, "detections_per_class", 100);
	params->regular = read_count(&options, "use_regular_nms", 0) != 0;
	params->score_threshold = (float)flex_number(&options, "nms_score_threshold", 0);
	params->iou_threshold = (float)flex_number(&options, "nms_iou_threshold", 0);
	for (size_t i = 0; i < ARRAY_SIZE(scales); i++)
		params->scale[i] = (float)flex_number(&options, scales[i], 0);
	if (options.damaged)
		return lower_fail(l, NNA_INVALID, "its options are damaged");
	return tflite_has_outputs(l, op, 4) ? lower_layer(l, &layer, op->outputs) : NNA_NONE;
}
