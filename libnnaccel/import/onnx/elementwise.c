// SPDX-License-Identifier: MIT
/* Operators that work element by element, and so in any stored order. */
#include <math.h>

#include "operators.h"

static struct onnx_tensor *activate(struct onnx *o, enum nna_unary_kind kind, float alpha,
				    float beta, struct onnx_tensor *x)
{
	struct nna_params params = { 0 };

	params.unary = (struct nna_unary_params){ kind, alpha, beta };
	return onnx_apply(o, NNA_OP_UNARY, &params, x, x->order);
}

struct onnx_tensor *onnx_unary(struct onnx *o, enum nna_unary_kind kind, struct onnx_tensor *x)
{
	return activate(o, kind, 0, 0, x);
}

struct onnx_tensor *onnx_clamp(struct onnx *o, struct onnx_tensor *x, float min, float max)
{
	return activate(o, NNA_UNARY_CLAMP, min, max, x);
}

struct onnx_tensor *onnx_binary(struct onnx *o, enum nna_binary_kind kind, struct onnx_tensor *a,
				struct onnx_tensor *b)
{
	const struct nna_tensor_desc *result = a->desc.quant.count ? o->result : NULL;
	uint32_t values[2];
	struct onnx_order order = onnx_align(o, (struct onnx_tensor *[]){ a, b }, 2, values);

	return onnx_wrap(o, lower_binary(o->l, kind, values[0], values[1], result), order);
}

struct onnx_tensor *onnx_with_scalar(struct onnx *o, enum nna_binary_kind kind,
				     struct onnx_tensor *a, double b)
{
	return onnx_binary(o, kind, a, onnx_scalar(o, b, a));
}

struct onnx_tensor *onnx_select(struct onnx *o, struct onnx_tensor *condition,
				struct onnx_tensor *a, struct onnx_tensor *b)
{
	struct onnx_tensor *operands[] = { condition, a, b };
	uint32_t values[3];
	struct onnx_order order = onnx_align(o, operands, 3, values);

	return onnx_wrap(o, lower_inputs(o->l, NNA_OP_SELECT, NULL, NULL, values, 3), order);
}

static struct onnx_tensor *unary(struct onnx *o)
{
	return onnx_unary(o, o->variant, o->in[0]);
}

static struct onnx_tensor *relu(struct onnx *o)
{
	return onnx_clamp(o, o->in[0], 0, INFINITY);
}

static struct onnx_tensor *clip(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *low = o->in[1], *high = o->in[2];

	if (onnx_is_float(x) && (!low || onnx_is_constant(o, low)) &&
	    (!high || onnx_is_constant(o, high))) {
		float min = (float)onnx_number(o, 1, "minimum", onnx_float(o, "min", -INFINITY));
		float max = (float)onnx_number(o, 2, "maximum", onnx_float(o, "max", INFINITY));

		return onnx_clamp(o, x, MIN(min, max), max);
	}
	x = onnx_plain(o, x);
	if (low)
		x = onnx_binary(o, NNA_BINARY_MAX, x, onnx_reshape(o, low, 0, NULL));
	return high ? onnx_binary(o, NNA_BINARY_MIN, x, onnx_reshape(o, high, 0, NULL)) : x;
}

static struct onnx_tensor *leaky_relu(struct onnx *o)
{
	return activate(o, NNA_UNARY_LEAKY_RELU, onnx_float(o, "alpha", 0.01f), 0, o->in[0]);
}

static struct onnx_tensor *elu(struct onnx *o)
{
	return activate(o, NNA_UNARY_ELU, onnx_float(o, "alpha", 1), 1, o->in[0]);
}

static struct onnx_tensor *selu(struct onnx *o)
{
	return activate(o, NNA_UNARY_ELU, onnx_float(o, "alpha", 1.6732632f),
			onnx_float(o, "gamma", 1.050701f), o->in[0]);
}

static struct onnx_tensor *celu(struct onnx *o)
{
	float alpha = onnx_float(o, "alpha", 1);

