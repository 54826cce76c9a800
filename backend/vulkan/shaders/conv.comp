// SPDX-License-Identifier: MIT
// A 2-D convolution in fp16 that reads each input pixel once, not once for each tap.
//
// The padded images are laid end to end as one line of positions, in rows of PATCH_W. A wide
// image is first cut into strips. A tap then lies a fixed distance along the line, so its fragments
// are just other rows of the same shared memory. The positions in the padding are computed too,
// and dropped. Weights go straight to the registers of the one worker that needs them.
//
// With a STRIDE of 2 there are four such lines, of the even and odd pixels of even and odd rows.
//
// JOINED sums two pointwise convolutions, as one over the channels of both inputs.
//
// FOLDED is for first layers, with few channels and a stride of 2. Each 2 x 2 pixels become one
// position of 16 channels, which leaves a stride of 1.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "matrix.glsl"
#include "tensor.glsl"
#include "workers.glsl"

const int F = FRAGMENT_M, F_CHUNKS = F / 8, FRAGMENT = F * F_CHUNKS;
const int LINE = BLOCK_M + (KERNEL - 1) / STRIDE * (PATCH_W + 1);
const int HALO = LINE * STRIDE * STRIDE, PITCH = CHUNKS + 1;
const int STAGE = HALO * PITCH, WORKING = STAGES * STAGE;
const int DEPTH = CHUNKS / F_CHUNKS / WORKERS_K, STEPS = KERNEL * KERNEL * DEPTH;

int first_position;

// The image, and the pixel of the result, that a position stands for.
ivec3 decode(int position, out int image, out int column)
{
	Index index = Index(position, p.rows + HALO + THREADS);
	ivec3 pixel = peel(index, p.period);

	image = index.x;
	column = pixel.z;
	return ivec3(0, pixel.y, pixel.x * p.strip + pixel.z);
}

bool locate_row(int row, out int at)
{
	int image, column;
	ivec3 pixel = decode(first_position + row, image, column);
	bool real = rem(p.rows, BLOCK_M) == 0 || first_position + row < p.rows;

	at = (first_position + row) * p.columns;
	if (KERNEL == 1)
		return real;
	at = ((image * p.target.y + pixel.y) * p.target.z + pixel.z) * p.columns;
	return real && column < p.strip && within(pixel, p.target);
}

#include "bands.glsl"

// A thread fetches the same chunk of several positions.
const int LOADERS = THREADS / CHUNKS, LOADS = HOWMANY(HALO, LOADERS);
int my_chunk = rem(thread, CHUNKS), my_row = quot(thread, CHUNKS);
int x_start[LOADS]; // negative for none
uvec4 x_ahead[LOADS];

#define OWNS(i) ((i + 1) * LOADERS <= HALO || my_row + i * LOADERS < HALO)

// Two pixels side by side, of four channels each.
uvec4 gather_pair(bool real, int at, ivec3 spot)
{
	uvec4 chunk;

	unrolled(side, 2) {
		vec4 pixel = vec4(0);

		if (real && within(spot + ivec3(0, 0, side), p.source))
			unrolled(c, 4)
				if (c < p.channels)
					pixel[c] = x_float(at + side * p.x_pixel.z +
							   c * p.x_channel);
		chunk[side * 2] = packHalf2x16(pixel.xy);
		chunk[side * 2 + 1] = packHalf2x16(pixel.zw);
	}
	return chunk;
}

void aim()
{
	unrolled(i, LOADS) {
		Index line = Index(my_row + i * LOADERS, LOADS * LOADERS);
		int position = first_position + (STRIDE > 1 ? peel(line, LINE) : line.x);
		int image, column;
		ivec3 spot = decode(position, image, column) * p.stride - p.before;
		bool real = OWNS(i) && position < p.rows;

		spot.y += FOLDED != 0 ? my_chunk : STRIDE > 1 ? line.x >> 1 : 0;
		spot.z += STRIDE > 1 ? line.x & 1 : 0;

		int at = p.x_offset + image * p.x_image + weigh(spot, p.x_pixel);

		if (FOLDED != 0)
			x_ahead[i] = gather_pair(real, at, spot);
		x_start[i] = real && (PADDED == 0 || within(spot, p.source)) ? at >> 3 : -1;
	}
}

