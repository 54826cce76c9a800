// SPDX-License-Identifier: MIT
/*
 * The LSTM and the GRU. The input's share of every gate, for all of time, is one fully connected
 * layer. What remains is a step that goes through time with the state's share.
 */
#include "backend/cpu/ops/product.h"

/* The sequential step's inputs. Gates lie side by side, and absent ones take no room. */
enum {
	STATE,
	WEIGHTS, /* an LSTM's gates, or a GRU's update and reset */
	BIAS,
	SECOND_WEIGHTS, /* an LSTM's projection, or a GRU's hidden gate */
	SECOND_BIAS,
	FROM_INPUT,
	CELL,
	PEEPHOLES, /* one per gate */
	INPUTS = PEEPHOLES + NNA_GATE_COUNT,
};

/* What the rewrite tells the step. */
struct recurrence {
	bool gru;
	struct integer_lstm lstm; /* its offsets serve the float form too; SIZE_MAX for no gate */
	struct product products[2];
};

struct walker {
	const struct cpu_step *step;
	const struct cpu_task *task;
	const struct recurrence *r;
	size_t cells;
	float *h, *c, *gates, *spare[2];
};

static size_t array_bytes(const struct cpu_step *step)
{
	return roundup(MAX(cpu_channels(step->in[FROM_INPUT]), cpu_channels(step->in[STATE])) *
			       sizeof(float),
		       CACHE_LINE);
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	struct recurrence *r = step->priv;

	step->cycles = 0;
	for (int i = 0; i < 2; i++) {
		const struct cpu_tensor *w = step->in[WEIGHTS + 2 * i];

		if (!w)
			continue;
		r->products[i] = product_layout(b, step, w->desc.shape[0], 1, cpu_channels(w));
		step->weight_bytes += product_bytes(&r->products[i]);
		step->cycles += product_cycles(b->isa, &r->products[i], 1) *
				(double)cpu_pixels(step->out[0]);
	}
	step->window = (struct cpu_window){ .count = step->in[STATE]->desc.shape[0],
					    .granule = 1,
					    .columns = 1 };
	step->scratch_bytes = 5 * array_bytes(step);
	return NNA_OK;
}

static enum nna_status pack(const struct cpu_isa *isa, struct cpu_step *step)
{
	const struct recurrence *r = step->priv;
	enum nna_status status = NNA_OK;

	for (int i = 0; i < 2 && !status && step->in[WEIGHTS + 2 * i]; i++) {
		struct cpu_tensor **w = &step->in[WEIGHTS + 2 * i];
		struct product_source source = product_rows(&r->products[i], step, w[0], w[1], 0);

		status = product_pack_all(isa, &r->products[i], &source,
					  step->weights + i * product_bytes(&r->products[0]));
		w[0] = w[1] = NULL;
	}
	return status;
}

static void multiply(const struct walker *w, int which, void *to, const void *from,
		     const float *addend, float clip)
{
	const struct product *p = &w->r->products[which];
	struct gemm g = {
		.rows = product_plain_rows(p, from, 1, 0),
		.out = to,
		.addend = (const char *)addend,
		.min = clip > 0 ? -clip : -INFINITY,
		.max = clip > 0 ? clip : INFINITY,
		.raw = true,
	};

	product_run(w->task->isa, p, w->step->weights + which * product_bytes(&w->r->products[0]),
		    0, p->panels, &g, NULL);
}

/* @to = @a with @b, held within @clip if that is above 0. @to may be either. */
static float *combine(const struct walker *w, enum nna_binary_kind kind, float *to, const float *a,
		      const float *b, float clip)
{
	w->task->isa->map->binary[kind](to, (struct operand){ a, false },
					(struct operand){ b, false }, w->cells,
					clip > 0 ? -clip : -INFINITY, clip > 0 ? clip : INFINITY);
	return to;
}

static float *activate(const struct walker *w, const struct nna_unary_params *p, float *to,
		       const float *from)
{
	w->task->isa->map->unary[p->kind](to, from, w->cells, p->alpha, p->beta);
	return to;
}

