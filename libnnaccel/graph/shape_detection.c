// SPDX-License-Identifier: MIT
/* Shape rules of the operators that work on boxes. */
#include <float.h>
#include <math.h>

#include "graph/shape.h"

#define MAX_ROI_SAMPLES 64

static bool all_inputs_real(struct infer *c, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		if (!check_class("an input", input_desc(c, i), REAL))
			return false;
	return true;
}

bool shape_roi_align(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *boxes = input_desc(c, 1);
	const struct nna_tensor_desc *batches = input_desc(c, 2);
	struct nna_roi_align_params *p = &c->params->roi_align;
	struct nna_tensor_desc *y = start_output(c, 0, x);

	if (p->scale == 0)
		p->scale = 1;
	return all_inputs_real(c, 2) && check_alike("the output", y, x) &&
	       check_rank("the input", x, 4, 4) &&
	       need(x->shape[1] && x->shape[2], "the image is empty") &&
	       check_rank("the boxes", boxes, 2, 2) &&
	       check_dims("the boxes", boxes, boxes->shape[0], 4) &&
	       check_class("the batch indices", batches, INTEGER) &&
	       check_dims("the batch indices", batches, boxes->shape[0]) &&
	       check_range("the kind of pooling", p->kind, 0, NNA_POOL_AVERAGE) &&
	       check_range("the number of samples", p->samples, 0, MAX_ROI_SAMPLES) &&
	       check_float("the scale", p->scale, 0, FLT_MAX) && check_flag(&p->half_pixel) &&
	       add_dim(y, boxes->shape[0]) && add_dims(y, p->size, 2) && add_dim(y, x->shape[3]);
}

static bool check_thresholds(float score, float iou)
{
	return check_float("the score threshold", score, -INFINITY, INFINITY) &&
	       check_float("the overlap threshold", iou, 0, 1);
}

bool shape_nms(struct infer *c)
{
	const struct nna_tensor_desc *boxes = input_desc(c, 0), *scores = input_desc(c, 1);
	struct nna_nms_params *p = &c->params->nms;
	struct nna_tensor_desc *rows = start_plain_output(c, 0, NNA_I64), *kept;
	int64_t groups;

	if (!all_inputs_real(c, 2) || !check_rank("the scores", scores, 3, 3))
		return false;
	groups = (int64_t)scores->shape[0] * scores->shape[1];
	kept = start_output(c, 1, scores);
	return check_dims("the boxes", boxes, scores->shape[0], scores->shape[2], 4) &&
	       check_range("batches times classes", groups, 0, INT32_MAX) &&
	       check_range("the limit", p->limit, 0, INT32_MAX) &&
	       check_thresholds(p->score_threshold, p->iou_threshold) &&
	       check_float("sigma", p->sigma, 0, FLT_MAX) && check_flag(&p->inclusive) &&
	       check_flag(&p->centre_boxes) && check_index_output(rows) &&
	       add_dim(rows, groups * p->limit) && add_dim(rows, 3) &&
	       check_alike("the scores kept", kept, scores) && add_dim(kept, rows->shape[0]) &&
	       check_index_output(start_plain_output(c, 2, NNA_I64));
}

bool shape_detection(struct infer *c)
{
	const struct nna_tensor_desc *encodings = input_desc(c, 0), *scores = input_desc(c, 1);
	struct nna_detection_params *p = &c->params->detection;
	int32_t count;

	if (!all_inputs_real(c, 3) || !check_rank("the box encodings", encodings, 3, 3) ||
	    !check_rank("the scores", scores, 3, 3))
		return false;
	count = encodings->shape[1];
	if (!check_dims("the box encodings", encodings, 1, count, MAX(encodings->shape[2], 4)) ||
	    !check_dims("the scores", scores, 1, count, scores->shape[2]) ||
	    !check_dims("the anchors", input_desc(c, 2), count, 4) ||
	    !check_range("the number of classes", p->classes, MAX(scores->shape[2] - 1, 1),
			 scores->shape[2]) ||
	    !check_range("the number of detections", p->max_detections, 0, INT32_MAX) ||
	    !check_range("classes per detection", p->classes_per_detection, 1, INT32_MAX) ||
	    !check_flag(&p->regular) ||
	    !check_range("detections per class", p->detections_per_class, p->regular, INT32_MAX) ||
	    !check_thresholds(p->score_threshold, p->iou_threshold))
		return false;
	for (int i = 0; i < 4; i++) {
		struct nna_tensor_desc *y = start_plain_output(c, i, NNA_F32);

		if (!check_float("a box scale", p->scale[i], FLT_MIN, FLT_MAX) ||
		    !need(y->type == NNA_F32, "the outputs must be fp32") || !add_dim(y, 1) ||
		    (i < 3 && !add_dim(y, (int64_t)p->max_detections * p->classes_per_detection)) ||
		    (i == 0 && !add_dim(y, 4)))
			return false;
	}
	return true;
}
