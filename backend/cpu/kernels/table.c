// SPDX-License-Identifier: MIT
#include "backend/cpu/simd/simd.h"

#define TEXT(name) #name
#define EXPAND_TEXT(name) TEXT(name)

const struct cpu_isa PER_ISA(cpu_isa) = {
	.name = EXPAND_TEXT(ISA),
	.vector_bytes = VB,
	.signed_bytes = BYTE_BIAS,
	.quads_k_major = QUADS_K_MAJOR,
	.gemm = &PER_ISA(gemm_kernels),
	.depthwise = &PER_BASE(depthwise_kernels),
	.convert = &PER_BASE(convert_kernels),
	.map = &PER_BASE(map_kernels),
	.reduce = &PER_BASE(reduce_kernels),
	.move = &PER_BASE(move_kernels),
	.winograd = &PER_BASE(winograd_kernels),
	.integer_lstm_step = PER_BASE(integer_lstm_step),
};
