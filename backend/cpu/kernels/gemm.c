// SPDX-License-Identifier: MIT
/*
 * Matrix products. A step takes four bytes from each row, one float or four 8-bit values, so one
 * template serves both types.
 */
#include "backend/cpu/simd/fixed.h"

#define MAX_ROWS 8

/* Where the next row starts. */
struct cursor {
	const char *a;
	size_t left;	   /* rows until the end of the image's line */
	const char *ahead; /* what to prefetch next */
	size_t ahead_step;
};

KERNEL_INLINE const char *next_row(const struct gemm_rows *rows, struct cursor *at)
{
	const char *row = at->a;

	at->a += rows->pitch;
	if (unlikely(!--at->left)) {
		at->a += rows->skip;
		at->left = rows->width;
	}
	return row;
}

/* Known at compile time. */
struct shape {
	bool q8;
	int rows, vectors;
	bool half; /* the last vector is at most half used */
};

/* One array is used. With a single type for both, GCC copies the sums around in the loop. */
struct sums {
	vi i[MAX_ROWS][MAX_PANEL_VECTORS];
	vf f[MAX_ROWS][MAX_PANEL_VECTORS];
};

/* Over row m and vector n. */
#define for_each_sum(s)                            \
	unrolled_for(int m = 0; m < (s).rows; m++) \
		unrolled_for(int n = 0; n < (s).vectors; n++)

/* Of a row's 32-bit results, the bytes in vector @n. */
KERNEL_INLINE size_t word_bytes(const struct gemm *g, int n, const struct shape s)
{
	return n == s.vectors - 1 ? 4 * g->columns - (size_t)n * VB : VB;
}

KERNEL_INLINE void start_tile(const struct gemm *g, size_t row, struct sums *sums,
			      const struct shape s)
{
	for_each_sum(s) {
		sums->i[m][n] = vi_load(g->header + n * VB);
		sums->f[m][n] = vf_load(g->header + n * VB);
	}
	if (s.q8 && g->row_sums)
		for_each_sum(s)
			sums->i[m][n] = (vi)((vu)sums->i[m][n] +
					     (vu)vi_load(g->header + (s.vectors + n) * VB) *
						     (uint32_t)g->row_sums[row + m]);
	if (!s.q8 && g->addend)
		for_each_sum(s)
			sums->f[m][n] +=
				(vf)vb_load_part(g->addend + (row + m) * g->addend_pitch + n * VB,
						 word_bytes(g, n, s));
}

KERNEL_INLINE void store_words(const struct gemm *given, size_t row, struct sums *sums,
			       const struct shape s)
{
	const struct gemm g = *given;

	for_each_sum(s) {
		char *out = g.out + (row + m) * g.out_pitch + n * VB;
		vb v = s.q8 ? (vb)sums->i[m][n] : (vb)vf_clamp(sums->f[m][n], g.min, g.max);

		if (n < s.vectors - 1)
			vb_store(out, v);
		else
			vb_store_part(out, v, word_bytes(&g, n, s));
	}
}

/* Four vectors narrow to one, so a narrow panel finishes several rows at a time. */
KERNEL_INLINE void store_bytes(const struct gemm *given, size_t row, struct sums *sums,
			       const struct shape s, const bool exact)
{
	const int nv = s.vectors, together = MIN(4 / nv, s.rows);
	const struct gemm g = *given;
	char *out = g.out + row * g.out_pitch;
	const char *from = g.header + (g.row_sums ? 2 : 1) * nv * VB;
	vi scales[2 * MAX_PANEL_VECTORS];

	unrolled_for(int n = 0; n < (1 + exact) * nv; n++)
		scales[n] = vi_load(from + n * VB);
	unrolled_for(int m = 0; m < s.rows; m += together) {
		vi v[4];
		vb bytes;

		unrolled_for(int i = 0; i < 4; i++)
			v[i] = i >= together * nv ?
				       v[0] :
				       vi_requantize(sums->i[m + i / nv][i % nv],
						     (const char *)&scales[i % nv], nv * VB, exact);
		bytes = vb_unzip(vb_finish(v, &g.range));
		unrolled_for(int i = 0; i < together; i++, out += g.out_pitch)
			vb_store_span(out, bytes, i * nv * LANES, nv * LANES, g.columns);
	}
}