	if (!onnx_support(o, alpha > 0, "its alpha is not positive"))
		return NULL;
	return activate(o, NNA_UNARY_ELU, 1, alpha,
			onnx_with_scalar(o, NNA_BINARY_DIV, o->in[0], alpha));
}

static struct onnx_tensor *hard_sigmoid(struct onnx *o)
{
	return activate(o, NNA_UNARY_HARD_SIGMOID, onnx_float(o, "alpha", 0.2f),
			onnx_float(o, "beta", 0.5f), o->in[0]);
}

static struct onnx_tensor *gelu(struct onnx *o)
{
	bool tanh = onnx_choice(o, "approximate", "none", "tanh");

	return onnx_unary(o, tanh ? NNA_UNARY_GELU_TANH : NNA_UNARY_GELU, o->in[0]);
}

static struct onnx_tensor *biased_unary(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *bias = o->in[1];

	return onnx_unary(o, o->variant, bias ? onnx_binary(o, NNA_BINARY_ADD, x, bias) : x);
}

/* @variant is the default alpha, in thousandths. */
static struct onnx_tensor *swish(struct onnx *o)
{
	float alpha = onnx_float(o, "alpha", (float)o->variant / 1000);
	struct onnx_tensor *x = o->in[0], *gate;

	if (alpha == 1)
		return onnx_unary(o, NNA_UNARY_SWISH, x);
	gate = onnx_unary(o, NNA_UNARY_SIGMOID, onnx_with_scalar(o, NNA_BINARY_MUL, x, alpha));
	return onnx_binary(o, NNA_BINARY_MUL, x, gate);
}

static struct onnx_tensor *gated(struct onnx *o)
{
	return onnx_binary(o, NNA_BINARY_MUL, o->variant ? swish(o) : gelu(o), o->in[1]);
}

static struct onnx_tensor *mish(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *soft = onnx_unary(o, NNA_UNARY_SOFTPLUS, x);

	return onnx_binary(o, NNA_BINARY_MUL, x, onnx_unary(o, NNA_UNARY_TANH, soft));
}

static struct onnx_tensor *softsign(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *size = onnx_unary(o, NNA_UNARY_ABS, x);

	return onnx_binary(o, NNA_BINARY_DIV, x, onnx_with_scalar(o, NNA_BINARY_ADD, size, 1));
}

static struct onnx_tensor *exceeds(struct onnx *o, struct onnx_tensor *x, double bound)
{
	return onnx_binary(o, NNA_BINARY_LESS, onnx_scalar(o, bound, x), x);
}

static struct onnx_tensor *thresholded_relu(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *kept = exceeds(o, x, onnx_float(o, "alpha", 1));

	return onnx_select(o, kept, x, onnx_scalar(o, 0, x));
}

static struct onnx_tensor *shrink(struct onnx *o)
{
	struct onnx_tensor *x = onnx_cast(o, o->in[0], NNA_F32), *y, *kept;

	kept = exceeds(o, onnx_unary(o, NNA_UNARY_ABS, x), onnx_float(o, "lambd", 0.5f));
	y = onnx_unary(o, NNA_UNARY_SIGN, x);
	y = onnx_with_scalar(o, NNA_BINARY_MUL, y, onnx_float(o, "bias", 0));
	y = onnx_binary(o, NNA_BINARY_SUB, x, y);
	return onnx_cast(o, onnx_select(o, kept, y, onnx_scalar(o, 0, x)), o->in[0]->type);
}

static struct onnx_tensor *tangent(struct onnx *o)
{
	struct onnx_tensor *sine = onnx_unary(o, NNA_UNARY_SIN, o->in[0]);

	return onnx_binary(o, NNA_BINARY_DIV, sine, onnx_unary(o, NNA_UNARY_COS, o->in[0]));
}

static struct onnx_tensor *arc_tangent(struct onnx *o)
{
	return onnx_with_scalar(o, NNA_BINARY_ATAN2, o->in[0], 1);
}

