// SPDX-License-Identifier: MIT
/*
 * The memory that a graph owns for its constants. Each block counts references, so that a model
 * keeps only those that its backends still read.
 */
#include <string.h>

#include "base.h"
#include "graph/graph.h"

struct graph_block {
	atomic_uint refs;
	size_t bytes;
	max_align_t data[];
};

void *graph_new_block(struct block_use *use, size_t bytes)
{
	struct graph_block *block = bytes <= PTRDIFF_MAX ? calloc(1, sizeof(*block) + bytes) : NULL;

	if (!block)
		return NULL;
	atomic_init(&block->refs, 1);
	block->bytes = bytes;
	*use = (struct block_use){ .block = block };
	return block->data;
}

static int by_address(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)((const struct block_use *)a)->block;
	uintptr_t second = (uintptr_t)((const struct block_use *)b)->block;

	return (first > second) - (first < second);
}

void graph_share_blocks(struct nna_graph *clone)
{
	qsort(clone->blocks, clone->block_count, sizeof(*clone->blocks), by_address);
	for (uint32_t i = 0; i < clone->block_count; i++)
		atomic_fetch_add(&clone->blocks[i].block->refs, 1);
}

static int holds(const void *data, const void *use)
{
	const struct graph_block *block = ((const struct block_use *)use)->block;
	uintptr_t start = (uintptr_t)block->data;

	return (uintptr_t)data < start ? -1 : (uintptr_t)data >= start + block->bytes;
}

static struct block_use *block_of(const struct nna_graph *graph, uint32_t value)
{
	const void *data = graph->values[value].data;

	return data ? bsearch(data, graph->blocks, graph->block_count, sizeof(*graph->blocks),
			      holds) :
		      NULL;
}

size_t graph_needed_bytes(struct nna_graph *clone)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < clone->block_count; i++)
		clone->blocks[i].needed = false;
	for (uint32_t i = 0; i < clone->net.value_count; i++) {
		struct block_use *use = clone->facts[i].needed ? block_of(clone, i) : NULL;

		if (clone->facts[i].needed && clone->facts[i].folded)
			bytes += nna_desc_bytes(&clone->values[i].desc);
		if (use && !use->needed) {
			use->needed = true;
			bytes += use->block->bytes;
		}
	}
	return bytes;
}

void graph_drop_blocks(struct nna_graph *graph, bool all)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < graph->block_count; i++) {
		struct block_use use = graph->blocks[i];

		if (use.needed && !all)
			graph->blocks[kept++] = use;
		else if (atomic_fetch_sub(&use.block->refs, 1) == 1)
			free(use.block);
	}
	graph->block_count = kept;
}

void graph_drop_unneeded(struct nna_graph *clone)
{
	for (uint32_t i = 0; i < clone->net.value_count; i++) {
		if (clone->facts[i].needed)
			continue;
		if (block_of(clone, i)) {
			clone->values[i].data = NULL;
			clone->values[i].dropped = true;
		}
		graph_free_folded(clone, i);
	}
	graph_drop_blocks(clone, false);
}