KERNEL_INLINE void one_step(struct sums *sums, const char *const *a, size_t k, const char *w,
			    const struct shape s)
{
	struct quad quads[MAX_PANEL_VECTORS];
	vf floats[MAX_PANEL_VECTORS];

	unrolled_for(int n = 0; n < s.vectors; n++) {
		quads[n] = quad_weights(w + n * VB);
		floats[n] = vf_load(w + n * VB);
	}
	for_each_sum(s) {
		if (s.q8)
			sums->i[m][n] = quad_dot_word(sums->i[m][n], a[m] + k, quads[n]);
		else
			sums->f[m][n] = vf_fma(floats[n], vf_splat(*(const float *)(a[m] + k)),
					       sums->f[m][n]);
	}
}

#ifdef FOUR_STEPS
/* One load serves a row for four steps. Weights are loaded a step ahead, for in-order cores. */
KERNEL_INLINE void four_steps(struct sums *sums, const char *const *a, size_t k, const char *w,
			      const struct shape s)
{
	vb rows[MAX_ROWS], weights[MAX_PANEL_VECTORS];

	unrolled_for(int n = 0; n < s.vectors; n++, w += VB)
		weights[n] = vb_load(w);
	unrolled_for(int m = 0; m < s.rows; m++)
		rows[m] = vb_load(a[m] + k);
	unrolled_for(int lane = 0; lane < 4; lane++) {
		unrolled_for(int n = 0; n < s.vectors; n++, w += VB) {
			unrolled_for(int m = 0; m < s.rows; m++) {
				if (s.q8)
					sums->i[m][n] = quad_dot_lane(sums->i[m][n], rows[m], lane,
								      quad_weights(&weights[n]));
				else
					sums->f[m][n] = vf_fma_lane(sums->f[m][n], (vf)rows[m],
								    lane, (vf)weights[n]);
			}
			if (lane < 3)
				weights[n] = vb_load(w);
		}
	}
}
#endif

/* Narrow panels have no load to spare. */
KERNEL_INLINE void prefetch(struct cursor *at, const size_t steps, const struct shape s)
{
	if (s.vectors < 3 || s.rows < 4)
		return;
	__builtin_prefetch(at->ahead, 0, 2);
	at->ahead += steps * at->ahead_step;
}

#ifdef ISA_neoni8mm
#include "backend/cpu/kernels/gemm_i8mm.h"
#define PAIRS_STEPS true
#else
#define PAIRS_STEPS false
#endif

#ifdef HALF_PANELS
#include "backend/cpu/kernels/gemm_half.h"
#endif

KERNEL_INLINE void multiply(const struct gemm *g, struct cursor *at, struct sums *sums,
			    const char *const *a, const struct shape s)
{
	const uint32_t *segment = g->rows.segments, *end = segment + g->rows.segment_count;
	const char *w = g->weights;

#ifdef ISA_neoni8mm
	if (s.q8) {
		multiply_pairs(g, at, sums, a, s);
		return;
	}
#endif
	do {
		size_t k = *segment, k_end = k + g->rows.depth;

#ifdef FOUR_STEPS
		for (; FOUR_STEPS(s.q8) && k + 16 <= k_end; k += 16, w += 4 * s.vectors * VB) {
			four_steps(sums, a, k, w, s);
			prefetch(at, 4, s);
		}
		if (k == k_end)
			continue;
#endif
		do {
			one_step(sums, a, k, w, s);
			prefetch(at, 1, s);
			w += s.vectors * VB;
			k += 4;
		} while (k < k_end);
	} while (++segment != end);
}

KERNEL_INLINE void tile(const struct gemm *g, size_t row, struct cursor *at, const struct shape s)
{
	const char *a[MAX_ROWS];
	struct sums sums;

	unrolled_for(int m = 0; m < s.rows; m++)
		a[m] = next_row(&g->rows, at);
#ifdef HALF_PANELS
	if (s.half)
		multiply_halves(g, row, &sums, a, s);
#endif
	if (!s.half) {
		start_tile(g, row, &sums, s);
		multiply(g, at, &sums, a, s);
	}

	/* Or the two ways out get a copy each, and the loop spills. */
	for_each_sum(s)
		if (s.q8)
			sums.i[m][n] = in_register(sums.i[m][n]);
	if (!s.q8 || unlikely(g->raw))
		store_words(g, row, &sums, s);
	else if (unlikely(g->range.exact))
		store_bytes(g, row, &sums, s, true);
	else
		store_bytes(g, row, &sums, s, false);
}

