/* SPDX-License-Identifier: MIT */
/* What AVX2 and AVX-512 do alike, over the integer vector vx and the intrinsics x86(). */

#define vf_max_number vf_max

KERNEL_INLINE void zip_bytes(vb out[4], const vb rows[4])
{
	vx low01 = x86(unpacklo_epi8)((vx)rows[0], (vx)rows[1]);
	vx low23 = x86(unpacklo_epi8)((vx)rows[2], (vx)rows[3]);
	vx high01 = x86(unpackhi_epi8)((vx)rows[0], (vx)rows[1]);
	vx high23 = x86(unpackhi_epi8)((vx)rows[2], (vx)rows[3]);

	out[0] = (vb)x86(unpacklo_epi16)(low01, low23);
	out[1] = (vb)x86(unpackhi_epi16)(low01, low23);
	out[2] = (vb)x86(unpacklo_epi16)(high01, high23);
	out[3] = (vb)x86(unpackhi_epi16)(high01, high23);
}

KERNEL_INLINE void vb_widen(vi out[4], vb v)
{
	const vb rows[4] = { v };
	vb wide[4];

	zip_bytes(wide, rows);
	unrolled_for(int i = 0; i < 4; i++)
		out[i] = (vi)wide[i];
}

KERNEL_INLINE vb vb_narrow(const vi v[4], int16_t zero)
{
	vx add = x86(set1_epi16)(zero);

	return (vb)x86(packus_epi16)(x86(adds_epi16)(x86(packs_epi32)((vx)v[0], (vx)v[1]), add),
				     x86(adds_epi16)(x86(packs_epi32)((vx)v[2], (vx)v[3]), add));
}

KERNEL_INLINE vi vi_mul_high(vi a, vi b)
{
	typedef uint64_t pairs __attribute__((vector_size(VB)));
	pairs even = (pairs)x86(mul_epi32)((vx)a, (vx)b) + (1 << 30);
	pairs odd = (pairs)x86(mul_epi32)((vx)((pairs)a >> 32), (vx)((pairs)b >> 32)) + (1 << 30);

	return (vi)((even >> 31 & UINT32_MAX) | (odd << 1 & ~(uint64_t)UINT32_MAX));
}

/* In each 16-byte group, lane i is the sum of that group of v[i]. */
KERNEL_INLINE vx sum4_in_groups(const vi v[4])
{
	vx first = x86(add_epi32)(x86(unpacklo_epi32)((vx)v[0], (vx)v[1]),
				  x86(unpackhi_epi32)((vx)v[0], (vx)v[1]));
	vx second = x86(add_epi32)(x86(unpacklo_epi32)((vx)v[2], (vx)v[3]),
				   x86(unpackhi_epi32)((vx)v[2], (vx)v[3]));

	return x86(add_epi32)(x86(unpacklo_epi64)(first, second),
			      x86(unpackhi_epi64)(first, second));
}
