// SPDX-License-Identifier: MIT
/* The time of each layer, and the peak rate that it is held against. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "elements.h"

#define MAX_PROFILED_RUNS 101
/* A run this long hides the cost of starting it. */
#define PEAK_RUN_MS 3
#define MAX_PEAK_BATCH 2048

void measure_layers(struct bench *bench)
{
	size_t runs = bench->latency.runs < MAX_PROFILED_RUNS ? bench->latency.runs :
								MAX_PROFILED_RUNS;
	size_t layers = bench->network->layer_count, workloads = bench->report->workload_count;
	double *samples = zeroed(layers + workloads, runs * sizeof(*samples));

	progress("profiling");
	nna_context_set_profiling(bench->context, true);
	for (size_t run = 0; run < runs; run++) {
		const struct nna_profile *profile;

		timed_run(bench->context);
		profile = nna_context_profile(bench->context);
		for (size_t i = 0; i < layers; i++)
			samples[i * runs + run] = profile->layer_ns[i] / 1e6;
		for (size_t i = 0; i < workloads; i++)
			samples[(layers + i) * runs + run] = profile->workload_ns[i] / 1e6;
	}
	bench->layer_profiles = zeroed(layers, sizeof(*bench->layer_profiles));
	bench->workload_ms = zeroed(workloads, sizeof(*bench->workload_ms));
	for (size_t i = 0; i < layers; i++)
		bench->layer_profiles[i].ms = summarise(samples + i * runs, runs).median;
	for (size_t i = 0; i < workloads; i++)
		bench->workload_ms[i] = summarise(samples + (layers + i) * runs, runs).median;
	free(samples);
}

/* The time of the only layer of @model, at its best. */
static double fastest_ms(struct nna_model *model)
{
	double best = INFINITY, spent = 0;
	struct nna_context *context;

	check(nna_context_create(model, &context));
	nna_context_set_profiling(context, true);
	for (int run = 0; run < 10 && spent < 100; run++) {
		double ms = timed_run(context);
		uint64_t layer_ns = nna_context_profile(context)->layer_ns[0];

		spent += ms;
		best = fmin(best, layer_ns ? layer_ns / 1e6 : ms);
	}
	nna_context_destroy(context);
	return best;
}

/* The best rate of @backend on a convolution that is bound by arithmetic; 0 if it has none. */
static double measure_peak(const struct bench *bench, const char *backend, bool integer)
{
	struct nna_compile_options options = bench->options.compile;
	double peak = 0, ms = 0;

	progress("measuring the peak");
	options.backends = backend;
	options.memory_budget = 0;
	for (int32_t batch = 1; ms < PEAK_RUN_MS && batch <= MAX_PEAK_BATCH; batch *= 4) {
		struct nna_graph *graph = build_dense_convolution(integer, batch);
		const struct nna_network *network = nna_graph_network(graph);
		uint64_t macs = nna_layer_macs(network, network->layers);
		struct nna_model *model;
		enum nna_status status = nna_compile(bench->runtime, graph, &options, &model);

		nna_graph_release(graph);
		if (status == NNA_UNSUPPORTED)
			break;
		check(status);
		ms = fastest_ms(model);
		peak = fmax(peak, macs / ms / 1e6);
		nna_model_release(model);
	}
	return peak;
}

static bool is_integer_layer(const struct bench *bench, uint32_t index)
{
	return !is_float(
		nna_layer_input(bench->network, &bench->network->layers[index], 0)->desc.type);
}

/* Layers with the same backend and kind of arithmetic share one measurement. */
static double find_peak(const struct bench *bench, uint32_t index)
{
	const struct nna_placement *placements = bench->report->placements;
	bool integer = is_integer_layer(bench, index);

	for (uint32_t i = index; i--;)
		if (bench->layer_profiles[i].gmacs && is_integer_layer(bench, i) == integer &&
		    !strcmp(placements[i].backend, placements[index].backend))
			return bench->layer_profiles[i].peak_gmacs;
	return measure_peak(bench, placements[index].backend, integer);
}

void measure_peaks(struct bench *bench)
{
	for (uint32_t i = 0; i < bench->network->layer_count; i++) {
		struct layer_profile *profile = &bench->layer_profiles[i];
		uint64_t macs = nna_layer_macs(bench->network, &bench->network->layers[i]);

		if (!macs || !profile->ms)
			continue;
		profile->gmacs = macs / profile->ms / 1e6;
		profile->peak_gmacs = bench->options.peak_gmacs ?: find_peak(bench, i);
	}
}
