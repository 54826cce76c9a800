/* SPDX-License-Identifier: MIT */
/* Local rewrites of a graph. Each leaves what it made unused for the optimizer to drop. */
#ifndef NNACCEL_REWRITE_H
#define NNACCEL_REWRITE_H

#include "graph/graph.h"

/**
 * struct rewriter - a pass over the layers in order
 * @graph: a clone, whose layers' operand lists may be written
 * @uses: per value, the layers' operands and the graph's results that name it
 * @same_as: per value, the one that later layers should read in its place
 * @status: set by a rule that runs out of memory
 */
struct rewriter {
	struct nna_graph *graph;
	uint32_t *uses, *same_as;
	enum nna_status status;
};

/* The layer that writes input @index, if it is an @op; with NNA_OP_COUNT, whatever it is. */
struct nna_layer *rewrite_source(const struct rewriter *r, const struct nna_layer *layer,
				 uint32_t index, enum nna_op op);
void rewrite_set_input(struct rewriter *r, struct nna_layer *layer, uint32_t index, uint32_t value);

void requantize_early(struct rewriter *r, struct nna_layer *layer);
void simplify_movement(struct rewriter *r, struct nna_layer *layer);
void fuse_clamp(struct rewriter *r, struct nna_layer *layer);
void fuse_padding(struct rewriter *r, struct nna_layer *layer);
void recognize_activation(struct rewriter *r, struct nna_layer *layer);
void recognize_temperature(struct rewriter *r, struct nna_layer *layer);
void recognize_norm(struct rewriter *r, struct nna_layer *layer);

#endif
