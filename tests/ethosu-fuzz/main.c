// SPDX-License-Identifier: MIT
/*
 * The driver's stream validator in userspace, against the model of the NPU.
 *
 *   ethosu-fuzz STREAM                     prints each region's extent, or why STREAM is rejected
 *   ethosu-fuzz COUNT CONSTANTS STREAM...  mutates the streams; CONSTANTS is region 0
 *
 * Each mutant that is accepted goes to the model with regions of just the size that the validator
 * asked for. The model walks the addresses of all, and runs the smaller ones under the sanitizers.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>

#include "kernel.h"
#include "kmod/engines/ethosu_validate.h"
#include "tools/ethosu-model/model.h"

#define MAX_WORDS (1 << 18)
#define MAX_WALKED_PIXELS (1 << 22)
#define MAX_RUN_WORK (1 << 22)
#define MAX_RUN_REGION (1 << 20)

struct file {
	uint32_t words[MAX_WORDS];
	size_t count;
};

struct totals {
	long accepted, walked, too_large, run, completed;
};

static struct ethosu_validator validator;

static void read_file(const char *path, struct file *file)
{
	FILE *stream = fopen(path, "rb");

	if (!stream)
		err(2, "%s", path);
	file->count = fread(file->words, 4, MAX_WORDS, stream);
	if (!feof(stream))
		errx(2, "%s is too large", path);
	fclose(stream);
}

static uint32_t below(size_t limit)
{
	return (uint32_t)mrand48() % limit;
}

/* A value near the old one, or one at an edge of some width. */
static uint32_t vary(uint32_t old, int bits)
{
	switch (below(5)) {
	case 0:
		return old ^ 1u << below(bits);
	case 1:
		return old + below(9) - 4;
	case 2:
		return old + 16 * (below(9) - 4);
	case 3:
		return (uint32_t)(1ull << below(bits + 1)) - below(2);
	default:
		return below(16);
	}
}

static size_t command_words(uint32_t word)
{
	return word & ETHOSU_CMD_PAYLOAD ? 2 : 1;
}

static void resize_at(struct file *s, size_t at, size_t removed, size_t added)
{
	memmove(s->words + at + added, s->words + at + removed, (s->count - at - removed) * 4);
	s->count += added - removed;
}

static void mutate(struct file *s)
{
	struct ethosu_command_info command =
		ethosu_commands[below(ARRAY_SIZE(ethosu_commands) - 1)];
	size_t at = 0, target = below(s->count);

	while (at + command_words(s->words[at]) <= target)
		at += command_words(s->words[at]);

	uint32_t *word = &s->words[at];
	size_t words = MIN(command_words(*word), s->count - at);

	switch (below(10)) {
	case 0:
		s->words[target] ^= 1u << below(32);
		break;
	case 1:
		resize_at(s, at, s->count > words ? words : 0, 0);
		break;
	case 2:
	case 3:
		resize_at(s, at, 0, command_words(command.code));
		word[command_words(command.code) - 1] = vary(0, 32);
		word[0] = command.code | (below(2) ? vary(0, 16) & command.param_bits : 0) << 16;
		break;
	default:
		if (words == 2 && below(8))
			word[1] = vary(word[1], 32);
		else
			*word = (*word & ETHOSU_CMD_CODE) | vary(*word >> 16, 16) << 16;
	}
}

static double size_of(const struct npu_step *step, enum ethosu_command less_one)
{
	return (double)step->registers->value[ETHOSU_SLOT(less_one)] + 1;
}

