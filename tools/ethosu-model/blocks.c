// SPDX-License-Identifier: MIT
/* The NPU works a block of the output at a time: what that needs of the SHRAM and of the bus. */
#include "npu.h"

/* Each buffer is there twice, and takes banks in groups. */
static int banks(int bytes, int group)
{
	return roundup(2 * howmany(bytes, ETHOSU_SHRAM_BANK_BYTES), group);
}

static int input_banks(const struct kernel *k)
{
	int bytes = k->ifm.type.bytes, depth = k->block[C], pixels = 1;

	for (enum axis axis = Y; axis <= X; axis++) {
		const struct window *w = &k->window[axis];
		int size = (k->block[axis] - 1) * w->stride + MIN(w->size, k->subkernel) +
			   (k->upscale == ETHOSU_UPSCALE_NEAREST);

		pixels *= roundup(k->upscale ? howmany(size, 2) : size, 2);
	}
	if (mixes_channels(k))
		depth = MIN(k->ifm.shape[C], k->part_kernel_first ? 16 : 32 / bytes);
	return banks(pixels * roundup(depth * bytes, 8), bytes == 4 ? 16 : 8);
}

static int accumulator_banks(struct npu *npu, const struct kernel *k)
{
	/* A single row under a kernel of one row takes half of each micro-block. */
	int rows = k->ofm.shape[Y] == 1 && k->window[Y].size == 1 ? 1 : k->block[Y];
	int sums = rows * k->block[X] * k->block[C];

	switch (reg(npu, ETHOSU_SET_ACC_FORMAT)) {
	case ETHOSU_ACC_INT32:
		return banks(sums * 4, 16);
	case ETHOSU_ACC_INT40:
		return banks(sums * 5, 20);
	default:
		return refuse(npu, NPU_UNMODELLED, "the model has only integer accumulators");
	}
}

static bool fits(struct npu *npu, const char *what, int start, int count, int end)
{
	return start + count <= end ||
	       refuse(npu, NPU_BAD_SETUP, "%s: %d SHRAM banks from bank %d do not end by bank %d",
		      what, count, start, end);
}

bool check_shram(struct npu *npu, const struct kernel *k)
{
	int input_end = (int)reg(npu, ETHOSU_SET_IFM_IB_END);
	int ifm_end = k->reads_ifm2 ? (int)reg(npu, ETHOSU_SET_IFM2_IB_START) : input_end;
	int sums_start = ETHOSU_SHRAM_LUT_BANK, sums = 0;

	if (k->block[Y] % ETHOSU_UBLOCK_HEIGHT || k->block[X] % ETHOSU_UBLOCK_WIDTH ||
	    k->block[C] % ETHOSU_UBLOCK_DEPTH)
		return refuse(npu, NPU_BAD_SETUP, "the block %dx%dx%d is not made of micro-blocks",
			      k->block[Y], k->block[X], k->block[C]);
	if (k->code != ETHOSU_OP_ELEMENTWISE) {
		sums_start = (int)reg(npu, ETHOSU_SET_AB_START);
		sums = accumulator_banks(npu, k);
	}
	return !npu->status &&
	       fits(npu, "the IFM block", ETHOSU_SHRAM_INPUT_BANK, input_banks(k), ifm_end) &&
	       fits(npu, "the IFM2 block", ifm_end, k->reads_ifm2 * input_banks(k), input_end) &&
	       fits(npu, "the input buffers", 0, input_end, sums_start) &&
	       fits(npu, "the accumulators", sums_start, sums, ETHOSU_SHRAM_LUT_BANK);
}

static size_t blocks_along(const struct kernel *k, enum axis axis)
{
	return howmany(k->ofm.shape[axis], k->block[axis]);
}

size_t count_blocks(const struct kernel *k)
{
	return blocks_along(k, Y) * blocks_along(k, X) * blocks_along(k, C);
}

/* Blocks run through the channels first, then along a row. */
struct box output_block(const struct kernel *k, size_t index)
{
	struct box box;

	for (int axis = C; axis >= Y; axis--) {
		box.start[axis] = (int)(index % blocks_along(k, axis)) * k->block[axis];
		box.end[axis] = MIN(box.start[axis] + k->block[axis], k->ofm.shape[axis]);
		index /= blocks_along(k, axis);
	}
	return box;
}

/* The part of the IFM or IFM2 that a part of the output is made from. */
struct box input_of(const struct kernel *k, const struct feature_map *map, struct box out)
{
	struct box in = out;
	int factor = k->upscale ? 2 : 1;

	for (enum axis axis = Y; axis <= X; axis++) {
		const struct window *w = &k->window[axis];
		int start = out.start[axis] * w->stride - w->pad;
		int end = (out.end[axis] - 1) * w->stride - w->pad + w->size;

		in.start[axis] = CLAMP(start, 0, w->extent) / factor;
		in.end[axis] = howmany(CLAMP(end, 0, w->extent), factor);
	}
	for (enum axis axis = Y; axis < AXES; axis++) {
		if (map->shape[axis] == 1 || (axis == C && mixes_channels(k))) {
			in.start[axis] = 0;
			in.end[axis] = map->shape[axis];
		}
	}
	return in;
}

static uint64_t bytes_in(const struct feature_map *map, struct box box)
{
	uint64_t bytes = map->type.bytes;

	for (enum axis axis = Y; axis < AXES; axis++)
		bytes *= box.end[axis] - box.start[axis];
	return bytes;
}

void count_traffic(struct npu *npu, const struct kernel *k)
{
	struct npu_result *result = npu->result;
	size_t passes = blocks_along(k, Y) * blocks_along(k, X);

	for (size_t i = 0; i < count_blocks(k); i++) {
		struct box out = output_block(k, i);

		result->written[k->ofm.region] += bytes_in(&k->ofm, out);
		result->read[k->ifm.region] += bytes_in(&k->ifm, input_of(k, &k->ifm, out));
		if (k->reads_ifm2)
			result->read[k->ifm2.region] +=
				bytes_in(&k->ifm2, input_of(k, &k->ifm2, out));
	}
	if (!has_weights(k))
		return;
	result->read[k->weights.region] += passes * k->weights.length;
	result->read[k->scales.region] += passes * k->scales.length;
	result->macs += volume(k->ofm.shape) * taps(&k->window[Y]) * taps(&k->window[X]) *
			(mixes_channels(k) ? k->ifm.shape[C] : 1);
}
