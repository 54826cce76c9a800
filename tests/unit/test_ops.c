// SPDX-License-Identifier: MIT
/* The shape rules: what they infer, what they refuse, and how a layer is described. */
#include <math.h>
#include <string.h>

#include "base.h"
#include "rig.h"
#include "samples.h"

static struct trial trial;
static struct nna_graph *graph;

/* Start from the @nth sample of @op. */
static struct nna_params *start(enum nna_op op, size_t nth, enum form_index form)
{
	const struct sample *sample = samples;

	while (sample->op != op)
		sample++;
	trial_start(&trial, sample + nth, 0, form);
	return &trial.layer.params;
}

static enum nna_status build(void)
{
	nna_graph_release(graph);
	return trial_build(&trial, &graph);
}

static const struct nna_layer *built_layer(void)
{
	must(build());
	return nna_graph_network(graph)->layers;
}

static const struct nna_tensor_desc *built_output(uint32_t index)
{
	const struct nna_layer *layer = built_layer();

	return &nna_layer_output(nna_graph_network(graph), layer, index)->desc;
}

#define IN(index) trial.inputs[index].desc
#define OUT(index) trial.outputs[index].desc

/* A sample that is fine, until @change spoils it. */
#define refuses(op, nth, form, change, words)                                               \
	do {                                                                                \
		struct nna_params *p __maybe_unused = start(NNA_OP_##op, nth, FORM_##form); \
                                                                                            \
		must(build());                                                              \
		(change);                                                                   \
		must_fail(build(), NNA_INVALID, words);                                     \
	} while (0)

static void each_sample_has_its_shapes(void **state __maybe_unused)
{
	bool seen[NNA_OP_COUNT] = { 0 };

	for (const struct sample *sample = samples; sample < samples + sample_count; sample++) {
		for (uint32_t kind = 0; kind < MAX(sample->kinds, 1); kind++) {
			enum form_index form = 0;

			do {
				assert_in_range(form, 0, FORM_COUNT - 1);
				trial_start(&trial, sample, kind, form++);
			} while (build());
			for (uint32_t i = 0; i < trial.layer.output_count; i++)
				assert_string_equal(nna_desc_text(built_output(i)).text,
						    nna_desc_text(&OUT(i)).text);
		}
		seen[sample->op] = true;
	}
	/* The last operator is code for a device, and is tested with that device's backend. */
	for (enum nna_op op = 0; op < NNA_OP_PRECOMPILED; op++)
		assert_true(seen[op]);
}

static void outputs_have_their_usual_encodings(void **state __maybe_unused)
{
	start(NNA_OP_TOP_K, 0, FORM_UINT8);
	trial.outputs[0].absent = true;
	assert_int_equal(built_output(0)->quant.zero_point[0], 128);
	assert_int_equal(built_output(1)->type, NNA_I64);

	start(NNA_OP_BINARY, 0, FORM_INT8)->binary.kind = NNA_BINARY_LESS;
	trial.outputs[0].absent = true;
	assert_int_equal(built_output(0)->type, NNA_BOOL);

	start(NNA_OP_SELECT, 0, FORM_FP16);
	trial.outputs[0].absent = true;
	assert_int_equal(built_output(0)->type, NNA_F16);
}

static void parameters_become_plain(void **state __maybe_unused)
{
	const struct nna_params *p;

	start(NNA_OP_CONV, 1, FORM_FP32)->conv.window.before[2] = -7;
	trial.layer.params.words[28] = 1;
	p = &built_layer()->params;
	assert_int_equal(p->conv.groups, 1);
	assert_int_equal(p->conv.window.dilation[0], 1);
	assert_int_equal(p->conv.window.stride[2], 1);
	assert_int_equal(p->conv.window.before[2], 0);
	assert_int_equal(p->conv.dynamic, NNA_DYNAMIC_NONE);
	assert_int_equal(p->words[28], 0);

	start(NNA_OP_SOFTMAX, 0, FORM_FP32)->softmax.log = 8;
	p = &built_layer()->params;
	assert_true(p->softmax.axis == 1 && p->softmax.beta == 1 && p->softmax.log == 1);

	start(NNA_OP_LSTM, 0, FORM_DYNAMIC);
	p = &built_layer()->params;
	assert_int_equal(p->lstm.gate_activation.kind, NNA_UNARY_SIGMOID);
	assert_int_equal(p->lstm.dynamic, NNA_DYNAMIC_ASYMMETRIC);
}

static void wrong_arity_is_refused(void **state __maybe_unused)
{
	refuses(CONV, 1, FP32, trial.layer.input_count = 1, "number of inputs is 1");
	refuses(CONV, 1, FP32, trial.inputs[1].absent = true, "input 1 is missing");
	refuses(CONCAT, 0, FP32, trial.inputs[1].absent = true, "input 1 is missing");
	refuses(UNARY, 0, FP32, trial.layer.output_count = 2, "number of outputs is 2");
	refuses(POOL, 1, FP32, p->pool.kind = NNA_POOL_AVERAGE, "only max pooling");
	refuses(LSTM, 0, FP32, trial.inputs[NNA_LSTM_R].absent = true, "lacks weights");
	refuses(LSTM, 1, FP32, trial.inputs[NNA_LSTM_W + 1].absent = true, "lacks weights");
}

static void wrong_types_are_refused(void **state __maybe_unused)
{
	refuses(CONV, 1, INT8, IN(1).quant.count = 0, "weights cannot be plain int8");
	refuses(CONV, 1, INT8, IN(1).quant.axis = 3, "quantized along dimension 0");
	refuses(CONV, 1, INT8, IN(0).type = NNA_I32, "at most 16 bits");
	refuses(CONV, 1, FP32, IN(2).type = NNA_I32, "bias cannot be plain int32");
	refuses(BINARY, 0, INT32, IN(1).type = NNA_I64, "plain int64 with an input of plain int32");
	refuses(BINARY, 0, FP32, p->binary.kind = NNA_BINARY_XOR, "cannot be float32");
	refuses(BINARY, 0, FP32, p->binary.kind = NNA_BINARY_LESS, "output cannot be float32");
	refuses(UNARY, 0, INT32, p->unary.kind = NNA_UNARY_EXP, "cannot be plain int32");
	refuses(UNARY, 0, INT8, trial.outputs[0].scale[0] = 0, "not positive");
	refuses(UNARY, 0, FP32, OUT(0).type = NNA_TYPE_COUNT, "not an element type");
	refuses(GATHER, 0, FP32, IN(1).type = NNA_F32, "indices cannot be float32");
	refuses(ARG, 0, FP32, OUT(0).type = NNA_I8, "int32 or int64");
	refuses(COPY, 0, FP32, OUT(0).type = NNA_F16, "must be float32");
	refuses(LSTM, 0, INT8, IN(NNA_LSTM_W).type = NNA_U8, "must be int8");
}

static void wrong_shapes_are_refused(void **state __maybe_unused)
{
	refuses(CONV, 1, FP32, IN(0).shape[3] = 9, "9 channels");
	refuses(CONV, 1, FP32, IN(2).shape[0] = 7, "bias must be float32 8");
	refuses(CONV, 1, FP32, IN(1).shape[1] = 8, "extent is 8, outside 1 to 7");
	refuses(CONV, 0, FP32, IN(1).shape[0] = 5, "do not make 2 groups");
	refuses(MATMUL, 0, FP32, IN(1).shape[1] = 5, "do not multiply");
	refuses(BINARY, 0, FP32, IN(1).shape[0] = 3, "8 and 3 do not broadcast");
	refuses(NORM, 0, FP32, IN(1).rank = 3, "do not broadcast");
	refuses(RESHAPE, 0, FP32, p->reshape.shape[0] = 31, "cannot be reshaped");
	refuses(CONCAT, 0, FP32, IN(1).shape[1] = 7, "must be float32 1x6x5x16");
	refuses(GATHER, 0, FP32, IN(1).shape[0] = 3, "batch dimension 0");
	refuses(GATHER, 1, FP32, IN(1).shape[0] = 4, "indices is 4, outside 0 to 3");
	refuses(GATHER, 2, FP32, IN(1).shape[1] = 4, "length of an index");
	refuses(SCATTER, 1, FP32, IN(2).shape[1] = 3, "updates must be float32 6x4");
	refuses(TOP_K, 0, FP32, p->top_k.k = 10, "k is 10");
	refuses(GRU, 0, FP32, IN(NNA_GRU_R).shape[1] = 5, "must be float32 12x4");
	refuses(DETECTION, 0, FP32, p->detection.classes = 5, "classes is 5");
}

static void a_copy_stays_within_its_input(void **state __maybe_unused)
{
	refuses(COPY, 0, FP32, p->copy.offset = 2, "outside its input");
	refuses(COPY, 0, FP32, p->copy.offset = 4, "outside its input");
	refuses(COPY, 0, FP32, p->copy.stride[1] = INT32_MIN, "outside its input");
	refuses(COPY, 0, FP32, IN(0).shape[0] = 0, "outside its input");
}

static void wrong_parameters_are_refused(void **state __maybe_unused)
{
	refuses(CONV, 1, FP32, p->conv.window.stride[0] = -1, "stride is -1");
	refuses(CONV, 1, FP32, p->conv.window.after[1] = INT32_MAX, "padding is 2147483647");
	refuses(CONV, 1, FP32, p->clamp = ((struct nna_clamp){ true, 1, 0 }), "minimum is 1");
	refuses(CONV, 1, FP32, p->clamp = ((struct nna_clamp){ true, 0, NAN }), "minimum");
	refuses(SOFTMAX, 0, FP32, p->clamp.enabled = true, "takes no clamp");
	refuses(SOFTMAX, 0, FP32, p->softmax.axis = -3, "no axis -3");
	refuses(TRANSPOSED_CONV, 0, FP32, p->conv.window.before[0] = 13, "output is -1");
	refuses(POOL, 0, FP32, p->pool.size[1] = 0, "size is 0");
	refuses(UNARY, 0, FP32, p->unary.kind = NNA_UNARY_COUNT, "function");
	refuses(REDUCE, 0, FP32, p->reduce.axes = 0x10, "do not fit");
	refuses(NORM, 0, FP32, p->norm.axes = 0, "not a run");
	refuses(RESIZE, 0, FP32, p->resize.scale[0] = NAN, "scale");
	refuses(PAD, 0, FP32, p->pad.after[1] = INT32_MAX, "output is 2147483654");
	refuses(NMS, 0, FP32, p->nms.limit = INT32_MAX, "output is 12884901882");
}

static void describes_as(const char *kind, const char *description, uint64_t macs)
{
	const struct nna_layer *layer = built_layer();
	const struct nna_network *network = nna_graph_network(graph);
	char text[100], cut[4];

	assert_string_equal(nna_layer_kind(network, layer), kind);
	assert_int_equal(nna_layer_macs(network, layer), macs);
	nna_layer_describe(network, layer, text, sizeof(text));
	assert_string_equal(text, description);
	nna_layer_describe(network, layer, cut, sizeof(cut));
	text[sizeof(cut) - 1] = '\0';
	assert_string_equal(cut, text);
}

static void layers_are_described(void **state __maybe_unused)
{
	start(NNA_OP_CONV, 1, FORM_FP32)->clamp = (struct nna_clamp){ true, 0, 6 };
	describes_as("conv", "kernel=3x3 stride=2x2 after=1x1 clamp=0..6", 3 * 2 * 8 * 3 * 3 * 8);
	start(NNA_OP_CONV, 3, FORM_INT8);
	describes_as("depthwise_conv", "kernel=3x3 groups=8", 4 * 3 * 8 * 3 * 3);
	start(NNA_OP_MATMUL, 1, FORM_FP32);
	describes_as("matmul", "transpose=b", 2 * 3 * 5 * 4);
	start(NNA_OP_LSTM, 0, FORM_FP32);
	describes_as("lstm", "", 3 * 2 * 4 * 4 * (5 + 4));
	start(NNA_OP_REDUCE, 0, FORM_FP32);
	describes_as("reduce_sum", "axes=1,2", 0);
	start(NNA_OP_CONVERT, 0, FORM_INT8);
	describes_as("quantize", "", 0);
}

static int release_graph(void **state __maybe_unused)
{
	nna_graph_release(graph);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sample_has_its_shapes),
		cmocka_unit_test(outputs_have_their_usual_encodings),
		cmocka_unit_test(parameters_become_plain),
		cmocka_unit_test(wrong_arity_is_refused),
		cmocka_unit_test(wrong_types_are_refused),
		cmocka_unit_test(wrong_shapes_are_refused),
		cmocka_unit_test(a_copy_stays_within_its_input),
		cmocka_unit_test(wrong_parameters_are_refused),
		cmocka_unit_test(layers_are_described),
	};

	return cmocka_run_group_tests(tests, NULL, release_graph);
}
