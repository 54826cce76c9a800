// SPDX-License-Identifier: MIT
/* Copying between views of any strides and any kind of memory. */
#include <string.h>

#include "memory/memory.h"

void view_of_memory(struct nna_view *view, const struct nna_tensor_desc *desc, const void *data)
{
	size_t stride = nna_type_size(desc->type);

	*view = (struct nna_view){ .data = (void *)data, .packed = true };
	for (int d = desc->rank - 1; d >= 0; d--) {
		view->strides[d] = stride;
		stride *= (size_t)desc->shape[d];
	}
}

enum nna_status view_of_bytes(struct nna_view *view, const struct nna_tensor_desc *desc,
			      const void *data, size_t bytes)
{
	if (bytes != nna_desc_bytes(desc) || (bytes && !data))
		return nna_fail(NNA_INVALID, "%s takes %zu bytes, not %zu",
				nna_desc_text(desc).text, nna_desc_bytes(desc), data ? bytes : 0);
	view_of_memory(view, desc, data);
	return NNA_OK;
}

void view_init(struct nna_view *view, const struct nna_tensor_desc *desc, struct nna_buffer *buffer,
	       size_t offset)
{
	view_of_memory(view, desc, buffer->data ? (char *)buffer->data + offset : NULL);
	view->buffer = buffer;
	view->offset = offset;
}

static enum nna_status copy_run(const struct nna_view *to, size_t to_offset,
				const struct nna_view *from, size_t from_offset, size_t bytes)
{
	if (!to->data)
		return to->buffer->ops->transfer(to->buffer->priv, NNA_WRITE,
						 to->offset + to_offset,
						 (char *)from->data + from_offset, bytes);
	if (!from->data)
		return from->buffer->ops->transfer(from->buffer->priv, NNA_READ,
						   from->offset + from_offset,
						   (char *)to->data + to_offset, bytes);
	memcpy((char *)to->data + to_offset, (const char *)from->data + from_offset, bytes);
	return NNA_OK;
}

static enum nna_status copy_runs(const struct nna_tensor_desc *desc, const struct nna_view *to,
				 const struct nna_view *from)
{
	size_t run = nna_type_size(desc->type), to_offset = 0, from_offset = 0;
	int32_t index[NNA_MAX_RANK] = { 0 };
	int outer = desc->rank, d;

	while (outer && (desc->shape[outer - 1] == 1 ||
			 (to->strides[outer - 1] == run && from->strides[outer - 1] == run)))
		run *= (size_t)desc->shape[--outer];
	do {
		enum nna_status status = copy_run(to, to_offset, from, from_offset, run);

		if (status)
			return status;
		for (d = outer - 1; d >= 0; d--) {
			to_offset += to->strides[d];
			from_offset += from->strides[d];
			if (++index[d] < desc->shape[d])
				break;
			to_offset -= to->strides[d] * (size_t)index[d];
			from_offset -= from->strides[d] * (size_t)index[d];
			index[d] = 0;
		}
	} while (d >= 0);
	return NNA_OK;
}

static enum nna_status begin(const struct nna_view *view, enum nna_access access)
{
	return view->buffer ? nna_buffer_begin_cpu(view->buffer, access) : NNA_OK;
}

static enum nna_status end(const struct nna_view *view, enum nna_access access,
			   enum nna_status status)
{
	enum nna_status ended = view->buffer ? nna_buffer_end_cpu(view->buffer, access) : NNA_OK;

	return status ? status : ended;
}

enum nna_status view_copy(const struct nna_tensor_desc *desc, const struct nna_view *to,
			  const struct nna_view *from)
{
	enum nna_status status;

	if (!nna_desc_elements(desc))
		return NNA_OK;
	status = begin(from, NNA_READ);
	if (status)
		return status;
	status = begin(to, NNA_WRITE);
	if (!status)
		status = end(to, NNA_WRITE, copy_runs(desc, to, from));
	return end(from, NNA_READ, status);
}
