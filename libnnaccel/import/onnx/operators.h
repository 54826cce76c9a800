/* SPDX-License-Identifier: MIT */
/* The tables of ONNX operators, and what their lowerings share. */
#ifndef NNACCEL_ONNX_OPERATORS_H
#define NNACCEL_ONNX_OPERATORS_H

#include "tensor.h"

/* How an operator takes quantized data. Inputs that none of these covers are made plain first. */
enum onnx_flags {
	/* It moves elements, so data inputs that share an encoding keep it. */
	ONNX_MOVES = 1 << 0,
	/* Between DequantizeLinear and QuantizeLinear it is one quantized layer, with o->result. */
	ONNX_QUANTIZES = 1 << 1,
	ONNX_WEIGHTED = 1 << 2, /* and its second input may be quantized per channel */
	ONNX_BINARY = 1 << 3,	/* the data inputs are the first two, and not just the first */
	ONNX_VARIADIC = 1 << 4, /* they are all of them */
	ONNX_RAW = 1 << 5,	/* it takes its inputs as they are */
	ONNX_FOREIGN = 1 << 6,	/* it sees to inputs of a foreign type itself */
};

/**
 * struct onnx_operator - an entry in a table, which ends with an empty one
 * @name: with the domain in front, unless that is ONNX's own
 * @lower: returns the first output, and leaves any others in o->out
 * @required: how many inputs must be there
 * @flags: from &enum onnx_flags
 * @variant: tells apart the operators that share @lower
 */
struct onnx_operator {
	const char *name;
	struct onnx_tensor *(*lower)(struct onnx *o);
	uint32_t required, flags;
	int variant;
};

extern const struct onnx_operator onnx_attention_operators[], onnx_constant_operators[],
	onnx_control_operators[], onnx_einsum_operators[], onnx_elementwise_operators[],
	onnx_grid_sample_operators[], onnx_index_operators[], onnx_movement_operators[],
	onnx_norm_operators[], onnx_pool_operators[], onnx_product_operators[],
	onnx_quantized_operators[], onnx_recurrent_operators[], onnx_reduce_operators[],
	onnx_resize_operators[], onnx_signal_operators[];

/* nodes.c */

const struct onnx_operator *onnx_find_operator(const char *name);
/* Lower the @count tensors in o->in as @op does, to @encoding if it can quantize. May give NULL. */
struct onnx_tensor *onnx_lower_as(struct onnx *o, const struct onnx_operator *op, uint32_t count,
				  const struct nna_tensor_desc *encoding);
/* Whether the node has an output at @index that something reads. */
bool onnx_wants(const struct onnx *o, uint32_t index);
void onnx_yield(struct onnx *o, uint32_t index, struct onnx_tensor *t);
/* Integers that old opsets give as the attribute @name, and new ones as input @index. */
int32_t onnx_int_operand(struct onnx *o, const char *name, uint32_t index, int64_t *numbers,
			 int32_t capacity);
/* The only element of a constant input, or @usual if it is absent. */
double onnx_number(struct onnx *o, uint32_t index, const char *what, double usual);
/* The attribute "axis". */
int32_t onnx_axis(struct onnx *o, int64_t usual, int32_t rank);
uint32_t onnx_axis_mask(struct onnx *o, const int64_t *axes, int32_t count, int32_t rank);
/* A layer on @x alone, which keeps its rank; @params speak of the dimensions in @order. */
struct onnx_tensor *onnx_apply(struct onnx *o, enum nna_op op, const struct nna_params *params,
			       struct onnx_tensor *x, struct onnx_order order);

/* control.c */

struct onnx_tensor *onnx_call(struct onnx *o, const struct onnx_function *function);

/* constants.c */

/* A scalar of @like's ONNX type. */
struct onnx_tensor *onnx_scalar(struct onnx *o, double number, const struct onnx_tensor *like);
/* The int64 matrix of each element's column minus its row. */
struct onnx_tensor *onnx_diagonals(struct onnx *o, int64_t rows, int64_t columns);
/* The int64 vector 0, 1, ..., @count - 1. */
struct onnx_tensor *onnx_iota(struct onnx *o, int64_t count);

/* elementwise.c */

