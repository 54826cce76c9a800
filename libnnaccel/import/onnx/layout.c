// SPDX-License-Identifier: MIT
/* Changes of shape that move no elements where they can help it. */
#include <inttypes.h>
#include <string.h>

#include "tensor.h"

struct onnx_order onnx_axes_last(struct onnx_order order, int32_t rank, uint32_t axes)
{
	struct onnx_order moved = ONNX_AS_IS;
	int32_t count = 0;

	for (uint32_t last = 0; last < 2; last++)
		for (int32_t d = 0; d < rank; d++)
			if ((axes >> order.axis[d] & 1) == last)
				moved.axis[count++] = order.axis[d];
	return moved;
}

struct onnx_order onnx_channels_last(int32_t rank)
{
	return onnx_axes_last(ONNX_AS_IS, rank, 1u << 1);
}

int32_t onnx_stored_axis(struct onnx_order order, int32_t axis)
{
	int32_t d = 0;

	while (d < NNA_MAX_RANK - 1 && order.axis[d] != axis)
		d++;
	return d;
}

uint32_t onnx_stored_axes(struct onnx_order order, uint32_t axes)
{
	uint32_t stored = 0;

	for (int32_t d = 0; d < NNA_MAX_RANK; d++)
		stored |= (axes >> order.axis[d] & 1) << d;
	return stored;
}

bool onnx_lies_in(const struct onnx_tensor *t, struct onnx_order order)
{
	int32_t previous = -1;

	for (int32_t d = 0; d < t->desc.rank && nna_desc_elements(&t->desc); d++) {
		int32_t position = onnx_stored_axis(t->order, order.axis[d]);

		if (t->desc.shape[order.axis[d]] == 1)
			continue;
		if (position < previous)
			return false;
		previous = position;
	}
	return true;
}

struct nna_tensor_desc onnx_desc_in(const struct onnx_tensor *t, struct onnx_order order)
{
	struct nna_tensor_desc desc = t->desc;

	for (int32_t d = 0; d < desc.rank; d++)
		desc.shape[d] = t->desc.shape[order.axis[d]];
	if (desc.quant.count > 1)
		desc.quant.axis = onnx_stored_axis(order, desc.quant.axis);
	return desc;
}

void onnx_strides(const struct onnx_tensor *t, int64_t *strides)
{
	int64_t stride = nna_desc_elements(&t->desc) ? 1 : 0;

	for (int32_t d = t->desc.rank - 1; d >= 0; d--) {
		strides[t->order.axis[d]] = stride;
		stride *= t->desc.shape[t->order.axis[d]];
	}
}

struct onnx_tensor *onnx_transpose(struct onnx *o, struct onnx_tensor *t, struct onnx_order perm)
{
	struct onnx_tensor moved = *t;

	moved.desc = onnx_desc_in(t, perm);
	for (int32_t d = 0; d < t->desc.rank; d++)
		moved.order.axis[d] = (uint8_t)onnx_stored_axis(perm, t->order.axis[d]);
	return onnx_alias(o, &moved);
}

/* A factor of a new dimension that is evenly spaced in storage. */
struct piece {
	int32_t axis;
	int64_t size, stride;
};

/*
 * Cut the dimensions of @shape into pieces of @t's storage, in ONNX's order from the innermost
 * out. Returns how many, or -1 if their borders do not fall on whole factors.
 */
static int32_t cut_pieces(const struct onnx_tensor *t, const struct nna_tensor_desc *shape,
			  struct piece *pieces)
{
	int64_t strides[NNA_MAX_RANK] = { 0 }, run = 1, stride = 0;
	int32_t count = 0, from = t->desc.rank - 1;

	onnx_strides(t, strides);
	for (int32_t axis = shape->rank - 1; axis >= 0; axis--) {
		for (int64_t left = shape->shape[axis], size; left > 1; left /= size) {
			/* Take in the old dimensions that carry on at the same spacing. */
			for (; from >= 0; run *= t->desc.shape[from--]) {
				if (run == 1)
					stride = strides[from];
				else if (t->desc.shape[from] != 1 && strides[from] != run * stride)
					break;
			}
			size = MIN(left, run);
			if (count == NNA_MAX_RANK || MAX(left, run) % size)
				return -1;
			pieces[count++] = (struct piece){ axis, size, stride };
			run /= size;
			stride *= size;
		}
	}
	return count;
}

