// SPDX-License-Identifier: MIT
/* Normalizations. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

/* Where a broadcast operand has the value for element @i of the tensor that @walk is over. */
static size_t broadcast_index(const struct walk *walk, size_t i)
{
	size_t index = 0;

	for (int32_t d = walk->rank - 1; d >= 0; i /= walk->shape[d--])
		index += i % walk->shape[d] * walk->stride[d];
	return index;
}

static double lane_mean(const struct tensor *x, const struct lanes *lanes, size_t lane)
{
	double sum = 0;

	for (size_t n = 0; n < lanes->length; n++)
		sum += get_real(x, lane_index(lanes, lane, n));
	return sum / (double)lanes->length;
}

static double lane_divisor(const struct nna_norm_params *p, const struct tensor *x,
			   const struct lanes *lanes, size_t lane, double mean)
{
	double squares = 0;

	for (size_t n = 0; n < lanes->length; n++) {
		double value = get_real(x, lane_index(lanes, lane, n)) - mean;

		squares += value * value;
	}
	if (p->kind == NNA_NORM_L2)
		return MAX(p->epsilon, sqrt(squares));
	return sqrt(squares / (double)lanes->length + p->epsilon);
}

/* LiteRT's kernel, for an output in steps of 1 / 128. False if the squares outgrow it. */
static bool l2_norm_8_bit(const struct tensor *x, const struct tensor *y, const struct lanes *lanes,
			  size_t lane)
{
	struct multiplier inverse;
	int64_t squares = 0;

	for (size_t n = 0; n < lanes->length; n++) {
		int64_t steps = get_steps(x, lane_index(lanes, lane, n));

		squares += steps * steps;
	}
	if (squares > INT32_MAX)
		return false;
	inverse = fixed_inverse_sqrt((int32_t)squares);
	if (x->type == NNA_I8)
		inverse.shift += 7;
	for (size_t n = 0; n < lanes->length; n++) {
		size_t i = lane_index(lanes, lane, n);
		int64_t steps = get_steps(x, i);

		ref_set_steps(y, i,
			      fixed_rescale(x->type == NNA_I8 ? steps : steps * 128, inverse));
	}
	return true;
}

enum nna_status ref_norm(const struct job *job)
{
	const struct nna_norm_params *p = &job->params->norm;
	struct tensor x = ref_input(job, 0), scale = ref_input(job, 1), bias = ref_input(job, 2);
	struct tensor y = ref_output(job, 0);
	struct walk scales = broadcast_walk(&scale, &x), biases = broadcast_walk(&bias, &x);
	struct lanes lanes = lanes_along(&x, __builtin_ctz(p->axes), 31 - __builtin_clz(p->axes));
	bool fixed_point = p->kind == NNA_NORM_L2 && fixed_point_pair(&x, &y) && is_8_bit(&x) &&
			   y.scale == 0x1p-7f && !scale.shape && !bias.shape;

	for (size_t lane = 0; lane < lanes.count; lane++) {
		double mean, divisor;

		if (fixed_point && l2_norm_8_bit(&x, &y, &lanes, lane))
			continue;
		mean = p->kind == NNA_NORM_STANDARD ? lane_mean(&x, &lanes, lane) : 0;
		divisor = lane_divisor(p, &x, &lanes, lane, mean);
		for (size_t n = 0; n < lanes.length; n++) {
			size_t i = lane_index(&lanes, lane, n);
			double value = (get_real(&x, i) - mean) / divisor;

			if (scale.shape)
				value *= get_real(&scale, broadcast_index(&scales, i));
			ref_set_real(&y, i,
				     (float)(value + get_real(&bias, broadcast_index(&biases, i))));
		}
	}
	return NNA_OK;
}

enum nna_status ref_lrn(const struct job *job)
{
	const struct nna_lrn_params *p = &job->params->lrn;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	size_t channels = last_dim(&x);

	for (size_t at = 0; at < y.count; at++) {
		size_t channel = at % channels, first = at - MIN(channel, (size_t)p->before);
		size_t last = at + MIN(channels - 1 - channel, (size_t)p->after);
		double squares = 0;

		for (size_t i = first; i <= last; i++)
			squares += (double)get_real(&x, i) * get_real(&x, i);
		ref_set_real(
			&y, at,
			(float)(get_real(&x, at) / pow(p->bias + p->alpha * squares, p->beta)));
	}
	return NNA_OK;
}
