// SPDX-License-Identifier: MIT
/* The public graph builder. */
#include <string.h>

#include "base.h"
#include "graph/graph.h"
#include "graph/ops.h"

#define MAX_LAYER_OUTPUTS 8

struct graph_cleanup {
	struct graph_cleanup *next;
	void (*release)(void *data);
	void *data;
};

enum nna_status nna_graph_create(struct nna_graph **graph)
{
	*graph = new_array(struct nna_graph, 1);
	if (!*graph)
		return nna_no_memory();
	atomic_init(&(*graph)->refs, 1);
	return NNA_OK;
}

/* Clones hold a graph for its names and for what it borrows. */
static void put_graph(struct nna_graph *graph)
{
	if (atomic_fetch_sub(&graph->refs, 1) > 1)
		return;
	for (struct graph_cleanup *cleanup = graph->cleanups; cleanup; cleanup = cleanup->next)
		cleanup->release(cleanup->data);
	for (uint32_t i = 0; i < graph->net.value_count; i++)
		free(graph->facts[i].folded);
	free(graph->values);
	free(graph->facts);
	free(graph->layers);
	free(graph->inputs);
	free(graph->outputs);
	free(graph->states);
	free(graph->blocks);
	heap_free(&graph->heap);
	if (graph->source)
		put_graph(graph->source);
	free(graph);
}

void nna_graph_release(struct nna_graph *graph)
{
	if (!graph)
		return;
	graph_drop_blocks(graph, true);
	put_graph(graph);
}

enum nna_status nna_graph_on_release(struct nna_graph *graph, void (*release)(void *data),
				     void *data)
{
	struct graph_cleanup *cleanup = heap_array(&graph->heap, struct graph_cleanup, 1);

	if (!cleanup) {
		release(data);
		return nna_no_memory();
	}
	*cleanup = (struct graph_cleanup){ graph->cleanups, release, data };
	graph->cleanups = cleanup;
	return NNA_OK;
}

static void publish(struct nna_graph *graph)
{
	graph->net.values = graph->values;
	graph->net.layers = graph->layers;
	graph->net.inputs = graph->inputs;
	graph->net.outputs = graph->outputs;
}

/* Room for one more. Arrays double, so the count alone tells when one is full. */
static bool make_room(struct nna_graph *graph, void *array, uint32_t count, size_t size)
{
	void *items;

	if (count & (count - 1))
		return true;
	memcpy(&items, array, sizeof(items));
	items = reallocarray(items, MAX(2 * count, 1), size);
	if (!items)
		return false;
	memcpy(array, &items, sizeof(items));
	publish(graph);
	return true;
}

#define room_in(graph, array, count) \
	make_room(graph, &(graph)->array, count, sizeof(*(graph)->array))

void *nna_graph_alloc(struct nna_graph *graph, size_t bytes)
{
	void *data = room_in(graph, blocks, graph->block_count) ?
			     graph_new_block(&graph->blocks[graph->block_count], bytes) :
			     NULL;

	graph->block_count += !!data;
	return data;
}

static enum nna_status add_value(struct nna_graph *graph, const char *name,
				 const struct nna_tensor_desc *desc, uint32_t *index)
{
	static const max_align_t nothing;
	uint32_t count = graph->net.value_count;
	enum nna_status status = nna_desc_check(desc);
	struct nna_value *value;

	if (status)
		return nna_fail(status, "tensor \"%s\": %s", name ? name : "", nna_error());
	if (count == NNA_MAX_VALUES)
		return nna_fail(NNA_UNSUPPORTED, "the graph is past the limit of %u tensors",
				count);
	if (!room_in(graph, values, count) || !room_in(graph, facts, count))
		return nna_no_memory();

	value = &graph->values[count];
	*value = (struct nna_value){
		.name = heap_string(&graph->heap, name),
		.desc = { .type = desc->type, .rank = desc->rank, .quant = desc->quant },
		/* An empty tensor is a constant, so no backend has to compute or bind one. */
		.data = nna_desc_elements(desc) ? NULL : &nothing,
		.producer = NNA_NONE,
	};
	memcpy(value->desc.shape, desc->shape, desc->rank * sizeof(desc->shape[0]));
	if (!value->name || heap_keep_quant(&graph->heap, &value->desc))
		return nna_no_memory();
	graph->facts[count] = (struct value_facts){ .foldable = value->data };
	*index = graph->net.value_count++;
	return NNA_OK;
}

