// SPDX-License-Identifier: MIT
/*
 * What the shaders that sum products have in common. Vulkan does not describe a core, so costs take
 * every one to be like those of an NVIDIA H100, on which they were fitted.
 */
#include <string.h>

#include "half.h"
#include "tiles.h"

#define CORE_REGISTERS 65536
#define CORE_THREADS 2048
#define CORE_SHARED (224 << 10)
#define THREAD_REGISTERS 255
#define LAUNCH_CYCLES 6700.0f
#define MAX_PASSES 8 /* of bands.glsl */

void tile_apply(const struct gpu *gpu, struct step *step, const struct tile *tile)
{
	struct choices *c = &step->choices;
	struct fragment fragment = { 1, 4, CHUNK_BYTES / storage_size(c->w_type) };
	bool matrix = on_matrices(tile->shader);

	if (matrix)
		fragment = tile->shader == SHADER_GEMM_MATRIX8 ? gpu->matrix8 : gpu->matrix16;
	step->shader = tile->shader;
	c->fragment_m = fragment.m;
	c->fragment_n = fragment.n;
	c->fragment_k = fragment.k;
	c->workers_m = tile->grid.workers_m;
	c->workers_n = tile->grid.workers_n;
	c->workers_k = tile->grid.workers_k;
	c->tile_m = tile->grid.tile_m;
	c->tile_n = tile->grid.tile_n;
	c->threads = c->workers_m * c->workers_n * c->workers_k * (matrix ? gpu->subgroup : 1);
	c->chunks = tile->chunks;
	c->stages = tile->stages;
	c->prefetch = tile->prefetch;
}

/* Cycles for which a workgroup keeps a core's arithmetic, its cache or its bus busy. */
static float busy(const struct choices *c, const struct demand *d, float subgroups)
{
	float math = MAX(subgroups, 4) * (2.75f * d->products + 0.597f * d->arithmetic);
	float cache = subgroups * (5.26f * d->reads + 5.08f * d->fetches) +
		      d->staged * (0.291f + 0.669f * d->scalar);
	float bus = 0.0984f * (d->staged * (1 + 19.8f * d->narrow / c->chunks) + d->weights);

	return d->rounds * (hypotf(hypotf(math, cache), bus) + 5.79f) + 12.0f +
	       0.123f * c->threads +
	       d->results * (0.0409f + 0.126f * c->workers_k + 0.11f * c->residual);
}

/* Cycles from its start to its end, if it had the core to itself. */
static float latency(const struct choices *c, const struct demand *d, int32_t passes)
{
	float work = 16.9f * d->products + 6.13f * d->reads + 7.04f * d->arithmetic +
		     18.3f * d->fetches + 21.2f * d->staged / c->threads * (d->scalar ? 5 : 1);

	return 164.0f + 188.0f * d->loads + 69.8f * passes + 36.5f * d->results / c->threads +
	       d->rounds * (hypotf(work, 160.0f * d->waits) + 215.0f * d->barriers);
}

float tile_cost(const struct gpu *gpu, const struct step *step, const struct demand *d)
{
	const struct choices *c = &step->choices;
	int32_t band = c->workers_k * c->workers_m * c->fragment_m * (block_n(c) / 4 + 1);
	int32_t passes = howmany(c->tile_m, MAX(d->shared_chunks / band, 1));
	int32_t shared = MAX(d->shared_chunks, band) * CHUNK_BYTES + 4 * block_m(c) + CHUNK_BYTES;
	int32_t registers = d->registers + block_m(c) * block_n(c) * c->workers_k / c->threads;
	int32_t each = howmany(step->sizes.groups, gpu->units), resident;
	float cycles;

	if (c->tile_m > MAX_PASSES || c->threads > gpu->max_threads || shared > gpu->max_shared ||
	    block_n(c) / 4 > c->threads || registers > THREAD_REGISTERS ||
	    c->threads * registers > CORE_REGISTERS)
		return INFINITY;
	resident = MIN(CORE_THREADS / c->threads, CORE_REGISTERS / (c->threads * (registers - 16)));
	resident = CLAMP(CORE_SHARED / (shared + 1024), 1, MIN(resident, 32));
	cycles = hypotf(each * busy(c, d, (float)c->threads / gpu->subgroup),
			howmany(each, resident) * latency(c, d, passes));
	if (step->shader == SHADER_CONV && c->stages > 1)
		cycles *= 1 + 0.0262f;
	/* The count of registers is a cautious guess, but near the limit some may spill. */
	return LAUNCH_CYCLES + 9.62f * d->unrolled +
	       cycles * (1 + 0.000873f * MAX(registers - 200, 0));
}

float streaming_cost(const struct gpu *gpu, size_t bytes)
{
	return LAUNCH_CYCLES + 1800 + (float)bytes / (9.0f * gpu->units);
}

void tiles_add(struct tiles *tiles, const struct tile *tile)
{
	if (isfinite(tile->cost) && tiles->count < MAX_TILES)
		tiles->list[tiles->count++] = *tile;
}

static int by_cost(const void *first, const void *second)
{
	const struct tile *a = first, *b = second;

	return (a->cost > b->cost) - (a->cost < b->cost) ?:
		       memcmp(&a->grid, &b->grid, sizeof(a->grid));
}

const struct tile *tiles_pick(struct plan *plan, const struct nna_layer *layer, struct tiles *tiles)
{
	uint32_t index = index_of(plan, layer), shuffle = plan->gpu->switches.shuffle;
	size_t rank = plan->picks ? plan->picks[index].rank : 0;

	if (shuffle)
		rank = hash_bytes(shuffle, &index, sizeof(index)) % tiles->count;
	qsort(tiles->list, tiles->count, sizeof(*tiles->list), by_cost);
	plan->layers[index].candidates = tiles->count;
	return &tiles->list[MIN(rank, tiles->count - 1)];
}

uint16_t *pack_fragment(const struct gpu *gpu, uint16_t *to,
			float (*get)(const void *source, int32_t column, int32_t k),
			const void *source, int32_t column, int32_t k)
{
	int32_t side = gpu->matrix16.k;

	for (int32_t i = 0; i < side * side; i++)
		*to++ = f16_from_float(
			get(source, column + gpu->lanes[i].column, k + gpu->lanes[i].k));
	return to;
}
