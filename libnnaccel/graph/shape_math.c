// SPDX-License-Identifier: MIT
/* Shape rules of the elementwise operators, the reductions and the normalizations. */
#include <float.h>

#include "graph/shape.h"

/* One output with the input's shape, both of @classes. */
static bool same_shape(struct infer *c, unsigned int classes)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);

	return check_class("the input", x, classes) &&
	       check_alike("the output", output_like(c, x), x);
}

static unsigned int unary_classes(enum nna_unary_kind kind)
{
	switch (kind) {
	case NNA_UNARY_CLAMP:
	case NNA_UNARY_ABS:
	case NNA_UNARY_NEG:
	case NNA_UNARY_SIGN:
	case NNA_UNARY_SQUARE:
		return NUMERIC;
	case NNA_UNARY_NOT:
		return INTEGER | BOOLEAN;
	default:
		return REAL;
	}
}

bool shape_unary(struct infer *c)
{
	const struct nna_unary_params *p = &c->params->unary;

	return check_activation(p) && same_shape(c, unary_classes(p->kind));
}

static unsigned int binary_classes(enum nna_binary_kind kind)
{
	switch (kind) {
	case NNA_BINARY_ATAN2:
		return REAL;
	case NNA_BINARY_AND:
	case NNA_BINARY_OR:
	case NNA_BINARY_XOR:
		return INTEGER | BOOLEAN;
	case NNA_BINARY_SHIFT_LEFT:
	case NNA_BINARY_SHIFT_RIGHT:
		return INTEGER;
	default:
		return kind >= NNA_BINARY_EQUAL ? PER_TENSOR : NUMERIC;
	}
}

static bool broadcast_inputs(struct infer *c, struct nna_tensor_desc *y)
{
	for (uint32_t i = 0; i < c->layer->input_count; i++) {
		const struct nna_tensor_desc *x = input_desc(c, i);

		if (x && !broadcast_dims(y, x->shape, x->rank))
			return false;
	}
	return true;
}

bool shape_binary(struct infer *c)
{
	const struct nna_tensor_desc *a = input_desc(c, 0), *b = input_desc(c, 1);
	enum nna_binary_kind kind = c->params->binary.kind;
	bool compares = kind >= NNA_BINARY_EQUAL;
	struct nna_tensor_desc *y = compares ? start_plain_output(c, 0, NNA_BOOL) :
					       start_output(c, 0, a);

	return check_range("the function", kind, 0, NNA_BINARY_COUNT - 1) &&
	       check_class("the first input", a, binary_classes(kind)) &&
	       check_alike("the second input", b, a) &&
	       (compares ? check_class("the output", y, BOOLEAN) :
			   check_alike("the output", y, a)) &&
	       need(y->type != NNA_BOOL || !c->params->clamp.enabled, "bool cannot be clamped") &&
	       broadcast_inputs(c, y);
}

bool shape_select(struct infer *c)
{
	const struct nna_tensor_desc *a = input_desc(c, 1);
	struct nna_tensor_desc *y = start_output(c, 0, a);

	return check_class("the condition", input_desc(c, 0), BOOLEAN) &&
	       check_class("the first choice", a, PER_TENSOR) &&
	       check_alike("the second choice", input_desc(c, 2), a) &&
	       check_alike("the output", y, a) && broadcast_inputs(c, y);
}

bool shape_cast(struct infer *c)
{
	return output_like(c, input_desc(c, 0));
}

bool shape_convert(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);

	return check_flag(&c->params->convert.half_even) &&
	       check_class("the input", x, NUMERIC | PER_CHANNEL) &&
	       check_class("the output", output_like(c, x), NUMERIC | PER_CHANNEL);
}

static bool check_axes(uint32_t axes, int32_t rank)
{
	return need(!(axes >> rank), "the axes %#x do not fit in %d dimensions", axes, rank);
}

static bool add_reduced_dims(struct nna_tensor_desc *y, const struct nna_tensor_desc *x,
			     uint32_t axes, bool keep_dims)
{
	for (int32_t d = 0; d < x->rank; d++) {
		bool reduced = axes >> d & 1;

		if ((keep_dims || !reduced) && !add_dim(y, reduced ? 1 : x->shape[d]))
			return false;
	}
	return true;
}

