/* SPDX-License-Identifier: MIT */
/* Walking an elementwise step's broadcast operands, in spans that a kernel can take. */
#ifndef NNACCEL_CPU_BROADCAST_H
#define NNACCEL_CPU_BROADCAST_H

#include "backend/cpu/ops/ops.h"

#define BROADCAST_INPUTS 3
/* Elements that kernels pass to each other through scratch memory at a time. */
#define BLOCK 512
#define BLOCK_BYTES (BLOCK * sizeof(int64_t))

/* @count elements in a row. An input that repeats is a single element. */
struct span {
	char *out;
	struct operand in[BROADCAST_INPUTS];
	size_t count;
	char *blocks; /* BROADCAST_INPUTS + 1 of BLOCK_BYTES */
};

static inline void *span_block(const struct span *s, int index)
{
	return s->blocks + index * BLOCK_BYTES;
}

static inline const void *span_input(const struct cpu_step *step, const struct span *s, int input,
				     size_t at)
{
	return (const char *)s->in[input].data +
	       (!at || s->in[input].repeats ? 0 : at * nna_type_size(step->in[input]->desc.type));
}

static inline void *span_output(const struct cpu_step *step, const struct span *s, size_t at)
{
	return s->out + (at ? at * nna_type_size(step->out[0]->desc.type) : 0);
}

typedef void span_kernel(const struct cpu_step *step, const struct cpu_isa *isa,
			 const struct span *span);

/* Set up @step to run @kernel, and give it @priv_bytes for broadcast_priv(). */
enum nna_status broadcast_create(struct cpu_build *b, struct cpu_step *step, span_kernel *kernel,
				 size_t priv_bytes);
void *broadcast_priv(const struct cpu_step *step);
enum nna_status broadcast_run(const struct cpu_step *step, const struct cpu_task *task);

/* Make the @bytes at @block the first of @count equal pieces. */
void broadcast_fill(void *block, size_t bytes, size_t count);
/* An input's own bytes from element @at on, written out @count times if it repeats. */
const void *broadcast_bytes(const struct cpu_step *step, const struct span *s, int input, size_t at,
			    size_t count);

#endif
