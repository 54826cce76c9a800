// SPDX-License-Identifier: MIT
/* The set of backends, and opening their devices on first use. */
#include <string.h>

#include "backend/builtin.h"
#include "graph/error.h"
#include "memory/memory.h"
#include "runtime/runtime.h"

struct backend *runtime_find(const struct nna_runtime *runtime, const char *id, size_t length)
{
	for (uint32_t i = 0; i < runtime->backend_count; i++) {
		const char *other = runtime->backends[i]->ops->id;

		if (!strncmp(other, id, length) && !other[length])
			return runtime->backends[i];
	}
	return NULL;
}

enum nna_status nna_runtime_add_backend(struct nna_runtime *runtime, const struct nna_backend *ops)
{
	struct backend *backend;
	uint32_t at = runtime->backend_count;

	if (!ops)
		return nna_fail(NNA_INVALID, "it has no backend table");
	if (ops->abi != NNA_BACKEND_ABI)
		return nna_fail(NNA_UNSUPPORTED,
				"it was built for backend ABI version %u, and this library has %u",
				ops->abi, NNA_BACKEND_ABI);
	if (!ops->id || !*ops->id || strchr(ops->id, ','))
		return nna_fail(NNA_INVALID, "its backend id is missing or holds a comma");
	if (!ops->supports || !ops->create_workload || !ops->destroy_workload ||
	    !ops->create_instance || !ops->destroy_instance || !ops->bind || !ops->run ||
	    !ops->submit != !ops->wait)
		return nna_fail(NNA_INVALID, "backend \"%s\" lacks a required call", ops->id);
	if (runtime_find(runtime, ops->id, strlen(ops->id)))
		return nna_fail(NNA_INVALID, "there is a backend \"%s\" already", ops->id);
	if (at == MAX_BACKENDS)
		return nna_fail(NNA_UNSUPPORTED, "there are %d backends already", MAX_BACKENDS);

	backend = heap_array(&runtime->heap, struct backend, 1);
	if (!backend)
		return nna_no_memory();
	backend->ops = ops;
	backend->info.id = ops->id;
	for (; at && runtime->backends[at - 1]->ops->preference < ops->preference; at--)
		runtime->backends[at] = runtime->backends[at - 1];
	runtime->backends[at] = backend;
	runtime->backend_count++;
	return NNA_OK;
}

enum nna_status nna_runtime_create(const struct nna_runtime_options *options,
				   struct nna_runtime **runtime)
{
	struct nna_runtime_options own;
	enum nna_status status = options_read(&own, sizeof(own), options);
	struct nna_runtime *new;

	if (status)
		return status;
	new = new_array(struct nna_runtime, 1);
	if (!new)
		return nna_no_memory();
	atomic_init(&new->refs, 1);
	pthread_mutex_init(&new->lock, NULL);
	for (int i = 0; !status && builtin_backends[i]; i++)
		status = nna_runtime_add_backend(new, builtin_backends[i]);
	if (!status)
		status = plugins_load(new, own.plugin_path);
	if (status)
		nna_runtime_release(new);
	else
		*runtime = new;
	return status;
}

struct nna_runtime *runtime_retain(struct nna_runtime *runtime)
{
	atomic_fetch_add(&runtime->refs, 1);
	return runtime;
}

void nna_runtime_release(struct nna_runtime *runtime)
{
	if (!runtime || atomic_fetch_sub(&runtime->refs, 1) > 1)
		return;
	for (uint32_t i = 0; i < runtime->backend_count; i++) {
		const struct backend *backend = runtime->backends[i];

		if (backend->info.available && backend->ops->close)
			backend->ops->close(backend->device.priv);
	}
	pthread_mutex_destroy(&runtime->lock);
	heap_free(&runtime->heap);
	free(runtime);
}

static enum nna_status open_device(struct nna_runtime *runtime, struct backend *backend)
{
	enum nna_status status;

