/* SPDX-License-Identifier: MIT */
/*
 * The ONNX importer's state, and the model as it is read from the file. Errors stick in the
 * struct lower, as they do for the lowering helpers.
 */
#ifndef NNACCEL_ONNX_H
#define NNACCEL_ONNX_H

#include <onnx.pb.h>

#include "import/importers.h"
#include "import/lower.h"

#define ONNX_FIRST_OPSET 7
#define ONNX_LAST_OPSET 29
#define ONNX_MAX_NESTING 16 /* of branches and function calls */

struct onnx_graph;
struct onnx_node;
struct onnx_tensor;

/**
 * struct onnx_symbol - a name in a graph
 * @name: as in the file
 * @graph: the one that defines it
 * @initializer: its TensorProto, loaded on first use
 * @tensor: what it was lowered to
 * @producer: the node that writes it, or NULL
 * @consumer: the last node that reads it
 * @uses: how often it is read; being an output or read by a branch counts twice
 * @refused: it depends on something unsupported
 */
struct onnx_symbol {
	const char *name;
	const struct onnx_graph *graph;
	struct onnx_bytes initializer;
	struct onnx_tensor *tensor;
	struct onnx_node *producer, *consumer;
	uint32_t uses;
	bool refused;
};

struct onnx_attribute {
	const char *name;
	onnx_AttributeProto proto;
	struct onnx_graph *branch;
};

/* @op has the domain in front, unless that is ONNX's own. An absent operand is NULL. */
struct onnx_node {
	const char *name, *op;
	uint32_t input_count, output_count, attribute_count;
	struct onnx_symbol **inputs, **outputs;
	struct onnx_attribute *attributes;
	bool lowered;
};

/* The nodes are in running order. */
struct onnx_graph {
	uint32_t node_count, input_count, output_count;
	struct onnx_node **nodes;
	struct onnx_symbol **inputs, **outputs;
	struct onnx_bytes *input_types;
};

struct onnx_function {
	const char *name;
	onnx_FunctionProto proto;
};

/**
 * struct onnx - one import
 * @l: the graph being built
 * @source: the file
 * @refusals: what is unsupported so far
 * @opset: the version of ONNX's own operators
 * @functions: the model's own, sorted by name
 * @function_count: how many
 * @depth: of branches and calls being lowered
 * @files: the external data files that are mapped
 * @chunk: where onnx_alloc() takes memory from
 * @chunk_bytes: all that it has taken
 * @budget: bytes that new constants and inlined functions may still take
 * @nothing: the tensor that helpers return after an error
 * @node: the one being lowered; the fields from here on are about it
 * @variant: from its operator's table entry
 * @in: its inputs, NULL where absent, with at least ONNX_INPUT_SLOTS entries
 * @out: its outputs
 * @result: the quantization to give its output, or NULL to compute in float
 * @quantized_type: the ONNX type of the quantized values that it makes
 */
struct onnx {
	struct lower *l;
	const struct import_source *source;
	struct import_refusals refusals;
	int64_t opset;
	struct onnx_function *functions;
	size_t function_count;
	uint32_t depth;
	struct onnx_file *files;
	struct onnx_chunk *chunk;
	size_t chunk_bytes;
	uint64_t budget;
	struct onnx_tensor *nothing;

	struct onnx_node *node;
	int variant;
	struct onnx_tensor **in, **out;
	const struct nna_tensor_desc *result;
	enum nna_type quantized_type;
};

#define ONNX_INPUT_SLOTS 10

/* Whether all is well so far: if (!onnx_require(o, rank == 2, "it needs a matrix")) return; */
#define onnx_check(o, condition, code, ...) \
	((condition) ? !(o)->l->status : (lower_fail((o)->l, code, __VA_ARGS__), false))
#define onnx_require(o, condition, ...) onnx_check(o, condition, NNA_INVALID, __VA_ARGS__)
#define onnx_support(o, condition, ...) onnx_check(o, condition, NNA_UNSUPPORTED, __VA_ARGS__)

