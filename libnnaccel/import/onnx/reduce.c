// SPDX-License-Identifier: MIT
/* Reductions. */
#include <float.h>

#include "operators.h"

struct onnx_tensor *onnx_reduce(struct onnx *o, enum nna_reduce_kind kind, struct onnx_tensor *x,
				uint32_t axes)
{
	struct nna_params params = { 0 };

	if (!axes)
		return x;
	params.reduce = (struct nna_reduce_params){ kind, onnx_stored_axes(x->order, axes), 1 };
	return onnx_apply(o, NNA_OP_REDUCE, &params, x, x->order);
}

/* After the kinds that are one layer. */
enum {
	L1 = NNA_REDUCE_MAX + 1,
	L2,
	SUM_SQUARE,
	LOG_SUM,
	LOG_SUM_EXP
};

/* Less the largest element, nothing overflows. That one is kept finite, or it would make NaNs. */
static struct onnx_tensor *log_sum_exp(struct onnx *o, struct onnx_tensor *x, uint32_t axes)
{
	struct onnx_tensor *top = onnx_reduce(o, NNA_REDUCE_MAX, x, axes), *y;

	top = onnx_clamp(o, top, -FLT_MAX, FLT_MAX);
	y = onnx_unary(o, NNA_UNARY_EXP, onnx_binary(o, NNA_BINARY_SUB, x, top));
	y = onnx_unary(o, NNA_UNARY_LOG, onnx_reduce(o, NNA_REDUCE_SUM, y, axes));
	return onnx_binary(o, NNA_BINARY_ADD, y, top);
}

static struct onnx_tensor *compose(struct onnx *o, int kind, struct onnx_tensor *x, uint32_t axes)
{
	enum nna_type type = x->type;

	if (onnx_is_float(x) || (kind != L1 && kind != SUM_SQUARE))
		x = onnx_cast(o, x, NNA_F32);
	if (kind == LOG_SUM_EXP)
		return onnx_cast(o, log_sum_exp(o, x, axes), type);
	if (kind != LOG_SUM)
		x = onnx_unary(o, kind == L1 ? NNA_UNARY_ABS : NNA_UNARY_SQUARE, x);
	x = onnx_reduce(o, NNA_REDUCE_SUM, x, axes);
	if (kind == L2 || kind == LOG_SUM)
		x = onnx_unary(o, kind == L2 ? NNA_UNARY_SQRT : NNA_UNARY_LOG, x);
	return onnx_cast(o, x, type);
}

static struct onnx_tensor *reduce(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int64_t axes[NNA_MAX_RANK];
	int32_t count = onnx_int_operand(o, "axes", 1, axes, NNA_MAX_RANK);
	uint32_t mask = onnx_axis_mask(o, axes, count, x->desc.rank);

	if (!count && !onnx_int(o, "noop_with_empty_axes", 0))
		mask = (1u << x->desc.rank) - 1;
	x = o->variant < L1 ? onnx_reduce(o, o->variant, x, mask) : compose(o, o->variant, x, mask);
	return onnx_int(o, "keepdims", 1) ? x : onnx_squeeze(o, x, mask);
}

static struct onnx_tensor *cumulative_sum(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int64_t axis = lower_read_int(o->l, onnx_value(o, o->in[1]), "axis");
	struct nna_params params = { 0 };

	params.cumsum = (struct nna_cumsum_params){
		.axis = onnx_stored_axis(x->order, lower_axis(o->l, axis, x->desc.rank)),
		.exclusive = !!onnx_int(o, "exclusive", 0),
		.reverse = !!onnx_int(o, "reverse", 0),
	};
	return onnx_apply(o, NNA_OP_CUMSUM, &params, x, x->order);
}

const struct onnx_operator onnx_reduce_operators[] = {
	{ "CumSum", cumulative_sum, 2, 0, 0 },
	{ "ReduceL1", reduce, 1, 0, L1 },
	{ "ReduceL2", reduce, 1, 0, L2 },
	{ "ReduceLogSum", reduce, 1, 0, LOG_SUM },
	{ "ReduceLogSumExp", reduce, 1, 0, LOG_SUM_EXP },
	{ "ReduceMax", reduce, 1, ONNX_MOVES, NNA_REDUCE_MAX },
	{ "ReduceMean", reduce, 1, ONNX_QUANTIZES, NNA_REDUCE_MEAN },
	{ "ReduceMin", reduce, 1, ONNX_MOVES, NNA_REDUCE_MIN },
	{ "ReduceProd", reduce, 1, 0, NNA_REDUCE_PRODUCT },
	{ "ReduceSum", reduce, 1, 0, NNA_REDUCE_SUM },
	{ "ReduceSumSquare", reduce, 1, 0, SUM_SQUARE },
	{ 0 },
};
