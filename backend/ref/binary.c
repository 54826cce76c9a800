// SPDX-License-Identifier: MIT
/* Functions of two elements, and selection. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

static float real_function(enum nna_binary_kind kind, float a, float b)
{
	float rest;

	switch (kind) {
	case NNA_BINARY_ADD:
		return a + b;
	case NNA_BINARY_SUB:
		return a - b;
	case NNA_BINARY_MUL:
		return a * b;
	case NNA_BINARY_DIV:
		return a / b;
	case NNA_BINARY_MIN:
		return a < b || isnan(a) ? a : b;
	case NNA_BINARY_MAX:
		return a > b || isnan(a) ? a : b;
	case NNA_BINARY_SQUARED_DIFF:
		return (a - b) * (a - b);
	case NNA_BINARY_PRELU:
		return a >= 0 ? a : a * b;
	case NNA_BINARY_POW:
		return powf(a, b);
	case NNA_BINARY_FLOOR_DIV:
		return (float)floor((double)a / b);
	case NNA_BINARY_FLOOR_MOD:
		rest = fmodf(a, b);
		return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
	case NNA_BINARY_TRUNC_MOD:
		return fmodf(a, b);
	case NNA_BINARY_ATAN2:
		return atan2f(a, b);
	case NNA_BINARY_EQUAL:
		return a == b;
	case NNA_BINARY_NOT_EQUAL:
		return a != b;
	case NNA_BINARY_LESS:
		return a < b;
	default:
		return a <= b;
	}
}

static uint64_t power(int64_t base, int64_t exponent)
{
	uint64_t result = 1, square = base;

	if (exponent < 0 && base != 1 && base != -1)
		return 0;
	for (uint64_t bits = exponent; bits; bits /= 2, square *= square)
		if (bits & 1)
			result *= square;
	return result;
}

static bool divides(enum nna_binary_kind kind)
{
	return kind == NNA_BINARY_DIV || kind == NNA_BINARY_FLOOR_DIV ||
	       kind == NNA_BINARY_FLOOR_MOD || kind == NNA_BINARY_TRUNC_MOD;
}

/* By 0 and, for the lowest integer, by -1, C's division would trap. */
static uint64_t divide(enum nna_binary_kind kind, int64_t a, int64_t b)
{
	uint64_t quotient = b == 0 || b == -1 ? (uint64_t)a * b : (uint64_t)(a / b);
	int64_t rest = b == 0 || b == -1 ? 0 : a % b;

	if ((kind == NNA_BINARY_FLOOR_DIV || kind == NNA_BINARY_FLOOR_MOD) && rest &&
	    (rest < 0) != (b < 0)) {
		quotient--;
		rest += b;
	}
	return kind == NNA_BINARY_DIV || kind == NNA_BINARY_FLOOR_DIV ? quotient : (uint64_t)rest;
}

/* Unsigned, so that it wraps. */
static uint64_t integer_function(enum nna_binary_kind kind, int64_t a, int64_t b)
{
	uint64_t u = a, v = b;

	switch (kind) {
	case NNA_BINARY_ADD:
		return u + v;
	case NNA_BINARY_SUB:
		return u - v;
	case NNA_BINARY_MUL:
		return u * v;
	case NNA_BINARY_MIN:
		return MIN(a, b);
	case NNA_BINARY_MAX:
		return MAX(a, b);
	case NNA_BINARY_SQUARED_DIFF:
		return (u - v) * (u - v);
	case NNA_BINARY_PRELU:
		return a >= 0 ? u : u * v;
	case NNA_BINARY_POW:
		return power(a, b);
	case NNA_BINARY_AND:
		return u & v;
	case NNA_BINARY_OR:
		return u | v;
	case NNA_BINARY_XOR:
		return u ^ v;
	case NNA_BINARY_SHIFT_LEFT:
		return b < 64 ? u << MAX(b, 0) : 0;
	case NNA_BINARY_SHIFT_RIGHT:
		return a >> CLAMP(b, 0, 63);
	case NNA_BINARY_EQUAL:
		return a == b;
	case NNA_BINARY_NOT_EQUAL:
		return a != b;
	case NNA_BINARY_LESS:
		return a < b;
	case NNA_BINARY_LESS_EQUAL:
		return a <= b;
	default:
		return divide(kind, a, b);
	}
}

void ref_combine(enum nna_binary_kind kind, const struct tensor *y, size_t at,
		 const struct tensor *a, size_t i, const struct tensor *b, size_t j)
{
	if (is_plain_int(a))
		ref_set_wrapped(y, at, integer_function(kind, get_int(a, i), get_int(b, j)));
	else
		ref_set_real(y, at, real_function(kind, get_real(a, i), get_real(b, j)));
}

/* LiteRT's quantized kernels. Sums and comparisons first bring both sides to one finer scale. */
struct rescaling {
	int headroom;
	struct multiplier a, b, y;
};

