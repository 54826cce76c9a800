// SPDX-License-Identifier: MIT
/* Operators that move elements to places known in advance. */
#include <inttypes.h>

#include "lowering.h"

uint32_t tflite_identity(struct lower *l __maybe_unused, struct tflite_operator *op,
			 int kind __maybe_unused)
{
	return tflite_input(op, 0);
}

uint32_t tflite_reshape(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0), list = tflite_input(op, 1);
	const struct tflite_options *o = &op->options;
	int64_t shape[NNA_MAX_RANK];

	if (list != NNA_NONE && lower_desc(l, list).rank == 1)
		return lower_reshape64(l, x, lower_read_ints(l, list, "shape", shape, NNA_MAX_RANK),
				       shape);
	/* Old converters wrote a scalar's shape as [0]. */
	return lower_reshape(l, x, o->list_count == 1 && !o->list[0] ? 0 : o->list_count, o->list);
}

uint32_t tflite_squeeze(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	const struct tflite_options *o = &op->options;
	uint32_t x = tflite_input(op, 0), axes = 0;
	struct nna_tensor_desc in = lower_desc(l, x);

	if (o->list_count > NNA_MAX_RANK)
		return lower_fail(l, NNA_INVALID, "it lists %d axes", o->list_count);
	for (int32_t i = 0; i < o->list_count; i++)
		axes |= 1u << lower_axis(l, o->list[i], in.rank);
	for (int32_t d = 0; !o->list_count && d < in.rank; d++)
		axes |= (uint32_t)(in.shape[d] == 1) << d;
	return lower_squeeze(l, x, axes);
}

static uint32_t insert_axis(struct lower *l, uint32_t x, int64_t axis)
{
	return lower_unsqueeze(l, x, 1u << lower_axis(l, axis, lower_desc(l, x).rank + 1));
}

uint32_t tflite_expand_dims(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	return insert_axis(l, tflite_input(op, 0), lower_read_int(l, tflite_input(op, 1), "axis"));
}

uint32_t tflite_transpose(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	int32_t rank = lower_desc(l, x).rank, perm[NNA_MAX_RANK] = { 0 };
	int64_t list[NNA_MAX_RANK];

	tflite_read_list(l, tflite_input(op, 1), "permutation", list, rank);
	for (int32_t d = 0; d < rank; d++)
		perm[d] = lower_axis(l, list[d], rank);
	return lower_transpose(l, x, perm);
}

uint32_t tflite_pack(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t *parts = new_array(uint32_t, op->input_count), y;

	if (!parts)
		return lower_fail(l, NNA_NO_MEMORY, "out of memory");
	for (uint32_t i = 0; i < op->input_count; i++)
		parts[i] = insert_axis(l, op->inputs[i], op->options.axis);
	y = op->input_count == 1 ?
		    parts[0] :
		    lower_concat(l, parts, op->input_count, op->options.axis, op->declared);
	free(parts);
	return y;
}

uint32_t tflite_concat(struct lower *l, struct tflite_operator *op, int kind)
{
	if (op->options.activation)
		return lower_fail(l, NNA_UNSUPPORTED, "it has a fused activation");
	if (!lower_desc(l, tflite_input(op, 0)).rank)
		return tflite_pack(l, op, kind);
	return lower_concat(l, op->inputs, op->input_count, op->options.axis, op->declared);
}

uint32_t tflite_unpack(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc in = lower_desc(l, x);
	int32_t axis = lower_axis(l, op->options.axis, in.rank);

	if (!tflite_has_outputs(l, op, in.shape[axis]))
		return NNA_NONE;
	for (uint32_t i = 0; i < op->output_count; i++)
		op->outputs[i] = lower_squeeze(l, lower_slice(l, x, axis, i, 1), 1u << axis);
	return op->outputs[0];
}

