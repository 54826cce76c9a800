// SPDX-License-Identifier: MIT
/* Shape rules of the operators that move elements. */
#include "graph/shape.h"

/* The first output, for an operator that moves the first input's bytes; NULL if it cannot. */
static struct nna_tensor_desc *start_moved(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_tensor_desc *y = start_output(c, 0, x);

	if (need(y->type == x->type, "the output must be %s like the input, not %s",
		 nna_type_name(x->type), nna_type_name(y->type)) &&
	    need(c->wanted || class_of(x) != PER_CHANNEL,
		 "with an input quantized per channel, the output's quantization must be given"))
		return y;
	return NULL;
}

static bool set_shape(struct nna_tensor_desc *y, const int32_t *shape, int32_t rank)
{
	return y && check_range("the rank", rank, 0, NNA_MAX_RANK) && add_dims(y, shape, rank) &&
	       nna_desc_check(y) == NNA_OK;
}

bool shape_reshape(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	const struct nna_reshape_params *p = &c->params->reshape;
	struct nna_tensor_desc *y = start_moved(c);

	return set_shape(y, p->shape, p->rank) &&
	       need(nna_desc_elements(x) == nna_desc_elements(y), "%s cannot be reshaped to %s",
		    nna_desc_text(x).text, nna_desc_text(y).text);
}

bool shape_copy(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	const struct nna_copy_params *p = &c->params->copy;
	struct nna_tensor_desc *y = start_moved(c);
	int64_t first = p->offset, last = p->offset;

	if (!set_shape(y, p->shape, p->rank))
		return false;
	if (!nna_desc_elements(y))
		return true;
	/* No overflow: the steps of all dimensions add up to less than the output's elements. */
	for (int32_t d = 0; d < p->rank; d++) {
		int64_t reach = (int64_t)(p->shape[d] - 1) * p->stride[d];

		first += MIN(reach, 0);
		last += MAX(reach, 0);
	}
	return need(first >= 0 && last < (int64_t)nna_desc_elements(x),
		    "the copy reads outside its input of %s", nna_desc_text(x).text);
}

bool shape_concat(struct infer *c)
{
	const struct nna_tensor_desc *first = input_desc(c, 0);
	struct nna_tensor_desc *y = output_like(c, first);
	int32_t *axis = &c->params->concat.axis;
	int64_t total = 0;

	if (!check_class("the input", first, PER_TENSOR) || !check_alike("the output", y, first) ||
	    !check_axis(axis, y->rank))
		return false;
	for (uint32_t i = 0; i < c->layer->input_count; i++) {
		const struct nna_tensor_desc *x = input_desc(c, i);

		if (!need(x, "input %u is missing", i) || !check_alike("an input", x, first) ||
		    !check_rank("each input", x, y->rank, y->rank))
			return false;
		y->shape[*axis] = x->shape[*axis];
		total += x->shape[*axis];
		if (!check_shape("an input", x, y->shape, y->rank) ||
		    !check_range("the joined dimension", total, 0, INT32_MAX))
			return false;
	}
	y->shape[*axis] = (int32_t)total;
	return true;
}

bool shape_pad(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *scalar = input_desc(c, 1);
	struct nna_pad_params *p = &c->params->pad;
	struct nna_tensor_desc *y = start_moved(c);

	if (!y || !check_range("the kind of padding", p->kind, 0, NNA_PAD_WRAP) ||
	    !check_class("the input", x, PER_TENSOR) || !check_class("the output", y, PER_TENSOR))
		return false;
	if (scalar && !need(scalar->type == x->type && nna_desc_elements(scalar) == 1,
			    "the value to pad with must be one %s, not %s", nna_type_name(x->type),
			    nna_desc_text(scalar).text))
		return false;
	for (int32_t d = x->rank; d < NNA_MAX_RANK; d++)
		p->before[d] = p->after[d] = 0;
	for (int32_t d = 0; d < x->rank; d++)
		if (!check_range("padding", p->before[d], 0, INT32_MAX) ||
		    !check_range("padding", p->after[d], 0, INT32_MAX) ||
		    !add_dim(y, (int64_t)p->before[d] + x->shape[d] + p->after[d]) ||
		    !need(p->kind == NNA_PAD_CONSTANT || x->shape[d] || !y->shape[d],
			  "an empty dimension has nothing to repeat"))
			return false;
	return true;
}

