// SPDX-License-Identifier: MIT
/* The LSTM and the GRU, one batch row after the other. */
#include "backend/ref/recurrent.h"

/* The steps that a batch row takes, as flat indices into [T, B]. */
struct sequence {
	size_t steps, batch, row, length;
	bool reverse;
};

static enum nna_status start_sequence(struct sequence *s, const struct tensor *x,
				      const struct tensor *lengths, size_t row, bool reverse)
{
	int64_t length = lengths->shape ? get_int(lengths, row) : x->shape[0];

	if (length < 0 || length > x->shape[0])
		return nna_fail(NNA_INVALID, "a sequence's length is outside 0 to %d", x->shape[0]);
	*s = (struct sequence){ x->shape[0], x->shape[1], row, length, reverse };
	return NNA_OK;
}

static size_t step_index(const struct sequence *s, size_t n)
{
	return (s->reverse && n < s->length ? s->length - 1 - n : n) * s->batch + s->row;
}

/* Integer state and outputs pass as they are stored, whatever scales they state. */
static void pass(const struct tensor *to, size_t i, const struct tensor *from, size_t j,
		 size_t count)
{
	for (size_t n = 0; to->shape && n < count; n++) {
		if (is_float(to) || is_float(from))
			ref_set_real(to, i + n, get_real(from, j + n));
		else
			ref_set_int(to, i + n, get_int(from, j + n));
	}
}

static void write_step(const struct tensor *y, const struct sequence *s, size_t n,
		       const struct tensor *h)
{
	size_t start = step_index(s, n) * h->count;

	if (n < s->length)
		pass(y, start, h, 0, h->count);
	else
		for (size_t i = 0; i < h->count; i++)
			ref_set_real(y, start + i, 0);
}

/* Four bytes an element, whatever the type. */
static struct tensor take_array(char **scratch, enum nna_type type, size_t count)
{
	struct tensor t = ref_array(type, *scratch, count);

	*scratch += count * sizeof(float);
	return t;
}

static float clip(float x, float limit)
{
	return limit > 0 && fabsf(x) > limit ? copysignf(limit, x) : x;
}

static float row_value(const struct tensor *w, size_t i, const struct tensor *v, size_t start)
{
	return (float)ref_sum_value(matrix_row(w, i, v, start), v, w, i);
}

/* y += w times the vector at @start of @v */
static void add_product(const struct lstm *l, const struct tensor *y, const struct tensor *w,
			const struct tensor *v, size_t start)
{
	struct tensor factor = ref_dynamic_row((struct row){ v, start, 1 }, last_dim(w),
					       l->params->dynamic, l->bytes);

	for (size_t i = 0; i < y->count; i++)
		((float *)y->data)[i] += row_value(w, i, &factor, start);
}

static void normalize(const struct gate *g)
{
	float *value = g->value.data;
	double mean = 0, variance = 0, count = (double)g->value.count;

	for (size_t i = 0; i < g->value.count; i++)
		mean += value[i] / count;
	for (size_t i = 0; i < g->value.count; i++)
		variance += (value[i] - mean) * (value[i] - mean) / count;
	for (size_t i = 0; i < g->value.count; i++)
		value[i] =
			(float)((value[i] - mean) / sqrt(variance + 1e-8)) * get_real(&g->norm, i) +
			get_real(&g->bias, i);
}

static const float *compute_gate(const struct lstm *l, enum nna_gate which, size_t start)
{
	const struct nna_lstm_params *p = l->params;
	const struct gate *g = &l->gates[which];
	float *value = g->value.data;

	if (!g->w.shape)
		return NULL;
	for (size_t i = 0; i < l->c.count; i++)
		value[i] = g->norm.shape ? 0 : get_real(&g->bias, i);
	add_product(l, &g->value, &g->w, &l->x, start);
	add_product(l, &g->value, &g->r, &l->h, 0);
	for (size_t i = 0; g->peephole.shape && i < l->c.count; i++)
		value[i] += get_real(&g->peephole, i) * get_real(&l->c, i);
	if (g->norm.shape)
		normalize(g);
	for (size_t i = 0; i < l->c.count; i++)
		value[i] = ref_activate(which == NNA_GATE_CELL ? &p->cell_activation :
								 &p->gate_activation,
					clip(value[i], p->gate_clip));
	return value;
}

