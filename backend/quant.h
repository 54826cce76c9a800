/* SPDX-License-Identifier: MIT */
/*
 * The default 8-bit arithmetic, which gives the same bits on every backend that follows it and is
 * within 1 LSB of "ref".
 *
 * Bytes are taken as unsigned: an int8 value and its zero point both move up by 128. Each float
 * operation is one IEEE single-precision operation, never fused, and rne() rounds ties to even.
 *
 *   product   rne(float(exact int32 sum, bias included) * quant_product_scale()) + zero point
 *   average   rne(float(sum of (x - zero point)) * quant_sum_scale()) + zero point; sums too
 *   add, sub  (bias + a * a_multiplier + b * b_multiplier) >> shift, + zero point: quant_add()
 *   unary     a table of what "ref" gives for each byte; so is CONVERT from 8 bits
 *   softmax   rne(float(power) * (1.0f / (float(exact sum of powers) * scale))) + zero point,
 *             with the powers of quant_softmax_power()
 *   resize    as "others", blending across and then down as a * (1 - weight) + b * weight
 *   others    a real value is float(x - zero point) * scale, and goes back as
 *             rne(value * (1.0f / scale)) + zero point
 *
 * The result is then held within quant_range().
 */
#ifndef NNACCEL_QUANT_H
#define NNACCEL_QUANT_H

#include <math.h>

#include <nnaccel/ops.h>

static inline bool quant_is_byte(const struct nna_tensor_desc *desc)
{
	return desc->quant.count && (desc->type == NNA_I8 || desc->type == NNA_U8);
}

static inline float quant_scale(const struct nna_tensor_desc *desc, size_t channel)
{
	return desc->quant.scale[desc->quant.count > 1 ? channel : 0];
}

/* Of an 8-bit tensor, from 0 to 255. */
static inline int32_t quant_zero(const struct nna_tensor_desc *desc, size_t channel)
{
	return desc->quant.zero_point[desc->quant.count > 1 ? channel : 0] +
	       (desc->type == NNA_I8 ? 128 : 0);
}

struct quant_range {
	int32_t min, max;
};

static inline int32_t quant_bound(const struct nna_tensor_desc *out, float real)
{
	float bound = roundf(real / quant_scale(out, 0)) + (float)quant_zero(out, 0);

	return (int32_t)fminf(fmaxf(bound, 0), 255);
}

static inline struct quant_range quant_range(const struct nna_tensor_desc *out,
					     const struct nna_clamp *clamp)
{
	if (!clamp->enabled)
		return (struct quant_range){ 0, 255 };
	return (struct quant_range){ quant_bound(out, clamp->min), quant_bound(out, clamp->max) };
}

static inline float quant_product_scale(const struct nna_tensor_desc *x,
					const struct nna_tensor_desc *w,
					const struct nna_tensor_desc *out, size_t channel)
{
	return (float)((double)quant_scale(x, 0) * quant_scale(w, channel) / quant_scale(out, 0));
}

/* @count is 1 for a sum. */
static inline float quant_sum_scale(const struct nna_tensor_desc *x,
				    const struct nna_tensor_desc *out, size_t count)
{
	return quant_scale(x, 0) / quant_scale(out, 0) / (float)count;
}

/* The exponential of an element that lies @distance below the greatest, times 2^24. */
static inline int32_t quant_softmax_power(const struct nna_tensor_desc *x, float beta, int distance)
{
	return (int32_t)lrint(ldexp(exp(-(double)beta * quant_scale(x, 0) * distance), 24));
}

/* A row quantized on the fly is roundf(x * inverse) + zero, held within @low and 127. */
struct quant_row {
	float scale, inverse;
	int32_t zero, low;
};

/* For a row from @min to @max, which take in 0. Every rounding here is LiteRT's. */
static inline struct quant_row quant_row(enum nna_dynamic_quant kind, float min, float max)
{
	double scale = (double)(max - min) / UINT8_MAX, zero;
	float reach = fmaxf(-min, max);

	if (min >= max)
		return (struct quant_row){ 1, 1, 0, INT8_MIN };
	if (kind == NNA_DYNAMIC_SYMMETRIC)
		return (struct quant_row){ reach / INT8_MAX, INT8_MAX / reach, 0, -INT8_MAX };
	zero = -min + scale < max ? INT8_MIN - min / scale : INT8_MAX - max / scale;
	return (struct quant_row){ (float)scale, 1 / (float)scale,
				   (int32_t)fmax(round(zero), INT8_MIN), INT8_MIN };
}

struct quant_add {
	int32_t a_multiplier, b_multiplier, bias, shift;
};

/* False if the scales are too far apart for fixed point; the layer then counts among "others". */
static inline bool quant_add(const struct nna_tensor_desc *a, const struct nna_tensor_desc *b,
			     const struct nna_tensor_desc *out, bool subtract,
			     struct quant_add *add)
{
	double a_ratio = (double)quant_scale(a, 0) / quant_scale(out, 0);
	double b_ratio = (double)quant_scale(b, 0) / quant_scale(out, 0);
	int exponent;

	/* The larger multiplier gets 21 bits, so that nothing leaves int32. */
	frexp(fmax(a_ratio, b_ratio), &exponent);
	if (exponent < -9 || exponent > 8)
		return false;
	add->shift = 21 - exponent;
	add->a_multiplier = (int32_t)lrint(ldexp(a_ratio, add->shift));
	add->b_multiplier = (int32_t)lrint(ldexp(subtract ? -b_ratio : b_ratio, add->shift));
	add->bias = (1 << (add->shift - 1)) - add->a_multiplier * quant_zero(a, 0) -
		    add->b_multiplier * quant_zero(b, 0);
	return true;
}

#endif
