// SPDX-License-Identifier: MIT
/* Reshape, slice, concat and pad, as moves between tensors and boxes. Most end up as views. */
#include "backend/cpu/ops/ops.h"

/* A move between packed tensors is cut into pieces of this size for the threads. */
#define PIECE_BYTES 4096

static bool keeps_pixels(const struct cpu_step *step)
{
	return cpu_pixel_bytes(step->in[0]) == cpu_pixel_bytes(step->out[0]) &&
	       cpu_pixels(step->out[0]) > 1;
}

static enum nna_status create(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	if (keeps_pixels(step)) {
		step->window.border = CPU_READS_SAME_PIXELS;
		return NNA_OK;
	}
	step->window.count = howmany(nna_desc_bytes(&step->out[0]->desc), PIECE_BYTES);
	step->window.of_pixels = false;
	return NNA_OK;
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	size_t at = task->begin * PIECE_BYTES;

	if (step->window.of_pixels)
		task->isa->move->copy(&(struct plane){
			.to = cpu_pixel(task, y, task->begin),
			.from = cpu_pixel(task, x, task->begin),
			.rows = task->end - task->begin,
			.columns = 1,
			.size = cpu_pixel_bytes(y),
			.to_pitch = y->pitch,
			.row_step = (ptrdiff_t)x->pitch,
		});
	else
		memcpy(cpu_data(task, y) + at, cpu_data(task, x) + at,
		       MIN(task->end * PIECE_BYTES, nna_desc_bytes(&y->desc)) - at);
	return NNA_OK;
}

const struct cpu_impl cpu_move = {
	.name = "move",
	.flags = CPU_EXACT | CPU_TAKES_PITCH,
	.create = create,
	.run = run,
};

bool cpu_moves_alike(const struct cpu_tensor *x, const struct cpu_tensor *y)
{
	return cpu_is_q8(x) == cpu_is_q8(y);
}

bool cpu_rewrite_reshape(struct cpu_build *b, const struct cpu_step *step)
{
	if (!cpu_moves_alike(step->in[0], step->out[0]))
		return false;
	cpu_op(b, CPU_OP_MOVE, NULL, step->out[0], step->in[0]);
	return true;
}

/* Both sides are stored in the native signedness, and so as the same bytes. */
bool cpu_rewrite_flip(struct cpu_build *b, const struct cpu_step *step)
{
	return cpu_only_flips(step) && cpu_rewrite_reshape(b, step);
}

/* @rows runs of @length elements, @step apart from @offset on; as @like if that has such pixels. */
static struct cpu_tensor *box_in(struct cpu_build *b, struct cpu_tensor *t, size_t offset,
				 size_t length, size_t step, const struct cpu_tensor *like)
{
	size_t rows = nna_desc_elements(&like->desc) / length, size = nna_type_size(t->desc.type);
	struct cpu_tensor *box =
		rows == 1 || length == cpu_channels(like) ?
			cpu_new_shaped(b, t, like->desc.rank, like->desc.shape) :
			cpu_new_shaped(b, t, cpu_shape((int32_t)rows, (int32_t)length));

	box->parent = t;
	box->offset = offset * size;
	if (rows > 1)
		box->pitch = step * size;
	box->ready = true;
	return box;
}

static void move_between(struct cpu_build *b, struct cpu_tensor *to, struct cpu_tensor *from,
			 const struct cpu_tensor *box)
{
	/* Only packed tensors can change shape as they move. */
	if (!nna_desc_same_shape(&to->desc, &from->desc))
		from = cpu_op(b, CPU_OP_MOVE, NULL,
			      cpu_new_shaped(b, from, box->desc.rank, box->desc.shape), from);
	cpu_op(b, CPU_OP_MOVE, NULL, to, from);
}

/* A copy that takes evenly spaced runs, or just one. */
static bool is_slice(const struct cpu_step *step, size_t *length, size_t *stride)
{
	struct nna_copy_params view = cpu_merge_dimensions(&step->params.copy);

	*length = view.shape[view.rank - 1];
	*stride = view.rank == 2 ? (size_t)view.stride[0] : 0;
	return !step->in[0]->data && view.rank <= 2 && view.stride[view.rank - 1] == 1 &&
	       (view.rank == 1 || view.stride[0] > view.shape[1]);
}

bool cpu_is_slice(const struct cpu_step *step)
{
	size_t length, stride;

	return is_slice(step, &length, &stride);
}

bool cpu_rewrite_slice(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *y = step->out[0], *box;
	size_t length, stride;

	if (!cpu_moves_alike(x, y) || !is_slice(step, &length, &stride))
		return false;
	box = box_in(b, cpu_need(b, cpu_native(b, x)), step->params.copy.offset, length, stride, y);
	move_between(b, y, box, box);
	return true;
}

/* The box of @y that starts at @start along @axis and has the shape of @like. */
static struct cpu_tensor *part_of(struct cpu_build *b, struct cpu_tensor *y, int axis, size_t start,
				  const struct cpu_tensor *like)
{
	size_t inner = cpu_extent(y, axis + 1, y->desc.rank);

	y = cpu_native(b, y);
	y->ready = true;
	return box_in(b, y, start * inner, like->desc.shape[axis] * inner,
		      y->desc.shape[axis] * inner, like);
}

