// SPDX-License-Identifier: MIT
/* From a partition to a workload. step.h lists the passes. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backend/cpu/workload.h"

#define HUGE_PAGE ((size_t)2 << 20)

static struct cpu_tensor **operands(struct cpu_build *b, struct cpu_tensor *const *tensors,
				    const uint32_t *values, uint32_t count)
{
	struct cpu_tensor **list = cpu_alloc(b, struct cpu_tensor *, count);

	for (uint32_t i = 0; list && i < count; i++)
		list[i] = values[i] == NNA_NONE ? NULL : tensors[values[i]];
	return list;
}

/* Returns the tensor of each value. */
static struct cpu_tensor **emit_layers(struct cpu_build *b, const struct nna_network *net)
{
	struct cpu_tensor **tensors = cpu_alloc(b, struct cpu_tensor *, net->value_count);

	if (!tensors)
		return NULL;
	for (uint32_t i = 0; i < net->value_count; i++) {
		tensors[i] = cpu_new_tensor(b, &net->values[i].desc);
		tensors[i]->data = net->values[i].data;
		tensors[i]->ready = net->values[i].data || net->values[i].producer == NNA_NONE;
	}
	for (uint32_t i = 0; i < net->input_count; i++)
		tensors[net->inputs[i]]->port = i;
	for (uint32_t i = 0; i < net->output_count; i++)
		tensors[net->outputs[i]]->port = net->input_count + i;

	for (b->layer = 0; b->layer < net->layer_count && !b->status; b->layer++) {
		const struct nna_layer *layer = &net->layers[b->layer];
		struct cpu_step step = {
			.op = layer->op,
			.params = layer->params,
			.input_count = layer->input_count,
			.output_count = layer->output_count,
			.in = operands(b, tensors, layer->inputs, layer->input_count),
			.out = operands(b, tensors, layer->outputs, layer->output_count),
		};

		if (!step.in || !step.out)
			break;
		cpu_emit(b, &step);
		for (uint32_t i = 0; i < step.output_count; i++)
			if (step.out[i]->port != NNA_NONE)
				cpu_need(b, step.out[i]);
	}
	return tensors;
}

static void create_steps(struct cpu_build *b)
{
	for (struct cpu_step *step = b->steps; step && !b->status; step = step->next) {
		step->window = (struct cpu_window){
			.count = cpu_pixels(step->out[0]),
			.granule = 1,
			.columns = 1,
			.of_pixels = step->output_count == 1,
		};
		if (step->impl->create)
			b->status = step->impl->create(b, step);
	}
}

/* Huge pages spare both the faults now and the TLB misses later, but only whole ones are asked for. */
static void *map_weights(size_t bytes)
{
	size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0, head;
	char *memory = mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED || !slack)
		return memory == MAP_FAILED ? NULL : memory;
	head = -(uintptr_t)memory % HUGE_PAGE;
	if (head)
		munmap(memory, head);
	munmap(memory + head + bytes, slack - head);
	madvise(memory + head, bytes, MADV_HUGEPAGE);
	return memory + head;
}

/* One block, in the order that a run reads it. */
static void pack_weights(struct cpu_build *b, struct cpu_workload *w)
{
	size_t bytes = 0;

	for (struct cpu_step *step = b->steps; step; step = step->next)
		bytes += roundup(step->weight_bytes, CACHE_LINE);
	if (!bytes)
		return;
	w->weight_bytes = roundup(bytes, (size_t)getpagesize());
	w->weights = map_weights(w->weight_bytes);
	if (!w->weights)
		b->status = nna_fail(NNA_NO_MEMORY, "cannot allocate %zu bytes of weights", bytes);

	bytes = 0;
	for (struct cpu_step *step = b->steps; step && !b->status; step = step->next) {
		step->weights = (char *)w->weights + bytes;
		bytes += roundup(step->weight_bytes, CACHE_LINE);
		if (step->weight_bytes)
			b->status = step->impl->pack(b->isa, step);
	}
}

/* Free the constants of rewrites that have been packed, and return the size of the others. */
static size_t trim_constants(struct cpu_build *b)
{
	size_t kept = 0;

	cpu_count_uses(b);
	for (struct cpu_tensor *t = b->tensors; t; t = t->next) {
		if (t->owned && t->readers) {
			kept += nna_desc_bytes(&t->desc);
		} else if (t->owned) {
			free((void *)t->data);
			t->owned = false;
		}
	}
	return kept;
}

/* A layer goes by its costliest step. */
static void name_kernels(struct cpu_build *b, const char **kernels, uint32_t layer_count)
{
	const struct cpu_step **main = cpu_alloc(b, const struct cpu_step *, layer_count);

	if (!main)
		return;
	for (const struct cpu_step *step = b->steps; step; step = step->next)
		if (!main[step->layer] || step->cycles > main[step->layer]->cycles)
			main[step->layer] = step;
	for (uint32_t i = 0; i < layer_count; i++) {
		char name[64];

		if (!main[i]) {
			kernels[i] = kernels[i] ? kernels[i] : "view";
		} else if (main[i]->impl->flags & CPU_PORTABLE) {
			kernels[i] = main[i]->impl->name;
		} else {
			snprintf(name, sizeof(name), "%s_%s", main[i]->impl->name, b->isa->name);
			kernels[i] = heap_string(b->heap, name);
			if (!kernels[i])
				b->status = nna_no_memory();
		}
	}
}

enum nna_status cpu_create_workload(void *device, const struct nna_partition *partition,
				    struct nna_workload *workload)
{
	const struct nna_network *net = partition->network;
	struct cpu_workload *w = new_array(struct cpu_workload, 1);
	struct cpu_tensor **tensors;
	struct cpu_build b = {
		.exact = partition->options->flags & NNA_EXACT,
		.frugal = partition->frugal,
		.last_step = &b.steps,
	};

	if (!w)
		return nna_no_memory();
	w->device = device;
	w->threads = partition->options->threads;
	w->port_count = net->input_count + net->output_count;
	b.isa = w->device->isa;
	b.heap = &w->heap;

	tensors = emit_layers(&b, net);
	if (!b.status)
		cpu_fuse_additions(&b, workload->kernels);
	if (!b.status)
		cpu_make_views(&b, w);
	create_steps(&b);
	if (!b.status)
		cpu_schedule(&b, w);
	if (!b.status)
		cpu_plan_arena(&b, w);
	if (!b.status)
		pack_weights(&b, w);
	name_kernels(&b, workload->kernels, net->layer_count);
	w->tensors = b.tensors;
	if (b.status) {
		cpu_destroy_workload(w);
		return b.status;
	}
	workload->priv = w;
	workload->weight_bytes = w->weight_bytes + trim_constants(&b);
	for (uint32_t i = 0; i < net->value_count; i++)
		workload->copied[i] = !tensors[i]->readers;
	workload->scratch_bytes = w->arena_bytes + w->threads * w->thread_bytes;
	return NNA_OK;
}

void cpu_destroy_workload(void *workload)
{
	struct cpu_workload *w = workload;

	for (const struct cpu_tensor *t = w->tensors; t; t = t->next)
		if (t->owned)
			free((void *)t->data);
	if (w->weights)
		munmap(w->weights, w->weight_bytes);
	heap_free(&w->heap);
	free(w);
}