uint32_t tflite_split(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 1);
	struct nna_tensor_desc in = lower_desc(l, x);
	int32_t axis = lower_axis(l, lower_read_int(l, tflite_input(op, 0), "axis"), in.rank);
	int64_t size = (int64_t)in.shape[axis] / op->output_count;

	if (size * op->output_count != in.shape[axis])
		return lower_fail(l, NNA_INVALID, "size %d does not split into %u equal parts",
				  in.shape[axis], op->output_count);
	for (uint32_t i = 0; i < op->output_count; i++)
		op->outputs[i] = lower_slice(l, x, axis, i * size, size);
	return op->outputs[0];
}

/* One size may be -1, for what the others leave. */
uint32_t tflite_split_v(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc in = lower_desc(l, x);
	int32_t axis = lower_axis(l, lower_read_int(l, tflite_input(op, 2), "axis"), in.rank);
	int64_t *sizes = new_array(int64_t, op->output_count), rest = in.shape[axis], start = 0;

	if (!sizes)
		return lower_fail(l, NNA_NO_MEMORY, "out of memory");
	tflite_read_list(l, tflite_input(op, 1), "sizes", sizes, lower_narrow(l, op->output_count));
	for (uint32_t i = 0; i < op->output_count; i++)
		rest -= sizes[i] == -1 ? 0 : lower_narrow(l, sizes[i]);
	for (uint32_t i = 0; i < op->output_count && !l->status; i++) {
		int64_t size = sizes[i] == -1 ? rest : sizes[i];

		op->outputs[i] = lower_slice(l, x, axis, start, size);
		start += size;
	}
	free(sizes);
	if (start != in.shape[axis])
		lower_fail(l, NNA_INVALID, "its sizes add up to %" PRId64 ", not %d", start,
			   in.shape[axis]);
	return op->outputs[0];
}

/* A start that only a run knows makes each axis that is cut a gather. */
static uint32_t moving_slice(struct lower *l, uint32_t x, uint32_t begin, const int64_t *size)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	enum nna_type type = tflite_ranked(l, begin, 1, "start").type;

	for (int32_t d = 0; d < in.rank; d++) {
		struct nna_params params = { 0 };
		uint32_t indices;

		if (size[d] == -1)
			return lower_fail(l, NNA_UNSUPPORTED, "its size depends on the input");
		if (size[d] == in.shape[d])
			continue;
		indices = lower_binary(l, NNA_BINARY_ADD, tflite_iota(l, size[d], type),
				       lower_slice(l, begin, 0, d, 1), NULL);
		params.gather.axis = d;
		x = lower_op(l, NNA_OP_GATHER, &params, NULL, x, indices);
	}
	return x;
}

uint32_t tflite_slice(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0), start = tflite_input(op, 1);
	struct nna_copy_params view = lower_view(l, x);
	int64_t begin[NNA_MAX_RANK], size[NNA_MAX_RANK];

	tflite_read_list(l, tflite_input(op, 2), "size", size, view.rank);
	if (start != NNA_NONE && !nna_graph_is_constant(l->graph, start))
		return moving_slice(l, x, start, size);
	tflite_read_list(l, start, "start", begin, view.rank);
	for (int32_t d = 0; d < view.rank; d++) {
		int64_t first = lower_narrow(l, begin[d]);

		lower_view_slice(l, &view, d, first,
				 size[d] == -1 ? view.shape[d] - first : size[d], 1);
	}
	return lower_copy(l, x, &view);
}

/* An index as Python bounds it: from the end if negative, then at most one step outside. */
static int64_t slice_bound(int64_t index, int64_t size, int64_t step)
{
	if (index < 0)
		index += size;
	return step > 0 ? CLAMP(index, 0, size) : CLAMP(index, -1, size - 1);
}

/* Apply entry @i of a strided slice to @axis. */
static void stride_axis(struct lower *l, const struct tflite_options *o, int32_t i,
			struct nna_copy_params *view, int32_t axis, int64_t begin, int64_t end,
			int64_t step)
{
	int64_t size = view->shape[axis], first, last;

	if (!step) {
		lower_fail(l, NNA_INVALID, "its stride is 0");
		return;
	}
	if (o->end_is_offset)
		end += begin;
	if (o->begin_mask >> i & 1)
		begin = step > 0 ? 0 : INT32_MAX;
	if (o->end_mask >> i & 1)
		end = step > 0 ? INT32_MAX : INT32_MIN;
	first = slice_bound(begin, size, step);
	last = slice_bound(end, size, step);
	if (o->shrink_mask >> i & 1)
		lower_view_slice(l, view, axis, first, 1, 1);
	else
		lower_view_slice(l, view, axis, first,
				 MAX((last - first + step - (step > 0 ? 1 : -1)) / step, 0), step);
}

