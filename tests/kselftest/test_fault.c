// SPDX-License-Identifier: MIT
/* Whatever goes wrong, each fence signals with the truth, and the others' work goes on. */
#include <glob.h>
#include <sys/wait.h>

#include "fixture.h"

#define DRIVER "/sys/bus/pci/drivers/nnaccel/"

/* The PCI address of the virt device. */
static const char *pci_name(void)
{
	glob_t paths;

	must(!glob(DRIVER "0000:*", 0, NULL, &paths));
	return paths.gl_pathv[0] + strlen(DRIVER);
}

static uint32_t start(const char *label)
{
	return rig_start(&rig, program_create(rig.fd, label));
}

TEST_F(node, hang_spares_other_clients)
{
	uint64_t hangs = read_number(VIRT_STATE, "hangs:");
	struct rig other;
	uint32_t hung;

	rig_open(&other);
	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	hung = start("hang");
	EXPECT_TRUE(rig_works(&other));
	EXPECT_EQ(-ETIMEDOUT, job_status(rig.fd, hung));
	EXPECT_EQ(-ETIMEDOUT, sync_file_status(syncobj_export(rig.fd, hung)));
	EXPECT_EQ(hangs + 1, read_number(VIRT_STATE, "hangs:"));
	EXPECT_TRUE(rig_works(&rig));

	while (!*read_file("/sys/class/devcoredump/devcd*/data"))
		usleep(1000);
	EXPECT_NE(NULL, strstr(read_file("/sys/class/devcoredump/devcd*/data"), "engine: virt\n"));
}

TEST_F(node, advancing_job_is_not_killed)
{
	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	EXPECT_EQ(0, job_status(rig.fd, start("slow")));
	EXPECT_TRUE(rig_sum_is_right(&rig));
}

TEST_F(node, failure_and_nonsense)
{
	EXPECT_EQ(-EIO, job_status(rig.fd, start("fail")));
	EXPECT_EQ(-EIO, job_status(rig.fd, start("nonsense")));
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, late_answer_is_not_taken_for_the_next_job)
{
	uint32_t late, next;

	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	late = start("late");
	next = start("fail");
	EXPECT_EQ(-ETIMEDOUT, job_status(rig.fd, late));
	EXPECT_EQ(-EIO, job_status(rig.fd, next));
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, dependents_fail)
{
	uint32_t failing = program_create(rig.fd, "fail"), first, second, reader;
	struct gate gate = gate_create();
	struct rig other;

	rig_wait_for_sync_file(&rig, gate.sync_file);
	first = rig_start(&rig, failing);
	rig_wait_for(&rig, first, 0);
	second = rig_start(&rig, rig.submit.program);
	rig_open(&other);
	other.regions[A].handle =
		buffer_import(other.fd, buffer_export(rig.fd, rig.buffers[SUM].handle));
	reader = rig_start(&other, other.submit.program);

	gate_open(&gate);
	EXPECT_EQ(-EIO, job_status(rig.fd, first));
	EXPECT_EQ(-ECANCELED, job_status(rig.fd, second));
	EXPECT_EQ(-ECANCELED, job_status(other.fd, reader));
	EXPECT_EQ(-1, other.buffers[SUM].data[0]);

	/* Also when the failure came before the submit, and through a timeline. */
	rig.out.point = 1;
	EXPECT_EQ(-ECANCELED, rig_run(&rig));
	rig_wait_for(&rig, rig.out.handle, 1);
	EXPECT_EQ(-ECANCELED, job_status(rig.fd, rig_start(&rig, rig.submit.program)));
	EXPECT_EQ(-1, rig.buffers[SUM].data[0]);
	rig_wait_for(&rig, 0, 0);
	rig.out.point = 0;
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, client_killed_mid_job)
{
	uint64_t buffers = read_number(VIRT_STATE, "buffers:");
	pid_t child;

	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	child = fork();
	if (!child) {
		rig_open(&rig);
		start("hang");
		for (int i = 0; i < 4; i++)
			rig_submit(&rig);
		wait_until_busy();
		raise(SIGKILL);
	}
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	EXPECT_TRUE(rig_works(&rig));
	while (read_number(VIRT_STATE, "jobs held:") ||
	       read_number(VIRT_STATE, "buffers:") > buffers)
		usleep(1000);
}

