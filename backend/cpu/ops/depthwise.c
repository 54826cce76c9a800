// SPDX-License-Identifier: MIT
/* Depthwise convolution of any rank, a vector of channels at a time. */
#include "backend/cpu/ops/product.h"

/* Output rows that one list of row addresses covers. */
#define LINES 8

/**
 * struct block - one vector of channels
 * @first: channel
 * @count: channels
 * @planes: 8 bits: a weight less its zero point may need more than one signed byte
 * @offset: of its header in the packed weights
 */
struct block {
	size_t first, count, planes, offset;
};

/* Blocks that run on the same kernel: the whole vectors, or the channels that are left over. */
struct kind {
	const struct depthwise_variant *variant;
	size_t first, end;
	size_t group_rows, groups, planes;
};

struct plan {
	bool q8, exact;
	size_t rows; /* of a window, through its depth too */
	struct block *blocks;
	struct kind kinds[2];
	size_t padding_offset; /* of a row of padding in the packed weights */
	struct depthwise args;
};

static bool is_depthwise(const struct cpu_step *step)
{
	const struct cpu_tensor *w = step->in[1];

	return w->data && cpu_channels(w) == 1 && w->desc.shape[0] == step->params.conv.groups;
}

static bool supports_f32(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return is_depthwise(step) && product_is_f32(step);
}

static size_t taps_of(const struct cpu_step *step)
{
	return cpu_extent(step->in[1], 1, step->in[1]->desc.rank);
}

static bool supports_q8(const struct cpu_build *b, const struct cpu_step *step)
{
	return is_depthwise(step) && cpu_is_q8(step->out[0]) &&
	       product_is_q8(b, step, taps_of(step));
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *y = step->out[0];
	double vectors =
		(double)(cpu_pixels(y) * howmany(cpu_pixel_bytes(y), b->isa->vector_bytes));
	double dot = (double)b->isa->vector_bytes / (double)b->isa->gemm->macs_per_cycle[true];

	return vectors * (cpu_is_f32(y) ? 1.5 + 0.55 * (double)taps_of(step) :
					  5 + 1.5 * dot * (double)taps_of(step));
}

static const struct depthwise_variant *find_variant(const struct cpu_isa *isa, ptrdiff_t width,
						    ptrdiff_t stride, int parts)
{
	for (size_t i = 0; i < isa->depthwise->count; i++) {
		const struct depthwise_variant *v = &isa->depthwise->variants[i];

		if (v->width == width && v->stride == stride && v->parts == parts)
			return v;
	}
	return NULL;
}

/* The sliding kernel for this window, if there is one. Dilation is run as dense phases. */
static const struct depthwise_variant *sliding(const struct cpu_isa *isa, const struct plan *p,
					       const struct cpu_geometry *g, int parts)
{
	if ((g->dilation[2] > 1 && g->stride[2] > 1) || (!p->q8 && p->rows % g->size[2]))
		return NULL;
	return find_variant(isa, g->size[2], g->stride[2], parts);
}

static void set_kind(struct kind *kind, const struct cpu_isa *isa, const struct plan *p,
		     const struct cpu_geometry *g, int parts)
{
	kind->variant = sliding(isa, p, g, parts);
	if (!kind->variant)
		kind->variant = find_variant(isa, 0, 0, parts);
	kind->group_rows = DEPTHWISE_GROUP_ROWS(p->q8, kind->variant->width);
	kind->groups = howmany(p->rows, kind->group_rows);
}

/* Few channels share a vector between rows; more step back to fill one, and do some twice. */
static int leftover_parts(const struct cpu_isa *isa, const struct plan *p,
			  const struct cpu_geometry *g, size_t bytes, bool has_whole)
{
	for (int parts = MOST_PARTS(isa->vector_bytes); parts > 1; parts /= 2)
		if (isa->vector_bytes / parts >= bytes && g->out[1] >= parts &&
		    sliding(isa, p, g, parts))
			return parts;
	return !has_whole;
}

/* One channel's 8-bit weights. */
struct filter {
	const uint8_t *bytes;
	int32_t flip, zero;
};

static struct filter filter_of(const struct cpu_tensor *w, size_t taps, size_t channel)
{
	return (struct filter){ (const uint8_t *)w->data + channel * taps,
				w->desc.type == NNA_I8 ? 128 : 0, quant_zero(&w->desc, channel) };
}

