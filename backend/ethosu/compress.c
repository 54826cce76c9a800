// SPDX-License-Identifier: MIT
/*
 * The NPU's weight compression. A weight becomes an index: its place in a palette of common
 * values, or else its value beyond that palette. Zeros may be taken out and coded as runs. Indices
 * and runs are Golomb-Rice codes, in slices that each have their own divisors.
 *
 * A histogram picks the palette and whether to use runs. A shortest-path search over groups of
 * weights then picks the slices.
 */
#include <endian.h>
#include <string.h>

#include "backend/ethosu/plan.h"

#define VALUES 512
#define MAX_PALETTE 32
#define MAX_OFFSET 31
#define MAX_SLICE 32767
#define MAX_QUOTIENT 31
#define DIVISORS 6     /* of indices, as shifts */
#define RUN_DIVISORS 4 /* of zero runs */
#define HEADER_BITS 40 /* of a slice, with the slots that its last chunks waste */
#define GROUP 32
#define CHUNK_SLOTS 12
#define SHORT_CHUNK_SLOTS 8
#define MAX_LEAD 8 /* of the indices over the runs */
#define UNCODABLE (1 << 24)

/* Codes in a slice's header. */
#define NO_RUNS 6
#define END_OF_STREAM 7
#define UNCOMPRESSED 7

/* How a slice codes its indices: a divisor, one for quotients of up to 2, or fixed width. */
enum coding {
	RICE,
	TRUNCATED = RICE + DIVISORS,
	FIXED = TRUNCATED + DIVISORS,
	CODINGS,
};

#define STATES (CODINGS * RUN_DIVISORS)
#define STATE_RANGE 64

struct alphabet {
	bool runs;
	uint32_t size, offset;
	uint32_t value_bits; /* of a palette entry; without a palette, of a fixed-width index */
	uint32_t fixed_bits;
	uint16_t palette[MAX_PALETTE], index[VALUES];
};

struct bits {
	uint8_t *next;
	uint64_t pending;
	uint32_t count;
};

/* One of the two interleaved sequences of a slice. Its quotients go out through slots. */
struct lane {
	const uint32_t *values;
	uint32_t shift;
	size_t count;
	size_t done; /* whose quotients are out */
	size_t sent; /* whose remainders are out */
};

/* Slots of indices that are made and not yet out, a bit for each. */
struct slots {
	uint32_t first, second, last;
	uint32_t count, second_count;
	size_t next; /* the index to make slots of */
};

struct compressor {
	struct alphabet alphabet;
	uint32_t *indices, *runs; /* runs[i] zeros come before indices[i] */
	size_t count, total_zeros;
	uint8_t *states; /* per group: its coding + CODINGS * its divisor of runs */
	struct bits bits;
};

/* Up to 56 bits. */
static inline void put(struct bits *bits, uint64_t value, uint32_t count)
{
	uint64_t word;

	bits->pending |= value << bits->count;
	bits->count += count;
	word = htole64(bits->pending);
	memcpy(bits->next, &word, sizeof(word));
	bits->next += bits->count / 8;
	bits->pending >>= bits->count & ~7u;
	bits->count %= 8;
}

static uint32_t width_of(uint32_t value)
{
	return value ? 32 - __builtin_clz(value) : 0;
}

/* Bits for @count indices, from the sums of their quotients and of those above 0. */
static inline int64_t coding_bits(const struct alphabet *alphabet, int coding, int64_t count,
				  uint32_t largest, const int64_t *sums, const int64_t *nonzero)
{
	int shift = coding % DIVISORS;

	if (coding == FIXED)
		return largest < (alphabet->size ?: VALUES) ? count * alphabet->fixed_bits : -1;
	if (largest >> shift > (coding < TRUNCATED ? MAX_QUOTIENT : 2))
		return -1;
	return count * (shift + 1) + (coding < TRUNCATED ? sums : nonzero)[shift];
}

static void fill_palette(struct alphabet *alphabet, const size_t *histogram, uint32_t limit)
{
	for (uint32_t value = 0; limit && value < VALUES; value++) {
		uint32_t at = alphabet->size;

		if (!histogram[value])
			continue;
		while (at && histogram[alphabet->palette[at - 1]] < histogram[value])
			at--;
		if (at == limit)
			continue;
		alphabet->size = MIN(alphabet->size + 1, limit);
		memmove(&alphabet->palette[at + 1], &alphabet->palette[at],
			(alphabet->size - 1 - at) * sizeof(*alphabet->palette));
		alphabet->palette[at] = (uint16_t)value;
	}
	/* The header has no way to say 1. */
	if (alphabet->size == 1)
		alphabet->size = 2;
}

