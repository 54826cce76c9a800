// SPDX-License-Identifier: MIT
/* Convolutions and fully connected layers as steps of conv.comp. */
#include "tiles.h"

#define MAX_STEPS 72

static const struct grid grids[] = {
	{ 1, 8, 2, 3, 2 }, { 1, 8, 2, 4, 1 }, { 1, 8, 1, 3, 1 },  { 1, 8, 2, 2, 1 },
	{ 1, 4, 4, 1, 1 }, { 1, 4, 4, 2, 1 }, { 1, 2, 8, 2, 1 },  { 1, 4, 1, 7, 2 },
	{ 1, 4, 2, 7, 2 }, { 2, 4, 1, 7, 2 }, { 2, 2, 1, 7, 2 },  { 1, 2, 2, 7, 2 },
	{ 1, 2, 4, 8, 2 }, { 1, 4, 1, 8, 2 }, { 1, 8, 1, 7, 2 },  { 1, 8, 1, 7, 1 },
	{ 1, 4, 1, 6, 2 }, { 1, 8, 1, 6, 2 }, { 1, 4, 2, 6, 2 },  { 1, 4, 1, 4, 4 },
	{ 2, 2, 1, 4, 4 }, { 4, 1, 1, 4, 4 }, { 1, 4, 1, 4, 2 },  { 1, 8, 1, 4, 2 },
	{ 1, 4, 2, 4, 2 }, { 2, 2, 1, 4, 2 }, { 2, 4, 1, 4, 2 },  { 4, 2, 1, 4, 2 },
	{ 1, 4, 1, 3, 2 }, { 1, 8, 1, 3, 2 }, { 1, 4, 2, 3, 2 },  { 1, 4, 1, 2, 4 },
	{ 1, 4, 1, 2, 2 }, { 1, 8, 1, 2, 2 }, { 1, 4, 1, 4, 1 },  { 1, 8, 1, 4, 1 },
	{ 4, 1, 1, 4, 2 }, { 4, 1, 1, 2, 2 }, { 2, 2, 1, 4, 1 },  { 2, 2, 1, 2, 1 },
	{ 1, 4, 1, 2, 1 }, { 2, 4, 1, 2, 1 }, { 1, 4, 2, 2, 1 },  { 1, 2, 2, 2, 1 },
	{ 1, 2, 4, 2, 1 }, { 1, 2, 4, 4, 1 }, { 1, 1, 4, 2, 1 },  { 1, 1, 8, 2, 1 },
	{ 1, 1, 8, 4, 1 }, { 1, 4, 2, 1, 1 }, { 1, 2, 4, 1, 1 },  { 1, 2, 8, 1, 1 },
	{ 1, 1, 4, 1, 1 }, { 1, 1, 8, 1, 1 }, { 1, 1, 16, 1, 1 }, { 1, 1, 16, 2, 1 },
};

/* The model's weights, and the taps and channels that the shader sees in them. */
struct filter {
	const struct nna_value *w, *joined;
	const struct sizes *sizes, *source;
	bool folded;
	int32_t row, column;
};

static bool is_folded(const struct sizes *s)
{
	return s->channels <= 4 && s->stride[1] == 2 && s->stride[2] == 2 && s->kernel[2] > 2;
}

static bool suits(const struct gpu *gpu, const struct step *step)
{
	const struct choices *c = &step->choices;
	const struct sizes *s = &step->sizes;
	bool whole = c->x_run >= 4 && s->x_offset == 0 && (s->channels | s->x_image) % 8 == 0;

	if (!gpu->has_lanes || c->w_type != TYPE_F16 || !c->biased || c->transposed ||
	    s->outer_batches * s->inner_batches > 1 || s->source[0] > 1 || s->target[0] > 1 ||
	    s->kernel[0] > 1 || s->before[0] || s->kernel[1] != s->kernel[2] || s->kernel[2] > 8)
		return false;
	if (s->kernel[2] == 1)
		return whole;
	return s->dilation[1] == 1 && s->dilation[2] == 1 && s->stride[1] == s->stride[2] &&
	       s->stride[2] <= 2 && (whole || is_folded(s));
}

/* Positions that a window reaches past its first. */
static int32_t reach(const struct choices *c)
{
	return (c->kernel - 1) / c->stride;
}

/* Positions along one dimension. The padding after one row can also be that before the next. */
static int32_t period(const struct step *step, int d)
{
	const struct sizes *s = &step->sizes;
	int32_t full = s->target[d] + reach(&step->choices);

	if (s->stride[d] > 1 || step->choices.kernel == 1)
		return full;
	return CLAMP(MAX(s->source[d] + s->before[d], full - s->before[d]), s->target[d], full);
}

