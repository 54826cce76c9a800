// SPDX-License-Identifier: MIT
/* Normalizations and softmax. */
#include <float.h>
#include <inttypes.h>

#include "operators.h"

struct onnx_tensor *onnx_softmax(struct onnx *o, struct onnx_tensor *x, int32_t axis, bool log)
{
	struct nna_params params = { 0 };

	params.softmax.axis = onnx_stored_axis(x->order, axis);
	params.softmax.log = log;
	return onnx_apply(o, NNA_OP_SOFTMAX, &params, x, x->order);
}

struct onnx_tensor *onnx_softmax_input(struct onnx *o, int32_t *axis)
{
	/* QLinearSoftmax names the version that it follows. */
	bool flattens = onnx_int(o, "opset", o->opset) < 13;
	struct onnx_tensor *x = o->in[0];
	int32_t rank = x->desc.rank, first = onnx_axis(o, flattens ? 1 : -1, rank);

	*axis = first;
	if (!flattens || onnx_product(x, first + 1, rank) == 1)
		return x;
	*axis = 1;
	return onnx_reshape_to(o, x, onnx_product(x, 0, first), onnx_product(x, first, rank));
}

/* @variant is 1 for LogSoftmax. */
static struct onnx_tensor *softmax(struct onnx *o)
{
	int32_t axis;
	struct onnx_tensor *x = onnx_softmax_input(o, &axis);

	return onnx_reshape_like(o, onnx_softmax(o, x, axis, o->variant), &o->in[0]->desc);
}

static uint32_t axes_from(int32_t first, int32_t rank)
{
	return first < rank ? (1u << rank) - (1u << first) : 0;
}

/* The axes of one statistic have to be stored side by side. */
static struct onnx_tensor *normalize(struct onnx *o, struct nna_norm_params how,
				     struct onnx_tensor *x, struct onnx_tensor *scale,
				     struct onnx_tensor *bias)
{
	struct onnx_tensor *operands[] = { x, scale, bias };
	uint32_t stored = onnx_stored_axes(x->order, how.axes), inputs[3];
	struct nna_params params = { 0 };
	struct onnx_order order = x->order;
	int32_t rank = x->desc.rank;

	if ((stored + (stored & -stored)) & stored)
		order = onnx_axes_last(order, rank, how.axes);
	params.norm = how;
	params.norm.axes = onnx_stored_axes(order, how.axes);
	for (int i = 0; i < 3; i++) {
		struct onnx_tensor *t = operands[i] ? onnx_raise(o, operands[i], rank) : NULL;

		inputs[i] = t ? onnx_value_in(o, t, order) : NNA_NONE;
	}
	return onnx_wrap(o, lower_inputs(o->l, NNA_OP_NORM, &params, NULL, inputs, 3), order);
}

static struct nna_norm_params over(const struct onnx *o, enum nna_norm_kind kind, uint32_t axes)
{
	return (struct nna_norm_params){ kind, axes, onnx_float(o, "epsilon", 1e-5f) };
}

static struct onnx_tensor *centre(struct onnx *o, struct onnx_tensor *x, uint32_t axes)
{
	return onnx_binary(o, NNA_BINARY_SUB, x, onnx_reduce(o, NNA_REDUCE_MEAN, x, axes));
}

static struct onnx_tensor *mean_square(struct onnx *o, struct onnx_tensor *x, uint32_t axes)
{
	return onnx_reduce(o, NNA_REDUCE_MEAN, onnx_unary(o, NNA_UNARY_SQUARE, x), axes);
}

static struct onnx_tensor *layer_norm(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *wide, *variance;
	int32_t rank = x->desc.rank;
	struct nna_norm_params how = over(o, o->variant, axes_from(onnx_axis(o, -1, rank), rank));

	if (how.kind == NNA_NORM_STANDARD && (onnx_wants(o, 1) || onnx_wants(o, 2))) {
		wide = onnx_cast(o, x, NNA_F32);
		onnx_yield(o, 1, onnx_reduce(o, NNA_REDUCE_MEAN, wide, how.axes));
		variance = mean_square(o, centre(o, wide, how.axes), how.axes);
		variance = onnx_with_scalar(o, NNA_BINARY_ADD, variance, how.epsilon);
		onnx_yield(o, 2, onnx_unary(o, NNA_UNARY_RSQRT, variance));
	}
	return normalize(o, how, x, o->in[1], o->in[2]);
}

static struct onnx_tensor *instance_norm(struct onnx *o)
{
	int32_t rank = o->in[0]->desc.rank;
	struct onnx_tensor *scale = onnx_along(o, o->in[1], 1, rank);

	return normalize(o, over(o, NNA_NORM_STANDARD, axes_from(2, rank)), o->in[0], scale,
			 onnx_along(o, o->in[2], 1, rank));
}

/* The scale and bias are per group in opset 18, and per channel from 21 on. */
static struct onnx_tensor *group_norm(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *scale, *bias;
	int64_t groups = onnx_int(o, "num_groups", 0);

	if (!onnx_require(o, x->desc.rank >= 2 && groups > 0, "%s does not make %" PRId64 " groups",
			  nna_desc_text(&x->desc).text, groups))
		return NULL;
	x = onnx_reshape_to(o, x, x->desc.shape[0], groups, x->desc.shape[1] / groups,
			    onnx_product(x, 2, x->desc.rank));
	scale = onnx_reshape_to(o, o->in[1], groups, -1, 1);
	bias = onnx_reshape_to(o, o->in[2], groups, -1, 1);
	x = normalize(o, over(o, NNA_NORM_STANDARD, axes_from(2, 4)), x, scale, bias);
	return onnx_reshape_like(o, x, &o->in[0]->desc);
}

