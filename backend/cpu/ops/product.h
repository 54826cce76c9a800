/* SPDX-License-Identifier: MIT */
/* Rows times packed weights: what convolutions, fully connected layers and matmul share. */
#ifndef NNACCEL_CPU_PRODUCT_H
#define NNACCEL_CPU_PRODUCT_H

#include "backend/cpu/ops/ops.h"

/**
 * struct product - the layout of a matrix of weights, as panels of a few vectors' width
 * @q8: bytes, not floats
 * @needs_sums: some weights have a zero point, so each row's sum takes part
 * @exact: results are rounded as the reference does
 * @ends_in_half: the last panel runs on a kernel for half a vector
 * @channels: columns of the result
 * @segments: runs that make up a row
 * @depth: bytes in each
 * @vectors: across all the panels
 * @widest: vectors in a full panel
 * @panels: how many
 * @vector_bytes: of packed weights, for each vector across
 */
struct product {
	bool q8, needs_sums, exact, ends_in_half;
	size_t channels, segments, depth;
	size_t vectors, widest, panels, vector_bytes;
};

/* Where unpacked weights are: element k of channel n at n * @channel_step + k * @depth_step. */
struct product_source {
	const struct cpu_step *step; /* its inputs 0 and 1 and its output give the encodings */
	const char *data;
	size_t channel_step, depth_step;
	const void *bias;     /* may be NULL */
	size_t first_channel; /* of the bias and the scales */
};

/* Whether the types fit the float or the 8-bit kernels. @depth is the terms in one sum. */
bool product_is_f32(const struct cpu_step *step);
bool product_is_q8(const struct cpu_build *b, const struct cpu_step *step, size_t depth);
/* Write a channel's entry in the scales of a header: see struct byte_range. */
void product_scale(const struct cpu_step *step, size_t channel, bool exact, char *to,
		   size_t to_shifts);

struct product product_layout(const struct cpu_build *b, const struct cpu_step *step,
			      size_t channels, size_t segments, size_t depth);
double product_cycles(const struct cpu_isa *isa, const struct product *p, size_t rows);

static inline size_t product_bytes(const struct product *p)
{
	return p->vectors * p->vector_bytes;
}

/* Scratch memory for packing a panel, and for multiplying @rows at a time. */
size_t product_pack_scratch(const struct cpu_isa *isa, const struct product *p);
size_t product_run_scratch(const struct product *p, size_t rows);

struct product_panel {
	size_t first, columns, vectors;
};

struct product_panel product_panel(const struct cpu_isa *isa, const struct product *p,
				   size_t index);
/* Where a panel starts in the packed weights. */
size_t product_panel_offset(const struct product *p, size_t panel);
void product_pack(const struct cpu_isa *isa, const struct product *p, size_t index,
		  const struct product_source *source, char *to, char *scratch);

/* Constant weights with a row per channel, from @first_channel on; and packing all their panels. */
struct product_source product_rows(const struct product *p, const struct cpu_step *step,
				   const struct cpu_tensor *w, const struct cpu_tensor *bias,
				   size_t first_channel);
enum nna_status product_pack_all(const struct cpu_isa *isa, const struct product *p,
				 const struct product_source *source, char *to);
/* From four bytes per lane to the order that the instruction set wants. */
void product_order_quads(const struct cpu_isa *isa, char *weights, size_t bytes);

/* What the step's result needs: its bounds and its type. */
struct gemm product_gemm(const struct product *p, const struct cpu_step *step);
/* Rows that are one run each, @pitch apart. */
struct gemm_rows product_plain_rows(const struct product *p, const void *data, size_t count,
				    size_t pitch);
/*
 * Multiply @all's rows by the panels from @first to before @end, packed from @weights on. Its
 * output and addend point at column 0.
 */
void product_run(const struct cpu_isa *isa, const struct product *p, const char *weights,
		 size_t first, size_t end, const struct gemm *all, char *scratch);

#endif
