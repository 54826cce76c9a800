/* SPDX-License-Identifier: MIT */
/*
 * An ONNX value, and how it is stored. Transposes and most reshapes only change this record, and
 * operators work on the stored order where they can. So a channels-first graph runs
 * channels-last, and elements move only where some operator needs them in another order.
 */
#ifndef NNACCEL_ONNX_TENSOR_H
#define NNACCEL_ONNX_TENSOR_H

#include "onnx.h"

/* Stored dimension i is the ONNX tensor's dimension @axis[i]. Past the rank, @axis[i] is i. */
struct onnx_order {
	uint8_t axis[NNA_MAX_RANK];
};

#define ONNX_AS_IS ((struct onnx_order){ { 0, 1, 2, 3, 4, 5, 6, 7 } })

/**
 * struct onnx_tensor - an ONNX value
 * @desc: the ONNX shape, with the stored type and quantization
 * @type: the ONNX type. If @desc is quantized, this is either its type, and the tensor is the
 *        stored integers, or a float type, and the tensor is the real values that they stand for.
 * @order: of the stored elements
 * @value: holds them, in any shape; NNA_NONE for a constant that no layer has needed yet
 * @data: a constant's elements where they are known; they outlive the graph and may be unaligned
  * @copies: with @data from the file, what was copied of it, for all records of it to share
 * @foreign: NULL, or the name of its real ONNX type, where @type only stands in for that: fp32 for
 *           double, and 8 bits for 4
 * @reordered: copies of it in other orders
 * @plain: a copy with no quantization
 */
struct onnx_tensor {
	struct nna_tensor_desc desc;
	enum nna_type type;
	struct onnx_order order;
	uint32_t value;
	const void *data;
	struct onnx_copy **copies;
	const char *foreign;
	struct onnx_tensor *reordered, *plain;
};

/* After an error these return o->nothing, NNA_NONE, NULL for data, or 0. */

/* tensor.c */

/* The tensor that @value is, stored in @order. */
struct onnx_tensor *onnx_wrap(struct onnx *o, uint32_t value, struct onnx_order order);
/* A constant from the file, or from onnx_alloc_constant(). */
struct onnx_tensor *onnx_wrap_data(struct onnx *o, const struct nna_tensor_desc *desc,
				   const void *data);
/* Another record for the same elements, to be changed. */
struct onnx_tensor *onnx_alias(struct onnx *o, const struct onnx_tensor *t);
/* The same, with @foreign set. */
struct onnx_tensor *onnx_standing_for(struct onnx *o, const struct onnx_tensor *t,
				      const char *foreign);
/* A graph value with @t's elements, and its dimensions in @order. */
uint32_t onnx_value_in(struct onnx *o, struct onnx_tensor *t, struct onnx_order order);
/* In the order that it has, and in ONNX's. These two give NNA_NONE for NULL. */
uint32_t onnx_stored(struct onnx *o, struct onnx_tensor *t);
uint32_t onnx_value(struct onnx *o, struct onnx_tensor *t);

bool onnx_is_constant(const struct onnx *o, const struct onnx_tensor *t);
bool onnx_is_float(const struct onnx_tensor *t);
/* Quantized, and standing for its real values. */
bool onnx_is_dequantized(const struct onnx_tensor *t);
/* A new record of the same integers, quantized as @encoding is; per channel only for constants. */
struct onnx_tensor *onnx_relabel(struct onnx *o, struct onnx_tensor *t,
				 const struct nna_tensor_desc *encoding);
/* The same ONNX value stored as its own type. NULL stays NULL. */
struct onnx_tensor *onnx_plain(struct onnx *o, struct onnx_tensor *t);
struct onnx_tensor *onnx_cast(struct onnx *o, struct onnx_tensor *t, enum nna_type type);
/* A constant's elements in @order, in new memory of the graph's that may be changed. */
void *onnx_copy_data(struct onnx *o, struct onnx_tensor *t, struct onnx_order order);
/* A constant's elements as floats, in ONNX's order. */
const float *onnx_read_floats(struct onnx *o, struct onnx_tensor *t, const char *what);
/* The size of dimensions @from to @to - 1 together; anything past INT32_MAX is one more than it. */
int64_t onnx_product(const struct onnx_tensor *t, int32_t from, int32_t to);

/* layout.c */

struct onnx_order onnx_channels_last(int32_t rank);
/* @order, with the dimensions in the mask @axes moved to the end. */
struct onnx_order onnx_axes_last(struct onnx_order order, int32_t rank, uint32_t axes);
/* Where an ONNX axis, or each in a mask, is stored. */
int32_t onnx_stored_axis(struct onnx_order order, int32_t axis);
uint32_t onnx_stored_axes(struct onnx_order order, uint32_t axes);
/* Whether @t's elements are in @order already. */
bool onnx_lies_in(const struct onnx_tensor *t, struct onnx_order order);
/* @t's description with its dimensions in @order. */
struct nna_tensor_desc onnx_desc_in(const struct onnx_tensor *t, struct onnx_order order);
/* How many elements apart each ONNX dimension's steps are stored. */
void onnx_strides(const struct onnx_tensor *t, int64_t *strides);

/* Dimension i of the result is @t's dimension @perm.axis[i]. */
struct onnx_tensor *onnx_transpose(struct onnx *o, struct onnx_tensor *t, struct onnx_order perm);
#define onnx_permute(o, t, ...) onnx_transpose(o, t, (struct onnx_order){ { __VA_ARGS__ } })
/* One dimension may be -1. */
struct onnx_tensor *onnx_reshape(struct onnx *o, struct onnx_tensor *t, int32_t rank,
				 const int64_t *shape);
#define onnx_reshape_to(o, t, ...)                                                     \
	onnx_reshape(o, t, sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), \
		     (const int64_t[]){ __VA_ARGS__ })
struct onnx_tensor *onnx_reshape_like(struct onnx *o, struct onnx_tensor *t,
				      const struct nna_tensor_desc *like);
/* Insert dimensions of 1 at the result's bits in @axes, or drop those at @t's. */
struct onnx_tensor *onnx_unsqueeze(struct onnx *o, struct onnx_tensor *t, uint32_t axes);
struct onnx_tensor *onnx_squeeze(struct onnx *o, struct onnx_tensor *t, uint32_t axes);
/* With dimensions of 1 in front, up to @rank. */
struct onnx_tensor *onnx_raise(struct onnx *o, struct onnx_tensor *t, int32_t rank);
/* A vector as dimension @axis of @rank, to broadcast over the others. */
struct onnx_tensor *onnx_along(struct onnx *o, struct onnx_tensor *t, int32_t axis, int32_t rank);

/*
 * Fill @values with operands of one rank in one order, which is returned: the order that moves
 * the fewest elements.
 */
struct onnx_order onnx_align(struct onnx *o, struct onnx_tensor *const *tensors, uint32_t count,
			     uint32_t *values);

/* permute.c */

/* Pack the elements of @desc into @to, from where @strides say they are. */
void onnx_gather_elements(void *to, const void *from, const struct nna_tensor_desc *desc,
			  const int64_t *strides);

#endif
