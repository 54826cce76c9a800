// SPDX-License-Identifier: MIT
/* Choosing a backend for each layer, and grouping the layers into workloads. */
#include <stdio.h>
#include <string.h>

#include "base.h"
#include "compile/model.h"

static enum nna_status choose_backend(struct nna_model *model, const struct nna_layer *layer,
				      struct backend *const *backends, uint32_t backend_count,
				      const struct backend **chosen, const char **refusals)
{
	char text[1024];

	text[0] = '\0';
	for (uint32_t i = 0; i < backend_count; i++) {
		const struct backend *backend = backends[i];
		enum nna_status status = backend->ops->supports(
			backend->device.priv, &model->graph->net, layer, &model->options);
		size_t used = strlen(text);

		if (!status) {
			*chosen = backend;
			*refusals = heap_string(&model->heap, text);
			return *refusals ? NNA_OK : nna_no_memory();
		}
		if (status != NNA_UNSUPPORTED)
			return layer_fail(status, layer);
		snprintf(text + used, sizeof(text) - used, "%s%s: %s", used ? "; " : "",
			 backend->ops->id, nna_error());
	}
	nna_set_error("no backend takes it (%s)", text);
	return layer_fail(NNA_UNSUPPORTED, layer);
}

/* The earliest workload on @backend that does not run before the layer's inputs are ready. */
static uint32_t join_workload(struct nna_model *model, const struct nna_layer *layer,
			      const struct backend *backend, const struct nna_placement *placed)
{
	uint32_t at = 0;

	if (model->options.flags & NNA_LAYER_BY_LAYER)
		at = model->workload_count;
	for (uint32_t i = 0; i < layer->input_count; i++) {
		const struct nna_value *value = nna_layer_input(&model->graph->net, layer, i);

		if (value && value->producer != NNA_NONE)
			at = MAX(at, placed[value->producer].workload);
	}
	while (at < model->workload_count && model->workloads[at].backend != backend)
		at++;
	if (at == model->workload_count)
		model->workloads[model->workload_count++].backend = backend;
	model->workloads[at].net.layer_count++;
	return at;
}

static void sort_by_workload(struct nna_model *model, const struct nna_placement *placed,
			     struct nna_layer *unsorted)
{
	struct nna_graph *graph = model->graph;
	uint32_t end = 0;

	/* Each workload fills from its end, which leaves first_layer right. */
	for (uint32_t i = 0; i < model->workload_count; i++) {
		end += model->workloads[i].net.layer_count;
		model->workloads[i].first_layer = end;
	}
	memcpy(unsorted, graph->layers, graph->net.layer_count * sizeof(*unsorted));
	for (uint32_t i = graph->net.layer_count; i--;) {
		uint32_t to = --model->workloads[placed[i].workload].first_layer;

		graph->layers[to] = unsorted[i];
		model->placements[to] = placed[i];
	}
	graph_find_producers(graph);
}

enum nna_status place_layers(struct nna_model *model, struct backend *const *backends,
			     uint32_t backend_count)
{
	uint32_t count = model->graph->net.layer_count;
	struct nna_placement *placed = new_array(struct nna_placement, count);
	struct nna_layer *unsorted = new_array(struct nna_layer, count);
	enum nna_status status = NNA_OK;

	model->placements = heap_array(&model->heap, struct nna_placement, count);
	model->workloads = heap_array(&model->heap, struct workload, count);
	if (!placed || !unsorted || !model->placements || !model->workloads)
		status = nna_no_memory();

	for (uint32_t i = 0; !status && i < count; i++) {
		const struct nna_layer *layer = &model->graph->layers[i];
		const struct backend *backend = NULL;

		status = choose_backend(model, layer, backends, backend_count, &backend,
					&placed[i].refusals);
		if (status || !backend)
			break;
		placed[i].backend = backend->ops->id;
		placed[i].workload = join_workload(model, layer, backend, placed);
	}
	if (!status)
		sort_by_workload(model, placed, unsorted);
	free(placed);
	free(unsorted);
	return status;
}
