// SPDX-License-Identifier: MIT
/* From a GraphProto or a FunctionProto to nodes in running order, with every name resolved. */
#include <search.h>
#include <string.h>

#include "onnx.h"

struct need {
	struct pending *entry;
	struct need *next;
};

/* A node, with what sorting takes. Symbols point at @node, so it comes first. */
struct pending {
	struct onnx_node node;
	onnx_NodeProto proto;
	struct need *needs;
	struct pending *waiting;
	bool seen, placed;
};

/**
 * struct scope - a graph being parsed
 * @graph: the result
 * @symbols: a search tree, by name
 * @outer: the graph around a branch, whose names it may read
 * @current: the node whose inputs and branches are being resolved
 * @function: the one whose body this is, or is inside
 * @depth: how many scopes and calls are around it
 */
struct scope {
	struct onnx_graph *graph;
	void *symbols;
	struct scope *outer;
	struct pending *current;
	const struct onnx_function *function;
	uint32_t depth;
};

static struct onnx_graph *parse_graph(struct onnx *o, struct onnx_bytes bytes, struct scope *scope);

static int compare_symbols(const void *a, const void *b)
{
	return strcmp(((const struct onnx_symbol *)a)->name, ((const struct onnx_symbol *)b)->name);
}

static struct onnx_symbol *find(const struct scope *scope, const char *name)
{
	struct onnx_symbol key = { .name = name };
	struct onnx_symbol **found = tfind(&key, &scope->symbols, compare_symbols);

	return found ? *found : NULL;
}

static struct onnx_symbol *define(struct onnx *o, struct scope *scope, const char *name)
{
	struct onnx_symbol *symbol = onnx_new(o, struct onnx_symbol, 1), **found;

	if (!symbol)
		return NULL;
	*symbol = (struct onnx_symbol){ .name = name, .graph = scope->graph };
	found = tsearch(symbol, &scope->symbols, compare_symbols);
	if (!onnx_check(o, found, NNA_NO_MEMORY, "out of memory") ||
	    !onnx_require(o, *found == symbol, "\"%s\" is defined twice", name))
		return NULL;
	return symbol;
}

/* Whatever defines the name has to run before the node that is current in its scope. */
static struct onnx_symbol *use(struct onnx *o, struct scope *inner, const char *name)
{
	for (struct scope *scope = inner; scope; scope = scope->outer) {
		struct onnx_symbol *symbol = find(scope, name);
		struct need *need;

		if (!symbol)
			continue;
		symbol->uses += scope == inner && scope->current ? 1 : 2;
		if (!scope->current)
			return symbol;
		symbol->consumer = &scope->current->node;
		need = symbol->producer ? onnx_new(o, struct need, 1) : NULL;
		if (need) {
			*need = (struct need){ (struct pending *)symbol->producer,
					       scope->current->needs };
			scope->current->needs = need;
		}
		return symbol;
	}
	lower_fail(o->l, NNA_INVALID, "nothing defines \"%s\"", name);
	return NULL;
}

const char *onnx_qualified_name(struct onnx *o, struct onnx_bytes domain, struct onnx_bytes name)
{
	char *text;

	if (!domain.size || onnx_is(domain, "ai.onnx"))
		return onnx_string(o, name);
	text = onnx_new(o, char, domain.size + name.size + 2);
	if (!text)
		return "";
	memcpy(text, domain.data, domain.size);
	text[domain.size] = '.';
	if (name.size)
		memcpy(text + domain.size + 1, name.data, name.size);
	return text;
}

static void define_outputs(struct onnx *o, struct scope *scope, struct pending *entry)
{
	const onnx_NodeProto *proto = &entry->proto;
	struct onnx_node *node = &entry->node;

	node->op = onnx_qualified_name(o, proto->domain, proto->op_type);
	node->name = onnx_string(o, proto->name);
	node->output_count = onnx_count(proto->output);
	node->outputs = onnx_new(o, struct onnx_symbol *, node->output_count);
	for (uint32_t i = 0; i < node->output_count && !o->l->status; i++) {
		const char *name = onnx_string(o, onnx_item(proto->output, i));

		if (!*name)
			continue;
		if (!*node->name)
			node->name = name;
		node->outputs[i] = define(o, scope, name);
		if (node->outputs[i])
			node->outputs[i]->producer = node;
	}
}

