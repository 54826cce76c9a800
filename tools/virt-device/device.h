/* SPDX-License-Identifier: MIT */
/* The virt device's side of the mailbox. */
#ifndef DEVICE_H
#define DEVICE_H

#include <pthread.h>
#include <stdatomic.h>

#include "ivshmem.h"
#include "program.h"
#include "uapi/nnaccel_virt.h"

#define DEVICE_BAR_SIZE (16u << 20)
#define MAX_PROGRAMS 4096
#define MAX_FAULTS 16

/* The guest can change the mailbox at any time: read each field once, and check the copy. */
#define mailbox_get(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)
#define mailbox_put(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)

enum fault {
	FAULT_NONE,
	FAULT_HANG,
	FAULT_FAIL,
	FAULT_SLOW,
	FAULT_LATE,
	FAULT_NONSENSE,
	FAULT_DISCONNECT,
	FAULT_LABELLED,
	FAULT_COUNT,
};

/* Which runs go wrong. Runs count from 1, and 0 stands for each of them. */
struct fault_plan {
	struct {
		enum fault kind;
		uint64_t run;
	} faults[MAX_FAULTS];
	unsigned int count;
	uint64_t runs;
};

struct device {
	struct ivshmem link;
	struct nnaccel_virt_mailbox *mailbox;
	struct host host;
	struct fault_plan plan;
	size_t memory_limit;
	atomic_bool computing;

	/* The worker's own. */
	struct {
		uint64_t id;
		struct program *program;
	} programs[MAX_PROGRAMS];
	unsigned int program_count;
	uint32_t retired_count;

	pthread_mutex_t lock; /* all below, and DMA, so that a reset can cut it off */
	uint32_t job;	      /* the last that was taken up */
	uint32_t reset;	      /* the last that was done */
	bool busy;	      /* that job is owed an answer */
	bool flush;	      /* a reset has made the programs stale */
	bool disconnected;
};

/* Serve the guest until QEMU ends, and return its exit status. */
int device_serve(struct device *device, char **qemu);
bool device_is_busy(struct device *device);
/* Say that a job has ended, whether or not that is so. */
void device_signal(struct device *device, uint32_t job, uint32_t status);
void device_advance(struct device *device);

/* Add "KIND" or "KIND@RUN" to the plan. */
bool fault_parse(struct fault_plan *plan, const char *text);
/* Misbehave if this run should. Returns whether the job is to go on as usual. */
bool fault_strike(struct device *device, uint32_t job, const char *label);

#endif
