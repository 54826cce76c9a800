// SPDX-License-Identifier: MIT
/*
 * Convolution of any rank, and the fully connected layer, as a product of the image's windows
 * and the weights. Windows are never unfolded: the kernel reads each as a few runs of bytes,
 * from the tensor itself or from a padded copy of a band of its rows.
 */
#include "backend/cpu/ops/product.h"

#define MOST_BAND_BYTES ((double)(1 << 28))
/* Rows at a time: enough to be worth a pass over the weights, and few enough to stay cached. */
#define LEAST_BLOCK_PIXELS 48
#define LEAST_BLOCK_BYTES (64 << 10)
#define MOST_BLOCK_BYTES (512 << 10)

/**
 * struct conv - a step's plan
 * @g: for a pointwise layer, one column of pixels
 * @product: of one group
 * @groups: how many
 * @staged: rows are copied into a band first
 * @lines: output rows at a time
 * @band_pitch: bytes in a padded row
 * @band_rows: rows of the band for each depth of the window
 * @segments: offsets of a window's runs
 * @gemm: all that does not change between calls
 */
struct conv {
	struct cpu_geometry g;
	struct product product;
	size_t groups;
	bool pointwise, staged;
	size_t lines, band_pitch, band_rows;
	uint32_t *segments;
	struct gemm gemm;
};

static ptrdiff_t span(const struct cpu_geometry *g, int d, ptrdiff_t outputs)
{
	return (outputs - 1) * g->stride[d] + (g->size[d] - 1) * g->dilation[d] + 1;
}

static struct conv plan(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *x = step->in[0], *w = step->in[1];
	struct conv c = { .groups = MAX(step->params.conv.groups, 1), .pointwise = true };
	size_t depth = cpu_channels(w), taps = cpu_extent(w, 1, w->desc.rank - 1), merged = 1;

	if (step->op == NNA_OP_CONV) {
		c.g = cpu_geometry_of(step, &step->params.conv.window, w->desc.shape + 1, false);
		for (int d = 0; d < 3; d++) {
			c.staged |= c.g.size[d] > 1 || c.g.before[d] || c.g.after[d];
			c.pointwise &= !c.staged && c.g.stride[d] == 1;
		}
	}
	if (c.pointwise) {
		c.g = (struct cpu_geometry){ .batch = 1 };
		for (int d = 0; d < 3; d++) {
			c.g.in[d] = c.g.out[d] = d == 1 ? (ptrdiff_t)cpu_pixels(x) : 1;
			c.g.size[d] = c.g.stride[d] = c.g.dilation[d] = 1;
		}
	}
	/* The 8-bit kernel reads whole words, which only the band has room for. */
	c.staged |= !cpu_is_float(x) && depth % 4;

	/* Neighbouring taps are one run, unless something lies between them. */
	if (c.groups == 1 && c.g.dilation[2] == 1)
		merged = c.g.size[2];
	if (c.groups == 1 && c.g.dilation[1] == 1 && span(&c.g, 2, c.g.out[2]) == (ptrdiff_t)merged)
		merged *= c.g.size[1];
	c.product =
		product_layout(b, step, w->desc.shape[0] / c.groups, taps / merged, merged * depth);
	return c;
}

static bool fits(const struct cpu_build *b, const struct cpu_step *step)
{
	struct conv c = plan(b, step);

	return (double)span(&c.g, 2, c.g.out[2]) * (double)span(&c.g, 1, 1) * (double)c.g.size[0] *
		       (double)cpu_pixel_bytes(step->in[0]) <=
	       MOST_BAND_BYTES;
}

/* A depth multiplier is better rewritten than run as groups of one channel. */
static bool has_usable_weights(const struct cpu_step *step)
{
	return step->in[1]->data &&
	       (step->params.conv.groups <= 1 || cpu_channels(step->in[1]) > 1);
}

static bool supports_f32(const struct cpu_build *b, const struct cpu_step *step)
{
	return has_usable_weights(step) && product_is_f32(step) && fits(b, step);
}

static bool supports_q8(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *w = step->in[1];

	return has_usable_weights(step) && product_is_q8(b, step, cpu_extent(w, 1, w->desc.rank)) &&
	       fits(b, step);
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	struct conv c = plan(b, step);

	return (double)c.groups * product_cycles(b->isa, &c.product, cpu_pixels(step->out[0])) +
	       (c.staged ? (double)nna_desc_bytes(&step->in[0]->desc) / 24 : 0);
}

