// SPDX-License-Identifier: MIT
/* The report for scripts, and the timeline for Perfetto. */
#include <json.h>
#include <math.h>
#include <stdlib.h>

#include "bench.h"
#include "text.h"

static json_object *put(json_object *parent, const char *key, json_object *child)
{
	int failed = key ? json_object_object_add(parent, key, allocated(child)) :
			   json_object_array_add(parent, allocated(child));

	return allocated(failed ? NULL : child);
}

/* In all of these, a NULL @key appends to an array. */
static json_object *put_object(json_object *parent, const char *key)
{
	return put(parent, key, json_object_new_object());
}

static json_object *put_array(json_object *parent, const char *key)
{
	return put(parent, key, json_object_new_array());
}

static void put_text(json_object *parent, const char *key, const char *text)
{
	char *clean = clean_text(formatted("%s", text), true);

	put(parent, key, json_object_new_string(clean));
	free(clean);
}

static void put_count(json_object *parent, const char *key, uint64_t count)
{
	put(parent, key, json_object_new_uint64(count));
}

/* JSON has no infinity, so the largest float stands in. */
static void put_real(json_object *parent, const char *key, double value)
{
	char text[32];

	snprintf(text, sizeof(text), "%.9g", isinf(value) ? copysign(0x1p128, value) : value);
	put(parent, key, json_object_new_double_s(value, text));
}

static void write_json(FILE *file, json_object *root)
{
	int flags = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
		    JSON_C_TO_STRING_NOSLASHESCAPE;

	fprintf(file, "%s\n",
		(char *)allocated((char *)json_object_to_json_string_ext(root, flags)));
	json_object_put(root);
}

static json_object *put_value(json_object *array, const struct nna_value *value)
{
	json_object *object = put_object(array, NULL), *shape;

	put_text(object, "name", value->name);
	put_text(object, "type", nna_type_name(value->desc.type));
	shape = put_array(object, "shape");
	for (int d = 0; d < value->desc.rank; d++)
		put_count(shape, NULL, value->desc.shape[d]);
	if (value->desc.quant.count == 1) {
		put_real(object, "scale", value->desc.quant.scale[0]);
		put(object, "zero_point", json_object_new_int(value->desc.quant.zero_point[0]));
	}
	return object;
}

static void put_layer(const struct bench *bench, json_object *parent, const char *key,
		      uint32_t index)
{
	const struct nna_layer *layer = &bench->network->layers[index];
	const struct nna_placement *placement = &bench->report->placements[index];
	const struct layer_profile *profile;
	json_object *object = put_object(parent, key);
	char parameters[256];

	nna_layer_describe(bench->network, layer, parameters, sizeof(parameters));
	put_count(object, "id", layer->id);
	put_text(object, "name", layer->name);
	put_text(object, "op", nna_layer_kind(bench->network, layer));
	put_text(object, "parameters", parameters);
	put_text(object, "output",
		 nna_desc_text(&nna_layer_output(bench->network, layer, 0)->desc).text);
	put_count(object, "macs", nna_layer_macs(bench->network, layer));
	put_text(object, "backend", placement->backend);
	put_text(object, "kernel", placement->kernel);
	put_text(object, "refusals", placement->refusals);
	if (!bench->layer_profiles)
		return;
	profile = &bench->layer_profiles[index];
	put_real(object, "ms", profile->ms);
	if (profile->peak_gmacs) {
		put_real(object, "peak_gmacs", profile->peak_gmacs);
		put_real(object, "share_of_peak", profile->gmacs / profile->peak_gmacs);
	}
}

static void put_workload(const struct bench *bench, json_object *parent, const char *key,
			 uint32_t index)
{
	const struct nna_workload_report *workload = &bench->report->workloads[index];
	json_object *object = put_object(parent, key);

	put_count(object, "id", bench->network->layers[workload->first_layer].id);
	put_text(object, "backend", bench->report->placements[workload->first_layer].backend);
	put_count(object, "first_layer", workload->first_layer);
	put_count(object, "layer_count", workload->layer_count);
	put_count(object, "weight_bytes", workload->weight_bytes);
	put_count(object, "scratch_bytes", workload->scratch_bytes);
	if (bench->workload_ms)
		put_real(object, "ms", bench->workload_ms[index]);
}

static void put_costs(const struct bench *bench, json_object *root)
{
	json_object *latency = put_object(root, "latency_ms");

	put_real(latency, "median", bench->latency.median);
	put_real(latency, "min", bench->latency.min);
	put_real(latency, "p99", bench->latency.p99);
	put_count(root, "runs", bench->latency.runs);
	put_real(root, "first_result_ms", bench->first_result_ms);
	if (bench->options.contexts)
		put_real(root, "runs_per_second", bench->runs_per_second);
	put_count(root, "memory_bytes", bench->report->weight_bytes + bench->report->context_bytes);
	put_count(root, "weight_bytes", bench->report->weight_bytes);
	put_count(root, "context_bytes", bench->report->context_bytes);
	put_count(root, "copied_bytes", nna_context_copied_bytes(bench->context));
}

