// SPDX-License-Identifier: MIT
/*
 * The reference backend, where LiteRT and ONNX have no answer to compare with: the edges of the
 * arithmetic, and whatever layers the builder lets through.
 *
 * NNACCEL_TEST_TRIALS asks for more random layers, and NNACCEL_TEST_BACKENDS runs them elsewhere.
 */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base.h"
#include "rig.h"
#include "samples.h"

#define MOST_BYTES 20000 /* in a tensor of a random layer that is run */

static struct nna_runtime *runtime;
static struct trial trial;

static struct nna_context *context_for(struct nna_graph *graph, const char *backends)
{
	struct nna_compile_options options = { .size = sizeof(options), .backends = backends };
	struct nna_context *context;
	struct nna_model *model;

	must(nna_compile(runtime, graph, &options, &model));
	must(nna_context_create(model, &context));
	nna_model_release(model);
	return context;
}

/* @inputs ends with NULL. */
static enum nna_status run_trial(const void *const *inputs, void *output)
{
	struct nna_context *context;
	struct nna_graph *graph;
	struct nna_tensor *tensor;
	enum nna_status status;

	must(trial_build(&trial, &graph));
	context = context_for(graph, "ref");
	for (uint32_t i = 0; inputs[i] && (tensor = nna_context_input(context, i)); i++)
		must(nna_tensor_write(tensor, inputs[i], nna_desc_bytes(nna_tensor_desc(tensor))));
	status = nna_context_run(context);
	tensor = nna_context_output(context, 0);
	if (!status)
		must(nna_tensor_read(tensor, output, nna_desc_bytes(nna_tensor_desc(tensor))));
	nna_context_destroy(context);
	nna_graph_release(graph);
	return status;
}

/* Run a layer, given as a sample is, on plain tensors. */
static enum nna_status run(struct sample sample, enum nna_type from, enum nna_type to,
			   const void *const *inputs, void *output)
{
	trial_start(&trial, &sample, 0, FORM_FP32);
	for (uint32_t i = 0; i < trial.layer.input_count; i++)
		if (trial.inputs[i].desc.type == NNA_F32)
			trial.inputs[i].desc.type = from;
	trial.outputs[0].desc.type = to;
	return run_trial(inputs, output);
}

#define LAYER(op, inputs, ...) ((struct sample){ NULL, NNA_OP_##op, inputs, "x", __VA_ARGS__ })
#define DATA(...) ((const void *[]){ __VA_ARGS__, NULL })
#define ARRAY(type, ...) ((type[]){ __VA_ARGS__ })

#define gives(layer, from, to, inputs, expected)                   \
	do {                                                       \
		char got[sizeof(expected)];                        \
                                                                   \
		must(run(layer, from, to, inputs, got));           \
		assert_memory_equal(got, (expected), sizeof(got)); \
	} while (0)

/* A float sum would stall at 2^24, where adding 1 changes nothing. */
static void long_sums_stay_exact(void **state __maybe_unused)
{
	static float x[100001], ones[100001], sums[100001];
	const float total = 0x1p24f + 100000;

	for (size_t i = 0; i < ARRAY_SIZE(x); i++)
		x[i] = ones[i] = 1;
	x[0] = 0x1p24f;
	gives(LAYER(REDUCE, "x100001", .params.reduce.axes = 1), NNA_F32, NNA_F32, DATA(x),
	      ARRAY(float, total));
	gives(LAYER(FULLY_CONNECTED, "x100001 x1x100001", .kinds = 0), NNA_F32, NNA_F32,
	      DATA(x, ones), ARRAY(float, total));
	gives(LAYER(POOL, "x1x100001x1", .params.pool = { NNA_POOL_AVERAGE, .size = { 100001 } }),
	      NNA_F32, NNA_F32, DATA(x), ARRAY(float, (float)(total / 100001.0)));
	must(run(LAYER(CUMSUM, "x100001", .kinds = 0), NNA_F32, NNA_F32, DATA(x), sums));
	assert_true(sums[100000] == total);
}

