// SPDX-License-Identifier: MIT
#include "backend/cpu/ops/product.h"

/* Longer float rows go in blocks, so that a panel's block stays in the cache for all the rows. */
#define BLOCK_DEPTH 4096
/* Bytes in a row, below which joining the halves costs more than they save. */
#define LEAST_HALF_DEPTH 64

bool product_is_f32(const struct cpu_step *step)
{
	const struct cpu_tensor *bias = cpu_input(step, 2);

	return cpu_is_f32(step->in[0]) && cpu_is_f32(step->in[1]) && cpu_is_f32(step->out[0]) &&
	       (!bias || (cpu_is_f32(bias) && bias->data));
}

static struct multiplier exact_multiplier(const struct cpu_step *step, size_t channel)
{
	return fixed_multiplier((double)quant_scale(&step->in[0]->desc, 0) *
				quant_scale(&step->in[1]->desc, channel) /
				quant_scale(&step->out[0]->desc, 0));
}

void product_scale(const struct cpu_step *step, size_t channel, bool exact, char *to,
		   size_t to_shifts)
{
	if (exact) {
		struct multiplier m = exact_multiplier(step, channel);

		*(int32_t *)to = m.mantissa;
		*(int32_t *)(to + to_shifts) = -m.shift;
	} else {
		*(float *)to = quant_product_scale(&step->in[0]->desc, &step->in[1]->desc,
						   &step->out[0]->desc, channel);
	}
}

bool product_is_q8(const struct cpu_build *b, const struct cpu_step *step, size_t depth)
{
	const struct cpu_tensor *x = step->in[0], *w = step->in[1], *y = step->out[0];
	const struct cpu_tensor *bias = cpu_input(step, 2);
	double most = (double)depth * 255 * 255;

	if (!cpu_is_q8(x) || !quant_is_byte(&w->desc) ||
	    (bias && (bias->desc.type != NNA_I32 || !bias->data)))
		return false;
	if (y->desc.type == NNA_I32 && !y->desc.quant.count)
		return !step->params.clamp.enabled;
	if (!cpu_is_q8(y) || (b->exact && step->op == NNA_OP_FULLY_CONNECTED))
		return false;
	for (size_t n = 0; b->exact && n < w->desc.quant.count; n++)
		if (exact_multiplier(step, n).shift > 0)
			return false;
	/* The kernels round to int32 before they saturate. */
	for (size_t n = 0; n < (bias ? cpu_channels(y) : w->desc.quant.count); n++) {
		double scale = quant_product_scale(&x->desc, &w->desc, &y->desc, n);

		if (scale >= 1 &&
		    scale * (most + (bias ? fabs((double)((const int32_t *)bias->data)[n]) : 0)) >=
			    0x1p31)
			return false;
	}
	return true;
}

static size_t header_vectors(const struct product *p)
{
	return 1 + p->needs_sums + p->q8 + p->exact;
}

/* A last panel of one vector would run at half speed, so it borrows another from its neighbour. */
static size_t first_vector(const struct product *p, size_t panel)
{
	bool borrows = panel && panel + 1 == p->panels && p->widest > 2 &&
		       p->vectors % p->widest == 1;

	return MIN(panel * p->widest - borrows, p->vectors);
}

/* Pairs of steps are summed in another order, and cannot be cut into blocks. */
static bool can_end_in_half(const struct cpu_build *b, const struct cpu_step *step,
			    const struct product *p)
{
	size_t lanes = b->isa->vector_bytes / 4,
	       vectors = p->vectors - first_vector(p, p->panels - 1);

	return b->isa->gemm->multiply_half[p->q8][vectors - 1] &&
	       (p->channels - 1) % lanes < lanes / 2 && p->depth > 4 &&
	       p->segments * p->depth >= LEAST_HALF_DEPTH &&
	       (p->q8 || (!step->ordered_sums && p->segments * p->depth <= BLOCK_DEPTH));
}