/* Returns the bits that one slice would take. */
static int64_t make_alphabet(struct alphabet *alphabet, const size_t *histogram, bool palette)
{
	int64_t sums[DIVISORS] = { 0 }, nonzero[DIVISORS] = { 0 }, count = 0, least = INT64_MAX;
	uint32_t top = VALUES - 1, widest = 0, largest = 0;

	while (!histogram[top])
		top--;
	/* An index has 9 bits too, which limits the palette in front of a large value. */
	fill_palette(alphabet, histogram,
		     palette && top < VALUES - 2 ? MIN(VALUES - 1 - top, MAX_PALETTE) : 0);
	while (alphabet->offset < MAX_OFFSET && !histogram[alphabet->offset])
		alphabet->offset++;
	for (uint32_t value = alphabet->offset; value <= top; value++)
		alphabet->index[value] = (uint16_t)(value + alphabet->size - alphabet->offset);
	for (uint32_t i = alphabet->size; i--;) {
		alphabet->index[alphabet->palette[i]] = (uint16_t)i;
		widest = MAX(widest, alphabet->palette[i]);
	}

	for (uint32_t value = 0; value <= top; value++) {
		uint32_t index = alphabet->index[value];

		if (!histogram[value])
			continue;
		count += (int64_t)histogram[value];
		largest = MAX(largest, index);
		for (int shift = 0; shift < DIVISORS; shift++) {
			sums[shift] += (int64_t)histogram[value] * (index >> shift);
			nonzero[shift] += index >> shift ? (int64_t)histogram[value] : 0;
		}
	}
	alphabet->value_bits = MAX(width_of(alphabet->size ? widest : largest), 2);
	alphabet->fixed_bits = alphabet->size ? width_of(alphabet->size - 1) : alphabet->value_bits;
	for (int coding = 0; coding < CODINGS; coding++) {
		int64_t bits = coding_bits(alphabet, coding, count, largest, sums, nonzero);

		if (bits >= 0)
			least = MIN(least, bits);
	}
	return least + (int64_t)alphabet->size * alphabet->value_bits;
}

static void choose_alphabet(struct compressor *c, const uint16_t *weights, size_t count)
{
	size_t histogram[VALUES] = { 0 }, zeros;
	int64_t least = INT64_MAX;

	for (size_t i = 0; i < count; i++)
		histogram[weights[i]]++;
	zeros = histogram[0];
	for (int choice = 0; choice < 4; choice++) {
		struct alphabet trial = { .runs = choice & 2 };
		int64_t bits = 0;

		if (trial.runs) {
			/* A slice needs an index, so the first of nothing but zeros stays one. */
			histogram[0] = zeros == count;
			bits = (int64_t)MIN(count, (count - zeros) * RUN_DIVISORS + zeros / 8);
		}
		bits += make_alphabet(&trial, histogram, choice & 1);
		if (bits < least) {
			least = bits;
			c->alphabet = trial;
		}
	}
	c->total_zeros = zeros;
}

static void split_runs(struct compressor *c, const uint16_t *weights, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (c->alphabet.runs && !weights[i] && (i || c->total_zeros < count))
			c->runs[c->count]++;
		else
			c->indices[c->count++] = c->alphabet.index[weights[i]];
	}
}

/* The arrays are padded with zeros to whole groups. */
static void group_bits(const struct compressor *c, size_t group, int32_t *index_bits,
		       int64_t *run_bits)
{
	const uint32_t *indices = &c->indices[group * GROUP];
	int64_t sums[DIVISORS], nonzero[DIVISORS];
	uint32_t largest = 0;

	for (int i = 0; i < GROUP; i++)
		largest = MAX(largest, indices[i]);
	for (int shift = 0; shift < DIVISORS; shift++) {
		uint32_t sum = 0, above = 0;

		for (int i = 0; i < GROUP; i++) {
			sum += indices[i] >> shift;
			above += indices[i] >> shift != 0;
		}
		sums[shift] = sum;
		nonzero[shift] = above;
	}
	for (int coding = 0; coding < CODINGS; coding++) {
		int64_t bits = coding_bits(&c->alphabet, coding, GROUP, largest, sums, nonzero);

		index_bits[coding] = bits < 0 ? UNCODABLE : (int32_t)bits;
	}
	for (int shift = 0; c->alphabet.runs && shift < RUN_DIVISORS; shift++) {
		run_bits[shift] = (int64_t)GROUP * (shift + 1);
		for (int i = 1; i <= GROUP; i++)
			run_bits[shift] += c->runs[group * GROUP + i] >> shift;
	}
}

