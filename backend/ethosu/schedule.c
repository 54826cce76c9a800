// SPDX-License-Identifier: MIT
/*
 * Jobs and cascades. A cascade is a chain of operations that take turns, a stripe of rows each,
 * so that the tensors between them need only a ring of rows and stay in the SRAM. A shortest-path
 * search over the operations picks the chains and what else the SRAM keeps.
 */
#include "backend/ethosu/plan.h"

#define MAX_CASCADE 12
#define MAX_STRIPE 32
#define PIXELS_PER_BLOCK 128 /* typical, before any block is chosen */
#define COMMAND_COST 4096    /* filling and draining the pipeline, in bytes of traffic */
#define NO_WAY INT64_MAX

/* The best way to run all before an operation, given where the last output goes. */
struct path {
	int64_t cost;
	uint32_t first; /* of its last cascade */
	int32_t stripe;
	bool input_kept;
};

static bool claim_port(struct u65_job *job, const struct u65_tensor *tensor)
{
	for (int i = U65_REGION_FIRST_PORT; i < ETHOSU_REGIONS; i++) {
		struct u65_region *region = &job->regions[i];

		if (region->memory == U65_UNUSED)
			*region = (struct u65_region){ .memory = U65_PORT, .port = tensor->port };
		if (region->port == tensor->port)
			return true;
	}
	return false;
}

static bool join_job(const struct u65_plan *plan, const struct u65_op *op, struct u65_job *job)
{
	struct u65_job trial = *job;

	for (int i = 0; i < U65_OPERANDS; i++) {
		uint32_t index = op->map[i].tensor;

		if (index != NNA_NONE && plan->tensors[index].buffer.memory == U65_PORT &&
		    !claim_port(&trial, &plan->tensors[index]))
			return false;
	}
	*job = trial;
	return true;
}

static enum nna_status form_jobs(struct u65_plan *plan)
{
	struct u65_program *program = plan->program;
	uint32_t job = 0;

	program->jobs = new_array(struct u65_job, plan->op_count);
	if (!program->jobs)
		return nna_no_memory();
	for (struct u65_op *op = plan->ops; op < plan->ops + plan->op_count; op++) {
		job += op > plan->ops && (op->stream || op[-1].stream);
		while (!join_job(plan, op, &program->jobs[job]))
			job++;
		op->job = job;
	}
	program->job_count = job + 1;
	return NNA_OK;
}

static struct u65_tensor *output_of(const struct u65_plan *plan, const struct u65_op *op)
{
	return &plan->tensors[op->map[U65_OFM].tensor];
}

/* Whether the next operation alone reads this one's output, row by row. */
static bool feeds_next(const struct u65_plan *plan, const struct u65_op *op)
{
	const struct u65_tensor *tensor = output_of(plan, op);

	if (!u65_is_inner(tensor) || tensor->reshaped || tensor->writers != 1 ||
	    tensor->readers != 1 || &plan->ops[tensor->last_op] != op + 1 || op[1].job != op->job)
		return false;
	/* A row that is broadcast has to stay. */
	return op[1].code != ETHOSU_OP_ELEMENTWISE ||
	       op[1].map[U65_OFM].size[U65_Y] == op->map[U65_OFM].size[U65_Y];
}

/* The rows of its input that the next operation needs to have for a stripe. */
static int32_t ring_rows(const struct u65_op *op, int32_t next_stripe)
{
	const struct u65_window *window = &op[1].window[U65_Y];

	return MIN(op->map[U65_OFM].size[U65_Y],
		   (next_stripe - 1) * window->stride + MAX(u65_span(window), window->stride));
}

static int32_t stripe_before(const struct u65_op *op, int32_t next_stripe)
{
	return MIN(op->map[U65_OFM].size[U65_Y], next_stripe * op[1].window[U65_Y].stride);
}

static int64_t kept_bytes(const struct u65_plan *plan, const struct u65_op *op, bool kept)
{
	return kept ? (int64_t)output_of(plan, op)->buffer.size : 0;
}

/* Traffic in the DRAM for reading the input of a cascade's first operation. */
static int64_t input_bytes(const struct u65_op *op, int32_t stripe)
{
	const struct u65_window *window = &op->window[U65_Y];
	int64_t bytes = u65_volume(op->map[U65_IFM].size);
	int32_t rows = stripe * window->stride;

	if (op->code == ETHOSU_OP_CONV)
		bytes *= howmany(op->map[U65_OFM].size[U65_C], ETHOSU_MAX_BLOCK_DEPTH);
	return bytes * (rows + MAX(u65_span(window) - window->stride, 0)) / rows;
}

