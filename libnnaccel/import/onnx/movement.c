// SPDX-License-Identifier: MIT
/* Operators that reshape, cut, join, repeat and pad. */
#include <inttypes.h>

#include "operators.h"

struct onnx_tensor *onnx_slice(struct onnx *o, struct onnx_tensor *x, int32_t axis, int64_t start,
			       int64_t count)
{
	int32_t stored = onnx_stored_axis(x->order, axis);

	return onnx_wrap(o, lower_slice(o->l, onnx_stored(o, x), stored, start, count), x->order);
}

struct onnx_tensor *onnx_concat(struct onnx *o, struct onnx_tensor *const *tensors, uint32_t count,
				int32_t axis)
{
	uint32_t *values = onnx_new(o, uint32_t, count), used = 0;
	struct onnx_tensor **parts = onnx_new(o, struct onnx_tensor *, count);
	struct onnx_order order;

	/* Exporters leave empty operands of any shape, which other runtimes pass over. */
	for (uint32_t i = 0; parts && i < count; i++)
		if (nna_desc_elements(&tensors[i]->desc))
			parts[used++] = tensors[i];
	if (!used && parts)
		for (; used < count; used++)
			parts[used] = tensors[used];
	for (uint32_t i = 0; i < used; i++)
		if (parts[i]->desc.rank != parts[0]->desc.rank)
			lower_fail(o->l, NNA_INVALID, "its inputs differ in rank");
	if (o->l->status)
		return o->nothing;
	if (used == 1)
		return parts[0];
	order = onnx_align(o, parts, used, values);
	return onnx_wrap(o,
			 lower_concat(o->l, values, used, onnx_stored_axis(order, axis), o->result),
			 order);
}

struct onnx_tensor *onnx_join(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b,
			      int32_t axis)
{
	return onnx_concat(o, (struct onnx_tensor *[]){ a, b }, 2, axis);
}

struct onnx_tensor *onnx_broadcast(struct onnx *o, struct onnx_tensor *x, int32_t rank,
				   const int64_t *shape)
{
	int64_t stored[NNA_MAX_RANK];

	x = onnx_raise(o, x, rank);
	if (!onnx_require(o, x->desc.rank == rank, "rank %d does not broadcast to rank %d",
			  x->desc.rank, rank))
		return o->nothing;
	for (int32_t d = 0; d < rank; d++)
		stored[d] = shape[x->order.axis[d]];
	return onnx_wrap(o, lower_broadcast(o->l, onnx_stored(o, x), rank, stored), x->order);
}

struct onnx_tensor *onnx_broadcast_like(struct onnx *o, struct onnx_tensor *x,
					const struct onnx_tensor *like)
{
	int64_t shape[NNA_MAX_RANK];

	for (int32_t d = 0; d < like->desc.rank; d++)
		shape[d] = like->desc.shape[d];
	return onnx_broadcast(o, x, like->desc.rank, shape);
}

struct onnx_tensor *onnx_fit(struct onnx *o, struct onnx_tensor *x, int32_t axis, int64_t size)
{
	struct nna_params params = { 0 };

	if (size <= x->desc.shape[axis])
		return onnx_slice(o, x, axis, 0, size);
	params.pad.after[onnx_stored_axis(x->order, axis)] =
		lower_narrow(o->l, size - x->desc.shape[axis]);
	return onnx_apply(o, NNA_OP_PAD, &params, x, x->order);
}

static struct onnx_tensor *reshape(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int64_t shape[NNA_MAX_RANK];
	int32_t rank = onnx_int_operand(o, "shape", 1, shape, NNA_MAX_RANK);

	for (int32_t d = 0; d < MIN(rank, x->desc.rank) && !onnx_int(o, "allowzero", 0); d++)
		shape[d] = shape[d] ?: x->desc.shape[d];
	return onnx_reshape(o, x, rank, shape);
}

static struct onnx_tensor *flatten(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int32_t rank = x->desc.rank;
	int32_t axis = onnx_int(o, "axis", 1) == rank ? rank : onnx_axis(o, 1, rank);

	return onnx_reshape_to(o, x, onnx_product(x, 0, axis), onnx_product(x, axis, rank));
}

