// SPDX-License-Identifier: MIT
/* Importing an ONNX model: its versions, functions, graph and outputs. */
#include <inttypes.h>
#include <string.h>

#include "tensor.h"

/* For the masks, tables and ranges that a small file may describe. */
#define BASE_BUDGET ((uint64_t)64 << 20)

static void read_opset(struct onnx *o, const onnx_ModelProto *model)
{
	/* A model with no operators of ONNX's own need not name a version. */
	o->opset = ONNX_LAST_OPSET;
	for (uint32_t i = 0; i < onnx_count(model->opset_import); i++) {
		onnx_OperatorSetIdProto set;

		onnx_decode(o, onnx_item(model->opset_import, i), onnx_OperatorSetIdProto, &set);
		if (!set.domain.size || onnx_is(set.domain, "ai.onnx"))
			o->opset = set.version;
	}
	if (!model->opset_import.size)
		o->opset = 1;
	if (o->opset < ONNX_FIRST_OPSET || o->opset > ONNX_LAST_OPSET)
		lower_fail(o->l, NNA_UNSUPPORTED,
			   "the model has opset %" PRId64 ", and only %d to %d are supported",
			   o->opset, ONNX_FIRST_OPSET, ONNX_LAST_OPSET);
}

static int compare_functions(const void *a, const void *b)
{
	return strcmp(((const struct onnx_function *)a)->name,
		      ((const struct onnx_function *)b)->name);
}

static void read_functions(struct onnx *o, struct onnx_bytes list)
{
	size_t count = onnx_count(list);
	struct onnx_function *functions = onnx_new(o, struct onnx_function, count);

	for (size_t i = 0; i < count && !o->l->status; i++) {
		onnx_FunctionProto *proto = &functions[i].proto;

		onnx_decode(o, onnx_item(list, i), onnx_FunctionProto, proto);
		functions[i].name = onnx_qualified_name(o, proto->domain, proto->name);
	}
	if (o->l->status)
		return;
	qsort(functions, count, sizeof(*functions), compare_functions);
	for (size_t i = 1; i < count; i++)
		if (!compare_functions(&functions[i - 1], &functions[i]))
			lower_fail(o->l, NNA_UNSUPPORTED, "the function %s is overloaded",
				   functions[i].name);
	o->functions = functions;
	o->function_count = count;
}

static void add_output(struct onnx *o, struct onnx_symbol *symbol)
{
	struct onnx_tensor *t = onnx_tensor_of(o, symbol);
	uint32_t value;

	o->l->name = symbol->name;
	if (!onnx_require(o, t, "nothing computes it") ||
	    !onnx_support(o, !t->foreign, "the type %s is not supported", t->foreign))
		return;
	value = onnx_value(o, onnx_is_dequantized(t) ? onnx_plain(o, t) : t);
	if (!o->l->status)
		o->l->status = nna_graph_add_output(o->l->graph, symbol->name, value);
}

static void import_model(struct onnx *o)
{
	struct onnx_bytes file = { o->source->data, o->source->bytes, 0 };
	const struct onnx_graph *graph;
	onnx_ModelProto model;

	onnx_count_file(o, file.size);
	onnx_decode(o, file, onnx_ModelProto, &model);
	if (!onnx_require(o, model.graph.data, "the file is damaged, or is not an ONNX model"))
		return;
	read_opset(o, &model);
	read_functions(o, model.functions);
	graph = onnx_parse_graph(o, model.graph);
	if (!graph)
		return;
	onnx_add_inputs(o, graph);
	onnx_lower_graph(o, graph);
	for (uint32_t i = 0; i < graph->output_count && !o->l->status; i++) {
		if (!graph->outputs[i]->refused)
			add_output(o, graph->outputs[i]);
		onnx_settle_error(o, "output", graph->outputs[i]->name);
	}
}

enum nna_status onnx_import(const struct import_source *source, struct nna_graph *graph)
{
	struct onnx_tensor nothing = { .order = ONNX_AS_IS, .value = NNA_NONE };
	struct lower l = { .graph = graph };
	struct onnx o = {
		.l = &l,
		.source = source,
		.budget = BASE_BUDGET,
		.nothing = &nothing,
	};

	import_model(&o);
	onnx_free_all(&o);
	return l.status ?: import_report_refusals(&o.refusals);
}