static void lstm_step(const struct lstm *l, size_t start)
{
	const struct nna_lstm_params *p = l->params;
	const float *input = compute_gate(l, NNA_GATE_INPUT, start);
	const float *forget = compute_gate(l, NNA_GATE_FORGET, start);
	const float *cell = compute_gate(l, NNA_GATE_CELL, start), *output;
	float *h = l->h.data, *c = l->c.data, *hidden = l->projection.shape ? l->hidden.data : h;

	for (size_t i = 0; i < l->c.count; i++)
		c[i] = clip((forget ? forget[i] : 1 - input[i]) * c[i] +
				    (input ? input[i] : 1 - forget[i]) * cell[i],
			    p->cell_clip);
	output = compute_gate(l, NNA_GATE_OUTPUT, start);
	for (size_t i = 0; i < l->c.count; i++)
		hidden[i] = output[i] * ref_activate(&p->output_activation, c[i]);
	if (!l->projection.shape)
		return;
	for (size_t i = 0; i < l->h.count; i++)
		h[i] = get_real(&l->projection_bias, i);
	add_product(l, &l->h, &l->projection, &l->hidden, 0);
	for (size_t i = 0; i < l->h.count; i++)
		h[i] = clip(h[i], p->projection_clip);
}

/* The gates, c, hidden and h, then bytes for the longest of the vectors that meet weights. */
uint64_t ref_lstm_scratch(const struct job *job)
{
	uint64_t cells = ref_input(job, NNA_LSTM_C).shape[1];
	uint64_t outputs = ref_input(job, NNA_LSTM_H).shape[1];
	uint64_t inputs = job->params->lstm.dynamic ? ref_input(job, NNA_LSTM_X).count : 0;

	return ((NNA_GATE_COUNT + 2) * cells + outputs) * sizeof(float) + inputs + cells + outputs;
}

/* A row of @state to work on: in float, or for the integer form in its own encoding. */
static struct tensor take_state(char **scratch, const struct tensor *state, bool integer)
{
	struct tensor t = take_array(scratch, integer ? state->type : NNA_F32, last_dim(state));

	if (integer) {
		t.scale = state->scale;
		t.zero = state->zero;
	}
	return t;
}

enum nna_status ref_lstm(const struct job *job)
{
	struct tensor h = ref_input(job, NNA_LSTM_H), c = ref_input(job, NNA_LSTM_C);
	struct tensor lengths = ref_input(job, NNA_LSTM_LENGTHS), y = ref_output(job, 0);
	struct tensor last_h = ref_output(job, 1), last_c = ref_output(job, 2);
	struct lstm l = { .params = &job->params->lstm,
			  .x = ref_input(job, NNA_LSTM_X),
			  .projection = ref_input(job, NNA_LSTM_PROJECTION),
			  .projection_bias = ref_input(job, NNA_LSTM_PROJECTION_BIAS) };
	bool integer = l.x.type == NNA_I8;
	char *scratch = job->scratch;
	struct sequence s;

	for (int g = 0; g < NNA_GATE_COUNT; g++)
		l.gates[g] = (struct gate){
			ref_input(job, NNA_LSTM_W + g),
			ref_input(job, NNA_LSTM_R + g),
			ref_input(job, NNA_LSTM_BIAS + g),
			ref_input(job, NNA_LSTM_PEEPHOLE + g),
			ref_input(job, NNA_LSTM_NORM + g),
			take_array(&scratch, integer ? NNA_I16 : NNA_F32, last_dim(&c)),
		};
	l.h = take_state(&scratch, &h, integer);
	l.c = take_state(&scratch, &c, integer);
	l.hidden = take_array(&scratch, l.h.type, l.c.count);
	l.bytes = (int8_t *)scratch;

