// SPDX-License-Identifier: MIT
/* Between the element types. */
#include "backend/cpu/simd/math.h"
#include "half.h"

/* What turns stored bytes into native ones, and back. */
static native_byte flip_of(const struct coding *coding)
{
	return (native_byte)((coding->type == NNA_I8 ? 128 : 0) ^ BYTE_BIAS);
}

static int32_t native_zero(const struct coding *coding)
{
	return coding->zero + (coding->type == NNA_I8 ? 128 : 0) - BYTE_BIAS;
}

static void bytes_to_float(float *to, const char *from, size_t count, const struct coding *coding)
{
	const int32_t zero = native_zero(coding);
	const native_byte flip = flip_of(coding);
	const float scale = coding->scale;

	for (size_t i = 0; i < count; i += VB) {
		vi wide[4];

		vb_widen(wide, vb_zip(vb_load_part(from + i, MIN(count - i, VB)) ^ flip));
		unrolled_for(size_t q = 0, at = i; q < 4; q++, at += LANES)
			if (at < count)
				vf_store_some(to + at, vf_from_int(wide[q] - zero) * scale,
					      count - at);
	}
}

#define each(statement)                    \
	for (size_t i = 0; i < count; i++) \
	statement

static void to_float(float *restrict to, const void *restrict from, size_t count,
		     const struct coding *coding)
{
	const struct coding c = *coding;

	switch (c.type) {
	case NNA_F32:
		memcpy(to, from, count * sizeof(float));
		break;
	case NNA_F16:
		for (size_t i = 0; i < count; i++) {
			/* Without branches, unlike f16_to_float(), so that it vectorises. */
			uint32_t half = ((const uint16_t *)from)[i];
			union float_bits f = { .bits = (half & 0x7fff) << 13 };

			f.value *= 0x1p112f;
			f.bits |= (half & 0x8000) << 16 |
				  ((half & 0x7c00) == 0x7c00 ? 0x7f800000 : 0);
			to[i] = f.value;
		}
		break;
	case NNA_BF16:
		each(to[i] = bf16_to_float(((const uint16_t *)from)[i]));
		break;
	case NNA_I16:
		each(to[i] = (float)(((const int16_t *)from)[i] - c.zero) * c.scale);
		break;
	case NNA_I32:
		each(to[i] = (float)((const int32_t *)from)[i] * c.scale);
		break;
	default:
		bytes_to_float(to, from, count, coding);
	}
}

KERNEL_INLINE vi steps_of(vf v, const struct coding *c)
{
	v = vf_clamp(v * c->inverse, c->low, c->high);
	return vi_round((vf)((vi)v & (v >= c->low)));
}

static void bytes_from_float(char *to, const float *from, size_t count, const struct coding *coding)
{
	const struct coding c = *coding;

	for (size_t i = 0; i < count; i += VB) {
		vi steps[4] = { 0 };

		unrolled_for(size_t q = 0, at = i; q < 4; q++, at += LANES)
			if (at < count)
				steps[q] = steps_of(vf_load_some(from + at, count - at), &c);
		vb_store_part(to + i,
			      vb_unzip(vb_narrow(steps, (int16_t)native_zero(&c))) ^ flip_of(&c),
			      MIN(count - i, VB));
	}
}

static void words_from_float(int16_t *to, const float *from, size_t count,
			     const struct coding *coding)
{
	typedef int16_t words __attribute__((vector_size(VB / 2)));
	const struct coding c = *coding;

	for (size_t i = 0; i < count; i += LANES) {
		words v = __builtin_convertvector(
			steps_of(vf_load_some(from + i, count - i), &c) + c.zero, words);

		if (count - i >= LANES)
			memcpy(to + i, &v, sizeof(v));
		else
			copy_short(to + i, &v, 2 * (count - i), VB / 4);
	}
}

static void from_float(void *restrict to, const float *restrict from, size_t count,
		       const struct coding *coding)
{
	switch (coding->type) {
	case NNA_F32:
		memcpy(to, from, count * sizeof(float));
		break;
	case NNA_F16:
		for (size_t i = 0; i < count; i++) {
			/* Adding a half rounds a subnormal's bits into place. */
			union float_bits f = { .value = from[i] },
					 small = { fabsf(f.value) + 0.5f };
			uint32_t size = f.bits & INT32_MAX;
			uint32_t half = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;

			half = size < 113u << 23 ? small.bits - (126u << 23) : MIN(half, 0x7c00);
			((uint16_t *)to)[i] = (f.bits >> 16 & 0x8000) |
					      (size > 0x7f800000 ? 0x7e00 : half);
		}
		break;
	case NNA_BF16:
		each(((uint16_t *)to)[i] = bf16_from_float(from[i]));
		break;
	case NNA_I16:
		words_from_float(to, from, count, coding);
		break;
	default:
		bytes_from_float(to, from, count, coding);
	}
}

