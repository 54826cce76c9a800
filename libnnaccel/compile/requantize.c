// SPDX-License-Identifier: MIT
/*
 * Exporters often leave concat and shuffle in float, between dequantizing and quantizing again.
 * Elements only move there, so they can be requantized first and move as bytes.
 */
#include "compile/rewrite.h"

#define MOST_DEPTH 8

/* With @to NULL, whether the value comes only through movement from dequantized tensors. */
static bool retype(struct rewriter *r, const struct nna_layer *reader, uint32_t index,
		   const struct nna_tensor_desc *to, int depth)
{
	struct nna_layer *layer = rewrite_source(r, reader, index, NNA_OP_COUNT);
	struct nna_tensor_desc *desc = &r->graph->values[reader->inputs[index]].desc;

	if (!layer || r->uses[reader->inputs[index]] != 1 || desc->type != NNA_F32 ||
	    depth > MOST_DEPTH)
		return false;
	if (layer->op == NNA_OP_CONVERT) {
		if (r->graph->values[layer->inputs[0]].desc.quant.count != 1)
			return false;
		layer->params.convert.half_even |= !!to;
	} else if (layer->op == NNA_OP_RESHAPE || layer->op == NNA_OP_COPY ||
		   layer->op == NNA_OP_CONCAT) {
		for (uint32_t i = 0; i < layer->input_count; i++)
			if (!retype(r, layer, i, to, depth + 1))
				return false;
	} else {
		return false;
	}
	if (to) {
		desc->type = to->type;
		desc->quant = to->quant;
	}
	return true;
}

/* Only a conversion that rounds ties to even goes by way of the same float. */
void requantize_early(struct rewriter *r, struct nna_layer *layer)
{
	const struct nna_tensor_desc *out = &r->graph->values[layer->outputs[0]].desc;

	if (layer->op == NNA_OP_CONVERT && layer->params.convert.half_even &&
	    out->quant.count == 1 && nna_type_size(out->type) <= 2 && retype(r, layer, 0, NULL, 0))
		retype(r, layer, 0, out, 0);
}
