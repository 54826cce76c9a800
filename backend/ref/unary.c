// SPDX-License-Identifier: MIT
/* Functions of one element, and conversions. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

static float clamp(float x, float min, float max)
{
	return isnan(x) ? x : fminf(fmaxf(x, min), max);
}

float ref_activate(const struct nna_unary_params *p, float x)
{
	switch (p->kind) {
	case NNA_UNARY_CLAMP:
		return clamp(x, p->alpha, p->beta);
	case NNA_UNARY_LEAKY_RELU:
		return x > 0 ? x : x * p->alpha;
	case NNA_UNARY_ELU:
		return p->beta * (x > 0 ? x : p->alpha * expm1f(x));
	case NNA_UNARY_HARD_SIGMOID:
		return clamp(p->alpha * x + p->beta, 0, 1);
	case NNA_UNARY_HARD_SWISH:
		return x * clamp(x + 3, 0, 6) / 6;
	case NNA_UNARY_SIGMOID:
		return 1 / (1 + expf(-x));
	case NNA_UNARY_SWISH:
		return x / (1 + expf(-x));
	case NNA_UNARY_TANH:
		return tanhf(x);
	case NNA_UNARY_GELU:
		return 0.5f * x * erfcf(x * (float)-M_SQRT1_2);
	case NNA_UNARY_GELU_TANH:
		return 0.5f * x * (1 + tanhf((float)sqrt(M_2_PI) * (x + 0.044715f * x * x * x)));
	case NNA_UNARY_SOFTPLUS:
		return fmaxf(x, 0) + log1pf(expf(-fabsf(x)));
	case NNA_UNARY_ABS:
		return fabsf(x);
	case NNA_UNARY_NEG:
		return -x;
	case NNA_UNARY_SIGN:
		return isnan(x) ? x : (float)((x > 0) - (x < 0));
	case NNA_UNARY_SQUARE:
		return x * x;
	case NNA_UNARY_SQRT:
		return sqrtf(x);
	case NNA_UNARY_RSQRT:
		return 1 / sqrtf(x);
	case NNA_UNARY_RECIPROCAL:
		return 1 / x;
	case NNA_UNARY_EXP:
		return expf(x);
	case NNA_UNARY_LOG:
		return logf(x);
	case NNA_UNARY_ERF:
		return erff(x);
	case NNA_UNARY_SIN:
		return sinf(x);
	case NNA_UNARY_COS:
		return cosf(x);
	case NNA_UNARY_FLOOR:
		return floorf(x);
	case NNA_UNARY_CEIL:
		return ceilf(x);
	case NNA_UNARY_ROUND:
		return rintf(x);
	default:
		return x;
	}
}

static uint64_t integer_function(enum nna_unary_kind kind, enum nna_type type, int64_t x)
{
	switch (kind) {
	case NNA_UNARY_ABS:
		return x < 0 ? -(uint64_t)x : (uint64_t)x;
	case NNA_UNARY_NEG:
		return -(uint64_t)x;
	case NNA_UNARY_SIGN:
		return (x > 0) - (x < 0);
	case NNA_UNARY_SQUARE:
		return (uint64_t)x * x;
	case NNA_UNARY_NOT:
		return type == NNA_BOOL ? !x : ~x;
	default:
		return x;
	}
}

/* The rest follows LiteRT's quantized kernels, from input steps to output steps. */

static int32_t hard_swish(const struct tensor *x, const struct tensor *y, int32_t steps)
{
	struct multiplier to_output = fixed_multiplier(x->scale / 128 / y->scale);
	struct multiplier to_thirds = fixed_multiplier(x->scale / 128 / (3.0f / 32768));
	int32_t value = fixed_mul(steps * 128, fixed_short_mantissa(to_output), 16);
	int32_t gate = fixed_shift(steps * 128ll, MAX(to_thirds.shift - 1, 0), 16);

	gate = fixed_mul(gate, fixed_short_mantissa(to_thirds), 16);
	gate = (fixed_shift(gate, MIN(to_thirds.shift, 1), 16) + 32768) / 2;
	return fixed_shift(gate * value / 32768, to_output.shift, 16);
}

