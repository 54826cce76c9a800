// SPDX-License-Identifier: MIT
/* Layers with weights: their constants, and the layers that can be fused behind them. */
#include <string.h>

#include "half.h"
#include "plan.h"

float constant_float(const struct nna_value *value, size_t index)
{
	if (value->desc.type == NNA_F16)
		return f16_to_float(((const uint16_t *)value->data)[index]);
	return ((const float *)value->data)[index];
}

int32_t constant_byte(const struct nna_value *value, size_t index)
{
	return ((const uint8_t *)value->data)[index] ^ (value->desc.type == NNA_I8 ? 0x80 : 0);
}

enum nna_status check_weights(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_value *x = input_of(plan, layer, 0), *w = input_of(plan, layer, 1);
	const struct nna_value *bias = input_of(plan, layer, 2);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	if (is_float(&x->desc) && is_float(&w->desc) && is_float(y) &&
	    (!bias || is_float(&bias->desc))) {
		if (layer->op == NNA_OP_MATMUL && x->desc.type == w->desc.type)
			return NNA_OK;
	} else if (!quant_is_byte(&x->desc) || !quant_is_byte(&w->desc) || !quant_is_byte(y) ||
		   (bias && bias->desc.type != NNA_I32)) {
		return decline("it multiplies floats by floats, or 8 bits by 8 bits");
	}
	if (!w->data || (bias && !bias->data))
		return decline("the weights or the bias are not constant");
	return NNA_OK;
}

static bool is_binary(const struct nna_layer *layer, enum nna_binary_kind kind)
{
	return layer && layer->op == NNA_OP_BINARY && layer->params.binary.kind == kind;
}

static uint32_t other_input(const struct nna_layer *binary, uint32_t value)
{
	return binary->inputs[binary->inputs[0] == value];
}

static void take(struct epilogue *e, const struct nna_layer *layer)
{
	e->fused[e->fused_count++] = layer;
	e->output = layer->outputs[0];
}

/* The sum that alone reads the result, if it keeps its shape and its kind of number. */
static const struct nna_layer *find_sum(const struct plan *plan, const struct epilogue *e)
{
	const struct nna_layer *add = plan_sole_reader(plan, e->output);
	const struct nna_tensor_desc *y = desc_of(plan, e->output);

	if (!is_binary(add, NNA_BINARY_ADD) ||
	    !nna_desc_same_shape(desc_of(plan, add->outputs[0]), y) ||
	    is_float(desc_of(plan, add->outputs[0])) != is_float(y) ||
	    is_float(desc_of(plan, other_input(add, e->output))) != is_float(y))
		return NULL;
	return add;
}

static void find_bias(const struct plan *plan, struct epilogue *e)
{
	const struct nna_layer *add = find_sum(plan, e);
	const struct nna_value *bias = add ? &plan->net->values[other_input(add, e->output)] : NULL;
	int32_t channels = last_dim(desc_of(plan, e->output));

	if (!bias || !bias->data || e->clamp->enabled || last_dim(&bias->desc) != channels ||
	    nna_desc_elements(&bias->desc) != (size_t)channels)
		return;
	e->bias = bias;
	e->clamp = &add->params.clamp;
	take(e, add);
}

/* ONNX has no swish, and spells it x * sigmoid(x). */
static void find_swish(const struct plan *plan, struct epilogue *e)
{
	const struct place *place = &plan->places[e->output];
	const struct nna_layer *product, *sigmoid;
	uint32_t producer;

	if (place->uses != 2 || place->reader == NNA_NONE)
		return;
	product = &plan->net->layers[place->reader];
	if (!is_binary(product, NNA_BINARY_MUL) || product->params.clamp.enabled)
		return;
	producer = plan->net->values[other_input(product, e->output)].producer;
	if (producer == NNA_NONE)
		return;
	sigmoid = &plan->net->layers[producer];
	if (sigmoid->op != NNA_OP_UNARY || sigmoid->params.unary.kind != NNA_UNARY_SIGMOID ||
	    sigmoid->inputs[0] != e->output ||
	    plan_sole_reader(plan, sigmoid->outputs[0]) != product ||
	    !is_float(desc_of(plan, sigmoid->outputs[0])) ||
	    !is_float(desc_of(plan, product->outputs[0])))
		return;
	e->activation.kind = NNA_UNARY_SWISH;
	take(e, sigmoid);
	take(e, product);
}

