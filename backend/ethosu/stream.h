/* SPDX-License-Identifier: MIT */
/* Writing a command stream, with the waits that the hardware leaves to software. */
#ifndef NNACCEL_ETHOSU_STREAM_H
#define NNACCEL_ETHOSU_STREAM_H

#include "backend/ethosu/plan.h"

struct range {
	uint32_t region;
	size_t start, end;
};

enum {
	READ_WEIGHTS = U65_IFM2 + 1,
	READ_TABLES,
	READS,
};

struct accesses {
	struct range read[READS], written;
};

/* Kernels or copies that may still be running, the newest first. */
struct in_flight {
	struct accesses work[MAX(ETHOSU_MAX_KERNELS, ETHOSU_MAX_DMAS)];
	uint32_t count;
};

struct stream {
	struct u65_job *job;
	int64_t registers[ETHOSU_SLOTS];
	bool known[ETHOSU_SLOTS];
	struct in_flight kernels, copies;
};

struct rows {
	int32_t start, end;
};

/* What one kernel command computes: some rows of an operation's output. */
struct stripe {
	const struct u65_op *op;
	struct rows rows;
	int32_t block[U65_AXES];
};

/* Writes nothing if the register has that value already. */
void stream_set(struct stream *stream, enum ethosu_command code, int64_t value);
void stream_kernel(struct stream *stream, enum ethosu_command code, uint32_t mode,
		   const struct accesses *accesses);
void stream_copy(struct stream *stream, struct range from, struct range to);
enum nna_status stream_end(struct stream *stream);

struct rows stripe_rows(const struct stripe *stripe, enum u65_operand operand);
/* How many blocks of @before may be unwritten when @stripe starts. */
uint32_t block_dependency(const struct u65_plan *plan, const struct stripe *before,
			  const struct stripe *stripe);

#endif
