// SPDX-License-Identifier: MIT
/*
 * Matrix products. A step takes four bytes from each row, one float or four 8-bit values, so one
 * template serves both types.
 */
#include "backend/cpu/simd/simd.h"

#define MAX_ROWS 8

/* Where the next row starts. */
struct cursor {
	const char *a;
	size_t left; /* rows until the end of the image's line */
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

KERNEL_INLINE void start_tile(const struct gemm *g, size_t row, vi acc[][MAX_PANEL_VECTORS],
			      const bool q8, const int mr, const int nv)
{
	size_t last = 4 * g->columns - (size_t)(nv - 1) * VB;

	unrolled_for(int n = 0; n < nv; n++) {
		vi bias = g->header ? vi_load(g->header + n * VB) : vi_splat(0);

		unrolled_for(int m = 0; m < mr; m++)
			acc[m][n] = bias;
	}
	if (q8 && g->row_sums) {
		unrolled_for(int m = 0; m < mr; m++)
			unrolled_for(int n = 0; n < nv; n++)
				acc[m][n] = (vi)((vu)acc[m][n] +
						 (vu)vi_load(g->header + (2 * nv + n) * VB) *
							 (uint32_t)g->row_sums[row + m]);
	}
	if (!q8 && g->addend) {
		unrolled_for(int m = 0; m < mr; m++) {
			const char *from = g->addend + (row + m) * g->addend_pitch;

			unrolled_for(int n = 0; n < nv; n++)
				acc[m][n] = (vi)((vf)acc[m][n] +
						 (vf)vb_load_part(from + n * VB,
								  n == nv - 1 ? last : VB));
		}
	}
}

KERNEL_INLINE void store_words(const struct gemm *g, char *out, vi acc[][MAX_PANEL_VECTORS],
			       const bool q8, const int mr, const int nv)
{
	size_t last = 4 * g->columns - (size_t)(nv - 1) * VB, pitch = g->out_pitch;
	float min = g->min, max = g->max;

	unrolled_for(int m = 0; m < mr; m++, out += pitch) {
		unrolled_for(int n = 0; n < nv; n++) {
			vb v = q8 ? (vb)acc[m][n] : (vb)vf_clamp((vf)acc[m][n], min, max);

			if (n < nv - 1)
				vb_store(out + n * VB, v);
			else
				vb_store_part(out + n * VB, v, last);
		}
	}
}

/* Four vectors narrow to one, so a narrow panel finishes several rows at a time. */
KERNEL_INLINE void store_bytes(const struct gemm *g, char *out, vi acc[][MAX_PANEL_VECTORS],
			       const int mr, const int nv)
{
	const int together = MIN(4 / nv, mr);
	const struct byte_range range = g->range;
	size_t columns = g->columns, pitch = g->out_pitch;
	vf scale[MAX_PANEL_VECTORS];

	unrolled_for(int n = 0; n < nv; n++)
		scale[n] = vf_load(g->header + (nv + n) * VB);
	unrolled_for(int m = 0; m < mr; m += together) {
		vi v[4];
		vb bytes;

		unrolled_for(int i = 0; i < 4; i++)
			v[i] = i >= together * nv ? v[0] :
						    vi_round(vf_from_int(acc[m + i / nv][i % nv]) *
							     scale[i % nv]);
		bytes = vb_unzip(vb_finish(v, &range));
		unrolled_for(int i = 0; i < together; i++, out += pitch)
			vb_store_span(out, bytes, i * nv * LANES, nv * LANES, columns);
	}
}

KERNEL_INLINE void tile(const struct gemm *g, size_t row, struct cursor *at, const bool q8,
			const int mr, const int nv)
{
	const uint32_t *segment = g->rows.segments, *end = segment + g->rows.segment_count;
	vi acc[MAX_ROWS][MAX_PANEL_VECTORS];
	const char *a[MAX_ROWS], *w = g->weights;

	unrolled_for(int m = 0; m < mr; m++)
		a[m] = next_row(&g->rows, at);
	start_tile(g, row, acc, q8, mr, nv);

	do {
		size_t k = *segment, k_end = k + g->rows.depth;

		do {
			struct quad quads[MAX_PANEL_VECTORS];
			vf floats[MAX_PANEL_VECTORS];

			unrolled_for(int n = 0; n < nv; n++, w += VB) {
				if (q8)
					quads[n] = quad_weights(w);
				else
					floats[n] = vf_load(w);
			}
			unrolled_for(int m = 0; m < mr; m++) {
				unrolled_for(int n = 0; n < nv; n++) {
					if (q8)
						acc[m][n] = quad_dot_word(acc[m][n], a[m] + k,
									  quads[n]);
					else
						acc[m][n] = (vi)vf_fma(
							floats[n],
							vf_splat(*(const float *)(a[m] + k)),
							(vf)acc[m][n]);
				}
			}
			k += 4;
		} while (k < k_end);
	} while (++segment != end);

	if (q8 && !g->raw)
		store_bytes(g, g->out + row * g->out_pitch, acc, mr, nv);
	else
		store_words(g, g->out + row * g->out_pitch, acc, q8, mr, nv);
}

KERNEL_INLINE void gemm(const struct gemm *g, const bool q8, const int nv)
{
	const int mr = GEMM_ROWS(q8, nv);
	struct cursor at = { g->rows.data, g->rows.width };
	size_t row = 0, count = g->rows.count;

	if (nv > GEMM_VECTORS(q8))
		__builtin_unreachable();
	for (; count - row >= (size_t)mr; row += mr)
		tile(g, row, &at, q8, mr, nv);
	if (mr > 4 && count - row >= 4) {
		tile(g, row, &at, q8, 4, nv);
		row += 4;
	}
	if (mr > 2 && count - row >= 2) {
		tile(g, row, &at, q8, 2, nv);
		row += 2;
	}
	if (count - row)
		tile(g, row, &at, q8, 1, nv);
}

#define DEFINE_GEMM(nv)                                 \
	static void f32_gemm_##nv(const struct gemm *g) \
	{                                               \
		gemm(g, false, nv);                     \
	}                                               \
	static void q8_gemm_##nv(const struct gemm *g)  \
	{                                               \
		gemm(g, true, nv);                      \
	}

DEFINE_GEMM(1)
DEFINE_GEMM(2)
DEFINE_GEMM(3)
DEFINE_GEMM(4)

static void sum_rows(int32_t *sums, const struct gemm_rows *rows)
{
	struct cursor at = { rows->data, rows->width };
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
	.most_vectors = { GEMM_VECTORS(false), GEMM_VECTORS(true) },
	.macs_per_cycle = { FLOAT_MACS_PER_CYCLE, DOT_MACS_PER_CYCLE },
	.sum_rows = sum_rows,
	.copy_weights = copy_weights,
};
