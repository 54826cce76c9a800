/* SPDX-License-Identifier: MIT */
/* Sums of products, for every operator that has weights. */
#ifndef NNACCEL_REF_DOT_H
#define NNACCEL_REF_DOT_H

#include "backend/ref/tensor.h"

/* @whole counts steps of both scales if neither factor is float; otherwise @real has the sum. */
struct sum {
	uint64_t whole; /* two's complement, so that plain integers may wrap */
	double real;
};

/* Some evenly spaced elements. */
struct row {
	const struct tensor *of;
	size_t start, step;
};

/* Add @count products, with weights that all belong to @channel. */
void ref_dot(struct sum *sum, struct row x, struct row w, size_t channel, size_t count);
double ref_sum_value(struct sum sum, const struct tensor *x, const struct tensor *w,
		     size_t channel);

/*
 * The row's tensor as a product should see it: unchanged, or with @count of its elements
 * quantized to the same places in @bytes.
 */
struct tensor ref_dynamic_row(struct row x, size_t count, enum nna_dynamic_quant kind,
			      int8_t *bytes);

#endif