void fetch_joined(int slab)
{
	bool second = slab * CHUNKS >= p.channels / 8;
	int chunk = slab * CHUNKS + my_chunk - (second ? p.channels / 8 : 0);
	In_chunks from = In_chunks((second ? z_address : x_address) + uint64_t(chunk * 16));

	unrolled(i, LOADS) {
		int position = first_position + my_row + i * LOADERS;

		x_ahead[i] = uvec4(0);
		if (x_start[i] >= 0)
			x_ahead[i] = from.e[second ? position * (JOINED / 8) : x_start[i]];
	}
}

void fetch_slab(int slab)
{
	if (JOINED != 0) {
		fetch_joined(slab);
		return;
	}

	int chunk = slab * CHUNKS + my_chunk;
	bool real = rem(p.channels, CHUNKS * 8) == 0 || chunk < p.channels / 8;

	unrolled(i, LOADS) {
		x_ahead[i] = uvec4(0);
		if (real && x_start[i] >= 0)
			x_ahead[i] = x_half_chunk(chunk, x_start[i]);
	}
}

// Each column of fragments has a stream of weights for each share of the depth.
int w_next, stream;
uvec4 w_ahead[PREFETCH * TILE_N];

void fetch_weights(int step)
{
	unrolled(j, TILE_N)
		w_ahead[step % PREFETCH * TILE_N + j] =
			CHUNK_AT(w, w_next, step * FRAGMENT + j * WORKERS_N * WORKERS_K * stream);
}

void multiply(int stage)
{
	int mine = stage + FRAGMENT_ROW(0) * PITCH + worker_k * DEPTH * F_CHUNKS;

	unrolled(step, STEPS) {
		int down = step / DEPTH / KERNEL, across = step / DEPTH % KERNEL;
		int shift = (down % STRIDE * STRIDE + across % STRIDE) * LINE +
			    down / STRIDE * PATCH_W + across / STRIDE;
		RIGHT w[TILE_N];
		LEFT x;

		unrolled(j, TILE_N)
			UNPACK_RIGHT(w[j], w_ahead[step % PREFETCH * TILE_N + j]);
		unrolled(i, TILE_M) {
			coopMatLoad(x, tiles,
				    mine + ((i * BAND + shift) * PITCH + step % DEPTH * F_CHUNKS),
				    PITCH, BY_ROW);
			unrolled(j, TILE_N)
				sums[i * TILE_N + j] = coopMatMulAdd(x, w[j], sums[i * TILE_N + j]);
		}
		if (step + PREFETCH < STEPS || p.depth > 1)
			fetch_weights(step + PREFETCH);
	}
	w_next += STEPS * FRAGMENT;
}

// p.depth is the number of slabs of CHUNKS * 8 channels.
void main()
{
	Index group;

	if (!find_group(group))
		return;

	int first_column = peel(group, HOWMANY(p.columns, BLOCK_N)) * BLOCK_N, stage = 0;

	stream = p.depth * STEPS * FRAGMENT;
	w_next = ((quot(first_column, F) + worker_n) * WORKERS_K + worker_k) * stream +
		 int(gl_SubgroupInvocationID);
	unrolled(step, PREFETCH)
		fetch_weights(step);
	first_position = group.x * BLOCK_M;
	aim();
	if (FOLDED == 0)
		fetch_slab(0);
	start_sums(first_column, 0);
	[[dont_unroll]] for (int slab = 0; slab < p.depth; slab++) {
		if (STAGES == 1 && slab > 0)
			barrier();
		unrolled(i, LOADS)
			if (OWNS(i))
				tiles[stage + my_row * PITCH + my_chunk + i * LOADERS * PITCH] =
					x_ahead[i];
		barrier();
		if (p.depth > 1)
			fetch_slab(min(slab + 1, p.depth - 1));
		multiply(stage);
		stage = STAGES == 1 ? 0 : STAGE - stage;
	}
	store_sums();
}