/* What running @first to @last in stripes costs, with @room bytes for rings and weights. */
static int64_t cascade_cost(const struct u65_op *first, const struct u65_op *last, int32_t stripe,
			    int64_t room, bool input_kept)
{
	int64_t cost = 0;

	for (const struct u65_op *op = last;; op--) {
		const int32_t *size = op->map[U65_OFM].size;
		int64_t weights = (int64_t)u65_filter_estimate(op);
		int64_t stripes = howmany(size[U65_Y], stripe);
		int64_t passes = stripes * howmany((int64_t)stripe * size[U65_X], PIXELS_PER_BLOCK);

		cost += stripes * COMMAND_COST;
		if (passes > 1 && (first != last || weights <= room)) {
			room -= weights;
			cost += weights * (passes + 1);
		} else {
			cost += weights * (passes - 1) * U65_DRAM_COST;
		}
		if (op == first)
			break;
		size = op[-1].map[U65_OFM].size;
		room -= (int64_t)ring_rows(op - 1, stripe) * size[U65_X] * size[U65_C];
		stripe = stripe_before(op - 1, stripe);
	}
	if (room < 0)
		return NO_WAY;
	return cost + (input_kept ? 0 : input_bytes(first, stripe) * (U65_DRAM_COST - 1));
}

static void try_cascade(const struct u65_plan *plan, struct path (*paths)[2], uint32_t first,
			uint32_t last, bool input_kept, bool output_kept)
{
	const struct u65_op *head = &plan->ops[first], *tail = &plan->ops[last];
	int32_t rows = tail->map[U65_OFM].size[U65_Y];
	struct path *best = &paths[last + 1][output_kept];
	int64_t before = paths[first][input_kept].cost, room;
	bool reads_kept;

	if (before == NO_WAY || (output_kept && !u65_is_inner(output_of(plan, tail))))
		return;
	room = (int64_t)plan->sram_bytes - kept_bytes(plan, tail, output_kept) -
	       (first ? kept_bytes(plan, head - 1, input_kept) : 0);
	reads_kept = input_kept && (head[-1].map[U65_OFM].tensor == head->map[U65_IFM].tensor ||
				    head[-1].map[U65_OFM].tensor == head->map[U65_IFM2].tensor);
	if (!output_kept)
		before += u65_volume(tail->map[U65_OFM].size) * (U65_DRAM_COST - 1);

	for (int32_t stripe = first == last ? rows : MIN(rows - 1, MAX_STRIPE); stripe > 0;
	     stripe = first == last ? 0 : stripe - 1) {
		int64_t cost = cascade_cost(head, tail, stripe, room, reads_kept);

		/* An odd stripe leaves half of its last micro-blocks idle. */
		if (cost != NO_WAY && first != last && stripe % ETHOSU_UBLOCK_HEIGHT)
			cost += u65_volume(tail->map[U65_OFM].size) * U65_DRAM_COST / stripe;
		if (cost != NO_WAY && before + cost < best->cost)
			*best = (struct path){ before + cost, first, stripe, input_kept };
	}
}

static void follow_path(struct u65_plan *plan, struct path (*paths)[2])
{
	bool kept = false;

	for (uint32_t end = plan->op_count; end;) {
		const struct path *path = &paths[end][kept];
		struct u65_op *op = &plan->ops[end - 1];

		op->keep_output = kept;
		op->stripe = path->stripe;
		op->step = path->first;
		while (op > &plan->ops[path->first]) {
			op--;
			output_of(plan, op)->ring = ring_rows(op, op[1].stripe);
			op->keep_output = true;
			op->stripe = stripe_before(op, op[1].stripe);
			op->step = path->first;
		}
		end = path->first;
		kept = path->input_kept;
	}
}

enum nna_status u65_schedule(struct u65_plan *plan)
{
	struct path(*paths)[2] = calloc(plan->op_count + 1, sizeof(*paths));
	enum nna_status status = paths ? form_jobs(plan) : nna_no_memory();

	if (status) {
		free(paths);
		return status;
	}
	paths[0][true].cost = NO_WAY;
	for (uint32_t last = 0; last < plan->op_count; last++) {
		uint32_t first = last;

		paths[last + 1][false].cost = NO_WAY;
		paths[last + 1][true].cost = NO_WAY;
		do {
			for (int kept = 0; kept < 4; kept++)
				try_cascade(plan, paths, first, last, kept & 1, kept & 2);
		} while (first-- && last - first < MAX_CASCADE &&
			 feeds_next(plan, &plan->ops[first]));
	}
	follow_path(plan, paths);
	free(paths);
	return NNA_OK;
}
