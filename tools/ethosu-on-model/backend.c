// SPDX-License-Identifier: MIT
/*
 * A stand-in for the ethosu plugin that runs the compiler's jobs on the model of the NPU, in this
 * process. ETHOSU_SRAM is the SRAM's size in bytes. With ETHOSU_DUMP=DIR, each job that runs
 * leaves NUMBER.stream and NUMBER.REGION there, as ethosu-model reads them.
 */
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "backend/ethosu/compiler.h"
#include "base.h"
#include "tools/ethosu-model/model.h"

#define DEFAULT_SRAM_BYTES (384 << 10)
#define POISON 0xa5

struct workload {
	struct u65_program program;
	uint32_t port_count;
};

struct instance {
	const struct u65_program *program;
	uint8_t *scratch, *sram, *ports[];
};

static size_t sram_bytes(void)
{
	const char *size = getenv("ETHOSU_SRAM");

	return size ? strtoul(size, NULL, 0) : DEFAULT_SRAM_BYTES;
}

static enum nna_status supports(void *device __maybe_unused, const struct nna_network *net,
				const struct nna_layer *layer,
				const struct nna_compile_options *options)
{
	return u65_supports(net, layer, options->flags);
}

static void destroy_workload(void *priv)
{
	u65_program_free(&((struct workload *)priv)->program);
	free(priv);
}

static enum nna_status create_workload(void *device __maybe_unused,
				       const struct nna_partition *partition,
				       struct nna_workload *made)
{
	const struct nna_network *net = partition->network;
	struct workload *workload = new_array(struct workload, 1);
	enum nna_status status;

	if (!workload)
		return nna_no_memory();
	workload->port_count = net->input_count + net->output_count;
	status = u65_compile(net, sram_bytes(), made->kernels, &workload->program);
	made->priv = workload;
	made->weight_bytes = workload->program.constants.size;
	made->scratch_bytes = workload->program.scratch_bytes;
	if (status)
		destroy_workload(workload);
	return status;
}

static enum nna_status create_instance(void *priv, const struct nna_view *scratch, void **made)
{
	const struct workload *workload = priv;
	size_t size = sizeof(struct instance) + workload->port_count * sizeof(uint8_t *);
	struct instance *instance = calloc(1, size + sram_bytes());

	if (!instance)
		return nna_no_memory();
	instance->program = &workload->program;
	instance->scratch = scratch->data;
	instance->sram = (uint8_t *)instance + size;
	*made = instance;
	return NNA_OK;
}

static enum nna_status bind(void *instance, uint32_t port, const struct nna_view *view)
{
	if (!view->packed)
		return nna_fail(NNA_UNSUPPORTED, "the tensor is not packed");
	((struct instance *)instance)->ports[port] = view->data;
	return NNA_OK;
}

static bool dump_file(unsigned int number, const char *name, const void *data, size_t size)
{
	char path[PATH_MAX];
	bool written;
	FILE *file;

	snprintf(path, sizeof(path), "%s/%u.%s", getenv("ETHOSU_DUMP"), number, name);
	file = fopen(path, "we");
	if (!file)
		return false;
	written = fwrite(data, 1, size, file) == size;
	return !fclose(file) && written;
}

static bool dump(const struct npu_job *job)
{
	static atomic_uint count;
	unsigned int number = count++;
	bool written = dump_file(number, "stream", job->stream, job->stream_bytes);

	for (int i = 0; written && i < ETHOSU_REGIONS; i++)
		if (job->regions[i].size)
			written = dump_file(number, (char[]){ (char)('0' + i), '\0' },
					    job->regions[i].data, job->regions[i].size);
	return written;
}

static enum nna_status run_job(const struct instance *instance, const struct u65_job *job)
{
	struct npu_job modelled = { .stream = job->stream.data, .stream_bytes = job->stream.size };
	struct npu_result result;

	/* As another process's job might leave it. */
	memset(instance->sram, POISON, sram_bytes());
	for (int i = 0; i < ETHOSU_REGIONS; i++) {
		const struct u65_region *region = &job->regions[i];
		uint8_t *bases[] = {
			[U65_CONSTANTS] = instance->program->constants.data,
			[U65_SCRATCH] = instance->scratch,
			[U65_SRAM] = instance->sram,
			[U65_PORT] = instance->ports[region->port],
		};

		if (region->memory == U65_SRAM && region->size > sram_bytes())
			return nna_fail(NNA_DEVICE_FAULT, "the job needs more SRAM than there is");
		if (region->size)
			modelled.regions[i] =
				(struct npu_region){ bases[region->memory] + region->offset,
						     region->size, !region->written };
	}
	if (getenv("ETHOSU_DUMP") && !dump(&modelled))
		return nna_fail(NNA_INVALID, "cannot write to ETHOSU_DUMP: %m");
	if (npu_run(&modelled, &result))
		return nna_fail(NNA_DEVICE_FAULT, "at byte %zu: %s", result.offset, result.message);
	return NNA_OK;
}

static enum nna_status run(void *priv, uint64_t *layer_ns __maybe_unused)
{
	const struct instance *instance = priv;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < instance->program->job_count; i++)
		status = run_job(instance, &instance->program->jobs[i]);
	return status;
}

const struct nna_backend *nnaccel_backend(void)
{
	static const struct nna_backend backend = {
		.abi = NNA_BACKEND_ABI,
		.id = "ethosu",
		.supports = supports,
		.create_workload = create_workload,
		.destroy_workload = destroy_workload,
		.create_instance = create_instance,
		.destroy_instance = free,
		.bind = bind,
		.run = run,
	};

	return &backend;
}
