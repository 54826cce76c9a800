// SPDX-License-Identifier: MIT
/* Asynchronous runs and their fences. An eventfd stands in for a producer's sync file. */
#include <dirent.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "rig.h"

/* How long a wrong early start is given to show itself; no result depends on it. */
#define GRACE_MS 20

static bool signalled(int fence, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fence, .events = POLLIN }, 1, timeout_ms) == 1;
}

static void a_run_waits_for_all_its_fences(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	int fences[] = { eventfd(0, 0), eventfd(0, 0) }, done;

	must(nna_context_submit(context, fences, 2, &done));
	eventfd_write(fences[0], 1);
	close(fences[0]);
	assert_false(signalled(done, GRACE_MS));
	/* The producer writes only now. */
	rig_write(nna_context_input(context, 0), 1);
	eventfd_write(fences[1], 1);
	assert_true(signalled(done, -1));
	rig_check(nna_context_output(context, 0), 1, 1);
	must(nna_context_wait(context));
	assert_true(signalled(done, 0));
	close(fences[1]);
	close(done);
}

static void one_run_feeds_the_next_through_its_fence(void **state)
{
	const struct rig *rig = *state;
	int start = eventfd(0, 0), middle, end;
	struct nna_context *second;

	must(nna_context_create(rig->model, &second));
	must(nna_context_set_input(second, 0, nna_context_output(rig->context, 0)));
	rig_write(nna_context_input(rig->context, 0), 2);
	must(nna_context_submit(rig->context, &start, 1, &middle));
	must(nna_context_submit(second, &middle, 1, &end));
	eventfd_write(start, 1);
	must(nna_context_wait(second));
	rig_check(nna_context_output(second, 0), 2, 2);
	must(nna_context_wait(rig->context));
	nna_context_destroy(second);
	close(start);
	close(middle);
	close(end);
}

static void a_dropped_run_fails_those_that_wait_on_it(void **state)
{
	const struct rig *rig = *state;
	int never = eventfd(0, 0), middle, end;
	struct nna_context *first;

	must(nna_context_create(rig->model, &first));
	must(nna_context_submit(first, &never, 1, &middle));
	must(nna_context_submit(rig->context, &middle, 1, &end));
	nna_context_destroy(first);
	assert_true(signalled(end, -1));
	must_fail(nna_context_wait(rig->context), NNA_DEVICE_FAULT, "fence 0");

	rig_write(nna_context_input(rig->context, 0), 3);
	must(nna_context_run(rig->context));
	rig_check(nna_context_output(rig->context, 0), 3, 1);
	close(never);
	close(middle);
	close(end);
}

static void misuse_is_refused(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	int fences[NNA_MAX_FENCES + 1] = { eventfd(0, 0), -1 }, done, other;

	must_fail(nna_context_wait(context), NNA_INVALID, "no run");
	must_fail(nna_context_submit(context, fences, 2, &done), NNA_INVALID, "fence 1");
	must_fail(nna_context_submit(context, fences, NNA_MAX_FENCES + 1, &done), NNA_INVALID,
		  "limit");

	must(nna_context_submit(context, fences, 1, &done));
	must_fail(nna_context_run(context), NNA_INVALID, "waited");
	must_fail(nna_context_submit(context, NULL, 0, &other), NNA_INVALID, "waited");
	must_fail(nna_context_set_input(context, 0, NULL), NNA_INVALID, "waited");
	must_fail(nna_context_reset_state(context), NNA_INVALID, "waited");
	eventfd_write(fences[0], 1);
	must(nna_context_wait(context));
	close(fences[0]);
	close(done);
}

static int open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	assert_non_null(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void runs_leave_no_descriptor_behind(void **state)
{
	const struct rig *rig = *state;
	int ready = eventfd(1, 0), before = open_descriptors(), done;
	struct nna_context *context;

	must(nna_context_create(rig->model, &context));
	for (unsigned int i = 0; i < 6; i++) {
		rig_write(nna_context_input(context, 0), i);
		must(nna_context_submit(context, &ready, i % 2, &done));
		/* A caller that only waits has no use for the fence. */
		close(done);
		must(nna_context_wait(context));
		rig_check(nna_context_output(context, 0), i, 1);
	}
	nna_context_destroy(context);
	assert_int_equal(open_descriptors(), before);
	close(ready);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_run_waits_for_all_its_fences),
		rig_test(one_run_feeds_the_next_through_its_fence),
		rig_test(a_dropped_run_fails_those_that_wait_on_it),
		rig_test(misuse_is_refused),
		rig_test(runs_leave_no_descriptor_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