bool onnx_batch_norm_trains(const struct onnx *o)
{
	return onnx_int(o, "training_mode", 0) || o->node->output_count > 1;
}

void onnx_batch_norm_terms(struct onnx *o, struct onnx_tensor *const *in,
			   struct onnx_tensor **scale, struct onnx_tensor **shift)
{
	struct onnx_tensor *t = onnx_cast(o, in[4], NNA_F32);

	t = onnx_with_scalar(o, NNA_BINARY_ADD, t, onnx_float(o, "epsilon", 1e-5f));
	t = onnx_unary(o, NNA_UNARY_SQRT, t);
	*scale = onnx_binary(o, NNA_BINARY_DIV, onnx_cast(o, in[1], NNA_F32), t);
	t = onnx_binary(o, NNA_BINARY_MUL, *scale, onnx_cast(o, in[3], NNA_F32));
	*shift = onnx_binary(o, NNA_BINARY_SUB, onnx_cast(o, in[2], NNA_F32), t);
}

static struct onnx_tensor *batch_norm(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *scale, *shift;
	int32_t rank = x->desc.rank, axis = rank > 1;

	if (!onnx_support(o, !onnx_batch_norm_trains(o), "it is in training mode") ||
	    !onnx_support(o, onnx_int(o, "spatial", 1), "it is not spatial"))
		return NULL;
	onnx_batch_norm_terms(o, o->in, &scale, &shift);
	x = onnx_binary(o, NNA_BINARY_MUL, x, onnx_along(o, scale, axis, rank));
	return onnx_binary(o, NNA_BINARY_ADD, x, onnx_along(o, shift, axis, rank));
}

/* A row of zeros stays zeros. */
static struct onnx_tensor *lp_norm(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *sum;
	uint32_t axes = 1u << onnx_axis(o, -1, x->desc.rank);
	int64_t p = onnx_int(o, "p", 2);

	if (!onnx_require(o, p == 1 || p == 2, "its p is %" PRId64, p))
		return NULL;
	if (p == 2)
		return normalize(o, (struct nna_norm_params){ NNA_NORM_L2, axes, FLT_MIN }, x, NULL,
				 NULL);
	sum = onnx_unary(o, NNA_UNARY_ABS, onnx_cast(o, x, NNA_F32));
	sum = onnx_clamp(o, onnx_reduce(o, NNA_REDUCE_SUM, sum, axes), FLT_MIN, FLT_MAX);
	return onnx_binary(o, NNA_BINARY_DIV, x, sum);
}

static struct onnx_tensor *mean_variance_norm(struct onnx *o)
{
	struct onnx_tensor *x = onnx_cast(o, o->in[0], NNA_F32), *deviation;
	int64_t axes[NNA_MAX_RANK] = { 0, 2, 3 };
	int32_t count = onnx_ints(o, "axes", axes, NNA_MAX_RANK) ?: 3;
	uint32_t mask = onnx_axis_mask(o, axes, count, x->desc.rank);

	x = centre(o, x, mask);
	deviation = onnx_unary(o, NNA_UNARY_SQRT, mean_square(o, x, mask));
	deviation = onnx_with_scalar(o, NNA_BINARY_ADD, deviation, onnx_float(o, "epsilon", 1e-9f));
	return onnx_cast(o, onnx_binary(o, NNA_BINARY_DIV, x, deviation), o->in[0]->type);
}

static struct onnx_tensor *local_response_norm(struct onnx *o)
{
	int32_t size = lower_narrow(o->l, onnx_int(o, "size", 0));
	struct onnx_tensor *x = o->in[0];
	struct nna_params params = { 0 };

	if (!onnx_require(o, size > 0 && x->desc.rank >= 2, "a size of %d does not suit %s", size,
			  nna_desc_text(&x->desc).text))
		return NULL;
	params.lrn = (struct nna_lrn_params){
		.before = (size - 1) / 2,
		.after = size / 2,
		.bias = onnx_float(o, "bias", 1),
		.alpha = onnx_float(o, "alpha", 1e-4f) / (float)size,
		.beta = onnx_float(o, "beta", 0.75f),
	};
	return onnx_apply(o, NNA_OP_LRN, &params, x, onnx_channels_last(x->desc.rank));
}

const struct onnx_operator onnx_norm_operators[] = {
	{ "BatchNormalization", batch_norm, 5, 0, 0 },
	{ "GroupNormalization", group_norm, 3, 0, 0 },
	{ "InstanceNormalization", instance_norm, 3, 0, 0 },
	{ "LRN", local_response_norm, 1, 0, 0 },
	{ "LayerNormalization", layer_norm, 2, 0, NNA_NORM_STANDARD },
	{ "LogSoftmax", softmax, 1, 0, 1 },
	{ "LpNormalization", lp_norm, 1, 0, 0 },
	{ "MeanVarianceNormalization", mean_variance_norm, 1, 0, 0 },
	{ "RMSNormalization", layer_norm, 2, 0, NNA_NORM_RMS },
	{ "SimplifiedLayerNormalization", layer_norm, 2, 0, NNA_NORM_RMS },
	{ "Softmax", softmax, 1, ONNX_QUANTIZES, 0 },
	{ 0 },
};
