/* SPDX-License-Identifier: MIT */
/* An ordinary layer for each operator, in each way of encoding its operands. */
#ifndef TESTS_SAMPLES_H
#define TESTS_SAMPLES_H

#include <nnaccel/nnaccel.h>

#define SAMPLE_INPUTS NNA_LSTM_INPUTS
#define SAMPLE_OUTPUTS 4
#define SAMPLE_CHANNELS 64

/* A type as models come in it: for the activations, the weights and the biases together. */
struct form {
	const char *name;
	enum nna_type activations, weights, bias;
	bool quantized;
};

enum form_index {
	FORM_FP32,
	FORM_FP16,
	FORM_BF16,
	FORM_DYNAMIC,
	FORM_UINT8,
	FORM_INT8,
	FORM_INT16X8,
	FORM_INT32,
	FORM_INT64,
	FORM_BOOL,
	FORM_COUNT,
};

extern const struct form forms[FORM_COUNT];

/**
 * struct sample - a layer, whatever its form
 * @name: NULL for what nna_layer_kind() says
 * @op: the operator
 * @inputs: a letter for the role of each, then its shape
 * @outputs: the same, with the shapes that the layer must have
 * @params: its parameters
 * @kinds: if not 0, the first parameter is an enum with this many values, each worth a layer
 *
 * The roles: x activations; w constant weights, a row per output channel; b a constant bias;
 * f float; i int32; c bool; p probabilities; s an LSTM's cell state; - absent.
 */
struct sample {
	const char *name;
	enum nna_op op;
	const char *inputs, *outputs;
	struct nna_params params;
	uint32_t kinds;
};

extern const struct sample samples[];
extern const size_t sample_count;

struct operand {
	struct nna_tensor_desc desc;
	bool absent, constant;
	float scale[SAMPLE_CHANNELS];
	int32_t zero_point[SAMPLE_CHANNELS];
};

/* A layer to change at will. With the first output absent, all have their usual encodings. */
struct trial {
	struct nna_layer_desc layer;
	struct operand inputs[SAMPLE_INPUTS], outputs[SAMPLE_OUTPUTS];
};

void trial_start(struct trial *trial, const struct sample *sample, uint32_t kind,
		 enum form_index form);
/* A graph of that one layer, to release whatever the status. Its constants are all zero bytes. */
enum nna_status trial_build(const struct trial *trial, struct nna_graph **graph);

#endif
