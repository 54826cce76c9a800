// SPDX-License-Identifier: MIT
/* The report for people. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "text.h"

#define MAX_REFUSALS_SHOWN 12

#define row(title, format, ...) print_line(stdout, "%-11s" format, title, __VA_ARGS__)

struct size_text {
	char text[32];
};

static struct size_text size_text(size_t bytes)
{
	struct size_text size;

	if (bytes < 1000)
		snprintf(size.text, sizeof(size.text), "%zu bytes", bytes);
	else if (bytes < 1000000)
		snprintf(size.text, sizeof(size.text), "%.1f kB", bytes / 1e3);
	else
		snprintf(size.text, sizeof(size.text), "%.1f MB", bytes / 1e6);
	return size;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static void print_model(const struct bench *bench)
{
	const struct nna_network *network = bench->network;
	uint64_t macs = 0;

	for (uint32_t i = 0; i < network->layer_count; i++)
		macs += nna_layer_macs(network, &network->layers[i]);
	row("model", "%s: %u layer%s, %.1f MMAC", bench->options.model ?: BUILT_IN_MODEL,
	    network->layer_count, plural(network->layer_count), macs / 1e6);
	for (uint32_t i = 0; i < network->input_count; i++)
		row("input", "%s: %s (%s)", input_of(network, i)->name,
		    nna_desc_text(&input_of(network, i)->desc).text, bench->input_sources[i]);
	for (uint32_t i = 0; i < network->output_count; i++)
		row("output", "%s: %s", output_of(network, i)->name,
		    nna_desc_text(&output_of(network, i)->desc).text);
}

/* Layers that have a text in common. */
struct group {
	const char *text;
	uint32_t first, count;
};

/* Returns false if @text is new and all @size groups are taken. */
static bool join_group(struct group *groups, size_t size, const char *text, uint32_t layer)
{
	for (size_t i = 0; i < size; i++) {
		if (!groups[i].count)
			groups[i] = (struct group){ text, layer, 0 };
		if (!strcmp(groups[i].text, text)) {
			groups[i].count++;
			return true;
		}
	}
	return false;
}

static void print_placement(const struct bench *bench)
{
	const struct nna_network *network = bench->network;
	const struct nna_placement *placements = bench->report->placements;
	uint32_t backend_count = nna_runtime_backend_count(bench->runtime), not_shown = 0;
	struct group *backends = zeroed(backend_count, sizeof(*backends));
	struct group refusals[MAX_REFUSALS_SHOWN] = { 0 };

	for (uint32_t i = 0; i < network->layer_count; i++) {
		join_group(backends, backend_count, placements[i].backend, i);
		if (*placements[i].refusals)
			not_shown += !join_group(refusals, ARRAY_SIZE(refusals),
						 placements[i].refusals, i);
	}
	for (uint32_t i = 0; i < backend_count && backends[i].count; i++)
		row(i ? "" : "placement", "%u layer%s on %s", backends[i].count,
		    plural(backends[i].count), backends[i].text);
	for (size_t i = 0; i < ARRAY_SIZE(refusals) && refusals[i].count; i++) {
		const struct nna_layer *layer = &network->layers[refusals[i].first];

		row(i ? "" : "declined", "%u layer%s, first %s \"%s\", by %s", refusals[i].count,
		    plural(refusals[i].count), nna_layer_kind(network, layer), layer->name,
		    refusals[i].text);
	}
	if (not_shown)
		row("", "%u more; --json lists them all", not_shown);
	free(backends);
}

static void print_costs(const struct bench *bench)
{
	const struct latency *latency = &bench->latency;
	const struct nna_model_report *report = bench->report;

	row("latency", "median %.3f ms, min %.3f, p99 %.3f over %zu run%s; first result in %.1f ms",
	    latency->median, latency->min, latency->p99, latency->runs, plural(latency->runs),
	    bench->first_result_ms);
	if (bench->options.contexts)
		row("throughput", "%.1f runs a second with %u context%s", bench->runs_per_second,
		    bench->options.contexts, plural(bench->options.contexts));
	row("memory", "%s: %s of weights and %s for each context; each run copies %s",
	    size_text(report->weight_bytes + report->context_bytes).text,
	    size_text(report->weight_bytes).text, size_text(report->context_bytes).text,
	    size_text(nna_context_copied_bytes(bench->context)).text);
}

