// SPDX-License-Identifier: MIT
/* Shape rules of the LSTM and the GRU. */
#include <float.h>

#include "graph/shape.h"

struct sizes {
	int32_t steps, batch, inputs, cells, outputs;
	bool integer;
};

static bool check_gate_activation(struct nna_unary_params *p, enum nna_unary_kind usual)
{
	if (!p->kind && p->alpha == 0 && p->beta == 0)
		p->kind = usual;
	return check_activation(p) && need(p->kind != NNA_UNARY_NOT, "a gate cannot be bitwise");
}

/* What both operators have: x, h and the lengths in, then y and the last h out. */
static bool check_sequence(struct infer *c, uint32_t lengths_input, struct sizes *n)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *h = input_desc(c, 1);
	const struct nna_tensor_desc *lengths = input_desc(c, lengths_input);
	struct nna_tensor_desc *y = start_output(c, 0, h), *last = start_output(c, 1, h);

	if (!check_rank("the input", x, 3, 3) || !check_rank("the hidden state", h, 2, 2))
		return false;
	*n = (struct sizes){ x->shape[0], x->shape[1], x->shape[2], .outputs = h->shape[1] };
	return need(n->inputs && n->outputs, "the input or the hidden state has no features") &&
	       check_class("the input", x, REAL) && check_class("the hidden state", h, REAL) &&
	       check_dims("the hidden state", h, n->batch, n->outputs) &&
	       check_class("the lengths", lengths, INTEGER) &&
	       check_dims("the lengths", lengths, n->batch) && check_alike("the output", y, h) &&
	       check_encoding("the last hidden state", last, h) && add_dim(y, n->steps) &&
	       add_dims(y, h->shape, 2) && add_dims(last, h->shape, 2);
}

/* @type is what the integer form takes. */
static bool check_operand(const struct sizes *n, const char *what,
			  const struct nna_tensor_desc *desc, enum nna_type type)
{
	if (!desc || !n->integer)
		return check_weights(what, desc, 0);
	return need(desc->type == type, "with an int8 input, %s must be %s, not %s", what,
		    nna_type_name(type), nna_type_name(desc->type)) &&
	       (type == NNA_I32 || check_class(what, desc, QUANTIZED));
}

static bool check_matrix(const struct sizes *n, const char *what, const struct nna_tensor_desc *w,
			 int32_t rows, int32_t columns)
{
	return check_operand(n, what, w, NNA_I8) && check_dims(what, w, rows, columns);
}

static bool check_vector(const struct sizes *n, const char *what, const struct nna_tensor_desc *v,
			 enum nna_type type, int32_t length)
{
	return check_operand(n, what, v, type) && check_dims(what, v, length);
}

static bool check_gate(struct infer *c, const struct sizes *n, enum nna_gate gate)
{
	const struct nna_tensor_desc *x = input_desc(c, NNA_LSTM_X);
	const struct nna_tensor_desc *w = input_desc(c, NNA_LSTM_W + gate);
	const struct nna_tensor_desc *r = input_desc(c, NNA_LSTM_R + gate);
	const struct nna_tensor_desc *peephole = input_desc(c, NNA_LSTM_PEEPHOLE + gate);
	const struct nna_tensor_desc *norm = input_desc(c, NNA_LSTM_NORM + gate);
	struct nna_lstm_params *p = &c->params->lstm;
	bool coupled = gate <= NNA_GATE_FORGET && input_desc(c, NNA_LSTM_W + !gate);

	return need((w && r) || (!w && !r && coupled), "gate %d lacks weights", gate) &&
	       need(!peephole || gate != NNA_GATE_CELL, "the cell gate has no peephole") &&
	       check_matrix(n, "the input weights", w, n->cells, n->inputs) &&
	       check_matrix(n, "the recurrent weights", r, n->cells, n->outputs) &&
	       check_vector(n, "a bias", input_desc(c, NNA_LSTM_BIAS + gate), NNA_I32, n->cells) &&
	       check_vector(n, "a peephole", peephole, NNA_I16, n->cells) &&
	       check_vector(n, "the norm weights", norm, NNA_I16, n->cells) &&
	       (!w || (check_dynamic(&p->dynamic, x, w) && check_dynamic(&p->dynamic, x, r))) &&
	       (!w || !norm || !n->integer ||
		check_float("a gate's scale", p->gate_scale[gate], FLT_MIN, FLT_MAX));
}

