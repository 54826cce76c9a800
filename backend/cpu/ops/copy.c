// SPDX-License-Identifier: MIT
/* Strided copies, as planes that the kernel moves. */
#include "backend/cpu/ops/ops.h"

/* A plane's rows go in bands of about this size, so that threads can share even one plane. */
#define BAND_BYTES 16384
#define PLANE_CYCLES 30

struct nna_copy_params cpu_merge_dimensions(const struct nna_copy_params *view)
{
	struct nna_copy_params merged = { .offset = view->offset };

	for (int d = 0; d < view->rank; d++) {
		int last = merged.rank - 1;

		if (view->shape[d] == 1)
			continue;
		if (last < 0 || merged.stride[last] != (int64_t)view->stride[d] * view->shape[d])
			merged.shape[last = merged.rank++] = 1;
		merged.shape[last] *= view->shape[d];
		merged.stride[last] = view->stride[d];
	}
	if (!merged.rank)
		merged.rank = merged.shape[0] = merged.stride[0] = 1;
	return merged;
}

/* The dimensions outside the plane, innermost first, with their steps in bytes. */
struct copy {
	struct plane plane;
	size_t band, bands, offset;
	int rank;
	size_t shape[NNA_MAX_RANK], to_steps[NNA_MAX_RANK];
	ptrdiff_t from_steps[NNA_MAX_RANK];
};

static bool supports_copy(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return cpu_moves_alike(step->in[0], step->out[0]) && !cpu_is_slice(step);
}

static double estimate_copy(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return (double)nna_desc_bytes(&step->out[0]->desc) / 8;
}

static enum nna_status create_copy(struct cpu_build *b, struct cpu_step *step)
{
	struct nna_copy_params view = cpu_merge_dimensions(&step->params.copy);
	ptrdiff_t size = (ptrdiff_t)nna_type_size(step->out[0]->desc.type);
	struct copy *c = cpu_alloc(b, struct copy, 1);
	int columns = view.rank - 1, rows, run = 1;
	size_t to_step;

	if (!c)
		return b->status;
	/* A run that is packed on both sides is one wide element. */
	if (columns && view.stride[columns] == 1)
		run = view.shape[columns--];
	/* Rows go along the input's packed dimension, where that makes the plane a transpose. */
	rows = columns - 1;
	for (int d = 0; d < columns; d++)
		if (view.stride[d] == run && run * size <= 8)
			rows = d;

	c->offset = view.offset * size;
	c->plane = (struct plane){ .rows = 1, .columns = view.shape[columns], .size = run * size };
	c->plane.column_step = view.stride[columns] * size;
	to_step = c->plane.columns * c->plane.size;
	step->window = (struct cpu_window){ .count = 1, .granule = 1, .columns = 1 };
	for (int d = columns - 1; d >= 0; to_step *= view.shape[d--]) {
		if (d == rows) {
			c->plane.rows = view.shape[d];
			c->plane.row_step = view.stride[d] * size;
			c->plane.to_pitch = to_step;
			continue;
		}
		c->shape[c->rank] = view.shape[d];
		c->to_steps[c->rank] = to_step;
		c->from_steps[c->rank++] = view.stride[d] * size;
		step->window.count *= view.shape[d];
	}
	c->band = roundup(howmany(BAND_BYTES, c->plane.columns * c->plane.size), CACHE_LINE);
	c->bands = howmany(c->plane.rows, c->band);
	step->window.count *= c->bands;
	step->cycles += (double)step->window.count * PLANE_CYCLES;
	step->priv = c;
	return NNA_OK;
}

static enum nna_status run_copy(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct copy *c = step->priv;
	const char *from = cpu_data(task, step->in[0]) + c->offset;
	char *to = cpu_data(task, step->out[0]);
	size_t at[NNA_MAX_RANK], band = task->begin % c->bands, rest = task->begin / c->bands;
	struct plane plane = c->plane;

	for (int d = 0; d < c->rank; rest /= c->shape[d++]) {
		at[d] = rest % c->shape[d];
		to += at[d] * c->to_steps[d];
		from += (ptrdiff_t)at[d] * c->from_steps[d];
	}
	for (size_t left = task->end - task->begin; left; band = 0) {
		size_t bands = MIN(left, c->bands - band), row = band * c->band;

		plane.to = to + row * plane.to_pitch;
		plane.from = from + (ptrdiff_t)row * plane.row_step;
		plane.rows = MIN(bands * c->band, c->plane.rows - row);
		task->isa->move->copy(&plane);
		left -= bands;
		for (int d = 0; d < c->rank; d++) {
			ptrdiff_t move = ++at[d] < c->shape[d] ? 1 : 1 - (ptrdiff_t)c->shape[d];

			to += move * (ptrdiff_t)c->to_steps[d];
			from += move * c->from_steps[d];
			if (move == 1)
				break;
			at[d] = 0;
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_strided_copy = {
	"copy", CPU_EXACT, supports_copy, estimate_copy, create_copy, NULL, run_copy,
};
