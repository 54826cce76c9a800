// SPDX-License-Identifier: MIT
/* Operators that take or give indices. */
#include <math.h>

#include "operators.h"

static struct onnx_tensor *gather_in(struct onnx *o, const struct nna_gather_params *how,
				     struct onnx_tensor *x, struct onnx_tensor *indices,
				     struct onnx_order order)
{
	uint32_t from = onnx_value_in(o, x, order), picks = onnx_value(o, indices);
	struct nna_params params = { 0 };

	params.gather = *how;
	return onnx_wrap(o, lower_op(o->l, NNA_OP_GATHER, &params, NULL, from, picks), order);
}

struct onnx_tensor *onnx_gather(struct onnx *o, struct onnx_tensor *x, struct onnx_tensor *indices,
				int32_t axis)
{
	struct nna_gather_params how = { NNA_INDEX_AXIS, onnx_stored_axis(x->order, axis), 0 };
	int64_t shape[2 * NNA_MAX_RANK];
	struct onnx_tensor *y;
	int32_t rank = 0;

	for (int32_t d = 0; d < x->desc.rank; d++) {
		if (d != axis)
			shape[rank++] = x->desc.shape[d];
		for (int32_t i = 0; d == axis && i < indices->desc.rank; i++)
			shape[rank++] = indices->desc.shape[i];
	}
	if (nna_desc_elements(&indices->desc) == 1 && onnx_is_constant(o, indices)) {
		int64_t index = lower_read_int(o->l, onnx_value(o, indices), "index");

		y = onnx_slice(o, x, axis, index < 0 ? index + x->desc.shape[axis] : index, 1);
	} else {
		/* With the indices as one dimension, the others stay where they are stored. */
		y = gather_in(o, &how, x, onnx_along(o, indices, 0, 1), x->order);
	}
	return onnx_reshape(o, y, rank, shape);
}

static struct onnx_tensor *gather(struct onnx *o)
{
	return onnx_gather(o, o->in[0], o->in[1], onnx_axis(o, 0, o->in[0]->desc.rank));
}

static struct onnx_tensor *gather_points(struct onnx *o)
{
	struct nna_gather_params how = {
		.kind = o->variant,
		.axis = lower_narrow(o->l, onnx_int(o, "axis", 0)),
		.batch_dims = lower_narrow(o->l, onnx_int(o, "batch_dims", 0)),
	};

	return gather_in(o, &how, o->in[0], o->in[1], ONNX_AS_IS);
}

/* Step t of a row of length n comes from step n - 1 - t, as long as there is one. */
static struct onnx_tensor *reverse_sequence(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *steps, *from, *within;
	int32_t rank = x->desc.rank, time = lower_axis(o->l, onnx_int(o, "time_axis", 0), rank);
	int32_t batch = lower_axis(o->l, onnx_int(o, "batch_axis", 1), rank);
	struct nna_gather_params how = { NNA_INDEX_ELEMENTS, time, 0 };

	steps = onnx_along(o, onnx_iota(o, x->desc.shape[time]), time, rank);
	from = onnx_along(o, o->in[1], batch, rank);
	within = onnx_binary(o, NNA_BINARY_LESS, steps, from);
	from = onnx_with_scalar(o, NNA_BINARY_SUB, onnx_binary(o, NNA_BINARY_SUB, from, steps), 1);
	from = onnx_broadcast_like(o, onnx_select(o, within, from, steps), x);
	return gather_in(o, &how, x, from, ONNX_AS_IS);
}

static struct onnx_tensor *scatter(struct onnx *o)
{
	struct nna_params params = { 0 };
	uint32_t inputs[3];

	params.scatter.kind = o->variant;
	params.scatter.axis = lower_narrow(o->l, onnx_int(o, "axis", 0));
	params.scatter.mode = onnx_choice(o, "reduction", "none", "add", "mul", "min", "max");
	for (int i = 0; i < 3; i++)
		inputs[i] = onnx_value(o, o->in[i]);
	return onnx_wrap(o, lower_inputs(o->l, NNA_OP_SCATTER, &params, NULL, inputs, 3),
			 ONNX_AS_IS);
}

/* Whether each position along @axis of @depth is the one that @indices has there. */
static struct onnx_tensor *mark(struct onnx *o, struct onnx_tensor *indices, int32_t axis,
				int64_t depth)
{
	struct onnx_tensor *positions =
		onnx_along(o, onnx_iota(o, depth), axis, indices->desc.rank);

	return onnx_binary(o, NNA_BINARY_EQUAL, indices, positions);
}

static struct onnx_tensor *one_hot(struct onnx *o)
{
	struct onnx_tensor *indices = onnx_cast(o, o->in[0], NNA_I64), *values, *off, *negative;
	int32_t axis = onnx_axis(o, -1, indices->desc.rank + 1);
	double depth = trunc(onnx_number(o, 1, "depth", 0));

