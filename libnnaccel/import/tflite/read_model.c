// SPDX-License-Identifier: MIT
/* A .tflite file's subgraphs and operators, in running order. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "reader.h"

#define SCHEMA_VERSION 3
#define MAX_DEPTH 16
/*
 * Operators and operands that may be lowered beyond what the file's size explains. Loops, and
 * tables that share their lists, would otherwise make a small file take any time.
 */
#define SPARE_WORK (1 << 19)

enum {
	MODEL_VERSION,
	MODEL_CODES,
	MODEL_SUBGRAPHS,
	MODEL_BUFFERS = 4
};
enum {
	SUBGRAPH_TENSORS,
	SUBGRAPH_INPUTS,
	SUBGRAPH_OUTPUTS,
	SUBGRAPH_OPERATORS
};
enum {
	CODE_SMALL,
	CODE_CUSTOM_NAME,
	CODE_LARGE = 3
};
enum {
	OPERATOR_CODE,
	OPERATOR_INPUTS,
	OPERATOR_OUTPUTS,
	OPERATOR_OPTIONS_TYPE,
	OPERATOR_OPTIONS,
	OPERATOR_CUSTOM_OPTIONS,
	OPERATOR_INTERMEDIATES = 8,
	OPERATOR_CUSTOM_OFFSET,
	OPERATOR_CUSTOM_SIZE,
};

static bool spend(struct reader *r, int64_t work)
{
	r->budget -= work;
	if (r->budget < 0)
		lower_fail(&r->l, NNA_UNSUPPORTED,
			   "the model's loops unroll past the limit of %d operators and operands",
			   SPARE_WORK);
	return !r->l.status;
}

static void read_operands(struct reader *r, const struct node *node, struct tflite_operator *op,
			  struct nna_tensor_desc *declared)
{
	struct fb_vector intermediates = fb_vector(node->table, OPERATOR_INTERMEDIATES, 4);
	struct tensor *tensor;

	for (uint32_t i = 0; i < op->input_count; i++) {
		struct operand operand = tensor_read(r, node->subgraph, fb_int_at(node->inputs, i));

		op->inputs[i] = operand.value;
		if (!i)
			op->imaginary_input = operand.imaginary;
		else if (operand.imaginary != NNA_NONE)
			lower_fail(&r->l, NNA_UNSUPPORTED, "its input is complex");
	}
	for (uint32_t i = 0; i < op->output_count; i++) {
		tensor = tensor_declared(r, node->subgraph, fb_int_at(node->outputs, i));
		if (tensor)
			declared[i] = tensor->desc;
	}
	op->intermediate_count = intermediates.count;
	for (uint32_t i = 0; i < MIN(intermediates.count, TFLITE_MAX_INTERMEDIATES); i++) {
		tensor = tensor_declared(r, node->subgraph, fb_int_at(intermediates, i));
		if (tensor)
			op->intermediates[i] = tensor->desc;
	}
}

static void write_results(struct reader *r, const struct node *node,
			  const struct tflite_operator *op)
{
	for (uint32_t i = 0; i < op->input_count && !r->l.status; i++) {
		int64_t index = fb_int_at(node->inputs, i);
		struct tensor *tensor = index < 0 ? NULL : tensor_slot(r, node->subgraph, index);

		if (tensor && tensor->state != NNA_NONE && tensor->operand.value != op->inputs[i])
			tensor_write(r, node->subgraph, index,
				     (struct operand){ op->inputs[i], NNA_NONE, NNA_NONE });
	}
	for (uint32_t i = 0; i < op->output_count && !r->l.status; i++) {
		struct operand operand = { op->outputs[i], i ? NNA_NONE : op->imaginary_output,
					   NNA_NONE };
		int64_t index = fb_int_at(node->outputs, i);
		struct tensor *tensor = tensor_slot(r, node->subgraph, index);

		if (tensor && tensor->is_complex != (operand.imaginary != NNA_NONE))
			lower_fail(&r->l, NNA_UNSUPPORTED, "it changes between real and complex");
		tensor_write(r, node->subgraph, index, operand);
	}
}

