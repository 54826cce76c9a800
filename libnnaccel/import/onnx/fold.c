// SPDX-License-Identifier: MIT
/*
 * Folding batch norms, scales and biases into the layer before them. This happens while the
 * weights are reordered out of the file, so it costs no copy of its own.
 */
#include <math.h>
#include <string.h>

#include "operators.h"

/* y = x * @scale + @shift, where either may be NULL. Each is one float, or one per channel. */
struct affine {
	struct onnx_tensor *scale, *shift;
};

/* The output that the followers read. */
struct channels {
	int32_t rank, axis, count;
};

/* A float constant, or NULL. An operand that does not load is for its own node to report. */
static struct onnx_tensor *constant_operand(struct onnx *o, const struct onnx_node *node,
					    uint32_t index)
{
	struct onnx_tensor *t = index < node->input_count ? onnx_tensor_of(o, node->inputs[index]) :
							    NULL;

	if (o->l->status == NNA_UNSUPPORTED) {
		o->l->status = NNA_OK;
		return NULL;
	}
	return t && !t->foreign && onnx_is_float(t) && onnx_is_constant(o, t) ? t : NULL;
}

static bool match_batch_norm(struct onnx *o, struct onnx_node *next, struct channels channels,
			     struct affine *step)
{
	struct onnx_node *node = o->node;
	struct onnx_tensor *in[5];

	for (uint32_t i = 1; i < ARRAY_SIZE(in); i++) {
		in[i] = constant_operand(o, next, i);
		if (!in[i] || in[i]->desc.rank != 1 || in[i]->desc.shape[0] != channels.count)
			return false;
	}
	o->node = next;
	if (channels.axis == 1 && !onnx_batch_norm_trains(o))
		onnx_batch_norm_terms(o, in, &step->scale, &step->shift);
	o->node = node;
	return step->scale;
}

static bool match_arithmetic(struct onnx *o, struct onnx_node *next, struct channels channels,
			     struct affine *step)
{
	bool first = next->inputs[0] == o->node->outputs[0];
	bool adds = !strcmp(next->op, "Add"), subtracts = first && !strcmp(next->op, "Sub");
	bool multiplies = !strcmp(next->op, "Mul"), divides = first && !strcmp(next->op, "Div");
	struct onnx_tensor *t;

	if (!adds && !subtracts && !multiplies && !divides)
		return false;
	t = constant_operand(o, next, first);
	if (!t || t->desc.rank > channels.rank)
		return false;
	for (int32_t d = 0, axis = channels.rank - t->desc.rank; d < t->desc.rank; d++, axis++)
		if (t->desc.shape[d] != 1 &&
		    (axis != channels.axis || t->desc.shape[d] != channels.count))
			return false;
	t = onnx_along(o, onnx_cast(o, t, NNA_F32), 0, 1);
	if (multiplies || divides)
		step->scale = divides ? onnx_unary(o, NNA_UNARY_RECIPROCAL, t) : t;
	else
		step->shift = subtracts ? onnx_unary(o, NNA_UNARY_NEG, t) : t;
	return true;
}

/* An infinite scale inside the sum would turn infinities into NaNs. */
static bool is_finite(struct onnx *o, struct onnx_tensor *scale)
{
	const float *data = onnx_read_floats(o, scale, "scale");

	for (size_t i = 0; data && i < nna_desc_elements(&scale->desc); i++)
		if (!isfinite(data[i]))
			return false;
	return data;
}

static bool take_follower(struct onnx *o, struct channels channels, struct affine *step)
{
	struct onnx_node *next = onnx_follower(o->node);

	*step = (struct affine){ 0 };
	if (!next || next->output_count != 1 || !next->outputs[0] ||
	    !(strcmp(next->op, "BatchNormalization") ? match_arithmetic :
						       match_batch_norm)(o, next, channels, step) ||
	    (step->scale && !is_finite(o, step->scale)))
		return false;
	next->lowered = true;
	o->node->outputs[0] = next->outputs[0];
	return true;
}

static struct onnx_tensor *combine(struct onnx *o, enum nna_binary_kind kind, struct onnx_tensor *a,
				   struct onnx_tensor *b)
{
	return a && b ? onnx_binary(o, kind, onnx_cast(o, a, NNA_F32), b) : a ?: b;
}

static struct onnx_tensor *scale_weights(struct onnx *o, struct onnx_tensor *weights,
					 struct onnx_order order, const float *scale)
{
	struct onnx_tensor *wide = onnx_cast(o, weights, NNA_F32), *scaled;
	float *data = onnx_copy_data(o, wide, order);
	int64_t row = onnx_product(wide, 1, wide->desc.rank);

	for (int64_t channel = 0; data && channel < wide->desc.shape[0]; channel++)
		for (int64_t i = 0; i < row; i++)
			data[channel * row + i] *= scale[channel];
	scaled = onnx_wrap_data(o, &wide->desc, data);
	if (!o->l->status)
		scaled->order = order;
	return scaled;
}

void onnx_fold_followers(struct onnx *o, int32_t rank, int32_t axis, struct onnx_order order,
			 struct onnx_tensor **weights, struct onnx_tensor **bias)
{
	struct channels channels = { rank, axis, (*weights)->desc.shape[0] };
	struct onnx_tensor *scale = NULL;
	struct affine step;

	if (!onnx_is_float(*weights) || !onnx_is_constant(o, *weights))
		return;
	while (!o->l->status && take_follower(o, channels, &step)) {
		scale = combine(o, NNA_BINARY_MUL, scale, step.scale);
		if (*bias)
			*bias = combine(o, NNA_BINARY_MUL, *bias, step.scale);
		*bias = combine(o, NNA_BINARY_ADD, *bias, step.shift);
	}
	if (*bias)
		*bias = onnx_broadcast_to(o, *bias, channels.count);
	if (scale) {
		scale = onnx_broadcast_to(o, scale, channels.count);
		*weights = scale_weights(o, *weights, order, onnx_read_floats(o, scale, "scale"));
	}
}
