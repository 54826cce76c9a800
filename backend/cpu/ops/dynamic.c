// SPDX-License-Identifier: MIT
/* Float layers with int8 weights, whose input is quantized on the fly, a row at a time. */
#include "backend/cpu/ops/ops.h"

struct row_coding {
	float scale, zero;
};

static enum nna_status create_steps(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	step->scratch_bytes = cpu_pixel_bytes(step->in[0]);
	return NNA_OK;
}

void cpu_round_dynamically(const struct cpu_isa *isa, float *to, const float *from, size_t count,
			   enum nna_dynamic_quant kind)
{
	struct coding coding;

	isa->convert->to_steps(to, from, count, kind, &coding);
	for (size_t i = 0; i < count; i++)
		to[i] = (to[i] - (float)coding.zero) * coding.scale;
}

static enum nna_status run_steps(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	const struct coding bytes = cpu_coding(&y->desc, NULL, false);
	enum nna_dynamic_quant kind = step->params.conv.dynamic;
	float *steps = (float *)task->scratch;
	struct coding coding;

	for (size_t row = task->begin; row < task->end; row++) {
		const float *from = (const float *)cpu_pixel(task, x, row);

		if (cpu_is_f32(y)) {
			cpu_round_dynamically(task->isa, (float *)cpu_pixel(task, y, row), from,
					      cpu_channels(x), kind);
			continue;
		}
		task->isa->convert->to_steps(steps, from, cpu_channels(x), kind, &coding);
		task->isa->convert->from_float(cpu_pixel(task, y, row), steps, cpu_channels(x),
					       &bytes);
		*(struct row_coding *)cpu_pixel(task, step->out[1], row) =
			(struct row_coding){ coding.scale, (float)coding.zero };
	}
	return NNA_OK;
}

const struct cpu_impl cpu_dynamic_steps = {
	.name = "dynamic_quantize",
	.flags = CPU_EXACT | CPU_TAKES_PITCH,
	.create = create_steps,
	.run = run_steps,
};

/* Per output channel: the sum of its weights, then its scale, then its bias. */
static enum nna_status create_scale(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	step->weight_bytes = 3 * cpu_channels(step->out[0]) * sizeof(float);
	step->window.border = CPU_READS_SAME_PIXELS;
	return NNA_OK;
}

static enum nna_status pack_scale(const struct cpu_isa *isa __maybe_unused, struct cpu_step *step)
{
	const struct cpu_tensor *w = step->in[1], *bias = step->in[2];
	size_t channels = cpu_channels(step->out[0]), depth = cpu_extent(w, 1, w->desc.rank);
	int32_t *sums = (int32_t *)step->weights;
	float *scales = (float *)(sums + channels);

	for (size_t n = 0; n < channels; n++) {
		const int8_t *row = (const int8_t *)w->data + n * depth;
		int32_t sum = -(int32_t)depth * (quant_zero(&w->desc, n) - 128);

		for (size_t k = 0; k < depth; k++)
			sum += row[k];
		sums[n] = sum;
		scales[n] = quant_scale(&w->desc, n);
		scales[channels + n] = bias ? ((const float *)bias->data)[n] : 0;
	}
	cpu_forget_weights(step);
	return NNA_OK;
}

static enum nna_status run_scale(const struct cpu_step *step, const struct cpu_task *task)
{
	size_t channels = cpu_channels(step->out[0]);
	const int32_t *sums = (const int32_t *)step->weights;
	const float *scales = (const float *)(sums + channels);
	struct nna_clamp clamp = cpu_float_range(step);
	uint32_t share = cpu_pixels(step->out[0]) / cpu_pixels(step->in[3]);

	for (size_t row = task->begin; row < task->end; row++) {
		const struct row_coding *coding =
			(void *)cpu_pixel(task, step->in[3], (uint32_t)row / share);

		task->isa->convert->from_sums(
			(float *)cpu_pixel(task, step->out[0], row),
			(const int32_t *)cpu_pixel(task, step->in[0], row), channels,
			&(struct sum_coding){ sums, scales, scales + channels,
					      (int32_t)coding->zero, coding->scale, clamp.min,
					      clamp.max });
	}
	return NNA_OK;
}

