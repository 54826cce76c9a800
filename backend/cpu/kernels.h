/* SPDX-License-Identifier: MIT */
/*
 * The inner loops, of which each instruction set has its own build. They check nothing.
 *
 * Counts are of elements; pitches, offsets and steps are in bytes. A pair of entries is indexed
 * by "q8": float first, then 8-bit. 8-bit activations are in the set's native signedness, while
 * zero points and bounds are always given as for unsigned bytes.
 */
#ifndef NNACCEL_CPU_KERNELS_H
#define NNACCEL_CPU_KERNELS_H

#include <nnaccel/ops.h>

#include "backend/quant.h"
#include "backend/ref/fixed.h"
#include "backend/ref/resize.h"
#include "base.h"

#define MAX_VECTOR_BYTES 64
#define MAX_PANEL_VECTORS 4

struct byte_range {
	int16_t zero;
	uint8_t min, max;
	bool clamps; /* false for the whole range */
	bool exact; /* a product's scales are the reference's mantissas, and its shifts follow them */
};

/**
 * struct gemm_rows - the left factor, which may be the windows of an image
 * @data: the first row
 * @count: rows
 * @pitch: from one row to the next
 * @width: after this many rows, @skip is added too
 * @skip: from the end of one line of the image to the start of the next
 * @segments: a row is made of runs at these offsets from its start
 * @segment_count: at least one
 * @skipped: segments of the weights that come before the first of these
 * @depth: bytes in each run. Up to three more are read, and meet weights of 0.
 */
struct gemm_rows {
	const char *data;
	size_t count, pitch, width;
	ptrdiff_t skip;
	const uint32_t *segments;
	size_t segment_count, skipped, depth;
};

/**
 * struct gemm - rows times one panel of weights, a few vectors wide
 * @rows: the left factor
 * @header: the panel's bias; for 8 bits then what each column adds per unit of
 *          @row_sums, if there are any, and then its scales
 * @weights: for each four bytes of a row, the panel's vectors
 * @out: the result
 * @out_pitch: between its rows
 * @columns: how many of the panel's to store; the last vector has at least one
 * @addend: float: added to the result, or NULL
 * @addend_pitch: between its rows
 * @min: float: the lower bound
 * @max: float: the upper bound
 * @row_sums: 8 bits: for weights with a zero point, else NULL
 * @range: 8 bits: of the result
 * @raw: 8 bits: store the int32 sums instead
 */
struct gemm {
	struct gemm_rows rows;
	const char *header, *weights;
	char *out;
	size_t out_pitch, columns;
	const char *addend;
	size_t addend_pitch;
	float min, max;
	const int32_t *row_sums;
	struct byte_range range;
	bool raw;
};

struct gemm_kernels {
	void (*multiply[2][MAX_PANEL_VECTORS])(const struct gemm *g);
	/* Optional: for a last vector that is at most half used, with its steps packed in pairs. */
	void (*multiply_half[2][MAX_PANEL_VECTORS])(const struct gemm *g);
	size_t most_vectors[2], macs_per_cycle[2];
	/* All 8-bit steps are in pairs: two of a segment as eight bytes per column, in order. */
	bool pairs_steps;
	/* Writes the count rounded up to four. */
	void (*sum_rows)(int32_t *sums, const struct gemm_rows *rows);
	/* Makes them signed by an exclusive or with @flip, and returns their sum. */
	int32_t (*copy_weights)(int8_t *to, const uint8_t *from, size_t count, uint8_t flip);
};

/* How many of a window's rows a kernel takes at a time. */
#define DEPTHWISE_GROUP_ROWS(q8, width) ((q8) ? ((width) == 3 ? 3 : 4) : MAX(width, 1))

/**
 * struct depthwise - some lines of output, for one vector of channels
 * @rows: per line, group, row and part: the start of an input row
 * @out: per line and part: the start of an output row
 * @lines: how many
 * @rows_per_line: entries of @rows
 * @groups: of rows, in a window; all of them again for each plane
 * @planes: 8 bits: sets of weights that add up to the true ones
 * @header: the bias, as four vectors for 8 bits; then for those the scales
 * @weights: per group and column of the window: a vector per row, or four vectors of quads
 * @offset: of the channels in an input row
 * @pitch: between input columns
 * @input_width: columns outside 0 to this are padding
 * @first_x: the column where the first window starts
 * @outputs: in a line
 * @out_offset: of the channels in an output row
 * @out_pitch: between outputs
 * @bytes: of the channels, for a kernel with parts
 * @width: of the window, for the kernel that takes any
 * @stride: likewise
 * @dilation: likewise
 * @min: float: the lower bound
 * @max: float: the upper bound
 * @input_zero: 8 bits: what padding holds
 * @range: 8 bits: of the result
 */