static int32_t inverse_sqrt(const struct tensor *x, const struct tensor *y, int32_t steps)
{
	const int fraction_bits = 20;
	struct multiplier root = fixed_inverse_sqrt(steps);
	struct multiplier to_output = fixed_multiplier(1.0 / (sqrtf(x->scale) * y->scale));

	root.shift += fraction_bits;
	to_output.shift -= fraction_bits;
	return steps > 0 ? fixed_rescale(fixed_rescale(1, root), to_output) : INT32_MAX;
}

/* The sigmoid of i / 24 in 16 bits, raised by half of what its chord falls short by. */
static int64_t sigmoid_knot(int64_t i)
{
	double s[3];

	for (int half = 0; half < 3; half++)
		s[half] = 65536 / (1 + exp((double)(2 * i + half) / -48));
	return i < 255 ? llround(s[0] + (s[1] - (s[0] + s[2]) / 2) / 2) : UINT16_MAX;
}

/* From int16 to Q0. The tanh of x is twice the sigmoid of 2 x, less 1. */
static int32_t sigmoid_or_tanh(bool is_tanh, float scale, int32_t steps)
{
	int bits = is_tanh ? 8 : 9, shift = 0;
	double factor = MIN(scale * 4096.0 * 3, INT32_MAX);
	int64_t at, knot, sum, one = 65536 << bits;

	for (; factor <= INT16_MAX / 2.0 && shift <= 30; shift++)
		factor *= 2;
	at = (steps * (int64_t)factor + (1ll << shift >> 1)) >> shift;
	knot = llabs(at) >> bits;
	if (knot >= 255)
		sum = (is_tanh ? 65535 : 65534) << bits;
	else
		sum = (sigmoid_knot(knot) << bits) +
		      llabs(at) % (1 << bits) * (sigmoid_knot(knot + 1) - sigmoid_knot(knot));
	if (at < 0)
		sum = one - sum - 1;
	return (int32_t)(is_tanh ? (sum - one / 2 + 128) >> 8 : (sum + 512) >> 10);
}

/* Outside their domains, the logarithm and the inverse root give the nearest end of the range. */
static float bounded(const struct nna_unary_params *p, const struct tensor *y, float x)
{
	if (p->kind == NNA_UNARY_LOG && x <= 0)
		return (float)(y->low - y->zero) * y->scale;
	if (p->kind == NNA_UNARY_RSQRT && x <= 0)
		return (float)(y->high - y->zero) * y->scale;
	return ref_activate(p, x);
}

static bool follows_curve(enum nna_unary_kind kind, const struct tensor *x, const struct tensor *y)
{
	return x->type == NNA_I16 && !x->zero && !y->zero &&
	       (kind == NNA_UNARY_EXP || kind == NNA_UNARY_LOG || kind == NNA_UNARY_RSQRT ||
		kind == NNA_UNARY_GELU || kind == NNA_UNARY_GELU_TANH);
}

static void map_by_curve(const struct nna_unary_params *p, const struct tensor *x,
			 const struct tensor *y)
{
	float start = x->scale * INT16_MIN, step = (x->scale * INT16_MAX - start) / 512;
	float to_steps = 65536 / (y->scale * INT16_MAX - y->scale * INT16_MIN);
	double samples[CURVE_SAMPLES];
	struct curve curve;

	for (int i = 0; i < CURVE_SAMPLES; i++) {
		float knot = start + (float)(i >> 1) * step;

		samples[i] = bounded(p, y, i & 1 ? knot + step / 2 : knot) * to_steps;
	}
	fixed_fit_curve(&curve, samples, true);
	for (size_t i = 0; i < y->count; i++)
		ref_set_int(y, i, fixed_follow_curve(&curve, (int32_t)get_int(x, i)));
}