static void lower_operator(struct reader *r, const struct node *node, struct tflite_operator *op)
{
	uint64_t custom_offset = fb_int(node->table, OPERATOR_CUSTOM_OFFSET, 8, 0);
	struct fb_vector custom = fb_vector(node->table, OPERATOR_CUSTOM_OPTIONS, 1);
	struct nna_tensor_desc *declared = new_array(struct nna_tensor_desc, node->outputs.count);

	if (custom_offset > 1)
		custom = fb_range(&r->file, custom_offset,
				  fb_int(node->table, OPERATOR_CUSTOM_SIZE, 8, 0));
	op->custom_options = fb_data(custom);
	op->custom_bytes = custom.count;
	options_parse(fb_int(node->table, OPERATOR_OPTIONS_TYPE, 1, 0), node->options,
		      &op->options);
	op->input_count = node->inputs.count;
	op->output_count = node->outputs.count;
	op->inputs = new_array(uint32_t, (size_t)op->input_count + op->output_count);
	op->declared = declared;
	op->imaginary_input = NNA_NONE;

	if (op->inputs && declared) {
		op->outputs = op->inputs + op->input_count;
		tflite_check_known(&r->l, op);
		read_operands(r, node, op, declared);
		tflite_lower(&r->l, op);
		write_results(r, node, op);
	} else {
		lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
	}
	free(op->inputs);
	free(declared);
}

static void add_input(struct reader *r, struct tensor *tensor, const char *name,
		      const struct nna_tensor_desc *desc)
{
	struct operand operand = NO_OPERAND;

	r->l.status = nna_graph_add_input(r->l.graph, name, desc, &operand.value);
	if (tensor->is_complex)
		operand.imaginary = operand.value;
	if (!r->l.status)
		tensor->operand = operand;
}

/*
 * After a refusal the graph is never used, and reading goes on only to find the other refusals.
 * Inputs of the declared shapes stand in for what was refused. Those shapes may be wrong, so
 * nothing that is invalid from then on counts.
 */
static void go_on(struct reader *r, const struct node *node)
{
	for (uint32_t i = 0; i < node->outputs.count && r->l.status != NNA_NO_MEMORY; i++) {
		struct tensor *tensor;

		r->l.status = NNA_OK;
		tensor = tensor_declared(r, node->subgraph, fb_int_at(node->outputs, i));
		if (tensor)
			add_input(r, tensor, "", &tensor->desc);
	}
	if (r->l.status != NNA_NO_MEMORY)
		r->l = (struct lower){ .graph = r->l.graph };
}

static void read_operator(struct reader *r, struct subgraph *subgraph, struct fb_table table)
{
	struct fb_table code = fb_table_at(r->codes, fb_int(table, OPERATOR_CODE, 4, 0));
	int64_t small_code = fb_int(code, CODE_SMALL, 1, 0);
	int64_t large_code = fb_int(code, CODE_LARGE, 4, 0);
	const struct node node = {
		.subgraph = subgraph,
		.table = table,
		.options = fb_table(table, OPERATOR_OPTIONS),
		.inputs = fb_vector(table, OPERATOR_INPUTS, 4),
		.outputs = fb_vector(table, OPERATOR_OUTPUTS, 4),
	};
	struct tflite_operator op = {
		.code = (int32_t)MAX(small_code, large_code),
		.custom_name = fb_string(code, CODE_CUSTOM_NAME),
	};
	const char *name =
		tensor_name(subgraph, node.outputs.count ? fb_int_at(node.outputs, 0) : -1);
	const char *kind = tflite_operator_name(&op);
	char number[24];

	r->l.name = name;
	if (spend(r, 1LL + node.inputs.count + node.outputs.count) &&
	    !control_lower(r, &node, op.code) && !precompiled_lower(r, &node, &op))
		lower_operator(r, &node, &op);
	if (!r->l.status || r->l.status == NNA_NO_MEMORY || r->file.damaged || r->budget < 0)
		return;

	if (!kind) {
		snprintf(number, sizeof(number), "builtin %d", op.code);
		kind = number;
	}
	if (r->l.status == NNA_UNSUPPORTED)
		import_refuse(&r->refusals, kind, name, nna_error());
	if (r->refusals.count)
		go_on(r, &node);
	else if (!r->l.named)
		nna_set_error("layer \"%.200s\" (%.80s): %s", name, kind, nna_error());
	r->l.named = r->l.status != NNA_OK;
}