struct product product_layout(const struct cpu_build *b, const struct cpu_step *step,
			      size_t channels, size_t segments, size_t depth)
{
	const struct cpu_isa *isa = b->isa;
	const struct nna_tensor_desc *w = &step->in[1]->desc;
	struct product p = { .q8 = !cpu_is_float(step->in[0]), .channels = channels };

	for (size_t n = 0; p.q8 && n < w->quant.count; n++)
		p.needs_sums |= quant_zero(w, n) != 128;
	p.exact = p.q8 && b->exact;
	p.segments = segments;
	p.depth = depth * (p.q8 ? 1 : sizeof(float));
	p.vectors = howmany(channels, isa->vector_bytes / 4);
	p.widest = isa->gemm->most_vectors[p.q8];
	p.panels = howmany(p.vectors, p.widest);
	p.vector_bytes = (header_vectors(&p) + segments * howmany(p.depth, 4)) * isa->vector_bytes;
	p.ends_in_half = can_end_in_half(b, step, &p);
	return p;
}

double product_cycles(const struct cpu_isa *isa, const struct product *p, size_t rows)
{
	double lanes = (double)isa->vector_bytes / 4;
	double step = lanes * (p->q8 ? 4 : 1) / (double)isa->gemm->macs_per_cycle[p->q8];
	double steps = (double)(p->segments * howmany(p->depth, 4));

	return (double)rows * (((double)p->vectors - 0.5 * p->ends_in_half) * steps * step +
			       1.5 * (double)p->vectors) +
	       (double)product_bytes(p) / 40;
}

size_t product_panel_offset(const struct product *p, size_t panel)
{
	return first_vector(p, panel) * p->vector_bytes;
}

struct product_panel product_panel(const struct cpu_isa *isa, const struct product *p, size_t index)
{
	size_t lanes = isa->vector_bytes / 4, first = first_vector(p, index);
	size_t vectors = first_vector(p, index + 1) - first;

	return (struct product_panel){ first * lanes,
				       MIN(vectors * lanes, p->channels - first * lanes), vectors };
}

static bool is_half(const struct product *p, size_t panel)
{
	return p->ends_in_half && panel + 1 == p->panels;
}

static size_t padded_row(const struct product *p)
{
	return p->segments * roundup(p->depth, 4);
}

size_t product_pack_scratch(const struct cpu_isa *isa, const struct product *p)
{
	return p->q8 ? roundup(p->widest * isa->vector_bytes / 4 * padded_row(p), CACHE_LINE) : 0;
}

size_t product_run_scratch(const struct product *p, size_t rows)
{
	return p->needs_sums ? roundup((rows + 3) * sizeof(int32_t), CACHE_LINE) : 0;
}

/* One channel as signed bytes, each segment padded to whole steps. Returns their sum. */
static int32_t gather_channel(const struct cpu_isa *isa, const struct product *p,
			      const struct product_source *source, size_t channel, int8_t *to)
{
	const char *from = source->data + channel * source->channel_step;
	uint8_t flip = source->step->in[1]->desc.type == NNA_U8 ? 128 : 0;
	size_t runs = p->depth % 4 ? p->segments : 1, run = p->segments * p->depth / runs;
	uint32_t sum = 0;

	for (size_t i = 0; i < runs; i++, to += roundup(run, 4), from += run * source->depth_step) {
		const char *bytes = from;

		memset(to + (run - 1) / 4 * 4, 0, 4);
		if (source->depth_step != 1) {
			for (size_t k = 0; k < run; k++)
				to[k] = (int8_t)from[k * source->depth_step];
			bytes = (const char *)to;
		}
		sum += isa->gemm->copy_weights(to, (const uint8_t *)bytes, run, flip);
	}
	return (int32_t)sum;
}

/*
 * With activations a and weights w as the kernel sees them, and their zero points za and zw,
 * sum (a - za)(w - zw) = sum a w - zw sum a - za (sum w - K zw). The last term joins the bias.
 */
