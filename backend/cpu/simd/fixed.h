/* SPDX-License-Identifier: MIT */
/* The fixed-point arithmetic of backend/ref/fixed.h, bit for bit, on vectors. */
#ifndef NNACCEL_SIMD_FIXED_H
#define NNACCEL_SIMD_FIXED_H

#include "backend/cpu/simd/simd.h"

/* To the right, rounding halves away from zero. A comparison gives -1. */
KERNEL_INLINE vi vi_shift_round(vi x, vi shift)
{
	vi mask = (vi)(((vu)vi_splat(1) << (vu)shift) - 1);

	return (x >> shift) - ((x & mask) > (mask >> 1) - (x < 0));
}

/* By a multiplier below 1. */
KERNEL_INLINE vi vi_rescale(vi x, struct multiplier m)
{
	return vi_shift_round(vi_mul_high(x, vi_splat(m.mantissa)), vi_splat(-m.shift));
}

/* Sums to output steps, by the scales of a header: floats, or mantissas and then shifts. */
KERNEL_INLINE vi vi_requantize(vi sums, const char *scales, size_t to_shifts, const bool exact)
{
	if (exact)
		return vi_shift_round(vi_mul_high(sums, vi_load(scales)),
				      vi_load(scales + to_shifts));
	return vi_round(vf_from_int(sums) * vf_load(scales));
}

#endif
