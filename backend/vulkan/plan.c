// SPDX-License-Identifier: MIT
/* Which layers the GPU takes, where their values lie, and the walk that plans them. */
#include <string.h>

#include "tiles.h"

static const struct {
	layer_check *check;
	layer_planner *plan;
} operators[NNA_OP_COUNT] = {
	[NNA_OP_CONV] = { check_product, plan_product },
	[NNA_OP_TRANSPOSED_CONV] = { check_product, plan_product },
	[NNA_OP_FULLY_CONNECTED] = { check_product, plan_product },
	[NNA_OP_MATMUL] = { check_product, plan_product },
	[NNA_OP_POOL] = { check_pool, plan_pool },
	[NNA_OP_RESIZE] = { check_resize, plan_resize },
	[NNA_OP_UNARY] = { check_unary, plan_unary },
	[NNA_OP_BINARY] = { check_binary, plan_binary },
	[NNA_OP_SELECT] = { check_select, plan_select },
	[NNA_OP_CAST] = { check_convert, plan_unary },
	[NNA_OP_CONVERT] = { check_convert, plan_unary },
	[NNA_OP_REDUCE] = { check_rows, plan_rows },
	[NNA_OP_ARG] = { check_rows, plan_rows },
	[NNA_OP_SOFTMAX] = { check_rows, plan_rows },
	[NNA_OP_NORM] = { check_rows, plan_rows },
	[NNA_OP_RESHAPE] = { check_move, plan_move },
	[NNA_OP_COPY] = { check_move, plan_move },
	[NNA_OP_CONCAT] = { check_move, plan_concat },
	[NNA_OP_PAD] = { check_move, plan_pad },
};

static enum nna_status check_tensor(const struct gpu *gpu, const struct nna_tensor_desc *desc)
{
	if (!nna_desc_elements(desc))
		return decline("a tensor is empty");
	/* Shaders count in 31 bits, and go a little past the end before they check. */
	if (nna_desc_bytes(desc) + CHUNK_BYTES >
	    MIN(gpu->properties.limits.maxStorageBufferRange, 1u << 30))
		return decline("a tensor of %zu bytes is too large for one binding",
			       nna_desc_bytes(desc));
	return NNA_OK;
}

/* Whether the layer only moves integers or looks them up, and so rounds as "ref" does. */
static bool is_exact(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	if (operators[layer->op].check == check_move || !y->quant.count)
		return !concat_converts(plan, layer);
	if (layer->op == NNA_OP_POOL)
		return layer->params.pool.kind == NNA_POOL_MAX && nna_desc_same_encoding(x, y);
	if (layer->op == NNA_OP_RESIZE)
		return layer->params.resize.kind == NNA_RESIZE_NEAREST;
	return operators[layer->op].plan == plan_unary && x->quant.count;
}

enum nna_status plan_check(struct gpu *gpu, const struct nna_network *net,
			   const struct nna_layer *layer, const struct nna_compile_options *options)
{
	const struct plan plan = { .gpu = gpu, .net = net };
	enum nna_status status = NNA_OK;

	if (!operators[layer->op].check)
		return decline("it has no shader for this operator");
	if (layer->output_count > 1)
		return decline("it makes only the first output");
	for (uint32_t i = 0; !status && i < layer->input_count; i++)
		if (input_of(&plan, layer, i))
			status = check_tensor(gpu, &input_of(&plan, layer, i)->desc);
	status = status ?: check_tensor(gpu, desc_of(&plan, layer->outputs[0]));
	status = status ?: operators[layer->op].check(&plan, layer);
	if (!status && (options->flags & NNA_EXACT) && !is_exact(&plan, layer))
		return decline("it does not round as ref does");
	return status;
}

enum storage plan_storage(const struct plan *plan, uint32_t value)
{
	uint32_t root = plan->places[value].root;
	const struct place *place = &plan->places[root];

	switch (desc_of(plan, value)->type) {
	case NNA_F32:
		return plan->half && !place->wide && place->port == NNA_NONE &&
				       !plan->net->values[root].data ?
			       TYPE_F16 :
			       TYPE_F32;
	case NNA_F16:
	case NNA_BF16:
	case NNA_I16:
		return TYPE_F16; /* the last two are only ever moved */
	case NNA_I8:
		return TYPE_I8;
	case NNA_U8:
	case NNA_BOOL:
		return TYPE_U8;
	default:
		return TYPE_I32;
	}
}

size_t plan_bytes(const struct plan *plan, uint32_t value)
{
	const struct nna_tensor_desc *desc = desc_of(plan, value);

	if (desc->type == NNA_F32)
		return nna_desc_elements(desc) * storage_size(plan_storage(plan, value));
	return nna_desc_bytes(desc);
}

const struct nna_layer *plan_sole_reader(const struct plan *plan, uint32_t value)
{
	const struct place *place = &plan->places[value];

	if (place->uses != 1 || place->reader == NNA_NONE || plan->layers[place->reader].kernel)
		return NULL;
	return &plan->net->layers[place->reader];
}

/* A reshape shares its input's memory, unless that and its output are two ports. */
static void share_memory(struct plan *plan, const struct nna_layer *reshape)
{
	struct place *out = &plan->places[reshape->outputs[0]];
	uint32_t root = plan->places[reshape->inputs[0]].root;

	if (out->port != NNA_NONE) {
		if (plan->places[root].port != NNA_NONE || plan->net->values[root].data)
			return;
		plan->places[root].port = out->port;
	}
	out->root = root;
	plan->layers[index_of(plan, reshape)].kernel = "view";
}