static void print_comparison(const struct bench *bench)
{
	const struct comparison *comparison = &bench->comparison;

	if (comparison->mismatch) {
		row("compare", "differs from %s", bench->options.compare);
		return;
	}
	row("compare",
	    "%u layer%s checked against %s: off by at most %" PRIu64 " LSB and %.2g relative",
	    comparison->layers, plural(comparison->layers), bench->options.compare,
	    comparison->max_lsb, comparison->max_error);
	if (comparison->skipped)
		row("", "%u not checked, which %s cannot run", comparison->skipped,
		    bench->options.compare);
}

static void print_layer_profile(const struct bench *bench, uint32_t index, double total_ms)
{
	const struct nna_layer *layer = &bench->network->layers[index];
	const struct layer_profile *profile = &bench->layer_profiles[index];
	char parameters[256], rate[16] = "", share[16] = "";

	nna_layer_describe(bench->network, layer, parameters, sizeof(parameters));
	if (profile->gmacs)
		snprintf(rate, sizeof(rate), "%.1f", profile->gmacs);
	if (profile->peak_gmacs)
		snprintf(share, sizeof(share), "%.0f%%",
			 100 * profile->gmacs / profile->peak_gmacs);
	print_line(stdout, "%5u %9.4f %5.1f%% %8s %5s  %-16s %-32s %-24s %s%s\"%s\"", layer->id,
		   profile->ms, total_ms ? 100 * profile->ms / total_ms : 0, rate, share,
		   nna_layer_kind(bench->network, layer), bench->report->placements[index].kernel,
		   nna_desc_text(&nna_layer_output(bench->network, layer, 0)->desc).text,
		   parameters, *parameters ? " " : "", layer->name);
}

static void print_profile(const struct bench *bench)
{
	const struct nna_model_report *report = bench->report;
	double total_ms = 0;

	for (uint32_t i = 0; i < report->workload_count; i++)
		total_ms += bench->workload_ms[i];
	printf("\n%5s %9s %6s %8s %5s  %-16s %-32s %-24s %s\n", "id", "ms", "time", "GMAC/s",
	       "peak", "operator", "kernel", "output", "parameters and name");
	for (uint32_t i = 0; i < report->workload_count; i++) {
		uint32_t first = report->workloads[i].first_layer;

		print_line(stdout, "workload %u on %s: %.4f ms", bench->network->layers[first].id,
			   report->placements[first].backend, bench->workload_ms[i]);
		for (uint32_t k = 0; k < report->workloads[i].layer_count; k++)
			print_layer_profile(bench, first + k, total_ms);
	}
	if (bench->options.peak_gmacs)
		printf("The peak is %g GMAC/s, as stated.\n", bench->options.peak_gmacs);
	else
		puts("The peak is each backend's own measured rate on a dense convolution; see --peak.");
}

void print_report(const struct bench *bench)
{
	print_model(bench);
	print_placement(bench);
	print_costs(bench);
	if (bench->options.compare)
		print_comparison(bench);
	for (size_t i = 0; i < bench->top_count; i++)
		row(i ? "" : "top", "%8.4f  %s (%zu)", bench->top[i].score, bench->top[i].label,
		    bench->top[i].index);
	if (bench->options.profile)
		print_profile(bench);
}

void print_backends(struct nna_runtime *runtime)
{
	for (uint32_t i = 0; i < nna_runtime_backend_count(runtime); i++) {
		const struct nna_backend_info *info = nna_runtime_backend(runtime, i);

		row(info->id, "%s%s", info->available ? "" : "not available: ", info->detail);
	}
}