/* memory.c */

/* Zeroed memory until the import ends; NULL after an error. */
void *onnx_alloc(struct onnx *o, size_t count, size_t size);
#define onnx_new(o, type, count) ((type *)onnx_alloc(o, count, sizeof(type)))
void onnx_free_all(struct onnx *o);
/* Memory that the graph owns, for a constant of this description; NULL after an error. */
void *onnx_alloc_constant(struct onnx *o, const struct nna_tensor_desc *desc);
/* Take from the budget, or fail with @what as the cause. */
bool onnx_spend(struct onnx *o, size_t bytes, const char *what);
/* A file of this size joins the model, which may take that much more memory. */
void onnx_count_file(struct onnx *o, size_t bytes);

/* message.c */

bool onnx_decode_message(struct onnx *o, struct onnx_bytes bytes, const pb_msgdesc_t *fields,
			 void *message, size_t size);
#define onnx_decode(o, bytes, type, message) \
	onnx_decode_message(o, bytes, type##_fields, message, sizeof(*(message)))

/* Lists of strings or messages. */
uint32_t onnx_count(struct onnx_bytes list);
struct onnx_bytes onnx_item(struct onnx_bytes list, size_t index);
/* Take the first integer off a list; false at its end. */
bool onnx_next_int(struct onnx *o, struct onnx_bytes *list, int64_t *number);
/* A list's integers, at most @capacity. Returns how many. */
int32_t onnx_list_ints(struct onnx *o, struct onnx_bytes list, const char *what, int64_t *numbers,
		       int32_t capacity);
/* Never NULL. */
const char *onnx_string(struct onnx *o, struct onnx_bytes bytes);
bool onnx_is(struct onnx_bytes bytes, const char *text);

/* The attributes of the node being lowered. */
const struct onnx_attribute *onnx_attribute(const struct onnx *o, const char *name);
int64_t onnx_int(const struct onnx *o, const char *name, int64_t usual);
float onnx_float(const struct onnx *o, const char *name, float usual);
/* Returns how many; an absent list leaves @numbers as they are. */
int32_t onnx_ints(struct onnx *o, const char *name, int64_t *numbers, int32_t capacity);
int32_t onnx_floats(struct onnx *o, const char *name, float *numbers, int32_t capacity);
/* The index of a string among @choices, which end with NULL; the first is the default. */
int onnx_choose(struct onnx *o, const char *name, const char *const *choices);
#define onnx_choice(o, name, ...) onnx_choose(o, name, (const char *const[]){ __VA_ARGS__, NULL })

/* parse.c; these return NULL after an error. */

struct onnx_graph *onnx_parse_graph(struct onnx *o, struct onnx_bytes bytes);
/* A function's body with the attributes of the node being lowered. */
struct onnx_graph *onnx_parse_call(struct onnx *o, const struct onnx_function *function);
const char *onnx_qualified_name(struct onnx *o, struct onnx_bytes domain, struct onnx_bytes name);

/* initializer.c */

/* The type that stands for an ONNX element type. */
enum nna_type onnx_type(struct onnx *o, int64_t code);
struct onnx_tensor *onnx_load_tensor(struct onnx *o, struct onnx_bytes bytes);

/* external.c */

/* The @size bytes that a tensor keeps in another file. */
const void *onnx_external_data(struct onnx *o, const onnx_TensorProto *proto, size_t size);

/* inputs.c */

void onnx_add_inputs(struct onnx *o, const struct onnx_graph *graph);

/* nodes.c */

void onnx_lower_graph(struct onnx *o, const struct onnx_graph *graph);
/* NULL for a symbol that is absent or not lowered yet. */
struct onnx_tensor *onnx_tensor_of(struct onnx *o, struct onnx_symbol *symbol);
/* The node that alone reads the only output of @node, or NULL. */
struct onnx_node *onnx_follower(const struct onnx_node *node);
/* Note an unsupported @op and go on, or put its name in front of any other error. */
void onnx_settle_error(struct onnx *o, const char *op, const char *name);

#endif
