/* SPDX-License-Identifier: MIT */
/* A small residual block with a known answer, for the tests of the runtime. */
#ifndef TESTS_RIG_H
#define TESTS_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <nnaccel/nnaccel.h>

#define RIG_SIDE 20
#define RIG_DEPTH 16
#define RIG_ELEMENTS (RIG_SIDE * RIG_SIDE * RIG_DEPTH)
#define RIG_BYTES (RIG_ELEMENTS * sizeof(float))

#define must(call) rig_expect((call), NNA_OK, "", __FILE__, __LINE__)
#define must_fail(call, status, words) rig_expect((call), status, words, __FILE__, __LINE__)

/* The test once on the reference backend, and once on the CPU's kernels. */
#define rig_test(test)                                                  \
	{ #test " on ref", test, rig_set_up, rig_tear_down, "ref" },    \
	{                                                               \
#test " on cpu", test, rig_set_up, rig_tear_down, "cpu" \
	}

/* y = x + conv3x3(x), on small integers */
struct rig {
	struct nna_runtime *runtime;
	struct nna_graph *graph;
	struct nna_compile_options options;
	struct nna_model *model;
	struct nna_context *context;
};

extern const struct nna_tensor_desc rig_desc;

void rig_expect(enum nna_status status, enum nna_status expected, const char *words,
		const char *file, int line);
int rig_set_up(void **state);
int rig_tear_down(void **state);
/* Replace the model and the context, after a change to the graph or the options. */
void rig_recompile(struct rig *rig);

/* The @seed-th input, and what the block makes of any input. */
void rig_input(unsigned int seed, float *x);
void rig_output(const float *x, float *y);
void rig_write(struct nna_tensor *tensor, unsigned int seed);
/* @actual is @factor times @expected, within the relative L2 error that floats are allowed. */
void rig_compare(const float *actual, const float *expected, int factor);
/* @tensor holds the @seed-th input after @passes through the block. */
void rig_check(const struct nna_tensor *tensor, unsigned int seed, int passes);

#endif