	if (!onnx_require(o, depth >= 1 && depth <= INT32_MAX, "its depth is %g", depth))
		return NULL;
	if (o->opset >= 11) {
		negative = onnx_with_scalar(o, NNA_BINARY_LESS, indices, 0);
		indices = onnx_select(o, negative,
				      onnx_with_scalar(o, NNA_BINARY_ADD, indices, depth), indices);
	}
	indices = mark(o, onnx_unsqueeze(o, indices, 1u << axis), axis, (int64_t)depth);
	values = onnx_reshape_to(o, o->in[2], 2);
	off = onnx_slice(o, values, 0, 0, 1);
	return onnx_select(o, indices, onnx_slice(o, values, 0, 1, 1), off);
}

static struct onnx_tensor *arg(struct onnx *o, struct onnx_tensor *x, int32_t axis, bool smallest)
{
	struct nna_params params = { 0 };

	params.arg = (struct nna_arg_params){
		.axis = onnx_stored_axis(x->order, axis),
		.smallest = smallest,
		.last_index = !!onnx_int(o, "select_last_index", 0),
		.keep_dims = 1,
	};
	return onnx_apply(o, NNA_OP_ARG, &params, x, x->order);
}

/* @variant is 1 for ArgMin. */
static struct onnx_tensor *arg_extreme(struct onnx *o)
{
	int32_t axis = onnx_axis(o, 0, o->in[0]->desc.rank);
	struct onnx_tensor *y = arg(o, o->in[0], axis, o->variant);

	return onnx_int(o, "keepdims", 1) ? y : onnx_squeeze(o, y, 1u << axis);
}

static struct onnx_tensor *hardmax(struct onnx *o)
{
	int32_t axis;
	struct onnx_tensor *x = onnx_softmax_input(o, &axis), *y;

	y = mark(o, arg(o, x, axis, false), axis, x->desc.shape[axis]);
	return onnx_reshape_like(o, onnx_cast(o, y, x->type), &o->in[0]->desc);
}

static struct onnx_tensor *top_k(struct onnx *o)
{
	struct nna_layer_desc layer = { .op = NNA_OP_TOP_K, .input_count = 1, .output_count = 2 };
	struct onnx_tensor *x = o->in[0];
	uint32_t input = onnx_stored(o, x), outputs[2];
	int64_t k = onnx_int(o, "k", 0);

	onnx_int_operand(o, "k", 1, &k, 1);
	layer.inputs = &input;
	layer.params.top_k = (struct nna_top_k_params){
		.axis = onnx_stored_axis(x->order, onnx_axis(o, -1, x->desc.rank)),
		.k = lower_narrow(o->l, k),
		.smallest = !onnx_int(o, "largest", 1),
	};
	lower_layer(o->l, &layer, outputs);
	onnx_yield(o, 1, onnx_wrap(o, outputs[1], x->order));
	return onnx_wrap(o, outputs[0], x->order);
}

/* Shapes are fixed, so the rows past the boxes that are kept hold -1. */
static struct onnx_tensor *non_max_suppression(struct onnx *o)
{
	const struct onnx_symbol *output = o->node->output_count ? o->node->outputs[0] : NULL;
	double limit = onnx_number(o, 2, "limit", 0);
	struct nna_params params = { 0 };
	uint32_t boxes, scores;

	if (!onnx_support(o, !o->depth && output && !output->consumer,
			  "other layers read its output, whose shape depends on the data"))
		return NULL;
	params.nms = (struct nna_nms_params){
		.limit = (int32_t)fmin(fmax(limit, 0), o->in[0]->desc.shape[1]),
		.iou_threshold = (float)onnx_number(o, 3, "overlap threshold", 0),
		.score_threshold = (float)onnx_number(o, 4, "score threshold", -INFINITY),
		.centre_boxes = !!onnx_int(o, "center_point_box", 0),
		.fill = -1,
	};
	boxes = onnx_value(o, o->in[0]);
	scores = onnx_value(o, o->in[1]);
	return onnx_wrap(o, lower_op(o->l, NNA_OP_NMS, &params, NULL, boxes, scores), ONNX_AS_IS);
}

const struct onnx_operator onnx_index_operators[] = {
	{ "ArgMax", arg_extreme, 1, ONNX_MOVES, 0 },
	{ "ArgMin", arg_extreme, 1, ONNX_MOVES, 1 },
	{ "Gather", gather, 2, ONNX_MOVES, 0 },
	{ "GatherElements", gather_points, 2, ONNX_MOVES, NNA_INDEX_ELEMENTS },
	{ "GatherND", gather_points, 2, ONNX_MOVES, NNA_INDEX_ND },
	{ "Hardmax", hardmax, 1, 0, 0 },
	{ "NonMaxSuppression", non_max_suppression, 2, 0, 0 },
	{ "OneHot", one_hot, 3, 0, 0 },
	{ "ReverseSequence", reverse_sequence, 2, ONNX_MOVES, 0 },
	{ "Scatter", scatter, 3, 0, NNA_INDEX_ELEMENTS },
	{ "ScatterElements", scatter, 3, 0, NNA_INDEX_ELEMENTS },
	{ "ScatterND", scatter, 3, 0, NNA_INDEX_ND },
	{ "TopK", top_k, 1, 0, 0 },
	{ 0 },
};