/* Half precision ends at 65504, which powers and sums soon pass. */
static bool may_overflow(const struct nna_layer *layer)
{
	const struct nna_params *p = &layer->params;

	switch (layer->op) {
	case NNA_OP_UNARY:
		return p->unary.kind >= NNA_UNARY_SQUARE && p->unary.kind <= NNA_UNARY_EXP;
	case NNA_OP_BINARY:
		return p->binary.kind >= NNA_BINARY_MUL && p->binary.kind != NNA_BINARY_PRELU;
	case NNA_OP_REDUCE:
		return p->reduce.kind == NNA_REDUCE_SUM || p->reduce.kind == NNA_REDUCE_PRODUCT;
	default:
		return layer->op == NNA_OP_CAST;
	}
}

static struct place *root_of(struct plan *plan, uint32_t value)
{
	return &plan->places[plan->places[value].root];
}

/*
 * What may overflow stays in fp32, and so does what is made from it, as far as the next layer with
 * weights.
 */
static void choose_precision(struct plan *plan)
{
	const struct nna_network *net = plan->net;

	for (const struct nna_layer *l = net->layers; l < net->layers + net->layer_count; l++) {
		bool wide = may_overflow(l);

		if (l->op <= NNA_OP_MATMUL || l->op == NNA_OP_RESHAPE)
			continue;
		for (uint32_t i = 0; i < l->input_count; i++)
			wide |= l->inputs[i] != NNA_NONE && root_of(plan, l->inputs[i])->wide;
		root_of(plan, l->outputs[0])->wide = wide;
	}
	for (const struct nna_layer *l = net->layers; l < net->layers + net->layer_count; l++)
		for (uint32_t i = 0; l->op <= NNA_OP_MATMUL && i < 2; i++)
			root_of(plan, l->inputs[i])->wide = false;
}

static size_t survey(struct plan *plan)
{
	const struct nna_network *net = plan->net;
	size_t most_steps = 0;

	for (uint32_t i = 0; i < net->value_count; i++)
		plan->places[i] = (struct place){ .root = i, .reader = NNA_NONE, .port = NNA_NONE };
	for (uint32_t i = 0; i < net->input_count; i++)
		plan->places[net->inputs[i]].port = i;
	for (uint32_t i = 0; i < net->output_count; i++) {
		plan->places[net->outputs[i]].port = net->input_count + i;
		plan->places[net->outputs[i]].uses++;
	}
	for (uint32_t i = 0; i < net->layer_count; i++) {
		const struct nna_layer *layer = &net->layers[i];

		plan->layers[i].chain = i;
		most_steps += layer->op == NNA_OP_CONCAT ? layer->input_count : 1;
		for (uint32_t j = 0; j < layer->input_count; j++) {
			if (layer->inputs[j] == NNA_NONE)
				continue;
			plan->places[layer->inputs[j]].uses++;
			plan->places[layer->inputs[j]].reader = i;
		}
		if (layer->op == NNA_OP_RESHAPE)
			share_memory(plan, layer);
	}
	choose_precision(plan);
	return most_steps;
}

/* Adds the constant tensors that the step reads, and its sizes, to the constants. */
static enum nna_status store_constants(struct plan *plan, struct step *step)
{
	void *room;

	for (int i = 0; i < BIND_Y; i++) {
		uint32_t root = step->operands[i].value;
		const struct nna_value *value = root == NNA_NONE ? NULL : &plan->net->values[root];
		struct operand stored;

		if (!value || !value->data)
			continue;
		if (!plan->places[root].uploaded) {
			room = plan_constants(plan, &stored, nna_desc_bytes(&value->desc));
			if (!room)
				return nna_no_memory();
			memcpy(room, value->data, nna_desc_bytes(&value->desc));
			plan->places[root].uploaded = true;
			plan->places[root].offset = stored.offset;
		}
		step->operands[i] = (struct operand){ NNA_NONE, plan->places[root].offset,
						      roundup(nna_desc_bytes(&value->desc), 4) };
	}
	room = plan_constants(plan, &step->operands[BIND_SIZES], sizeof(step->sizes));
	if (!room)
		return nna_no_memory();
	memcpy(room, &step->sizes, sizeof(step->sizes));
	return NNA_OK;
}

enum nna_status plan_build(struct plan *plan)
{
	const struct nna_network *net = plan->net;
	enum nna_status status = NNA_OK;

	plan->places = new_array(struct place, net->value_count);
	plan->layers = new_array(struct layer_plan, net->layer_count);
	plan->tiles = malloc(sizeof(*plan->tiles));
	if (plan->places && plan->layers && plan->tiles)
		plan->steps = new_array(struct step, survey(plan));
	if (!plan->steps)
		return nna_no_memory();
	for (uint32_t i = 0; !status && i < net->layer_count; i++)
		if (!plan->layers[i].kernel)
			status = operators[net->layers[i].op].plan(plan, &net->layers[i]);
	for (uint32_t i = 0; !status && i < plan->step_count; i++)
		status = store_constants(plan, &plan->steps[i]);
	status = status ?: plan_schedule(plan);
	for (uint32_t i = 0; !status && i < plan->step_count; i++)
		plan->layers[plan->steps[i].layer].kernel = plan->steps[i].name;
	return status;
}

void plan_free(struct plan *plan)
{
	free(plan->constants);
	free(plan->tiles);
	free(plan->steps);
	free(plan->layers);
	free(plan->places);
}
