// SPDX-License-Identifier: MIT
#include "rig.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WEIGHT_COUNT (RIG_DEPTH * 3 * 3 * RIG_DEPTH)

const struct nna_tensor_desc rig_desc = {
	.type = NNA_F32,
	.rank = 4,
	.shape = { 1, RIG_SIDE, RIG_SIDE, RIG_DEPTH },
};

void rig_expect(enum nna_status status, enum nna_status expected, const char *words,
		const char *file, int line)
{
	if (status == expected && (!status || strstr(nna_error(), words)))
		return;
	print_error("status %d where %d was expected: %s\n", status, expected,
		    status ? nna_error() : "no error");
	_fail(file, line);
}

static float small_integer(unsigned int seed, unsigned int index)
{
	uint32_t bits = (index + 1) * 2654435761u + seed * 40503u;

	return (float)(((bits ^ bits >> 15) * 2246822519u >> 16) % 5) - 2;
}

static float weight(unsigned int index)
{
	return small_integer(0xffff, index);
}

void rig_input(unsigned int seed, float *x)
{
	for (unsigned int i = 0; i < RIG_ELEMENTS; i++)
		x[i] = small_integer(seed, i);
}

void rig_output(const float *x, float *y)
{
	for (int i = 0; i < RIG_ELEMENTS; i++) {
		int channel = i % RIG_DEPTH, pixel = i / RIG_DEPTH;

		y[i] = x[i];
		for (int tap = 0; tap < 9; tap++) {
			int row = pixel / RIG_SIDE + tap / 3 - 1;
			int column = pixel % RIG_SIDE + tap % 3 - 1;

			if (row < 0 || row >= RIG_SIDE || column < 0 || column >= RIG_SIDE)
				continue;
			for (int k = 0; k < RIG_DEPTH; k++)
				y[i] += x[(row * RIG_SIDE + column) * RIG_DEPTH + k] *
					weight((channel * 9 + tap) * RIG_DEPTH + k);
		}
	}
}

void rig_write(struct nna_tensor *tensor, unsigned int seed)
{
	float x[RIG_ELEMENTS];

	rig_input(seed, x);
	must(nna_tensor_write(tensor, x, sizeof(x)));
}

void rig_compare(const float *actual, const float *expected, int factor)
{
	double error = 0, size = 0;

	for (int i = 0; i < RIG_ELEMENTS; i++) {
		double want = (double)factor * expected[i];

		error += (actual[i] - want) * (actual[i] - want);
		size += want * want;
	}
	assert_true(sqrt(error) <= 1e-4 * sqrt(size));
}

void rig_check(const struct nna_tensor *tensor, unsigned int seed, int passes)
{
	float expected[RIG_ELEMENTS], other[RIG_ELEMENTS];

	rig_input(seed, expected);
	while (passes--) {
		rig_output(expected, other);
		memcpy(expected, other, sizeof(other));
	}
	must(nna_tensor_read(tensor, other, sizeof(other)));
	rig_compare(other, expected, 1);
}

static void build_block(struct nna_graph *graph)
{
	struct nna_tensor_desc desc = { NNA_F32, 4, { RIG_DEPTH, 3, 3, RIG_DEPTH }, { 0 } };
	uint32_t operands[2], y;
	struct nna_layer_desc conv = {
		.name = "conv",
		.op = NNA_OP_CONV,
		.params.conv.window = { .before = { 1, 1 }, .after = { 1, 1 } },
		.input_count = 2,
		.inputs = operands,
	};
	struct nna_layer_desc add = {
		.name = "add",
		.op = NNA_OP_BINARY,
		.params.binary.kind = NNA_BINARY_ADD,
		.input_count = 2,
		.inputs = operands,
	};
	float weights[WEIGHT_COUNT];

	for (unsigned int i = 0; i < WEIGHT_COUNT; i++)
		weights[i] = weight(i);
	must(nna_graph_add_input(graph, "x", &rig_desc, &operands[0]));
	must(nna_graph_add_constant(graph, "w", &desc, weights, sizeof(weights), NNA_COPY,
				    &operands[1]));
	must(nna_graph_add_layer(graph, &conv, &y));
	operands[1] = y;
	must(nna_graph_add_layer(graph, &add, &y));
	must(nna_graph_add_output(graph, "y", y));
}

void rig_recompile(struct rig *rig)
{
	nna_context_destroy(rig->context);
	nna_model_release(rig->model);
	rig->context = NULL;
	rig->model = NULL;
	must(nna_compile(rig->runtime, rig->graph, &rig->options, &rig->model));
	must(nna_context_create(rig->model, &rig->context));
}

int rig_set_up(void **state)
{
	struct nna_runtime_options no_plugins = { sizeof(no_plugins), "" };
	struct rig *rig = calloc(1, sizeof(*rig));

	if (!rig)
		return -1;
	rig->options = (struct nna_compile_options){
		.size = sizeof(rig->options),
		.backends = *state,
		.threads = 2,
	};
	*state = rig;
	must(nna_runtime_create(&no_plugins, &rig->runtime));
	must(nna_graph_create(&rig->graph));
	build_block(rig->graph);
	rig_recompile(rig);
	return 0;
}

int rig_tear_down(void **state)
{
	struct rig *rig = *state;

	/* In the wrong order on purpose: each keeps alive what it needs. */
	nna_runtime_release(rig->runtime);
	nna_graph_release(rig->graph);
	nna_model_release(rig->model);
	nna_context_destroy(rig->context);
	free(rig);
	return 0;
}
