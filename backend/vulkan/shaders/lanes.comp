// SPDX-License-Identifier: MIT
// Reports which elements of a right-hand matrix each lane holds, as column * depth + k.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "matrix.glsl"
#define NO_SIZES
#include "tensor.glsl"

shared float16_t numbers[FRAGMENT_N * FRAGMENT_K];

void main()
{
	RIGHT matrix;

	for (int i = thread; i < numbers.length(); i += THREADS)
		numbers[i] = float16_t(i);
	barrier();
	coopMatLoad(matrix, numbers, 0, FRAGMENT_K, BY_COLUMN);
	unrolled(element, 8)
		OUT(words)[gl_SubgroupInvocationID * 8 + element] =
			matrix.length() == 8 ? uint(matrix[element % matrix.length()]) : 0;
}
