// SPDX-License-Identifier: MIT
/*
 * The weight decoder. A stream is slices of indices into a palette, optionally with a run of zeros
 * after each. Both are Golomb-Rice codes, cut into chunks: a chunk has unary quotients, then the
 * remainders of the chunk before it. The weights come in the order in which the MACs use them.
 */
#include "npu.h"

#define NO_ZERO_RUNS 6
#define END_OF_STREAM 7
#define UNCOMPRESSED 7
#define MAX_SLICE (1 << 15)
#define CHUNK 12
#define MAX_INDEX 511

/* The indices or the zero runs of a slice. */
struct lane {
	uint32_t values[MAX_SLICE + 1 + CHUNK];
	int wanted;
	int remainder_bits;
	int quotients, complete; /* how many values have their quotient, and their remainder too */
	uint32_t carry;		 /* a quotient that goes on in the next chunk */
};

struct decoder {
	const uint8_t *data;
	size_t position, end; /* in bits */
	bool has_palette, zero_runs, uncompressed, truncated;
	int palette[32], palette_size, palette_bits, direct_offset;
	struct lane indices, runs;
	int16_t *out; /* zeroed */
	size_t count, capacity;
};

/* Past the end it gives zeros, which bring any slice to an end. */
static int take(struct decoder *d, int bits)
{
	int value = 0;

	for (int i = 0; i < bits; i++, d->position++)
		if (d->position < d->end)
			value |= (d->data[d->position / 8] >> d->position % 8 & 1) << i;
	return value;
}

static void add_unary(struct lane *lane, int amount, bool last)
{
	lane->carry += amount;
	if (last) {
		lane->values[lane->quotients++] = lane->carry;
		lane->carry = 0;
	}
}

static void take_run_quotients(struct decoder *d)
{
	for (int i = d->runs.remainder_bits < 3 ? CHUNK : 8; i > 0; i--) {
		int more = take(d, 1);

		add_unary(&d->runs, more, !more);
	}
}

/* A symbol adds 0, 1 or 2: `nonzero` has its first bit, and the second follows where that is set. */
static void take_index_quotients(struct decoder *d, int nonzero)
{
	int symbols = d->uncompressed && d->indices.remainder_bits > 5 ? 8 : CHUNK;

	for (int i = 0; i < symbols; i++) {
		int amount = nonzero >> i & 1 ? 1 + take(d, 1) : 0;

		add_unary(&d->indices, amount, amount < 2 || d->truncated);
	}
}

static void take_remainders(struct decoder *d, struct lane *lane, int up_to)
{
	for (; lane->complete < MIN(up_to, lane->wanted); lane->complete++) {
		uint32_t *value = &lane->values[lane->complete];

		*value = *value << lane->remainder_bits | take(d, lane->remainder_bits);
	}
}

static void take_chunks(struct decoder *d)
{
	struct lane *indices = &d->indices, *runs = &d->runs;

	while (indices->complete < indices->wanted || runs->complete < runs->wanted) {
		int had_indices = indices->quotients, had_runs = runs->quotients;
		/* Whichever lane is ahead sits a chunk out. */
		int lead = d->zero_runs ? had_indices - had_runs : 0;
		bool more_indices = had_indices < indices->wanted && lead < 8;
		int nonzero = more_indices && !d->uncompressed ? take(d, CHUNK) : 0;

		if (had_runs < runs->wanted && lead >= 0)
			take_run_quotients(d);
		if (more_indices)
			take_index_quotients(d, nonzero);
		take_remainders(d, indices, had_indices);
		take_remainders(d, runs, had_runs);
	}
}

static void take_palette(struct decoder *d)
{
	d->direct_offset = take(d, 5);
	d->palette_size = take(d, 5);
	d->palette_size += d->palette_size > 0;
	d->palette_bits = take(d, 3) + 2;
	for (int i = 0; i < d->palette_size; i++)
		d->palette[i] = take(d, d->palette_bits);
	d->has_palette = true;
}

static void start_lane(struct lane *lane, int wanted, int remainder_bits)
{
	lane->wanted = wanted;
	lane->remainder_bits = remainder_bits;
	lane->quotients = 0;
	lane->complete = 0;
	lane->carry = 0;
}

/* These return what is wrong with the stream, or NULL. */
static const char *take_header(struct decoder *d, int run_bits)
{
	int length = take(d, 15) + 1;
	int index_bits = take(d, 3);
	bool zero_runs = run_bits != NO_ZERO_RUNS;

	d->truncated = take(d, 1);

	bool new_palette = take(d, 1);

	d->uncompressed = index_bits == UNCOMPRESSED;
	if ((zero_runs && run_bits > 3) || (!d->uncompressed && index_bits > 5))
		return "has a reserved divisor";
	if (new_palette)
		take_palette(d);
	else if (!d->has_palette || zero_runs != d->zero_runs)
		return "lacks a palette";
	if (d->uncompressed)
		index_bits = d->palette_size ? 32 - __builtin_clz(d->palette_size - 1) :
					       d->palette_bits;
	d->zero_runs = zero_runs;
	start_lane(&d->indices, length, index_bits);
	/* A slice with a new palette starts with a run. */
	start_lane(&d->runs, zero_runs ? length + new_palette : 0, run_bits);
	return NULL;
}

