/* SPDX-License-Identifier: MIT */
/* AVX-512 F, BW, DQ, VL and VNNI. See simd.h. */
#include <immintrin.h>

#define HAS_MASKS
#define HALF_PANELS
#define BYTE_BIAS 0
#define QUADS_K_MAJOR false
#define DOT_MACS_PER_CYCLE 128
#define FLOAT_MACS_PER_CYCLE 32

/* The widest tile in vectors, and the rows of a tile of each width. */
#define GEMM_VECTORS(q8) 4
#define GEMM_ROWS(q8, vectors) ((vectors) == 4 ? 6 : 8)

typedef uint8_t native_byte;
typedef native_byte vb __attribute__((vector_size(VB)));

KERNEL_INLINE __mmask64 first_bytes(size_t bytes)
{
	return _bzhi_u64(~0ULL, (unsigned int)bytes);
}

KERNEL_INLINE vb vb_load_part(const void *from, size_t bytes)
{
	return (vb)_mm512_maskz_loadu_epi8(first_bytes(bytes), from);
}

/* A masked store is slower than a plain one, even with every bit set. */
KERNEL_INLINE void vb_store_part(void *to, vb v, size_t bytes)
{
	if (bytes == VB)
		_mm512_storeu_si512(to, (__m512i)v);
	else
		_mm512_mask_storeu_epi8(to, first_bytes(bytes), (__m512i)v);
}

/* A narrow store, even a masked one, crosses fewer cache lines than a wide one. */
KERNEL_INLINE void vb_store_span(void *to, vb v, const int first, const int span, size_t bytes)
{
	__m512i all = (__m512i)v;

	if (span == 16) {
		__m128i part = first == 48 ? _mm512_extracti32x4_epi32(all, 3) :
			       first == 32 ? _mm512_extracti32x4_epi32(all, 2) :
			       first == 16 ? _mm512_extracti32x4_epi32(all, 1) :
					     _mm512_castsi512_si128(all);

		if (bytes == 16)
			_mm_storeu_si128(to, part);
		else
			_mm_mask_storeu_epi8(to, (__mmask16)first_bytes(bytes), part);
	} else if (span == 32) {
		__m256i part = first ? _mm512_extracti64x4_epi64(all, 1) :
				       _mm512_castsi512_si256(all);

		if (bytes == 32)
			_mm256_storeu_si256(to, part);
		else
			_mm256_mask_storeu_epi8(to, (__mmask32)first_bytes(bytes), part);
	} else {
		vb_store_part(to, v, bytes);
	}
}

KERNEL_INLINE __m256i load_quarters(const char *const *from, size_t offset, __mmask16 mask)
{
	return _mm256_set_m128i(_mm_maskz_loadu_epi8(mask, from[1] + offset),
				_mm_maskz_loadu_epi8(mask, from[0] + offset));
}

KERNEL_INLINE vb vb_load_parts(const char *const *from, size_t offset, const int parts,
			       size_t bytes)
{
	__mmask64 mask = first_bytes(bytes);
	__m256i low, high;

	if (parts == 1)
		return vb_load_part(from[0] + offset, bytes);
	if (parts == 2) {
		low = _mm256_maskz_loadu_epi8((__mmask32)mask, from[0] + offset);
		high = _mm256_maskz_loadu_epi8((__mmask32)mask, from[1] + offset);
	} else {
		low = load_quarters(from, offset, (__mmask16)mask);
		high = load_quarters(from + 2, offset, (__mmask16)mask);
	}
	return (vb)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

#define vf_fma(a, b, c) ((vf)_mm512_fmadd_ps(a, b, c))
#define vf_min(a, b) ((vf)_mm512_min_ps(a, b))
#define vf_max(a, b) ((vf)_mm512_max_ps(a, b))
#define vf_sqrt(v) ((vf)_mm512_sqrt_ps(v))
#define vf_floor(v) ((vf)_mm512_roundscale_ps(v, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC))
#define vf_rint(v) ((vf)_mm512_roundscale_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC))
#define vf_sum(v) _mm512_reduce_add_ps(v)
#define vf_largest(v) _mm512_reduce_max_ps(v)
#define vi_round(v) ((vi)_mm512_cvtps_epi32(v))
#define vb_min(a, b) ((vb)_mm512_min_epu8((__m512i)(a), (__m512i)(b)))
#define vb_max(a, b) ((vb)_mm512_max_epu8((__m512i)(a), (__m512i)(b)))

#define x86(op) _mm512_##op
typedef __m512i vx;
#include "backend/cpu/simd/x86.h"

KERNEL_INLINE vb vb_unzip(vb v)
{
	const vi order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };

	return (vb)_mm512_permutexvar_epi32((vx)order, (vx)v);
}

