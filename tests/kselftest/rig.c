// SPDX-License-Identifier: MIT
#include <glob.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <nnaccel/ops.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "rig.h"

/* libdrm does not ship vgem's header. */
struct vgem_attach {
	uint32_t handle, flags, fence, pad;
};

struct vgem_signal {
	uint32_t fence, flags;
};

#define VGEM_ATTACH DRM_IOWR(DRM_COMMAND_BASE + 1, struct vgem_attach)
#define VGEM_SIGNAL DRM_IOW(DRM_COMMAND_BASE + 2, struct vgem_signal)
#define VGEM_FENCE_WRITE 1

int request(int fd, unsigned long number, void *argument)
{
	return drmIoctl(fd, number, argument) ? -errno : 0;
}

struct drm_nnaccel_query query(int fd)
{
	struct drm_nnaccel_query info = { 0 };

	must(!request(fd, DRM_IOCTL_NNACCEL_QUERY, &info));
	return info;
}

static int open_node(const char *driver, const char *pattern, const char *engine)
{
	glob_t paths = { 0 };
	int found = -1;

	glob(pattern, GLOB_BRACE, NULL, &paths);
	for (size_t i = 0; found < 0 && i < paths.gl_pathc; i++) {
		int fd = open(paths.gl_pathv[i], O_RDWR);
		drmVersionPtr version = drmGetVersion(fd);

		if (version && !strcmp(version->name, driver) &&
		    (!engine || !strcmp(query(fd).engine, engine)))
			found = fd;
		else
			close(fd);
		drmFreeVersion(version);
	}
	globfree(&paths);
	return found;
}

int open_driver(const char *driver)
{
	int fd = open_node(driver, "/dev/dri/card*", NULL);

	must(fd >= 0);
	return fd;
}

int open_engine(const char *engine)
{
	int fd = open_node(NNACCEL_DRIVER_NAME, "/dev/{accel/accel,dri/renderD}*", engine);

	must(fd >= 0);
	return fd;
}

int write_file(const char *path, const char *format, ...)
{
	int fd = open(path, O_WRONLY), result;
	va_list arguments;

	if (fd < 0)
		return -errno;
	va_start(arguments, format);
	result = vdprintf(fd, format, arguments) < 0 ? -errno : 0;
	va_end(arguments);
	close(fd);
	return result;
}

const char *read_file(const char *pattern)
{
	static char text[16384];
	glob_t paths = { 0 };
	FILE *file = glob(pattern, 0, NULL, &paths) ? NULL : fopen(paths.gl_pathv[0], "r");

	text[file ? fread(text, 1, sizeof(text) - 1, file) : 0] = '\0';
	if (file)
		fclose(file);
	globfree(&paths);
	return text;
}

uint64_t read_number(const char *pattern, const char *key)
{
	const char *at = strstr(read_file(pattern), key);

	must(at && *at);
	return strtoull(at + strlen(key), NULL, 10);
}

void set_parameter(const char *name, unsigned int value)
{
	char path[128];

	snprintf(path, sizeof(path), "/sys/module/nnaccel/parameters/%s", name);
	must(!write_file(path, "%u", value));
}

void wait_until_busy(void)
{
	while (!strstr(read_file(VIRT_STATE), "state: busy"))
		usleep(1000);
}

struct buffer buffer_create(int fd, size_t size)
{
	struct drm_nnaccel_buffer_create create = { .size = size };
	struct drm_nnaccel_buffer_map map = { 0 };
	void *data;

	must(!request(fd, DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create));
	map.handle = create.handle;
	must(!request(fd, DRM_IOCTL_NNACCEL_BUFFER_MAP, &map));
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, map.offset);
	must(data != MAP_FAILED);
	return (struct buffer){ create.handle, data };
}

int buffer_export(int fd, uint32_t handle)
{
	int dmabuf;

	must(!drmPrimeHandleToFD(fd, handle, DRM_RDWR, &dmabuf));
	return dmabuf;
}