static float *one_less(const struct walker *w, float *to, const float *gate)
{
	for (size_t i = 0; i < w->cells; i++)
		to[i] = 1 - gate[i];
	return to;
}

static const float *lstm_gate(const struct walker *w, enum nna_gate which)
{
	const struct nna_lstm_params *p = &w->step->params.lstm;
	const struct cpu_tensor *peephole = w->step->in[PEEPHOLES + which];
	float *gate;

	if (w->r->lstm.offsets[which] == SIZE_MAX)
		return NULL;
	gate = w->gates + w->r->lstm.offsets[which];
	if (peephole)
		combine(w, NNA_BINARY_ADD, gate, gate,
			combine(w, NNA_BINARY_MUL, w->spare[0], w->c,
				(const float *)cpu_data(w->task, peephole), 0),
			0);
	if (p->gate_clip > 0)
		activate(w,
			 &(struct nna_unary_params){ NNA_UNARY_CLAMP, -p->gate_clip, p->gate_clip },
			 gate, gate);
	return activate(w, which == NNA_GATE_CELL ? &p->cell_activation : &p->gate_activation, gate,
			gate);
}

static const float *as_factor(const struct walker *w, const float *x, size_t count)
{
	if (!w->step->params.lstm.dynamic)
		return x;
	cpu_round_dynamically(w->task->isa, w->spare[0], x, count, w->step->params.lstm.dynamic);
	return w->spare[0];
}

static void lstm_step(const struct walker *w, const float *from_input)
{
	const struct nna_lstm_params *p = &w->step->params.lstm;
	bool projects = w->r->products[1].channels;
	float *added = w->spare[0], *hidden = projects ? w->spare[1] : w->h;
	const float *input, *forget, *cell, *output;

	multiply(w, 0, w->gates, as_factor(w, w->h, cpu_channels(w->step->in[STATE])), from_input,
		 0);
	input = lstm_gate(w, NNA_GATE_INPUT);
	forget = lstm_gate(w, NNA_GATE_FORGET);
	cell = lstm_gate(w, NNA_GATE_CELL);
	combine(w, NNA_BINARY_MUL, w->c, w->c, forget ? forget : one_less(w, added, input), 0);
	combine(w, NNA_BINARY_MUL, added, cell, input ? input : one_less(w, added, forget), 0);
	combine(w, NNA_BINARY_ADD, w->c, w->c, added, p->cell_clip);
	output = lstm_gate(w, NNA_GATE_OUTPUT);
	combine(w, NNA_BINARY_MUL, hidden, output, activate(w, &p->output_activation, hidden, w->c),
		0);
	if (projects)
		multiply(w, 1, w->h, as_factor(w, hidden, w->cells), NULL, p->projection_clip);
}

static void gru_step(const struct walker *w, const float *from_input)
{
	const struct nna_gru_params *p = &w->step->params.gru;
	float *update = w->gates, *reset = w->gates + w->cells, *candidate = w->spare[0];

	multiply(w, 0, w->gates, w->h, from_input, p->gate_clip);
	activate(w, &p->gate_activation, update, update);
	activate(w, &p->gate_activation, reset, reset);
	if (p->linear_before_reset) {
		multiply(w, 1, candidate, w->h, NULL, 0);
		combine(w, NNA_BINARY_MUL, candidate, candidate, reset, 0);
	} else {
		multiply(w, 1, candidate, combine(w, NNA_BINARY_MUL, reset, reset, w->h, 0), NULL,
			 0);
	}
	combine(w, NNA_BINARY_ADD, candidate, candidate, from_input + 2 * w->cells, p->gate_clip);
	activate(w, &p->hidden_activation, candidate, candidate);
	combine(w, NNA_BINARY_MUL, candidate, candidate, one_less(w, reset, update), 0);
	combine(w, NNA_BINARY_ADD, w->h, combine(w, NNA_BINARY_MUL, w->h, w->h, update, 0),
		candidate, 0);
}

