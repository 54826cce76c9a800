// SPDX-License-Identifier: MIT
#include "samples.h"

#include <string.h>

#include "base.h"

const struct form forms[FORM_COUNT] = {
	[FORM_FP32] = { "fp32", NNA_F32, NNA_F32, NNA_F32, false },
	[FORM_FP16] = { "fp16", NNA_F16, NNA_F16, NNA_F16, false },
	[FORM_BF16] = { "bf16", NNA_BF16, NNA_BF16, NNA_BF16, false },
	[FORM_DYNAMIC] = { "dynamic", NNA_F32, NNA_I8, NNA_F32, false },
	[FORM_UINT8] = { "uint8", NNA_U8, NNA_U8, NNA_I32, true },
	[FORM_INT8] = { "int8", NNA_I8, NNA_I8, NNA_I32, true },
	[FORM_INT16X8] = { "int16x8", NNA_I16, NNA_I8, NNA_I64, true },
	[FORM_INT32] = { "int32", NNA_I32, NNA_I32, NNA_I32, false },
	[FORM_INT64] = { "int64", NNA_I64, NNA_I64, NNA_I64, false },
	[FORM_BOOL] = { "bool", NNA_BOOL, NNA_BOOL, NNA_BOOL, false },
};

#define IMAGE "x1x6x5x8"
#define DYNAMIC .dynamic = NNA_DYNAMIC_ASYMMETRIC

