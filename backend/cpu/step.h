/* SPDX-License-Identifier: MIT */
/*
 * What an operator sees of the CPU backend. A partition's layers become steps over tensors:
 *
 *   emit       the cheapest implementation that supports a layer; else a rewrite into simpler
 *              steps; else the reference loops
 *   storage    moves become views, where all who touch the tensors allow it
 *   create     each step states its window, its border and its needs
 *   schedule   steps join depth-first chains, and windows are cut into chunks for threads
 *   pack       each step fills its share of the weight memory
 *
 * A tensor is taken as pixels of channels: its last dimension, and all the others flattened.
 */
#ifndef NNACCEL_CPU_STEP_H
#define NNACCEL_CPU_STEP_H

#include <string.h>

#include <nnaccel/backend.h>

#include "backend/cpu/kernels.h"
#include "graph/heap.h"

/* Operators that only rewrites produce. */
enum {
	CPU_OP_MOVE = NNA_OP_COUNT, /* the same bytes elsewhere */
	CPU_OP_FLIP,		    /* the same values in the other signedness */
	CPU_OP_DYNAMIC_STEPS,	    /* x -> bytes, (scale, zero) per row; or -> rounded floats */
	CPU_OP_DYNAMIC_SCALE,	    /* int32 sums, weights, bias?, (scale, zero) -> floats */
	CPU_OP_ROUND_SUMS,	    /* int32 sums -> bytes, as the reference rounds a dense layer */
	CPU_OP_RECUR,		    /* the sequential part of an LSTM or a GRU */
	CPU_OP_COUNT,
};

/**
 * struct cpu_tensor - a value, or a box within one
 * @desc: as stored
 * @data: of a constant
 * @pitch: bytes from one pixel to the next
 * @stated: the description that the layer gave. Kernels want quantized bytes in the instruction
 *          set's signedness, so such a tensor may be stored as its @twin instead.
 * @twin: the same values in the other signedness, if they were ever asked for
 * @parent: the tensor that this one lies in, or NULL
 * @offset: within @parent; once storage is settled, from the base
 * @base: index of the allocation in &cpu_task.bases
 * @port: of the workload, or NNA_NONE
 * @owned: @data was computed here
 * @ready: an earlier step, or the caller, has written it
 * @rigid: something needs its pixels packed
 * @readers: steps that read it
 * @writer: the last step that writes it
 */
struct cpu_tensor {
	struct cpu_tensor *next;
	struct nna_tensor_desc desc;
	const void *data;
	size_t pitch;
	const struct nna_tensor_desc *stated;
	struct cpu_tensor *twin, *parent;
	size_t offset;
	uint32_t base, port;
	bool owned, ready, rigid;
	uint32_t readers;
	struct cpu_step *writer;
};

/* A sliding window, as depth, height and width. Dimensions that the layer lacks are 1. */
struct cpu_geometry {
	ptrdiff_t batch;
	ptrdiff_t in[3], out[3], size[3], stride[3], dilation[3], before[3], after[3];
};

/* What a range of a step's window reads of its inputs. */
enum cpu_border {
	CPU_READS_ANYWHERE,
	CPU_READS_SAME_PIXELS, /* of every input that has the output's pixels */
	CPU_READS_ROWS,	       /* of input 0, as the geometry says */
};

/**
 * struct cpu_window - the work of a step, which may be cut up in both directions
 * @count: units along the first
 * @granule: ranges of those start and end at multiples of this
 * @columns: units along the second
 * @of_pixels: the units are the pixels of output 0, so the step can feed a chain
 * @border: what a range reads
 */
struct cpu_window {
	size_t count, granule, columns;
	bool of_pixels;
	enum cpu_border border;
};

/**
 * struct cpu_task - one piece of a step's window, on one thread
 * @isa: the kernels
 * @begin: with @end, the range of units
 * @first_column: with @end_column, the range of columns
 * @scratch: the step's, aligned to a cache line
 * @bases: see cpu_data()
 * @row_pitches: see cpu_row_pitch()
 */
struct cpu_task {
	const struct cpu_isa *isa;
	size_t begin, end, first_column, end_column;
	char *scratch;
	char **bases;
	const size_t *row_pitches;
};

/**
 * struct cpu_step - an operator on tensors
 * @op: an &enum nna_op, or a CPU_OP_*
 * @layer: the partition's layer that it is part of
 * @ordered_sums: as &cpu_build.ordered_sums was when it was emitted
 * @in: NULL for an absent input. An implementation sets to NULL what it has packed.
 * @priv: the implementation's, like all that follows; a rewrite may pass a plan in it
 * @geometry: with CPU_READS_ROWS
 * @cycles: an estimate for the whole window
 * @scratch_bytes: for each thread
 * @weight_bytes: to be given as @weights
 * @takes_rows: input 0 may have a gap after each image row; see cpu_row_pitch()
 */
