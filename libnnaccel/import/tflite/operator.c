// SPDX-License-Identifier: MIT
/* The table of TFLite's operators. */
#include <string.h>

#include "lowering.h"

/* What an operator does with a complex input 0. */
enum complex_use {
	COMPLEX_REFUSED,
	COMPLEX_TAKEN,
	COMPLEX_BY_PARTS, /* it moves elements, so each part is lowered by itself */
};

struct entry {
	const char *name;
	tflite_lowering *lower;
	int kind;
	enum complex_use complex;
};

/* Rows end where the rest is 0. One with a name alone is there for the refusal. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct entry builtins[] = {
	[0] = { "ADD", tflite_binary, NNA_BINARY_ADD },
	[1] = { "AVERAGE_POOL_2D", tflite_pool, NNA_POOL_AVERAGE },
	[2] = { "CONCATENATION", tflite_concat },
	[3] = { "CONV_2D", tflite_conv, CONV_PLAIN },
	[4] = { "DEPTHWISE_CONV_2D", tflite_conv, CONV_DEPTHWISE },
	[5] = { "DEPTH_TO_SPACE", tflite_depth_to_space },
	[6] = { "DEQUANTIZE", tflite_convert },
	[7] = { "EMBEDDING_LOOKUP", tflite_embedding },
	[8] = { "FLOOR", tflite_unary, NNA_UNARY_FLOOR },
	[9] = { "FULLY_CONNECTED", tflite_fully_connected },
	[10] = { "HASHTABLE_LOOKUP" },
	[11] = { "L2_NORMALIZATION", tflite_l2_norm },
	[12] = { "L2_POOL_2D", tflite_pool, NNA_POOL_L2 },
	[13] = { "LOCAL_RESPONSE_NORMALIZATION", tflite_lrn },
	[14] = { "LOGISTIC", tflite_unary, NNA_UNARY_SIGMOID },
	[15] = { "LSH_PROJECTION" },
	[16] = { "LSTM", tflite_lstm, false },
	[17] = { "MAX_POOL_2D", tflite_pool, NNA_POOL_MAX },
	[18] = { "MUL", tflite_binary, NNA_BINARY_MUL },
	[19] = { "RELU", tflite_relu, TFLITE_RELU },
	[20] = { "RELU_N1_TO_1", tflite_relu, TFLITE_RELU_N1_TO_1 },
	[21] = { "RELU6", tflite_relu, TFLITE_RELU6 },
	[22] = { "RESHAPE", tflite_reshape, 0, COMPLEX_BY_PARTS },
	[23] = { "RESIZE_BILINEAR", tflite_resize, NNA_RESIZE_LINEAR },
	[24] = { "RNN", tflite_rnn, false },
	[25] = { "SOFTMAX", tflite_softmax, false },
	[26] = { "SPACE_TO_DEPTH", tflite_space_to_depth },
	[27] = { "SVDF", tflite_svdf },
	[28] = { "TANH", tflite_unary, NNA_UNARY_TANH },
	[29] = { "CONCAT_EMBEDDINGS" },
	[30] = { "SKIP_GRAM" },
	[31] = { "CALL" },
	[33] = { "EMBEDDING_LOOKUP_SPARSE" },
	[34] = { "PAD", tflite_pad, NNA_PAD_CONSTANT },
	[35] = { "UNIDIRECTIONAL_SEQUENCE_RNN", tflite_rnn, true },
	[36] = { "GATHER", tflite_gather, NNA_INDEX_AXIS },
	[37] = { "BATCH_TO_SPACE_ND", tflite_batch_to_space },
	[38] = { "SPACE_TO_BATCH_ND", tflite_space_to_batch },
	[39] = { "TRANSPOSE", tflite_transpose, 0, COMPLEX_BY_PARTS },
	[40] = { "MEAN", tflite_reduce, NNA_REDUCE_MEAN },
	[41] = { "SUB", tflite_binary, NNA_BINARY_SUB },
	[42] = { "DIV", tflite_binary, NNA_BINARY_DIV },
	[43] = { "SQUEEZE", tflite_squeeze, 0, COMPLEX_BY_PARTS },
	[44] = { "UNIDIRECTIONAL_SEQUENCE_LSTM", tflite_lstm, true },
	[45] = { "STRIDED_SLICE", tflite_strided_slice, 0, COMPLEX_BY_PARTS },
	[46] = { "BIDIRECTIONAL_SEQUENCE_RNN" },
	[47] = { "EXP", tflite_unary, NNA_UNARY_EXP },
	[48] = { "TOPK_V2", tflite_top_k },
	[49] = { "SPLIT", tflite_split },
	[50] = { "LOG_SOFTMAX", tflite_softmax, true },
	[51] = { "DELEGATE" },
	[52] = { "BIDIRECTIONAL_SEQUENCE_LSTM", tflite_bidirectional_lstm },
	[53] = { "CAST", tflite_cast, 0, COMPLEX_TAKEN },
	[54] = { "PRELU", tflite_binary, NNA_BINARY_PRELU },
	[55] = { "MAXIMUM", tflite_binary, NNA_BINARY_MAX },
	[56] = { "ARG_MAX", tflite_arg, false },
	[57] = { "MINIMUM", tflite_binary, NNA_BINARY_MIN },
	[58] = { "LESS", tflite_binary, NNA_BINARY_LESS },
	[59] = { "NEG", tflite_unary, NNA_UNARY_NEG },
	[60] = { "PADV2", tflite_pad, NNA_PAD_CONSTANT },
	[61] = { "GREATER", tflite_binary, NNA_BINARY_LESS | BINARY_SWAPPED },
	[62] = { "GREATER_EQUAL", tflite_binary, NNA_BINARY_LESS_EQUAL | BINARY_SWAPPED },
	[63] = { "LESS_EQUAL", tflite_binary, NNA_BINARY_LESS_EQUAL },
	[64] = { "SELECT", tflite_select, true },
	[65] = { "SLICE", tflite_slice, 0, COMPLEX_BY_PARTS },
	[66] = { "SIN", tflite_unary, NNA_UNARY_SIN },
	[67] = { "TRANSPOSE_CONV", tflite_transpose_conv, CONV_PLAIN },
	[68] = { "SPARSE_TO_DENSE", tflite_sparse_to_dense },
	[69] = { "TILE", tflite_tile },
	[70] = { "EXPAND_DIMS", tflite_expand_dims, 0, COMPLEX_BY_PARTS },
	[71] = { "EQUAL", tflite_binary, NNA_BINARY_EQUAL },
	[72] = { "NOT_EQUAL", tflite_binary, NNA_BINARY_NOT_EQUAL },
	[73] = { "LOG", tflite_unary, NNA_UNARY_LOG },
	[74] = { "SUM", tflite_reduce, NNA_REDUCE_SUM },
	[75] = { "SQRT", tflite_unary, NNA_UNARY_SQRT },
	[76] = { "RSQRT", tflite_unary, NNA_UNARY_RSQRT },
	[77] = { "SHAPE", tflite_shape, 0, COMPLEX_TAKEN },
	[78] = { "POW", tflite_binary, NNA_BINARY_POW },
	[79] = { "ARG_MIN", tflite_arg, true },
	[80] = { "FAKE_QUANT", tflite_fake_quant },
	[81] = { "REDUCE_PROD", tflite_reduce, NNA_REDUCE_PRODUCT },
	[82] = { "REDUCE_MAX", tflite_reduce, NNA_REDUCE_MAX },
	[83] = { "PACK", tflite_pack },
	[84] = { "LOGICAL_OR", tflite_binary, NNA_BINARY_OR },
	[85] = { "ONE_HOT", tflite_one_hot },
	[86] = { "LOGICAL_AND", tflite_binary, NNA_BINARY_AND },
	[87] = { "LOGICAL_NOT", tflite_unary, NNA_UNARY_NOT },
	[88] = { "UNPACK", tflite_unpack },
	[89] = { "REDUCE_MIN", tflite_reduce, NNA_REDUCE_MIN },
	[90] = { "FLOOR_DIV", tflite_binary, NNA_BINARY_FLOOR_DIV | BINARY_STORED },
	[91] = { "REDUCE_ANY", tflite_reduce, NNA_REDUCE_MAX },
	[92] = { "SQUARE", tflite_unary, NNA_UNARY_SQUARE },
	[93] = { "ZEROS_LIKE", tflite_zeros_like },
	[94] = { "FILL", tflite_broadcast, 1 },
	[95] = { "FLOOR_MOD", tflite_binary, NNA_BINARY_FLOOR_MOD | BINARY_STORED },
	[96] = { "RANGE", tflite_range },
	[97] = { "RESIZE_NEAREST_NEIGHBOR", tflite_resize, NNA_RESIZE_NEAREST },
	[98] = { "LEAKY_RELU", tflite_unary, NNA_UNARY_LEAKY_RELU },
	[99] = { "SQUARED_DIFFERENCE", tflite_binary, NNA_BINARY_SQUARED_DIFF },
	[100] = { "MIRROR_PAD", tflite_pad, NNA_PAD_REFLECT },
	[101] = { "ABS", tflite_unary, NNA_UNARY_ABS },
	[102] = { "SPLIT_V", tflite_split_v },
	[103] = { "UNIQUE" },
	[104] = { "CEIL", tflite_unary, NNA_UNARY_CEIL },
	[105] = { "REVERSE_V2", tflite_reverse },
	[106] = { "ADD_N", tflite_add_n },
	[107] = { "GATHER_ND", tflite_gather, NNA_INDEX_ND },
	[108] = { "COS", tflite_unary, NNA_UNARY_COS },
	[109] = { "WHERE" },
	[110] = { "RANK", tflite_rank, 0, COMPLEX_TAKEN },
	[111] = { "ELU", tflite_unary, NNA_UNARY_ELU },
	[112] = { "REVERSE_SEQUENCE", tflite_reverse_sequence },
	[113] = { "MATRIX_DIAG", tflite_diagonal, 0 },
	[114] = { "QUANTIZE", tflite_convert },
	[115] = { "MATRIX_SET_DIAG", tflite_diagonal, 1 },
	[116] = { "ROUND", tflite_unary, NNA_UNARY_ROUND },
	[117] = { "HARD_SWISH", tflite_unary, NNA_UNARY_HARD_SWISH },
	[118] = { "IF" },
	[119] = { "WHILE" },
	[120] = { "NON_MAX_SUPPRESSION_V4", tflite_nms, false },
	[121] = { "NON_MAX_SUPPRESSION_V5", tflite_nms, true },
	[122] = { "SCATTER_ND", tflite_scatter_nd },
	[123] = { "SELECT_V2", tflite_select, false },
	[124] = { "DENSIFY", tflite_identity },
	[125] = { "SEGMENT_SUM", tflite_segment_sum, true },
	[126] = { "BATCH_MATMUL", tflite_batch_matmul },
	[128] = { "CUMSUM", tflite_cumsum },
	[129] = { "CALL_ONCE" },
	[130] = { "BROADCAST_TO", tflite_broadcast, 0 },
	[131] = { "RFFT2D", tflite_rfft },
	[132] = { "CONV_3D", tflite_conv, CONV_3D },
	[133] = { "IMAG", tflite_complex, COMPLEX_IMAGINARY, COMPLEX_TAKEN },
	[134] = { "REAL", tflite_complex, COMPLEX_REAL, COMPLEX_TAKEN },
	[135] = { "COMPLEX_ABS", tflite_complex, COMPLEX_ABS, COMPLEX_TAKEN },
	[136] = { "HASHTABLE" },
	[137] = { "HASHTABLE_FIND" },
	[138] = { "HASHTABLE_IMPORT" },
	[139] = { "HASHTABLE_SIZE" },
	[140] = { "REDUCE_ALL", tflite_reduce, NNA_REDUCE_MIN },
	[141] = { "CONV_3D_TRANSPOSE", tflite_transpose_conv, CONV_3D },
	[142] = { "VAR_HANDLE" },
	[143] = { "READ_VARIABLE" },
	[144] = { "ASSIGN_VARIABLE" },
	[145] = { "BROADCAST_ARGS", tflite_broadcast_args },
	[146] = { "RANDOM_STANDARD_NORMAL" },
	[147] = { "BUCKETIZE" },
	[148] = { "RANDOM_UNIFORM" },
	[149] = { "MULTINOMIAL" },
	[150] = { "GELU", tflite_unary, NNA_UNARY_GELU },
	[151] = { "DYNAMIC_UPDATE_SLICE", tflite_update_slice },
	[152] = { "RELU_0_TO_1", tflite_relu, TFLITE_LINEAR },
	[153] = { "UNSORTED_SEGMENT_PROD" },
	[154] = { "UNSORTED_SEGMENT_MAX" },
	[155] = { "UNSORTED_SEGMENT_SUM", tflite_segment_sum, false },
	[156] = { "ATAN2", tflite_binary, NNA_BINARY_ATAN2 },
	[157] = { "UNSORTED_SEGMENT_MIN" },
	[158] = { "SIGN", tflite_unary, NNA_UNARY_SIGN },
	[159] = { "BITCAST" },
	[160] = { "BITWISE_XOR", tflite_binary, NNA_BINARY_XOR | BINARY_STORED },
	[161] = { "RIGHT_SHIFT", tflite_binary, NNA_BINARY_SHIFT_RIGHT | BINARY_STORED },
	[162] = { "STABLEHLO_LOGISTIC" },
	[163] = { "STABLEHLO_ADD" },
	[164] = { "STABLEHLO_DIVIDE" },
	[165] = { "STABLEHLO_MULTIPLY" },
	[166] = { "STABLEHLO_MAXIMUM" },
	[167] = { "STABLEHLO_RESHAPE" },
	[168] = { "STABLEHLO_CLAMP" },
	[169] = { "STABLEHLO_CONCATENATE" },
	[170] = { "STABLEHLO_BROADCAST_IN_DIM" },
	[171] = { "STABLEHLO_CONVOLUTION" },
	[172] = { "STABLEHLO_SLICE" },
	[173] = { "STABLEHLO_CUSTOM_CALL" },
	[174] = { "STABLEHLO_REDUCE" },
	[175] = { "STABLEHLO_ABS" },
	[176] = { "STABLEHLO_AND" },
	[177] = { "STABLEHLO_COSINE" },
	[178] = { "STABLEHLO_EXPONENTIAL" },
	[179] = { "STABLEHLO_FLOOR" },
	[180] = { "STABLEHLO_LOG" },
	[181] = { "STABLEHLO_MINIMUM" },
	[182] = { "STABLEHLO_NEGATE" },
	[183] = { "STABLEHLO_OR" },
	[184] = { "STABLEHLO_POWER" },
	[185] = { "STABLEHLO_REMAINDER" },
	[186] = { "STABLEHLO_RSQRT" },
	[187] = { "STABLEHLO_SELECT" },
	[188] = { "STABLEHLO_SUBTRACT" },
	[189] = { "STABLEHLO_TANH" },
	[190] = { "STABLEHLO_SCATTER" },
	[191] = { "STABLEHLO_COMPARE" },
	[192] = { "STABLEHLO_CONVERT" },
	[193] = { "STABLEHLO_DYNAMIC_SLICE" },
	[194] = { "STABLEHLO_DYNAMIC_UPDATE_SLICE" },
	[195] = { "STABLEHLO_PAD" },
	[196] = { "STABLEHLO_IOTA" },
	[197] = { "STABLEHLO_DOT_GENERAL" },
	[198] = { "STABLEHLO_REDUCE_WINDOW" },
	[199] = { "STABLEHLO_SORT" },
	[200] = { "STABLEHLO_WHILE" },
	[201] = { "STABLEHLO_GATHER" },
	[202] = { "STABLEHLO_TRANSPOSE" },
	[203] = { "DILATE" },
	[204] = { "STABLEHLO_RNG_BIT_GENERATOR" },
	[205] = { "REDUCE_WINDOW" },
	[206] = { "STABLEHLO_COMPOSITE" },
	[207] = { "STABLEHLO_SHIFT_LEFT" },
	[208] = { "STABLEHLO_CBRT" },
	[209] = { "STABLEHLO_CASE" },
};

static const struct entry customs[] = {
	{ "Convolution2DTransposeBias", tflite_transpose_conv_bias },
	{ "MaxPoolingWithArgmax2D", tflite_argmax_pool },
	{ "MaxUnpooling2D", tflite_unpool },
	{ "TFLite_Detection_PostProcess", tflite_detection },
};

static const struct entry *find_entry(const struct tflite_operator *op)
{
	static const struct entry unknown;

	if (op->code == TFLITE_CUSTOM)
		for (size_t i = 0; i < ARRAY_SIZE(customs); i++)
			if (!strcmp(op->custom_name, customs[i].name))
				return &customs[i];
	return (uint32_t)op->code < ARRAY_SIZE(builtins) ? &builtins[op->code] : &unknown;
}

const char *tflite_operator_name(const struct tflite_operator *op)
{
	return op->code == TFLITE_CUSTOM ? op->custom_name : find_entry(op)->name;
}

void tflite_check_known(struct lower *l, const struct tflite_operator *op)
{
	if (!find_entry(op)->lower)
		lower_fail(l, NNA_UNSUPPORTED, "unknown %soperator",
			   op->code == TFLITE_CUSTOM ? "custom " : "");
}

void tflite_lower(struct lower *l, struct tflite_operator *op)
{
	const struct entry *entry = find_entry(op);
	bool is_complex = op->imaginary_input != NNA_NONE;

	op->imaginary_output = NNA_NONE;
	for (uint32_t i = 0; i < op->output_count; i++)
		op->outputs[i] = NNA_NONE;
	tflite_check_known(l, op);
	if (!op->output_count)
		lower_fail(l, NNA_INVALID, "it has no output");
	if (is_complex && entry->complex == COMPLEX_REFUSED)
		lower_fail(l, NNA_UNSUPPORTED, "its input is complex");
	if (l->status)
		return;

	if (is_complex && entry->complex == COMPLEX_BY_PARTS) {
		uint32_t real = op->inputs[0];

		op->inputs[0] = op->imaginary_input;
		op->imaginary_output = entry->lower(l, op, entry->kind);
		op->inputs[0] = real;
	}
	op->outputs[0] = entry->lower(l, op, entry->kind);
	/* LiteRT moves stored numbers as they are, even where the output states another scale. */
	for (uint32_t i = 0; i < op->output_count; i++) {
		if (op->outputs[i] == NNA_NONE)
			lower_fail(l, NNA_INVALID, "it lacks an input or has too many outputs");
		op->outputs[i] = tflite_relabel(l, op->outputs[i], &op->declared[i]);
	}
}
