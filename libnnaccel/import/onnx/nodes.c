// SPDX-License-Identifier: MIT
/* Lowering a graph node by node, going on past whatever is unsupported. */
#include <string.h>

#include "operators.h"

static const struct onnx_operator *const tables[] = {
	onnx_product_operators,	    onnx_elementwise_operators, onnx_constant_operators,
	onnx_movement_operators,    onnx_quantized_operators,	onnx_index_operators,
	onnx_norm_operators,	    onnx_pool_operators,	onnx_reduce_operators,
	onnx_resize_operators,	    onnx_recurrent_operators,	onnx_einsum_operators,
	onnx_signal_operators,	    onnx_attention_operators,	onnx_control_operators,
	onnx_grid_sample_operators,
};

const struct onnx_operator *onnx_find_operator(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct onnx_operator *op = tables[i]; op->name; op++)
			if (!strcmp(op->name, name))
				return op;
	return NULL;
}

static int compare_function_name(const void *name, const void *function)
{
	return strcmp(name, ((const struct onnx_function *)function)->name);
}

struct onnx_tensor *onnx_tensor_of(struct onnx *o, struct onnx_symbol *symbol)
{
	if (symbol && !symbol->tensor && symbol->initializer.data) {
		struct onnx_tensor *t = onnx_load_tensor(o, symbol->initializer);

		if (o->l->status)
			return t;
		symbol->tensor = t;
	}
	return symbol ? symbol->tensor : NULL;
}

struct onnx_node *onnx_follower(const struct onnx_node *node)
{
	const struct onnx_symbol *output = node->output_count == 1 ? node->outputs[0] : NULL;

	return output && output->uses == 1 ? output->consumer : NULL;
}

bool onnx_wants(const struct onnx *o, uint32_t index)
{
	const struct onnx_node *node = o->node;

	return index < node->output_count && node->outputs[index] && node->outputs[index]->uses;
}

void onnx_yield(struct onnx *o, uint32_t index, struct onnx_tensor *t)
{
	if (index < o->node->output_count)
		o->out[index] = t;
}

int32_t onnx_int_operand(struct onnx *o, const char *name, uint32_t index, int64_t *numbers,
			 int32_t capacity)
{
	if (!o->in[index])
		return onnx_ints(o, name, numbers, capacity);
	return lower_read_ints(o->l, onnx_value(o, o->in[index]), name, numbers, capacity);
}

double onnx_number(struct onnx *o, uint32_t index, const char *what, double usual)
{
	if (!o->in[index] || !nna_desc_elements(&o->in[index]->desc))
		return usual;
	return lower_read_number(o->l, onnx_value(o, o->in[index]), what);
}

int32_t onnx_axis(struct onnx *o, int64_t usual, int32_t rank)
{
	return lower_axis(o->l, onnx_int(o, "axis", usual), rank);
}

uint32_t onnx_axis_mask(struct onnx *o, const int64_t *axes, int32_t count, int32_t rank)
{
	uint32_t mask = 0;

	for (int32_t i = 0; i < count; i++)
		mask |= 1u << lower_axis(o->l, axes[i], rank);
	return mask;
}

struct onnx_tensor *onnx_apply(struct onnx *o, enum nna_op op, const struct nna_params *params,
			       struct onnx_tensor *x, struct onnx_order order)
{
	const struct nna_tensor_desc *result = x->desc.quant.count ? o->result : NULL;
	uint32_t value = onnx_value_in(o, x, order);

	return onnx_wrap(o, lower_op(o->l, op, params, result, value), order);
}

void onnx_settle_error(struct onnx *o, const char *op, const char *name)
{
	/* The builder's own errors do. */
	bool names_layer = !strncmp(nna_error(), "layer \"", strlen("layer \""));

	if (o->l->status == NNA_UNSUPPORTED) {
		import_refuse(&o->refusals, op, name, nna_error());
		o->l->status = NNA_OK;
	} else if (o->l->status == NNA_INVALID && !o->depth && !names_layer) {
		nna_set_error("%s \"%s\": %s", op, name, nna_error());
	}
}

static bool all_dequantized(const struct onnx *o, const struct onnx_operator *op, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct onnx_tensor *t = o->in[i];

		if (!t || !onnx_is_dequantized(t) || nna_type_size(t->desc.type) > 2 ||
		    (t->desc.quant.count > 1 && !(i == 1 && op->flags & ONNX_WEIGHTED)))
			return false;
	}
	return true;
}

static bool share_encoding(const struct onnx *o, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct onnx_tensor *t = o->in[i];

		if (!t || t->desc.quant.count > 1 || t->type != o->in[0]->type ||
		    !nna_desc_same_encoding(&t->desc, &o->in[0]->desc))
			return false;
	}
	return true;
}

