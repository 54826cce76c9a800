/* SPDX-License-Identifier: MIT */
/* Elementary functions on vectors, good to a few parts in ten million. */
#ifndef NNACCEL_SIMD_MATH_H
#define NNACCEL_SIMD_MATH_H

#include <float.h>

#include "backend/cpu/simd/simd.h"

/*
 * to[i] = @expression of x = from[i]. Several vectors go at a time, so that their long chains of
 * dependent steps can be interleaved.
 */
#define map_floats(to, from, count, expression)                                              \
	do {                                                                                 \
		size_t done = 0;                                                             \
                                                                                             \
		for (; done + MAP_VECTORS * LANES <= (count); done += MAP_VECTORS * LANES) { \
			vf results[MAP_VECTORS];                                             \
                                                                                             \
			unrolled_for(size_t n = 0; n < MAP_VECTORS; n++) {                   \
				vf x = vf_load((from) + done + n * LANES);                   \
                                                                                             \
				results[n] = (expression);                                   \
			}                                                                    \
			unrolled_for(size_t n = 0; n < MAP_VECTORS; n++)                     \
				vf_store((to) + done + n * LANES, results[n]);               \
		}                                                                            \
		for (; done < (count); done += LANES) {                                      \
			vf x = vf_load_some((from) + done, (count)-done);                    \
                                                                                             \
			vf_store_some((to) + done, expression, (count)-done);                \
		}                                                                            \
	} while (0)
#define MAP_VECTORS (VB == 32 ? 2 : 4)

/* The coefficients start with the highest power's. */
#define vf_polynomial(x, ...)                        \
	vf_horner(x, (const float[]){ __VA_ARGS__ }, \
		  sizeof((const float[]){ __VA_ARGS__ }) / sizeof(float))

KERNEL_INLINE vf vf_horner(vf x, const float *coefficients, const size_t count)
{
	vf sum = vf_splat(coefficients[0]);

	unrolled_for(size_t i = 1; i < count; i++)
		sum = vf_fma(sum, x, vf_splat(coefficients[i]));
	return sum;
}

KERNEL_INLINE vf vf_copy_sign(vf magnitude, vf sign)
{
	return (vf)((vi)magnitude | ((vi)sign & INT32_MIN));
}

/* e^x = power * (1 + result), with x held to where the power is a normal float. */
KERNEL_INLINE vf vf_exp_parts(vf x, vf *power)
{
	/* Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits. */
	const float shifter = 0x1.8p23f + 127;
	vf n, r;

	x = vf_clamp(x, -87, 88);
	n = vf_fma(x, vf_splat((float)M_LOG2E), vf_splat(shifter));
	*power = (vf)((vu)n << 23);
	n -= shifter;
	/* ln 2 in two parts; the first multiplies exactly. */
	r = vf_fma(n, vf_splat(-0x1.62e4p-1f), x);
	r = vf_fma(n, vf_splat((float)(0x1.62e4p-1 - M_LN2)), r);
	return r * vf_polynomial(r, 1 / 720.0f, 1 / 120.0f, 1 / 24.0f, 1 / 6.0f, 0.5f, 1);
}

/* The square of half the exponent overflows and underflows where it should. */
KERNEL_INLINE vf vf_exp(vf x)
{
	vf power, rest = vf_exp_parts(x * 0.5f, &power);

	rest = vf_fma(power, rest, power);
	return rest * rest;
}

KERNEL_INLINE vf vf_expm1(vf x)
{
	vf power, rest = vf_exp_parts(x, &power);

	return vf_fma(power, rest, power - 1);
}

/* @factor times the sigmoid of @x. */
KERNEL_INLINE vf vf_gate(vf factor, vf x)
{
	vf power, rest = vf_exp_parts(-x, &power);

	return factor / vf_fma(power, rest, power + 1);
}

KERNEL_INLINE vf vf_tanh(vf x)
{
	vf e = vf_expm1(-2 * vf_abs(x));

	return vf_copy_sign(vf_abs(e) / (2 + e), x);
}

/* ln((1 + s) / (1 - s)), for s up to a third. */
KERNEL_INLINE vf vf_log_ratio(vf s)
{
	return s * vf_polynomial(s * s, 2 / 11.0f, 2 / 9.0f, 2 / 7.0f, 2 / 5.0f, 2 / 3.0f, 2);
}

KERNEL_INLINE vf vf_log(vf x)
{
	const uint32_t root_half = 0x3f3504f3;
	vi tiny = x < FLT_MIN;
	vu bits = (vu)vf_select(tiny, x * 0x1p24f, x) - root_half;
	vf exponent = vf_from_int(((vi)bits >> 23) - (tiny & 24));
	vf m = (vf)((bits & 0x7fffff) + root_half);
	vf result = vf_fma(exponent, vf_splat((float)M_LN2), vf_log_ratio((m - 1) / (m + 1)));

	result = vf_select(x == 0, vf_splat(-INFINITY), result);
	result = vf_select(x == INFINITY, x, result);
	return vf_select(x >= 0, result, vf_splat(NAN));
}

KERNEL_INLINE vf vf_softplus(vf x)
{
	vf e = vf_exp(-vf_abs(x));

	return vf_max(vf_splat(0), x) + vf_log_ratio(e / (2 + e));
}

/* For x from 0 up: Abramowitz and Stegun, 7.1.26. */
KERNEL_INLINE vf vf_erfc(vf x)
{
	vf t = 1 / vf_fma(x, vf_splat(0.3275911f), vf_splat(1));

	return t * vf_exp(-x * x) *
	       vf_polynomial(t, 1.061405429f, -1.453152027f, 1.421413741f, -0.284496736f,
			     0.254829592f);
}

KERNEL_INLINE vf vf_erf(vf x)
{
	vf small = x * (float)M_2_SQRTPI *
		   vf_polynomial(x * x, -1 / 1320.0f, 1 / 216.0f, -1 / 42.0f, 0.1f, -1 / 3.0f, 1);

	return vf_select(vf_abs(x) < 0.5f, small, vf_copy_sign(1 - vf_erfc(vf_abs(x)), x));
}

KERNEL_INLINE vf vf_gelu(vf x)
{
	vf tail = 0.5f * vf_erfc(vf_abs(x) * (float)M_SQRT1_2);

	return x * vf_select(x > 0, 1 - tail, tail);
}

#endif
