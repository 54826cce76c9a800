// SPDX-License-Identifier: MIT
/* The output unit: scaling, rounding, the zero point, clipping and look-up tables. */
#include <string.h>

#include "npu.h"

struct scale read_scale(struct npu *npu, enum ethosu_command code)
{
	uint64_t value = reg(npu, code);

	return (struct scale){ .factor = (uint32_t)value, .shift = (int)(value >> 32) };
}

int64_t rescale(int64_t value, struct scale scale, enum ethosu_rounding rounding)
{
	__int128 product = (__int128)value * scale.factor;
	__int128 unit = (__int128)1 << scale.shift;

	if (rounding == ETHOSU_ROUND_TRUNCATE) {
		product /= unit;
	} else {
		/* The first of two roundings is at bit 31; the second takes halves away from zero. */
		if (rounding == ETHOSU_ROUND_DOUBLE && scale.shift > 31)
			product += product < 0 ? -(1 << 30) : 1 << 30;
		product = (product + unit / 2) >> scale.shift;
	}
	return (int64_t)CLAMP(product, INT32_MIN, INT32_MAX);
}

static int lowest(struct number_type type)
{
	return type.is_signed ? -(1 << (8 * type.bytes - 1)) : 0;
}

static int highest(struct number_type type)
{
	return lowest(type) + (1 << 8 * type.bytes) - 1;
}

static bool read_clipping(struct npu *npu, enum ethosu_clip clip, struct output_stage *stage)
{
	struct number_type type = stage->type;

	if (clip == ETHOSU_CLIP_UINT8 || clip == ETHOSU_CLIP_INT8 || clip == ETHOSU_CLIP_INT16)
		type = (struct number_type){ clip / 2, clip % 2 };
	else if (clip != ETHOSU_CLIP_OFM)
		return refuse(npu, NPU_BAD_SETUP, "SET_ACTIVATION has a reserved clip range");
	stage->clip_type = type;
	/* The limits and the zero point have 16 bits, and do not apply to 32-bit results. */
	stage->unclipped = type.bytes == 4;
	if (stage->unclipped)
		return true;

	int low = register_number(npu, ETHOSU_SET_ACTIVATION_MIN, type);
	int high = register_number(npu, ETHOSU_SET_ACTIVATION_MAX, type);

	stage->zero_point = register_number(npu, ETHOSU_SET_OFM_ZERO_POINT, type);
	stage->low = CLAMP(low, lowest(type), highest(type));
	stage->high = CLAMP(high, lowest(type), highest(type));
	return low <= high || refuse(npu, NPU_BAD_SETUP, "the activation's range is empty");
}

static bool find_table(struct npu *npu, size_t slot, struct output_stage *stage)
{
	size_t offset = LUT_OFFSET + slot * ETHOSU_LUT_SLOT_BYTES;

	if (stage->unclipped)
		return refuse(npu, NPU_BAD_SETUP, "a look-up table cannot take 32-bit values");
	/* 256 outputs, or 512 pairs of a base and a slope. */
	stage->table_bytes = stage->clip_type.bytes == 1 ? 256 * stage->type.bytes : 512 * 4;
	if (offset + stage->table_bytes > SHRAM_BYTES ||
	    memchr(npu->shram_loaded + offset, false, stage->table_bytes))
		return refuse(npu, NPU_BAD_SETUP, "look-up table %zu has not been loaded", slot);
	stage->table = npu->shram + offset;
	return true;
}

bool read_output_stage(struct npu *npu, const struct kernel *k, struct output_stage *stage)
{
	uint64_t precision = reg(npu, ETHOSU_SET_OFM_PRECISION);
	uint64_t activation = reg(npu, ETHOSU_SET_ACTIVATION);
	uint64_t function = ETHOSU_GET(ETHOSU_ACTIVATION_FUNCTION, activation);

	*stage = (struct output_stage){
		.rounding = ETHOSU_GET(ETHOSU_FM_ROUNDING, precision),
		.global_scale = precision & ETHOSU_OFM_GLOBAL_SCALE,
		.type = k->ofm.type,
	};
	if (stage->rounding > ETHOSU_ROUND_NATURAL)
		return refuse(npu, NPU_BAD_SETUP, "the OFM has a reserved rounding mode");
	if (!read_clipping(npu, ETHOSU_GET(ETHOSU_ACTIVATION_CLIP, activation), stage))
		return false;
	if (function >= ETHOSU_ACT_LUT)
		find_table(npu, function - ETHOSU_ACT_LUT, stage);
	else if (function == ETHOSU_ACT_TANH || function == ETHOSU_ACT_SIGMOID)
		refuse(npu, NPU_UNMODELLED, "the model lacks the built-in tanh and sigmoid");
	else if (function != ETHOSU_ACT_NONE)
		refuse(npu, NPU_BAD_SETUP, "SET_ACTIVATION has a reserved function");
	return !npu->status;
}

static int64_t look_up(const struct output_stage *stage, int64_t index)
{
	const struct number_type half = { 2, true };

	if (stage->clip_type.bytes == 1)
		return load_number(stage->table + index * stage->type.bytes, stage->type);

	const uint8_t *entry = stage->table + index / 128 * 4;
	int64_t value =
		load_number(entry, half) * 128 + load_number(entry + 2, half) * (index % 128);

	return stage->type.bytes == 4 ? value : CLAMP((value + 64) >> 7, INT16_MIN, INT16_MAX);
}

int32_t activate(const struct output_stage *stage, int64_t value)
{
	value = CLAMP(value, INT32_MIN, INT32_MAX);
	if (!stage->unclipped)
		value = CLAMP(value + stage->zero_point, stage->low, stage->high);
	return (int32_t)(stage->table ? look_up(stage, value - lowest(stage->clip_type)) : value);
}
