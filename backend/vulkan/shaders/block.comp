// SPDX-License-Identifier: MIT
// A depthwise convolution with the pointwise one before it (EXPAND), after it (PROJECT) or both,
// in fp16. A workgroup takes a patch of the image through all of them, a slice of the wide
// channels at a time, so the wide tensors stay in shared memory. Without PROJECT the slices are
// independent, and each has a workgroup to itself.
//
// The weights of a slice lie together: expansion fragments, taps and biases, then projection
// fragments. With PREFETCH each kind is fetched as soon as the last slice is done with it. Without,
// it is fetched when it is needed, which leaves registers for more workgroups.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "matrix.glsl"
#include "tensor.glsl"
#include "workers.glsl"

const int F = FRAGMENT_M; // fragments are square here
const int F_CHUNKS = F / 8, FRAGMENT = F * F_CHUNKS;
const int SLICE = CHUNKS * 8, SLICE_FRAGMENTS = SLICE / F, TAPS = KERNEL * KERNEL;
const int WORKERS = WORKERS_M * WORKERS_N;

const int HALO_H = (PATCH_H - 1) * STRIDE + KERNEL, HALO_W = (PATCH_W - 1) * STRIDE + KERNEL;
const int HALO = HALO_H * HALO_W, HALO_FRAGMENTS = HOWMANY(HALO, F), PATCH = PATCH_H * PATCH_W;

// Shared memory: the input, its expansion, and that filtered. The last run may overhang the patch.
const int IN_CHUNKS = EXPAND * F_CHUNKS, IN_PITCH = IN_CHUNKS + 1, PITCH = CHUNKS + 1;
const int OVERHANG = (HOWMANY(PATCH_H, RUN) * RUN - PATCH_H) * STRIDE * HALO_W;
const int WIDE = EXPAND != 0 ? HALO_FRAGMENTS * F * IN_PITCH : 0;
const int FILTERED = WIDE + MAX(HALO_FRAGMENTS * F, HALO + OVERHANG) * PITCH;
const int WORKING = FILTERED + (PROJECT != 0 ? BLOCK_M * PITCH : 0);

const int TAPS_AT = SLICE_FRAGMENTS * EXPAND * FRAGMENT;
const int PROJECTION = TAPS_AT + (TAPS + 1) * CHUNKS;
const int SLICE_WEIGHTS = PROJECTION + (PROJECT != 0 ? BLOCK_N * CHUNKS : 0);

int image, lane = int(gl_SubgroupInvocationID);
ivec3 corner, halo_corner;

int pixel_index(ivec3 position, ivec3 size)
{
	return (image * size.y + position.y) * size.z + position.z;
}

ivec3 in_box(Index pixel, int width)
{
	int column = peel(pixel, width);

	return ivec3(0, pixel.x, column);
}

bool locate_row(int row, out int at)
{
	ivec3 position = corner + in_box(Index(row, BLOCK_M), PATCH_W);

	at = pixel_index(position, p.target) * p.columns;
	return row < PATCH && within(position, p.target);
}

#include "bands.glsl"

// The halo's pixels go first into registers, then into shared memory.
const int LOAD_CHUNKS = EXPAND != 0 ? IN_CHUNKS : CHUNKS;
const int LOADS = HOWMANY(HALO * LOAD_CHUNKS, THREADS);
uvec4 loaded[LOADS];

// Two more channels of ones pick up the bias. The padding lacks them, and so expands to zero.
const uvec4 ONES = uvec4(0x3c003c00u, 0, 0, 0);

void fetch_halo(int first_channel)
{
	unrolled(i, LOADS) {
		Index pixel = Index(thread + i * THREADS, LOADS * THREADS);
		int chunk = first_channel / 8 + peel(pixel, LOAD_CHUNKS);
		ivec3 position = halo_corner + in_box(pixel, HALO_W);
		int at = pixel_index(position, p.source) * (p.channels / 8) + chunk;
		bool real = pixel.x < HALO && within(position, p.source);

		loaded[i] = EXPAND != 0 && real && chunk == p.channels / 8 ? ONES : uvec4(0);
		if (real && chunk < p.channels / 8)
			loaded[i] = x_half_chunk(0, at);
	}
}

void stash_halo()
{
	unrolled(i, LOADS) {
		Index pixel = Index(thread + i * THREADS, LOADS * THREADS);
		int chunk = peel(pixel, LOAD_CHUNKS);

		if (pixel.x < HALO)
			tiles[pixel.x * (LOAD_CHUNKS + 1) + chunk] = loaded[i];
	}
}

