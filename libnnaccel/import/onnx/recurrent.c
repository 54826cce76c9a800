// SPDX-License-Identifier: MIT
/* LSTM and GRU: a layer for each direction. */
#include <math.h>
#include <strings.h>

#include "operators.h"

enum input {
	X,
	W,
	R,
	BIAS,
	LENGTHS,
	INITIAL_H,
	INITIAL_C,
	PEEPHOLES
};

#define MAX_ACTIVATIONS 6

/* The attributes list the activations of all directions, and only the parameters that they take. */
struct activations {
	struct nna_unary_params list[MAX_ACTIVATIONS];
};

static struct activations read_activations(struct onnx *o)
{
	static const struct {
		const char *name;
		int parameters;
		struct nna_unary_params usual;
	} known[] = {
		{ "Relu", 0, { NNA_UNARY_CLAMP, 0, INFINITY } },
		{ "Tanh", 0, { NNA_UNARY_TANH, 0, 0 } },
		{ "Sigmoid", 0, { NNA_UNARY_SIGMOID, 0, 0 } },
		{ "Softplus", 0, { NNA_UNARY_SOFTPLUS, 0, 0 } },
		{ "LeakyRelu", 1, { NNA_UNARY_LEAKY_RELU, 0.01f, 0 } },
		{ "Elu", 1, { NNA_UNARY_ELU, 1, 1 } },
		{ "HardSigmoid", 2, { NNA_UNARY_HARD_SIGMOID, 0.2f, 0.5f } },
	};
	const struct onnx_attribute *names = onnx_attribute(o, "activations");
	uint32_t count = names ? MIN(onnx_count(names->proto.strings), MAX_ACTIVATIONS) : 0;
	float alpha[MAX_ACTIVATIONS], beta[MAX_ACTIVATIONS];
	int32_t alphas = onnx_floats(o, "activation_alpha", alpha, MAX_ACTIVATIONS), a = 0;
	int32_t betas = onnx_floats(o, "activation_beta", beta, MAX_ACTIVATIONS), b = 0;
	struct activations result = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		const char *name = onnx_string(o, onnx_item(names->proto.strings, i));
		size_t k = 0;

		while (k < ARRAY_SIZE(known) && strcasecmp(name, known[k].name) != 0)
			k++;
		if (!onnx_support(o, k < ARRAY_SIZE(known), "its activation is %s", name))
			break;
		result.list[i] = known[k].usual;
		if (known[k].parameters >= 1 && a < alphas)
			result.list[i].alpha = alpha[a++];
		if (known[k].parameters == 2 && b < betas)
			result.list[i].beta = beta[b++];
	}
	return result;
}

/* One direction of the node. */
struct pass {
	int32_t index;
	bool reverse, batch_first;
	int64_t cells;
	const struct nna_unary_params *activations;
};

/* This direction's @count blocks of rows from block @first, or NNA_NONE if the input is absent. */
static uint32_t rows_of(struct onnx *o, const struct pass *pass, enum input input, int first,
			int count)
{
	struct onnx_tensor *t = o->in[input];

	if (!t)
		return NNA_NONE;
	t = onnx_squeeze(o, onnx_slice(o, t, 0, pass->index, 1), 1);
	return onnx_value(o, onnx_slice(o, t, 0, first * pass->cells, count * pass->cells));
}

static uint32_t initial_state(struct onnx *o, const struct pass *pass, enum input input)
{
	int32_t axis = pass->batch_first;
	struct onnx_tensor *t = o->in[input], *x = o->in[X];

	if (t)
		t = onnx_squeeze(o, onnx_slice(o, t, axis, pass->index, 1), 1u << axis);
	else
		t = onnx_broadcast_to(o, onnx_scalar(o, 0, x), x->desc.shape[1], pass->cells);
	return onnx_value(o, t);
}

static void describe_lstm(struct onnx *o, const struct pass *pass, struct nna_layer_desc *layer,
			  uint32_t *inputs)
{
	/* ONNX stacks them as input, output, forget, cell. */
	static const enum nna_gate gates[] = { NNA_GATE_INPUT, NNA_GATE_OUTPUT, NNA_GATE_FORGET,
					       NNA_GATE_CELL };

	layer->input_count = NNA_LSTM_INPUTS;
	layer->output_count = 3;
	layer->params.lstm = (struct nna_lstm_params){
		.gate_activation = pass->activations[0],
		.cell_activation = pass->activations[1],
		.output_activation = pass->activations[2],
		.gate_clip = onnx_float(o, "clip", 0),
		.reverse = pass->reverse,
	};
	inputs[NNA_LSTM_C] = initial_state(o, pass, INITIAL_C);
	inputs[NNA_LSTM_LENGTHS] = onnx_value(o, o->in[LENGTHS]);
	for (int i = 0; i < NNA_GATE_COUNT; i++) {
		uint32_t *gate = inputs + gates[i], bias;

		if (gates[i] == NNA_GATE_FORGET && onnx_int(o, "input_forget", 0))
			continue;
		gate[NNA_LSTM_W] = rows_of(o, pass, W, i, 1);
		gate[NNA_LSTM_R] = rows_of(o, pass, R, i, 1);
		if (gates[i] != NNA_GATE_CELL)
			gate[NNA_LSTM_PEEPHOLE] = rows_of(o, pass, PEEPHOLES, i, 1);
		if (!o->in[BIAS])
			continue;
		bias = rows_of(o, pass, BIAS, i, 1);
		gate[NNA_LSTM_BIAS] = lower_binary(o->l, NNA_BINARY_ADD, bias,
						   rows_of(o, pass, BIAS, 4 + i, 1), NULL);
	}
}