static struct onnx_tensor *squeeze(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int64_t axes[NNA_MAX_RANK];
	int32_t count = onnx_int_operand(o, "axes", 1, axes, NNA_MAX_RANK);
	uint32_t mask = onnx_axis_mask(o, axes, count, x->desc.rank);

	for (int32_t d = 0; d < x->desc.rank && !count; d++)
		mask |= (uint32_t)(x->desc.shape[d] == 1) << d;
	return onnx_squeeze(o, x, mask);
}

static struct onnx_tensor *unsqueeze(struct onnx *o)
{
	int64_t axes[NNA_MAX_RANK];
	int32_t count = onnx_int_operand(o, "axes", 1, axes, NNA_MAX_RANK);
	uint32_t mask = onnx_axis_mask(o, axes, count, o->in[0]->desc.rank + count);

	if (!onnx_require(o, __builtin_popcount(mask) == count, "it repeats an axis"))
		return NULL;
	return onnx_unsqueeze(o, o->in[0], mask);
}

static struct onnx_tensor *transpose(struct onnx *o)
{
	int32_t rank = o->in[0]->desc.rank, count;
	struct onnx_order perm = ONNX_AS_IS;
	int64_t axes[NNA_MAX_RANK];

	for (int32_t d = 0; d < rank; d++)
		axes[d] = rank - 1 - d;
	count = onnx_ints(o, "perm", axes, NNA_MAX_RANK) ?: rank;
	if (!onnx_require(o, count == rank && onnx_axis_mask(o, axes, rank, rank) + 1 == 1u << rank,
			  "its permutation does not suit rank %d", rank))
		return NULL;
	for (int32_t d = 0; d < rank; d++)
		perm.axis[d] = (uint8_t)lower_axis(o->l, axes[d], rank);
	return onnx_transpose(o, o->in[0], perm);
}

/* @variant is 1 for SpaceToDepth. */
static struct onnx_tensor *trade_depth(struct onnx *o)
{
	bool channels_outer = onnx_choice(o, "mode", "DCR", "CRD");
	int64_t b = onnx_int(o, "blocksize", 0);
	struct onnx_tensor *x = o->in[0];
	const int32_t *s = x->desc.shape;
	int64_t c = s[1], h = s[2], w = s[3];

	if (!onnx_require(o, x->desc.rank == 4 && b > 0 && b <= INT16_MAX,
			  "blocks of %" PRId64 " do not suit %s", b, nna_desc_text(&x->desc).text))
		return NULL;
	if (o->variant) {
		x = onnx_reshape_to(o, x, s[0], c, h / b, b, w / b, b);
		x = channels_outer ? onnx_permute(o, x, 0, 1, 3, 5, 2, 4) :
				     onnx_permute(o, x, 0, 3, 5, 1, 2, 4);
		return onnx_reshape_to(o, x, s[0], c * b * b, h / b, w / b);
	}
	c /= b * b;
	if (channels_outer)
		x = onnx_permute(o, onnx_reshape_to(o, x, s[0], c, b, b, h, w), 0, 1, 4, 2, 5, 3);
	else
		x = onnx_permute(o, onnx_reshape_to(o, x, s[0], b, b, c, h, w), 0, 3, 4, 1, 5, 2);
	return onnx_reshape_to(o, x, s[0], c, h * b, w * b);
}

static struct onnx_tensor *concat(struct onnx *o)
{
	/* QLinearConcat has moved its operands to the front. */
	uint32_t count = 1;

	while (count < o->node->input_count && o->in[count])
		count++;
	return onnx_concat(o, o->in, count, onnx_axis(o, 1, o->in[0]->desc.rank));
}

