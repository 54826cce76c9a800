// SPDX-License-Identifier: MIT
/* Strided copies, as planes that the kernel moves, and gathers. */
#include "backend/cpu/ops/ops.h"

/* A plane's rows go in bands of about this size, so that threads can share even one plane. */
#define BAND_BYTES 16384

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

/* The input as [batches, outer, picked dimensions..., run]; each batch has @picks index tuples. */
struct gather {
	size_t outer, picks, run, picked_bytes;
	int first, tuple;
};

static bool supports_gather(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	enum nna_type type = step->in[1]->desc.type;

	return step->params.gather.kind != NNA_INDEX_ELEMENTS &&
	       (type == NNA_I32 || type == NNA_I64) && cpu_moves_alike(step->in[0], step->out[0]);
}

static double estimate_gather(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return (double)nna_desc_bytes(&step->out[0]->desc) / 16;
}

static enum nna_status create_gather(struct cpu_build *b, struct cpu_step *step)
{
	const struct nna_gather_params *p = &step->params.gather;
	const struct cpu_tensor *x = step->in[0], *indices = step->in[1];
	struct gather *g = cpu_alloc(b, struct gather, 1);
	size_t size = nna_type_size(x->desc.type);
	bool nd = p->kind == NNA_INDEX_ND;

	if (!g)
		return b->status;
	g->first = nd ? p->batch_dims : p->axis;
	g->tuple = nd ? (int)cpu_channels(indices) : 1;
	g->outer = cpu_extent(x, p->batch_dims, g->first);
	g->picks = cpu_extent(indices, p->batch_dims, indices->desc.rank - nd);
	g->run = cpu_extent(x, g->first + g->tuple, x->desc.rank) * size;
	g->picked_bytes = cpu_extent(x, g->first, x->desc.rank) * size;
	step->priv = g;
	step->window = (struct cpu_window){ .count = nna_desc_bytes(&step->out[0]->desc) / g->run,
					    .granule = 1,
					    .columns = 1 };
	return NNA_OK;
}

static enum nna_status run_gather(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct gather *g = step->priv;
	const int32_t *shape = step->in[0]->desc.shape + g->first;
	const char *indices = cpu_data(task, step->in[1]), *from = cpu_data(task, step->in[0]);
	char *to = cpu_data(task, step->out[0]);
	bool wide = step->in[1]->desc.type == NNA_I64;

	for (uint32_t n = task->begin; n < task->end; n++) {
		uint32_t slab = n / (uint32_t)g->picks, pick = n % (uint32_t)g->picks;
		size_t at = (slab / (uint32_t)g->outer * g->picks + pick) * g->tuple, source = 0;

		for (int d = 0; d < g->tuple; d++, at++) {
			int64_t i = wide ? ((const int64_t *)indices)[at] :
					   ((const int32_t *)indices)[at];

			if (i < -shape[d] || i >= shape[d])
				return nna_fail(NNA_INVALID,
						"index %lld is outside a dimension of %d",
						(long long)i, shape[d]);
			source = source * shape[d] + (size_t)(i < 0 ? i + shape[d] : i);
		}
		memcpy(to + n * g->run, from + slab * g->picked_bytes + source * g->run, g->run);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_gather = {
	"gather",   CPU_EXACT | CPU_PORTABLE, supports_gather, estimate_gather, create_gather, NULL,
	run_gather,
};
