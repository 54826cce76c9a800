// SPDX-License-Identifier: MIT
/* Buffers over host memory, imported dma-bufs and backends' memory. */
#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base.h"
#include "memory/memory.h"

enum nna_status nna_buffer_create(const struct nna_buffer_ops *ops, void *priv, size_t size,
				  void *data, int fd, struct nna_buffer **buffer)
{
	*buffer = new_array(struct nna_buffer, 1);
	if (!*buffer) {
		ops->release(priv);
		return nna_no_memory();
	}
	**buffer = (struct nna_buffer){
		.refs = 1,
		.ops = ops,
		.priv = priv,
		.data = data,
		.size = size,
		.fd = fd,
	};
	return NNA_OK;
}

static const struct nna_buffer_ops host_ops = { .release = free };

enum nna_status nna_buffer_alloc(size_t size, struct nna_buffer **buffer)
{
	/* calloc() leaves large blocks untouched until they are used, unlike a memset(). */
	char *memory = size <= PTRDIFF_MAX - CACHE_LINE ? calloc(1, size + CACHE_LINE) : NULL;

	if (!memory)
		return nna_fail(NNA_NO_MEMORY, "cannot allocate %zu bytes", size);
	return nna_buffer_create(&host_ops, memory, size, memory + -(uintptr_t)memory % CACHE_LINE,
				 -1, buffer);
}

enum nna_status nna_buffer_wrap(void *data, size_t size, struct nna_buffer **buffer)
{
	if (!data)
		return nna_fail(NNA_INVALID, "the memory to wrap is NULL");
	return nna_buffer_create(&host_ops, NULL, size, data, -1, buffer);
}

struct dmabuf {
	int fd;
	void *map;
	size_t size;
};

static void dmabuf_release(void *priv)
{
	struct dmabuf *dmabuf = priv;

	if (dmabuf->map != MAP_FAILED)
		munmap(dmabuf->map, dmabuf->size);
	if (dmabuf->fd >= 0)
		close(dmabuf->fd);
	free(dmabuf);
}

static enum nna_status dmabuf_sync(void *priv, enum nna_access access, bool begin)
{
	const struct dmabuf *dmabuf = priv;
	struct dma_buf_sync sync = {
		.flags = (begin ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END) |
			 (access & NNA_READ ? DMA_BUF_SYNC_READ : 0) |
			 (access & NNA_WRITE ? DMA_BUF_SYNC_WRITE : 0),
	};

	while (ioctl(dmabuf->fd, DMA_BUF_IOCTL_SYNC, &sync)) {
		/* Other shared memory, such as a memfd, has no caches to keep in step. */
		if (errno == ENOTTY)
			break;
		if (errno != EINTR && errno != EAGAIN)
			return nna_fail(NNA_DEVICE_FAULT, "cannot sync a dma-buf: %s",
					strerror(errno));
	}
	return NNA_OK;
}

static const struct nna_buffer_ops dmabuf_ops = { .release = dmabuf_release, .sync = dmabuf_sync };

enum nna_status nna_buffer_import(int fd, struct nna_buffer **buffer)
{
	off_t size = lseek(fd, 0, SEEK_END);
	enum nna_status status;
	struct dmabuf *dmabuf;
	bool read_only;

	if (size <= 0 || (uint64_t)size > PTRDIFF_MAX)
		return nna_fail(NNA_INVALID, "descriptor %d is not a dma-buf", fd);
	dmabuf = new_array(struct dmabuf, 1);
	if (!dmabuf)
		return nna_no_memory();
	read_only = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
	dmabuf->size = size;
	dmabuf->map = mmap(NULL, size, PROT_READ | (read_only ? 0 : PROT_WRITE), MAP_SHARED, fd, 0);
	dmabuf->fd = dmabuf->map == MAP_FAILED ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (dmabuf->fd < 0) {
		status = nna_fail(errno == ENOMEM || errno == EMFILE ? NNA_NO_MEMORY : NNA_INVALID,
				  "cannot map descriptor %d as a dma-buf: %s", fd, strerror(errno));
		dmabuf_release(dmabuf);
		return status;
	}
	status = nna_buffer_create(&dmabuf_ops, dmabuf, size, dmabuf->map, dmabuf->fd, buffer);
	if (!status)
		(*buffer)->read_only = read_only;
	return status;
}

struct nna_buffer *nna_buffer_retain(struct nna_buffer *buffer)
{
	atomic_fetch_add(&buffer->refs, 1);
	return buffer;
}

void nna_buffer_release(struct nna_buffer *buffer)
{
	if (!buffer || atomic_fetch_sub(&buffer->refs, 1) > 1)
		return;
	buffer->ops->release(buffer->priv);
	nna_runtime_release(buffer->runtime);
	free(buffer);
}

size_t nna_buffer_size(const struct nna_buffer *buffer)
{
	return buffer->size;
}

void *nna_buffer_data(const struct nna_buffer *buffer)
{
	return buffer->data;
}

int nna_buffer_fd(const struct nna_buffer *buffer)
{
	return buffer->fd;
}

void *nna_buffer_priv(const struct nna_buffer *buffer, const struct nna_buffer_ops *ops)
{
	return buffer->ops == ops ? buffer->priv : NULL;
}

enum nna_status nna_buffer_begin_cpu(struct nna_buffer *buffer, enum nna_access access)
{
	if (buffer->read_only && (access & NNA_WRITE))
		return nna_fail(NNA_INVALID, "the dma-buf is read-only");
	return buffer->ops->sync ? buffer->ops->sync(buffer->priv, access, true) : NNA_OK;
}

enum nna_status nna_buffer_end_cpu(struct nna_buffer *buffer, enum nna_access access)
{
	return buffer->ops->sync ? buffer->ops->sync(buffer->priv, access, false) : NNA_OK;
}
