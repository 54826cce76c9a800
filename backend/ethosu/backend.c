// SPDX-License-Identifier: MIT
/* The ethosu backend: the compiler's jobs, as programs for the ethosu engine of nnaccel.ko. */
#include <string.h>

#include "backend/drm/node.h"
#include "backend/ethosu/compiler.h"
#include "base.h"

struct workload {
	struct node *node;
	struct u65_program program;
	struct nna_buffer *constants;
	uint32_t *handles, loaded; /* a program of the module for each job */
};

struct instance {
	const struct workload *workload;
	struct node_job *jobs[];
};

static enum nna_status ethosu_open(struct nna_device *device)
{
	return node_open("ethosu", device);
}

static enum nna_status ethosu_supports(void *device __maybe_unused, const struct nna_network *net,
				       const struct nna_layer *layer,
				       const struct nna_compile_options *options)
{
	return u65_supports(net, layer, options->flags);
}

static enum nna_status upload_constants(struct workload *workload)
{
	const struct u65_bytes *constants = &workload->program.constants;
	enum nna_status status;

	if (!constants->size)
		return NNA_OK;
	status = node_alloc(workload->node, constants->size, NNA_MEMORY_SHARED,
			    &workload->constants);
	if (!status)
		status = nna_buffer_begin_cpu(workload->constants, NNA_WRITE);
	if (status)
		return status;
	memcpy(nna_buffer_data(workload->constants), constants->data, constants->size);
	return nna_buffer_end_cpu(workload->constants, NNA_WRITE);
}

/* Hand the constants and the streams to the module, and keep no copy of them. */
static enum nna_status load(struct workload *workload, size_t *bytes)
{
	struct u65_program *program = &workload->program;
	enum nna_status status = upload_constants(workload);

	*bytes = program->constants.size;
	u65_bytes_free(&program->constants);
	workload->handles = new_array(uint32_t, program->job_count);
	if (!workload->handles)
		return nna_no_memory();
	for (uint32_t i = 0; !status && i < program->job_count; i++) {
		struct u65_bytes *stream = &program->jobs[i].stream;

		status = node_load(workload->node, stream->data, stream->size,
				   &workload->handles[i]);
		workload->loaded += !status;
		*bytes += stream->size;
		u65_bytes_free(stream);
	}
	return status;
}

static void ethosu_destroy_workload(void *priv)
{
	struct workload *workload = priv;

	for (uint32_t i = 0; i < workload->loaded; i++)
		node_unload(workload->node, workload->handles[i]);
	nna_buffer_release(workload->constants);
	u65_program_free(&workload->program);
	free(workload->handles);
	free(workload);
}

static enum nna_status ethosu_create_workload(void *device, const struct nna_partition *partition,
					      struct nna_workload *result)
{
	struct workload *workload = new_array(struct workload, 1);
	enum nna_status status;

	if (!workload)
		return nna_no_memory();
	workload->node = device;
	status = u65_compile(partition->network,
			     workload->node->info.config[ETHOSU_CONFIG_SRAM_BYTES], result->kernels,
			     &workload->program);
	if (!status)
		status = load(workload, &result->weight_bytes);
	if (status) {
		ethosu_destroy_workload(workload);
		return status;
	}
	result->priv = workload;
	result->scratch_bytes = workload->program.scratch_bytes;
	return NNA_OK;
}

/* Bind each region that lies in @memory. One that is left unbound is the SRAM. */
static enum nna_status bind_regions(const struct instance *instance, enum u65_memory memory,
				    uint32_t port, struct nna_buffer *buffer, size_t offset)
{
	const struct u65_program *program = &instance->workload->program;
	enum nna_status status = NNA_OK;

	for (uint32_t job = 0; job < program->job_count; job++) {
		for (uint32_t i = 0; !status && i < ETHOSU_REGIONS; i++) {
			const struct u65_region *region = &program->jobs[job].regions[i];

			if (region->memory == memory && region->port == port && region->size)
				status = node_job_bind(instance->jobs[job], i, buffer,
						       offset + region->offset, region->size,
						       region->written ? NNA_READ_WRITE : NNA_READ);
		}
	}
	return status;
}

static void ethosu_destroy_instance(void *priv)
{
	struct instance *instance = priv;

	for (uint32_t i = 0; i < instance->workload->program.job_count && instance->jobs[i]; i++)
		node_job_destroy(instance->jobs[i]);
	free(instance);
}

static enum nna_status ethosu_create_instance(void *priv, const struct nna_view *scratch,
					      void **result)
{
	const struct workload *workload = priv;
	uint32_t count = workload->program.job_count;
	struct instance *instance =
		calloc(1, sizeof(*instance) + count * sizeof(struct node_job *));
	enum nna_status status = NNA_OK;

	if (!instance)
		return nna_no_memory();
	instance->workload = workload;
	for (uint32_t i = 0; !status && i < count; i++)
		status = node_job_create(workload->node, workload->handles[i], ETHOSU_REGIONS,
					 &instance->jobs[i]);
	if (!status)
		status = bind_regions(instance, U65_CONSTANTS, 0, workload->constants, 0);
	if (!status)
		status = bind_regions(instance, U65_SCRATCH, 0, scratch->buffer, scratch->offset);
	if (status)
		ethosu_destroy_instance(instance);
	else
		*result = instance;
	return status;
}

static enum nna_status ethosu_bind(void *instance, uint32_t port, const struct nna_view *view)
{
	if (!view->packed || view->offset % ETHOSU_ALIGN)
		return nna_fail(NNA_UNSUPPORTED,
				"the NPU takes packed tensors, aligned to %d bytes", ETHOSU_ALIGN);
	return bind_regions(instance, U65_PORT, port, view->buffer, view->offset);
}

static enum nna_status ethosu_run(void *priv, uint64_t *layer_ns __maybe_unused)
{
	const struct instance *instance = priv;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < instance->workload->program.job_count; i++)
		status = node_job_run(instance->jobs[i]);
	return status;
}

static enum nna_status ethosu_submit(void *priv, const int *fences, uint32_t count, int *done)
{
	const struct instance *instance = priv;

	if (instance->workload->program.job_count > 1)
		return nna_fail(NNA_UNSUPPORTED, "the run takes several jobs");
	return node_job_submit(instance->jobs[0], fences, count, done);
}

static enum nna_status ethosu_wait(void *instance)
{
	return node_job_wait(((struct instance *)instance)->jobs[0]);
}

const struct nna_backend *nnaccel_backend(void)
{
	static const struct nna_backend backend = {
		.abi = NNA_BACKEND_ABI,
		.id = "ethosu",
		.preference = 40,
		.open = ethosu_open,
		.close = node_close,
		.supports = ethosu_supports,
		.alloc = node_alloc,
		.create_workload = ethosu_create_workload,
		.destroy_workload = ethosu_destroy_workload,
		.create_instance = ethosu_create_instance,
		.destroy_instance = ethosu_destroy_instance,
		.bind = ethosu_bind,
		.run = ethosu_run,
		.submit = ethosu_submit,
		.wait = ethosu_wait,
	};

	return &backend;
}
