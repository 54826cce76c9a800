// SPDX-License-Identifier: MIT
/* Each ioctl, and each way to get it wrong. */
#include <sys/klog.h>

#include "fixture.h"

#define SYSLOG_SIZE_UNREAD 9

/* Set one field, expect an error, and put the field back. */
#define REFUSED(error, call, field, value)          \
	do {                                        \
		__typeof__(field) before = (field); \
		(field) = (value);                  \
		EXPECT_EQ(-(error), call);          \
		(field) = before;                   \
	} while (0)

#define CALL(name, argument) request(rig.fd, DRM_IOCTL_NNACCEL_##name, &(argument))

TEST_F(node, query)
{
	struct drm_nnaccel_query info = query(rig.fd);

	EXPECT_STREQ("virt", info.engine);
	EXPECT_EQ(5000, info.timeout_ms);
	EXPECT_EQ(REGIONS * PAGES_BYTES + getpagesize(), info.memory_used);
	EXPECT_GT(info.memory_limit, info.memory_used);
	REFUSED(EINVAL, CALL(QUERY, info), info.flags, 1);
}

TEST_F(node, buffer_create)
{
	struct drm_nnaccel_buffer_create create = { .size = 1 };

	REFUSED(EINVAL, CALL(BUFFER_CREATE, create), create.flags, 1);
	REFUSED(EINVAL, CALL(BUFFER_CREATE, create), create.size, 0);
	REFUSED(EINVAL, CALL(BUFFER_CREATE, create), create.size, UINT64_MAX);
	REFUSED(EINVAL, CALL(BUFFER_CREATE, create), create.size, UINT32_MAX);
	ASSERT_EQ(0, CALL(BUFFER_CREATE, create));
	EXPECT_EQ(getpagesize(), create.size);
}

TEST_F(node, buffer_map)
{
	struct drm_nnaccel_buffer_map map = { .handle = rig.buffers[A].handle };
	uint32_t imported = buffer_import(rig.fd, gate_create().dmabuf);
	int other = open_engine("virt");

	REFUSED(EINVAL, CALL(BUFFER_MAP, map), map.flags, 1);
	REFUSED(ENOENT, CALL(BUFFER_MAP, map), map.handle, 999);
	REFUSED(EINVAL, CALL(BUFFER_MAP, map), map.handle, imported);
	EXPECT_EQ(-ENOENT, request(other, DRM_IOCTL_NNACCEL_BUFFER_MAP, &map));
	ASSERT_EQ(0, CALL(BUFFER_MAP, map));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, BYTES, PROT_READ, MAP_SHARED, other, map.offset));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE, rig.fd, map.offset));
	EXPECT_EQ(MAP_FAILED,
		  mmap(NULL, PAGES_BYTES + 1, PROT_READ, MAP_SHARED, rig.fd, map.offset));
}

TEST_F(node, program_create)
{
	struct add_stream stream = add_stream("");
	struct drm_nnaccel_program_create create = { (uintptr_t)&stream, sizeof(stream), 0, 0 };

	REFUSED(EINVAL, CALL(PROGRAM_CREATE, create), create.flags, 1);
	REFUSED(EFAULT, CALL(PROGRAM_CREATE, create), create.stream, 8);
	REFUSED(EINVAL, CALL(PROGRAM_CREATE, create), create.size, NNACCEL_MAX_PROGRAM_SIZE + 1);
	REFUSED(EINVAL, CALL(PROGRAM_CREATE, create), create.size, UINT64_MAX);

	/* A stream may end after any whole command, and nowhere else. */
	for (create.size = 0; create.size <= sizeof(stream); create.size += 4) {
		size_t body = create.size - sizeof(stream.header);
		bool whole = create.size == sizeof(stream) || (body <= sizeof(stream.tensors) &&
							       !(body % sizeof(stream.tensors[0])));

		EXPECT_EQ(whole ? 0 : -EINVAL, CALL(PROGRAM_CREATE, create));
	}
}

