// SPDX-License-Identifier: MIT
/* nnaccel-ethosu-device: starts QEMU, and gives its guest the model as an Ethos-U65-256. */
#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base.h"
#include "tools/ethosu-model/model.h"
#include "tools/virt-device/ivshmem.h"
#include "uapi/ethosu_device.h"

#define BAR_BYTES (1 << 19)
#define SRAM_BYTES (384 << 10)
#define SRAM_ADDRESS (UINT64_C(1) << 39) /* above any guest's RAM */
#define ARCHITECTURE_1_0_6 0x10060000
#define MAX_FAULTS 16
#define POLL_US 10000

static const char usage[] =
	"usage: nnaccel-ethosu-device [OPTIONS] --ram-mb N -- QEMU [ARGUMENT...]\n"
	"\n"
	"  --ram-mb N          size of the guest's RAM\n"
	"  --ram-base ADDRESS  where the guest sees it (default 0)\n"
	"  --fault KIND[@JOB]  misbehave on every job, or on that one: hang or bus\n";

enum fault {
	FAULT_NONE,
	FAULT_HANG,
	FAULT_BUS,
};

struct device {
	struct ivshmem link;
	struct ethosu_model_bar *bar;
	struct {
		enum fault kind;
		uint64_t job; /* from 1; 0 for each */
	} faults[MAX_FAULTS];
	size_t fault_count;
	uint64_t jobs;

	pthread_t worker;
	bool has_worker;
	atomic_bool resetting;
};

static uint32_t *reg(const struct device *device, unsigned int offset)
{
	return &device->bar->registers[offset / 4];
}

static uint32_t get(const struct device *device, unsigned int offset)
{
	return __atomic_load_n(reg(device, offset), __ATOMIC_ACQUIRE);
}

static void put(struct device *device, unsigned int offset, uint32_t value)
{
	__atomic_store_n(reg(device, offset), value, __ATOMIC_RELEASE);
}

/* With no MMU, a region runs from its base to the end of the memory that it is in. */
static struct npu_region memory_at(const struct device *device, unsigned int offset)
{
	uint64_t address = (uint64_t)get(device, offset + 4) << 32 | get(device, offset);
	uint64_t in_sram = address - SRAM_ADDRESS;
	uint8_t *ram = ivshmem_dma(&device->link, address, 1);
	struct npu_region region = { 0 };

	if (address % ETHOSU_ALIGN)
		return region;
	if (in_sram < SRAM_BYTES) {
		region.data = (uint8_t *)device->bar + ETHOSU_MODEL_SRAM_OFFSET + in_sram;
		region.size = SRAM_BYTES - in_sram;
	} else if (ram) {
		region.data = ram;
		region.size = device->link.ram_base + device->link.ram_size - address;
	}
	return region;
}

static enum fault next_fault(struct device *device)
{
	device->jobs++;
	for (size_t i = 0; i < device->fault_count; i++)
		if (!device->faults[i].job || device->faults[i].job == device->jobs)
			return device->faults[i].kind;
	return FAULT_NONE;
}

static bool advance(void *data, const struct npu_step *step)
{
	struct device *device = data;

	put(device, ETHOSU_REG_QREAD, step->offset);
	return !device->resetting;
}

/* What hardware would get wrong in silence is reported as a parse error, and on our stderr. */
static uint32_t status_bits(enum npu_status status)
{
	switch (status) {
	case NPU_OK:
		return ETHOSU_STATUS_END_REACHED;
	case NPU_BUS_ERROR:
		return ETHOSU_STATUS_BUS_ERROR;
	case NPU_BAD_WEIGHTS:
		return ETHOSU_STATUS_WEIGHT_ERROR;
	default:
		return ETHOSU_STATUS_PARSE_ERROR;
	}
}

static void *run_job(void *data)
{
	struct device *device = data;
	struct npu_region queue = memory_at(device, ETHOSU_REG_QBASE);
	struct npu_job job = { queue.data, get(device, ETHOSU_REG_QSIZE), .observe = advance,
			       .user = device };
	struct npu_result result = { .message = "the stream is not in memory" };
	enum npu_status status = NPU_BUS_ERROR;
	enum fault fault = next_fault(device);

	if (fault == FAULT_HANG)
		return NULL;
	for (int i = 0; fault != FAULT_BUS && i < ETHOSU_REGIONS; i++)
		job.regions[i] = memory_at(device, ETHOSU_REG_BASE(i));
	if (job.stream_bytes <= queue.size)
		status = npu_run(&job, &result);
	if (status == NPU_INTERRUPTED)
		return NULL;
	if (status && !fault)
		warnx("at byte %zu: %s", result.offset, result.message);
	put(device, ETHOSU_REG_QREAD, status ? result.offset : job.stream_bytes);
	put(device, ETHOSU_REG_STATUS, ETHOSU_STATUS_IRQ | status_bits(status));
	ivshmem_interrupt(&device->link);
	return NULL;
}

