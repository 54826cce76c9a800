/* SPDX-License-Identifier: MIT */
/* The state of reading one .tflite file. Errors stick in @l, as they do for lowering. */
#ifndef NNACCEL_TFLITE_READER_H
#define NNACCEL_TFLITE_READER_H

#include "flatbuffers.h"
#include "import/importers.h"
#include "operator.h"

/* What a tensor holds. Each member is NNA_NONE where it does not apply. */
struct operand {
	uint32_t value, imaginary;
	uint32_t resource; /* index in the reader's resources */
};

#define NO_OPERAND ((struct operand){ NNA_NONE, NNA_NONE, NNA_NONE })

/**
 * struct tensor - one of a subgraph's tensors
 * @table: its entry in the file; absent until it is first used
 * @desc: as the file declares it
 * @quant: the arrays behind @desc
 * @is_complex: @desc then describes one part
 * @operand: its content, as of the operator that is being lowered
 * @state: the graph state behind a variable tensor, or NNA_NONE
 */
struct tensor {
	struct fb_table table;
	struct nna_tensor_desc desc;
	void *quant;
	bool is_complex;
	struct operand operand;
	uint32_t state;
};

/* @tensors is NULL until it is first entered. */
struct subgraph {
	struct fb_vector tables, inputs, outputs, operators;
	struct tensor *tensors;
	bool active;
};

/* A resource variable. Its @state is made only if a run reads it before it writes it. */
struct resource {
	const char *container, *name;
	uint32_t initial, state, value;
};

/**
 * struct reader - a file on its way into a graph
 * @l: the graph and the first error
 * @file: all its bytes
 * @codes: the model's operator codes
 * @buffers: its constants' bytes
 * @tables: its subgraphs' entries
 * @subgraphs: one for each
 * @refusals: the operators found unsupported so far
 * @resources: the resource variables found so far
 * @resource_count: how many
 * @started: false in a context's first run and true after it, or NNA_NONE until it is needed
 * @depth: subgraphs that are active
 * @budget: how much more work inlining may take
 * @initializing: inside the subgraph that gives the variables their first values
 * @speculating: inside a branch that a run may not take
 */
struct reader {
	struct lower l;
	struct fb_buffer file;
	struct fb_vector codes, buffers, tables;
	struct subgraph *subgraphs;
	struct import_refusals refusals;
	struct resource *resources;
	uint32_t resource_count, started, depth;
	int64_t budget;
	bool initializing, speculating;
};

/* An operator's entry in the file. */
struct node {
	struct subgraph *subgraph;
	struct fb_table table, options;
	struct fb_vector inputs, outputs;
};

/* read_tensor.c */
const char *tensor_name(struct subgraph *subgraph, int64_t index);
/* These two give NULL after a failure. A resource handle has a slot, but no description. */
struct tensor *tensor_slot(struct reader *r, struct subgraph *subgraph, int64_t index);
struct tensor *tensor_declared(struct reader *r, struct subgraph *subgraph, int64_t index);
/* Adds a constant or a variable to the graph when it is first read. Index -1 is no operand. */
struct operand tensor_read(struct reader *r, struct subgraph *subgraph, int64_t index);
void tensor_write(struct reader *r, struct subgraph *subgraph, int64_t index,
		  struct operand operand);

/* read_sparse.c: scatter @packed into the zeroed @dense. False if the two do not agree. */
bool sparse_expand(struct fb_table sparsity, const struct nna_tensor_desc *desc,
		   struct fb_vector packed, uint8_t *dense);

/* read_options.c: @type is the tag of the BuiltinOptions union. */
void options_parse(int64_t type, struct fb_table table, struct tflite_options *options);

/* read_model.c: lower a subgraph in place, from @input_count operands to @output_count. */
void subgraph_inline(struct reader *r, int64_t index, const struct operand *inputs,
		     uint32_t input_count, struct operand *outputs, uint32_t output_count);

/* read_precompiled.c: false if @op is no such operator. */
bool precompiled_lower(struct reader *r, const struct node *node, const struct tflite_operator *op);

/* read_control.c: false if @code is neither control flow nor about resource variables. */
bool control_lower(struct reader *r, const struct node *node, int32_t code);
void control_finish(struct reader *r);
/* Call before a variable changes. */
void control_check_effect(struct reader *r);

#endif
