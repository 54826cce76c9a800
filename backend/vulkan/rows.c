// SPDX-License-Identifier: MIT
/* Layers that work along a run of dimensions, as steps of rows.comp. */
#include "plan.h"

/* So many 12-bit halves of a power can be summed exactly in a float. */
#define MAX_BYTE_SOFTMAX 4096

/* A tensor seen as [outer, depth, columns]. */
struct span {
	int32_t outer, depth, columns;
};

/* False unless the dimensions in @axes are neighbours, leaving aside those of size 1. */
static bool find_span(const struct nna_tensor_desc *x, uint32_t axes, struct span *span)
{
	*span = (struct span){ 1, 1, 1 };
	for (int32_t d = 0; d < x->rank; d++) {
		if (!(axes >> d & 1))
			*(span->depth > 1 ? &span->columns : &span->outer) *= x->shape[d];
		else if (span->columns > 1 && x->shape[d] > 1)
			return false;
		else
			span->depth *= x->shape[d];
	}
	return true;
}

static uint32_t axes_of(const struct nna_layer *layer, int32_t rank)
{
	switch (layer->op) {
	case NNA_OP_POOL:
		return (1u << (rank - 1)) - 2;
	case NNA_OP_REDUCE:
		return layer->params.reduce.axes;
	case NNA_OP_ARG:
		return 1u << layer->params.arg.axis;
	case NNA_OP_SOFTMAX:
		return 1u << layer->params.softmax.axis;
	default:
		return layer->params.norm.axes;
	}
}

/* The dimensions of @x that a scale or a bias varies along. */
static bool find_variation(const struct nna_tensor_desc *x, const struct nna_tensor_desc *operand,
			   struct span *span)
{
	uint32_t axes = 0;

	for (int32_t d = 0; d < operand->rank; d++)
		if (operand->shape[d] > 1)
			axes |= 1u << (d + x->rank - operand->rank);
	return find_span(x, axes, span);
}

static enum nna_status check_bytes(const struct nna_layer *layer, const struct span *span)
{
	if (layer->op == NNA_OP_ARG)
		return NNA_OK;
	if (layer->op == NNA_OP_SOFTMAX && !layer->params.softmax.log)
		return span->depth <= MAX_BYTE_SOFTMAX && layer->params.softmax.beta > 0 ?
			       NNA_OK :
			       decline("the sum would not be exact");
	if (layer->op != NNA_OP_REDUCE || layer->params.reduce.kind == NNA_REDUCE_PRODUCT)
		return decline("it does this on floats only");
	return span->depth > MAX_BYTE_SUM ? decline("the sum is too long to be exact") : NNA_OK;
}

enum nna_status check_rows(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	struct span span, variation;

	if (!find_span(x, axes_of(layer, x->rank), &span))
		return decline("the axes are not neighbours");
	for (uint32_t i = 1; i < layer->input_count; i++) {
		const struct nna_value *operand = input_of(plan, layer, i);

		if (operand &&
		    (!is_float(&operand->desc) || !find_variation(x, &operand->desc, &variation)))
			return decline(
				"the scale and the bias must be floats along neighbouring axes");
	}
	if (layer->op == NNA_OP_ARG && span.depth > 1 << 24)
		return decline("the axis is too long");
	if (is_float(x) && (is_float(y) || layer->op == NNA_OP_ARG))
		return NNA_OK;
	if (quant_is_byte(x) && (quant_is_byte(y) || layer->op == NNA_OP_ARG))
		return check_bytes(layer, &span);
	return decline("it takes floats or quantized 8 bits");
}

static void describe_reduction(struct step *step, enum nna_reduce_kind kind,
			       const struct nna_tensor_desc *x, const struct nna_tensor_desc *y)
{
	step->choices.family = ROWS_REDUCE;
	step->choices.kind = kind;
	if (is_float(x) || kind > NNA_REDUCE_MEAN)
		return;
	step->sizes.x_scale = 1;
	step->sizes.y_inverse =
		quant_sum_scale(x, y, kind == NNA_REDUCE_MEAN ? step->sizes.depth : 1);
}

