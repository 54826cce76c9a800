// SPDX-License-Identifier: MIT
/*
 * Float activations and normalizations that exporters spell out in arithmetic. The last layer of
 * such a group becomes the one operator. The group is matched by what it computes, as exporters
 * order and bracket their factors in many ways.
 */
#include <math.h>
#include <string.h>

#include "base.h"
#include "compile/rewrite.h"
#include "half.h"

#define MAX_DEPTH 6 /* of the arithmetic that is looked through */
#define TERMS 4	    /* of a polynomial */

static const struct nna_tensor_desc *desc_of(const struct rewriter *r, uint32_t value)
{
	return &r->graph->values[value].desc;
}

static bool is_float(const struct rewriter *r, uint32_t value)
{
	return desc_of(r, value)->type == NNA_F32 || desc_of(r, value)->type == NNA_F16;
}

static bool is_scalar(const struct rewriter *r, uint32_t value, float *number)
{
	const struct nna_value *v = &r->graph->values[value];

	if (!v->data || !is_float(r, value) || nna_desc_elements(&v->desc) != 1)
		return false;
	*number = v->desc.type == NNA_F32 ? *(const float *)v->data :
					    f16_to_float(*(const uint16_t *)v->data);
	return true;
}

/* The float layer that writes @value, if it is an @op. */
static const struct nna_layer *source(const struct rewriter *r, uint32_t value, enum nna_op op)
{
	const struct nna_value *v = &r->graph->values[value];
	const struct nna_layer *layer;

	if (v->data || v->producer == NNA_NONE || !is_float(r, value))
		return NULL;
	layer = &r->graph->layers[v->producer];
	return layer->op == op && is_float(r, layer->inputs[0]) ? layer : NULL;
}

static const struct nna_layer *unary(const struct rewriter *r, uint32_t value,
				     enum nna_unary_kind kind)
{
	const struct nna_layer *layer = source(r, value, NNA_OP_UNARY);

	return layer && layer->params.unary.kind == kind ? layer : NULL;
}

static const struct nna_layer *binary(const struct rewriter *r, uint32_t value,
				      enum nna_binary_kind kind)
{
	const struct nna_layer *layer = source(r, value, NNA_OP_BINARY);

	return layer && layer->params.binary.kind == kind && !layer->params.clamp.enabled ? layer :
											    NULL;
}

/* The operand of the two that is not @value; NNA_NONE if neither is. */
static uint32_t other(const struct nna_layer *layer, uint32_t value)
{
	if (!layer || (layer->inputs[0] != value && layer->inputs[1] != value))
		return NNA_NONE;
	return layer->inputs[layer->inputs[0] == value];
}

/* The operand that @layer has beside a scalar; NNA_NONE if it has no scalar. */
static uint32_t beside_scalar(const struct rewriter *r, const struct nna_layer *layer,
			      float *number)
{
	for (int i = 0; layer && i < 2; i++)
		if (is_scalar(r, layer->inputs[i], number))
			return layer->inputs[!i];
	return NNA_NONE;
}

/* What @value is a power of, or NNA_NONE. */
static uint32_t base_of(const struct rewriter *r, uint32_t value, float *exponent)
{
	const struct nna_layer *layer = binary(r, value, NNA_BINARY_POW);

	if (layer)
		return is_scalar(r, layer->inputs[1], exponent) ? layer->inputs[0] : NNA_NONE;
	*exponent = 2;
	layer = binary(r, value, NNA_BINARY_MUL);
	if (layer && layer->inputs[0] == layer->inputs[1])
		return layer->inputs[0];
	layer = unary(r, value, NNA_UNARY_SQUARE);
	return layer ? layer->inputs[0] : NNA_NONE;
}

/* The coefficients from the constant up. They are NaNs if it is no polynomial of this degree. */
struct polynomial {
	double c[TERMS];
};

static const struct polynomial no_polynomial = { { NAN, NAN, NAN, NAN } };

static struct polynomial times(struct polynomial a, struct polynomial b)
{
	struct polynomial product = { 0 };

	for (int i = 0; i < TERMS; i++) {
		for (int j = 0; j < TERMS; j++) {
			if (i + j < TERMS)
				product.c[i + j] += a.c[i] * b.c[j];
			else if (a.c[i] * b.c[j] != 0)
				return no_polynomial;
		}
	}
	return product;
}

static struct polynomial expand(const struct rewriter *r, uint32_t value, uint32_t x, int depth);