/* Take an attribute's value from the call. False if the call leaves it out. */
static bool substitute(struct onnx *o, const struct scope *scope, struct onnx_attribute *attribute)
{
	const char *name = onnx_string(o, attribute->proto.ref_attr_name);
	const struct onnx_attribute *given;

	if (!onnx_require(o, scope->function, "an attribute refers to \"%s\" outside a function",
			  name))
		return false;
	given = onnx_attribute(o, name);
	if (given) {
		attribute->proto = given->proto;
		return true;
	}
	for (uint32_t i = 0; i < onnx_count(scope->function->proto.attribute); i++)
		if (onnx_is(onnx_item(scope->function->proto.attribute, i), name))
			return false;
	/* Defaults came to the schema later than the version that distributions ship. */
	lower_fail(o->l, NNA_UNSUPPORTED, "it relies on the default of its attribute %s", name);
	return false;
}

static void parse_attributes(struct onnx *o, struct scope *scope, struct pending *entry)
{
	struct onnx_bytes list = entry->proto.attribute;
	struct onnx_node *node = &entry->node;

	node->attributes = onnx_new(o, struct onnx_attribute, onnx_count(list));
	for (uint32_t i = 0; i < onnx_count(list) && !o->l->status; i++) {
		struct onnx_attribute *attribute = &node->attributes[node->attribute_count];
		struct scope branch = {
			.outer = scope,
			.function = scope->function,
			.depth = scope->depth + 1,
		};

		onnx_decode(o, onnx_item(list, i), onnx_AttributeProto, &attribute->proto);
		attribute->name = onnx_string(o, attribute->proto.name);
		if (attribute->proto.ref_attr_name.size && !substitute(o, scope, attribute))
			continue;
		if (!strcmp(node->op, "If") && attribute->proto.g.data)
			attribute->branch = parse_graph(o, attribute->proto.g, &branch);
		node->attribute_count++;
	}
}

static void resolve_inputs(struct onnx *o, struct scope *scope, struct pending *entry)
{
	struct onnx_node *node = &entry->node;

	scope->current = entry;
	node->input_count = onnx_count(entry->proto.input);
	node->inputs = onnx_new(o, struct onnx_symbol *, node->input_count);
	for (uint32_t i = 0; i < node->input_count && !o->l->status; i++) {
		const char *name = onnx_string(o, onnx_item(entry->proto.input, i));

		node->inputs[i] = *name ? use(o, scope, name) : NULL;
	}
	parse_attributes(o, scope, entry);
	scope->current = NULL;
}

/* ONNX asks for nodes in running order, but some converters append theirs at the end. */
static void place(struct onnx *o, struct onnx_graph *graph, struct pending *entry)
{
	while (entry && !entry->placed) {
		struct pending *needed = entry->needs ? entry->needs->entry : NULL;

		entry->seen = true;
		if (!needed) {
			entry->placed = true;
			graph->nodes[graph->node_count++] = &entry->node;
			entry = entry->waiting;
			continue;
		}
		entry->needs = entry->needs->next;
		if (needed->placed)
			continue;
		if (!onnx_require(o, !needed->seen, "layer \"%s\" depends on itself",
				  needed->node.name))
			return;
		needed->waiting = entry;
		entry = needed;
	}
}

static void parse_nodes(struct onnx *o, struct scope *scope, struct onnx_bytes list)
{
	uint32_t count = onnx_count(list);
	struct pending *entries = onnx_new(o, struct pending, count);

	scope->graph->nodes = onnx_new(o, struct onnx_node *, count);
	for (uint32_t i = 0; i < count && !o->l->status; i++) {
		onnx_decode(o, onnx_item(list, i), onnx_NodeProto, &entries[i].proto);
		define_outputs(o, scope, &entries[i]);
	}
	for (uint32_t i = 0; i < count && !o->l->status; i++)
		resolve_inputs(o, scope, &entries[i]);
	for (uint32_t i = 0; i < count && !o->l->status; i++)
		place(o, scope->graph, &entries[i]);
}