static void describe_gru(struct onnx *o, const struct pass *pass, struct nna_layer_desc *layer,
			 uint32_t *inputs)
{
	layer->input_count = NNA_GRU_INPUTS;
	layer->output_count = 2;
	layer->params.gru = (struct nna_gru_params){
		.gate_activation = pass->activations[0],
		.hidden_activation = pass->activations[1],
		.gate_clip = onnx_float(o, "clip", 0),
		.reverse = pass->reverse,
		.linear_before_reset = !!onnx_int(o, "linear_before_reset", 0),
	};
	inputs[NNA_GRU_W] = rows_of(o, pass, W, 0, 3);
	inputs[NNA_GRU_R] = rows_of(o, pass, R, 0, 3);
	inputs[NNA_GRU_W_BIAS] = rows_of(o, pass, BIAS, 0, 3);
	inputs[NNA_GRU_R_BIAS] = rows_of(o, pass, BIAS, 3, 3);
	inputs[NNA_GRU_LENGTHS] = onnx_value(o, o->in[LENGTHS]);
}

/* Join this direction's results to @results: y [T, D, B, U], and the last states [D, B, U]. */
static void add_pass(struct onnx *o, const struct pass *pass, struct onnx_tensor **results)
{
	uint32_t inputs[NNA_LSTM_INPUTS], outputs[3];
	struct nna_layer_desc layer = { .op = o->variant, .inputs = inputs };

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		inputs[i] = NNA_NONE;
	inputs[0] = onnx_value(o, o->in[X]);
	inputs[1] = initial_state(o, pass, INITIAL_H);
	(layer.op == NNA_OP_LSTM ? describe_lstm : describe_gru)(o, pass, &layer, inputs);
	lower_layer(o->l, &layer, outputs);
	for (uint32_t i = 0; i < layer.output_count; i++) {
		struct onnx_tensor *t = onnx_wrap(o, outputs[i], ONNX_AS_IS);

		/* The directions are stored next to the cells, as the next layer wants them. */
		t = i ? onnx_unsqueeze(o, t, 1) : onnx_unsqueeze(o, t, 1u << 2);
		results[i] = results[i] ? onnx_join(o, results[i], t, i ? 0 : 2) : t;
	}
}

static struct onnx_tensor *recurrent(struct onnx *o)
{
	int direction = onnx_choice(o, "direction", "forward", "reverse", "bidirectional");
	struct pass pass = { .batch_first = onnx_int(o, "layout", 0) };
	struct activations activations = read_activations(o);
	struct onnx_tensor *results[3] = { 0 };

	if (!onnx_require(o, o->in[X]->desc.rank == 3 && o->in[R]->desc.rank == 3,
			  "its input and weights must have 3 dimensions"))
		return NULL;
	pass.cells = o->in[R]->desc.shape[2];
	if (pass.batch_first)
		o->in[X] = onnx_permute(o, o->in[X], 1, 0, 2);
	for (; pass.index <= direction / 2; pass.index++) {
		pass.reverse = direction == 1 || pass.index;
		pass.activations =
			&activations.list[pass.index ? 2 + (o->variant == NNA_OP_LSTM) : 0];
		add_pass(o, &pass, results);
	}
	if (o->l->status)
		return NULL;
	for (uint32_t i = 1; i < 3 && results[i]; i++)
		onnx_yield(o, i,
			   pass.batch_first ? onnx_permute(o, results[i], 1, 0, 2) : results[i]);
	return pass.batch_first ? onnx_permute(o, results[0], 1, 0, 2, 3) :
				  onnx_permute(o, results[0], 0, 2, 1, 3);
}

const struct onnx_operator onnx_recurrent_operators[] = {
	{ "GRU", recurrent, 3, 0, NNA_OP_GRU },
	{ "LSTM", recurrent, 3, 0, NNA_OP_LSTM },
	{ 0 },
};
