// SPDX-License-Identifier: MIT
/* Gathers, a run of bytes per index. */
#include "backend/cpu/ops/ops.h"

/* The input as [batches, outer, picked dimensions..., run]; each batch has @picks index tuples. */
struct gather {
	size_t outer, picks, run, picked_bytes;
	size_t lanes; /* for a gather of elements, those after the axis; else 1 */
	int first, tuple;
};

static bool supports_gather(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	const struct nna_tensor_desc *x = &step->in[0]->desc, *indices = &step->in[1]->desc;
	const struct nna_gather_params *p = &step->params.gather;

	for (int d = 0; p->kind == NNA_INDEX_ELEMENTS && d < x->rank; d++)
		if (d != p->axis && x->shape[d] != indices->shape[d])
			return false;
	return (indices->type == NNA_I32 || indices->type == NNA_I64) &&
	       cpu_moves_alike(step->in[0], step->out[0]);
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
	bool nd = p->kind == NNA_INDEX_ND, elements = p->kind == NNA_INDEX_ELEMENTS;
	int batch_dims = elements ? p->axis : p->batch_dims;

	if (!g)
		return b->status;
	g->first = nd ? p->batch_dims : p->axis;
	g->tuple = nd ? (int)cpu_channels(indices) : 1;
	g->outer = cpu_extent(x, batch_dims, g->first);
	g->picks = cpu_extent(indices, batch_dims, indices->desc.rank - nd);
	g->lanes = elements ? cpu_extent(x, p->axis + 1, x->desc.rank) : 1;
	g->run = cpu_extent(x, g->first + g->tuple, x->desc.rank) / g->lanes * size;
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
		if (g->lanes > 1)
			source = source * g->lanes + pick % (uint32_t)g->lanes;
		memcpy(to + n * g->run, from + slab * g->picked_bytes + source * g->run, g->run);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_gather = {
	"gather",   CPU_EXACT | CPU_PORTABLE, supports_gather, estimate_gather, create_gather, NULL,
	run_gather,
};
