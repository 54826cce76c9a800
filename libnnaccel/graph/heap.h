/* SPDX-License-Identifier: MIT */
/* Many small allocations that are freed together. A zeroed heap is empty. */
#ifndef NNACCEL_HEAP_H
#define NNACCEL_HEAP_H

#include <nnaccel/types.h>

struct heap {
	struct heap_chunk *chunks;
	size_t used, size;
};

/* These return NULL only when memory runs out. */
void *heap_alloc(struct heap *heap, size_t bytes);
void *heap_copy(struct heap *heap, const void *data, size_t bytes);
const char *heap_string(struct heap *heap, const char *text);
#define heap_array(heap, type, count) ((type *)heap_alloc(heap, (size_t)(count) * sizeof(type)))

/* Make @desc point at copies of its quantization arrays. */
enum nna_status heap_keep_quant(struct heap *heap, struct nna_tensor_desc *desc);
void heap_free(struct heap *heap);

#endif
