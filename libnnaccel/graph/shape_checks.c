// SPDX-License-Identifier: MIT
/* The checks that the shape rules share. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "graph/shape.h"

enum number_class class_of(const struct nna_tensor_desc *desc)
{
	if (desc->type == NNA_F32 || desc->type == NNA_F16 || desc->type == NNA_BF16)
		return FLOAT;
	if (desc->type == NNA_BOOL)
		return BOOLEAN;
	if (desc->quant.count)
		return desc->quant.count == 1 ? QUANTIZED : PER_CHANNEL;
	return INTEGER;
}

static const char *class_prefix(const struct nna_tensor_desc *desc)
{
	switch (class_of(desc)) {
	case QUANTIZED:
		return "quantized ";
	case PER_CHANNEL:
		return "per-channel quantized ";
	case INTEGER:
		return "plain ";
	default:
		return "";
	}
}

const struct nna_tensor_desc *input_desc(const struct infer *c, uint32_t index)
{
	const struct nna_value *value = nna_layer_input(c->network, c->layer, index);

	return value ? &value->desc : NULL;
}

struct nna_tensor_desc *start_output(struct infer *c, uint32_t index,
				     const struct nna_tensor_desc *usual)
{
	bool present = index < c->layer->output_count;
	struct nna_tensor_desc *y = present ? &c->outputs[index] : &c->spare;
	const struct nna_tensor_desc *like = present && c->wanted ? &c->wanted[index] : usual;

	*y = (struct nna_tensor_desc){ .type = like->type, .quant = like->quant };
	return y;
}

struct nna_tensor_desc *start_plain_output(struct infer *c, uint32_t index, enum nna_type usual)
{
	return start_output(c, index, &(struct nna_tensor_desc){ .type = usual });
}

struct nna_tensor_desc *output_like(struct infer *c, const struct nna_tensor_desc *x)
{
	struct nna_tensor_desc *y = start_output(c, 0, x);

	y->rank = x->rank;
	memcpy(y->shape, x->shape, x->rank * sizeof(*y->shape));
	return y;
}

bool add_dim(struct nna_tensor_desc *desc, int64_t size)
{
	if (!need(desc->rank < NNA_MAX_RANK, "the output would have more than %d dimensions",
		  NNA_MAX_RANK) ||
	    !check_range("a dimension of the output", size, 0, INT32_MAX))
		return false;
	desc->shape[desc->rank++] = (int32_t)size;
	return true;
}

bool add_dims(struct nna_tensor_desc *desc, const int32_t *sizes, int32_t count)
{
	for (int32_t d = 0; d < count; d++)
		if (!add_dim(desc, sizes[d]))
			return false;
	return true;
}

bool broadcast_dims(struct nna_tensor_desc *shape, const int32_t *sizes, int32_t count)
{
	for (; shape->rank < count; shape->rank++) {
		memmove(shape->shape + 1, shape->shape, shape->rank * sizeof(*sizes));
		shape->shape[0] = 1;
	}
	for (int32_t d = 0; d < count; d++) {
		int32_t *size = &shape->shape[shape->rank - count + d];

		if (*size == 1)
			*size = sizes[d];
		else if (!need(sizes[d] == 1 || sizes[d] == *size,
			       "dimensions of %d and %d do not broadcast", *size, sizes[d]))
			return false;
	}
	return true;
}

bool check_class(const char *what, const struct nna_tensor_desc *desc, unsigned int classes)
{
	return !desc || need(class_of(desc) & classes, "%s cannot be %s%s", what,
			     class_prefix(desc), nna_type_name(desc->type));
}

bool check_shape(const char *what, const struct nna_tensor_desc *desc, const int32_t *shape,
		 int32_t rank)
{
	struct nna_tensor_desc right;

	if (!desc)
		return true;
	right = (struct nna_tensor_desc){ .type = desc->type, .rank = rank };
	memcpy(right.shape, shape, rank * sizeof(*shape));
	return need(nna_desc_same_shape(desc, &right), "%s must be %s, not %s", what,
		    nna_desc_text(&right).text, nna_desc_text(desc).text);
}

bool check_alike(const char *what, const struct nna_tensor_desc *desc,
		 const struct nna_tensor_desc *like)
{
	if (!desc)
		return true;
	return need(class_of(like) & REAL ? class_of(desc) & REAL :
					    desc->type == like->type && !desc->quant.count,
		    "%s cannot be %s%s with an input of %s%s", what, class_prefix(desc),
		    nna_type_name(desc->type), class_prefix(like), nna_type_name(like->type));
}

bool check_weights(const char *what, const struct nna_tensor_desc *desc, int32_t axis)
{
	if (!desc || class_of(desc) != PER_CHANNEL)
		return check_class(what, desc, REAL);
	return need(desc->quant.axis == axis, "%s must be quantized along dimension %d, not %d",
		    what, axis, desc->quant.axis);
}

bool check_encoding(const char *what, const struct nna_tensor_desc *desc,
		    const struct nna_tensor_desc *like)
{
	return need(nna_desc_same_encoding(desc, like),
		    "%s must have the input's type (%s%s) and quantization", what,
		    class_prefix(like), nna_type_name(like->type));
}

bool check_index_output(const struct nna_tensor_desc *desc)
{
	return need((desc->type == NNA_I32 || desc->type == NNA_I64) && !desc->quant.count,
		    "indices must be plain int32 or int64, not %s%s", class_prefix(desc),
		    nna_type_name(desc->type));
}

bool check_rank(const char *what, const struct nna_tensor_desc *desc, int32_t low, int32_t high)
{
	if (low == high)
		return need(desc->rank == low, "%s must have %d dimensions, not %d", what, low,
			    desc->rank);
	return need(desc->rank >= low && desc->rank <= high,
		    "%s must have %d to %d dimensions, not %d", what, low, high, desc->rank);
}

bool check_range(const char *what, int64_t value, int64_t low, int64_t high)
{
	return need(value >= low && value <= high,
		    "%s is %" PRId64 ", outside %" PRId64 " to %" PRId64, what, value, low, high);
}

bool check_float(const char *what, float value, float low, float high)
{
	return need(value >= low && value <= high, "%s is %g, outside %g to %g", what, value, low,
		    high);
}

bool check_activation(const struct nna_unary_params *unary)
{
	float limit = unary->kind == NNA_UNARY_CLAMP ? INFINITY : FLT_MAX;

	return check_range("the function", unary->kind, 0, NNA_UNARY_COUNT - 1) &&
	       check_float("alpha", unary->alpha, -limit, limit) &&
	       check_float("beta", unary->beta, -limit, limit);
}

bool check_axis(int32_t *axis, int32_t rank)
{
	if (!need(*axis >= -rank && *axis < rank, "there is no axis %d in %d dimensions", *axis,
		  rank))
		return false;
	if (*axis < 0)
		*axis += rank;
	return true;
}

bool check_flag(uint32_t *flag)
{
	*flag = !!*flag;
	return true;
}

bool check_dynamic(enum nna_dynamic_quant *dynamic, const struct nna_tensor_desc *x,
		   const struct nna_tensor_desc *w)
{
	if (!check_range("the dynamic quantization", *dynamic, 0, NNA_DYNAMIC_ASYMMETRIC))
		return false;
	if (class_of(x) != FLOAT || w->type != NNA_I8 || !w->quant.count)
		*dynamic = NNA_DYNAMIC_NONE;
	return true;
}