KERNEL_INLINE void gemm(const struct gemm *g, const bool q8, const int nv, const bool half)
{
	const int mr = GEMM_ROWS(q8, nv);
	struct cursor at = { .a = g->rows.data, .left = g->rows.width };
	size_t row = 0, count = g->rows.count;

	if (nv > GEMM_VECTORS(q8))
		__builtin_unreachable();
	/* The weights after these are the next to be used: fetch them a little at each step. */
	at.ahead = g->weights + g->rows.segment_count * howmany(g->rows.depth, 4) * nv * VB;
	at.ahead_step = MIN(howmany((uint32_t)(nv * VB * mr), (uint32_t)count), CACHE_LINE);
	for (; count - row >= (size_t)mr; row += mr)
		tile(g, row, &at, (struct shape){ q8, mr, nv, half });
	if (mr > 4 && count - row >= 4) {
		tile(g, row, &at, (struct shape){ q8, 4, nv, half });
		row += 4;
	}
	if (mr > 2 && count - row >= 2) {
		tile(g, row, &at, (struct shape){ q8, 2, nv, half });
		row += 2;
	}
	if (count - row)
		tile(g, row, &at, (struct shape){ q8, 1, nv, half });
}

#define DEFINE_GEMM(name, nv, half)                       \
	static void f32_gemm_##name(const struct gemm *g) \
	{                                                 \
		gemm(g, false, nv, half);                 \
	}                                                 \
	static void q8_gemm_##name(const struct gemm *g)  \
	{                                                 \
		gemm(g, true, nv, half);                  \
	}

DEFINE_GEMM(1, 1, false)
DEFINE_GEMM(2, 2, false)
DEFINE_GEMM(3, 3, false)
DEFINE_GEMM(4, 4, false)
#ifdef HALF_PANELS
DEFINE_GEMM(1_half, 1, true)
DEFINE_GEMM(2_half, 2, true)
#endif

static void sum_rows(int32_t *sums, const struct gemm_rows *rows)
{
	struct cursor at = { .a = rows->data, .left = rows->width };
	size_t whole = (rows->depth - 1) / VB * VB, rest = rows->depth - whole;

	for (size_t row = 0; row < rows->count; row += 4) {
		const char *a[4];
		vi acc[4] = { 0 };

		unrolled_for(size_t m = 0; m < 4; m++)
			a[m] = !m || row + m < rows->count ? next_row(rows, &at) : a[0];
		for (size_t s = 0; s < rows->segment_count; s++) {
			size_t k = rows->segments[s];

			for (size_t end = k + whole; k < end; k += VB)
				unrolled_for(int m = 0; m < 4; m++)
					acc[m] = vb_add_up(acc[m], vb_load(a[m] + k));
			unrolled_for(int m = 0; m < 4; m++)
				acc[m] = vb_add_up(acc[m], vb_load_part(a[m] + k, rest));
		}
		vi_sum4(sums + row, acc);
	}
}

static int32_t copy_weights(int8_t *to, const uint8_t *from, size_t count, uint8_t flip)
{
	/* Summed as native bytes, which are the signed ones moved up by 128 - BYTE_BIAS. */
	const native_byte to_native = (native_byte)(128 - BYTE_BIAS);
	vi acc[4] = { 0 };
	int32_t sums[4];

	for (size_t i = 0; i < count; i += VB) {
		size_t bytes = MIN(count - i, VB);
		vb w = vb_load_part(from + i, bytes) ^ (native_byte)flip;

		vb_store_part(to + i, w, bytes);
		acc[0] = vb_add_up(acc[0], w ^ to_native);
	}
	vi_sum4(sums, acc);
	/* The lanes past the end were loaded as 0. */
	return sums[0] - (int32_t)(-count % VB) * (native_byte)(flip ^ to_native) -
	       (int32_t)count * (128 - BYTE_BIAS);
}

const struct gemm_kernels PER_ISA(gemm_kernels) = {
	.multiply = { { f32_gemm_1, f32_gemm_2, f32_gemm_3, f32_gemm_4 },
		      { q8_gemm_1, q8_gemm_2, q8_gemm_3, q8_gemm_4 } },
#ifdef HALF_PANELS
	.multiply_half = { { f32_gemm_1_half, f32_gemm_2_half },
			   { q8_gemm_1_half, q8_gemm_2_half } },
#endif
	.most_vectors = { GEMM_VECTORS(false), GEMM_VECTORS(true) },
	.macs_per_cycle = { FLOAT_MACS_PER_CYCLE, DOT_MACS_PER_CYCLE },
	.pairs_steps = PAIRS_STEPS,
	.sum_rows = sum_rows,
	.copy_weights = copy_weights,
};