/* 1,000 products of 30,000 and 100 come to 3e9 steps of 2^-11, which is 11,444 of 2^7. */
static void quantized_sums_may_outgrow_32_bits(void **state __maybe_unused)
{
	static int16_t x[1000];
	static int8_t w[1000];
	int16_t y;

	for (size_t i = 0; i < ARRAY_SIZE(x); i++) {
		x[i] = 30000;
		w[i] = 100;
	}
	trial_start(&trial, &LAYER(CONV, "x1x1x1000 w1x1x1000 i1", .kinds = 0), 0, FORM_INT16X8);
	trial.inputs[1].constant = false;
	trial.outputs[0].scale[0] = 0x1p7f;
	must(run_trial(DATA(x, w, ARRAY(int32_t, 0)), &y));
	assert_int_equal(y, 11444);
}

static void halves_round_to_nearest_even(void **state __maybe_unused)
{
	const float x[] = { 1 + 0x1p-11f, 1 + 0x3p-11f, 65519, 65520,
			    0x1p-25f,	  -0x3p-25f,	NAN,   1 + 0x3p-8f };
	static uint16_t halves[65536], again[65536];
	static float wide[65536];

	gives(LAYER(CAST, "x8", .kinds = 0), NNA_F32, NNA_F16, DATA(x),
	      ARRAY(uint16_t, 0x3c00, 0x3c02, 0x7bff, 0x7c00, 0, 0x8002, 0x7e00, 0x3c0c));
	gives(LAYER(CAST, "x8", .kinds = 0), NNA_F32, NNA_BF16, DATA(x),
	      ARRAY(uint16_t, 0x3f80, 0x3f80, 0x4780, 0x4780, 0x3300, 0xb3c0, 0x7fc0, 0x3f82));

	for (size_t i = 0; i < ARRAY_SIZE(halves); i++)
		halves[i] = (i & 0x7fff) > 0x7c00 ? 0x7e00 : i;
	must(run(LAYER(CAST, "x65536", .kinds = 0), NNA_F16, NNA_F32, DATA(halves), wide));
	must(run(LAYER(CAST, "x65536", .kinds = 0), NNA_F32, NNA_F16, DATA(wide), again));
	assert_memory_equal(halves, again, sizeof(halves));
	assert_true(wide[1] == 0x1p-24f && wide[0x3c00] == 1 && wide[0xfbff] == -65504);
}

static void casts_saturate_floats_and_wrap_integers(void **state __maybe_unused)
{
	const float x[] = { NAN, INFINITY, -1e30f, -2.9f, 0 };

	gives(LAYER(CAST, "x5", .kinds = 0), NNA_F32, NNA_I64, DATA(x),
	      ARRAY(int64_t, 0, INT64_MAX, INT64_MIN, -2, 0));
	gives(LAYER(CAST, "x5", .kinds = 0), NNA_F32, NNA_BOOL, DATA(x),
	      ARRAY(uint8_t, 1, 1, 1, 1, 0));
	gives(LAYER(CAST, "x2", .kinds = 0), NNA_I32, NNA_I8, DATA(ARRAY(int32_t, 200, -129)),
	      ARRAY(int8_t, -56, 127));
}

#define BINARY(function) LAYER(BINARY, "x3 x3", .params.binary.kind = NNA_BINARY_##function)

static void integers_do_not_trap(void **state __maybe_unused)
{
	const int64_t a[] = { INT64_MIN, -7, 3 }, b[] = { -1, 2, 64 };
	int64_t y[3];

	gives(BINARY(DIV), NNA_I64, NNA_I64, DATA(a, b), ARRAY(int64_t, INT64_MIN, -3, 0));
	gives(BINARY(FLOOR_DIV), NNA_I64, NNA_I64, DATA(a, b), ARRAY(int64_t, INT64_MIN, -4, 0));
	gives(BINARY(FLOOR_MOD), NNA_I64, NNA_I64, DATA(a, b), ARRAY(int64_t, 0, 1, 3));
	gives(BINARY(SHIFT_LEFT), NNA_I64, NNA_I64, DATA(a, b), ARRAY(int64_t, INT64_MIN, -28, 0));
	gives(BINARY(ADD), NNA_I64, NNA_I64, DATA(a, b), ARRAY(int64_t, INT64_MAX, -5, 67));
	must_fail(run(BINARY(TRUNC_MOD), NNA_I64, NNA_I64, DATA(a, ARRAY(int64_t, 1, 0, 1)), y),
		  NNA_INVALID, "divided by zero");
}

