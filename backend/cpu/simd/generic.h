/* SPDX-License-Identifier: MIT */
/* Any processor: loops over the lanes, for the compiler to make the best of. See simd.h. */

#define BYTE_BIAS 0
#define QUADS_K_MAJOR true
#define DOT_MACS_PER_CYCLE 4
#define FLOAT_MACS_PER_CYCLE 4

#define GEMM_VECTORS(q8) 2
#define GEMM_ROWS(q8, vectors) ((q8) ? 2 : 4)

typedef uint8_t native_byte;
typedef native_byte vb __attribute__((vector_size(VB)));

#define DEFINE_LANEWISE(name, type, count, expression, ...) \
	static inline type name(__VA_ARGS__)                \
	{                                                   \
		type out;                                   \
                                                            \
		for (int i = 0; i < (count); i++)           \
			out[i] = (expression);              \
		return out;                                 \
	}

DEFINE_LANEWISE(vf_min, vf, LANES, a[i] < b[i] ? a[i] : b[i], vf a, vf b)
DEFINE_LANEWISE(vf_max, vf, LANES, a[i] > b[i] ? a[i] : b[i], vf a, vf b)
DEFINE_LANEWISE(vf_sqrt, vf, LANES, sqrtf(v[i]), vf v)
DEFINE_LANEWISE(vf_floor, vf, LANES, floorf(v[i]), vf v)
DEFINE_LANEWISE(vf_rint, vf, LANES, rintf(v[i]), vf v)
DEFINE_LANEWISE(vi_round, vi, LANES, (int32_t)lrintf(v[i]), vf v)
DEFINE_LANEWISE(vi_mul_high, vi, LANES, (int32_t)(((int64_t)a[i] * b[i] + (1 << 30)) >> 31), vi a,
		vi b)
DEFINE_LANEWISE(vb_min, vb, VB, MIN(a[i], b[i]), vb a, vb b)
DEFINE_LANEWISE(vb_max, vb, VB, MAX(a[i], b[i]), vb a, vb b)
DEFINE_LANEWISE(vb_look_up, vb, VB, table[v[i]], const uint8_t *table, vb v)
DEFINE_LANEWISE(vb_narrow, vb, VB, (uint8_t)(CLAMP(v[i / 4][i % 4], -zero, 255 - zero) + zero),
		const vi v[4], int16_t zero)
DEFINE_LANEWISE(vb_add_up, vi, LANES, sum[i] + v[i] + v[i + 4] + v[i + 8] + v[i + 12], vi sum, vb v)
DEFINE_LANEWISE(vb_load_half, vb, VB, i < VB / 2 ? ((const uint8_t *)from)[i] : 0, const void *from)
DEFINE_LANEWISE(vb_join, vb, VB, (i < VB / 2 ? a : b)[i % (VB / 2)], vb a, vb b)

#define vf_max_number vf_max
#define vf_fma(a, b, c) ((a) * (b) + (c))
#define vb_zip(v) (v)
#define vb_unzip(v) (v)

KERNEL_INLINE float vf_sum(vf v)
{
	return (v[0] + v[1]) + (v[2] + v[3]);
}

KERNEL_INLINE float vf_largest(vf v)
{
	return fmaxf(fmaxf(v[0], v[1]), fmaxf(v[2], v[3]));
}

static inline void vb_widen(vi out[4], vb v)
{
	for (int i = 0; i < VB; i++)
		out[i / 4][i % 4] = v[i];
}

KERNEL_INLINE void vi_sum4(int32_t *sums, const vi v[4])
{
	for (int i = 0; i < 4; i++)
		sums[i] = v[i][0] + v[i][1] + v[i][2] + v[i][3];
}

/* Four products of bytes add up exactly in floats, which every vector unit can multiply. */
struct quad {
	vf bytes[4];
};

static inline struct quad quad_weights(const void *from)
{
	struct quad w;

	for (int i = 0; i < VB; i++)
		w.bytes[i / 4][i % 4] = ((const int8_t *)from)[i];
	return w;
}

KERNEL_INLINE vi quad_dot(vi sum, struct quad a, struct quad w)
{
	vf dot = a.bytes[0] * w.bytes[0] + a.bytes[1] * w.bytes[1] + a.bytes[2] * w.bytes[2] +
		 a.bytes[3] * w.bytes[3];

	return (vi)((vu)sum + (vu) __builtin_convertvector(dot, vi));
}

KERNEL_INLINE vi quad_dot_word(vi sum, const void *word, struct quad w)
{
	struct quad a;

	unrolled_for(int k = 0; k < 4; k++)
		a.bytes[k] = vf_splat(((const uint8_t *)word)[k]);
	return quad_dot(sum, a, w);
}

static inline void quad_zip(struct quad quads[4], const vb rows[4])
{
	for (int k = 0; k < 4; k++)
		for (int i = 0; i < VB; i++)
			quads[i / 4].bytes[k][i % 4] = rows[k][i];
}
