// SPDX-License-Identifier: MIT
/* Chains of pointwise, depthwise and pointwise convolutions, as steps of block.comp. */
#include "half.h"
#include "tiles.h"

/* The layer of an absent end is NULL. */
struct chain {
	struct epilogue expand, filter, project;
};

/* A pointwise convolution, to be packed. With @biased, its bias follows as two more channels. */
struct pointwise {
	const struct plan *plan;
	const struct epilogue *epilogue;
	const struct nna_value *w;
	bool biased;
};

/* A 2-D float convolution whose channels come in whole chunks. */
static bool is_candidate(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x;

	if (!layer || layer->op != NNA_OP_CONV)
		return false;
	x = desc_of(plan, layer->inputs[0]);
	return is_float(x) && x->rank == 4 && last_dim(x) % 8 == 0 &&
	       last_dim(desc_of(plan, layer->outputs[0])) % 8 == 0;
}

bool is_pointwise(const struct plan *plan, const struct nna_layer *layer, bool strided)
{
	const struct nna_tensor_desc *w;
	const struct nna_window *window;

	if (!is_candidate(plan, layer))
		return false;
	w = desc_of(plan, layer->inputs[1]);
	window = &layer->params.conv.window;
	for (int d = 0; d < 2; d++)
		if (w->shape[1 + d] != 1 || (window->stride[d] != 1 && !strided) ||
		    window->before[d] || window->after[d])
			return false;
	return layer->params.conv.groups == 1;
}

static bool is_filter(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *w;
	const struct nna_window *window;

	if (!is_candidate(plan, layer) || !is_depthwise(plan, layer))
		return false;
	w = desc_of(plan, layer->inputs[1]);
	window = &layer->params.conv.window;
	return w->shape[1] == w->shape[2] && w->shape[1] <= 5 && window->stride[0] <= 2 &&
	       window->stride[0] == window->stride[1] && window->dilation[0] == 1 &&
	       window->dilation[1] == 1;
}

/* Inside a chain there is no room for an activation's parameters. */
static bool is_plain(const struct epilogue *e)
{
	return e->activation.kind > NNA_UNARY_HARD_SIGMOID;
}

/* The padding is expanded along with the image, and must stay 0. */
static bool keeps_zero(const struct epilogue *e)
{
	enum nna_unary_kind kind = e->activation.kind;

	if (e->clamp->enabled && (e->clamp->min > 0 || e->clamp->max < 0))
		return false;
	return kind == NNA_UNARY_COUNT || kind == NNA_UNARY_HARD_SWISH ||
	       (kind >= NNA_UNARY_SWISH && kind <= NNA_UNARY_GELU_TANH);
}

static bool find_chain(const struct plan *plan, const struct nna_layer *layer, struct chain *chain)
{
	*chain = (struct chain){ 0 };
	if (is_pointwise(plan, layer, false)) {
		chain->expand = epilogue_find(plan, layer, FUSE_BIAS);
		if (!keeps_zero(&chain->expand))
			return false;
		layer = plan_sole_reader(plan, chain->expand.output);
	}
	if (!is_filter(plan, layer))
		return false;
	chain->filter = epilogue_find(plan, layer, FUSE_BIAS);
	layer = plan_sole_reader(plan, chain->filter.output);
	if (is_pointwise(plan, layer, false))
		chain->project = epilogue_find(plan, layer, FUSE_BIAS | FUSE_RESIDUAL);
	return is_plain(&chain->filter) && (chain->expand.layer || chain->project.layer);
}

static void describe(const struct plan *plan, const struct chain *chain, bool project,
		     struct step *step)
{
	const struct nna_layer *filter = chain->filter.layer,
			       *first = chain->expand.layer ?: filter;
	const struct nna_tensor_desc *w = desc_of(plan, filter->inputs[1]);
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;
	int32_t f = plan->gpu->matrix16.m;

	step_images(step, desc_of(plan, first->inputs[0]), desc_of(plan, filter->outputs[0]),
		    &filter->params.conv.window, w->shape + 1);
	s->rows = desc_of(plan, first->inputs[0])->shape[0];
	s->depth = w->shape[0];
	s->columns = project ? last_dim(desc_of(plan, chain->project.output)) : 0;
	c->kernel = s->kernel[2];
	c->stride = s->stride[2];
	c->expand = chain->expand.layer ? howmany(s->channels + 2, f) : 0;
	c->project = howmany(s->columns, f);
	c->vector = true;
}

