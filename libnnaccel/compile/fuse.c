// SPDX-License-Identifier: MIT
/* Fusions that every backend gains from, and that change no result. */
#include <math.h>

#include "compile/rewrite.h"
#include "graph/ops.h"

static float bound(float x, float min, float max)
{
	return fminf(fmaxf(x, min), max);
}

void fuse_clamp(struct rewriter *r, struct nna_layer *layer)
{
	struct nna_layer *source = rewrite_source(r, layer, 0, NNA_OP_COUNT);
	const struct nna_unary_params *unary = &layer->params.unary;
	struct nna_value *in, *out;
	struct nna_clamp *clamp;

	if (layer->op != NNA_OP_UNARY || unary->kind != NNA_UNARY_CLAMP || !source ||
	    !op_takes_clamp(source->op) || source->outputs[0] != layer->inputs[0] ||
	    r->uses[layer->inputs[0]] != 1 || !(unary->alpha <= unary->beta))
		return;
	in = &r->graph->values[layer->inputs[0]];
	out = &r->graph->values[layer->outputs[0]];
	if (!nna_desc_same_encoding(&in->desc, &out->desc) ||
	    (in->desc.type != NNA_F32 && in->desc.type != NNA_F16 && in->desc.quant.count != 1))
		return;

	clamp = &source->params.clamp;
	if (!clamp->enabled)
		*clamp = (struct nna_clamp){ true, -INFINITY, INFINITY };
	clamp->min = bound(clamp->min, unary->alpha, unary->beta);
	clamp->max = bound(clamp->max, unary->alpha, unary->beta);
	((uint32_t *)source->outputs)[0] = layer->outputs[0];
	out->producer = in->producer;
}

static bool pads_with_zero(const struct rewriter *r, const struct nna_layer *pad)
{
	const struct nna_value *fill = nna_layer_input(&r->graph->net, pad, 1);

	if (pad->params.pad.kind != NNA_PAD_CONSTANT)
		return false;
	return !fill || (fill->data && fill->desc.type == NNA_F32 && !*(const float *)fill->data);
}

void fuse_padding(struct rewriter *r, struct nna_layer *layer)
{
	const struct nna_layer *pad = rewrite_source(r, layer, 0, NNA_OP_PAD);
	struct nna_window *window = &layer->params.conv.window;
	const struct nna_tensor_desc *in;
	const int32_t *before, *after;

	if (layer->op != NNA_OP_CONV || !pad || !pads_with_zero(r, pad))
		return;
	in = &r->graph->values[pad->inputs[0]].desc;
	before = pad->params.pad.before;
	after = pad->params.pad.after;
	if (before[0] || after[0] || before[in->rank - 1] || after[in->rank - 1] ||
	    !nna_desc_same_encoding(in, &r->graph->values[layer->inputs[0]].desc))
		return;
	for (int d = 1; d < in->rank - 1; d++)
		if (before[d] < 0 || after[d] < 0)
			return;

	for (int d = 0; d < in->rank - 2; d++) {
		window->before[d] += before[d + 1];
		window->after[d] += after[d + 1];
	}
	rewrite_set_input(r, layer, 0, pad->inputs[0]);
}