// A worker expands one column of fragments, or its share of one.
const int EXPANDERS = WORKERS / SLICE_FRAGMENTS;
int expand_column = rem(worker, SLICE_FRAGMENTS), expand_row = quot(worker, SLICE_FRAGMENTS);
uvec4 expansion[MAX(EXPAND, 1)];

void fetch_expansion(int weights)
{
	unrolled(k, EXPAND)
		expansion[k] = CHUNK_AT(w, weights + expand_column * EXPAND * FRAGMENT + lane,
					k * FRAGMENT);
}

void expand()
{
	int from = expand_row * F * IN_PITCH;
	int to = WIDE + expand_row * F * PITCH + expand_column * F_CHUNKS;

	unrolled(i, HOWMANY(HALO_FRAGMENTS, EXPANDERS)) {
		SUMS sum = SUMS(0);
		RIGHT w;
		LEFT x;

		if ((i + 1) * EXPANDERS > HALO_FRAGMENTS &&
		    i * EXPANDERS + expand_row >= HALO_FRAGMENTS)
			continue;
		unrolled(k, EXPAND) {
			coopMatLoad(x, tiles, from + (i * EXPANDERS * F * IN_PITCH + k * F_CHUNKS),
				    IN_PITCH, BY_ROW);
			UNPACK_RIGHT(w, expansion[k]);
			sum = coopMatMulAdd(x, w, sum);
		}

		RESULT(float16_t) wide = RESULT(float16_t)(sum);

		unrolled(e, wide.length()) {
			wide[e] = BOUND(wide[e], EXPAND_BOUNDS, float16_t(p.expand_low),
					float16_t(p.expand_high));
			if (EXPAND_ACTIVATION != NNA_UNARY_COUNT)
				wide[e] = float16_t(unary(EXPAND_ACTIVATION, wide[e], 0, 0));
		}
		coopMatStore(wide, tiles, to + i * EXPANDERS * F * PITCH, PITCH, BY_ROW);
	}
}

// A thread filters one chunk of channels, for a column of RUN pixels at a time.
const int FILTERS = THREADS / CHUNKS, RUNS = HOWMANY(PATCH_H, RUN) * PATCH_W;
const bool HOLD_TAPS = TAPS <= 9;
Index my_filter = Index(thread, THREADS);
int my_chunk = peel(my_filter, CHUNKS);
uvec4 taps[HOLD_TAPS ? TAPS + 1 : 1];

void fetch_taps(int weights)
{
	unrolled(t, HOLD_TAPS ? TAPS + 1 : 0)
		taps[t] = CHUNK_AT(w, weights + my_chunk, TAPS_AT + t * CHUNKS);
}

uvec4 tap(int weights, int t)
{
	if (HOLD_TAPS)
		return taps[HOLD_TAPS ? t : 0];
	return CHUNK_AT(w, weights + my_chunk, TAPS_AT + t * CHUNKS);
}

void write_filtered(ivec3 spot, int below, int slice, uvec4 chunk)
{
	int channels = slice * CHUNKS + my_chunk;

	if (PROJECT != 0)
		tiles[FILTERED + (spot.y * PATCH_W + spot.z) * PITCH + my_chunk +
		      below * PATCH_W * PITCH] = chunk;
	else if (channels < p.depth / 8 && within(corner + spot + ivec3(0, below, 0), p.target))
		OUT(chunks)[pixel_index(corner + spot, p.target) * (p.depth / 8) + channels +
			    below * p.target.z * (p.depth / 8)] = chunk;
}

void filter_run(int run, int slice)
{
	ivec3 spot = in_box(Index(run, RUNS), PATCH_W) * ivec3(1, RUN, 1);
	int from = WIDE + (spot.y * HALO_W + spot.z) * STRIDE * PITCH + my_chunk;
	int weights = slice * SLICE_WEIGHTS;
	f16vec2 sums[RUN * 4];

	unrolled(i, RUN * 4)
		sums[i] = unpackFloat2x16(tap(weights, TAPS)[i % 4]);
	unrolled(row, (RUN - 1) * STRIDE + KERNEL) {
		unrolled(column, KERNEL) {
			uvec4 x = tiles[from + (row * HALO_W + column) * PITCH];

			unrolled(r, RUN) {
				if (row < r * STRIDE || row >= r * STRIDE + KERNEL)
					continue;
				uvec4 w = tap(weights, (row - r * STRIDE) * KERNEL + column);

				unrolled(i, 4)
					sums[r * 4 + i] = fma(unpackFloat2x16(x[i]),
							      unpackFloat2x16(w[i]),
							      sums[r * 4 + i]);
			}
		}
	}
	unrolled(r, RUN) {
		uvec4 chunk;

		unrolled(i, 4) {
			f16vec2 y = BOUND(sums[r * 4 + i], FILTER_BOUNDS, f16vec2(p.filter_low),
					  f16vec2(p.filter_high));

			if (FILTER_ACTIVATION != NNA_UNARY_COUNT)
				y = f16vec2(unary(FILTER_ACTIVATION, y.x, 0, 0),
					    unary(FILTER_ACTIVATION, y.y, 0, 0));
			chunk[i] = packFloat2x16(y);
		}
		if (PATCH_H % RUN == 0 || spot.y + r < PATCH_H)
			write_filtered(spot, r, slice, chunk);
	}
}

