// SPDX-License-Identifier: MIT
/* ethosu-model: runs a command stream on the model, with files as its regions. */
#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <json.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model.h"

static const char usage[] =
	"usage: ethosu-model [--trace] [--addresses-only] STREAM [N=FILE]...\n"
	"Runs an Ethos-U65-256 command stream. Each FILE is region N (0 to 7), and is changed\n"
	"in place. Prints the MACs and each region's traffic as JSON.\n"
	"  --trace           also print the registers at each operation\n"
	"  --addresses-only  only check that each access is inside its region\n";

static struct npu_region map_file(const char *path, bool writable)
{
	struct npu_region region = { .read_only = !writable || access(path, W_OK) };
	int fd = open(path, region.read_only ? O_RDONLY : O_RDWR);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		err(1, "%s", path);
	region.size = status.st_size;
	if (region.size)
		region.data = mmap(NULL, region.size,
				   PROT_READ | (region.read_only ? 0 : PROT_WRITE), MAP_SHARED, fd,
				   0);
	if (region.data == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return region;
}

/* Adds a member to an object or, with no key, an element to an array. */
static json_object *add(json_object *parent, const char *key, json_object *child)
{
	if (!parent || !child ||
	    (key ? json_object_object_add(parent, key, child) :
		   json_object_array_add(parent, child)))
		errx(1, "out of memory");
	return child;
}

static bool trace(void *operations, const struct npu_step *step)
{
	json_object *operation = add(operations, NULL, json_object_new_object());

	add(operation, "offset", json_object_new_uint64(step->offset));
	add(operation, "op", json_object_new_string(ethosu_find_command(step->code)->name));
	add(operation, "param", json_object_new_uint64(step->param));

	json_object *registers = add(operation, "registers", json_object_new_object());

	for (const struct ethosu_command_info *command = ethosu_commands; command->name;
	     command++) {
		unsigned int slot = ETHOSU_SLOT(command->code);

		if (command->code > ETHOSU_OP_PMU_MASK && step->registers->set[slot])
			add(registers, command->name,
			    json_object_new_uint64(step->registers->value[slot]));
	}
	return true;
}

static void add_counts(json_object *report, const char *key, const uint64_t *counts)
{
	json_object *array = add(report, key, json_object_new_array());

	for (int region = 0; region < ETHOSU_REGIONS; region++)
		add(array, NULL, json_object_new_uint64(counts[region]));
}

static void parse_arguments(int argc, char **argv, struct npu_job *job, json_object *report)
{
	static const struct option options[] = {
		{ "trace", no_argument, NULL, 't' },
		{ "addresses-only", no_argument, NULL, 'a' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		if (option == 't') {
			job->observe = trace;
			job->user = add(report, "operations", json_object_new_array());
		} else if (option == 'a') {
			job->addresses_only = true;
		} else {
			fputs(usage, option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
	}
	if (optind == argc)
		errx(2, "name a command stream, or try --help");

	struct npu_region stream = map_file(argv[optind], false);

	job->stream = stream.data;
	job->stream_bytes = stream.size;
	for (char **word = argv + optind + 1; *word; word++) {
		int region = **word - '0';

		if (region < 0 || region >= ETHOSU_REGIONS || (*word)[1] != '=')
			errx(2, "'%s' is not N=FILE with a region from 0 to 7", *word);
		job->regions[region] = map_file(*word + 2, true);
	}
}

int main(int argc, char **argv)
{
	json_object *report = json_object_new_object();
	struct npu_job job = { 0 };
	struct npu_result result;

	parse_arguments(argc, argv, &job, report);
	if (npu_run(&job, &result))
		errx(1, "at byte %zu: %s", result.offset, result.message);
	add(report, "macs", json_object_new_uint64(result.macs));
	add_counts(report, "read_bytes", result.read);
	add_counts(report, "written_bytes", result.written);
	if (json_object_to_fd(STDOUT_FILENO, report, JSON_C_TO_STRING_PRETTY) || puts("") < 0)
		err(1, "cannot write the report");
	json_object_put(report);
	return 0;
}
