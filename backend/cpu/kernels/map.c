// SPDX-License-Identifier: MIT
/* Functions of one, two and three elements. */
#include "backend/cpu/simd/fixed.h"
#include "backend/cpu/simd/math.h"

/* For the rare functions that are left to the C library. */
KERNEL_INLINE vf each_lane(float (*function)(float), vf x)
{
	for (int i = 0; i < LANES; i++)
		x[i] = function(x[i]);
	return x;
}

KERNEL_INLINE vf each_pair(float (*function)(float, float), vf a, vf b)
{
	for (int i = 0; i < LANES; i++)
		a[i] = function(a[i], b[i]);
	return a;
}

KERNEL_INLINE vf one_where(vi mask)
{
	return (vf)(mask & (vi)vf_splat(1));
}

#define UNARY_FUNCTIONS(X)                                                             \
	X(CLAMP, vf_clamp(x, alpha, beta))                                             \
	X(LEAKY_RELU, vf_select(x > 0, x, (x) * (alpha)))                              \
	X(ELU, (beta)*vf_select(x > 0, x, (alpha)*vf_expm1(x)))                        \
	X(HARD_SIGMOID, vf_clamp((x) * (alpha) + beta, 0, 1))                          \
	X(HARD_SWISH, (x)*vf_clamp(x + 3, 0, 6) * (1 / 6.0f))                          \
	X(SIGMOID, vf_gate(vf_splat(1), x))                                            \
	X(SWISH, vf_gate(x, x))                                                        \
	X(TANH, vf_tanh(x))                                                            \
	X(GELU, vf_gelu(x))                                                            \
	X(GELU_TANH, vf_gate(x, (x) * (0.044715f * x * x + 1) * 1.5957691216f))        \
	X(SOFTPLUS, vf_softplus(x))                                                    \
	X(ABS, vf_abs(x))                                                              \
	X(NEG, -x)                                                                     \
	X(SIGN, vf_select((x > 0) | (x < 0), vf_copy_sign(vf_splat(1), x), vf_abs(x))) \
	X(SQUARE, (x) * (x))                                                           \
	X(SQRT, vf_sqrt(x))                                                            \
	X(RSQRT, 1 / vf_sqrt(x))                                                       \
	X(RECIPROCAL, 1 / x)                                                           \
	X(EXP, vf_exp(x))                                                              \
	X(LOG, vf_log(x))                                                              \
	X(ERF, vf_erf(x))                                                              \
	X(SIN, each_lane(sinf, x))                                                     \
	X(COS, each_lane(cosf, x))                                                     \
	X(FLOOR, vf_floor(x))                                                          \
	X(CEIL, -vf_floor(-x))                                                         \
	X(ROUND, vf_rint(x))

#define DEFINE_UNARY(kind, expression)                                                  \
	static void unary_##kind(float *to, const float *from, size_t count,            \
				 float alpha __maybe_unused, float beta __maybe_unused) \
	{                                                                               \
		map_floats(to, from, count, expression);                                \
	}

UNARY_FUNCTIONS(DEFINE_UNARY)

KERNEL_INLINE vf floor_mod(vf a, vf b)
{
	vf rest = each_pair(fmodf, a, b);

	return vf_select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
}

static float floor_div(float a, float b)
{
	return (float)floor((double)a / b);
}

#define BINARY_FUNCTIONS(X)                              \
	X(ADD, a + b)                                    \
	X(SUB, a - b)                                    \
	X(MUL, (a) * (b))                                \
	X(DIV, a / b)                                    \
	X(MIN, vf_select(vf_is_nan(a), a, vf_min(a, b))) \
	X(MAX, vf_select(vf_is_nan(a), a, vf_max(a, b))) \
	X(SQUARED_DIFF, (a - b) * (a - b))               \
	X(PRELU, vf_select(a >= 0, a, (a) * (b)))        \
	X(POW, each_pair(powf, a, b))                    \
	X(FLOOR_DIV, each_pair(floor_div, a, b))         \
	X(FLOOR_MOD, floor_mod(a, b))                    \
	X(TRUNC_MOD, each_pair(fmodf, a, b))             \
	X(ATAN2, each_pair(atan2f, a, b))                \
	X(EQUAL, one_where(a == b))                      \
	X(NOT_EQUAL, one_where(a != b))                  \
	X(LESS, one_where(a < b))                        \
	X(LESS_EQUAL, one_where(a <= b))

#define DEFINE_BINARY(kind, expression)                                                    \
	static void binary_##kind(float *to, struct operand first, struct operand second,  \
				  size_t count, float min, float max)                      \
	{                                                                                  \
		const float *x = first.data, *y = second.data;                             \
                                                                                           \
		for (size_t i = 0; i < count; i += LANES) {                                \
			vf a = vf_load_some(x, count - i), b = vf_load_some(y, count - i); \
                                                                                           \
			vf_store_some(to + i, vf_clamp(expression, min, max), count - i);  \
			x += first.repeats ? 0 : LANES;                                    \
			y += second.repeats ? 0 : LANES;                                   \
		}                                                                          \
	}

BINARY_FUNCTIONS(DEFINE_BINARY)

