/* SPDX-License-Identifier: MIT */
/*
 * Shorthand for lowering a format's operators onto the canonical ones.
 *
 * The first error sticks in the struct lower, and from then on every helper does nothing and
 * returns NNA_NONE, 0 or a scalar's description. So calls nest, with one check at the end.
 */
#ifndef NNACCEL_LOWER_H
#define NNACCEL_LOWER_H

#include <nnaccel/graph.h>

#include "base.h"

/* @name is given to each layer and constant that is added. */
struct lower {
	struct nna_graph *graph;
	const char *name;
	enum nna_status status;
	bool named; /* the error came from the builder, which has put the layer's name in it */
};

/* return lower_fail(l, NNA_INVALID, "the stride is %d", stride); gives NNA_NONE. */
uint32_t lower_fail(struct lower *l, enum nna_status status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* A copy, as the graph's own moves. An absent value is an error. */
struct nna_tensor_desc lower_desc(struct lower *l, uint32_t value);
/* An axis in [-rank, rank) as one in [0, rank). */
int32_t lower_axis(struct lower *l, int64_t axis, int32_t rank);
/* A size, offset or stride that was computed in 64 bits. */
int32_t lower_narrow(struct lower *l, int64_t number);

/* Any layer. Fills @values, with NNA_NONE on failure, and returns the first. */
uint32_t lower_layer(struct lower *l, const struct nna_layer_desc *layer, uint32_t *values);

/* A layer with one output. Wherever there is an @out, it gives the output's encoding or is NULL. */
uint32_t lower_inputs(struct lower *l, enum nna_op op, const struct nna_params *params,
		      const struct nna_tensor_desc *out, const uint32_t *inputs, uint32_t count);
/* lower_op(l, NNA_OP_CONV, &params, NULL, x, w, bias); @params may be NULL. */
#define lower_op(l, op, params, out, ...)                                   \
	lower_inputs(l, op, params, out, (const uint32_t[]){ __VA_ARGS__ }, \
		     sizeof((const uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t))

uint32_t lower_unary(struct lower *l, enum nna_unary_kind kind, float alpha, float beta, uint32_t x,
		     const struct nna_tensor_desc *out);
uint32_t lower_binary(struct lower *l, enum nna_binary_kind kind, uint32_t a, uint32_t b,
		      const struct nna_tensor_desc *out);
/* These two add nothing where @x is already what is asked for. */
uint32_t lower_cast(struct lower *l, uint32_t x, enum nna_type type);
uint32_t lower_convert(struct lower *l, uint32_t x, const struct nna_tensor_desc *out);
uint32_t lower_concat(struct lower *l, const uint32_t *inputs, uint32_t count, int32_t axis,
		      const struct nna_tensor_desc *out);

/* Constants, copied. */
uint32_t lower_constant(struct lower *l, const struct nna_tensor_desc *desc, const void *data);
uint32_t lower_float(struct lower *l, float number);
/* A real @number in the encoding of @like. */
uint32_t lower_scalar(struct lower *l, double number, const struct nna_tensor_desc *like);
/* A vector of NNA_I32 or NNA_I64, or with a @count of -1 a scalar. */
uint32_t lower_int_list(struct lower *l, enum nna_type type, const int64_t *numbers, int32_t count);

/* The elements of a value that depends on constants alone; @what names it if it does not. */
const void *lower_data(struct lower *l, uint32_t value, const char *what);
/* Such a value's integers, at most @capacity of them. Returns how many. */
int32_t lower_read_ints(struct lower *l, uint32_t value, const char *what, int64_t *numbers,
			int32_t capacity);
/* Such a value's only element; an integer is not dequantized. */
int64_t lower_read_int(struct lower *l, uint32_t value, const char *what);
double lower_read_number(struct lower *l, uint32_t value, const char *what);

/* One dimension may be -1. These keep a channel axis of quantization with its dimension. */
uint32_t lower_reshape(struct lower *l, uint32_t x, int32_t rank, const int32_t *shape);
uint32_t lower_reshape64(struct lower *l, uint32_t x, int32_t rank, const int64_t *shape);
/* lower_reshape_to(l, x, -1, channels) */
#define lower_reshape_to(l, x, ...)                                                       \
	lower_reshape64(l, x, sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t), \
			(const int64_t[]){ __VA_ARGS__ })
/* Insert dimensions of 1 at the output's bits in @axes, or drop those at the input's. */
uint32_t lower_unsqueeze(struct lower *l, uint32_t x, uint32_t axes);
uint32_t lower_squeeze(struct lower *l, uint32_t x, uint32_t axes);
/* Output dimension i is input dimension @perm[i]. */
uint32_t lower_transpose(struct lower *l, uint32_t x, const int32_t *perm);

/*
 * One COPY can slice and reverse many axes: start from lower_view(), narrow it to @count elements
 * from @start on each axis, then lower_copy(). That adds a reshape if no element moves.
 */
struct nna_copy_params lower_view(struct lower *l, uint32_t x);
void lower_view_slice(struct lower *l, struct nna_copy_params *view, int32_t axis, int64_t start,
		      int64_t count, int64_t step);
uint32_t lower_copy(struct lower *l, uint32_t x, const struct nna_copy_params *view);

uint32_t lower_slice(struct lower *l, uint32_t x, int32_t axis, int64_t start, int64_t count);
uint32_t lower_broadcast(struct lower *l, uint32_t x, int32_t rank, const int64_t *shape);
uint32_t lower_tile(struct lower *l, uint32_t x, const int64_t *repeats);
/* On [N, H, W, C]. The deep side's channels are (row, column, C), or (C, row, column). */
uint32_t lower_space_to_depth(struct lower *l, uint32_t x, int32_t block);
uint32_t lower_depth_to_space(struct lower *l, uint32_t x, int32_t block, bool channels_first);

/*
 * Pad spatial dimension @d, whose stride and dilation are set, so that the output is the input
 * over the stride, rounded up. The odd element goes at the end unless @extra_before.
 */
void lower_same_padding(struct lower *l, struct nna_window *window, int32_t d, int32_t input,
			int32_t kernel, bool extra_before);

#endif