enum nna_status nna_graph_add_input(struct nna_graph *graph, const char *name,
				    const struct nna_tensor_desc *desc, uint32_t *value)
{
	struct nna_tensor_desc own = *desc; /* @desc may lie in the array that is about to move */
	enum nna_status status;

	if (!room_in(graph, inputs, graph->net.input_count))
		return nna_no_memory();
	status = add_value(graph, name, &own, value);
	if (!status)
		graph->inputs[graph->net.input_count++] = *value;
	return status;
}

enum nna_status nna_graph_add_constant(struct nna_graph *graph, const char *name,
				       const struct nna_tensor_desc *desc, const void *data,
				       size_t bytes, enum nna_ownership ownership, uint32_t *value)
{
	struct nna_tensor_desc own = *desc;
	enum nna_status status = add_value(graph, name, &own, value);

	if (status)
		return status;
	if (bytes != nna_desc_bytes(&own) || (bytes && !data)) {
		graph->net.value_count--;
		return nna_fail(NNA_INVALID, "tensor \"%s\": %s takes %zu bytes, not %zu",
				name ? name : "", nna_desc_text(&own).text, nna_desc_bytes(&own),
				data ? bytes : 0);
	}
	if (!bytes)
		return NNA_OK;
	if (ownership != NNA_BORROW || (uintptr_t)data % nna_type_size(own.type)) {
		void *copy = nna_graph_alloc(graph, bytes);

		data = copy ? memcpy(copy, data, bytes) : NULL;
	}
	if (!data) {
		graph->net.value_count--;
		return nna_no_memory();
	}
	graph->values[*value].data = data;
	graph->facts[*value].foldable = true;
	return NNA_OK;
}

enum nna_status layer_fail(enum nna_status status, const struct nna_layer *layer)
{
	const char *op = nna_op_name(layer->op);

	if (*layer->name)
		return nna_fail(status, "layer \"%s\" (%s): %s", layer->name, op, nna_error());
	return nna_fail(status, "layer %u (%s): %s", layer->id, op, nna_error());
}

static enum nna_status infer_outputs(const struct nna_graph *graph, struct nna_layer *layer,
				     const struct nna_tensor_desc *wanted,
				     struct nna_tensor_desc *outputs)
{
	enum nna_status status;

	if (layer->output_count > MAX_LAYER_OUTPUTS)
		return nna_fail(NNA_INVALID, "no operator has %u outputs", layer->output_count);
	for (uint32_t i = 0; i < layer->input_count; i++)
		if (layer->inputs[i] != NNA_NONE && layer->inputs[i] >= graph->net.value_count)
			return nna_fail(NNA_INVALID, "input %u is not a value of this graph", i);
	status = op_infer(&graph->net, layer, wanted, outputs);
	for (uint32_t i = 0; !status && i < layer->output_count; i++)
		status = nna_desc_check(&outputs[i]);
	return status;
}

