/* SPDX-License-Identifier: MIT */
/* One batch row of an LSTM, for its float and its integer steps. */
#ifndef NNACCEL_REF_RECURRENT_H
#define NNACCEL_REF_RECURRENT_H

#include "backend/ref/dot.h"
#include "backend/ref/ref.h"

struct gate {
	struct tensor w, r, bias, peephole, norm;
	struct tensor value; /* one per cell */
};

/* @h and @c are the row's state; @hidden is h before the projection. */
struct lstm {
	const struct nna_lstm_params *params;
	struct gate gates[NNA_GATE_COUNT];
	struct tensor x, projection, projection_bias;
	struct tensor h, c, hidden;
	int8_t *bytes; /* for rows that are quantized on the fly */
};

/* Row @i of the matrix @w times the vector that starts at element @start of @v. */
static inline struct sum matrix_row(const struct tensor *w, size_t i, const struct tensor *v,
				    size_t start)
{
	size_t columns = last_dim(w);
	struct sum sum = { 0 };

	ref_dot(&sum, (struct row){ v, start, 1 }, (struct row){ w, i * columns, 1 }, i, columns);
	return sum;
}

/* Advance the state by the input that starts at element @start of x. */
void ref_lstm_step_integer(const struct lstm *l, size_t start);

#endif
