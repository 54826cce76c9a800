// SPDX-License-Identifier: MIT
/* The NPU computes its output a block at a time; input and sums of two blocks fill the SHRAM. */
#include "backend/ethosu/plan.h"

#define INPUT_GRANULE 8 /* banks */
#define ACCUMULATOR_GRANULE 16
#define ACCUMULATOR_BYTES 4
#define DEPTH_SPLIT 16 /* blocks that split the channels are multiples of this */
#define BLOCK_COST 128 /* starting a block, in bytes of traffic */

/* The multipliers take 32 channels at a time, or 8 channels of 4 kernel elements. */
bool u65_part_kernel(const struct u65_op *op)
{
	int32_t depth = op->map[U65_IFM].size[U65_C];
	int32_t elements = op->window[U65_Y].size * op->window[U65_X].size;

	if (op->code != ETHOSU_OP_CONV)
		return false;
	return roundup(depth, 8) * roundup(elements, 4) <= roundup(depth, 32) * elements;
}

int32_t u65_input_block_depth(const struct u65_op *op)
{
	return u65_part_kernel(op) ? 16 : 32;
}

static int32_t input_length(const struct u65_window *window, int32_t outputs)
{
	return (outputs - 1) * window->stride + MIN(u65_span(window), ETHOSU_SUBKERNEL);
}

static int32_t double_banks(int32_t bytes, int32_t granule)
{
	return roundup(2 * howmany(bytes, ETHOSU_SHRAM_BANK_BYTES), granule);
}

bool u65_fit_shram(const struct u65_op *op, const int32_t *block, int32_t rows,
		   struct u65_shram *shram)
{
	int32_t depth = block[U65_C], height = block[U65_Y], input;

	if (op->code == ETHOSU_OP_CONV)
		depth = MIN(roundup(op->map[U65_IFM].size[U65_C], ETHOSU_UBLOCK_DEPTH),
			    u65_input_block_depth(op));
	input = roundup(input_length(&op->window[U65_Y], height), ETHOSU_UBLOCK_HEIGHT) *
		roundup(input_length(&op->window[U65_X], block[U65_X]), ETHOSU_UBLOCK_WIDTH);
	input = double_banks(input * depth, INPUT_GRANULE);
	shram->ifm2_start = ETHOSU_SHRAM_INPUT_BANK + input;
	shram->accumulator_start = ETHOSU_SHRAM_LUT_BANK;
	if (op->code == ETHOSU_OP_ELEMENTWISE) {
		shram->input_end = ETHOSU_SHRAM_LUT_BANK;
		return shram->ifm2_start + (op->has_scalar ? 0 : input) <= shram->input_end;
	}

	/* A single row runs in micro-blocks of one row. */
	if (rows == 1 && op->window[U65_Y].size == 1)
		height = 1;
	shram->input_end = shram->ifm2_start;
	shram->accumulator_start -= double_banks(
		height * block[U65_X] * block[U65_C] * ACCUMULATOR_BYTES, ACCUMULATOR_GRANULE);
	return shram->input_end <= shram->accumulator_start;
}

static int64_t blocks_along(const struct u65_op *op, const int32_t *block, enum u65_axis axis)
{
	int32_t size = op->map[U65_OFM].size[axis], run = axis == U65_Y ? op->stripe : size;

	return (int64_t)(size / run) * howmany(run, block[axis]) + howmany(size % run, block[axis]);
}

int64_t u65_weight_passes(const struct u65_op *op)
{
	return blocks_along(op, op->block, U65_Y) * blocks_along(op, op->block, U65_X);
}

static double cost_of(const struct u65_buffer *buffer)
{
	return buffer->memory == U65_SRAM ? 1 : U65_DRAM_COST;
}

/* The reads that depend on the block: the input with its overlaps, and the weights. */
static double traffic(const struct u65_plan *plan, const struct u65_op *op, const int32_t *block)
{
	const struct u65_map *ifm = &op->map[U65_IFM];
	double input = ifm->size[U65_C], passes = 1;
	double slices = (double)blocks_along(op, block, U65_C);

	for (int axis = 0; axis < U65_C; axis++) {
		const struct u65_window *window = &op->window[axis];
		int64_t blocks = blocks_along(op, block, axis);

		input *= (double)((op->map[U65_OFM].size[axis] - blocks) * window->stride +
				  blocks * input_length(window, 1));
		passes *= (double)blocks;
	}
	if (op->code == ETHOSU_OP_CONV)
		input *= slices;
	return input * cost_of(&plan->tensors[ifm->tensor].buffer) +
	       passes * ((double)op->staged.size * cost_of(&op->staged) + slices * BLOCK_COST);
}

void u65_choose_block(const struct u65_plan *plan, struct u65_op *op)
{
	const int32_t *size = op->map[U65_OFM].size;
	int32_t deepest = MIN(roundup(size[U65_C], ETHOSU_UBLOCK_DEPTH), ETHOSU_MAX_BLOCK_DEPTH);
	int32_t tallest = MIN(roundup(op->stripe, ETHOSU_UBLOCK_HEIGHT), ETHOSU_MAX_BLOCK_HEIGHT);
	int32_t widest = MIN(roundup(size[U65_X], ETHOSU_UBLOCK_WIDTH), ETHOSU_MAX_BLOCK_WIDTH);
	struct u65_shram shram;
	double least = 0;

	for (int32_t depth = DEPTH_SPLIT; depth < deepest + DEPTH_SPLIT; depth += DEPTH_SPLIT) {
		int32_t block[U65_AXES] = { ETHOSU_UBLOCK_HEIGHT, widest, MIN(depth, deepest) };

		while (block[U65_X] && block[U65_Y] <= tallest) {
			double cost;

			if (!u65_fit_shram(op, block, op->stripe, &shram)) {
				block[U65_X] -= ETHOSU_UBLOCK_WIDTH;
				continue;
			}
			cost = traffic(plan, op, block);
			if (!least || cost < least) {
				least = cost;
				for (int axis = 0; axis < U65_AXES; axis++)
					op->block[axis] = block[axis];
			}
			block[U65_Y] += ETHOSU_UBLOCK_HEIGHT;
		}
	}
}
