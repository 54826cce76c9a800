// SPDX-License-Identifier: MIT
/* Nearest and linear resizing. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"
#include "backend/ref/resize.h"

/* Along each dimension, the two neighbours of an output pixel and the weight of the second. */
struct neighbours {
	int32_t spatial;
	size_t image; /* like the others, in elements */
	size_t near[NNA_MAX_SPATIAL][2];
	float weight[NNA_MAX_SPATIAL];
};

static struct neighbours find_neighbours(const struct nna_resize_params *p,
					 const struct nna_tensor_desc *x,
					 const struct nna_tensor_desc *y, size_t pixel)
{
	struct neighbours n = { .spatial = x->rank - 2 };
	size_t stride = x->shape[x->rank - 1];

	for (int32_t d = n.spatial - 1; d >= 0; d--) {
		struct resize_tap tap = ref_resize_tap(p, x, y, d, (int32_t)(pixel % p->size[d]));

		n.near[d][0] = tap.first * stride;
		n.near[d][1] = tap.second * stride;
		n.weight[d] = tap.weight;
		stride *= x->shape[1 + d];
		pixel /= p->size[d];
	}
	n.image = pixel * stride;
	return n;
}

/* Bit d of @corner picks the neighbour along dimension d. */
static size_t corner_index(const struct neighbours *n, int corner)
{
	size_t index = n->image;

	for (int32_t d = 0; d < n->spatial; d++)
		index += n->near[d][corner >> d & 1];
	return index;
}

static float corner_weight(const struct neighbours *n, int corner, int32_t d)
{
	return corner >> d & 1 ? n->weight[d] : 1 - n->weight[d];
}

static float blend(const struct neighbours *n, const struct tensor *x, size_t channel)
{
	float sum = 0;

	for (int corner = 0; corner < 1 << n->spatial; corner++) {
		float term = get_real(x, corner_index(n, corner) + channel);

		for (int32_t d = 0; d < n->spatial; d++)
			term *= corner_weight(n, corner, d);
		sum += term;
	}
	return sum;
}

static int32_t blend_fixed_point(const struct neighbours *n, const struct tensor *x, size_t channel)
{
	int64_t sum = 0;

	for (int corner = 0; corner < 1 << n->spatial; corner++) {
		int64_t term = get_int(x, corner_index(n, corner) + channel);

		for (int32_t d = 0; d < n->spatial; d++)
			term *= (int64_t)(corner_weight(n, corner, d) *
					  (1 << RESIZE_FRACTION_BITS));
		sum += term;
	}
	return fixed_shift(sum, -RESIZE_FRACTION_BITS * n->spatial, 32);
}

enum nna_status ref_resize(const struct job *job)
{
	const struct nna_resize_params *p = &job->params->resize;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	struct tensor stored = ref_array(x.type, x.data, x.count);
	const struct nna_tensor_desc *in = &nna_layer_input(job->network, job->layer, 0)->desc;
	const struct nna_tensor_desc *out = &nna_layer_output(job->network, job->layer, 0)->desc;
	bool fixed_point = ref_resizes_in_fixed_point(p, in, out);
	size_t channels = last_dim(&x);

	for (size_t at = 0; at < y.count;) {
		struct neighbours n = find_neighbours(p, in, out, at / channels);

		for (size_t c = 0; c < channels; c++, at++) {
			if (p->kind == NNA_RESIZE_NEAREST)
				ref_transfer(&y, at, &x, corner_index(&n, 0) + c);
			else if (fixed_point)
				ref_set_int(&y, at, blend_fixed_point(&n, &x, c));
			else if (x.type == NNA_U8 && same_encoding(&x, &y))
				ref_set_int(&y, at, to_int(blend(&n, &stored, c) + 0.5f));
			else
				ref_set_real(&y, at, blend(&n, &x, c));
		}
	}
	return NNA_OK;
}
