// SPDX-License-Identifier: MIT
/*
 * Control flow and resource variables. A graph has no branches, so subgraphs are inlined: a loop
 * once for each turn, which takes a condition that depends on constants alone.
 */
#include <string.h>

#include "reader.h"

#define MAX_RESOURCES 4096

enum {
	OPERATOR_OPTIONS_2 = 12,
	COMPOSITE_SUBGRAPH = 1
};

static const struct nna_tensor_desc flag_desc = { .type = NNA_BOOL };

/* The subgraph that field @slot of the options names, on all inputs but the @skipped first. */
static void call(struct reader *r, const struct node *node, uint32_t slot,
		 const struct operand *inputs, uint32_t skipped, struct operand *outputs)
{
	subgraph_inline(r, fb_int(node->options, slot, 4, 0), inputs + skipped,
			node->inputs.count - skipped, outputs, node->outputs.count);
}

static void lower_while(struct reader *r, const struct node *node, struct operand *in,
			struct operand *out)
{
	struct operand condition;

	if (node->inputs.count != node->outputs.count)
		lower_fail(&r->l, NNA_INVALID, "its inputs and outputs do not pair up");
	while (!r->l.status) {
		memcpy(out, in, node->inputs.count * sizeof(*in));
		subgraph_inline(r, fb_int(node->options, 0, 4, 0), in, node->inputs.count,
				&condition, 1);
		if (!lower_read_int(&r->l, condition.value, "number of turns"))
			return;
		call(r, node, 1, out, 0, in);
	}
}

/* Where only a run knows the condition, both branches are computed and one is selected. */
static void lower_if(struct reader *r, const struct node *node, const struct operand *in,
		     struct operand *out, struct operand *other)
{
	struct lower *l = &r->l;
	uint32_t condition = lower_reshape(l, in[0].value, 0, NULL);
	bool was_speculating = r->speculating;

	if (l->status)
		return;
	if (nna_graph_is_constant(l->graph, condition)) {
		call(r, node, lower_read_int(l, condition, "condition") ? 0 : 1, in, 1, out);
		return;
	}
	r->speculating = true;
	call(r, node, 0, in, 1, out);
	call(r, node, 1, in, 1, other);
	r->speculating = was_speculating;
	for (uint32_t i = 0; i < node->outputs.count; i++) {
		struct nna_tensor_desc a = lower_desc(l, out[i].value);
		struct nna_tensor_desc b = lower_desc(l, other[i].value);

		if (!nna_desc_same_shape(&a, &b) || out[i].imaginary != NNA_NONE)
			lower_fail(l, NNA_UNSUPPORTED,
				   "its branches differ in shape or are complex");
		out[i].value = lower_op(l, NNA_OP_SELECT, NULL, &a, condition, out[i].value,
					tflite_relabel(l, other[i].value, &a));
	}
}

void control_check_effect(struct reader *r)
{
	if (r->speculating)
		lower_fail(&r->l, NNA_UNSUPPORTED, "it changes a variable inside a branch");
}

static uint32_t find_resource(struct reader *r, struct fb_table options)
{
	const char *container = fb_string(options, 0), *name = fb_string(options, 1);
	struct resource *grown;
	uint32_t i;

	for (i = 0; i < r->resource_count; i++)
		if (!strcmp(r->resources[i].name, name) &&
		    !strcmp(r->resources[i].container, container))
			return i;
	if (i == MAX_RESOURCES)
		return lower_fail(&r->l, NNA_UNSUPPORTED, "the model has over %u variables", i);
	grown = reallocarray(r->resources, i + 1, sizeof(*grown));
	if (!grown)
		return lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
	r->resources = grown;
	r->resources[i] = (struct resource){ container, name, NNA_NONE, NNA_NONE, NNA_NONE };
	return r->resource_count++;
}

static bool is_zero(struct lower *l, uint32_t value)
{
	struct nna_tensor_desc desc = lower_desc(l, value);
	const uint8_t *data = lower_data(l, value, "initial value");
	const void *zero = lower_data(l, lower_scalar(l, 0, &desc), "zero");
	size_t width = nna_type_size(desc.type), bytes = nna_desc_bytes(&desc);

	for (size_t at = 0; data && zero && at < bytes; at += width)
		if (memcmp(data + at, zero, width) != 0)
			return false;
	return true;
}

static uint32_t add_state(struct lower *l, const char *name, const struct nna_tensor_desc *desc)
{
	uint32_t state = NNA_NONE;

	if (!l->status)
		l->status = nna_graph_add_state(l->graph, name, desc, &state);
	return l->status ? NNA_NONE : state;
}