	pthread_mutex_lock(&runtime->lock);
	/* Memory may be there next time; a missing device is taken as final. */
	if (!backend->tried || backend->status == NNA_NO_MEMORY) {
		const char *detail;

		backend->status = backend->ops->open ? backend->ops->open(&backend->device) :
						       NNA_OK;
		detail = heap_string(&runtime->heap,
				     backend->status ? nna_error() : backend->device.description);
		backend->info.detail = detail ? detail : "out of memory";
		backend->info.available = !backend->status;
		backend->tried = true;
	}
	status = backend->status;
	if (status)
		nna_set_error("backend \"%s\" is not available: %s", backend->ops->id,
			      backend->info.detail);
	pthread_mutex_unlock(&runtime->lock);
	return status;
}

static enum nna_status open_named(struct nna_runtime *runtime, const char *id, size_t length,
				  struct backend **backend)
{
	*backend = runtime_find(runtime, id, length);
	if (*backend)
		return open_device(runtime, *backend);

	nna_set_error("there is no backend \"%.*s\"; there are", (int)length, id);
	for (uint32_t i = 0; i < runtime->backend_count; i++)
		nna_set_error("%s%s %s", nna_error(), i ? "," : "", runtime->backends[i]->ops->id);
	if (runtime->plugin_errors)
		nna_set_error("%s (%s)", nna_error(), runtime->plugin_errors->text);
	return NNA_INVALID;
}

static enum nna_status choose_default(struct nna_runtime *runtime,
				      struct backend *chosen[MAX_BACKENDS], uint32_t *count)
{
	for (uint32_t i = 0; i < runtime->backend_count; i++) {
		struct backend *backend = runtime->backends[i];
		enum nna_status status;

		if (!backend->ops->preference)
			continue;
		status = open_device(runtime, backend);
		/* A missing accelerator is normal. A fallback that does not open is not. */
		if (status && (status == NNA_NO_MEMORY || !backend->ops->alloc))
			return status;
		if (!status && !backend->device.on_request)
			chosen[(*count)++] = backend;
	}
	return NNA_OK;
}

enum nna_status runtime_choose(struct nna_runtime *runtime, const char *ids,
			       struct backend *chosen[MAX_BACKENDS], uint32_t *count)
{
	*count = 0;
	if (!ids)
		return choose_default(runtime, chosen, count);
	do {
		size_t length = strcspn(ids, ",");
		struct backend *backend;
		enum nna_status status = open_named(runtime, ids, length, &backend);

		if (status)
			return status;
		for (uint32_t i = 0; i < *count; i++)
			if (chosen[i] == backend)
				return nna_fail(NNA_INVALID, "backend \"%s\" is named twice",
						backend->ops->id);
		chosen[(*count)++] = backend;
		ids += length;
	} while (*ids++);
	return NNA_OK;
}

uint32_t nna_runtime_backend_count(const struct nna_runtime *runtime)
{
	return runtime->backend_count;
}

const struct nna_backend_info *nna_runtime_backend(struct nna_runtime *runtime, uint32_t index)
{
	if (index >= runtime->backend_count)
		return NULL;
	open_device(runtime, runtime->backends[index]);
	return &runtime->backends[index]->info;
}

enum nna_status runtime_alloc(struct nna_runtime *runtime, const struct backend *backend,
			      size_t size, enum nna_memory kind, struct nna_buffer **buffer)
{
	enum nna_status status;

	if (!backend || !backend->ops->alloc)
		return nna_buffer_alloc(size, buffer);
	status = backend->ops->alloc(backend->device.priv, MAX(size, 1), kind, buffer);
	if (!status)
		(*buffer)->runtime = runtime_retain(runtime);
	return status;
}

enum nna_status nna_runtime_alloc(struct nna_runtime *runtime, const char *id, size_t size,
				  enum nna_memory kind, struct nna_buffer **buffer)
{
	struct backend *backend;
	enum nna_status status = open_named(runtime, id, strlen(id), &backend);

	return status ? status : runtime_alloc(runtime, backend, size, kind, buffer);
}
