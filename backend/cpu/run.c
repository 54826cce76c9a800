// SPDX-License-Identifier: MIT
/*
 * Running a workload. Threads wake once and walk the stages together. Each takes the chunks of
 * its own share first, which keeps a core on the same rows from layer to layer, and then what is
 * left of the others'. They wait for chunks, never for threads.
 */
#include <stdatomic.h>
#include <stdio.h>

#include "backend/cpu/workload.h"

/* What belongs to one thread. @taken is the stage in its high half and a count in its low one. */
struct lane {
	_Alignas(CACHE_LINE) _Atomic uint64_t taken;
	_Alignas(CACHE_LINE) struct cpu_task task;
};

struct cpu_instance {
	_Alignas(CACHE_LINE) atomic_uint done; /* chunks */
	_Alignas(CACHE_LINE) const struct cpu_workload *workload;
	uint64_t *layer_ns;
	char **bases; /* a set per thread, as each moves its own chain buffers */
	size_t *row_pitches;
	_Atomic enum nna_status status;
	char error[256];
	struct lane lanes[];
};

/* Without a line that two threads write. */
static size_t bases_per_thread(const struct cpu_workload *w)
{
	return w->base_count + CACHE_LINE / sizeof(char *);
}

enum nna_status cpu_create_instance(void *workload, const struct nna_view *scratch, void **instance)
{
	const struct cpu_workload *w = workload;
	size_t bytes = sizeof(struct cpu_instance) + w->threads * sizeof(struct lane);
	enum nna_status status = team_grow(w->device->team, w->threads);
	struct cpu_instance *new = status ? NULL : aligned_alloc(CACHE_LINE, bytes);

	if (!new)
		return status ? status : nna_no_memory();
	memset(new, 0, bytes);
	new->workload = w;
	new->bases = new_array(char *, w->threads *bases_per_thread(w));
	new->row_pitches = new_array(size_t, w->base_count);
	if (!new->bases || !new->row_pitches) {
		cpu_destroy_instance(new);
		return nna_no_memory();
	}
	for (uint32_t t = 0; t < w->threads; t++) {
		struct cpu_task *task = &new->lanes[t].task;

		task->isa = w->device->isa;
		task->scratch = (char *)scratch->data + w->arena_bytes + t * w->thread_bytes;
		task->bases = new->bases + t *bases_per_thread(w);
		task->row_pitches = new->row_pitches;
		for (uint32_t i = w->port_count; i < w->base_count; i++)
			task->bases[i] = (char *)scratch->data + w->bases[i].offset;
	}
	*instance = new;
	return NNA_OK;
}

void cpu_destroy_instance(void *priv)
{
	struct cpu_instance *instance = priv;

	free(instance->bases);
	free(instance->row_pitches);
	free(instance);
}

/* Whether an image is packed but for a gap after each row, as a camera's frames are. */
static bool has_only_row_gaps(const struct nna_view *view, const struct cpu_tensor *t)
{
	const int32_t *shape = t->desc.shape;

	return t->desc.rank == 4 && shape[1] > 1 &&
	       (shape[3] == 1 || view->strides[3] == nna_type_size(t->desc.type)) &&
	       (shape[2] == 1 || view->strides[2] == t->pitch) &&
	       (shape[0] == 1 || view->strides[0] == shape[1] * view->strides[1]);
}

enum nna_status cpu_bind(void *priv, uint32_t port, const struct nna_view *view)
{
	struct cpu_instance *instance = priv;
	const struct cpu_workload *w = instance->workload;
	const struct cpu_base *base = &w->bases[port];

	if (!view->packed && !(base->takes_rows && has_only_row_gaps(view, base->root)))
		return nna_fail(NNA_UNSUPPORTED, "the kernel needs a packed tensor");
	instance->row_pitches[port] = view->packed ? 0 : view->strides[1];
	for (uint32_t t = 0; t < w->threads; t++)
		instance->lanes[t].task.bases[port] = view->data;
	return NNA_OK;
}

static void run_step(struct cpu_instance *instance, const struct cpu_step *step,
		     const struct cpu_task *task)
{
	bool timed = instance->layer_ns && task == &instance->lanes[0].task;
	uint64_t start = timed ? nna_clock_ns() : 0;
	enum nna_status status, none = NNA_OK;

	if (atomic_load_explicit(&instance->status, memory_order_relaxed))
		return;
	status = step->impl->run(step, task);
	if (status && atomic_compare_exchange_strong(&instance->status, &none, status))
		snprintf(instance->error, sizeof(instance->error), "%s", nna_error());
	if (timed)
		instance->layer_ns[step->layer] += nna_clock_ns() - start;
}

/*
 * Make a link's buffer, which has the pixels in @held, ready to take the rest of @needed. The
 * base is set to where pixel 0 would be, so steps address it like any tensor.
 */
static void slide_buffer(const struct cpu_link *link, struct cpu_task *task, struct cpu_range *held,
			 struct cpu_range needed)
{
	const struct cpu_tensor *t = link->step->out[0];
	char *buffer = task->scratch + link->offset;

