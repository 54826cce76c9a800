// SPDX-License-Identifier: MIT
/*
 * Quantization. DequantizeLinear only labels its integers with their scale, so the operator after
 * it can run on them directly, and write the encoding that the QuantizeLinear after it asks for.
 * A QLinear operator is that same group in one node.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "operators.h"

#define MAX_LOOKAHEAD 8 /* nodes between an operator and its QuantizeLinear */

/* @zero may be NULL. A vector lies along @axis, and has an entry for each @block if that is set. */
struct scaling {
	struct onnx_tensor *scale, *zero;
	int64_t axis, block;
};

static bool is_small_integer(enum nna_type type)
{
	return type == NNA_I8 || type == NNA_U8 || type == NNA_I16;
}

/* NULL unless the scaling is constant, and one that the graph's tensors can have. */
static struct nna_tensor_desc *encoding_of(struct onnx *o, struct scaling s, enum nna_type type)
{
	size_t count = nna_desc_elements(&s.scale->desc);
	size_t zeros = s.zero ? nna_desc_elements(&s.zero->desc) : 1;
	struct nna_tensor_desc *encoding;
	const float *scale, *zero;
	int32_t *zero_point;

	if (!count || s.block || (zeros != 1 && zeros != count) || !onnx_is_constant(o, s.scale) ||
	    (s.zero && !onnx_is_constant(o, s.zero)))
		return NULL;
	scale = onnx_read_floats(o, s.scale, "scale");
	zero = s.zero ? onnx_read_floats(o, s.zero, "zero point") : NULL;
	zero_point = onnx_new(o, int32_t, count);
	encoding = onnx_new(o, struct nna_tensor_desc, 1);
	if (!encoding)
		return NULL;
	for (size_t i = 0; i < count; i++) {
		float number = zero ? zero[i % zeros] : 0;

		if (!isnormal(scale[i]) || scale[i] < 0 || !(fabsf(number) <= -INT16_MIN))
			return NULL;
		zero_point[i] = (int32_t)number;
	}
	encoding->type = type;
	encoding->quant = (struct nna_quant){ (uint32_t)count, 0, scale, zero_point };
	return encoding;
}

/* A scale or zero point as @type, ready to broadcast over @x. */
static struct onnx_tensor *spread(struct onnx *o, struct onnx_tensor *t, struct scaling s,
				  const struct onnx_tensor *x, enum nna_type type)
{
	struct onnx_tensor *blocks;
	int32_t axis;

	t = onnx_cast(o, t, type);
	if (nna_desc_elements(&t->desc) == 1)
		return onnx_reshape(o, t, 0, NULL);
	axis = lower_axis(o->l, s.axis, x->desc.rank);
	if (!s.block)
		return t->desc.rank == 1 ? onnx_along(o, t, axis, x->desc.rank) : t;
	if (!onnx_require(o, s.block > 0 && t->desc.rank == x->desc.rank,
			  "blocks of %" PRId64 " do not suit its scale", s.block))
		return o->nothing;
	blocks = onnx_iota(o, x->desc.shape[axis]);
	return onnx_gather(o, t, onnx_with_scalar(o, NNA_BINARY_DIV, blocks, (double)s.block),
			   axis);
}

/* The integers @x as @type, less their zero point. */
static struct onnx_tensor *centred(struct onnx *o, struct onnx_tensor *x, struct scaling s,
				   enum nna_type type)
{
	x = onnx_cast(o, x, type);
	return s.zero ? onnx_binary(o, NNA_BINARY_SUB, x, spread(o, s.zero, s, x, type)) : x;
}

static struct onnx_tensor *dequantize(struct onnx *o, struct onnx_tensor *x, struct scaling s,
				      enum nna_type type)
{
	struct nna_tensor_desc *encoding;
	struct onnx_tensor *y;