static void place(struct cpu_build *b, struct cpu_tensor *y, int axis, size_t start,
		  struct cpu_tensor *x)
{
	struct cpu_tensor *box = part_of(b, y, axis, start, x);

	move_between(b, box, x, box);
}

bool cpu_rewrite_concat(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *y = step->out[0];
	int axis = step->params.concat.axis;
	size_t start = 0;

	for (uint32_t i = 0; b->exact && y->desc.quant.count && i < step->input_count; i++)
		if (!nna_desc_same_encoding(&step->in[i]->desc, &y->desc))
			return false;
	for (uint32_t i = 0; i < step->input_count; i++) {
		struct cpu_tensor *x = step->in[i];

		if (!nna_desc_same_encoding(&x->desc, &y->desc))
			x = cpu_op(b, NNA_OP_CONVERT,
				   &(struct nna_params){ .convert.half_even = true },
				   cpu_new_shaped(b, y, x->desc.rank, x->desc.shape), x);
		place(b, y, axis, start, x);
		start += x->desc.shape[axis];
	}
	return true;
}

/* A move from a single constant pixel, with a pitch of 0. */
static void fill(struct cpu_build *b, const struct cpu_step *step, struct cpu_tensor *box)
{
	const struct cpu_tensor *scalar = cpu_input(step, 1), *y = step->out[0];
	struct cpu_tensor *pixel = cpu_new_shaped(b, box, cpu_shape((int32_t)cpu_channels(box)));
	int64_t value = y->desc.quant.count ? y->desc.quant.zero_point[0] : 0;
	size_t size = nna_type_size(y->desc.type);
	char *data = cpu_make_constant(b, pixel);

	if (!data)
		return;
	if (scalar)
		memcpy(&value, scalar->data, size);
	if (box->desc.type != y->desc.type)
		value ^= 128;
	for (size_t i = 0; i < cpu_channels(box); i++)
		memcpy(data + i * size, &value, size);
	pixel->pitch = 0;
	cpu_op(b, CPU_OP_MOVE, NULL, box, pixel);
}

/* Write @count elements of padding along @axis, before @x in @y or after it. */
static void pad_side(struct cpu_build *b, const struct cpu_step *step, struct cpu_tensor *y,
		     struct cpu_tensor *x, int axis, bool after)
{
	const struct nna_pad_params *p = &step->params.pad;
	int32_t size = x->desc.shape[axis], count = after ? p->after[axis] : p->before[axis];
	int32_t edge = after ? size - 1 : 0, first, start = after ? p->before[axis] + size : 0;
	struct nna_copy_params view = cpu_whole(x);
	struct cpu_tensor like = { .desc = x->desc };
	int32_t unit = view.stride[axis];

	like.desc.shape[axis] = view.shape[axis] = count;
	if (!count)
		return;
	if (p->kind == NNA_PAD_CONSTANT) {
		fill(b, step, part_of(b, y, axis, start, &like));
		return;
	}
	if (p->kind == NNA_PAD_EDGE) {
		first = edge;
		view.stride[axis] = 0;
	} else if (p->kind == NNA_PAD_WRAP) {
		first = after ? 0 : size - count;
	} else {
		first = after ? edge - (p->kind == NNA_PAD_REFLECT) :
				count - (p->kind == NNA_PAD_SYMMETRIC);
		view.stride[axis] = -unit;
	}
	view.offset = first * unit;
	place(b, y, axis, start, cpu_copy(b, x, &view));
}

/* One axis after the other, innermost first. */
bool cpu_rewrite_pad(struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_pad_params *p = &step->params.pad;
	struct cpu_tensor *x = step->in[0], *scalar = cpu_input(step, 1);
	int outermost = -1;

	if ((scalar && !scalar->data) || !nna_desc_same_encoding(&x->desc, &step->out[0]->desc))
		return false;
	for (int d = x->desc.rank - 1; d >= 0; d--) {
		/* Padding that is longer than the tensor folds back more than once. */
		if (p->kind != NNA_PAD_CONSTANT && p->kind != NNA_PAD_EDGE &&
		    MAX(p->before[d], p->after[d]) >
			    x->desc.shape[d] - (p->kind == NNA_PAD_REFLECT))
			return false;
		if (p->before[d] || p->after[d])
			outermost = d;
	}
	if (outermost < 0)
		return cpu_rewrite_reshape(b, step);

	for (int d = x->desc.rank - 1; d >= outermost; d--) {
		struct nna_tensor_desc padded = x->desc;
		struct cpu_tensor *y;

		if (!p->before[d] && !p->after[d])
			continue;
		padded.shape[d] += p->before[d] + p->after[d];
		y = d == outermost ? step->out[0] : cpu_new_tensor(b, &padded);
		pad_side(b, step, y, x, d, false);
		place(b, y, d, p->before[d], x);
		pad_side(b, step, y, x, d, true);
		x = y;
	}
	return true;
}
