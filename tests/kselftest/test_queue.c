// SPDX-License-Identifier: MIT
/* Fences, priorities and the depth of a queue. */
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>

#include "fixture.h"

#define TRACING "/sys/kernel/tracing/"

static uint64_t end_time(int fd, uint32_t syncobj)
{
	struct sync_fence_info fence = { 0 };
	struct sync_file_info info = { .num_fences = 1, .sync_fence_info = (uintptr_t)&fence };
	int sync_file = syncobj_export(fd, syncobj);

	must(!sync_file_status(sync_file));
	must(!request(sync_file, SYNC_IOC_FILE_INFO, &info));
	return fence.timestamp_ns;
}

/* A job of another client, submitted later, ends while this one still waits. */
static bool is_held_back(uint32_t syncobj)
{
	struct rig other;

	rig_open(&other);
	return rig_works(&other) && job_is_pending(rig.fd, syncobj);
}

TEST_F(node, sync_files_in_and_out)
{
	struct gate gate = gate_create();
	int done;

	rig_wait_for_sync_file(&rig, gate.sync_file);
	ASSERT_EQ(0, rig_submit(&rig));
	done = syncobj_export(rig.fd, rig.out.handle);
	EXPECT_TRUE(is_held_back(rig.out.handle));
	rig_fill(&rig, 7);
	gate_open(&gate);
	EXPECT_EQ(0, sync_file_status(done));
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_F(node, timeline)
{
	struct gate gate = gate_create();
	uint64_t reached;

	rig_wait_for_sync_file(&rig, gate.sync_file);
	rig.out.point = 5;
	ASSERT_EQ(0, rig_submit(&rig));

	/* Another queue and other buffers, so that only the timeline holds it back. */
	rig.submit.priority = NNACCEL_PRIORITY_LOW;
	rig.buffers[SUM] = buffer_create(rig.fd, BYTES);
	rig.regions[SUM].handle = rig.buffers[SUM].handle;
	rig_wait_for(&rig, rig.out.handle, 5);
	rig.out.point = 9;
	ASSERT_EQ(0, rig_submit(&rig));
	EXPECT_TRUE(is_held_back(rig.out.handle));
	EXPECT_EQ(0, rig.buffers[SUM].data[0]);

	gate_open(&gate);
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	ASSERT_EQ(0, drmSyncobjQuery(rig.fd, &rig.out.handle, &reached, 1));
	EXPECT_EQ(9, reached);
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_F(node, waits_for_implicit_fences)
{
	struct gate gate = gate_create();

	rig.regions[A].handle = buffer_import(rig.fd, gate.dmabuf);
	rig.buffers[A].data = dmabuf_map(gate.dmabuf, BYTES);
	ASSERT_EQ(0, rig_submit(&rig));
	EXPECT_TRUE(is_held_back(rig.out.handle));
	rig_fill(&rig, 7);
	gate_open(&gate);
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_F(node, adds_implicit_fences)
{
	struct pollfd input = { buffer_export(rig.fd, rig.buffers[A].handle), POLLIN | POLLOUT, 0 };
	struct pollfd sum = { buffer_export(rig.fd, rig.buffers[SUM].handle), POLLIN | POLLOUT, 0 };
	struct gate gate = gate_create();

	rig_wait_for_sync_file(&rig, gate.sync_file);
	ASSERT_EQ(0, rig_submit(&rig));
	EXPECT_EQ(0, poll(&sum, 1, 0));
	EXPECT_EQ(1, poll(&input, 1, 0));
	EXPECT_EQ(POLLIN, input.revents);
	gate_open(&gate);
	dmabuf_sync(sum.fd, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ);
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_F(node, depth_is_bounded)
{
	struct gate gate = gate_create();

	rig_wait_for_sync_file(&rig, gate.sync_file);
	rig.submit.flags = NNACCEL_SUBMIT_NONBLOCK;
	for (int i = 0; i < NNACCEL_QUEUE_DEPTH; i++)
		ASSERT_EQ(0, rig_submit(&rig));
	EXPECT_EQ(-EBUSY, rig_submit(&rig));
	EXPECT_TRUE(is_held_back(rig.out.handle));
	gate_open(&gate);
	rig.submit.flags = 0;
	EXPECT_EQ(0, rig_run(&rig));
}

/* A slow job holds the engine while the others queue up, the least urgent first. */
TEST_F(node, priorities_and_fairness)
{
	enum {
		LOW,
		GREEDY,
		MODEST,
		HIGH,
		CLIENTS
	};
	static const uint32_t priority[CLIENTS] = {
		[LOW] = NNACCEL_PRIORITY_LOW, [HIGH] = NNACCEL_PRIORITY_HIGH
	};
	struct rig clients[CLIENTS];
	uint64_t ended[CLIENTS];
	uint32_t slow;

	for (int i = 0; i < CLIENTS; i++) {
		rig_open(&clients[i]);
		clients[i].submit.priority = priority[i];
	}
	slow = rig_start(&rig, program_create(rig.fd, "slow"));
	wait_until_busy();
	for (int i = 0; i < CLIENTS; i++)
		ASSERT_EQ(0, rig_submit(&clients[i]));
	/* With no buffers, so that no implicit fence gives the others an opening. */
	clients[GREEDY].submit.flags = NNACCEL_SUBMIT_PRELOAD;
	clients[GREEDY].submit.region_count = 0;
	for (int i = 0; i < 8; i++)
		ASSERT_EQ(0, rig_submit(&clients[GREEDY]));
	ASSERT_TRUE(job_is_pending(rig.fd, slow));

	for (int i = 0; i < CLIENTS; i++) {
		ended[i] = end_time(clients[i].fd, clients[i].out.handle);
		EXPECT_TRUE(rig_sum_is_right(&clients[i]));
	}
	EXPECT_LT(ended[HIGH], ended[MODEST]);
	EXPECT_LT(ended[MODEST], ended[GREEDY]);
	EXPECT_LT(ended[GREEDY], ended[LOW]);
}

TEST_F(node, close_cancels_queued_jobs)
{
	int32_t *sum = dmabuf_map(buffer_export(rig.fd, rig.buffers[SUM].handle), BYTES);
	struct gate gate = gate_create();
	int done;

	rig_wait_for_sync_file(&rig, gate.sync_file);
	ASSERT_EQ(0, rig_submit(&rig));
	done = syncobj_export(rig.fd, rig.out.handle);
	rig_close(&rig);
	gate_open(&gate);
	EXPECT_EQ(-ECANCELED, sync_file_status(done));
	EXPECT_EQ(-1, sum[0]);
}

TEST_F(node, tracepoints_and_debugfs)
{
	uint64_t started = read_number(VIRT_STATE, "jobs started:");
	const char *trace;

	ASSERT_EQ(0, write_file(TRACING "events/nnaccel/enable", "1"));
	EXPECT_TRUE(rig_works(&rig));
	ASSERT_EQ(0, write_file(TRACING "events/nnaccel/enable", "0"));
	trace = strstr(read_file(TRACING "trace"), "nnaccel_job_submit");
	ASSERT_NE(NULL, trace);
	trace = strstr(trace, "nnaccel_job_start");
	ASSERT_NE(NULL, trace);
	EXPECT_NE(NULL, strstr(trace, "nnaccel_job_done"));
	EXPECT_EQ(started + 1, read_number(VIRT_STATE, "jobs started:"));
}

TEST_HARNESS_MAIN
