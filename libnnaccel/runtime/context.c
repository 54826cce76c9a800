// SPDX-License-Identifier: MIT
/* Making a context, and binding handles to it. */
#include <string.h>

#include "base.h"
#include "runtime/context.h"

static uint32_t handle_count(const struct nna_context *context)
{
	return context->model->graph->net.input_count + context->model->graph->net.output_count;
}

static uint32_t handle_value(const struct nna_context *context, uint32_t handle)
{
	const struct nna_network *net = &context->model->graph->net;

	return handle < net->input_count ? net->inputs[handle] :
					   net->outputs[handle - net->input_count];
}

const struct nna_view *context_place(const struct nna_context *context, uint32_t value)
{
	return context->places[context->model->value_slot[value]];
}

/* Offer the backend the value where it is, and fall back on the port's home. */
static enum nna_status bind_port(struct nna_context *context, uint32_t index, uint32_t number)
{
	const struct workload *workload = &context->model->workloads[index];
	const struct port *port = &context->model->ports[workload->first_port + number];
	const struct nna_backend *ops = workload->backend->ops;
	const struct nna_view *view = context_place(context, port->value);
	const struct nna_view *home = &context->homes[port->home];
	enum nna_status status = NNA_UNSUPPORTED;

	if (view->data || ops->alloc)
		status = ops->bind(context->instances[index], number, view);
	if (status == NNA_UNSUPPORTED && view != home) {
		view = home;
		status = ops->bind(context->instances[index], number, view);
	}
	if (status)
		return workload_fail(status, workload);
	context->bound[workload->first_port + number] = view;
	return NNA_OK;
}

/* Bind the ports of @value, or all of them for NNA_NONE. */
static enum nna_status bind_ports(struct nna_context *context, uint32_t value)
{
	const struct nna_model *model = context->model;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < model->workload_count; i++) {
		const struct workload *workload = &model->workloads[i];

		for (uint32_t j = 0; !status && j < workload->port_count; j++)
			if (value == NNA_NONE ||
			    model->ports[workload->first_port + j].value == value)
				status = bind_port(context, i, j);
	}
	return status;
}

static enum nna_status allocate_memory(struct nna_context *context)
{
	static const struct nna_tensor_desc bytes = { .type = NNA_U8 };
	const struct nna_model *model = context->model;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < model->pool_count; i++)
		status = runtime_alloc(model->runtime, model->pools[i].owner, model->pools[i].size,
				       model->pools[i].kind, &context->pools[i]);
	for (uint32_t i = 0; !status && i < model->slot_count; i++) {
		const struct slot *slot = &model->slots[i];

		view_init(&context->homes[i],
			  slot->value == NNA_NONE ? &bytes :
						    &model->graph->values[slot->value].desc,
			  context->pools[slot->pool], slot->offset);
		context->places[i] = &context->homes[i];
	}
	for (uint32_t i = 0; !status && i < handle_count(context); i++) {
		uint32_t value = handle_value(context, i);
		const struct nna_view *view = context_place(context, value);

		status = nna_tensor_create(&model->graph->values[value].desc, view->buffer,
					   view->offset, NULL, &context->own[i]);
		if (!status)
			context->handles[i] = nna_tensor_retain(context->own[i]);
	}
	return status;
}

static enum nna_status set_up(struct nna_context *context)
{
	const struct nna_model *model = context->model;
	struct heap *heap = &context->heap;
	enum nna_status status;

	context->homes = heap_array(heap, struct nna_view, model->slot_count);
	context->places = heap_array(heap, const struct nna_view *, model->slot_count);
	context->bound = heap_array(heap, const struct nna_view *, model->port_count);
	context->instances = heap_array(heap, void *, model->workload_count);
	context->own = heap_array(heap, struct nna_tensor *, handle_count(context));
	context->handles = heap_array(heap, struct nna_tensor *, handle_count(context));
	context->profile.workload_ns = heap_array(heap, uint64_t, model->workload_count);
	context->profile.layer_ns = heap_array(heap, uint64_t, model->graph->net.layer_count);
	if (!context->homes || !context->places || !context->bound || !context->instances ||
	    !context->own || !context->handles || !context->profile.workload_ns ||
	    !context->profile.layer_ns)
		return nna_no_memory();