#define vb_zip vb_unzip

KERNEL_INLINE vi vi_splat_pair(const void *from)
{
	int64_t pair;

	memcpy(&pair, from, sizeof(pair));
	return (vi)_mm512_set1_epi64(pair);
}

/* Every other lane of two vectors, from lane @first on. */
KERNEL_INLINE vi vi_alternate(vi low, vi high, const int first)
{
	const vi even = { 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30 };

	return (vi)_mm512_permutex2var_epi32((vx)low, (vx)(even + first), (vx)high);
}

/* The sum of each of four vectors. */
KERNEL_INLINE void vi_sum4(int32_t *sums, const vi v[4])
{
	vx all = sum4_in_groups(v);
	__m256i half =
		_mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));

	_mm_storeu_si128((__m128i *)sums, _mm_add_epi32(_mm256_castsi256_si128(half),
							_mm256_extracti128_si256(half, 1)));
}

/* Without VBMI only words can be looked up: fetch the pair of entries, then pick one. */
KERNEL_INLINE vx look_up_words(const uint8_t *table, vx index)
{
	vx pair = _mm512_srli_epi16(index, 1);
	vx low = _mm512_permutex2var_epi16((vx)vi_load(table), pair, (vx)vi_load(table + 64));
	vx high =
		_mm512_permutex2var_epi16((vx)vi_load(table + 128), pair, (vx)vi_load(table + 192));
	vx both = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(128)),
					  low, high);

	return _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)),
				      both, 8);
}

KERNEL_INLINE vb vb_look_up(const uint8_t *table, vb v)
{
	vx even = look_up_words(table, (vx)v);
	vx odd = look_up_words(table, _mm512_srli_epi16((vx)v, 8));

	return (vb)_mm512_mask_blend_epi8(0xaaaaaaaaaaaaaaaaULL, even, _mm512_slli_epi16(odd, 8));
}

struct quad {
	vi bytes;
};

KERNEL_INLINE struct quad quad_of(vb v)
{
	return (struct quad){ (vi)v };
}

KERNEL_INLINE struct quad quad_weights(const void *from)
{
	return (struct quad){ vi_load(from) };
}

/* Assembly, as GCC copies the accumulator around the intrinsic. */
KERNEL_INLINE vi quad_dot(vi sum, struct quad a, struct quad w)
{
	__asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a.bytes), "vm"(w.bytes));
	return sum;
}

KERNEL_INLINE vi quad_dot_word(vi sum, const void *word, struct quad w)
{
	__asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(vi_splat(load_word(word))), "v"(w.bytes));
	return sum;
}

KERNEL_INLINE vi vb_add_up(vi sum, vb v)
{
	return quad_dot(sum, quad_of(v), (struct quad){ vi_splat(0x01010101) });
}

KERNEL_INLINE void quad_zip(struct quad quads[4], const vb rows[4])
{
	vb zipped[4];

	zip_bytes(zipped, rows);
	unrolled_for(int i = 0; i < 4; i++)
		quads[i] = quad_of(zipped[i]);
}
