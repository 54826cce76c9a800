// SPDX-License-Identifier: MIT
#include "lowering.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct nna_tensor_desc tflite_ranked(struct lower *l, uint32_t value, int32_t rank,
				     const char *what)
{
	struct nna_tensor_desc desc = lower_desc(l, value);

	if (desc.rank != rank)
		lower_fail(l, NNA_INVALID, "its %s is %s, not of rank %d", what,
			   nna_desc_text(&desc).text, rank);
	return lower_desc(l, value);
}

void tflite_read_list(struct lower *l, uint32_t value, const char *what, int64_t *numbers,
		      int32_t count)
{
	int32_t found = lower_read_ints(l, value, what, numbers, count);

	if (found != count)
		lower_fail(l, NNA_INVALID, "its %s has %d elements, not %d", what, found, count);
	if (l->status)
		memset(numbers, 0, (size_t)count * sizeof(*numbers));
}

bool tflite_has_outputs(struct lower *l, const struct tflite_operator *op, int64_t count)
{
	if (op->output_count != count)
		lower_fail(l, NNA_INVALID, "it has %u outputs, not %" PRId64, op->output_count,
			   count);
	return !l->status;
}

uint32_t tflite_relabel(struct lower *l, uint32_t x, const struct nna_tensor_desc *like)
{
	struct nna_tensor_desc in = lower_desc(l, x);

	if (in.type != like->type)
		return lower_fail(l, NNA_INVALID, "it has %s where the model needs %s",
				  nna_type_name(in.type), nna_type_name(like->type));
	return nna_desc_same_encoding(&in, like) ? x : lower_op(l, NNA_OP_CAST, NULL, like, x);
}

uint32_t tflite_stored(struct lower *l, uint32_t x)
{
	return lower_cast(l, x, lower_desc(l, x).type);
}

/* As layers, so that nothing is allocated before the size has been checked. */
uint32_t tflite_iota(struct lower *l, int64_t count, enum nna_type type)
{
	uint32_t one = lower_scalar(l, 1, &(struct nna_tensor_desc){ .type = type });
	struct nna_params params = { 0 };

	params.cumsum.exclusive = true;
	return lower_op(l, NNA_OP_CUMSUM, &params, NULL, lower_broadcast(l, one, 1, &count));
}

struct nna_clamp tflite_clamp(struct lower *l, int32_t activation)
{
	switch (activation) {
	case TFLITE_LINEAR:
		return (struct nna_clamp){ false, -INFINITY, INFINITY };
	case TFLITE_RELU:
		return (struct nna_clamp){ true, 0, INFINITY };
	case TFLITE_RELU_N1_TO_1:
		return (struct nna_clamp){ true, -1, 1 };
	case TFLITE_RELU6:
		return (struct nna_clamp){ true, 0, 6 };
	default:
		lower_fail(l, NNA_UNSUPPORTED, "its fused activation %d is not a ReLU", activation);
		return (struct nna_clamp){ 0 };
	}
}

struct nna_unary_params tflite_activation(struct lower *l, int32_t activation)
{
	struct nna_clamp clamp;

	if (activation == TFLITE_TANH)
		return (struct nna_unary_params){ .kind = NNA_UNARY_TANH };
	clamp = tflite_clamp(l, activation);
	return (struct nna_unary_params){ NNA_UNARY_CLAMP, clamp.min, clamp.max };
}

enum nna_dynamic_quant tflite_dynamic(struct lower *l, uint32_t x, uint32_t *weights,
				      bool asymmetric)
{
	static const int32_t zero;
	struct nna_tensor_desc w = lower_desc(l, *weights);

	if (lower_desc(l, x).type != NNA_F32 || !w.quant.count)
		return NNA_DYNAMIC_NONE;
	if (w.type == NNA_U8 && w.quant.count == 1) {
		w.type = NNA_I8;
		w.quant.zero_point = &zero;
		*weights = lower_op(l, NNA_OP_CAST, NULL, &w, *weights);
	}
	if (w.type != NNA_I8)
		return NNA_DYNAMIC_NONE;
	return asymmetric ? NNA_DYNAMIC_ASYMMETRIC : NNA_DYNAMIC_SYMMETRIC;
}