static const char *expand_slice(struct decoder *d)
{
	const uint32_t *run = d->runs.values;

	if (d->runs.wanted > d->indices.wanted)
		d->count += *run++;
	for (int i = 0; i < d->indices.wanted; i++) {
		if (d->indices.values[i] > MAX_INDEX)
			return "has an index of more than 9 bits";

		int index = (int)d->indices.values[i];
		int code = index < d->palette_size ? d->palette[index] :
						     index - d->palette_size + d->direct_offset;

		if (d->count < d->capacity)
			d->out[d->count] = (int16_t)(code & 1 ? -(code / 2) : code / 2);
		d->count += 1 + (d->zero_runs ? *run++ : 0);
	}
	return NULL;
}

static const char *decode(struct decoder *d)
{
	while (d->position < d->end) {
		int run_bits = take(d, 3);

		if (run_bits == END_OF_STREAM) {
			d->position = roundup(d->position, 8);
			d->has_palette = false;
			continue;
		}

		const char *problem = take_header(d, run_bits);

		if (problem)
			return problem;
		take_chunks(d);
		problem = d->position > d->end ? "ends inside a slice" : expand_slice(d);
		if (problem)
			return problem;
	}
	return NULL;
}

/* A walk over the weights in stream order. It only counts them while `stream` is NULL. */
struct order {
	const struct kernel *k;
	int shape[AXES]; /* of one output channel's weights */
	const int16_t *stream;
	size_t position;
	int16_t *weights;
};

/* Eight output channels by eight input channels (one if depthwise), padded with zeros. */
static void place_micro_block(struct order *o, int out, const int at[AXES], bool padding)
{
	int inputs = mixes_channels(o->k) ? 8 : 1;
	size_t tap = ((size_t)at[Y] * o->shape[X] + at[X]) * o->shape[C];

	for (int i = 0; o->stream && !padding && i < ETHOSU_UBLOCK_DEPTH * inputs; i++) {
		int row = out + i / inputs, column = at[C] + i % inputs;

		if (row < o->k->ofm.shape[C] && column < o->shape[C])
			o->weights[row * volume(o->shape) + tap + column] =
				o->stream[o->position + i];
	}
	o->position += (size_t)ETHOSU_UBLOCK_DEPTH * inputs;
}

/* The weights of one sub-kernel and one slice of input channels, for a block of outputs. */
static void place_part(struct order *o, struct box part, int first_out, int end_out)
{
	const struct kernel *k = o->k;
	bool depth_first = mixes_channels(k) && !k->part_kernel_first;
	int width = part.end[X] - part.start[X], used = width * (part.end[Y] - part.start[Y]);
	int group = depth_first ? 1 : k->part_kernel_first ? 4 / k->ifm.type.bytes : 4;
	int per_tap = depth_first ? 4 / k->ifm.type.bytes : 1; /* micro-blocks */

	for (int c = part.start[C]; c < part.end[C]; c += 8 * per_tap) {
		for (int out = first_out; out < end_out; out += ETHOSU_UBLOCK_DEPTH) {
			for (int i = 0; i < roundup(used, group) * per_tap; i++) {
				int tap = i / per_tap;
				int at[AXES] = { part.start[Y] + tap / width,
						 part.start[X] + tap % width, c + i % per_tap * 8 };

				place_micro_block(o, out, at, tap >= used);
			}
		}
	}
}

static void walk(struct order *o)
{
	const struct kernel *k = o->k;
	const int step[AXES] = { k->subkernel / k->window[Y].dilation,
				 k->subkernel / k->window[X].dilation,
				 k->part_kernel_first ? 16 : 32 / k->ifm.type.bytes };
	int across = howmany(o->shape[X], step[X]), down = howmany(o->shape[Y], step[Y]);
	int parts = across * down * howmany(o->shape[C], step[C]);

	o->position = 0;
	for (int out = 0; out < k->ofm.shape[C]; out += k->block[C]) {
		for (int i = 0; i < parts; i++) {
			struct box part = { .start = { i / across % down, i % across,
						       i / across / down } };

			for (enum axis axis = Y; axis < AXES; axis++) {
				part.start[axis] *= step[axis];
				part.end[axis] = MIN(part.start[axis] + step[axis], o->shape[axis]);
			}
			place_part(o, part, out, MIN(out + k->block[C], k->ofm.shape[C]));
		}
	}
}

static int16_t *decode_stream(struct npu *npu, struct linear stream, size_t count)
{
	struct decoder *d = allocate(npu, 1, sizeof(*d));
	int16_t *out = allocate(npu, count, sizeof(*out));

	if (d && out) {
		d->data = linear_data(npu, stream);
		d->end = stream.length * 8;
		d->out = out;
		d->capacity = count;

		const char *problem = decode(d);

		if (problem)
			refuse(npu, NPU_BAD_WEIGHTS, "the weight stream %s", problem);
		else if (d->count != count)
			refuse(npu, NPU_BAD_WEIGHTS, "the weight stream has %zu weights, not %zu",
			       d->count, count);
	}
	free(d);
	return out;
}

int16_t *load_weights(struct npu *npu, const struct kernel *k)
{
	struct order o = { .k = k,
			   .shape = { taps(&k->window[Y]), taps(&k->window[X]),
				      mixes_channels(k) ? k->ifm.shape[C] : 1 } };

	o.weights = allocate(npu, k->ofm.shape[C] * volume(o.shape), sizeof(*o.weights));
	if (!o.weights)
		return NULL;
	walk(&o);

	int16_t *stream = decode_stream(npu, k->weights, o.position);

	if (npu->status) {
		free(o.weights);
		o.weights = NULL;
	} else {
		o.stream = stream;
		walk(&o);
	}
	free(stream);
	return o.weights;
}