static int32_t weight_at(struct filter f, size_t tap)
{
	return (f.bytes[tap] ^ f.flip) - f.zero;
}

static size_t count_planes(const struct cpu_step *step, const struct block *block)
{
	size_t taps = taps_of(step);
	int32_t low = INT8_MIN, high = INT8_MAX;

	for (size_t n = block->first; n < block->first + block->count; n++) {
		struct filter f = filter_of(step->in[1], taps, n);

		for (size_t tap = 0; f.zero != 128 && tap < taps; tap++) {
			low = MIN(low, weight_at(f, tap));
			high = MAX(high, weight_at(f, tap));
		}
	}
	return MAX(howmany(-low, -INT8_MIN), howmany(high, INT8_MAX));
}

static size_t header_bytes(const struct cpu_isa *isa, const struct plan *p)
{
	return (p->q8 ? 8 + 4 * p->exact : 1) * isa->vector_bytes;
}

static void lay_out_blocks(const struct cpu_isa *isa, struct cpu_step *step, struct plan *p)
{
	size_t lanes = isa->vector_bytes / (p->q8 ? 1 : 4), channels = cpu_channels(step->out[0]);

	for (struct kind *kind = p->kinds; kind < p->kinds + 2; kind++) {
		for (size_t i = kind->first; i < kind->end; i++) {
			struct block *block = &p->blocks[i];

			block->first = kind->variant->parts ? i * lanes :
							      MIN(i * lanes, channels - lanes);
			block->count = MIN(lanes, channels - block->first);
			block->planes = p->q8 ? count_planes(step, block) : 1;
			block->offset = step->weight_bytes;
			kind->planes = MAX(kind->planes, block->planes);
			step->weight_bytes +=
				header_bytes(isa, p) +
				block->planes * kind->groups * step->geometry->size[2] *
					(p->q8 ? 4 : kind->group_rows) * isa->vector_bytes;
		}
		step->scratch_bytes =
			MAX(step->scratch_bytes,
			    LINES * (kind->planes * kind->groups * kind->group_rows + 1) *
				    sizeof(char *));
	}
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	struct cpu_geometry g =
		cpu_geometry_of(step, &step->params.conv.window, step->in[1]->desc.shape + 1, true);
	size_t vector = b->isa->vector_bytes, whole = cpu_pixel_bytes(y) / vector;
	size_t blocks = howmany(cpu_pixel_bytes(y), vector);
	struct plan *p = cpu_alloc(b, struct plan, 1);
	struct nna_clamp clamp = cpu_float_range(step);

	if (!p || cpu_slide(b, step, &g))
		return NNA_NO_MEMORY;
	p->blocks = cpu_alloc(b, struct block, blocks);
	if (!p->blocks)
		return b->status;
	p->q8 = !cpu_is_f32(x);
	p->exact = b->exact;
	p->rows = g.size[0] * g.size[1];
	p->kinds[0].end = p->kinds[1].first = whole;
	p->kinds[1].end = blocks;
	set_kind(&p->kinds[0], b->isa, p, &g, 0);
	set_kind(&p->kinds[1], b->isa, p, &g,
		 leftover_parts(b->isa, p, &g, cpu_pixel_bytes(y) % vector, whole));
	lay_out_blocks(b->isa, step, p);
	p->padding_offset = step->weight_bytes;
	if (g.before[0] || g.after[0] || g.before[1] || g.after[1])
		step->weight_bytes += g.in[2] * x->pitch;

	p->args = (struct depthwise){
		.width = g.size[2],
		.stride = g.stride[2],
		.dilation = g.dilation[2],
		.min = clamp.min,
		.max = clamp.max,
	};
	if (p->q8) {
		p->args.input_zero = (int16_t)quant_zero(&x->desc, 0);
		p->args.range = cpu_byte_range(step);
		p->args.range.exact = p->exact;
	}
	step->priv = p;
	step->takes_rows = x->desc.rank == 4;
	/* The leftover goes with the last whole vector, which it may overlap. */
	step->window.columns = MAX(whole, 1);
	return NNA_OK;
}