static void find_activation(const struct plan *plan, struct epilogue *e)
{
	const struct nna_layer *next = plan_sole_reader(plan, e->output);

	if (next && next->op == NNA_OP_UNARY && is_float(desc_of(plan, next->outputs[0]))) {
		e->activation = next->params.unary;
		take(e, next);
	} else {
		find_swish(plan, e);
	}
}

/* Of two branches that meet in a sum, the first to be planned takes it. */
static void find_residual(const struct plan *plan, struct epilogue *e)
{
	const struct nna_layer *add = find_sum(plan, e);
	const struct nna_tensor_desc *y = desc_of(plan, e->output);
	uint32_t other = add ? other_input(add, e->output) : NNA_NONE;

	if (!add || !nna_desc_same_shape(desc_of(plan, other), y))
		return;
	if (!is_float(y) &&
	    !quant_add(y, desc_of(plan, other), desc_of(plan, add->outputs[0]), false, &e->fixed))
		return;
	e->residual = other;
	e->add = add;
	take(e, add);
}

struct epilogue epilogue_find(const struct plan *plan, const struct nna_layer *layer,
			      unsigned int allowed)
{
	struct epilogue e = {
		.layer = layer,
		.output = layer->outputs[0],
		.clamp = &layer->params.clamp,
		.activation.kind = NNA_UNARY_COUNT,
	};

	if (is_float(desc_of(plan, e.output))) {
		if (allowed & FUSE_BIAS)
			find_bias(plan, &e);
		find_activation(plan, &e);
	}
	if (allowed & FUSE_RESIDUAL)
		find_residual(plan, &e);
	return e;
}

void epilogue_absorb(struct plan *plan, struct step *step, const struct epilogue *e)
{
	step_absorb(plan, step, e->layer);
	for (uint32_t i = 0; i < e->fused_count; i++)
		step_absorb(plan, step, e->fused[i]);
}

void epilogue_apply(struct plan *plan, struct step *step, const struct epilogue *e)
{
	const struct nna_tensor_desc *y = desc_of(plan, e->output);

	epilogue_absorb(plan, step, e);
	step_use(plan, step, BIND_Y, e->output);
	step_bound(step, desc_of(plan, e->layer->outputs[0]), e->clamp);
	step->choices.biased = true;
	step->choices.activation = e->activation.kind;
	step->sizes.alpha = e->activation.alpha;
	step->sizes.beta = e->activation.beta;
	if (e->partner) {
		step_absorb(plan, step, e->partner);
		step_use(plan, step, BIND_Z, e->partner->inputs[0]);
		step_bound(step, y, &e->add->params.clamp);
	}
	if (!e->add || e->partner)
		return;
	step_use(plan, step, BIND_Z, e->residual);
	step->choices.residual = true;
	if (is_float(y)) {
		step->choices.residual_bounds = clamp_sides(&e->add->params.clamp);
		step->sizes.residual_low = e->add->params.clamp.min;
		step->sizes.residual_high = e->add->params.clamp.max;
	} else {
		step_fixed_add(step, &e->fixed, y, &e->add->params.clamp);
	}
}

float epilogue_bias(const struct plan *plan, const struct epilogue *e, size_t channel)
{
	const struct nna_value *biases[] = { input_of(plan, e->layer, 2), e->bias,
					     e->partner ? input_of(plan, e->partner, 2) : NULL };
	float sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(biases); i++)
		sum += biases[i] ? constant_float(biases[i], channel) : 0;
	return sum;
}

void epilogue_pack(const struct plan *plan, const struct epilogue *e, void *channels, size_t slot,
		   size_t channel, uint32_t offset)
{
	const struct nna_value *x = input_of(plan, e->layer, 0), *w = input_of(plan, e->layer, 1);
	const struct nna_value *bias = input_of(plan, e->layer, 2);
	struct byte_channels *quad = (struct byte_channels *)channels + slot / 4;

	if (is_float(&x->desc)) {
		((float *)channels)[slot] = epilogue_bias(plan, e, channel);
		return;
	}
	quad->bias[slot % 4] = offset + (bias ? ((const uint32_t *)bias->data)[channel] : 0);
	quad->scale[slot % 4] = quant_product_scale(&x->desc, &w->desc,
						    desc_of(plan, e->layer->outputs[0]), channel);
	quad->zero[slot % 4] = quant_zero(&w->desc, channel) - 128;
}
