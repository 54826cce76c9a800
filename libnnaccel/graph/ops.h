/* SPDX-License-Identifier: MIT */
/* What the builder and the optimizer need of the operator table. */
#ifndef NNACCEL_GRAPH_OPS_H
#define NNACCEL_GRAPH_OPS_H

#include <nnaccel/graph.h>

/*
 * Check a layer's arity, operands and parameters, make the parameters plain, and infer the
 * @layer->output_count @outputs. The layer's inputs are in range or NNA_NONE, but nothing else
 * has been checked. @wanted is NULL, or gives the outputs' types and quantization. The caller
 * checks the size of what comes back and puts the layer's name in front of an error.
 */
enum nna_status op_infer(const struct nna_network *network, struct nna_layer *layer,
			 const struct nna_tensor_desc *wanted, struct nna_tensor_desc *outputs);

bool op_takes_clamp(enum nna_op op);

#endif
