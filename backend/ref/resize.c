// SPDX-License-Identifier: MIT
/* Nearest and linear resizing. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"
#include "backend/ref/resize.h"

#define FRACTION_BITS 10
#define ONE (1 << FRACTION_BITS)

/* Along each dimension, the two neighbours of an output pixel and the weight of the second. */
struct neighbours {
	int32_t spatial;
	size_t image; /* like the others, in elements */
	size_t near[NNA_MAX_SPATIAL][2];
	float weight[NNA_MAX_SPATIAL];
};

/* In float and in this order, because nearest neighbours hang on the last bit. */
static float coordinate(const struct nna_resize_params *p, int32_t d, float i, float in, float out)
{
	float scale = p->scale[d], centre = scale ? (i + 0.5f) / scale : (i + 0.5f) * (in / out);

	switch (p->coordinates) {
	case NNA_COORD_ASYMMETRIC:
		return scale ? i / scale : i * (in / out);
	case NNA_COORD_ALIGN_CORNERS:
		if (out == 1)
			return 0;
		return scale ? i * (in - 1) / (out - 1) : i * ((in - 1) / (out - 1));
	case NNA_COORD_PYTORCH_HALF_PIXEL:
		return out == 1 ? 0 : centre - 0.5f;
	case NNA_COORD_HALF_PIXEL_SYMMETRIC:
		return (scale ? in / 2 * (1 - out / (scale * in)) : 0) + centre - 0.5f;
	case NNA_COORD_PIXEL_CENTRE:
		return centre;
	default:
		return centre - 0.5f;
	}
}

static bool steps_in_fixed_point(const struct nna_resize_params *p, const struct nna_tensor_desc *x,
				 const struct nna_tensor_desc *y)
{
	for (int32_t d = 0; d < x->rank - 2; d++)
		if (p->scale[d])
			return false;
	return p->kind == NNA_RESIZE_LINEAR && p->coordinates <= NNA_COORD_ALIGN_CORNERS &&
	       (x->type == NNA_I8 || x->type == NNA_I16) && nna_desc_same_encoding(x, y);
}

static double fixed_point_coordinate(enum nna_coordinates mode, int64_t i, int64_t in, int64_t out)
{
	int64_t corner = mode == NNA_COORD_ALIGN_CORNERS && out > 1;
	int64_t step = (ONE * (in - corner) + (out - corner) / 2) / (out - corner);
	int64_t start = mode == NNA_COORD_HALF_PIXEL ? step / 2 - ONE / 2 : 0;

	return (double)(start + i * step) / ONE;
}

static double nearest(enum nna_rounding rounding, double at)
{
	switch (rounding) {
	case NNA_ROUND_CEIL:
		return ceil(at);
	case NNA_ROUND_HALF_UP:
		return floor(at + 0.5);
	case NNA_ROUND_HALF_DOWN:
		return ceil(at - 0.5);
	default:
		return floor(at);
	}
}

struct resize_tap ref_resize_tap(const struct nna_resize_params *p, const struct nna_tensor_desc *x,
				 const struct nna_tensor_desc *y, int32_t d, int32_t i)
{
	int32_t in = x->shape[1 + d], out = p->size[d];
	double at = steps_in_fixed_point(p, x, y) ?
			    fixed_point_coordinate(p->coordinates, i, in, out) :
			    coordinate(p, d, (float)i, (float)in, (float)out);
	double first;

	if (p->kind == NNA_RESIZE_NEAREST)
		at = nearest(p->rounding, at);
	at = CLAMP(at, -1, in);
	first = CLAMP(floor(at), 0, in - 1);
	return (struct resize_tap){ (uint32_t)first, (uint32_t)CLAMP(ceil(at), 0, in - 1),
				    (float)(at - first) };
}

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
			term *= (int64_t)(corner_weight(n, corner, d) * ONE);
		sum += term;
	}
	return fixed_shift(sum, -FRACTION_BITS * n->spatial, 32);
}

enum nna_status ref_resize(const struct job *job)
{
	const struct nna_resize_params *p = &job->params->resize;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	struct tensor stored = ref_array(x.type, x.data, x.count);
	const struct nna_tensor_desc *in = &nna_layer_input(job->network, job->layer, 0)->desc;
	const struct nna_tensor_desc *out = &nna_layer_output(job->network, job->layer, 0)->desc;
	bool fixed_point = steps_in_fixed_point(p, in, out);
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
