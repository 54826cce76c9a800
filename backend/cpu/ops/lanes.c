// SPDX-License-Identifier: MIT
/* Operators that work along one direction of a tensor: arg-max, softmax and the normalizations. */
#include "backend/cpu/ops/ops.h"

#define ARG_COLUMNS 64

static struct cpu_lanes lanes_of(const struct cpu_step *step)
{
	uint32_t axes = step->op == NNA_OP_NORM ? step->params.norm.axes :
			step->op == NNA_OP_ARG	? 1u << step->params.arg.axis :
						  1u << step->params.softmax.axis;
	struct cpu_lanes lanes;

	cpu_find_lanes(step->in[0], axes, &lanes);
	return lanes;
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_lanes lanes = lanes_of(step);
	double per_vector = step->op == NNA_OP_SOFTMAX ? 14 : 4;
	double elements = (double)nna_desc_elements(&step->in[0]->desc);

	if (!cpu_is_f32(step->in[0]))
		return 3 * elements;
	return (double)lanes.outer * 40 + elements * per_vector * 4 / (double)b->isa->vector_bytes;
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	struct cpu_lanes lanes = lanes_of(step);

	step->priv = heap_copy(b->heap, &lanes, sizeof(lanes));
	step->window.count = lanes.outer;
	step->window.columns = howmany(lanes.inner, ARG_COLUMNS);
	step->window.of_pixels = step->op != NNA_OP_ARG &&
				 lanes.length == cpu_channels(step->in[0]);
	if (step->window.of_pixels)
		step->window.border = CPU_READS_SAME_PIXELS;
	return step->priv ? NNA_OK : nna_no_memory();
}

static const float *lane_in(const struct cpu_step *step, const struct cpu_task *task, size_t outer)
{
	const struct cpu_lanes *lanes = step->priv;

	return (const float *)cpu_data(task, step->in[0]) + outer * lanes->length * lanes->inner;
}

static float *lane_out(const struct cpu_step *step, const struct cpu_task *task, size_t outer)
{
	return (float *)cpu_data(task, step->out[0]) +
	       outer * ((const struct cpu_lanes *)step->priv)->length;
}

static bool supports_arg(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return cpu_is_f32(step->in[0]);
}