	for (size_t row = 0; row < (size_t)h.shape[0]; row++) {
		if (start_sequence(&s, &l.x, &lengths, row, l.params->reverse))
			return NNA_INVALID;
		pass(&l.h, 0, &h, row * l.h.count, l.h.count);
		pass(&l.c, 0, &c, row * l.c.count, l.c.count);
		for (size_t n = 0; n < s.steps; n++) {
			if (n < s.length)
				(integer ? ref_lstm_step_integer :
					   lstm_step)(&l, step_index(&s, n) * last_dim(&l.x));
			write_step(&y, &s, n, &l.h);
		}
		pass(&last_h, row * l.h.count, &l.h, 0, l.h.count);
		pass(&last_c, row * l.c.count, &l.c, 0, l.c.count);
	}
	return NNA_OK;
}

struct gru {
	const struct nna_gru_params *params;
	struct tensor x, w, r, w_bias, r_bias;
	struct tensor h, update, reset, candidate;
};

static float from_input(const struct gru *g, size_t row, size_t start)
{
	return row_value(&g->w, row, &g->x, start) + get_real(&g->w_bias, row);
}

static float from_state(const struct gru *g, size_t row, const struct tensor *state)
{
	return row_value(&g->r, row, state, 0) + get_real(&g->r_bias, row);
}

static float gru_gate(const struct gru *g, size_t row, size_t start)
{
	return ref_activate(&g->params->gate_activation,
			    clip(from_input(g, row, start) + from_state(g, row, &g->h),
				 g->params->gate_clip));
}

static void gru_step(const struct gru *g, size_t start)
{
	const struct nna_gru_params *p = g->params;
	float *h = g->h.data, *update = g->update.data, *reset = g->reset.data;
	float *candidate = g->candidate.data;
	size_t cells = g->h.count;

	for (size_t i = 0; i < cells; i++) {
		update[i] = gru_gate(g, i, start);
		reset[i] = gru_gate(g, cells + i, start) * (p->linear_before_reset ? 1 : h[i]);
	}
	for (size_t i = 0, row = 2 * cells; i < cells; i++, row++) {
		float past = p->linear_before_reset ? reset[i] * from_state(g, row, &g->h) :
						      from_state(g, row, &g->reset);

		candidate[i] = ref_activate(&p->hidden_activation,
					    clip(from_input(g, row, start) + past, p->gate_clip));
	}
	for (size_t i = 0; i < cells; i++)
		h[i] = (1 - update[i]) * candidate[i] + update[i] * h[i];
}

uint64_t ref_gru_scratch(const struct job *job)
{
	return 4ull * ref_input(job, NNA_GRU_H).shape[1] * sizeof(float);
}

enum nna_status ref_gru(const struct job *job)
{
	struct tensor h = ref_input(job, NNA_GRU_H), lengths = ref_input(job, NNA_GRU_LENGTHS);
	struct tensor y = ref_output(job, 0), last_h = ref_output(job, 1);
	struct gru g = { .params = &job->params->gru,
			 .x = ref_input(job, NNA_GRU_X),
			 .w = ref_input(job, NNA_GRU_W),
			 .r = ref_input(job, NNA_GRU_R),
			 .w_bias = ref_input(job, NNA_GRU_W_BIAS),
			 .r_bias = ref_input(job, NNA_GRU_R_BIAS) };
	size_t cells = last_dim(&h);
	char *scratch = job->scratch;
	struct sequence s;

	g.h = take_array(&scratch, NNA_F32, cells);
	g.update = take_array(&scratch, NNA_F32, cells);
	g.reset = take_array(&scratch, NNA_F32, cells);
	g.candidate = take_array(&scratch, NNA_F32, cells);
	for (size_t row = 0; row < (size_t)h.shape[0]; row++) {
		if (start_sequence(&s, &g.x, &lengths, row, g.params->reverse))
			return NNA_INVALID;
		pass(&g.h, 0, &h, row * cells, cells);
		for (size_t n = 0; n < s.steps; n++) {
			if (n < s.length)
				gru_step(&g, step_index(&s, n) * last_dim(&g.x));
			write_step(&y, &s, n, &g.h);
		}
		pass(&last_h, row * cells, &g.h, 0, cells);
	}
	return NNA_OK;
}