struct cpu_step {
	struct cpu_step *next;
	unsigned int op;
	struct nna_params params;
	uint32_t layer, input_count, output_count;
	bool ordered_sums;
	struct cpu_tensor **in, **out;
	const struct cpu_impl *impl;

	void *priv;
	struct cpu_window window;
	const struct cpu_geometry *geometry;
	double cycles;
	size_t scratch_bytes, weight_bytes;
	char *weights;
	bool takes_rows;
};

/* A workload under construction. The first error sticks, and from then on nothing is emitted. */
struct cpu_build {
	const struct cpu_isa *isa;
	bool exact, frugal;
	bool ordered_sums; /* float products must add their terms in order */
	struct heap *heap;
	struct cpu_step *steps, **last_step;
	struct cpu_tensor *tensors, spare;
	uint32_t layer;
	enum nna_status status;
};

enum cpu_flags {
	CPU_EXACT = 1 << 0,	   /* integer results have the reference's bits */
	CPU_TAKES_PITCH = 1 << 1,  /* operands' pixels need not be packed */
	CPU_ANY_SIGN = 1 << 2,	   /* bytes need not be in the native signedness */
	CPU_STATED_SIGN = 1 << 3,  /* they must be as the layer states them */
	CPU_TAKES_ADDEND = 1 << 4, /* it can add input CPU_ADDEND to its result */
	CPU_PORTABLE = 1 << 5,	   /* it uses no kernel of an instruction set */
};

/**
 * struct cpu_impl - one way to run an operator
 * @name: for reports
 * @flags: from &enum cpu_flags
 * @supports: whether it can run the step
 * @estimate: cycles; by default, a rate for streaming the operands
 * @create: fill in the step; by default, the window is the output's pixels
 * @pack: optional; fill the weights
 * @run: do a piece of the window
 */
struct cpu_impl {
	const char *name;
	unsigned int flags;
	bool (*supports)(const struct cpu_build *b, const struct cpu_step *step);
	double (*estimate)(const struct cpu_build *b, const struct cpu_step *step);
	enum nna_status (*create)(struct cpu_build *b, struct cpu_step *step);
	enum nna_status (*pack)(const struct cpu_isa *isa, struct cpu_step *step);
	enum nna_status (*run)(const struct cpu_step *step, const struct cpu_task *task);
};

/* Emit other steps in place of @step and return true, or emit nothing. */
typedef bool cpu_rewrite(struct cpu_build *b, const struct cpu_step *step);

static inline size_t cpu_channels(const struct cpu_tensor *t)
{
	return t->desc.rank ? (size_t)t->desc.shape[t->desc.rank - 1] : 1;
}

/* The product of dimensions @first up to but without @end. */
static inline size_t cpu_extent(const struct cpu_tensor *t, int first, int end)
{
	size_t product = 1;

	for (int d = first; d < end; d++)
		product *= (size_t)t->desc.shape[d];
	return product;
}

static inline size_t cpu_pixels(const struct cpu_tensor *t)
{
	return cpu_extent(t, 0, t->desc.rank - 1);
}

static inline size_t cpu_pixel_bytes(const struct cpu_tensor *t)
{
	return cpu_channels(t) * nna_type_size(t->desc.type);
}

static inline bool cpu_is_f32(const struct cpu_tensor *t)
{
	return t->desc.type == NNA_F32;
}

static inline bool cpu_is_float(const struct cpu_tensor *t)
{
	return t->desc.type == NNA_F32 || t->desc.type == NNA_F16 || t->desc.type == NNA_BF16;
}

static inline bool cpu_is_plain_int(const struct cpu_tensor *t)
{
	return !cpu_is_float(t) && !t->desc.quant.count;
}

/* Real values that a float holds, or comes as close to as the reference does. */
static inline bool cpu_is_real(const struct cpu_tensor *t)
{
	return cpu_is_float(t) || (t->desc.quant.count == 1 && nna_type_size(t->desc.type) <= 2);
}

/* Bytes with one scale. */
static inline bool cpu_is_q8(const struct cpu_tensor *t)
{
	return t->desc.quant.count == 1 && quant_is_byte(&t->desc);
}

static inline struct cpu_tensor *cpu_input(const struct cpu_step *step, uint32_t index)
{
	return index < step->input_count ? step->in[index] : NULL;
}

/* Where pixel 0 is or, in a chain that holds only some rows, would be. */
static inline char *cpu_data(const struct cpu_task *task, const struct cpu_tensor *t)
{
	return t->data ? (char *)t->data : task->bases[t->base] + t->offset;
}

