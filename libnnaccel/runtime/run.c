// SPDX-License-Identifier: MIT
/* Running a context's workloads in order, and watching them. */
#include <string.h>

#include "runtime/context.h"

/* Move the values that the workload could not use in place: in before it, or out after it. */
static enum nna_status stage(struct nna_context *context, const struct workload *workload, bool out)
{
	const struct nna_model *model = context->model;
	uint32_t split = workload->first_port + workload->net.input_count;
	uint32_t end = out ? workload->first_port + workload->port_count : split;
	enum nna_status status = NNA_OK;

	for (uint32_t i = out ? split : workload->first_port; !status && i < end; i++) {
		uint32_t value = model->ports[i].value;
		const struct nna_view *place = context_place(context, value);
		const struct nna_view *bound = context->bound[i];

		if (place != bound)
			status = view_copy(&model->graph->values[value].desc, out ? place : bound,
					   out ? bound : place);
	}
	return status;
}

/* What the workload does to the buffer of port @number; 0 if another port speaks for it. */
static unsigned int buffer_access(const struct nna_view *const *bound,
				  const struct workload *workload, uint32_t number)
{
	unsigned int access = 0;

	if (!bound[number]->buffer->ops->sync)
		return 0;
	for (uint32_t i = 0; i < workload->port_count; i++) {
		if (bound[i]->buffer != bound[number]->buffer)
			continue;
		if (i < number)
			return 0;
		/* Later layers may read an output back. */
		access |= i < workload->net.input_count ? NNA_READ : NNA_READ_WRITE;
	}
	return access;
}

static enum nna_status run_on_cpu(struct nna_context *context, uint32_t index, uint64_t *layer_ns)
{
	const struct workload *workload = &context->model->workloads[index];
	const struct nna_view *const *bound = &context->bound[workload->first_port];
	enum nna_status status = NNA_OK;
	uint32_t begun;

	for (begun = 0; begun < workload->port_count; begun++) {
		unsigned int access = buffer_access(bound, workload, begun);

		status = access ? nna_buffer_begin_cpu(bound[begun]->buffer, access) : NNA_OK;
		if (status)
			break;
	}
	if (!status)
		status = workload->backend->ops->run(context->instances[index], layer_ns);
	while (begun--) {
		unsigned int access = buffer_access(bound, workload, begun);

		if (access && nna_buffer_end_cpu(bound[begun]->buffer, access) && !status)
			status = NNA_DEVICE_FAULT;
	}
	return status;
}

static enum nna_status run_workload(struct nna_context *context, uint32_t index)
{
	const struct workload *workload = &context->model->workloads[index];
	const struct nna_backend *ops = workload->backend->ops;
	uint64_t *layer_ns = NULL, start = 0;
	enum nna_status status;

	if (context->profiling) {
		layer_ns = (uint64_t *)context->profile.layer_ns + workload->first_layer;
		memset(layer_ns, 0, workload->net.layer_count * sizeof(*layer_ns));
		start = nna_clock_ns();
	}
	status = stage(context, workload, false);
	if (!status)
		status = ops->alloc ? ops->run(context->instances[index], layer_ns) :
				      run_on_cpu(context, index, layer_ns);
	if (!status)
		status = stage(context, workload, true);
	if (status)
		return workload_fail(status, workload);
	if (context->profiling)
		((uint64_t *)context->profile.workload_ns)[index] = nna_clock_ns() - start;

	if (context->callback) {
		context->calling_back = index;
		status = context->callback(context->user, context, workload->first_layer);
		context->calling_back = NNA_NONE;
	}
	return status;
}

/* Copy a value, which may be a constant, to @to. */
static enum nna_status deliver(const struct nna_context *context, uint32_t index,
			       const struct nna_view *to)
{
	const struct nna_value *value = &context->model->graph->values[index];
	struct nna_view constant;

	if (!value->data)
		return view_copy(&value->desc, to, context_place(context, index));
	view_of_memory(&constant, &value->desc, value->data);
	return view_copy(&value->desc, to, &constant);
}

enum nna_status context_execute(struct nna_context *context)
{
	const struct nna_graph *graph = context->model->graph;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < context->model->workload_count; i++)
		status = run_workload(context, i);
	for (uint32_t i = 0; !status && i < graph->net.output_count; i++)
		if (graph->values[graph->outputs[i]].data)
			status = deliver(context, graph->outputs[i],
					 context_place(context, graph->outputs[i]));
	/* State moves on last, so that a failed run leaves it alone. */
	for (uint32_t i = 0; !status && i < graph->state_count; i++) {
		const struct graph_state *state = &graph->states[i];
		const struct nna_view *place = context_place(context, state->value);
		struct nna_view to;

		if (state->next == NNA_NONE)
			continue;
		view_init(&to, &graph->values[state->next].desc, place->buffer, place->offset);
		status = deliver(context, state->next, &to);
	}
	return status;
}

enum nna_status nna_context_run(struct nna_context *context)
{
	enum nna_status status = context_check_ready(context);

	return status ? status : context_execute(context);
}

void nna_context_set_profiling(struct nna_context *context, bool enabled)
{
	context->profiling = enabled;
}

const struct nna_profile *nna_context_profile(const struct nna_context *context)
{
	return &context->profile;
}

enum nna_status nna_context_set_callback(struct nna_context *context, nna_layer_callback callback,
					 void *user)
{
	enum nna_status status = context_check_idle(context);

	if (status)
		return status;
	if (callback && !(context->model->options.flags & NNA_LAYER_BY_LAYER))
		return nna_fail(NNA_INVALID,
				"a callback needs a model compiled with NNA_LAYER_BY_LAYER");
	context->callback = callback;
	context->user = user;
	return NNA_OK;
}

static bool is_operand(const struct nna_layer *layer, uint32_t value)
{
	for (uint32_t i = 0; i < layer->input_count; i++)
		if (layer->inputs[i] == value)
			return value != NNA_NONE;
	for (uint32_t i = 0; i < layer->output_count; i++)
		if (layer->outputs[i] == value)
			return true;
	return false;
}

enum nna_status nna_context_read_value(struct nna_context *context, uint32_t value, void *data,
				       size_t bytes)
{
	const struct nna_graph *graph = context->model->graph;
	enum nna_status status;
	struct nna_view to;

	if (context->calling_back == NNA_NONE ||
	    !is_operand(&graph->layers[context->calling_back], value))
		return nna_fail(NNA_INVALID,
				"only a layer's callback can read its inputs and outputs");
	status = view_of_bytes(&to, &graph->values[value].desc, data, bytes);
	return status ? status : deliver(context, value, &to);
}
