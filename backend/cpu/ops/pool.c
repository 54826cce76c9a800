// SPDX-License-Identifier: MIT
/* Pooling, and reductions, which pool over one run of dimensions. */
#include "backend/cpu/ops/ops.h"

/* Past this many terms a sum of bytes could leave int32. */
#define MOST_BYTE_TERMS (1 << 23)

struct pool {
	enum fold_kind kind;
	struct fold fold;
	size_t inner_first, inner_end; /* the outputs of a row whose windows lie wholly in it */
};

static bool has_kernel(const struct cpu_build *b, const struct cpu_step *step, enum fold_kind kind,
		       size_t terms)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];

	if (cpu_is_f32(x) && cpu_is_f32(y))
		return true;
	if (!cpu_is_q8(x) || !cpu_is_q8(y) || kind > FOLD_MAX_NUMBER)
		return false;
	return kind == FOLD_SUM ? terms <= MOST_BYTE_TERMS && !b->exact :
				  nna_desc_same_encoding(&x->desc, &y->desc);
}

static struct pool *new_pool(struct cpu_build *b, struct cpu_step *step, enum fold_kind kind)
{
	struct pool *p = cpu_alloc(b, struct pool, 1);
	struct nna_clamp clamp = cpu_float_range(step);

	if (!p)
		return NULL;
	p->kind = kind;
	p->fold = (struct fold){ .scale = 1, .min = clamp.min, .max = clamp.max };
	if (cpu_is_q8(step->in[0])) {
		p->fold.input_zero = (int16_t)quant_zero(&step->in[0]->desc, 0);
		p->fold.range = cpu_byte_range(step);
	}
	step->priv = p;
	return p;
}

static float mean_scale(const struct cpu_step *step, size_t count)
{
	if (cpu_is_f32(step->in[0]))
		return 1 / (float)count;
	return quant_sum_scale(&step->in[0]->desc, &step->out[0]->desc, count);
}

/* Take the task's columns, a cache line each, of pixels that have @bytes. */
static void take_columns(const struct cpu_step *step, const struct cpu_task *task, struct fold *f,
			 size_t bytes)
{
	size_t first = task->first_column * CACHE_LINE;

	f->in += first;
	f->out += first;
	f->channels = (MIN(task->end_column * CACHE_LINE, bytes) - first) /
		      (cpu_is_f32(step->in[0]) ? sizeof(float) : 1);
}

static enum fold_kind pool_kind(const struct cpu_step *step)
{
	enum nna_pool_kind kind = step->params.pool.kind;

	return kind == NNA_POOL_MAX ? FOLD_MAX_NUMBER :
	       kind == NNA_POOL_L2  ? FOLD_ROOT_SQUARES :
				      FOLD_SUM;
}

static size_t pool_taps(const struct cpu_step *step)
{
	const int32_t *size = step->params.pool.size;

	return (size_t)size[0] * size[1] * size[2];
}

static bool supports_pool(const struct cpu_build *b, const struct cpu_step *step)
{
	return step->output_count == 1 && has_kernel(b, step, pool_kind(step), pool_taps(step));
}

static double estimate_pool(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *y = step->out[0];

	return (double)(cpu_pixels(y) * howmany(cpu_pixel_bytes(y), b->isa->vector_bytes)) *
	       (6 + (double)pool_taps(step) * (cpu_is_f32(y) ? 1 : 2));
}

static enum nna_status create_pool(struct cpu_build *b, struct cpu_step *step)
{
	const struct nna_pool_params *params = &step->params.pool;
	struct cpu_geometry g = cpu_geometry_of(step, &params->window, params->size, true);
	ptrdiff_t last_start = g.before[2] + g.in[2] - 1 - (g.size[2] - 1) * g.dilation[2];
	struct pool *p = new_pool(b, step, pool_kind(step));

	if (!p)
		return b->status;
	p->inner_first = howmany(g.before[2], g.stride[2]);
	p->inner_end = last_start < 0 ? 0 : MIN(last_start / g.stride[2] + 1, g.out[2]);
	p->fold.box_step = g.stride[2] * step->in[0]->pitch;
	p->fold.out_pitch = step->out[0]->pitch;
	step->window.columns = howmany(cpu_pixel_bytes(step->out[0]), CACHE_LINE);
	step->takes_rows = step->in[0]->desc.rank == 4;
	return cpu_slide(b, step, &g);
}

