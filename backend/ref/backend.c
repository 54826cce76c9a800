// SPDX-License-Identifier: MIT
/* The "ref" backend: every layer, one after the other, with the reference kernels. */
#include "backend/builtin.h"
#include "base.h"

/* A block per value, empty unless the value lives in the scratch, then the kernels' own. */
struct workload {
	const struct nna_network *network;
	struct nna_block *blocks;
	uint32_t most_inputs, most_outputs;
};

struct instance {
	const struct workload *workload;
	void **values; /* an address for each of the blocks */
	const void **inputs;
	void **outputs;
};

static enum nna_status open_device(struct nna_device *device)
{
	device->description = "reference loops";
	return NNA_OK;
}

static enum nna_status supports(void *device __maybe_unused,
				const struct nna_network *network __maybe_unused,
				const struct nna_layer *layer,
				const struct nna_compile_options *options __maybe_unused)
{
	return reference_supports(layer);
}

static void destroy_workload(void *priv)
{
	struct workload *w = priv;

	free(w->blocks);
	free(w);
}

static void list_blocks(struct workload *w)
{
	const struct nna_network *network = w->network;
	struct nna_block *own = &w->blocks[network->value_count];

	own->last = network->layer_count;
	for (uint32_t step = 0; step < network->layer_count; step++) {
		const struct nna_layer *layer = &network->layers[step];
		size_t scratch = reference_scratch_bytes(network, layer);

		for (uint32_t i = 0; i < layer->input_count; i++)
			if (layer->inputs[i] != NNA_NONE)
				w->blocks[layer->inputs[i]].last = step;
		for (uint32_t i = 0; i < layer->output_count; i++)
			w->blocks[layer->outputs[i]] = (struct nna_block){
				.size = nna_desc_bytes(&nna_layer_output(network, layer, i)->desc),
				.first = step,
				.last = step,
			};
		own->size = MAX(own->size, scratch);
		w->most_inputs = MAX(w->most_inputs, layer->input_count);
		w->most_outputs = MAX(w->most_outputs, layer->output_count);
	}
	for (uint32_t i = 0; i < network->output_count; i++)
		w->blocks[network->outputs[i]].size = 0;
}

static enum nna_status create_workload(void *device __maybe_unused,
				       const struct nna_partition *partition,
				       struct nna_workload *workload)
{
	const struct nna_network *network = partition->network;
	struct workload *w = new_array(struct workload, 1);
	size_t count = network->value_count + 1;
	enum nna_status status;

	if (!w)
		return nna_no_memory();
	w->network = network;
	w->blocks = new_array(struct nna_block, count);
	if (w->blocks)
		list_blocks(w);
	status = w->blocks ?
			 nna_plan_memory(w->blocks, count, CACHE_LINE, &workload->scratch_bytes) :
			 nna_no_memory();
	if (status) {
		destroy_workload(w);
		return status;
	}
	for (uint32_t i = 0; i < network->layer_count; i++)
		workload->kernels[i] = "reference";
	workload->priv = w;
	workload->instance_bytes = (count + w->most_inputs + w->most_outputs) * sizeof(void *);
	return NNA_OK;
}

static void destroy_instance(void *priv)
{
	struct instance *instance = priv;

	free(instance->values);
	free(instance->inputs);
	free(instance->outputs);
	free(instance);
}

static enum nna_status create_instance(void *priv, const struct nna_view *scratch, void **created)
{
	const struct workload *w = priv;
	const struct nna_network *network = w->network;
	struct instance *instance = new_array(struct instance, 1);

	if (!instance)
		return nna_no_memory();
	instance->workload = w;
	instance->values = new_array(void *, network->value_count + 1);
	instance->inputs = new_array(const void *, w->most_inputs);
	instance->outputs = new_array(void *, w->most_outputs);
	if (!instance->values || !instance->inputs || !instance->outputs) {
		destroy_instance(instance);
		return nna_no_memory();
	}
	for (uint32_t i = 0; i <= network->value_count; i++) {
		if (w->blocks[i].size)
			instance->values[i] = (char *)scratch->data + w->blocks[i].offset;
		else if (i < network->value_count)
			instance->values[i] = (void *)network->values[i].data;
	}
	*created = instance;
	return NNA_OK;
}

static enum nna_status bind(void *priv, uint32_t port, const struct nna_view *view)
{
	struct instance *instance = priv;
	const struct nna_network *network = instance->workload->network;
	uint32_t value = port < network->input_count ?
				 network->inputs[port] :
				 network->outputs[port - network->input_count];

	if (!view->data || !view->packed)
		return nna_fail(NNA_UNSUPPORTED, "ref needs packed memory that the CPU reaches");
	instance->values[value] = view->data;
	return NNA_OK;
}

static enum nna_status run(void *priv, uint64_t *layer_ns)
{
	struct instance *instance = priv;
	const struct nna_network *network = instance->workload->network;

	for (uint32_t step = 0; step < network->layer_count; step++) {
		const struct nna_layer *layer = &network->layers[step];
		uint64_t start = layer_ns ? nna_clock_ns() : 0;
		enum nna_status status;

		for (uint32_t i = 0; i < layer->input_count; i++)
			instance->inputs[i] = layer->inputs[i] == NNA_NONE ?
						      NULL :
						      instance->values[layer->inputs[i]];
		for (uint32_t i = 0; i < layer->output_count; i++)
			instance->outputs[i] = instance->values[layer->outputs[i]];
		status = reference_run(network, layer, instance->inputs, instance->outputs,
				       instance->values[network->value_count]);
		if (status)
			return nna_fail(status, "layer %u \"%s\" (%s): %s", layer->id, layer->name,
					nna_op_name(layer->op), nna_error());
		if (layer_ns)
			layer_ns[step] = nna_clock_ns() - start;
	}
	return NNA_OK;
}

const struct nna_backend ref_backend = {
	.abi = NNA_BACKEND_ABI,
	.id = "ref",
	.preference = 1,
	.open = open_device,
	.supports = supports,
	.create_workload = create_workload,
	.destroy_workload = destroy_workload,
	.create_instance = create_instance,
	.destroy_instance = destroy_instance,
	.bind = bind,
	.run = run,
};
