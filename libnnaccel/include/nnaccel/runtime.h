/* SPDX-License-Identifier: MIT */
/* A runtime is the set of backends that a process can use. Threads may share one. */
#ifndef NNACCEL_RUNTIME_H
#define NNACCEL_RUNTIME_H

#include <nnaccel/tensor.h>

struct nna_runtime;

/**
 * struct nna_runtime_options - where plugins come from
 * @size: sizeof this struct
 * @plugin_path: folders separated by colons, "" for none. By default: the folders in
 *               NNACCEL_PLUGIN_PATH, then "nnaccel" beside the shared library.
 */
struct nna_runtime_options {
	size_t size;
	const char *plugin_path;
};

/**
 * struct nna_backend_info - a backend and the state of its device
 * @id: its name
 * @available: its device opened
 * @detail: the device if it is available, else why not
 */
struct nna_backend_info {
	const char *id;
	bool available;
	const char *detail;
};

enum nna_memory {
	NNA_MEMORY_SHARED, /* the CPU and the device both reach it */
	NNA_MEMORY_DEVICE, /* the fastest for the device; it may have no CPU mapping */
};

NNA_API enum nna_status nna_runtime_create(const struct nna_runtime_options *options,
					   struct nna_runtime **runtime);
/* Models and buffers keep their runtime alive. */
NNA_API void nna_runtime_release(struct nna_runtime *runtime);

/* Backends come in default order of preference. Asking about one opens its device. */
NNA_API uint32_t nna_runtime_backend_count(const struct nna_runtime *runtime);
NNA_API const struct nna_backend_info *nna_runtime_backend(struct nna_runtime *runtime,
							   uint32_t index);
/* Why the @index-th plugin file that did not load was refused; NULL past the last. */
NNA_API const char *nna_runtime_plugin_error(const struct nna_runtime *runtime, uint32_t index);

/* Memory that @backend uses in place, such as a module buffer for "virt". */
NNA_API enum nna_status nna_runtime_alloc(struct nna_runtime *runtime, const char *backend,
					  size_t size, enum nna_memory kind,
					  struct nna_buffer **buffer);

#endif
