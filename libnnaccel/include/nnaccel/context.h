/* SPDX-License-Identifier: MIT */
/* An execution context: working memory and recurrent state, for one run at a time. */
#ifndef NNACCEL_CONTEXT_H
#define NNACCEL_CONTEXT_H

#include <nnaccel/model.h>

struct nna_context;

NNA_API enum nna_status nna_context_create(struct nna_model *model, struct nna_context **context);
/* Waits for a run that has started and drops one that still waits on its fences. */
NNA_API void nna_context_destroy(struct nna_context *context);

/*
 * The handle that is bound now, or NULL past the last. A new context has its own, in memory that
 * its backends use in place.
 */
NNA_API struct nna_tensor *nna_context_input(struct nna_context *context, uint32_t index);
NNA_API struct nna_tensor *nna_context_output(struct nna_context *context, uint32_t index);

/*
 * Bind another handle of the same type and shape, or the context's own again with NULL. An
 * output may not overlap another input or output. A handle that a backend cannot use in place is
 * copied on each run, through the memory of the context's own.
 */
NNA_API enum nna_status nna_context_set_input(struct nna_context *context, uint32_t index,
					      struct nna_tensor *tensor);
NNA_API enum nna_status nna_context_set_output(struct nna_context *context, uint32_t index,
					       struct nna_tensor *tensor);
/* Bytes that each run copies to, from and between backends, with the handles bound now. */
NNA_API size_t nna_context_copied_bytes(const struct nna_context *context);

/* Allocates nothing. After a failure the outputs mean nothing and the state is as before. */
NNA_API enum nna_status nna_context_run(struct nna_context *context);

/*
 * Start a run once all @fences (sync files, or anything else that polls readable) have
 * signalled. The caller keeps them, and closes @done, which polls readable when the run has
 * ended. @done is a sync file where one device runs the whole model in place. Call
 * nna_context_wait() for the status before any other use of the context.
 */
#define NNA_MAX_FENCES 16
NNA_API enum nna_status nna_context_submit(struct nna_context *context, const int *fences,
					   uint32_t fence_count, int *done);
NNA_API enum nna_status nna_context_wait(struct nna_context *context);

NNA_API enum nna_status nna_context_reset_state(struct nna_context *context);

/* Nanoseconds in the last run. A fused layer, or one on a device with no timer, has 0. */
struct nna_profile {
	const uint64_t *workload_ns, *layer_ns;
};

NNA_API void nna_context_set_profiling(struct nna_context *context, bool enabled);
NNA_API const struct nna_profile *nna_context_profile(const struct nna_context *context);

/*
 * Called after each layer of a model compiled with NNA_LAYER_BY_LAYER, with its index in
 * nna_model_network(). It may read that layer's inputs and outputs. An error ends the run.
 */
typedef enum nna_status (*nna_layer_callback)(void *user, struct nna_context *context,
					      uint32_t layer);

NNA_API enum nna_status nna_context_set_callback(struct nna_context *context,
						 nna_layer_callback callback, void *user);
NNA_API enum nna_status nna_context_read_value(struct nna_context *context, uint32_t value,
					       void *data, size_t bytes);

#endif
