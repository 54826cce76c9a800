// SPDX-License-Identifier: MIT
/* Buffers: their accounting, and sharing them with other drivers. */
#include <linux/dma-buf.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <linux/videodev2.h>
#include <sys/stat.h>

#include "fixture.h"

#define MIB (1 << 20)
#define CGROUP "/sys/fs/cgroup/nnaccel"

/* Whether the device can write a sum to @dmabuf that the CPU then reads. */
static bool receives_sum(int dmabuf)
{
	bool right;

	rig.regions[SUM].handle = buffer_import(rig.fd, dmabuf);
	rig.buffers[SUM].data = dmabuf_map(dmabuf, PAGES_BYTES);
	if (rig_run(&rig))
		return false;
	dmabuf_sync(dmabuf, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ);
	right = rig_sum_is_right(&rig);
	dmabuf_sync(dmabuf, DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ);
	return right;
}

TEST_F(node, new_buffers_are_zeroed)
{
	static const char zeros[MIB];

	for (int i = 0; i < 3; i++) {
		struct buffer buffer = buffer_create(rig.fd, MIB);

		ASSERT_EQ(0, memcmp(buffer.data, zeros, MIB));
		memset(buffer.data, 0xa5, MIB);
		munmap(buffer.data, MIB);
		drmCloseBufferHandle(rig.fd, buffer.handle);
	}
}

TEST_F(node, limit_counts_exported_buffers)
{
	struct drm_nnaccel_buffer_create create = { .size = MIB };
	int dmabuf;

	set_parameter("client_memory_mb", 2);
	ASSERT_EQ(0, request(rig.fd, DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create));
	dmabuf = buffer_export(rig.fd, create.handle);
	drmCloseBufferHandle(rig.fd, create.handle);
	EXPECT_EQ(-ENOSPC, request(rig.fd, DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create));
	EXPECT_EQ(-ENOSPC, program_try(rig.fd, &create, MIB, &create.handle));
	EXPECT_EQ(0, request(open_engine("virt"), DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create));
	close(dmabuf);
	EXPECT_EQ(0, request(rig.fd, DRM_IOCTL_NNACCEL_BUFFER_CREATE, &create));
}

TEST_F(node, cgroup_is_charged)
{
	ASSERT_EQ(0, write_file("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
	mkdir(CGROUP, 0755);
	ASSERT_EQ(0, write_file(CGROUP "/cgroup.procs", "0"));
	buffer_create(rig.fd, 16 * MIB);
	EXPECT_GE(read_number(CGROUP "/memory.current", ""), 16 * MIB);
}

TEST_F(node, fdinfo)
{
	uint64_t own = query(rig.fd).memory_used;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", rig.fd);
	EXPECT_NE(NULL, strstr(read_file(path), "drm-driver:\tnnaccel\n"));
	EXPECT_EQ(0, read_number(path, "drm-engine-npu:"));
	EXPECT_EQ(0, read_number(path, "drm-shared-memory:"));
	ASSERT_TRUE(receives_sum(buffer_export(rig.fd, rig.buffers[SUM].handle)));
	EXPECT_GT(read_number(path, "drm-engine-npu:"), 0);
	EXPECT_EQ(own / 1024, read_number(path, "drm-total-memory:"));
	EXPECT_EQ(PAGES_BYTES / 1024, read_number(path, "drm-shared-memory:"));
}

TEST_F(node, dmabuf_maps_at_an_offset)
{
	int dmabuf = buffer_export(rig.fd, rig.buffers[A].handle);
	int32_t *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, dmabuf, 4096);

	ASSERT_NE(MAP_FAILED, page);
	EXPECT_EQ(rig.buffers[A].data[1024], page[0]);
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGES_BYTES, PROT_READ, MAP_SHARED, dmabuf, 4096));
	EXPECT_EQ(rig.buffers[A].handle, buffer_import(rig.fd, dmabuf));
}

TEST_F(node, import_from_memory_node)
{
	int memory = open_engine("");

	EXPECT_TRUE(receives_sum(buffer_export(memory, buffer_create(memory, BYTES).handle)));
}

TEST_F(node, import_from_vgem)
{
	struct gate gate = gate_create();

	gate_open(&gate);
	EXPECT_TRUE(receives_sum(gate.dmabuf));
}

