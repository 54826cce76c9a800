// SPDX-License-Identifier: MIT
// Cooperative matrices of the one shape that the device was found to have. MATRIX is the number
// of bits in an operand.

#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

#if MATRIX == 8
#define OPERAND int8_t
#define TOTAL int
#else
#define OPERAND float16_t
#define TOTAL float
#endif

#define LEFT coopmat<OPERAND, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_K, gl_MatrixUseA>
#define RIGHT coopmat<OPERAND, gl_ScopeSubgroup, FRAGMENT_K, FRAGMENT_N, gl_MatrixUseB>
#define RESULT(type) \
	coopmat<type, gl_ScopeSubgroup, FRAGMENT_M, FRAGMENT_N, gl_MatrixUseAccumulator>
#define SUMS RESULT(TOTAL)
#define BY_ROW gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMN gl_CooperativeMatrixLayoutColumnMajor

// Drivers read a matrix from a buffer an element at a time. So weights are packed as each lane of
// a subgroup holds them, a chunk for each, in the order that lanes.comp found.
#define UNPACK_RIGHT(matrix, chunk) \
	unrolled(element, 8) \
		matrix[element] = unpackFloat2x16((chunk)[element / 2])[element % 2]