static void pack_f32_channel(const struct cpu_step *step, const struct kind *kind, size_t channel,
			     float *to, size_t lanes)
{
	const float *w = (const float *)step->in[1]->data + channel * taps_of(step);
	const struct cpu_tensor *bias = cpu_input(step, 2);
	size_t width = step->geometry->size[2];

	*to = bias ? ((const float *)bias->data)[channel] : 0;
	for (size_t group = 0; group < kind->groups; group++)
		for (size_t x = 0; x < width; x++)
			for (size_t row = 0; row < kind->group_rows; row++)
				*(to += lanes) = w[(group * kind->group_rows + row) * width + x];
}

/* @to is the channel's lane in the block's first four vectors. */
static void pack_q8_channel(const struct cpu_step *step, const struct kind *kind, size_t channel,
			    char *to, size_t vector)
{
	const struct cpu_tensor *bias = cpu_input(step, 2);
	const struct plan *p = step->priv;
	size_t width = step->geometry->size[2], rows = p->rows, group_rows = kind->group_rows;
	size_t tap = 4 * vector, plane_bytes = kind->groups * width * tap;
	struct filter f = filter_of(step->in[1], rows * width, channel);
	char *group = to + (2 + p->exact) * tap;
	uint32_t sum = 0;

	for (size_t row = 0, slot = 0; row < rows; row++) {
		for (size_t x = 0; x < width; x++) {
			int32_t rest = weight_at(f, row * width + x);
			char *byte = group + x * tap + slot;

			sum += (uint32_t)rest;
			for (; rest != (int8_t)rest; byte += plane_bytes) {
				*byte = (char)(rest < 0 ? INT8_MIN : INT8_MAX);
				rest -= rest < 0 ? INT8_MIN : INT8_MAX;
			}
			*byte = (char)rest;
		}
		if (++slot == group_rows) {
			slot = 0;
			group += width * tap;
		}
	}
	*(uint32_t *)to = (bias ? ((const uint32_t *)bias->data)[channel] : 0) -
			  sum * (uint32_t)step->in[0]->desc.quant.zero_point[0];
	product_scale(step, channel, p->exact, to + tap, tap);
}

static void pack_block(const struct cpu_isa *isa, const struct cpu_step *step,
		       const struct kind *kind, const struct block *block)
{
	const struct plan *p = step->priv;
	size_t vector = isa->vector_bytes, parts = MAX(kind->variant->parts, 1);
	char *to = step->weights + block->offset;

	for (size_t part = 0; part < parts; part++) {
		for (size_t i = 0; i < block->count; i++) {
			size_t byte = part * vector / parts + i * (p->q8 ? 1 : 4);

			if (p->q8)
				pack_q8_channel(step, kind, block->first + i,
						to + byte % 16 / 4 * vector + byte / 16 * 16 +
							byte % 4 * 4,
						vector);
			else
				pack_f32_channel(step, kind, block->first + i, (float *)(to + byte),
						 vector / 4);
		}
	}
	if (p->q8)
		product_order_quads(isa, to + header_bytes(isa, p),
				    block->planes * kind->groups * step->geometry->size[2] * 4 *
					    vector);
}

/* The weights' memory starts out as zeros. */
static enum nna_status pack(const struct cpu_isa *isa, struct cpu_step *step)
{
	const struct plan *p = step->priv;

	for (const struct kind *kind = p->kinds; kind < p->kinds + 2; kind++)
		for (size_t i = kind->first; i < kind->end; i++)
			pack_block(isa, step, kind, &p->blocks[i]);
	if (p->q8)
		memset(step->weights + p->padding_offset, step->in[0]->desc.quant.zero_point[0],
		       step->weight_bytes - p->padding_offset);
	cpu_forget_weights(step);
	return NNA_OK;
}

