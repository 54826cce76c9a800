/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_GRAPH_PRIVATE_H
#define NNACCEL_GRAPH_PRIVATE_H

#include <stdatomic.h>

#include <nnaccel/graph.h>

#include "graph/heap.h"

/* What the library knows of a value beside &struct nna_value. */
struct value_facts {
	void *folded; /* its data, when that was computed here and must be freed */
	bool foldable, output;
	bool needed; /* in a compiled model: its data must stay */
};

struct graph_state {
	uint32_t value, next;
};

struct block_use {
	struct graph_block *block;
	bool needed;
};

struct nna_graph {
	atomic_uint refs;
	struct nna_graph *source; /* of a clone */
	struct nna_network net;	  /* the counts, and the next arrays as read-only ones */
	struct nna_value *values;
	struct value_facts *facts;
	struct nna_layer *layers;
	uint32_t *inputs, *outputs;
	struct graph_state *states;
	struct block_use *blocks;
	uint32_t state_count, block_count;
	struct graph_cleanup *cleanups;
	struct heap heap;
};

/* A copy to rewrite but not to add to. It shares names and constants, and keeps @graph alive. */
enum nna_status graph_clone(struct nna_graph *graph, struct nna_graph **clone);

/* Set each value's producer again, after layers were dropped or moved. */
void graph_find_producers(struct nna_graph *graph);

/* Put the layer's name and operator in front of the current error. */
enum nna_status layer_fail(enum nna_status status, const struct nna_layer *layer);

/* Run a layer whose inputs all have data, and give its outputs theirs. */
enum nna_status graph_fold_layer(struct nna_graph *graph, const struct nna_layer *layer);
/* Free the data of a value if it was computed for this graph. */
void graph_free_folded(struct nna_graph *graph, uint32_t value);

/* blocks.c */
void *graph_new_block(struct block_use *use, size_t bytes);
/* Take a reference to each block of a fresh clone. */
void graph_share_blocks(struct nna_graph *clone);
/* The memory, owned or folded, that holds the values marked as needed. */
size_t graph_needed_bytes(struct nna_graph *clone);
/* After that, let go of the rest. */
void graph_drop_unneeded(struct nna_graph *clone);
void graph_drop_blocks(struct nna_graph *graph, bool all);

#endif
