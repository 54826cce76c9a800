// SPDX-License-Identifier: MIT
/*
 * Sparse constants. A tensor is stored as nested levels, one for each dimension and one more for
 * each that is cut into blocks. A level is dense, or lists its indices as a CSR matrix does.
 */
#include <string.h>

#include "reader.h"

enum {
	SPARSITY_ORDER,
	SPARSITY_BLOCK_MAP,
	SPARSITY_LEVELS
};
enum {
	LEVEL_FORMAT,
	LEVEL_DENSE_SIZE,
	LEVEL_SEGMENTS_TYPE,
	LEVEL_INDICES_TYPE = 4
};

struct level {
	bool listed;
	int64_t size, stride;
	struct fb_vector segments, indices;
};

struct expansion {
	struct level levels[2 * NNA_MAX_RANK];
	uint32_t level_count;
	size_t width;
	const uint8_t *next, *end;
	uint8_t *dense;
};

/* A union of vectors of 32, 16 and 8 bits, whose tag is in @slot. */
static struct fb_vector index_vector(struct fb_table level, uint32_t slot)
{
	int64_t tag = fb_int(level, slot, 1, 0);

	return fb_vector(fb_table(level, slot + 1), 0, tag == 1 ? 4 : tag == 2 ? 2 : 1);
}

/* @row counts the visits of this level. The recursion is as deep as there are levels. */
static bool expand(struct expansion *e, uint32_t depth, int64_t row, int64_t at)
{
	const struct level *level = &e->levels[depth];
	int64_t first, last;

	if (depth == e->level_count) {
		if ((size_t)(e->end - e->next) < e->width)
			return false;
		memcpy(e->dense + (size_t)at * e->width, e->next, e->width);
		e->next += e->width;
		return true;
	}
	first = level->listed ? fb_int_at(level->segments, row) : row * level->size;
	last = level->listed ? fb_int_at(level->segments, row + 1) : first + level->size;
	if (first < 0 || last < first || last > INT32_MAX)
		return false;
	for (int64_t i = first; i < last; i++) {
		int64_t index = level->listed ? fb_int_at(level->indices, i) : i - first;

		if (level->indices.buffer->damaged || index < 0 || index >= level->size ||
		    !expand(e, depth + 1, i, at + index * level->stride))
			return false;
	}
	return true;
}

bool sparse_expand(struct fb_table sparsity, const struct nna_tensor_desc *desc,
		   struct fb_vector packed, uint8_t *dense)
{
	struct fb_vector order = fb_vector(sparsity, SPARSITY_ORDER, 4);
	struct fb_vector blocks = fb_vector(sparsity, SPARSITY_BLOCK_MAP, 4);
	struct fb_vector tables = fb_vector(sparsity, SPARSITY_LEVELS, 4);
	struct expansion e = { .level_count = order.count, .dense = dense };
	int64_t size[2 * NNA_MAX_RANK], stride[2 * NNA_MAX_RANK], step = 1;
	uint32_t rank = (uint32_t)desc->rank, seen = 0;

	if (blocks.count > rank || order.count != rank + blocks.count ||
	    tables.count != order.count)
		return false;
	for (uint32_t d = rank; d--; step *= size[d]) {
		size[d] = desc->shape[d];
		stride[d] = step;
	}
	/* The levels past the rank are the blocks, whose sizes divide the dimensions they cut. */
	for (uint32_t i = rank; i < order.count; i++) {
		int64_t inner = fb_int_at(order, i), outer;

		if (inner < rank || inner >= order.count || seen >> inner & 1)
			return false;
		seen |= 1u << inner;
		outer = fb_int_at(blocks, inner - rank);
		size[inner] = fb_int(fb_table_at(tables, i), LEVEL_DENSE_SIZE, 4, 0);
		if (outer < 0 || outer >= rank || size[inner] < 1 || size[outer] % size[inner])
			return false;
		stride[inner] = stride[outer];
		stride[outer] *= size[inner];
		size[outer] /= size[inner];
	}
	for (uint32_t i = 0; i < order.count; i++) {
		struct fb_table table = fb_table_at(tables, i);
		int64_t d = fb_int_at(order, i);

		if (i < rank && (d < 0 || d >= rank || seen >> d & 1))
			return false;
		seen |= 1u << d;
		e.levels[i] = (struct level){
			.listed = fb_int(table, LEVEL_FORMAT, 1, 0),
			.size = size[d],
			.stride = stride[d],
			.segments = index_vector(table, LEVEL_SEGMENTS_TYPE),
			.indices = index_vector(table, LEVEL_INDICES_TYPE),
		};
	}
	e.width = nna_type_size(desc->type);
	e.next = fb_data(packed);
	e.end = e.next + packed.count;
	return expand(&e, 0, 0, 0);
}
