// SPDX-License-Identifier: MIT
/* The coordinates of resizing. Plugins link this file too, so it needs nothing else of ref. */
#include <math.h>

#include "backend/ref/resize.h"
#include "base.h"

#define ONE (1 << RESIZE_FRACTION_BITS)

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

bool ref_resizes_in_fixed_point(const struct nna_resize_params *p, const struct nna_tensor_desc *x,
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
	double at = ref_resizes_in_fixed_point(p, x, y) ?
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
