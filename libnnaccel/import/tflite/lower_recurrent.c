// SPDX-License-Identifier: MIT
/* Recurrent operators. Each leaves its next state in place of the input that held it. */
#include <math.h>

#include "lowering.h"

/* A sequence RNN becomes layers for each step. */
#define MAX_RNN_STEPS 8192

/* An LSTM's weights are 17 inputs in a row. Those per gate are in the canonical order. */
enum lstm_weight {
	LSTM_W = 0,
	LSTM_R = 4,
	LSTM_PEEPHOLE = 8, /* none for the cell gate */
	LSTM_BIAS = 11,
	LSTM_PROJECTION = 15,
	LSTM_PROJECTION_BIAS = 16,
};

/* Where one direction's inputs start: the weights, h and c, and the layer norm's weights. */
struct lstm_places {
	uint32_t weights, state, norm;
	bool reverse;
};

/* Between [batch, time, ...] and [time, batch, ...], if the operator has the first. */
static uint32_t swap_time(struct lower *l, const struct tflite_operator *op, uint32_t x)
{
	tflite_ranked(l, x, 3, "input");
	return op->options.time_major ? x : lower_transpose(l, x, (const int32_t[]){ 1, 0, 2 });
}

static void set_state(struct lower *l, struct tflite_operator *op, uint32_t index, uint32_t next)
{
	struct nna_tensor_desc state = lower_desc(l, tflite_input(op, index));

	next = lower_reshape(l, next, state.rank, state.shape);
	if (!l->status)
		op->inputs[index] = next;
}

static void integer_lstm(struct lower *l, const struct tflite_operator *op,
			 struct nna_lstm_params *params)
{
	const struct nna_quant *hidden = &op->intermediates[NNA_GATE_COUNT].quant;

	if (op->intermediate_count != NNA_GATE_COUNT + 1 || !hidden->count) {
		lower_fail(l, NNA_UNSUPPORTED, "it is not the integer form with 16-bit gates");
		return;
	}
	for (int gate = 0; gate < NNA_GATE_COUNT; gate++)
		if (op->intermediates[gate].quant.count)
			params->gate_scale[gate] = op->intermediates[gate].quant.scale[0];
	params->hidden_scale = hidden->scale[0];
	params->hidden_zero_point = hidden->zero_point[0];
}

/* One direction over @x, which is [time, batch, features]. */
static uint32_t lstm_pass(struct lower *l, struct tflite_operator *op, uint32_t x,
			  struct lstm_places at)
{
	uint32_t in[NNA_LSTM_INPUTS], values[3];
	struct nna_tensor_desc out[3], sequence = lower_desc(l, x);
	struct nna_layer_desc layer = {
		.op = NNA_OP_LSTM,
		.input_count = NNA_LSTM_INPUTS,
		.inputs = in,
		.output_count = 3,
		.outputs = out,
	};
	struct nna_lstm_params *params = &layer.params.lstm;

	if (op->options.basic_kernel || op->options.diagonal_recurrence)
		return lower_fail(l, NNA_UNSUPPORTED, "it is the basic or the diagonal form");
	in[NNA_LSTM_X] = x;
	in[NNA_LSTM_H] = lower_reshape_to(l, tflite_input(op, at.state), sequence.shape[1], -1);
	in[NNA_LSTM_C] = lower_reshape_to(l, tflite_input(op, at.state + 1), sequence.shape[1], -1);
	in[NNA_LSTM_LENGTHS] = NNA_NONE;
	for (uint32_t gate = 0, peephole = LSTM_PEEPHOLE; gate < NNA_GATE_COUNT; gate++) {
		in[NNA_LSTM_W + gate] = tflite_input(op, at.weights + LSTM_W + gate);
		in[NNA_LSTM_R + gate] = tflite_input(op, at.weights + LSTM_R + gate);
		in[NNA_LSTM_BIAS + gate] = tflite_input(op, at.weights + LSTM_BIAS + gate);
		in[NNA_LSTM_PEEPHOLE + gate] = gate == NNA_GATE_CELL ?
						       NNA_NONE :
						       tflite_input(op, at.weights + peephole++);
		in[NNA_LSTM_NORM + gate] = tflite_input(op, at.norm + gate);
	}
	in[NNA_LSTM_PROJECTION] = tflite_input(op, at.weights + LSTM_PROJECTION);
	in[NNA_LSTM_PROJECTION_BIAS] = tflite_input(op, at.weights + LSTM_PROJECTION_BIAS);
	for (int i = NNA_LSTM_W; i < NNA_LSTM_INPUTS; i++) {
		/* Old converters wrote an absent input as an empty tensor. */
		if (in[i] != NNA_NONE && !lower_desc(l, in[i]).shape[0])
			in[i] = NNA_NONE;
		if (in[i] != NNA_NONE)
			params->dynamic |=
				tflite_dynamic(l, x, &in[i], op->options.asymmetric_inputs);
	}