/* What a binary layer computes before its clamp. */
static struct polynomial expand_layer(const struct rewriter *r, const struct nna_layer *layer,
				      uint32_t x, int depth)
{
	struct polynomial a = expand(r, layer->inputs[0], x, depth + 1), b;
	float divisor;

	if (layer->params.binary.kind == NNA_BINARY_DIV && is_scalar(r, layer->inputs[1], &divisor))
		return times(a, (struct polynomial){ { 1.0 / divisor } });
	b = expand(r, layer->inputs[1], x, depth + 1);
	if (layer->params.binary.kind == NNA_BINARY_MUL)
		return times(a, b);
	for (int i = 0; i < TERMS; i++)
		a.c[i] += b.c[i];
	return layer->params.binary.kind == NNA_BINARY_ADD ? a : no_polynomial;
}

/* @value as a polynomial in @x. */
static struct polynomial expand(const struct rewriter *r, uint32_t value, uint32_t x, int depth)
{
	const struct nna_layer *layer = source(r, value, NNA_OP_BINARY);
	struct polynomial a;
	uint32_t base;
	float number;

	if (value == x)
		return (struct polynomial){ { 0, 1 } };
	if (is_scalar(r, value, &number))
		return (struct polynomial){ { number } };
	if (depth == MAX_DEPTH)
		return no_polynomial;
	base = base_of(r, value, &number);
	if (base != NNA_NONE && (number == 2 || number == 3)) {
		a = expand(r, base, x, depth + 1);
		return times(a, number == 2 ? a : times(a, a));
	}
	return layer && !layer->params.clamp.enabled ? expand_layer(r, layer, x, depth) :
						       no_polynomial;
}

/* Models round their constants: to five digits, or to the precision of the type of @x. */
static bool is_near(const struct rewriter *r, uint32_t x, double actual, double wanted)
{
	return fabs(actual - wanted) <=
	       fabs(wanted) * (desc_of(r, x)->type == NNA_F32 ? 3e-5 : 2e-3);
}

static bool is_polynomial(const struct rewriter *r, uint32_t x, struct polynomial actual,
			  struct polynomial wanted)
{
	for (int i = 0; i < TERMS; i++)
		if (!is_near(r, x, actual.c[i], wanted.c[i]))
			return false;
	return true;
}

/* Whether @value is @kind of the polynomial @argument in @x. */
static bool applies(const struct rewriter *r, uint32_t value, enum nna_unary_kind kind, uint32_t x,
		    struct polynomial argument)
{
	const struct nna_layer *layer = unary(r, value, kind);

	return layer && is_polynomial(r, x, expand(r, layer->inputs[0], x, 0), argument);
}

/* The activation that @scale * @x * @gate is, or NNA_UNARY_COUNT. */
static enum nna_unary_kind gated_kind(const struct rewriter *r, double scale, uint32_t x,
				      uint32_t gate)
{
	static const struct polynomial same = { { 0, 1 } }, normal = { { 0, M_SQRT1_2 } };
	static const struct polynomial cubic = { { 0, 0.7978845608, 0, 0.7978845608 * 0.044715 } };
	const struct nna_layer *shifted = source(r, gate, NNA_OP_BINARY);
	const struct nna_layer *hard = unary(r, gate, NNA_UNARY_HARD_SIGMOID);
	float one = 0;
	uint32_t curve = beside_scalar(r, binary(r, gate, NNA_BINARY_ADD), &one);

	if (is_near(r, x, scale, 1) && applies(r, gate, NNA_UNARY_SIGMOID, x, same))
		return NNA_UNARY_SWISH;
	if (is_near(r, x, scale, 1) && hard && hard->inputs[0] == x &&
	    is_near(r, x, hard->params.unary.alpha, 1.0 / 6) && hard->params.unary.beta == 0.5f)
		return NNA_UNARY_HARD_SWISH;
	if (shifted && shifted->params.clamp.enabled && shifted->params.clamp.min == 0 &&
	    is_near(r, x, scale * shifted->params.clamp.max, 1) &&
	    is_polynomial(r, x,
			  times(expand_layer(r, shifted, x, 0), (struct polynomial){ { scale } }),
			  (struct polynomial){ { 0.5, 1.0 / 6 } }))
		return NNA_UNARY_HARD_SWISH;
	if (curve == NNA_NONE || one != 1 || !is_near(r, x, scale, 0.5))
		return NNA_UNARY_COUNT;
	if (applies(r, curve, NNA_UNARY_ERF, x, normal))
		return NNA_UNARY_GELU;
	return applies(r, curve, NNA_UNARY_TANH, x, cubic) ? NNA_UNARY_GELU_TANH : NNA_UNARY_COUNT;
}

/* A number times @count values, of which the first two are kept. */
struct product {
	double scale;
	uint32_t count, factors[2];
};

