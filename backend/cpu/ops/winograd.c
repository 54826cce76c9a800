// SPDX-License-Identifier: MIT
/*
 * 3x3 float convolution by Winograd's method: a tile of 4x4 outputs takes 36 products of
 * channels, not 144. The weights take four times the memory.
 */
#include "backend/cpu/ops/product.h"

/* The point whose value reaches every output of a tile unscaled, and so carries the bias. */
#define BIAS_POINT 7
#define LEAST_TILES 12
#define MOST_TILES 48

/**
 * struct plan - a step's
 * @product: at one point; a panel's 36 lie together
 * @direct: with the nine taps for segments
 * @down: tiles in an image's height
 * @across: and in its width
 * @tiles: in the whole batch
 * @block: tiles at a time
 * @in_pitch: bytes for a tile's channels at one point of the transformed input
 * @in_step: from one point to the next there
 * @out_pitch: the same for one panel's products
 * @out_step: likewise
 */
struct plan {
	struct product product, direct;
	size_t down, across, tiles, block;
	size_t in_pitch, in_step, out_pitch, out_step;
};

static struct plan plan(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_isa *isa = b->isa;
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	struct plan p = {
		.product = product_layout(b, step, cpu_channels(y), 1, cpu_channels(x)),
		.direct = product_layout(b, step, cpu_channels(y), 9, cpu_channels(x)),
		.down = howmany(y->desc.shape[1], 4),
		.across = howmany(y->desc.shape[2], 4),
		.in_pitch = roundup(cpu_pixel_bytes(x), isa->vector_bytes),
	};
	size_t room = CLAMP(product_bytes(&p.product) * WINOGRAD_POINTS, 128 << 10, 1 << 20);

	p.product.ends_in_half = p.direct.ends_in_half = false;
	p.tiles = y->desc.shape[0] * p.down * p.across;
	p.out_pitch = MIN(p.product.widest, p.product.vectors) * isa->vector_bytes;
	p.block =
		CLAMP(room / WINOGRAD_POINTS / (p.in_pitch + p.out_pitch), LEAST_TILES, MOST_TILES);
	p.block = MIN(p.block + p.block / 2, p.tiles);
	/* An odd number of cache lines apart, or the points would all fall in one set. */
	p.in_step = (howmany(p.block * p.in_pitch, CACHE_LINE) | 1) * CACHE_LINE;
	p.out_step = (howmany(p.block * p.out_pitch, CACHE_LINE) | 1) * CACHE_LINE;
	return p;
}

static bool supports(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_window *window = &step->params.conv.window;
	const struct cpu_tensor *w = step->in[1];

	if (b->frugal || step->ordered_sums || w->desc.rank != 4 || !w->data ||
	    step->params.conv.groups > 1)
		return false;
	for (int d = 0; d < 2; d++)
		if (w->desc.shape[1 + d] != 3 || window->stride[d] != 1 || window->dilation[d] != 1)
			return false;
	return product_is_f32(step);
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	struct plan p = plan(b, step);
	double passes = (double)howmany(p.tiles, p.block);
	double weights = (double)(WINOGRAD_POINTS * product_bytes(&p.product));
	size_t vectors = p.in_pitch / b->isa->vector_bytes + p.product.vectors;

	/* Weights this large come from memory on every pass. */
	return WINOGRAD_POINTS * (product_cycles(b->isa, &p.product, p.tiles) + passes * 60) +
	       (double)(p.tiles * vectors) * 130 +
	       weights * passes / (weights > 512 << 10 ? 8 : 48);
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	struct plan *p = cpu_alloc(b, struct plan, 1);

	if (!p)
		return b->status;
	*p = plan(b, step);
	step->priv = p;
	step->window = (struct cpu_window){ .count = p->tiles,
					    .granule = 1,
					    .columns = p->product.panels };
	step->weight_bytes = WINOGRAD_POINTS * product_bytes(&p->product);
	step->scratch_bytes = WINOGRAD_POINTS * (p->in_step + p->out_step);
	return NNA_OK;
}

static size_t panel_bytes(const struct product *p, size_t panel)
{
	return product_panel_offset(p, panel + 1) - product_panel_offset(p, panel);
}

/* A panel is packed as for the direct product, and then transformed. */
static enum nna_status pack(const struct cpu_isa *isa, struct cpu_step *step)
{
	const struct product *p = &((const struct plan *)step->priv)->product;
	struct product direct = ((const struct plan *)step->priv)->direct;
	struct product_source source =
		product_rows(&direct, step, step->in[1], cpu_input(step, 2), 0);
	char *taps = malloc(direct.widest * direct.vector_bytes);

