// SPDX-License-Identifier: MIT
/* Compiling: optimize, place, make the workloads, plan memory. */
#include "compile/model.h"
#include "graph/error.h"

#define KNOWN_FLAGS (NNA_EXACT | NNA_ALLOW_FP16 | NNA_LAYER_BY_LAYER)

enum nna_status workload_fail(enum nna_status status, const struct workload *workload)
{
	const struct nna_network *net = &workload->net;

	if (net->layer_count == 1) {
		nna_set_error("on %s, %s", workload->backend->ops->id, nna_error());
		return layer_fail(status, &net->layers[0]);
	}
	return nna_fail(status, "layers %u to %u on %s: %s", net->layers[0].id,
			net->layers[net->layer_count - 1].id, workload->backend->ops->id,
			nna_error());
}

static void destroy_workloads(struct nna_model *model)
{
	for (uint32_t i = 0; i < model->workload_count; i++) {
		struct workload *workload = &model->workloads[i];

		if (workload->created)
			workload->backend->ops->destroy_workload(workload->made.priv);
		workload->created = false;
	}
}

static enum nna_status create_workload(struct nna_model *model, struct workload *workload,
				       bool frugal)
{
	const struct backend *backend = workload->backend;
	struct nna_partition partition = { &workload->net, &model->options, frugal };
	const char **kernels = heap_array(&model->heap, const char *, workload->net.layer_count);
	bool *copied = heap_array(&model->heap, bool, workload->net.value_count);
	enum nna_status status;

	if (!kernels || !copied)
		return nna_no_memory();
	workload->made = (struct nna_workload){ .kernels = kernels, .copied = copied };
	status = backend->ops->create_workload(backend->device.priv, &partition, &workload->made);
	if (status)
		return workload_fail(status, workload);
	workload->created = true;
	for (uint32_t i = 0; i < workload->net.layer_count; i++)
		model->placements[workload->first_layer + i].kernel = kernels[i] ? kernels[i] : "";
	return NNA_OK;
}

/* A constant stays only if a run or a callback may read it. */
static void find_needed_constants(struct nna_model *model)
{
	struct nna_graph *graph = model->graph;

	for (uint32_t i = 0; i < graph->net.value_count; i++)
		graph->facts[i].needed = graph->facts[i].output ||
					 (model->options.flags & NNA_LAYER_BY_LAYER);
	for (uint32_t i = 0; i < model->workload_count; i++) {
		const struct workload *workload = &model->workloads[i];

		for (uint32_t j = 0; j < workload->net.value_count; j++)
			graph->facts[workload->model_values[j]].needed |= !workload->made.copied[j];
	}
}

static enum nna_status write_report(struct nna_model *model)
{
	struct nna_model_report *report = &model->report;
	struct nna_workload_report *workloads =
		heap_array(&model->heap, struct nna_workload_report, model->workload_count);

	if (!workloads)
		return nna_no_memory();
	*report = (struct nna_model_report){
		.placements = model->placements,
		.workload_count = model->workload_count,
		.workloads = workloads,
	};
	find_needed_constants(model);
	report->weight_bytes = graph_needed_bytes(model->graph);
	for (uint32_t i = 0; i < model->pool_count; i++)
		report->context_bytes += model->pools[i].size;
	for (uint32_t i = 0; i < model->workload_count; i++) {
		const struct workload *workload = &model->workloads[i];

		workloads[i] = (struct nna_workload_report){
			.first_layer = workload->first_layer,
			.layer_count = workload->net.layer_count,
			.weight_bytes = workload->made.weight_bytes,
			.scratch_bytes = workload->made.scratch_bytes,
		};
		report->weight_bytes += workload->made.weight_bytes;
		report->context_bytes += workload->made.instance_bytes;
	}
	return NNA_OK;
}

static enum nna_status build(struct nna_model *model, bool frugal)
{
	enum nna_status status = NNA_OK;

	destroy_workloads(model);
	for (uint32_t i = 0; !status && i < model->workload_count; i++)
		status = create_workload(model, &model->workloads[i], frugal);
	if (!status)
		status = lay_out_memory(model);
	return status ? status : write_report(model);
}

static enum nna_status build_within_budget(struct nna_model *model)
{
	size_t budget = model->options.memory_budget, need = 0;

	for (int frugal = 0; frugal < 2; frugal++) {
		enum nna_status status = build(model, frugal);

		need = model->report.weight_bytes + model->report.context_bytes;
		if (status || !budget || need <= budget)
			return status;
	}
	return nna_fail(NNA_NO_MEMORY, "the model needs %zu bytes, and the budget is %zu", need,
			budget);
}

static enum nna_status take_options(struct nna_model *model,
				    const struct nna_compile_options *options)
{
	struct nna_compile_options *own = &model->options;
	enum nna_status status = options_read(own, sizeof(*own), options);

	if (status)
		return status;
	if (own->flags & ~KNOWN_FLAGS)
		return nna_fail(NNA_INVALID, "the compile flags %#x are unknown",
				own->flags & ~KNOWN_FLAGS);
	if (own->threads > NNA_MAX_THREADS)
		return nna_fail(NNA_INVALID, "%u threads are past the limit of %d", own->threads,
				NNA_MAX_THREADS);
	if (!own->threads)
		own->threads = usable_cores();
	if (own->backends) {
		own->backends = heap_string(&model->heap, own->backends);
		if (!own->backends)
			return nna_no_memory();
	}
	return NNA_OK;
}

enum nna_status nna_compile(struct nna_runtime *runtime, struct nna_graph *graph,
			    const struct nna_compile_options *options, struct nna_model **model)
{
	struct backend *backends[MAX_BACKENDS];
	uint32_t backend_count;
	enum nna_status status;
	struct nna_model *new;

	if (!graph->net.output_count)
		return nna_fail(NNA_INVALID, "the graph has no outputs");
	new = new_array(struct nna_model, 1);
	if (!new)
		return nna_no_memory();
	atomic_init(&new->refs, 1);
	new->runtime = runtime_retain(runtime);

	status = take_options(new, options);
	if (!status)
		status = runtime_choose(runtime, new->options.backends, backends, &backend_count);
	if (!status)
		status = graph_clone(graph, &new->graph);
	if (!status)
		status = optimize(new->graph);
	if (!status)
		status = place_layers(new, backends, backend_count);
	if (!status)
		status = cut_partitions(new);
	if (!status)
		status = build_within_budget(new);
	if (status) {
		nna_model_release(new);
		return status;
	}
	graph_drop_unneeded(new->graph);
	*model = new;
	return NNA_OK;
}

void nna_model_release(struct nna_model *model)
{
	if (!model || atomic_fetch_sub(&model->refs, 1) > 1)
		return;
	destroy_workloads(model);
	nna_graph_release(model->graph);
	nna_runtime_release(model->runtime);
	heap_free(&model->heap);
	free(model);
}

const struct nna_network *nna_model_network(const struct nna_model *model)
{
	return &model->graph->net;
}

const struct nna_model_report *nna_model_report(const struct nna_model *model)
{
	return &model->report;
}
