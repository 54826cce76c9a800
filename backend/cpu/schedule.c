// SPDX-License-Identifier: MIT
/*
 * From steps to stages. Where one step's result is read only by the next, row by row, the two
 * form a chain: tiles of rows go through all of it while they are in the cache, the tensors in
 * between never exist whole, and threads need not wait for each other in between.
 */
#include "backend/cpu/ops/ops.h"
#include "backend/cpu/workload.h"

/* The least work that is worth handing to another core. */
#define LEAST_CHUNK_CYCLES 6000
/* What threads lose when they all meet, and fetch each other's results. */
#define MEETING_CYCLES 2500
/* Chunks per thread where more cost nothing, so that fast cores can take from slow ones. */
#define SPARE_CHUNKS 4
/* With fewer pixels at a time, a step spends its time fetching weights. */
#define LEAST_TILE_PIXELS 48

static size_t input_row_bound(const struct cpu_geometry *g, size_t row, ptrdiff_t reach)
{
	struct cpu_row at = cpu_locate_row(g, row);

	return at.image * g->in[1] + CLAMP(at.y + reach, 0, g->in[1]);
}

static struct cpu_range input_range(const struct cpu_step *step, struct cpu_range out)
{
	const struct cpu_geometry *g = step->geometry;

	if (step->window.border == CPU_READS_SAME_PIXELS)
		return out;
	if (out.begin == out.end)
		return (struct cpu_range){ 0 };
	return (struct cpu_range){
		input_row_bound(g, out.begin / g->out[2], 0) * g->in[2],
		input_row_bound(g, out.end / g->out[2] - 1, (g->size[1] - 1) * g->dilation[1] + 1) *
			g->in[2],
	};
}

void cpu_trace_back(const struct cpu_stage *stage, struct cpu_range *ranges)
{
	for (uint32_t i = stage->link_count - 1; i; i--) {
		struct cpu_range range = input_range(stage->links[i].step, ranges[i]);
		size_t granule = stage->links[i - 1].step->window.granule;

		ranges[i - 1].begin = range.begin / granule * granule;
		ranges[i - 1].end = roundup(range.end, granule);
	}
}

/* Whether @next reads @step's result, alone and in order, and nothing else from the chain. */
static bool feeds(const struct cpu_workload *w, const struct cpu_step *step,
		  const struct cpu_step *next)
{
	const struct cpu_tensor *out = step->out[0];
	const struct cpu_base *base = &w->bases[out->base];
	uint32_t ordered = next->op == NNA_OP_BINARY ? 2 : 1;

	if (!step->window.of_pixels || !next->window.of_pixels ||
	    next->window.border == CPU_READS_ANYWHERE || out->base < w->port_count ||
	    base->readers != 1 || base->writers != 1 ||
	    nna_desc_bytes(&out->desc) != nna_desc_bytes(&base->root->desc))
		return false;
	for (uint32_t i = 0; i < ordered; i++) {
		const struct cpu_tensor *in = next->in[i];

		if (!in->data && in->base == out->base)
			return nna_desc_same_shape(&in->desc, &out->desc) &&
			       (next->window.border == CPU_READS_ROWS ||
				cpu_pixels(in) == next->window.count);
	}
	return false;
}

/* Cuts fall between rows, if anything at the chain's end works in rows. */
static size_t stage_granule(const struct cpu_stage *stage)
{
	uint32_t i = stage->link_count - 1;

	while (i && stage->links[i].step->window.border == CPU_READS_SAME_PIXELS)
		i--;
	return stage->links[i].step->window.granule;
}

static const struct cpu_step *last_step(const struct cpu_stage *stage)
{
	return stage->links[stage->link_count - 1].step;
}

/* The ranges for @units of the last step, in the middle of the first image. */
static void trace_sample(const struct cpu_stage *stage, size_t units, struct cpu_range *ranges)
{
	const struct cpu_step *last = last_step(stage);
	size_t granule = stage_granule(stage), count = last->window.count;
	size_t image = last->out[0]->desc.rank > 2 ? count / last->out[0]->desc.shape[0] : count;
	size_t begin = (image - MIN(image, units)) / 2 / granule * granule;

	ranges[stage->link_count - 1] = (struct cpu_range){ begin, MIN(begin + units, count) };
	cpu_trace_back(stage, ranges);
}

static size_t buffer_bytes(const struct cpu_stage *stage, size_t tile)
{
	struct cpu_range ranges[MAX_CHAIN];
	size_t bytes = 0;

	trace_sample(stage, tile, ranges);
	for (uint32_t i = 0; i + 1 < stage->link_count; i++)
		bytes += (ranges[i].end - ranges[i].begin) * stage->links[i].step->out[0]->pitch;
	return bytes;
}