uint32_t buffer_import(int fd, int dmabuf)
{
	uint32_t handle;

	must(!drmPrimeFDToHandle(fd, dmabuf, &handle));
	return handle;
}

void *dmabuf_map(int dmabuf, size_t size)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, dmabuf, 0);

	must(data != MAP_FAILED);
	return data;
}

void dmabuf_sync(int dmabuf, uint64_t flags)
{
	must(!request(dmabuf, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){ flags }));
}

struct add_stream add_stream(const char *label)
{
	const struct nna_params params = { .binary.kind = NNA_BINARY_ADD };
	struct add_stream stream = {
		.header = { NNACCEL_STREAM_MAGIC, NNACCEL_STREAM_VERSION },
		.command = { NNACCEL_CMD_LAYER,
			     sizeof(stream) - offsetof(struct add_stream, command) },
		.op = NNA_OP_BINARY,
		.input_count = 2,
		.output_count = 1,
		.operands = { A, B, SUM },
	};

	snprintf(stream.header.label, sizeof(stream.header.label), "%s", label);
	memcpy(stream.params, &params, sizeof(params));
	for (int i = 0; i < REGIONS; i++)
		stream.tensors[i] = (struct nnaccel_stream_tensor){
			.command = { NNACCEL_CMD_TENSOR, sizeof(stream.tensors[i]) },
			.storage = i == SUM ? NNACCEL_TENSOR_OUTPUT : NNACCEL_TENSOR_INPUT,
			.region = i,
			.type = NNA_I32,
			.element_size = sizeof(int32_t),
			.rank = 1,
			.shape = { ELEMENTS },
		};
	return stream;
}

int program_try(int fd, const void *stream, size_t size, uint32_t *handle)
{
	struct drm_nnaccel_program_create create = { .stream = (uintptr_t)stream, .size = size };
	int result = request(fd, DRM_IOCTL_NNACCEL_PROGRAM_CREATE, &create);

	if (!result)
		*handle = create.handle;
	return result;
}

uint32_t program_create(int fd, const char *label)
{
	struct add_stream stream = add_stream(label);
	uint32_t handle = 0;

	must(!program_try(fd, &stream, sizeof(stream), &handle));
	return handle;
}

uint32_t syncobj_create(int fd)
{
	uint32_t handle;

	must(!drmSyncobjCreate(fd, 0, &handle));
	return handle;
}

int syncobj_export(int fd, uint32_t syncobj)
{
	int sync_file;

	must(!drmSyncobjExportSyncFile(fd, syncobj, &sync_file));
	return sync_file;
}

int sync_file_status(int sync_file)
{
	struct sync_file_info info = { 0 };

	must(poll(&(struct pollfd){ sync_file, POLLIN, 0 }, 1, -1) == 1);
	must(!request(sync_file, SYNC_IOC_FILE_INFO, &info));
	return info.status == 1 ? 0 : info.status;
}

int job_status(int fd, uint32_t syncobj)
{
	struct drm_nnaccel_wait wait = { .syncobj = syncobj, .deadline_ns = INT64_MAX };

	must(!request(fd, DRM_IOCTL_NNACCEL_WAIT, &wait));
	return wait.status;
}

bool job_is_pending(int fd, uint32_t syncobj)
{
	struct drm_nnaccel_wait wait = { .syncobj = syncobj };

	return request(fd, DRM_IOCTL_NNACCEL_WAIT, &wait) == -ETIME;
}

