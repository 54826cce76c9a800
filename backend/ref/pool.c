// SPDX-License-Identifier: MIT
/* Pooling. */
#include "backend/ref/ref.h"

/* The part of a window that lies in the image. @padded also counts its taps in the padding. */
struct window {
	struct walk walk;
	int64_t taps, padded;
};

/* How many of @size taps, @dilation apart from @start on, come before @end. */
static int64_t taps_before(int64_t start, int64_t dilation, int64_t size, int64_t end)
{
	return CLAMP(howmany(end - start, dilation), 0, size);
}

static struct window place_window(const struct nna_pool_params *p, const struct tensor *x,
				  const struct tensor *y, size_t pixel)
{
	struct window w = { .walk.rank = x->rank - 2, .taps = 1, .padded = 1 };
	int64_t stride = last_dim(x);

	for (int32_t d = x->rank - 3; d >= 0; d--) {
		int64_t in = x->shape[1 + d], dilation = p->window.dilation[d];
		int64_t start = (int64_t)(pixel % y->shape[1 + d]) * p->window.stride[d] -
				p->window.before[d];
		int64_t skipped = taps_before(start, dilation, p->size[d], 0);
		int64_t taps = taps_before(start, dilation, p->size[d], in) - skipped;

		w.walk.shape[d] = (int32_t)taps;
		w.walk.stride[d] = dilation * stride;
		w.walk.index += taps ? (start + skipped * dilation) * stride : 0;
		w.taps *= taps;
		w.padded *= taps_before(start, dilation, p->size[d], in + p->window.after[d]);
		stride *= in;
		pixel /= y->shape[1 + d];
	}
	w.walk.index += (int64_t)pixel * stride;
	return w;
}

/* The index of the first of the greatest, or -1 if the window has only padding. */
static int64_t find_max(const struct tensor *x, struct window *w, size_t channel)
{
	int64_t best = -1;

	for (int64_t tap = 0; tap < w->taps; tap++) {
		size_t i = walk_next(&w->walk) + channel;

		if (best < 0 || is_greater(x, i, best) || isnan(get_real(x, best)))
			best = (int64_t)i;
	}
	return best;
}

/* Of the stored integers and not of their steps, which matters for ties. */
static int64_t integer_mean(const struct tensor *x, struct window *w, size_t channel, int64_t count)
{
	int64_t sum = (count - w->taps) * x->zero;

	for (int64_t tap = 0; tap < w->taps; tap++)
		sum += get_int(x, walk_next(&w->walk) + channel);
	return (sum + (sum > 0 ? count : -count) / 2) / count;
}

static float real_mean(const struct tensor *x, struct window *w, size_t channel, int64_t count,
		       bool root_mean_square)
{
	double sum = 0;

	for (int64_t tap = 0; tap < w->taps; tap++) {
		double value = get_real(x, walk_next(&w->walk) + channel);

		sum += root_mean_square ? value * value : value;
	}
	sum /= (double)count;
	return (float)(root_mean_square ? sqrt(sum) : sum);
}

enum nna_status ref_pool(const struct job *job)
{
	const struct nna_pool_params *p = &job->params->pool;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0), index = ref_output(job, 1);
	bool integer = fixed_point_pair(&x, &y) && same_encoding(&x, &y);
	size_t channels = last_dim(&x);

	for (size_t at = 0; at < y.count;) {
		struct window w = place_window(p, &x, &y, at / channels);
		int64_t count = MAX(p->count_padding ? w.padded : w.taps, 1);

		for (size_t c = 0; c < channels; c++, at++) {
			if (p->kind == NNA_POOL_MAX) {
				int64_t best = find_max(&x, &w, c);

				if (best < 0)
					ref_set_real(&y, at, -INFINITY);
				else
					ref_transfer(&y, at, &x, best);
				ref_set_int(&index, at, best);
			} else if (p->kind == NNA_POOL_AVERAGE && integer) {
				ref_set_int(&y, at, integer_mean(&x, &w, c, count));
			} else {
				ref_set_real(&y, at,
					     real_mean(&x, &w, c, count, p->kind == NNA_POOL_L2));
			}
		}
	}
	return NNA_OK;
}
