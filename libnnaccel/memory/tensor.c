// SPDX-License-Identifier: MIT
/* Tensor handles. */
#include "base.h"
#include "graph/heap.h"
#include "memory/memory.h"

struct nna_tensor {
	atomic_uint refs;
	struct nna_tensor_desc desc;
	struct nna_view view;
	struct heap heap;
};

/* Take dimensions from the smallest stride up: each must step over all that came before. */
static enum nna_status find_extent(const struct nna_tensor_desc *desc, const size_t *strides,
				   size_t *extent)
{
	size_t element = nna_type_size(desc->type);
	unsigned int taken = 0;

	*extent = element;
	for (int round = 0; round < desc->rank; round++) {
		size_t span;
		int next = -1;

		for (int d = 0; d < desc->rank; d++)
			if (!(taken >> d & 1) && desc->shape[d] > 1 &&
			    (next < 0 || strides[d] < strides[next]))
				next = d;
		if (next < 0)
			break;
		taken |= 1u << next;
		if (strides[next] % element || strides[next] < *extent)
			return nna_fail(
				NNA_INVALID,
				"the stride %zu of dimension %d splits or overlaps elements of %s",
				strides[next], next, nna_desc_text(desc).text);
		if (__builtin_mul_overflow(strides[next], desc->shape[next] - 1, &span) ||
		    __builtin_add_overflow(*extent, span, extent))
			*extent = SIZE_MAX;
	}
	return NNA_OK;
}

static enum nna_status make_view(struct nna_view *view, const struct nna_tensor_desc *desc,
				 struct nna_buffer *buffer, size_t offset, const size_t *strides)
{
	size_t extent = nna_desc_bytes(desc), element = nna_type_size(desc->type);
	enum nna_status status = strides && extent ? find_extent(desc, strides, &extent) : NNA_OK;

	if (status)
		return status;
	if (buffer && ((uintptr_t)buffer->data + offset) % element)
		return nna_fail(NNA_INVALID, "%s data must be aligned to %zu bytes",
				nna_type_name(desc->type), element);
	if (buffer && (offset > buffer->size || extent > buffer->size - offset))
		return nna_fail(NNA_INVALID,
				"%s takes %zu bytes from offset %zu, in a buffer of %zu",
				nna_desc_text(desc).text, extent, offset, buffer->size);
	if (!buffer && offset)
		return nna_fail(NNA_INVALID, "an offset needs a buffer");
	if (buffer)
		nna_buffer_retain(buffer);
	else if (nna_buffer_alloc(extent, &buffer))
		return NNA_NO_MEMORY;

	view_init(view, desc, buffer, offset);
	for (int d = 0; strides && d < desc->rank; d++) {
		if (desc->shape[d] > 1 && strides[d] != view->strides[d]) {
			view->strides[d] = strides[d];
			view->packed = false;
		}
	}
	return NNA_OK;
}

enum nna_status nna_tensor_create(const struct nna_tensor_desc *desc, struct nna_buffer *buffer,
				  size_t offset, const size_t *strides, struct nna_tensor **tensor)
{
	enum nna_status status = nna_desc_check(desc);
	struct nna_tensor *new;

	if (status)
		return status;
	new = new_array(struct nna_tensor, 1);
	if (!new)
		return nna_no_memory();
	atomic_init(&new->refs, 1);
	new->desc = *desc;
	status = heap_keep_quant(&new->heap, &new->desc);
	if (!status)
		status = make_view(&new->view, desc, buffer, offset, strides);
	if (status)
		nna_tensor_release(new);
	else
		*tensor = new;
	return status;
}

enum nna_status nna_tensor_slice(const struct nna_tensor *parent, const int32_t *start,
				 const int32_t *shape, struct nna_tensor **tensor)
{
	struct nna_tensor_desc desc = parent->desc;
	size_t offset = 0;

	for (int d = 0; d < desc.rank; d++) {
		if (start[d] < 0 || shape[d] < 0 || shape[d] > desc.shape[d] - start[d])
			return nna_fail(NNA_INVALID, "%d elements from %d leave dimension %d of %s",
					shape[d], start[d], d, nna_desc_text(&parent->desc).text);
		offset += (size_t)start[d] * parent->view.strides[d];
		desc.shape[d] = shape[d];
	}
	if (desc.quant.count > 1) {
		desc.quant.scale += start[desc.quant.axis];
		desc.quant.zero_point += start[desc.quant.axis];
		desc.quant.count = shape[desc.quant.axis];
	}
	return nna_tensor_create(&desc, parent->view.buffer,
				 parent->view.offset + (nna_desc_elements(&desc) ? offset : 0),
				 parent->view.strides, tensor);
}

struct nna_tensor *nna_tensor_retain(struct nna_tensor *tensor)
{
	atomic_fetch_add(&tensor->refs, 1);
	return tensor;
}

void nna_tensor_release(struct nna_tensor *tensor)
{
	if (!tensor || atomic_fetch_sub(&tensor->refs, 1) > 1)
		return;
	nna_buffer_release(tensor->view.buffer);
	heap_free(&tensor->heap);
	free(tensor);
}

const struct nna_tensor_desc *nna_tensor_desc(const struct nna_tensor *tensor)
{
	return &tensor->desc;
}

const struct nna_view *nna_tensor_view(const struct nna_tensor *tensor)
{
	return &tensor->view;
}

enum nna_status nna_tensor_write(struct nna_tensor *tensor, const void *data, size_t bytes)
{
	struct nna_view from;
	enum nna_status status = view_of_bytes(&from, &tensor->desc, data, bytes);

	return status ? status : view_copy(&tensor->desc, &tensor->view, &from);
}

enum nna_status nna_tensor_read(const struct nna_tensor *tensor, void *data, size_t bytes)
{
	struct nna_view to;
	enum nna_status status = view_of_bytes(&to, &tensor->desc, data, bytes);

	return status ? status : view_copy(&tensor->desc, &to, &tensor->view);
}
