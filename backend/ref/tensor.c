// SPDX-License-Identifier: MIT
/* Describing operands, and writing their elements. */
#include "backend/ref/tensor.h"

static const struct {
	int64_t low, high;
} ranges[NNA_TYPE_COUNT] = {
	[NNA_I8] = { INT8_MIN, INT8_MAX },    [NNA_U8] = { 0, UINT8_MAX },
	[NNA_I16] = { INT16_MIN, INT16_MAX }, [NNA_I32] = { INT32_MIN, INT32_MAX },
	[NNA_I64] = { INT64_MIN, INT64_MAX }, [NNA_BOOL] = { 0, 1 },
};

struct tensor ref_array(enum nna_type type, void *data, size_t count)
{
	static const int32_t no_dims[1];

	return (struct tensor){ .data = data,
				.type = type,
				.shape = no_dims,
				.count = count,
				.scale = 1,
				.min = -INFINITY,
				.max = INFINITY,
				.low = ranges[type].low,
				.high = ranges[type].high };
}

struct tensor ref_tensor(const struct nna_tensor_desc *desc, const void *data)
{
	struct tensor t = ref_array(desc->type, (void *)data, nna_desc_elements(desc));

	t.rank = desc->rank;
	t.shape = desc->shape;
	t.quantized = desc->quant.count;
	if (t.quantized) {
		t.scale = desc->quant.scale[0];
		t.zero = desc->quant.zero_point[0];
	}
	if (desc->quant.count > 1) {
		t.channels = &desc->quant;
		t.channel_step = dims_product(&t, desc->quant.axis + 1, t.rank);
	}
	return t;
}

void ref_bound(struct tensor *t, float min, float max)
{
	int64_t low = to_int(t->quantized ? (double)roundf(min / t->scale) + t->zero : ceilf(min));
	int64_t high =
		to_int(t->quantized ? (double)roundf(max / t->scale) + t->zero : floorf(max));

	t->min = min;
	t->max = max;
	t->low = CLAMP(low, ranges[t->type].low, ranges[t->type].high);
	t->high = CLAMP(high, ranges[t->type].low, ranges[t->type].high);
}

void ref_set_int(const struct tensor *t, size_t i, int64_t value)
{
	if (!t->shape)
		return;
	value = CLAMP(value, t->low, t->high);
	if (t->type == NNA_I64)
		((int64_t *)t->data)[i] = value;
	else if (t->type == NNA_I32)
		((int32_t *)t->data)[i] = (int32_t)value;
	else if (t->type == NNA_I16)
		((int16_t *)t->data)[i] = (int16_t)value;
	else
		((uint8_t *)t->data)[i] = (uint8_t)value;
}

void ref_set_wrapped(const struct tensor *t, size_t i, uint64_t value)
{
	uint64_t low = ranges[t->type].low, mask = ranges[t->type].high - low;

	ref_set_int(t, i, t->type == NNA_BOOL ? !!value : (int64_t)(((value - low) & mask) + low));
}

void ref_set_steps(const struct tensor *t, size_t i, double steps)
{
	ref_set_int(t, i, to_int((isnan(steps) ? 0 : steps) + zero_of(t, channel_of(t, i))));
}

void ref_set_real(const struct tensor *t, size_t i, float value)
{
	if (!t->shape)
		return;
	if (!is_float(t)) {
		ref_set_steps(t, i, rintf(value / scale_of(t, channel_of(t, i))));
		return;
	}
	/* In this order, so that NaN stays NaN. */
	value = value < t->min ? t->min : value;
	value = value > t->max ? t->max : value;
	if (t->type == NNA_F32)
		((float *)t->data)[i] = value;
	else
		((uint16_t *)t->data)[i] = t->type == NNA_F16 ? f16_from_float(value) :
								bf16_from_float(value);
}

void ref_transfer(const struct tensor *to, size_t i, const struct tensor *from, size_t j)
{
	if (!is_float(from) && same_encoding(to, from))
		ref_set_int(to, i, get_int(from, j));
	else
		ref_set_real(to, i, get_real(from, j));
}

struct walk ref_broadcast_dims(const struct tensor *t, int32_t rank, const struct tensor *over,
			       int32_t over_rank)
{
	struct walk w = { .rank = over_rank };
	int64_t stride = 1;

	for (int32_t d = over_rank - 1, own = rank - 1; d >= 0; d--, own--) {
		w.shape[d] = over->shape[d];
		if (own >= 0 && t->shape[own] != 1) {
			w.stride[d] = stride;
			stride *= t->shape[own];
		}
	}
	return w;
}
