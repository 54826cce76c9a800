// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "backend/drm/handle.h"

#define ABI_MAJOR 1

struct node_handle {
	struct node_handle *next;
	uint32_t handle, users;
};

enum nna_status node_fail(int error, const char *what)
{
	static const struct {
		int error;
		enum nna_status status;
		const char *why;
	} causes[] = {
		{ ETIMEDOUT, NNA_TIMEOUT, "the device hung and was reset" },
		{ ENODEV, NNA_DEVICE_FAULT, "the device is gone" },
		{ EIO, NNA_DEVICE_FAULT, "the device reported a fault" },
		{ EFAULT, NNA_DEVICE_FAULT, "the device met a bus error" },
		{ ECANCELED, NNA_DEVICE_FAULT, "a job that it waited for failed" },
		{ EINVAL, NNA_INVALID, "the device found it invalid" },
		{ EOPNOTSUPP, NNA_UNSUPPORTED, "the device does not support it" },
		{ ENOMEM, NNA_NO_MEMORY, "out of memory" },
		{ ENOSPC, NNA_NO_MEMORY, "it passes the module's limit, client_memory_mb" },
	};

	for (size_t i = 0; i < sizeof(causes) / sizeof(causes[0]); i++)
		if (causes[i].error == error)
			return nna_fail(causes[i].status, "cannot %s: %s", what, causes[i].why);
	return nna_fail(NNA_DEVICE_FAULT, "cannot %s: %s", what, strerror(error));
}

/* Driver ioctl numbers mean something else on another driver's node, so ask its name first. */
static bool has_engine(struct node *node, const char *engine)
{
	drmVersionPtr version = drmGetVersion(node->fd);
	bool ours = version && !strcmp(version->name, NNACCEL_DRIVER_NAME) &&
		    version->version_major == ABI_MAJOR;

	drmFreeVersion(version);
	return ours && !drmIoctl(node->fd, DRM_IOCTL_NNACCEL_QUERY, &node->info) &&
	       !strcmp(node->info.engine, engine);
}

/* libdrm's own list of devices leaves accel nodes out. */
static enum nna_status find_node(struct node *node, const char *engine)
{
	enum nna_status status;
	glob_t paths = { 0 };

	status = nna_fail(NNA_UNSUPPORTED,
			  "no %s device was found; load nnaccel.ko, or run under nnaccel-vm",
			  engine);
	glob("/dev/{accel/accel,dri/renderD}*", GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; status && i < paths.gl_pathc; i++) {
		const char *path = paths.gl_pathv[i];

		node->fd = open(path, O_RDWR | O_CLOEXEC);
		if (node->fd < 0) {
			if (errno == EACCES)
				nna_set_error(
					"no %s device was found, but this user may not open %s",
					engine, path);
		} else if (has_engine(node, engine)) {
			snprintf(node->description, sizeof(node->description), "%s", path);
			status = NNA_OK;
		} else {
			close(node->fd);
		}
	}
	globfree(&paths);
	return status;
}

enum nna_status node_open(const char *engine, struct nna_device *device)
{
	struct node *node = calloc(1, sizeof(*node));
	enum nna_status status = node ? find_node(node, engine) : nna_no_memory();

	if (status) {
		free(node);
		return status;
	}
	pthread_mutex_init(&node->lock, NULL);
	device->priv = node;
	device->description = node->description;
	return NNA_OK;
}

void node_close(void *priv)
{
	struct node *node = priv;

	close(node->fd);
	pthread_mutex_destroy(&node->lock);
	free(node);
}

/* From here on it is a dma-buf like any other, which other devices can import as well. */
enum nna_status node_alloc(void *priv, size_t size, enum nna_memory kind,
			   struct nna_buffer **buffer)
{
	struct drm_nnaccel_buffer_create create = { .size = size ? size : 1 };
	struct node *node = priv;
	enum nna_status status;
	int dmabuf, error = 0;

	(void)kind;
	if (drmIoctl(node->fd, DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create))
		return node_fail(errno, "allocate a buffer");
	if (drmPrimeHandleToFD(node->fd, create.handle, DRM_CLOEXEC | DRM_RDWR, &dmabuf))
		error = errno;
	drmCloseBufferHandle(node->fd, create.handle);
	if (error)
		return node_fail(error, "export a buffer");
	status = nna_buffer_import(dmabuf, buffer);
	close(dmabuf);
	return status;
}

static struct node_handle **find_handle(struct node *node, uint32_t handle)
{
	struct node_handle **link = &node->handles;

	while (*link && (*link)->handle != handle)
		link = &(*link)->next;
	return link;
}

static enum nna_status import(struct node *node, int dmabuf, uint32_t *handle)
{
	struct node_handle **link;

	if (drmPrimeFDToHandle(node->fd, dmabuf, handle)) {
		if (errno == ENODEV)
			return node_fail(errno, "import a buffer");
		return nna_fail(NNA_UNSUPPORTED, "the device cannot import the buffer: %s",
				strerror(errno));
	}
	link = find_handle(node, *handle);
	if (!*link)
		*link = calloc(1, sizeof(**link));
	if (!*link) {
		drmCloseBufferHandle(node->fd, *handle);
		return nna_no_memory();
	}
	(*link)->handle = *handle;
	(*link)->users++;
	return NNA_OK;
}

enum nna_status node_get_handle(struct node *node, int dmabuf, uint32_t *handle)
{
	enum nna_status status;

	if (dmabuf < 0)
		return nna_fail(NNA_UNSUPPORTED, "the device reaches only dma-bufs");
	pthread_mutex_lock(&node->lock);
	status = import(node, dmabuf, handle);
	pthread_mutex_unlock(&node->lock);
	return status;
}

void node_put_handle(struct node *node, uint32_t handle)
{
	struct node_handle **link, *entry;

	pthread_mutex_lock(&node->lock);
	link = find_handle(node, handle);
	entry = *link;
	if (entry && !--entry->users) {
		drmCloseBufferHandle(node->fd, handle);
		*link = entry->next;
		free(entry);
	}
	pthread_mutex_unlock(&node->lock);
}
