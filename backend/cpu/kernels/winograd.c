// SPDX-License-Identifier: MIT
/*
 * The transforms of Winograd's F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity. Each is
 * a one-dimensional transform, done down the columns and then along the rows.
 */
#include "backend/cpu/simd/simd.h"

KERNEL_INLINE vf plus(vf sum, float factor, vf x)
{
	return vf_fma(vf_splat(factor), x, sum);
}

/* These read and write every @step-th vector, in place. */
KERNEL_INLINE void input_line(vf *v, const size_t step)
{
	vf d0 = v[0], d1 = v[step], d2 = v[2 * step], d3 = v[3 * step], d4 = v[4 * step];
	vf even = plus(d4, -4, d2), odd = plus(d3, -4, d1), far = d4 - d2, near = d3 - d1;

	v[0] = plus(plus(d4, -5, d2), 4, d0);
	v[step] = even + odd;
	v[2 * step] = even - odd;
	v[3 * step] = plus(far, 2, near);
	v[4 * step] = plus(far, -2, near);
	v[5 * step] = plus(plus(v[5 * step], -5, d3), 4, d1);
}

KERNEL_INLINE void weight_line(vf *v, const size_t step)
{
	vf g0 = v[0], g1 = v[step], g2 = v[2 * step], ends = g0 + g2, far = plus(g0, 4, g2);

	v[0] = g0 * 0.25f;
	v[step] = (ends + g1) * (-1 / 6.0f);
	v[2 * step] = (ends - g1) * (-1 / 6.0f);
	v[3 * step] = plus(far, 2, g1) * (1 / 24.0f);
	v[4 * step] = plus(far, -2, g1) * (1 / 24.0f);
	v[5 * step] = g2;
}

KERNEL_INLINE void output_line(vf *v, const size_t step)
{
	vf near_sum = v[step] + v[2 * step], near = v[step] - v[2 * step];
	vf far_sum = v[3 * step] + v[4 * step], far = v[3 * step] - v[4 * step];

	v[0] += near_sum + far_sum;
	v[step] = plus(near, 2, far);
	v[2 * step] = plus(near_sum, 4, far_sum);
	v[3 * step] = plus(near, 8, far) + v[5 * step];
}

KERNEL_INLINE void input_vector(const struct winograd *w, size_t at, const bool whole)
{
	vf v[WINOGRAD_POINTS];

	unrolled_for(size_t x = 0; x < 6; x++) {
		unrolled_for(size_t y = 0; y < 6; y++) {
			const char *from = w->pixels + y * w->row_pitch + x * w->pitch;

			v[6 * y + x] = whole || (w->rows >> y & w->columns >> x & 1) ?
					       vf_load_some((const float *)from + at,
							    whole ? LANES : w->channels - at) :
					       vf_splat(0);
		}
		input_line(v + x, 6);
	}
	unrolled_for(size_t y = 0; y < 6; y++) {
		input_line(v + 6 * y, 1);
		unrolled_for(size_t x = 0; x < 6; x++)
			vf_store(w->points + (6 * y + x) * w->point_step + 4 * at, v[6 * y + x]);
	}
}

static void input(const struct winograd *given)
{
	const struct winograd w = *given;
	size_t at = 0;

	for (; (w.rows & w.columns) == 0x3f && at + LANES <= w.channels; at += LANES)
		input_vector(&w, at, true);
	for (; at < w.channels; at += LANES)
		input_vector(&w, at, false);
}

static void output(const struct winograd *given)
{
	const struct winograd w = *given;

	for (size_t at = 0; at < w.channels; at += LANES) {
		vf v[WINOGRAD_POINTS];

		unrolled_for(size_t x = 0; x < 6; x++) {
			unrolled_for(size_t y = 0; y < 6; y++)
				v[6 * y + x] =
					vf_load(w.points + (6 * y + x) * w.point_step + 4 * at);
			output_line(v + x, 6);
		}
		unrolled_for(size_t y = 0; y < 4; y++) {
			output_line(v + 6 * y, 1);
			unrolled_for(size_t x = 0; x < 4; x++) {
				size_t left = w.channels - at;
				vf sum = v[6 * y + x];

				if (!(w.rows >> y & w.columns >> x & 1))
					continue;
				if (w.addend)
					sum += vf_load_some((const float *)(w.addend +
									    y * w.addend_row_pitch +
									    x * w.addend_pitch) +
								    at,
							    left);
				vf_store_some((float *)(w.pixels + y * w.row_pitch + x * w.pitch) +
						      at,
					      vf_clamp(sum, w.min, w.max), left);
			}
		}
	}
}

static void weights(char *points, size_t point_step, const char *taps, size_t tap_step,
		    size_t bytes)
{
	for (size_t at = 0; at < bytes; at += VB) {
		vf v[WINOGRAD_POINTS];

		unrolled_for(size_t x = 0; x < 3; x++) {
			unrolled_for(size_t y = 0; y < 3; y++)
				v[6 * y + x] = vf_load(taps + (3 * y + x) * tap_step + at);
			weight_line(v + x, 6);
		}
		unrolled_for(size_t y = 0; y < 6; y++) {
			weight_line(v + 6 * y, 1);
			unrolled_for(size_t x = 0; x < 6; x++)
				vf_store(points + (6 * y + x) * point_step + at, v[6 * y + x]);
		}
	}
}

const struct winograd_kernels PER_ISA(winograd_kernels) = { input, output, weights };