static void add_factors(const struct rewriter *r, struct product *p, uint32_t value, int depth)
{
	const struct nna_layer *mul = binary(r, value, NNA_BINARY_MUL);
	const struct nna_layer *div = binary(r, value, NNA_BINARY_DIV);
	/* The activation's own input has several readers, so it is never taken apart. */
	bool opens = !depth || (r->uses[value] == 1 && depth < MAX_DEPTH);
	float number;

	if (is_scalar(r, value, &number)) {
		p->scale *= number;
	} else if (opens && mul) {
		add_factors(r, p, mul->inputs[0], depth + 1);
		add_factors(r, p, mul->inputs[1], depth + 1);
	} else if (opens && div && is_scalar(r, div->inputs[1], &number)) {
		p->scale /= number;
		add_factors(r, p, div->inputs[0], depth + 1);
	} else if (p->count++ < ARRAY_SIZE(p->factors)) {
		p->factors[p->count - 1] = value;
	}
}

/* Make @layer an @op of the first @count of @inputs, if the first has the shape of its output. */
static bool become(struct rewriter *r, struct nna_layer *layer, enum nna_op op,
		   const struct nna_params *params, const uint32_t *inputs, uint32_t count)
{
	uint32_t *own;

	if (!is_float(r, inputs[0]) ||
	    !nna_desc_same_shape(desc_of(r, inputs[0]), desc_of(r, layer->outputs[0])))
		return false;
	own = heap_copy(&r->graph->heap, inputs, count * sizeof(*inputs));
	if (!own) {
		r->status = nna_no_memory();
		return false;
	}
	for (uint32_t i = 0; i < layer->input_count; i++)
		r->uses[layer->inputs[i]]--;
	for (uint32_t i = 0; i < count; i++)
		if (own[i] != NNA_NONE)
			r->uses[own[i]]++;
	layer->op = op;
	layer->params = *params;
	layer->inputs = own;
	layer->input_count = count;
	return true;
}

void recognize_activation(struct rewriter *r, struct nna_layer *layer)
{
	struct product p = { .scale = 1 };
	struct nna_params params = { 0 };

	add_factors(r, &p, layer->outputs[0], 0);
	for (int i = 0; i < 2 && p.count == 2; i++) {
		params.unary.kind = gated_kind(r, p.scale, p.factors[i], p.factors[!i]);
		if (params.unary.kind != NNA_UNARY_COUNT &&
		    become(r, layer, NNA_OP_UNARY, &params, &p.factors[i], 1))
			return;
	}
}

void recognize_temperature(struct rewriter *r, struct nna_layer *layer)
{
	struct nna_params params = layer->params;
	struct product p = { .scale = 1 };

	if (!source(r, layer->outputs[0], NNA_OP_SOFTMAX))
		return;
	/* One layer deep: what was scaled may be a product itself. */
	add_factors(r, &p, layer->inputs[0], MAX_DEPTH - 1);
	params.softmax.beta *= (float)p.scale;
	if (p.count == 1 && isnormal(params.softmax.beta) && params.softmax.beta > 0)
		become(r, layer, NNA_OP_SOFTMAX, &params, p.factors, 1);
}

/* What @value is the mean of, over @axes, or NNA_NONE. @axes is set if it is still 0. */
static uint32_t averaged(const struct rewriter *r, uint32_t value, uint32_t *axes)
{
	const struct nna_layer *layer = value == NNA_NONE ? NULL : source(r, value, NNA_OP_REDUCE);
	const struct nna_reduce_params *p = layer ? &layer->params.reduce : NULL;

	if (!p || p->kind != NNA_REDUCE_MEAN || !p->keep_dims || !p->axes ||
	    (*axes && *axes != p->axes) || (p->axes + (p->axes & -p->axes)) & p->axes)
		return NNA_NONE;
	*axes = p->axes;
	return layer->inputs[0];
}

/* With @value as a root of a mean plus epsilon: fill in @norm, and return what was averaged. */
static uint32_t under_root(const struct rewriter *r, uint32_t value, bool inverse,
			   struct nna_norm_params *norm)
{
	const struct nna_layer *root = unary(r, value, inverse ? NNA_UNARY_RSQRT : NNA_UNARY_SQRT);
	const struct nna_layer *div = binary(r, value, NNA_BINARY_DIV);
	const struct nna_layer *reciprocal = unary(r, value, NNA_UNARY_RECIPROCAL);
	uint32_t mean;
	float one;

	if (inverse && reciprocal)
		root = unary(r, reciprocal->inputs[0], NNA_UNARY_SQRT);
	if (inverse && div && is_scalar(r, div->inputs[0], &one) && one == 1)
		root = unary(r, div->inputs[1], NNA_UNARY_SQRT);
	if (!root)
		return NNA_NONE;
	mean = beside_scalar(r, binary(r, root->inputs[0], NNA_BINARY_ADD), &norm->epsilon);
	norm->axes = 0;
	return norm->epsilon >= 0 && isfinite(norm->epsilon) ? averaged(r, mean, &norm->axes) :
							       NNA_NONE;
}

