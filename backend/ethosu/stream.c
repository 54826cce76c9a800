// SPDX-License-Identifier: MIT
/* Encoding commands, and keeping apart the work that overlaps in time. */
#include <endian.h>
#include <string.h>

#include "backend/ethosu/stream.h"

#define INPUT_SLICE 32 /* channels that one job of a convolution reads */

struct box {
	int32_t start[U65_AXES], end[U65_AXES];
};

static void put_word(struct stream *stream, uint32_t word)
{
	word = htole32(word);
	u65_append(&stream->job->stream, &word, sizeof(word));
}

static void put_command(struct stream *stream, enum ethosu_command code, uint32_t param)
{
	put_word(stream, code | ETHOSU_PUT(ETHOSU_CMD_PARAM, param));
}

void stream_set(struct stream *stream, enum ethosu_command code, int64_t value)
{
	uint32_t slot = ETHOSU_SLOT(code);

	if (stream->known[slot] && stream->registers[slot] == value)
		return;
	stream->known[slot] = true;
	stream->registers[slot] = value;
	put_command(stream, code, (uint32_t)(code & ETHOSU_CMD_PAYLOAD ? value >> 32 : value));
	if (code & ETHOSU_CMD_PAYLOAD)
		put_word(stream, (uint32_t)value);
}

static bool overlap(const struct range *a, const struct range *b)
{
	return a->region == b->region && a->start < b->end && b->start < a->end;
}

static bool conflict(const struct accesses *a, const struct accesses *b)
{
	for (int i = 0; i < READS; i++)
		if (overlap(&a->read[i], &b->written) || overlap(&b->read[i], &a->written))
			return true;
	return overlap(&a->written, &b->written);
}

/* A wait says how many may go on running: those newer than the newest conflict. */
static void wait_for(struct stream *stream, struct in_flight *others, enum ethosu_command wait,
		     const struct accesses *accesses)
{
	for (uint32_t i = 0; i < others->count; i++) {
		if (conflict(accesses, &others->work[i])) {
			put_command(stream, wait, i);
			others->count = i;
		}
	}
}

static void start(struct in_flight *queue, uint32_t depth, const struct accesses *accesses)
{
	queue->count = MIN(queue->count + 1, depth);
	memmove(&queue->work[1], &queue->work[0], (queue->count - 1) * sizeof(*accesses));
	queue->work[0] = *accesses;
}

void stream_kernel(struct stream *stream, enum ethosu_command code, uint32_t mode,
		   const struct accesses *accesses)
{
	wait_for(stream, &stream->copies, ETHOSU_OP_DMA_WAIT, accesses);
	put_command(stream, code, mode);
	start(&stream->kernels, ETHOSU_MAX_KERNELS, accesses);
}

void stream_copy(struct stream *stream, struct range from, struct range to)
{
	struct accesses accesses = { .read = { from }, .written = to };

	stream_set(stream, ETHOSU_SET_DMA0_SRC_REGION, from.region);
	stream_set(stream, ETHOSU_SET_DMA0_SRC, (int64_t)from.start);
	stream_set(stream, ETHOSU_SET_DMA0_DST_REGION, to.region);
	stream_set(stream, ETHOSU_SET_DMA0_DST, (int64_t)to.start);
	stream_set(stream, ETHOSU_SET_DMA0_LEN, (int64_t)(to.end - to.start));
	wait_for(stream, &stream->kernels, ETHOSU_OP_KERNEL_WAIT, &accesses);
	put_command(stream, ETHOSU_OP_DMA_START, 0);
	start(&stream->copies, ETHOSU_MAX_DMAS, &accesses);
}

enum nna_status stream_end(struct stream *stream)
{
	put_command(stream, ETHOSU_OP_STOP, UINT16_MAX);
	if (stream->job->stream.failed)
		return nna_no_memory();
	if (stream->job->stream.size >= ETHOSU_MAX_STREAM_BYTES)
		return nna_fail(NNA_UNSUPPORTED, "the commands are past the NPU's limit of %u MiB",
				ETHOSU_MAX_STREAM_BYTES >> 20);
	return NNA_OK;
}

