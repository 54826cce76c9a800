// SPDX-License-Identifier: MIT
/* Batched matrix products whose right factor is packed as it is needed. */
#include "backend/cpu/ops/product.h"

struct matmul {
	struct product product;
	struct gemm gemm;
	size_t rows, depth;
};

static size_t rows_of(const struct cpu_step *step)
{
	return step->out[0]->desc.shape[step->out[0]->desc.rank - 2];
}

/* A fully connected layer rounds in another way, which matters if the result must be exact. */
static bool has_weights(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *w = step->in[1];

	return w->data && cpu_extent(w, 0, w->desc.rank - 2) == 1 &&
	       !(b->exact && step->out[0]->desc.quant.count);
}

static bool is_plain(const struct cpu_build *b, const struct cpu_step *step)
{
	return !step->params.matmul.transpose_a && !has_weights(b, step);
}

static bool supports_f32(const struct cpu_build *b, const struct cpu_step *step)
{
	return is_plain(b, step) && product_is_f32(step);
}

static bool supports_q8(const struct cpu_build *b, const struct cpu_step *step)
{
	return is_plain(b, step) && product_is_q8(b, step, cpu_channels(step->in[0]));
}

static struct product layout(const struct cpu_build *b, const struct cpu_step *step)
{
	return product_layout(b, step, cpu_channels(step->out[0]), 1, cpu_channels(step->in[0]));
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	struct product p = layout(b, step);
	size_t matrices = cpu_pixels(step->out[0]) / rows_of(step);

	return (double)matrices *
	       (product_cycles(b->isa, &p, rows_of(step)) + (double)product_bytes(&p) / 8);
}

static size_t panel_bytes(const struct product *p)
{
	return roundup(p->widest * p->vector_bytes, CACHE_LINE);
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	struct matmul *m = cpu_alloc(b, struct matmul, 1);

	if (!m)
		return b->status;
	m->product = layout(b, step);
	m->rows = rows_of(step);
	m->depth = cpu_channels(step->in[0]);
	m->gemm = product_gemm(&m->product, step);
	m->gemm.rows = product_plain_rows(&m->product, NULL, m->rows, step->in[0]->pitch);
	step->priv = m;
	step->window.granule = m->rows;
	step->window.columns = m->product.panels;
	step->scratch_bytes = panel_bytes(&m->product) + product_pack_scratch(b->isa, &m->product) +
			      product_run_scratch(&m->product, m->rows) +
			      (m->product.depth % 4 ? m->rows * m->product.depth + 4 : 0);
	return NNA_OK;
}

/* The matrix of @t that broadcasts to matrix @index of @y. */
static const char *matrix_of(const struct cpu_task *task, const struct cpu_tensor *t,
			     const struct cpu_tensor *y, size_t index)
{
	size_t offset = 0, step = t->desc.shape[t->desc.rank - 2] * t->pitch;

	for (int d = t->desc.rank - 3, own = y->desc.rank - 3; d >= 0; d--, own--) {
		offset += t->desc.shape[d] > 1 ? index % y->desc.shape[own] * step : 0;
		index /= y->desc.shape[own];
		step *= t->desc.shape[d];
	}
	return cpu_data(task, t) + offset;
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct matmul *m = step->priv;
	const struct product *p = &m->product;
	size_t size = nna_type_size(step->in[1]->desc.type), pitch = step->in[1]->pitch;
	bool turned = step->params.matmul.transpose_b;
	char *rest = task->scratch + panel_bytes(p),
	     *sums = rest + product_pack_scratch(task->isa, p);
	struct product_source source = {
		.step = step,
		.channel_step = turned ? pitch : size,
		.depth_step = turned ? size : pitch,
	};
	struct gemm g = m->gemm;

	for (size_t i = task->begin / m->rows; i < task->end / m->rows; i++) {
		g.rows.data = matrix_of(task, step->in[0], step->out[0], i);
		/* The 8-bit kernel reads whole words, past the end of the last row. */
		if (p->depth % 4)
			g.rows.data = memcpy(sums + product_run_scratch(p, m->rows), g.rows.data,
					     m->rows * p->depth);
		g.out = cpu_pixel(task, step->out[0], i * m->rows);
		source.data = matrix_of(task, step->in[1], step->out[0], i);
		for (size_t panel = task->first_column; panel < task->end_column; panel++) {
			product_pack(task->isa, p, panel, &source, task->scratch, rest);
			product_run(task->isa, p, task->scratch, panel, panel + 1, &g, sums);
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_matmul = {
	"f32_matmul", 0, supports_f32, estimate, create, NULL, run
};
const struct cpu_impl cpu_q8_matmul = { "q8_matmul", CPU_EXACT, supports_q8, estimate,
					create,	     NULL,	run };

static struct cpu_tensor *turn(struct cpu_build *b, struct cpu_tensor *t)
{
	return cpu_swap_axes(b, t, t->desc.rank - 2, t->desc.rank - 1);
}

/* The left factor is made row-major, and a constant right one becomes weights. */
bool cpu_rewrite_matmul(struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_matmul_params *p = &step->params.matmul;
	struct nna_params params = { .clamp = step->params.clamp };
	struct cpu_tensor *x = step->in[0], *w = step->in[1], *y = step->out[0];

	if (is_plain(b, step))
		return false;
	if (p->transpose_a)
		x = turn(b, x);
	if (!has_weights(b, step)) {
		params.matmul = (struct nna_matmul_params){ false, p->transpose_b, p->dynamic };
		cpu_op(b, NNA_OP_MATMUL, &params, y, x, w);
		return true;
	}
	w = cpu_reshape(b, p->transpose_b ? w : turn(b, w),
			cpu_shape((int32_t)cpu_channels(y), (int32_t)cpu_channels(x)));
	w->desc.quant.axis = 0;
	params.conv = (struct nna_conv_params){ .groups = 1, .dynamic = p->dynamic };
	if (x->desc.rank < y->desc.rank) {
		struct nna_tensor_desc wide = y->desc;

		wide.shape[wide.rank - 1] = (int32_t)cpu_channels(x);
		x = cpu_reshape(b, x, wide.rank, wide.shape);
	}
	cpu_op(b, NNA_OP_FULLY_CONNECTED, &params, y, x, w);
	return true;
}

/* Weights or a bias that are computed in the run. */
bool cpu_rewrite_variable_weights(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *w = step->in[1], *y = step->out[0], *sums;
	struct cpu_tensor *bias = cpu_input(step, 2);
	struct nna_params params = { .clamp = step->params.clamp };

	if (!cpu_is_f32(x) || !cpu_is_f32(w) || !cpu_is_f32(y) ||
	    (w->data && !(bias && !bias->data)))
		return false;
	x = cpu_reshape(b, x, cpu_shape((int32_t)cpu_pixels(x), (int32_t)cpu_channels(x)));
	sums = cpu_op(b, NNA_OP_MATMUL, &(struct nna_params){ .matmul.transpose_b = true },
		      cpu_new_shaped(b, y, cpu_shape(x->desc.shape[0], w->desc.shape[0])), x, w);
	params.binary.kind = NNA_BINARY_ADD;
	cpu_op(b, NNA_OP_BINARY, &params, y, cpu_reshape(b, sums, y->desc.rank, y->desc.shape),
	       bias ? bias : cpu_scalar(b, 0));
	return true;
}
