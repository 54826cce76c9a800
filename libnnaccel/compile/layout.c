// SPDX-License-Identifier: MIT
/*
 * Laying out a context's memory. A value that a device touches lives in that device's shared
 * memory, where the CPU reaches it too; that is why a split model copies nothing.
 */
#include "base.h"
#include "compile/model.h"

/* The largest offset alignment that Vulkan allows a device to ask for. */
#define DEVICE_ALIGN 256
#define HOST_POOL 0

struct layout {
	struct nna_model *model;
	struct nna_block *blocks; /* one per slot */
};

static uint32_t pool_for(struct nna_model *model, const struct backend *backend,
			 enum nna_memory kind)
{
	uint32_t i;

	if (!backend->ops->alloc)
		return HOST_POOL;
	for (i = 1; i < model->pool_count; i++)
		if (model->pools[i].owner == backend && model->pools[i].kind == kind)
			return i;
	model->pools[model->pool_count++] = (struct pool){ .owner = backend, .kind = kind };
	return i;
}

static uint32_t add_slot(struct layout *l, uint32_t pool, uint32_t value, size_t size,
			 uint32_t step)
{
	struct nna_model *model = l->model;

	model->slots[model->slot_count] = (struct slot){ .pool = pool, .value = value };
	l->blocks[model->slot_count] =
		(struct nna_block){ .size = size, .first = step, .last = step };
	return model->slot_count++;
}

static uint32_t add_value_slot(struct layout *l, uint32_t pool, uint32_t value, uint32_t step)
{
	return add_slot(l, pool, value, nna_desc_bytes(&l->model->graph->values[value].desc), step);
}

/* The value's own slot, made or kept alive for @step. */
static uint32_t use_value(struct layout *l, uint32_t value, uint32_t step)
{
	uint32_t *slot = &l->model->value_slot[value];

	if (*slot == NNA_NONE)
		*slot = add_value_slot(l, HOST_POOL, value, step);
	l->blocks[*slot].last = MAX(l->blocks[*slot].last, step);
	return *slot;
}

/* What the caller or the next run reads shares its memory with nothing. */
static void keep_value(struct layout *l, uint32_t value)
{
	if (value == NNA_NONE)
		return;
	use_value(l, value, 0);
	use_value(l, value, l->model->workload_count);
}

static void add_workload(struct layout *l, uint32_t step)
{
	struct nna_model *model = l->model;
	struct workload *workload = &model->workloads[step];
	uint32_t pool = pool_for(model, workload->backend, NNA_MEMORY_SHARED);

	for (uint32_t i = 0; i < workload->port_count; i++) {
		struct port *port = &model->ports[workload->first_port + i];
		struct slot *own;

		port->home = use_value(l, port->value, step);
		own = &model->slots[port->home];
		if (own->pool == HOST_POOL)
			own->pool = pool;
		else if (pool != HOST_POOL && own->pool != pool)
			port->home = add_value_slot(l, pool, port->value, step);
	}
	if (workload->made.scratch_bytes)
		pool = pool_for(model, workload->backend, NNA_MEMORY_DEVICE);
	workload->scratch = add_slot(l, pool, NNA_NONE, workload->made.scratch_bytes, step);
}

static enum nna_status plan_pool(struct layout *l, uint32_t pool, struct nna_block *own)
{
	struct nna_model *model = l->model;
	enum nna_status status;

	for (uint32_t i = 0; i < model->slot_count; i++) {
		own[i] = l->blocks[i];
		if (model->slots[i].pool != pool)
			own[i].size = 0;
	}
	status = nna_plan_memory(own, model->slot_count,
				 pool == HOST_POOL ? CACHE_LINE : DEVICE_ALIGN,
				 &model->pools[pool].size);
	for (uint32_t i = 0; i < model->slot_count; i++)
		if (model->slots[i].pool == pool)
			model->slots[i].offset = own[i].offset;
	return status;
}

enum nna_status lay_out_memory(struct nna_model *model)
{
	const struct nna_graph *graph = model->graph;
	size_t most = (size_t)graph->net.input_count + graph->net.output_count +
		      2 * (size_t)graph->state_count + model->port_count + model->workload_count;
	struct layout l = { .model = model, .blocks = new_array(struct nna_block, 2 * most) };
	enum nna_status status = NNA_OK;

	model->slots = heap_array(&model->heap, struct slot, most);
	model->value_slot = heap_array(&model->heap, uint32_t, graph->net.value_count);
	if (!l.blocks || !model->slots || !model->value_slot) {
		free(l.blocks);
		return nna_no_memory();
	}
	model->slot_count = 0;
	model->pool_count = 1;
	for (uint32_t i = 0; i < graph->net.value_count; i++)
		model->value_slot[i] = NNA_NONE;

	for (uint32_t i = 0; i < graph->net.input_count; i++)
		keep_value(&l, graph->inputs[i]);
	for (uint32_t i = 0; i < graph->net.output_count; i++)
		keep_value(&l, graph->outputs[i]);
	for (uint32_t i = 0; i < graph->state_count; i++) {
		keep_value(&l, graph->states[i].value);
		keep_value(&l, graph->states[i].next);
	}
	for (uint32_t i = 0; i < model->workload_count; i++)
		add_workload(&l, i);
	for (uint32_t i = 0; !status && i < model->pool_count; i++)
		status = plan_pool(&l, i, l.blocks + most);
	free(l.blocks);
	return status;
}