TEST_F(node, imported_buffer_exports_as_itself)
{
	int dmabuf = gate_create().dmabuf;
	struct stat before, after;

	ASSERT_EQ(0, fstat(dmabuf, &before));
	ASSERT_EQ(0, fstat(buffer_export(rig.fd, buffer_import(rig.fd, dmabuf)), &after));
	EXPECT_EQ(before.st_ino, after.st_ino);
}

TEST_F(node, export_to_vgem)
{
	int vgem = open_driver("vgem"), dmabuf = buffer_export(rig.fd, rig.buffers[SUM].handle);

	EXPECT_TRUE(receives_sum(buffer_export(vgem, buffer_import(vgem, dmabuf))));
}

TEST_F(node, import_from_udmabuf)
{
	struct udmabuf_create create = { .size = PAGES_BYTES };
	int device = open("/dev/udmabuf", O_RDWR);

	if (device < 0)
		SKIP(return, "this kernel has no udmabuf");
	create.memfd = memfd_create("sum", MFD_ALLOW_SEALING);
	ASSERT_EQ(0, ftruncate(create.memfd, PAGES_BYTES));
	ASSERT_EQ(0, fcntl(create.memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	EXPECT_TRUE(receives_sum(drmIoctl(device, UDMABUF_CREATE, &create)));
}

TEST_F(node, import_from_dma_heap)
{
	struct dma_heap_allocation_data allocation = { .len = PAGES_BYTES, .fd_flags = O_RDWR };
	int heap = open("/dev/dma_heap/system", O_RDONLY);

	if (heap < 0)
		SKIP(return, "this kernel has no system heap");
	ASSERT_EQ(0, request(heap, DMA_HEAP_IOCTL_ALLOC, &allocation));
	EXPECT_TRUE(receives_sum(allocation.fd));
}

/* vivid's camera with its buffers requested, or -1. */
static int open_camera(enum v4l2_memory memory, struct v4l2_format *format)
{
	struct v4l2_requestbuffers buffers = { .count = 4, .type = format->type, .memory = memory };
	int camera = open("/dev/video0", O_RDWR);

	if (camera >= 0) {
		must(!request(camera, VIDIOC_G_FMT, format));
		must(!request(camera, VIDIOC_REQBUFS, &buffers));
	}
	return camera;
}

TEST_F(node, import_from_v4l2)
{
	struct v4l2_format format = { .type = V4L2_BUF_TYPE_VIDEO_CAPTURE };
	struct v4l2_exportbuffer exported = { .type = format.type, .flags = O_RDWR };
	int camera = open_camera(V4L2_MEMORY_MMAP, &format);

	if (camera < 0)
		SKIP(return, "this kernel has no vivid");
	ASSERT_EQ(0, request(camera, VIDIOC_EXPBUF, &exported));
	EXPECT_TRUE(receives_sum(exported.fd));
}

TEST_F(node, export_to_v4l2)
{
	struct v4l2_format format = { .type = V4L2_BUF_TYPE_VIDEO_CAPTURE };
	struct v4l2_buffer frame = { .type = format.type, .memory = V4L2_MEMORY_DMABUF };
	int camera = open_camera(V4L2_MEMORY_DMABUF, &format);
	struct buffer frames[4];

	if (camera < 0)
		SKIP(return, "this kernel has no vivid");
	for (frame.index = 0; frame.index < 4; frame.index++) {
		frames[frame.index] = buffer_create(rig.fd, format.fmt.pix.sizeimage);
		frame.m.fd = buffer_export(rig.fd, frames[frame.index].handle);
		ASSERT_EQ(0, request(camera, VIDIOC_QBUF, &frame));
	}
	ASSERT_EQ(0, request(camera, VIDIOC_STREAMON, &format.type));
	ASSERT_EQ(0, request(camera, VIDIOC_DQBUF, &frame));

	rig.buffers[A] = frames[frame.index];
	rig.regions[A].handle = rig.buffers[A].handle;
	memset(rig.buffers[B].data, 0, BYTES);
	ASSERT_EQ(0, rig_run(&rig));
	EXPECT_NE(0, rig.buffers[A].data[0]);
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_HARNESS_MAIN
