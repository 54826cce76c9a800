/* SPDX-License-Identifier: MIT */
/* gemm.c's loop for Arm's smmla, which multiplies two rows by two columns over eight bytes. */

#define low_halves(a, b) ((vi)vzip1q_s64((int64x2_t)(a), (int64x2_t)(b)))
#define high_halves(a, b) ((vi)vzip2q_s64((int64x2_t)(a), (int64x2_t)(b)))

KERNEL_INLINE vi smmla(vi sum, vi rows, vi columns)
{
	__asm__ volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(rows), "w"(columns));
	return sum;
}

/* Between two rows of four columns and two blocks of two by two, either way. */
KERNEL_INLINE void swap_corners(struct sums *sums, const struct shape s)
{
	unrolled_for(int m = 0; m < s.rows; m += 2) {
		unrolled_for(int n = 0; n < s.vectors; n++) {
			vi top = sums->i[m][n], bottom = sums->i[m + 1][n];

			sums->i[m][n] = low_halves(top, bottom);
			sums->i[m + 1][n] = high_halves(top, bottom);
		}
	}
}

/* Two columns, which are half @half of vector @n, by each pair of rows. */
KERNEL_INLINE void two_columns(struct sums *sums, const vi *pairs, vi w, int n, int half,
			       const struct shape s)
{
	unrolled_for(int m = 0; m < s.rows; m += 2)
		sums->i[m + half][n] = smmla(sums->i[m + half][n], pairs[m / 2], w);
}

KERNEL_INLINE void two_steps(struct sums *sums, const vi *pairs, const char *w,
			     const struct shape s)
{
	unrolled_for(int n = 0; n < s.vectors; n++, w += 2 * VB) {
		vi left = vi_load(w), right = vi_load(w + VB);

		two_columns(sums, pairs, left, n, 0, s);
		two_columns(sums, pairs, right, n, 1, s);
	}
}

KERNEL_INLINE vi load_steps(const char *from, const int steps)
{
	return steps == 4 ? vi_load(from) :
	       steps == 2 ? (vi)vb_load_half(from) :
			    (vi){ load_word(from) };
}

/* A lone row is paired with itself, and a lone step with zeros. */
KERNEL_INLINE void take_steps(struct sums *sums, const char *const *a, size_t k, const char *w,
			      const int steps, const struct shape s)
{
	vi first[MAX_ROWS / 2], second[MAX_ROWS / 2];

	unrolled_for(int m = 0; m < s.rows; m += 2) {
		vi top = load_steps(a[m] + k, steps);
		vi bottom = s.rows > 1 ? load_steps(a[m + 1] + k, steps) : top;

		first[m / 2] = low_halves(top, bottom);
		second[m / 2] = high_halves(top, bottom);
	}
	if (steps > 1)
		two_steps(sums, first, w, s);
	if (steps > 2)
		two_steps(sums, second, w + 2 * s.vectors * VB, s);
	if (steps > 1)
		return;
	unrolled_for(int n = 0; n < s.vectors; n++) {
		vi quads = vi_load(w + n * VB);

		two_columns(sums, first, vzip1q_s32(quads, quads), n, 0, s);
		two_columns(sums, first, vzip2q_s32(quads, quads), n, 1, s);
	}
}

KERNEL_INLINE void multiply_pairs(const struct gemm *g, struct cursor *at, struct sums *sums,
				  const char *const *a, const struct shape s)
{
	const uint32_t *segment = g->rows.segments, *end = segment + g->rows.segment_count;
	const char *w = g->weights;

	if (s.rows == 1)
		unrolled_for(int n = 0; n < s.vectors; n++)
			sums->i[1][n] = sums->i[0][n];
	swap_corners(sums, s);
	do {
		size_t k = *segment, k_end = k + g->rows.depth;

		for (; k + 12 < k_end; k += 16, w += 4 * s.vectors * VB) {
			take_steps(sums, a, k, w, 4, s);
			prefetch(at, 4, s);
		}
		if (k + 4 < k_end) {
			take_steps(sums, a, k, w, 2, s);
			w += 2 * s.vectors * VB;
			k += 8;
		}
		if (k < k_end) {
			take_steps(sums, a, k, w, 1, s);
			w += s.vectors * VB;
		}
	} while (++segment != end);
	swap_corners(sums, s);
}
