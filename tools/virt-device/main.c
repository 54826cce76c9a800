// SPDX-License-Identifier: MIT
/* nnaccel-virt-device: starts QEMU, and is an accelerator for its guest. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the mailbox is read in place");

static const char usage[] =
	"usage: nnaccel-virt-device [OPTIONS] --ram-mb N -- QEMU [ARGUMENT...]\n"
	"\n"
	"QEMU gets the ivshmem socket as descriptor 10 and the guest's RAM as descriptor 11.\n"
	"\n"
	"  --ram-mb N          size of the guest's RAM\n"
	"  --ram-base ADDRESS  where the guest sees it (default 0)\n"
	"  --backends A,B      what to compute on (default: all that are available)\n"
	"  --threads N         CPU threads (default: all cores)\n"
	"  --memory-mb N       most host memory to use for the guest (default 8192)\n"
	"  --decline OP,OP     operators to refuse, such as softmax\n"
	"  --fault KIND[@RUN]  misbehave on every run, or on that one: hang, fail, slow, late,\n"
	"                      nonsense, disconnect, or labelled (as the program's label says)\n";

static uint64_t number(const char *text, uint64_t most)
{
	char *end;
	uint64_t value = strtoull(text, &end, 0);

	if (*end || end == text || value > most)
		errx(2, "'%s' is not a number up to %llu", text, (unsigned long long)most);
	return value;
}

static void decline(struct host *host, char *list)
{
	for (const char *name; (name = strsep(&list, ","));) {
		enum nna_op op = 0;

		while (op < NNA_OP_COUNT && strcmp(nna_op_name(op), name) != 0)
			op++;
		if (op == NNA_OP_COUNT)
			errx(2, "there is no operator '%s'", name);
		host->declined[op] = true;
	}
}

static void parse_options(struct device *device, int argc, char **argv)
{
	static const struct option options[] = {
		{ "ram-mb", required_argument, NULL, 'r' },
		{ "ram-base", required_argument, NULL, 'a' },
		{ "backends", required_argument, NULL, 'b' },
		{ "threads", required_argument, NULL, 't' },
		{ "memory-mb", required_argument, NULL, 'm' },
		{ "decline", required_argument, NULL, 'd' },
		{ "fault", required_argument, NULL, 'f' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
		switch (option) {
		case 'r':
			device->link.ram_size = number(optarg, SIZE_MAX >> 21) << 20;
			break;
		case 'a':
			device->link.ram_base = number(optarg, INT64_MAX);
			break;
		case 'b':
			device->host.options.backends = optarg;
			break;
		case 't':
			device->host.options.threads = number(optarg, NNA_MAX_THREADS);
			break;
		case 'm':
			device->memory_limit = number(optarg, SIZE_MAX >> 21) << 20;
			break;
		case 'd':
			decline(&device->host, optarg);
			break;
		case 'f':
			if (!fault_parse(&device->plan, optarg))
				errx(2, "cannot add the fault '%s'; see --help", optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		default:
			exit(2);
		}
	}
	if (optind == argc || !device->link.ram_size)
		errx(2, "--ram-mb and a QEMU command are needed; see --help");
}

/* Find a wrong --backends now, and not at the guest's first job. */
static void check_backends(const struct host *host)
{
	char *names = strdupa(host->options.backends);

	for (const char *name; (name = strsep(&names, ","));) {
		const struct nna_backend_info *info = NULL;

		for (uint32_t i = 0; i < nna_runtime_backend_count(host->runtime); i++) {
			info = nna_runtime_backend(host->runtime, i);
			if (!strcmp(info->id, name))
				break;
			info = NULL;
		}
		if (!info)
			errx(1, "there is no backend '%s'", name);
		if (!info->available)
			errx(1, "backend '%s' is not available: %s", name, info->detail);
	}
}

int main(int argc, char **argv)
{
	static struct device device = {
		.host.options.size = sizeof(struct nna_compile_options),
		.memory_limit = SIZE_MAX > UINT32_MAX ? UINT64_C(8) << 30 : 1u << 30,
	};

	parse_options(&device, argc, argv);
	if (nna_runtime_create(NULL, &device.host.runtime))
		errx(1, "%s", nna_error());
	if (device.host.options.backends)
		check_backends(&device.host);
	/* The worker may be in the middle of a job, so no exit handler may run. */
	_exit(device_serve(&device, argv + optind));
}
