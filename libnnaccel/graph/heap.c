// SPDX-License-Identifier: MIT
#include <string.h>

#include "base.h"
#include "graph/heap.h"

#define FIRST_CHUNK 256
#define LARGEST_CHUNK 32768

struct heap_chunk {
	struct heap_chunk *next;
	max_align_t data[];
};

void *heap_alloc(struct heap *heap, size_t bytes)
{
	size_t size = CLAMP(2 * heap->size, FIRST_CHUNK, LARGEST_CHUNK);
	struct heap_chunk *chunk;

	bytes = roundup(bytes, _Alignof(max_align_t));
	if (heap->chunks && bytes <= heap->size - heap->used) {
		heap->used += bytes;
		return (char *)heap->chunks->data + heap->used - bytes;
	}

	chunk = calloc(1, sizeof(*chunk) + MAX(bytes, size));
	if (!chunk)
		return NULL;
	if (heap->chunks && bytes > size) {
		/* A large block goes behind the open chunk, which may still have room. */
		chunk->next = heap->chunks->next;
		heap->chunks->next = chunk;
	} else {
		chunk->next = heap->chunks;
		*heap = (struct heap){ .chunks = chunk, .used = bytes, .size = MAX(bytes, size) };
	}
	return chunk->data;
}

void *heap_copy(struct heap *heap, const void *data, size_t bytes)
{
	void *copy = heap_alloc(heap, bytes);

	return copy && bytes ? memcpy(copy, data, bytes) : copy;
}

const char *heap_string(struct heap *heap, const char *text)
{
	return text && *text ? heap_copy(heap, text, strlen(text) + 1) : "";
}

enum nna_status heap_keep_quant(struct heap *heap, struct nna_tensor_desc *desc)
{
	struct nna_quant *quant = &desc->quant;

	if (!quant->count) {
		*quant = (struct nna_quant){ 0 };
		return NNA_OK;
	}
	if (quant->count == 1)
		quant->axis = 0;
	quant->scale = heap_copy(heap, quant->scale, quant->count * sizeof(float));
	quant->zero_point = heap_copy(heap, quant->zero_point, quant->count * sizeof(int32_t));
	return quant->scale && quant->zero_point ? NNA_OK : nna_no_memory();
}

void heap_free(struct heap *heap)
{
	while (heap->chunks) {
		struct heap_chunk *next = heap->chunks->next;

		free(heap->chunks);
		heap->chunks = next;
	}
	*heap = (struct heap){ 0 };
}
