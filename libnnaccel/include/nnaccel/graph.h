/* SPDX-License-Identifier: MIT */
/*
 * The graph builder. Each call checks what it is given, and a layer may use only values that
 * exist already, so a graph is always valid and in running order. One thread builds a graph;
 * any number may then compile it.
 */
#ifndef NNACCEL_GRAPH_H
#define NNACCEL_GRAPH_H

#include <nnaccel/ops.h>

#define NNA_MAX_VALUES (1u << 22)
#define NNA_NONE UINT32_MAX /* an absent optional input, or no layer */

struct nna_graph;

/**
 * struct nna_value - a tensor in a graph, known by its index
 * @name: never NULL
 * @desc: its type and shape
 * @data: the packed elements of a constant, aligned to their size; else NULL
 * @producer: index of the layer that writes it, or NNA_NONE
 * @dropped: in a compiled model, a constant with no @data, as its backend has a packed copy
 */
struct nna_value {
	const char *name;
	struct nna_tensor_desc desc;
	const void *data;
	uint32_t producer;
	bool dropped;
};

/* @id is the layer's place in the graph as it was built; it stays through every rewrite. */
struct nna_layer {
	const char *name;
	uint32_t id;
	enum nna_op op;
	struct nna_params params;
	uint32_t input_count, output_count;
	const uint32_t *inputs, *outputs;
};

/* A graph, a compiled model or one backend's part of it, to read. */
struct nna_network {
	uint32_t value_count, layer_count, input_count, output_count;
	const struct nna_value *values;
	const struct nna_layer *layers;
	const uint32_t *inputs, *outputs;
};

/**
 * struct nna_layer_desc - a layer to add
 * @name: for reports and errors; may be NULL
 * @op: the operator
 * @params: its parameters
 * @input_count: length of @inputs
 * @inputs: value indices, NNA_NONE for an absent one
 * @output_count: 0 means 1
 * @outputs: the type and quantization of each output (shapes are inferred), or NULL for the
 *           operator's usual ones: those of the first data input, bool or an int64 index
 */
struct nna_layer_desc {
	const char *name;
	enum nna_op op;
	struct nna_params params;
	uint32_t input_count;
	const uint32_t *inputs;
	uint32_t output_count;
	const struct nna_tensor_desc *outputs;
};

enum nna_ownership {
	NNA_COPY,
	NNA_BORROW, /* the data outlives the graph and every model compiled from it */
};

NNA_API enum nna_status nna_graph_create(struct nna_graph **graph);
/* Models compiled from the graph keep what they need of it, and this frees the rest. */
NNA_API void nna_graph_release(struct nna_graph *graph);
/* Call @release(@data) once nothing can use borrowed constants any more, or now on failure. */
NNA_API enum nna_status nna_graph_on_release(struct nna_graph *graph, void (*release)(void *data),
					     void *data);
/* Zeroed memory for constants to borrow, or NULL. Models let go of it once they have packed it. */
NNA_API void *nna_graph_alloc(struct nna_graph *graph, size_t bytes);

NNA_API enum nna_status nna_graph_add_input(struct nna_graph *graph, const char *name,
					    const struct nna_tensor_desc *desc, uint32_t *value);
NNA_API enum nna_status nna_graph_add_constant(struct nna_graph *graph, const char *name,
					       const struct nna_tensor_desc *desc, const void *data,
					       size_t bytes, enum nna_ownership ownership,
					       uint32_t *value);
/* @values receives the index of each output. */
NNA_API enum nna_status nna_graph_add_layer(struct nna_graph *graph,
					    const struct nna_layer_desc *layer, uint32_t *values);
NNA_API enum nna_status nna_graph_add_output(struct nna_graph *graph, const char *name,
					     uint32_t value);

/* Recurrent state: a real 0 in a new or reset context, then what @next was in the last run. */
NNA_API enum nna_status nna_graph_add_state(struct nna_graph *graph, const char *name,
					    const struct nna_tensor_desc *desc, uint32_t *value);
NNA_API enum nna_status nna_graph_update_state(struct nna_graph *graph, uint32_t state,
					       uint32_t next);

/* Whether @value depends on constants alone. */
NNA_API bool nna_graph_is_constant(const struct nna_graph *graph, uint32_t value);
/* Compute such a value now. @data lives as long as the graph. Compiling folds the others. */
NNA_API enum nna_status nna_graph_evaluate(struct nna_graph *graph, uint32_t value,
					   const void **data);

/* The arrays move when something is added: keep indices, not pointers. */
NNA_API const struct nna_network *nna_graph_network(const struct nna_graph *graph);

/* A layer's operand, or NULL if it is absent or @index is past the last. */
NNA_API const struct nna_value *nna_layer_input(const struct nna_network *network,
						const struct nna_layer *layer, uint32_t index);
NNA_API const struct nna_value *nna_layer_output(const struct nna_network *network,
						 const struct nna_layer *layer, uint32_t index);
/* Multiply-accumulates in one run; 0 for operators that have none. */
NNA_API uint64_t nna_layer_macs(const struct nna_network *network, const struct nna_layer *layer);
/* The operator as people call it: "depthwise_conv", "max_pool", "add", "gelu". */
NNA_API const char *nna_layer_kind(const struct nna_network *network,
				   const struct nna_layer *layer);
/* Its parameters as "stride=2x2 groups=32", cut to fit @size. */
NNA_API void nna_layer_describe(const struct nna_network *network, const struct nna_layer *layer,
				char *text, size_t size);

#endif
