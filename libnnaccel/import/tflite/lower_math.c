// SPDX-License-Identifier: MIT
/* Elementwise operators, reductions, normalization and the Fourier transform. */
#include <float.h>
#include <math.h>

#include "lowering.h"

/* An axis may be listed more than once. */
#define MAX_AXES (4 * NNA_MAX_RANK)

uint32_t tflite_unary(struct lower *l, struct tflite_operator *op, int kind)
{
	float alpha = 0, beta = 0;

	if (kind == NNA_UNARY_LEAKY_RELU)
		alpha = op->options.alpha;
	else if (kind == NNA_UNARY_ELU)
		alpha = beta = 1;
	else if (kind == NNA_UNARY_GELU && op->options.approximate)
		kind = NNA_UNARY_GELU_TANH;
	return lower_unary(l, kind, alpha, beta, tflite_input(op, 0), op->declared);
}

/* @kind is a fused activation, or TFLITE_LINEAR for the one ReLU that cannot be fused. */
uint32_t tflite_relu(struct lower *l, struct tflite_operator *op, int kind)
{
	struct nna_clamp clamp = { .min = 0, .max = 1 };

	if (kind != TFLITE_LINEAR)
		clamp = tflite_clamp(l, kind);
	return lower_unary(l, NNA_UNARY_CLAMP, clamp.min, clamp.max, tflite_input(op, 0),
			   op->declared);
}

uint32_t tflite_binary(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t a = tflite_input(op, !!(kind & BINARY_SWAPPED));
	uint32_t b = tflite_input(op, !(kind & BINARY_SWAPPED));
	struct nna_params params = { .clamp = tflite_clamp(l, op->options.activation) };
	enum nna_type type = lower_desc(l, a).type;

	params.binary.kind = kind & ~(BINARY_SWAPPED | BINARY_STORED);
	if (kind & BINARY_STORED || type == NNA_I32 || type == NNA_I64)
		return lower_op(l, NNA_OP_BINARY, &params, NULL, tflite_stored(l, a),
				tflite_stored(l, b));
	if (kind == NNA_BINARY_MIN || kind == NNA_BINARY_MAX) {
		/* These choose between stored numbers too, but keep the scale for the backends. */
		a = tflite_relabel(l, a, op->declared);
		b = tflite_relabel(l, b, op->declared);
	}
	return lower_op(l, NNA_OP_BINARY, &params, op->declared, a, b);
}

uint32_t tflite_add_n(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t sum = tflite_input(op, 0);

	for (uint32_t i = 1; i < op->input_count; i++)
		sum = lower_binary(l, NNA_BINARY_ADD, sum, op->inputs[i], op->declared);
	return sum;
}

/* With @kind set, a vector of conditions picks whole rows. */
uint32_t tflite_select(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t condition = tflite_input(op, 0);
	uint32_t a = tflite_relabel(l, tflite_input(op, 1), op->declared);
	uint32_t b = tflite_relabel(l, tflite_input(op, 2), op->declared);
	int32_t rank = lower_desc(l, a).rank;

	if (kind && lower_desc(l, condition).rank == 1 && rank > 1)
		condition = lower_unsqueeze(l, condition, (1u << rank) - 2);
	return lower_op(l, NNA_OP_SELECT, NULL, op->declared, condition, a, b);
}

uint32_t tflite_cast(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);

	if (lower_desc(l, x).type == op->declared->type)
		return x;
	return lower_op(l, NNA_OP_CAST, NULL, op->declared, x);
}

uint32_t tflite_convert(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	return lower_convert(l, tflite_input(op, 0), op->declared);
}

static uint32_t with_float(struct lower *l, enum nna_binary_kind kind, uint32_t x, float number)
{
	return lower_binary(l, kind, x, lower_float(l, number), NULL);
}

/* The range moves a little, so that a real 0 falls on a step. */
uint32_t tflite_fake_quant(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	const struct tflite_options *o = &op->options;
	float first = o->narrow_range ? 1 : 0, last, scale, zero, low, high;
	uint32_t x = tflite_input(op, 0);

	if (o->bits < 2 || o->bits > 16 || !(o->min < o->max))
		return lower_fail(l, NNA_INVALID, "%d bits cannot span %g to %g", o->bits, o->min,
				  o->max);
	last = (float)((1 << o->bits) - 1);
	scale = (o->max - o->min) / (last - first);
	zero = roundf(CLAMP(first - o->min / scale, first, last));
	low = (first - zero) * scale;
	high = (last - zero) * scale;
	x = with_float(l, NNA_BINARY_SUB, lower_unary(l, NNA_UNARY_CLAMP, low, high, x, NULL), low);
	x = with_float(l, NNA_BINARY_ADD, with_float(l, NNA_BINARY_MUL, x, 1 / scale), 0.5f);
	x = with_float(l, NNA_BINARY_MUL, lower_unary(l, NNA_UNARY_FLOOR, 0, 0, x, NULL), scale);
	return with_float(l, NNA_BINARY_ADD, x, low);
}

uint32_t tflite_reduce(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t x = tflite_input(op, 0);
	int32_t rank = lower_desc(l, x).rank;
	struct nna_params params = { 0 };
	int64_t axes[MAX_AXES];
	int32_t count = lower_read_ints(l, tflite_input(op, 1), "axes", axes, MAX_AXES);

	params.reduce.kind = kind;
	params.reduce.keep_dims = op->options.keep_dims != 0;
	for (int32_t i = 0; rank && i < count; i++)
		params.reduce.axes |= 1u << lower_axis(l, axes[i], rank);
	return lower_op(l, NNA_OP_REDUCE, &params, op->declared, x);
}