static int32_t count_steps(const struct choices *c)
{
	return c->kernel * c->kernel * c->chunks * 8 / c->fragment_k / c->workers_k;
}

/* False if there would be too many positions. */
static bool apply(const struct gpu *gpu, struct step *step, const struct tile *tile)
{
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;
	int64_t positions = s->rows / (s->target[1] * s->target[2]);

	tile_apply(gpu, step, tile);
	c->folded = is_folded(s);
	c->kernel = howmany(s->kernel[2], c->folded ? 2 : 1);
	c->stride = c->folded || c->kernel == 1 ? 1 : s->stride[2];
	c->padded |= c->kernel > 1;
	s->strip = howmany(s->target[2], tile->strips);
	s->period[0] = tile->strips;
	s->period[1] = period(step, 1);
	s->period[2] = tile->strips > 1 ? s->strip + reach(c) : period(step, 2);
	c->patch_w = c->kernel > 1 ? s->period[2] : 0;
	positions *= (int64_t)s->period[0] * s->period[1] * s->period[2];
	s->rows = MIN(positions, 1 << 30);
	s->depth = howmany(s->channels + c->joined, c->chunks * 8);
	step_launch(step, (int64_t)howmany(s->rows, block_m(c)) * howmany(s->columns, block_n(c)));
	return positions < 1 << 30 && c->patch_w < 1 << 16;
}

static float estimate(const struct gpu *gpu, const struct step *step)
{
	const struct choices *c = &step->choices;
	int32_t halo = (block_m(c) + reach(c) * (c->patch_w + 1)) * c->stride * c->stride;
	int32_t slabs = step->sizes.depth;
	int32_t steps = count_steps(c), loads = howmany(halo * c->chunks, c->threads);
	const struct demand demand = {
		.rounds = slabs,
		.products = steps * c->tile_m * c->tile_n,
		.reads = steps * c->tile_m,
		.fetches = steps * c->tile_n,
		.staged = halo * c->chunks,
		.weights = steps * c->tile_n * c->workers_n * c->workers_k * gpu->subgroup,
		.waits = (float)steps / c->prefetch,
		.barriers = 2.0f / c->stages,
		.scalar = c->folded,
		.narrow = true,
		.unrolled = steps * c->tile_m * (c->tile_n + 1),
		.results = block_m(c) * block_n(c),
		.loads = loads,
		.registers = 40 + 5 * loads + 4 * c->prefetch * c->tile_n,
		.shared_chunks = c->stages * halo * (c->chunks + 1),
	};

	if (c->joined && (c->joined | step->sizes.channels) % (c->chunks * 8))
		return INFINITY;
	if (c->chunks * 8 % (c->fragment_k * c->workers_k) || c->threads % c->chunks ||
	    steps > MAX_STEPS || c->prefetch > steps || (slabs > 1 && steps % c->prefetch) ||
	    c->stages > slabs || loads > 16 || (c->folded && c->chunks != 2) ||
	    (!c->folded && c->chunks * 8 >= 2 * step->sizes.channels &&
	     steps > c->kernel * c->kernel))
		return INFINITY;
	return tile_cost(gpu, step, &demand);
}

static float try_tile(const struct gpu *gpu, const struct step *step, const struct tile *tile)
{
	struct step draft = *step;

	return apply(gpu, &draft, tile) ? estimate(gpu, &draft) : INFINITY;
}

/* Strips only trade a shorter halo against more padding, so the cheapest number is enough. */
static void add_best_strips(const struct gpu *gpu, const struct step *step, struct tile tile,
			    struct tiles *tiles)
{
	int32_t most = step->sizes.kernel[2] > 1 ? CLAMP(step->sizes.target[2] / 14, 1, 128) : 1;
	struct tile best = { .cost = INFINITY };

	for (int32_t strips = 1; strips <= most; strips *= 2) {
		tile.strips = strips;
		tile.cost = try_tile(gpu, step, &tile);
		if (tile.cost < best.cost)
			best = tile;
	}
	tiles_add(tiles, &best);
}

static bool is_joinable(const struct plan *plan, const struct nna_layer *layer)
{
	return is_pointwise(plan, layer, true) && !layer->params.clamp.enabled &&
	       plan_storage(plan, layer->inputs[0]) == TYPE_F16 &&
	       last_dim(desc_of(plan, layer->inputs[0])) % 32 == 0;
}