const struct cpu_impl cpu_dynamic_scale = {
	.name = "dynamic_scale",
	.flags = CPU_TAKES_PITCH | CPU_ANY_SIGN,
	.create = create_scale,
	.pack = pack_scale,
	.run = run_scale,
};

static struct cpu_tensor *as_rows(struct cpu_build *b, struct cpu_tensor *x, size_t rows)
{
	return cpu_reshape(b, x,
			   cpu_shape((int32_t)rows, (int32_t)(nna_desc_elements(&x->desc) / rows)));
}

static void multiply_bytes(struct cpu_build *b, const struct cpu_step *step, struct cpu_tensor *x,
			   size_t rows)
{
	static const float one = 1;
	static const int32_t zero;
	struct cpu_tensor *y = step->out[0], *w = step->in[1], *sums = cpu_new_typed(b, y, NNA_I32);
	struct cpu_tensor *flat = as_rows(b, x, rows);
	struct cpu_tensor *out[] = { cpu_new_typed(b, flat, NNA_I8),
				     cpu_new_shaped(b, x, cpu_shape((int32_t)rows, 2)) };
	struct nna_params params = { .conv = step->params.conv };

	out[0]->desc.quant = (struct nna_quant){ 1, 0, &one, &zero };
	cpu_emit(b, &(struct cpu_step){ .op = CPU_OP_DYNAMIC_STEPS,
					.params = step->params,
					.input_count = 1,
					.output_count = 2,
					.in = &flat,
					.out = out });
	params.conv.dynamic = NNA_DYNAMIC_NONE;
	cpu_op(b, step->op, &params, sums, cpu_reshape(b, out[0], x->desc.rank, x->desc.shape), w);
	cpu_op(b, CPU_OP_DYNAMIC_SCALE, &step->params, y, sums, w,
	       cpu_to_f32(b, cpu_input(step, 2)), out[1]);
}

/* Padding would have to hold each row's own zero point. */
static bool can_multiply_bytes(const struct cpu_step *step)
{
	const struct nna_conv_params *p = &step->params.conv;
	const struct cpu_tensor *w = step->in[1], *bias = cpu_input(step, 2);

	if (step->op == NNA_OP_MATMUL || p->groups > 1)
		return false;
	for (int d = 0; d < NNA_MAX_SPATIAL && p->dynamic == NNA_DYNAMIC_ASYMMETRIC; d++)
		if (p->window.before[d] || p->window.after[d])
			return false;
	return w->data && w->desc.type == NNA_I8 && cpu_extent(w, 1, w->desc.rank) < 1 << 15 &&
	       (!bias || bias->data) && cpu_is_f32(step->out[0]);
}

struct cpu_tensor *cpu_round_rows(struct cpu_build *b, struct cpu_tensor *x, size_t rows,
				  enum nna_dynamic_quant kind)
{
	struct cpu_tensor *flat = as_rows(b, x, rows);

	flat = cpu_op(b, CPU_OP_DYNAMIC_STEPS, &(struct nna_params){ .conv.dynamic = kind },
		      cpu_new_tensor(b, &flat->desc), flat);
	return cpu_reshape(b, flat, x->desc.rank, x->desc.shape);
}

/* What cannot multiply the bytes multiplies the floats that they stand for. */
bool cpu_rewrite_dynamic(struct cpu_build *b, const struct cpu_step *step)
{
	struct nna_params params = step->params;
	enum nna_dynamic_quant *kind = step->op == NNA_OP_MATMUL ? &params.matmul.dynamic :
								   &params.conv.dynamic;
	struct cpu_tensor *x = step->in[0], *w = step->in[1], *bias = cpu_input(step, 2);
	size_t rows = step->op == NNA_OP_CONV ? (size_t)x->desc.shape[0] : cpu_pixels(x);

	if (!*kind)
		return false;
	x = cpu_to_f32(b, x);
	if (can_multiply_bytes(step)) {
		multiply_bytes(b, step, x, rows);
		return true;
	}
	x = cpu_round_rows(b, x, rows, *kind);
	*kind = NNA_DYNAMIC_NONE;
	cpu_op(b, step->op, &params, step->out[0], x, cpu_to_f32(b, w), bias);
	return true;
}