	params->cell_clip = op->options.cell_clip;
	params->projection_clip = op->options.projection_clip;
	params->reverse = at.reverse;
	if (sequence.quant.count) {
		integer_lstm(l, op, params);
	} else {
		params->cell_activation = tflite_activation(l, op->options.activation);
		params->output_activation = params->cell_activation;
	}
	out[0] = out[1] = lower_desc(l, in[NNA_LSTM_H]);
	out[2] = lower_desc(l, in[NNA_LSTM_C]);
	lower_layer(l, &layer, values);
	set_state(l, op, at.state, values[1]);
	set_state(l, op, at.state + 1, values[2]);
	return values[0];
}

/* With @kind set it runs over a sequence, and else one step. */
uint32_t tflite_lstm(struct lower *l, struct tflite_operator *op, int kind)
{
	const struct lstm_places at = { .weights = 1, .state = 18, .norm = 20 };
	uint32_t x = tflite_input(op, 0);

	if (kind)
		return swap_time(l, op, lstm_pass(l, op, swap_time(l, op, x), at));
	tflite_ranked(l, x, 2, "input");
	return lower_squeeze(l, lstm_pass(l, op, lower_unsqueeze(l, x, 1), at), 1);
}

uint32_t tflite_bidirectional_lstm(struct lower *l, struct tflite_operator *op,
				   int kind __maybe_unused)
{
	enum {
		AUXILIARY = 39,
		AUXILIARY_WEIGHTS,
		INPUTS = 48
	};
	const struct lstm_places forward = { .weights = 1, .state = 35, .norm = INPUTS };
	const struct lstm_places backward = { 18, 37, INPUTS, true };
	uint32_t x = swap_time(l, op, tflite_input(op, 0)), other = tflite_input(op, AUXILIARY),
		 y[2];

	for (uint32_t i = AUXILIARY_WEIGHTS; i < op->input_count; i++)
		if (op->inputs[i] != NNA_NONE && lower_desc(l, op->inputs[i]).shape[0])
			return lower_fail(l, NNA_UNSUPPORTED, "it has auxiliary weights");
	if (!tflite_has_outputs(l, op, op->options.merge_outputs ? 1 : 2))
		return NNA_NONE;
	/* In a stack of these, the auxiliary input is the backward output of the one before. */
	other = other != NNA_NONE && lower_desc(l, other).shape[0] ? swap_time(l, op, other) : x;
	y[0] = swap_time(l, op, lstm_pass(l, op, x, forward));
	y[1] = swap_time(l, op, lstm_pass(l, op, other, backward));
	if (op->options.merge_outputs)
		return lower_concat(l, y, 2, -1, NULL);
	op->outputs[1] = y[1];
	return y[0];
}

static uint32_t product(struct lower *l, const struct tflite_operator *op, uint32_t x, uint32_t w,
			uint32_t bias)
{
	struct nna_params params = { 0 };

	if (lower_desc(l, x).type != NNA_F32)
		return lower_fail(l, NNA_UNSUPPORTED, "its input is not float");
	params.conv.dynamic = tflite_dynamic(l, x, &w, op->options.asymmetric_inputs);
	return lower_op(l, NNA_OP_FULLY_CONNECTED, &params, NULL, x, w, bias);
}

static uint32_t activate(struct lower *l, const struct tflite_operator *op, uint32_t x)
{
	struct nna_unary_params f = tflite_activation(l, op->options.activation);

	return op->options.activation ? lower_unary(l, f.kind, f.alpha, f.beta, x, NULL) : x;
}

/* With @kind set it runs over a sequence, and else one step. */
uint32_t tflite_rnn(struct lower *l, struct tflite_operator *op, int kind)
{
	enum {
		X,
		W,
		R,
		BIAS,
		STATE
	};
	uint32_t x = tflite_input(op, X), h = tflite_input(op, STATE), *steps, y;
	int32_t count;

	x = kind ? swap_time(l, op, x) : lower_unsqueeze(l, x, 1);
	x = product(l, op, x, tflite_input(op, W), tflite_input(op, BIAS));
	count = lower_desc(l, x).shape[0];
	if (count > MAX_RNN_STEPS)
		return lower_fail(l, NNA_UNSUPPORTED, "it has more than %d steps", MAX_RNN_STEPS);
	steps = new_array(uint32_t, count);
	if (!steps)
		return lower_fail(l, NNA_NO_MEMORY, "out of memory");
	for (int32_t t = 0; t < count; t++) {
		h = product(l, op, h, tflite_input(op, R), NNA_NONE);
		h = activate(l, op,
			     lower_binary(l, NNA_BINARY_ADD, lower_slice(l, x, 0, t, 1), h, NULL));
		steps[t] = h;
	}
	y = lower_concat(l, steps, (uint32_t)count, 0, NULL);
	free(steps);
	set_state(l, op, STATE, h);
	return kind ? swap_time(l, op, y) : lower_squeeze(l, y, 1);
}

