/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_CONTEXT_PRIVATE_H
#define NNACCEL_CONTEXT_PRIVATE_H

#include <nnaccel/context.h>

#include "compile/model.h"
#include "memory/memory.h"

struct nna_context {
	struct nna_model *model;
	struct nna_buffer *pools[1 + 2 * MAX_BACKENDS];
	struct nna_view *homes;		/* per slot: its place in a pool */
	const struct nna_view **places; /* per slot: where its value is now; a handle may say */
	const struct nna_view **bound;	/* per port: what the backend was given */
	void **instances;
	uint32_t instance_count;

	/* Inputs, then outputs. */
	struct nna_tensor **own, **handles;
	bool handles_checked;

	bool profiling;
	struct nna_profile profile;
	nna_layer_callback callback;
	void *user;
	uint32_t calling_back; /* the workload, or NNA_NONE */

	enum {
		CONTEXT_IDLE,
		CONTEXT_ON_DEVICE,
		CONTEXT_ON_THREAD,
	} activity;
	struct waiter *waiter;
	struct heap heap;
};

/* Where a value that has a slot is now. */
const struct nna_view *context_place(const struct nna_context *context, uint32_t value);

/* Refuse while a submitted run has not been waited for. */
enum nna_status context_check_idle(const struct nna_context *context);
/* That, and refuse handles that overlap. */
enum nna_status context_check_ready(struct nna_context *context);
enum nna_status context_execute(struct nna_context *context);
void context_stop_waiter(struct nna_context *context);

#endif
