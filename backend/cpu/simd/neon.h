/* SPDX-License-Identifier: MIT */
/* AArch64 NEON, with or without the dot product. See simd.h. */
#include <arm_neon.h>

#define BYTE_BIAS 128
#define FLOAT_MACS_PER_CYCLE 8

#define GEMM_VECTORS(q8) 4
#define GEMM_ROWS(q8, vectors) ((vectors) <= 2 ? 8 : (vectors) == 3 ? 6 : 4)

typedef int8_t native_byte;
typedef native_byte vb __attribute__((vector_size(VB)));

#define vf_fma(a, b, c) ((vf)vfmaq_f32(c, a, b))
#define vf_min(a, b) ((vf)vminq_f32(a, b))
#define vf_max(a, b) ((vf)vmaxq_f32(a, b))
#define vf_max_number(a, b) ((vf)vmaxnmq_f32(a, b))
#define vf_sqrt(v) ((vf)vsqrtq_f32(v))
#define vf_floor(v) ((vf)vrndmq_f32(v))
#define vf_rint(v) ((vf)vrndnq_f32(v))
#define vf_sum(v) vaddvq_f32(v)
#define vf_largest(v) vmaxvq_f32(v)
#define vi_round(v) ((vi)vcvtnq_s32_f32(v))
#define vi_mul_high(a, b) ((vi)vqrdmulhq_s32(a, b))
#define vb_min(a, b) ((vb)vminq_s8(a, b))
#define vb_max(a, b) ((vb)vmaxq_s8(a, b))
#define vb_load_half(from) ((vb)vcombine_s8(vld1_s8((const int8_t *)(from)), vdup_n_s8(0)))
#define vb_join(a, b) ((vb)vzip1q_s64((int64x2_t)(a), (int64x2_t)(b)))
#define vb_zip(v) (v)
#define vb_unzip(v) (v)

KERNEL_INLINE void vb_widen(vi out[4], vb v)
{
	int16x8_t low = vmovl_s8(vget_low_s8(v)), high = vmovl_high_s8(v);

	out[0] = vmovl_s16(vget_low_s16(low));
	out[1] = vmovl_high_s16(low);
	out[2] = vmovl_s16(vget_low_s16(high));
	out[3] = vmovl_high_s16(high);
}

KERNEL_INLINE vb vb_narrow(const vi v[4], int16_t zero)
{
	int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[0]), v[1]), vdupq_n_s16(zero));
	int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2]), v[3]), vdupq_n_s16(zero));

	return vqmovn_high_s16(vqmovn_s16(low), high);
}

KERNEL_INLINE void vi_sum4(int32_t *sums, const vi v[4])
{
	vst1q_s32(sums, vpaddq_s32(vpaddq_s32(v[0], v[1]), vpaddq_s32(v[2], v[3])));
}

KERNEL_INLINE vi vb_add_up(vi sum, vb v)
{
	return vpadalq_s16(sum, vpaddlq_s8(v));
}

KERNEL_INLINE vb vb_look_up(const uint8_t *table, vb v)
{
	uint8x16_t index = (uint8x16_t)v, found = vqtbl4q_u8(vld1q_u8_x4(table), index);

	unrolled_for(size_t i = 64; i < 256; i += 64)
		found = vqtbx4q_u8(found, vld1q_u8_x4(table + i), vsubq_u8(index, vdupq_n_u8(i)));
	return (vb)found;
}

/* Assembly, as GCC turns the intrinsics' lanes into duplicated registers, and reorders them. */
#define by_lane(instruction, sum, w, a, lane) \
	__asm__ volatile(instruction "[%3]" : "+w"(sum) : "w"(w), "w"(a), "i"(lane))

KERNEL_INLINE vf vf_fma_lane(vf sum, vf a, const int lane, vf w)
{
	by_lane("fmla %0.4s, %1.4s, %2.s", sum, w, a, lane);
	return sum;
}

#ifndef ISA_neon

#define QUADS_K_MAJOR false
#define FOUR_STEPS(q8) true
#define DOT_MACS_PER_CYCLE 32

struct quad {
	int8x16_t bytes;
};

