// SPDX-License-Identifier: MIT
/*
 * A transposed convolution as an ordinary one. The outputs that lie the same way between the
 * strides use the same taps, so each such phase is a set of output channels of a convolution at
 * the input's size. A copy then weaves the phases together and cuts off the padding.
 */
#include "backend/cpu/ops/ops.h"

/* Along each spatial dimension; the uncut output has @steps times the stride. */
struct phases {
	int spatial;
	int32_t taps[NNA_MAX_SPATIAL], first[NNA_MAX_SPATIAL], steps[NNA_MAX_SPATIAL];
	size_t count, tap_count;
};

static bool find_phases(const struct cpu_step *step, struct phases *p)
{
	const struct nna_window *window = &step->params.conv.window;
	const int32_t *size = step->in[1]->desc.shape + 1;
	double pixels = step->in[0]->desc.shape[0], weights = 1;

	*p = (struct phases){ .spatial = step->in[0]->desc.rank - 2, .count = 1, .tap_count = 1 };
	for (int d = 0; d < p->spatial; d++) {
		int64_t stride = window->stride[d], start = window->before[d];
		int64_t end = start + step->out[0]->desc.shape[1 + d];

		p->taps[d] = (int32_t)((int64_t)(size[d] - 1) * window->dilation[d] / stride + 1);
		p->first[d] = (int32_t)MIN(start < 0 ? -howmany(-start, stride) : start / stride,
					   p->taps[d] - 1);
		p->steps[d] = (int32_t)(MAX(howmany(MAX(end, 0), stride),
					    step->in[0]->desc.shape[1 + d]) -
					p->first[d]);
		p->steps[d] = MAX(p->steps[d], 1);
		p->count *= stride;
		p->tap_count *= p->taps[d];
		pixels *= (double)p->steps[d] * (double)stride;
		weights *= (double)p->taps[d] * (double)stride / size[d];
	}
	/* A wide stride or dilation would leave mostly zeros to multiply. */
	return weights <= 64 && pixels * (double)cpu_pixel_bytes(step->out[0]) < INT32_MAX &&
	       weights * (double)nna_desc_bytes(&step->in[1]->desc) < INT32_MAX;
}

/* The tap of the layer's weights that is @tap of @phase, or -1. */
static ptrdiff_t source_tap(const struct cpu_step *step, const struct phases *p, size_t phase,
			    size_t tap)
{
	const struct nna_window *window = &step->params.conv.window;
	ptrdiff_t source = 0, unit = 1;

	for (int d = p->spatial; d-- > 0;) {
		int32_t size = step->in[1]->desc.shape[1 + d];
		size_t reach = (p->taps[d] - 1 - tap % p->taps[d]) * window->stride[d] +
			       phase % window->stride[d];

		if (reach % window->dilation[d] || reach / window->dilation[d] >= (size_t)size)
			return -1;
		source += (ptrdiff_t)(reach / window->dilation[d]) * unit;
		unit *= size;
		tap /= p->taps[d];
		phase /= window->stride[d];
	}
	return source;
}

/* The new output channels go by group, then phase, then the layer's channel within the group. */
static size_t source_channel(const struct cpu_step *step, const struct phases *p, size_t channel)
{
	size_t each = cpu_channels(step->out[0]) / step->params.conv.groups;

	return channel / each / p->count * each + channel % each;
}

/* A constant like @t, but with the new output channels first. */
static char *spread(struct cpu_build *b, const struct cpu_step *step, const struct phases *p,
		    struct cpu_tensor **t, const int32_t *taps)
{
	struct nna_tensor_desc desc = (*t)->desc;
	const struct nna_quant old = desc.quant;

	desc.shape[0] *= (int32_t)p->count;
	if (taps)
		memcpy(desc.shape + 1, taps, p->spatial * sizeof(*taps));
	if (old.count > 1) {
		float *scale = cpu_alloc(b, float, desc.shape[0]);
		int32_t *zero = cpu_alloc(b, int32_t, desc.shape[0]);

		if (!scale || !zero)
			return NULL;
		for (int32_t n = 0; n < desc.shape[0]; n++) {
			scale[n] = old.scale[source_channel(step, p, n)];
			zero[n] = old.zero_point[source_channel(step, p, n)];
		}
		desc.quant = (struct nna_quant){ desc.shape[0], 0, scale, zero };
	}
	*t = cpu_new_tensor(b, &desc);
	return cpu_make_constant(b, *t);
}

