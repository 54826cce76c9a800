// SPDX-License-Identifier: MIT
/* Fixed-point multipliers and functions. */
#include <float.h>

#include "backend/ref/fixed.h"
#include "backend/ref/tensor.h"

int32_t fixed_saturate(int64_t x, int bits)
{
	int64_t limit = 1ll << (bits - 1);

	return (int32_t)CLAMP(x, -limit, limit - 1);
}

int32_t fixed_shift(int64_t x, int shift, int bits)
{
	if (shift >= 0)
		return fixed_saturate(fixed_saturate(x, 32) * (1ll << MIN(shift, 31)), bits);
	shift = MIN(-shift, 62);
	return fixed_saturate((x + (1ll << (shift - 1)) - (x < 0)) >> shift, bits);
}

int32_t fixed_mul(int32_t a, int32_t b, int bits)
{
	return fixed_saturate(((int64_t)a * b + (1ll << (bits - 2))) >> (bits - 1), bits);
}

struct multiplier fixed_multiplier(double real)
{
	struct multiplier m;
	int64_t mantissa = to_int(round(frexp(CLAMP(real, -FLT_MAX, FLT_MAX), &m.shift) * 0x1p31));

	if (mantissa > INT32_MAX) {
		mantissa /= 2;
		m.shift++;
	}
	m.mantissa = (int32_t)mantissa;
	return m.shift < -31 ? (struct multiplier){ 0 } : m;
}

int32_t fixed_short_mantissa(struct multiplier m)
{
	return fixed_shift(m.mantissa, -16, 16);
}

int32_t fixed_rescale(int64_t x, struct multiplier m)
{
	int32_t raised = fixed_shift(x, MAX(m.shift, 0), 32);

	if (raised == INT32_MIN || raised == INT32_MAX)
		return fixed_saturate(to_int(round(ldexp((double)x * m.mantissa, m.shift - 31))),
				      32);
	return fixed_shift(fixed_mul(raised, m.mantissa, 32), MIN(m.shift, 0), 32);
}

int32_t fixed_rescale_wide(int64_t x, struct multiplier m)
{
	int64_t product = CLAMP(x, -(1ll << 47), 1ll << 47) * fixed_short_mantissa(m);
	int right = 15 - m.shift;

	if (right <= 0)
		return fixed_shift(product, -right, 32);
	return fixed_saturate((product + (1ll << (right - 1))) >> right, 32);
}

/* A 16-bit constant is the 32-bit one, rounded again. */
static int32_t constant(double value, int integer_bits, int bits)
{
	return fixed_shift(llround(ldexp(value, 31 - integer_bits)), bits - 32, bits);
}

static int32_t half_sum(int32_t a, int32_t b)
{
	return fixed_shift((int64_t)a + b, -1, 32);
}

/* 2 / (1 + x) in Q2 for x in [0, 1], by three steps of Newton's method. */
static int32_t two_over_one_plus(int32_t x, int bits)
{
	int32_t half = half_sum(x, constant(1, 0, bits));
	int32_t y =
		constant(48.0 / 17, 2, bits) + fixed_mul(half, constant(-32.0 / 17, 2, bits), bits);

	for (int step = 0; step < 3; step++) {
		int32_t error = constant(1, 2, bits) - fixed_mul(half, y, bits);

		y += fixed_shift(fixed_mul(y, error, bits), 2, bits);
	}
	return y;
}

static int32_t one_over_one_plus(int32_t x, int bits)
{
	return fixed_shift(two_over_one_plus(x, bits), 1, bits);
}

struct multiplier fixed_reciprocal(int64_t x)
{
	int zeros = __builtin_clzll(x);
	int32_t fraction = (int32_t)((uint64_t)x << zeros >> 32 & INT32_MAX);

	return (struct multiplier){ one_over_one_plus(fraction, 32), zeros - 63 };
}

struct multiplier fixed_inverse_sqrt(int32_t x)
{
	int32_t half, y = constant(1, 3, 32);
	int right = 11;

	if (x <= 1)
		return (struct multiplier){ INT32_MAX, 0 };
	for (; x >= 1 << 29; x /= 4)
		right++;
	for (; x < 1 << 27; x *= 4)
		right--;
	half = fixed_shift(x / 2, -1, 32);
	for (int step = 0; step < 5; step++) {
		int32_t cube = fixed_shift(fixed_mul(fixed_mul(y, y, 32), y, 32), 6, 32);

		y = fixed_shift(fixed_mul(constant(1.5, 3, 32), y, 32) - fixed_mul(half, cube, 32),
				3, 32);
	}
	y = fixed_mul(y, constant(M_SQRT1_2, 0, 32), 32);
	return (struct multiplier){ fixed_shift(y, MAX(-right, 0), 32), MIN(-right, 0) };
}

