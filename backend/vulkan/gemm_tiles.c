// SPDX-License-Identifier: MIT
/* The tiles that gemm.comp is run with, and what each should cost. */
#include "tiles.h"

#define MAX_CHUNKS 64

/* The first two are all that a software device uses, since each takes long to compile there. */
static const struct grid thread_grids[] = {
	{ 8, 4, 1, 4, 1 },   { 1, 8, 4, 1, 1 },	  { 16, 16, 1, 8, 2 }, { 16, 8, 1, 8, 2 },
	{ 16, 16, 1, 8, 1 }, { 16, 16, 1, 4, 1 }, { 16, 8, 1, 4, 2 },  { 16, 8, 1, 4, 1 },
	{ 32, 4, 1, 4, 1 },  { 32, 4, 1, 1, 1 },  { 16, 8, 1, 2, 1 },  { 8, 8, 2, 4, 1 },
	{ 8, 8, 4, 4, 1 },   { 8, 4, 4, 2, 1 },	  { 4, 4, 8, 4, 1 },   { 4, 4, 16, 4, 1 },
	{ 4, 2, 16, 2, 1 },  { 1, 2, 64, 1, 1 },  { 1, 4, 32, 1, 1 },  { 64, 1, 1, 2, 1 },
};

static const struct grid subgroup_grids[] = {
	{ 2, 2, 1, 2, 2 }, { 1, 1, 4, 1, 2 }, { 2, 2, 1, 4, 4 },  { 2, 4, 1, 4, 2 },
	{ 4, 2, 1, 2, 4 }, { 2, 2, 1, 4, 2 }, { 2, 2, 1, 2, 4 },  { 4, 1, 1, 4, 4 },
	{ 4, 1, 1, 2, 4 }, { 4, 2, 1, 2, 2 }, { 2, 4, 1, 2, 2 },  { 2, 2, 1, 3, 4 },
	{ 2, 4, 1, 3, 2 }, { 2, 2, 1, 3, 2 }, { 1, 4, 1, 7, 2 },  { 1, 4, 1, 5, 2 },
	{ 4, 1, 1, 2, 3 }, { 4, 1, 1, 2, 2 }, { 4, 1, 1, 2, 1 },  { 4, 1, 1, 1, 2 },
	{ 4, 1, 1, 1, 1 }, { 2, 2, 1, 1, 2 }, { 2, 2, 1, 1, 1 },  { 2, 4, 1, 1, 1 },
	{ 4, 2, 1, 1, 2 }, { 4, 2, 1, 1, 1 }, { 2, 2, 2, 4, 4 },  { 2, 2, 2, 2, 4 },
	{ 2, 2, 2, 4, 2 }, { 2, 2, 2, 2, 2 }, { 2, 2, 2, 1, 2 },  { 2, 2, 2, 1, 1 },
	{ 2, 2, 4, 1, 1 }, { 2, 1, 4, 1, 2 }, { 2, 1, 4, 2, 2 },  { 2, 1, 2, 1, 1 },
	{ 2, 1, 4, 1, 1 }, { 2, 1, 8, 1, 1 }, { 1, 2, 4, 1, 1 },  { 1, 2, 8, 1, 1 },
	{ 1, 1, 4, 1, 1 }, { 1, 1, 8, 1, 1 }, { 1, 1, 16, 1, 1 },
};

static const struct {
	uint8_t stages, prefetch;
} pipelines[] = { { 1, 1 }, { 2, 1 }, { 1, 2 }, { 2, 2 }, { 1, 4 } };

static int32_t block_k(const struct choices *c)
{
	return c->chunks * CHUNK_BYTES / storage_size(c->w_type);
}

static void apply(const struct gpu *gpu, struct step *step, const struct tile *tile)
{
	const struct choices *c = &step->choices;
	const struct sizes *s = &step->sizes;

	tile_apply(gpu, step, tile);
	step_launch(step, (int64_t)s->outer_batches * s->inner_batches *
				  howmany(s->rows, block_m(c)) * howmany(s->columns, block_n(c)));
}

