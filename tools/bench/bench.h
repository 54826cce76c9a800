/* SPDX-License-Identifier: MIT */
/* One invocation: what was loaded, what was found, and the steps that main() takes. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "labels.h"
#include "options.h"
#include "system.h"

#define BUILT_IN_MODEL "built-in MobileNetV2 with seeded, untrained weights"
#define TOP_COUNT 5

struct latency {
	double median, min, p99;
	size_t runs;
};

struct layer_profile {
	double ms, gmacs, peak_gmacs;
};

struct comparison {
	uint32_t layers, skipped;
	uint64_t max_lsb;
	double max_error;
	char *mismatch; /* the sentence, or NULL */
};

struct top_class {
	size_t index;
	const char *label;
	double score;
};

struct bench {
	struct options options;
	struct labels labels;
	struct nna_runtime *runtime;
	struct nna_graph *graph;
	struct nna_model *model;
	const struct nna_network *network;
	const struct nna_model_report *report;
	struct nna_context *context;

	/* Packed elements, the outputs from the first run; and where each input came from. */
	void **inputs, **outputs;
	char **input_sources;

	double first_result_ms, runs_per_second;
	struct latency latency;
	struct layer_profile *layer_profiles;
	double *workload_ms;
	struct comparison comparison;
	struct top_class top[TOP_COUNT];
	size_t top_count;
};

static inline const struct nna_value *input_of(const struct nna_network *network, uint32_t index)
{
	return &network->values[network->inputs[index]];
}

static inline const struct nna_value *output_of(const struct nna_network *network, uint32_t index)
{
	return &network->values[network->outputs[index]];
}

/* networks.c */
struct nna_graph *build_mobilenet(const struct options *options);
struct nna_graph *build_dense_convolution(bool integer, int32_t batch);

/* inputs.c */
void load_inputs(struct bench *bench);

/* contexts.c: a context of @model that holds the inputs, and a copy of one of its outputs */
struct nna_context *open_context(const struct bench *bench, struct nna_model *model);
void *read_output(struct nna_context *context, uint32_t index);

/* timing.c */
double timed_run(struct nna_context *context);
struct latency summarise(double *samples, size_t count);
void measure_latency(struct bench *bench, double first_run_ms);
void measure_throughput(struct bench *bench);

/* profile.c */
void measure_layers(struct bench *bench);
void measure_peaks(struct bench *bench);

/* compare.c */
void compare_backends(struct bench *bench);

/* top.c */
void find_top_classes(struct bench *bench);

/* report_text.c */
void print_report(const struct bench *bench);
void print_backends(struct nna_runtime *runtime);

/* report_json.c */
void print_report_json(const struct bench *bench);
void print_backends_json(struct nna_runtime *runtime);
void write_trace(const struct bench *bench);

/* report_dot.c */
void write_dot(const struct bench *bench);

#endif
