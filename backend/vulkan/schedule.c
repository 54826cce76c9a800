// SPDX-License-Identifier: MIT
/*
 * Steps are sorted into levels by what they read. Scratch memory is then shared only across a
 * barrier that is there anyway, so that sharing it adds no dependency.
 */
#include "plan.h"

static int compare(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int by_level(const void *first, const void *second)
{
	const struct step *a = first, *b = second;

	return compare(a->level, b->level)		     ?:
		       compare(a->last_layer, b->last_layer) ?:
		       compare(a->sizes.y_offset, b->sizes.y_offset);
}

/* Until memory is planned, a value's block lasts from its first writer to its last. */
static void find_levels(struct plan *plan, struct nna_block *blocks)
{
	qsort(plan->steps, plan->step_count, sizeof(*plan->steps), by_level);
	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		struct nna_block *written = &blocks[step->operands[BIND_Y].value];

		step->level = 1;
		for (int i = 0; i < BIND_Y; i++)
			if (step->operands[i].value != NNA_NONE)
				step->level =
					MAX(step->level, blocks[step->operands[i].value].last + 1);
		written->first = written->first ? MIN(written->first, step->level) : step->level;
		written->last = MAX(written->last, step->level);
	}
	qsort(plan->steps, plan->step_count, sizeof(*plan->steps), by_level);
}

enum nna_status plan_schedule(struct plan *plan)
{
	const struct nna_network *net = plan->net;
	struct nna_block *blocks = new_array(struct nna_block, net->value_count);
	enum nna_status status;

	if (!blocks)
		return nna_no_memory();
	find_levels(plan, blocks);
	for (const struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		for (int i = 0; i <= BIND_Y; i++) {
			uint32_t value = step->operands[i].value;

			if (value == NNA_NONE)
				continue;
			blocks[value].last = MAX(blocks[value].last, step->level);
			blocks[value].size = plan_bytes(plan, value);
		}
	}
	/* A port needs room only if it may have to be brought over a bus. */
	for (uint32_t i = 0; i < net->value_count; i++) {
		uint32_t port = plan->places[i].port;

		if (port != NNA_NONE && !plan->gpu->discrete)
			blocks[i].size = 0;
		if (port != NNA_NONE && port >= net->input_count)
			blocks[i].last = plan->step_count + 1;
	}
	status = nna_plan_memory(blocks, net->value_count, GPU_ALIGN, &plan->scratch_bytes);
	plan->scratch_bytes = roundup(plan->scratch_bytes, CHUNK_BYTES);
	for (uint32_t i = 0; i < net->value_count; i++)
		if (blocks[i].size)
			plan->places[i].offset = blocks[i].offset;
	free(blocks);
	return status;
}
