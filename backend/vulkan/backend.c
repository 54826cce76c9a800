// SPDX-License-Identifier: MIT
/* The Vulkan backend's table. */
#include "workload.h"

static enum nna_status open_device(struct nna_device *device)
{
	struct gpu *gpu;
	enum nna_status status = gpu_open(&gpu);

	if (!status)
		*device = (struct nna_device){ gpu, gpu->description, .on_request = gpu->software };
	return status;
}

static void close_device(void *gpu)
{
	gpu_close(gpu);
}

static enum nna_status supports(void *gpu, const struct nna_network *network,
				const struct nna_layer *layer,
				const struct nna_compile_options *options)
{
	return plan_check(gpu, network, layer, options);
}

static enum nna_status create_workload(void *device, const struct nna_partition *partition,
				       struct nna_workload *made)
{
	struct gpu *gpu = device;
	struct workload *workload;
	struct pick *picks;
	enum nna_status status = tune(gpu, partition, &picks);

	status = status ?: workload_create(gpu, partition, picks, gpu->cache, &workload);
	free(picks);
	if (status)
		return status;
	shaders_save_cache(gpu);
	for (uint32_t i = 0; i < partition->network->layer_count; i++)
		made->kernels[i] = workload->plan.layers[i].kernel;
	for (uint32_t i = 0; i < partition->network->value_count; i++)
		made->copied[i] = true;
	made->priv = workload;
	made->weight_bytes = workload->plan.constant_bytes;
	made->scratch_bytes = workload->plan.scratch_bytes;
	return NNA_OK;
}

const struct nna_backend *nnaccel_backend(void)
{
	static const struct nna_backend backend = {
		.abi = NNA_BACKEND_ABI,
		.id = "vulkan",
		.preference = 50,
		.open = open_device,
		.close = close_device,
		.supports = supports,
		.alloc = buffer_alloc,
		.create_workload = create_workload,
		.destroy_workload = workload_destroy,
		.create_instance = instance_create,
		.destroy_instance = instance_destroy,
		.bind = instance_bind,
		.run = instance_run,
		.submit = instance_submit,
		.wait = instance_wait,
	};

	return &backend;
}
