/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_MEMORY_H
#define NNACCEL_MEMORY_H

#include <stdatomic.h>

#include <nnaccel/backend.h>

struct nna_buffer {
	atomic_uint refs;
	const struct nna_buffer_ops *ops;
	void *priv, *data;
	size_t size;
	int fd;
	bool read_only;
	struct nna_runtime *runtime; /* held, if one of its devices owns the memory */
};

/* A packed view at @offset in @buffer. */
void view_init(struct nna_view *view, const struct nna_tensor_desc *desc, struct nna_buffer *buffer,
	       size_t offset);
/* A packed view of plain memory, with no buffer: good for view_copy() only. */
void view_of_memory(struct nna_view *view, const struct nna_tensor_desc *desc, const void *data);
/* The same for a caller's memory, whose size is checked. */
enum nna_status view_of_bytes(struct nna_view *view, const struct nna_tensor_desc *desc,
			      const void *data, size_t bytes);
/* At least one of the two has a CPU mapping. Keeps the caches of both in step. */
enum nna_status view_copy(const struct nna_tensor_desc *desc, const struct nna_view *to,
			  const struct nna_view *from);

#endif
