// SPDX-License-Identifier: MIT
// The sums leave through shared memory, as many bands at a time as fit. That adds up the workers
// that shared the depth, and lets neighbouring threads write neighbouring quads.
//
// The shader supplies WORKING, the chunks of shared memory that it needs until then, and
// locate_row(), which finds column 0 of a row of the block in y if that row is to be stored.

const int QUADS = BLOCK_N / 4, SUM_PITCH = QUADS + 1, BAND_SUMS = WORKERS_K * BAND * SUM_PITCH;
const int PASSES = HOWMANY(TILE_M, MAX(WORKING / BAND_SUMS, 1));
const int PASS_BANDS = HOWMANY(TILE_M, PASSES), PASS_ROWS = PASS_BANDS * BAND;

shared uvec4 tiles[MAX(WORKING, BAND_SUMS)];
shared int row_sums[ROW_SUMS != 0 ? BLOCK_M : 1];

const int WRITERS = THREADS / QUADS, SWEEPS = HOWMANY(PASS_ROWS, WRITERS);
// Whether there are few enough to hold from the start.
const bool EARLY_RESIDUAL = PASSES * SWEEPS <= 8 * MIN(PREFETCH, 1);
Index my_line = Index(thread, THREADS);
int my_quad = peel(my_line, QUADS), my_column;
Channels my_channels;
uvec4 residuals[PASSES * SWEEPS];

bool writes(int pass, int sweep, out int at)
{
	int line = my_line.x + sweep * WRITERS, rows = min(PASS_ROWS, BLOCK_M - pass * PASS_ROWS);
	bool stored = locate_row(pass * PASS_ROWS + line, at);

	at += my_column;
	return stored && (THREADS % QUADS == 0 || my_line.x < WRITERS) &&
	       ((sweep + 1) * WRITERS <= rows || line < rows) &&
	       (rem(p.columns, BLOCK_N) == 0 || my_column < p.columns);
}

void fetch_residuals()
{
	int at;

	unrolled(i, PASSES * SWEEPS)
		if (writes(i / SWEEPS, i % SWEEPS, at))
			residuals[i] = z_some(at, p.columns - my_column);
}

// Also starts the loads that the end will need. The biases of column 0 are at @first_quad.
void start_sums(int first_column, int first_quad)
{
	my_column = first_column + my_quad * 4;
	my_channels = load_channels(first_quad + (min(my_column, p.columns - 1) >> 2));
	if (RESIDUAL != 0 && EARLY_RESIDUAL)
		fetch_residuals();
	unrolled(i, TILE_M * TILE_N)
		sums[i] = SUMS(0);
	if (ROW_SUMS != 0)
		for (int row = thread; row < BLOCK_M; row += THREADS)
			row_sums[row] = 0;
}

void spill(int band, int j)
{
	int mine =
		(worker_k * PASS_ROWS + FRAGMENT_ROW(0)) * SUM_PITCH + worker_n * (FRAGMENT_N / 4);
	int at = mine + (band % PASS_BANDS * BAND * SUM_PITCH + j * WORKERS_N * FRAGMENT_N / 4);

#ifdef MATRIX
	coopMatStore(sums[band * TILE_N + j], tiles, at, SUM_PITCH, BY_ROW);
#else
	tiles[at] = sums[band * TILE_N + j];
#endif
}

uvec4 gather_sum(int pass, int sweep)
{
	int from = my_line.x * SUM_PITCH + my_quad + sweep * WRITERS * SUM_PITCH;
	uvec4 sum = tiles[from];

	unrolled(k, WORKERS_K - 1) {
		uvec4 more = tiles[from + (k + 1) * PASS_ROWS * SUM_PITCH];

		sum = IS_BYTE(X_TYPE) ?
			      sum + more :
			      floatBitsToUint(uintBitsToFloat(sum) + uintBitsToFloat(more));
	}
	if (ROW_SUMS != 0)
		sum -= my_channels.zero *
		       uint(row_sums[pass * PASS_ROWS + sweep * WRITERS + my_line.x]);
	return sum;
}

void write_pass(int pass)
{
	int at;

	barrier();
	unrolled(i, PASS_BANDS * TILE_N)
		if (pass * PASS_BANDS + i / TILE_N < TILE_M)
			spill(pass * PASS_BANDS + i / TILE_N, i % TILE_N);
	barrier();
	unrolled(sweep, SWEEPS)
		if (writes(pass, sweep, at))
			store_some(at, p.columns - my_column,
				   finish(gather_sum(pass, sweep), my_channels,
					  residuals[pass * SWEEPS + sweep]));
}

void store_sums()
{
	if (RESIDUAL != 0 && !EARLY_RESIDUAL)
		fetch_residuals();
	REPEAT_8(write_pass, PASSES);
}