/* For x in [-1/4, 0), in Q0: four terms of the series around -1/8. */
static int32_t exp_near_zero(int32_t x, int bits)
{
	int32_t centre = constant(exp(-0.125), 0, bits), d = x + constant(0.125, 0, bits);
	int32_t d2 = fixed_mul(d, d, bits), d3 = fixed_mul(d2, d, bits);
	int32_t tail = fixed_shift(fixed_mul(d2, d2, bits), -2, bits) + d3;

	tail = fixed_shift(fixed_mul(tail, constant(1.0 / 3, 0, bits), bits) + d2, -1, bits);
	return fixed_saturate((int64_t)centre + fixed_mul(centre, d + tail, bits), bits);
}

int32_t fixed_exp(int32_t x, int integer_bits, int bits)
{
	int quarter_bit = bits - 3 - integer_bits;
	int32_t quarter = 1 << quarter_bit, rest = (x & (quarter - 1)) - quarter;
	int64_t quarters = ((int64_t)rest - x) >> quarter_bit;
	int32_t y = exp_near_zero(fixed_shift(rest, integer_bits, bits), bits);

	if (x == 0)
		return constant(1, 0, bits);
	for (int bit = 0; quarters >> bit; bit++)
		if (quarters >> bit & 1)
			y = fixed_mul(y, constant(exp(-ldexp(0.25, bit)), 0, bits), bits);
	return y;
}

int32_t fixed_sigmoid(int32_t x, int integer_bits, int bits)
{
	int32_t y = one_over_one_plus(fixed_exp(x < 0 ? x : -x, integer_bits, bits), bits);

	if (x == 0)
		return constant(0.5, 0, bits);
	return x > 0 ? y : constant(1, 0, bits) - y;
}

int32_t fixed_tanh(int32_t x, int integer_bits, int bits)
{
	int32_t e = fixed_exp(x < 0 ? x : -x, integer_bits + 1, bits);
	int32_t y = fixed_shift(two_over_one_plus(e, bits) - constant(1, 2, bits), 2, bits);

	if (x == 0)
		return 0;
	return x > 0 ? y : -y;
}

/* Splits off a power of the root of 2, and takes a rational function around 2^(-1/4) of the rest. */
int32_t fixed_log(int32_t x)
{
	const double root = sqrt(M_SQRT2);
	int32_t sqrt_half = constant(M_SQRT1_2, 0, 32), centre = constant(1 / root, 0, 32);
	int odd = __builtin_clz(x), even = __builtin_clz(fixed_mul(x, sqrt_half, 32)) - 1;
	int32_t r = MIN(fixed_shift(fixed_mul(fixed_shift(x, odd - 1, 32), sqrt_half, 32), 1, 32),
			fixed_shift(x, even, 32));
	int32_t power = constant(MAX(12.25 - odd, 11.75 - even), 6, 32);
	int32_t q = 2 * (r - centre), q2 = fixed_mul(q, q, 32);
	int32_t top = fixed_mul(q, r, 32) +
		      fixed_mul(fixed_mul(q, q2, 32), constant(11.0 / 240 * root, 0, 32), 32);
	int32_t factor = constant(2 / root - root, 0, 32) + q +
			 fixed_mul(constant(root / 20, 0, 32), q2, 32);
	int32_t bottom = fixed_mul(half_sum(r, centre), factor, 32) +
			 fixed_mul(constant(root / 4, 0, 32), q, 32);

	return fixed_shift(fixed_mul(power, constant(M_LN2, 0, 32), 32) +
				   fixed_mul(fixed_shift(top, -6, 32),
					     one_over_one_plus(bottom, 32), 32),
			   1, 32);
}

/* Each knot moves by half of the error that its piece would have in the middle. */
void fixed_fit_curve(struct curve *curve, const double *samples, bool in_float)
{
	for (size_t i = 0; i < ARRAY_SIZE(curve->knots); i++) {
		const double *s = &samples[2 * i];
		double knot = round(s[0]);

		if (i + 1 < ARRAY_SIZE(curve->knots)) {
			double middle = (in_float ? (float)(knot + s[2]) : knot + s[2]) / 2;

			knot -= round((round(middle) - round(s[1])) / 2);
		}
		curve->knots[i] = (int16_t)fixed_saturate(to_int(knot), 16);
	}
}

int32_t fixed_follow_curve(const struct curve *curve, int32_t x)
{
	int32_t from_start = fixed_saturate(x, 16) - INT16_MIN;
	const int16_t *knot = &curve->knots[from_start / 128];

	return knot[0] + (((knot[1] - knot[0]) * (from_start % 128) + 64) >> 7);
}
