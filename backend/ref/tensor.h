/* SPDX-License-Identifier: MIT */
/*
 * Elements of any type, by flat index, so that each reference loop is written once. An absent
 * tensor reads as 0 and ignores what is written to it.
 */
#ifndef NNACCEL_REF_TENSOR_H
#define NNACCEL_REF_TENSOR_H

#include <nnaccel/backend.h>

#include "base.h"
#include "half.h"

/**
 * struct tensor - an operand
 * @shape: NULL if it is absent
 * @scale: of channel 0, and 1 unless it is quantized
 * @zero: the zero point that goes with @scale
 * @channels: NULL unless it is quantized per channel
 * @channel_step: elements from one channel to the next
 * @min: with @max, bounds what is written, in real values
 * @low: with @high, the same in stored integers, and within the type's range
 */
struct tensor {
	void *data;
	enum nna_type type;
	int32_t rank;
	const int32_t *shape;
	size_t count;
	bool quantized;
	float scale;
	int32_t zero;
	const struct nna_quant *channels;
	size_t channel_step;
	float min, max;
	int64_t low, high;
};

struct tensor ref_tensor(const struct nna_tensor_desc *desc, const void *data);
/* Working memory as a plain tensor with no shape to speak of. */
struct tensor ref_array(enum nna_type type, void *data, size_t count);
void ref_bound(struct tensor *t, float min, float max);

static inline bool is_float(const struct tensor *t)
{
	return t->type == NNA_F32 || t->type == NNA_F16 || t->type == NNA_BF16;
}

static inline bool is_plain_int(const struct tensor *t)
{
	return !is_float(t) && !t->quantized;
}

static inline bool is_8_bit(const struct tensor *t)
{
	return t->type == NNA_I8 || t->type == NNA_U8;
}

static inline bool same_encoding(const struct tensor *a, const struct tensor *b)
{
	return a->type == b->type && a->scale == b->scale && a->zero == b->zero;
}

/* Whether both are quantized as LiteRT's integer kernels expect. */
static inline bool fixed_point_pair(const struct tensor *a, const struct tensor *b)
{
	return a->quantized && b->quantized && a->type == b->type &&
	       (is_8_bit(a) || a->type == NNA_I16);
}

static inline int32_t last_dim(const struct tensor *t)
{
	return t->shape[t->rank - 1];
}

static inline size_t dims_product(const struct tensor *t, int32_t first, int32_t end)
{
	size_t product = 1;

	for (int32_t d = first; d < end; d++)
		product *= t->shape[d];
	return product;
}

static inline float scale_of(const struct tensor *t, size_t channel)
{
	return t->channels ? t->channels->scale[channel] : t->scale;
}

static inline int32_t zero_of(const struct tensor *t, size_t channel)
{
	return t->channels ? t->channels->zero_point[channel] : t->zero;
}

static inline size_t channel_of(const struct tensor *t, size_t i)
{
	return t->channels ? i / t->channel_step % t->channels->count : 0;
}

/* A cast that saturates, and takes NaN to 0. */
static inline int64_t to_int(double value)
{
	if (value >= 0x1p63)
		return INT64_MAX;
	if (value < -0x1p63)
		return INT64_MIN;
	return isnan(value) ? 0 : (int64_t)value;
}

/* The stored integer. */
static inline int64_t get_int(const struct tensor *t, size_t i)
{
	switch (t->shape ? t->type : NNA_TYPE_COUNT) {
	case NNA_I8:
		return ((const int8_t *)t->data)[i];
	case NNA_U8:
		return ((const uint8_t *)t->data)[i];
	case NNA_I16:
		return ((const int16_t *)t->data)[i];
	case NNA_I32:
		return ((const int32_t *)t->data)[i];
	case NNA_I64:
		return ((const int64_t *)t->data)[i];
	case NNA_BOOL:
		return ((const uint8_t *)t->data)[i] != 0;
	default:
		return 0;
	}
}

/* Steps of the scale from a real 0, for a tensor of at most 32 bits. */
static inline int64_t get_steps(const struct tensor *t, size_t i)
{
	return get_int(t, i) - t->zero;
}

static inline float get_real(const struct tensor *t, size_t i)
{
	size_t channel;

	switch (t->shape ? t->type : NNA_I8) {
	case NNA_F32:
		return ((const float *)t->data)[i];
	case NNA_F16:
		return f16_to_float(((const uint16_t *)t->data)[i]);
	case NNA_BF16:
		return bf16_to_float(((const uint16_t *)t->data)[i]);
	default:
		channel = channel_of(t, i);
		return (float)(((double)get_int(t, i) - zero_of(t, channel)) *
			       scale_of(t, channel));
	}
}

/* The stored integer, saturated. */
void ref_set_int(const struct tensor *t, size_t i, int64_t value);
/* The same, but it first wraps around as C's integers do. */
void ref_set_wrapped(const struct tensor *t, size_t i, uint64_t value);
/* A whole number of steps from a real 0, saturated. */
void ref_set_steps(const struct tensor *t, size_t i, double steps);
/* Quantizing rounds ties to even. */
void ref_set_real(const struct tensor *t, size_t i, float value);
/* The same real value, with no detour if the encodings agree. */
void ref_transfer(const struct tensor *to, size_t i, const struct tensor *from, size_t j);

/* Whether element @i is greater than element @j. */
static inline bool is_greater(const struct tensor *t, size_t i, size_t j)
{
	return is_float(t) ? get_real(t, i) > get_real(t, j) : get_int(t, i) > get_int(t, j);
}

/* Visits flat indices in row-major order of @shape, and then starts again. */
struct walk {
	int32_t rank;
	int32_t shape[NNA_MAX_RANK], at[NNA_MAX_RANK];
	int64_t stride[NNA_MAX_RANK], index;
};

/* Over the first @rank dimensions of @t, in units of the others, as @over broadcasts them. */
struct walk ref_broadcast_dims(const struct tensor *t, int32_t rank, const struct tensor *over,
			       int32_t over_rank);

static inline struct walk broadcast_walk(const struct tensor *t, const struct tensor *over)
{
	return ref_broadcast_dims(t, t->rank, over, over->rank);
}

static inline size_t walk_next(struct walk *w)
{
	int64_t index = w->index;

	for (int32_t d = w->rank - 1; d >= 0; d--) {
		w->index += w->stride[d];
		if (++w->at[d] < w->shape[d])
			break;
		w->index -= w->at[d] * w->stride[d];
		w->at[d] = 0;
	}
	return (size_t)index;
}

/* A tensor as @count lanes that run along some adjacent dimensions. */
struct lanes {
	size_t count, length, step;
};

static inline struct lanes lanes_along(const struct tensor *t, int32_t first, int32_t last)
{
	size_t step = dims_product(t, last + 1, t->rank);

	return (struct lanes){ dims_product(t, 0, first) * step, dims_product(t, first, last + 1),
			       step };
}

static inline size_t lane_index(const struct lanes *l, size_t lane, size_t i)
{
	return (lane / l->step * l->length + i) * l->step + lane % l->step;
}

#endif
