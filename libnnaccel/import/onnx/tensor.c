// SPDX-License-Identifier: MIT
/* Between ONNX values and the graph's. */
#include <string.h>

#include "tensor.h"

struct onnx_tensor *onnx_alias(struct onnx *o, const struct onnx_tensor *t)
{
	struct onnx_tensor *alias = onnx_new(o, struct onnx_tensor, 1);

	if (!alias)
		return o->nothing;
	*alias = *t;
	alias->reordered = NULL;
	alias->plain = NULL;
	return alias;
}

struct onnx_tensor *onnx_standing_for(struct onnx *o, const struct onnx_tensor *t,
				      const char *foreign)
{
	struct onnx_tensor marked = *t;

	marked.foreign = foreign;
	return onnx_alias(o, &marked);
}

struct onnx_tensor *onnx_wrap(struct onnx *o, uint32_t value, struct onnx_order order)
{
	struct nna_tensor_desc stored = lower_desc(o->l, value);
	struct onnx_tensor t = { .desc = stored, .order = order, .value = value };

	t.type = stored.quant.count ? o->quantized_type : stored.type;
	for (int32_t d = 0; d < stored.rank; d++)
		t.desc.shape[order.axis[d]] = stored.shape[d];
	if (stored.quant.count > 1)
		t.desc.quant.axis = order.axis[stored.quant.axis];
	return onnx_alias(o, &t);
}

struct onnx_tensor *onnx_wrap_data(struct onnx *o, const struct nna_tensor_desc *desc,
				   const void *data)
{
	struct onnx_tensor t = {
		.desc = *desc,
		.type = desc->type,
		.order = ONNX_AS_IS,
		.value = NNA_NONE,
		.data = data,
		.copies = onnx_new(o, struct onnx_copy *, 1),
	};

	return onnx_alias(o, &t);
}

bool onnx_is_constant(const struct onnx *o, const struct onnx_tensor *t)
{
	return t->data || (t->value != NNA_NONE && nna_graph_is_constant(o->l->graph, t->value));
}

bool onnx_is_float(const struct onnx_tensor *t)
{
	return t->type == NNA_F32 || t->type == NNA_F16 || t->type == NNA_BF16;
}

bool onnx_is_dequantized(const struct onnx_tensor *t)
{
	return t->desc.quant.count && onnx_is_float(t);
}

int64_t onnx_product(const struct onnx_tensor *t, int32_t from, int32_t to)
{
	int64_t product = 1;

	for (int32_t d = MAX(from, 0); d < to; d++)
		product = MIN(product * t->desc.shape[d], (int64_t)INT32_MAX + 1);
	return product;
}

/* A way through a constant's data, and the elements that it passes. */
struct onnx_copy {
	struct onnx_copy *next;
	struct nna_tensor_desc desc;
	int64_t strides[NNA_MAX_RANK];
	const void *data;
};

static struct onnx_copy plan_copy(const struct onnx_tensor *t, struct onnx_order order)
{
	struct onnx_copy copy = { .desc = onnx_desc_in(t, order) };
	int64_t strides[NNA_MAX_RANK];

	onnx_strides(t, strides);
	for (int32_t d = 0; d < t->desc.rank; d++)
		copy.strides[d] = strides[order.axis[d]];
	return copy;
}

void *onnx_copy_data(struct onnx *o, struct onnx_tensor *t, struct onnx_order order)
{
	struct onnx_copy plan = plan_copy(t, order);
	void *copy = onnx_alloc_constant(o, &plan.desc);
	const void *data = t->data ?: lower_data(o->l, t->value, "input");

	if (!copy || !data)
		return NULL;
	onnx_gather_elements(copy, data, &plan.desc, plan.strides);
	return copy;
}

/* Layers that share their weights share the copy too. */
static const void *shared_copy(struct onnx *o, struct onnx_tensor *t, struct onnx_order order)
{
	struct onnx_copy plan = plan_copy(t, order), *copy;

	if (!t->copies)
		return onnx_copy_data(o, t, order);
	for (copy = *t->copies; copy; copy = copy->next)
		if (nna_desc_same_shape(&copy->desc, &plan.desc) &&
		    !memcmp(copy->strides, plan.strides, sizeof(plan.strides)))
			return copy->data;
	plan.next = *t->copies;
	plan.data = onnx_copy_data(o, t, order);
	copy = onnx_new(o, struct onnx_copy, 1);
	if (copy) {
		*copy = plan;
		*t->copies = copy;
	}
	return plan.data;
}