static float estimate(const struct gpu *gpu, const struct step *step)
{
	const struct choices *c = &step->choices;
	bool matrix = on_matrices(step->shader);
	int32_t size = storage_size(c->w_type), m = block_m(c), n = block_n(c), k = block_k(c);
	int32_t rounds = howmany(step->sizes.depth, k), loaders = c->threads / c->chunks;
	int32_t loads = loaders ? howmany(m, loaders) + howmany(n, loaders) : 0;
	int32_t spread = c->fragment_k * size < CHUNK_BYTES ? 2 : 1;
	int32_t steps = k / c->fragment_k / c->workers_k, tiles = steps * c->tile_m * c->tile_n;
	const struct demand demand = {
		.rounds = rounds,
		.products = matrix ? tiles : 0,
		.reads =
			steps * (matrix ? c->tile_m + c->tile_n : 0.5f * c->tile_m + 2 * c->tile_n),
		.arithmetic = matrix ? 0 : tiles * (c->w_type == TYPE_F16 ? 40 : 16),
		.staged = (m + n) * c->chunks,
		.waits = 1.0f / c->prefetch,
		.barriers = 2.0f / c->stages,
		.scalar = c->x_run == 1,
		.narrow = true,
		.results = m * n,
		.loads = loads,
		.registers =
			32 + loads * (4 * c->prefetch + 1) + 4 * (matrix ? c->tile_n : c->tile_m),
		.shared_chunks = c->stages * (m + n) * (c->chunks * spread + 1),
	};

	if (!loaders || c->threads % c->chunks || k % (c->fragment_k * c->workers_k) ||
	    loads * c->prefetch > 20)
		return INFINITY;
	/* A deeper block or a longer pipeline than there is work for is never better. */
	if (!gpu->software && (c->prefetch > rounds || c->stages > rounds ||
			       (k >= 2 * step->sizes.depth && k > c->fragment_k * c->workers_k)))
		return INFINITY;
	return tile_cost(gpu, step, &demand);
}

static enum shader choose_shader(const struct gpu *gpu, enum storage type)
{
	if (type == TYPE_F16 && gpu->matrix16.m)
		return SHADER_GEMM_MATRIX16;
	if (type == TYPE_I8 && gpu->matrix8.m)
		return SHADER_GEMM_MATRIX8;
	return type == TYPE_I8 && gpu->dot ? SHADER_GEMM_DOT : SHADER_GEMM;
}

void gemm_list(const struct gpu *gpu, const struct step *step, struct tiles *tiles)
{
	struct tile tile = { .shader = choose_shader(gpu, step->choices.w_type) };
	bool few = gpu->software && !gpu->switches.shuffle, matrix = on_matrices(tile.shader);
	size_t grids = few ? 2 : matrix ? ARRAY_SIZE(subgroup_grids) : ARRAY_SIZE(thread_grids);
	struct step draft = *step;

	for (size_t i = 0; i < grids * (few ? 1 : ARRAY_SIZE(pipelines)); i++) {
		tile.grid = (matrix ? subgroup_grids : thread_grids)[i % grids];
		tile.stages = pipelines[i / grids].stages;
		tile.prefetch = pipelines[i / grids].prefetch;
		for (tile.chunks = few ? 4 : 1; tile.chunks <= (few ? 4 : MAX_CHUNKS);
		     tile.chunks *= 2) {
			apply(gpu, &draft, &tile);
			tile.cost = estimate(gpu, &draft);
			tiles_add(tiles, &tile);
		}
	}
}

void gemm_apply(const struct gpu *gpu, struct step *step, const struct tile *tile)
{
	const struct choices *c = &step->choices;
	const char *unit = tile->shader == SHADER_GEMM_DOT ? "dot_" : "";

	apply(gpu, step, tile);
	step_name(step, "%s_gemm_%s%dx%dx%d_w%dx%dx%d_s%dp%d", storage_name(c->w_type),
		  on_matrices(tile->shader) ? "matrix_" : unit, block_m(c), block_n(c), block_k(c),
		  c->workers_m, c->workers_n, c->workers_k, c->stages, c->prefetch);
}
