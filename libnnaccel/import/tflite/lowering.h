/* SPDX-License-Identifier: MIT */
/* What the table of operators and the lowerings in it share. */
#ifndef NNACCEL_TFLITE_LOWERING_H
#define NNACCEL_TFLITE_LOWERING_H

#include "operator.h"

/* Returns output 0 and sets any others. @kind tells apart the operators that share a lowering. */
typedef uint32_t tflite_lowering(struct lower *l, struct tflite_operator *op, int kind);

enum conv_kind {
	CONV_PLAIN,
	CONV_DEPTHWISE,
	CONV_3D,
};

/* Added to a binary kind. */
#define BINARY_SWAPPED 0x100 /* the operands change places */
#define BINARY_STORED 0x200  /* it works on the stored numbers, whatever their scales */

enum complex_kind {
	COMPLEX_REAL,
	COMPLEX_IMAGINARY,
	COMPLEX_ABS,
};

/* lower_image.c */
tflite_lowering tflite_conv, tflite_transpose_conv, tflite_transpose_conv_bias,
	tflite_fully_connected, tflite_batch_matmul, tflite_pool, tflite_argmax_pool, tflite_unpool,
	tflite_resize;

/* lower_math.c */
tflite_lowering tflite_unary, tflite_relu, tflite_binary, tflite_add_n, tflite_select, tflite_cast,
	tflite_convert, tflite_fake_quant, tflite_reduce, tflite_arg, tflite_top_k, tflite_cumsum,
	tflite_softmax, tflite_l2_norm, tflite_lrn, tflite_rfft, tflite_complex;

/* lower_layout.c */
tflite_lowering tflite_identity, tflite_reshape, tflite_squeeze, tflite_expand_dims,
	tflite_transpose, tflite_concat, tflite_pack, tflite_unpack, tflite_split, tflite_split_v,
	tflite_slice, tflite_strided_slice, tflite_pad, tflite_tile, tflite_reverse,
	tflite_broadcast, tflite_space_to_depth, tflite_depth_to_space, tflite_space_to_batch,
	tflite_batch_to_space;

/* lower_index.c */
tflite_lowering tflite_shape, tflite_rank, tflite_broadcast_args, tflite_zeros_like, tflite_range,
	tflite_one_hot, tflite_gather, tflite_embedding, tflite_scatter_nd, tflite_sparse_to_dense,
	tflite_segment_sum, tflite_update_slice, tflite_reverse_sequence, tflite_diagonal;

/* lower_recurrent.c */
tflite_lowering tflite_lstm, tflite_bidirectional_lstm, tflite_rnn, tflite_svdf;

/* lower_detection.c */
tflite_lowering tflite_nms, tflite_detection;

static inline uint32_t tflite_input(const struct tflite_operator *op, uint32_t index)
{
	return index < op->input_count ? op->inputs[index] : NNA_NONE;
}

/* An input's description, which must have @rank dimensions. */
struct nna_tensor_desc tflite_ranked(struct lower *l, uint32_t value, int32_t rank,
				     const char *what);
/* A constant of exactly @count integers. They are 0 after a failure. */
void tflite_read_list(struct lower *l, uint32_t value, const char *what, int64_t *numbers,
		      int32_t count);
bool tflite_has_outputs(struct lower *l, const struct tflite_operator *op, int64_t count);

/* The stored numbers of @x, with no quantization. */
uint32_t tflite_stored(struct lower *l, uint32_t x);
/* 0, 1, ... @count - 1 */
uint32_t tflite_iota(struct lower *l, int64_t count, enum nna_type type);

/* A fused activation as a bound, and as a function for a recurrent cell. */
struct nna_clamp tflite_clamp(struct lower *l, int32_t activation);
struct nna_unary_params tflite_activation(struct lower *l, int32_t activation);

/* How float @x meets 8-bit weights; the old unsigned form of them becomes int8 in place. */
enum nna_dynamic_quant tflite_dynamic(struct lower *l, uint32_t x, uint32_t *weights,
				      bool asymmetric);

#endif