/* Give @t the order of these strides. Dimensions of 1 go where images usually have them. */
static void order_by_strides(struct onnx_tensor *t, const int64_t *strides)
{
	struct onnx_order image = onnx_channels_last(t->desc.rank);

	t->order = ONNX_AS_IS;
	for (int32_t d = 0; d < t->desc.rank; d++) {
		int32_t place = d;

		for (; place && strides[t->order.axis[place - 1]] < strides[d]; place--)
			t->order.axis[place] = t->order.axis[place - 1];
		t->order.axis[place] = (uint8_t)d;
	}
	if (onnx_lies_in(t, ONNX_AS_IS))
		t->order = ONNX_AS_IS;
	else if (onnx_lies_in(t, image))
		t->order = image;
}

/*
 * Whether a reshape that has to copy shuffles the channels of an image, or trades them for
 * pixels. Each dimension counts as being where its largest piece is.
 */
static bool stays_channels_last(const struct piece *pieces, int32_t count, int32_t rank)
{
	const struct piece *largest[NNA_MAX_RANK] = { 0 };

	for (const struct piece *p = pieces; p < pieces + count; p++) {
		if (p->axis == 1 && p->stride == 1)
			return true;
		if (!largest[p->axis] || p->size > largest[p->axis]->size)
			largest[p->axis] = p;
	}
	for (int32_t d = 0; d < rank && largest[1]; d++)
		if (largest[d] && largest[d]->stride < largest[1]->stride)
			return false;
	return largest[1] && rank > 3;
}

/* Copy @t so that the pieces of each of @result's dimensions lie together, in @result's order. */
static uint32_t join_pieces(struct onnx *o, const struct onnx_tensor *t,
			    const struct onnx_tensor *result, const struct piece *pieces,
			    int32_t count)
{
	struct onnx_tensor cut = *t;
	int64_t strides[NNA_MAX_RANK];

	cut.desc.rank = 0;
	for (int32_t d = 0; d < result->desc.rank; d++) {
		for (int32_t i = count - 1; i >= 0; i--) {
			if (pieces[i].axis != result->order.axis[d])
				continue;
			strides[cut.desc.rank] = pieces[i].stride;
			cut.desc.shape[cut.desc.rank++] = (int32_t)pieces[i].size;
		}
	}
	order_by_strides(&cut, strides);
	return onnx_value(o, onnx_alias(o, &cut));
}

struct onnx_tensor *onnx_reshape_like(struct onnx *o, struct onnx_tensor *t,
				      const struct nna_tensor_desc *like)
{
	struct piece pieces[NNA_MAX_RANK];
	struct onnx_tensor result = *t;
	int64_t strides[NNA_MAX_RANK];
	bool joins = false;
	int32_t count;

	if (nna_desc_same_shape(&t->desc, like))
		return t;
	if (t->desc.quant.count > 1)
		return onnx_reshape_like(o, onnx_plain(o, t), like);
	result.desc.rank = like->rank;
	memcpy(result.desc.shape, like->shape, sizeof(like->shape));
	result.order = ONNX_AS_IS;
	if (!o->l->status)
		o->l->status = nna_desc_check(&result.desc);
	if (o->l->status ||
	    !onnx_require(o, nna_desc_elements(&t->desc) == nna_desc_elements(like),
			  "%s cannot be reshaped to %s", nna_desc_text(&t->desc).text,
			  nna_desc_text(&result.desc).text))
		return o->nothing;
	if (onnx_lies_in(t, ONNX_AS_IS))
		return onnx_alias(o, &result);

	count = cut_pieces(t, like, pieces);
	for (int32_t d = 0; d < like->rank; d++)
		strides[d] = INT64_MAX;
	for (int32_t i = 0; i < count; i++) {
		joins |= strides[pieces[i].axis] != INT64_MAX;
		strides[pieces[i].axis] = pieces[i].stride;
	}
	if (count >= 0 && !joins) {
		order_by_strides(&result, strides);
		return onnx_alias(o, &result);
	}
	if (joins && stays_channels_last(pieces, count, like->rank))
		result.order = onnx_channels_last(like->rank);
	result.value = joins ? join_pieces(o, t, &result, pieces, count) : onnx_value(o, t);
	result.data = NULL;
	result.copies = NULL;
	return onnx_alias(o, &result);
}