	if (!onnx_require(o, is_small_integer(x->type) || x->type == NNA_I32,
			  "it cannot dequantize %s", nna_type_name(x->type)) ||
	    !onnx_require(o, type == NNA_F32 || type == NNA_F16 || type == NNA_BF16,
			  "it cannot dequantize to %s", nna_type_name(type)))
		return o->nothing;
	encoding = encoding_of(o, s, x->type);
	if (encoding && encoding->quant.count > 1) {
		encoding->quant.axis = lower_axis(o->l, s.axis, x->desc.rank);
		if (!onnx_is_constant(o, x) || s.scale->desc.rank > 1)
			encoding = NULL;
	}
	if (!encoding) {
		y = centred(o, x, s, NNA_F32);
		y = onnx_binary(o, NNA_BINARY_MUL, y, spread(o, s.scale, s, x, NNA_F32));
		return onnx_cast(o, y, type);
	}
	y = onnx_relabel(o, x, encoding);
	if (!o->l->status)
		o->l->status = nna_desc_check(&y->desc);
	if (!o->l->status) {
		y->type = type;
		y->foreign = NULL;
	}
	return y;
}

static struct onnx_tensor *quantize_in_float(struct onnx *o, struct onnx_tensor *x,
					     struct scaling s, enum nna_type type)
{
	float high = type == NNA_I16 ? INT16_MAX : type == NNA_I8 ? INT8_MAX : UINT8_MAX;
	struct onnx_tensor *y = onnx_cast(o, x, NNA_F32);

	y = onnx_binary(o, NNA_BINARY_DIV, y, spread(o, s.scale, s, x, NNA_F32));
	y = onnx_unary(o, NNA_UNARY_ROUND, y);
	if (s.zero)
		y = onnx_binary(o, NNA_BINARY_ADD, y, spread(o, s.zero, s, x, NNA_F32));
	return onnx_cast(o, onnx_clamp(o, y, type == NNA_U8 ? 0 : -high - 1, high), type);
}

static const struct nna_tensor_desc *per_tensor(struct onnx *o, struct scaling s,
						enum nna_type type)
{
	if (nna_desc_elements(&s.scale->desc) != 1 || !is_small_integer(type))
		return NULL;
	return encoding_of(o, s, type);
}

static struct onnx_tensor *quantize(struct onnx *o, struct onnx_tensor *x, struct scaling s,
				    enum nna_type type)
{
	struct nna_params params = { 0 };
	struct onnx_tensor y;

	if (!onnx_require(o, is_small_integer(type), "it cannot quantize to %s",
			  nna_type_name(type)))
		return o->nothing;
	o->result = per_tensor(o, s, type);
	if (!o->result)
		return quantize_in_float(o, x, s, type);
	if (!onnx_is_float(x) || x->desc.quant.count > 1)
		x = onnx_cast(o, x, NNA_F32);
	y = *x;
	y.type = type;
	if (nna_desc_same_encoding(&x->desc, o->result))
		return onnx_alias(o, &y);
	params.convert.half_even = 1;
	o->quantized_type = type;
	return onnx_wrap(o, lower_op(o->l, NNA_OP_CONVERT, &params, o->result, onnx_stored(o, x)),
			 x->order);
}

static struct scaling node_scaling(const struct onnx *o, struct onnx_tensor *scale,
				   struct onnx_tensor *zero)
{
	return (struct scaling){ scale, zero, onnx_int(o, "axis", 1),
				 onnx_int(o, "block_size", 0) };
}

static enum nna_type output_type(struct onnx *o, const struct onnx_tensor *like,
				 enum nna_type usual)
{
	int64_t code = onnx_int(o, "output_dtype", 0);

	return code ? onnx_type(o, code) : like ? like->type : usual;
}

static struct onnx_tensor *quantize_linear(struct onnx *o)
{
	return quantize(o, o->in[0], node_scaling(o, o->in[1], o->in[2]),
			output_type(o, o->in[2], NNA_U8));
}

static struct onnx_tensor *dequantize_linear(struct onnx *o)
{
	return dequantize(o, o->in[0], node_scaling(o, o->in[1], o->in[2]),
			  output_type(o, o->in[1], NNA_F32));
}