const struct sample samples[] = {
	{ "conv, 1-D", NNA_OP_CONV, "x2x9x4 w6x3x2", "x2x5x6",
	  .params.conv = { .window.dilation = { 2 }, .groups = 2, DYNAMIC } },
	{ "conv, 2-D", NNA_OP_CONV, IMAGE " w8x3x3x8 b8", "x1x3x2x8",
	  .params.conv = { .window = { .stride = { 2, 2 }, .after = { 1, 1 } }, DYNAMIC } },
	{ "conv, 3-D", NNA_OP_CONV, "x1x3x4x5x2 w4x2x3x3x2 b4", "x1x3x2x3x4",
	  .params.conv = { .window.before = { 1 }, DYNAMIC } },
	{ NULL, NNA_OP_CONV, IMAGE " w8x3x3x1 b8", "x1x4x3x8",
	  .params.conv = { .groups = 8, DYNAMIC } },
	{ NULL, NNA_OP_TRANSPOSED_CONV, IMAGE " w4x3x3x8 b4", "x1x12x10x4",
	  .params.conv = { .window = { .stride = { 2, 2 }, .after = { 1, 1 } }, DYNAMIC } },
	{ NULL, NNA_OP_FULLY_CONNECTED, "x1x8 w5x8 b5", "x1x5", .params.conv = { DYNAMIC } },
	{ "matmul", NNA_OP_MATMUL, "x2x1x3x4 x3x4x5", "x2x3x3x5", .kinds = 0 },
	{ "matmul by weights", NNA_OP_MATMUL, "x2x3x4 w5x4", "x2x3x5",
	  .params.matmul = { .transpose_b = true, DYNAMIC } },
	{ NULL, NNA_OP_POOL, IMAGE, "x1x3x2x8",
	  .params.pool = { .window.stride = { 2, 2 }, .size = { 2, 2 } },
	  .kinds = NNA_POOL_L2 + 1 },
	{ "max_pool, 3-D, with indices", NNA_OP_POOL, "x1x3x4x4x2", "x1x2x3x3x2 i1x2x3x3x2",
	  .params.pool = { .window.stride = { 2 }, .size = { 2, 2, 2 }, .overhang = { 1 } } },
	{ NULL, NNA_OP_RESIZE, IMAGE, "x1x12x10x8", .params.resize.size = { 12, 10 },
	  .kinds = NNA_RESIZE_LINEAR + 1 },
	{ NULL, NNA_OP_UNARY, IMAGE, IMAGE, .params.unary = { .alpha = 0.25f, .beta = 1 },
	  .kinds = NNA_UNARY_COUNT },
	{ NULL, NNA_OP_BINARY, IMAGE " x8", IMAGE, .kinds = NNA_BINARY_COUNT },
	{ NULL, NNA_OP_SELECT, "c3x1 x4 x2x1x1", "x2x3x4", .kinds = 0 },
	{ NULL, NNA_OP_CAST, IMAGE, "i1x6x5x8", .kinds = 0 },
	{ "convert from fp32", NNA_OP_CONVERT, "f1x6x5x8", IMAGE, .kinds = 0 },
	{ "convert to fp32", NNA_OP_CONVERT, IMAGE, "f1x6x5x8", .kinds = 0 },
	{ "convert within a type", NNA_OP_CONVERT, IMAGE, IMAGE, .kinds = 0 },
	{ NULL, NNA_OP_REDUCE, IMAGE, "x1x8", .params.reduce.axes = 0x6,
	  .kinds = NNA_REDUCE_MAX + 1 },
	{ "arg_min, arg_max", NNA_OP_ARG, IMAGE, "i1x6x5", .params.arg.axis = -1 },
	{ NULL, NNA_OP_TOP_K, "x3x9", "x3x4 i3x4", .params.top_k = { .axis = -1, .k = 4 } },
	{ NULL, NNA_OP_CUMSUM, "x3x9", "x3x9", .params.cumsum.axis = 1 },
	{ NULL, NNA_OP_SOFTMAX, "x3x9", "p3x9", .params.softmax.axis = -1 },
	{ NULL, NNA_OP_SOFTMAX, "x3x9", "x3x9", .params.softmax = { .axis = -1, .log = true } },
	{ NULL, NNA_OP_NORM, "x3x9 x9 x9", "x3x9", .params.norm = { .axes = 0x2, .epsilon = 1e-5f },
	  .kinds = NNA_NORM_L2 + 1 },
	{ NULL, NNA_OP_LRN, IMAGE, IMAGE, .params.lrn = { 2, 2, 1, 0.01f, 0.75f } },
	{ NULL, NNA_OP_RESHAPE, IMAGE, "x30x8", .params.reshape = { 2, { 30, 8 } } },
	{ NULL, NNA_OP_COPY, "x3x4", "x4x3", .params.copy = { 2, { 4, 3 }, { -1, 4 }, 3 } },
	{ NULL, NNA_OP_CONCAT, IMAGE " x1x6x5x16", "x1x6x5x24", .params.concat.axis = -1 },
	{ NULL, NNA_OP_PAD, IMAGE, "x1x7x7x8",
	  .params.pad = { .before = { 0, 1 }, .after = { 0, 0, 2 } } },
	{ NULL, NNA_OP_GATHER, "x2x5x3 i2x4", "x2x4x3", .params.gather = { NNA_INDEX_AXIS, 1, 1 } },
	{ NULL, NNA_OP_GATHER, "x3x5 i2x7", "x2x7", .params.gather = { NNA_INDEX_ELEMENTS, 1, 0 } },
	{ NULL, NNA_OP_GATHER, "x3x5x4 i6x2", "x6x4", .params.gather.kind = NNA_INDEX_ND },
	{ NULL, NNA_OP_SCATTER, "x3x5 i2x4 x2x4", "x3x5",
	  .params.scatter.kind = NNA_INDEX_ELEMENTS },
	{ NULL, NNA_OP_SCATTER, "x3x5x4 i6x2 x6x4", "x3x5x4", .params.scatter.kind = NNA_INDEX_ND },
	{ NULL, NNA_OP_LSTM,
	  "x3x2x5 x2x4 s2x4 - w4x5 w4x5 w4x5 w4x5 w4x4 w4x4 w4x4 w4x4 b4 b4 b4 b4",
	  "x3x2x4 x2x4 s2x4", .params.lstm = { DYNAMIC } },
	{ "lstm with peepholes, norms and a projection", NNA_OP_LSTM,
	  "x3x2x5 x2x3 s2x4 - - w4x5 w4x5 w4x5 - w4x3 w4x3 w4x3 - b4 b4 b4 - s4 - s4 - s4 s4 s4 "
	  "w3x4 b3",
	  "x3x2x3 x2x3 s2x4",
	  .params.lstm = { DYNAMIC, .gate_scale = { 0, 1e-3f, 1e-3f, 1e-3f } } },
	{ NULL, NNA_OP_GRU, "x3x2x5 x2x4 w12x5 w12x4 b12 b12 i2", "x3x2x4 x2x4", .kinds = 0 },
	{ NULL, NNA_OP_RFFT, "x2x3x8", "x2x3x5x2", .kinds = 0 },
	{ NULL, NNA_OP_ROI_ALIGN, IMAGE " x3x4 i3", "x3x2x2x8",
	  .params.roi_align = { NNA_POOL_AVERAGE, .size = { 2, 2 } } },
	{ NULL, NNA_OP_NMS, "x2x7x4 x2x3x7", "i24x3 x24 i",
	  .params.nms = { .limit = 4, .iou_threshold = 0.5f } },
	{ NULL, NNA_OP_DETECTION, "x1x7x4 x1x7x4 x7x4", "f1x6x4 f1x6 f1x6 f1",
	  .params.detection = { 3, 3, 2, false, 2, 0, 0.5f, { 10, 10, 5, 5 } } },
};

const size_t sample_count = ARRAY_SIZE(samples);

