/* SPDX-License-Identifier: MIT */
/*
 * One TFLite operator, onto the canonical ones. Nothing here knows where the operator came from,
 * so a model file and an interpreter's nodes are lowered by the same code.
 */
#ifndef NNACCEL_TFLITE_OPERATOR_H
#define NNACCEL_TFLITE_OPERATOR_H

#include "import/lower.h"

/* The builtin codes that mean something outside the table of operators. */
enum tflite_code {
	TFLITE_CUSTOM = 32,
	TFLITE_IF = 118,
	TFLITE_WHILE = 119,
	TFLITE_CALL_ONCE = 129,
	TFLITE_VAR_HANDLE = 142,
	TFLITE_READ_VARIABLE = 143,
	TFLITE_ASSIGN_VARIABLE = 144,
	TFLITE_COMPOSITE = 206,
};

enum tflite_padding {
	TFLITE_SAME,
	TFLITE_VALID,
};

enum tflite_activation {
	TFLITE_LINEAR,
	TFLITE_RELU,
	TFLITE_RELU_N1_TO_1,
	TFLITE_RELU6,
	TFLITE_TANH,
};

/* The builtin options of all operators, with the schema's values. Those not stated are 0. */
struct tflite_options {
	int32_t activation, padding;
	/* Outermost dimension first: height and width, or depth, height and width. */
	int32_t stride[NNA_MAX_SPATIAL], dilation[NNA_MAX_SPATIAL], filter[2];
	int32_t asymmetric_inputs, weights_format, keep_dims, adjoint_x, adjoint_y;
	int32_t axis, batch_dims, block_size, symmetric, exclusive, reverse, approximate;
	int32_t align_corners, half_pixel;
	int32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_mask, end_is_offset;
	int32_t radius;
	float bias, alpha, beta;
	float min, max;
	int32_t bits, narrow_range;
	int32_t time_major, merge_outputs, basic_kernel, diagonal_recurrence, svdf_rank;
	float cell_clip, projection_clip;
	/* A new shape, or the axes to squeeze. The count may be past the array, and is refused. */
	int32_t list_count, list[NNA_MAX_RANK];
};

#define TFLITE_MAX_INTERMEDIATES 5

/**
 * struct tflite_operator - an operator and its operands
 * @code: its BuiltinOperator
 * @options: for a builtin
 * @custom_name: for a custom operator
 * @custom_options: its options, as the model holds them
 * @custom_bytes: their size
 * @input_count: length of @inputs
 * @inputs: graph values, NNA_NONE for an absent one. Lowering replaces that of a variable tensor
 *          with its next value.
 * @output_count: length of @declared and @outputs
 * @declared: each output's type and quantization; shapes are inferred anew
 * @outputs: receives graph values in those encodings
 * @intermediate_count: how many the model has
 * @intermediates: the first ones, for their quantization
 * @imaginary_input: a complex tensor is two float values. This is the second of input 0, or
 *                   NNA_NONE; no other input may be complex.
 * @imaginary_output: receives the same for output 0
 */
struct tflite_operator {
	int32_t code;
	struct tflite_options options;
	const char *custom_name;
	const uint8_t *custom_options;
	size_t custom_bytes;
	uint32_t input_count, *inputs;
	uint32_t output_count;
	const struct nna_tensor_desc *declared;
	uint32_t *outputs;
	uint32_t intermediate_count;
	struct nna_tensor_desc intermediates[TFLITE_MAX_INTERMEDIATES];
	uint32_t imaginary_input, imaginary_output;
};

/* "CONV_2D", a custom operator's own name, or NULL for a code newer than this library. */
const char *tflite_operator_name(const struct tflite_operator *op);
/* NNA_UNSUPPORTED, from the code and the custom name alone, if nothing lowers it. */
void tflite_check_known(struct lower *l, const struct tflite_operator *op);
void tflite_lower(struct lower *l, struct tflite_operator *op);

/* The same stored numbers, standing for what @like says. The types must agree. */
uint32_t tflite_relabel(struct lower *l, uint32_t x, const struct nna_tensor_desc *like);

#endif
