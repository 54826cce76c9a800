// SPDX-License-Identifier: MIT
/*
 * Resize and Upsample. Nearest and linear resizing of an image is one layer. Any other form goes
 * axis by axis, as a gather of each output's taps and their weighted sum.
 */
#include <math.h>

#include "operators.h"

/* Each is also the radius of its filter. */
enum mode {
	NEAREST,
	LINEAR,
	CUBIC
};

#define CROP_AND_RESIZE (NNA_COORD_PIXEL_CENTRE + 1)

/* @scale is the output's size over the input's, before it was rounded to @out. */
struct axis {
	int64_t in, out;
	double scale, roi_start, roi_end;
};

struct resize {
	enum mode mode;
	int coordinates; /* an enum nna_coordinates, or CROP_AND_RESIZE */
	enum nna_rounding rounding;
	bool antialias, old;
	uint32_t resized; /* a mask of the axes that change */
	struct axis axes[NNA_MAX_RANK];
};

static void read_modes(struct onnx *o, struct resize *r)
{
	static const enum mode modes[] = { NEAREST, LINEAR, CUBIC, LINEAR };
	static const int coordinates[] = {
		NNA_COORD_HALF_PIXEL,
		NNA_COORD_ASYMMETRIC,
		NNA_COORD_ALIGN_CORNERS,
		NNA_COORD_PYTORCH_HALF_PIXEL,
		NNA_COORD_HALF_PIXEL_SYMMETRIC,
		NNA_COORD_PIXEL_CENTRE,
		CROP_AND_RESIZE,
	};
	static const enum nna_rounding roundings[] = { NNA_ROUND_HALF_DOWN, NNA_ROUND_HALF_UP,
						       NNA_ROUND_FLOOR, NNA_ROUND_CEIL };

	r->old = o->variant || o->opset < 11;
	r->mode = modes[onnx_choice(o, "mode", "nearest", "linear", "cubic", "bilinear")];
	r->coordinates = coordinates[onnx_choice(o, "coordinate_transformation_mode", "half_pixel",
						 "asymmetric", "align_corners",
						 "pytorch_half_pixel", "half_pixel_symmetric",
						 "tf_half_pixel_for_nn", "tf_crop_and_resize")];
	r->rounding = roundings[onnx_choice(o, "nearest_mode", "round_prefer_floor",
					    "round_prefer_ceil", "floor", "ceil")];
	r->antialias = r->mode != NEAREST && onnx_int(o, "antialias", 0);
	if (r->old) {
		r->coordinates = NNA_COORD_ASYMMETRIC;
		r->rounding = NNA_ROUND_FLOOR;
	}
}

/* NULL if the input is absent or empty. */
static const float *float_input(struct onnx *o, uint32_t index, const char *what, int32_t count)
{
	struct onnx_tensor *t = o->in[index];

	if (!t || !nna_desc_elements(&t->desc) ||
	    !onnx_require(o, nna_desc_elements(&t->desc) == (size_t)count, "it needs %d %s", count,
			  what))
		return NULL;
	return onnx_read_floats(o, t, what);
}

static void set_scale(struct onnx *o, struct axis *a, double scale, double out)
{
	if (!onnx_require(o, scale > 0 && out >= 1 && out <= INT32_MAX,
			  "it resizes %g elements to %g", (double)a->in, out))
		return;
	a->scale = scale;
	a->out = (int64_t)out;
}

