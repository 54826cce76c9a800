// SPDX-License-Identifier: MIT
/* Latency and throughput of whole runs. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

#define WARM_UP_MS 100
#define MEASURE_MS 1000
#define MAX_AUTOMATIC_RUNS 100000

/* From bound inputs to outputs that the CPU may read, unless they stay on a device. */
double timed_run(struct nna_context *context)
{
	double start = now_ms();
	struct nna_tensor *output;

	check(nna_context_run(context));
	for (uint32_t i = 0; (output = nna_context_output(context, i)); i++) {
		const struct nna_view *view = nna_tensor_view(output);

		if (view->data) {
			check(nna_buffer_begin_cpu(view->buffer, NNA_READ));
			check(nna_buffer_end_cpu(view->buffer, NNA_READ));
		}
	}
	return now_ms() - start;
}

static int by_value(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

struct latency summarise(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), by_value);
	return (struct latency){
		.median = (samples[(count - 1) / 2] + samples[count / 2]) / 2,
		.min = samples[0],
		.p99 = samples[count - 1 - count / 100],
		.runs = count,
	};
}

void measure_latency(struct bench *bench, double first_run_ms)
{
	size_t runs = bench->options.runs, most = runs ?: MAX_AUTOMATIC_RUNS, count = 0;
	double *samples, spent = first_run_ms, shown = 0;

	if (runs == 1 || (!runs && first_run_ms > 5 * MEASURE_MS)) {
		bench->latency = summarise(&first_run_ms, 1);
		return;
	}
	progress("timing");
	samples = zeroed(most, sizeof(*samples));
	while (!runs && spent < WARM_UP_MS)
		spent += timed_run(bench->context);
	for (spent = 0; count < most && (runs || spent < MEASURE_MS); count++) {
		samples[count] = timed_run(bench->context);
		spent += samples[count];
		if (runs && spent - shown > MEASURE_MS) {
			progress("timing: run %zu of %zu", count + 1, runs);
			shown = spent;
		}
	}
	bench->latency = summarise(samples, count);
	free(samples);
}

struct worker {
	pthread_t thread;
	struct nna_context *context;
	size_t runs;
};

static void *work(void *argument)
{
	const struct worker *worker = argument;

	for (size_t i = 0; i < worker->runs; i++)
		timed_run(worker->context);
	return NULL;
}

void measure_throughput(struct bench *bench)
{
	uint32_t count = bench->options.contexts;
	struct worker *workers = zeroed(count, sizeof(*workers));
	size_t runs = bench->options.runs ?: bench->latency.runs / count + 1;
	double start;

	progress("timing %u contexts", count);
	for (uint32_t i = 0; i < count; i++) {
		workers[i].context = open_context(bench, bench->model);
		workers[i].runs = runs;
		timed_run(workers[i].context);
	}
	start = now_ms();
	for (uint32_t i = 0; i < count; i++) {
		int error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);

		if (error)
			die("cannot start a thread: %s", strerror(error));
	}
	for (uint32_t i = 0; i < count; i++)
		pthread_join(workers[i].thread, NULL);
	bench->runs_per_second = 1e3 * count * (double)runs / (now_ms() - start);
	for (uint32_t i = 0; i < count; i++)
		nna_context_destroy(workers[i].context);
	free(workers);
}