static int32_t count_slices(const struct step *step)
{
	return howmany(step->sizes.depth, step->choices.chunks * 8);
}

static void apply(const struct gpu *gpu, struct step *step, const struct tile *tile)
{
	struct choices *c = &step->choices;
	const struct sizes *s = &step->sizes;

	tile_apply(gpu, step, tile);
	c->patch_h = tile->patch_h;
	c->patch_w = tile->patch_w;
	c->run = tile->run;
	c->tile_m = c->project ? howmany(c->patch_h * c->patch_w, c->workers_m * c->fragment_m) : 1;
	c->tile_n = c->project ? howmany(c->project, c->workers_n) : 1;
	step_launch(step, (int64_t)s->rows * howmany(s->target[1], c->patch_h) *
				  howmany(s->target[2], c->patch_w) *
				  (c->project ? 1 : count_slices(step)));
}

static float estimate(const struct gpu *gpu, const struct step *step)
{
	const struct choices *c = &step->choices;
	int32_t f = c->fragment_m, slice = c->chunks * 8 / f, workers = c->workers_m * c->workers_n;
	int32_t halo_w = (c->patch_w - 1) * c->stride + c->kernel, taps = c->kernel * c->kernel;
	int32_t halo = roundup(((c->patch_h - 1) * c->stride + c->kernel) * halo_w, f);
	int32_t reached = ((roundup(c->patch_h, c->run) - 1) * c->stride + c->kernel) * halo_w;
	int32_t in_chunks = c->expand ? c->expand * f / 8 : c->chunks;
	int32_t loads = howmany(halo * in_chunks, c->threads), filters = c->threads / c->chunks;
	int32_t runs = howmany(c->patch_h, c->run) * c->patch_w;
	int32_t reads = ((c->run - 1) * c->stride + c->kernel) * c->kernel;
	int32_t slices = c->project ? count_slices(step) : 1, columns = c->project ? c->tile_n : 0;
	int32_t held[] = { c->expand ?: loads, MIN(taps + 1, 10) + c->run, columns * slice };
	int32_t expansions, turns;
	struct demand demand;

	if (slice > workers || !filters || c->run > c->patch_h || loads > 12 ||
	    (c->project ? c->workers_n > c->project ||
				  (c->workers_m - 1) * f >= c->patch_h * c->patch_w :
			  c->workers_n > 1))
		return INFINITY;
	expansions = c->expand ? howmany(halo / f, workers / slice) : 0;
	turns = howmany(runs, filters);
	demand = (struct demand){
		.rounds = slices,
		.products = expansions * c->expand + c->tile_m * slice * columns,
		.reads = expansions * (c->expand + 1) + (columns ? c->tile_m * slice : 0) +
			 turns * (reads + c->run),
		.fetches = c->expand + columns * slice + 0.25f * (taps + 1),
		.arithmetic = 16 * expansions + turns * c->run * (4 * taps + 12),
		.staged = (float)(halo * in_chunks) / (c->expand ? slices : 1),
		.weights = slice * (c->expand + c->project) * gpu->subgroup,
		.waits = c->prefetch ? 1 : 2,
		.barriers = 2,
		.results = c->project ? block_m(c) * block_n(c) :
					2.4f * c->patch_h * c->patch_w * c->chunks,
		.loads = loads,
		.registers = 40 + 4 * (c->prefetch ? held[0] + held[1] + held[2] :
						     MAX(MAX(held[0], held[1]), held[2])),
		.shared_chunks =
			(c->expand ? halo * (in_chunks + 1) : 0) +
			(MAX(halo, reached) + (c->project ? block_m(c) : 0)) * (c->chunks + 1),
	};
	return tile_cost(gpu, step, &demand);
}