void rig_open(struct rig *rig)
{
	*rig = (struct rig){ .fd = open_engine("virt") };
	for (int i = 0; i < REGIONS; i++) {
		rig->buffers[i] = buffer_create(rig->fd, PAGES_BYTES);
		rig->regions[i] = (struct drm_nnaccel_region){
			.handle = rig->buffers[i].handle,
			.access = i == SUM ? NNACCEL_ACCESS_WRITE : NNACCEL_ACCESS_READ,
			.size = BYTES,
		};
	}
	rig->out.handle = syncobj_create(rig->fd);
	rig->submit = (struct drm_nnaccel_submit){
		.program = program_create(rig->fd, ""),
		.regions = (uintptr_t)rig->regions,
		.region_count = REGIONS,
		.in_syncs = (uintptr_t)&rig->in,
		.out_syncs = (uintptr_t)&rig->out,
		.out_sync_count = 1,
	};
	rig_fill(rig, 1);
}

void rig_close(struct rig *rig)
{
	for (int i = 0; i < REGIONS; i++)
		munmap(rig->buffers[i].data, PAGES_BYTES);
	close(rig->fd);
}

void rig_fill(struct rig *rig, uint32_t seed)
{
	for (int i = 0; i < ELEMENTS; i++) {
		rig->buffers[A].data[i] = (seed * 2654435761u >> 4) + i;
		rig->buffers[B].data[i] = 3 * i + 1;
		rig->buffers[SUM].data[i] = -1;
	}
}

bool rig_sum_is_right(const struct rig *rig)
{
	for (int i = 0; i < ELEMENTS; i++)
		if (rig->buffers[SUM].data[i] != rig->buffers[A].data[i] + rig->buffers[B].data[i])
			return false;
	return true;
}

int rig_submit(struct rig *rig)
{
	return request(rig->fd, DRM_IOCTL_NNACCEL_SUBMIT, &rig->submit);
}

uint32_t rig_start(struct rig *rig, uint32_t program)
{
	struct drm_nnaccel_sync out = { .handle = syncobj_create(rig->fd) };
	struct drm_nnaccel_submit submit = rig->submit;

	submit.program = program;
	submit.out_syncs = (uintptr_t)&out;
	must(!request(rig->fd, DRM_IOCTL_NNACCEL_SUBMIT, &submit));
	return out.handle;
}

int rig_run(struct rig *rig)
{
	int result = rig_submit(rig);

	return result ? result : job_status(rig->fd, rig->out.handle);
}

bool rig_works(struct rig *rig)
{
	static uint32_t seed = 1;

	rig_fill(rig, ++seed);
	return !rig_run(rig) && rig_sum_is_right(rig);
}

void rig_wait_for(struct rig *rig, uint32_t syncobj, uint64_t point)
{
	rig->in = (struct drm_nnaccel_sync){ .handle = syncobj, .point = point };
	rig->submit.in_sync_count = syncobj ? 1 : 0;
}

void rig_wait_for_sync_file(struct rig *rig, int sync_file)
{
	uint32_t syncobj = syncobj_create(rig->fd);

	must(!drmSyncobjImportSyncFile(rig->fd, syncobj, sync_file));
	rig_wait_for(rig, syncobj, 0);
}

struct gate gate_create(void)
{
	struct drm_mode_create_dumb dumb = { .width = PAGES_BYTES / 4, .height = 1, .bpp = 32 };
	struct dma_buf_export_sync_file fences = { .flags = DMA_BUF_SYNC_READ };
	struct vgem_attach attach = { .flags = VGEM_FENCE_WRITE };
	struct gate gate = { .vgem = open_driver("vgem") };

	must(!request(gate.vgem, DRM_IOCTL_MODE_CREATE_DUMB, &dumb));
	gate.dmabuf = buffer_export(gate.vgem, dumb.handle);
	attach.handle = dumb.handle;
	must(!request(gate.vgem, VGEM_ATTACH, &attach));
	must(!request(gate.dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &fences));
	gate.fence = attach.fence;
	gate.sync_file = fences.fd;
	return gate;
}

void gate_open(struct gate *gate)
{
	must(!request(gate->vgem, VGEM_SIGNAL, &(struct vgem_signal){ .fence = gate->fence }));
}
