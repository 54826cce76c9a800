// SPDX-License-Identifier: MIT
/* Resizing. Linear blends each input row across once, and then pairs of those rows down. */
#include "backend/cpu/ops/ops.h"

/* As depth, height and width. */
struct resize {
	size_t in[3], out[3];
	struct resize_tap *taps[3];
	struct coding from, to;
	size_t row_bytes; /* of floats, with room for the kernel to overrun */
};

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	const struct nna_tensor_desc *x = step->in[0]->stated, *y = step->out[0]->stated;
	struct resize *r = cpu_alloc(b, struct resize, 1);

	if (!r)
		return b->status;
	for (int d = 0, own = x->rank - 5; d < 3; d++, own++) {
		r->in[d] = own < 0 ? 1 : x->shape[1 + own];
		r->out[d] = own < 0 ? 1 : y->shape[1 + own];
		r->taps[d] = cpu_alloc(b, struct resize_tap, r->out[d]);
		for (size_t i = 0; r->taps[d] && own >= 0 && i < r->out[d]; i++)
			r->taps[d][i] = ref_resize_tap(&step->params.resize, x, y, own, (int32_t)i);
	}
	r->from = cpu_coding(&step->in[0]->desc, NULL, false);
	r->to = cpu_coding(&step->out[0]->desc, NULL, false);
	r->row_bytes =
		roundup(MAX(r->in[2], r->out[2]) * cpu_channels(step->in[0]) * sizeof(float) +
				MAX_VECTOR_BYTES,
			CACHE_LINE);
	step->priv = r;
	step->window.granule = r->out[2];
	step->scratch_bytes = step->params.resize.kind == NNA_RESIZE_LINEAR ? 3 * r->row_bytes : 0;
	return b->status;
}

static bool supports_nearest(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return step->params.resize.kind == NNA_RESIZE_NEAREST &&
	       nna_desc_same_encoding(&step->in[0]->desc, &step->out[0]->desc);
}

static enum nna_status run_nearest(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	const struct resize *r = step->priv;
	size_t bytes = cpu_pixel_bytes(y), last = SIZE_MAX;

	for (size_t row = task->begin / r->out[2]; row < task->end / r->out[2]; row++) {
		size_t plane = row / r->out[1], image = plane / r->out[0];
		size_t source =
			(image * r->in[0] + r->taps[0][plane % r->out[0]].first) * r->in[1] +
			r->taps[1][row % r->out[1]].first;
		const char *from = cpu_pixel(task, x, source * r->in[2]);
		char *to = cpu_pixel(task, y, row * r->out[2]);

		if (source == last && y->pitch == bytes)
			memcpy(to, to - r->out[2] * bytes, r->out[2] * bytes);
		else
			for (size_t i = 0; i < r->out[2]; i++)
				memcpy(to + i * y->pitch, from + r->taps[2][i].first * x->pitch,
				       bytes);
		last = source;
	}
	return NNA_OK;
}

const struct cpu_impl cpu_resize_nearest = {
	.name = "resize_nearest",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_PORTABLE,
	.supports = supports_nearest,
	.create = create,
	.run = run_nearest,
};

static bool supports_linear(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return step->params.resize.kind == NNA_RESIZE_LINEAR && step->in[0]->desc.rank <= 4 &&
	       cpu_is_real(step->in[0]) && cpu_is_real(step->out[0]);
}

static double estimate_linear(const struct cpu_build *b, const struct cpu_step *step)
{
	return (double)nna_desc_elements(&step->out[0]->desc) *
	       (cpu_is_f32(step->out[0]) ? 12 : 24) / (double)b->isa->vector_bytes;
}

/* Input row @row, blended across. The two newest are kept, in the slot of their parity. */
static const float *blended_row(const struct cpu_step *step, const struct cpu_task *task,
				size_t row, size_t held[2])
{
	const struct cpu_tensor *x = step->in[0];
	const struct resize *r = step->priv;
	float *slot = (float *)(task->scratch + row % 2 * r->row_bytes);
	float *floats = (float *)(task->scratch + 2 * r->row_bytes);

	if (held[row % 2] == row)
		return slot;
	held[row % 2] = row;
	task->isa->convert->to_float(floats, cpu_pixel(task, x, row * r->in[2]),
				     r->in[2] * cpu_channels(x), &r->from);
	task->isa->map->blend_pixels(slot, floats, r->taps[2], r->out[2], cpu_channels(x));
	return slot;
}

static enum nna_status run_linear(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *y = step->out[0];
	const struct resize *r = step->priv;
	size_t count = r->out[2] * cpu_channels(y), held[2] = { SIZE_MAX, SIZE_MAX };

	for (size_t row = task->begin / r->out[2]; row < task->end / r->out[2]; row++) {
		struct resize_tap tap = r->taps[1][row % r->out[1]];
		size_t top = row / r->out[1] * r->in[1];
		const float *first = blended_row(step, task, top + tap.first, held);
		const float *second = blended_row(step, task, top + tap.second, held);
		char *to = cpu_pixel(task, y, row * r->out[2]);
		float *floats = (float *)(cpu_is_f32(y) ? to : task->scratch + 2 * r->row_bytes);

		task->isa->map->blend(floats, first, 1 - tap.weight, second, tap.weight, count);
		if (!cpu_is_f32(y))
			task->isa->convert->from_float(to, floats, count, &r->to);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_resize_linear = {
	"resize_linear", CPU_ANY_SIGN, supports_linear, estimate_linear, create, NULL, run_linear,
};

/* Each plane first, and then along the depth, with whole planes for pixels. */
bool cpu_rewrite_resize_3d(struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_resize_params *p = &step->params.resize;
	struct cpu_tensor *x = step->in[0], *y = step->out[0];
	const int32_t *in = x->desc.shape, *out = y->desc.shape;
	struct nna_params planes = step->params;
	int32_t plane = (int32_t)cpu_extent(y, 2, y->desc.rank);

	if (x->desc.rank != 5 || p->kind != NNA_RESIZE_LINEAR || !cpu_is_float(x) ||
	    !cpu_is_float(y))
		return false;
	for (int d = 0; d < 2; d++) {
		planes.resize.size[d] = p->size[d + 1];
		planes.resize.scale[d] = p->scale[d + 1];
	}
	x = cpu_reshape(b, cpu_to_f32(b, x), cpu_shape(in[0] * in[1], in[2], in[3], in[4]));
	x = cpu_op(b, NNA_OP_RESIZE, &planes,
		   cpu_new_shaped(b, x, cpu_shape(in[0] * in[1], out[2], out[3], in[4])), x);
	x = cpu_op(b, NNA_OP_RESIZE, &step->params,
		   cpu_new_shaped(b, y, cpu_shape(in[0], out[1], plane)),
		   cpu_reshape(b, x, cpu_shape(in[0], in[1], plane)));
	cpu_op(b, CPU_OP_MOVE, NULL, y, x);
	return true;
}