static ptrdiff_t taps_before(const struct cpu_geometry *g, int d, ptrdiff_t start, ptrdiff_t end)
{
	if (start + (g->size[d] - 1) * g->dilation[d] < end)
		return g->size[d];
	return end <= start ? 0 : howmany(end - start, g->dilation[d]);
}

/* Narrow @f to the taps inside the image along @d, and return how many an average counts. */
static size_t clip(const struct cpu_step *step, struct fold *f, int d, ptrdiff_t start, size_t unit)
{
	const struct cpu_geometry *g = step->geometry;
	ptrdiff_t skipped = taps_before(g, d, start, 0);

	f->counts[d] = taps_before(g, d, start, g->in[d]) - skipped;
	f->strides[d] = g->dilation[d] * unit;
	if (f->counts[d])
		f->in += (start + skipped * g->dilation[d]) * unit;
	return step->params.pool.count_padding ?
		       (size_t)taps_before(g, d, start, g->in[d] + g->after[d]) :
		       f->counts[d];
}

static enum nna_status run_pool(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	const struct cpu_geometry *g = step->geometry;
	const struct pool *p = step->priv;
	size_t width = g->out[2], row_pitch = cpu_row_pitch(task, x, g->in[2]);

	for (size_t row = task->begin / width; row < task->end / width; row++) {
		struct cpu_row at = cpu_locate_row(g, row);
		struct fold line = p->fold, f;
		size_t counted;

		line.in = cpu_data(task, x) + at.image * g->in[0] * g->in[1] * row_pitch;
		line.out = cpu_pixel(task, y, row * width);
		take_columns(step, task, &line, cpu_pixel_bytes(y));
		counted = clip(step, &line, 0, at.z, g->in[1] * row_pitch) *
			  clip(step, &line, 1, at.y, row_pitch);
		for (size_t i = 0; i < width; i += f.boxes) {
			size_t count;

			f = line;
			f.boxes = i == p->inner_first && i < p->inner_end ? p->inner_end - i : 1;
			f.out += i * y->pitch;
			count = counted * clip(step, &f, 2,
					       (ptrdiff_t)i * g->stride[2] - g->before[2],
					       x->pitch);
			if (p->kind != FOLD_MAX_NUMBER)
				f.scale = mean_scale(step, MAX(count, 1));
			task->isa->reduce->fold[!cpu_is_f32(x)][p->kind](&f);
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_pool = {
	"pool",	  CPU_TAKES_PITCH | CPU_EXACT, supports_pool, estimate_pool, create_pool, NULL,
	run_pool,
};

bool cpu_find_lanes(const struct cpu_tensor *x, uint32_t axes, struct cpu_lanes *lanes)
{
	*lanes = (struct cpu_lanes){ 1, 1, 1 };
	for (int d = 0; d < x->desc.rank; d++) {
		size_t size = x->desc.shape[d];

		if (!(axes >> d & 1))
			*(lanes->length > 1 ? &lanes->inner : &lanes->outer) *= size;
		else if (size > 1 && lanes->inner > 1)
			return false;
		else
			lanes->length *= size;
	}
	return true;
}

static enum fold_kind reduce_kind(const struct cpu_step *step)
{
	static const enum fold_kind kinds[] = {
		[NNA_REDUCE_SUM] = FOLD_SUM,	     [NNA_REDUCE_MEAN] = FOLD_SUM,
		[NNA_REDUCE_PRODUCT] = FOLD_PRODUCT, [NNA_REDUCE_MIN] = FOLD_MIN,
		[NNA_REDUCE_MAX] = FOLD_MAX,
	};

	return kinds[step->params.reduce.kind];
}

static struct cpu_lanes reduced_lanes(const struct cpu_step *step)
{
	struct cpu_lanes lanes;

	if (!cpu_find_lanes(step->in[0], step->params.reduce.axes, &lanes))
		lanes.length = 0;
	return lanes;
}

static bool supports_reduce(const struct cpu_build *b, const struct cpu_step *step)
{
	size_t length = reduced_lanes(step).length;

	return length && has_kernel(b, step, reduce_kind(step), length);
}

static double estimate_reduce(const struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_lanes lanes = reduced_lanes(step);
	size_t bytes = lanes.inner * nna_type_size(step->in[0]->desc.type);

	return (double)(lanes.outer * howmany(bytes, b->isa->vector_bytes)) *
	       (8 + 2 * (double)lanes.length);
}

static enum nna_status create_reduce(struct cpu_build *b, struct cpu_step *step)
{
	struct cpu_lanes lanes = reduced_lanes(step);
	size_t bytes = lanes.inner * nna_type_size(step->in[0]->desc.type);
	struct pool *p = new_pool(b, step, reduce_kind(step));

	if (!p)
		return b->status;
	p->fold.counts[0] = p->fold.counts[1] = 1;
	p->fold.counts[2] = lanes.length;
	p->fold.strides[2] = p->fold.out_pitch = bytes;
	p->fold.box_step = lanes.length * bytes;
	if (p->kind == FOLD_SUM)
		p->fold.scale = mean_scale(
			step, step->params.reduce.kind == NNA_REDUCE_MEAN ? lanes.length : 1);
	step->window = (struct cpu_window){ .count = lanes.outer,
					    .granule = 1,
					    .columns = howmany(bytes, CACHE_LINE) };
	return NNA_OK;
}

static enum nna_status run_reduce(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct pool *p = step->priv;
	struct fold f = p->fold;

	f.in = cpu_data(task, step->in[0]) + task->begin * f.box_step;
	f.out = cpu_data(task, step->out[0]) + task->begin * f.out_pitch;
	f.boxes = task->end - task->begin;
	take_columns(step, task, &f, f.out_pitch);
	task->isa->reduce->fold[!cpu_is_f32(step->in[0])][p->kind](&f);
	return NNA_OK;
}

const struct cpu_impl cpu_reduce = {
	"reduce", CPU_EXACT, supports_reduce, estimate_reduce, create_reduce, NULL, run_reduce,
};

static bool supports_rows(const struct cpu_build *b, const struct cpu_step *step)
{
	return cpu_is_f32(step->in[0]) && supports_reduce(b, step) &&
	       reduced_lanes(step).inner == 1;
}

static double estimate_rows(const struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_lanes lanes = reduced_lanes(step);

	return (double)lanes.outer * (16 + (double)lanes.length * 4 / (double)b->isa->vector_bytes);
}

static enum nna_status run_rows(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct pool *p = step->priv;
	const float *from = (const float *)cpu_data(task, step->in[0]);
	float *to = (float *)cpu_data(task, step->out[0]);
	size_t length = p->fold.counts[2];

	for (size_t i = task->begin; i < task->end; i++)
		to[i] = task->isa->reduce->fold_row[p->kind](from + i * length, length) *
			p->fold.scale;
	return NNA_OK;
}

const struct cpu_impl cpu_f32_reduce_rows = {
	"f32_reduce_rows", 0, supports_rows, estimate_rows, create_reduce, NULL, run_rows,
};

/* Reduced dimensions that are not adjacent are first copied to the front. */
bool cpu_rewrite_reduce_axes(struct cpu_build *b, const struct cpu_step *step)
{
	struct nna_copy_params whole = cpu_whole(step->in[0]), view = { 0 };
	struct nna_params params = step->params;

	if (reduced_lanes(step).length || cpu_is_plain_int(step->in[0]))
		return false;
	for (uint32_t kept = 0; kept < 2; kept++) {
		for (int d = 0; d < whole.rank; d++) {
			if ((params.reduce.axes >> d & 1) == kept)
				continue;
			view.shape[view.rank] = whole.shape[d];
			view.stride[view.rank++] = whole.stride[d];
		}
	}
	params.reduce.axes = (1u << __builtin_popcount(params.reduce.axes)) - 1;
	cpu_op(b, NNA_OP_REDUCE, &params, step->out[0], cpu_copy(b, step->in[0], &view));
	return true;
}
