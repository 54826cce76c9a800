/* SPDX-License-Identifier: MIT */
/*
 * The fixed-point arithmetic that defines LiteRT's integer results, rounding for rounding. Where
 * LiteRT would overflow, this saturates. Qm has m integer bits in a word of @bits, 16 or 32.
 */
#ifndef NNACCEL_REF_FIXED_H
#define NNACCEL_REF_FIXED_H

#include <stdbool.h>
#include <stdint.h>

/* mantissa * 2^(shift - 31) */
struct multiplier {
	int32_t mantissa;
	int shift;
};

int32_t fixed_saturate(int64_t x, int bits);
/* x * 2^shift: saturated to the left, and rounded away from zero to the right. */
int32_t fixed_shift(int64_t x, int shift, int bits);
/* Qm times Qn is Q(m + n). */
int32_t fixed_mul(int32_t a, int32_t b, int bits);

struct multiplier fixed_multiplier(double real);
/* Its mantissa cut to Q0 in 16 bits. */
int32_t fixed_short_mantissa(struct multiplier m);
/* Rounds twice, after the mantissa and after the shift; once, if @x outgrows 32 bits. */
int32_t fixed_rescale(int64_t x, struct multiplier m);
/* For sums of up to 48 bits: a 16-bit mantissa, and one rounding. */
int32_t fixed_rescale_wide(int64_t x, struct multiplier m);

/* Of a positive integer. */
struct multiplier fixed_reciprocal(int64_t x);
struct multiplier fixed_inverse_sqrt(int32_t x);

/* From Q@integer_bits to Q0. The exponential takes no positive argument. */
int32_t fixed_exp(int32_t x, int integer_bits, int bits);
int32_t fixed_sigmoid(int32_t x, int integer_bits, int bits);
int32_t fixed_tanh(int32_t x, int integer_bits, int bits);
/* From Q12, at least 1, to Q5. */
int32_t fixed_log(int32_t x);

/* A function from int16 to int16 as 512 straight pieces. */
struct curve {
	int16_t knots[513];
};

/* @samples has the function at each knot and halfway between them, in output steps. */
#define CURVE_SAMPLES 1025
void fixed_fit_curve(struct curve *curve, const double *samples, bool in_float);
int32_t fixed_follow_curve(const struct curve *curve, int32_t x);

#endif
