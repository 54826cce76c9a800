// SPDX-License-Identifier: MIT
/* Many threads on one model, and on one graph. This also runs under ThreadSanitizer. */
#include <pthread.h>
#include <unistd.h>

#include "rig.h"

#define THREADS 8
#define RUNS 6

/* cmocka cannot fail a test from another thread, so each keeps its results for the main one. */
struct worker {
	pthread_t thread;
	const struct rig *rig;
	pthread_barrier_t *start;
	bool compiles;
	unsigned int first_seed;
	struct nna_tensor *x[RUNS], *y[RUNS];
	enum nna_status status;
};

static enum nna_status run_one(struct nna_context *context, const struct worker *worker, int run)
{
	enum nna_status status = nna_context_set_input(context, 0, worker->x[run]) ?:
					 nna_context_set_output(context, 0, worker->y[run]);
	int done;

	if (status || run % 2)
		return status ?: nna_context_run(context);
	status = nna_context_submit(context, NULL, 0, &done);
	if (status)
		return status;
	close(done);
	return nna_context_wait(context);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	const struct rig *rig = worker->rig;
	struct nna_context *context = NULL;
	struct nna_model *own = NULL;

	pthread_barrier_wait(worker->start);
	if (worker->compiles)
		worker->status = nna_compile(rig->runtime, rig->graph, &rig->options, &own);
	if (!worker->status)
		worker->status = nna_context_create(own ?: rig->model, &context);
	for (int run = 0; run < RUNS && !worker->status; run++)
		worker->status = run_one(context, worker, run);
	nna_context_destroy(context);
	nna_model_release(own);
	return NULL;
}

static void run_workers(const struct rig *rig, bool compiles)
{
	struct worker workers[THREADS];
	pthread_barrier_t start;

	pthread_barrier_init(&start, NULL, THREADS);
	for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
		*worker = (struct worker){ .rig = rig, .start = &start, .compiles = compiles };
		worker->first_seed = (worker - workers) * RUNS;
		for (int run = 0; run < RUNS; run++) {
			must(nna_tensor_create(&rig_desc, NULL, 0, NULL, &worker->x[run]));
			must(nna_tensor_create(&rig_desc, NULL, 0, NULL, &worker->y[run]));
			rig_write(worker->x[run], worker->first_seed + run);
		}
		assert_int_equal(pthread_create(&worker->thread, NULL, work, worker), 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	pthread_barrier_destroy(&start);
	for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
		assert_int_equal(worker->status, NNA_OK);
		for (int run = 0; run < RUNS; run++) {
			rig_check(worker->y[run], worker->first_seed + run, 1);
			nna_tensor_release(worker->x[run]);
			nna_tensor_release(worker->y[run]);
		}
	}
}

static void eight_threads_run_one_model(void **state)
{
	run_workers(*state, false);
}

static void eight_threads_compile_one_graph(void **state)
{
	run_workers(*state, true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(eight_threads_run_one_model),
		rig_test(eight_threads_compile_one_graph),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