static bool check_batch_dims(const struct nna_tensor_desc *x, const struct nna_tensor_desc *index,
			     int32_t count, int32_t most)
{
	if (!check_range("the number of batch dimensions", count, 0, most))
		return false;
	for (int32_t d = 0; d < count; d++)
		if (!need(x->shape[d] == index->shape[d],
			  "batch dimension %d is %d in the input but %d in the indices", d,
			  x->shape[d], index->shape[d]))
			return false;
	return true;
}

/* Add the shape of what @index picks out of @x. */
static bool add_picked_dims(struct nna_tensor_desc *y, const struct nna_tensor_desc *x,
			    const struct nna_tensor_desc *index, enum nna_index_kind kind,
			    int32_t *axis, int32_t batch_dims)
{
	int32_t used;

	if (!check_class("the indices", index, INTEGER))
		return false;
	switch (kind) {
	case NNA_INDEX_AXIS:
		return check_axis(axis, x->rank) &&
		       check_batch_dims(x, index, batch_dims, MIN(*axis, index->rank)) &&
		       add_dims(y, x->shape, *axis) &&
		       add_dims(y, index->shape + batch_dims, index->rank - batch_dims) &&
		       add_dims(y, x->shape + *axis + 1, x->rank - *axis - 1);
	case NNA_INDEX_ELEMENTS:
		if (!check_axis(axis, x->rank) || !check_batch_dims(x, index, batch_dims, 0) ||
		    !check_rank("the indices", index, x->rank, x->rank))
			return false;
		for (int32_t d = 0; d < x->rank; d++)
			if (d != *axis && !check_range("a dimension of the indices",
						       index->shape[d], 0, x->shape[d]))
				return false;
		return add_dims(y, index->shape, index->rank);
	case NNA_INDEX_ND:
		*axis = 0;
		if (!check_rank("the indices", index, 1, NNA_MAX_RANK) ||
		    !check_batch_dims(x, index, batch_dims, MIN(x->rank, index->rank - 1)) ||
		    !check_range("the length of an index", index->shape[index->rank - 1], 0,
				 x->rank - batch_dims))
			return false;
		used = batch_dims + index->shape[index->rank - 1];
		return add_dims(y, index->shape, index->rank - 1) &&
		       add_dims(y, x->shape + used, x->rank - used);
	}
	return check_range("the kind of index", kind, 0, NNA_INDEX_ND);
}

bool shape_gather(struct infer *c)
{
	struct nna_gather_params *p = &c->params->gather;
	struct nna_tensor_desc *y = start_moved(c);

	return y && add_picked_dims(y, input_desc(c, 0), input_desc(c, 1), p->kind, &p->axis,
				    p->batch_dims);
}

bool shape_scatter(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *updates = input_desc(c, 2);
	struct nna_scatter_params *p = &c->params->scatter;
	struct nna_tensor_desc picked = { 0 };

	return check_range("the kind of index", p->kind, NNA_INDEX_ELEMENTS, NNA_INDEX_ND) &&
	       check_range("the mode", p->mode, 0, NNA_SCATTER_MAX) &&
	       check_class("the input", x, PER_TENSOR) && check_alike("the updates", updates, x) &&
	       check_encoding("the output", output_like(c, x), x) &&
	       add_picked_dims(&picked, x, input_desc(c, 1), p->kind, &p->axis, 0) &&
	       check_shape("the updates", updates, picked.shape, picked.rank);
}
