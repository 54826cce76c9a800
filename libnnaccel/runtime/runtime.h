/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_RUNTIME_PRIVATE_H
#define NNACCEL_RUNTIME_PRIVATE_H

#include <pthread.h>
#include <stdatomic.h>

#include <nnaccel/backend.h>

#include "graph/heap.h"

#define MAX_BACKENDS 32

struct backend {
	const struct nna_backend *ops;
	struct nna_device device;
	struct nna_backend_info info;
	enum nna_status status; /* of opening it */
	bool tried;
};

struct plugin_error {
	struct plugin_error *next;
	const char *text;
};

struct nna_runtime {
	atomic_uint refs;
	pthread_mutex_t lock; /* for opening devices */
	struct backend *backends[MAX_BACKENDS];
	uint32_t backend_count;
	struct plugin_error *plugin_errors;
	struct heap heap;
};

struct nna_runtime *runtime_retain(struct nna_runtime *runtime);
/* By the first @length bytes of @id; NULL if there is none. */
struct backend *runtime_find(const struct nna_runtime *runtime, const char *id, size_t length);
/* Turn &nna_compile_options.backends into a list of open backends. */
enum nna_status runtime_choose(struct nna_runtime *runtime, const char *ids,
			       struct backend *chosen[MAX_BACKENDS], uint32_t *count);
/* Host memory if @backend is NULL or has no allocator. */
enum nna_status runtime_alloc(struct nna_runtime *runtime, const struct backend *backend,
			      size_t size, enum nna_memory kind, struct nna_buffer **buffer);

/* Fails only for want of memory: a file that does not load is noted and skipped. */
enum nna_status plugins_load(struct nna_runtime *runtime, const char *path);

/* The cores that the affinity mask and the cgroup's quota leave to this process. */
uint32_t usable_cores(void);

#endif