void filter_slice(int slice)
{
	if (THREADS % CHUNKS != 0 && my_filter.x >= FILTERS)
		return;
	for (int run = my_filter.x; run < RUNS; run += FILTERS) {
		filter_run(run, slice);
		if (RUNS <= FILTERS)
			break;
	}
}

uvec4 projection[TILE_N * SLICE_FRAGMENTS];

void fetch_projection(int weights)
{
	int mine = weights + worker_n * SLICE_FRAGMENTS * FRAGMENT + lane;

	unrolled(j, TILE_N)
		unrolled(k, SLICE_FRAGMENTS)
			projection[j * SLICE_FRAGMENTS + k] = CHUNK_AT(
				w, mine,
				PROJECTION + (j * WORKERS_N * SLICE_FRAGMENTS + k) * FRAGMENT);
}

void project()
{
	int from = FILTERED + FRAGMENT_ROW(0) * PITCH;

	unrolled(k, SLICE_FRAGMENTS) {
		unrolled(i, TILE_M) {
			RIGHT w;
			LEFT x;

			coopMatLoad(x, tiles, from + (i * BAND * PITCH + k * F_CHUNKS), PITCH,
				    BY_ROW);
			unrolled(j, TILE_N) {
				UNPACK_RIGHT(w, projection[j * SLICE_FRAGMENTS + k]);
				sums[i * TILE_N + j] = coopMatMulAdd(x, w, sums[i * TILE_N + j]);
			}
		}
	}
}

void main()
{
	Index group;

	if (!find_group(group))
		return;

	int slices = HOWMANY(p.depth, SLICE);
	int first = PROJECT != 0 ? 0 : peel(group, slices), end = PROJECT != 0 ? slices : first + 1;
	bool more = PREFETCH != 0 && PROJECT != 0 && slices > 1;
	ivec3 size = ivec3(1, PATCH_H, PATCH_W);

	corner = peel(group, HOWMANY(p.target, size)) * size;
	image = group.x;
	halo_corner = corner * STRIDE - p.before;
	if (PREFETCH != 0)
		fetch_expansion(first * SLICE_WEIGHTS);
	if (PREFETCH != 0 || EXPAND != 0)
		fetch_halo(EXPAND != 0 ? 0 : first * SLICE);
	if (PREFETCH != 0)
		fetch_taps(first * SLICE_WEIGHTS);
	if (PREFETCH != 0 && PROJECT != 0)
		fetch_projection(0);
	if (PROJECT != 0)
		start_sums(0, 0);
	if (EXPAND != 0) {
		stash_halo();
		barrier();
	}
	[[dont_unroll]] for (int slice = first; slice < end; slice++) {
		// The last slice is fetched twice: under a condition, compilers wait for the loads.
		int next = min(slice + 1, slices - 1);

		if (PREFETCH == 0 && EXPAND != 0)
			fetch_expansion(slice * SLICE_WEIGHTS);
		else if (PREFETCH == 0)
			fetch_halo(slice * SLICE);
		if (EXPAND == 0)
			stash_halo();
		else if (WORKERS % SLICE_FRAGMENTS == 0 || expand_row < EXPANDERS)
			expand();
		if (more && EXPAND != 0)
			fetch_expansion(next * SLICE_WEIGHTS);
		else if (more)
			fetch_halo(next * SLICE);
		if (PREFETCH == 0)
			fetch_taps(slice * SLICE_WEIGHTS);
		barrier();
		filter_slice(slice);
		if (PROJECT == 0)
			return;
		if (more)
			fetch_taps(next * SLICE_WEIGHTS);
		if (PREFETCH == 0)
			fetch_projection(slice * SLICE_WEIGHTS);
		barrier();
		project();
		if (more)
			fetch_projection(next * SLICE_WEIGHTS);
	}
	store_sums();
}