static bool check_integer_lstm(struct infer *c, const struct sizes *n)
{
	const struct nna_tensor_desc *h = input_desc(c, NNA_LSTM_H);
	const struct nna_tensor_desc *cell = input_desc(c, NNA_LSTM_C);
	struct nna_lstm_params *p = &c->params->lstm;

	if (!check_operand(n, "the hidden state", h, NNA_I8) ||
	    !check_operand(n, "the output", c->outputs, NNA_I8) ||
	    !check_operand(n, "the cell state", cell, NNA_I16))
		return false;
	if (p->hidden_scale == 0) {
		p->hidden_scale = h->quant.scale[0];
		p->hidden_zero_point = h->quant.zero_point[0];
	}
	return check_float("the cell state's scale", cell->quant.scale[0], 0x1p-15f, 0x1p-9f) &&
	       check_float("the hidden scale", p->hidden_scale, FLT_MIN, FLT_MAX) &&
	       check_range("the hidden zero point", p->hidden_zero_point, INT8_MIN, INT8_MAX) &&
	       need(p->gate_activation.kind == NNA_UNARY_SIGMOID &&
			    p->cell_activation.kind == NNA_UNARY_TANH &&
			    p->output_activation.kind == NNA_UNARY_TANH && p->gate_clip == 0,
		    "an integer LSTM has sigmoid and tanh gates, and does not clip them");
}

bool shape_lstm(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, NNA_LSTM_X);
	const struct nna_tensor_desc *cell = input_desc(c, NNA_LSTM_C);
	const struct nna_tensor_desc *projection = input_desc(c, NNA_LSTM_PROJECTION);
	const struct nna_tensor_desc *bias = input_desc(c, NNA_LSTM_PROJECTION_BIAS);
	struct nna_lstm_params *p = &c->params->lstm;
	struct nna_tensor_desc *last;
	struct sizes n;

	if (!check_sequence(c, NNA_LSTM_LENGTHS, &n) || !check_rank("the cell state", cell, 2, 2))
		return false;
	n.cells = projection ? cell->shape[1] : n.outputs;
	n.integer = x->type == NNA_I8;
	for (enum nna_gate gate = 0; gate < NNA_GATE_COUNT; gate++)
		if (!check_gate(c, &n, gate))
			return false;
	last = start_output(c, 2, cell);
	return need(n.cells, "there are no cells") && check_class("the cell state", cell, REAL) &&
	       check_dims("the cell state", cell, n.batch, n.cells) &&
	       check_encoding("the last cell state", last, cell) &&
	       add_dims(last, cell->shape, 2) &&
	       check_matrix(&n, "the projection", projection, n.outputs, n.cells) &&
	       check_vector(&n, "the projection's bias", bias, NNA_I32, n.outputs) &&
	       (!projection || check_dynamic(&p->dynamic, x, projection)) &&
	       check_gate_activation(&p->gate_activation, NNA_UNARY_SIGMOID) &&
	       check_gate_activation(&p->cell_activation, NNA_UNARY_TANH) &&
	       check_gate_activation(&p->output_activation, NNA_UNARY_TANH) &&
	       check_float("the gate clip", p->gate_clip, 0, FLT_MAX) &&
	       check_float("the cell clip", p->cell_clip, 0, FLT_MAX) &&
	       check_float("the projection clip", p->projection_clip, 0, FLT_MAX) &&
	       check_flag(&p->reverse) && (!n.integer || check_integer_lstm(c, &n));
}

bool shape_gru(struct infer *c)
{
	struct nna_gru_params *p = &c->params->gru;
	struct sizes n;
	int32_t rows;

	if (!check_sequence(c, NNA_GRU_LENGTHS, &n) ||
	    !check_range("the number of cells", n.outputs, 1, INT32_MAX / 3))
		return false;
	rows = 3 * n.outputs;
	return check_matrix(&n, "the input weights", input_desc(c, NNA_GRU_W), rows, n.inputs) &&
	       check_matrix(&n, "the recurrent weights", input_desc(c, NNA_GRU_R), rows,
			    n.outputs) &&
	       check_vector(&n, "a bias", input_desc(c, NNA_GRU_W_BIAS), NNA_I32, rows) &&
	       check_vector(&n, "a bias", input_desc(c, NNA_GRU_R_BIAS), NNA_I32, rows) &&
	       check_gate_activation(&p->gate_activation, NNA_UNARY_SIGMOID) &&
	       check_gate_activation(&p->hidden_activation, NNA_UNARY_TANH) &&
	       check_float("the gate clip", p->gate_clip, 0, FLT_MAX) && check_flag(&p->reverse) &&
	       check_flag(&p->linear_before_reset);
}
