// SPDX-License-Identifier: MIT
// Convolutions and matrix products as y[rows, columns] = x[rows, depth] * w[columns, depth]. A row
// of x is the window under one output pixel, gathered on the way to shared memory.
//
// Data moves in 16-byte chunks of W_TYPE, which is the type that is multiplied.
#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef DOT
#extension GL_EXT_integer_dot_product : require
#endif
#ifdef MATRIX
#include "matrix.glsl"
#endif
#include "tensor.glsl"
#include "workers.glsl"

const int PER_CHUNK = 16 / TYPE_SIZE(W_TYPE);
const int BLOCK_K = CHUNKS * PER_CHUNK;
const int STEPS = BLOCK_K / FRAGMENT_K / WORKERS_K;

// A fragment must start on a chunk, so one that is only 8 bytes deep takes half of each.
const int SPREAD = FRAGMENT_K < PER_CHUNK ? 2 : 1;
const int PITCH = CHUNKS * SPREAD + 1; // odd, to spread rows over the banks
const int STAGE = (BLOCK_M + BLOCK_N) * PITCH;
const int WORKING = STAGES * STAGE;

int y_start, first_row;

bool locate_row(int row, out int at)
{
	at = y_start + row * p.y_row;
	return rem(p.rows, BLOCK_M) == 0 || first_row + row < p.rows;
}

#include "bands.glsl"

// A thread fetches the same chunk of several rows.
const int LOADERS = THREADS / CHUNKS;
const int X_LOADS = HOWMANY(BLOCK_M, LOADERS), W_LOADS = HOWMANY(BLOCK_N, LOADERS);
int my_chunk = rem(thread, CHUNKS), my_row = quot(thread, CHUNKS);

int x_start[X_LOADS], w_start[W_LOADS], x_sums[X_LOADS];
ivec3 x_corner[X_LOADS];
uvec4 x_ahead[PREFETCH * X_LOADS], w_ahead[PREFETCH * W_LOADS];

int x_slot(int row)
{
	return row * PITCH;
}

#ifdef MATRIX
int w_slot(int column)
{
	return (BLOCK_M + column) * PITCH;
}
#else
// Neighbouring threads read every fourth column, so it is those that must be an odd way apart.
int w_slot(int column)
{
	return BLOCK_M * PITCH + column * CHUNKS + (column >> 2);
}
#endif

#define OWNS(i, count) ((i + 1) * LOADERS <= (count) || my_row + i * LOADERS < (count))

// Whether the chunks of x or w are read whole. Their starts then count chunks, not elements.
bool x_whole = X_RUN == PER_CHUNK && TYPE_SIZE(X_TYPE) == TYPE_SIZE(W_TYPE);
bool w_whole = W_RUN == PER_CHUNK;

// Element @k of the thread's row @i lies @along past @start. False in the padding and past the end.
bool locate_x(int i, int k, out int start, out int along)
{
	bool real = rem(p.depth, BLOCK_K) == 0 || k < p.depth;
	Index tap = Index(k, p.depth);
	int channel = WINDOWED != 0 ? peel(tap, p.channels) : k;
	ivec3 reach = WINDOWED != 0 ? peel(tap, p.kernel) * p.dilation : ivec3(0);

	start = x_start[i];
	along = channel * p.x_channel;
	if (TRANSPOSED != 0) {
		ivec3 spot = x_corner[i] - reach, source = ivec3(uvec3(spot) / uvec3(p.stride));

		along += weigh(source, p.x_pixel);
		return real && within(spot, p.source * p.stride) && source * p.stride == spot;
	}
	along += weigh(reach - p.before, p.x_pixel);
	return real && (PADDED == 0 || within(x_corner[i] + reach, p.source));
}

bool locate_w(int i, int k, out int start, out int along)
{
	start = w_start[i];
	along = k * p.w_channel;
	return rem(p.w_depth, BLOCK_K) == 0 || k < p.w_depth;
}

