// SPDX-License-Identifier: MIT
/*
 * --compare. Small differences grow from layer to layer, so whole models cannot be compared:
 * each layer is run again, alone, on the other backend and on the very same inputs. The fused
 * model is then held against the one that ran layer by layer.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "bench.h"
#include "elements.h"

#define FP32_TOLERANCE 1e-4
#define FP16_TOLERANCE 1e-2
/* Outputs with a smaller root mean square are judged as if they had this one. */
#define NEAR_ZERO 1e-2

static double relative_error(enum nna_type type, const void *actual, const void *expected,
			     size_t count)
{
	double error = 0, size = 0;

	for (size_t i = 0; i < count; i++) {
		double a = load_float(type, actual, i), e = load_float(type, expected, i);

		if (isfinite(a) && isfinite(e)) {
			error += (a - e) * (a - e);
			size += e * e;
		} else if (a != e && !(isnan(a) && isnan(e))) {
			return INFINITY;
		}
	}
	return error ? sqrt(error / fmax(size, NEAR_ZERO * NEAR_ZERO * (double)count)) : 0;
}

static uint64_t largest_step(enum nna_type type, const void *actual, const void *expected,
			     size_t count)
{
	uint64_t largest = 0;

	for (size_t i = 0; i < count; i++) {
		int64_t a = load_integer(type, actual, i), e = load_integer(type, expected, i);
		uint64_t step = a > e ? (uint64_t)a - e : (uint64_t)e - a;

		largest = step > largest ? step : largest;
	}
	return largest;
}

/* How @actual breaks the bounds, as the end of a sentence, or NULL. */
static char *judge(struct bench *bench, const struct nna_tensor_desc *desc, const void *actual,
		   const void *expected, bool exact)
{
	struct comparison *comparison = &bench->comparison;
	size_t count = nna_desc_elements(desc);

	if (is_float(desc->type)) {
		bool half = desc->type != NNA_F32 || bench->options.compile.flags & NNA_ALLOW_FP16;
		double error = relative_error(desc->type, actual, expected, count);
		double limit = half ? FP16_TOLERANCE : FP32_TOLERANCE;

		if (isinf(error))
			return formatted("in where it is NaN or infinite");
		comparison->max_error = fmax(comparison->max_error, error);
		if (error > limit)
			return formatted("by a relative error of %.2g, over the limit of %g", error,
					 limit);
	} else {
		uint64_t step = largest_step(desc->type, actual, expected, count);
		unsigned int limit = desc->quant.count && !exact;

		comparison->max_lsb = step > comparison->max_lsb ? step : comparison->max_lsb;
		if (step > limit)
			return formatted("by %" PRIu64 " LSB, over the limit of %u", step, limit);
	}
	return NULL;
}

struct walk {
	struct bench *bench;
	struct nna_model *model;
	struct nna_compile_options other;
};

static void *read_value(const struct walk *walk, struct nna_context *context, uint32_t value)
{
	size_t bytes = nna_desc_bytes(&nna_model_network(walk->model)->values[value].desc);
	void *data = zeroed(bytes, 1);

	check(nna_context_read_value(context, value, data, bytes));
	return data;
}

/* A graph of @layer alone. Its inputs are the operands that are not constant, in their order. */
static struct nna_graph *isolate(const struct nna_network *network, const struct nna_layer *layer)
{
	uint32_t *inputs = zeroed(layer->input_count, sizeof(*inputs));
	uint32_t *outputs = zeroed(layer->output_count, sizeof(*outputs));
	struct nna_tensor_desc *descs = zeroed(layer->output_count, sizeof(*descs));
	struct nna_layer_desc copy = {
		layer->name, layer->op,		  layer->params, layer->input_count,
		inputs,	     layer->output_count, descs,
	};
	struct nna_graph *graph;

	check(nna_graph_create(&graph));
	for (uint32_t i = 0; i < layer->input_count; i++) {
		const struct nna_value *input = nna_layer_input(network, layer, i);

		if (!input)
			inputs[i] = NNA_NONE;
		else if (input->data)
			check(nna_graph_add_constant(graph, input->name, &input->desc, input->data,
						     nna_desc_bytes(&input->desc), NNA_BORROW,
						     &inputs[i]));
		else
			check(nna_graph_add_input(graph, input->name, &input->desc, &inputs[i]));
	}
	for (uint32_t i = 0; i < layer->output_count; i++)
		descs[i] = nna_layer_output(network, layer, i)->desc;
	check(nna_graph_add_layer(graph, &copy, outputs));
	for (uint32_t i = 0; i < layer->output_count; i++)
		check(nna_graph_add_output(graph, nna_layer_output(network, layer, i)->name,
					   outputs[i]));
	free(descs);
	free(outputs);
	free(inputs);
	return graph;
}