TEST_F(node, unbind_with_files_open_and_buffers_mapped)
{
	int dmabuf = buffer_export(rig.fd, rig.buffers[A].handle), running, queued;
	int32_t before = rig.buffers[A].data[0];
	const char *name = pci_name();
	struct gate gate = gate_create();

	buffer_import(rig.fd, gate.dmabuf);
	running = syncobj_export(rig.fd, start("hang"));
	queued = syncobj_export(rig.fd, start(""));
	wait_until_busy();
	ASSERT_EQ(0, write_file(DRIVER "unbind", "%s", name));
	EXPECT_EQ(-ENODEV, sync_file_status(running));
	EXPECT_EQ(-ENODEV, sync_file_status(queued));
	EXPECT_EQ(-ENODEV, rig_submit(&rig));
	EXPECT_EQ(before, rig.buffers[A].data[0]);

	ASSERT_EQ(0, write_file(DRIVER "bind", "%s", name));
	rig_close(&rig);
	rig_open(&rig);
	rig.regions[A].handle = buffer_import(rig.fd, dmabuf);
	rig.buffers[A].data = dmabuf_map(dmabuf, BYTES);
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, fence_outlives_its_device)
{
	const char *name = pci_name();
	char remove[64];
	int done;

	ASSERT_TRUE(rig_works(&rig));
	done = syncobj_export(rig.fd, rig.out.handle);
	rig_close(&rig);
	snprintf(remove, sizeof(remove), DRIVER "%s/remove", name);
	ASSERT_EQ(0, write_file(remove, "1"));
	EXPECT_EQ(0, sync_file_status(done));
	EXPECT_NE(0, system("rmmod nnaccel 2>/dev/null"));

	ASSERT_EQ(0, write_file("/sys/bus/pci/rescan", "1"));
	rig_open(&rig);
	EXPECT_TRUE(rig_works(&rig));
}

TEST_F(node, engine_in_another_module)
{
	uint32_t bytes = BYTES, handle;
	int memory = open_engine("");
	struct buffer buffer;

	ASSERT_EQ(0, system("modprobe nnaccel_example"));
	rig.fd = open_engine("example");
	buffer = buffer_create(rig.fd, PAGES_BYTES);
	EXPECT_EQ(0, buffer.data[ELEMENTS]);
	ASSERT_EQ(0, program_try(rig.fd, &bytes, sizeof(bytes), &rig.submit.program));
	rig.regions[0] =
		(struct drm_nnaccel_region){ buffer.handle, NNACCEL_ACCESS_WRITE, 8, BYTES };
	rig.submit.region_count = 1;
	rig.out.handle = syncobj_create(rig.fd);
	EXPECT_EQ(-EINVAL, rig_run(&rig));
	rig.regions[0].offset = 16;
	EXPECT_EQ(0, rig_run(&rig));

	/* This engine needs contiguous memory, which 16 MiB of single pages are not. */
	EXPECT_NE(0, drmPrimeFDToHandle(
			     rig.fd, buffer_export(memory, buffer_create(memory, 16 << 20).handle),
			     &handle));

	/* The module can go while its node is open and its memory is mapped. */
	buffer.data[0] = 42;
	ASSERT_EQ(0, system("rmmod nnaccel_example"));
	EXPECT_EQ(-ENODEV, rig_submit(&rig));
	EXPECT_EQ(42, buffer.data[0]);
}

/*
 * Goes as far as suspending every device, and then resumes, so no wake-up source is needed. 9p does
 * not survive that: from here on, the host's files are out of reach.
 */
TEST_F(node, suspend_with_jobs_queued)
{
	uint32_t slow, queued;

	ASSERT_EQ(0, write_file("/sys/module/suspend/parameters/pm_test_delay", "0"));
	ASSERT_EQ(0, write_file("/sys/power/pm_test", "devices"));
	slow = start("slow");
	queued = start("");
	wait_until_busy();
	ASSERT_EQ(0, write_file("/sys/power/state", "freeze"));
	EXPECT_FALSE(job_is_pending(rig.fd, slow));
	EXPECT_EQ(0, job_status(rig.fd, slow));
	EXPECT_EQ(0, job_status(rig.fd, queued));
	EXPECT_TRUE(rig_works(&rig));
}

/* Last: the device does not come back. */
TEST_F(node, device_disconnects)
{
	uint32_t lost, queued;

	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	lost = start("disconnect");
	queued = start("");
	EXPECT_EQ(-ENODEV, job_status(rig.fd, lost));
	EXPECT_EQ(-ENODEV, job_status(rig.fd, queued));
	EXPECT_EQ(-ENODEV, rig_submit(&rig));
	EXPECT_EQ(1, rig.buffers[B].data[0]);
}

TEST_HARNESS_MAIN
