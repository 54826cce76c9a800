// SPDX-License-Identifier: MIT
/* The ethosu engine, in a guest of `nnaccel-vm --engine ethosu --fault hang@1 --fault bus@3`. */
#include <glob.h>
#include <kselftest_harness.h>

#include "rig.h"
#include "uapi/ethosu.h"

#define DRIVER "/sys/bus/platform/drivers/nnaccel-ethosu/"
#define SOURCE 0
#define TARGET 1
#define SRAM ETHOSU_SRAM_REGION

struct stream {
	uint32_t words[64];
	size_t count;
};

static void put(struct stream *s, enum ethosu_command code, uint32_t value)
{
	bool payload = code & ETHOSU_CMD_PAYLOAD;

	s->words[s->count++] = code | ETHOSU_PUT(ETHOSU_CMD_PARAM, payload ? 0 : value);
	if (payload)
		s->words[s->count++] = value;
}

static void put_copy(struct stream *s, int from, uint32_t from_offset, int to, uint32_t to_offset)
{
	put(s, ETHOSU_SET_DMA0_SRC_REGION, from);
	put(s, ETHOSU_SET_DMA0_SRC, from_offset);
	put(s, ETHOSU_SET_DMA0_DST_REGION, to);
	put(s, ETHOSU_SET_DMA0_DST, to_offset);
	put(s, ETHOSU_SET_DMA0_LEN, BYTES);
	put(s, ETHOSU_OP_DMA_START, 0);
	put(s, ETHOSU_OP_DMA_WAIT, 0);
}

static int load(struct rig *rig, struct stream *s)
{
	put(s, ETHOSU_OP_STOP, 0xffff);
	return program_try(rig->fd, s->words, s->count * 4, &rig->submit.program);
}

/* Copies SOURCE to TARGET by way of this offset in the SRAM's region. */
static void load_copy(struct rig *rig, uint32_t offset)
{
	struct stream s = { 0 };

	put_copy(&s, SOURCE, 0, SRAM, offset);
	put_copy(&s, SRAM, offset, TARGET, 0);
	must(!load(rig, &s));
}

static void open_copier(struct rig *rig)
{
	*rig = (struct rig){ .fd = open_engine(ETHOSU_ENGINE_NAME) };
	for (int i = SOURCE; i <= TARGET; i++) {
		rig->buffers[i] = buffer_create(rig->fd, PAGES_BYTES);
		rig->regions[i] = (struct drm_nnaccel_region){
			.handle = rig->buffers[i].handle,
			.access = NNACCEL_ACCESS_READ | (i == TARGET ? NNACCEL_ACCESS_WRITE : 0),
			.size = BYTES,
		};
	}
	rig->out.handle = syncobj_create(rig->fd);
	rig->submit.regions = (uintptr_t)rig->regions;
	rig->submit.region_count = REGIONS;
	rig->submit.out_syncs = (uintptr_t)&rig->out;
	rig->submit.out_sync_count = 1;
	load_copy(rig, 0);
}

static bool copies(struct rig *rig)
{
	for (int i = 0; i < ELEMENTS; i++)
		rig->buffers[SOURCE].data[i] = (int32_t)random();
	return !rig_run(rig) &&
	       !memcmp(rig->buffers[SOURCE].data, rig->buffers[TARGET].data, BYTES);
}

static struct rig rig;

FIXTURE(npu){};

FIXTURE_SETUP(npu)
{
	set_parameter("timeout_ms", 5000);
	open_copier(&rig);
}

FIXTURE_TEARDOWN(npu)
{
}

/* First, because the device picks the jobs to fail by their numbers. */
TEST_F(npu, hang_and_bus_error)
{
	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	EXPECT_EQ(-ETIMEDOUT, rig_run(&rig));
	set_parameter("timeout_ms", 5000);
	EXPECT_TRUE(copies(&rig));
	EXPECT_EQ(-EFAULT, rig_run(&rig));
	EXPECT_TRUE(copies(&rig));
}

TEST_F(npu, program_that_the_npu_refuses)
{
	struct stream s = { 0 };

	put_copy(&s, SRAM, 0, SRAM, 16);
	ASSERT_EQ(0, load(&rig, &s));
	EXPECT_EQ(-EINVAL, rig_run(&rig));
	load_copy(&rig, 0);
	EXPECT_TRUE(copies(&rig));
}