	if (!taps)
		return nna_no_memory();
	for (size_t i = 0; i < p->panels; i++) {
		char *to = step->weights + WINOGRAD_POINTS * product_panel_offset(p, i);
		size_t bytes = panel_bytes(p, i),
		       header = bytes / p->vector_bytes * isa->vector_bytes;

		product_pack(isa, &direct, i, &source, taps, NULL);
		memcpy(to + BIAS_POINT * bytes, taps, header);
		isa->winograd->weights(to + header, bytes, taps + header, bytes - header,
				       bytes - header);
	}
	free(taps);
	cpu_forget_weights(step);
	return NNA_OK;
}

/* A bit for each of the six places from @first on that lies within @size. */
static unsigned int inside(ptrdiff_t first, ptrdiff_t size)
{
	return ((1u << CLAMP(size - first, 0, 6)) - 1) & -(1u << CLAMP(-first, 0, 6));
}

/* Point @w at a tile of @t, moved back by the padding. Returns the tile's pixel. */
static ptrdiff_t aim(struct winograd *w, const struct plan *p, const struct cpu_task *task,
		     const struct cpu_tensor *t, size_t tile, const int32_t *before)
{
	ptrdiff_t height = t->desc.shape[1], width = t->desc.shape[2],
		  line = (ptrdiff_t)(tile / p->across);
	ptrdiff_t y = line % (ptrdiff_t)p->down * 4 - before[0],
		  x = (ptrdiff_t)(tile % p->across) * 4 - before[1];
	ptrdiff_t pixel = (line / (ptrdiff_t)p->down * height + y) * width + x;

	w->pixels = cpu_data(task, t) + pixel * (ptrdiff_t)t->pitch;
	w->pitch = t->pitch;
	w->row_pitch = width * t->pitch;
	w->rows = inside(y, height);
	w->columns = inside(x, width);
	return pixel;
}

static void run_panel(const struct cpu_step *step, const struct cpu_task *task, size_t first,
		      size_t count, size_t panel)
{
	static const int32_t no_padding[2];
	const struct cpu_tensor *y = step->out[0], *addend = cpu_input(step, CPU_ADDEND);
	const struct plan *p = step->priv;
	struct product_panel columns = product_panel(task->isa, &p->product, panel);
	const char *weights =
		step->weights + WINOGRAD_POINTS * product_panel_offset(&p->product, panel);
	char *products = task->scratch + WINOGRAD_POINTS * p->in_step;
	struct nna_clamp clamp = cpu_float_range(step);
	struct winograd w = { .point_step = p->out_step,
			      .channels = columns.columns,
			      .min = clamp.min,
			      .max = clamp.max };
	struct gemm g = {
		.rows = product_plain_rows(&p->product, NULL, count, p->in_pitch),
		.out_pitch = p->out_pitch,
		.columns = columns.vectors * task->isa->vector_bytes / sizeof(float),
		.min = -INFINITY,
		.max = INFINITY,
	};

	for (size_t point = 0; point < WINOGRAD_POINTS; point++) {
		g.rows.data = task->scratch + point * p->in_step;
		g.header = weights + point * columns.vectors * p->product.vector_bytes;
		g.weights = g.header + columns.vectors * task->isa->vector_bytes;
		g.out = products + point * p->out_step;
		task->isa->gemm->multiply[false][columns.vectors - 1](&g);
	}
	for (size_t i = 0; i < count; i++) {
		size_t pixel = aim(&w, p, task, y, first + i, no_padding);

		w.pixels += columns.first * sizeof(float);
		w.points = products + i * p->out_pitch;
		if (addend) {
			w.addend = cpu_pixel(task, addend, pixel) + columns.first * sizeof(float);
			w.addend_pitch = addend->pitch;
			w.addend_row_pitch = y->desc.shape[2] * addend->pitch;
		}
		task->isa->winograd->output(&w);
	}
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct plan *p = step->priv;
	struct winograd w = { .point_step = p->in_step, .channels = cpu_channels(step->in[0]) };
	size_t total = task->end - task->begin, block = howmany(total, howmany(total, p->block));

	for (size_t first = task->begin; first < task->end; first += block) {
		size_t count = MIN(block, task->end - first);

		for (size_t i = 0; i < count; i++) {
			aim(&w, p, task, step->in[0], first + i, step->params.conv.window.before);
			w.points = task->scratch + i * p->in_pitch;
			task->isa->winograd->input(&w);
		}
		for (size_t panel = task->first_column; panel < task->end_column; panel++)
			run_panel(step, task, first, count, panel);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_winograd = {
	"f32_winograd", CPU_TAKES_PITCH | CPU_TAKES_ADDEND, supports, estimate, create, pack, run,
};
