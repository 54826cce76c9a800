// SPDX-License-Identifier: MIT
/* Cutting a self-contained network out of the model for each workload. */
#include "base.h"
#include "compile/model.h"

struct cutter {
	struct nna_model *model;
	bool *leaves;	  /* per value: something outside its workload reads it */
	uint32_t *local;  /* per value: its index in the current workload, or NNA_NONE */
	uint32_t *global; /* the other way */
	uint32_t count;
};

static void find_leaving(struct cutter *c)
{
	const struct nna_model *model = c->model;
	const struct nna_graph *graph = model->graph;

	for (uint32_t i = 0; i < graph->net.value_count; i++) {
		c->leaves[i] = graph->facts[i].output ||
			       (model->options.flags & NNA_LAYER_BY_LAYER);
		c->local[i] = NNA_NONE;
	}
	for (uint32_t i = 0; i < graph->net.layer_count; i++) {
		const struct nna_layer *layer = &graph->layers[i];

		for (uint32_t j = 0; j < layer->input_count; j++) {
			const struct nna_value *value = nna_layer_input(&graph->net, layer, j);

			if (value && value->producer != NNA_NONE &&
			    model->placements[value->producer].workload !=
				    model->placements[i].workload)
				c->leaves[layer->inputs[j]] = true;
		}
	}
}

static const uint32_t *renumber(struct cutter *c, const uint32_t *values, uint32_t count)
{
	uint32_t *local = heap_array(&c->model->heap, uint32_t, count);

	for (uint32_t i = 0; local && i < count; i++) {
		if (values[i] != NNA_NONE && c->local[values[i]] == NNA_NONE) {
			c->local[values[i]] = c->count;
			c->global[c->count++] = values[i];
		}
		local[i] = values[i] == NNA_NONE ? NNA_NONE : c->local[values[i]];
	}
	return local;
}

/* Append to the model's ports, and to @ports, the inputs or the outputs of the workload. */
static uint32_t list_ports(struct cutter *c, const struct nna_value *values, bool outputs,
			   uint32_t *ports)
{
	struct nna_model *model = c->model;
	uint32_t count = 0;

	for (uint32_t i = 0; i < c->count; i++) {
		bool inner = values[i].producer != NNA_NONE;

		if (values[i].data || inner != outputs || (inner && !c->leaves[c->global[i]]))
			continue;
		ports[count++] = i;
		model->ports[model->port_count++].value = c->global[i];
	}
	return count;
}

static enum nna_status cut(struct cutter *c, struct workload *workload)
{
	struct nna_model *model = c->model;
	struct nna_network *net = &workload->net;
	struct nna_layer *layers = heap_copy(&model->heap,
					     &model->graph->layers[workload->first_layer],
					     net->layer_count * sizeof(*layers));
	struct nna_value *values;
	uint32_t *ports;

	if (!layers)
		return nna_no_memory();
	c->count = 0;
	for (uint32_t i = 0; i < net->layer_count; i++) {
		layers[i].inputs = renumber(c, layers[i].inputs, layers[i].input_count);
		layers[i].outputs = renumber(c, layers[i].outputs, layers[i].output_count);
		if (!layers[i].inputs || !layers[i].outputs)
			return nna_no_memory();
	}
	values = heap_array(&model->heap, struct nna_value, c->count);
	ports = heap_array(&model->heap, uint32_t, c->count);
	workload->model_values = heap_copy(&model->heap, c->global, c->count * sizeof(*c->global));
	if (!values || !ports || !workload->model_values)
		return nna_no_memory();
	for (uint32_t i = 0; i < c->count; i++) {
		values[i] = model->graph->values[c->global[i]];
		values[i].producer -= workload->first_layer;
		if (values[i].producer >= net->layer_count)
			values[i].producer = NNA_NONE;
		c->local[c->global[i]] = NNA_NONE;
	}

	net->layers = layers;
	net->values = values;
	net->value_count = c->count;
	workload->first_port = model->port_count;
	net->inputs = ports;
	net->input_count = list_ports(c, values, false, ports);
	net->outputs = ports + net->input_count;
	net->output_count = list_ports(c, values, true, ports + net->input_count);
	workload->port_count = net->input_count + net->output_count;
	return NNA_OK;
}

enum nna_status cut_partitions(struct nna_model *model)
{
	const struct nna_network *net = &model->graph->net;
	struct cutter c = {
		.model = model,
		.leaves = new_array(bool, net->value_count),
		.local = new_array(uint32_t, net->value_count),
		.global = new_array(uint32_t, net->value_count),
	};
	enum nna_status status = NNA_OK;
	size_t operands = 0;

	for (uint32_t i = 0; i < net->layer_count; i++)
		operands += net->layers[i].input_count + net->layers[i].output_count;
	model->ports = heap_array(&model->heap, struct port, operands);
	if (c.leaves && c.local && c.global && model->ports)
		find_leaving(&c);
	else
		status = nna_no_memory();
	for (uint32_t i = 0; !status && i < model->workload_count; i++)
		status = cut(&c, &model->workloads[i]);
	free(c.leaves);
	free(c.local);
	free(c.global);
	return status;
}