static double quantized_function(const struct nna_unary_params *p, const struct tensor *x,
				 const struct tensor *y, int32_t steps)
{
	float real = x->scale * (float)steps;

	switch (p->kind) {
	case NNA_UNARY_CLAMP:
		return fixed_rescale(steps, fixed_multiplier((double)x->scale / y->scale));
	case NNA_UNARY_ABS:
		return fixed_rescale(abs(steps), fixed_multiplier((double)x->scale / y->scale));
	case NNA_UNARY_LEAKY_RELU:
		return fixed_rescale(
			steps,
			fixed_multiplier((double)x->scale * (steps < 0 ? p->alpha : 1) / y->scale));
	case NNA_UNARY_HARD_SWISH:
		if (is_8_bit(x) && x->scale / 128 < y->scale)
			return hard_swish(x, y, steps);
		break;
	case NNA_UNARY_RSQRT:
		if (x->type == NNA_I8)
			return inverse_sqrt(x, y, steps);
		break;
	case NNA_UNARY_SQRT:
		if (x->type != NNA_U8)
			return truncf(sqrtf(real) / y->scale);
		break;
	case NNA_UNARY_SIGMOID:
	case NNA_UNARY_TANH:
		if (x->type == NNA_I16 && y->scale == 0x1p-15f && !x->zero && !y->zero)
			return sigmoid_or_tanh(p->kind == NNA_UNARY_TANH, x->scale, steps);
		/* fall through */
	case NNA_UNARY_ELU:
	case NNA_UNARY_GELU:
	case NNA_UNARY_GELU_TANH:
	case NNA_UNARY_EXP:
	case NNA_UNARY_LOG:
		return roundf(bounded(p, y, real) * (1 / y->scale));
	default:
		break;
	}
	return rintf(bounded(p, y, real) / y->scale);
}

enum nna_status ref_unary(const struct job *job)
{
	const struct nna_unary_params *p = &job->params->unary;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	bool fixed_point = fixed_point_pair(&x, &y);

	if (p->kind == NNA_UNARY_CLAMP)
		ref_bound(&y, p->alpha, p->beta);
	if (fixed_point && follows_curve(p->kind, &x, &y)) {
		map_by_curve(p, &x, &y);
		return NNA_OK;
	}
	for (size_t i = 0; i < y.count; i++) {
		if (is_plain_int(&x))
			ref_set_wrapped(&y, i, integer_function(p->kind, x.type, get_int(&x, i)));
		else if (fixed_point)
			ref_set_steps(&y, i,
				      quantized_function(p, &x, &y, (int32_t)get_steps(&x, i)));
		else
			ref_set_real(&y, i, ref_activate(p, get_real(&x, i)));
	}
	return NNA_OK;
}

enum nna_status ref_cast(const struct job *job)
{
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);

	x = ref_array(x.type, x.data, x.count);
	for (size_t i = 0; i < y.count; i++) {
		if (is_float(&y))
			ref_set_real(&y, i, get_real(&x, i));
		else if (!is_float(&x))
			ref_set_wrapped(&y, i, get_int(&x, i));
		else if (y.type == NNA_BOOL)
			ref_set_int(&y, i, get_real(&x, i) != 0);
		else
			ref_set_int(&y, i, to_int(get_real(&x, i)));
	}
	return NNA_OK;
}

enum nna_status ref_convert(const struct job *job)
{
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	bool half_even = job->params->convert.half_even;
	bool rescales = x.quantized && y.quantized && !x.channels && !y.channels &&
			x.type != NNA_I64 && !half_even;
	struct multiplier m = fixed_multiplier((double)x.scale / y.scale);

	for (size_t i = 0; i < y.count; i++) {
		if (is_plain_int(&x) && is_plain_int(&y))
			ref_set_int(&y, i, get_int(&x, i));
		else if (rescales)
			ref_set_steps(&y, i, fixed_rescale(get_steps(&x, i), m));
		else if (is_float(&y) || half_even)
			ref_set_real(&y, i, get_real(&x, i));
		else
			ref_set_steps(&y, i,
				      roundf(get_real(&x, i) / scale_of(&y, channel_of(&y, i))));
	}
	return NNA_OK;
}