TEST_F(node, streams)
{
	struct add_stream stream = add_stream("");
	struct nnaccel_stream_tensor *tensor = &stream.tensors[B];
	uint32_t handle;

#define BAD_STREAM(field, value) \
	REFUSED(EINVAL, program_try(rig.fd, &stream, sizeof(stream), &handle), field, value)

	BAD_STREAM(stream.header.magic, 0);
	BAD_STREAM(stream.header.version, 2);
	BAD_STREAM(stream.header.flags, 4);
	BAD_STREAM(stream.header.pad, 1);
	BAD_STREAM(tensor->command.opcode, 0);
	BAD_STREAM(tensor->command.opcode, NNACCEL_CMD_LAYER + 1);
	BAD_STREAM(tensor->command.size, 0);
	BAD_STREAM(tensor->command.size, 2 * sizeof(*tensor));
	BAD_STREAM(tensor->command.size, 0xfffffff8);
	BAD_STREAM(tensor->storage, NNACCEL_TENSOR_OUTPUT + 1);
	BAD_STREAM(tensor->storage, NNACCEL_TENSOR_CONSTANT);
	BAD_STREAM(tensor->storage, NNACCEL_TENSOR_INNER);
	BAD_STREAM(tensor->region, NNACCEL_MAX_REGIONS);
	BAD_STREAM(tensor->element_size, 0);
	BAD_STREAM(tensor->element_size, 3);
	BAD_STREAM(tensor->element_size, 16);
	BAD_STREAM(tensor->rank, NNACCEL_STREAM_MAX_RANK + 1);
	BAD_STREAM(tensor->shape[0], 1u << 29);
	BAD_STREAM(tensor->shape[0], 1u << 30);
	BAD_STREAM(tensor->shape[1], 1);
	BAD_STREAM(tensor->quant_count, 1);
	BAD_STREAM(tensor->quant_count, 1u << 29);
	BAD_STREAM(stream.pad, 1);
	BAD_STREAM(stream.input_count, UINT32_MAX);
	BAD_STREAM(stream.output_count, 3);
	BAD_STREAM(stream.operands[A], REGIONS);
	BAD_STREAM(stream.operands[SUM], NNACCEL_STREAM_ABSENT);
}

TEST_F(node, device_judges_layers)
{
	struct add_stream stream = add_stream("");

	stream.op = 200;
	ASSERT_EQ(0, program_try(rig.fd, &stream, sizeof(stream), &rig.submit.program));
	EXPECT_EQ(-EOPNOTSUPP, rig_run(&rig));

	/* An output that is declared smaller than its layer would make it. */
	stream = add_stream("");
	stream.tensors[SUM].shape[0] = 1;
	ASSERT_EQ(0, program_try(rig.fd, &stream, sizeof(stream), &rig.submit.program));
	EXPECT_EQ(-EINVAL, rig_run(&rig));
	EXPECT_EQ(-1, rig.buffers[SUM].data[0]);
}