/* @variant is 1 for the arc cosine. (1 - x)(1 + x) keeps its precision near 1. */
static struct onnx_tensor *arc_sine(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *other;

	other = onnx_binary(o, NNA_BINARY_SUB, onnx_scalar(o, 1, x), x);
	other = onnx_binary(o, NNA_BINARY_MUL, other, onnx_with_scalar(o, NNA_BINARY_ADD, x, 1));
	other = onnx_unary(o, NNA_UNARY_SQRT, other);
	return onnx_binary(o, NNA_BINARY_ATAN2, o->variant ? other : x, o->variant ? x : other);
}

/* @variant is 1 for sinh, as cosh times tanh, which keeps its precision near 0. */
static struct onnx_tensor *hyperbolic(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *y = onnx_unary(o, NNA_UNARY_EXP, x);

	y = onnx_binary(o, NNA_BINARY_ADD, y, onnx_unary(o, NNA_UNARY_RECIPROCAL, y));
	y = onnx_with_scalar(o, NNA_BINARY_MUL, y, 0.5);
	return o->variant ? onnx_binary(o, NNA_BINARY_MUL, y, onnx_unary(o, NNA_UNARY_TANH, x)) : y;
}

static struct onnx_tensor *is_nan(struct onnx *o)
{
	return onnx_binary(o, NNA_BINARY_NOT_EQUAL, o->in[0], o->in[0]);
}

static struct onnx_tensor *is_inf(struct onnx *o)
{
	bool negative = onnx_int(o, "detect_negative", 1);
	bool positive = onnx_int(o, "detect_positive", 1);
	struct onnx_tensor *x = o->in[0];

	if (negative && positive)
		x = onnx_unary(o, NNA_UNARY_ABS, x);
	/* Nothing equals a NaN. */
	return onnx_with_scalar(o, NNA_BINARY_EQUAL, x,
				positive ? INFINITY :
				negative ? -INFINITY :
					   NAN);
}

static struct onnx_tensor *binary(struct onnx *o)
{
	return onnx_binary(o, o->variant, o->in[0], o->in[1]);
}

static struct onnx_tensor *swapped(struct onnx *o)
{
	return onnx_binary(o, o->variant, o->in[1], o->in[0]);
}

static struct onnx_tensor *variadic(struct onnx *o)
{
	struct onnx_tensor *y = o->in[0];

	for (uint32_t i = 1; i < o->node->input_count; i++)
		y = onnx_binary(o, o->variant, y, o->in[i]);
	return y;
}

static struct onnx_tensor *mean(struct onnx *o)
{
	return onnx_with_scalar(o, NNA_BINARY_DIV, variadic(o), o->node->input_count);
}

static struct onnx_tensor *power(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *exponent = o->in[1];
	enum nna_type type = onnx_is_float(exponent) && !onnx_is_float(x) ? NNA_F32 : x->type;

	if (onnx_is_constant(o, exponent) && nna_desc_elements(&exponent->desc) == 1 &&
	    onnx_number(o, 1, "exponent", 0) == 2)
		return onnx_unary(o, NNA_UNARY_SQUARE, onnx_raise(o, x, exponent->desc.rank));
	exponent = onnx_cast(o, exponent, type);
	return onnx_cast(o, onnx_binary(o, NNA_BINARY_POW, onnx_cast(o, x, type), exponent),
			 x->type);
}

static struct onnx_tensor *modulo(struct onnx *o)
{
	o->variant = onnx_int(o, "fmod", 0) ? NNA_BINARY_TRUNC_MOD : NNA_BINARY_FLOOR_MOD;
	return binary(o);
}

static struct onnx_tensor *bit_shift(struct onnx *o)
{
	bool right = onnx_choice(o, "direction", "LEFT", "RIGHT");
	struct onnx_tensor *count = o->in[1], *negative;

	/* A negative count shifts every bit out. */
	negative = onnx_with_scalar(o, NNA_BINARY_LESS, count, 0);
	count = onnx_select(o, negative, onnx_scalar(o, 64, count), count);
	return onnx_binary(o, right ? NNA_BINARY_SHIFT_RIGHT : NNA_BINARY_SHIFT_LEFT, o->in[0],
			   count);
}

