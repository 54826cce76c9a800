// SPDX-License-Identifier: MIT
#include "elements.h"

#include <math.h>

static const struct {
	int64_t min, max;
} ranges[NNA_TYPE_COUNT] = {
	[NNA_I8] = { INT8_MIN, INT8_MAX },    [NNA_U8] = { 0, UINT8_MAX },
	[NNA_I16] = { INT16_MIN, INT16_MAX }, [NNA_I32] = { INT32_MIN, INT32_MAX },
	[NNA_I64] = { INT64_MIN, INT64_MAX }, [NNA_BOOL] = { 0, 1 },
};

bool is_float(enum nna_type type)
{
	return type == NNA_F32 || type == NNA_F16 || type == NNA_BF16;
}

/* The two 16-bit formats differ only in where the exponent ends. */
struct half_format {
	int fraction_bits, bias;
	uint16_t infinity;
};

static struct half_format half_format(enum nna_type type)
{
	return type == NNA_F16 ? (struct half_format){ 10, 15, 0x7c00 } :
				 (struct half_format){ 7, 127, 0x7f80 };
}

double load_float(enum nna_type type, const void *data, size_t index)
{
	if (type == NNA_F32)
		return ((const float *)data)[index];

	struct half_format format = half_format(type);
	int bits = ((const uint16_t *)data)[index], magnitude = bits & 0x7fff;
	int exponent = magnitude >> format.fraction_bits ?: 1;
	double value = ldexp(magnitude - ((exponent - 1) << format.fraction_bits),
			     exponent - format.bias - format.fraction_bits);

	if (magnitude >= format.infinity)
		value = magnitude == format.infinity ? INFINITY : NAN;
	return bits & 0x8000 ? -value : value;
}

void store_float(enum nna_type type, void *data, size_t index, double value)
{
	if (type == NNA_F32) {
		((float *)data)[index] = (float)value;
		return;
	}

	struct half_format format = half_format(type);
	double exponent = fmin(fmax(logb(value) + format.bias, 1), 256);
	double steps = rint(ldexp(fabs(value), format.fraction_bits + format.bias - (int)exponent));
	int magnitude =
		(int)fmin(ldexp(exponent - 1, format.fraction_bits) + steps, format.infinity);

	if (isnan(value))
		magnitude = 0x7fff;
	((uint16_t *)data)[index] = magnitude | (signbit(value) ? 0x8000 : 0);
}

int64_t load_integer(enum nna_type type, const void *data, size_t index)
{
	switch (type) {
	case NNA_I8:
		return ((const int8_t *)data)[index];
	case NNA_I16:
		return ((const int16_t *)data)[index];
	case NNA_I32:
		return ((const int32_t *)data)[index];
	case NNA_I64:
		return ((const int64_t *)data)[index];
	default:
		return ((const uint8_t *)data)[index];
	}
}

bool store_integer(enum nna_type type, void *data, size_t index, int64_t value)
{
	int64_t min = ranges[type].min, max = ranges[type].max;
	int64_t stored = value < min ? min : value > max ? max : value;

	switch (nna_type_size(type)) {
	case 1:
		((uint8_t *)data)[index] = (uint8_t)stored;
		break;
	case 2:
		((int16_t *)data)[index] = (int16_t)stored;
		break;
	case 4:
		((int32_t *)data)[index] = (int32_t)stored;
		break;
	default:
		((int64_t *)data)[index] = stored;
	}
	return stored == value;
}

static size_t channel_of(const struct nna_tensor_desc *desc, size_t index)
{
	if (desc->quant.count == 1)
		return 0;
	for (int d = desc->rank - 1; d > desc->quant.axis; d--)
		index /= desc->shape[d];
	return index % desc->quant.count;
}

double load_real(const struct nna_tensor_desc *desc, const void *data, size_t index)
{
	if (is_float(desc->type))
		return load_float(desc->type, data, index);

	double value = (double)load_integer(desc->type, data, index);

	if (!desc->quant.count)
		return value;

	size_t channel = channel_of(desc, index);

	return desc->quant.scale[channel] * (value - desc->quant.zero_point[channel]);
}

void store_real(const struct nna_tensor_desc *desc, void *data, size_t index, double value)
{
	if (is_float(desc->type)) {
		store_float(desc->type, data, index, value);
		return;
	}
	if (desc->quant.count) {
		size_t channel = channel_of(desc, index);

		value = value / desc->quant.scale[channel] + desc->quant.zero_point[channel];
	}
	store_integer(desc->type, data, index, llround(fmin(fmax(value, -0x1p62), 0x1p62)));
}

/* A linear congruential generator with Knuth's constants; only its high bits are used. */
static uint32_t random_bits(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005u + 1442695040888963407u;
	return *seed >> 32;
}

double random_real(uint64_t *seed)
{
	return random_bits(seed) * 0x1p-31 - 1;
}

void fill_random(const struct nna_tensor_desc *desc, void *data, uint64_t *seed)
{
	size_t size = nna_type_size(desc->type), count = nna_desc_elements(desc);
	/* Wide plain integers are indices or masks, for which small values are valid. */
	bool whole_range = desc->type != NNA_BOOL &&
			   (size == 1 || (size == 2 && desc->quant.count));

	for (size_t i = 0; i < count; i++) {
		if (is_float(desc->type))
			store_float(desc->type, data, i, random_real(seed));
		else if (whole_range)
			store_integer(desc->type, data, i,
				      ranges[desc->type].min +
					      (random_bits(seed) >> (32 - 8 * size)));
		else
			store_integer(desc->type, data, i, random_bits(seed) >> 31);
	}
}