static enum nna_status choose_slices(struct compressor *c)
{
	int run_divisors = c->alphabet.runs ? RUN_DIVISORS : 1, best = 0;
	size_t groups = howmany(c->count, GROUP);
	/* Per group: the states whose best path starts a slice there. */
	uint64_t *starts = new_array(uint64_t, groups);
	int64_t cost[STATES] = { 0 };

	if (!starts)
		return nna_no_memory();
	for (size_t group = 0; group < groups; group++) {
		int64_t restart = cost[best] + HEADER_BITS, run_bits[RUN_DIVISORS] = { 0 };
		int32_t index_bits[CODINGS];
		int64_t least = INT64_MAX;
		uint64_t restarted = 0;

		group_bits(c, group, index_bits, run_bits);
		c->states[group] = (uint8_t)best;
		for (int state = 0, run = 0; run < run_divisors; run++) {
			for (int coding = 0; coding < CODINGS; coding++, state++) {
				restarted |= (uint64_t)(restart < cost[state]) << state;
				cost[state] = MIN(cost[state], restart) + index_bits[coding] +
					      run_bits[run];
				/* The state rides in the low bits, so that nothing branches. */
				least = MIN(least, cost[state] * STATE_RANGE + state);
			}
		}
		starts[group] = restarted;
		best = (int)(least % STATE_RANGE);
	}
	for (size_t group = groups; group--;) {
		int before = starts[group] >> best & 1 ? c->states[group] : best;

		c->states[group] = (uint8_t)best;
		best = before;
	}
	free(starts);
	return NNA_OK;
}

/*
 * Each of a chunk's 12 slots holds 0, 1 or 2 of a quotient: a first bit for more than 0, and then
 * a second bit for more than 1. Unless quotients are truncated, a 2 continues in the next slot.
 */
static inline void fill_slots(struct slots *slots, const struct lane *lane, bool truncated)
{
	while (slots->count < CHUNK_SLOTS && slots->next < lane->count) {
		uint32_t quotient = lane->values[slots->next++] >> lane->shift;
		uint32_t twos = truncated ? 0 : quotient / 2, rest = quotient - 2 * twos;
		uint32_t ones = (1u << twos) - 1, filled = rest > 0;

		slots->first |= (ones | filled << twos) << slots->count;
		slots->second |= (ones | rest / 2) << slots->second_count;
		slots->count += twos + 1;
		slots->second_count += twos + filled;
		slots->last |= 1u << (slots->count - 1);
	}
}

static inline uint32_t take_bits(uint32_t *bits, uint32_t count)
{
	uint32_t taken = *bits & ((1u << count) - 1);

	*bits >>= count;
	return taken;
}

/* In unary. @spent is what earlier chunks held of the first. */
static void put_run_quotients(struct bits *bits, struct lane *lane, uint32_t *spent)
{
	uint32_t slots = lane->shift < 3 ? CHUNK_SLOTS : SHORT_CHUNK_SLOTS, unary = 0;

	for (uint32_t slot = 0; slot < slots && lane->done < lane->count; slot++) {
		bool continues = lane->values[lane->done] >> lane->shift > *spent;

		unary |= (uint32_t)continues << slot;
		*spent = continues ? *spent + 1 : 0;
		lane->done += !continues;
	}
	put(bits, unary, slots);
}

static inline void put_remainders(struct bits *bits, struct lane *lane, size_t end)
{
	uint32_t mask = (1u << lane->shift) - 1;

	while (lane->sent < end) {
		uint64_t word = 0;
		uint32_t count = 0;

		for (; lane->sent < end && count + lane->shift <= 56; count += lane->shift)
			word |= (uint64_t)(lane->values[lane->sent++] & mask) << count;
		put(bits, word, count);
	}
}

