/* SPDX-License-Identifier: MIT */
/* AVX2 and FMA. See simd.h. */
#include <immintrin.h>

#define BYTE_BIAS 0
#define QUADS_K_MAJOR false
#define DOT_MACS_PER_CYCLE 28
#define FLOAT_MACS_PER_CYCLE 16

#define GEMM_VECTORS(q8) ((q8) ? 2 : 3)
#define GEMM_ROWS(q8, vectors) ((vectors) == 1 ? 8 : (vectors) == 2 && !(q8) ? 6 : 4)

typedef uint8_t native_byte;
typedef native_byte vb __attribute__((vector_size(VB)));

#define vf_fma(a, b, c) ((vf)_mm256_fmadd_ps(a, b, c))
#define vf_min(a, b) ((vf)_mm256_min_ps(a, b))
#define vf_max(a, b) ((vf)_mm256_max_ps(a, b))
#define vf_sqrt(v) ((vf)_mm256_sqrt_ps(v))
#define vf_floor(v) ((vf)_mm256_floor_ps(v))
#define vf_rint(v) ((vf)_mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC))
#define vi_round(v) ((vi)_mm256_cvtps_epi32(v))
#define vb_min(a, b) ((vb)_mm256_min_epu8((__m256i)(a), (__m256i)(b)))
#define vb_max(a, b) ((vb)_mm256_max_epu8((__m256i)(a), (__m256i)(b)))

#define vb_load_half(from) ((vb)_mm256_zextsi128_si256(_mm_loadu_si128((const __m128i *)(from))))
#define vb_join(a, b) ((vb)_mm256_permute2x128_si256((__m256i)(a), (__m256i)(b), 0x20))

#define x86(op) _mm256_##op
typedef __m256i vx;
#include "backend/cpu/simd/x86.h"

KERNEL_INLINE float vf_sum(vf v)
{
	v += _mm256_permute2f128_ps(v, v, 1);
	v += _mm256_permute_ps(v, 0x4e);
	return v[0] + v[1];
}

KERNEL_INLINE float vf_largest(vf v)
{
	v = vf_max(v, _mm256_permute2f128_ps(v, v, 1));
	v = vf_max(v, _mm256_permute_ps(v, 0x4e));
	return vf_max(v, _mm256_permute_ps(v, 0xb1))[0];
}

KERNEL_INLINE vb vb_unzip(vb v)
{
	return (vb)_mm256_permutevar8x32_epi32((vx)v, (vx)(vi){ 0, 4, 1, 5, 2, 6, 3, 7 });
}

#define vb_zip(v) ((vb)_mm256_permutevar8x32_epi32((vx)(v), (vx)(vi){ 0, 2, 4, 6, 1, 3, 5, 7 }))

KERNEL_INLINE void vi_sum4(int32_t *sums, const vi v[4])
{
	vx all = sum4_in_groups(v);

	_mm_storeu_si128((__m128i *)sums, _mm_add_epi32(_mm256_castsi256_si128(all),
							_mm256_extracti128_si256(all, 1)));
}

/* Each 16 entries answer for their own indices; the saturating add turns the others off. */
KERNEL_INLINE vb vb_look_up(const uint8_t *table, vb v)
{
	vb found = { 0 };

	unrolled_for(int i = 0; i < 16; i++) {
		vx entries =
			_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table + i));

		found |= (vb)_mm256_shuffle_epi8(entries,
						 _mm256_adds_epu8((vx)v, _mm256_set1_epi8(0x70)));
		v -= 16;
	}
	return found;
}

/* As 16-bit pairs: vpmaddubsw would saturate on weights of the full range. */
struct quad {
	vx even, odd;
};

KERNEL_INLINE struct quad quad_of(vb v)
{
	return (struct quad){ (vx)v & _mm256_set1_epi16(0xff), _mm256_srli_epi16((vx)v, 8) };
}

KERNEL_INLINE struct quad quad_weights(const void *from)
{
	vx w = (vx)vi_load(from);

	return (struct quad){ _mm256_srai_epi16(_mm256_slli_epi16(w, 8), 8),
			      _mm256_srai_epi16(w, 8) };
}

KERNEL_INLINE vi quad_dot(vi sum, struct quad a, struct quad w)
{
	sum = (vi)_mm256_add_epi32((vx)sum, _mm256_madd_epi16(a.even, w.even));
	sum = (vi)_mm256_add_epi32((vx)sum, _mm256_madd_epi16(a.odd, w.odd));
	/* Keeps the compiler from doing every multiply first and spilling the products. */
	return in_register(sum);
}

KERNEL_INLINE vi quad_dot_word(vi sum, const void *word, struct quad w)
{
	return quad_dot(sum, quad_of((vb)vi_splat(load_word(word))), w);
}

KERNEL_INLINE vi vb_add_up(vi sum, vb v)
{
	return sum + (vi)_mm256_sad_epu8((vx)v, _mm256_setzero_si256());
}

KERNEL_INLINE void quad_zip(struct quad quads[4], const vb rows[4])
{
	vb zipped[4];

	zip_bytes(zipped, rows);
	unrolled_for(int i = 0; i < 4; i++)
		quads[i] = quad_of(zipped[i]);
}
