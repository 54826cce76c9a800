/* SPDX-License-Identifier: MIT */
/*
 * The shape rules, and the checks that they share. They are all that stands between an untrusted
 * model and the kernels. Each returns false with the reason in nna_error(), so they chain with &&.
 */
#ifndef NNACCEL_GRAPH_SHAPE_H
#define NNACCEL_GRAPH_SHAPE_H

#include "base.h"
#include "graph/ops.h"

#define need(condition, ...) ((condition) || (nna_set_error(__VA_ARGS__), false))

/* What a tensor's elements stand for. Checks take a mask of these. */
enum number_class {
	FLOAT = 1 << 0,
	QUANTIZED = 1 << 1,
	PER_CHANNEL = 1 << 2,
	INTEGER = 1 << 3,
	BOOLEAN = 1 << 4,
	REAL = FLOAT | QUANTIZED,
	NUMERIC = REAL | INTEGER,
	PER_TENSOR = NUMERIC | BOOLEAN,
	ANY_CLASS = PER_TENSOR | PER_CHANNEL,
};

/* A layer whose arity is right. @wanted is NULL, or holds valid types. */
struct infer {
	const struct nna_network *network;
	struct nna_layer *layer;
	struct nna_params *params;
	const struct nna_tensor_desc *wanted;
	struct nna_tensor_desc *outputs;
	struct nna_tensor_desc spare; /* stands in for outputs that the layer leaves out */
};

enum number_class class_of(const struct nna_tensor_desc *desc);
/* NULL if the input is absent. */
const struct nna_tensor_desc *input_desc(const struct infer *c, uint32_t index);
/* Start an output as a scalar, encoded as the caller wants or else as @usual is. */
struct nna_tensor_desc *start_output(struct infer *c, uint32_t index,
				     const struct nna_tensor_desc *usual);
struct nna_tensor_desc *start_plain_output(struct infer *c, uint32_t index, enum nna_type usual);
/* The first output, with the shape and the usual encoding of @x. */
struct nna_tensor_desc *output_like(struct infer *c, const struct nna_tensor_desc *x);
bool add_dim(struct nna_tensor_desc *desc, int64_t size);
bool add_dims(struct nna_tensor_desc *desc, const int32_t *sizes, int32_t count);
/* Widen @shape's dimensions to take in @sizes, as NumPy broadcasts. */
bool broadcast_dims(struct nna_tensor_desc *shape, const int32_t *sizes, int32_t count);

/* These pass an absent operand. */
bool check_class(const char *what, const struct nna_tensor_desc *desc, unsigned int classes);
bool check_shape(const char *what, const struct nna_tensor_desc *desc, const int32_t *shape,
		 int32_t rank);
#define check_dims(what, desc, ...)                         \
	check_shape(what, desc, (int32_t[]){ __VA_ARGS__ }, \
		    (int32_t)(sizeof((int32_t[]){ __VA_ARGS__ }) / sizeof(int32_t)))
/* Real if @like is, else of its type. */
bool check_alike(const char *what, const struct nna_tensor_desc *desc,
		 const struct nna_tensor_desc *like);
/* Real, and if quantized per channel then along @axis. */
bool check_weights(const char *what, const struct nna_tensor_desc *desc, int32_t axis);

bool check_encoding(const char *what, const struct nna_tensor_desc *desc,
		    const struct nna_tensor_desc *like);
bool check_index_output(const struct nna_tensor_desc *desc);
bool check_rank(const char *what, const struct nna_tensor_desc *desc, int32_t low, int32_t high);
bool check_range(const char *what, int64_t value, int64_t low, int64_t high);
/* Refuses NaN. */
bool check_float(const char *what, float value, float low, float high);
bool check_activation(const struct nna_unary_params *unary);

/* These also make the parameter plain. */
bool check_axis(int32_t *axis, int32_t rank);
bool check_flag(uint32_t *flag);
bool check_dynamic(enum nna_dynamic_quant *dynamic, const struct nna_tensor_desc *x,
		   const struct nna_tensor_desc *w);

typedef bool shape_rule(struct infer *c);

shape_rule shape_conv, shape_transposed_conv, shape_fully_connected, shape_matmul, shape_pool,
	shape_resize;
shape_rule shape_unary, shape_binary, shape_select, shape_cast, shape_convert, shape_reduce,
	shape_arg, shape_top_k, shape_cumsum, shape_softmax, shape_norm, shape_lrn, shape_rfft;
shape_rule shape_reshape, shape_copy, shape_concat, shape_pad, shape_gather, shape_scatter;
shape_rule shape_lstm, shape_gru;
shape_rule shape_roi_align, shape_nms, shape_detection;
shape_rule shape_precompiled;

#endif
