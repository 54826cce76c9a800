// SPDX-License-Identifier: MIT
/* Rewrites that spare data from being moved twice, or at all. */
#include <string.h>

#include "base.h"
#include "compile/rewrite.h"

static const struct nna_tensor_desc *input_desc(const struct rewriter *r,
						const struct nna_layer *layer)
{
	return &r->graph->values[layer->inputs[0]].desc;
}

static const struct nna_tensor_desc *output_desc(const struct rewriter *r,
						 const struct nna_layer *layer)
{
	return &r->graph->values[layer->outputs[0]].desc;
}

static bool keeps_encoding(const struct rewriter *r, const struct nna_layer *layer)
{
	return input_desc(r, layer)->quant.count <= 1 &&
	       nna_desc_same_encoding(input_desc(r, layer), output_desc(r, layer));
}

/*
 * Make @outer, which reads what @inner wrote, read @inner's input. That works if each of its
 * steps moves along one of @inner's dimensions and never carries into the next.
 */
static bool compose_copies(struct nna_copy_params *outer, const struct nna_copy_params *inner)
{
	int64_t packed[NNA_MAX_RANK], low[NNA_MAX_RANK], high[NNA_MAX_RANK];
	int64_t unit = 1, offset = inner->offset;
	struct nna_copy_params both = *outer;

	for (int d = inner->rank - 1; d >= 0; d--) {
		packed[d] = unit;
		low[d] = high[d] = outer->offset / unit % inner->shape[d];
		offset += low[d] * inner->stride[d];
		unit *= inner->shape[d];
	}
	for (int i = 0; i < outer->rank; i++) {
		int64_t stride = outer->stride[i], step;
		int d = 0;

		both.stride[i] = 0;
		if (outer->shape[i] == 1 || !stride)
			continue;
		while (d < inner->rank && (inner->shape[d] == 1 || stride % packed[d]))
			d++;
		if (d >= inner->rank)
			return false;
		step = stride / packed[d];
		*(step < 0 ? &low[d] : &high[d]) += step * (outer->shape[i] - 1);
		if (low[d] < 0 || high[d] >= inner->shape[d])
			return false;
		both.stride[i] = (int32_t)(step * inner->stride[d]);
	}
	both.offset = (int32_t)offset;
	*outer = both;
	return true;
}

static bool copies_in_order(const struct nna_copy_params *copy, size_t input_elements)
{
	size_t unit = 1;

	for (int d = copy->rank - 1; d >= 0; d--) {
		if (copy->shape[d] > 1 && (size_t)copy->stride[d] != unit)
			return false;
		unit *= (size_t)copy->shape[d];
	}
	return !copy->offset && unit == input_elements;
}

static void become_reshape(const struct rewriter *r, struct nna_layer *layer)
{
	const struct nna_tensor_desc *out = output_desc(r, layer);

	layer->op = NNA_OP_RESHAPE;
	memset(&layer->params, 0, sizeof(layer->params));
	layer->params.reshape.rank = out->rank;
	memcpy(layer->params.reshape.shape, out->shape, sizeof(out->shape));
}

static void drop_empty_inputs(const struct rewriter *r, struct nna_layer *layer)
{
	uint32_t *inputs = (uint32_t *)layer->inputs, kept = 0;

	for (uint32_t i = 0; i < layer->input_count; i++)
		if (nna_desc_elements(&r->graph->values[inputs[i]].desc))
			inputs[kept++] = inputs[i];
	layer->input_count = kept;
}

/* Both RESHAPE and COPY index their input as if it were flat, so its shape does not matter. */
static void skip_reshape(struct rewriter *r, struct nna_layer *layer)
{
	const struct nna_layer *source = rewrite_source(r, layer, 0, NNA_OP_RESHAPE);

	if (source && keeps_encoding(r, source))
		rewrite_set_input(r, layer, 0, source->inputs[0]);
}

static void merge_copies(struct rewriter *r, struct nna_layer *layer)
{
	const struct nna_layer *source = rewrite_source(r, layer, 0, NNA_OP_COPY);

	if (source && keeps_encoding(r, source) &&
	    compose_copies(&layer->params.copy, &source->params.copy))
		rewrite_set_input(r, layer, 0, source->inputs[0]);
}

void simplify_movement(struct rewriter *r, struct nna_layer *layer)
{
	if (layer->op == NNA_OP_CONCAT)
		drop_empty_inputs(r, layer);
	if (!nna_layer_input(&r->graph->net, layer, 0) || !keeps_encoding(r, layer))
		return;

	switch (layer->op) {
	case NNA_OP_COPY:
		skip_reshape(r, layer);
		merge_copies(r, layer);
		if (!copies_in_order(&layer->params.copy, nna_desc_elements(input_desc(r, layer))))
			return;
		break;
	case NNA_OP_CONCAT:
		if (layer->input_count > 1)
			return;
		break;
	case NNA_OP_CAST:
	case NNA_OP_CONVERT:
	case NNA_OP_RESHAPE:
		break;
	default:
		return;
	}
	become_reshape(r, layer);
	skip_reshape(r, layer);
	if (nna_desc_same_shape(input_desc(r, layer), output_desc(r, layer)))
		r->same_as[layer->outputs[0]] = layer->inputs[0];
}
