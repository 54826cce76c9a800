// SPDX-License-Identifier: MIT
/* The reference rounds a fully connected layer's sums in double precision, so that is a step. */
#include "backend/cpu/ops/product.h"

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *y = step->out[0];
	struct coding coding = cpu_coding(&y->desc, &step->params.clamp, false);
	const double *scales = step->priv;

	for (size_t row = task->begin; row < task->end; row++) {
		const int32_t *sums = (const int32_t *)cpu_pixel(task, step->in[0], row);
		uint8_t *to = (uint8_t *)cpu_pixel(task, y, row);

		for (size_t n = 0; n < cpu_channels(y); n++) {
			double steps = CLAMP(sums[n] * scales[n], coding.low, coding.high);

			to[n] = (uint8_t)(lround(steps) + coding.zero);
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_round_sums = {
	.name = "round_sums",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_ANY_SIGN | CPU_PORTABLE,
	.run = run,
};

bool cpu_rewrite_exact_dense(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *y = step->out[0], *sums;
	struct cpu_step dense = *step, rounding = *step;
	double *scales;

	if (!b->exact || !cpu_is_q8(y) || !step->in[1]->data)
		return false;
	sums = cpu_new_typed(b, y, NNA_I32);
	dense.out = &sums;
	dense.params.clamp.enabled = false;
	if (!product_is_q8(b, &dense, cpu_channels(step->in[1])))
		return false;
	cpu_emit(b, &dense);

	scales = cpu_alloc(b, double, cpu_channels(y));
	for (size_t n = 0; scales && n < cpu_channels(y); n++)
		scales[n] = (double)quant_scale(&step->in[0]->desc, 0) *
			    quant_scale(&step->in[1]->desc, n) / quant_scale(&y->desc, 0);
	rounding.op = CPU_OP_ROUND_SUMS;
	rounding.in = &sums;
	rounding.input_count = 1;
	rounding.priv = scales;
	cpu_emit(b, &rounding);
	return true;
}