static bool begin_scope(struct onnx *o, struct scope *scope, uint32_t inputs, uint32_t outputs)
{
	struct onnx_graph *graph = onnx_new(o, struct onnx_graph, 1);

	if (!onnx_require(o, scope->depth <= ONNX_MAX_NESTING,
			  "branches and functions are nested past the limit of %d",
			  ONNX_MAX_NESTING))
		return false;
	scope->graph = graph;
	graph->inputs = onnx_new(o, struct onnx_symbol *, inputs);
	graph->input_types = onnx_new(o, struct onnx_bytes, inputs);
	graph->outputs = onnx_new(o, struct onnx_symbol *, outputs);
	graph->output_count = outputs;
	return !o->l->status;
}

static void keep_symbol(void *symbol __maybe_unused)
{
}

static struct onnx_graph *end_scope(struct onnx *o, struct scope *scope)
{
	tdestroy(scope->symbols, keep_symbol);
	return o->l->status ? NULL : scope->graph;
}

static void define_initializers(struct onnx *o, struct scope *scope, struct onnx_bytes list)
{
	for (uint32_t i = 0; i < onnx_count(list) && !o->l->status; i++) {
		struct onnx_symbol *symbol;
		onnx_TensorProto tensor;
		const char *name;

		onnx_decode(o, onnx_item(list, i), onnx_TensorProto, &tensor);
		name = onnx_string(o, tensor.name);
		/* Some exporters repeat a name. The last one counts, as in ONNX Runtime. */
		symbol = find(scope, name) ?: define(o, scope, name);
		if (symbol)
			symbol->initializer = onnx_item(list, i);
	}
}

static struct onnx_graph *parse_graph(struct onnx *o, struct onnx_bytes bytes, struct scope *scope)
{
	onnx_ValueInfoProto info;
	struct onnx_graph *graph;
	onnx_GraphProto proto;

	if (!onnx_decode(o, bytes, onnx_GraphProto, &proto) ||
	    !onnx_support(o, !proto.sparse_initializer.size,
			  "sparse initializers are not supported") ||
	    !begin_scope(o, scope, onnx_count(proto.input), onnx_count(proto.output)))
		return NULL;
	graph = scope->graph;
	define_initializers(o, scope, proto.initializer);
	for (uint32_t i = 0; i < onnx_count(proto.input) && !o->l->status; i++) {
		const struct onnx_symbol *known;
		const char *name;

		onnx_decode(o, onnx_item(proto.input, i), onnx_ValueInfoProto, &info);
		name = onnx_string(o, info.name);
		known = find(scope, name);
		if (known && known->initializer.data)
			continue;
		graph->input_types[graph->input_count] = info.type;
		graph->inputs[graph->input_count++] = define(o, scope, name);
	}
	parse_nodes(o, scope, proto.node);
	for (uint32_t i = 0; i < graph->output_count && !o->l->status; i++) {
		onnx_decode(o, onnx_item(proto.output, i), onnx_ValueInfoProto, &info);
		graph->outputs[i] = use(o, scope, onnx_string(o, info.name));
	}
	return end_scope(o, scope);
}

struct onnx_graph *onnx_parse_graph(struct onnx *o, struct onnx_bytes bytes)
{
	struct scope scope = { 0 };

	return parse_graph(o, bytes, &scope);
}

struct onnx_graph *onnx_parse_call(struct onnx *o, const struct onnx_function *function)
{
	struct scope scope = { .function = function, .depth = o->depth + 1 };
	const onnx_FunctionProto *proto = &function->proto;
	struct onnx_graph *graph;
	size_t size = 0;

	/* Each call decodes the body again, so calls within calls must not multiply without end. */
	for (uint32_t i = 0; i < onnx_count(proto->node); i++)
		size += onnx_item(proto->node, i).size;
	if (!onnx_spend(o, size, "inlining its function") ||
	    !begin_scope(o, &scope, onnx_count(proto->input), onnx_count(proto->output)))
		return NULL;
	graph = scope.graph;
	graph->input_count = onnx_count(proto->input);
	for (uint32_t i = 0; i < graph->input_count && !o->l->status; i++)
		graph->inputs[i] = define(o, &scope, onnx_string(o, onnx_item(proto->input, i)));
	parse_nodes(o, &scope, proto->node);
	for (uint32_t i = 0; i < graph->output_count && !o->l->status; i++)
		graph->outputs[i] = use(o, &scope, onnx_string(o, onnx_item(proto->output, i)));
	return end_scope(o, &scope);
}
