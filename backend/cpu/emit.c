// SPDX-License-Identifier: MIT
/* From an operator to steps: the lists of implementations and rewrites, and choosing from them. */
#include "backend/cpu/ops/ops.h"

struct choices {
	const struct cpu_impl *impls[5];
	cpu_rewrite *rewrites[5]; /* the first that applies */
};

#define PRODUCT_REWRITES cpu_rewrite_dynamic, cpu_rewrite_int16_product, cpu_rewrite_in_f32

static const struct choices choices[CPU_OP_COUNT] = {
	[NNA_OP_CONV] = { { &cpu_f32_conv, &cpu_q8_conv, &cpu_f32_depthwise, &cpu_q8_depthwise,
			    &cpu_f32_winograd },
			  { cpu_rewrite_depth_multiplier, PRODUCT_REWRITES } },
	[NNA_OP_TRANSPOSED_CONV] = { .rewrites = { cpu_rewrite_transposed_conv } },
	[NNA_OP_FULLY_CONNECTED] = { { &cpu_f32_conv, &cpu_q8_conv },
				     { PRODUCT_REWRITES, cpu_rewrite_variable_weights,
				       cpu_rewrite_exact_dense } },
	[NNA_OP_MATMUL] = { { &cpu_f32_matmul, &cpu_q8_matmul },
			    { cpu_rewrite_matmul, PRODUCT_REWRITES } },
	[NNA_OP_POOL] = { { &cpu_pool }, { cpu_rewrite_in_f32 } },
	[NNA_OP_RESIZE] = { { &cpu_resize_nearest, &cpu_resize_linear },
			    { cpu_rewrite_resize_3d } },
	[NNA_OP_UNARY] = { { &cpu_byte_table, &cpu_word_table, &cpu_float_map } },
	[NNA_OP_BINARY] = { { &cpu_q8_add, &cpu_float_map, &cpu_integer_map } },
	[NNA_OP_SELECT] = { { &cpu_select }, { cpu_rewrite_in_f32 } },
	[NNA_OP_CAST] = { { &cpu_cast } },
	[NNA_OP_CONVERT] = { { &cpu_byte_table, &cpu_float_map },
			     { cpu_rewrite_flip, cpu_rewrite_per_channel } },
	[NNA_OP_REDUCE] = { { &cpu_reduce, &cpu_f32_reduce_rows },
			    { cpu_rewrite_reduce_axes, cpu_rewrite_in_f32 } },
	[NNA_OP_ARG] = { { &cpu_f32_arg }, { cpu_rewrite_in_f32 } },
	[NNA_OP_SOFTMAX] = { { &cpu_f32_softmax, &cpu_q8_softmax },
			     { cpu_rewrite_in_f32, cpu_rewrite_softmax } },
	[NNA_OP_NORM] = { { &cpu_f32_norm }, { cpu_rewrite_in_f32, cpu_rewrite_norm } },
	[NNA_OP_LRN] = { .rewrites = { cpu_rewrite_in_f32, cpu_rewrite_lrn } },
	[NNA_OP_RESHAPE] = { .rewrites = { cpu_rewrite_reshape } },
	[NNA_OP_COPY] = { { &cpu_strided_copy }, { cpu_rewrite_slice } },
	[NNA_OP_CONCAT] = { .rewrites = { cpu_rewrite_concat } },
	[NNA_OP_PAD] = { .rewrites = { cpu_rewrite_pad } },
	[NNA_OP_GATHER] = { { &cpu_gather } },
	[NNA_OP_LSTM] = { .rewrites = { cpu_rewrite_lstm } },
	[NNA_OP_GRU] = { .rewrites = { cpu_rewrite_gru } },
	[NNA_OP_TOP_K] = { { &cpu_f32_top_k }, { cpu_rewrite_in_f32 } },
	[NNA_OP_CUMSUM] = { { &cpu_f32_cumsum }, { cpu_rewrite_in_f32 } },
	[NNA_OP_RFFT] = { .rewrites = { cpu_rewrite_in_f32, cpu_rewrite_rfft } },
	[NNA_OP_ROI_ALIGN] = { { &cpu_f32_roi_align } },
	[NNA_OP_DETECTION] = { .rewrites = { cpu_rewrite_detection } },
	[CPU_OP_RECUR] = { { &cpu_recur } },
	[CPU_OP_ROUND_SUMS] = { { &cpu_round_sums } },
	[CPU_OP_MOVE] = { { &cpu_move } },
	[CPU_OP_FLIP] = { { &cpu_flip } },
	[CPU_OP_DYNAMIC_STEPS] = { { &cpu_dynamic_steps } },
	[CPU_OP_DYNAMIC_SCALE] = { { &cpu_dynamic_scale } },
};

static double streaming_cycles(const struct cpu_build *b, const struct cpu_step *step)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < step->input_count; i++)
		bytes += step->in[i] ? nna_desc_bytes(&step->in[i]->desc) : 0;
	for (uint32_t i = 0; i < step->output_count; i++)
		bytes += nna_desc_bytes(&step->out[i]->desc);
	return 2.0 * (double)bytes / (double)b->isa->vector_bytes;
}