/* The largest tile whose buffers fit in @room, evened out over @units. */
static size_t pick_tile(const struct cpu_stage *stage, size_t units, size_t room)
{
	size_t granule = stage_granule(stage), low = 1, high = howmany(units, granule);
	size_t total = high;

	while (low < high) {
		size_t middle = (low + high + 1) / 2;

		if (buffer_bytes(stage, middle * granule) <= room)
			low = middle;
		else
			high = middle - 1;
	}
	return howmany(total, howmany(total, low)) * granule;
}

struct planner {
	const struct cpu_workload *w;
	bool frugal;
	size_t room; /* for a chain's buffers */
};

static uint32_t useful_chunks(const struct planner *p, double cycles, size_t units)
{
	return (uint32_t)MAX(MIN(MIN(cycles / LEAST_CHUNK_CYCLES, (double)units), p->w->threads),
			     1);
}

/* A lone step is cut so that the threads share whichever is smaller, its input or its weights. */
static double plan_lone_step(const struct planner *p, struct cpu_stage *stage)
{
	const struct cpu_step *step = stage->links[0].step;
	const struct cpu_window *window = &step->window;
	size_t rows = window->count / window->granule, units;
	uint32_t by_rows = useful_chunks(p, step->cycles, rows);
	uint32_t by_columns = useful_chunks(p, step->cycles, window->columns), threads;
	bool heavy = step->weight_bytes > nna_desc_bytes(&step->in[0]->desc);

	stage->by_columns = by_columns > by_rows || (by_columns == by_rows && heavy);
	threads = stage->by_columns ? by_columns : by_rows;
	units = stage->by_columns ? window->columns : rows;
	stage->chunks = threads;
	while (threads > 1 && stage->chunks < threads * SPARE_CHUNKS &&
	       stage->chunks + threads <= units / 2 &&
	       step->cycles / (stage->chunks + threads) > 8 * LEAST_CHUNK_CYCLES)
		stage->chunks += threads;
	return step->cycles * (double)howmany(units, threads) / (double)units;
}

/* Each thread works out the borders of its own part, and each tile reads all the weights. */
static double plan_chain(const struct planner *p, struct cpu_stage *stage)
{
	size_t granule = stage_granule(stage), rows = last_step(stage)->window.count / granule;
	struct cpu_range part[MAX_CHAIN], tile[MAX_CHAIN];
	double total = 0, cycles = 0;
	size_t units, weights = 0, tiles;

	for (uint32_t i = 0; i < stage->link_count; i++) {
		total += stage->links[i].step->cycles;
		weights += stage->links[i].step->weight_bytes;
	}
	stage->by_columns = false;
	stage->chunks = useful_chunks(p, total, rows);
	units = howmany(rows, stage->chunks) * granule;
	stage->tile = pick_tile(stage, units, p->room);
	tiles = howmany(units, stage->tile);

	trace_sample(stage, units, part);
	trace_sample(stage, stage->tile, tile);
	for (uint32_t i = 0; i < stage->link_count; i++) {
		const struct cpu_step *step = stage->links[i].step;
		double pixels = (double)(part[i].end - part[i].begin),
		       count = (double)step->window.count;
		double per_tile = pixels / (double)tiles;
		double even = count * (double)units / (double)last_step(stage)->window.count;

		/* Of two parts, each has a border on one side only. */
		cycles +=
			step->cycles * (stage->chunks == 2 ? (pixels + even) / 2 : pixels) / count;
		cycles += (double)tiles * 150;
		if (per_tile < LEAST_TILE_PIXELS && per_tile < count)
			cycles += (double)step->weight_bytes * (double)tiles / 32;
		/* The rows that the next tile needs again are moved. */
		cycles += MAX((double)(tile[i].end - tile[i].begin) - per_tile, 0) *
			  (double)(step->out[0]->pitch * (tiles - 1)) / 32;
	}
	if (weights + p->room > p->w->device->cache_bytes / 4 * 3)
		cycles += (double)(weights * (tiles - 1)) / 16;
	return cycles;
}

/* Cycles for a stage, with what it costs to leave its result in memory for the next. */
static double plan_stage(const struct planner *p, struct cpu_stage *stage)
{
	double cycles = stage->link_count == 1 ? plan_lone_step(p, stage) : plan_chain(p, stage);
	double threads = MIN(stage->chunks, p->w->threads);
	double bytes = (double)nna_desc_bytes(&last_step(stage)->out[0]->desc);
	double cached = (double)p->w->device->cache_bytes / 3;

	if (p->frugal)
		return cycles + bytes * 16;
	if (threads > 1)
		cycles += MEETING_CYCLES + (stage->by_columns ? bytes / 32 : 0);
	return cycles + MAX(bytes / threads - cached, 0) / 6;
}