static bool plan_sum(struct rescaling *r, const struct tensor *a, const struct tensor *b,
		     const struct tensor *y, int headroom, bool squared)
{
	double common = 2.0 * MAX(a->scale, b->scale), step = ldexp(common, -headroom);

	r->headroom = headroom;
	r->a = fixed_multiplier(a->scale / common);
	r->b = fixed_multiplier(b->scale / common);
	r->y = fixed_multiplier((squared ? step * step : step) / y->scale);
	return true;
}

/* False if there is no such kernel. */
static bool plan_rescaling(struct rescaling *r, enum nna_binary_kind kind, const struct tensor *a,
			   const struct tensor *b, const struct tensor *y)
{
	/* A slope is a weight, so it has 8 bits beside an input of 16. */
	if (!fixed_point_pair(a, b) && !(kind == NNA_BINARY_PRELU && b->quantized && is_8_bit(b)))
		return false;
	if (kind >= NNA_BINARY_EQUAL) {
		*r = (struct rescaling){ 8, fixed_multiplier(a->scale),
					 .b = fixed_multiplier(b->scale) };
		return is_8_bit(a) || kind <= NNA_BINARY_NOT_EQUAL;
	}
	if (!fixed_point_pair(a, y))
		return false;
	switch (kind) {
	case NNA_BINARY_ADD:
	case NNA_BINARY_SUB:
		return plan_sum(r, a, b, y, is_8_bit(a) ? 20 : 15, false);
	case NNA_BINARY_SQUARED_DIFF:
		return is_8_bit(a) && plan_sum(r, a, b, y, 7, true);
	case NNA_BINARY_MUL:
	case NNA_BINARY_PRELU:
		r->a = fixed_multiplier((double)a->scale / y->scale);
		r->y = fixed_multiplier((double)a->scale * b->scale / y->scale);
		return true;
	case NNA_BINARY_DIV:
		r->y = fixed_multiplier(a->scale / ((double)b->scale * y->scale));
		return true;
	default:
		return false;
	}
}

static int32_t quantized_quotient(int32_t a, int32_t b, struct multiplier to_output)
{
	struct multiplier inverse;
	int headroom;

	if (!b)
		return a ? fixed_shift(a, 31, 32) : 0;
	a = b < 0 ? -a : a;
	inverse = fixed_reciprocal(abs(b));
	headroom = __builtin_clrsb(a);
	to_output.shift += inverse.shift - headroom;
	inverse.shift = headroom;
	return fixed_rescale(fixed_rescale(a, inverse), to_output);
}

/* From input steps to output steps. */
static int32_t quantized_function(enum nna_binary_kind kind, const struct rescaling *r, int64_t a,
				  int64_t b)
{
	int64_t result;

	if (kind == NNA_BINARY_DIV)
		return quantized_quotient((int32_t)a, (int32_t)b, r->y);
	if (kind == NNA_BINARY_PRELU && a >= 0)
		return fixed_rescale(a, r->a);
	if (kind == NNA_BINARY_PRELU || kind == NNA_BINARY_MUL)
		return fixed_rescale(a * b, r->y);
	result = (int64_t)integer_function(kind, fixed_rescale(a * (1 << r->headroom), r->a),
					   fixed_rescale(b * (1 << r->headroom), r->b));
	return kind >= NNA_BINARY_EQUAL ? (int32_t)result : fixed_rescale(result, r->y);
}

enum nna_status ref_binary(const struct job *job)
{
	enum nna_binary_kind kind = job->params->binary.kind;
	struct tensor a = ref_input(job, 0), b = ref_input(job, 1), y = ref_output(job, 0);
	struct walk a_walk = broadcast_walk(&a, &y), b_walk = broadcast_walk(&b, &y);
	struct rescaling r = { 0 };
	bool fixed_point = plan_rescaling(&r, kind, &a, &b, &y);

	for (size_t at = 0; at < y.count; at++) {
		size_t i = walk_next(&a_walk), j = walk_next(&b_walk);

		if (fixed_point)
			ref_set_steps(&y, at,
				      quantized_function(kind, &r, get_steps(&a, i),
							 get_steps(&b, j)));
		else if (is_plain_int(&a) && divides(kind) && !get_int(&b, j))
			return nna_fail(NNA_INVALID, "an integer is divided by zero");
		else
			ref_combine(kind, &y, at, &a, i, &b, j);
	}
	return NNA_OK;
}

enum nna_status ref_select(const struct job *job)
{
	struct tensor condition = ref_input(job, 0), a = ref_input(job, 1), b = ref_input(job, 2);
	struct tensor y = ref_output(job, 0);
	struct walk a_walk = broadcast_walk(&a, &y), b_walk = broadcast_walk(&b, &y);
	struct walk condition_walk = broadcast_walk(&condition, &y);

	for (size_t at = 0; at < y.count; at++) {
		size_t i = walk_next(&a_walk), j = walk_next(&b_walk);

		if (get_int(&condition, walk_next(&condition_walk)))
			ref_transfer(&y, at, &a, i);
		else
			ref_transfer(&y, at, &b, j);
	}
	return NNA_OK;
}
