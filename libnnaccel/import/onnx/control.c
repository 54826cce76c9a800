// SPDX-License-Identifier: MIT
/* Graphs that are lowered in place of a node: a branch that is known, or a function's body. */
#include "operators.h"

/* Returns NULL if something inside was refused. */
static struct onnx_tensor *inline_graph(struct onnx *o, const struct onnx_graph *graph)
{
	struct onnx_tensor **out = o->out;
	struct onnx_node *node = o->node;

	if (!onnx_require(o, graph->output_count >= node->output_count,
			  "it has more outputs than its graph"))
		return NULL;
	o->depth++;
	onnx_lower_graph(o, graph);
	o->depth--;
	o->node = node;
	o->out = out;
	for (uint32_t i = 0; i < node->output_count; i++) {
		if (graph->outputs[i]->refused)
			return NULL;
		out[i] = onnx_tensor_of(o, graph->outputs[i]);
	}
	return out[0] ?: o->nothing;
}

struct onnx_tensor *onnx_call(struct onnx *o, const struct onnx_function *function)
{
	const struct onnx_graph *body = onnx_parse_call(o, function);

	if (!body || !onnx_require(o, o->node->input_count <= body->input_count,
				   "it has more inputs than its function"))
		return NULL;
	for (uint32_t i = 0; i < o->node->input_count; i++)
		body->inputs[i]->tensor = o->in[i];
	return inline_graph(o, body);
}

static struct onnx_tensor *branch(struct onnx *o)
{
	const char *name = onnx_number(o, 0, "condition", 0) ? "then_branch" : "else_branch";
	const struct onnx_attribute *taken = onnx_attribute(o, name);

	if (!onnx_require(o, taken && taken->branch, "it has no %s", name))
		return NULL;
	return inline_graph(o, taken->branch);
}

const struct onnx_operator onnx_control_operators[] = {
	{ "If", branch, 1, 0, 0 },
	{ 0 },
};
