// SPDX-License-Identifier: MIT
/* Giving the SRAM to what saves the most traffic, and the scratch memory to the rest. */
#include <string.h>

#include "backend/ethosu/plan.h"

/* More pixels than this never fit one block, whatever its depth. */
#define PIXELS_IN_ONE_BLOCK 64

struct claim {
	struct u65_buffer *buffer;
	bool scheduled;
	int64_t uses; /* how often each byte is read or written */
};

struct placer {
	struct u65_plan *plan;
	struct claim *claims;
	struct u65_buffer **placed; /* by offset */
	size_t claim_count, placed_count;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_merit(const void *first, const void *second)
{
	const struct claim *a = first, *b = second;

	if (a->scheduled != b->scheduled)
		return ORDER(b->scheduled, a->scheduled);
	/* What the schedule counts on fits, if it is packed well: the largest first. */
	if (!a->scheduled && a->uses != b->uses)
		return ORDER(b->uses, a->uses);
	if (a->buffer->size != b->buffer->size)
		return ORDER(b->buffer->size, a->buffer->size);
	return ORDER(a->buffer->first, b->buffer->first) ?: ORDER(a, b);
}

static bool coexist(const struct u65_buffer *a, const struct u65_buffer *b)
{
	return a->first <= b->last && b->first <= a->last;
}

static void take_first_gap(struct placer *p, struct u65_buffer *buffer)
{
	size_t offset = 0, at = 0;

	for (size_t i = 0; i < p->placed_count; i++) {
		const struct u65_buffer *other = p->placed[i];

		if (other->offset >= offset + buffer->size)
			break;
		if (coexist(buffer, other))
			offset = MAX(offset, roundup(other->offset + other->size, ETHOSU_ALIGN));
	}
	if (offset + buffer->size > p->plan->sram_bytes)
		return;
	buffer->memory = U65_SRAM;
	buffer->offset = offset;
	while (at < p->placed_count && p->placed[at]->offset <= offset)
		at++;
	memmove(&p->placed[at + 1], &p->placed[at],
		(p->placed_count++ - at) * sizeof(struct u65_buffer *));
	p->placed[at] = buffer;
}

static void claim_tensor(struct placer *p, struct u65_tensor *tensor)
{
	const struct u65_op *first = &p->plan->ops[tensor->first_op];
	const struct u65_op *last = &p->plan->ops[tensor->last_op];
	const int32_t *size = first->map[U65_OFM].size;

	tensor->buffer.memory = U65_SCRATCH;
	tensor->buffer.first = first->step;
	tensor->buffer.last = last->step;
	if (tensor->ring)
		tensor->buffer.size = (size_t)tensor->ring * size[U65_X] * size[U65_C];
	if (first->job == last->job)
		p->claims[p->claim_count++] =
			(struct claim){ &tensor->buffer, first->keep_output, 1 + tensor->readers };
}

static void claim_weights(struct placer *p, struct u65_op *op)
{
	const int32_t *size = op->map[U65_OFM].size;
	bool striped = op->stripe < size[U65_Y];
	int64_t passes;

	if (op->block[U65_C]) {
		passes = u65_weight_passes(op);
	} else {
		op->staged.size = u65_filter_estimate(op);
		passes = howmany((int64_t)size[U65_Y] * size[U65_X], PIXELS_IN_ONE_BLOCK);
	}
	op->staged.memory = U65_CONSTANTS;
	op->staged.first = op->step;
	op->staged.last = op->step;
	if (passes > 1)
		p->claims[p->claim_count++] = (struct claim){ &op->staged, striped, passes - 1 };
}

/* Fetch weights during the step before, where their memory is free by then. */
static void fetch_early(const struct placer *p, struct u65_op *op)
{
	const struct u65_op *before = op->step ? &p->plan->ops[op->step - 1] : NULL;
	struct u65_buffer early = op->staged;

	if (!before || before->job != op->job)
		return;
	early.first = before->step;
	early.last = before->step;
	for (size_t i = 0; i < p->placed_count; i++) {
		const struct u65_buffer *other = p->placed[i];

		if (coexist(&early, other) && other->offset < early.offset + early.size &&
		    early.offset < other->offset + other->size)
			return;
	}
	op->staged.first = early.first;
}

static bool is_used(const struct u65_tensor *tensor)
{
	return u65_is_inner(tensor) && tensor->writers;
}

static enum nna_status place_in_scratch(struct u65_plan *plan)
{
	struct nna_block *blocks = new_array(struct nna_block, plan->tensor_count);
	enum nna_status status;

	if (!blocks)
		return nna_no_memory();
	for (uint32_t i = 0; i < plan->tensor_count; i++) {
		const struct u65_buffer *buffer = &plan->tensors[i].buffer;

		if (is_used(&plan->tensors[i]) && buffer->memory == U65_SCRATCH)
			blocks[i] =
				(struct nna_block){ buffer->size, buffer->first, buffer->last, 0 };
	}
	status = nna_plan_memory(blocks, plan->tensor_count, CACHE_LINE,
				 &plan->program->scratch_bytes);
	for (uint32_t i = 0; i < plan->tensor_count; i++)
		if (blocks[i].size)
			plan->tensors[i].buffer.offset = blocks[i].offset;
	free(blocks);
	return status;
}

static void place_in_sram(struct placer *p)
{
	struct u65_plan *plan = p->plan;

	for (uint32_t i = 0; i < plan->tensor_count; i++)
		if (is_used(&plan->tensors[i]))
			claim_tensor(p, &plan->tensors[i]);
	for (uint32_t i = 0; i < plan->op_count; i++)
		if (u65_has_weights(&plan->ops[i]))
			claim_weights(p, &plan->ops[i]);
	qsort(p->claims, p->claim_count, sizeof(*p->claims), by_merit);
	for (size_t i = 0; i < p->claim_count; i++)
		take_first_gap(p, p->claims[i].buffer);
	for (uint32_t i = 0; i < plan->op_count; i++)
		if (plan->ops[i].staged.memory == U65_SRAM)
			fetch_early(p, &plan->ops[i]);
}

enum nna_status u65_place(struct u65_plan *plan)
{
	size_t most = (size_t)plan->tensor_count + plan->op_count;
	struct placer p = {
		.plan = plan,
		.claims = new_array(struct claim, most),
		.placed = new_array(struct u65_buffer *, most),
	};
	enum nna_status status = p.claims && p.placed ? NNA_OK : nna_no_memory();

	if (!status)
		place_in_sram(&p);
	free(p.claims);
	free(p.placed);
	return status ? status : place_in_scratch(plan);
}
