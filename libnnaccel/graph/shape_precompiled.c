// SPDX-License-Identifier: MIT
/* The one operator whose outputs are as the model states them. */
#include "graph/shape.h"

static bool check_constant(const struct infer *c, const char *what, uint32_t index)
{
	return need(nna_layer_input(c->network, c->layer, index)->data, "%s must be constant",
		    what);
}

static bool check_place(const struct infer *c, const struct nna_tensor_desc *desc, int32_t offset)
{
	return need(desc, "an input is missing") && !nna_desc_check(desc) &&
	       check_range("an offset into the arena", offset, 0,
			   c->params->precompiled.arena_bytes - (int64_t)nna_desc_bytes(desc));
}

bool shape_precompiled(struct infer *c)
{
	const struct nna_value *list =
		nna_layer_input(c->network, c->layer, NNA_PRECOMPILED_OFFSETS);
	uint32_t inputs = c->layer->input_count - NNA_PRECOMPILED_INPUTS;
	const int32_t *offsets = list->data;

	if (!check_constant(c, "the code", NNA_PRECOMPILED_CODE) ||
	    !check_constant(c, "the weights", NNA_PRECOMPILED_CONSTANTS) ||
	    !check_constant(c, "the offsets", NNA_PRECOMPILED_OFFSETS) ||
	    !need(list->desc.type == NNA_I32, "the offsets must be int32") ||
	    !check_dims("the offsets", &list->desc, (int32_t)(inputs + c->layer->output_count)) ||
	    !check_range("the size of the cache", c->params->precompiled.cache_bytes, 0,
			 INT32_MAX) ||
	    !need(c->wanted, "the outputs must be stated"))
		return false;
	for (uint32_t i = 0; i < inputs; i++)
		if (!check_place(c, input_desc(c, NNA_PRECOMPILED_INPUTS + i), *offsets++))
			return false;
	for (uint32_t i = 0; i < c->layer->output_count; i++) {
		c->outputs[i] = c->wanted[i];
		if (!check_place(c, &c->outputs[i], *offsets++))
			return false;
	}
	return true;
}