/* Unsigned where they must wrap. */
#define INTEGER_FUNCTIONS(X)                                 \
	X(ADD, (uint64_t)a + b)                              \
	X(SUB, (uint64_t)a - b)                              \
	X(MUL, (b) * (uint64_t)a)                            \
	X(MIN, MIN(a, b))                                    \
	X(MAX, MAX(a, b))                                    \
	X(AND, (a) & (b))                                    \
	X(OR, a | b)                                         \
	X(XOR, a ^ b)                                        \
	X(SHIFT_LEFT, b < 64 ? (uint64_t)a << MAX(b, 0) : 0) \
	X(SHIFT_RIGHT, a >> CLAMP(b, 0, 63))                 \
	X(EQUAL, a == b)                                     \
	X(NOT_EQUAL, a != b)                                 \
	X(LESS, a < b)                                       \
	X(LESS_EQUAL, a <= b)

#define DEFINE_INTEGER(kind, expression)                                       \
	static void integer_##kind(int64_t *restrict to, const int64_t *first, \
				   const int64_t *second, size_t count)        \
	{                                                                      \
		for (size_t i = 0; i < count; i++) {                           \
			int64_t a = first[i], b = second[i];                   \
                                                                               \
			to[i] = (int64_t)(expression);                         \
		}                                                              \
	}

INTEGER_FUNCTIONS(DEFINE_INTEGER)

KERNEL_INLINE vi add_exactly(vi a, vi b, const struct exact_add *add)
{
	a = vi_rescale((a + (BYTE_BIAS - add->zero[0])) * (1 << EXACT_ADD_HEADROOM), add->in[0]);
	b = vi_rescale((b + (BYTE_BIAS - add->zero[1])) * (1 << EXACT_ADD_HEADROOM), add->in[1]);
	return vi_rescale(a + b * add->b_sign, add->out);
}

/* With @add, or else with @exact. */
KERNEL_INLINE void add_each(void *to, struct operand first, struct operand second, size_t count,
			    const struct quant_add *add, const struct exact_add *exact,
			    struct byte_range range)
{
	const char *x = first.data, *y = second.data;

	for (size_t i = 0; i < count; i += VB) {
		size_t bytes = MIN(count - i, VB);
		vi a[4], b[4];

		vb_widen(a, vb_load_part(x, bytes));
		vb_widen(b, vb_load_part(y, bytes));
		unrolled_for(int q = 0; q < 4; q++)
			a[q] = add ? (add->bias + a[q] * add->a_multiplier +
				      b[q] * add->b_multiplier) >>
					       add->shift :
				     add_exactly(a[q], b[q], exact);
		vb_store_part((char *)to + i, vb_finish(a, &range), bytes);
		x += first.repeats ? 0 : VB;
		y += second.repeats ? 0 : VB;
	}
}

static void add_bytes(void *to, struct operand a, struct operand b, size_t count,
		      const struct quant_add *given, struct byte_range range)
{
	struct quant_add add = *given;

	add.bias += BYTE_BIAS * (add.a_multiplier + add.b_multiplier);
	add_each(to, a, b, count, &add, NULL, range);
}

static void add_bytes_exactly(void *to, struct operand a, struct operand b, size_t count,
			      const struct exact_add *given, struct byte_range range)
{
	const struct exact_add add = *given;

	add_each(to, a, b, count, NULL, &add, range);
}

#define select_as(type)                                                     \
	for (size_t i = 0; i < count; i++) {                                \
		type yes = ((const type *)a)[i], no = ((const type *)b)[i]; \
                                                                            \
		((type *)to)[i] = condition[i] ? yes : no;                  \
	}

static void select_elements(void *restrict to, const uint8_t *condition, const void *a,
			    const void *b, size_t count, size_t size)
{
	if (size == 1) {
		select_as(uint8_t);
	} else if (size == 2) {
		select_as(uint16_t);
	} else if (size == 4) {
		select_as(uint32_t);
	} else {
		select_as(uint64_t);
	}
}

static void blend(float *to, const float *first, float a_weight, const float *second,
		  float b_weight, size_t count)
{
	for (size_t i = 0; i < count; i += LANES) {
		vf a = vf_load_some(first + i, count - i), b = vf_load_some(second + i, count - i);

		vf_store_some(to + i, a * a_weight + b * b_weight, count - i);
	}
}

static void blend_pixels(float *to, const float *from, const struct resize_tap *taps, size_t pixels,
			 size_t channels)
{
	for (size_t x = 0; x < pixels; x++, to += channels) {
		const float *a = from + taps[x].first * channels,
			    *b = from + taps[x].second * channels;
		float weight = taps[x].weight;

		for (size_t i = 0; i < channels; i += LANES)
			vf_store(to + i, vf_load(a + i) * (1 - weight) + vf_load(b + i) * weight);
	}
}

#define LIST_UNARY(kind, expression) [NNA_UNARY_##kind] = unary_##kind,
#define LIST_BINARY(kind, expression) [NNA_BINARY_##kind] = binary_##kind,
#define LIST_INTEGER(kind, expression) [NNA_BINARY_##kind] = integer_##kind,

const struct map_kernels PER_ISA(map_kernels) = {
	.unary = { UNARY_FUNCTIONS(LIST_UNARY) },
	.binary = { BINARY_FUNCTIONS(LIST_BINARY) },
	.integer = { INTEGER_FUNCTIONS(LIST_INTEGER) },
	.add_bytes = add_bytes,
	.add_bytes_exactly = add_bytes_exactly,
	.select = select_elements,
	.blend = blend,
	.blend_pixels = blend_pixels,
};