static void describe_norm(struct plan *plan, const struct nna_layer *layer, struct step *step)
{
	struct sizes *s = &step->sizes;
	struct span span;

	step->choices.family = ROWS_NORM;
	step->choices.kind = layer->params.norm.kind;
	s->alpha = layer->params.norm.epsilon;
	for (int i = BIND_W; i <= BIND_Z; i++) {
		if (!input_of(plan, layer, i))
			continue;
		find_variation(desc_of(plan, layer->inputs[0]), desc_of(plan, layer->inputs[i]),
			       &span);
		step_use(plan, step, i, layer->inputs[i]);
		*(i == BIND_W ? &step->choices.w_run : &step->choices.z_run) = 1;
		(i == BIND_W ? s->w_strides : s->z_strides)[0] = span.columns;
		s->shape[i - BIND_W] = span.depth;
	}
}

static enum nna_status store_powers(struct plan *plan, struct step *step,
				    const struct nna_tensor_desc *x,
				    const struct nna_tensor_desc *y)
{
	int32_t *powers = plan_constants(plan, &step->operands[BIND_W], 256 * sizeof(*powers));

	if (!powers)
		return nna_no_memory();
	for (int i = 0; i < 256; i++)
		powers[i] = quant_softmax_power(x, step->sizes.beta, i);
	step->sizes.x_scale = 1;
	step->sizes.w_scale = quant_scale(y, 0);
	return NNA_OK;
}

/* Rows get more lanes until the cores are busy, and enough that neighbours read a whole line. */
static void share_rows(const struct gpu *gpu, struct step *step)
{
	const struct sizes *s = &step->sizes;
	struct choices *c = &step->choices;
	int32_t most;

	c->threads = gpu->software ? 32 : gpu->max_threads < 256 ? 128 : 256;
	most = c->threads / (s->columns > 1 && !gpu->software && s->depth < 1024 ? 8 : 1);
	for (c->lanes = 1; c->lanes < most && 4 * c->lanes <= s->depth; c->lanes *= 2)
		if ((int64_t)s->rows * c->lanes >= gpu->units * 1024 &&
		    (s->columns > 1 || c->lanes >= 32))
			break;
	step_launch(step, howmany(s->rows, c->threads / c->lanes));
}

enum nna_status plan_rows(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const struct nna_params *p = &layer->params;
	struct step *step = step_add(plan, layer, SHADER_ROWS);
	struct choices *c = &step->choices;
	struct span span;

	find_span(x, axes_of(layer, x->rank), &span);
	step->sizes.rows = span.outer * span.columns;
	step->sizes.depth = span.depth;
	step->sizes.columns = span.columns;
	step_use(plan, step, BIND_X, layer->inputs[0]);
	step_use(plan, step, BIND_Y, layer->outputs[0]);
	step_read_bytes(step, x);
	step_bound(step, y, &p->clamp);
	switch (layer->op) {
	case NNA_OP_POOL:
		describe_reduction(step,
				   p->pool.kind == NNA_POOL_MAX ? NNA_REDUCE_MAX : NNA_REDUCE_MEAN,
				   x, y);
		break;
	case NNA_OP_REDUCE:
		describe_reduction(step, p->reduce.kind, x, y);
		break;
	case NNA_OP_ARG:
		c->family = ROWS_ARG;
		c->kind = p->arg.smallest ? NNA_REDUCE_MIN : NNA_REDUCE_MAX;
		c->run = nna_type_size(y->type) / 4;
		step->sizes.flag = p->arg.last_index;
		break;
	case NNA_OP_SOFTMAX:
		c->family = ROWS_SOFTMAX;
		step->sizes.beta = p->softmax.beta;
		step->sizes.flag = p->softmax.log;
		break;
	default:
		describe_norm(plan, layer, step);
	}
	share_rows(plan->gpu, step);
	step_name(step, "%s_rows_l%d", storage_name(c->x_type), c->lanes);
	return layer->op == NNA_OP_SOFTMAX && !is_float(x) ? store_powers(plan, step, x, y) :
							     NNA_OK;
}
