// SPDX-License-Identifier: MIT
/* The model's inputs, and the sizes of their symbolic dimensions. */
#include <search.h>
#include <string.h>

#include "tensor.h"

#define UNKNOWN (-1)

/* Dimensions with one name have one size, so a shape for one input can settle the others. */
struct dimension {
	const char *name;
	int32_t size;
};

struct input {
	struct onnx_symbol *symbol;
	enum nna_type type;
	int32_t rank;
	struct dimension *dims[NNA_MAX_RANK];
};

static int compare_dimensions(const void *a, const void *b)
{
	return strcmp(((const struct dimension *)a)->name, ((const struct dimension *)b)->name);
}

static struct dimension *parse_dimension(struct onnx *o, struct onnx_bytes bytes, void **named)
{
	struct dimension *dim = onnx_new(o, struct dimension, 1), **found;
	onnx_TensorShapeProto_Dimension proto;

	if (!onnx_decode(o, bytes, onnx_TensorShapeProto_Dimension, &proto))
		return NULL;
	dim->name = onnx_string(o, proto.dim_param);
	dim->size = UNKNOWN;
	if (proto.has_dim_value && proto.dim_value >= 0)
		dim->size = lower_narrow(o->l, proto.dim_value);
	/* Converters write "?", "None" or "-1" for sizes that are unrelated. */
	if (dim->size != UNKNOWN || !*dim->name || strchr("?-", *dim->name) ||
	    !strcmp(dim->name, "None"))
		return dim;
	found = tsearch(dim, named, compare_dimensions);
	return onnx_check(o, found, NNA_NO_MEMORY, "out of memory") ? *found : NULL;
}

static void parse_input(struct onnx *o, struct input *input, struct onnx_bytes bytes, void **named)
{
	const struct nna_input_shape *wanted = import_wanted_shape(o->source, input->symbol->name);
	onnx_TensorShapeProto shape;
	onnx_TypeProto_Tensor tensor;
	onnx_TypeProto type;

	onnx_decode(o, bytes, onnx_TypeProto, &type);
	if (!onnx_support(o, type.tensor_type.data, "it is not a tensor"))
		return;
	onnx_decode(o, type.tensor_type, onnx_TypeProto_Tensor, &tensor);
	onnx_decode(o, tensor.shape, onnx_TensorShapeProto, &shape);
	input->type = onnx_type(o, tensor.elem_type);
	if (!onnx_require(o, tensor.shape.data || wanted, "the model does not give it a shape") ||
	    !onnx_support(o, onnx_count(shape.dim) <= NNA_MAX_RANK,
			  "it has more than %d dimensions", NNA_MAX_RANK))
		return;
	input->rank = tensor.shape.data ? (int32_t)onnx_count(shape.dim) : wanted->rank;
	if (wanted && !onnx_require(o, wanted->rank == input->rank, "it has %d dimensions, not %d",
				    input->rank, wanted->rank))
		return;
	for (int32_t d = 0; d < input->rank; d++) {
		struct onnx_bytes unnamed = { 0 };
		struct dimension *dim;

		dim = parse_dimension(o, shape.dim.size ? onnx_item(shape.dim, d) : unnamed, named);
		input->dims[d] = dim;
		if (!dim || !wanted)
			continue;
		if (onnx_require(o, dim->size == UNKNOWN || dim->size == wanted->shape[d],
				 "its dimension %d must be %d, not %d", d, dim->size,
				 wanted->shape[d]))
			dim->size = wanted->shape[d];
	}
}

static void add_input(struct onnx *o, const struct input *input)
{
	struct nna_tensor_desc desc = { .type = input->type, .rank = input->rank };
	const char *name = input->symbol->name;
	uint32_t value = NNA_NONE;

	for (int32_t d = 0; d < input->rank; d++) {
		desc.shape[d] = input->dims[d]->size;
		if (desc.shape[d] == UNKNOWN)
			lower_fail(o->l, NNA_INVALID,
				   "input \"%s\" needs a shape: its dimension %d (%s) is symbolic",
				   name, d, *input->dims[d]->name ? input->dims[d]->name : "?");
	}
	if (!o->l->status)
		o->l->status = nna_graph_add_input(o->l->graph, name, &desc, &value);
	input->symbol->tensor = onnx_wrap(o, value, ONNX_AS_IS);
}

static void keep_dimension(void *dimension __maybe_unused)
{
}

void onnx_add_inputs(struct onnx *o, const struct onnx_graph *graph)
{
	struct input *inputs = onnx_new(o, struct input, graph->input_count);
	void *named = NULL;

	for (uint32_t i = 0; i < graph->input_count && !o->l->status; i++) {
		inputs[i].symbol = graph->inputs[i];
		parse_input(o, &inputs[i], graph->input_types[i], &named);
		inputs[i].symbol->refused = o->l->status;
		onnx_settle_error(o, "input", inputs[i].symbol->name);
	}
	tdestroy(named, keep_dimension);
	/* A leading dimension that nothing has set is a batch of 1. */
	for (uint32_t i = 0; i < graph->input_count && !o->l->status; i++)
		if (inputs[i].rank && inputs[i].dims[0]->size == UNKNOWN)
			inputs[i].dims[0]->size = 1;
	for (uint32_t i = 0; i < graph->input_count && !o->l->status; i++)
		if (!inputs[i].symbol->refused)
			add_input(o, &inputs[i]);
}