/* The node that alone reads @node's output, and as its data. */
static struct onnx_node *data_follower(const struct onnx_node *node)
{
	struct onnx_node *next = onnx_follower(node);

	return next && next->inputs[0] == node->outputs[0] ? next : NULL;
}

/* Whether it gives the same before quantization as after it. */
static bool commutes(const struct onnx_node *node)
{
	static const char *const names[] = { "Clip",	  "Flatten",  "Identity", "MaxPool",
					     "Relu",	  "Reshape",  "Slice",	  "Squeeze",
					     "Transpose", "Unsqueeze" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(node->op, names[i]))
			return true;
	return false;
}

const struct nna_tensor_desc *onnx_coming_encoding(struct onnx *o)
{
	struct onnx_node *node = o->node, *next = data_follower(node);
	const struct nna_tensor_desc *encoding = NULL;
	const struct onnx_operator *op;
	struct onnx_tensor *scale, *zero;

	for (int i = 0; i < MAX_LOOKAHEAD && next && commutes(next); i++)
		next = data_follower(next);
	op = next ? onnx_find_operator(next->op) : NULL;
	if (!op || op->lower != quantize_linear || next->input_count < 2 || o->l->status)
		return NULL;
	o->node = next;
	scale = onnx_tensor_of(o, next->inputs[1]);
	zero = next->input_count > 2 ? onnx_tensor_of(o, next->inputs[2]) : NULL;
	if (scale && (zero || next->input_count == 2 || !next->inputs[2]))
		encoding =
			per_tensor(o, node_scaling(o, scale, zero), output_type(o, zero, NNA_U8));
	o->node = node;
	/* What is wrong with that node is for it to report. */
	if (o->l->status == NNA_UNSUPPORTED)
		o->l->status = NNA_OK;
	return encoding;
}

static struct onnx_tensor *scales_of(struct onnx *o, const struct onnx_tensor *t)
{
	struct nna_tensor_desc desc = { NNA_F32, 1, { (int32_t)t->desc.quant.count }, { 0 } };

	return onnx_wrap(o, lower_constant(o->l, &desc, t->desc.quant.scale), ONNX_AS_IS);
}

struct onnx_tensor *onnx_quantize_bias(struct onnx *o, struct onnx_tensor *bias,
				       const struct onnx_tensor *x,
				       const struct onnx_tensor *weights)
{
	struct onnx_tensor *unit = scales_of(o, x);

	unit = onnx_binary(o, NNA_BINARY_MUL, unit, scales_of(o, weights));
	bias = onnx_binary(o, NNA_BINARY_DIV, onnx_cast(o, bias, NNA_F32), unit);
	return onnx_cast(o, onnx_unary(o, NNA_UNARY_ROUND, bias), NNA_I32);
}

/* Input @index, with its scale and zero point behind it, as real values. */
static struct onnx_tensor *real_input(struct onnx *o, uint32_t index, int64_t axis)
{
	struct onnx_tensor **in = o->in + index;

	if (!onnx_require(o, in[0] && in[1], "its input %u or its scale is missing", index))
		return o->nothing;
	return dequantize(o, in[0], (struct scaling){ in[1], in[2], axis, 0 }, NNA_F32);
}

/* Lower the real @operands as the operator @name, then quantize if there is an output scale. */
static struct onnx_tensor *lower_group(struct onnx *o, const char *name,
				       struct onnx_tensor **operands, uint32_t count,
				       uint32_t scale_index)
{
	struct scaling s = { o->in[scale_index], o->in[scale_index + 1], 1, 0 };
	enum nna_type type = s.zero ? s.zero->type : operands[0]->desc.type;
	struct onnx_tensor *y;

	o->in = operands;
	y = onnx_lower_as(o, onnx_find_operator(name), count,
			  s.scale ? per_tensor(o, s, type) : NULL);
	return y && s.scale ? quantize(o, y, s, type) : y;
}

/* What QLinearAdd, and the like, has inside. */
static const char *inner_name(const struct onnx *o)
{
	return strstr(o->node->op, "QLinear") + strlen("QLinear");
}

