// SPDX-License-Identifier: MIT
/* The operator table. */
#include <math.h>
#include <string.h>

#include "graph/shape.h"

#define PARAMS(member) sizeof(((struct nna_params *)0)->member)

static const struct op {
	const char *name;
	shape_rule *rule;
	uint32_t required_inputs, most_inputs, most_outputs;
	size_t params_size;
	bool takes_clamp;
} ops[NNA_OP_COUNT] = {
	[NNA_OP_CONV] = { "conv", shape_conv, 2, 3, 1, PARAMS(conv), true },
	[NNA_OP_TRANSPOSED_CONV] = { "transposed_conv", shape_transposed_conv, 2, 3, 1,
				     PARAMS(conv), true },
	[NNA_OP_FULLY_CONNECTED] = { "fully_connected", shape_fully_connected, 2, 3, 1,
				     PARAMS(conv), true },
	[NNA_OP_MATMUL] = { "matmul", shape_matmul, 2, 2, 1, PARAMS(matmul), true },
	[NNA_OP_POOL] = { "pool", shape_pool, 1, 1, 2, PARAMS(pool), true },
	[NNA_OP_RESIZE] = { "resize", shape_resize, 1, 1, 1, PARAMS(resize), false },
	[NNA_OP_UNARY] = { "unary", shape_unary, 1, 1, 1, PARAMS(unary), false },
	[NNA_OP_BINARY] = { "binary", shape_binary, 2, 2, 1, PARAMS(binary), true },
	[NNA_OP_SELECT] = { "select", shape_select, 3, 3, 1, 0, false },
	[NNA_OP_CAST] = { "cast", shape_cast, 1, 1, 1, 0, false },
	[NNA_OP_CONVERT] = { "convert", shape_convert, 1, 1, 1, PARAMS(convert), false },
	[NNA_OP_REDUCE] = { "reduce", shape_reduce, 1, 1, 1, PARAMS(reduce), false },
	[NNA_OP_ARG] = { "arg", shape_arg, 1, 1, 1, PARAMS(arg), false },
	[NNA_OP_TOP_K] = { "top_k", shape_top_k, 1, 1, 2, PARAMS(top_k), false },
	[NNA_OP_CUMSUM] = { "cumsum", shape_cumsum, 1, 1, 1, PARAMS(cumsum), false },
	[NNA_OP_SOFTMAX] = { "softmax", shape_softmax, 1, 1, 1, PARAMS(softmax), false },
	[NNA_OP_NORM] = { "norm", shape_norm, 1, 3, 1, PARAMS(norm), false },
	[NNA_OP_LRN] = { "lrn", shape_lrn, 1, 1, 1, PARAMS(lrn), false },
	[NNA_OP_RESHAPE] = { "reshape", shape_reshape, 1, 1, 1, PARAMS(reshape), false },
	[NNA_OP_COPY] = { "copy", shape_copy, 1, 1, 1, PARAMS(copy), false },
	[NNA_OP_CONCAT] = { "concat", shape_concat, 1, NNA_MAX_VALUES, 1, PARAMS(concat), false },
	[NNA_OP_PAD] = { "pad", shape_pad, 1, 2, 1, PARAMS(pad), false },
	[NNA_OP_GATHER] = { "gather", shape_gather, 2, 2, 1, PARAMS(gather), false },
	[NNA_OP_SCATTER] = { "scatter", shape_scatter, 3, 3, 1, PARAMS(scatter), false },
	[NNA_OP_LSTM] = { "lstm", shape_lstm, 3, NNA_LSTM_INPUTS, 3, PARAMS(lstm), false },
	[NNA_OP_GRU] = { "gru", shape_gru, 4, NNA_GRU_INPUTS, 2, PARAMS(gru), false },
	[NNA_OP_RFFT] = { "rfft", shape_rfft, 1, 1, 1, 0, false },
	[NNA_OP_ROI_ALIGN] = { "roi_align", shape_roi_align, 3, 3, 1, PARAMS(roi_align), false },
	[NNA_OP_NMS] = { "nms", shape_nms, 2, 2, 3, PARAMS(nms), false },
	[NNA_OP_DETECTION] = { "detection", shape_detection, 3, 3, 4, PARAMS(detection), false },
	[NNA_OP_PRECOMPILED] = { "precompiled", shape_precompiled, NNA_PRECOMPILED_INPUTS,
				 NNA_MAX_VALUES, NNA_MAX_VALUES, PARAMS(precompiled), false },
};

const char *nna_op_name(enum nna_op op)
{
	return op < NNA_OP_COUNT ? ops[op].name : "unknown";
}

bool op_takes_clamp(enum nna_op op)
{
	return ops[op].takes_clamp;
}

static bool check_arity(const struct infer *c, const struct op *op)
{
	if (!check_range("the number of inputs", c->layer->input_count, op->required_inputs,
			 op->most_inputs) ||
	    !check_range("the number of outputs", c->layer->output_count, 1, op->most_outputs))
		return false;
	for (uint32_t i = 0; i < op->required_inputs; i++)
		if (!need(input_desc(c, i), "input %u is missing", i))
			return false;
	return true;
}

static bool check_clamp(struct nna_clamp *clamp, const struct op *op)
{
	if (!clamp->enabled) {
		*clamp = (struct nna_clamp){ 0 };
		return true;
	}
	return check_flag(&clamp->enabled) &&
	       need(op->takes_clamp, "%s takes no clamp", op->name) &&
	       check_float("the clamp's minimum", clamp->min, -INFINITY, clamp->max);
}

/* The rules read the encodings that the caller wants, before there are shapes to go with them. */
static bool check_wanted(const struct infer *c)
{
	for (uint32_t i = 0; c->wanted && i < c->layer->output_count; i++) {
		struct nna_tensor_desc scalar = { .type = c->wanted[i].type,
						  .quant = c->wanted[i].quant };

		scalar.quant.count = MIN(scalar.quant.count, 1);
		if (nna_desc_check(&scalar))
			return false;
	}
	return true;
}

enum nna_status op_infer(const struct nna_network *network, struct nna_layer *layer,
			 const struct nna_tensor_desc *wanted, struct nna_tensor_desc *outputs)
{
	struct infer c = { network, layer, &layer->params, wanted, .outputs = outputs };
	const struct op *op;

	if (layer->op >= NNA_OP_COUNT)
		return nna_fail(NNA_INVALID, "there is no operator %u", layer->op);
	op = &ops[layer->op];
	memset((char *)c.params->words + op->params_size, 0, PARAMS(words) - op->params_size);
	if (check_arity(&c, op) && check_clamp(&c.params->clamp, op) && check_wanted(&c) &&
	    op->rule(&c))
		return NNA_OK;
	return NNA_INVALID;
}
