/* SPDX-License-Identifier: MIT */
/*
 * A functional model of the Ethos-U65-256. It runs a command stream over plain memory, and
 * refuses a stream whose result on hardware would be a fault, a hang or a matter of timing.
 */
#ifndef ETHOSU_MODEL_H
#define ETHOSU_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "uapi/ethosu_commands.h"

enum npu_status {
	NPU_OK,
	NPU_BAD_COMMAND, /* an unknown code, reserved bits, or no OP_STOP */
	NPU_BAD_SETUP,	 /* registers that are unset, misaligned, or do not fit together */
	NPU_BAD_WEIGHTS,
	NPU_HAZARD,	 /* a missing wait or block dependency */
	NPU_BUS_ERROR,	 /* an access outside a region, or a write to one that is read-only */
	NPU_UNMODELLED,	 /* valid, perhaps, but past what the model does */
	NPU_INTERRUPTED, /* by the observer */
};

struct npu_region {
	uint8_t *data;
	uint64_t size;
	bool read_only;
};

/* Indexed by ETHOSU_SLOT(). A register with a payload holds parameter << 32 | payload. */
struct npu_registers {
	uint64_t value[ETHOSU_SLOTS];
	bool set[ETHOSU_SLOTS];
};

/* An ETHOSU_OP_* command that is about to run. */
struct npu_step {
	size_t offset;
	uint16_t code, param;
	const struct npu_registers *registers;
};

struct npu_job {
	const void *stream;
	size_t stream_bytes;
	struct npu_region regions[ETHOSU_REGIONS];
	/* Only hold each address against its region's size: no data, and no other check. */
	bool addresses_only;
	/* Optional; returns false to end the run. */
	bool (*observe)(void *user, const struct npu_step *step);
	void *user;
};

struct npu_result {
	size_t offset;	   /* of the last command */
	char message[200]; /* why the run was refused */
	uint64_t macs;
	/* Bytes on the bus, with input and weights fetched anew for each output block. */
	uint64_t read[ETHOSU_REGIONS], written[ETHOSU_REGIONS];
};

enum npu_status npu_run(const struct npu_job *job, struct npu_result *result);

#endif
