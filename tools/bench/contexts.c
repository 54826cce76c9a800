// SPDX-License-Identifier: MIT
/* Contexts with their inputs written, in the kind of memory that --tensors asks for. */
#include "bench.h"

/* The backend of the first layer that reads or writes @value, or NULL if there is none. */
static const char *backend_of(const struct nna_model *model, uint32_t value)
{
	const struct nna_network *network = nna_model_network(model);
	const struct nna_placement *placements = nna_model_report(model)->placements;

	if (network->values[value].producer != NNA_NONE)
		return placements[network->values[value].producer].backend;
	for (uint32_t i = 0; i < network->layer_count; i++)
		for (uint32_t k = 0; k < network->layers[i].input_count; k++)
			if (network->layers[i].inputs[k] == value)
				return placements[i].backend;
	return NULL;
}

static void bind_new_tensors(const struct bench *bench, struct nna_model *model,
			     struct nna_context *context, bool outputs)
{
	const struct nna_network *network = nna_model_network(model);

	for (uint32_t i = 0; i < (outputs ? network->output_count : network->input_count); i++) {
		uint32_t value = (outputs ? network->outputs : network->inputs)[i];
		const struct nna_tensor_desc *desc = &network->values[value].desc;
		const char *backend = backend_of(model, value);
		struct nna_buffer *buffer = NULL;
		struct nna_tensor *tensor;

		if (bench->options.tensors == TENSORS_DEVICE && backend && nna_desc_bytes(desc))
			check(nna_runtime_alloc(bench->runtime, backend, nna_desc_bytes(desc),
						NNA_MEMORY_DEVICE, &buffer));
		check(nna_tensor_create(desc, buffer, 0, NULL, &tensor));
		check((outputs ? nna_context_set_output : nna_context_set_input)(context, i,
										 tensor));
		nna_tensor_release(tensor);
		nna_buffer_release(buffer);
	}
}

struct nna_context *open_context(const struct bench *bench, struct nna_model *model)
{
	const struct nna_network *network = nna_model_network(model);
	struct nna_context *context;

	check(nna_context_create(model, &context));
	if (bench->options.tensors != TENSORS_SHARED) {
		bind_new_tensors(bench, model, context, false);
		bind_new_tensors(bench, model, context, true);
	}
	for (uint32_t i = 0; i < network->input_count; i++)
		check(nna_tensor_write(nna_context_input(context, i), bench->inputs[i],
				       nna_desc_bytes(&input_of(network, i)->desc)));
	return context;
}

void *read_output(struct nna_context *context, uint32_t index)
{
	const struct nna_tensor *tensor = nna_context_output(context, index);
	size_t bytes = nna_desc_bytes(nna_tensor_desc(tensor));
	void *data = zeroed(bytes, 1);

	check(nna_tensor_read(tensor, data, bytes));
	return data;
}
