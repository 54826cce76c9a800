/* SPDX-License-Identifier: MIT */
/*
 * The backend ABI: a workload factory. A plugin is a shared object, linked against libnnaccel,
 * that exports nnaccel_backend().
 *
 *   device    one per runtime, opened on first use
 *   workload  a run of layers, compiled once per model and then never changed
 *   instance  what one context needs to run a workload; used by one thread at a time
 *
 * Calls on a device or a workload may come from several threads at once. Whatever fails says why
 * with nna_fail().
 */
#ifndef NNACCEL_BACKEND_H
#define NNACCEL_BACKEND_H

#include <nnaccel/model.h>

#define NNA_BACKEND_ABI 1

/**
 * struct nna_device - filled by open()
 * @priv: handed to the other calls
 * @description: for people; lives until close()
 * @on_request: used only by a program that names the backend, as a software GPU should be
 */
struct nna_device {
	void *priv;
	const char *description;
	bool on_request;
};

/**
 * struct nna_partition - what to compile; all that it points to outlives the workload
 * @network: the layers, with values numbered afresh. Its inputs, then its outputs, are the
 *           workload's ports: distinct, not constant and not empty. All other values are the
 *           backend's own to place, fuse away or lay out.
 * @options: the caller's, with the thread count filled in
 * @frugal: the fastest choices broke the memory budget, so prefer small ones
 */
struct nna_partition {
	const struct nna_network *network;
	const struct nna_compile_options *options;
	bool frugal;
};

/**
 * struct nna_workload - filled by create_workload()
 * @priv: handed to the other calls
 * @kernels: comes with a slot per layer, for a name that lives as long as the workload
 * @copied: comes with a slot per value; set for the constants that it will never read again,
 *          so that their memory can be freed
 * @weight_bytes: memory that the workload holds
 * @scratch_bytes: memory for the runtime to lend while it runs; no contents survive a run
 * @instance_bytes: memory that each instance allocates for itself
 */
struct nna_workload {
	void *priv;
	const char **kernels;
	bool *copied;
	size_t weight_bytes, scratch_bytes, instance_bytes;
};

/**
 * struct nna_backend - the table that a backend is
 * @abi: NNA_BACKEND_ABI
 * @id: a short name, without commas
 * @preference: higher goes first by default; "cpu" has 10, "ref" 1, and 0 is only on request
 * @open: optional; find the device, or say what to do about its absence
 * @close: optional
 * @supports: NNA_OK, or NNA_UNSUPPORTED with the reason
 * @alloc: memory that the device uses in place. A backend without this call runs on the CPU, and
 *         the runtime brackets its runs with nna_buffer_begin_cpu() and nna_buffer_end_cpu().
 * @create_workload: compile layers that @supports accepted
 * @destroy_workload: free it
 * @create_instance: @scratch is 64-byte aligned, and from @alloc if there is one
 * @destroy_instance: free it
 * @bind: use @view for a port from now on; its buffer lives until the port is bound again. On
 *        NNA_UNSUPPORTED the runtime binds a packed view of memory from @alloc (of the host
 *        without it), which must be accepted, and copies on each run.
 * @run: run to the end, allocating nothing. @layer_ns is NULL, or a zeroed slot per layer for
 *       its time.
 * @submit: optional; start a run after @fences and return a sync file for its end. On
 *          NNA_UNSUPPORTED the runtime waits and calls @run on a thread of its own.
 * @wait: with @submit; wait for that run and return its status
 */
struct nna_backend {
	uint32_t abi;
	const char *id;
	uint32_t preference;

	enum nna_status (*open)(struct nna_device *device);
	void (*close)(void *device);
	enum nna_status (*supports)(void *device, const struct nna_network *network,
				    const struct nna_layer *layer,
				    const struct nna_compile_options *options);
	enum nna_status (*alloc)(void *device, size_t size, enum nna_memory kind,
				 struct nna_buffer **buffer);

	enum nna_status (*create_workload)(void *device, const struct nna_partition *partition,
					   struct nna_workload *workload);
	void (*destroy_workload)(void *workload);

	enum nna_status (*create_instance)(void *workload, const struct nna_view *scratch,
					   void **instance);
	void (*destroy_instance)(void *instance);
	enum nna_status (*bind)(void *instance, uint32_t port, const struct nna_view *view);
	enum nna_status (*run)(void *instance, uint64_t *layer_ns);
	enum nna_status (*submit)(void *instance, const int *fences, uint32_t fence_count,
				  int *done);
	enum nna_status (*wait)(void *instance);
};

NNA_API const struct nna_backend *nnaccel_backend(void);

/* Add a backend that is linked into the program, before other threads use the runtime. */
NNA_API enum nna_status nna_runtime_add_backend(struct nna_runtime *runtime,
						const struct nna_backend *backend);

/**
 * struct nna_buffer_ops - how a backend's buffer behaves
 * @release: free it, the mapping and the dma-buf too
 * @sync: optional; begin or end CPU access. Without it the memory is coherent.
 * @transfer: for memory with no CPU mapping; read it into @data, or write @data to it
 */
struct nna_buffer_ops {
	void (*release)(void *priv);
	enum nna_status (*sync)(void *priv, enum nna_access access, bool begin);
	enum nna_status (*transfer)(void *priv, enum nna_access access, size_t offset, void *data,
				    size_t bytes);
};

/* @data may be NULL and @fd -1. On failure @priv is released. */
NNA_API enum nna_status nna_buffer_create(const struct nna_buffer_ops *ops, void *priv, size_t size,
					  void *data, int fd, struct nna_buffer **buffer);
/* @priv if the buffer was made with @ops, else NULL. */
NNA_API void *nna_buffer_priv(const struct nna_buffer *buffer, const struct nna_buffer_ops *ops);

/* Memory that is needed from step @first to step @last, both included. */
struct nna_block {
	size_t size;
	uint32_t first, last;
	size_t offset;
};

/* Give each block an offset, a multiple of @align, so that none meet while both are needed. */
NNA_API enum nna_status nna_plan_memory(struct nna_block *blocks, size_t count, size_t align,
					size_t *total);

/* Monotonic nanoseconds, for @layer_ns. */
NNA_API uint64_t nna_clock_ns(void);

#endif