static void put_comparison(const struct bench *bench, json_object *root)
{
	const struct comparison *comparison = &bench->comparison;
	json_object *object = put_object(root, "compare");

	put_text(object, "backend", bench->options.compare);
	put(object, "passed", json_object_new_boolean(!comparison->mismatch));
	put_count(object, "layers", comparison->layers);
	put_count(object, "skipped", comparison->skipped);
	put_count(object, "max_lsb", comparison->max_lsb);
	put_real(object, "max_relative_error", comparison->max_error);
	if (comparison->mismatch)
		put_text(object, "mismatch", comparison->mismatch);
}

static void put_top(const struct bench *bench, json_object *root)
{
	json_object *array = put_array(root, "top");

	for (size_t i = 0; i < bench->top_count; i++) {
		json_object *object = put_object(array, NULL);

		put_count(object, "index", bench->top[i].index);
		put_text(object, "label", bench->top[i].label);
		put_real(object, "score", bench->top[i].score);
	}
}

void print_report_json(const struct bench *bench)
{
	const struct nna_network *network = bench->network;
	json_object *root = allocated(json_object_new_object()), *array;

	put_text(root, "model", bench->options.model ?: BUILT_IN_MODEL);
	put_costs(bench, root);
	if (bench->options.compare)
		put_comparison(bench, root);
	if (bench->options.labels)
		put_top(bench, root);
	array = put_array(root, "inputs");
	for (uint32_t i = 0; i < network->input_count; i++)
		put_text(put_value(array, input_of(network, i)), "source", bench->input_sources[i]);
	array = put_array(root, "outputs");
	for (uint32_t i = 0; i < network->output_count; i++)
		put_value(array, output_of(network, i));
	array = put_array(root, "workloads");
	for (uint32_t i = 0; i < bench->report->workload_count; i++)
		put_workload(bench, array, NULL, i);
	array = put_array(root, "layers");
	for (uint32_t i = 0; i < network->layer_count; i++)
		put_layer(bench, array, NULL, i);
	write_json(stdout, root);
}

void print_backends_json(struct nna_runtime *runtime)
{
	json_object *root = allocated(json_object_new_object());
	json_object *array = put_array(root, "backends");

	for (uint32_t i = 0; i < nna_runtime_backend_count(runtime); i++) {
		const struct nna_backend_info *info = nna_runtime_backend(runtime, i);
		json_object *object = put_object(array, NULL);

		put_text(object, "id", info->id);
		put(object, "available", json_object_new_boolean(info->available));
		put_text(object, "detail", info->detail);
	}
	write_json(stdout, root);
}

/* A "complete" event of the Trace Event Format, which counts microseconds. */
static json_object *put_event(json_object *events, const char *category, const char *name,
			      double start_ms, double ms)
{
	json_object *event = put_object(events, NULL);

	put_text(event, "name", name);
	put_text(event, "cat", category);
	put_text(event, "ph", "X");
	put_real(event, "ts", start_ms * 1e3);
	put_real(event, "dur", ms * 1e3);
	put_count(event, "pid", 1);
	put_count(event, "tid", 1);
	return event;
}

/* Median times laid end to end, each layer within its workload. */
void write_trace(const struct bench *bench)
{
	json_object *root = allocated(json_object_new_object()), *event;
	json_object *events = put_array(root, "traceEvents");
	FILE *file = create_file(bench->options.trace);
	double start = 0;

	for (uint32_t i = 0; i < bench->report->workload_count; i++) {
		uint32_t first = bench->report->workloads[i].first_layer;
		uint32_t end = first + bench->report->workloads[i].layer_count;
		double layers_ms = 0, ms;

		for (uint32_t k = first; k < end; k++)
			layers_ms += bench->layer_profiles[k].ms;
		/* A sum of medians may pass the median of the sums; a nanosecond covers rounding. */
		ms = fmax(bench->workload_ms[i], layers_ms + 1e-6);
		event = put_event(events, "workload", bench->report->placements[first].backend,
				  start, ms);
		put_workload(bench, event, "args", i);
		layers_ms = 0;
		for (uint32_t k = first; k < end; k++) {
			event = put_event(events, "layer", bench->network->layers[k].name,
					  start + layers_ms, bench->layer_profiles[k].ms);
			put_layer(bench, event, "args", k);
			layers_ms += bench->layer_profiles[k].ms;
		}
		start += ms;
	}
	write_json(file, root);
	close_file(file, bench->options.trace);
}