static struct onnx_tensor *where(struct onnx *o)
{
	return onnx_select(o, o->in[0], o->in[1], o->in[2]);
}

/* @variant is 1 for CastLike. A double that was computed in fp32 may give another integer. */
static struct onnx_tensor *cast(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], to = { .type = NNA_F32 };
	int64_t code = onnx_int(o, "to", 0);

	if (o->variant)
		to = *o->in[1];
	else if (code == onnx_TensorProto_DataType_DOUBLE)
		to.foreign = "double";
	else
		to.type = onnx_type(o, code);
	if (!onnx_is_float(&to) &&
	    (!onnx_support(o, !to.foreign, "the type %s is not supported", to.foreign) ||
	     !onnx_support(o, !x->foreign || !onnx_is_float(x), "it makes an integer of a double")))
		return NULL;
	return onnx_standing_for(o, to.type == x->type ? x : onnx_cast(o, x, to.type), to.foreign);
}

static struct onnx_tensor *identity(struct onnx *o)
{
	return o->in[0];
}

static struct onnx_tensor *dropout(struct onnx *o)
{
	const struct onnx_tensor flag = { .type = NNA_BOOL };

	if (!onnx_support(o, !onnx_number(o, 2, "mode", 0) || !onnx_number(o, 1, "ratio", 0.5),
			  "it is in training mode"))
		return NULL;
	if (onnx_wants(o, 1) && o->opset >= 10)
		onnx_yield(o, 1, onnx_broadcast_like(o, onnx_scalar(o, 1, &flag), o->in[0]));
	return o->in[0];
}

#define ARITHMETIC (ONNX_QUANTIZES | ONNX_BINARY)

