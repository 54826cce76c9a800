// SPDX-License-Identifier: MIT
/* The passes over a whole graph, in order. */
#include <string.h>

#include "base.h"
#include "compile/model.h"
#include "compile/rewrite.h"

struct nna_layer *rewrite_source(const struct rewriter *r, const struct nna_layer *layer,
				 uint32_t index, enum nna_op op)
{
	const struct nna_value *value = nna_layer_input(&r->graph->net, layer, index);
	struct nna_layer *source;

	if (!value || value->data || value->producer == NNA_NONE)
		return NULL;
	source = &r->graph->layers[value->producer];
	return op == NNA_OP_COUNT || source->op == op ? source : NULL;
}

void rewrite_set_input(struct rewriter *r, struct nna_layer *layer, uint32_t index, uint32_t value)
{
	r->uses[layer->inputs[index]]--;
	r->uses[value]++;
	((uint32_t *)layer->inputs)[index] = value;
}

static bool is_needed(const struct rewriter *r, const struct nna_layer *layer, uint32_t index)
{
	for (uint32_t i = 0; i < layer->output_count; i++) {
		const struct nna_value *value = &r->graph->values[layer->outputs[i]];

		if (r->uses[layer->outputs[i]] && !value->data && value->producer == index)
			return true;
	}
	return false;
}

/* Drop the layers that no result depends on, and count the uses that remain. */
static void drop_unused(struct rewriter *r)
{
	struct nna_graph *graph = r->graph;
	uint32_t count = graph->net.layer_count, first = count;

	memset(r->uses, 0, graph->net.value_count * sizeof(*r->uses));
	for (uint32_t i = 0; i < graph->net.output_count; i++)
		r->uses[graph->outputs[i]]++;
	for (uint32_t i = 0; i < graph->state_count; i++)
		if (graph->states[i].next != NNA_NONE)
			r->uses[graph->states[i].next]++;
	for (uint32_t i = count; i--;) {
		const struct nna_layer *layer = &graph->layers[i];

		if (!is_needed(r, layer, i))
			continue;
		for (uint32_t j = 0; j < layer->input_count; j++)
			if (layer->inputs[j] != NNA_NONE)
				r->uses[layer->inputs[j]]++;
		graph->layers[--first] = *layer;
	}
	graph->net.layer_count = count - first;
	memmove(graph->layers, graph->layers + first, (count - first) * sizeof(*graph->layers));
	graph_find_producers(graph);
}

static void release_constant(struct rewriter *r, uint32_t value)
{
	if (!r->uses[value])
		graph_free_folded(r->graph, value);
}

static enum nna_status fold_constants(struct rewriter *r)
{
	struct nna_graph *graph = r->graph;

	for (uint32_t i = 0; i < graph->net.layer_count; i++) {
		const struct nna_layer *layer = &graph->layers[i];
		enum nna_status status;
		bool foldable = true;

		for (uint32_t j = 0; j < layer->output_count; j++)
			foldable &= graph->facts[layer->outputs[j]].foldable;
		if (!foldable)
			continue;
		status = graph_fold_layer(graph, layer);
		if (status)
			return status;
		/* Free each step of a long computation as soon as the next has read it. */
		for (uint32_t j = 0; j < layer->input_count; j++) {
			if (layer->inputs[j] == NNA_NONE)
				continue;
			r->uses[layer->inputs[j]]--;
			release_constant(r, layer->inputs[j]);
		}
	}
	return NNA_OK;
}

static void rewrite_each(struct rewriter *r, void (*rule)(struct rewriter *, struct nna_layer *))
{
	struct nna_graph *graph = r->graph;

	for (uint32_t i = 0; i < graph->net.value_count; i++)
		r->same_as[i] = i;
	for (uint32_t i = 0; i < graph->net.layer_count; i++) {
		struct nna_layer *layer = &graph->layers[i];

		for (uint32_t j = 0; j < layer->input_count; j++)
			if (layer->inputs[j] != NNA_NONE)
				rewrite_set_input(r, layer, j, r->same_as[layer->inputs[j]]);
		rule(r, layer);
	}
	drop_unused(r);
}

enum nna_status optimize(struct nna_graph *graph)
{
	static void (*const rules[])(struct rewriter *, struct nna_layer *) = {
		requantize_early,     simplify_movement,     fuse_clamp,     fuse_padding,
		recognize_activation, recognize_temperature, recognize_norm,
	};
	struct rewriter r = {
		.graph = graph,
		.uses = new_array(uint32_t, graph->net.value_count),
		.same_as = new_array(uint32_t, graph->net.value_count),
	};
	enum nna_status status = r.uses && r.same_as ? NNA_OK : nna_no_memory();

	if (!status) {
		drop_unused(&r);
		status = fold_constants(&r);
	}
	if (!status) {
		drop_unused(&r);
		for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
			rewrite_each(&r, rules[i]);
		for (uint32_t i = 0; i < graph->net.value_count; i++)
			release_constant(&r, i);
		status = r.status;
	}
	free(r.uses);
	free(r.same_as);
	return status;
}