/* Keeps the cheapest way to share a patch among so many workers; the others are much alike. */
static void add_best_grid(const struct gpu *gpu, struct step *step, struct tile tile,
			  int32_t workers, struct tiles *tiles)
{
	static const uint8_t runs[] = { 1, 2, 4, 7 };
	struct tile best = { .cost = INFINITY };

	for (int32_t across = 1; across <= workers; across++) {
		for (size_t i = 0; workers % across == 0 && i < ARRAY_SIZE(runs); i++) {
			tile.grid = (struct grid){ workers / across, across, .workers_k = 1 };
			tile.run = runs[i];
			apply(gpu, step, &tile);
			tile.cost = estimate(gpu, step);
			if (tile.cost < best.cost)
				best = tile;
		}
	}
	tiles_add(tiles, &best);
}

static void list_tiles(const struct gpu *gpu, struct step *step, struct tiles *tiles)
{
	static const uint8_t patches[][2] = {
		{ 2, 4 },  { 2, 7 },  { 4, 4 },	 { 4, 7 },  { 4, 8 },	{ 7, 7 },   { 8, 8 },
		{ 4, 14 }, { 7, 14 }, { 8, 14 }, { 8, 16 }, { 14, 14 }, { 16, 16 },
	};
	static const uint8_t slices[] = { 1, 2, 3, 4, 6, 8 }, workers[] = { 2, 4, 6, 8, 12, 16 };
	struct tile tile = { .shader = SHADER_BLOCK };

	tiles->count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(patches) * ARRAY_SIZE(slices); i++) {
		tile.patch_h = patches[i / ARRAY_SIZE(slices)][0];
		tile.patch_w = patches[i / ARRAY_SIZE(slices)][1];
		tile.chunks = slices[i % ARRAY_SIZE(slices)] * gpu->matrix16.m / 8;
		for (size_t j = 0; j < ARRAY_SIZE(workers); j++)
			for (tile.prefetch = 0; tile.prefetch <= 1; tile.prefetch++)
				add_best_grid(gpu, step, tile, workers[j], tiles);
	}
}

/* The bias is split in two halves, whose sum is all but exact. */
static float get_weight(const void *source, int32_t column, int32_t k)
{
	const struct pointwise *p = source;
	int32_t depth = last_dim(&p->w->desc);
	float bias;

	if (column >= p->w->desc.shape[0] || k >= depth + 2 * p->biased)
		return 0;
	if (k < depth)
		return constant_float(p->w, (size_t)column * depth + k);
	bias = epilogue_bias(p->plan, p->epilogue, column);
	return k == depth ? bias : bias - f16_to_float(f16_from_float(bias));
}

static uint16_t *pack_pointwise(const struct plan *plan, const struct epilogue *e, bool biased,
				uint16_t *to, const int32_t columns[2], const int32_t depths[2])
{
	const struct pointwise source = { plan, e, input_of(plan, e->layer, 1), biased };

	for (int32_t column = columns[0]; column < columns[1]; column += plan->gpu->matrix16.n)
		for (int32_t k = depths[0]; k < depths[1]; k += plan->gpu->matrix16.k)
			to = pack_fragment(plan->gpu, to, get_weight, &source, column, k);
	return to;
}

static enum nna_status pack(struct plan *plan, struct step *step, const struct chain *chain)
{
	const struct nna_value *filter = input_of(plan, chain->filter.layer, 1);
	const struct choices *c = &step->choices;
	const int32_t inputs[] = { 0, c->expand * c->fragment_k };
	const int32_t outputs[] = { 0, c->project ? block_n(c) : 0 };
	int32_t slice = c->chunks * 8, taps = c->kernel * c->kernel;
	size_t halves = (size_t)count_slices(step) * slice * (inputs[1] + taps + 1 + outputs[1]);
	uint16_t *to = plan_constants(plan, &step->operands[BIND_W], halves * 2 + outputs[1] * 4);

	if (!to)
		return nna_no_memory();
	step->sizes.channels_at = halves / 8;
	for (int32_t first = 0; first < step->sizes.depth; first += slice) {
		const int32_t wide[] = { first, first + slice };

		if (c->expand)
			to = pack_pointwise(plan, &chain->expand, true, to, wide, inputs);
		for (int32_t tap = 0; tap <= taps; tap++, to += slice)
			for (int32_t i = first; i < MIN(wide[1], step->sizes.depth); i++)
				to[i - first] = f16_from_float(
					tap < taps ? constant_float(filter, i * taps + tap) :
						     epilogue_bias(plan, &chain->filter, i));
		if (c->project)
			to = pack_pointwise(plan, &chain->project, false, to, outputs, wide);
	}
	for (int32_t i = 0; i < step->sizes.columns; i++)
		epilogue_pack(plan, &chain->project, to, i, i, 0);
	return NNA_OK;
}