static void integer_step(const struct walker *w, const int32_t *from_input)
{
	struct integer_lstm l = w->r->lstm;

	multiply(w, 0, w->gates, w->h, NULL, 0);
	l.x_sums = from_input;
	l.h_sums = (const int32_t *)w->gates;
	l.c = (int32_t *)w->c;
	l.h = (char *)w->h;
	w->task->isa->integer_lstm_step(&l);
}

/* The integer cell state is worked on in 32 bits. */
static void move_cells(const struct walker *w, const struct cpu_tensor *t, size_t row, bool out)
{
	char *stored = cpu_pixel(w->task, t, row);

	if (cpu_is_f32(t))
		memcpy(out ? stored : (char *)w->c, out ? (char *)w->c : stored,
		       cpu_pixel_bytes(t));
	for (size_t i = 0; !cpu_is_f32(t) && i < w->cells; i++) {
		if (out)
			((int16_t *)stored)[i] = (int16_t)((const int32_t *)w->c)[i];
		else
			((int32_t *)w->c)[i] = ((const int16_t *)stored)[i];
	}
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *h = step->in[STATE], *c = step->in[CELL], *y = step->out[0];
	size_t steps = y->desc.shape[0], batch = h->desc.shape[0],
	       size = array_bytes(step) / sizeof(float);
	float *arrays = (float *)task->scratch;
	struct walker w = {
		step,	task,	       step->priv,	  cpu_channels(c ? c : h),
		arrays, arrays + size, arrays + 2 * size, { arrays + 3 * size, arrays + 4 * size }
	};
	bool reverse = w.r->gru ? step->params.gru.reverse : step->params.lstm.reverse;

	for (size_t row = task->begin; row < task->end; row++) {
		memcpy(w.h, cpu_pixel(task, h, row), cpu_pixel_bytes(h));
		if (c)
			move_cells(&w, c, row, false);
		for (size_t n = 0; n < steps; n++) {
			size_t at = (reverse ? steps - 1 - n : n) * batch + row;
			const void *from_input = cpu_pixel(task, step->in[FROM_INPUT], at);

			if (!cpu_is_f32(h))
				integer_step(&w, from_input);
			else
				(w.r->gru ? gru_step : lstm_step)(&w, from_input);
			memcpy(cpu_pixel(task, y, at), w.h, cpu_pixel_bytes(h));
		}
		if (step->output_count > 1)
			memcpy(cpu_pixel(task, step->out[1], row), w.h, cpu_pixel_bytes(h));
		if (step->output_count > 2)
			move_cells(&w, step->out[2], row, true);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_recur = {
	.name = "recurrent",
	.flags = CPU_EXACT | CPU_TAKES_PITCH,
	.create = create,
	.pack = pack,
	.run = run,
};

/* The gates' constants from input @first on, one below the other. Absent ones read as zeros. */
static struct cpu_tensor *stack_gates(struct cpu_build *b, const struct cpu_step *step,
				      const struct recurrence *r, uint32_t first, bool integer)
{
	int32_t cells = (int32_t)r->lstm.cells, rows = cells * (NNA_GATE_COUNT - r->lstm.coupled);
	struct cpu_tensor *all = NULL;
	char *data = NULL;

	for (uint32_t gate = 0; gate < NNA_GATE_COUNT; gate++) {
		struct cpu_tensor *t = cpu_input(step, first + gate);

		if (!t || r->lstm.offsets[gate] == SIZE_MAX)
			continue;
		t = integer ? t : cpu_to_f32(b, t);
		if (!all) {
			all = cpu_new_shaped(b, t, t->desc.rank,
					     (int32_t[]){ rows, t->desc.shape[1] });
			data = cpu_make_constant(b, all);
		}
		if (!b->status)
			memcpy(data + r->lstm.offsets[gate] * (nna_desc_bytes(&t->desc) / cells),
			       t->data, nna_desc_bytes(&t->desc));
	}
	return all;
}

static bool fits(struct multiplier *m, float value)
{
	*m = fixed_multiplier(value);
	return m->shift <= MOST_LSTM_SHIFT;
}

/* The form that converters write: no peepholes, norms or projection, and symmetric weights. */
static bool plan_integer(const struct cpu_step *step, struct integer_lstm *l)
{
	const struct nna_lstm_params *p = &step->params.lstm;
	const struct cpu_tensor *x = step->in[NNA_LSTM_X], *h = step->in[NNA_LSTM_H];
	const struct cpu_tensor *c = step->in[NNA_LSTM_C];
	float clip;

	for (uint32_t i = NNA_LSTM_PEEPHOLE; i < step->input_count; i++)
		if (step->in[i])
			return false;
	if (!cpu_is_q8(x) || !cpu_is_q8(h) || c->desc.type != NNA_I16 || !c->desc.quant.count ||
	    l->offsets[NNA_GATE_FORGET] == SIZE_MAX || cpu_channels(x) >= 1 << 15 ||
	    l->cells >= 1 << 15)
		return false;
	for (uint32_t i = 0; i < step->output_count; i++)
		if (step->out[i]->desc.type != (i < 2 ? h : c)->desc.type ||
		    !step->out[i]->desc.quant.count)
			return false;
	for (uint32_t gate = l->coupled; gate < NNA_GATE_COUNT; gate++) {
		const struct cpu_tensor *w = step->in[NNA_LSTM_W + gate],
					*r = step->in[NNA_LSTM_R + gate];
		const struct cpu_tensor *bias = cpu_input(step, NNA_LSTM_BIAS + gate);

		if (!cpu_is_q8(w) || !cpu_is_q8(r) || w->desc.type != NNA_I8 ||
		    r->desc.type != NNA_I8 || w->desc.quant.zero_point[0] ||
		    r->desc.quant.zero_point[0] || (bias && bias->desc.type != NNA_I32) ||
		    !fits(&l->x_scales[gate],
			  quant_scale(&w->desc, 0) * quant_scale(&x->desc, 0) / 0x1p-12f) ||
		    !fits(&l->h_scales[gate],
			  quant_scale(&r->desc, 0) * quant_scale(&h->desc, 0) / 0x1p-12f))
			return false;
	}
	l->cell_bits = 15 + (int)lroundf(log2f(quant_scale(&c->desc, 0)));
	clip = fminf(p->cell_clip / quant_scale(&c->desc, 0), INT16_MAX);
	l->cell_high = clip >= 1 ? (int32_t)clip : INT16_MAX;
	l->cell_low = clip >= 1 ? -l->cell_high : INT16_MIN;
	l->hidden_zero = p->hidden_zero_point + 128;
	return l->cell_bits >= 0 && l->cell_bits <= MOST_CELL_BITS && l->hidden_zero >= 0 &&
	       l->hidden_zero <= UINT8_MAX && fits(&l->to_hidden, 0x1p-30f / p->hidden_scale);
}

/* Whether the inputs from @first on are constant, but for one that must be absent. */
static bool has_constant_weights(const struct cpu_step *step, uint32_t first, uint32_t lengths)
{
	for (uint32_t i = first; i < step->input_count; i++)
		if (step->in[i] && !step->in[i]->data)
			return false;
	return !cpu_input(step, lengths);
}

static bool is_all_f32(const struct cpu_step *step, uint32_t inputs)
{
	for (uint32_t i = 0; i < inputs + step->output_count; i++)
		if (!cpu_is_f32(i < inputs ? step->in[i] : step->out[i - inputs]))
			return false;
	return true;
}

static void emit_recurrence(struct cpu_build *b, const struct cpu_step *step,
			    const struct recurrence *r, struct cpu_tensor **in,
			    struct cpu_tensor *x, struct cpu_tensor *w, struct cpu_tensor *bias)
{
	struct nna_tensor_desc sums = { .type = cpu_is_f32(x) ? NNA_F32 : NNA_I32, .rank = 3 };
	struct cpu_step recur = *step;

	if (b->status)
		return;
	memcpy(sums.shape, x->desc.shape, sizeof(sums.shape));
	sums.shape[2] = w->desc.shape[0];
	in[FROM_INPUT] = cpu_op(b, NNA_OP_FULLY_CONNECTED, &(struct nna_params){ .conv.groups = 1 },
				cpu_new_tensor(b, &sums), x, w, bias);
	recur.op = CPU_OP_RECUR;
	recur.in = in;
	recur.input_count = INPUTS;
	recur.priv = cpu_alloc(b, struct recurrence, 1);
	if (recur.priv)
		memcpy(recur.priv, r, sizeof(*r));
	cpu_emit(b, &recur);
}

bool cpu_rewrite_lstm(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[NNA_LSTM_X];
	struct cpu_tensor *in[INPUTS] = {
		[STATE] = step->in[NNA_LSTM_H], [CELL] = step->in[NNA_LSTM_C]
	};
	struct recurrence r = { .lstm.cells = cpu_channels(in[CELL]) };
	bool integer = !cpu_is_float(x);
	size_t used = 0;

	for (uint32_t gate = 0; gate < NNA_GATE_COUNT; gate++) {
		if (cpu_input(step, NNA_LSTM_NORM + gate))
			return false;
		r.lstm.offsets[gate] = step->in[NNA_LSTM_W + gate] ? used++ * r.lstm.cells :
								     SIZE_MAX;
	}
	r.lstm.coupled = used < NNA_GATE_COUNT;
	if (!has_constant_weights(step, NNA_LSTM_W, NNA_LSTM_LENGTHS) ||
	    !(integer ? plan_integer(step, &r.lstm) : is_all_f32(step, NNA_LSTM_LENGTHS)))
		return false;

	in[WEIGHTS] = stack_gates(b, step, &r, NNA_LSTM_R, integer);
	in[SECOND_WEIGHTS] = cpu_to_f32(b, cpu_input(step, NNA_LSTM_PROJECTION));
	in[SECOND_BIAS] = cpu_to_f32(b, cpu_input(step, NNA_LSTM_PROJECTION_BIAS));
	for (uint32_t gate = 0; gate < NNA_GATE_COUNT; gate++)
		in[PEEPHOLES + gate] = cpu_to_f32(b, cpu_input(step, NNA_LSTM_PEEPHOLE + gate));
	if (step->params.lstm.dynamic)
		x = cpu_round_rows(b, x, cpu_pixels(x), step->params.lstm.dynamic);
	emit_recurrence(b, step, &r, in, x, stack_gates(b, step, &r, NNA_LSTM_W, integer),
			stack_gates(b, step, &r, NNA_LSTM_BIAS, integer));
	return true;
}

bool cpu_rewrite_gru(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *in[INPUTS] = { [STATE] = step->in[NNA_GRU_H] };
	int32_t cells = (int32_t)cpu_channels(in[STATE]);

	if (!has_constant_weights(step, NNA_GRU_W, NNA_GRU_LENGTHS) || !is_all_f32(step, NNA_GRU_W))
		return false;
	for (int i = 0; i < 2; i++) {
		struct cpu_tensor *t =
			cpu_to_f32(b, cpu_input(step, i ? NNA_GRU_R_BIAS : NNA_GRU_R));

		in[WEIGHTS + i] = t ? cpu_slice(b, t, 0, 0, 2 * cells) : NULL;
		in[SECOND_WEIGHTS + i] = t ? cpu_slice(b, t, 0, 2 * cells, cells) : NULL;
	}
	emit_recurrence(b, step, &(struct recurrence){ .gru = true }, in, step->in[NNA_GRU_X],
			cpu_to_f32(b, step->in[NNA_GRU_W]),
			cpu_to_f32(b, cpu_input(step, NNA_GRU_W_BIAS)));
	return true;
}