static struct subgraph *enter(struct reader *r, int64_t index)
{
	struct subgraph *subgraph;
	struct fb_table table;

	if (index < 0 || index >= r->tables.count)
		lower_fail(&r->l, NNA_INVALID, "there is no subgraph %" PRId64, index);
	else if (r->subgraphs[index].active || r->depth == MAX_DEPTH)
		lower_fail(&r->l, NNA_UNSUPPORTED, "subgraphs recurse or nest over %d deep",
			   MAX_DEPTH);
	if (r->l.status)
		return NULL;
	subgraph = &r->subgraphs[index];
	if (!subgraph->tensors) {
		table = fb_table_at(r->tables, index);
		subgraph->tables = fb_vector(table, SUBGRAPH_TENSORS, 4);
		subgraph->inputs = fb_vector(table, SUBGRAPH_INPUTS, 4);
		subgraph->outputs = fb_vector(table, SUBGRAPH_OUTPUTS, 4);
		subgraph->operators = fb_vector(table, SUBGRAPH_OPERATORS, 4);
		if (!spend(r, subgraph->tables.count))
			return NULL;
		subgraph->tensors = new_array(struct tensor, subgraph->tables.count);
	}
	if (!subgraph->tensors)
		lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
	return spend(r, 1LL + subgraph->inputs.count + subgraph->outputs.count) ? subgraph : NULL;
}

static void read_operators(struct reader *r, struct subgraph *subgraph)
{
	const char *name = r->l.name;

	subgraph->active = true;
	r->depth++;
	for (uint32_t i = 0; i < subgraph->operators.count && !r->l.status; i++) {
		read_operator(r, subgraph, fb_table_at(subgraph->operators, i));
		if (r->file.damaged)
			r->l.status = NNA_INVALID;
	}
	r->depth--;
	subgraph->active = false;
	r->l.name = name;
}

void subgraph_inline(struct reader *r, int64_t index, const struct operand *inputs,
		     uint32_t input_count, struct operand *outputs, uint32_t output_count)
{
	struct subgraph *subgraph = enter(r, index);
	uint32_t refused = r->refusals.count;

	for (uint32_t i = 0; i < output_count; i++)
		outputs[i] = NO_OPERAND;
	if (!subgraph)
		return;
	if (subgraph->inputs.count != input_count || subgraph->outputs.count != output_count)
		lower_fail(&r->l, NNA_INVALID, "its operands do not match subgraph %" PRId64,
			   index);
	for (uint32_t i = 0; i < input_count && !r->l.status; i++)
		tensor_write(r, subgraph, fb_int_at(subgraph->inputs, i), inputs[i]);
	read_operators(r, subgraph);
	for (uint32_t i = 0; i < output_count && !r->l.status; i++)
		outputs[i] = tensor_read(r, subgraph, fb_int_at(subgraph->outputs, i));
	/* This ends a loop, which would list the same refusal in each turn. */
	if (r->refusals.count > refused)
		lower_fail(&r->l, NNA_INVALID, "its subgraph is refused");
}

