// SPDX-License-Identifier: MIT
/* Convolutions and matrix products. */
#include "operators.h"

#define WEIGHTED (ONNX_QUANTIZES | ONNX_WEIGHTED | ONNX_BINARY)

/* Factors stay quantized only together, and only if the channels of @weights are at @axis. */
static void match_factors(struct onnx *o, struct onnx_tensor **x, struct onnx_tensor **weights,
			  int32_t axis)
{
	const struct nna_quant *quant = &(*weights)->desc.quant;

	if ((*x)->desc.quant.count && quant->count && (quant->count == 1 || quant->axis == axis))
		return;
	*x = onnx_plain(o, *x);
	*weights = onnx_plain(o, *weights);
	o->result = NULL;
}

/**
 * struct filter - a layer with weights, which have the output channel first
 * @op: a convolution, or the fully connected layer
 * @params: its parameters
 * @x: its input
 * @weights: its weights
 * @bias: a vector, or NULL
 * @last: its result is the node's, so that what follows the node may be folded into it
 */
struct filter {
	enum nna_op op;
	struct nna_params params;
	struct onnx_tensor *x, *weights, *bias;
	bool last;
};

static struct onnx_tensor *apply_filter(struct onnx *o, struct filter f)
{
	int32_t rank = f.x->desc.rank, axis = f.op == NNA_OP_FULLY_CONNECTED ? rank - 1 : 1;
	struct onnx_order order = onnx_channels_last(rank), weight_order = order;
	uint32_t inputs[3];

	if (f.op == NNA_OP_FULLY_CONNECTED) {
		order = onnx_axes_last(f.x->order, rank, 1u << axis);
		weight_order = ONNX_AS_IS;
	}
	match_factors(o, &f.x, &f.weights, 0);
	if (o->result && f.bias)
		f.bias = onnx_quantize_bias(o, f.bias, f.x, f.weights);
	else if (!o->result && f.last)
		onnx_fold_followers(o, rank, axis, weight_order, &f.weights, &f.bias);
	inputs[0] = onnx_value_in(o, f.x, order);
	inputs[1] = onnx_value_in(o, f.weights, weight_order);
	inputs[2] = onnx_value(o, f.bias);
	return onnx_wrap(o, lower_inputs(o->l, f.op, &f.params, o->result, inputs, 3), order);
}

/* From [C, O / groups, kernel...] to [O, C / groups, kernel...]. */
static struct onnx_tensor *outputs_first(struct onnx *o, struct onnx_tensor *w, int32_t groups)
{
	struct nna_tensor_desc desc = w->desc;

	if (groups == 1)
		return onnx_permute(o, w, 1, 0, 2, 3, 4);
	desc.shape[0] = lower_narrow(o->l, (int64_t)w->desc.shape[1] * groups);
	desc.shape[1] = w->desc.shape[0] / groups;
	w = onnx_reshape_to(o, w, groups, desc.shape[1], w->desc.shape[1], -1);
	return onnx_reshape_like(o, onnx_permute(o, w, 0, 2, 1, 3), &desc);
}

static struct onnx_tensor *conv(struct onnx *o)
{
	struct filter f = { o->variant, .x = o->in[0], .weights = o->in[1], o->in[2], true };
	struct nna_conv_params *p = &f.params.conv;
	const int32_t *kernel = f.weights->desc.shape + 2;

	p->groups = lower_narrow(o->l, onnx_int(o, "group", 1));
	if (!onnx_is_image(o, f.x) ||
	    !onnx_require(o, f.weights->desc.rank == f.x->desc.rank && p->groups > 0,
			  "weights of %s in %d groups do not suit %s",
			  nna_desc_text(&f.weights->desc).text, p->groups,
			  nna_desc_text(&f.x->desc).text))
		return NULL;
	if (f.op == NNA_OP_CONV) {
		p->window = onnx_window(o, f.x, kernel);
	} else {
		p->window = onnx_transposed_window(o, f.x, kernel);
		f.weights = outputs_first(o, f.weights, p->groups);
	}
	return apply_filter(o, f);
}

static struct onnx_tensor *fully_connected(struct onnx *o, struct onnx_tensor *x,
					   struct onnx_tensor *b, struct onnx_tensor *bias,
					   bool last)
{
	struct filter f = { NNA_OP_FULLY_CONNECTED, .x = x, .bias = bias, .last = last };

	f.weights = onnx_permute(o, b, 1, 0);
	return apply_filter(o, f);
}