static struct onnx_tensor *real_bias(struct onnx *o, struct onnx_tensor *bias, float factor)
{
	struct onnx_tensor *unit;

	/* After an error, a scale may be missing. */
	if (!bias || o->l->status)
		return NULL;
	unit = onnx_cast(o, o->in[1], NNA_F32);
	unit = onnx_binary(o, NNA_BINARY_MUL, unit, onnx_cast(o, o->in[4], NNA_F32));
	unit = onnx_with_scalar(o, NNA_BINARY_MUL, unit, factor);
	return onnx_binary(o, NNA_BINARY_MUL, onnx_cast(o, bias, NNA_F32), unit);
}

/* @variant is the axis of the second operand's channels. */
static struct onnx_tensor *linear_binary(struct onnx *o)
{
	struct onnx_tensor *operands[ONNX_INPUT_SLOTS] = { real_input(o, 0, -2) };

	operands[1] = real_input(o, 3, o->variant);
	operands[2] = real_bias(o, o->in[8], 1);
	if (!onnx_require(o, o->in[6], "its output scale is missing"))
		return NULL;
	return lower_group(o, inner_name(o), operands, 3, 6);
}

static struct onnx_tensor *linear_gemm(struct onnx *o)
{
	struct onnx_tensor *operands[ONNX_INPUT_SLOTS] = { real_input(o, 0, 0) };

	operands[1] = real_input(o, 3, !onnx_int(o, "transB", 0));
	operands[2] = real_bias(o, o->in[6], onnx_float(o, "alpha", 1));
	return lower_group(o, "Gemm", operands, 3, 7);
}

static struct onnx_tensor *linear_unary(struct onnx *o)
{
	struct onnx_tensor *operands[ONNX_INPUT_SLOTS] = { real_input(o, 0, 1) }, *y;
	struct onnx_order last = onnx_channels_last(operands[0]->desc.rank), first = ONNX_AS_IS;
	bool channels_last = onnx_int(o, "channels_last", 0);

	for (int32_t d = 0; d < NNA_MAX_RANK; d++)
		first.axis[d] = (uint8_t)onnx_stored_axis(last, d);
	if (channels_last)
		operands[0] = onnx_transpose(o, operands[0], first);
	if (!onnx_require(o, o->in[3], "its output scale is missing"))
		return NULL;
	y = lower_group(o, inner_name(o), operands, 1, 3);
	return y && channels_last ? onnx_transpose(o, y, last) : y;
}

static struct onnx_tensor *linear_concat(struct onnx *o)
{
	uint32_t count = (o->node->input_count - 2) / 3;
	struct onnx_tensor **operands = onnx_new(o, struct onnx_tensor *, count + 1);

	if (!onnx_require(o, count, "it has no inputs"))
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		operands[i] = real_input(o, 2 + 3 * i, 1);
	return lower_group(o, "Concat", operands, count, 0);
}

/*
 * ConvInteger and MatMulInteger; @variant is the axis of the weights' channels. Their sums are
 * nearly always cast to float at once, and then they are made in float, which backends do fast.
 */
static struct onnx_tensor *integer_product(struct onnx *o)
{
	struct onnx_node *node = o->node, *next = onnx_follower(node);
	struct onnx_tensor *operands[ONNX_INPUT_SLOTS] = { 0 };
	enum nna_type type = NNA_I32;

	if (next && !strcmp(next->op, "Cast")) {
		o->node = next;
		type = onnx_int(o, "to", 0) == onnx_TensorProto_DataType_FLOAT ? NNA_F32 : type;
		o->node = node;
	}
	operands[0] = centred(o, o->in[0], (struct scaling){ NULL, o->in[2], -2, 0 }, type);
	operands[1] = centred(o, o->in[1], (struct scaling){ NULL, o->in[3], o->variant, 0 }, type);
	o->in = operands;
	return onnx_lower_as(o, onnx_find_operator(o->variant ? "MatMul" : "Conv"), 2, NULL);
}