struct depthwise {
	const char *const *rows;
	char *const *out;
	size_t lines, rows_per_line, groups, planes;
	const char *header, *weights;
	size_t offset, pitch, input_width;
	ptrdiff_t first_x;
	size_t outputs, out_offset, out_pitch, bytes;
	size_t width;
	ptrdiff_t stride, dilation;
	float min, max;
	int16_t input_zero;
	struct byte_range range;
};

/*
 * A width and stride of 0 take any window. With 0 parts the channels fill a vector; otherwise
 * they are fewer, and that many output rows share one.
 */
#define MOST_PARTS(vector_bytes) ((vector_bytes) == 64 ? 4 : 2)

struct depthwise_variant {
	int width, stride, parts;
	void (*run[2])(const struct depthwise *d);
};

struct depthwise_kernels {
	const struct depthwise_variant *variants;
	size_t count;
};

/* How a tensor's elements stand for floats. Here @zero is as stored; the bounds are less it. */
struct coding {
	enum nna_type type;
	float scale, inverse;
	int32_t zero;
	float low, high;
};

/* For each channel n: (sum - zero * weight_sums[n]) * scale * scales[n] + bias[n], bounded. */
struct sum_coding {
	const int32_t *weight_sums;
	const float *scales, *bias;
	int32_t zero;
	float scale, min, max;
};

struct convert_kernels {
	/* From any type but int64, and to any but int32 and int64. */
	void (*to_float)(float *to, const void *from, size_t count, const struct coding *coding);
	void (*from_float)(void *to, const float *from, size_t count, const struct coding *coding);
	/* Stored integers; narrowing wraps around. */
	void (*to_int)(int64_t *to, const void *from, size_t count, enum nna_type type);
	void (*from_int)(void *to, const int64_t *from, size_t count, enum nna_type type);
	/* Towards zero, saturating at the range of @type. */
	void (*truncate)(int64_t *to, const float *from, size_t count, enum nna_type type);
	/* With no table, turns signed bytes to unsigned ones and back. */
	void (*look_up)(uint8_t *to, const uint8_t *from, size_t count, const uint8_t *table);
	/* Whole numbers of steps for a dynamic range; fills in the coding's scale and zero. */
	void (*to_steps)(float *to, const float *from, size_t count, enum nna_dynamic_quant kind,
			 struct coding *coding);
	void (*from_sums)(float *to, const int32_t *sums, size_t count,
			  const struct sum_coding *coding);
};

/* The reference's addition: both sides move up by EXACT_ADD_HEADROOM bits, to a common scale. */
#define EXACT_ADD_HEADROOM 20

struct exact_add {
	int32_t zero[2], b_sign;
	struct multiplier in[2], out;
};

/* An operand that @repeats is one vector of equal elements. */
struct operand {
	const void *data;
	bool repeats;
};

struct map_kernels {
	void (*unary[NNA_UNARY_COUNT])(float *to, const float *from, size_t count, float alpha,
				       float beta);
	/* A comparison gives 1 or 0. */
	void (*binary[NNA_BINARY_COUNT])(float *to, struct operand a, struct operand b,
					 size_t count, float min, float max);
	void (*integer[NNA_BINARY_COUNT])(int64_t *to, const int64_t *a, const int64_t *b,
					  size_t count);
	/* With the constants of quant_add(). */
	void (*add_bytes)(void *to, struct operand a, struct operand b, size_t count,
			  const struct quant_add *add, struct byte_range range);
	void (*add_bytes_exactly)(void *to, struct operand a, struct operand b, size_t count,
				  const struct exact_add *add, struct byte_range range);
	void (*select)(void *to, const uint8_t *condition, const void *a, const void *b,
		       size_t count, size_t size);
	/* A weighted sum, never fused. @to may be @a. */
	void (*blend)(float *to, const float *a, float a_weight, const float *b, float b_weight,
		      size_t count);
	/* That of two neighbours, for each pixel of a row. May read and write a vector past the end. */
	void (*blend_pixels)(float *to, const float *from, const struct resize_tap *taps,
			     size_t pixels, size_t channels);
};

enum fold_kind {
	FOLD_SUM,
	FOLD_MIN,
	FOLD_MAX,
	FOLD_MAX_NUMBER, /* passes over NaN */
	FOLD_PRODUCT,
	FOLD_ROOT_SQUARES,
	FOLD_COUNT,
};