/* State starts as 0, so any other initial value is selected in a context's first run. */
static uint32_t read_resource(struct reader *r, struct resource *resource,
			      const struct nna_tensor_desc *declared)
{
	struct nna_tensor_desc desc = *declared;
	struct lower *l = &r->l;
	uint32_t initial = resource->initial;

	if (r->initializing)
		return initial;
	if (resource->value != NNA_NONE)
		return resource->value;
	if (initial != NNA_NONE) {
		initial = tflite_relabel(l, initial, declared);
		desc = lower_desc(l, initial);
	}
	resource->value = resource->state = add_state(l, resource->name, &desc);
	if (initial != NNA_NONE && !is_zero(l, initial)) {
		if (r->started == NNA_NONE)
			r->started = add_state(l, "started", &flag_desc);
		resource->value = lower_op(l, NNA_OP_SELECT, NULL, &desc, r->started,
					   resource->state, initial);
	}
	return resource->value;
}

static void use_resource(struct reader *r, const struct node *node, bool assign,
			 const struct operand *in, struct operand *out)
{
	struct resource *resource;
	struct tensor *tensor;

	if (in[0].resource == NNA_NONE || (assign && in[1].value == NNA_NONE))
		lower_fail(&r->l, NNA_INVALID, "it needs a variable's handle and a value");
	if (assign && in[1].imaginary != NNA_NONE)
		lower_fail(&r->l, NNA_UNSUPPORTED, "its value is complex");
	if (r->l.status)
		return;
	resource = &r->resources[in[0].resource];
	if (assign) {
		control_check_effect(r);
		*(r->initializing ? &resource->initial : &resource->value) = in[1].value;
		return;
	}
	tensor = tensor_declared(r, node->subgraph, fb_int_at(node->outputs, 0));
	if (tensor)
		out->value = tflite_relabel(&r->l, read_resource(r, resource, &tensor->desc),
					    &tensor->desc);
}

static void lower_operands(struct reader *r, struct node node, int32_t code, struct operand *in,
			   struct operand *out, struct operand *spare)
{
	bool was_initializing = r->initializing;

	switch (code) {
	case TFLITE_WHILE:
		lower_while(r, &node, in, out);
		break;
	case TFLITE_IF:
		lower_if(r, &node, in, out, spare);
		break;
	case TFLITE_COMPOSITE:
		node.options = fb_table(node.table, OPERATOR_OPTIONS_2);
		call(r, &node, COMPOSITE_SUBGRAPH, in, 0, out);
		break;
	case TFLITE_CALL_ONCE:
		r->initializing = true;
		call(r, &node, 0, in, 0, out);
		r->initializing = was_initializing;
		break;
	case TFLITE_VAR_HANDLE:
		out->resource = find_resource(r, node.options);
		break;
	default:
		use_resource(r, &node, code == TFLITE_ASSIGN_VARIABLE, in, out);
	}
}

bool control_lower(struct reader *r, const struct node *node, int32_t code)
{
	/* Two more than the longer list, so that an operand that is missing reads as absent. */
	size_t room = (size_t)MAX(node->inputs.count, node->outputs.count) + 2;
	struct operand *in, *out;

	if (code != TFLITE_IF && code != TFLITE_WHILE && code != TFLITE_COMPOSITE &&
	    code != TFLITE_CALL_ONCE && (code < TFLITE_VAR_HANDLE || code > TFLITE_ASSIGN_VARIABLE))
		return false;
	in = new_array(struct operand, 3 * room);
	if (!in) {
		lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
		return true;
	}
	out = in + room;
	for (size_t i = 0; i < 3 * room; i++)
		in[i] = i < node->inputs.count ?
				tensor_read(r, node->subgraph, fb_int_at(node->inputs, i)) :
				NO_OPERAND;
	lower_operands(r, *node, code, in, out, out + room);
	for (uint32_t i = 0; i < node->outputs.count; i++)
		tensor_write(r, node->subgraph, fb_int_at(node->outputs, i), out[i]);
	free(in);
	return true;
}

static void update_state(struct lower *l, uint32_t state, uint32_t next)
{
	if (state != NNA_NONE && next != state && !l->status)
		l->status = nna_graph_update_state(l->graph, state, next);
}

void control_finish(struct reader *r)
{
	for (uint32_t i = 0; i < r->tables.count; i++) {
		const struct subgraph *subgraph = &r->subgraphs[i];

		for (uint32_t j = 0; subgraph->tensors && j < subgraph->tables.count; j++)
			if (subgraph->tensors[j].table.buffer)
				update_state(&r->l, subgraph->tensors[j].state,
					     subgraph->tensors[j].operand.value);
	}
	for (uint32_t i = 0; i < r->resource_count; i++)
		update_state(&r->l, r->resources[i].state, r->resources[i].value);
	if (r->started != NNA_NONE)
		update_state(&r->l, r->started, lower_constant(&r->l, &flag_desc, &(uint8_t){ 1 }));
}
