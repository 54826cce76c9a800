// SPDX-License-Identifier: MIT
/*
 * On hardware, kernels and DMA run side by side, and a kernel starts while the one before it
 * ends. This file refuses a stream in which work that may overlap in time shares a byte.
 */
#include <string.h>

#include "npu.h"

static void add_span(struct npu *npu, struct footprint *f, const uint8_t *data, size_t length)
{
	struct span span = { (uintptr_t)data, (uintptr_t)data + length };

	if (f->count && f->spans[f->count - 1].end == span.start) {
		f->spans[f->count - 1].end = span.end;
		return;
	}
	if (f->count == f->capacity) {
		size_t capacity = 2 * f->capacity + 16;
		struct span *spans = reallocarray(f->spans, capacity, sizeof(*spans));

		if (!spans) {
			refuse(npu, NPU_UNMODELLED, "the model is out of memory");
			return;
		}
		f->spans = spans;
		f->capacity = capacity;
	}
	f->unsorted |= f->count && span.start < f->spans[f->count - 1].start;
	f->spans[f->count++] = span;
}

static void add_box(struct npu *npu, struct footprint *f, const struct feature_map *map,
		    struct box box)
{
	const uint8_t *data = npu->job->regions[map->region].data;

	for (int y = box.start[Y]; y < box.end[Y]; y++) {
		for (int c = box.start[C], next; c < box.end[C]; c = next) {
			next = map->bricks ? MIN(roundup(c + 1, ETHOSU_BRICK), box.end[C]) :
					     box.end[C];
			for (int x = box.start[X]; x < box.end[X]; x++)
				add_span(npu, f, data + element_offset(map, y, x, c),
					 (size_t)(next - c) * map->type.bytes);
		}
	}
}

static int by_start(const void *a, const void *b)
{
	const struct span *first = a, *second = b;

	return (first->start > second->start) - (first->start < second->start);
}

static void sort(struct footprint *f)
{
	if (f->unsorted)
		qsort(f->spans, f->count, sizeof(*f->spans), by_start);
	f->unsorted = false;
}

static bool overlap(struct footprint *a, struct footprint *b)
{
	sort(a);
	sort(b);
	for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
		if (a->spans[i].end <= b->spans[j].start)
			i++;
		else if (b->spans[j].end <= a->spans[i].start)
			j++;
		else
			return true;
	}
	return false;
}

static bool boxes_overlap(struct npu *npu, const struct feature_map *a, struct box in_a,
			  const struct feature_map *b, struct box in_b)
{
	struct footprint first = { 0 }, second = { 0 };

	add_box(npu, &first, a, in_a);
	add_box(npu, &second, b, in_b);

	bool found = overlap(&first, &second);

	free(first.spans);
	free(second.spans);
	return found;
}

void retire(struct queue *queue, int keep)
{
	while (queue->count > keep) {
		free(queue->entries[0].reads.spans);
		free(queue->entries[0].writes.spans);
		memmove(queue->entries, queue->entries + 1,
			--queue->count * sizeof(*queue->entries));
	}
}

/* A full queue holds the command back until its oldest entry is done. */
static struct accesses *enqueue(struct npu *npu, struct queue *queue, int depth)
{
	retire(queue, depth - 1);
	queue->entries[queue->count] = (struct accesses){ .offset = npu->result->offset };
	return &queue->entries[queue->count++];
}

static bool check_wait(struct npu *npu, struct accesses *work, struct queue *others,
		       enum ethosu_command wait)
{
	for (int i = 0; i < others->count; i++) {
		struct accesses *other = &others->entries[i];

		if (overlap(&work->reads, &other->writes) ||
		    overlap(&work->writes, &other->reads) || overlap(&work->writes, &other->writes))
			return refuse(npu, NPU_HAZARD,
				      "%s is missing: the command at byte %zu uses the same memory",
				      ethosu_find_command(wait)->name, other->offset);
	}
	return !npu->status;
}

bool issue_dma(struct npu *npu, const uint8_t *from, const uint8_t *to, size_t length)
{
	struct accesses *work = enqueue(npu, &npu->dmas, ETHOSU_MAX_DMAS);

	add_span(npu, &work->reads, from, length);
	add_span(npu, &work->writes, to, length);
	if (from != to && overlap(&work->reads, &work->writes))
		return refuse(npu, NPU_HAZARD, "the DMA overwrites its own source");
	return check_wait(npu, work, &npu->kernels, ETHOSU_OP_KERNEL_WAIT);
}