uint32_t tflite_strided_slice(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	enum {
		MAX_ENTRIES = 2 * NNA_MAX_RANK
	};
	const struct tflite_options *o = &op->options;
	int64_t begin[MAX_ENTRIES], end[MAX_ENTRIES], step[MAX_ENTRIES];
	uint32_t x = tflite_input(op, 0);
	struct nna_copy_params view = lower_view(l, x);
	int32_t count = lower_read_ints(l, tflite_input(op, 1), "start", begin, MAX_ENTRIES);
	int32_t shape[MAX_ENTRIES + NNA_MAX_RANK], rank = 0, axis = 0, unnamed = view.rank;

	tflite_read_list(l, tflite_input(op, 2), "end", end, count);
	tflite_read_list(l, tflite_input(op, 3), "strides", step, count);
	for (int32_t i = 0; i < count; i++)
		unnamed -= !((o->ellipsis_mask | o->new_axis_mask) >> i & 1);
	if (unnamed < 0)
		return lower_fail(l, NNA_INVALID, "it slices more axes than the input has");
	/* An ellipsis stands for the axes that no entry names; without one they come last. */
	for (int32_t i = 0; i <= count; i++) {
		if (i == count || o->ellipsis_mask >> i & 1) {
			for (; unnamed; unnamed--)
				shape[rank++] = view.shape[axis++];
		} else if (o->new_axis_mask >> i & 1) {
			shape[rank++] = 1;
		} else {
			stride_axis(l, o, i, &view, axis, CLAMP(begin[i], INT32_MIN, INT32_MAX),
				    CLAMP(end[i], INT32_MIN, INT32_MAX), lower_narrow(l, step[i]));
			if (!(o->shrink_mask >> i & 1))
				shape[rank++] = view.shape[axis];
			axis++;
		}
	}
	return lower_reshape(l, lower_copy(l, x, &view), rank, shape);
}

/* @pairs holds the amounts before and after each of @count axes from @first on. */
static uint32_t pad_axes(struct lower *l, uint32_t x, enum nna_pad_kind kind, uint32_t pairs,
			 int32_t first, int32_t count, uint32_t filler)
{
	struct nna_params params = { 0 };
	int64_t amounts[2 * NNA_MAX_RANK];
	bool any = false;

	tflite_read_list(l, pairs, "padding", amounts, 2 * count);
	params.pad.kind = kind;
	for (int32_t i = 0; i < 2 * count; i++) {
		int32_t *side = i % 2 ? params.pad.after : params.pad.before;

		side[first + i / 2] = lower_narrow(l, amounts[i]);
		any |= amounts[i] != 0;
	}
	return any ? lower_op(l, NNA_OP_PAD, &params, NULL, x, filler) : x;
}

uint32_t tflite_pad(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t x = tflite_relabel(l, tflite_input(op, 0), op->declared);
	uint32_t filler = tflite_input(op, 2);

	if (kind == NNA_PAD_REFLECT && op->options.symmetric)
		kind = NNA_PAD_SYMMETRIC;
	if (filler != NNA_NONE)
		filler = lower_reshape(l, tflite_relabel(l, filler, op->declared), 0, NULL);
	return pad_axes(l, x, kind, tflite_input(op, 1), 0, lower_desc(l, x).rank, filler);
}

uint32_t tflite_tile(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	int64_t repeats[NNA_MAX_RANK];

	tflite_read_list(l, tflite_input(op, 1), "multiples", repeats, lower_desc(l, x).rank);
	return lower_tile(l, x, repeats);
}

