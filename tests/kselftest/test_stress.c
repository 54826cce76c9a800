// SPDX-License-Identifier: MIT
/* Short by default, and at this percentage of their full length with NNACCEL_STRESS. */
#include <stdatomic.h>
#include <sys/wait.h>

#include "fixture.h"

#define WORKERS 8
#define PATIENCE_S 7200
#define FAULTS "/sys/kernel/debug/"
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static unsigned int length(unsigned int brief, unsigned int full)
{
	const char *setting = getenv("NNACCEL_STRESS");
	unsigned int part = setting ? full / 100 * strtoul(setting, NULL, 10) : 0;

	return part > brief ? part : brief;
}

/* Jobs are freed a moment after their fences signal. */
static bool nothing_is_left(void)
{
	for (int i = 0; i < 5000; i++) {
		if (!read_number(VIRT_STATE, "jobs held:") && !read_number(VIRT_STATE, "buffers:"))
			return true;
		usleep(2000);
	}
	return false;
}

struct tally {
	atomic_uint right, wrong, hung, stalled;
};

/* Never returns. Hangs are spread evenly over the right jobs. */
static void work(struct tally *tally, unsigned int hang_every)
{
	rig_open(&rig);
	for (;;) {
		unsigned int hung = tally->hung, seed = random();
		int status;

		if (hung <= tally->right / hang_every && !(seed % WORKERS)) {
			status =
				job_status(rig.fd, rig_start(&rig, program_create(rig.fd, "hang")));
			*(status == -ETIMEDOUT ? &tally->hung : &tally->wrong) += 1;
		}
		rig_fill(&rig, seed);
		rig.submit.priority = seed % 64 ? NNACCEL_PRIORITY_NORMAL : NNACCEL_PRIORITY_HIGH;
		status = rig_run(&rig);
		/* With so short a timeout, a busy host can look like a hang. */
		if (status == -ETIMEDOUT)
			tally->stalled++;
		else
			*(!status && rig_sum_is_right(&rig) ? &tally->right : &tally->wrong) += 1;
	}
}

static pid_t start_worker(struct tally *tally, unsigned int hang_every)
{
	unsigned int seed = random();
	pid_t pid = fork();

	must(pid >= 0);
	if (!pid) {
		srandom(seed);
		work(tally, hang_every);
	}
	return pid;
}