	status = allocate_memory(context);
	if (status)
		return status;
	for (uint32_t i = 0; i < model->workload_count; i++) {
		const struct workload *workload = &model->workloads[i];

		status = workload->backend->ops->create_instance(workload->made.priv,
								 &context->homes[workload->scratch],
								 &context->instances[i]);
		if (status)
			return workload_fail(status, workload);
		context->instance_count++;
	}
	status = bind_ports(context, NNA_NONE);
	return status ? status : nna_context_reset_state(context);
}

enum nna_status nna_context_create(struct nna_model *model, struct nna_context **context)
{
	struct nna_context *new = new_array(struct nna_context, 1);
	enum nna_status status;

	if (!new)
		return nna_no_memory();
	atomic_fetch_add(&model->refs, 1);
	new->model = model;
	new->calling_back = NNA_NONE;
	new->handles_checked = true;
	status = set_up(new);
	if (status)
		nna_context_destroy(new);
	else
		*context = new;
	return status;
}

void nna_context_destroy(struct nna_context *context)
{
	if (!context)
		return;
	if (context->activity == CONTEXT_ON_DEVICE)
		nna_context_wait(context);
	context_stop_waiter(context);
	for (uint32_t i = 0; i < context->instance_count; i++)
		context->model->workloads[i].backend->ops->destroy_instance(context->instances[i]);
	for (uint32_t i = 0; context->own && context->handles && i < handle_count(context); i++) {
		nna_tensor_release(context->own[i]);
		nna_tensor_release(context->handles[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(context->pools); i++)
		nna_buffer_release(context->pools[i]);
	nna_model_release(context->model);
	heap_free(&context->heap);
	free(context);
}

struct nna_tensor *nna_context_input(struct nna_context *context, uint32_t index)
{
	return index < context->model->graph->net.input_count ? context->handles[index] : NULL;
}

struct nna_tensor *nna_context_output(struct nna_context *context, uint32_t index)
{
	const struct nna_network *net = &context->model->graph->net;

	return index < net->output_count ? context->handles[net->input_count + index] : NULL;
}

static enum nna_status move_value(struct nna_context *context, uint32_t handle,
				  const struct nna_tensor *tensor)
{
	uint32_t value = handle_value(context, handle), slot = context->model->value_slot[value];

	context->places[slot] = tensor == context->own[handle] ? &context->homes[slot] :
								 nna_tensor_view(tensor);
	return bind_ports(context, value);
}

static enum nna_status set_handle(struct nna_context *context, uint32_t handle,
				  struct nna_tensor *tensor)
{
	const struct nna_value *value =
		&context->model->graph->values[handle_value(context, handle)];
	enum nna_status status = context_check_idle(context);
	struct nna_tensor *old = context->handles[handle];
	const struct nna_tensor_desc *desc;

	if (!tensor)
		tensor = context->own[handle];
	if (status || tensor == old)
		return status;
	desc = nna_tensor_desc(tensor);
	if (desc->type != value->desc.type || !nna_desc_same_shape(desc, &value->desc))
		return nna_fail(NNA_INVALID, "tensor \"%s\" is %s, not %s", value->name,
				nna_desc_text(&value->desc).text, nna_desc_text(desc).text);
	if (desc->quant.count && !nna_desc_same_encoding(desc, &value->desc))
		return nna_fail(NNA_INVALID, "tensor \"%s\" has another scale or zero point",
				value->name);

	status = move_value(context, handle, tensor);
	if (status) {
		move_value(context, handle, old);
		return status;
	}
	context->handles[handle] = nna_tensor_retain(tensor);
	context->handles_checked = false;
	nna_tensor_release(old);
	return NNA_OK;
}

enum nna_status nna_context_set_input(struct nna_context *context, uint32_t index,
				      struct nna_tensor *tensor)
{
	if (!nna_context_input(context, index))
		return nna_fail(NNA_INVALID, "the model has no input %u", index);
	return set_handle(context, index, tensor);
}

enum nna_status nna_context_set_output(struct nna_context *context, uint32_t index,
				       struct nna_tensor *tensor)
{
	if (!nna_context_output(context, index))
		return nna_fail(NNA_INVALID, "the model has no output %u", index);
	if (tensor && nna_tensor_view(tensor)->buffer->read_only)
		return nna_fail(NNA_INVALID, "output %u cannot lie in a read-only dma-buf", index);
	return set_handle(context, context->model->graph->net.input_count + index, tensor);
}

enum nna_status context_check_idle(const struct nna_context *context)
{
	if (context->activity != CONTEXT_IDLE)
		return nna_fail(NNA_INVALID, "a submitted run has not been waited for");
	return NNA_OK;
}

/* Only a sure overlap counts: strided sub-tensors may interleave without touching. */
static bool overlap(const struct nna_tensor *first, const struct nna_tensor *second)
{
	const struct nna_view *a = nna_tensor_view(first), *b = nna_tensor_view(second);
	size_t a_bytes = nna_desc_bytes(nna_tensor_desc(first));
	size_t b_bytes = nna_desc_bytes(nna_tensor_desc(second));
	bool mapped = a->data && b->data;
	uintptr_t a_start = mapped ? (uintptr_t)a->data : a->offset;
	uintptr_t b_start = mapped ? (uintptr_t)b->data : b->offset;

	if (!a_bytes || !b_bytes || (!mapped && a->buffer != b->buffer))
		return false;
	return a_start < b_start + (b->packed ? b_bytes : 1) &&
	       b_start < a_start + (a->packed ? a_bytes : 1);
}

enum nna_status context_check_ready(struct nna_context *context)
{
	const struct nna_network *net = &context->model->graph->net;
	enum nna_status status = context_check_idle(context);

	if (status || context->handles_checked)
		return status;
	for (uint32_t i = net->input_count; i < handle_count(context); i++)
		for (uint32_t j = 0; j < i; j++)
			if (overlap(context->handles[i], context->handles[j]))
				return nna_fail(NNA_INVALID, "output \"%s\" overlaps tensor \"%s\"",
						net->values[handle_value(context, i)].name,
						net->values[handle_value(context, j)].name);
	context->handles_checked = true;
	return NNA_OK;
}

size_t nna_context_copied_bytes(const struct nna_context *context)
{
	const struct nna_model *model = context->model;
	size_t bytes = 0;

	for (uint32_t i = 0; i < model->port_count; i++)
		if (context->bound[i] != context_place(context, model->ports[i].value))
			bytes += nna_desc_bytes(&model->graph->values[model->ports[i].value].desc);
	return bytes;
}

static void fill_with_zero(const struct nna_tensor_desc *desc, char *data)
{
	int64_t zero = desc->quant.count ? desc->quant.zero_point[0] : 0;
	size_t size = nna_type_size(desc->type), bytes = nna_desc_bytes(desc);

	for (size_t at = 0; at < bytes; at += size)
		memcpy(data + at, &zero, size);
}

enum nna_status nna_context_reset_state(struct nna_context *context)
{
	const struct nna_graph *graph = context->model->graph;
	enum nna_status status = context_check_idle(context);

	for (uint32_t i = 0; !status && i < graph->state_count; i++) {
		const struct nna_view *view = context_place(context, graph->states[i].value);

		status = nna_buffer_begin_cpu(view->buffer, NNA_WRITE);
		if (status)
			break;
		fill_with_zero(&graph->values[graph->states[i].value].desc, view->data);
		status = nna_buffer_end_cpu(view->buffer, NNA_WRITE);
	}
	return status;
}