enum nna_status nna_graph_add_layer(struct nna_graph *graph, const struct nna_layer_desc *desc,
				    uint32_t *values)
{
	struct nna_tensor_desc outputs[MAX_LAYER_OUTPUTS] = { 0 };
	uint32_t first = graph->net.value_count, *indices;
	struct nna_layer layer = {
		.id = graph->net.layer_count,
		.op = desc->op,
		.params = desc->params,
		.input_count = desc->input_count,
		.output_count = MAX(desc->output_count, 1),
	};
	enum nna_status status;
	bool foldable = desc->op != NNA_OP_PRECOMPILED;

	if ((unsigned int)desc->op >= NNA_OP_COUNT)
		return nna_fail(NNA_INVALID, "%d is not an operator", desc->op);
	if (desc->input_count > NNA_MAX_VALUES || (desc->input_count && !desc->inputs))
		return nna_fail(NNA_INVALID, "a layer's list of inputs is missing or too long");
	layer.name = heap_string(&graph->heap, desc->name);
	layer.inputs = heap_copy(&graph->heap, desc->inputs, desc->input_count * sizeof(uint32_t));
	if (!layer.name || !layer.inputs)
		return nna_no_memory();
	status = infer_outputs(graph, &layer, desc->outputs, outputs);
	if (status)
		return layer_fail(status, &layer);

	indices = heap_array(&graph->heap, uint32_t, layer.output_count);
	if (!indices || !room_in(graph, layers, layer.id))
		return nna_no_memory();
	for (uint32_t i = 0; i < layer.input_count; i++)
		foldable &= layer.inputs[i] == NNA_NONE || graph->facts[layer.inputs[i]].foldable;
	for (uint32_t i = 0; i < layer.output_count; i++) {
		status = add_value(graph, NULL, &outputs[i], &indices[i]);
		if (status) {
			graph->net.value_count = first;
			return status;
		}
		graph->values[indices[i]].name = layer.name;
		graph->values[indices[i]].producer = layer.id;
		graph->facts[indices[i]].foldable |= foldable;
		values[i] = indices[i];
	}
	layer.outputs = indices;
	graph->layers[graph->net.layer_count++] = layer;
	return NNA_OK;
}

static enum nna_status check_value(const struct nna_graph *graph, uint32_t value)
{
	if (value >= graph->net.value_count)
		return nna_fail(NNA_INVALID, "%u is not a value of this graph", value);
	return NNA_OK;
}

/* What leaves a run needs memory of its own: a layer must write it, for this use alone. */
static enum nna_status claim_result(struct nna_graph *graph, const char *name, uint32_t *value)
{
	enum nna_status status = check_value(graph, *value);

	if (!status &&
	    (graph->values[*value].producer == NNA_NONE || graph->facts[*value].output)) {
		const struct nna_tensor_desc *desc = &graph->values[*value].desc;
		struct nna_layer_desc copy = {
			.name = name,
			.op = NNA_OP_RESHAPE,
			.params.reshape.rank = desc->rank,
			.input_count = 1,
			.inputs = value,
		};

		memcpy(copy.params.reshape.shape, desc->shape, sizeof(desc->shape));
		status = nna_graph_add_layer(graph, &copy, value);
	}
	if (!status)
		graph->facts[*value].output = true;
	return status;
}

enum nna_status nna_graph_add_output(struct nna_graph *graph, const char *name, uint32_t value)
{
	enum nna_status status;

	name = heap_string(&graph->heap, name);
	if (!name || !room_in(graph, outputs, graph->net.output_count))
		return nna_no_memory();
	status = claim_result(graph, name, &value);
	if (status)
		return status;
	if (*name)
		graph->values[value].name = name;
	graph->outputs[graph->net.output_count++] = value;
	return NNA_OK;
}

enum nna_status nna_graph_add_state(struct nna_graph *graph, const char *name,
				    const struct nna_tensor_desc *desc, uint32_t *value)
{
	struct nna_tensor_desc own = *desc;
	enum nna_status status;

	if (own.quant.count > 1)
		return nna_fail(NNA_UNSUPPORTED, "state \"%s\" is quantized per channel",
				name ? name : "");
	if (!room_in(graph, states, graph->state_count))
		return nna_no_memory();
	status = add_value(graph, name, &own, value);
	if (!status)
		graph->states[graph->state_count++] = (struct graph_state){ *value, NNA_NONE };
	return status;
}

enum nna_status nna_graph_update_state(struct nna_graph *graph, uint32_t state, uint32_t next)
{
	const struct nna_value *value;
	enum nna_status status = check_value(graph, next);
	uint32_t i = graph->state_count;