static void consider(const struct cpu_build *b, struct cpu_step *step, const struct cpu_impl *impl)
{
	double cycles;

	if (b->exact && !cpu_is_float(step->out[0]) && !(impl->flags & CPU_EXACT))
		return;
	if (impl->supports && !impl->supports(b, step))
		return;
	cycles = impl->estimate ? impl->estimate(b, step) : streaming_cycles(b, step);
	if (!step->impl || cycles < step->cycles) {
		step->impl = impl;
		step->cycles = cycles;
	}
}

static bool is_weights(const struct cpu_step *step, uint32_t index)
{
	return index == 1 && (step->op == NNA_OP_CONV || step->op == NNA_OP_FULLY_CONNECTED ||
			      step->op == NNA_OP_MATMUL || step->op == CPU_OP_RECUR);
}

static void append(struct cpu_build *b, const struct cpu_step *chosen)
{
	struct cpu_tensor **operands =
		cpu_alloc(b, struct cpu_tensor *, chosen->input_count + chosen->output_count);
	struct cpu_step *step = cpu_alloc(b, struct cpu_step, 1);
	unsigned int flags = chosen->impl->flags;

	if (!operands || !step)
		return;
	*step = *chosen;
	step->in = operands;
	step->out = operands + step->input_count;
	step->layer = b->layer;
	for (uint32_t i = 0; i < step->input_count; i++) {
		struct cpu_tensor *t = chosen->in[i];

		if (t && ((flags & CPU_ANY_SIGN) || is_weights(step, i)) &&
		    !(flags & CPU_STATED_SIGN))
			t = t->ready || !t->twin ? t : t->twin;
		else if (t)
			t = cpu_need(b, flags & CPU_STATED_SIGN ? t : cpu_native(b, t));
		step->in[i] = t;
	}
	for (uint32_t i = 0; i < step->output_count; i++) {
		struct cpu_tensor *t = chosen->out[i];
		bool as_stated = (flags & CPU_STATED_SIGN) ||
				 ((flags & CPU_ANY_SIGN) && t->port != NNA_NONE);

		step->out[i] = as_stated ? t : cpu_native(b, t);
		step->out[i]->ready = true;
	}
	*b->last_step = step;
	b->last_step = &step->next;
}

/* What a rewrite does to weights is done now. */
static bool fold(struct cpu_build *b, const struct cpu_step *step)
{
	const void *inputs[NNA_GATE_COUNT];
	void *output;

	if (step->op >= NNA_OP_COUNT || step->output_count > 1 || step->out[0]->port != NNA_NONE ||
	    step->input_count > ARRAY_SIZE(inputs))
		return false;
	for (uint32_t i = 0; i < step->input_count; i++) {
		inputs[i] = step->in[i] ? step->in[i]->data : NULL;
		if (step->in[i] && (!inputs[i] || step->in[i]->stated != &step->in[i]->desc))
			return false;
	}
	output = cpu_make_constant(b, step->out[0]);
	if (output)
		b->status = cpu_reference_run(step, inputs, &output);
	return true;
}

/* The kernels count on at least one element everywhere. */
static bool has_empty_operand(const struct cpu_step *step)
{
	for (uint32_t i = 0; i < step->input_count; i++)
		if (step->in[i] && !nna_desc_elements(&step->in[i]->desc))
			return true;
	for (uint32_t i = 0; i < step->output_count; i++)
		if (!nna_desc_elements(&step->out[i]->desc))
			return true;
	return false;
}

void cpu_emit(struct cpu_build *b, const struct cpu_step *given)
{
	const struct choices *own = &choices[given->op];
	struct cpu_step step = *given;

	if (b->status || fold(b, given))
		return;
	step.impl = NULL;
	step.ordered_sums = b->ordered_sums;
	if (!has_empty_operand(given)) {
		for (size_t i = 0; i < ARRAY_SIZE(own->impls) && own->impls[i]; i++)
			consider(b, &step, own->impls[i]);
		for (size_t i = 0; !step.impl && i < ARRAY_SIZE(own->rewrites) && own->rewrites[i];
		     i++)
			if (own->rewrites[i](b, given))
				return;
	}
	if (!step.impl)
		consider(b, &step, &cpu_reference);
	if (step.impl)
		append(b, &step);
}

struct cpu_tensor *cpu_emit_op(struct cpu_build *b, unsigned int op,
			       const struct nna_params *params, struct cpu_tensor *out,
			       struct cpu_tensor *const *in, uint32_t count)
{
	struct cpu_step step = {
		.op = op,
		.input_count = count,
		.output_count = 1,
		.in = (struct cpu_tensor **)in,
		.out = &out,
	};

	if (params)
		step.params = *params;
	cpu_emit(b, &step);
	return out;
}
