// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "bench.h"
#include "npy.h"
#include "text.h"

static void load_graph(struct bench *bench)
{
	const struct options *options = &bench->options;
	struct nna_import_options import = { sizeof(import), options->shape_count,
					     options->shapes };

	if (options->model)
		check(nna_import_file(options->model, &import, &bench->graph));
	else
		bench->graph = build_mobilenet(options);
}

/* Returns how long the run itself took. */
static double reach_first_result(struct bench *bench)
{
	double start = now_ms(), run_ms;

	progress("loading");
	load_graph(bench);
	check(nna_compile(bench->runtime, bench->graph, &bench->options.compile, &bench->model));
	/* Decoding a picture is the bench's work, not the library's. */
	bench->first_result_ms = now_ms() - start;
	load_inputs(bench);

	progress("running");
	start = now_ms();
	bench->network = nna_model_network(bench->model);
	bench->report = nna_model_report(bench->model);
	bench->context = open_context(bench, bench->model);
	run_ms = timed_run(bench->context);
	bench->first_result_ms += now_ms() - start;

	bench->outputs = zeroed(bench->network->output_count, sizeof(*bench->outputs));
	for (uint32_t i = 0; i < bench->network->output_count; i++)
		bench->outputs[i] = read_output(bench->context, i);
	return run_ms;
}

static void save_outputs(const struct bench *bench)
{
	create_folders(bench->options.output_dir);
	for (uint32_t i = 0; i < bench->network->output_count; i++) {
		char *path = formatted("%s/output_%u.npy", bench->options.output_dir, i);

		npy_save(path, &output_of(bench->network, i)->desc, bench->outputs[i]);
		free(path);
	}
}

static void release_model(struct bench *bench)
{
	for (uint32_t i = 0; i < bench->network->input_count; i++) {
		free(bench->inputs[i]);
		free(bench->input_sources[i]);
	}
	for (uint32_t i = 0; i < bench->network->output_count; i++)
		free(bench->outputs[i]);
	free(bench->inputs);
	free(bench->input_sources);
	free(bench->outputs);
	free(bench->layer_profiles);
	free(bench->workload_ms);
	labels_free(&bench->labels);
	nna_context_destroy(bench->context);
	nna_model_release(bench->model);
	nna_graph_release(bench->graph);
}

static void run_model(struct bench *bench)
{
	const struct options *options = &bench->options;
	double first_run_ms;

	if (options->labels)
		labels_load(options->labels, &bench->labels);
	first_run_ms = reach_first_result(bench);
	if (!options->compare) {
		nna_graph_release(bench->graph);
		bench->graph = NULL;
	}
	if (options->output_dir)
		save_outputs(bench);
	if (options->labels)
		find_top_classes(bench);
	if (options->dot)
		write_dot(bench);
	measure_latency(bench, first_run_ms);
	if (options->contexts)
		measure_throughput(bench);
	if (options->profile || options->trace)
		measure_layers(bench);
	if (options->profile)
		measure_peaks(bench);
	if (options->trace)
		write_trace(bench);
	if (options->compare)
		compare_backends(bench);
	progress_end();
	(options->json ? print_report_json : print_report)(bench);
	if (bench->comparison.mismatch)
		die("%s", bench->comparison.mismatch);
	release_model(bench);
}

int main(int argc, char **argv)
{
	struct bench bench = { 0 };

	options_parse(argc, argv, &bench.options);
	check(nna_runtime_create(NULL, &bench.runtime));
	for (uint32_t i = 0; nna_runtime_plugin_error(bench.runtime, i); i++)
		print_line(stderr, "nnaccel-bench: warning: %s",
			   nna_runtime_plugin_error(bench.runtime, i));
	if (bench.options.list)
		(bench.options.json ? print_backends_json : print_backends)(bench.runtime);
	else
		run_model(&bench);
	nna_runtime_release(bench.runtime);
	options_free(&bench.options);
	close_file(stdout, "the report");
	return 0;
}