/* One float cannot hold a 31-bit multiplier, but the quotient of two can: a continued fraction. */
static void as_fraction(double ratio, float *numerator, float *denominator)
{
	int exponent;
	double rest = frexp(ratio, &exponent), top[2] = { 0, 1 }, bottom[2] = { 1, 0 };

	while (isfinite(rest) && floor(rest) * bottom[1] + bottom[0] < 0x1p24) {
		double whole = floor(rest), last_top = top[1], last_bottom = bottom[1];

		top[1] = whole * top[1] + top[0];
		bottom[1] = whole * bottom[1] + bottom[0];
		top[0] = last_top;
		bottom[0] = last_bottom;
		rest = rest > whole ? 1 / (rest - whole) : INFINITY;
	}
	*numerator = ldexpf((float)top[1], exponent);
	*denominator = (float)bottom[1];
}

/* Plain int32 sums of @a times @b, in the encoding @out. */
static uint32_t rescale_sums(struct lower *l, uint32_t sums, uint32_t a, uint32_t b,
			     const struct nna_tensor_desc *out)
{
	static const int32_t zero;
	struct nna_quant first = lower_desc(l, a).quant, second = lower_desc(l, b).quant;
	float scale[2];
	struct nna_tensor_desc from = { .type = NNA_I32, .quant = { 1, 0, &scale[0], &zero } };
	struct nna_tensor_desc to = *out;

	if (first.count != 1 || second.count != 1 || out->quant.count != 1 ||
	    !(out->quant.scale[0] > 0))
		return lower_fail(l, NNA_UNSUPPORTED, "its tensors do not have one scale each");
	as_fraction((double)first.scale[0] * second.scale[0] / out->quant.scale[0], &scale[0],
		    &scale[1]);
	to.quant.scale = &scale[1];
	return tflite_relabel(l, lower_convert(l, tflite_relabel(l, sums, &from), &to), out);
}

/* Each filter keeps its last results, weighs them over time, and adds to one output unit. */
uint32_t tflite_svdf(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	enum {
		X,
		FEATURE,
		TIME,
		BIAS,
		STATE
	};
	uint32_t x = tflite_input(op, X), feature = tflite_input(op, FEATURE), parts[2], history, y;
	uint32_t time = tflite_input(op, TIME), bias = tflite_input(op, BIAS);
	struct nna_tensor_desc state = lower_desc(l, tflite_input(op, STATE));
	int64_t batch = tflite_ranked(l, x, 2, "input").shape[0];
	int64_t memory = tflite_ranked(l, time, 2, "time weights").shape[1];
	bool integer = state.quant.count;
	const struct nna_tensor_desc sum = { .type = integer ? NNA_I32 : NNA_F32 };
	struct nna_params params = { 0 };

	if (integer && (state.quant.zero_point[0] || state.type != NNA_I16))
		return lower_fail(l, NNA_UNSUPPORTED, "its state is not symmetric int16");
	if (integer)
		y = rescale_sums(l, lower_op(l, NNA_OP_FULLY_CONNECTED, NULL, &sum, x, feature), x,
				 feature, &state);
	else
		y = product(l, op, x, feature, NNA_NONE);
	parts[0] = lower_reshape_to(l, tflite_input(op, STATE), batch, -1, memory);
	parts[0] = lower_slice(l, parts[0], 2, 1, memory - 1);
	parts[1] = lower_unsqueeze(l, y, 1u << 2);
	history = lower_concat(l, parts, 2, 2, NULL);
	set_state(l, op, STATE, history);

	tflite_dynamic(l, history, &time, false);
	y = integer ? lower_cast(l, time, NNA_I32) : lower_convert(l, time, &sum);
	y = lower_binary(l, NNA_BINARY_MUL, lower_cast(l, history, sum.type), y, NULL);
	y = lower_reshape_to(l, y, batch, -1, op->options.svdf_rank * memory);
	params.reduce.axes = 1u << 2;
	y = lower_op(l, NNA_OP_REDUCE, &params, NULL, y);
	if (bias != NNA_NONE)
		y = lower_binary(l, NNA_BINARY_ADD, y, bias, NULL);
	/* In the integer form, the output's range stands for the activation. */
	return integer ? rescale_sums(l, y, history, time, op->declared) : activate(l, op, y);
}