struct onnx_tensor *onnx_reshape(struct onnx *o, struct onnx_tensor *t, int32_t rank,
				 const int64_t *shape)
{
	struct onnx_tensor like = { .desc.rank = rank };
	int32_t free_axis = -1;
	int64_t known;

	if (!onnx_support(o, rank <= NNA_MAX_RANK, "rank %d is past the limit of %d", rank,
			  NNA_MAX_RANK))
		return o->nothing;
	for (int32_t d = 0; d < rank; d++) {
		if (shape[d] == -1 && free_axis < 0)
			free_axis = d;
		else if (!onnx_require(o, shape[d] >= 0, "a new dimension is %" PRId64, shape[d]))
			return o->nothing;
		like.desc.shape[d] = d == free_axis ? 1 : lower_narrow(o->l, shape[d]);
	}
	known = onnx_product(&like, 0, rank);
	if (free_axis >= 0 && known)
		like.desc.shape[free_axis] = (int32_t)(onnx_product(t, 0, t->desc.rank) / known);
	return onnx_reshape_like(o, t, &like.desc);
}

struct onnx_tensor *onnx_unsqueeze(struct onnx *o, struct onnx_tensor *t, uint32_t axes)
{
	int32_t rank = t->desc.rank + __builtin_popcount(axes);
	int64_t shape[NNA_MAX_RANK];

	for (int32_t d = 0, from = 0; d < MIN(rank, NNA_MAX_RANK); d++)
		shape[d] = axes >> d & 1 ? 1 : t->desc.shape[from++];
	return onnx_reshape(o, t, rank, shape);
}

struct onnx_tensor *onnx_squeeze(struct onnx *o, struct onnx_tensor *t, uint32_t axes)
{
	int64_t shape[NNA_MAX_RANK];
	int32_t rank = 0;

	for (int32_t d = 0; d < t->desc.rank; d++)
		if (!(axes >> d & 1))
			shape[rank++] = t->desc.shape[d];
	return onnx_reshape(o, t, rank, shape);
}

struct onnx_tensor *onnx_raise(struct onnx *o, struct onnx_tensor *t, int32_t rank)
{
	return rank > t->desc.rank ? onnx_unsqueeze(o, t, (1u << (rank - t->desc.rank)) - 1) : t;
}

struct onnx_tensor *onnx_along(struct onnx *o, struct onnx_tensor *t, int32_t axis, int32_t rank)
{
	int64_t shape[NNA_MAX_RANK];

	for (int32_t d = 0; d < MIN(rank, NNA_MAX_RANK); d++)
		shape[d] = d == axis ? -1 : 1;
	return onnx_reshape(o, t, rank, shape);
}

/* Constants are reordered for free. Among equals, a channels-last image keeps its order. */
static uint64_t claim_to_order(const struct onnx *o, const struct onnx_tensor *t)
{
	struct onnx_order image = onnx_channels_last(t->desc.rank);
	bool is_image = !memcmp(&t->order, &image, sizeof(image));

	return (uint64_t)!onnx_is_constant(o, t) << 48 |
	       (uint64_t)nna_desc_elements(&t->desc) << 2 | is_image << 1 |
	       onnx_lies_in(t, ONNX_AS_IS);
}

struct onnx_order onnx_align(struct onnx *o, struct onnx_tensor *const *tensors, uint32_t count,
			     uint32_t *values)
{
	struct onnx_tensor *best = tensors[0];
	struct onnx_order order;
	int32_t rank = 0;

	for (uint32_t i = 0; i < count; i++) {
		rank = MAX(rank, tensors[i]->desc.rank);
		if (claim_to_order(o, tensors[i]) > claim_to_order(o, best))
			best = tensors[i];
	}
	order = onnx_raise(o, best, rank)->order;
	for (uint32_t i = 0; i < count; i++)
		values[i] = onnx_value_in(o, onnx_raise(o, tensors[i], rank), order);
	return order;
}
