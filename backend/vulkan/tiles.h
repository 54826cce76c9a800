/* SPDX-License-Identifier: MIT */
/* The ways to cut a product into blocks, and what each should cost. */
#ifndef VULKAN_TILES_H
#define VULKAN_TILES_H

#include "plan.h"

#define MAX_TILES 4096

/* As in workers.glsl. */
struct grid {
	uint8_t workers_m, workers_n, workers_k, tile_m, tile_n;
};

/* One candidate. The fields are those of struct choices; a shader reads the ones that it has. */
struct tile {
	float cost;
	enum shader shader;
	struct grid grid;
	uint8_t chunks, stages, prefetch, run, patch_h, patch_w, strips;
};

struct tiles {
	size_t count;
	struct tile list[MAX_TILES];
};

/**
 * struct demand - what a workgroup does
 * @rounds: of its main loop. All that follows, as far as @barriers, is for one round.
 * @products: of two matrices, in each subgroup
 * @reads: of a chunk of shared memory by each of its lanes
 * @fetches: of a chunk of weights by each of its lanes
 * @arithmetic: its other instructions
 * @staged: chunks that the workgroup moves to shared memory
 * @weights: chunks that it fetches besides
 * @waits: for memory, that nothing hides
 * @barriers: that it meets
 * @scalar: the staged chunks are read an element at a time
 * @narrow: and their rows are only @chunks long
 * @unrolled: instructions, which a short dispatch spends much of its time fetching
 * @results: floats that it stores through bands.glsl
 * @loads: chunks that a thread stages at a time
 * @registers: of a thread, besides its sums
 * @shared_chunks: before the sums are stored
 */
struct demand {
	float rounds, products, reads, fetches, arithmetic, staged, weights, waits, barriers;
	bool scalar, narrow;
	float unrolled, results;
	int32_t loads, registers, shared_chunks;
};

static inline int32_t block_m(const struct choices *c)
{
	return c->workers_m * c->tile_m * c->fragment_m;
}

static inline int32_t block_n(const struct choices *c)
{
	return c->workers_n * c->tile_n * c->fragment_n;
}

/* tiles.c */
void tile_apply(const struct gpu *gpu, struct step *step, const struct tile *tile);
/* Cycles for the step as it stands, with the storing of its sums; infinite if it does not fit. */
float tile_cost(const struct gpu *gpu, const struct step *step, const struct demand *d);
/* The same, roughly, for a step that only reads @bytes. */
float streaming_cost(const struct gpu *gpu, size_t bytes);
/* Keeps it if its cost is finite. */
void tiles_add(struct tiles *tiles, const struct tile *tile);
const struct tile *tiles_pick(struct plan *plan, const struct nna_layer *layer,
			      struct tiles *tiles);
/* The weights w[column + i, k + j] of a fragment, from @get, in the order of the lanes. */
uint16_t *pack_fragment(const struct gpu *gpu, uint16_t *to,
			float (*get)(const void *source, int32_t column, int32_t k),
			const void *source, int32_t column, int32_t k);

/* gemm_tiles.c and conv.c. @step has the types and sizes that gemm.comp would need. */
void gemm_list(const struct gpu *gpu, const struct step *step, struct tiles *tiles);
void gemm_apply(const struct gpu *gpu, struct step *step, const struct tile *tile);
void conv_list(const struct gpu *gpu, const struct step *step, struct tiles *tiles);
/* A pointwise convolution that the result is added to, if conv.comp can do the two as one. */
const struct nna_layer *conv_partner(const struct plan *plan, const struct epilogue *epilogue);
/* @source has the strides of the weights as they are in the model. */
enum nna_status conv_plan(struct plan *plan, struct step *step, const struct tile *tile,
			  const struct epilogue *epilogue, const struct sizes *source);

#endif
