// SPDX-License-Identifier: MIT
/* The smallest backend plugin: it adds float32 tensors of one shape, and declines all else. */
#include <stdlib.h>

#include <nnaccel/backend.h>

/* The workload is just the partition's network. An instance knows where each value lies. */
struct instance {
	const struct nna_network *network;
	float *data[];
};

static enum nna_status sample_open(struct nna_device *device)
{
	device->description = "float32 addition in plain C";
	return NNA_OK;
}

static enum nna_status sample_supports(void *device, const struct nna_network *network,
				       const struct nna_layer *layer,
				       const struct nna_compile_options *options)
{
	const struct nna_tensor_desc *sum = &nna_layer_output(network, layer, 0)->desc;

	(void)device;
	(void)options;
	if (layer->op != NNA_OP_BINARY || layer->params.binary.kind != NNA_BINARY_ADD)
		return nna_fail(NNA_UNSUPPORTED, "it only adds");
	if (layer->params.clamp.enabled)
		return nna_fail(NNA_UNSUPPORTED, "it cannot clamp a sum");
	for (uint32_t i = 0; i < layer->input_count; i++) {
		const struct nna_tensor_desc *term = &nna_layer_input(network, layer, i)->desc;

		if (term->type != NNA_F32 || sum->type != NNA_F32)
			return nna_fail(NNA_UNSUPPORTED, "it only adds float32");
		if (!nna_desc_same_shape(term, sum))
			return nna_fail(NNA_UNSUPPORTED, "it cannot broadcast");
	}
	return NNA_OK;
}

/* Scratch memory for a layer's result: none if that is a port, which the runtime provides. */
static size_t scratch_bytes(const struct nna_network *network, const struct nna_layer *layer)
{
	for (uint32_t i = 0; i < network->output_count; i++)
		if (network->outputs[i] == layer->outputs[0])
			return 0;
	return nna_desc_bytes(&nna_layer_output(network, layer, 0)->desc);
}

static enum nna_status sample_create_workload(void *device, const struct nna_partition *partition,
					      struct nna_workload *workload)
{
	const struct nna_network *network = partition->network;

	(void)device;
	workload->priv = (void *)network;
	for (uint32_t i = 0; i < network->layer_count; i++) {
		workload->kernels[i] = "f32_add";
		workload->scratch_bytes += scratch_bytes(network, &network->layers[i]);
	}
	return NNA_OK;
}

static void sample_destroy_workload(void *workload)
{
	(void)workload;
}

static enum nna_status sample_create_instance(void *workload, const struct nna_view *scratch,
					      void **instance)
{
	const struct nna_network *network = workload;
	struct instance *self = malloc(sizeof(*self) + network->value_count * sizeof(float *));
	char *unused = scratch->data;

	if (!self)
		return nna_no_memory();
	self->network = network;
	for (uint32_t i = 0; i < network->value_count; i++)
		self->data[i] = (float *)network->values[i].data;
	for (uint32_t i = 0; i < network->layer_count; i++) {
		self->data[network->layers[i].outputs[0]] = (float *)unused;
		unused += scratch_bytes(network, &network->layers[i]);
	}
	*instance = self;
	return NNA_OK;
}

static enum nna_status sample_bind(void *instance, uint32_t port, const struct nna_view *view)
{
	struct instance *self = instance;
	const struct nna_network *network = self->network;
	uint32_t inputs = network->input_count;

	/* The runtime then copies through packed memory, and reports that it does. */
	if (!view->packed)
		return nna_fail(NNA_UNSUPPORTED, "it needs packed tensors");
	self->data[port < inputs ? network->inputs[port] : network->outputs[port - inputs]] =
		view->data;
	return NNA_OK;
}

static enum nna_status sample_run(void *instance, uint64_t *layer_ns)
{
	const struct instance *self = instance;

	for (uint32_t i = 0; i < self->network->layer_count; i++) {
		const struct nna_layer *layer = &self->network->layers[i];
		size_t count = nna_desc_elements(&nna_layer_output(self->network, layer, 0)->desc);
		const float *a = self->data[layer->inputs[0]], *b = self->data[layer->inputs[1]];
		float *sum = self->data[layer->outputs[0]];
		uint64_t start = layer_ns ? nna_clock_ns() : 0;

		for (size_t k = 0; k < count; k++)
			sum[k] = a[k] + b[k];
		if (layer_ns)
			layer_ns[i] = nna_clock_ns() - start;
	}
	return NNA_OK;
}

const struct nna_backend *nnaccel_backend(void)
{
	static const struct nna_backend backend = {
		.abi = NNA_BACKEND_ABI,
		.id = "sample",
		.preference = 0, /* used only when a program names it */
		.open = sample_open,
		.supports = sample_supports,
		.create_workload = sample_create_workload,
		.destroy_workload = sample_destroy_workload,
		.create_instance = sample_create_instance,
		.destroy_instance = free,
		.bind = sample_bind,
		.run = sample_run,
	};

	return &backend;
}
