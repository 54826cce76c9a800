// SPDX-License-Identifier: MIT
/* Top-k and cumulative sums: lanes that must be walked in order, shared out among threads. */
#include "backend/cpu/ops/ops.h"

/* A block of a lane whose extreme is not among the best so far is passed over whole. */
#define SKIP_BLOCK 64
#define SUM_COLUMNS 64

static struct cpu_lanes lanes_of(const struct cpu_step *step)
{
	struct cpu_lanes lanes;

	cpu_find_lanes(step->in[0],
		       1u << (step->op == NNA_OP_TOP_K ? step->params.top_k.axis :
							 step->params.cumsum.axis),
		       &lanes);
	return lanes;
}

static bool is_f32(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return cpu_is_f32(step->in[0]) && cpu_is_f32(step->out[0]) && lanes_of(step).length > 1;
}

static double estimate(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return 2 * (double)nna_desc_elements(&step->in[0]->desc);
}

/* @key is the value, negated when the smallest are wanted. */
struct entry {
	float key;
	uint32_t place;
};

static bool is_worse(struct entry a, struct entry b)
{
	return a.key < b.key || (!(a.key > b.key) && a.place > b.place);
}

/* In a heap with the worst on top. */
static void sink(struct entry *heap, size_t count, size_t at, struct entry moving)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && is_worse(heap[child + 1], heap[child]))
			child++;
		if (!is_worse(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void find_best(const struct cpu_step *step, const struct cpu_task *task, const float *from,
		      struct cpu_lanes lanes, struct entry *heap)
{
	const struct nna_top_k_params *p = &step->params.top_k;
	float sign = p->smallest ? -1 : 1;
	uint32_t k = p->k;

	for (uint32_t i = k; i--;)
		sink(heap, k, i, (struct entry){ sign * from[i * lanes.inner], i });
	for (uint32_t block = k; block < lanes.length; block += SKIP_BLOCK) {
		uint32_t end = MIN(block + SKIP_BLOCK, lanes.length);

		if (lanes.inner == 1 &&
		    sign * task->isa->reduce->fold_row[p->smallest ? FOLD_MIN : FOLD_MAX](
				   from + block, end - block) <=
			    heap->key)
			continue;
		for (uint32_t i = block; i < end; i++)
			if (sign * from[i * lanes.inner] > heap->key)
				sink(heap, k, 0, (struct entry){ sign * from[i * lanes.inner], i });
	}
}

static enum nna_status create_top_k(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	struct cpu_lanes lanes = lanes_of(step);

	step->window =
		(struct cpu_window){ .count = lanes.outer, .granule = 1, .columns = lanes.inner };
	step->scratch_bytes = step->params.top_k.k * sizeof(struct entry);
	return NNA_OK;
}

static enum nna_status run_top_k(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *places = step->output_count > 1 ? step->out[1] : NULL;
	struct entry *heap = (struct entry *)task->scratch;
	struct cpu_lanes lanes = lanes_of(step);
	size_t k = step->params.top_k.k;

	for (size_t outer = task->begin; outer < task->end; outer++) {
		for (size_t column = task->first_column; column < task->end_column; column++) {
			const float *from = (const float *)cpu_data(task, step->in[0]) +
					    outer * lanes.length * lanes.inner + column;

			find_best(step, task, from, lanes, heap);
			for (size_t left = k; left--; sink(heap, left, 0, heap[left])) {
				size_t at = (outer * k + left) * lanes.inner + column;

				((float *)cpu_data(task, step->out[0]))[at] =
					from[heap->place * lanes.inner];
				if (places && places->desc.type == NNA_I64)
					((int64_t *)cpu_data(task, places))[at] = heap->place;
				else if (places)
					((int32_t *)cpu_data(task, places))[at] =
						(int32_t)heap->place;
			}
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_top_k = { "f32_top_k",  0,    is_f32,   estimate,
					create_top_k, NULL, run_top_k };

static enum nna_status create_cumsum(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	struct cpu_lanes lanes = lanes_of(step);

	step->window = (struct cpu_window){ .count = lanes.outer,
					    .granule = 1,
					    .columns = howmany(lanes.inner, SUM_COLUMNS) };
	return NNA_OK;
}

/* In double, as a long float sum would lose its small terms. */
static inline void add_along(const struct nna_cumsum_params *p, float *restrict to,
			     const float *restrict from, struct cpu_lanes lanes, size_t columns)
{
	double sums[SUM_COLUMNS];

	memset(sums, 0, columns * sizeof(*sums));
	for (size_t n = 0; n < lanes.length; n++) {
		size_t row = (p->reverse ? lanes.length - 1 - n : n) * lanes.inner;

		for (size_t i = 0; i < columns; i++) {
			double before = sums[i];

			sums[i] += from[row + i];
			to[row + i] = (float)(p->exclusive ? before : sums[i]);
		}
	}
}

static enum nna_status run_cumsum(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct nna_cumsum_params params = step->params.cumsum;
	struct cpu_lanes lanes = lanes_of(step);

	for (size_t outer = task->begin; outer < task->end; outer++) {
		for (size_t column = task->first_column; column < task->end_column; column++) {
			size_t first = column * SUM_COLUMNS,
			       at = outer * lanes.length * lanes.inner + first;
			const float *from = (const float *)cpu_data(task, step->in[0]) + at;
			float *to = (float *)cpu_data(task, step->out[0]) + at;

			/* With a constant count the one sum stays in a register. */
			if (lanes.inner == 1)
				add_along(&params, to, from, lanes, 1);
			else
				add_along(&params, to, from, lanes,
					  MIN(lanes.inner - first, SUM_COLUMNS));
		}
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_cumsum = { "f32_cumsum",	CPU_PORTABLE, is_f32,	 estimate,
					 create_cumsum, NULL,	      run_cumsum };