static bool is_weight_matrix(const struct onnx *o, const struct onnx_tensor *b)
{
	return b->desc.rank == 2 && nna_desc_elements(&b->desc) && onnx_is_constant(o, b);
}

/* A matrix is taken as it is stored, rows or columns first. */
static uint32_t matrix_operand(struct onnx *o, struct onnx_tensor *t, uint32_t *transposed)
{
	int32_t rank = t->desc.rank;
	struct onnx_order order = ONNX_AS_IS;

	*transposed = rank >= 2 && !onnx_lies_in(t, order) &&
		      onnx_stored_axis(t->order, rank - 1) < onnx_stored_axis(t->order, rank - 2);
	if (*transposed)
		order = onnx_axes_last(order, rank, 1u << (rank - 2));
	return onnx_value_in(o, t, order);
}

static struct onnx_tensor *multiply(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b,
				    bool last)
{
	bool row = a->desc.rank == 1, column = b->desc.rank == 1;
	struct nna_params params = { 0 };
	struct onnx_tensor *y;
	uint32_t left, right;

	if (!onnx_require(o, a->desc.rank && b->desc.rank, "a factor is a scalar"))
		return o->nothing;
	if (is_weight_matrix(o, b))
		return fully_connected(o, a, b, NULL, last);
	a = onnx_raise(o, a, 2);
	b = column ? onnx_unsqueeze(o, b, 1u << 1) : b;
	match_factors(o, &a, &b, b->desc.rank - 1);
	left = matrix_operand(o, a, &params.matmul.transpose_a);
	right = matrix_operand(o, b, &params.matmul.transpose_b);
	y = onnx_wrap(o, lower_op(o->l, NNA_OP_MATMUL, &params, o->result, left, right),
		      ONNX_AS_IS);
	return onnx_squeeze(o, y, (uint32_t)(row | column << 1) << y->desc.rank >> 2);
}

struct onnx_tensor *onnx_matmul(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b)
{
	return multiply(o, a, b, false);
}

static struct onnx_tensor *matmul(struct onnx *o)
{
	return multiply(o, o->in[0], o->in[1], true);
}

static struct onnx_tensor *scaled(struct onnx *o, struct onnx_tensor *x, float factor)
{
	if (factor == 1 || !onnx_support(o, onnx_is_float(x), "it scales integers"))
		return x;
	return onnx_with_scalar(o, NNA_BINARY_MUL, onnx_plain(o, x), factor);
}

static struct onnx_tensor *gemm(struct onnx *o)
{
	float alpha = onnx_float(o, "alpha", 1), beta = onnx_float(o, "beta", 1);
	struct onnx_tensor *a = o->in[0], *b = o->in[1], *c = beta ? o->in[2] : NULL, *y;
	int32_t rank = a->desc.rank;

	if (!onnx_require(o, rank && b->desc.rank == 2, "a factor is not a matrix"))
		return NULL;
	if (rank > 1 && onnx_int(o, "transA", 0))
		a = onnx_transpose(o, a, onnx_axes_last(ONNX_AS_IS, rank, 1u << (rank - 2)));
	b = onnx_int(o, "transB", 0) ? onnx_permute(o, b, 1, 0) : b;
	c = c ? scaled(o, c, beta) : NULL;
	if (is_weight_matrix(o, b) && (!c || onnx_product(c, 0, c->desc.rank - 1) == 1)) {
		if (c)
			c = onnx_broadcast_to(o, onnx_along(o, c, 0, 1), b->desc.shape[1]);
		return fully_connected(o, a, scaled(o, b, alpha), c, true);
	}
	y = scaled(o, onnx_matmul(o, onnx_plain(o, a), b), alpha);
	return c ? onnx_binary(o, NNA_BINARY_ADD, y, c) : y;
}

const struct onnx_operator onnx_product_operators[] = {
	{ "Conv", conv, 2, WEIGHTED, NNA_OP_CONV },
	{ "ConvTranspose", conv, 2, WEIGHTED, NNA_OP_TRANSPOSED_CONV },
	{ "Gemm", gemm, 2, WEIGHTED, 0 },
	{ "MatMul", matmul, 2, WEIGHTED, 0 },
	{ 0 },
};