static void to_int(int64_t *restrict to, const void *restrict from, size_t count,
		   enum nna_type type)
{
	if (type == NNA_I64)
		memcpy(to, from, count * sizeof(*to));
	else if (type == NNA_I32)
		each(to[i] = ((const int32_t *)from)[i]);
	else if (type == NNA_I16)
		each(to[i] = ((const int16_t *)from)[i]);
	else if (type == NNA_I8)
		each(to[i] = (int64_t)((const int8_t *)from)[i]);
	else if (type == NNA_U8)
		each(to[i] = ((const uint8_t *)from)[i]);
	else
		each(to[i] = !!((const uint8_t *)from)[i]);
}

static void from_int(void *restrict to, const int64_t *restrict from, size_t count,
		     enum nna_type type)
{
	if (type == NNA_I64)
		memcpy(to, from, count * sizeof(*from));
	else if (type == NNA_I32)
		each(((uint32_t *)to)[i] = (uint32_t)from[i]);
	else if (type == NNA_I16)
		each(((uint16_t *)to)[i] = (uint16_t)from[i]);
	else if (type == NNA_BOOL)
		each(((uint8_t *)to)[i] = !!from[i]);
	else
		each(((uint8_t *)to)[i] = (uint8_t)from[i]);
}

static void truncate_floats(int64_t *restrict to, const float *restrict from, size_t count,
			    enum nna_type type)
{
	int64_t high = type == NNA_U8 ? UINT8_MAX : INT64_MAX >> (64 - 8 * nna_type_size(type));
	int64_t low = type == NNA_U8 ? 0 : -high - 1;

	if (type == NNA_BOOL)
		each(to[i] = from[i] != 0);
	else
		each(to[i] = from[i] >= (float)high ? high :
			     from[i] > (float)low   ? (int64_t)from[i] :
			     isnan(from[i])	    ? 0 :
						      low);
}

KERNEL_INLINE void map_bytes(uint8_t *to, const uint8_t *from, size_t count, const uint8_t *table)
{
	const native_byte sign = (native_byte)128;
	size_t i = 0;

	for (; i + VB <= count; i += VB)
		vb_store(to + i,
			 table ? vb_look_up(table, vb_load(from + i)) : vb_load(from + i) ^ sign);
	if (i < count) {
		vb v = vb_load_part(from + i, count - i);

		vb_store_part(to + i, table ? vb_look_up(table, v) : v ^ sign, count - i);
	}
}

static void look_up(uint8_t *to, const uint8_t *from, size_t count, const uint8_t *table)
{
	uint8_t own[256]; /* which no store can alias, so it stays in registers */

	if (table)
		map_bytes(to, from, count, memcpy(own, table, sizeof(own)));
	else
		map_bytes(to, from, count, NULL);
}

/* The reference's arithmetic, to the last rounding: one step off is too much for a float result. */
static void to_steps(float *to, const float *from, size_t count, enum nna_dynamic_quant kind,
		     struct coding *coding)
{
	vf below = { 0 }, above = { 0 };
	struct quant_row row;

	for (size_t i = 0; i < count; i += LANES) {
		vf v = vf_load_some(from + i, count - i);

		below = vf_select(-v > below, -v, below);
		above = vf_select(v > above, v, above);
	}
	row = quant_row(kind, -vf_largest(below), vf_largest(above));
	*coding = (struct coding){ NNA_I8, row.scale, row.inverse, row.zero, row.low, INT8_MAX };

	for (size_t i = 0; i < count; i += LANES) {
		vf v = vf_load_some(from + i, count - i) * coding->inverse;

		v = vf_copy_sign(vf_floor(vf_abs(v) + 0x1.fffffep-2f), v) + (float)row.zero;
		v = vf_clamp(v, coding->low, coding->high);
		vf_store_some(to + i, (vf)((vi)v & (v >= coding->low)), count - i);
	}
}

static void from_sums(float *to, const int32_t *sums, size_t count, const struct sum_coding *coding)
{
	const struct sum_coding c = *coding;

	for (size_t i = 0; i < count; i += LANES) {
		size_t left = count - i;
		vi sum = (vi)vf_load_some((const float *)sums + i, left) -
			 (vi)vf_load_some((const float *)c.weight_sums + i, left) * c.zero;
		vf v = vf_from_int(sum) * (vf_load_some(c.scales + i, left) * c.scale) +
		       vf_load_some(c.bias + i, left);

		vf_store_some(to + i, vf_clamp(v, c.min, c.max), left);
	}
}

const struct convert_kernels PER_ISA(convert_kernels) = {
	to_float, from_float, to_int, from_int, truncate_floats, look_up, to_steps, from_sums,
};
