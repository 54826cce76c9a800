// SPDX-License-Identifier: MIT
/* Reductions, arg-min and arg-max, top-k and cumulative sums. */
#include "backend/ref/fixed.h"
#include "backend/ref/ref.h"

/* @within visits the @count elements that make one result, counted from its @start. */
struct reduction {
	enum nna_reduce_kind kind;
	struct tensor x, y;
	struct walk within;
	size_t start, count;
};

static size_t next(struct reduction *r)
{
	return r->start + walk_next(&r->within);
}

static void reduce_extreme(struct reduction *r, size_t at)
{
	bool smallest = r->kind == NNA_REDUCE_MIN;
	size_t best = r->start;

	for (size_t n = 0; n < r->count; n++) {
		size_t i = next(r);

		if (is_greater(&r->x, smallest ? best : i, smallest ? i : best) ||
		    isnan(get_real(&r->x, i)))
			best = i;
	}
	if (r->count)
		ref_transfer(&r->y, at, &r->x, best);
	else
		ref_set_real(&r->y, at, smallest ? INFINITY : -INFINITY);
}

static float reduce_real(struct reduction *r)
{
	bool multiplies = r->kind == NNA_REDUCE_PRODUCT;
	double total = multiplies;

	for (size_t n = 0; n < r->count; n++) {
		double value = get_real(&r->x, next(r));

		total = multiplies ? total * value : total + value;
	}
	return (float)(r->kind == NNA_REDUCE_MEAN ? total / (double)r->count : total);
}

static int64_t integer_total(struct reduction *r, bool multiplies)
{
	uint64_t total = multiplies;

	for (size_t n = 0; n < r->count; n++) {
		int64_t value = get_steps(&r->x, next(r));

		total = multiplies ? total * value : total + value;
	}
	return (int64_t)total;
}

static int64_t reduce_integer(struct reduction *r)
{
	int64_t total = integer_total(r, r->kind == NNA_REDUCE_PRODUCT);

	return r->kind == NNA_REDUCE_MEAN && r->count ? total / (int64_t)r->count : total;
}

/* Each factor takes an equal share of the rescaling, so that the running product stays small. */
static int32_t quantized_product(struct reduction *r)
{
	struct multiplier m = fixed_multiplier(r->x.scale / pow(r->y.scale, 1 / (double)r->count));
	int64_t total = get_steps(&r->x, next(r));

	for (size_t n = 1; n < r->count; n++)
		total = fixed_rescale_wide(total * get_steps(&r->x, next(r)), m);
	return fixed_rescale_wide(total, m);
}

static int32_t quantized_sum(struct reduction *r)
{
	int64_t total = integer_total(r, false), count = r->kind == NNA_REDUCE_MEAN ? r->count : 1;
	struct multiplier m = fixed_multiplier((double)r->x.scale / r->y.scale);
	int shift = MIN(63 - __builtin_clzll(count), 31 + m.shift);

	m.mantissa = (int32_t)(((int64_t)m.mantissa << shift) / count);
	m.shift -= shift;
	return fixed_rescale(total, m);
}

enum nna_status ref_reduce(const struct job *job)
{
	const struct nna_reduce_params *p = &job->params->reduce;
	struct reduction r = { p->kind, ref_input(job, 0), ref_output(job, 0), .count = 1 };
	struct walk starts = broadcast_walk(&r.x, &r.x);

	r.within = starts;
	for (int32_t d = 0; d < r.x.rank; d++) {
		(p->axes >> d & 1 ? &starts : &r.within)->shape[d] = 1;
		r.count *= r.within.shape[d];
	}
	for (size_t at = 0; at < r.y.count; at++) {
		r.start = walk_next(&starts);
		if (r.kind == NNA_REDUCE_MIN || r.kind == NNA_REDUCE_MAX)
			reduce_extreme(&r, at);
		else if (is_plain_int(&r.x))
			ref_set_wrapped(&r.y, at, reduce_integer(&r));
		else if (!fixed_point_pair(&r.x, &r.y) || !r.count)
			ref_set_real(&r.y, at, reduce_real(&r));
		else if (r.kind == NNA_REDUCE_PRODUCT)
			ref_set_steps(&r.y, at, quantized_product(&r));
		else
			ref_set_steps(&r.y, at, quantized_sum(&r));
	}
	return NNA_OK;
}