static void indices_are_checked(void **state __maybe_unused)
{
	const float x[] = { 10, 20, 30, 40 };
	struct sample gather = LAYER(GATHER, "x3 i2", .kinds = 0);
	float y[4];

	gives(gather, NNA_F32, NNA_F32, DATA(x, ARRAY(int32_t, -3, 2)), ARRAY(float, 10, 30));
	must_fail(run(gather, NNA_F32, NNA_F32, DATA(x, ARRAY(int32_t, 0, 3)), y), NNA_INVALID,
		  "the index 3 is outside a dimension of 3");
	must_fail(run(gather, NNA_F32, NNA_F32, DATA(x, ARRAY(int32_t, -4, 0)), y), NNA_INVALID,
		  "the index -4");
	must_fail(run(LAYER(SCATTER, "x2x2 i2 x", .params.scatter.kind = NNA_INDEX_ND), NNA_F32,
		      NNA_F32, DATA(x, ARRAY(int32_t, 0, 2), x), y),
		  NNA_INVALID, "the index 2");
	must_fail(run(LAYER(ROI_ALIGN, "x1x2x2x1 x1x4 i1", .params.roi_align.size = { 1, 1 }),
		      NNA_F32, NNA_F32, DATA(x, x, ARRAY(int32_t, 1)), y),
		  NNA_INVALID, "none of the 1 images");
	must_fail(run(LAYER(GRU, "x1x1x1 x1x1 x3x1 x3x1 - - i1", .kinds = 0), NNA_F32, NNA_F32,
		      DATA(x, x, x, x, ARRAY(int32_t, 2)), y),
		  NNA_INVALID, "length is outside 0 to 1");
}

static void empty_inputs_give_identities(void **state __maybe_unused)
{
	const float x[] = { 5 };

	gives(LAYER(REDUCE, "x0", .params.reduce = { NNA_REDUCE_PRODUCT, .axes = 1 }), NNA_F32,
	      NNA_F32, DATA(x), ARRAY(float, 1));
	gives(LAYER(REDUCE, "x0", .params.reduce = { NNA_REDUCE_MIN, .axes = 1 }), NNA_I32, NNA_I32,
	      DATA(x), ARRAY(int32_t, INT32_MAX));
	gives(LAYER(MATMUL, "x1x0 x0x2", .kinds = 0), NNA_F32, NNA_F32, DATA(x, x),
	      ARRAY(float, 0, 0));
	gives(LAYER(CONCAT, "x0 x1", .kinds = 0), NNA_F32, NNA_F32, DATA(x, x), ARRAY(float, 5));
}

static unsigned short seed[3];

static uint32_t below(size_t limit)
{
	return nrand48(seed) % limit;
}

#define one_of(array) ((array)[below(ARRAY_SIZE(array))])

static const int32_t edge_integers[] = { 0,   1,     -1,     2,	      3,	 7,	   -128,
					 127, 32767, -32768, 1 << 24, INT32_MAX, INT32_MIN };
static const float edge_floats[] = { 0,	      1,       -1,	 0.5f,	   1e-3f,   0x1p-4f,
				     0x1p-7f, 0x1p-8f, 0x1p-15f, 1e9f,	   FLT_MAX, FLT_MIN,
				     1e-44f,  NAN,     INFINITY, -INFINITY };

static int32_t any_integer(void)
{
	return below(4) ? (int32_t)below(5) : one_of(edge_integers);
}

