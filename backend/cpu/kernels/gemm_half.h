/* SPDX-License-Identifier: MIT */
/*
 * gemm.c's loop for a panel whose last vector is at most half used, on sets with wide vectors.
 * Each column takes two lanes and two steps at a time, so no multiply is spent on the empty half.
 */

#define MOST_HALVES 3

struct pair_sums {
	vi i[MAX_ROWS][MOST_HALVES];
	vf f[MAX_ROWS][MOST_HALVES];
};

KERNEL_INLINE void paired_step(struct pair_sums *pairs, const char *const *a, size_t k,
			       const char *w, const struct shape s)
{
	const int halves = 2 * s.vectors - 1;
	vi weights[MOST_HALVES];

	unrolled_for(int n = 0; n < halves; n++)
		weights[n] = vi_load(w + n * VB);
	unrolled_for(int m = 0; m < s.rows; m++) {
		vi both = vi_splat_pair(a[m] + k);

		unrolled_for(int n = 0; n < halves; n++) {
			if (s.q8)
				pairs->i[m][n] = quad_dot(pairs->i[m][n], quad_of((vb)both),
							  quad_weights(&weights[n]));
			else
				pairs->f[m][n] = vf_fma((vf)both, (vf)weights[n], pairs->f[m][n]);
		}
	}
}

/* Join the lanes of each column, and add them to what the tile starts with. */
KERNEL_INLINE void join_pairs(struct sums *sums, const struct pair_sums *pairs,
			      const struct shape s)
{
	for_each_sum(s) {
		const int next = MIN(2 * n + 1, 2 * s.vectors - 2);
		vi low = s.q8 ? pairs->i[m][2 * n] : (vi)pairs->f[m][2 * n];
		vi high = next == 2 * n ? low : s.q8 ? pairs->i[m][next] : (vi)pairs->f[m][next];
		vi even = vi_alternate(low, high, 0), odd = vi_alternate(low, high, 1);

		if (s.q8)
			sums->i[m][n] = (vi)((vu)sums->i[m][n] + (vu)even + (vu)odd);
		else
			sums->f[m][n] += (vf)even + (vf)odd;
	}
}

KERNEL_INLINE void multiply_halves(const struct gemm *g, size_t row, struct sums *sums,
				   const char *const *a, const struct shape s)
{
	const uint32_t *segment = g->rows.segments, *end = segment + g->rows.segment_count;
	size_t steps = howmany(g->rows.depth, 4), paired = steps / 2 * 8, pitch = s.vectors * VB;
	const char *w = g->weights;
	struct pair_sums pairs;

	unrolled_for(int m = 0; m < s.rows; m++) {
		unrolled_for(int n = 0; n < MOST_HALVES; n++) {
			pairs.i[m][n] = vi_splat(0);
			pairs.f[m][n] = vf_splat(0);
		}
	}
	do {
		size_t k = *segment, k_end = k + paired;

		do {
			paired_step(&pairs, a, k, w, s);
			w += 2 * pitch;
			k += 8;
		} while (k < k_end);
		w += steps % 2 * pitch;
	} while (++segment != end);
	unrolled_for(int m = 0; m < s.rows; m++)
		unrolled_for(int n = 0; n < 2 * s.vectors - 1; n++)
			if (s.q8)
				pairs.i[m][n] = in_register(pairs.i[m][n]);
	start_tile(g, row, sums, s);
	join_pairs(sums, &pairs, s);

	/* A segment's odd last step is laid out as usual. */
	w = g->weights + (steps - 1) * pitch;
	for (segment = g->rows.segments; steps % 2 && segment != end; segment++, w += steps * pitch)
		one_step(sums, a, *segment + paired, w, s);
}
