// SPDX-License-Identifier: MIT
/* Computing the values that depend on constants alone. */
#include "backend/builtin.h"
#include "base.h"
#include "graph/graph.h"

enum nna_status graph_fold_layer(struct nna_graph *graph, const struct nna_layer *layer)
{
	const void **inputs = new_array(const void *, layer->input_count);
	void **outputs = new_array(void *, layer->output_count);
	void *scratch = new_array(char, reference_scratch_bytes(&graph->net, layer));
	enum nna_status status = inputs && outputs && scratch ? NNA_OK : nna_no_memory();

	for (uint32_t i = 0; !status && i < layer->input_count; i++)
		if (layer->inputs[i] != NNA_NONE)
			inputs[i] = graph->values[layer->inputs[i]].data;
	for (uint32_t i = 0; !status && i < layer->output_count; i++) {
		outputs[i] = malloc(MAX(nna_desc_bytes(&graph->values[layer->outputs[i]].desc), 1));
		if (!outputs[i])
			status = nna_no_memory();
	}
	if (!status)
		status = reference_run(&graph->net, layer, inputs, outputs, scratch);

	for (uint32_t i = 0; outputs && i < layer->output_count; i++) {
		if (status) {
			free(outputs[i]);
			continue;
		}
		graph->values[layer->outputs[i]].data = outputs[i];
		graph->facts[layer->outputs[i]].folded = outputs[i];
	}
	free(inputs);
	free(outputs);
	free(scratch);
	return status ? layer_fail(status, layer) : NNA_OK;
}

void graph_free_folded(struct nna_graph *graph, uint32_t value)
{
	if (!graph->facts[value].folded)
		return;
	free(graph->facts[value].folded);
	graph->facts[value].folded = NULL;
	graph->values[value].data = NULL;
	graph->values[value].dropped = true;
}

/* A layer that waits for its inputs to be computed, and the next one to look at. */
struct frame {
	uint32_t layer, input;
};

enum nna_status nna_graph_evaluate(struct nna_graph *graph, uint32_t value, const void **data)
{
	enum nna_status status = NNA_OK;
	struct frame *stack;
	uint32_t depth = 0;

	if (!nna_graph_is_constant(graph, value))
		return nna_fail(NNA_INVALID, "tensor \"%s\" is not constant",
				value < graph->net.value_count ? graph->values[value].name : "");
	*data = graph->values[value].data;
	if (*data)
		return NNA_OK;

	/* No recursion: a file decides how long the chain is. */
	stack = reallocarray(NULL, graph->net.layer_count, sizeof(*stack));
	if (!stack)
		return nna_no_memory();
	stack[depth++] = (struct frame){ .layer = graph->values[value].producer };
	while (depth && !status) {
		struct frame *top = &stack[depth - 1];
		const struct nna_layer *layer = &graph->layers[top->layer];
		const struct nna_value *input;

		if (top->input == layer->input_count) {
			status = graph_fold_layer(graph, layer);
			depth--;
			continue;
		}
		input = nna_layer_input(&graph->net, layer, top->input++);
		if (input && !input->data)
			stack[depth++] = (struct frame){ .layer = input->producer };
	}
	free(stack);
	*data = graph->values[value].data;
	return status;
}