	if (needed.begin >= held->end) {
		*held = (struct cpu_range){ needed.begin, needed.begin };
	} else if (needed.end - held->begin > link->capacity) {
		memmove(buffer, buffer + (needed.begin - held->begin) * t->pitch,
			(held->end - needed.begin) * t->pitch);
		held->begin = needed.begin;
	}
	task->bases[t->base] = buffer - held->begin * t->pitch;
}

static void run_chain(struct cpu_instance *instance, const struct cpu_stage *stage,
		      struct cpu_task *task, struct cpu_range part)
{
	struct cpu_range needed[MAX_CHAIN], held[MAX_CHAIN] = { 0 };
	uint32_t last = stage->link_count - 1;

	task->first_column = 0;
	held[last].end = part.begin;
	for (size_t at = part.begin; at < part.end; at += stage->tile) {
		needed[last] = (struct cpu_range){ at, MIN(at + stage->tile, part.end) };
		cpu_trace_back(stage, needed);
		for (uint32_t i = 0; i <= last; i++) {
			if (needed[i].end <= MAX(held[i].end, needed[i].begin))
				continue;
			if (i < last)
				slide_buffer(&stage->links[i], task, &held[i], needed[i]);
			task->begin = held[i].end;
			task->end = held[i].end = needed[i].end;
			task->end_column = stage->links[i].step->window.columns;
			run_step(instance, stage->links[i].step, task);
		}
	}
}

static void run_chunk(struct cpu_instance *instance, const struct cpu_stage *stage,
		      struct cpu_task *task, uint32_t chunk)
{
	const struct cpu_step *step = stage->links[0].step;
	struct cpu_range rows = { 0, step->window.count }, columns = { 0, step->window.columns };

	if (stage->link_count > 1) {
		run_chain(instance, stage, task, cpu_chunk_range(stage, chunk));
		return;
	}
	if (stage->chunks > 1)
		*(stage->by_columns ? &columns : &rows) = cpu_chunk_range(stage, chunk);
	task->begin = rows.begin;
	task->end = rows.end;
	task->first_column = columns.begin;
	task->end_column = columns.end;
	run_step(instance, step, task);
}

/* The next chunk of @owner's share of a stage, or NNA_NONE. */
static uint32_t take_chunk(struct cpu_instance *instance, uint32_t stage, uint32_t owner)
{
	uint32_t chunks = instance->workload->stages[stage].chunks;
	uint32_t threads = instance->workload->threads, first = howmany(chunks * owner, threads);
	uint32_t share = howmany(chunks * (owner + 1), threads) - first;
	uint64_t fresh = (uint64_t)stage << 32, seen, next;
	_Atomic uint64_t *taken = &instance->lanes[owner].taken;

	seen = atomic_load_explicit(taken, memory_order_relaxed);
	do {
		next = MAX(seen, fresh);
		if (next - fresh >= share)
			return NNA_NONE;
	} while (!atomic_compare_exchange_weak(taken, &seen, next + 1));
	return first + (uint32_t)(next - fresh);
}

static void wait_for_chunks(struct cpu_instance *instance, uint32_t count)
{
	uint32_t turns = 0;

	while (atomic_load_explicit(&instance->done, memory_order_acquire) < count)
		team_relax(&turns);
}

static void work(void *priv, uint32_t thread)
{
	struct cpu_instance *instance = priv;
	const struct cpu_workload *w = instance->workload;
	struct cpu_task *task = &instance->lanes[thread].task;
	uint32_t unreported = 0;

	for (uint32_t s = 0; s < w->stage_count; s++) {
		const struct cpu_stage *stage = &w->stages[s];
		bool alone = stage->chunks == 1;
		uint32_t chunk;

		if (alone && thread)
			continue;
		/* The caller keeps a series of small stages to itself, and tells no one till the end. */
		wait_for_chunks(instance, stage->chunks_before - unreported);
		if (alone) {
			run_chunk(instance, stage, task, 0);
			unreported++;
			continue;
		}
		for (uint32_t i = 0; i < w->threads; i++) {
			for (;;) {
				if (unreported)
					atomic_fetch_add(&instance->done, unreported);
				unreported = 0;
				chunk = take_chunk(instance, s, (thread + i) % w->threads);
				if (chunk == NNA_NONE)
					break;
				run_chunk(instance, stage, task, chunk);
				unreported = 1;
			}
		}
	}
	if (!thread)
		wait_for_chunks(instance, w->chunk_count - unreported);
}

enum nna_status cpu_run(void *priv, uint64_t *layer_ns)
{
	struct cpu_instance *instance = priv;
	const struct cpu_workload *w = instance->workload;

	instance->layer_ns = layer_ns;
	atomic_store_explicit(&instance->status, NNA_OK, memory_order_relaxed);
	atomic_store_explicit(&instance->done, 0, memory_order_relaxed);
	for (uint32_t t = 0; t < w->threads; t++)
		atomic_store_explicit(&instance->lanes[t].taken, 0, memory_order_relaxed);
	team_run(w->device->team, w->threads, work, instance);
	return instance->status ? nna_fail(instance->status, "%s", instance->error) : NNA_OK;
}
