// SPDX-License-Identifier: MIT
/* A run allocates nothing, and a context what its model reported: seen by counting in malloc. */
#include <errno.h>
#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "rig.h"

#define INTERPOSE __attribute__((visibility("default")))

/* What a context may hold beyond its report: descriptions, and a record for each layer. */
#define CONTEXT_OVERHEAD (96 << 10)

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_size_t allocations, allocated_bytes;

static size_t counted(size_t size)
{
	allocations++;
	allocated_bytes += size;
	return size;
}

INTERPOSE void *malloc(size_t size)
{
	return __libc_malloc(counted(size));
}

INTERPOSE void *calloc(size_t nmemb, size_t size)
{
	counted(nmemb * size);
	return __libc_calloc(nmemb, size);
}

INTERPOSE void *realloc(void *ptr, size_t size)
{
	return __libc_realloc(ptr, counted(size));
}

INTERPOSE void *aligned_alloc(size_t alignment, size_t size)
{
	return __libc_memalign(alignment, counted(size));
}

INTERPOSE int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	*memptr = aligned_alloc(alignment, size);
	return *memptr ? 0 : ENOMEM;
}

static void check_memory_use(struct nna_model *model)
{
	size_t reported = nna_model_report(model)->context_bytes;
	struct nna_context *context;

	allocated_bytes = 0;
	must(nna_context_create(model, &context));
	assert_in_range(allocated_bytes, reported, reported + CONTEXT_OVERHEAD);

	allocations = 0;
	must(nna_context_run(context));
	nna_context_set_profiling(context, true);
	must(nna_context_reset_state(context));
	must(nna_context_run(context));
	assert_int_equal(allocations, 0);
	nna_context_destroy(context);
}

static void a_context_takes_what_was_reported_and_a_run_nothing(void **state)
{
	check_memory_use(((struct rig *)*state)->model);
}

static void nor_do_strided_handles_or_later_submissions_allocate(void **state)
{
	static const size_t strides[] = { 1 << 16, 1 << 11, 64, 4 };
	struct nna_context *context = ((struct rig *)*state)->context;
	struct nna_tensor *x;

	must(nna_tensor_create(&rig_desc, NULL, 0, strides, &x));
	rig_write(x, 1);
	for (int round = 0, done; round < 2; round++) {
		/* The first submission starts a thread. */
		allocations = 0;
		must(nna_context_set_input(context, 0, round ? x : NULL));
		must(nna_context_submit(context, NULL, 0, &done));
		must(nna_context_wait(context));
		close(done);
	}
	assert_int_equal(allocations, 0);
	rig_check(nna_context_output(context, 0), 1, 1);
	nna_tensor_release(x);
}

static void the_same_holds_for_real_models(void **state)
{
	const char *data = getenv("NNACCEL_TEST_DATA");
	struct rig *rig = *state;
	char pattern[4096];
	glob_t paths;

	if (!data || !*data)
		skip();
	snprintf(pattern, sizeof(pattern), "%s/models/*", data);
	assert_int_equal(glob(pattern, 0, NULL, &paths), 0);
	rig->options.backends = "cpu,ref";
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		nna_graph_release(rig->graph);
		rig->graph = NULL;
		print_message("# %s\n", paths.gl_pathv[i]);
		must(nna_import_file(paths.gl_pathv[i], NULL, &rig->graph));
		rig_recompile(rig);
		check_memory_use(rig->model);
	}
	globfree(&paths);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_context_takes_what_was_reported_and_a_run_nothing),
		rig_test(nor_do_strided_handles_or_later_submissions_allocate),
		cmocka_unit_test_prestate_setup_teardown(the_same_holds_for_real_models, rig_set_up,
							 rig_tear_down, "cpu"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