static void kill_worker(pid_t pid)
{
	int status;

	must(!kill(pid, SIGKILL) && waitpid(pid, &status, 0) == pid);
	must(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

TEST_F_TIMEOUT(node, jobs_amid_kills_and_hangs, PATIENCE_S)
{
	const unsigned int jobs = length(1000, 100000), hangs = length(3, 100);
	struct tally *tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	unsigned int kills = 0;
	pid_t workers[WORKERS];

	rig_close(&rig);
	set_parameter("timeout_ms", 200);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = start_worker(tally, jobs / hangs);
	while (tally->right < jobs || tally->hung < hangs) {
		pid_t *victim = &workers[random() % WORKERS];

		usleep(1000 + random() % 20000);
		if (kills >= tally->right / 100)
			continue;
		kill_worker(*victim);
		*victim = start_worker(tally, jobs / hangs);
		kills++;
	}
	for (int i = 0; i < WORKERS; i++)
		kill_worker(workers[i]);
	TH_LOG("%u right, %u wrong, %u hangs, %u kills, %u timed out on a busy host", tally->right,
	       tally->wrong, tally->hung, kills, tally->stalled);
	EXPECT_TRUE(!tally->wrong);
	EXPECT_TRUE(nothing_is_left());
}

static void mutate(void *data, size_t size)
{
	static const uint32_t edges[] = { 0, 1, 2, 3, 8, 255, 256, 4096, 1u << 31, ~0u, ~7u };
	uint32_t *word = (uint32_t *)data + random() % (size / 4);

	if (random() % 2)
		*word = edges[random() % ARRAY_LENGTH(edges)];
	else
		*word ^= 1u << random() % 32;
}

/* Whether the kernel took a damaged stream. Then the device gets it too. */
static bool try_damaged_stream(void)
{
	struct add_stream stream = add_stream("");
	struct drm_nnaccel_submit submit = rig.submit;

	for (int i = random() % 3; i >= 0; i--)
		mutate(&stream, sizeof(stream));
	if (program_try(rig.fd, &stream, sizeof(stream), &submit.program))
		return false;
	if (!request(rig.fd, DRM_IOCTL_NNACCEL_SUBMIT, &submit))
		job_status(rig.fd, rig.out.handle);
	request(rig.fd, DRM_IOCTL_NNACCEL_PROGRAM_DESTROY,
		&(struct drm_nnaccel_program_destroy){ .handle = submit.program });
	return true;
}

static bool try_damaged_ioctl(void)
{
	struct add_stream stream = add_stream("");
	struct rig copy = rig;
	const struct {
		unsigned long number;
		void *argument;
	} calls[] = {
		{ DRM_IOCTL_NNACCEL_QUERY, &(struct drm_nnaccel_query){ 0 } },
		{ DRM_IOCTL_NNACCEL_BUFFER_CREATE,
		  &(struct drm_nnaccel_buffer_create){ .size = 1 } },
		{ DRM_IOCTL_NNACCEL_BUFFER_MAP, &(struct drm_nnaccel_buffer_map){ .handle = 1 } },
		{ DRM_IOCTL_NNACCEL_PROGRAM_CREATE,
		  &(struct drm_nnaccel_program_create){ (uintptr_t)&stream, sizeof(stream), 0,
							0 } },
		{ DRM_IOCTL_NNACCEL_PROGRAM_DESTROY,
		  &(struct drm_nnaccel_program_destroy){ 3, 0 } },
		{ DRM_IOCTL_NNACCEL_WAIT, &(struct drm_nnaccel_wait){ .syncobj = rig.out.handle } },
		{ DRM_IOCTL_NNACCEL_SUBMIT, &copy.submit },
	};
	unsigned int choice = random() % (ARRAY_LENGTH(calls) + 5), last = ARRAY_LENGTH(calls) - 1;
	unsigned int call = choice < last ? choice : last;

	copy.submit.regions = (uintptr_t)copy.regions;
	copy.submit.in_syncs = (uintptr_t)&copy.in;
	copy.submit.out_syncs = (uintptr_t)&copy.out;
	rig_wait_for(&copy, random() % 2 ? rig.out.handle : 0, 0);
	for (int i = random() % 3; i >= 0; i--) {
		if (call != last || random() % 2)
			mutate(calls[call].argument, _IOC_SIZE(calls[call].number));
		else if (random() % 2)
			mutate(copy.regions, sizeof(copy.regions));
		else
			mutate(random() % 2 ? &copy.in : &copy.out, sizeof(copy.in));
	}
	return !request(rig.fd, calls[call].number, calls[call].argument);
}

TEST_F_TIMEOUT(node, damaged_ioctls_and_streams, PATIENCE_S)
{
	const unsigned int count = length(5000, 1000000);
	unsigned int accepted = 0;

	set_parameter("client_memory_mb", 4);
	for (unsigned int i = 1; i <= count; i++) {
		accepted += i % 4 ? try_damaged_ioctl() : try_damaged_stream();
		if (i % 500)
			continue;
		rig_close(&rig);
		rig_open(&rig);
		ASSERT_TRUE(rig_works(&rig));
	}
	TH_LOG("%u of %u were accepted", accepted, count);
	EXPECT_LT(accepted, count / 2);
	rig_close(&rig);
	EXPECT_TRUE(nothing_is_left());
}

/* Repeat a call, failing its first allocation, then its second... Returns how many it makes. */
static unsigned int fail_each_allocation(unsigned long number, void *argument)
{
	int control = open("/proc/thread-self/fail-nth", O_RDWR);
	unsigned int nth = 0;
	char text[16];

	do {
		int size = snprintf(text, sizeof(text), "%u", ++nth), result;

		must(pwrite(control, text, size, 0) == size);
		result = request(rig.fd, number, argument);
		must(pread(control, text, 1, 0) == 1 && pwrite(control, "0", 1, 0) == 1);
		errno = -result;
		must(!result || result == -ENOMEM);
		/* Or the next import would find this one, and allocate nothing. */
		if (!result && number == DRM_IOCTL_PRIME_FD_TO_HANDLE)
			drmCloseBufferHandle(rig.fd, ((struct drm_prime_handle *)argument)->handle);
	} while (text[0] == '0');
	close(control);
	return nth - 1;
}

TEST_F_TIMEOUT(node, each_allocation_fails, PATIENCE_S)
{
	struct add_stream stream = add_stream("");
	struct drm_nnaccel_program_create program = { (uintptr_t)&stream, sizeof(stream), 0, 0 };
	struct drm_nnaccel_buffer_create buffer = { .size = BYTES };
	struct drm_prime_handle prime = { 0 };
	unsigned int counts[4];
	struct gate gate;
	int memory;

	if (write_file(FAULTS "failslab/ignore-gfp-wait", "N"))
		SKIP(return, "this kernel has no fault injection");
	must(!write_file(FAULTS "failslab/verbose", "0"));
	must(!write_file(FAULTS "fail_page_alloc/verbose", "0"));
	must(!write_file(FAULTS "fail_page_alloc/ignore-gfp-wait", "N"));
	must(!write_file(FAULTS "fail_page_alloc/ignore-gfp-highmem", "N"));
	must(!write_file(FAULTS "fail_page_alloc/min-order", "0"));

	counts[0] = fail_each_allocation(DRM_IOCTL_NNACCEL_BUFFER_CREATE, &buffer);
	counts[1] = fail_each_allocation(DRM_IOCTL_NNACCEL_PROGRAM_CREATE, &program);
	memory = open_engine("");
	prime.fd = buffer_export(memory, buffer_create(memory, BYTES).handle);
	counts[2] = fail_each_allocation(DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime);

	/* With a fence of each kind to wait for, and a timeline point to add. */
	gate = gate_create();
	rig.regions[A].handle = buffer_import(rig.fd, gate.dmabuf);
	munmap(rig.buffers[A].data, PAGES_BYTES);
	rig.buffers[A].data = dmabuf_map(gate.dmabuf, PAGES_BYTES);
	rig_wait_for_sync_file(&rig, gate.sync_file);
	rig.out.point = 1;
	counts[3] = fail_each_allocation(DRM_IOCTL_NNACCEL_SUBMIT, &rig.submit);
	gate_open(&gate);
	EXPECT_EQ(0, job_status(rig.fd, rig.out.handle));
	EXPECT_TRUE(rig_sum_is_right(&rig));

	TH_LOG("allocations: buffer %u, program %u, import %u, submit %u", counts[0], counts[1],
	       counts[2], counts[3]);
	for (int i = 0; i < 4; i++)
		EXPECT_GT(counts[i], 3);
	rig_close(&rig);
	EXPECT_TRUE(nothing_is_left());
}

TEST_F_TIMEOUT(node, load_and_unload, PATIENCE_S)
{
	for (unsigned int i = length(2, 200); i; i--) {
		rig_close(&rig);
		ASSERT_TRUE(nothing_is_left());
		ASSERT_EQ(0, system("rmmod nnaccel && modprobe nnaccel"));
		rig_open(&rig);
		ASSERT_TRUE(rig_works(&rig));
	}
}

TEST_HARNESS_MAIN