/* Change a size wherever it stands, so that the operands still go together. */
static void resize_all(int32_t from, int32_t to)
{
	for (struct operand *o = trial.inputs; o < trial.inputs + SAMPLE_INPUTS; o++)
		for (int32_t d = 0; d < o->desc.rank; d++)
			if (o->desc.shape[d] == from)
				o->desc.shape[d] = to;
}

static void mutate(void)
{
	struct nna_layer_desc *layer = &trial.layer;
	struct operand *o = below(3) ? &trial.inputs[below(layer->input_count)] :
				       &trial.outputs[below(layer->output_count)];
	uint32_t *word = &layer->params.words[below(1 + below(ARRAY_SIZE(layer->params.words)))];

	switch (below(16)) {
	case 0:
		o->desc.type = below(NNA_TYPE_COUNT);
		break;
	case 1:
		o->desc.rank = below(NNA_MAX_RANK + 1);
		for (int32_t d = 0; d < o->desc.rank; d++)
			o->desc.shape[d] = o->desc.shape[d] ?: 1;
		break;
	case 2:
		o->desc.shape[below(MAX(o->desc.rank, 1))] = any_integer();
		break;
	case 3:
		o->desc.quant.axis = below(MAX(o->desc.rank, 1));
		o->desc.quant.count = below(2) ? below(2) :
						 MIN((uint32_t)o->desc.shape[o->desc.quant.axis],
						     SAMPLE_CHANNELS);
		break;
	case 4:
	case 5:
		o->scale[0] = one_of(edge_floats);
		break;
	case 6:
		o->zero_point[0] = one_of(edge_integers);
		break;
	case 7:
		o->absent = !o->absent;
		break;
	case 8:
		layer->params.clamp =
			(struct nna_clamp){ true, one_of(edge_floats), one_of(edge_floats) };
		break;
	case 9:
		if (below(2))
			layer->op = below(NNA_OP_COUNT);
		else if (below(2))
			layer->input_count = 1 + below(MIN(layer->input_count + 1, SAMPLE_INPUTS));
		else
			layer->output_count = 1 + below(SAMPLE_OUTPUTS);
		break;
	case 10:
	case 11:
		resize_all(o->desc.shape[below(MAX(o->desc.rank, 1))], any_integer());
		break;
	case 12:
		memcpy(word, &one_of(edge_floats), sizeof(*word));
		break;
	default:
		*word = any_integer();
	}
}

/* Small numbers, which make valid indices, or now and then any bits at all. */
static void fill(void *data, const struct nna_tensor_desc *desc)
{
	size_t size = nna_type_size(desc->type);
	uint32_t limit = 1 + below(4);
	bool wild = !below(4);

	for (char *at = data; at < (char *)data + nna_desc_bytes(desc); at += size) {
		float real = wild ? one_of(edge_floats) : (float)erand48(seed) * 4 - 1;
		int64_t whole = below(limit);

		if (wild || size <= 2)
			whole = (int64_t)((uint64_t)jrand48(seed) << 32 ^ jrand48(seed));
		memcpy(at, desc->type == NNA_F32 ? (void *)&real : &whole, size);
	}
}

/* Memory of just the right size, so that a sanitizer sees any step outside it. */
static void *bind_exactly(struct nna_context *context, uint32_t index, bool input)
{
	const struct nna_tensor_desc *desc = nna_tensor_desc(
		input ? nna_context_input(context, index) : nna_context_output(context, index));
	void *data = new_array(char, nna_desc_bytes(desc));
	struct nna_buffer *buffer;
	struct nna_tensor *tensor;

	assert_non_null(data);
	if (input)
		fill(data, desc);
	must(nna_buffer_wrap(data, nna_desc_bytes(desc), &buffer));
	must(nna_tensor_create(desc, buffer, 0, NULL, &tensor));
	must((input ? nna_context_set_input : nna_context_set_output)(context, index, tensor));
	nna_tensor_release(tensor);
	nna_buffer_release(buffer);
	return data;
}

