/* SPDX-License-Identifier: MIT */
/* Buffers, and the tensor handles that describe what lies in them. Both count references. */
#ifndef NNACCEL_TENSOR_H
#define NNACCEL_TENSOR_H

#include <nnaccel/types.h>

struct nna_buffer;
struct nna_tensor;

enum nna_access {
	NNA_READ = 1,
	NNA_WRITE = 2,
	NNA_READ_WRITE = 3,
};

/* Zeroed host memory, aligned to a cache line. For device memory, see nna_runtime_alloc(). */
NNA_API enum nna_status nna_buffer_alloc(size_t size, struct nna_buffer **buffer);
/* The caller's memory, which must outlive every handle over it. */
NNA_API enum nna_status nna_buffer_wrap(void *data, size_t size, struct nna_buffer **buffer);
/* A dma-buf. The caller keeps @fd. A read-only one can serve as an input only. */
NNA_API enum nna_status nna_buffer_import(int fd, struct nna_buffer **buffer);
NNA_API struct nna_buffer *nna_buffer_retain(struct nna_buffer *buffer);
NNA_API void nna_buffer_release(struct nna_buffer *buffer);

NNA_API size_t nna_buffer_size(const struct nna_buffer *buffer);
/* The CPU mapping, or NULL for memory that only a device reaches. */
NNA_API void *nna_buffer_data(const struct nna_buffer *buffer);
/* The dma-buf, which the buffer owns, or -1. */
NNA_API int nna_buffer_fd(const struct nna_buffer *buffer);

/* Bracket each use of nna_buffer_data(), so that caches and devices agree. */
NNA_API enum nna_status nna_buffer_begin_cpu(struct nna_buffer *buffer, enum nna_access access);
NNA_API enum nna_status nna_buffer_end_cpu(struct nna_buffer *buffer, enum nna_access access);

/**
 * struct nna_view - where a tensor's elements lie
 * @buffer: the memory
 * @offset: of the first element, in bytes
 * @data: its address, or NULL without a CPU mapping
 * @strides: bytes between neighbours in each dimension
 * @packed: row-major with no gaps
 */
struct nna_view {
	struct nna_buffer *buffer;
	size_t offset;
	void *data;
	size_t strides[NNA_MAX_RANK];
	bool packed;
};

/*
 * A handle over @buffer, or over new host memory if that is NULL. @strides are in bytes, NULL
 * for packed. Offset and strides are multiples of the element size; elements may not overlap.
 */
NNA_API enum nna_status nna_tensor_create(const struct nna_tensor_desc *desc,
					  struct nna_buffer *buffer, size_t offset,
					  const size_t *strides, struct nna_tensor **tensor);
/* A sub-tensor: a view of the box of @shape at @start, one entry per dimension. */
NNA_API enum nna_status nna_tensor_slice(const struct nna_tensor *parent, const int32_t *start,
					 const int32_t *shape, struct nna_tensor **tensor);
NNA_API struct nna_tensor *nna_tensor_retain(struct nna_tensor *tensor);
NNA_API void nna_tensor_release(struct nna_tensor *tensor);

NNA_API const struct nna_tensor_desc *nna_tensor_desc(const struct nna_tensor *tensor);
NNA_API const struct nna_view *nna_tensor_view(const struct nna_tensor *tensor);

/* Copy all elements from or to packed host memory, whatever the strides and the buffer. */
NNA_API enum nna_status nna_tensor_write(struct nna_tensor *tensor, const void *data, size_t bytes);
NNA_API enum nna_status nna_tensor_read(const struct nna_tensor *tensor, void *data, size_t bytes);

#endif