/* The axis of input 0 that input 1 names. */
static int32_t named_axis(struct lower *l, const struct tflite_operator *op)
{
	int64_t axis = lower_read_int(l, tflite_input(op, 1), "axis");

	return lower_axis(l, axis, lower_desc(l, tflite_input(op, 0)).rank);
}

uint32_t tflite_arg(struct lower *l, struct tflite_operator *op, int kind)
{
	struct nna_tensor_desc out = { .type = op->declared->type };
	struct nna_params params = { 0 };

	params.arg.axis = named_axis(l, op);
	params.arg.smallest = kind;
	return lower_op(l, NNA_OP_ARG, &params, &out, tflite_input(op, 0));
}

uint32_t tflite_top_k(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc out[2] = { lower_desc(l, x), { .type = NNA_I32 } };
	struct nna_layer_desc layer = {
		.op = NNA_OP_TOP_K,
		.input_count = 1,
		.inputs = &x,
		.output_count = 2,
		.outputs = out,
	};

	if (!tflite_has_outputs(l, op, 2))
		return NNA_NONE;
	layer.params.top_k.axis = -1;
	layer.params.top_k.k = lower_narrow(l, lower_read_int(l, tflite_input(op, 1), "k"));
	lower_layer(l, &layer, op->outputs);
	op->outputs[1] = lower_cast(l, op->outputs[1], op->declared[1].type);
	return op->outputs[0];
}

uint32_t tflite_cumsum(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	struct nna_params params = { 0 };

	params.cumsum.axis = named_axis(l, op);
	params.cumsum.exclusive = op->options.exclusive != 0;
	params.cumsum.reverse = op->options.reverse != 0;
	return lower_op(l, NNA_OP_CUMSUM, &params, op->declared, tflite_input(op, 0));
}

uint32_t tflite_softmax(struct lower *l, struct tflite_operator *op, int kind)
{
	struct nna_params params = { 0 };

	params.softmax.axis = -1;
	params.softmax.log = kind;
	/* A beta of 0 flattens the input here, where the canonical operator would take it for 1. */
	if (!kind)
		params.softmax.beta = op->options.beta != 0 ? op->options.beta : FLT_MIN;
	return lower_op(l, NNA_OP_SOFTMAX, &params, op->declared, tflite_input(op, 0));
}

uint32_t tflite_l2_norm(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_params params = { 0 };

	if (op->options.activation)
		return lower_fail(l, NNA_UNSUPPORTED, "it has a fused activation");
	params.norm.kind = NNA_NORM_L2;
	params.norm.axes = 1u << lower_axis(l, -1, lower_desc(l, x).rank);
	params.norm.epsilon = 1e-6f;
	return lower_op(l, NNA_OP_NORM, &params, op->declared, x);
}

uint32_t tflite_lrn(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	const struct tflite_options *o = &op->options;
	struct nna_params params = { 0 };

	params.lrn = (struct nna_lrn_params){ o->radius, o->radius, o->bias, o->alpha, o->beta };
	return lower_op(l, NNA_OP_LRN, &params, op->declared, tflite_input(op, 0));
}

/* The input is cut or padded with zeros to the transform's lengths. */
uint32_t tflite_rfft(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc in = lower_desc(l, x);
	struct nna_copy_params view = lower_view(l, x);
	struct nna_params params = { 0 };
	int32_t first = lower_axis(l, -2, in.rank), padded = 0;
	int64_t lengths[2];

	tflite_read_list(l, tflite_input(op, 1), "lengths", lengths, 2);
	for (int32_t d = first; d < first + 2; d++) {
		int32_t length = lower_narrow(l, lengths[d - first]);

		lower_view_slice(l, &view, d, 0, MIN(length, in.shape[d]), 1);
		params.pad.after[d] = length > in.shape[d] ? length - in.shape[d] : 0;
		padded |= params.pad.after[d];
	}
	x = lower_copy(l, x, &view);
	if (padded)
		x = lower_op(l, NNA_OP_PAD, &params, NULL, x);
	x = lower_op(l, NNA_OP_RFFT, NULL, NULL, x);
	op->imaginary_output = lower_squeeze(l, lower_slice(l, x, -1, 1, 1), 1u << in.rank);
	return lower_squeeze(l, lower_slice(l, x, -1, 0, 1), 1u << in.rank);
}

uint32_t tflite_complex(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t real = tflite_input(op, 0), imaginary = op->imaginary_input;

	if (imaginary == NNA_NONE)
		return lower_fail(l, NNA_INVALID, "its input is not complex");
	if (kind != COMPLEX_ABS)
		return kind == COMPLEX_REAL ? real : imaginary;
	real = lower_unary(l, NNA_UNARY_SQUARE, 0, 0, real, NULL);
	imaginary = lower_unary(l, NNA_UNARY_SQUARE, 0, 0, imaginary, NULL);
	return lower_unary(l, NNA_UNARY_SQRT, 0, 0,
			   lower_binary(l, NNA_BINARY_ADD, real, imaginary, NULL), NULL);
}