uint32_t tflite_reverse(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_copy_params view = lower_view(l, x);
	int64_t axes[NNA_MAX_RANK];
	int32_t count = lower_read_ints(l, tflite_input(op, 1), "axes", axes, NNA_MAX_RANK);

	for (int32_t i = 0; i < count; i++) {
		int32_t axis = lower_axis(l, axes[i], view.rank);

		lower_view_slice(l, &view, axis, view.shape[axis] - 1, view.shape[axis], -1);
	}
	return lower_copy(l, x, &view);
}

/* @kind is the input that holds the elements; the other is the shape. */
uint32_t tflite_broadcast(struct lower *l, struct tflite_operator *op, int kind)
{
	int64_t shape[NNA_MAX_RANK];
	int32_t rank = lower_read_ints(l, tflite_input(op, !kind), "shape", shape, NNA_MAX_RANK);

	return lower_broadcast(l, tflite_input(op, kind), rank, shape);
}

uint32_t tflite_space_to_depth(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	return lower_space_to_depth(l, tflite_input(op, 0), op->options.block_size);
}

uint32_t tflite_depth_to_space(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	return lower_depth_to_space(l, tflite_input(op, 0), op->options.block_size, false);
}

/* Input 1 as a block of height and width; a rank 3 input has a width of 1. Returns its length. */
static int32_t read_block(struct lower *l, const struct tflite_operator *op, int64_t *block)
{
	int32_t spatial = lower_desc(l, tflite_input(op, 0)).rank - 2;

	if (spatial != 1 && spatial != 2) {
		lower_fail(l, NNA_UNSUPPORTED, "its input is not of rank 3 or 4");
		return 0;
	}
	block[1] = 1;
	tflite_read_list(l, tflite_input(op, 1), "block", block, spatial);
	if (lower_narrow(l, block[0]) < 1 || lower_narrow(l, block[1]) < 1)
		lower_fail(l, NNA_INVALID, "its block is empty");
	return l->status ? 0 : spatial;
}

uint32_t tflite_space_to_batch(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_relabel(l, tflite_input(op, 0), op->declared);
	int64_t block[2], height, width;
	int32_t spatial = read_block(l, op, block);
	struct nna_tensor_desc in;

	if (!spatial)
		return NNA_NONE;
	x = pad_axes(l, x, NNA_PAD_CONSTANT, tflite_input(op, 2), 1, spatial, NNA_NONE);
	in = lower_desc(l, spatial == 1 ? lower_unsqueeze(l, x, 1u << 2) : x);
	height = in.shape[1] / block[0];
	width = in.shape[2] / block[1];
	x = lower_reshape_to(l, x, in.shape[0], height, block[0], width, block[1], in.shape[3]);
	x = lower_transpose(l, x, (const int32_t[]){ 2, 4, 0, 1, 3, 5 });
	return spatial == 1 ? lower_reshape_to(l, x, -1, height, in.shape[3]) :
			      lower_reshape_to(l, x, -1, height, width, in.shape[3]);
}

uint32_t tflite_batch_to_space(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc in = lower_desc(l, x);
	int64_t block[2], crops[4], height = in.shape[1], width, channels;
	int32_t spatial = read_block(l, op, block);
	struct nna_copy_params view;

	if (!spatial)
		return NNA_NONE;
	width = spatial == 1 ? 1 : in.shape[2];
	channels = in.shape[spatial + 1];
	x = lower_reshape_to(l, x, block[0], block[1], -1, height, width, channels);
	x = lower_transpose(l, x, (const int32_t[]){ 2, 3, 0, 4, 1, 5 });
	x = spatial == 1 ?
		    lower_reshape_to(l, x, -1, height * block[0], channels) :
		    lower_reshape_to(l, x, -1, height * block[0], width * block[1], channels);
	tflite_read_list(l, tflite_input(op, 2), "crops", crops, 2 * spatial);
	view = lower_view(l, x);
	for (int32_t d = 1, i = 0; d <= spatial; d++, i += 2) {
		int64_t before = lower_narrow(l, crops[i]), after = lower_narrow(l, crops[i + 1]);

		lower_view_slice(l, &view, d, before, view.shape[d] - before - after, 1);
	}
	return lower_copy(l, x, &view);
}
