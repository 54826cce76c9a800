// SPDX-License-Identifier: MIT
/* Convolution, transposed convolution, fully connected and matrix multiplication. */
#include <string.h>

#include "backend/ref/dot.h"
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

/* @factor is @x, or its current batch row after dynamic quantization. */
struct product {
	enum nna_op op;
	struct tensor x, w, bias, y, factor;
};

static struct product product_of(const struct job *job)
{
	return (struct product){ job->layer->op, ref_input(job, 0), ref_input(job, 1),
				 ref_input(job, 2), .y = ref_output(job, 0) };
}

/* LiteRT's kernels do not agree on how to round, so each gets its own way. */
static double requantize(const struct product *p, int64_t sum, size_t channel)
{
	double scale = (double)p->x.scale * scale_of(&p->w, channel);
	struct multiplier m;

	if (p->op == NNA_OP_FULLY_CONNECTED)
		return round((double)sum * (scale / p->y.scale));
	m = fixed_multiplier(scale / p->y.scale);
	if (p->x.type == NNA_I16 && p->bias.type != NNA_I32)
		return fixed_rescale_wide(sum, m);
	return fixed_rescale(sum, m);
}

static void finish(const struct product *p, struct sum sum, size_t channel, size_t at)
{
	bool integer = !is_float(&p->x) && !is_float(&p->w);
	bool whole_bias = integer && (is_plain_int(&p->x) || !p->bias.shape ||
				      p->bias.type == NNA_I32 || p->bias.type == NNA_I64);

	if (whole_bias)
		sum.whole += get_int(&p->bias, channel);
	if (whole_bias && is_plain_int(&p->y))
		ref_set_wrapped(&p->y, at, sum.whole);
	else if (whole_bias && p->y.quantized)
		ref_set_steps(&p->y, at, requantize(p, (int64_t)sum.whole, channel));
	else
		ref_set_real(&p->y, at,
			     (float)(ref_sum_value(sum, &p->factor, &p->w, channel) +
				     (whole_bias ? 0 : get_real(&p->bias, channel))));
}

/* The pixel of the input that @tap brings to output @pixel, or -1 for padding. */
static int64_t source_pixel(const struct product *p, const struct nna_window *window, size_t pixel,
			    size_t tap)
{
	int64_t source = 0, stride = 1;

	for (int32_t d = p->w.rank - 3; d >= 0; d--) {
		int64_t out = (int64_t)(pixel % p->y.shape[1 + d]), in;
		int64_t reach = (int64_t)(tap % p->w.shape[1 + d]) * window->dilation[d] -
				window->before[d];

		if (p->op == NNA_OP_CONV)
			in = out * window->stride[d] + reach;
		else
			in = (out - reach) % window->stride[d] ? -1 :
								 (out - reach) / window->stride[d];
		if (in < 0 || in >= p->x.shape[1 + d])
			return -1;
		source += in * stride;
		stride *= p->x.shape[1 + d];
		pixel /= p->y.shape[1 + d];
		tap /= p->w.shape[1 + d];
	}
	return source;
}

/* Add one tap of all filters, on the input pixel that starts at element @start. */
static void add_tap(const struct product *p, struct sum *sums, size_t start, size_t tap)
{
	size_t depth = last_dim(&p->w), groups = last_dim(&p->x) / depth;
	size_t per_group = p->w.shape[0] / groups, filter = p->w.count / p->w.shape[0];

	for (size_t group = 0, o = 0; group < groups; group++)
		for (; o < (group + 1) * per_group; o++)
			ref_dot(&sums[o], (struct row){ &p->factor, start + group * depth, 1 },
				(struct row){ &p->w, o * filter + tap * depth, 1 }, o, depth);
}

/* A sum per output channel, then the input's bytes if it is quantized on the fly. */
uint64_t ref_conv_scratch(const struct job *job)
{
	return (uint64_t)ref_input(job, 1).shape[0] * sizeof(struct sum) +
	       (job->params->conv.dynamic ? ref_input(job, 0).count : 0);
}

/* A fully connected layer is a convolution with no spatial dimensions, over all of its rows. */
enum nna_status ref_conv(const struct job *job)
{
	struct product p = product_of(job);
	size_t rows = dims_product(&p.x, 0, p.x.rank - p.w.rank + 1);
	const struct nna_conv_params *params = &job->params->conv;
	size_t channels = p.w.shape[0], image = p.x.count / rows;
	size_t pixels = p.y.count / rows / channels, taps = dims_product(&p.w, 1, p.w.rank - 1);
	struct sum *sums = job->scratch;

	for (size_t n = 0, at = 0; n < rows; n++) {
		p.factor = ref_dynamic_row((struct row){ &p.x, n * image, 1 }, image,
					   params->dynamic, (int8_t *)(sums + channels));
		for (size_t pixel = 0; pixel < pixels; pixel++) {
			memset(sums, 0, channels * sizeof(*sums));
			for (size_t tap = 0; tap < taps; tap++) {
				int64_t source = source_pixel(&p, &params->window, pixel, tap);

				if (source >= 0)
					add_tap(&p, sums, n * image + source * last_dim(&p.x), tap);
			}
			for (size_t o = 0; o < channels; o++)
				finish(&p, sums[o], o, at++);
		}
	}
	return NNA_OK;
}

uint64_t ref_matmul_scratch(const struct job *job)
{
	return job->params->matmul.dynamic ? ref_input(job, 0).count : 0;
}

enum nna_status ref_matmul(const struct job *job)
{
	const struct nna_matmul_params *params = &job->params->matmul;
	struct product p = product_of(job);
	size_t rows = p.y.shape[p.y.rank - 2], columns = last_dim(&p.y);
	size_t depth = p.x.shape[p.x.rank - (params->transpose_a ? 2 : 1)];
	struct walk a_batch = ref_broadcast_dims(&p.x, p.x.rank - 2, &p.y, p.y.rank - 2);
	struct walk b_batch = ref_broadcast_dims(&p.w, p.w.rank - 2, &p.y, p.y.rank - 2);

	for (size_t at = 0; at < p.y.count;) {
		size_t a_start = walk_next(&a_batch) * rows * depth;
		size_t b_start = walk_next(&b_batch) * depth * columns;

		for (size_t m = 0; m < rows; m++) {
			struct row a = { &p.x, a_start + m * (params->transpose_a ? 1 : depth),
					 params->transpose_a ? rows : 1 };

			p.factor = ref_dynamic_row(a, depth, params->dynamic, job->scratch);
			a.of = &p.factor;
			for (size_t n = 0; n < columns; n++) {
				struct row b = { &p.w,
						 b_start + n * (params->transpose_b ? depth : 1),
						 params->transpose_b ? 1 : columns };
				struct sum sum = { 0 };

				ref_dot(&sum, a, b, n, depth);
				finish(&p, sum, n, at++);
			}
		}
	}
	return NNA_OK;
}