/**
 * struct fold - boxes of pixels, each folded into one pixel
 * @in: the first box
 * @counts: its size, outermost first
 * @strides: and its steps
 * @boxes: how many
 * @box_step: from one to the next
 * @channels: of a pixel
 * @out: the first result
 * @out_pitch: between results
 * @scale: multiplies a sum
 * @min: float: the lower bound
 * @max: float: the upper bound
 * @input_zero: 8 bits: of the input
 * @range: 8 bits: of the result
 */
struct fold {
	const char *in;
	size_t counts[3], strides[3], boxes, box_step, channels;
	char *out;
	size_t out_pitch;
	float scale, min, max;
	int16_t input_zero;
	struct byte_range range;
};

struct reduce_kernels {
	/* For 8 bits up to FOLD_MAX_NUMBER. */
	void (*fold[2][FOLD_COUNT])(const struct fold *f);
	float (*fold_row[FOLD_COUNT])(const float *row, size_t count);
	/* For each of @columns, the row of its extreme. */
	void (*arg)(int32_t *to, const float *from, size_t rows, size_t columns, size_t pitch,
		    const struct nna_arg_params *params);
	int32_t (*arg_row)(const float *row, size_t count, const struct nna_arg_params *params);
	void (*softmax)(float *to, const float *from, size_t rows, size_t count,
			const struct nna_softmax_params *params);
	/* @scale and @bias may be NULL. */
	void (*norm)(float *to, const float *from, size_t count, const float *scale,
		     const float *bias, const struct nna_norm_params *params);
};

/* to[row * to_pitch + column * size] = from[row * row_step + column * column_step] */
struct plane {
	char *to;
	const char *from;
	size_t rows, columns, size, to_pitch;
	ptrdiff_t row_step, column_step;
};

struct move_kernels {
	void (*copy)(const struct plane *plane);
};

#define WINOGRAD_POINTS 36

/**
 * struct winograd - one tile, between pixels and points
 * @pixels: its top left one, which may lie in the padding
 * @pitch: between pixels
 * @row_pitch: between rows
 * @rows: a bit for each of its rows that lies in the image
 * @columns: likewise
 * @channels: how many; the points have room for whole vectors
 * @points: the first
 * @point_step: from one to the next
 * @addend: added to the output, or NULL
 * @addend_pitch: between its pixels
 * @addend_row_pitch: between its rows
 * @min: the output's lower bound
 * @max: its upper bound
 */
struct winograd {
	char *pixels;
	size_t pitch, row_pitch;
	unsigned int rows, columns;
	size_t channels;
	char *points;
	size_t point_step;
	const char *addend;
	size_t addend_pitch, addend_row_pitch;
	float min, max;
};

struct winograd_kernels {
	void (*input)(const struct winograd *tile);
	void (*output)(const struct winograd *tile);
	void (*weights)(char *points, size_t point_step, const char *taps, size_t tap_step,
			size_t bytes);
};

#define MOST_CELL_BITS 6
#define MOST_LSTM_SHIFT 13

/**
 * struct integer_lstm - one step of one batch row.
 * @cells: how many
 * @offsets: of each gate in the sums
 * @coupled: there is no input gate
 * @x_scales: from each gate's sums to Q3
 * @h_scales: likewise
 * @to_hidden: from Q30 to steps of h
 * @cell_bits: before the point in c
 * @cell_low: its lower bound
 * @cell_high: its upper bound
 * @hidden_zero: h's zero point
 * @x_sums: the input's share of the gates
 * @h_sums: the state's
 * @c: updated
 * @h: written
 */
struct integer_lstm {
	size_t cells, offsets[NNA_GATE_COUNT];
	bool coupled;
	struct multiplier x_scales[NNA_GATE_COUNT], h_scales[NNA_GATE_COUNT], to_hidden;
	int32_t cell_bits, cell_low, cell_high, hidden_zero;
	const int32_t *x_sums, *h_sums;
	int32_t *c;
	char *h;
};

struct cpu_isa {
	const char *name;
	size_t vector_bytes;
	bool signed_bytes;
	bool quads_k_major; /* a vector of weights holds the first byte of each lane first */
	const struct gemm_kernels *gemm;
	const struct depthwise_kernels *depthwise;
	const struct convert_kernels *convert;
	const struct map_kernels *map;
	const struct reduce_kernels *reduce;
	const struct move_kernels *move;
	const struct winograd_kernels *winograd;
	void (*integer_lstm_step)(const struct integer_lstm *lstm);
};

/* The best that this processor has, unless NNACCEL_CPU_ISA names another. */
enum nna_status cpu_pick_isa(const struct cpu_isa **isa);

#endif
