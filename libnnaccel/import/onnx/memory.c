// SPDX-License-Identifier: MIT
/* The importer's memory, bounded so that a small file cannot ask for much. */
#include "onnx.h"

#define CHUNK_BYTES ((size_t)64 << 10)
#define MAX_STRUCTURE_MIB 160

/* 4-bit weights grow eightfold when they are widened, and may then be reordered. */
#define BUDGET_PER_FILE_BYTE 16

struct onnx_chunk {
	struct onnx_chunk *previous;
	size_t used, size;
	uint64_t data[];
};

static bool add_chunk(struct onnx *o, size_t bytes)
{
	size_t size = MAX(bytes, CHUNK_BYTES);
	struct onnx_chunk *chunk;

	if (!onnx_require(o, size <= ((size_t)MAX_STRUCTURE_MIB << 20) - o->chunk_bytes,
			  "the model's structure is past the limit of %d MiB", MAX_STRUCTURE_MIB))
		return false;
	chunk = calloc(1, sizeof(*chunk) + size);
	if (!onnx_check(o, chunk, NNA_NO_MEMORY, "out of memory"))
		return false;
	*chunk = (struct onnx_chunk){ .previous = o->chunk, .size = size };
	o->chunk = chunk;
	o->chunk_bytes += size;
	return true;
}

void *onnx_alloc(struct onnx *o, size_t count, size_t size)
{
	size_t bytes = roundup(MIN(count, INT32_MAX / size) * size, sizeof(uint64_t));
	void *memory;

	if (o->l->status)
		return NULL;
	if ((!o->chunk || bytes > o->chunk->size - o->chunk->used) && !add_chunk(o, bytes))
		return NULL;
	memory = (uint8_t *)o->chunk->data + o->chunk->used;
	o->chunk->used += bytes;
	return memory;
}

void onnx_free_all(struct onnx *o)
{
	while (o->chunk) {
		struct onnx_chunk *previous = o->chunk->previous;

		free(o->chunk);
		o->chunk = previous;
	}
}

void onnx_count_file(struct onnx *o, size_t bytes)
{
	o->budget += (uint64_t)bytes * BUDGET_PER_FILE_BYTE;
}

bool onnx_spend(struct onnx *o, size_t bytes, const char *what)
{
	if (!onnx_require(o, bytes <= o->budget, "%s is past the limit for a file of this size",
			  what))
		return false;
	o->budget -= bytes;
	return true;
}

void *onnx_alloc_constant(struct onnx *o, const struct nna_tensor_desc *desc)
{
	void *memory;

	if (!o->l->status)
		o->l->status = nna_desc_check(desc);
	if (o->l->status || !onnx_spend(o, nna_desc_bytes(desc), "a constant that it needs"))
		return NULL;
	memory = nna_graph_alloc(o->l->graph, nna_desc_bytes(desc));
	o->l->status = memory ? NNA_OK : nna_no_memory();
	return o->l->status ? NULL : memory;
}