TEST_F(node, program_is_frozen)
{
	struct add_stream stream = add_stream("");

	ASSERT_EQ(0, program_try(rig.fd, &stream, sizeof(stream), &rig.submit.program));
	explicit_bzero(&stream, sizeof(stream));
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, program_destroy)
{
	struct drm_nnaccel_program_destroy destroy = { .handle = rig.submit.program };
	struct gate gate = gate_create();

	REFUSED(EINVAL, CALL(PROGRAM_DESTROY, destroy), destroy.pad, 1);
	REFUSED(ENOENT, CALL(PROGRAM_DESTROY, destroy), destroy.handle, 0);
	EXPECT_EQ(-ENOENT,
		  request(open_engine("virt"), DRM_IOCTL_NNACCEL_PROGRAM_DESTROY, &destroy));

	/* A queued job keeps its program and its buffers. */
	rig_wait_for_sync_file(&rig, gate.sync_file);
	ASSERT_EQ(0, rig_submit(&rig));
	EXPECT_EQ(0, CALL(PROGRAM_DESTROY, destroy));
	EXPECT_EQ(-ENOENT, CALL(PROGRAM_DESTROY, destroy));
	EXPECT_EQ(-ENOENT, rig_submit(&rig));
	EXPECT_EQ(0, drmCloseBufferHandle(rig.fd, rig.buffers[A].handle));
	gate_open(&gate);
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

/* As a user with no privileges, and with nothing in the kernel's log afterwards. */
TEST_F(node, submit)
{
	struct drm_nnaccel_region *sum = &rig.regions[SUM];
	int logged = klogctl(SYSLOG_SIZE_UNREAD, NULL, 0);
	uint32_t empty = syncobj_create(rig.fd);

#define BAD_JOB(error, field, value) REFUSED(error, rig_submit(&rig), field, value)

	ASSERT_EQ(0, seteuid(1));
	BAD_JOB(ENOENT, rig.submit.program, 999);
	BAD_JOB(EINVAL, rig.submit.flags, 4);
	BAD_JOB(EINVAL, rig.submit.flags, NNACCEL_SUBMIT_PRELOAD);
	BAD_JOB(EINVAL, rig.submit.priority, NNACCEL_PRIORITY_COUNT);
	BAD_JOB(EPERM, rig.submit.priority, NNACCEL_PRIORITY_HIGH);
	BAD_JOB(EINVAL, rig.submit.region_count, REGIONS - 1);
	BAD_JOB(EINVAL, rig.submit.region_count, NNACCEL_MAX_REGIONS + 1);
	BAD_JOB(EINVAL, rig.submit.in_sync_count, NNACCEL_MAX_SYNCS + 1);
	BAD_JOB(EINVAL, rig.submit.out_sync_count, NNACCEL_MAX_SYNCS + 1);
	BAD_JOB(EFAULT, rig.submit.regions, 8);
	BAD_JOB(EFAULT, rig.submit.out_syncs, 8);
	BAD_JOB(ENOENT, sum->handle, 999);
	BAD_JOB(EINVAL, sum->handle, 0);
	BAD_JOB(EINVAL, *sum, (struct drm_nnaccel_region){ 0 });
	BAD_JOB(EINVAL, sum->access, 0);
	BAD_JOB(EINVAL, sum->access, NNACCEL_ACCESS_WRITE | 4);
	BAD_JOB(EACCES, sum->access, NNACCEL_ACCESS_READ);
	BAD_JOB(EACCES, rig.regions[A].access, NNACCEL_ACCESS_WRITE);
	BAD_JOB(EINVAL, sum->size, BYTES - 1);
	BAD_JOB(EINVAL, sum->size, PAGES_BYTES + 1);
	BAD_JOB(EINVAL, sum->offset, PAGES_BYTES - BYTES + 1);
	BAD_JOB(EINVAL, sum->offset, -(uint64_t)BYTES);
	BAD_JOB(ENOENT, rig.out.handle, 999);
	BAD_JOB(EINVAL, rig.out.pad, 1);
	EXPECT_TRUE(rig_works(&rig));

	rig_wait_for(&rig, rig.out.handle, 0);
	BAD_JOB(EFAULT, rig.submit.in_syncs, 8);
	BAD_JOB(ENOENT, rig.in.handle, 999);
	BAD_JOB(EINVAL, rig.in.handle, empty);
	BAD_JOB(EINVAL, rig.in.point, 7);
	BAD_JOB(EINVAL, rig.in.pad, 1);
	EXPECT_TRUE(rig_works(&rig));
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(logged, klogctl(SYSLOG_SIZE_UNREAD, NULL, 0));
}

TEST_F(node, handles_are_per_client)
{
	int other = open_engine("virt");

	EXPECT_EQ(-ENOENT, request(other, DRM_IOCTL_NNACCEL_SUBMIT, &rig.submit));
	rig.submit.program = program_create(other, "");
	EXPECT_EQ(-ENOENT, request(other, DRM_IOCTL_NNACCEL_SUBMIT, &rig.submit));
}

TEST_F(node, job_stays_in_its_region)
{
	struct add_stream stream = add_stream("");
	int32_t *whole = rig.buffers[SUM].data;

	stream.tensors[SUM].offset = 8;
	ASSERT_EQ(0, program_try(rig.fd, &stream, sizeof(stream), &rig.submit.program));
	EXPECT_EQ(-EINVAL, rig_submit(&rig));
	rig.regions[SUM].offset = 400;
	rig.regions[SUM].size = BYTES + 8;
	memset(whole, 0, PAGES_BYTES);
	ASSERT_EQ(0, rig_run(&rig));

	rig.buffers[SUM].data += 102;
	EXPECT_TRUE(rig_sum_is_right(&rig));
	memset(rig.buffers[SUM].data, 0, BYTES);
	for (int i = 0; i < PAGES_BYTES / 4; i++)
		ASSERT_EQ(0, whole[i]);
}

TEST_F(node, preload_runs_nothing)
{
	rig.submit.flags = NNACCEL_SUBMIT_PRELOAD;
	rig.submit.region_count = 0;
	EXPECT_EQ(0, rig_run(&rig));
	EXPECT_EQ(-1, rig.buffers[SUM].data[0]);
}

TEST_F(node, wait)
{
	struct drm_nnaccel_wait wait = { .syncobj = rig.out.handle };
	struct gate gate = gate_create();

	EXPECT_EQ(-EINVAL, CALL(WAIT, wait));
	rig_wait_for_sync_file(&rig, gate.sync_file);
	ASSERT_EQ(0, rig_submit(&rig));
	REFUSED(EINVAL, CALL(WAIT, wait), wait.flags, 1);
	REFUSED(EINVAL, CALL(WAIT, wait), wait.pad, 1);
	REFUSED(EINVAL, CALL(WAIT, wait), wait.deadline_ns, -1);
	REFUSED(ENOENT, CALL(WAIT, wait), wait.syncobj, 999);
	REFUSED(ETIME, CALL(WAIT, wait), wait.deadline_ns, 1);
	EXPECT_EQ(-ETIME, CALL(WAIT, wait));
	gate_open(&gate);
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	EXPECT_EQ(0, CALL(WAIT, wait));
}

TEST_F(node, memory_node_runs_nothing)
{
	struct add_stream stream = add_stream("");
	int memory = open_engine("");
	uint32_t handle;

	EXPECT_EQ(-EOPNOTSUPP, program_try(memory, &stream, sizeof(stream), &handle));
	EXPECT_EQ(-EOPNOTSUPP, request(memory, DRM_IOCTL_NNACCEL_SUBMIT, &rig.submit));
}

TEST_HARNESS_MAIN
