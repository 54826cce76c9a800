// SPDX-License-Identifier: MIT
// A workgroup makes a block of the result. It is a grid of workers, each of which sums TILE_M x
// TILE_N fragments over its share of the depth. With MATRIX a worker is a subgroup and a fragment
// is a cooperative matrix; without, a worker is a thread and a fragment is 1 x 4.

#include "unary.glsl"
#include "quant.glsl"
#include "epilogue.glsl"

const int BAND = WORKERS_M * FRAGMENT_M; // rows that one fragment of each worker covers
const int BLOCK_M = TILE_M * BAND, BLOCK_N = TILE_N * WORKERS_N * FRAGMENT_N;

#ifdef MATRIX
int worker = int(gl_SubgroupID);
#else
#define SUMS uvec4 // the bits of floats, or integers
int worker = thread;
#endif

Index worker_index = Index(worker, WORKERS_N * WORKERS_M * WORKERS_K);
int worker_n = peel(worker_index, WORKERS_N), worker_m = peel(worker_index, WORKERS_M);
int worker_k = worker_index.x;

#define FRAGMENT_ROW(i) (worker_m * FRAGMENT_M + (i) * BAND)
#define FRAGMENT_COLUMN(j) (worker_n * FRAGMENT_N + (j) * WORKERS_N * FRAGMENT_N)

SUMS sums[TILE_M * TILE_N];