const struct onnx_operator onnx_elementwise_operators[] = {
	{ "Abs", unary, 1, ONNX_QUANTIZES, NNA_UNARY_ABS },
	{ "Acos", arc_sine, 1, 0, 1 },
	{ "Add", binary, 2, ARITHMETIC, NNA_BINARY_ADD },
	{ "And", binary, 2, 0, NNA_BINARY_AND },
	{ "Asin", arc_sine, 1, 0, 0 },
	{ "Atan", arc_tangent, 1, 0, 0 },
	{ "BitShift", bit_shift, 2, 0, 0 },
	{ "BitwiseAnd", binary, 2, 0, NNA_BINARY_AND },
	{ "BitwiseNot", unary, 1, 0, NNA_UNARY_NOT },
	{ "BitwiseOr", binary, 2, 0, NNA_BINARY_OR },
	{ "BitwiseXor", binary, 2, 0, NNA_BINARY_XOR },
	{ "Cast", cast, 1, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ "CastLike", cast, 2, ONNX_RAW | ONNX_FOREIGN, 1 },
	{ "Ceil", unary, 1, 0, NNA_UNARY_CEIL },
	{ "Celu", celu, 1, 0, 0 },
	{ "Clip", clip, 1, ONNX_QUANTIZES, 0 },
	{ "Cos", unary, 1, 0, NNA_UNARY_COS },
	{ "Cosh", hyperbolic, 1, 0, 0 },
	{ "Div", binary, 2, 0, NNA_BINARY_DIV },
	{ "Dropout", dropout, 1, ONNX_MOVES, 0 },
	{ "Elu", elu, 1, ONNX_QUANTIZES, 0 },
	{ "Equal", binary, 2, 0, NNA_BINARY_EQUAL },
	{ "Erf", unary, 1, ONNX_QUANTIZES, NNA_UNARY_ERF },
	{ "Exp", unary, 1, 0, NNA_UNARY_EXP },
	{ "Floor", unary, 1, 0, NNA_UNARY_FLOOR },
	{ "GeGLU", gated, 2, 0, 0 },
	{ "Gelu", gelu, 1, ONNX_QUANTIZES, 0 },
	{ "Greater", swapped, 2, 0, NNA_BINARY_LESS },
	{ "GreaterOrEqual", swapped, 2, 0, NNA_BINARY_LESS_EQUAL },
	{ "HardSigmoid", hard_sigmoid, 1, ONNX_QUANTIZES, 0 },
	{ "HardSwish", unary, 1, ONNX_QUANTIZES, NNA_UNARY_HARD_SWISH },
	{ "Identity", identity, 1, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ "IsInf", is_inf, 1, 0, 0 },
	{ "IsNaN", is_nan, 1, 0, 0 },
	{ "LeakyRelu", leaky_relu, 1, ONNX_QUANTIZES, 0 },
	{ "Less", binary, 2, 0, NNA_BINARY_LESS },
	{ "LessOrEqual", binary, 2, 0, NNA_BINARY_LESS_EQUAL },
	{ "Log", unary, 1, 0, NNA_UNARY_LOG },
	{ "Max", variadic, 1, ONNX_VARIADIC, NNA_BINARY_MAX },
	{ "Mean", mean, 1, ONNX_VARIADIC, NNA_BINARY_ADD },
	{ "Min", variadic, 1, ONNX_VARIADIC, NNA_BINARY_MIN },
	{ "Mish", mish, 1, 0, 0 },
	{ "Mod", modulo, 2, 0, 0 },
	{ "Mul", binary, 2, ARITHMETIC, NNA_BINARY_MUL },
	{ "Neg", unary, 1, 0, NNA_UNARY_NEG },
	{ "Not", unary, 1, 0, NNA_UNARY_NOT },
	{ "Or", binary, 2, 0, NNA_BINARY_OR },
	{ "PRelu", binary, 2, ARITHMETIC, NNA_BINARY_PRELU },
	{ "Pow", power, 2, 0, 0 },
	{ "Reciprocal", unary, 1, 0, NNA_UNARY_RECIPROCAL },
	{ "Relu", relu, 1, ONNX_QUANTIZES, 0 },
	{ "Round", unary, 1, 0, NNA_UNARY_ROUND },
	{ "Selu", selu, 1, ONNX_QUANTIZES, 0 },
	{ "Shrink", shrink, 1, 0, 0 },
	{ "Sigmoid", unary, 1, ONNX_QUANTIZES, NNA_UNARY_SIGMOID },
	{ "Sign", unary, 1, 0, NNA_UNARY_SIGN },
	{ "Sin", unary, 1, 0, NNA_UNARY_SIN },
	{ "Sinh", hyperbolic, 1, 0, 1 },
	{ "Softplus", unary, 1, ONNX_QUANTIZES, NNA_UNARY_SOFTPLUS },
	{ "Softsign", softsign, 1, 0, 0 },
	{ "Sqrt", unary, 1, 0, NNA_UNARY_SQRT },
	{ "Sub", binary, 2, ARITHMETIC, NNA_BINARY_SUB },
	{ "Sum", variadic, 1, ONNX_VARIADIC, NNA_BINARY_ADD },
	{ "SwiGLU", gated, 2, 0, 1000 },
	{ "Swish", swish, 1, 0, 1000 },
	{ "Tan", tangent, 1, 0, 0 },
	{ "Tanh", unary, 1, ONNX_QUANTIZES, NNA_UNARY_TANH },
	{ "ThresholdedRelu", thresholded_relu, 1, 0, 0 },
	{ "Where", where, 3, 0, 0 },
	{ "Xor", binary, 2, 0, NNA_BINARY_XOR },
	{ "com.microsoft.BiasGelu", biased_unary, 2, 0, NNA_UNARY_GELU },
	{ "com.microsoft.FastGelu", biased_unary, 1, 0, NNA_UNARY_GELU_TANH },
	{ "com.microsoft.Gelu", unary, 1, ONNX_QUANTIZES, NNA_UNARY_GELU },
	{ "com.microsoft.QuickGelu", swish, 1, 0, 1702 },
	{ 0 },
};