struct rows stripe_rows(const struct stripe *stripe, enum u65_operand operand)
{
	const struct u65_window *down = &stripe->op->window[U65_Y];
	int32_t height = stripe->op->map[operand].size[U65_Y];

	if (operand == U65_OFM)
		return stripe->rows;
	if (height == 1)
		return (struct rows){ 0, 1 };
	return (struct rows){ MAX(stripe->rows.start * down->stride - down->before, 0),
			      MIN(u65_reach(down, stripe->rows.end), height) };
}

/* Blocks run through the channels, then along a row. A negative index counts from the end. */
static bool output_block(const struct stripe *stripe, int64_t index, struct box *box)
{
	const int32_t *size = stripe->op->map[U65_OFM].size;
	int32_t counts[U65_AXES] = {
		howmany(stripe->rows.end - stripe->rows.start, stripe->block[U65_Y]),
		howmany(size[U65_X], stripe->block[U65_X]),
		howmany(size[U65_C], stripe->block[U65_C]),
	};

	if (index < 0)
		index += u65_volume(counts);
	if (index < 0 || index >= u65_volume(counts))
		return false;
	for (int axis = U65_C; axis >= 0; axis--) {
		box->start[axis] = (int32_t)(index % counts[axis]) * stripe->block[axis] +
				   (axis == U65_Y ? stripe->rows.start : 0);
		box->end[axis] = box->start[axis] + stripe->block[axis];
		index /= counts[axis];
	}
	return true;
}

/* All that a job may fetch: a full input block, in whole micro-blocks. */
static bool job_input(const struct stripe *stripe, uint32_t job, struct box *box)
{
	const struct u65_op *op = stripe->op;
	int32_t depth = op->map[U65_IFM].size[U65_C];
	int32_t slice = op->code == ETHOSU_OP_CONV ? INPUT_SLICE : depth;
	uint32_t slices = howmany(depth, slice);

	if (!output_block(stripe, job / slices, box))
		return false;
	for (int axis = 0; axis < U65_C; axis++) {
		const struct u65_window *window = &op->window[axis];
		int32_t length = (stripe->block[axis] - 1) * window->stride + u65_span(window);

		box->start[axis] = MAX(box->start[axis] * window->stride - window->before, 0);
		box->end[axis] = box->start[axis] + roundup(length, ETHOSU_UBLOCK_WIDTH);
	}
	box->start[U65_C] = (int32_t)(job % slices) * slice;
	box->end[U65_C] = box->start[U65_C] + slice;
	return true;
}

static bool boxes_meet(const struct box *a, const struct box *b)
{
	for (int axis = 0; axis < U65_AXES; axis++)
		if (a->start[axis] >= b->end[axis] || b->start[axis] >= a->end[axis])
			return false;
	return true;
}

uint32_t block_dependency(const struct u65_plan *plan, const struct stripe *before,
			  const struct stripe *stripe)
{
	const struct u65_map *maps = stripe->op->map;
	uint32_t allowed = ETHOSU_MAX_BLOCKDEP, tensor;
	struct box in, out;

	if (!before->op)
		return 0;
	tensor = before->op->map[U65_OFM].tensor;
	if (maps[U65_IFM].tensor != tensor && maps[U65_IFM2].tensor != tensor)
		return allowed;
	/* Coordinates compare only between equal shapes. */
	if (plan->tensors[tensor].reshaped ||
	    (maps[U65_IFM2].tensor == tensor &&
	     u65_volume(maps[U65_IFM2].size) != u65_volume(maps[U65_OFM].size)))
		return 0;
	for (uint32_t job = 0; job < allowed && job_input(stripe, job, &in); job++)
		for (uint32_t back = 0; job + back < allowed; back++)
			if (!output_block(before, -1 - (int64_t)back, &out) ||
			    boxes_meet(&in, &out))
				allowed = job + back;
	return allowed;
}