/* The order of the places along one lane: by value, and among equals by place. */
struct ranking {
	struct tensor x;
	struct lanes lanes;
	size_t lane;
	bool smallest, last_first;
};

static bool ranks_above(const struct ranking *r, size_t a, size_t b)
{
	size_t i = lane_index(&r->lanes, r->lane, a), j = lane_index(&r->lanes, r->lane, b);

	if (is_greater(&r->x, i, j))
		return !r->smallest;
	if (is_greater(&r->x, j, i))
		return r->smallest;
	return r->last_first ? a > b : a < b;
}

enum nna_status ref_arg(const struct job *job)
{
	const struct nna_arg_params *p = &job->params->arg;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	struct ranking r = { x, lanes_along(&x, p->axis, p->axis), 0, p->smallest, p->last_index };

	for (; r.lane < r.lanes.count; r.lane++) {
		size_t best = 0;

		for (size_t i = 1; i < r.lanes.length; i++)
			if (ranks_above(&r, i, best))
				best = i;
		ref_set_int(&y, r.lane, (int64_t)best);
	}
	return NNA_OK;
}

/* A heap, because the C library's sort may allocate. */
static void sift_down(const struct ranking *r, uint32_t *heap, size_t count, size_t at)
{
	uint32_t moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && ranks_above(r, heap[child + 1], heap[child]))
			child++;
		if (!ranks_above(r, heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

uint64_t ref_top_k_scratch(const struct job *job)
{
	return (uint64_t)ref_input(job, 0).shape[job->params->top_k.axis] * sizeof(uint32_t);
}

enum nna_status ref_top_k(const struct job *job)
{
	const struct nna_top_k_params *p = &job->params->top_k;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0), index = ref_output(job, 1);
	struct ranking r = { x, lanes_along(&x, p->axis, p->axis), 0, p->smallest, false };
	struct lanes kept = lanes_along(&y, p->axis, p->axis);
	uint32_t *heap = job->scratch;

	for (; r.lane < r.lanes.count; r.lane++) {
		size_t count = r.lanes.length;

		for (size_t i = count; i--;) {
			heap[i] = i;
			sift_down(&r, heap, count, i);
		}
		for (size_t i = 0; i < kept.length; i++) {
			size_t at = lane_index(&kept, r.lane, i);

			ref_transfer(&y, at, &x, lane_index(&r.lanes, r.lane, heap[0]));
			ref_set_int(&index, at, heap[0]);
			heap[0] = heap[--count];
			sift_down(&r, heap, count, 0);
		}
	}
	return NNA_OK;
}

enum nna_status ref_cumsum(const struct job *job)
{
	const struct nna_cumsum_params *p = &job->params->cumsum;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	struct lanes lanes = lanes_along(&x, p->axis, p->axis);

	for (size_t lane = 0; lane < lanes.count; lane++) {
		uint64_t whole = 0;
		double real = 0;

		for (size_t n = 0; n < lanes.length; n++) {
			size_t i = lane_index(&lanes, lane, p->reverse ? lanes.length - 1 - n : n);
			uint64_t next_whole = whole + get_int(&x, i);
			double next_real = real + get_real(&x, i);

			if (is_plain_int(&x))
				ref_set_wrapped(&y, i, p->exclusive ? whole : next_whole);
			else
				ref_set_real(&y, i, (float)(p->exclusive ? real : next_real));
			whole = next_whole;
			real = next_real;
		}
	}
	return NNA_OK;
}