TEST_F(npu, jobs_are_held_to_their_regions)
{
	struct stream s = { 0 };

	put(&s, ETHOSU_OP_CONV, 0);
	EXPECT_EQ(-EINVAL, load(&rig, &s));

	rig.regions[TARGET].size = BYTES - 1;
	EXPECT_EQ(-EINVAL, rig_submit(&rig));
	rig.regions[TARGET].size = BYTES;
	rig.regions[TARGET].offset = ETHOSU_ALIGN / 2;
	EXPECT_EQ(-EINVAL, rig_submit(&rig));
	rig.regions[TARGET].offset = ETHOSU_ALIGN;
	rig.regions[TARGET].access = NNACCEL_ACCESS_READ;
	EXPECT_EQ(-EACCES, rig_submit(&rig));

	rig.regions[TARGET].access |= NNACCEL_ACCESS_WRITE;
	rig.buffers[TARGET].data += ETHOSU_ALIGN / sizeof(int32_t);
	EXPECT_TRUE(copies(&rig));
	EXPECT_EQ(0, rig.buffers[TARGET].data[-1] | rig.buffers[TARGET].data[ELEMENTS]);
}

TEST_F(npu, buffer_in_place_of_the_sram)
{
	uint32_t sram = query(rig.fd).config[ETHOSU_CONFIG_SRAM_BYTES];
	struct buffer spare = buffer_create(rig.fd, sram + 1);

	load_copy(&rig, sram - BYTES);
	EXPECT_TRUE(copies(&rig));
	load_copy(&rig, sram - BYTES + 1);
	EXPECT_EQ(-EINVAL, rig_submit(&rig));
	rig.regions[SRAM] = rig.regions[TARGET];
	rig.regions[SRAM].handle = spare.handle;
	rig.regions[SRAM].size = sram + 1;
	EXPECT_TRUE(copies(&rig));

	load_copy(&rig, 0);
	EXPECT_TRUE(copies(&rig));
	EXPECT_EQ(0, memcmp(spare.data, rig.buffers[SOURCE].data, BYTES));
	rig.regions[SRAM].size = BYTES - 1;
	EXPECT_EQ(-EINVAL, rig_run(&rig));
	rig.regions[SRAM].size = BYTES;
	rig.regions[SRAM].access = NNACCEL_ACCESS_READ;
	EXPECT_EQ(-EACCES, rig_run(&rig));
}

TEST_F(npu, sram_hides_other_clients_data)
{
	static const char zeros[BYTES];
	struct stream s = { 0 };
	struct rig other;

	ASSERT_TRUE(copies(&rig));
	open_copier(&other);
	memset(other.buffers[TARGET].data, 1, BYTES);
	put_copy(&s, SRAM, 0, TARGET, 0);
	ASSERT_EQ(0, load(&other, &s));
	ASSERT_EQ(0, rig_run(&other));
	EXPECT_EQ(0, memcmp(other.buffers[TARGET].data, zeros, BYTES));
}

TEST_F(npu, sleeps_and_wakes)
{
	for (int i = 0; i < 2; i++) {
		EXPECT_TRUE(copies(&rig));
		while (strcmp(read_file(DRIVER "*.auto/power/runtime_status"), "suspended\n") != 0)
			usleep(10000);
	}
	ASSERT_EQ(0, write_file("/sys/module/suspend/parameters/pm_test_delay", "0"));
	ASSERT_EQ(0, write_file("/sys/power/pm_test", "devices"));
	ASSERT_EQ(0, rig_submit(&rig));
	ASSERT_EQ(0, write_file("/sys/power/state", "freeze"));
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	EXPECT_TRUE(copies(&rig));
}

TEST_F(npu, unbind_while_in_use)
{
	glob_t paths;

	ASSERT_EQ(0, glob(DRIVER "*.auto", 0, NULL, &paths));
	for (int i = 0; i < 20; i++)
		ASSERT_EQ(0, rig_submit(&rig));
	ASSERT_EQ(0, write_file(DRIVER "unbind", "%s", paths.gl_pathv[0] + strlen(DRIVER)));
	EXPECT_EQ(-ENODEV, rig_submit(&rig));
	ASSERT_EQ(0, write_file(DRIVER "bind", "%s", paths.gl_pathv[0] + strlen(DRIVER)));
	open_copier(&rig);
	EXPECT_TRUE(copies(&rig));
}

TEST_HARNESS_MAIN
