// SPDX-License-Identifier: MIT
/* Walking the schedule, and setting the registers of each command. */
#include "backend/ethosu/stream.h"

#define TABLE_SLOTS 8
#define TABLE_BASE (ETHOSU_SHRAM_LUT_BANK * ETHOSU_SHRAM_BANK_BYTES)

struct map_registers {
	uint16_t region, base, stride_x, stride_y, stride_c, width, height[2], zero, precision;
};

#define MAP_REGISTERS(FM)                                                                      \
	{                                                                                      \
		ETHOSU_SET_##FM##_REGION, ETHOSU_SET_##FM##_BASE0, ETHOSU_SET_##FM##_STRIDE_X, \
			ETHOSU_SET_##FM##_STRIDE_Y, ETHOSU_SET_##FM##_STRIDE_C,                \
			ETHOSU_SET_##FM##_WIDTH0_M1,                                           \
			{ ETHOSU_SET_##FM##_HEIGHT0_M1, ETHOSU_SET_##FM##_HEIGHT1_M1 },        \
			ETHOSU_SET_##FM##_ZERO_POINT, ETHOSU_SET_##FM##_PRECISION              \
	}

static const struct map_registers map_registers[U65_OPERANDS] = {
	[U65_IFM] = MAP_REGISTERS(IFM),
	[U65_IFM2] = MAP_REGISTERS(IFM2),
	[U65_OFM] = MAP_REGISTERS(OFM),
};

struct emitter {
	struct u65_plan *plan;
	struct stream stream;
	struct stripe last; /* the kernel before */
	const struct u65_op *tables[TABLE_SLOTS];
	uint32_t tables_loaded;
};

/* Note that the job needs @buffer, and return where it lies. */
static struct range use(struct emitter *e, const struct u65_buffer *buffer, uint32_t port,
			bool written)
{
	struct u65_region *regions = e->stream.job->regions;
	struct range range = { U65_REGION_FIRST_PORT, buffer->offset,
			       buffer->offset + buffer->size };

	if (buffer->memory == U65_PORT)
		while (regions[range.region].port != port)
			range.region++;
	else
		range.region = U65_REGION_CONSTANTS + buffer->memory - U65_CONSTANTS;
	regions[range.region].memory = buffer->memory;
	regions[range.region].size = MAX(regions[range.region].size, range.end);
	regions[range.region].written |= written;
	return range;
}

static struct range use_constants(struct emitter *e, size_t offset, size_t size)
{
	struct u65_buffer buffer = { .memory = U65_CONSTANTS, .offset = offset, .size = size };

	return use(e, &buffer, 0, false);
}

/* Returns the precision bits that say how it is laid out. */
static uint32_t set_place(struct emitter *e, const struct stripe *stripe, enum u65_operand operand,
			  struct range *range)
{
	const struct map_registers *registers = &map_registers[operand];
	const struct u65_map *map = &stripe->op->map[operand];
	const struct u65_tensor *tensor = &e->plan->tensors[map->tensor];
	bool bricks = u65_is_inner(tensor) && !tensor->reshaped &&
		      !(map->size[U65_C] % ETHOSU_BRICK);
	struct rows rows = stripe_rows(stripe, operand);
	int32_t first = tensor->ring ? rows.start % tensor->ring : rows.start;
	int32_t height = (tensor->ring ?: map->size[U65_Y]) - first;
	/* The rows that wrap around a ring are the lower tile. */
	bool wraps = rows.end - rows.start > height;
	struct stream *s = &e->stream;

	*range = use(e, &tensor->buffer, tensor->port, operand == U65_OFM);
	stream_set(s, registers->region, range->region);
	stream_set(s, registers->base, range->start + map->offset + first * map->stride[U65_Y]);
	stream_set(s, registers->base + 1, 0);
	stream_set(s, registers->base + 2, wraps ? range->start : 0);
	stream_set(s, registers->base + 3, 0);
	stream_set(s, registers->height[0], height - 1);
	stream_set(s, registers->height[1], height - 1);
	stream_set(s, registers->width, map->size[U65_X] - 1);
	stream_set(s, registers->stride_y, map->stride[U65_Y]);
	stream_set(s, registers->stride_x, bricks ? ETHOSU_BRICK : map->stride[U65_X]);
	stream_set(s, registers->stride_c, bricks ? ETHOSU_BRICK * map->size[U65_X] : 1);
	return bricks ? ETHOSU_FM_NHCWB16 : 0;
}

static void set_maps(struct emitter *e, const struct stripe *stripe, struct accesses *accesses)
{
	const struct u65_op *op = stripe->op;
	uint32_t precision[U65_OPERANDS] = {
		[U65_IFM] = ETHOSU_PUT(ETHOSU_IFM_SCALE_MODE, op->scale_mode),
		[U65_OFM] = ETHOSU_PUT(ETHOSU_OFM_GLOBAL_SCALE, op->scaled) |
			    ETHOSU_PUT(ETHOSU_FM_ROUNDING, op->rounding),
	};
	struct stream *s = &e->stream;

	for (int i = 0; i < U65_OPERANDS; i++) {
		if (i == U65_IFM2 && op->code != ETHOSU_OP_ELEMENTWISE)
			continue;
		if (op->map[i].tensor != NNA_NONE)
			precision[i] |=
				set_place(e, stripe, i,
					  i == U65_OFM ? &accesses->written : &accesses->read[i]);
		stream_set(s, map_registers[i].zero, op->map[i].zero);
		stream_set(s, map_registers[i].precision,
			   precision[i] | ETHOSU_PUT(ETHOSU_FM_SIGNED, op->map[i].is_signed));
	}
	stream_set(s, ETHOSU_SET_IFM_DEPTH_M1, op->map[U65_IFM].size[U65_C] - 1);
	stream_set(s, ETHOSU_SET_IFM_UPSCALE, ETHOSU_UPSCALE_NONE);
	stream_set(s, ETHOSU_SET_OFM_HEIGHT_M1, stripe->rows.end - stripe->rows.start - 1);
	stream_set(s, ETHOSU_SET_OFM_WIDTH_M1, op->map[U65_OFM].size[U65_X] - 1);
	stream_set(s, ETHOSU_SET_OFM_DEPTH_M1, op->map[U65_OFM].size[U65_C] - 1);
}

static void set_window(struct stream *s, const struct stripe *stripe)
{
	const struct u65_op *op = stripe->op;
	const struct u65_window *down = &op->window[U65_Y], *across = &op->window[U65_X];
	const int32_t *in = op->map[U65_IFM].size, *out = op->map[U65_OFM].size;

	stream_set(s, ETHOSU_SET_IFM_PAD_TOP,
		   MAX(down->before - stripe->rows.start * down->stride, 0));
	stream_set(s, ETHOSU_SET_IFM_PAD_BOTTOM,
		   MAX(u65_reach(down, stripe->rows.end) - in[U65_Y], 0));
	stream_set(s, ETHOSU_SET_IFM_PAD_LEFT, across->before);
	stream_set(s, ETHOSU_SET_IFM_PAD_RIGHT, MAX(u65_reach(across, out[U65_X]) - in[U65_X], 0));
	stream_set(s, ETHOSU_SET_KERNEL_HEIGHT_M1, u65_span(down) - 1);
	stream_set(s, ETHOSU_SET_KERNEL_WIDTH_M1, u65_span(across) - 1);
	stream_set(s, ETHOSU_SET_KERNEL_STRIDE,
		   ETHOSU_PUT(ETHOSU_KERNEL_STRIDE_X_LOW, across->stride - 1) |
			   ETHOSU_PUT(ETHOSU_KERNEL_STRIDE_X_HIGH, (across->stride - 1) / 2) |
			   ETHOSU_PUT(ETHOSU_KERNEL_STRIDE_Y_LOW, down->stride - 1) |
			   ETHOSU_PUT(ETHOSU_KERNEL_STRIDE_Y_HIGH, (down->stride - 1) / 2) |
			   ETHOSU_PUT(ETHOSU_KERNEL_DILATE_X, across->dilation - 1) |
			   ETHOSU_PUT(ETHOSU_KERNEL_DILATE_Y, down->dilation - 1) |
			   ETHOSU_PUT(ETHOSU_KERNEL_PART_FIRST, u65_part_kernel(op)));
}

static void set_scale(struct stream *s, enum ethosu_command code, struct u65_scale scale)
{
	stream_set(s, code, (int64_t)scale.shift << 32 | scale.multiplier);
}

static void set_second_operand(struct stream *s, const struct u65_op *op)
{
	static const uint32_t flags[U65_AXES] = { ETHOSU_BROADCAST_H, ETHOSU_BROADCAST_W,
						  ETHOSU_BROADCAST_C };
	uint32_t broadcast = ETHOSU_PUT(ETHOSU_BROADCAST_REVERSE, op->reversed) |
			     ETHOSU_PUT(ETHOSU_BROADCAST_SCALAR, op->has_scalar);

	for (int axis = 0; !op->has_scalar && axis < U65_AXES; axis++)
		if (op->map[U65_IFM2].size[axis] != op->map[U65_OFM].size[axis])
			broadcast |= flags[axis];
	stream_set(s, ETHOSU_SET_IFM2_BROADCAST, broadcast);
	if (op->has_scalar)
		stream_set(s, ETHOSU_SET_IFM2_SCALAR, op->scalar);
	if (op->mode == ETHOSU_EW_ADD || op->mode == ETHOSU_EW_SUB) {
		set_scale(s, ETHOSU_SET_OPA_SCALE, op->operand_scale[0]);
		set_scale(s, ETHOSU_SET_OPB_SCALE, op->operand_scale[1]);
	}
}

static struct range set_weights(struct emitter *e, const struct u65_op *op)
{
	struct range range = op->staged.memory == U65_SRAM ?
				     use(e, &op->staged, 0, false) :
				     use_constants(e, op->records, op->staged.size);
	struct stream *s = &e->stream;

	stream_set(s, ETHOSU_SET_SCALE_REGION, range.region);
	stream_set(s, ETHOSU_SET_SCALE_BASE, (int64_t)range.start);
	stream_set(s, ETHOSU_SET_SCALE_LENGTH, (int64_t)op->record_bytes);
	stream_set(s, ETHOSU_SET_WEIGHT_REGION, range.region);
	stream_set(s, ETHOSU_SET_WEIGHT_BASE, (int64_t)(range.start + op->record_bytes));
	stream_set(s, ETHOSU_SET_WEIGHT_LENGTH, (int64_t)(op->staged.size - op->record_bytes));
	return range;
}

static void set_block(struct stream *s, const struct stripe *stripe)
{
	const struct u65_op *op = stripe->op;
	struct u65_shram shram;

	u65_fit_shram(op, stripe->block, stripe->rows.end - stripe->rows.start, &shram);
	stream_set(s, ETHOSU_SET_OFM_BLK_HEIGHT_M1, stripe->block[U65_Y] - 1);
	stream_set(s, ETHOSU_SET_OFM_BLK_WIDTH_M1, stripe->block[U65_X] - 1);
	stream_set(s, ETHOSU_SET_OFM_BLK_DEPTH_M1, stripe->block[U65_C] - 1);
	stream_set(s, ETHOSU_SET_IFM_IB_END, shram.input_end);
	stream_set(s, ETHOSU_SET_AB_START, shram.accumulator_start);
	stream_set(s, ETHOSU_SET_ACC_FORMAT, ETHOSU_ACC_INT32);
	if (op->map[U65_IFM2].tensor != NNA_NONE)
		stream_set(s, ETHOSU_SET_IFM2_IB_START, shram.ifm2_start);
}

/* Returns the slot of the SHRAM that has the operation's table. */
static uint32_t load_table(struct emitter *e, const struct u65_op *op)
{
	struct range to = { .region = ETHOSU_DMA_SHRAM };
	uint32_t slot;

	for (slot = 0; slot < TABLE_SLOTS; slot++)
		if (e->tables[slot] == op)
			return slot;
	slot = e->tables_loaded++ % TABLE_SLOTS;
	e->tables[slot] = op;
	to.start = TABLE_BASE + slot * ETHOSU_LUT_SLOT_BYTES;
	to.end = to.start + ETHOSU_LUT_SLOT_BYTES;
	stream_copy(&e->stream, use_constants(e, op->table_offset, ETHOSU_LUT_SLOT_BYTES), to);
	return slot;
}

static void emit_stripe(struct emitter *e, const struct u65_op *op, struct rows rows)
{
	struct stripe stripe = { op, rows, { op->block[0], op->block[1], op->block[2] } };
	uint32_t activation = ETHOSU_ACT_NONE;
	struct accesses accesses = { 0 };
	struct stream *s = &e->stream;

	stripe.block[U65_Y] =
		MIN(op->block[U65_Y], roundup(rows.end - rows.start, ETHOSU_UBLOCK_HEIGHT));
	if (op->has_table) {
		activation = ETHOSU_ACT_LUT + load_table(e, op);
		accesses.read[READ_TABLES] =
			(struct range){ ETHOSU_DMA_SHRAM, TABLE_BASE, SIZE_MAX };
	}
	set_maps(e, &stripe, &accesses);
	if (op->code == ETHOSU_OP_ELEMENTWISE)
		set_second_operand(s, op);
	else
		set_window(s, &stripe);
	if (u65_has_weights(op))
		accesses.read[READ_WEIGHTS] = set_weights(e, op);
	else if (op->scaled || op->code == ETHOSU_OP_ELEMENTWISE)
		set_scale(s, ETHOSU_SET_OFM_SCALE, op->scale);
	stream_set(s, ETHOSU_SET_ACTIVATION, activation);
	stream_set(s, ETHOSU_SET_ACTIVATION_MIN, op->min);
	stream_set(s, ETHOSU_SET_ACTIVATION_MAX, op->max);
	set_block(s, &stripe);
	stream_set(s, ETHOSU_SET_BLOCKDEP, block_dependency(e->plan, &e->last, &stripe));
	stream_kernel(s, op->code, op->mode, &accesses);
	e->last = stripe;
}

/* Write the rows before @end, each stripe once the cascade has made what it reads. */
static void emit_rows(struct emitter *e, struct u65_op *op, int32_t end)
{
	const struct u65_window *down = &op->window[U65_Y];

	while (op->rows_done < end) {
		struct rows rows = { op->rows_done, MIN(op->rows_done + op->stripe, end) };

		if (op > &e->plan->ops[op->step])
			emit_rows(e, op - 1,
				  MIN(u65_reach(down, rows.end), op[-1].map[U65_OFM].size[U65_Y]));
		emit_stripe(e, op, rows);
		op->rows_done = rows.end;
	}
}

static uint32_t step_end(const struct u65_plan *plan, uint32_t step)
{
	uint32_t end = step;

	while (end < plan->op_count && plan->ops[end].step == step)
		end++;
	return end;
}

/* Start to copy the weights that the SRAM gets in this step, for it or for the next. */
static void fetch_weights(struct emitter *e, uint32_t step)
{
	const struct u65_plan *plan = e->plan;
	uint32_t end = step_end(plan, step_end(plan, step));

	for (const struct u65_op *op = &plan->ops[step]; op < &plan->ops[end]; op++)
		if (op->staged.memory == U65_SRAM && op->staged.first == step)
			stream_copy(&e->stream, use_constants(e, op->records, op->staged.size),
				    use(e, &op->staged, 0, true));
}

static enum nna_status emit_job(struct u65_plan *plan, uint32_t *step)
{
	uint32_t job = plan->ops[*step].job;
	struct emitter e = { .plan = plan, .stream.job = &plan->program->jobs[job] };

	stream_set(&e.stream, ETHOSU_SET_PARALLEL_MODE, 0);
	while (*step < plan->op_count && plan->ops[*step].job == job) {
		struct u65_op *last = &plan->ops[step_end(plan, *step) - 1];

		fetch_weights(&e, *step);
		emit_rows(&e, last, last->map[U65_OFM].size[U65_Y]);
		*step = step_end(plan, *step);
	}
	return stream_end(&e.stream);
}

static enum nna_status adopt_job(struct u65_plan *plan, const struct u65_op *op)
{
	const struct nna_precompiled_params *params =
		&plan->net->layers[op->layer].params.precompiled;
	const struct u65_buffer *constants = &plan->tensors[op->map[U65_IFM].tensor].buffer;
	size_t arena = plan->tensors[op->map[U65_OFM].tensor].buffer.offset;
	struct u65_job *job = &plan->program->jobs[op->job];

	job->regions[U65_REGION_CONSTANTS] =
		(struct u65_region){ U65_CONSTANTS, 0, constants->offset, constants->size, false };
	job->regions[U65_REGION_SCRATCH] =
		(struct u65_region){ U65_SCRATCH, 0, arena, params->arena_bytes, true };
	if ((size_t)params->cache_bytes > plan->sram_bytes)
		job->regions[U65_REGION_SRAM] =
			(struct u65_region){ U65_SCRATCH, 0, arena + u65_cache_offset(params),
					     params->cache_bytes, true };
	u65_append(&job->stream, op->stream, op->stream_bytes);
	return job->stream.failed ? nna_no_memory() : NNA_OK;
}

enum nna_status u65_emit(struct u65_plan *plan)
{
	enum nna_status status = NNA_OK;

	for (uint32_t step = 0; !status && step < plan->op_count;)
		status = plan->ops[step].stream ? adopt_job(plan, &plan->ops[step++]) :
						  emit_job(plan, &step);
	return status;
}
