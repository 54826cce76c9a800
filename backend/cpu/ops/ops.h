/* SPDX-License-Identifier: MIT */
/* Every implementation and rewrite, for the lists in emit.c. */
#ifndef NNACCEL_CPU_OPS_H
#define NNACCEL_CPU_OPS_H

#include "backend/cpu/step.h"

extern const struct cpu_impl cpu_f32_conv, cpu_q8_conv, cpu_f32_depthwise, cpu_q8_depthwise,
	cpu_f32_matmul, cpu_q8_matmul, cpu_pool, cpu_reduce, cpu_f32_reduce_rows, cpu_f32_arg,
	cpu_f32_softmax, cpu_q8_softmax, cpu_f32_norm, cpu_resize_nearest, cpu_resize_linear,
	cpu_float_map, cpu_integer_map, cpu_q8_add, cpu_select, cpu_cast, cpu_byte_table,
	cpu_word_table, cpu_flip, cpu_move, cpu_strided_copy, cpu_gather, cpu_dynamic_steps,
	cpu_dynamic_scale, cpu_f32_winograd, cpu_round_sums, cpu_f32_top_k, cpu_f32_cumsum,
	cpu_f32_roi_align, cpu_recur, cpu_reference;

cpu_rewrite cpu_rewrite_depth_multiplier, cpu_rewrite_transposed_conv, cpu_rewrite_variable_weights,
	cpu_rewrite_matmul, cpu_rewrite_dynamic, cpu_rewrite_int16_product, cpu_rewrite_in_f32,
	cpu_rewrite_reshape, cpu_rewrite_flip, cpu_rewrite_slice, cpu_rewrite_concat,
	cpu_rewrite_pad, cpu_rewrite_reduce_axes, cpu_rewrite_softmax, cpu_rewrite_norm,
	cpu_rewrite_lrn, cpu_rewrite_resize_3d, cpu_rewrite_per_channel, cpu_rewrite_exact_dense,
	cpu_rewrite_detection, cpu_rewrite_rfft, cpu_rewrite_lstm, cpu_rewrite_gru;

/* Where a convolution or a fully connected layer has a tensor to add to its result. */
#define CPU_ADDEND 3
/* conv.c: drop the weights and the bias from the inputs, once they are packed. */
void cpu_forget_weights(struct cpu_step *step);

/* reference.c: run a step on host memory with the reference loops, by the stated descriptions. */
enum nna_status cpu_reference_run(const struct cpu_step *step, const void *const *inputs,
				  void *const *outputs);

/* table.c: whether a step converts between int8 and uint8 with nothing else changed. */
bool cpu_only_flips(const struct cpu_step *step);

/* move.c: whether both are stored in the same signedness, so that bytes can just move. */
bool cpu_moves_alike(const struct cpu_tensor *x, const struct cpu_tensor *y);
/* Whether a copy can be a view. */
bool cpu_is_slice(const struct cpu_step *step);
/* copy.c: the same copy in as few dimensions as possible, and at least one. */
struct nna_copy_params cpu_merge_dimensions(const struct nna_copy_params *view);

/* A tensor as [outer, length, inner], where the length spans some of its dimensions. */
struct cpu_lanes {
	size_t outer, length, inner;
};

/* pool.c: false unless the dimensions in @axes are adjacent, but for those of size 1. */
bool cpu_find_lanes(const struct cpu_tensor *x, uint32_t axes, struct cpu_lanes *lanes);

/* dynamic.c: floats as they are after dynamic quantization; of a tensor, each of @rows alone. */
void cpu_round_dynamically(const struct cpu_isa *isa, float *to, const float *from, size_t count,
			   enum nna_dynamic_quant kind);
struct cpu_tensor *cpu_round_rows(struct cpu_build *b, struct cpu_tensor *x, size_t rows,
				  enum nna_dynamic_quant kind);

/* geometry.c. One spatial dimension becomes the width if @line_is_width, else the height. */
struct cpu_geometry cpu_geometry_of(const struct cpu_step *step, const struct nna_window *window,
				    const int32_t *size, bool line_is_width);
/* Keep it with the step, and make the window the output's rows. */
enum nna_status cpu_slide(struct cpu_build *b, struct cpu_step *step,
			  const struct cpu_geometry *geometry);

/* An output row: its image, and the input coordinates where its windows start. */
struct cpu_row {
	ptrdiff_t image, z, y;
};

struct cpu_row cpu_locate_row(const struct cpu_geometry *g, size_t row);
/* The input row under tap (@z, @y) of those windows, counted through the batch; -1 in padding. */
ptrdiff_t cpu_input_row(const struct cpu_geometry *g, struct cpu_row row, ptrdiff_t z, ptrdiff_t y);

#endif
