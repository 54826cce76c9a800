/* SPDX-License-Identifier: MIT */
/*
 * What the compiler's passes hand to each other, in their order:
 *
 *   lower      layers become operations of the NPU on boxes of tensors
 *   simplify   copies become views, and tables move into the operation before them
 *   schedule   operations form jobs, and cascades that run in stripes of rows
 *   place      tensors and weights get the SRAM or the scratch memory
 *   blocks     each operation gets a block shape, which also orders its weights
 *   emit       registers, waits and block dependencies
 */
#ifndef NNACCEL_ETHOSU_PLAN_H
#define NNACCEL_ETHOSU_PLAN_H

#include "backend/ethosu/compiler.h"
#include "base.h"

/* How many bytes of the SRAM's traffic one byte of the DRAM's is worth. */
#define U65_DRAM_COST 8
/* Of a scale; past it, LiteRT takes the scale as 0. */
#define U65_MAX_SHIFT 62

enum u65_axis {
	U65_Y,
	U65_X,
	U65_C,
	U65_AXES,
};

enum u65_operand {
	U65_IFM,
	U65_IFM2,
	U65_OFM,
	U65_OPERANDS,
};

enum u65_region_index {
	U65_REGION_CONSTANTS,
	U65_REGION_SCRATCH,
	U65_REGION_SRAM = ETHOSU_SRAM_REGION,
	U65_REGION_FIRST_PORT,
};

/* A feature map: a box of bytes in a tensor, with its channels side by side. */
struct u65_map {
	uint32_t tensor; /* the index of a value, or NNA_NONE */
	int64_t offset;
	int32_t size[U65_AXES];
	int64_t stride[U65_C];
	bool is_signed;
	int32_t zero;
};

struct u65_window {
	int32_t size, stride, dilation, before;
};

/* multiplier / 2^shift */
struct u65_scale {
	uint32_t multiplier, shift;
};

struct u65_filter {
	const struct nna_layer *layer; /* has the weights; without one, each channel has @taps */
	int32_t first_channel;
	int32_t spread[U65_C]; /* dilation beyond the hardware's, done with zeros */
	int16_t taps[2][2];    /* repeated over a larger window */
};

/* Bytes that live from one step of the schedule to another. */
struct u65_buffer {
	enum u65_memory memory;
	size_t offset, size;
	uint32_t first, last;
};

struct u65_op {
	enum ethosu_command code;
	uint32_t mode; /* the command's parameter */
	uint32_t layer;
	struct u65_map map[U65_OPERANDS];
	struct u65_window window[U65_C];
	struct u65_filter filter;
	bool only_moves; /* a copy of bytes */
	bool scaled;	 /* by @scale, and not per channel or by the count of a padded window */
	struct u65_scale scale, operand_scale[2];
	enum ethosu_scale_mode scale_mode;
	enum ethosu_rounding rounding;
	bool reversed, has_scalar, has_table;
	int32_t scalar, min, max;
	uint8_t table[ETHOSU_LUT_SLOT_BYTES]; /* from the lowest value up */
	const void *stream; /* if not NULL, Vela's commands take its place, in a job of their own */
	size_t stream_bytes;

	uint32_t job, step; /* the operations of one step form a cascade */
	int32_t stripe;	    /* the most rows that one command writes */
	bool keep_output;   /* the schedule counts on the SRAM for it */

	int32_t block[U65_AXES];
	size_t records, record_bytes; /* in the constants; the weights follow */
	struct u65_buffer staged;     /* records and weights, if the SRAM has them */
	size_t table_offset;
	int32_t rows_done;
};

struct u65_tensor {
	struct u65_buffer buffer;
	uint32_t port;
	uint32_t first_op, last_op, readers, writers;
	bool reshaped; /* not every operation sees all of it, in one shape */
	int32_t ring;  /* if not 0, only this many rows are kept */
};

struct u65_plan {
	const struct nna_network *net;
	size_t sram_bytes;
	struct u65_op *ops;
	uint32_t op_count;
	struct u65_tensor *tensors; /* one per value, then u65_arena() */
	uint32_t tensor_count;
	struct u65_program *program;
};

/* Banks of the SHRAM. */
struct u65_shram {
	int32_t ifm2_start, input_end, accumulator_start;
};

/* The tensor in which precompiled layers work. */
static inline uint32_t u65_arena(const struct nna_network *net)
{
	return net->value_count;
}

/* Where the cache of such a layer lies in it, if the SRAM is too small. */
static inline size_t u65_cache_offset(const struct nna_precompiled_params *params)
{
	return roundup((size_t)params->arena_bytes, ETHOSU_ALIGN);
}

static inline int32_t u65_span(const struct u65_window *window)
{
	return (window->size - 1) * window->dilation + 1;
}

/* One past the last input that the outputs before @end read, in the padding or not. */
static inline int32_t u65_reach(const struct u65_window *window, int32_t end)
{
	return (end - 1) * window->stride + u65_span(window) - window->before;
}

static inline int64_t u65_volume(const int32_t *size)
{
	return (int64_t)size[U65_Y] * size[U65_X] * size[U65_C];
}

static inline bool u65_has_weights(const struct u65_op *op)
{
	return op->code == ETHOSU_OP_CONV || op->code == ETHOSU_OP_DEPTHWISE;
}

static inline bool u65_is_inner(const struct u65_tensor *tensor)
{
	return tensor->buffer.memory == U65_SCRATCH || tensor->buffer.memory == U65_SRAM;
}

/* Room for @size more bytes, or NULL. The caller then adds what it wrote to the size. */
uint8_t *u65_reserve(struct u65_bytes *bytes, size_t size);
void u65_append(struct u65_bytes *bytes, const void *data, size_t size);

/* Append the layer's operations, as struct u65_op, or say why the NPU cannot run it. */
enum nna_status u65_lower(const struct nna_network *net, const struct nna_layer *layer,
			  uint32_t flags, struct u65_bytes *ops);
void u65_simplify(struct u65_plan *plan);
enum nna_status u65_schedule(struct u65_plan *plan);
enum nna_status u65_place(struct u65_plan *plan);
enum nna_status u65_emit(struct u65_plan *plan);

bool u65_part_kernel(const struct u65_op *op);
/* The channels of a convolution's input that the NPU takes at a time. */
int32_t u65_input_block_depth(const struct u65_op *op);
bool u65_fit_shram(const struct u65_op *op, const int32_t *block, int32_t rows,
		   struct u65_shram *shram);
void u65_choose_block(const struct u65_plan *plan, struct u65_op *op);
/* How often the operation reads its weights: once per block of pixels. */
int64_t u65_weight_passes(const struct u65_op *op);

struct u65_scale u65_scale_of(double real);
/* About what u65_encode_filter() will append. */
size_t u65_filter_estimate(const struct u65_op *op);
enum nna_status u65_encode_filter(struct u65_plan *plan, struct u65_op *op);
/* Append the compressed form of @count weights, each as its magnitude * 2 + its sign. */
enum nna_status u65_compress(const uint16_t *weights, size_t count, struct u65_bytes *out);

#endif