/* The cheapest way to run the first steps: what it costs, and where its last stage starts. */
struct prefix {
	double cycles;
	uint32_t start;
};

static void find_cuts(const struct planner *p, struct cpu_link *links, uint32_t count,
		      struct prefix *best)
{
	for (uint32_t end = 1; end <= count; end++) {
		best[end].cycles = INFINITY;
		for (uint32_t start = end - 1; end - start <= MAX_CHAIN; start--) {
			struct cpu_stage stage = { .links = links + start,
						   .link_count = end - start };
			double cycles = best[start].cycles + plan_stage(p, &stage);

			if (cycles < best[end].cycles)
				best[end] = (struct prefix){ cycles, start };
			if (!start || !feeds(p->w, links[start - 1].step, links[start].step))
				break;
		}
	}
}

struct cpu_range cpu_chunk_range(const struct cpu_stage *stage, uint32_t chunk)
{
	const struct cpu_window *window = &last_step(stage)->window;
	uint64_t granule = stage->by_columns ? 1 : stage_granule(stage);
	uint64_t units = stage->by_columns ? window->columns : window->count / granule;

	return (struct cpu_range){ units * chunk / stage->chunks * granule,
				   units * (chunk + 1) / stage->chunks * granule };
}

/* Walk every tile as a run will, to find the most that each buffer holds. */
static size_t size_buffers(struct cpu_workload *w, struct cpu_stage *stage)
{
	uint32_t last = stage->link_count - 1;
	struct cpu_range ranges[MAX_CHAIN];
	size_t bytes = 0;

	for (uint32_t chunk = 0; last && chunk < stage->chunks; chunk++) {
		struct cpu_range part = cpu_chunk_range(stage, chunk);

		for (size_t at = part.begin; at < part.end; at += stage->tile) {
			ranges[last] = (struct cpu_range){ at, MIN(at + stage->tile, part.end) };
			cpu_trace_back(stage, ranges);
			for (uint32_t i = 0; i < last; i++)
				stage->links[i].capacity = MAX(stage->links[i].capacity,
							       ranges[i].end - ranges[i].begin);
		}
	}
	for (uint32_t i = 0; i <= last; i++)
		bytes = MAX(bytes, roundup(stage->links[i].step->scratch_bytes, CACHE_LINE));
	for (uint32_t i = 0; i < last; i++) {
		const struct cpu_tensor *out = stage->links[i].step->out[0];

		w->bases[out->base].chained = true;
		stage->links[i].offset = bytes;
		bytes += roundup(stage->links[i].capacity * out->pitch, CACHE_LINE);
	}
	return bytes;
}

static void finish_stages(const struct planner *p, struct cpu_workload *w)
{
	uint32_t most_chunks = 1;

	for (uint32_t i = 0; i < w->stage_count; i++) {
		struct cpu_stage *stage = &w->stages[i];

		plan_stage(p, stage);
		w->thread_bytes = MAX(w->thread_bytes, size_buffers(w, stage));
		stage->chunks_before = w->chunk_count;
		w->chunk_count += stage->chunks;
		most_chunks = MAX(most_chunks, stage->chunks);
	}
	w->threads = MIN(w->threads, most_chunks);
}

void cpu_schedule(struct cpu_build *b, struct cpu_workload *w)
{
	struct planner p = { w, b->frugal, w->device->cache_bytes / (b->frugal ? 32 : 4) };
	struct cpu_link *links;
	struct prefix *best;
	uint32_t count = 0;

	for (const struct cpu_step *step = b->steps; step; step = step->next)
		count++;
	links = cpu_alloc(b, struct cpu_link, count);
	best = cpu_alloc(b, struct prefix, count + 1);
	if (!links || !best)
		return;
	count = 0;
	for (const struct cpu_step *step = b->steps; step; step = step->next)
		links[count++].step = step;

	find_cuts(&p, links, count, best);
	for (uint32_t end = count; end; end = best[end].start)
		w->stage_count++;
	w->stages = cpu_alloc(b, struct cpu_stage, w->stage_count);
	if (!w->stages)
		return;
	for (uint32_t end = count, i = w->stage_count; end; end = best[end].start)
		w->stages[--i] = (struct cpu_stage){ .links = links + best[end].start,
						     .link_count = end - best[end].start };
	finish_stages(&p, w);
}