struct onnx_tensor *onnx_unary(struct onnx *o, enum nna_unary_kind kind, struct onnx_tensor *x);
struct onnx_tensor *onnx_binary(struct onnx *o, enum nna_binary_kind kind, struct onnx_tensor *a,
				struct onnx_tensor *b);
struct onnx_tensor *onnx_with_scalar(struct onnx *o, enum nna_binary_kind kind,
				     struct onnx_tensor *a, double b);
struct onnx_tensor *onnx_select(struct onnx *o, struct onnx_tensor *condition,
				struct onnx_tensor *a, struct onnx_tensor *b);
struct onnx_tensor *onnx_clamp(struct onnx *o, struct onnx_tensor *x, float min, float max);

/* movement.c */

struct onnx_tensor *onnx_slice(struct onnx *o, struct onnx_tensor *x, int32_t axis, int64_t start,
			       int64_t count);
struct onnx_tensor *onnx_concat(struct onnx *o, struct onnx_tensor *const *tensors, uint32_t count,
				int32_t axis);
struct onnx_tensor *onnx_join(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b,
			      int32_t axis);
struct onnx_tensor *onnx_broadcast(struct onnx *o, struct onnx_tensor *x, int32_t rank,
				   const int64_t *shape);
#define onnx_broadcast_to(o, x, ...)                                                     \
	onnx_broadcast(o, x, sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), \
		       (const int64_t[]){ __VA_ARGS__ })
struct onnx_tensor *onnx_broadcast_like(struct onnx *o, struct onnx_tensor *x,
					const struct onnx_tensor *like);
/* Cut, or add zeros at the end, so that dimension @axis has @size. */
struct onnx_tensor *onnx_fit(struct onnx *o, struct onnx_tensor *x, int32_t axis, int64_t size);

/* index.c */

struct onnx_tensor *onnx_gather(struct onnx *o, struct onnx_tensor *x, struct onnx_tensor *indices,
				int32_t axis);

/* reduce.c; the reduced dimensions stay, as 1. */

struct onnx_tensor *onnx_reduce(struct onnx *o, enum nna_reduce_kind kind, struct onnx_tensor *x,
				uint32_t axes);

/* norm.c */

struct onnx_tensor *onnx_softmax(struct onnx *o, struct onnx_tensor *x, int32_t axis, bool log);
/* The input and its axis; before opset 13, all from that axis on counts as one dimension. */
struct onnx_tensor *onnx_softmax_input(struct onnx *o, int32_t *axis);
/* The vectors of y = x * @scale + @shift for the BatchNormalization being lowered. */
void onnx_batch_norm_terms(struct onnx *o, struct onnx_tensor *const *in,
			   struct onnx_tensor **scale, struct onnx_tensor **shift);
bool onnx_batch_norm_trains(const struct onnx *o);

/* window.c */

/* The strides, dilations and padding of a window of @size on the image @x. */
struct nna_window onnx_window(struct onnx *o, const struct onnx_tensor *x, const int32_t *size);
/* The same for a transposed convolution. */
struct nna_window onnx_transposed_window(struct onnx *o, const struct onnx_tensor *x,
					 const int32_t *size);
bool onnx_is_image(struct onnx *o, const struct onnx_tensor *x);
/* An attribute with a number for each of @count spatial dimensions; false if it is absent. */
bool onnx_spatial_ints(struct onnx *o, const char *name, int32_t *numbers, int32_t count);

/* product.c */

struct onnx_tensor *onnx_matmul(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b);

/* fold.c */

/*
 * Take the constant scales and biases that follow the node into its float @weights, which have
 * the output channel first, and its @bias. The node's output has @rank dimensions, with the
 * channels at @axis. Changed weights are stored in @order.
 */
void onnx_fold_followers(struct onnx *o, int32_t rank, int32_t axis, struct onnx_order order,
			 struct onnx_tensor **weights, struct onnx_tensor **bias);

/* quantize.c */

/* The encoding that the node's output is about to be quantized to, or NULL. */
const struct nna_tensor_desc *onnx_coming_encoding(struct onnx *o);
/* The int32 that a real bias is in the integer sum of @x times @weights. */
struct onnx_tensor *onnx_quantize_bias(struct onnx *o, struct onnx_tensor *bias,
				       const struct onnx_tensor *x,
				       const struct onnx_tensor *weights);

#endif
