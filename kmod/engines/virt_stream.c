// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Validation of the portable stream: its framing, and what it does to each region. */
#include <linux/log2.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/sched.h>

#include "engines/engines.h"
#include "nnaccel_stream.h"

static bool tensor_bytes(const struct nnaccel_stream_tensor *tensor, u32 *bytes)
{
	u32 rank = le32_to_cpu(tensor->rank);
	u32 i;

	*bytes = le32_to_cpu(tensor->element_size);
	if (rank > NNACCEL_STREAM_MAX_RANK || !is_power_of_2(*bytes) || *bytes > 8)
		return false;
	for (i = 0; i < NNACCEL_STREAM_MAX_RANK; i++) {
		u32 length = le32_to_cpu(tensor->shape[i]);

		if (i < rank ? check_mul_overflow(*bytes, length, bytes) : length)
			return false;
	}
	return *bytes <= S32_MAX;
}

static bool tensor_is_valid(const struct nnaccel_stream_tensor *tensor, u32 size,
			    struct nnaccel_need *needs)
{
	u32 region, offset, bytes, access = 0;
	u64 used;

	if (size < sizeof(*tensor) || !tensor_bytes(tensor, &bytes))
		return false;
	region = le32_to_cpu(tensor->region);
	offset = le32_to_cpu(tensor->offset);
	used = sizeof(*tensor) + 2ULL * sizeof(u32) * le32_to_cpu(tensor->quant_count);

	switch (le32_to_cpu(tensor->storage)) {
	case NNACCEL_TENSOR_INNER:
		break;
	case NNACCEL_TENSOR_CONSTANT:
		used += bytes;
		break;
	case NNACCEL_TENSOR_INPUT:
		access = NNACCEL_ACCESS_READ;
		break;
	case NNACCEL_TENSOR_OUTPUT:
		access = NNACCEL_ACCESS_WRITE;
		break;
	default:
		return false;
	}
	if (size != round_up(used, NNACCEL_STREAM_ALIGN))
		return false;
	if (!access)
		return !region && !offset;
	if (region >= NNACCEL_MAX_REGIONS)
		return false;
	needs[region].size = max(needs[region].size, (u64)offset + bytes);
	needs[region].access |= access;
	return true;
}

static bool layer_is_valid(const struct nnaccel_stream_layer *layer, u32 size, u32 tensor_count)
{
	u64 i, inputs, operands;

	if (size < sizeof(*layer) || layer->pad)
		return false;
	inputs = le32_to_cpu(layer->input_count);
	operands = inputs + le32_to_cpu(layer->output_count);
	if (size != round_up(sizeof(*layer) + operands * sizeof(u32), NNACCEL_STREAM_ALIGN))
		return false;
	for (i = 0; i < operands; i++) {
		u32 tensor = le32_to_cpu(layer->operands[i]);

		if (tensor >= tensor_count && (i >= inputs || tensor != NNACCEL_STREAM_ABSENT))
			return false;
	}
	return true;
}

int nnaccel_virt_validate(struct nnaccel_engine *engine, const void *stream, size_t size,
			  struct nnaccel_need *needs)
{
	const struct nnaccel_stream_header *header = stream;
	u32 length, tensor_count = 0;
	size_t at;

	if (size < sizeof(*header) || size % NNACCEL_STREAM_ALIGN ||
	    le32_to_cpu(header->magic) != NNACCEL_STREAM_MAGIC ||
	    le32_to_cpu(header->version) != NNACCEL_STREAM_VERSION || header->pad ||
	    le32_to_cpu(header->flags) & ~(NNACCEL_STREAM_EXACT | NNACCEL_STREAM_FP16))
		return -EINVAL;

	for (at = sizeof(*header); at < size; at += length) {
		const struct nnaccel_stream_command *command = stream + at;

		length = le32_to_cpu(command->size);
		if (length > size - at)
			return -EINVAL;
		switch (le32_to_cpu(command->opcode)) {
		case NNACCEL_CMD_TENSOR:
			if (!tensor_is_valid(stream + at, length, needs))
				return -EINVAL;
			tensor_count++;
			break;
		case NNACCEL_CMD_LAYER:
			if (!layer_is_valid(stream + at, length, tensor_count))
				return -EINVAL;
			break;
		default:
			return -EINVAL;
		}
		cond_resched();
	}
	return 0;
}
