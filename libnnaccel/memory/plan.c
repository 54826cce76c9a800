// SPDX-License-Identifier: MIT
/*
 * Liveness-based memory planning: largest block first, each into the tightest gap among the
 * blocks that it coexists with. A tree over the blocks in order of their first step finds those,
 * so that the time grows in step with the model.
 */
#include <nnaccel/backend.h>

#include "base.h"

struct planner {
	struct nna_block **by_first, **by_size, **live;
	size_t *position; /* of each block in by_first */
	uint64_t *end;	  /* per tree node: 1 + the latest last step among its placed blocks */
	size_t count, leaves, live_count;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define BLOCK(pointer) (*(struct nna_block *const *)(pointer))

static int earlier(const void *a, const void *b)
{
	return ORDER(BLOCK(a)->first, BLOCK(b)->first);
}

/* Ties go by position, so that the plan does not depend on the C library's sort. */
static int larger(const void *a, const void *b)
{
	int order = ORDER(BLOCK(b)->size, BLOCK(a)->size);

	return order ? order : ORDER(BLOCK(a), BLOCK(b));
}

static int lower(const void *a, const void *b)
{
	return ORDER(BLOCK(a)->offset, BLOCK(b)->offset);
}

static void find_live(struct planner *p, const struct nna_block *block, size_t node, size_t first,
		      size_t span)
{
	if (p->end[node] <= block->first || p->by_first[first]->first > block->last)
		return;
	if (span == 1) {
		p->live[p->live_count++] = p->by_first[first];
		return;
	}
	find_live(p, block, 2 * node, first, span / 2);
	find_live(p, block, 2 * node + 1, first + span / 2, span / 2);
}

static uint64_t best_offset(struct planner *p, const struct nna_block *block, uint64_t align)
{
	uint64_t free_from = 0, best = 0, best_gap = UINT64_MAX;

	p->live_count = 0;
	find_live(p, block, 1, 0, p->leaves);
	qsort(p->live, p->live_count, sizeof(struct nna_block *), lower);
	for (size_t i = 0; i < p->live_count; i++) {
		const struct nna_block *other = p->live[i];

		if (other->offset >= free_from + block->size &&
		    other->offset - free_from < best_gap) {
			best = free_from;
			best_gap = other->offset - free_from;
		}
		free_from = MAX(free_from, roundup((uint64_t)other->offset + other->size, align));
	}
	return best_gap == UINT64_MAX ? free_from : best;
}

static enum nna_status place_all(struct planner *p, struct nna_block *blocks, size_t align,
				 size_t *total)
{
	for (size_t i = 0; i < p->count; i++)
		p->by_first[i] = p->by_size[i] = &blocks[i];
	qsort(p->by_first, p->count, sizeof(struct nna_block *), earlier);
	qsort(p->by_size, p->count, sizeof(struct nna_block *), larger);
	for (size_t i = 0; i < p->count; i++)
		p->position[p->by_first[i] - blocks] = i;

	*total = 0;
	for (size_t i = 0; i < p->count; i++) {
		struct nna_block *block = p->by_size[i];
		uint64_t offset;

		block->offset = 0;
		if (!block->size)
			continue;
		offset = best_offset(p, block, align);
		if (block->size > PTRDIFF_MAX || offset + block->size > PTRDIFF_MAX - align)
			return nna_fail(NNA_NO_MEMORY,
					"the tensors do not fit in the address space");
		block->offset = offset;
		*total = MAX(*total, roundup(block->offset + block->size, align));
		for (size_t node = p->leaves + p->position[block - blocks]; node; node /= 2)
			p->end[node] = MAX(p->end[node], (uint64_t)block->last + 1);
	}
	return NNA_OK;
}

enum nna_status nna_plan_memory(struct nna_block *blocks, size_t count, size_t align, size_t *total)
{
	struct planner p = { .count = count, .leaves = 1 };
	enum nna_status status;

	while (p.leaves < count)
		p.leaves *= 2;
	p.by_first = new_array(struct nna_block *, count);
	p.by_size = new_array(struct nna_block *, count);
	p.live = new_array(struct nna_block *, count);
	p.position = new_array(size_t, count);
	p.end = new_array(uint64_t, 2 * p.leaves);
	if (p.by_first && p.by_size && p.live && p.position && p.end)
		status = place_all(&p, blocks, MAX(align, 1), total);
	else
		status = nna_no_memory();
	free(p.by_first);
	free(p.by_size);
	free(p.live);
	free(p.position);
	free(p.end);
	return status;
}
