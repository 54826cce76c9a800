/* SPDX-License-Identifier: MIT */
/* fp16 and bf16 to and from float, on any processor. Narrowing rounds to nearest, ties to even. */
#ifndef NNACCEL_HALF_H
#define NNACCEL_HALF_H

#include <math.h>
#include <stdint.h>

union float_bits {
	float value;
	uint32_t bits;
};

static inline float f16_to_float(uint16_t half)
{
	union float_bits f = { .bits = (half & 0x7fffu) << 13 };

	if ((half & 0x7c00) == 0x7c00)
		f.bits |= 0x7f800000;
	else
		f.value *= 0x1p112f;
	return half & 0x8000 ? -f.value : f.value;
}

static inline uint16_t f16_from_float(float value)
{
	union float_bits f = { .value = fabsf(value) };
	uint16_t sign = signbit(value) ? 0x8000 : 0;

	if (isnan(value))
		return sign | 0x7e00;
	if (f.value >= 0x1p16f)
		return sign | 0x7c00;
	if (f.value < 0x1p-14f)
		return sign | (uint16_t)rintf(f.value * 0x1p24f);
	return sign | (f.bits - (112u << 23) + 0xfff + (f.bits >> 13 & 1)) >> 13;
}

static inline float bf16_to_float(uint16_t half)
{
	return (union float_bits){ .bits = (uint32_t)half << 16 }.value;
}

static inline uint16_t bf16_from_float(float value)
{
	union float_bits f = { .value = value };

	return isnan(value) ? 0x7fc0 : (f.bits + 0x7fff + (f.bits >> 16 & 1)) >> 16;
}

#endif