bool shape_reduce(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_reduce_params *p = &c->params->reduce;
	struct nna_tensor_desc *y = start_output(c, 0, x);

	return check_range("the kind of reduction", p->kind, 0, NNA_REDUCE_MAX) &&
	       check_class("the input", x, p->kind >= NNA_REDUCE_MIN ? PER_TENSOR : NUMERIC) &&
	       check_alike("the output", y, x) && check_axes(p->axes, x->rank) &&
	       check_flag(&p->keep_dims) && add_reduced_dims(y, x, p->axes, p->keep_dims);
}

bool shape_arg(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_arg_params *p = &c->params->arg;
	struct nna_tensor_desc *y = start_plain_output(c, 0, NNA_I64);

	return check_class("the input", x, PER_TENSOR) && check_index_output(y) &&
	       check_axis(&p->axis, x->rank) && need(x->shape[p->axis], "the axis is empty") &&
	       check_flag(&p->smallest) && check_flag(&p->last_index) &&
	       check_flag(&p->keep_dims) && add_reduced_dims(y, x, 1u << p->axis, p->keep_dims);
}

bool shape_top_k(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_top_k_params *p = &c->params->top_k;
	struct nna_tensor_desc *index = start_plain_output(c, 1, NNA_I64);

	if (!same_shape(c, NUMERIC) || !check_axis(&p->axis, x->rank) ||
	    !check_range("k", p->k, 0, x->shape[p->axis]) || !check_flag(&p->smallest))
		return false;
	c->outputs->shape[p->axis] = p->k;
	return check_index_output(index) && add_dims(index, c->outputs->shape, x->rank);
}

bool shape_cumsum(struct infer *c)
{
	struct nna_cumsum_params *p = &c->params->cumsum;

	return same_shape(c, NUMERIC) && check_axis(&p->axis, c->outputs->rank) &&
	       check_flag(&p->exclusive) && check_flag(&p->reverse);
}

bool shape_softmax(struct infer *c)
{
	struct nna_softmax_params *p = &c->params->softmax;

	if (p->beta == 0)
		p->beta = 1;
	return same_shape(c, REAL) && check_axis(&p->axis, c->outputs->rank) &&
	       check_float("beta", p->beta, 0, FLT_MAX) && check_flag(&p->log);
}

bool shape_norm(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	const struct nna_norm_params *p = &c->params->norm;

	/* Adding the lowest set bit carries through a run of bits and leaves none of them. */
	return check_range("the kind of normalization", p->kind, 0, NNA_NORM_L2) &&
	       same_shape(c, REAL) && check_axes(p->axes, x->rank) &&
	       need(p->axes && !((p->axes + (p->axes & -p->axes)) & p->axes),
		    "the axes %#x are not a run of adjacent dimensions", p->axes) &&
	       check_float("epsilon", p->epsilon, 0, FLT_MAX) &&
	       check_class("the scale", input_desc(c, 1), REAL) &&
	       check_class("the bias", input_desc(c, 2), REAL) && broadcast_inputs(c, c->outputs) &&
	       need(nna_desc_same_shape(c->outputs, x),
		    "the scale and the bias must broadcast to the input's shape");
}

bool shape_lrn(struct infer *c)
{
	const struct nna_lrn_params *p = &c->params->lrn;

	return same_shape(c, REAL) && check_rank("the input", c->outputs, 1, NNA_MAX_RANK) &&
	       check_range("the radius", p->before, 0, INT32_MAX) &&
	       check_range("the radius", p->after, 0, INT32_MAX) &&
	       check_float("the bias", p->bias, -FLT_MAX, FLT_MAX) &&
	       check_float("alpha", p->alpha, -FLT_MAX, FLT_MAX) &&
	       check_float("beta", p->beta, -FLT_MAX, FLT_MAX);
}

bool shape_rfft(struct infer *c)
{
	struct nna_tensor_desc *y = c->outputs;

	if (!same_shape(c, REAL) || !check_rank("the input", y, 2, NNA_MAX_RANK - 1) ||
	    !need(y->shape[y->rank - 1], "the signal is empty"))
		return false;
	y->shape[y->rank - 1] = y->shape[y->rank - 1] / 2 + 1;
	return add_dim(y, 2);
}