struct onnx_tensor *onnx_lower_as(struct onnx *o, const struct onnx_operator *op, uint32_t count,
				  const struct nna_tensor_desc *encoding)
{
	uint32_t kept = op->flags & ONNX_VARIADIC ? count : op->flags & ONNX_BINARY ? 2 : 1;

	if (op->flags & ONNX_QUANTIZES && all_dequantized(o, op, kept))
		o->result = encoding;
	if (!o->result && !(op->flags & ONNX_MOVES && share_encoding(o, kept)))
		kept = 0;
	for (uint32_t i = kept; i < count && !(op->flags & ONNX_RAW); i++)
		o->in[i] = onnx_plain(o, o->in[i]);
	o->variant = op->variant;
	o->quantized_type = o->in[0] ? o->in[0]->type : NNA_F32;
	return o->l->status ? NULL : op->lower(o);
}

static struct onnx_tensor *lower_builtin(struct onnx *o, const struct onnx_operator *op)
{
	uint32_t count = o->node->input_count, required = op->required;
	const char *foreign = NULL;
	struct onnx_tensor *first;
	bool quantized;

	if (op->flags & ONNX_VARIADIC)
		required = MAX(required, count);
	for (uint32_t i = 0; i < required; i++)
		if (!onnx_require(o, o->in[i], "its input %u is missing", i))
			return NULL;
	for (uint32_t i = 0; i < count && !(op->flags & ONNX_FOREIGN); i++) {
		if (!o->in[i] || !o->in[i]->foreign)
			continue;
		foreign = o->in[i]->foreign;
		if (!onnx_support(o, onnx_is_float(o->in[i]), "the type %s is not supported",
				  foreign))
			return NULL;
	}
	quantized = op->flags & ONNX_QUANTIZES && onnx_is_dequantized(o->in[0]);
	first = onnx_lower_as(o, op, count, quantized ? onnx_coming_encoding(o) : NULL);
	/* What is computed from doubles is a double. */
	o->out[0] = first;
	for (uint32_t i = 0; i < o->node->output_count && foreign; i++)
		if (o->out[i] && onnx_is_float(o->out[i]))
			o->out[i] = onnx_standing_for(o, o->out[i], foreign);
	return o->out[0];
}

/* False if an input comes from something unsupported, which has been noted already. */
static bool fetch_inputs(struct onnx *o, const struct onnx_node *node)
{
	o->in = onnx_new(o, struct onnx_tensor *, MAX(node->input_count, ONNX_INPUT_SLOTS));
	o->out = onnx_new(o, struct onnx_tensor *, MAX(node->output_count, 1));
	for (uint32_t i = 0; i < node->input_count && !o->l->status; i++) {
		if (node->inputs[i] && node->inputs[i]->refused)
			return false;
		o->in[i] = onnx_tensor_of(o, node->inputs[i]);
	}
	return !o->l->status;
}

/* False if the outputs cannot be made. Folding may hand the node another's outputs. */
static bool lower_operator(struct onnx *o, struct onnx_node *node)
{
	const struct onnx_function *function = bsearch(node->op, o->functions, o->function_count,
						       sizeof(*function), compare_function_name);
	const struct onnx_operator *op = function ? NULL : onnx_find_operator(node->op);
	struct onnx_tensor *first;

	if (!onnx_support(o, op || function, "the operator is not supported") ||
	    !fetch_inputs(o, node))
		return false;
	first = op ? lower_builtin(o, op) : onnx_call(o, function);
	if (!first)
		return false;
	o->out[0] = first;
	for (uint32_t i = 0; i < node->output_count; i++)
		if (onnx_wants(o, i) && !o->out[i])
			lower_fail(o->l, NNA_UNSUPPORTED, "its output %u is not supported", i);
	return !o->l->status;
}

static void lower_node(struct onnx *o, struct onnx_node *node)
{
	bool done;

	node->lowered = true;
	o->node = node;
	o->l->name = node->name;
	o->result = NULL;
	done = lower_operator(o, node);
	for (uint32_t i = 0; i < node->output_count; i++) {
		if (!node->outputs[i])
			continue;
		node->outputs[i]->tensor = done ? o->out[i] : NULL;
		node->outputs[i]->refused = !done;
	}
	onnx_settle_error(o, node->op, node->name);
}

static bool reads_only_constants(const struct onnx *o, const struct onnx_node *node)
{
	for (uint32_t i = 0; i < node->input_count; i++) {
		const struct onnx_symbol *input = node->inputs[i];

		if (input && !input->initializer.data &&
		    !(input->tensor && onnx_is_constant(o, input->tensor)))
			return false;
	}
	return strcmp(node->op, "If") != 0;
}

/* Constants go first, so that a node which looks ahead finds the operands of its followers. */
void onnx_lower_graph(struct onnx *o, const struct onnx_graph *graph)
{
	for (uint32_t i = 0; i < graph->node_count && !o->l->status; i++)
		if (!graph->nodes[i]->lowered && reads_only_constants(o, graph->nodes[i]))
			lower_node(o, graph->nodes[i]);
	for (uint32_t i = 0; i < graph->node_count && !o->l->status; i++)
		if (!graph->nodes[i]->lowered)
			lower_node(o, graph->nodes[i]);
}