/* Ends a run at a kernel that would take the model too long. */
static bool affordable(void *user, const struct npu_step *step)
{
	const struct npu_job *job = user;
	double rows = size_of(step, ETHOSU_SET_OFM_HEIGHT_M1);
	double columns = size_of(step, ETHOSU_SET_OFM_WIDTH_M1);
	double height = size_of(step, ETHOSU_SET_KERNEL_HEIGHT_M1);
	double width = size_of(step, ETHOSU_SET_KERNEL_WIDTH_M1);
	double depths =
		size_of(step, ETHOSU_SET_OFM_DEPTH_M1) * size_of(step, ETHOSU_SET_IFM_DEPTH_M1);

	if (job->addresses_only)
		return (rows + height) * (columns + width) <= MAX_WALKED_PIXELS;
	return rows * columns * height * width * depths <= MAX_RUN_WORK;
}

static enum npu_status run(struct npu_job *job, long number)
{
	struct npu_result result;
	enum npu_status status = npu_run(job, &result);

	/* A walk refuses only what leaves an address unknown, which the validator must too. */
	if (status == NPU_BUS_ERROR ||
	    (job->addresses_only && (status == NPU_BAD_COMMAND || status == NPU_BAD_SETUP)))
		errx(1, "mutant %ld was accepted, but at byte %zu %s", number, result.offset,
		     result.message);
	return status;
}

static void judge(const struct file *s, const struct file *constants, long number,
		  struct totals *totals)
{
	struct npu_job job = { s->words, s->count * 4, .addresses_only = true, affordable, &job };
	uint64_t largest = 0;

	if (ethosu_validate(&validator, s->words, s->count * 4))
		return;
	totals->accepted++;
	for (int i = 0; i < ETHOSU_REGIONS; i++) {
		job.regions[i].size = validator.extent[i];
		job.regions[i].read_only = !validator.written[i];
		largest = MAX(largest, validator.extent[i]);
	}
	if (run(&job, number))
		totals->too_large++;
	else
		totals->walked++;
	if (largest > MAX_RUN_REGION || below(4))
		return;

	for (int i = 0; i < ETHOSU_REGIONS; i++) {
		job.regions[i].data = new_array(uint8_t, job.regions[i].size);
		if (!job.regions[i].data)
			errx(2, "out of memory");
	}
	memcpy(job.regions[0].data, constants->words,
	       MIN(job.regions[0].size, constants->count * 4));
	job.addresses_only = false;
	totals->run++;
	totals->completed += !run(&job, number);
	for (int i = 0; i < ETHOSU_REGIONS; i++)
		free(job.regions[i].data);
}

static int print_verdict(const struct file *s)
{
	if (ethosu_validate(&validator, s->words, s->count * 4))
		errx(1, "at byte %zu: %s", validator.offset, validator.error);
	for (int i = 0; i < ETHOSU_REGIONS; i++)
		printf("%" PRIu64 " %s\n", validator.extent[i], validator.written[i] ? "rw" : "r");
	return 0;
}

int main(int argc, char **argv)
{
	static struct file constants, seed, mutant;
	struct totals totals = { 0 };
	long number = 0;

	if (argc == 2) {
		read_file(argv[1], &seed);
		return print_verdict(&seed);
	}
	if (argc < 4)
		errx(2, "usage: ethosu-fuzz STREAM | COUNT CONSTANTS STREAM...");
	read_file(argv[2], &constants);
	srand48(1);
	for (int i = 3; i < argc; i++) {
		read_file(argv[i], &seed);
		if (!seed.count || seed.count > MAX_WORDS / 2)
			errx(2, "%s is empty or too large", argv[i]);
		for (; number < atol(argv[1]) * (i - 2) / (argc - 3); number++) {
			mutant.count = seed.count;
			memcpy(mutant.words, seed.words, seed.count * 4);
			for (int changes = 1 + below(4); changes; changes--)
				mutate(&mutant);
			judge(&mutant, &constants, number, &totals);
		}
	}
	printf("{\"mutants\": %ld, \"accepted\": %ld, \"walked\": %ld, \"too_large\": %ld, "
	       "\"run\": %ld, \"completed\": %ld}\n",
	       number, totals.accepted, totals.walked, totals.too_large, totals.run,
	       totals.completed);
	return 0;
}