/* The scaling that spreads the range of @x, with 0 in it, over uint8. */
static struct scaling measure(struct onnx *o, struct onnx_tensor *x)
{
	uint32_t all = (1u << x->desc.rank) - 1;
	struct onnx_tensor *low = onnx_reduce(o, NNA_REDUCE_MIN, x, all), *scale, *zero, *flat;

	low = onnx_clamp(o, low, -INFINITY, 0);
	scale = onnx_clamp(o, onnx_reduce(o, NNA_REDUCE_MAX, x, all), 0, INFINITY);
	scale = onnx_binary(o, NNA_BINARY_SUB, scale, low);
	flat = onnx_with_scalar(o, NNA_BINARY_EQUAL, scale, 0);
	scale = onnx_with_scalar(o, NNA_BINARY_DIV, scale, UINT8_MAX);
	scale = onnx_reshape(o, onnx_select(o, flat, onnx_scalar(o, 1, x), scale), 0, NULL);
	zero = quantize_in_float(o, onnx_unary(o, NNA_UNARY_NEG, low),
				 (struct scaling){ .scale = scale }, NNA_U8);
	return (struct scaling){ .scale = scale, .zero = onnx_reshape(o, zero, 0, NULL) };
}

static struct onnx_tensor *dynamic_quantize(struct onnx *o)
{
	struct scaling s = measure(o, o->in[0]);

	onnx_yield(o, 1, s.scale);
	onnx_yield(o, 2, s.zero);
	return quantize_in_float(o, o->in[0], s, NNA_U8);
}

static struct onnx_tensor *float_product(struct onnx *o, struct onnx_tensor *a, struct scaling sa,
					 struct scaling sb, struct onnx_tensor *bias)
{
	struct onnx_tensor *y = onnx_plain(o, dequantize(o, a, sa, NNA_F32));

	y = onnx_matmul(o, y, dequantize(o, o->in[1], sb, NNA_F32));
	return bias ? onnx_binary(o, NNA_BINARY_ADD, y, bias) : y;
}

static struct onnx_tensor *dynamic_matmul(struct onnx *o)
{
	struct scaling s = measure(o, o->in[0]);

	return float_product(o, quantize_in_float(o, o->in[0], s, NNA_U8), s,
			     (struct scaling){ o->in[2], o->in[3], -1, 0 }, o->in[4]);
}

static struct onnx_tensor *matmul_to_float(struct onnx *o)
{
	struct onnx_tensor **in = o->in;
	struct onnx_tensor *y = float_product(o, in[0], (struct scaling){ in[2], in[4], -1, 0 },
					      (struct scaling){ in[3], in[5], -1, 0 }, in[6]);

	return onnx_cast(o, y, in[2]->type);
}

const struct onnx_operator onnx_quantized_operators[] = {
	{ "ConvInteger", integer_product, 2, 0, 0 },
	{ "DequantizeLinear", dequantize_linear, 2, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ "DynamicQuantizeLinear", dynamic_quantize, 1, 0, 0 },
	{ "MatMulInteger", integer_product, 2, 0, -1 },
	{ "QLinearConv", linear_binary, 2, ONNX_RAW, 0 },
	{ "QLinearMatMul", linear_binary, 2, ONNX_RAW, -1 },
	{ "QuantizeLinear", quantize_linear, 2, ONNX_RAW, 0 },
	{ "com.microsoft.DequantizeLinear", dequantize_linear, 2, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ "com.microsoft.DynamicQuantizeMatMul", dynamic_matmul, 3, 0, 0 },
	{ "com.microsoft.MatMulIntegerToFloat", matmul_to_float, 4, 0, 0 },
	{ "com.microsoft.QGemm", linear_gemm, 5, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearAdd", linear_binary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearAveragePool", linear_unary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearConcat", linear_concat, 5, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearGlobalAveragePool", linear_unary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearLeakyRelu", linear_unary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearMul", linear_binary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearSigmoid", linear_unary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QLinearSoftmax", linear_unary, 2, ONNX_RAW, 0 },
	{ "com.microsoft.QuantizeLinear", quantize_linear, 2, ONNX_RAW, 0 },
	{ 0 },
};