	if (status)
		return status;
	while (i && graph->states[i - 1].value != state)
		i--;
	if (!i)
		return nna_fail(NNA_INVALID, "value %u is not a state", state);
	value = &graph->values[state];
	if (value->desc.type != graph->values[next].desc.type ||
	    nna_desc_elements(&value->desc) != nna_desc_elements(&graph->values[next].desc))
		return nna_fail(NNA_INVALID, "state \"%s\" is %s but its update is %s", value->name,
				nna_desc_text(&value->desc).text,
				nna_desc_text(&graph->values[next].desc).text);
	status = claim_result(graph, value->name, &next);
	if (!status)
		graph->states[i - 1].next = next;
	return status;
}

bool nna_graph_is_constant(const struct nna_graph *graph, uint32_t value)
{
	return value < graph->net.value_count && graph->facts[value].foldable;
}

const struct nna_network *nna_graph_network(const struct nna_graph *graph)
{
	return &graph->net;
}

const struct nna_value *nna_layer_input(const struct nna_network *network,
					const struct nna_layer *layer, uint32_t index)
{
	if (index >= layer->input_count || layer->inputs[index] == NNA_NONE)
		return NULL;
	return &network->values[layer->inputs[index]];
}

const struct nna_value *nna_layer_output(const struct nna_network *network,
					 const struct nna_layer *layer, uint32_t index)
{
	return index < layer->output_count ? &network->values[layer->outputs[index]] : NULL;
}

static void *duplicate(const void *items, size_t count, size_t size)
{
	void *copy = calloc(MAX(count, 1), size);

	return copy && count ? memcpy(copy, items, count * size) : copy;
}

enum nna_status graph_clone(struct nna_graph *graph, struct nna_graph **clone)
{
	const struct nna_network *net = &graph->net;
	struct nna_graph *copy;
	bool failed;

	if (nna_graph_create(&copy))
		return NNA_NO_MEMORY;
	copy->values = duplicate(graph->values, net->value_count, sizeof(*copy->values));
	copy->facts = duplicate(graph->facts, net->value_count, sizeof(*copy->facts));
	copy->layers = duplicate(graph->layers, net->layer_count, sizeof(*copy->layers));
	copy->inputs = duplicate(graph->inputs, net->input_count, sizeof(*copy->inputs));
	copy->outputs = duplicate(graph->outputs, net->output_count, sizeof(*copy->outputs));
	copy->states = duplicate(graph->states, graph->state_count, sizeof(*copy->states));
	copy->blocks = duplicate(graph->blocks, graph->block_count, sizeof(*copy->blocks));
	failed = !copy->blocks || !copy->values || !copy->facts || !copy->layers || !copy->inputs ||
		 !copy->outputs || !copy->states;

	for (uint32_t i = 0; !failed && i < net->layer_count; i++) {
		struct nna_layer *layer = &copy->layers[i];

		layer->inputs = heap_copy(&copy->heap, layer->inputs,
					  layer->input_count * sizeof(uint32_t));
		layer->outputs = heap_copy(&copy->heap, layer->outputs,
					   layer->output_count * sizeof(uint32_t));
		failed = !layer->inputs || !layer->outputs;
	}
	if (failed) {
		nna_graph_release(copy);
		return nna_no_memory();
	}
	for (uint32_t i = 0; i < net->value_count; i++)
		copy->facts[i].folded = NULL;
	atomic_fetch_add(&graph->refs, 1);
	copy->source = graph;
	copy->net = *net;
	copy->state_count = graph->state_count;
	copy->block_count = graph->block_count;
	graph_share_blocks(copy);
	publish(copy);
	*clone = copy;
	return NNA_OK;
}

void graph_find_producers(struct nna_graph *graph)
{
	for (uint32_t i = 0; i < graph->net.value_count; i++)
		graph->values[i].producer = NNA_NONE;
	for (uint32_t i = 0; i < graph->net.layer_count; i++)
		for (uint32_t j = 0; j < graph->layers[i].output_count; j++)
			graph->values[graph->layers[i].outputs[j]].producer = i;
}
