/* SPDX-License-Identifier: MIT */
/* Where resizing samples its input. Every backend must agree on that to the last bit. */
#ifndef NNACCEL_REF_RESIZE_H
#define NNACCEL_REF_RESIZE_H

#include <nnaccel/ops.h>

/* The two neighbours of an output index, and the weight of the second. Nearest has one. */
struct resize_tap {
	uint32_t first, second;
	float weight;
};

/* Whether coordinates step, and weights count, in units of 2^-RESIZE_FRACTION_BITS. */
#define RESIZE_FRACTION_BITS 10
bool ref_resizes_in_fixed_point(const struct nna_resize_params *p, const struct nna_tensor_desc *x,
				const struct nna_tensor_desc *y);

/* For index @i along spatial dimension @d of the output. */
struct resize_tap ref_resize_tap(const struct nna_resize_params *p, const struct nna_tensor_desc *x,
				 const struct nna_tensor_desc *y, int32_t d, int32_t i);

#endif
