/* SPDX-License-Identifier: MIT */
/*
 * The thin layer between the kernels and an instruction set. Kernels are compiled once per set.
 * Arithmetic uses the compiler's vector types; each set's header adds what those lack:
 *
 *   VB, vb, BYTE_BIAS   bytes in a vector; a vector of "native" bytes, the kind that the set's
 *                       dot product takes as activations; 128 if those are signed, else 0
 *   vb_load_part()      the first n bytes, touching no others; likewise vb_store_part()
 *   vf_fma(a, b, c)     a * b + c, fused where the set can
 *   vf_min(), vf_max()  a NaN in the second operand comes through
 *   vf_max_number()     one in the first does not
 *   vi_round()          to nearest even, for values within int32
 *   vi_mul_high(a, b)   a * b / 2^31, halves rounded up, for b from 0
 *   vb_widen()          native bytes to four int32 vectors, and vb_narrow() back, saturating
 *   struct quad         four bytes for each 32-bit lane: what one dot product consumes
 *
 * Widening, narrowing and quad_zip() stay within 16-byte groups, as the instructions do: lane j
 * of vector q is byte 16 * (j / 4) + 4 * q + j % 4. vb_unzip() and vb_zip() make up for that.
 */
#ifndef NNACCEL_SIMD_H
#define NNACCEL_SIMD_H

#include <math.h>
#include <string.h>

#include "backend/cpu/kernels.h"

#define KERNEL_INLINE static inline __attribute__((always_inline))
#define unrolled_for _Pragma("GCC unroll 32") for
#define unlikely(x) __builtin_expect(!!(x), 0)

#if defined(ISA_avx512vnni)
#define VB 64
#elif defined(ISA_avx2)
#define VB 32
#else
#define VB 16
#endif
#define LANES (VB / 4)

typedef float vf __attribute__((vector_size(VB)));
typedef int32_t vi __attribute__((vector_size(VB)));
typedef uint32_t vu __attribute__((vector_size(VB)));

#define DEFINE_VECTOR_ACCESS(vector, element)                 \
	KERNEL_INLINE vector vector##_load(const void *from)  \
	{                                                     \
		vector v;                                     \
                                                              \
		memcpy(&v, from, VB);                         \
		return v;                                     \
	}                                                     \
	KERNEL_INLINE void vector##_store(void *to, vector v) \
	{                                                     \
		memcpy(to, &v, VB);                           \
	}                                                     \
	KERNEL_INLINE vector vector##_splat(element x)        \
	{                                                     \
		return x - (vector){ 0 };                     \
	}

DEFINE_VECTOR_ACCESS(vf, float)
DEFINE_VECTOR_ACCESS(vi, int32_t)

/* The same vector, but the compiler cannot see through it or move the work across it. */
KERNEL_INLINE vi in_register(vi v)
{
#if defined(__x86_64__)
	__asm__("" : "+v"(v));
#elif defined(__aarch64__)
	__asm__("" : "+w"(v));
#endif
	return v;
}

KERNEL_INLINE int32_t load_word(const void *from)
{
	int32_t word;

	memcpy(&word, from, sizeof(word));
	return word;
}

/* Copy fewer than 2 * @most bytes with no call and no loop. */
KERNEL_INLINE void copy_short(void *to, const void *from, size_t bytes, const size_t most)
{
	unrolled_for(size_t piece = most; piece; piece /= 2) {
		if (bytes & piece) {
			size_t at = bytes & -(2 * piece);

			memcpy((char *)to + at, (const char *)from + at, piece);
		}
	}
}

#if defined(ISA_avx512vnni)
#include "backend/cpu/simd/avx512vnni.h"
#elif defined(ISA_avx2)
#include "backend/cpu/simd/avx2.h"
#elif defined(ISA_neon) || defined(ISA_neondot) || defined(ISA_neoni8mm)
#include "backend/cpu/simd/neon.h"
#else
#include "backend/cpu/simd/generic.h"
#endif

DEFINE_VECTOR_ACCESS(vb, native_byte)

#ifndef HAS_MASKS
/* Odd sizes go through memory, out of line. */
static __attribute__((noinline, unused)) vb load_odd(const void *from, size_t bytes)
{
	vb v = { 0 };

	copy_short(&v, from, bytes, VB / 2);
	return v;
}

static __attribute__((noinline, unused)) void store_odd(void *to, vb v, int first, size_t bytes)
{
	copy_short(to, (const char *)&v + first, bytes, VB / 2);
}

KERNEL_INLINE vb vb_load_part(const void *from, size_t bytes)
{
	if (!unlikely(bytes != VB))
		return vb_load(from);
	return bytes == VB / 2 ? vb_load_half(from) : load_odd(from, bytes);
}

