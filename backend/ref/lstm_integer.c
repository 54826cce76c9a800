// SPDX-License-Identifier: MIT
/* A step of LiteRT's integer LSTM: int8 in and out, and gates in 16 bits, from Q3 to Q0. */
#include "backend/ref/fixed.h"
#include "backend/ref/recurrent.h"

/* The cell state's scale is a power of two. */
static int cell_exponent(const struct lstm *l)
{
	return (int)lroundf(log2f(l->c.scale));
}

static int64_t rescaled_row(const struct tensor *w, size_t i, const struct tensor *v, size_t start,
			    int64_t bias, double scale)
{
	return fixed_rescale((int64_t)matrix_row(w, i, v, start).whole + bias,
			     fixed_multiplier(scale));
}

/* The mean and the normalized values have 10 fraction bits. */
static void normalize(const struct gate *g)
{
	int64_t count = g->norm.shape[0], sum = 0, squares = 0, mean, variance;
	struct multiplier to_q3 = fixed_multiplier(g->norm.scale), inverse;
	const int16_t *value = g->value.data;

	for (size_t i = 0; i < g->value.count; i++) {
		sum += value[i];
		squares += (int64_t)value[i] * value[i];
	}
	mean = sum * 1024 / count;
	variance = (squares * ((1 << 20) / count) - mean * mean) / (1 << 20);
	if (variance < 1)
		variance = MAX(to_int(10000 * g->norm.scale), 1);
	inverse = fixed_inverse_sqrt(fixed_saturate(variance, 32));
	to_q3.shift += 12;
	for (int64_t i = 0; i < count; i++) {
		int64_t scaled =
			fixed_rescale(1024ll * value[i] - mean, inverse) * get_int(&g->norm, i) +
			get_int(&g->bias, i);

		ref_set_int(&g->value, i, fixed_rescale(fixed_shift(scaled, -10, 32), to_q3));
	}
}

static const int16_t *compute_gate(const struct lstm *l, enum nna_gate which, size_t start)
{
	const struct gate *g = &l->gates[which];
	float scale = g->norm.shape ? l->params->gate_scale[which] : 0x1p-12f;
	int16_t *value = g->value.data;

	if (!g->w.shape)
		return NULL;
	for (size_t i = 0; i < l->c.count; i++) {
		int64_t bias = g->norm.shape ? 0 : get_int(&g->bias, i);

		ref_set_int(&g->value, i,
			    rescaled_row(&g->w, i, &l->x, start, bias,
					 g->w.scale * l->x.scale / scale));
		ref_set_int(&g->value, i,
			    value[i] + rescaled_row(&g->r, i, &l->h, 0, 0,
						    g->r.scale * l->h.scale / scale));
		if (g->peephole.shape) {
			struct multiplier m = fixed_multiplier(
				ldexpf(g->peephole.scale, cell_exponent(l)) / scale);
			int64_t product = get_int(&g->peephole, i) * get_int(&l->c, i);

			ref_set_int(&g->value, i, (int64_t)value[i] + fixed_rescale(product, m));
		}
	}
	if (g->norm.shape)
		normalize(g);
	for (size_t i = 0; i < l->c.count; i++)
		ref_set_int(&g->value, i,
			    (which == NNA_GATE_CELL ? fixed_tanh : fixed_sigmoid)(value[i], 3, 16));
	return value;
}

/* Of the stored integer, as LiteRT does it: a zero point is not allowed for. */
static int64_t clip(int64_t x, float limit, const struct tensor *t)
{
	int64_t steps = MIN(to_int(limit / t->scale), t->high);

	return steps ? CLAMP(x, -steps, steps) : x;
}

void ref_lstm_step_integer(const struct lstm *l, size_t start)
{
	const struct nna_lstm_params *p = l->params;
	const int16_t *input = compute_gate(l, NNA_GATE_INPUT, start);
	const int16_t *forget = compute_gate(l, NNA_GATE_FORGET, start);
	const int16_t *cell = compute_gate(l, NNA_GATE_CELL, start), *output, *c = l->c.data;
	struct tensor hidden = l->projection.shape ? l->hidden : l->h;
	struct multiplier to_hidden = fixed_multiplier(0x1p-30f / p->hidden_scale);
	int exponent = cell_exponent(l);

	/* Before a projection LiteRT turns the zero point round, which shows only in saturation. */
	hidden.zero = l->projection.shape ? -p->hidden_zero_point : p->hidden_zero_point;
	for (size_t i = 0; i < l->c.count; i++) {
		int64_t kept = forget ? forget[i] : INT16_MAX - input[i];
		int64_t added = input ? input[i] : INT16_MAX - forget[i];
		int64_t sum = (int64_t)fixed_shift(kept * c[i], -15, 16) +
			      fixed_shift(added * cell[i], -30 - exponent, 16);

		ref_set_int(&l->c, i, clip(sum, p->cell_clip, &l->c));
	}
	output = compute_gate(l, NNA_GATE_OUTPUT, start);
	for (size_t i = 0; i < l->c.count; i++) {
		int64_t product = (int64_t)output[i] * fixed_tanh(c[i], 15 + exponent, 16);

		ref_set_steps(&hidden, i, fixed_rescale(product, to_hidden));
	}
	for (size_t i = 0; l->projection.shape && i < l->h.count; i++) {
		int64_t steps = rescaled_row(&l->projection, i, &hidden, 0,
					     get_int(&l->projection_bias, i),
					     l->projection.scale * p->hidden_scale / l->h.scale);

		ref_set_int(&l->h, i, clip(steps + l->h.zero, p->projection_clip, &l->h));
	}
}
