/* SPDX-License-Identifier: MIT */
/* A guest's stream, decoded and compiled for the host's backends. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <nnaccel/nnaccel.h>

#include "uapi/nnaccel_stream.h"

/* What the device computes with. */
struct host {
	struct nna_runtime *runtime;
	struct nna_compile_options options;
	bool declined[NNA_OP_COUNT];
};

/* An input or output of the model, and where the guest has it. */
struct port {
	uint32_t region, offset;
	size_t bytes;
	bool output;
	uint32_t index; /* among the model's inputs, or its outputs */
};

struct program {
	char label[sizeof(((struct nnaccel_stream_header *)0)->label) + 1];
	struct nna_context *context; /* NULL if there is nothing to compute */
	struct port *ports;
	uint32_t port_count;
	void *staging; /* room for any one port */
};

/* @stream is from malloc(), and is taken over. Nothing in it is trusted. */
enum nna_status program_load(const struct host *host, void *stream, size_t size,
			     struct program **program);
void program_free(struct program *program);

#endif