static void read_sizes(struct onnx *o, struct axis *const *axes, int32_t count)
{
	int policy =
		onnx_choice(o, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
	double common = policy == 1 ? INFINITY : 0;
	int64_t sizes[NNA_MAX_RANK];

	if (!onnx_require(o, onnx_int_operand(o, "sizes", 3, sizes, count) == count,
			  "it needs %d scales or sizes", count))
		return;
	for (int32_t i = 0; i < count; i++) {
		double scale = (double)sizes[i] / (double)axes[i]->in;

		set_scale(o, axes[i], scale, (double)sizes[i]);
		common = policy == 1 ? fmin(common, scale) : fmax(common, scale);
	}
	for (int32_t i = 0; i < count && policy; i++)
		set_scale(o, axes[i], common, floor(common * (double)axes[i]->in + 0.5));
}

static void read_axes(struct onnx *o, struct resize *r, const struct nna_tensor_desc *x)
{
	int64_t given[NNA_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	int32_t count = onnx_ints(o, "axes", given, NNA_MAX_RANK) ?: x->rank;
	const float *scales = float_input(o, r->old ? 1 : 2, "scales", count), *roi = NULL;
	struct axis *axes[NNA_MAX_RANK];
	float attribute[NNA_MAX_RANK];

	for (int32_t d = 0; d < x->rank; d++)
		r->axes[d] = (struct axis){ x->shape[d], x->shape[d], 1, 0, 1 };
	if (onnx_floats(o, "scales", attribute, NNA_MAX_RANK) == count)
		scales = attribute;
	if (r->coordinates == CROP_AND_RESIZE)
		roi = float_input(o, 1, "bounds", 2 * count);
	for (int32_t i = 0; i < count; i++) {
		axes[i] = &r->axes[lower_axis(o->l, given[i], x->rank)];
		if (scales)
			set_scale(o, axes[i], scales[i], floorf(scales[i] * (float)axes[i]->in));
		if (roi) {
			axes[i]->roi_start = roi[i];
			axes[i]->roi_end = roi[count + i];
		}
	}
	if (!scales)
		read_sizes(o, axes, count);
	for (int32_t d = 0; d < x->rank; d++)
		if (r->axes[d].scale != 1 || r->axes[d].roi_start != 0 || r->axes[d].roi_end != 1)
			r->resized |= 1u << d;
}

static bool shrinks(const struct resize *r)
{
	for (int32_t d = 0; d < NNA_MAX_RANK; d++)
		if (r->resized >> d & 1 && r->axes[d].scale < 1)
			return true;
	return false;
}

/* Whether RESIZE can do it with the dimensions in @order. */
static bool is_one_layer(const struct resize *r, int32_t rank, struct onnx_order order)
{
	return rank >= 3 && rank <= 2 + NNA_MAX_SPATIAL && r->mode != CUBIC &&
	       r->coordinates != CROP_AND_RESIZE &&
	       !((r->antialias || (r->old && r->mode == NEAREST)) && shrinks(r)) &&
	       !(onnx_stored_axes(order, r->resized) & (1u | 1u << (rank - 1)));
}

static struct onnx_tensor *resize_image(struct onnx *o, const struct resize *r,
					struct onnx_tensor *x, struct onnx_order order)
{
	struct nna_params params = { 0 };

	params.resize.kind = r->mode == LINEAR ? NNA_RESIZE_LINEAR : NNA_RESIZE_NEAREST;
	params.resize.coordinates = r->coordinates;
	params.resize.rounding = r->rounding;
	for (int32_t d = 0; d < x->desc.rank - 2; d++) {
		const struct axis *a = &r->axes[order.axis[1 + d]];

		params.resize.size[d] = (int32_t)a->out;
		params.resize.scale[d] = (float)a->scale;
	}
	return onnx_apply(o, NNA_OP_RESIZE, &params, x, order);
}

static double source_of(const struct resize *r, const struct axis *a, double i)
{
	double in = (double)a->in, out = (double)a->out, centred = (i + 0.5) / a->scale - 0.5;

	switch (r->coordinates) {
	case NNA_COORD_ASYMMETRIC:
		return i / a->scale;
	case NNA_COORD_ALIGN_CORNERS:
		return out > 1 ? i * (in - 1) / (out - 1) : 0;
	case NNA_COORD_PYTORCH_HALF_PIXEL:
		return out > 1 ? centred : 0;
	case NNA_COORD_HALF_PIXEL_SYMMETRIC:
		return centred + (in - out / a->scale) / 2;
	case NNA_COORD_PIXEL_CENTRE:
		return centred + 0.5;
	case CROP_AND_RESIZE:
		return (in - 1) * (a->roi_start +
				   (a->roi_end - a->roi_start) * (out > 1 ? i / (out - 1) : 0.5));
	default:
		return centred;
	}
}

static double nearest(const struct resize *r, const struct axis *a, double x)
{
	/* In float, a coordinate that is meant to be whole or half is so. */
	x = (float)x;
	switch (r->old && a->scale < 1 ? NNA_ROUND_CEIL : r->rounding) {
	case NNA_ROUND_FLOOR:
		return floor(x);
	case NNA_ROUND_CEIL:
		return ceil(x);
	case NNA_ROUND_HALF_UP:
		return floor(x + 0.5);
	default:
		return ceil(x - 0.5);
	}
}

static double tap_weight(enum mode mode, double distance, double a)
{
	if (mode != CUBIC)
		return mode == LINEAR ? fmax(1 - distance, 0) : 1;
	if (distance <= 1)
		return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
	return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/* For each output along an axis: @count inputs, their weights, and whether it is in the image. */
struct taps {
	int32_t count;
	double stretch; /* of the filter, to keep a smaller image from aliasing */
	int32_t *index;
	float *weight;
	uint8_t *inside;
};

static void fill_taps(const struct onnx *o, const struct resize *r, const struct axis *a,
		      const struct taps *taps)
{
	double cubic = onnx_float(o, "cubic_coeff_a", -0.75f), last = (double)a->in - 1;
	bool exclude = r->mode != NEAREST && onnx_int(o, "exclude_outside", 0);

	for (int64_t i = 0; i < a->out; i++) {
		double x = source_of(r, a, (double)i), sum = 0;
		double first = r->mode == NEAREST ? nearest(r, a, x) :
						    floor(x) + 1 - taps->count / 2.0;
		float *weight = taps->weight + i * taps->count;

		taps->inside[i] = x >= 0 && x <= last;
		for (int32_t k = 0; k < taps->count; k++) {
			double at = first + k, held = fmin(fmax(at, 0), last);
			double w = tap_weight(r->mode, fabs(at - x) / taps->stretch, cubic);

			taps->index[i * taps->count + k] = (int32_t)held;
			weight[k] = exclude && at != held ? 0 : (float)w;
			sum += weight[k];
		}
		for (int32_t k = 0; k < taps->count && sum; k++)
			weight[k] = (float)(weight[k] / sum);
	}
}

/* Also narrows @inside, which starts as NULL, to where a crop is in the image along this axis. */
static struct onnx_tensor *resize_axis(struct onnx *o, const struct resize *r,
				       struct onnx_tensor *x, int32_t axis,
				       struct onnx_tensor **inside)
{
	const struct axis *a = &r->axes[axis];
	struct taps taps = { .stretch = r->antialias ? fmax(1 / a->scale, 1) : 1 };
	struct nna_tensor_desc index = { NNA_I32, 2, { (int32_t)a->out }, { 0 } }, weight, mask;
	int32_t rank = x->desc.rank;
	struct onnx_tensor *t;

	taps.count = lower_narrow(o->l, 2 * (int64_t)ceil(taps.stretch * r->mode)) ?: 1;
	index.shape[1] = taps.count;
	weight = index;
	weight.type = NNA_F32;
	mask = (struct nna_tensor_desc){ NNA_BOOL, 1, { index.shape[0] }, { 0 } };
	taps.index = onnx_alloc_constant(o, &index);
	taps.weight = onnx_alloc_constant(o, &weight);
	taps.inside = onnx_alloc_constant(o, &mask);
	if (o->l->status)
		return o->nothing;
	fill_taps(o, r, a, &taps);
	if (r->coordinates == CROP_AND_RESIZE) {
		t = onnx_along(o, onnx_wrap_data(o, &mask, taps.inside), axis, rank);
		*inside = *inside ? onnx_binary(o, NNA_BINARY_AND, *inside, t) : t;
	}
	x = onnx_gather(o, x, onnx_wrap_data(o, &index, taps.index), axis);
	if (r->mode != NEAREST) {
		t = onnx_unsqueeze(o, onnx_wrap_data(o, &weight, taps.weight),
				   (1u << (rank + 1 - axis)) - 4);
		x = onnx_reduce(o, NNA_REDUCE_SUM, onnx_binary(o, NNA_BINARY_MUL, x, t),
				2u << axis);
	}
	return onnx_squeeze(o, x, 2u << axis);
}

/* The specification divides by the unrounded size here, and ONNX Runtime by the rounded one. */
static bool is_disputed(const struct resize *r)
{
	for (int32_t d = 0; d < NNA_MAX_RANK; d++) {
		const struct axis *a = &r->axes[d];

		if (fabs(a->scale * (double)a->in - (double)a->out) > 1e-6 * (double)a->out)
			return r->coordinates == NNA_COORD_ALIGN_CORNERS;
	}
	return false;
}

/* @variant is 1 for Upsample. */
static struct onnx_tensor *resize(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *inside = NULL;
	struct onnx_order image = onnx_channels_last(x->desc.rank);
	int32_t rank = x->desc.rank;
	struct resize r = { 0 };

	read_modes(o, &r);
	read_axes(o, &r, &x->desc);
	if (!onnx_support(o, !is_disputed(&r),
			  "it aligns corners with a scale that gives no whole size") ||
	    !r.resized)
		return x;
	if (is_one_layer(&r, rank, image))
		return resize_image(o, &r, x, image);
	if (is_one_layer(&r, rank, x->order))
		return resize_image(o, &r, x, x->order);

	if (!onnx_support(o, r.mode == NEAREST || onnx_is_float(x), "it filters integers"))
		return NULL;
	x = onnx_plain(o, x);
	for (int32_t axis = 0; axis < rank; axis++)
		if (r.resized >> axis & 1)
			x = resize_axis(o, &r, x, axis, &inside);
	if (inside)
		x = onnx_select(o, inside, x,
				onnx_scalar(o, onnx_float(o, "extrapolation_value", 0), x));
	return x;
}

const struct onnx_operator onnx_resize_operators[] = {
	{ "Resize", resize, 1, ONNX_QUANTIZES, 0 },
	{ "Upsample", resize, 1, ONNX_QUANTIZES, 1 },
	{ 0 },
};