/* Borrow the file's bytes if they are aligned and in @order; else copy them, once. */
static uint32_t add_constant(struct onnx *o, struct onnx_tensor *t, struct onnx_order order)
{
	struct nna_tensor_desc desc = onnx_desc_in(t, order);
	const void *data = t->data;
	uint32_t value = NNA_NONE;

	if (!onnx_lies_in(t, order) || (uintptr_t)data % nna_type_size(desc.type))
		data = shared_copy(o, t, order);
	if (!o->l->status)
		o->l->status = nna_graph_add_constant(o->l->graph, o->l->name, &desc, data,
						      nna_desc_bytes(&desc), NNA_BORROW, &value);
	return value;
}

static uint32_t shaped(struct onnx *o, const struct onnx_tensor *t, struct onnx_order order)
{
	struct nna_tensor_desc desc = onnx_desc_in(t, order);

	return lower_reshape(o->l, t->value, desc.rank, desc.shape);
}

static uint32_t reorder(struct onnx *o, struct onnx_tensor *t, struct onnx_order order)
{
	int32_t perm[NNA_MAX_RANK];

	for (int32_t d = 0; d < t->desc.rank; d++)
		perm[d] = onnx_stored_axis(t->order, order.axis[d]);
	return lower_transpose(o->l, shaped(o, t, t->order), perm);
}

uint32_t onnx_value_in(struct onnx *o, struct onnx_tensor *t, struct onnx_order order)
{
	struct onnx_tensor *copy;

	if (o->l->status)
		return NNA_NONE;
	for (copy = t; copy; copy = copy->reordered) {
		if (copy->value != NNA_NONE && onnx_lies_in(copy, order)) {
			uint32_t value = shaped(o, copy, order);

			if (!o->l->status)
				copy->value = value;
			return value;
		}
	}
	copy = onnx_wrap(o, t->data ? add_constant(o, t, order) : reorder(o, t, order), order);
	if (o->l->status)
		return NNA_NONE;
	copy->reordered = t->reordered;
	t->reordered = copy;
	return copy->value;
}

uint32_t onnx_stored(struct onnx *o, struct onnx_tensor *t)
{
	return t ? onnx_value_in(o, t, t->order) : NNA_NONE;
}

uint32_t onnx_value(struct onnx *o, struct onnx_tensor *t)
{
	return t ? onnx_value_in(o, t, ONNX_AS_IS) : NNA_NONE;
}

struct onnx_tensor *onnx_relabel(struct onnx *o, struct onnx_tensor *t,
				 const struct nna_tensor_desc *encoding)
{
	struct nna_tensor_desc stored = onnx_desc_in(t, t->order);
	struct nna_params params = { 0 };
	struct onnx_tensor same = *t;

	same.desc.quant = encoding->quant;
	if (nna_desc_same_encoding(&t->desc, &same.desc))
		return onnx_alias(o, t);
	if (onnx_is_constant(o, t)) {
		same.data = t->data ?: lower_data(o->l, t->value, "input");
		same.value = NNA_NONE;
		return onnx_alias(o, &same);
	}
	params.reshape.rank = stored.rank;
	memcpy(params.reshape.shape, stored.shape, sizeof(stored.shape));
	same.value = lower_op(o->l, NNA_OP_RESHAPE, &params, &same.desc, onnx_stored(o, t));
	return onnx_alias(o, &same);
}

struct onnx_tensor *onnx_plain(struct onnx *o, struct onnx_tensor *t)
{
	struct nna_tensor_desc encoding = { 0 };
	struct onnx_tensor *plain;

	if (!t || !t->desc.quant.count)
		return t;
	if (t->plain)
		return t->plain;
	encoding.type = t->type;
	if (onnx_is_float(t))
		plain = onnx_wrap(o, lower_convert(o->l, onnx_stored(o, t), &encoding), t->order);
	else
		plain = onnx_relabel(o, t, &encoding);
	if (!o->l->status)
		t->plain = plain;
	return plain;
}

struct onnx_tensor *onnx_cast(struct onnx *o, struct onnx_tensor *t, enum nna_type type)
{
	t = onnx_plain(o, t);
	if (t->type == type)
		return t;
	return onnx_wrap(o, lower_cast(o->l, onnx_stored(o, t), type), t->order);
}

const float *onnx_read_floats(struct onnx *o, struct onnx_tensor *t, const char *what)
{
	return lower_data(o->l, onnx_value(o, onnx_cast(o, t, NNA_F32)), what);
}