const struct nna_layer *conv_partner(const struct plan *plan, const struct epilogue *e)
{
	uint32_t index = e->add ? plan->net->values[e->residual].producer : NNA_NONE;
	const struct nna_layer *other = index == NNA_NONE ? NULL : &plan->net->layers[index];

	if (!other || !plan->half || !plan->gpu->has_lanes || e->fused_count != 1 ||
	    plan->layers[index].kernel || plan_sole_reader(plan, e->residual) != e->add ||
	    !is_joinable(plan, e->layer) || !is_joinable(plan, other))
		return NULL;
	return is_pointwise(plan, e->layer, false) || is_pointwise(plan, other, false) ? other :
											 NULL;
}

void conv_list(const struct gpu *gpu, const struct step *step, struct tiles *tiles)
{
	static const uint8_t prefetches[][4] = { { 1, 2, 4, 8 }, { 3, 6, 9, 18 } };
	struct tile tile = { .shader = SHADER_CONV };

	if (!suits(gpu, step))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(grids) * 4; i++) {
		tile.grid = grids[i / 4];
		tile.prefetch =
			prefetches[step->sizes.kernel[2] == 3 && !is_folded(&step->sizes)][i % 4];
		for (tile.chunks = 2; tile.chunks; tile.chunks *= 2)
			for (tile.stages = 1; tile.stages <= 2; tile.stages++)
				add_best_strips(gpu, step, tile, tiles);
	}
}

static float get_weight(const void *source, int32_t n, int32_t channel)
{
	const struct filter *f = source;
	const struct sizes *s = f->sizes;
	int32_t row = f->folded ? 2 * f->row + channel / 8 : f->row;
	int32_t column = f->folded ? 2 * f->column + channel / 4 % 2 : f->column;
	size_t k;

	if (f->joined && n < s->columns && channel >= s->channels)
		return constant_float(f->joined, (size_t)n * last_dim(&f->joined->desc) + channel -
							 s->channels);
	channel = f->folded ? channel % 4 : channel;
	if (n >= s->columns || channel >= s->channels || MAX(row, column) >= s->kernel[2])
		return 0;
	k = (size_t)(row * s->kernel[2] + column) * s->channels + channel;
	return constant_float(f->w, (size_t)n * f->source->w_column + k * f->source->w_channel);
}

static uint16_t *pack_stream(const struct gpu *gpu, const struct choices *c, struct filter *filter,
			     uint16_t *to, int32_t column, int32_t worker)
{
	int32_t side = c->fragment_k, share = c->chunks * 8 / c->workers_k;

	for (int32_t slab = 0; slab < filter->sizes->depth; slab++)
		for (filter->row = 0; filter->row < c->kernel; filter->row++)
			for (filter->column = 0; filter->column < c->kernel; filter->column++)
				for (int32_t k = 0; k < share; k += side)
					to = pack_fragment(gpu, to, get_weight, filter, column,
							   slab * c->chunks * 8 + worker * share +
								   k);
	return to;
}

enum nna_status conv_plan(struct plan *plan, struct step *step, const struct tile *tile,
			  const struct epilogue *e, const struct sizes *source)
{
	const struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;
	struct filter filter = {
		.w = input_of(plan, e->layer, 1),
		.joined = e->partner ? input_of(plan, e->partner, 1) : NULL,
		.sizes = s,
		.source = source,
		.folded = is_folded(s),
	};
	size_t columns, halves;
	uint16_t *packed, *to;

	apply(plan->gpu, step, tile);
	columns = roundup(s->columns, block_n(c));
	/* The shader fetches on past the end of the last stream. */
	halves = columns * s->depth * c->kernel * c->kernel * c->chunks * 8 +
		 (size_t)c->prefetch * c->fragment_k * c->fragment_n;
	to = packed = plan_constants(plan, &step->operands[BIND_W], halves * 2 + columns * 4);
	if (!packed)
		return nna_no_memory();
	for (size_t column = 0; column < columns; column += c->fragment_n)
		for (int32_t worker = 0; worker < c->workers_k; worker++)
			to = pack_stream(plan->gpu, c, &filter, to, column, worker);
	s->channels_at = halves / 8;
	for (int32_t n = 0; n < s->columns; n++)
		epilogue_pack(plan, e, packed + halves, n, n, 0);
	step_name(step, "f16_conv_matrix_%dx%dx%d_w%dx%dx%d_s%dp%d", block_m(c), block_n(c),
		  c->chunks * 8, c->workers_m, c->workers_n, c->workers_k, c->stages, c->prefetch);
	return NNA_OK;
}