static inline char *cpu_pixel(const struct cpu_task *task, const struct cpu_tensor *t, size_t pixel)
{
	return cpu_data(task, t) + pixel * t->pitch;
}

/* From one image row of @width pixels to the next. */
static inline size_t cpu_row_pitch(const struct cpu_task *task, const struct cpu_tensor *t,
				   size_t width)
{
	return !t->data && task->row_pitches[t->base] ? task->row_pitches[t->base] :
							width * t->pitch;
}

/* tensor.c. Those that return a tensor return a spare one after an error. */

#define cpu_alloc(b, type, count) ((type *)cpu_alloc_bytes(b, (size_t)(count) * sizeof(type)))
/* Zeroed, and kept as long as the workload. NULL sets the error. */
void *cpu_alloc_bytes(struct cpu_build *b, size_t bytes);
struct cpu_tensor *cpu_new_tensor(struct cpu_build *b, const struct nna_tensor_desc *desc);
/* With the encoding of @like and another shape. */
struct cpu_tensor *cpu_new_shaped(struct cpu_build *b, const struct cpu_tensor *like, int rank,
				  const int32_t *shape);
#define cpu_shape(...)                                                         \
	(int)ARRAY_SIZE(((const int32_t[]){ __VA_ARGS__ })), (const int32_t[]) \
	{                                                                      \
		__VA_ARGS__                                                    \
	}
/* With the shape of @like and a plain @type. */
struct cpu_tensor *cpu_new_typed(struct cpu_build *b, const struct cpu_tensor *like,
				 enum nna_type type);
/* Make @t a constant, and return its zeroed elements to fill in, or NULL. */
void *cpu_make_constant(struct cpu_build *b, struct cpu_tensor *t);
struct cpu_tensor *cpu_scalar(struct cpu_build *b, float value);
/* @t, or its twin, in the signedness that kernels take. */
struct cpu_tensor *cpu_native(struct cpu_build *b, struct cpu_tensor *t);
/* @t, converted from its twin if nothing has written it yet. */
struct cpu_tensor *cpu_need(struct cpu_build *b, struct cpu_tensor *t);

struct byte_range cpu_byte_range(const struct cpu_step *step);
struct nna_clamp cpu_float_range(const struct cpu_step *step);
/* @clamp may be NULL. With @stored, integers stand for themselves. */
struct coding cpu_coding(const struct nna_tensor_desc *desc, const struct nna_clamp *clamp,
			 bool stored);

/* emit.c */

/* Emit a step, or compute it now if its inputs are constant. @given is copied. */
void cpu_emit(struct cpu_build *b, const struct cpu_step *given);
struct cpu_tensor *cpu_emit_op(struct cpu_build *b, unsigned int op,
			       const struct nna_params *params, struct cpu_tensor *out,
			       struct cpu_tensor *const *in, uint32_t count);
/* cpu_op(b, NNA_OP_CONV, &params, y, x, w) returns y. @params may be NULL. */
#define cpu_op(b, op, params, out, ...)                                              \
	cpu_emit_op(b, op, params, out, (struct cpu_tensor *const[]){ __VA_ARGS__ }, \
		    ARRAY_SIZE(((struct cpu_tensor *const[]){ __VA_ARGS__ })))

/* Shorthand. Where @out is NULL, the result is a new tensor like @x. */
struct cpu_tensor *cpu_unary(struct cpu_build *b, enum nna_unary_kind kind, struct cpu_tensor *out,
			     struct cpu_tensor *x);
struct cpu_tensor *cpu_binary(struct cpu_build *b, enum nna_binary_kind kind,
			      struct cpu_tensor *out, struct cpu_tensor *x, struct cpu_tensor *y);
/* Real values as float32; NULL stays NULL. */
struct cpu_tensor *cpu_to_f32(struct cpu_build *b, struct cpu_tensor *x);
struct cpu_tensor *cpu_reshape(struct cpu_build *b, struct cpu_tensor *x, int rank,
			       const int32_t *shape);
struct cpu_tensor *cpu_copy(struct cpu_build *b, struct cpu_tensor *x,
			    const struct nna_copy_params *view);
/* A copy's parameters that take all of @x as it is. */
struct nna_copy_params cpu_whole(const struct cpu_tensor *x);
struct cpu_tensor *cpu_slice(struct cpu_build *b, struct cpu_tensor *x, int axis, int32_t start,
			     int32_t count);
struct cpu_tensor *cpu_swap_axes(struct cpu_build *b, struct cpu_tensor *x, int first, int second);

#endif