/* The x of a @layer that computes x - mean(x), or its square; NNA_NONE for any other. */
static uint32_t centred(const struct rewriter *r, const struct nna_layer *layer, uint32_t axes)
{
	return layer && averaged(r, layer->inputs[1], &axes) == layer->inputs[0] ?
		       layer->inputs[0] :
		       NNA_NONE;
}

/* The x that @squares is the square of x - mean(x) of, or NNA_NONE. */
static uint32_t deviations_of(const struct rewriter *r, uint32_t squares, uint32_t axes)
{
	float exponent = 0;
	uint32_t base = base_of(r, squares, &exponent);

	if (base != NNA_NONE && exponent == 2)
		return centred(r, binary(r, base, NNA_BINARY_SUB), axes);
	return centred(r, binary(r, squares, NNA_BINARY_SQUARED_DIFF), axes);
}

/* @top over the root of a mean square, where @root is that root or with @inverse its inverse. */
static bool match_quotient(struct rewriter *r, struct nna_layer *layer, uint32_t top, uint32_t root,
			   bool inverse)
{
	struct nna_params params = { 0 };
	uint32_t squares = under_root(r, root, inverse, &params.norm), x;
	float exponent = 0;

	if (squares == NNA_NONE)
		return false;
	x = centred(r, binary(r, top, NNA_BINARY_SUB), params.norm.axes);
	if (x == NNA_NONE || x != deviations_of(r, squares, params.norm.axes)) {
		if (base_of(r, squares, &exponent) != top || exponent != 2)
			return false;
		params.norm.kind = NNA_NORM_RMS;
		x = top;
	}
	return become(r, layer, NNA_OP_NORM, &params, &x, 1);
}

static bool is_parameter(const struct rewriter *r, uint32_t value)
{
	return r->graph->values[value].data && is_float(r, value);
}

/* As Keras has it: x * s + (bias - mean * s), where s is the scale over the deviation. */
static bool match_expanded(struct rewriter *r, struct nna_layer *layer, uint32_t left,
			   uint32_t right)
{
	const struct nna_layer *scaled = binary(r, left, NNA_BINARY_MUL), *factor;
	const struct nna_layer *shift = binary(r, right, NNA_BINARY_SUB);
	struct nna_params params = { 0 };

	for (int i = 0; i < 4 && scaled && shift && is_parameter(r, shift->inputs[0]); i++) {
		uint32_t x = scaled->inputs[i & 1], s = scaled->inputs[!(i & 1)], squares, mean;
		uint32_t inputs[] = { x, NNA_NONE, shift->inputs[0] }, root = s;

		factor = binary(r, s, NNA_BINARY_MUL);
		if (factor && is_parameter(r, factor->inputs[i / 2])) {
			inputs[1] = factor->inputs[i / 2];
			root = factor->inputs[!(i / 2)];
		}
		squares = under_root(r, root, true, &params.norm);
		mean = other(binary(r, shift->inputs[1], NNA_BINARY_MUL), s);
		if (squares != NNA_NONE && deviations_of(r, squares, params.norm.axes) == x &&
		    averaged(r, mean, &params.norm.axes) == x)
			return become(r, layer, NNA_OP_NORM, &params, inputs, 3);
	}
	return false;
}

/* A constant that multiplies, or is added to, a norm's result becomes its operand @index. */
static bool match_parameter(struct rewriter *r, struct nna_layer *layer, uint32_t value,
			    uint32_t parameter, uint32_t index)
{
	const struct nna_layer *norm = source(r, value, NNA_OP_NORM);
	uint32_t inputs[] = { NNA_NONE, NNA_NONE, NNA_NONE };

	if (!norm || r->uses[value] != 1 || !is_parameter(r, parameter))
		return false;
	memcpy(inputs, norm->inputs, norm->input_count * sizeof(*inputs));
	if (inputs[index] != NNA_NONE || inputs[2] != NNA_NONE)
		return false;
	inputs[index] = parameter;
	return become(r, layer, NNA_OP_NORM, &norm->params, inputs, index + 1);
}

void recognize_norm(struct rewriter *r, struct nna_layer *layer)
{
	uint32_t y = layer->outputs[0];

	if (binary(r, y, NNA_BINARY_DIV))
		match_quotient(r, layer, layer->inputs[0], layer->inputs[1], false);
	for (int i = 0; i < 2 && layer->op == NNA_OP_BINARY; i++) {
		uint32_t a = layer->inputs[i], b = layer->inputs[!i];

		if (binary(r, y, NNA_BINARY_MUL) && !match_quotient(r, layer, a, b, true))
			match_parameter(r, layer, a, b, 1);
		else if (binary(r, y, NNA_BINARY_ADD) && !match_expanded(r, layer, a, b))
			match_parameter(r, layer, a, b, 2);
	}
}
