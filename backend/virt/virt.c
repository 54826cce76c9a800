// SPDX-License-Identifier: MIT
/* The virt backend: a partition becomes one program for the virt engine of nnaccel.ko. */
#include <stdlib.h>

#include "backend/drm/node.h"
#include "backend/virt/encode.h"

struct workload {
	struct node *node;
	const struct nna_network *network;
	uint32_t program;
};

struct instance {
	const struct workload *workload;
	struct node_job *job;
};

static enum nna_status virt_open(struct nna_device *device)
{
	return node_open("virt", device);
}

static enum nna_status virt_supports(void *device, const struct nna_network *network,
				     const struct nna_layer *layer,
				     const struct nna_compile_options *options)
{
	const struct node *node = device;

	(void)network;
	(void)options;
	if (!(node->info.config[layer->op / 64] >> layer->op % 64 & 1))
		return nna_fail(NNA_UNSUPPORTED, "the device does not take %s",
				nna_op_name(layer->op));
	return NNA_OK;
}

static enum nna_status virt_create_workload(void *device, const struct nna_partition *partition,
					    struct nna_workload *result)
{
	const struct nna_network *network = partition->network;
	uint64_t size = virt_encode(network, partition->options->flags, NULL);
	enum nna_status status = NNA_OK;
	struct workload *workload;
	void *stream;

	if (network->input_count + network->output_count > NNACCEL_MAX_REGIONS)
		return nna_fail(NNA_UNSUPPORTED, "a job has at most %d inputs and outputs",
				NNACCEL_MAX_REGIONS);
	if (size > NNACCEL_MAX_PROGRAM_SIZE)
		return nna_fail(NNA_UNSUPPORTED, "a program has at most %u MiB of weights",
				NNACCEL_MAX_PROGRAM_SIZE >> 20);

	workload = malloc(sizeof(*workload));
	stream = calloc(1, size);
	if (workload && stream) {
		*workload = (struct workload){ .node = device, .network = network };
		virt_encode(network, partition->options->flags, stream);
		status = node_load(device, stream, size, &workload->program);
	} else {
		status = nna_no_memory();
	}
	free(stream);
	if (status) {
		free(workload);
		return status;
	}

	result->priv = workload;
	result->weight_bytes = size;
	for (uint32_t i = 0; i < network->layer_count; i++)
		result->kernels[i] = "stream";
	return NNA_OK;
}

static void virt_destroy_workload(void *priv)
{
	struct workload *workload = priv;

	node_unload(workload->node, workload->program);
	free(workload);
}

static enum nna_status virt_create_instance(void *priv, const struct nna_view *scratch,
					    void **result)
{
	struct instance *instance = malloc(sizeof(*instance));
	const struct workload *workload = priv;
	enum nna_status status;

	(void)scratch;
	if (!instance)
		return nna_no_memory();
	instance->workload = workload;
	status = node_job_create(workload->node, workload->program,
				 workload->network->input_count + workload->network->output_count,
				 &instance->job);
	if (status)
		free(instance);
	else
		*result = instance;
	return status;
}

static void virt_destroy_instance(void *priv)
{
	struct instance *instance = priv;

	node_job_destroy(instance->job);
	free(instance);
}

static enum nna_status virt_bind(void *priv, uint32_t port, const struct nna_view *view)
{
	const struct instance *instance = priv;
	const struct nna_network *network = instance->workload->network;

	if (!view->packed)
		return nna_fail(NNA_UNSUPPORTED, "the device takes only packed tensors");
	return node_job_bind(instance->job, port, view->buffer, view->offset,
			     nna_desc_bytes(&network->values[virt_port_value(network, port)].desc),
			     port < network->input_count ? NNA_READ : NNA_WRITE);
}

static enum nna_status virt_run(void *instance, uint64_t *layer_ns)
{
	(void)layer_ns;
	return node_job_run(((struct instance *)instance)->job);
}

static enum nna_status virt_submit(void *instance, const int *fences, uint32_t count, int *done)
{
	return node_job_submit(((struct instance *)instance)->job, fences, count, done);
}

static enum nna_status virt_wait(void *instance)
{
	return node_job_wait(((struct instance *)instance)->job);
}

const struct nna_backend *nnaccel_backend(void)
{
	static const struct nna_backend backend = {
		.abi = NNA_BACKEND_ABI,
		.id = "virt",
		.preference = 30,
		.open = virt_open,
		.close = node_close,
		.supports = virt_supports,
		.alloc = node_alloc,
		.create_workload = virt_create_workload,
		.destroy_workload = virt_destroy_workload,
		.create_instance = virt_create_instance,
		.destroy_instance = virt_destroy_instance,
		.bind = virt_bind,
		.run = virt_run,
		.submit = virt_submit,
		.wait = virt_wait,
	};

	return &backend;
}