/* Each output is written in full: a second run over other contents gives the same bytes. */
static bool run_twice(struct nna_graph *graph)
{
	const struct nna_network *network = nna_graph_network(graph);
	struct nna_context *context = context_for(graph, getenv("NNACCEL_TEST_BACKENDS") ?: "ref");
	static char first[SAMPLE_OUTPUTS][MOST_BYTES];
	void *inputs[SAMPLE_INPUTS] = { 0 }, *outputs[SAMPLE_OUTPUTS] = { 0 };
	size_t bytes[SAMPLE_OUTPUTS];
	uint32_t count = network->output_count;
	enum nna_status status;

	for (uint32_t i = 0; i < network->input_count; i++)
		inputs[i] = bind_exactly(context, i, true);
	for (uint32_t i = 0; i < count; i++) {
		outputs[i] = bind_exactly(context, i, false);
		bytes[i] = nna_desc_bytes(&network->values[network->outputs[i]].desc);
	}
	status = nna_context_run(context);
	assert_true(status == NNA_OK || status == NNA_INVALID);
	for (uint32_t i = 0; i < count; i++) {
		memcpy(first[i], outputs[i], bytes[i]);
		memset(outputs[i], 0x5a, bytes[i]);
	}
	assert_int_equal(nna_context_run(context), status);
	for (uint32_t i = 0; !status && i < count; i++)
		assert_memory_equal(first[i], outputs[i], bytes[i]);
	nna_context_destroy(context);
	for (size_t i = 0; i < SAMPLE_INPUTS; i++)
		free(inputs[i]);
	for (size_t i = 0; i < SAMPLE_OUTPUTS; i++)
		free(outputs[i]);
	return !status;
}

static bool is_small(const struct nna_network *network)
{
	for (uint32_t i = 0; i < network->value_count; i++)
		if (nna_desc_bytes(&network->values[i].desc) > MOST_BYTES)
			return false;
	return true;
}

static void what_the_builder_accepts_runs(void **state __maybe_unused)
{
	const char *asked = getenv("NNACCEL_TEST_TRIALS");
	uint32_t trials = asked ? strtoul(asked, NULL, 10) : 100000, refused = 0;
	uint32_t ran[NNA_OP_COUNT] = { 0 };

	for (uint32_t n = 0; n < trials; n++) {
		const struct sample *sample = &samples[n % sample_count];
		struct nna_graph *graph;
		char text[200];

		trial_start(&trial, sample, below(MAX(sample->kinds, 1)), below(FORM_COUNT));
		for (size_t i = 0; i < SAMPLE_INPUTS; i++)
			trial.inputs[i].constant = false;
		for (uint32_t changes = below(5); changes; changes--)
			mutate();
		if (trial_build(&trial, &graph)) {
			refused++;
		} else {
			const struct nna_network *network = nna_graph_network(graph);

			nna_layer_describe(network, network->layers, text, sizeof(text));
			assert_non_null(nna_layer_kind(network, network->layers));
			assert_in_range(nna_layer_macs(network, network->layers), 0, 1ull << 62);
			ran[trial.layer.op] += is_small(network) && run_twice(graph);
		}
		nna_graph_release(graph);
	}
	assert_in_range(refused, trials / 4, trials * 3ull / 4);
	/* The last operator is code for a device, and is tested with that device's backend. */
	for (enum nna_op op = 0; op < NNA_OP_PRECOMPILED; op++)
		if (ran[op] < trials / 1000)
			fail_msg("only %u layers of %s ran", ran[op], nna_op_name(op));
}

static int set_up(void **state __maybe_unused)
{
	return nna_runtime_create(NULL, &runtime);
}

static int tear_down(void **state __maybe_unused)
{
	nna_runtime_release(runtime);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(long_sums_stay_exact),
		cmocka_unit_test(quantized_sums_may_outgrow_32_bits),
		cmocka_unit_test(halves_round_to_nearest_even),
		cmocka_unit_test(casts_saturate_floats_and_wrap_integers),
		cmocka_unit_test(integers_do_not_trap),
		cmocka_unit_test(indices_are_checked),
		cmocka_unit_test(empty_inputs_give_identities),
		cmocka_unit_test(what_the_builder_accepts_runs),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
