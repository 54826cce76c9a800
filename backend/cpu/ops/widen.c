// SPDX-License-Identifier: MIT
/* Types that have no kernels of their own, run on the float32 ones. */
#include "backend/cpu/ops/ops.h"
#include "backend/ref/fixed.h"

#define MOST_INPUTS 3

/*
 * An integer result must have the same bits on every instruction set, so it may come only from
 * kernels that neither fuse a multiply nor let the vector's width order a sum.
 */
static bool is_the_same_everywhere(const struct cpu_step *step)
{
	if (step->op == NNA_OP_REDUCE)
		return step->params.reduce.kind >= NNA_REDUCE_MIN;
	return step->op == NNA_OP_POOL || step->op == NNA_OP_SELECT || step->op == NNA_OP_ARG ||
	       step->op == NNA_OP_TOP_K || step->op == NNA_OP_CUMSUM;
}

static bool is_narrow(const struct cpu_tensor *t)
{
	return t && !cpu_is_f32(t) && !cpu_is_plain_int(t);
}

bool cpu_rewrite_in_f32(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *in[MOST_INPUTS], *y = step->out[0];
	struct cpu_tensor *out[] = {
		y, step->out[step->output_count - 1]
	}; /* a second is of indices */
	struct cpu_step wide = *step;
	bool narrow = is_narrow(y);

	if ((!cpu_is_float(y) && !is_the_same_everywhere(step)) ||
	    (b->exact && y->desc.quant.count))
		return false;
	for (uint32_t i = 0; i < step->input_count; i++) {
		const struct cpu_tensor *t = step->in[i];

		/* Floats do not hold these exactly, and an integer bias is not a real value. */
		if (t && !cpu_is_float(t) && nna_type_size(t->desc.type) > 2)
			return false;
		narrow |= is_narrow(t);
	}
	if (!narrow)
		return false;

	for (uint32_t i = 0; i < step->input_count; i++)
		in[i] = is_narrow(step->in[i]) ? cpu_to_f32(b, step->in[i]) : step->in[i];
	if (is_narrow(y))
		out[0] = cpu_new_typed(b, y, NNA_F32);
	wide.in = in;
	wide.out = out;
	cpu_emit(b, &wide);
	if (out[0] != y)
		cpu_op(b, NNA_OP_CONVERT, NULL, y, out[0]);
	return true;
}

static bool is_symmetric(const struct cpu_tensor *t)
{
	for (uint32_t i = 0; i < t->desc.quant.count; i++)
		if (t->desc.quant.zero_point[i])
			return false;
	return t->desc.quant.count;
}

static struct cpu_tensor *stored_as_f32(struct cpu_build *b, struct cpu_tensor *t)
{
	return t ? cpu_op(b, NNA_OP_CAST, NULL, cpu_new_typed(b, t, NNA_F32), t) : NULL;
}

/* The product of 16 and 8 bits is exact in a float, so a fused multiply changes nothing. */
bool cpu_rewrite_int16_product(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *w = step->in[1], *y = step->out[0], *sums, *scales;
	struct cpu_tensor *bias = cpu_input(step, 2);
	bool short_multiplier = step->op != NNA_OP_FULLY_CONNECTED &&
				!(bias && bias->desc.type == NNA_I32);
	struct nna_params params = step->params;
	float *scale;

	if (b->exact || x->desc.type != NNA_I16 || w->desc.type != NNA_I8 ||
	    y->desc.type != NNA_I16 || !is_symmetric(x) || !is_symmetric(w) ||
	    !y->desc.quant.count ||
	    (bias && bias->desc.type != NNA_I32 && bias->desc.type != NNA_I64))
		return false;
	params.clamp.enabled = false;
	b->ordered_sums = true;
	sums = cpu_op(b, step->op, &params, cpu_new_typed(b, y, NNA_F32), stored_as_f32(b, x),
		      stored_as_f32(b, w), stored_as_f32(b, bias));
	b->ordered_sums = false;

	scales = cpu_new_shaped(b, sums, cpu_shape((int32_t)cpu_channels(y)));
	scale = cpu_make_constant(b, scales);
	for (size_t n = 0; scale && n < cpu_channels(y); n++) {
		double exact = (double)quant_scale(&x->desc, 0) * quant_scale(&w->desc, n) /
			       quant_scale(&y->desc, 0);
		struct multiplier m = fixed_multiplier(exact);

		/* The reference's shorter multiplier is off by up to a step at the ends of the range. */
		if (short_multiplier)
			exact = ldexp(fixed_short_mantissa(m), m.shift - 15);
		scale[n] = (float)(exact * quant_scale(&y->desc, 0));
	}
	params = (struct nna_params){ .clamp = step->params.clamp, .binary.kind = NNA_BINARY_MUL };
	cpu_op(b, NNA_OP_BINARY, &params, y, sums, scales);
	return true;
}

/* Dequantizing per channel: the stored integers, less a vector and times another. */
bool cpu_rewrite_per_channel(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *y = step->out[0], *zeros, *scales;
	const struct nna_quant *quant = &x->desc.quant;
	struct nna_tensor_desc along = { .type = NNA_F32, .rank = x->desc.rank };
	float *zero, *scale;

	if (quant->count <= 1 || !cpu_is_float(y) || nna_type_size(x->desc.type) > 2)
		return false;
	for (int d = 0; d < along.rank; d++)
		along.shape[d] = d == quant->axis ? x->desc.shape[d] : 1;
	zeros = cpu_new_tensor(b, &along);
	scales = cpu_new_tensor(b, &along);
	zero = cpu_make_constant(b, zeros);
	scale = cpu_make_constant(b, scales);
	for (uint32_t n = 0; zero && scale && n < quant->count; n++) {
		zero[n] = (float)quant->zero_point[n];
		scale[n] = quant->scale[n];
	}
	cpu_binary(b, NNA_BINARY_MUL, y,
		   cpu_binary(b, NNA_BINARY_SUB, NULL, stored_as_f32(b, x), zeros), scales);
	return true;
}
