// SPDX-License-Identifier: MIT
/*
 * A device node that is the module's stream validator and the model of the NPU, in this process.
 * ETHOSU_SRAM is the SRAM's size in bytes. With ETHOSU_DUMP=DIR, each job that runs leaves
 * NUMBER.stream and NUMBER.REGION there, as ethosu-model reads them.
 */
#include <limits.h>
#include <stdio.h>

#include "backend/drm/node.h"
#include "kmod/engines/ethosu_validate.h"
#include "tools/ethosu-model/model.h"

#define MAX_PROGRAMS 4096
#define POISON 0xa5

struct program {
	struct ethosu_validator checked;
	size_t size;
	uint32_t stream[];
};

struct node_job {
	const struct program *loaded;
	struct npu_job modelled;
	size_t sram_bytes;
	uint8_t sram[];
};

static struct program *programs[MAX_PROGRAMS];

enum nna_status node_open(const char *engine, struct nna_device *device)
{
	const char *sram = getenv("ETHOSU_SRAM");
	static struct node node;

	node.info.config[ETHOSU_CONFIG_SRAM_BYTES] = sram ? strtoul(sram, NULL, 0) : 0;
	device->priv = &node;
	device->description = engine;
	return NNA_OK;
}

void node_close(void *priv __maybe_unused)
{
}

enum nna_status node_alloc(void *priv __maybe_unused, size_t size,
			   enum nna_memory kind __maybe_unused, struct nna_buffer **buffer)
{
	return nna_buffer_alloc(size, buffer);
}

enum nna_status node_load(struct node *node __maybe_unused, const void *stream, size_t size,
			  uint32_t *program)
{
	struct program *loaded;

	for (*program = 1; programs[*program];)
		if (++*program == MAX_PROGRAMS)
			return nna_no_memory();
	loaded = calloc(1, sizeof(*loaded) + size);
	if (!loaded)
		return nna_no_memory();
	loaded->size = size;
	memcpy(loaded->stream, stream, size);
	if (ethosu_validate(&loaded->checked, loaded->stream, size)) {
		nna_set_error("rejected at byte %zu: %s", loaded->checked.offset,
			      loaded->checked.error);
		free(loaded);
		return NNA_INVALID;
	}
	programs[*program] = loaded;
	return NNA_OK;
}

void node_unload(struct node *node __maybe_unused, uint32_t program)
{
	free(programs[program]);
	programs[program] = NULL;
}

enum nna_status node_job_create(struct node *node, uint32_t program,
				uint32_t region_count __maybe_unused, struct node_job **result)
{
	size_t sram_bytes = MIN(node->info.config[ETHOSU_CONFIG_SRAM_BYTES],
				programs[program]->checked.extent[ETHOSU_SRAM_REGION]);
	struct node_job *made = calloc(1, sizeof(*made) + sram_bytes);

	if (!made)
		return nna_no_memory();
	made->loaded = programs[program];
	made->sram_bytes = sram_bytes;
	made->modelled.stream = made->loaded->stream;
	made->modelled.stream_bytes = made->loaded->size;
	made->modelled.regions[ETHOSU_SRAM_REGION] =
		(struct npu_region){ made->sram, sram_bytes, false };
	*result = made;
	return NNA_OK;
}

void node_job_destroy(struct node_job *job)
{
	free(job);
}

enum nna_status node_job_bind(struct node_job *job, uint32_t region, struct nna_buffer *buffer,
			      size_t offset, size_t size, enum nna_access access)
{
	if (offset % ETHOSU_ALIGN || offset + size > nna_buffer_size(buffer))
		return nna_fail(NNA_INVALID, "region %u is misaligned or past its buffer", region);
	job->modelled.regions[region] =
		(struct npu_region){ (uint8_t *)nna_buffer_data(buffer) + offset, size,
				     !(access & NNA_WRITE) };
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
	static unsigned int number;
	bool written = dump_file(++number, "stream", job->stream, job->stream_bytes);

	for (int i = 0; written && i < ETHOSU_REGIONS; i++)
		if (job->regions[i].size)
			written = dump_file(number, (char[]){ (char)('0' + i), '\0' },
					    job->regions[i].data, job->regions[i].size);
	return written;
}

enum nna_status node_job_run(struct node_job *job)
{
	struct npu_result result;

	for (int i = 0; i < ETHOSU_REGIONS; i++)
		if (job->loaded->checked.extent[i] > job->modelled.regions[i].size)
			return nna_fail(NNA_INVALID, "the validator needs more of region %d", i);
	/* As another process's job might leave it. */
	memset(job->sram, POISON, job->sram_bytes);
	if (getenv("ETHOSU_DUMP") && !dump(&job->modelled))
		return nna_fail(NNA_INVALID, "cannot write to ETHOSU_DUMP");
	if (npu_run(&job->modelled, &result))
		return nna_fail(NNA_DEVICE_FAULT, "at byte %zu: %s", result.offset, result.message);
	return NNA_OK;
}

enum nna_status node_job_submit(struct node_job *job __maybe_unused,
				const int *fences __maybe_unused,
				uint32_t fence_count __maybe_unused, int *done __maybe_unused)
{
	return nna_fail(NNA_UNSUPPORTED, "the model has no fences");
}

enum nna_status node_job_wait(struct node_job *job __maybe_unused)
{
	return nna_fail(NNA_INVALID, "nothing was submitted");
}