static void read_input(struct reader *r, const struct import_source *source,
		       struct subgraph *subgraph, int64_t index)
{
	const char *name = tensor_name(subgraph, index);
	const struct nna_input_shape *wanted = import_wanted_shape(source, name);
	struct tensor *tensor = tensor_declared(r, subgraph, index);
	struct nna_tensor_desc desc;

	if (tensor && tensor->is_complex)
		lower_fail(&r->l, NNA_UNSUPPORTED, "tensor \"%.200s\" is of complex type", name);
	if (r->l.status == NNA_UNSUPPORTED) {
		import_refuse(&r->refusals, "input", name, nna_error());
		r->l.status = NNA_OK;
		return;
	}
	if (!tensor)
		return;
	desc = tensor->desc;
	if (wanted) {
		desc.rank = wanted->rank;
		memcpy(desc.shape, wanted->shape, sizeof(desc.shape));
	}
	add_input(r, tensor, name, &desc);
}

/* A complex output gains a last dimension, of its real and its imaginary part. */
static void read_output(struct reader *r, struct subgraph *subgraph, int64_t index)
{
	struct operand operand = tensor_read(r, subgraph, index);
	struct lower *l = &r->l;

	l->name = tensor_name(subgraph, index);
	if (operand.value == NNA_NONE)
		lower_fail(l, NNA_INVALID, "output \"%.200s\" is not a tensor", l->name);
	if (operand.imaginary != NNA_NONE) {
		uint32_t last = 1u << lower_desc(l, operand.value).rank;
		uint32_t parts[2] = { lower_unsqueeze(l, operand.value, last) };

		parts[1] = lower_unsqueeze(l, operand.imaginary, last);
		operand.value = lower_concat(l, parts, 2, -1, NULL);
	}
	if (!l->status)
		l->status = nna_graph_add_output(l->graph, l->name, operand.value);
}

static void read_main(struct reader *r, const struct import_source *source)
{
	struct subgraph *subgraph = enter(r, 0);

	if (!subgraph)
		return;
	for (uint32_t i = 0; i < subgraph->inputs.count; i++)
		read_input(r, source, subgraph, fb_int_at(subgraph->inputs, i));
	read_operators(r, subgraph);
	if (!r->l.status)
		r->l.status = import_report_refusals(&r->refusals);
	for (uint32_t i = 0; i < subgraph->outputs.count; i++)
		read_output(r, subgraph, fb_int_at(subgraph->outputs, i));
	control_finish(r);
}

enum nna_status tflite_import(const struct import_source *source, struct nna_graph *graph)
{
	struct reader r = {
		.l.graph = graph,
		.file = { .data = source->data, .bytes = source->bytes },
		.started = NNA_NONE,
	};
	struct fb_table model = fb_root(&r.file);
	int64_t version = fb_int(model, MODEL_VERSION, 4, 0);

	r.codes = fb_vector(model, MODEL_CODES, 4);
	r.buffers = fb_vector(model, MODEL_BUFFERS, 4);
	r.tables = fb_vector(model, MODEL_SUBGRAPHS, 4);
	r.budget = SPARE_WORK + (int64_t)MIN(source->bytes / 4, NNA_MAX_VALUES);
	if (version != SCHEMA_VERSION)
		lower_fail(&r.l, NNA_UNSUPPORTED, "its schema version is %" PRId64 ", not %d",
			   version, SCHEMA_VERSION);
	r.subgraphs = new_array(struct subgraph, r.tables.count);
	if (!r.subgraphs)
		return nna_no_memory();
	read_main(&r, source);

	for (uint32_t i = 0; i < r.tables.count; i++) {
		struct subgraph *subgraph = &r.subgraphs[i];

		for (uint32_t j = 0; subgraph->tensors && j < subgraph->tables.count; j++)
			free(subgraph->tensors[j].quant);
		free(subgraph->tensors);
	}
	free(r.subgraphs);
	free(r.resources);
	if (r.file.damaged)
		return nna_fail(NNA_INVALID, "the TFLite model is truncated or damaged");
	return r.l.status;
}
