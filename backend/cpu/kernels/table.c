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
	.depthwise = &PER_ISA(depthwise_kernels),
	.convert = &PER_ISA(convert_kernels),
	.map = &PER_ISA(map_kernels),
	.reduce = &PER_ISA(reduce_kernels),
	.move = &PER_ISA(move_kernels),
	.winograd = &PER_ISA(winograd_kernels),
	.integer_lstm_step = PER_ISA(integer_lstm_step),
};