static struct onnx_tensor *split(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0];
	int32_t count = (int32_t)o->node->output_count, axis = onnx_axis(o, 0, x->desc.rank), given;
	int64_t *sizes = onnx_new(o, int64_t, count), total = x->desc.shape[axis], start = 0;

	if (!onnx_require(o, count, "it has no outputs"))
		return NULL;
	given = onnx_int_operand(o, "split", 1, sizes, count);
	if (!onnx_require(o, !given || given == count, "it has %d sizes for %d outputs", given,
			  count))
		return NULL;
	for (int32_t i = 0; i < count; start += sizes[i++]) {
		if (!given)
			sizes[i] = MIN(howmany(total, count), total - start);
		onnx_yield(o, (uint32_t)i, onnx_slice(o, x, axis, start, sizes[i]));
		if (o->l->status)
			return NULL;
	}
	return onnx_require(o, start == total, "its parts do not add up") ? o->out[0] : NULL;
}

static void slice_axis(struct onnx *o, struct nna_copy_params *view, int32_t axis, int64_t start,
		       int64_t end, int64_t step)
{
	int64_t size = view->shape[axis], back = step < 0, span;

	if (!onnx_require(o, step, "its step is 0"))
		return;
	step = CLAMP(step, -size - 1, size + 1);
	start = CLAMP(start < 0 ? start + size : start, 0, size - back);
	end = CLAMP(end < 0 ? end + size : end, -back, size - back);
	span = back ? start - end : end - start;
	lower_view_slice(o->l, view, axis, start, howmany(MAX(span, 0), llabs(step)), step);
}

static struct onnx_tensor *slice(struct onnx *o)
{
	int64_t starts[NNA_MAX_RANK], ends[NNA_MAX_RANK], axes[NNA_MAX_RANK], steps[NNA_MAX_RANK];
	int32_t count = onnx_int_operand(o, "starts", 1, starts, NNA_MAX_RANK);
	struct onnx_tensor *x = o->in[0];
	uint32_t value = onnx_stored(o, x);
	struct nna_copy_params view = lower_view(o->l, value);

	for (int32_t i = 0; i < count; i++) {
		axes[i] = i;
		steps[i] = 1;
	}
	onnx_int_operand(o, "axes", 3, axes, count);
	onnx_int_operand(o, "steps", 4, steps, count);
	if (!onnx_require(o, onnx_int_operand(o, "ends", 2, ends, count) == count,
			  "it has fewer ends than starts"))
		return NULL;
	for (int32_t i = 0; i < count; i++) {
		int32_t axis = onnx_stored_axis(x->order, lower_axis(o->l, axes[i], x->desc.rank));

		slice_axis(o, &view, axis, starts[i], ends[i], steps[i]);
	}
	return onnx_wrap(o, lower_copy(o->l, value, &view), x->order);
}

static struct onnx_tensor *expand(struct onnx *o)
{
	int64_t given[NNA_MAX_RANK], shape[NNA_MAX_RANK];
	int32_t count = onnx_int_operand(o, "shape", 1, given, NNA_MAX_RANK);
	struct onnx_tensor *x = onnx_raise(o, o->in[0], count);
	int32_t rank = x->desc.rank;

	for (int32_t d = 0, i = count - rank; d < rank; d++, i++)
		shape[d] = i < 0 || given[i] == 1 ? x->desc.shape[d] : given[i];
	return onnx_broadcast(o, x, rank, shape);
}

static struct onnx_tensor *tile(struct onnx *o)
{
	int64_t repeats[NNA_MAX_RANK], stored[NNA_MAX_RANK];
	struct onnx_tensor *x = o->in[0];

	if (!onnx_require(o,
			  onnx_int_operand(o, "repeats", 1, repeats, NNA_MAX_RANK) == x->desc.rank,
			  "it needs %d repeats", x->desc.rank))
		return NULL;
	for (int32_t d = 0; d < x->desc.rank; d++)
		stored[d] = repeats[x->order.axis[d]];
	return onnx_wrap(o, lower_tile(o->l, onnx_stored(o, x), stored), x->order);
}

/* The value to pad with, or NULL for a real 0. */
static struct onnx_tensor *pad_value(struct onnx *o)
{
	struct onnx_tensor *value = o->in[2];
	float number = onnx_float(o, "value", 0);

	if (!value)
		return number ? onnx_scalar(o, number, o->in[0]) : NULL;
	return onnx_is_constant(o, value) && !onnx_number(o, 2, "value", 0) ? NULL : value;
}