static void stop_worker(struct device *device)
{
	device->resetting = true;
	if (device->has_worker)
		pthread_join(device->worker, NULL);
	device->has_worker = false;
	device->resetting = false;
}

static void reset(struct device *device)
{
	uint32_t security = get(device, ETHOSU_REG_RESET) & ETHOSU_NON_SECURE;

	stop_worker(device);
	memset(device->bar->registers, 0, sizeof(device->bar->registers));
	put(device, ETHOSU_REG_ID, ARCHITECTURE_1_0_6);
	put(device, ETHOSU_REG_CONFIG, ETHOSU_CONFIG_U65_256);
	put(device, ETHOSU_REG_PROT, security);
}

static void command(struct device *device)
{
	uint32_t bits = get(device, ETHOSU_REG_CMD);

	if (bits & ETHOSU_CMD_CLEAR_IRQ)
		__atomic_and_fetch(reg(device, ETHOSU_REG_STATUS), ~ETHOSU_STATUS_IRQ,
				   __ATOMIC_SEQ_CST);
	/* Only a reset ends a job or clears an error. */
	if (!(bits & ETHOSU_CMD_RUN) || get(device, ETHOSU_REG_STATUS) & ~ETHOSU_STATUS_END_REACHED)
		return;
	stop_worker(device);
	put(device, ETHOSU_REG_STATUS, ETHOSU_STATUS_RUNNING);
	if (pthread_create(&device->worker, NULL, run_job, device))
		errx(1, "cannot start a thread");
	device->has_worker = true;
}

static void *serve(void *data)
{
	struct device *device = data;

	for (uint32_t done = 0;;) {
		ivshmem_wait_doorbell(&device->link);

		uint32_t writes = __atomic_load_n(&device->bar->writes, __ATOMIC_ACQUIRE);

		if (writes == done)
			continue;
		if (device->bar->written == ETHOSU_REG_RESET)
			reset(device);
		else
			command(device);
		done = writes;
		__atomic_store_n(&device->bar->writes_done, done, __ATOMIC_RELEASE);
	}
	return NULL;
}

static uint64_t number(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (*end || end == text || value > UINT32_MAX)
		errx(2, "'%s' is not a 32-bit number", text);
	return value;
}

static void add_fault(struct device *device, char *text)
{
	const char *kind = strsep(&text, "@");

	if (strcmp(kind, "hang") != 0 && strcmp(kind, "bus") != 0)
		errx(2, "the ethosu device has no fault '%s', only hang and bus", kind);
	if (device->fault_count == MAX_FAULTS)
		errx(2, "there can be %d faults at most", MAX_FAULTS);
	device->faults[device->fault_count].kind = *kind == 'h' ? FAULT_HANG : FAULT_BUS;
	device->faults[device->fault_count++].job = text ? number(text) : 0;
}

static void parse_options(struct device *device, int argc, char **argv)
{
	static const struct option options[] = {
		{ "fault", required_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ "ram-base", required_argument, NULL, 'a' },
		{ "ram-mb", required_argument, NULL, 'r' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
		if (option == 'f') {
			add_fault(device, optarg);
		} else if (option == 'a') {
			device->link.ram_base = number(optarg);
		} else if (option == 'r') {
			device->link.ram_size = number(optarg) << 20;
		} else {
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}
	if (optind == argc || !device->link.ram_size)
		errx(2, "--ram-mb and a QEMU command are needed; see --help");
}

int main(int argc, char **argv)
{
	static struct device device = { .link.bar_size = BAR_BYTES };
	pthread_t server;
	int status;

	parse_options(&device, argc, argv);
	ivshmem_create(&device.link);
	device.bar = device.link.bar;
	device.bar->magic = ETHOSU_MODEL_MAGIC;
	device.bar->sram_address = SRAM_ADDRESS;
	device.bar->sram_size = SRAM_BYTES;
	ivshmem_start_qemu(&device.link, argv + optind);
	if (pthread_create(&server, NULL, serve, &device))
		errx(1, "cannot start a thread");
	while (!ivshmem_qemu_ended(&device.link, &status))
		usleep(POLL_US);
	return status;
}