static void pack_q8_header(const struct cpu_isa *isa, const struct product *p,
			   struct product_panel panel, const struct product_source *source,
			   uint32_t *header, char *rows)
{
	const struct nna_tensor_desc *x = &source->step->in[0]->desc,
				     *w = &source->step->in[1]->desc;
	size_t width = panel.vectors * isa->vector_bytes / 4;

	for (size_t i = 0; i < panel.columns; i++) {
		size_t n = source->first_channel + panel.first + i;
		uint32_t w_zero = quant_zero(w, n) - 128;
		uint32_t sum = gather_channel(isa, p, source, panel.first + i,
					      (int8_t *)rows + i * padded_row(p));

		header[i] -= x->quant.zero_point[0] *
			     (sum - (uint32_t)(p->segments * p->depth) * w_zero);
		if (cpu_is_q8(source->step->out[0]))
			product_scale(source->step, n, p->exact,
				      (char *)&header[(1 + p->needs_sums) * width + i], 4 * width);
		if (p->needs_sums)
			header[width + i] = -w_zero;
	}
}

void product_order_quads(const struct cpu_isa *isa, char *weights, size_t bytes)
{
	for (size_t at = 0; isa->quads_k_major && at < bytes; at += 16) {
		char lanes[16];

		memcpy(lanes, weights + at, sizeof(lanes));
		for (int i = 0; i < 16; i++)
			weights[at + i] = lanes[i % 4 * 4 + i / 4];
	}
}

static void pair_steps(const struct product *p, char *weights, size_t pitch)
{
	uint32_t two[2 * MAX_PANEL_VECTORS * MAX_VECTOR_BYTES / 4];
	size_t steps = howmany(p->depth, 4), columns = pitch / 4;

	for (size_t s = 0; s < p->segments; s++) {
		for (size_t step = 0; step + 1 < steps; step += 2) {
			uint32_t *words = (uint32_t *)(weights + (s * steps + step) * pitch);

			memcpy(two, words, 2 * pitch);
			for (size_t n = 0; n < columns; n++) {
				words[2 * n] = two[n];
				words[2 * n + 1] = two[columns + n];
			}
		}
	}
}

void product_pack(const struct cpu_isa *isa, const struct product *p, size_t index,
		  const struct product_source *source, char *to, char *scratch)
{
	struct product_panel panel = product_panel(isa, p, index);
	size_t pitch = panel.vectors * isa->vector_bytes, header = header_vectors(p) * pitch;
	struct plane turn = {
		.to = to + header,
		.from = source->data + panel.first * source->channel_step,
		.rows = padded_row(p) / 4,
		.columns = panel.columns,
		.size = 4,
		.to_pitch = pitch,
		.row_step = (ptrdiff_t)source->depth_step,
		.column_step = (ptrdiff_t)source->channel_step,
	};

	memset(to, 0, header + (4 * panel.columns < pitch ? turn.rows * pitch : 0));
	if (source->bias)
		memcpy(to, (const char *)source->bias + 4 * (source->first_channel + panel.first),
		       4 * panel.columns);
	if (p->q8) {
		pack_q8_header(isa, p, panel, source, (uint32_t *)to, scratch);
		turn.from = scratch;
		turn.row_step = 4;
		turn.column_step = (ptrdiff_t)padded_row(p);
	}
	isa->move->copy(&turn);
	if (p->q8)
		product_order_quads(isa, turn.to, turn.rows * pitch);
	if ((p->q8 && isa->gemm->pairs_steps) || is_half(p, index))
		pair_steps(p, turn.to, pitch);
}

struct product_source product_rows(const struct product *p, const struct cpu_step *step,
				   const struct cpu_tensor *w, const struct cpu_tensor *bias,
				   size_t first_channel)
{
	return (struct product_source){
		.step = step,
		.data = (const char *)w->data + first_channel * p->segments * p->depth,
		.channel_step = p->segments * p->depth,
		.depth_step = nna_type_size(w->desc.type),
		.bias = bias ? bias->data : NULL,
		.first_channel = first_channel,
	};
}