KERNEL_INLINE struct quad quad_weights(const void *from)
{
	return (struct quad){ (int8x16_t)vi_load(from) };
}

KERNEL_INLINE vi quad_dot(vi sum, struct quad a, struct quad w)
{
	return vdotq_s32(sum, a.bytes, w.bytes);
}

KERNEL_INLINE vi quad_dot_lane(vi sum, vb a, const int lane, struct quad w)
{
	by_lane("sdot %0.4s, %1.16b, %2.4b", sum, w.bytes, a, lane);
	return sum;
}

/* A plain load, as of a float: unlike ld1r it takes no vector pipe. */
KERNEL_INLINE vi quad_dot_word(vi sum, const void *word, struct quad w)
{
	by_lane("sdot %0.4s, %1.16b, %2.4b", sum, w.bytes, *(const float *)word, 0);
	return sum;
}

KERNEL_INLINE void quad_zip(struct quad quads[4], const vb rows[4])
{
	int8x16x2_t first = vzipq_s8(rows[0], rows[1]), second = vzipq_s8(rows[2], rows[3]);

	unrolled_for(int i = 0; i < 2; i++) {
		int16x8x2_t both = vzipq_s16((int16x8_t)first.val[i], (int16x8_t)second.val[i]);

		quads[2 * i].bytes = (int8x16_t)both.val[0];
		quads[2 * i + 1].bytes = (int8x16_t)both.val[1];
	}
}

#else

/* The first byte of all four lanes comes first, then the second: each is one multiply. */
#define QUADS_K_MAJOR true
#define FOUR_STEPS(q8) (!(q8))
#define DOT_MACS_PER_CYCLE 6

struct quad {
	int16x8_t low, high;
};

KERNEL_INLINE struct quad quad_weights(const void *from)
{
	int8x16_t w = vld1q_s8(from);

	return (struct quad){ vmovl_s8(vget_low_s8(w)), vmovl_high_s8(w) };
}

KERNEL_INLINE vi quad_dot(vi sum, struct quad a, struct quad w)
{
	sum = vmlal_s16(sum, vget_low_s16(w.low), vget_low_s16(a.low));
	sum = vmlal_high_s16(sum, w.low, a.low);
	sum = vmlal_s16(sum, vget_low_s16(w.high), vget_low_s16(a.high));
	return vmlal_high_s16(sum, w.high, a.high);
}

KERNEL_INLINE vi quad_dot_lane(vi sum, vb a, const int lane, struct quad w)
{
	int16x8_t wide = lane < 2 ? vmovl_s8(vget_low_s8(a)) : vmovl_high_s8(a);

	/* Only the first sixteen registers have 16-bit lanes to multiply by. */
	__asm__ volatile("smlal %0.4s, %1.4h, %3.h[%4]\n\t"
			 "smlal2 %0.4s, %1.8h, %3.h[%4 + 1]\n\t"
			 "smlal %0.4s, %2.4h, %3.h[%4 + 2]\n\t"
			 "smlal2 %0.4s, %2.8h, %3.h[%4 + 3]"
			 : "+w"(sum)
			 : "w"(w.low), "w"(w.high), "x"(wide), "i"(lane % 2 * 4));
	return sum;
}

KERNEL_INLINE vi quad_dot_word(vi sum, const void *word, struct quad w)
{
	return quad_dot_lane(sum, (vb)vi_splat(load_word(word)), 0, w);
}

KERNEL_INLINE void quad_zip(struct quad quads[4], const vb rows[4])
{
	int32x4x2_t first = vzipq_s32((int32x4_t)rows[0], (int32x4_t)rows[1]);
	int32x4x2_t second = vzipq_s32((int32x4_t)rows[2], (int32x4_t)rows[3]);

	unrolled_for(int i = 0; i < 2; i++) {
		int8x16_t low = (int8x16_t)first.val[i], high = (int8x16_t)second.val[i];

		quads[2 * i] =
			(struct quad){ vmovl_s8(vget_low_s8(low)), vmovl_s8(vget_low_s8(high)) };
		quads[2 * i + 1] = (struct quad){ vmovl_high_s8(low), vmovl_high_s8(high) };
	}
}

#endif
