/* SPDX-License-Identifier: MIT */
/* The Ethos-U65 compiler: from layers to command streams. It knows nothing of the device node. */
#ifndef NNACCEL_ETHOSU_COMPILER_H
#define NNACCEL_ETHOSU_COMPILER_H

#include <nnaccel/backend.h>

#include "uapi/ethosu.h"

/* Memory that grows at its end. A failure sticks, so that writers check once. */
struct u65_bytes {
	uint8_t *data;
	size_t size, capacity;
	bool failed;
};

enum u65_memory {
	U65_UNUSED,
	U65_CONSTANTS,
	U65_SCRATCH,
	U65_SRAM, /* shared with other processes: nothing in it outlives a job */
	U65_PORT,
};

struct u65_region {
	enum u65_memory memory;
	uint32_t port;
	size_t offset, size;
	bool written;
};

/* A stream has eight regions, so a partition with many ports takes several jobs. */
struct u65_job {
	struct u65_bytes stream;
	struct u65_region regions[ETHOSU_REGIONS];
};

struct u65_program {
	struct u65_bytes constants;
	size_t scratch_bytes;
	uint32_t job_count;
	struct u65_job *jobs;
};

enum nna_status u65_supports(const struct nna_network *net, const struct nna_layer *layer,
			     uint32_t flags);
/* @kernels has a slot per layer. Free the program even after a failure. */
enum nna_status u65_compile(const struct nna_network *net, size_t sram_bytes, const char **kernels,
			    struct u65_program *program);
void u65_bytes_free(struct u65_bytes *bytes);
void u65_program_free(struct u65_program *program);

#endif