/* Store up to @span bytes, from byte @first of @v. */
KERNEL_INLINE void vb_store_span(void *to, vb v, const int first, const int span, size_t bytes)
{
	if (unlikely(bytes != (size_t)span))
		store_odd(to, v, first, bytes);
	else
		memcpy(to, (const char *)&v + first, span);
}

KERNEL_INLINE void vb_store_part(void *to, vb v, size_t bytes)
{
	vb_store_span(to, v, 0, VB, bytes);
}

/* Fill each of @parts equal shares of a vector with @bytes from its own place. Here at most two. */
KERNEL_INLINE vb vb_load_parts(const char *const *from, size_t offset, const int parts,
			       size_t bytes)
{
	if (parts == 1)
		return vb_load_part(from[0] + offset, bytes);
	if (unlikely(bytes != VB / 2))
		return vb_join(load_odd(from[0] + offset, bytes),
			       load_odd(from[1] + offset, bytes));
	return vb_join(vb_load_half(from[0] + offset), vb_load_half(from[1] + offset));
}
#endif

/* The next two take any count, and touch at most one vector's worth. */
KERNEL_INLINE vf vf_load_some(const float *from, size_t count)
{
	return count >= LANES ? vf_load(from) : (vf)vb_load_part(from, 4 * count);
}

KERNEL_INLINE void vf_store_some(float *to, vf v, size_t count)
{
	if (count >= LANES)
		vf_store(to, v);
	else
		vb_store_part(to, (vb)v, 4 * count);
}

KERNEL_INLINE vf vf_from_int(vi v)
{
	return __builtin_convertvector(v, vf);
}

/* @mask is the result of a comparison. */
KERNEL_INLINE vi vi_select(vi mask, vi yes, vi no)
{
	return (mask & yes) | (~mask & no);
}

KERNEL_INLINE vf vf_select(vi mask, vf yes, vf no)
{
	return (vf)vi_select(mask, (vi)yes, (vi)no);
}

KERNEL_INLINE vf vf_abs(vf v)
{
	return (vf)((vi)v & INT32_MAX);
}

KERNEL_INLINE vi vf_is_nan(vf x)
{
	return ~(x <= INFINITY);
}

KERNEL_INLINE vf vf_clamp(vf v, float min, float max)
{
	return vf_min(vf_splat(max), vf_max(vf_splat(min), v));
}

KERNEL_INLINE vi vi_lane_numbers(void)
{
	vi v;

	unrolled_for(int i = 0; i < LANES; i++)
		v[i] = i;
	return v;
}

/* Lanes from @count on read as @rest. */
KERNEL_INLINE vf vf_load_padded(const float *from, size_t count, float rest)
{
	if (count >= LANES)
		return vf_load(from);
	return vf_select(vi_lane_numbers() < (int32_t)count, vf_load_some(from, count),
			 vf_splat(rest));
}

KERNEL_INLINE vb vb_clamp(vb v, const struct byte_range *range)
{
	return vb_min(vb_max(v, vb_splat((native_byte)(range->min - BYTE_BIAS))),
		      vb_splat((native_byte)(range->max - BYTE_BIAS)));
}

/* The last step of every 8-bit kernel: add the zero point, saturate and clamp. */
KERNEL_INLINE vb vb_finish(const vi v[4], const struct byte_range *range)
{
	vb bytes = vb_narrow(v, (int16_t)(range->zero - BYTE_BIAS));

	return unlikely(range->clamps) ? vb_clamp(bytes, range) : bytes;
}

#define PASTE(a, b) a##_##b
#define EXPAND_PASTE(a, b) PASTE(a, b)
/* A symbol of this instruction set's own. */
#define PER_ISA(name) EXPAND_PASTE(name, ISA)
/* A set that adds only to the matrix product takes the other kernels from the one before it. */
#define PER_BASE(name) EXPAND_PASTE(name, BASE_ISA)

extern const struct cpu_isa PER_ISA(cpu_isa);
extern const struct gemm_kernels PER_ISA(gemm_kernels);
extern const struct depthwise_kernels PER_BASE(depthwise_kernels);
extern const struct convert_kernels PER_BASE(convert_kernels);
extern const struct map_kernels PER_BASE(map_kernels);
extern const struct reduce_kernels PER_BASE(reduce_kernels);
extern const struct move_kernels PER_BASE(move_kernels);
extern const struct winograd_kernels PER_BASE(winograd_kernels);
void PER_BASE(integer_lstm_step)(const struct integer_lstm *lstm);

#endif