static void size_band(const struct cpu_build *b, const struct cpu_step *step, struct conv *c)
{
	const struct cpu_geometry *g = &c->g;
	size_t weights = c->groups * product_bytes(&c->product), line;
	size_t room = b->frugal ? 0 : CLAMP(weights, LEAST_BLOCK_BYTES, MOST_BLOCK_BYTES);

	c->band_pitch = span(g, 2, g->out[2]) * cpu_pixel_bytes(step->in[0]);
	line = c->band_pitch * g->stride[1] * g->size[0];
	c->lines = MAX(room / (line + g->out[2] * cpu_pixel_bytes(step->out[0]) / 2),
		       howmany(LEAST_BLOCK_PIXELS, (size_t)g->out[2]));
	c->lines = MIN(c->lines, MAX((size_t)MOST_BAND_BYTES / line, 1));
	/* Even blocks, of whole tiles where the lines are single pixels. */
	c->lines = howmany((size_t)g->out[1], MAX(g->out[1] / c->lines, 1));
	if (g->out[2] == 1)
		c->lines = MIN(roundup(c->lines, 24), (size_t)g->out[1]);
	c->band_rows = span(g, 1, (ptrdiff_t)c->lines);
}

static void list_segments(const struct cpu_step *step, struct conv *c)
{
	const struct cpu_geometry *g = &c->g;
	size_t taps = g->size[0] * g->size[1] * g->size[2];

	for (size_t i = 0; i < c->product.segments; i++) {
		size_t tap = i * (taps / c->product.segments), x = tap % g->size[2];
		size_t y = tap / g->size[2] % g->size[1], z = tap / g->size[2] / g->size[1];

		c->segments[i] = (z * c->band_rows + y * g->dilation[1]) * c->band_pitch +
				 x * g->dilation[2] * cpu_pixel_bytes(step->in[0]);
	}
}

static size_t band_bytes(const struct conv *c)
{
	return c->staged ? roundup(c->g.size[0] * c->band_rows * c->band_pitch + 4, CACHE_LINE) : 0;
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	const struct cpu_tensor *addend = cpu_input(step, CPU_ADDEND);
	struct conv *c = cpu_alloc(b, struct conv, 1);
	size_t pixel;

	if (!c)
		return b->status;
	*c = plan(b, step);
	c->segments = cpu_alloc(b, uint32_t, c->product.segments);
	if (!c->segments)
		return b->status;
	size_band(b, step, c);
	list_segments(step, c);

	pixel = c->staged ? cpu_pixel_bytes(step->in[0]) : step->in[0]->pitch;
	c->gemm = product_gemm(&c->product, step);
	c->gemm.addend_pitch = addend ? addend->pitch : 0;
	c->gemm.rows = (struct gemm_rows){
		.pitch = pixel * c->g.stride[2],
		.width = c->pointwise ? SIZE_MAX : (size_t)c->g.out[2],
		.segments = c->segments,
		.segment_count = c->product.segments,
		.depth = c->product.depth,
	};

	step->priv = c;
	step->weight_bytes = c->groups * product_bytes(&c->product);
	step->scratch_bytes =
		band_bytes(c) + product_run_scratch(&c->product, c->lines * c->g.out[2]);
	step->window.columns = c->groups * c->product.panels;
	step->takes_rows = !c->pointwise && step->in[0]->desc.rank == 4;
	if (!c->pointwise)
		return cpu_slide(b, step, &c->g);
	step->window.border = CPU_READS_SAME_PIXELS;
	return NNA_OK;
}

static enum nna_status pack(const struct cpu_isa *isa, struct cpu_step *step)
{
	const struct conv *c = step->priv;
	const struct product *p = &c->product;
	enum nna_status status = NNA_OK;

	for (size_t group = 0; !status && group < c->groups; group++) {
		struct product_source source =
			product_rows(p, step, step->in[1], cpu_input(step, 2), group * p->channels);

		status =
			product_pack_all(isa, p, &source, step->weights + group * product_bytes(p));
	}
	cpu_forget_weights(step);
	return status;
}

void cpu_forget_weights(struct cpu_step *step)
{
	for (uint32_t i = 1; i < MIN(step->input_count, CPU_ADDEND); i++)
		step->in[i] = NULL;
}

