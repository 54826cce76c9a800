// SPDX-License-Identifier: MIT
/* The "cpu" backend's table and its device. */
#include <unistd.h>

#include "backend/builtin.h"
#include "backend/cpu/workload.h"

/* Arm kernels seldom report it. Most of their cores have at least this much. */
#define USUAL_CACHE_BYTES (256 << 10)

static size_t cache_bytes(void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
	long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);

	if (bytes > 0)
		return bytes;
#endif
	return USUAL_CACHE_BYTES;
}

static void cpu_close(void *priv)
{
	struct cpu_device *device = priv;

	team_destroy(device->team);
	free(device);
}

static enum nna_status cpu_open(struct nna_device *opened)
{
	struct cpu_device *device = new_array(struct cpu_device, 1);
	enum nna_status status = device ? cpu_pick_isa(&device->isa) : nna_no_memory();

	if (!status)
		status = team_create(&device->team);
	if (status) {
		free(device);
		return status;
	}
	device->cache_bytes = cache_bytes();
	opened->priv = device;
	opened->description = device->isa->name;
	return NNA_OK;
}

/* What has no kernel runs on the reference loops, and is reported under their name. */
static enum nna_status cpu_supports(void *device __maybe_unused, const struct nna_network *network,
				    const struct nna_layer *layer,
				    const struct nna_compile_options *options)
{
	return ref_backend.supports(NULL, network, layer, options);
}

const struct nna_backend cpu_backend = {
	.abi = NNA_BACKEND_ABI,
	.id = "cpu",
	.preference = 10,
	.open = cpu_open,
	.close = cpu_close,
	.supports = cpu_supports,
	.create_workload = cpu_create_workload,
	.destroy_workload = cpu_destroy_workload,
	.create_instance = cpu_create_instance,
	.destroy_instance = cpu_destroy_instance,
	.bind = cpu_bind,
	.run = cpu_run,
};
