/* SPDX-License-Identifier: MIT */
/* The reference kernels. Their layers have passed the shape rules, so they check only data. */
#ifndef NNACCEL_REF_H
#define NNACCEL_REF_H

#include "backend/ref/tensor.h"

/* One layer, of which some output is not empty. There is no memory yet while scratch is sized. */
struct job {
	const struct nna_network *network;
	const struct nna_layer *layer;
	const struct nna_params *params;
	const void *const *inputs;
	void *const *outputs;
	void *scratch;
};

struct tensor ref_input(const struct job *job, uint32_t index);
/* The first output comes with the layer's clamp. */
struct tensor ref_output(const struct job *job, uint32_t index);

typedef enum nna_status ref_kernel(const struct job *job);
typedef uint64_t ref_scratch(const struct job *job);

ref_kernel ref_conv, ref_matmul, ref_pool, ref_resize;
ref_kernel ref_unary, ref_binary, ref_select, ref_cast, ref_convert;
ref_kernel ref_reduce, ref_arg, ref_top_k, ref_cumsum, ref_softmax, ref_norm, ref_lrn, ref_rfft;
ref_kernel ref_reshape, ref_copy, ref_concat, ref_pad, ref_gather, ref_scatter;
ref_kernel ref_lstm, ref_gru, ref_roi_align, ref_nms, ref_detection;

ref_scratch ref_conv_scratch, ref_matmul_scratch, ref_top_k_scratch, ref_rfft_scratch,
	ref_lstm_scratch, ref_gru_scratch, ref_nms_scratch, ref_detection_scratch;

float ref_activate(const struct nna_unary_params *p, float x);
/* y[at] = a[i] with b[j]. */
void ref_combine(enum nna_binary_kind kind, const struct tensor *y, size_t at,
		 const struct tensor *a, size_t i, const struct tensor *b, size_t j);

#endif