/* A job is one sub-kernel of an output block and, if channels are mixed, 32 bytes of them. */
static bool job_input(const struct kernel *k, const struct feature_map *map, int job,
		      struct box *in)
{
	int depth = 32 / map->type.bytes;
	int slices = mixes_channels(k) ? howmany(map->shape[C], depth) : 1;
	struct kernel part = *k;

	for (int axis = X; axis >= Y; axis--) {
		struct window *w = &part.window[axis];
		int parts = howmany(w->size, k->subkernel), skipped = job % parts * k->subkernel;

		w->pad -= skipped;
		w->size = MIN(w->size - skipped, k->subkernel);
		job /= parts;
	}
	if ((size_t)(job / slices) >= count_blocks(k))
		return false;
	*in = input_of(&part, map, output_block(k, job / slices));
	if (mixes_channels(k)) {
		in->start[C] = job % slices * depth;
		in->end[C] = MIN(in->start[C] + depth, map->shape[C]);
	}
	return true;
}

/* A job may read its input while the SET_BLOCKDEP jobs before it have yet to write. */
static bool check_blockdep(struct npu *npu, const struct kernel *k, const struct feature_map *map,
			   int blockdep)
{
	const struct kernel *last = &npu->last_kernel;
	size_t blocks = count_blocks(last);
	struct box in;

	for (int job = 0; job < blockdep && job_input(k, map, job, &in); job++)
		for (size_t back = 1; back <= MIN((size_t)(blockdep - job), blocks); back++)
			if (boxes_overlap(npu, map, in, &last->ofm,
					  output_block(last, blocks - back)))
				return refuse(
					npu, NPU_HAZARD,
					"SET_BLOCKDEP %d lets the %s be read before it is written",
					blockdep, map->name);
	return true;
}

static bool same_elements(const struct npu *npu, const struct feature_map *a,
			  const struct feature_map *b)
{
	const struct npu_region *regions = npu->job->regions;

	if (memcmp(a->shape, b->shape, sizeof(a->shape)) != 0 || a->type.bytes != b->type.bytes)
		return false;
	for (int y = 0; y < a->shape[Y]; y++)
		for (int x = 0; x < a->shape[X]; x++)
			for (int c = 0; c < a->shape[C]; c += ETHOSU_BRICK)
				if (regions[a->region].data + element_offset(a, y, x, c) !=
				    regions[b->region].data + element_offset(b, y, x, c))
					return false;
	return true;
}

/* Work in place is safe only where each element is made from the one that it replaces. */
static bool check_input(struct npu *npu, const struct kernel *k, const struct feature_map *map,
			int blockdep)
{
	bool pointwise = !mixes_channels(k) && k->window[Y].size == 1 && k->window[X].size == 1;

	if (!(pointwise && same_elements(npu, map, &k->ofm)) &&
	    boxes_overlap(npu, map, whole_map(map), &k->ofm, whole_map(&k->ofm)))
		return refuse(npu, NPU_HAZARD, "the OFM overwrites the %s", map->name);
	return npu->kernels.count == 1 || check_blockdep(npu, k, map, blockdep);
}

bool issue_kernel(struct npu *npu, const struct kernel *k, const struct output_stage *stage)
{
	struct accesses *work = enqueue(npu, &npu->kernels, ETHOSU_MAX_KERNELS);
	int blockdep = (int)reg(npu, ETHOSU_SET_BLOCKDEP);

	add_box(npu, &work->writes, &k->ofm, whole_map(&k->ofm));
	add_span(npu, &work->writes, npu->shram, LUT_OFFSET);
	if (has_weights(k)) {
		add_span(npu, &work->reads, linear_data(npu, k->weights), k->weights.length);
		add_span(npu, &work->reads, linear_data(npu, k->scales), k->scales.length);
	}
	/* Weights are fetched ahead, whatever SET_BLOCKDEP says. */
	for (int i = 0; i < npu->kernels.count; i++)
		if (overlap(&work->reads, &npu->kernels.entries[i].writes))
			return refuse(npu, NPU_HAZARD, "a running kernel writes over the weights");
	if (stage->table)
		add_span(npu, &work->reads, stage->table, stage->table_bytes);
	add_box(npu, &work->reads, &k->ifm, whole_map(&k->ifm));
	if (k->reads_ifm2)
		add_box(npu, &work->reads, &k->ifm2, whole_map(&k->ifm2));
	if (!check_input(npu, k, &k->ifm, blockdep) ||
	    (k->reads_ifm2 && !check_input(npu, k, &k->ifm2, blockdep)))
		return false;
	npu->last_kernel = *k;
	return check_wait(npu, work, &npu->dmas, ETHOSU_OP_DMA_WAIT);
}