enum nna_status product_pack_all(const struct cpu_isa *isa, const struct product *p,
				 const struct product_source *source, char *to)
{
	char *scratch = malloc(MAX(product_pack_scratch(isa, p), 1));

	if (!scratch)
		return nna_no_memory();
	for (size_t i = 0; i < p->panels; i++)
		product_pack(isa, p, i, source, to + product_panel_offset(p, i), scratch);
	free(scratch);
	return NNA_OK;
}

struct gemm_rows product_plain_rows(const struct product *p, const void *data, size_t count,
				    size_t pitch)
{
	static const uint32_t one_segment;

	return (struct gemm_rows){ data, count, pitch, SIZE_MAX, 0, &one_segment, 1, 0, p->depth };
}

struct gemm product_gemm(const struct product *p, const struct cpu_step *step)
{
	struct nna_clamp clamp = cpu_float_range(step);
	struct gemm g = { .out_pitch = step->out[0]->pitch, .min = clamp.min, .max = clamp.max };

	if (cpu_is_q8(step->out[0]))
		g.range = cpu_byte_range(step);
	else
		g.raw = true;
	g.range.exact = p->exact;
	return g;
}

/* Partial sums go to the output and come back as the addend, which keeps the order of the terms. */
static void multiply_in_blocks(void (*multiply)(const struct gemm *), const struct gemm *whole,
			       size_t pitch)
{
	static const char no_bias[MAX_PANEL_VECTORS * MAX_VECTOR_BYTES];
	size_t depth = whole->rows.depth, pieces = howmany(depth, BLOCK_DEPTH);
	size_t piece = roundup(howmany(depth, pieces), 4), together = MAX(BLOCK_DEPTH / depth, 1);
	struct gemm g = *whole;

	for (size_t s = 0; s < whole->rows.segment_count; s += together) {
		for (size_t k = 0; k < depth; k += piece) {
			bool last = s + together >= whole->rows.segment_count && k + piece >= depth;

			g.rows.data = whole->rows.data + k;
			g.rows.depth = MIN(piece, depth - k);
			g.rows.segments = whole->rows.segments + s;
			g.rows.segment_count = MIN(together, whole->rows.segment_count - s);
			g.min = last ? whole->min : -INFINITY;
			g.max = last ? whole->max : INFINITY;
			multiply(&g);
			g.weights += g.rows.segment_count * g.rows.depth / 4 * pitch;
			g.header = no_bias;
			g.addend = g.out;
			g.addend_pitch = g.out_pitch;
		}
	}
}

void product_run(const struct cpu_isa *isa, const struct product *p, const char *weights,
		 size_t first, size_t end, const struct gemm *all, char *scratch)
{
	bool blocks = !p->q8 && p->segments * p->depth > BLOCK_DEPTH && all->rows.count > 8;
	struct gemm g = *all;

	if (p->needs_sums) {
		isa->gemm->sum_rows((int32_t *)scratch, &g.rows);
		g.row_sums = (const int32_t *)scratch;
	}
	for (size_t i = first; i < end; i++) {
		struct product_panel panel = product_panel(isa, p, i);
		void (*multiply)(const struct gemm *) =
			(is_half(p, i) ? isa->gemm->multiply_half :
					 isa->gemm->multiply)[p->q8][panel.vectors - 1];
		size_t pitch = panel.vectors * isa->vector_bytes;

		g.header = weights;
		g.weights = weights + (header_vectors(p) + g.rows.skipped * p->depth / 4) * pitch;
		g.columns = panel.columns;
		g.out = all->out + panel.first * (g.raw ? 4 : 1);
		g.addend = all->addend ? all->addend + 4 * panel.first : NULL;
		if (blocks)
			multiply_in_blocks(multiply, &g, pitch);
		else
			multiply(&g);
		weights += panel.vectors * p->vector_bytes;
	}
}