static struct cpu_tensor *phase_weights(struct cpu_build *b, const struct cpu_step *step,
					const struct phases *p)
{
	struct cpu_tensor *old = step->in[1], *w = old;
	size_t each = cpu_channels(step->out[0]) / step->params.conv.groups;
	size_t run = cpu_pixel_bytes(old), taps = cpu_extent(old, 1, old->desc.rank - 1);
	char *to = spread(b, step, p, &w, p->taps);

	for (size_t n = 0; to && n < (size_t)w->desc.shape[0]; n++) {
		size_t channel = source_channel(step, p, n);
		int zero = old->desc.quant.count ?
				   old->desc.quant
					   .zero_point[old->desc.quant.count > 1 ? channel : 0] :
				   0;

		for (size_t tap = 0; tap < p->tap_count; tap++, to += run) {
			ptrdiff_t source = source_tap(step, p, n / each % p->count, tap);

			if (source < 0)
				memset(to, zero, run);
			else
				memcpy(to,
				       (const char *)old->data + (channel * taps + source) * run,
				       run);
		}
	}
	return w;
}

static struct cpu_tensor *phase_bias(struct cpu_build *b, const struct cpu_step *step,
				     const struct phases *p)
{
	struct cpu_tensor *old = cpu_input(step, 2), *bias = old;
	char *to = old ? spread(b, step, p, &bias, NULL) : NULL;

	for (size_t n = 0; to && n < cpu_channels(bias); n++) {
		size_t size = nna_type_size(old->desc.type);

		memcpy(to + n * size, (const char *)old->data + source_channel(step, p, n) * size,
		       size);
	}
	return bias;
}

static void weave_phases(struct cpu_build *b, const struct cpu_step *step, const struct phases *p,
			 struct cpu_tensor *sums)
{
	const struct nna_window *window = &step->params.conv.window;
	struct cpu_tensor *y = step->out[0];
	struct nna_copy_params whole = cpu_whole(sums), view = { .rank = 2 * p->spatial + 2 };
	int32_t groups = step->params.conv.groups, each = (int32_t)cpu_channels(y) / groups;
	struct nna_tensor_desc uncut = y->desc;
	int32_t unit = each;

	/* The batch merges with the first dimension, which leaves room for the groups. */
	for (size_t d = p->spatial; d--;) {
		view.shape[2 * d] = p->steps[d] * (d ? 1 : whole.shape[0]);
		view.stride[2 * d] = whole.stride[1 + d];
		view.shape[2 * d + 1] = window->stride[d];
		view.stride[2 * d + 1] = unit;
		unit *= window->stride[d];
		uncut.shape[1 + d] = p->steps[d] * window->stride[d];
	}
	view.shape[view.rank - 2] = groups;
	view.stride[view.rank - 2] = unit;
	view.shape[view.rank - 1] = each;
	view.stride[view.rank - 1] = 1;
	sums = cpu_reshape(b, cpu_copy(b, sums, &view), uncut.rank, uncut.shape);

	view = cpu_whole(sums);
	for (int d = 0; d < p->spatial; d++) {
		view.shape[1 + d] = y->desc.shape[1 + d];
		view.offset +=
			(window->before[d] - p->first[d] * window->stride[d]) * view.stride[1 + d];
	}
	cpu_op(b, NNA_OP_COPY, &(struct nna_params){ .copy = view }, y, sums);
}

bool cpu_rewrite_transposed_conv(struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *w = step->in[1], *bias = cpu_input(step, 2);
	struct nna_tensor_desc sums = step->out[0]->desc;
	struct nna_params params = step->params;
	struct nna_window *window = &params.conv.window;
	struct phases p;

	if (!w->data || (bias && !bias->data) ||
	    (w->desc.quant.count && !quant_is_byte(&w->desc)) || !find_phases(step, &p))
		return false;
	for (int d = 0; d < p.spatial; d++) {
		window->stride[d] = window->dilation[d] = 1;
		window->before[d] = p.taps[d] - 1 - p.first[d];
		window->after[d] = p.first[d] + p.steps[d] - step->in[0]->desc.shape[1 + d];
		sums.shape[1 + d] = p.steps[d];
	}
	sums.shape[sums.rank - 1] *= (int32_t)p.count;
	weave_phases(b, step, &p,
		     cpu_op(b, NNA_OP_CONV, &params, cpu_new_tensor(b, &sums), step->in[0],
			    phase_weights(b, step, &p), phase_bias(b, step, &p)));
	return true;
}
