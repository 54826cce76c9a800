// SPDX-License-Identifier: MIT
/* Softmax and log-softmax: in float, and as LiteRT computes them from 8 and from 16 bits. */
#include <pthread.h>

#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

/* One lane at a time. @top is the index of its greatest element. */
struct softmax {
	const struct nna_softmax_params *params;
	struct tensor x, y;
	size_t start, end, step, top;
};

static void softmax_real(const struct softmax *s)
{
	double top = get_real(&s->x, s->top), beta = s->params->beta, sum = 0;

	for (size_t i = s->start; i < s->end; i += s->step)
		sum += exp((get_real(&s->x, i) - top) * beta);
	for (size_t i = s->start; i < s->end; i += s->step) {
		double power = (get_real(&s->x, i) - top) * beta;

		ref_set_real(&s->y, i,
			     (float)(s->params->log ? power - log(sum) : exp(power) / sum));
	}
}

static int32_t below_top(const struct softmax *s, size_t i)
{
	return (int32_t)(get_int(&s->x, i) - get_int(&s->x, s->top));
}

/* Exponents are in Q5 and their sum is in Q12. What would not fit in Q5 counts for nothing. */
static void softmax_8_bit(const struct softmax *s)
{
	struct multiplier to_q5 =
		fixed_multiplier(MIN((double)s->params->beta * s->x.scale * 0x1p26, INT32_MAX));
	double least = -floor(ldexp(31, 26 - to_q5.shift));
	int output_bits = 8 * (int)nna_type_size(s->y.type);
	struct multiplier inverse;
	int64_t sum = 0, log_sum;

	for (size_t i = s->start; i < s->end; i += s->step)
		if (below_top(s, i) >= least)
			sum += fixed_shift(fixed_exp(fixed_rescale(below_top(s, i), to_q5), 5, 32),
					   -12, 32);
	if (s->params->log && sum > INT32_MAX) {
		softmax_real(s);
		return;
	}
	log_sum = s->params->log ? fixed_log((int32_t)sum) : 0;
	inverse = fixed_reciprocal(sum);
	inverse.shift += output_bits - 12;
	for (size_t i = s->start; i < s->end; i += s->step) {
		int32_t power = fixed_rescale(below_top(s, i), to_q5);

		if (below_top(s, i) < least)
			ref_set_int(&s->y, i, s->y.low);
		else if (s->params->log)
			ref_set_steps(&s->y, i, fixed_shift(power - log_sum, 4 - 26, 32));
		else
			ref_set_steps(&s->y, i, fixed_rescale(fixed_exp(power, 5, 32), inverse));
	}
}

/* e^x over [-10, 0] and 1 / (1 + x) over [0, 1], both to Q0. */
static struct curve exp_curve, inverse_curve;
static pthread_once_t curves_fitted = PTHREAD_ONCE_INIT;

static void fit_curves(void)
{
	double samples[CURVE_SAMPLES];

	for (int i = 0; i < CURVE_SAMPLES; i++)
		samples[i] = 32768 * exp(10.0 * i / (CURVE_SAMPLES - 1) - 10);
	fixed_fit_curve(&exp_curve, samples, false);
	for (int i = 0; i < CURVE_SAMPLES; i++)
		samples[i] = 32768 / (1 + (double)i / (CURVE_SAMPLES - 1));
	fixed_fit_curve(&inverse_curve, samples, false);
}

static int64_t exp_16_bit(const struct softmax *s, size_t i)
{
	struct multiplier m =
		fixed_multiplier((double)s->x.scale * s->params->beta / (10.0 / 65535));

	return fixed_follow_curve(&exp_curve, fixed_rescale(below_top(s, i), m) + INT16_MAX);
}

static void softmax_16_bit(const struct softmax *s)
{
	int64_t sum = 0, inverse;
	int magnitude;

	for (size_t i = s->start; i < s->end; i += s->step)
		sum += exp_16_bit(s, i);
	magnitude = 63 - __builtin_clzll(sum);
	inverse = fixed_follow_curve(&inverse_curve,
				     fixed_shift(sum, 16 - magnitude, 32) - 3 * 32768);
	for (size_t i = s->start; i < s->end; i += s->step)
		ref_set_int(&s->y, i, fixed_shift(exp_16_bit(s, i) * inverse, -magnitude, 16));
}

/* The integer kernels have one output encoding each, which models state to a thousandth. */
static bool has_encoding(const struct tensor *y, float scale, int64_t zero)
{
	return y->quantized && fabsf(y->scale - scale) <= scale / 1000 && y->zero == zero;
}

enum nna_status ref_softmax(const struct job *job)
{
	const struct nna_softmax_params *p = &job->params->softmax;
	struct softmax s = { .params = p, .x = ref_input(job, 0), .y = ref_output(job, 0) };
	struct lanes lanes = lanes_along(&s.x, p->axis, p->axis);
	void (*kernel)(const struct softmax *s) = softmax_real;

	if (is_8_bit(&s.x) && is_8_bit(&s.y) &&
	    (p->log ? has_encoding(&s.y, 0x1p-4f, s.y.high) : has_encoding(&s.y, 0x1p-8f, s.y.low)))
		kernel = softmax_8_bit;
	if (!p->log && s.y.type == NNA_I16) {
		if (is_8_bit(&s.x) && has_encoding(&s.y, 0x1p-16f, s.y.low))
			kernel = softmax_8_bit;
		if (s.x.type == NNA_I16 && has_encoding(&s.y, 0x1p-15f, 0)) {
			kernel = softmax_16_bit;
			pthread_once(&curves_fitted, fit_curves);
		}
	}
	s.step = lanes.step;
	for (size_t lane = 0; lane < lanes.count; lane++) {
		s.top = s.start = lane_index(&lanes, lane, 0);
		s.end = lane_index(&lanes, lane, lanes.length);
		for (size_t i = s.start; i < s.end; i += s.step)
			if (is_greater(&s.x, i, s.top))
				s.top = i;
		kernel(&s);
	}
	return NNA_OK;
}