/* Remainders trail their quotients by one chunk, and neither lane runs far ahead. */
static void put_chunks(struct bits *out, struct lane indices, struct lane runs, int coding)
{
	uint32_t fixed_slots = indices.shift < DIVISORS ? CHUNK_SLOTS : SHORT_CHUNK_SLOTS,
		 spent = 0;
	struct slots slots = { 0 };
	struct bits bits = *out;

	while (indices.sent < indices.count || runs.sent < runs.count) {
		size_t indices_before = indices.done, runs_before = runs.done;
		bool more_indices = indices.done < indices.count &&
				    (!runs.count || indices.done < runs.done + MAX_LEAD);
		uint32_t seconds = 0;

		if (more_indices && coding == FIXED) {
			indices.done = MIN(indices.done + fixed_slots, indices.count);
		} else if (more_indices) {
			uint32_t first;

			fill_slots(&slots, &indices, coding >= TRUNCATED);
			first = take_bits(&slots.first, CHUNK_SLOTS);
			seconds = __builtin_popcount(first);
			indices.done += __builtin_popcount(take_bits(&slots.last, CHUNK_SLOTS));
			slots.count -= MIN(slots.count, CHUNK_SLOTS);
			slots.second_count -= seconds;
			put(&bits, first, CHUNK_SLOTS);
		}
		if (runs.done < runs.count && indices_before >= runs.done)
			put_run_quotients(&bits, &runs, &spent);
		put(&bits, take_bits(&slots.second, seconds), seconds);
		put_remainders(&bits, &indices, indices_before);
		put_remainders(&bits, &runs, runs_before);
	}
	*out = bits;
}

static void put_slice(struct compressor *c, size_t start, size_t count, int state)
{
	const struct alphabet *alphabet = &c->alphabet;
	int coding = state % CODINGS;
	struct lane indices = { .values = c->indices + start, .count = count };
	struct lane runs = { .shift = state / CODINGS };

	indices.shift = coding == FIXED ? alphabet->fixed_bits : (uint32_t)coding % DIVISORS;
	/* A run follows each index. The slice that brings the palette also starts with one. */
	if (alphabet->runs) {
		runs.values = c->runs + start + (start > 0);
		runs.count = count + !start;
	}
	put(&c->bits, alphabet->runs ? runs.shift : NO_RUNS, 3);
	put(&c->bits, (uint32_t)count - 1, 15);
	put(&c->bits, coding == FIXED ? UNCOMPRESSED : indices.shift, 3);
	put(&c->bits, coding >= TRUNCATED && coding != FIXED, 1);
	put(&c->bits, !start, 1);
	if (!start) {
		put(&c->bits, alphabet->offset, 5);
		put(&c->bits, alphabet->size ? alphabet->size - 1 : 0, 5);
		put(&c->bits, alphabet->value_bits - 2, 3);
		for (uint32_t i = 0; i < alphabet->size; i++)
			put(&c->bits, alphabet->palette[i], alphabet->value_bits);
	}
	put_chunks(&c->bits, indices, runs, coding);
}

static enum nna_status put_stream(struct compressor *c, size_t count, struct u65_bytes *out)
{
	/* At worst 32 bits of quotient and 5 of remainder, a run, and a share of a header. */
	uint8_t *stream = u65_reserve(out, 7 * count + 8 * CACHE_LINE);

	if (!stream)
		return nna_no_memory();
	c->bits.next = stream;
	for (size_t start = 0, end; start < c->count; start = end) {
		int state = c->states[start / GROUP];

		end = start + GROUP;
		while (end < c->count && c->states[end / GROUP] == state &&
		       end + GROUP - start <= MAX_SLICE)
			end += GROUP;
		put_slice(c, start, MIN(end, c->count) - start, state);
	}
	put(&c->bits, END_OF_STREAM, 3);
	while (c->bits.count || (c->bits.next - stream) % ETHOSU_ALIGN)
		put(&c->bits, 1, 1);
	out->size += c->bits.next - stream;
	return NNA_OK;
}

enum nna_status u65_compress(const uint16_t *weights, size_t count, struct u65_bytes *out)
{
	struct compressor c = {
		.indices = new_array(uint32_t, count + GROUP),
		.runs = new_array(uint32_t, count + GROUP + 1),
		.states = new_array(uint8_t, howmany(count, GROUP)),
	};
	enum nna_status status = c.indices && c.runs && c.states ? NNA_OK : nna_no_memory();

	if (!status) {
		choose_alphabet(&c, weights, count);
		split_runs(&c, weights, count);
		status = choose_slices(&c);
	}
	if (!status)
		status = put_stream(&c, count, out);
	free(c.indices);
	free(c.runs);
	free(c.states);
	return status;
}