/* List the input and output rows of @count output rows. Parts with no row repeat the last. */
static void list_rows(const struct cpu_step *step, const struct cpu_task *task,
		      const struct kind *kind, size_t first, size_t count, struct depthwise *d)
{
	const struct plan *p = step->priv;
	const struct cpu_geometry *g = step->geometry;
	size_t parts = MAX(kind->variant->parts, 1),
	       plane = kind->groups * kind->group_rows * parts;
	size_t row_pitch = cpu_row_pitch(task, step->in[0], g->in[2]);
	const char *data = cpu_data(task, step->in[0]);
	char **out = (char **)task->scratch;
	const char **rows = (const char **)out + LINES;

	d->out = out;
	d->rows = rows;
	d->lines = howmany(count, parts);
	d->rows_per_line = kind->planes * plane;
	for (size_t i = 0; i < d->lines * parts; i++) {
		size_t row = first + MIN(i, count - 1), slot = 0;
		const char **own = rows + i / parts * d->rows_per_line + i % parts;
		struct cpu_row at = cpu_locate_row(g, row);

		out[i] = cpu_pixel(task, step->out[0], row * g->out[2]);
		for (ptrdiff_t z = 0; z < g->size[0]; z++) {
			for (ptrdiff_t y = 0; y < g->size[1]; y++, slot += parts) {
				ptrdiff_t in = cpu_input_row(g, at, z, y);

				own[slot] = in < 0 ? step->weights + p->padding_offset :
						     data + in * row_pitch;
			}
		}
		/* Rows that fill up the last group have weights of 0. */
		for (; slot < d->rows_per_line; slot += parts)
			own[slot] = own[slot < plane ? 0 : slot - plane];
	}
}

static void run_blocks(const struct cpu_step *step, const struct cpu_task *task,
		       const struct kind *kind, struct depthwise *d, ptrdiff_t phase)
{
	const struct plan *p = step->priv;
	const struct cpu_geometry *g = step->geometry;
	ptrdiff_t phases = kind->variant->width ? g->dilation[2] : 1;
	ptrdiff_t start = phase - g->before[2], column = (start % phases + phases) % phases;
	size_t first = kind == p->kinds ? task->first_column : kind->first;
	size_t end = kind == p->kinds ? MIN(task->end_column, kind->end) : kind->end;
	size_t size = p->q8 ? 1 : 4;

	d->pitch = step->in[0]->pitch * phases;
	d->out_pitch = step->out[0]->pitch * phases;
	d->first_x = (start - column) / phases;
	d->input_width = howmany(g->in[2] - column, phases);
	d->outputs = howmany(g->out[2] - phase, phases);
	for (const struct block *block = p->blocks + first; block < p->blocks + end; block++) {
		d->planes = block->planes;
		d->groups = block->planes * kind->groups;
		d->header = step->weights + block->offset;
		d->weights = d->header + header_bytes(task->isa, p);
		d->offset = column * step->in[0]->pitch + block->first * size;
		d->out_offset = phase * step->out[0]->pitch + block->first * size;
		d->bytes = block->count * size;
		kind->variant->run[p->q8](d);
	}
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct plan *p = step->priv;
	const struct cpu_geometry *g = step->geometry;
	size_t end = task->end / g->out[2], kinds = 1 + (task->end_column == step->window.columns);
	struct depthwise d = p->args;

	for (size_t row = task->begin / g->out[2]; row < end; row += LINES) {
		for (const struct kind *kind = p->kinds; kind < p->kinds + kinds; kind++) {
			ptrdiff_t phases = kind->variant->width ? MIN(g->dilation[2], g->out[2]) :
								  1;

			if (kind->first == kind->end)
				continue;
			list_rows(step, task, kind, row, MIN(end - row, LINES), &d);
			for (ptrdiff_t phase = 0; phase < phases; phase++)
				run_blocks(step, task, kind, &d, phase);
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_depthwise = {
	"f32_depthwise", CPU_TAKES_PITCH, supports_f32, estimate, create, pack, run,
};

const struct cpu_impl cpu_q8_depthwise = {
	"q8_depthwise", CPU_TAKES_PITCH | CPU_EXACT, supports_q8, estimate, create, pack, run,
};

/* Each input channel is repeated for its outputs. */
bool cpu_rewrite_depth_multiplier(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0];
	int32_t groups = step->params.conv.groups, outputs = step->in[1]->desc.shape[0];
	struct nna_copy_params repeat = {
		.rank = 2,
		.shape = { (int32_t)nna_desc_elements(&x->desc), outputs / groups },
		.stride = { 1, 0 },
	};
	struct nna_params params = step->params;
	struct nna_tensor_desc wide = x->desc;

	if (cpu_channels(step->in[1]) > 1 || groups == 1 || groups == outputs || !step->in[1]->data)
		return false;
	wide.shape[wide.rank - 1] = params.conv.groups = outputs;
	cpu_op(b, NNA_OP_CONV, &params, step->out[0],
	       cpu_reshape(b, cpu_copy(b, x, &repeat), wide.rank, wide.shape), step->in[1],
	       cpu_input(step, 2));
	return true;
}