/* Leaves the candidates in the plan. Infinite if there are none. */
static float least_cost(struct plan *plan, const struct chain *chain, bool project)
{
	struct step draft = { 0 };
	float least = INFINITY;

	if (project ? !chain->project.layer :
		      !chain->expand.layer || plan_storage(plan, chain->filter.output) != TYPE_F16)
		return least;
	describe(plan, chain, project, &draft);
	list_tiles(plan->gpu, &draft, plan->tiles);
	for (size_t i = 0; i < plan->tiles->count; i++)
		least = MIN(least, plan->tiles->list[i].cost);
	return least;
}

static enum nna_status emit(struct plan *plan, const struct nna_layer *layer,
			    const struct chain *chain, bool project)
{
	struct step *step;
	struct choices *c;

	if (isinf(least_cost(plan, chain, project)))
		return NNA_UNSUPPORTED;
	step = step_add(plan, layer, SHADER_BLOCK);
	c = &step->choices;
	describe(plan, chain, project, step);
	apply(plan->gpu, step, tiles_pick(plan, layer, plan->tiles));
	step_use(plan, step, BIND_X, layer->inputs[0]);
	if (c->expand) {
		epilogue_absorb(plan, step, &chain->expand);
		c->expand_bounds = clamp_sides(chain->expand.clamp);
		c->expand_activation = chain->expand.activation.kind;
		step->sizes.expand_low = chain->expand.clamp->min;
		step->sizes.expand_high = chain->expand.clamp->max;
	}
	epilogue_absorb(plan, step, &chain->filter);
	c->filter_bounds = clamp_sides(chain->filter.clamp);
	c->filter_activation = chain->filter.activation.kind;
	step->sizes.filter_low = chain->filter.clamp->min;
	step->sizes.filter_high = chain->filter.clamp->max;
	if (project)
		epilogue_apply(plan, step, &chain->project);
	else
		step_use(plan, step, BIND_Y, chain->filter.output);
	step_name(step, "f16_%sdepthwise%s_%dx%dx%d_w%dx%d_r%dp%d", c->expand ? "expand_" : "",
		  project ? "_project" : "", c->patch_h, c->patch_w, c->chunks * 8, c->workers_m,
		  c->workers_n, c->run, c->prefetch);
	return pack(plan, step, chain);
}

static enum fusion usual_fusion(struct plan *plan, const struct chain *chain)
{
	float rest = streaming_cost(plan->gpu, plan_bytes(plan, chain->filter.output));
	float first = chain->expand.layer ? least_cost(plan, chain, false) : 2 * rest;

	return least_cost(plan, chain, true) < first + rest ? FUSE_ALL : FUSE_EXPANSION;
}

enum nna_status plan_block(struct plan *plan, const struct nna_layer *layer)
{
	uint32_t index = index_of(plan, layer);
	enum fusion fusion = plan->picks ? plan->picks[index].fusion : FUSE_BY_COST;
	enum nna_status status = NNA_UNSUPPORTED;
	struct chain chain;

	if (!plan->half || !plan->gpu->has_lanes || plan->layers[index].chain != index ||
	    !find_chain(plan, layer, &chain))
		return NNA_UNSUPPORTED;
	plan->layers[index].chained = true;
	plan->layers[index_of(plan, chain.filter.layer)].chain = index;
	if (chain.project.layer)
		plan->layers[index_of(plan, chain.project.layer)].chain = index;
	if (plan->gpu->switches.shuffle)
		fusion = FUSE_EXPANSION + (plan->gpu->switches.shuffle + index) % 2;
	if (fusion == FUSE_BY_COST)
		fusion = usual_fusion(plan, &chain);
	if (fusion == FUSE_ALL)
		status = emit(plan, layer, &chain, true);
	if (fusion != FUSE_NOTHING && status == NNA_UNSUPPORTED)
		status = emit(plan, layer, &chain, false);
	return status;
}