static struct onnx_tensor *pad(struct onnx *o)
{
	static const enum nna_pad_kind kinds[] = { NNA_PAD_CONSTANT, NNA_PAD_REFLECT, NNA_PAD_EDGE,
						   NNA_PAD_WRAP };
	int64_t pads[2 * NNA_MAX_RANK], axes[NNA_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	struct onnx_tensor *x = o->in[0], *value = pad_value(o);
	int32_t count = onnx_int_operand(o, "axes", 3, axes, NNA_MAX_RANK) ?: x->desc.rank;
	struct nna_params params = { 0 };
	bool grows = false;
	uint32_t inputs[2];

	params.pad.kind = kinds[onnx_choice(o, "mode", "constant", "reflect", "edge", "wrap")];
	if (!onnx_require(o, onnx_int_operand(o, "pads", 1, pads, 2 * NNA_MAX_RANK) == 2 * count,
			  "it needs %d pads", 2 * count))
		return NULL;
	if (value || !onnx_is_float(x))
		x = onnx_plain(o, x);
	for (int32_t i = 0; i < count; i++) {
		int32_t axis = lower_axis(o->l, axes[i], x->desc.rank);
		int64_t before = lower_narrow(o->l, pads[i]);
		int64_t after = lower_narrow(o->l, pads[count + i]), size = x->desc.shape[axis];

		/* A negative pad cuts, and past the other end it cuts the padding there. */
		if (before < -size || after < -size) {
			after += before + size;
			before = -size;
		}
		grows |= before > 0 || after > 0;
		x = onnx_slice(o, x, axis, MAX(-before, 0), size + MIN(before, 0) + MIN(after, 0));
		params.pad.before[onnx_stored_axis(x->order, axis)] = (int32_t)MAX(before, 0);
		params.pad.after[onnx_stored_axis(x->order, axis)] =
			lower_narrow(o->l, MAX(after, 0));
	}
	if (!grows)
		return x;
	inputs[0] = onnx_stored(o, x);
	inputs[1] = onnx_value(o, value);
	return onnx_wrap(o, lower_inputs(o->l, NNA_OP_PAD, &params, NULL, inputs, 2), x->order);
}

static struct onnx_tensor *trilu(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *k, *diagonals, *kept;
	int32_t rank = x->desc.rank;

	if (!onnx_require(o, rank >= 2, "its input is not a matrix"))
		return NULL;
	diagonals = onnx_diagonals(o, x->desc.shape[rank - 2], x->desc.shape[rank - 1]);
	k = o->in[1] ? onnx_reshape(o, o->in[1], 0, NULL) : onnx_scalar(o, 0, diagonals);
	if (onnx_int(o, "upper", 1))
		kept = onnx_binary(o, NNA_BINARY_LESS_EQUAL, k, diagonals);
	else
		kept = onnx_binary(o, NNA_BINARY_LESS_EQUAL, diagonals, k);
	return onnx_select(o, kept, x, onnx_scalar(o, 0, x));
}

const struct onnx_operator onnx_movement_operators[] = {
	{ "Concat", concat, 1, ONNX_MOVES | ONNX_QUANTIZES | ONNX_VARIADIC, 0 },
	{ "DepthToSpace", trade_depth, 1, ONNX_MOVES, 0 },
	{ "Expand", expand, 2, ONNX_MOVES, 0 },
	{ "Flatten", flatten, 1, ONNX_MOVES, 0 },
	{ "Pad", pad, 1, ONNX_MOVES, 0 },
	{ "Reshape", reshape, 2, ONNX_MOVES, 0 },
	{ "Slice", slice, 1, ONNX_MOVES, 0 },
	{ "SpaceToDepth", trade_depth, 1, ONNX_MOVES, 1 },
	{ "Split", split, 1, ONNX_MOVES, 0 },
	{ "Squeeze", squeeze, 1, ONNX_MOVES, 0 },
	{ "Tile", tile, 2, ONNX_MOVES, 0 },
	{ "Transpose", transpose, 1, ONNX_MOVES, 0 },
	{ "Trilu", trilu, 1, 0, 0 },
	{ "Unsqueeze", unsqueeze, 1, ONNX_MOVES, 0 },
	{ 0 },
};