// One chunk, in accesses of @run elements. @blank is a word of real zeros.
#define GATHER(t, type, whole, run, blank) \
	uvec4 gather_##t(int i, int k) \
	{ \
		uvec4 chunk = uvec4(blank); \
		int start, along; \
		if (whole) { \
			if (locate_##t(i, k, start, along)) \
				chunk = CHUNK_AT(t, along >> findLSB(PER_CHUNK), start); \
			return chunk; \
		} \
		unrolled(q, PER_CHUNK / 4) { \
			uvec4 quad = uvec4(blank); \
			if (run == 4) { \
				if (locate_##t(i, k + q * 4, start, along)) \
					quad = t##_quad(start + along); \
			} else { \
				quad &= 0xffu; \
				unrolled(lane, 4) \
					if (locate_##t(i, k + q * 4 + lane, start, along)) \
						quad[lane] = t##_bits(start + along); \
				quad = pack_bits(quad, type); \
			} \
			if (W_TYPE != TYPE_I8) \
				quad = convert(quad, type, W_TYPE); \
			unrolled(word, 16 / PER_CHUNK) \
				chunk[q * (16 / PER_CHUNK) + word] = quad[word]; \
		} \
		return chunk; \
	}

GATHER(x, X_TYPE, x_whole, X_RUN,
       W_TYPE == TYPE_I8 ? uint(p.x_zero) * 0x01010101u ^ SIGN_BITS(X_TYPE) : 0u)
GATHER(w, W_TYPE, w_whole, W_RUN, 0u)

void fetch(int ahead, int k)
{
	k += my_chunk * PER_CHUNK;
	unrolled(i, W_LOADS)
		if (OWNS(i, BLOCK_N))
			w_ahead[ahead * W_LOADS + i] = gather_w(i, k);
	unrolled(i, X_LOADS)
		if (OWNS(i, BLOCK_M))
			x_ahead[ahead * X_LOADS + i] = gather_x(i, k);
}

int dot_bytes(uvec4 a, uvec4 b)
{
	int sum = 0;

	unrolled(i, 4) {
#ifdef DOT
		sum += dotPacked4x8EXT(int(a[i]), int(b[i]));
#else
		ivec4 products =
			unpack_ints(uvec4(a[i]), TYPE_I8) * unpack_ints(uvec4(b[i]), TYPE_I8);

		sum += products.x + products.y + products.z + products.w;
#endif
	}
	return sum;
}

void put(int slot, uvec4 chunk)
{
	tiles[slot + my_chunk * SPREAD] = chunk;
	if (SPREAD == 2)
		tiles[slot + my_chunk * SPREAD + 1] = chunk.zwzw;
}

void stash(int ahead, int stage)
{
	unrolled(i, W_LOADS)
		if (OWNS(i, BLOCK_N))
			put(stage + w_slot(my_row + i * LOADERS), w_ahead[ahead * W_LOADS + i]);
	unrolled(i, X_LOADS) {
		if (!OWNS(i, BLOCK_M))
			continue;
		uvec4 chunk = x_ahead[ahead * X_LOADS + i] ^ (X_TYPE == TYPE_U8 ? 0x80808080u : 0u);

		put(stage + x_slot(my_row + i * LOADERS), chunk);
		if (ROW_SUMS != 0)
			x_sums[i] += dot_bytes(chunk, uvec4(0x01010101u));
	}
}

#ifdef MATRIX
void multiply(int stage)
{
	unrolled(s, STEPS) {
		int at = stage + (worker_k * STEPS + s) * HOWMANY(FRAGMENT_K, PER_CHUNK);
		RIGHT w[TILE_N];
		LEFT x;

		unrolled(j, TILE_N)
			coopMatLoad(w[j], tiles, at + w_slot(FRAGMENT_COLUMN(j)), PITCH, BY_COLUMN);
		unrolled(i, TILE_M) {
			coopMatLoad(x, tiles, at + x_slot(FRAGMENT_ROW(i)), PITCH, BY_ROW);
			unrolled(j, TILE_N)
				sums[i * TILE_N + j] = coopMatMulAdd(x, w[j], sums[i * TILE_N + j]);
		}
	}
}
#else
float add_products(float sum, vec4 a, vec4 b)
{
	return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

uint accumulate(uint sum, uvec4 x, uvec4 w)
{
	if (W_TYPE == TYPE_I8)
		return sum + uint(dot_bytes(x, w));

	float total = add_products(uintBitsToFloat(sum), unpack_floats(x, W_TYPE),
				   unpack_floats(w, W_TYPE));

	if (W_TYPE == TYPE_F16)
		total = add_products(total, unpack_floats(x.zwzw, W_TYPE),
				     unpack_floats(w.zwzw, W_TYPE));
	return floatBitsToUint(total);
}

void multiply(int stage)
{
	for (int s = 0; s < STEPS; s++) {
		int at = stage + worker_k * STEPS + s;
		uvec4 x[TILE_M];

		unrolled(i, TILE_M)
			x[i] = tiles[at + x_slot(FRAGMENT_ROW(i))];
		unrolled(j, TILE_N) {
			unrolled(lane, 4) {
				uvec4 w = tiles[at + w_slot(FRAGMENT_COLUMN(j) + lane)];

				unrolled(i, TILE_M)
					sums[i * TILE_N + j][lane] =
						accumulate(sums[i * TILE_N + j][lane], x[i], w);
			}
		}
	}
}
#endif

// Rows and columns past the end repeat the last one, and are not stored.
void aim(Index batch, int first_column)
{
	int inner = peel(batch, p.inner_batches), outer = peel(batch, p.outer_batches);

	unrolled(i, X_LOADS) {
		Index image = Index(first_row + my_row + i * LOADERS, p.rows);

		if (rem(p.rows, BLOCK_M) != 0)
			image.x = min(image.x, p.rows - 1);

		ivec3 pixel = peel(image, p.target);

		x_start[i] = p.x_offset + outer * p.x_batch[0] + inner * p.x_batch[1] +
			     image.x * p.x_image;
		x_corner[i] = TRANSPOSED != 0 ? pixel + p.before : pixel * p.stride - p.before;
		if (TRANSPOSED == 0)
			x_start[i] += weigh(pixel * p.stride, p.x_pixel);
		x_start[i] >>= x_whole ? findLSB(PER_CHUNK) : 0;
		x_sums[i] = 0;
	}
	unrolled(i, W_LOADS) {
		int column = first_column + my_row + i * LOADERS, unit = w_whole ? PER_CHUNK : 1;

		if (rem(p.columns, BLOCK_N) != 0)
			column = min(column, p.columns - 1);
		w_start[i] = p.w_offset / unit + outer * (p.w_batch[0] / unit) +
			     inner * (p.w_batch[1] / unit) + column * (p.w_column / unit);
	}
}

void sum_block(int ahead, int first, inout int stage)
{
	int k = first + ahead * BLOCK_K;

	if (ahead > 0 && rem(p.depth, PREFETCH * BLOCK_K) != 0 && k >= p.depth)
		return;
	stash(ahead, stage);
	barrier();
	// The last block is fetched again: under a condition, compilers wait for the loads.
	if ((ahead + PREFETCH) * BLOCK_K < p.depth)
		fetch(ahead, min(k + PREFETCH * BLOCK_K, (p.depth - 1) / BLOCK_K * BLOCK_K));
	multiply(stage);
	if (STAGES != 1)
		stage = STAGE - stage;
	else if (k + BLOCK_K < p.depth)
		barrier();
}

#define FIRST_FETCH(ahead) if ((ahead) * BLOCK_K < p.depth) fetch(ahead, (ahead) * BLOCK_K)
#define SUM_BLOCK(ahead) sum_block(ahead, first, stage)

void main()
{
	Index batch;

	if (!find_group(batch))
		return;

	int first_column = peel(batch, HOWMANY(p.columns, BLOCK_N)) * BLOCK_N, stage = 0;

	first_row = peel(batch, HOWMANY(p.rows, BLOCK_M)) * BLOCK_M;
	y_start = batch.x * p.y_batch + first_row * p.y_row;
	aim(batch, first_column);
	REPEAT_4(FIRST_FETCH, PREFETCH);
	start_sums(first_column, batch.x * p.batch_quads);
	[[dont_unroll]] for (int first = 0; first < p.depth; first += PREFETCH * BLOCK_K) {
		REPEAT_4(SUM_BLOCK, PREFETCH);
	}
	unrolled(i, X_LOADS)
		if (ROW_SUMS != 0 && OWNS(i, BLOCK_M))
			atomicAdd(row_sums[my_row + i * LOADERS], x_sums[i]);
	store_sums();
}