static void quantize(struct operand *o, uint32_t count, float scale, int32_t zero_point)
{
	o->desc.quant.count = count;
	for (size_t i = 0; i < SAMPLE_CHANNELS; i++) {
		o->scale[i] = scale;
		o->zero_point[i] = zero_point;
	}
}

static void encode(struct operand *o, char role, const struct form *form, enum nna_op op)
{
	enum nna_type type = form->activations;
	bool per_channel = form->weights == NNA_I8 && op <= NNA_OP_FULLY_CONNECTED;

	o->desc.type = type;
	o->absent = role == '-';
	o->constant = role == 'w' || role == 'b';
	quantize(o, form->quantized, 0x1p-4f, type == NNA_U8 ? 128 : 0);
	if (role == 'w') {
		o->desc.type = form->weights;
		quantize(o,
			 per_channel ? o->desc.shape[0] : form->quantized || type != form->weights,
			 0x1p-7f, o->zero_point[0]);
	} else if (role == 'b') {
		o->desc.type = form->bias;
		quantize(o, form->quantized, 0x1p-11f, 0);
	} else if (role == 'p') {
		quantize(o, form->quantized, type == NNA_I16 ? 0x1p-15f : 0x1p-8f,
			 type == NNA_I8 ? -128 : 0);
	} else if (role == 's' && form->quantized) {
		o->desc.type = NNA_I16;
		quantize(o, 1, 0x1p-11f, 0);
	} else if (strchr("fic", role)) {
		o->desc.type = role == 'f' ? NNA_F32 : role == 'i' ? NNA_I32 : NNA_BOOL;
		quantize(o, 0, 1, 0);
	}
}

static uint32_t parse(struct operand *operands, const char *text, const struct form *form,
		      enum nna_op op)
{
	uint32_t count = 0;

	while (*text) {
		struct operand *o = &operands[count++];
		char role = *text++, *end;

		for (; *text && *text != ' '; text = end + (*end == 'x'))
			o->desc.shape[o->desc.rank++] = (int32_t)strtol(text, &end, 10);
		text += *text == ' ';
		encode(o, role, form, op);
	}
	return count;
}

void trial_start(struct trial *trial, const struct sample *sample, uint32_t kind,
		 enum form_index form)
{
	struct nna_layer_desc *layer = &trial->layer;

	*trial = (struct trial){ .layer = { .op = sample->op, .params = sample->params } };
	if (sample->kinds)
		layer->params.words[0] = kind;
	layer->input_count = parse(trial->inputs, sample->inputs, &forms[form], layer->op);
	layer->output_count = parse(trial->outputs, sample->outputs, &forms[form], layer->op);
	if (layer->op == NNA_OP_BINARY && kind >= NNA_BINARY_EQUAL)
		encode(trial->outputs, 'c', &forms[form], layer->op);
}

static struct nna_tensor_desc describe(const struct operand *o)
{
	struct nna_tensor_desc desc = o->desc;

	desc.quant.scale = o->scale;
	desc.quant.zero_point = o->zero_point;
	return desc;
}

static enum nna_status add_operand(struct nna_graph *graph, const struct operand *o,
				   uint32_t *value)
{
	static const int64_t zeros[4096];
	struct nna_tensor_desc desc = describe(o);

	*value = NNA_NONE;
	if (o->absent)
		return NNA_OK;
	if (o->constant && !nna_desc_check(&desc) && nna_desc_bytes(&desc) <= sizeof(zeros))
		return nna_graph_add_constant(graph, "", &desc, zeros, nna_desc_bytes(&desc),
					      NNA_COPY, value);
	return nna_graph_add_input(graph, "", &desc, value);
}

enum nna_status trial_build(const struct trial *trial, struct nna_graph **graph)
{
	uint32_t inputs[SAMPLE_INPUTS], outputs[SAMPLE_OUTPUTS];
	struct nna_tensor_desc wanted[SAMPLE_OUTPUTS];
	struct nna_layer_desc layer = trial->layer;
	enum nna_status status;

	*graph = NULL;
	status = nna_graph_create(graph);
	for (uint32_t i = 0; !status && i < layer.input_count; i++)
		status = add_operand(*graph, &trial->inputs[i], &inputs[i]);
	for (size_t i = 0; i < SAMPLE_OUTPUTS; i++)
		wanted[i] = describe(&trial->outputs[i]);
	layer.inputs = inputs;
	layer.outputs = trial->outputs[0].absent ? NULL : wanted;
	if (!status)
		status = nna_graph_add_layer(*graph, &layer, outputs);
	for (uint32_t i = 0; !status && i < layer.output_count; i++)
		status = nna_graph_add_output(*graph, "", outputs[i]);
	return status;
}
