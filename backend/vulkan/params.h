/* SPDX-License-Identifier: MIT */
/*
 * What a dispatch tells its shader. params.awk restates this file in GLSL, so keep to its plain
 * form. A shader reads the fields that it needs and the others stay 0.
 */
#ifndef VULKAN_PARAMS_H
#define VULKAN_PARAMS_H

#include <stdint.h>

/* How elements are stored. The one-byte types come last. */
enum storage {
	TYPE_F32,
	TYPE_I32,
	TYPE_F16,
	TYPE_I8,
	TYPE_U8,
};

enum family {
	MAP_MOVE,
	MAP_PAD,
	MAP_TABLE,
	MAP_UNARY,
	MAP_BINARY,
	MAP_FIXED_ADD,
	MAP_SELECT,
	WINDOW_CONV,
	WINDOW_POOL,
	ROWS_REDUCE,
	ROWS_ARG,
	ROWS_SOFTMAX,
	ROWS_NORM,
};

/* These shape the code, so they are always specialization constants, in capitals. */
struct choices {
	int32_t threads;
	int32_t baked; /* the sizes are constants too */
	int32_t x_type, w_type, z_type, y_type;
	int32_t family, kind;	     /* the kind is from ops.h */
	int32_t vector;		     /* rows of y are whole, aligned quads */
	int32_t x_run, w_run, z_run; /* elements that one access may read */

	/* The epilogue, in order. Bounds have bit 0 for a lower and bit 1 for an upper one. */
	int32_t biased, bounds;
	int32_t activation; /* NNA_UNARY_COUNT for none */
	int32_t residual, residual_bounds;

	int32_t fragment_m, fragment_n, fragment_k;
	int32_t workers_m, workers_n, workers_k;
	int32_t tile_m, tile_n;
	int32_t chunks;	  /* of each row, in shared memory at a time */
	int32_t stages;	  /* shared buffers that take turns */
	int32_t prefetch; /* blocks on their way in registers */
	int32_t windowed, padded, transposed;
	int32_t row_sums; /* 8-bit weights have a zero point */

	int32_t run;   /* pixels per thread */
	int32_t lanes; /* threads per row */

	int32_t kernel, stride, patch_h, patch_w;
	int32_t folded;
	int32_t joined;		 /* channels of z that follow those of x */
	int32_t expand, project; /* fragments across the input and the output channels */
	int32_t expand_bounds, expand_activation, filter_bounds, filter_activation;
};

/*
 * These are p.name. They come from a uniform buffer unless they are baked, which makes better
 * code but needs a pipeline for each shape. Strides and offsets count elements.
 */
struct sizes {
	int32_t groups, grid_width;
	int32_t items; /* threads that have work */
	int32_t rows, columns, depth, channels;

	/* Images, as depth, height, width. */
	int32_t source[3], target[3], kernel[3], stride[3], dilation[3], before[3];
	int32_t counted_before[3], counted[3]; /* the box that an average counts */

	int32_t outer_batches, inner_batches, x_batch[2], w_batch[2], y_batch, batch_quads;
	int32_t period[3], strip; /* see conv.comp */
	int32_t x_offset, w_offset, y_offset;
	int32_t x_image, x_pixel[3], x_channel;
	int32_t w_column, w_channel, w_depth, y_row;
	int32_t channels_at; /* the chunk of w where biases and scales start */

	/* A strided walk, fastest dimension first. */
	int32_t rank, shape[8], x_strides[8], w_strides[8], z_strides[8], y_strides[8];
	int32_t pad_before[8], pad_source[8], fill;

	float low, high, alpha, beta, residual_low, residual_high;
	float expand_low, expand_high, filter_low, filter_high;
	int32_t flag; /* softmax: the logarithm; arg: the last index */

	/* As in quant.h, so bytes count from 0 to 255 whatever their type. */
	float x_scale, w_scale, y_inverse;
	int32_t x_zero, w_zero, y_zero, y_min, y_max;
	int32_t add_a, add_b, add_bias, add_shift, add_zero, add_min, add_max;
};

#endif