/* Copy the rows under @lines of output from @at on, with their padding. */
static void fill_band(const struct cpu_step *step, const struct cpu_task *task, struct cpu_row at,
		      size_t lines)
{
	const struct conv *c = step->priv;
	const struct cpu_geometry *g = &c->g;
	const struct cpu_tensor *x = step->in[0];
	ptrdiff_t width = span(g, 2, g->out[2]), rows = span(g, 1, (ptrdiff_t)lines);
	ptrdiff_t left = MIN(g->before[2], width), inside = MIN(width - left, g->in[2]);
	ptrdiff_t top = CLAMP(-at.y, 0, rows), bottom = CLAMP(g->in[1] - at.y, top, rows);
	size_t pixel = cpu_pixel_bytes(x), row_pitch = cpu_row_pitch(task, x, g->in[2]);
	size_t gap = (width - inside) * pixel;
	int zero = c->product.q8 ? x->desc.quant.zero_point[0] : 0;

	for (ptrdiff_t k = 0; k < g->size[0]; k++) {
		char *band = task->scratch + k * c->band_rows * c->band_pitch;
		ptrdiff_t z = at.z + k * g->dilation[0];
		struct plane copy = {
			.to = band + top * c->band_pitch + left * pixel,
			.rows = bottom - top,
			.columns = inside,
			.size = pixel,
			.to_pitch = c->band_pitch,
			.row_step = (ptrdiff_t)row_pitch,
			.column_step = (ptrdiff_t)x->pitch,
		};
		char *end;

		if (z < 0 || z >= g->in[0] || top == bottom || !inside) {
			memset(band, zero, rows * c->band_pitch);
			continue;
		}
		copy.from = cpu_data(task, x) +
			    ((at.image * g->in[0] + z) * g->in[1] + at.y + top) * row_pitch;
		task->isa->move->copy(&copy);

		/* One row's right padding and the next one's left are a single gap. */
		end = copy.to + inside * pixel;
		memset(band, zero, copy.to - band);
		for (size_t row = 1; gap && row < copy.rows; row++)
			memset(end + (row - 1) * c->band_pitch, zero, gap);
		end += (copy.rows - 1) * c->band_pitch;
		memset(end, zero, band + rows * c->band_pitch - end);
	}
}

static void multiply_groups(const struct cpu_step *step, const struct cpu_task *task,
			    const struct gemm *all)
{
	const struct conv *c = step->priv;
	const struct product *p = &c->product;
	size_t in_bytes = cpu_pixel_bytes(step->in[0]) / c->groups;
	size_t out_bytes = p->channels * (all->raw ? 4 : 1);
	struct gemm g = *all;

	for (size_t column = task->first_column; column < task->end_column;) {
		size_t group = column / p->panels, first = column % p->panels;
		size_t end = MIN(p->panels, first + task->end_column - column);

		g.rows.data = all->rows.data + group * in_bytes;
		g.out = all->out + group * out_bytes;
		g.addend = all->addend ? all->addend + group * out_bytes : NULL;
		product_run(task->isa, p,
			    step->weights + group * product_bytes(p) +
				    product_panel_offset(p, first),
			    first, end, &g, task->scratch + band_bytes(c));
		column += end - first;
	}
}

/* Floats need not be multiplied where a whole plane of the window lies in the padding. */
static void skip_padded_planes(const struct conv *c, struct cpu_row at, struct gemm_rows *rows)
{
	const struct cpu_geometry *g = &c->g;
	ptrdiff_t first = 0, end = g->size[0];
	size_t each = c->product.segments / end;

	while (first < end - 1 && at.z + first * g->dilation[0] < 0)
		first++;
	while (end > first + 1 && at.z + (end - 1) * g->dilation[0] >= g->in[0])
		end--;
	rows->skipped = first * each;
	rows->segments = c->segments + rows->skipped;
	rows->segment_count = (end - first) * each;
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *addend = cpu_input(step, CPU_ADDEND);
	const struct conv *c = step->priv;
	const struct cpu_geometry *g = &c->g;
	size_t width = g->out[2], end = task->end / width, lines;
	size_t row_pitch = c->staged ? c->band_pitch : cpu_row_pitch(task, x, g->in[2]);
	struct gemm gemm = c->gemm;

	gemm.rows.skip = (ptrdiff_t)(row_pitch * g->stride[1] - width * gemm.rows.pitch);
	for (size_t row = task->begin / width; row < end; row += lines) {
		struct cpu_row at = cpu_locate_row(g, row);
		size_t left = MIN(end - row, g->out[1] - row % g->out[1]);

		/* Only a band or the row sums limit a block, so a short remainder can join in. */
		lines = !step->scratch_bytes && left < c->lines * 3 / 2 ? left :
									  MIN(left, c->lines);
		if (c->staged)
			fill_band(step, task, at, lines);
		gemm.rows.data = c->staged ?
					 task->scratch :
					 cpu_data(task, x) + cpu_input_row(g, at, 0, 0) * row_pitch;
		gemm.rows.count = lines * width;
		if (g->size[0] > 1 && !c->product.q8)
			skip_padded_planes(c, at, &gemm.rows);
		gemm.out = cpu_pixel(task, step->out[0], row * width);
		gemm.addend = addend ? cpu_pixel(task, addend, row * width) : NULL;
		multiply_groups(step, task, &gemm);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_conv = {
	"f32_gemm", CPU_TAKES_PITCH | CPU_TAKES_ADDEND, supports_f32, estimate, create, pack, run,
};

const struct cpu_impl cpu_q8_conv = {
	"q8_gemm", CPU_TAKES_PITCH | CPU_EXACT, supports_q8, estimate, create, pack, run,
};