static enum nna_status run_arg(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct reduce_kernels *kernels = task->isa->reduce;
	const struct cpu_lanes *lanes = step->priv;
	bool wide = step->out[0]->desc.type == NNA_I64;
	void *to = cpu_data(task, step->out[0]);
	int32_t found[ARG_COLUMNS] = { 0 };

	for (size_t outer = task->begin; outer < task->end; outer++) {
		for (size_t column = task->first_column; column < task->end_column; column++) {
			size_t first = column * ARG_COLUMNS, at = outer * lanes->inner + first;
			size_t count = MIN(lanes->inner - first, ARG_COLUMNS);
			const float *from = lane_in(step, task, outer) + first;

			if (lanes->inner == 1)
				found[0] = kernels->arg_row(from, lanes->length, &step->params.arg);
			else
				kernels->arg(found, from, lanes->length, count,
					     lanes->inner * sizeof(float), &step->params.arg);
			for (size_t i = 0; i < count; i++) {
				if (wide)
					((int64_t *)to)[at + i] = found[i];
				else
					((int32_t *)to)[at + i] = found[i];
			}
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_arg = { "f32_arg", CPU_EXACT, supports_arg, estimate,
				      create,	 NULL,	    run_arg };

static bool is_f32_rows(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return cpu_is_f32(step->in[0]) && cpu_is_f32(step->out[0]) && lanes_of(step).inner == 1;
}

static enum nna_status run_f32_softmax(const struct cpu_step *step, const struct cpu_task *task)
{
	task->isa->reduce->softmax(lane_out(step, task, task->begin),
				   lane_in(step, task, task->begin), task->end - task->begin,
				   ((const struct cpu_lanes *)step->priv)->length,
				   &step->params.softmax);
	return NNA_OK;
}

const struct cpu_impl cpu_f32_softmax = {
	"f32_softmax", 0, is_f32_rows, estimate, create, NULL, run_f32_softmax,
};

static bool supports_q8_softmax(const struct cpu_build *b __maybe_unused,
				const struct cpu_step *step)
{
	return cpu_is_q8(step->in[0]) && cpu_is_q8(step->out[0]) && !step->params.softmax.log &&
	       lanes_of(step).inner == 1;
}

static enum nna_status create_q8_softmax(struct cpu_build *b, struct cpu_step *step)
{
	step->weight_bytes = 256 * sizeof(int32_t);
	step->scratch_bytes = lanes_of(step).length * sizeof(int32_t);
	return create(b, step);
}

/* The exponential of each distance below the greatest, in integers, whose sum has no order. */
static enum nna_status pack_q8_softmax(const struct cpu_isa *isa __maybe_unused,
				       struct cpu_step *step)
{
	for (int i = 0; i < 256; i++)
		((int32_t *)step->weights)[i] =
			quant_softmax_power(&step->in[0]->desc, step->params.softmax.beta, i);
	return NNA_OK;
}

static enum nna_status run_q8_softmax(const struct cpu_step *step, const struct cpu_task *task)
{
	size_t length = ((const struct cpu_lanes *)step->priv)->length;
	uint8_t flip = step->in[0]->desc.type == NNA_I8 ? 128 : 0;
	struct coding coding = cpu_coding(&step->out[0]->desc, NULL, false);
	const int32_t *table = (const int32_t *)step->weights;
	float *shares = (float *)task->scratch;

	for (size_t row = task->begin; row < task->end; row++) {
		const uint8_t *from = (const uint8_t *)cpu_data(task, step->in[0]) + row * length;
		int64_t sum = 0;
		int top = 0;

		for (size_t i = 0; i < length; i++)
			top = MAX(top, from[i] ^ flip);
		for (size_t i = 0; i < length; i++) {
			int32_t power = table[top - (from[i] ^ flip)];

			sum += power;
			shares[i] = (float)power;
		}
		coding.inverse = 1 / ((float)sum * coding.scale);
		task->isa->convert->from_float(cpu_data(task, step->out[0]) + row * length, shares,
					       length, &coding);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_q8_softmax = {
	"q8_softmax",	   CPU_ANY_SIGN,    supports_q8_softmax, estimate,
	create_q8_softmax, pack_q8_softmax, run_q8_softmax,
};

static struct cpu_tensor *reduce(struct cpu_build *b, enum nna_reduce_kind kind,
				 struct cpu_tensor *x, uint32_t axes)
{
	struct nna_params params = { .reduce = { kind, axes, true } };
	struct nna_tensor_desc desc = x->desc;

	for (int d = 0; d < desc.rank; d++)
		if (axes >> d & 1)
			desc.shape[d] = 1;
	return cpu_op(b, NNA_OP_REDUCE, &params, cpu_new_tensor(b, &desc), x);
}

/* Along an outer axis. Floats go step by step; other types turn that axis last. */
bool cpu_rewrite_softmax(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *y = step->out[0], *powers, *sum;
	struct nna_params params = step->params;
	int axis = params.softmax.axis, last = x->desc.rank - 1;

	if (lanes_of(step).inner == 1)
		return false;
	if (!cpu_is_f32(x) || !cpu_is_f32(y)) {
		x = cpu_swap_axes(b, x, axis, last);
		params.softmax.axis = last;
		x = cpu_op(b, NNA_OP_SOFTMAX, &params,
			   cpu_new_shaped(b, y, x->desc.rank, x->desc.shape), x);
		cpu_op(b, CPU_OP_MOVE, NULL, y, cpu_swap_axes(b, x, axis, last));
		return true;
	}
	x = cpu_binary(b, NNA_BINARY_SUB, NULL, x, reduce(b, NNA_REDUCE_MAX, x, 1u << axis));
	if (params.softmax.beta != 1)
		x = cpu_binary(b, NNA_BINARY_MUL, NULL, x, cpu_scalar(b, params.softmax.beta));
	powers = cpu_unary(b, NNA_UNARY_EXP, NULL, x);
	sum = reduce(b, NNA_REDUCE_SUM, powers, 1u << axis);
	if (params.softmax.log)
		cpu_binary(b, NNA_BINARY_SUB, y, x, cpu_unary(b, NNA_UNARY_LOG, NULL, sum));
	else
		cpu_binary(b, NNA_BINARY_DIV, y, powers, sum);
	return true;
}

/* Whether a scale or bias is absent, or has one value for each place along the lane. */
static bool follows_lane(const struct cpu_step *step, uint32_t index)
{
	const struct cpu_tensor *t = cpu_input(step, index);
	int outside =
		t ? __builtin_ctz(step->params.norm.axes) - step->in[0]->desc.rank + t->desc.rank :
		    0;

	return !t || (cpu_is_f32(t) && nna_desc_elements(&t->desc) == lanes_of(step).length &&
		      cpu_extent(t, 0, outside) == 1);
}

static bool supports_norm(const struct cpu_build *b, const struct cpu_step *step)
{
	return is_f32_rows(b, step) && follows_lane(step, 1) && follows_lane(step, 2);
}

static enum nna_status run_norm(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *scale = cpu_input(step, 1), *bias = cpu_input(step, 2);

	for (size_t row = task->begin; row < task->end; row++)
		task->isa->reduce->norm(lane_out(step, task, row), lane_in(step, task, row),
					((const struct cpu_lanes *)step->priv)->length,
					scale ? (const float *)cpu_data(task, scale) : NULL,
					bias ? (const float *)cpu_data(task, bias) : NULL,
					&step->params.norm);
	return NNA_OK;
}

const struct cpu_impl cpu_f32_norm = { "f32_norm", 0,	 supports_norm, estimate,
				       create,	   NULL, run_norm };

static struct cpu_tensor *normalize_in_steps(struct cpu_build *b, const struct nna_norm_params *p,
					     struct cpu_tensor *y, struct cpu_tensor *x)
{
	struct cpu_tensor *epsilon = cpu_scalar(b, p->epsilon), *factor;
	bool l2 = p->kind == NNA_NORM_L2;

	if (p->kind == NNA_NORM_STANDARD)
		x = cpu_binary(b, NNA_BINARY_SUB, NULL, x, reduce(b, NNA_REDUCE_MEAN, x, p->axes));
	factor = reduce(b, l2 ? NNA_REDUCE_SUM : NNA_REDUCE_MEAN,
			cpu_unary(b, NNA_UNARY_SQUARE, NULL, x), p->axes);
	if (l2)
		factor = cpu_binary(b, NNA_BINARY_MAX, NULL,
				    cpu_unary(b, NNA_UNARY_SQRT, NULL, factor), epsilon);
	else
		factor = cpu_binary(b, NNA_BINARY_ADD, NULL, factor, epsilon);
	return cpu_binary(b, NNA_BINARY_MUL, y, x,
			  cpu_unary(b, l2 ? NNA_UNARY_RECIPROCAL : NNA_UNARY_RSQRT, NULL, factor));
}

/* Along outer axes, or with a scale and bias that go another way. */
bool cpu_rewrite_norm(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *y = step->out[0];
	struct cpu_tensor *scale = cpu_input(step, 1), *bias = cpu_input(step, 2);
	struct cpu_tensor *plain = scale || bias ? cpu_new_tensor(b, &y->desc) : y;

	if (!cpu_is_f32(x) || !cpu_is_f32(y))
		return false;
	if (lanes_of(step).inner == 1)
		x = cpu_op(b, NNA_OP_NORM, &step->params, plain, x);
	else
		x = normalize_in_steps(b, &step->params.norm, plain, x);
	if (scale)
		x = cpu_binary(b, NNA_BINARY_MUL, bias ? NULL : y, x, scale);
	if (bias)
		cpu_binary(b, NNA_BINARY_ADD, y, x, bias);
	return true;
}

#define MOST_LRN_TAPS 32

/* The sum over neighbouring channels is one of shifted views of the padded squares. */
bool cpu_rewrite_lrn(struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_lrn_params *p = &step->params.lrn;
	struct cpu_tensor *x = step->in[0], *squares, *sum;
	int32_t last = x->desc.rank - 1, channels = (int32_t)cpu_channels(x);
	int32_t before = MIN(p->before, channels - 1), after = MIN(p->after, channels - 1);
	struct nna_tensor_desc padded = x->desc;
	struct nna_params pad = { 0 };

	if (!cpu_is_f32(x) || !cpu_is_f32(step->out[0]) || before + after >= MOST_LRN_TAPS ||
	    p->bias <= 0 || p->alpha < 0)
		return false;
	pad.pad.before[last] = before;
	pad.pad.after[last] = after;
	padded.shape[last] += before + after;
	squares = cpu_op(b, NNA_OP_PAD, &pad, cpu_new_tensor(b, &padded),
			 cpu_unary(b, NNA_UNARY_SQUARE, NULL, x));
	sum = cpu_slice(b, squares, last, 0, channels);
	for (int32_t i = 1; i <= before + after; i++)
		sum = cpu_binary(b, NNA_BINARY_ADD, NULL, sum,
				 cpu_slice(b, squares, last, i, channels));
	sum = cpu_binary(b, NNA_BINARY_MUL, NULL, sum, cpu_scalar(b, p->alpha));
	sum = cpu_unary(b, NNA_UNARY_LOG, NULL,
			cpu_binary(b, NNA_BINARY_ADD, NULL, sum, cpu_scalar(b, p->bias)));
	sum = cpu_unary(b, NNA_UNARY_EXP, NULL,
			cpu_binary(b, NNA_BINARY_MUL, NULL, sum, cpu_scalar(b, -p->beta)));
	cpu_binary(b, NNA_BINARY_MUL, step->out[0], x, sum);
	return true;
}