/* Run @alone on the inputs that @layer had in @context, and judge what @layer made of them. */
static char *replay(const struct walk *walk, struct nna_context *context,
		    const struct nna_layer *layer, struct nna_model *alone)
{
	const struct nna_network *network = nna_model_network(walk->model);
	struct nna_context *other;
	char *fault = NULL;

	check(nna_context_create(alone, &other));
	for (uint32_t i = 0, port = 0; i < layer->input_count; i++) {
		const struct nna_value *input = nna_layer_input(network, layer, i);
		void *data;

		if (!input || input->data)
			continue;
		data = read_value(walk, context, layer->inputs[i]);
		check(nna_tensor_write(nna_context_input(other, port++), data,
				       nna_desc_bytes(&input->desc)));
		free(data);
	}
	check(nna_context_run(other));
	for (uint32_t i = 0; i < layer->output_count && !fault; i++) {
		void *actual = read_value(walk, context, layer->outputs[i]);
		void *expected = read_output(other, i);

		fault = judge(walk->bench, &nna_layer_output(network, layer, i)->desc, actual,
			      expected, walk->other.flags & NNA_EXACT);
		free(expected);
		free(actual);
	}
	nna_context_destroy(other);
	return fault;
}

static enum nna_status compare_layer(void *user, struct nna_context *context, uint32_t index)
{
	const struct walk *walk = user;
	struct comparison *comparison = &walk->bench->comparison;
	const struct nna_network *network = nna_model_network(walk->model);
	const struct nna_placement *placement = &nna_model_report(walk->model)->placements[index];
	const struct nna_layer *layer = &network->layers[index];
	struct nna_graph *graph = isolate(network, layer);
	struct nna_model *alone;
	enum nna_status status = nna_compile(walk->bench->runtime, graph, &walk->other, &alone);
	char *fault;

	progress("comparing layer %u of %u", index + 1, network->layer_count);
	/* The other backend need not have every operator, but it must have one. */
	if (status == NNA_UNSUPPORTED && ++comparison->skipped < network->layer_count) {
		nna_graph_release(graph);
		return NNA_OK;
	}
	if (status)
		die("cannot compare with %s: %s", walk->other.backends, nna_error());
	fault = replay(walk, context, layer, alone);
	nna_model_release(alone);
	nna_graph_release(graph);
	comparison->layers++;
	if (!fault)
		return NNA_OK;
	comparison->mismatch = formatted("layer %u \"%s\" (%s on %s, kernel %s) differs from %s %s",
					 layer->id, layer->name, nna_layer_kind(network, layer),
					 placement->backend, placement->kernel,
					 walk->other.backends, fault);
	free(fault);
	return nna_fail(NNA_INVALID, "a layer differs");
}

/* Whether floats are computed with, beyond being quantized or dequantized. */
static bool computes_floats(const struct nna_network *network)
{
	for (uint32_t i = 0; i < network->layer_count; i++)
		if (network->layers[i].op != NNA_OP_CONVERT &&
		    is_float(nna_layer_output(network, &network->layers[i], 0)->desc.type))
			return true;
	return false;
}

static void compare_fused(struct bench *bench, struct nna_context *unfused)
{
	bool exact = !computes_floats(bench->network);

	for (uint32_t i = 0; i < bench->network->output_count && !bench->comparison.mismatch; i++) {
		const struct nna_value *output = output_of(bench->network, i);
		void *expected = read_output(unfused, i);
		char *fault = judge(bench, &output->desc, bench->outputs[i], expected, exact);

		if (fault)
			bench->comparison.mismatch = formatted(
				"each layer agrees with %s alone, but fusing them changes output \"%s\" %s",
				bench->options.compare, output->name, fault);
		free(fault);
		free(expected);
	}
}

void compare_backends(struct bench *bench)
{
	struct nna_compile_options options = bench->options.compile;
	struct walk walk = { .bench = bench, .other = options };
	struct nna_context *context;
	enum nna_status status;

	options.flags |= NNA_LAYER_BY_LAYER;
	options.memory_budget = 0;
	walk.other.backends = bench->options.compare;
	walk.other.flags &= ~NNA_ALLOW_FP16;
	walk.other.memory_budget = 0;
	check(nna_compile(bench->runtime, bench->graph, &options, &walk.model));
	context = open_context(bench, walk.model);
	check(nna_context_set_callback(context, compare_layer, &walk));
	status = nna_context_run(context);
	if (!bench->comparison.mismatch) {
		check(status);
		compare_fused(bench, context);
	}
	nna_context_destroy(context);
	nna_model_release(walk.model);
}
