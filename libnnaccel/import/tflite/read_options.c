// SPDX-License-Identifier: MIT
/* Where each builtin option lies in the schema's tables. */
#include <string.h>

#include "reader.h"

struct field {
	uint8_t slot, width, absent, member;
};

#define FIELD(slot, width, absent, member)                                   \
	{                                                                    \
		slot, width, absent, offsetof(struct tflite_options, member) \
	}
#define BYTE(slot, member) FIELD(slot, 1, 0, member)
#define WORD(slot, member) FIELD(slot, 4, 0, member) /* an int or a float */
#define WINDOW BYTE(0, padding), WORD(1, stride[1]), WORD(2, stride[0])
#define CELL BYTE(0, activation), WORD(1, cell_clip), WORD(2, projection_clip)

enum {
	RESHAPE_OPTIONS = 17,
	SQUEEZE_OPTIONS = 30
};

/* By the tag of the BuiltinOptions union. */
/* clang-format off */
static const struct field layouts[][8] = {
	[1]   /* Conv2D */ = { WINDOW, BYTE(3, activation), WORD(4, dilation[1]),
			       WORD(5, dilation[0]) },
	[2]   /* DepthwiseConv2D */ = { WINDOW, BYTE(4, activation), WORD(5, dilation[1]),
					WORD(6, dilation[0]) },
	[5]   /* Pool2D */ = { WINDOW, WORD(3, filter[1]), WORD(4, filter[0]), BYTE(5, activation) },
	[6]   /* SVDF */ = { WORD(0, svdf_rank), BYTE(1, activation), BYTE(2, asymmetric_inputs) },
	[7]   /* RNN */ = { BYTE(0, activation), BYTE(1, asymmetric_inputs) },
	[8]   /* FullyConnected */ = { BYTE(0, activation), BYTE(1, weights_format),
				       BYTE(2, keep_dims), BYTE(3, asymmetric_inputs) },
	[9]   /* Softmax */ = { WORD(0, beta) },
	[10]  /* Concatenation */ = { WORD(0, axis), BYTE(1, activation) },
	[11]  /* Add */ = { BYTE(0, activation) },
	[12]  /* L2Norm */ = { BYTE(0, activation) },
	[13]  /* LocalResponseNormalization */ = { WORD(0, radius), WORD(1, bias), WORD(2, alpha),
						   WORD(3, beta) },
	[14]  /* LSTM */ = { CELL, BYTE(3, basic_kernel), BYTE(4, asymmetric_inputs) },
	[15]  /* ResizeBilinear */ = { BYTE(2, align_corners), BYTE(3, half_pixel) },
	[19]  /* SpaceToDepth */ = { WORD(0, block_size) },
	[21]  /* Mul */ = { BYTE(0, activation) },
	[23]  /* Gather */ = { WORD(0, axis), WORD(1, batch_dims) },
	[27]  /* Reducer */ = { BYTE(0, keep_dims) },
	[28]  /* Sub */ = { BYTE(0, activation) },
	[29]  /* Div */ = { BYTE(0, activation) },
	[31]  /* SequenceRNN */ = { BYTE(0, time_major), BYTE(1, activation),
				    BYTE(2, asymmetric_inputs) },
	[32]  /* StridedSlice */ = { WORD(0, begin_mask), WORD(1, end_mask), WORD(2, ellipsis_mask),
				     WORD(3, new_axis_mask), WORD(4, shrink_mask),
				     BYTE(5, end_is_offset) },
	[49]  /* TransposeConv */ = { WINDOW, BYTE(3, activation) },
	[58]  /* FakeQuant */ = { WORD(0, min), WORD(1, max), WORD(2, bits), BYTE(3, narrow_range) },
	[59]  /* Pack */ = { WORD(1, axis) },
	[61]  /* OneHot */ = { WORD(0, axis) },
	[64]  /* Unpack */ = { WORD(1, axis) },
	[69]  /* BidirectionalSequenceLSTM */ = { CELL, BYTE(3, merge_outputs),
						  FIELD(4, 1, true, time_major),
						  BYTE(5, asymmetric_inputs) },
	[71]  /* UnidirectionalSequenceLSTM */ = { CELL, BYTE(3, time_major),
						   BYTE(4, asymmetric_inputs),
						   BYTE(5, diagonal_recurrence) },
	[74]  /* ResizeNearestNeighbor */ = { BYTE(0, align_corners), BYTE(1, half_pixel) },
	[75]  /* LeakyRelu */ = { WORD(0, alpha) },
	[77]  /* MirrorPad */ = { BYTE(0, symmetric) },
	[87]  /* ReverseSequence */ = { WORD(0, axis), WORD(1, batch_dims) },
	[94]  /* DepthToSpace */ = { WORD(0, block_size) },
	[101] /* BatchMatMul */ = { BYTE(0, adjoint_x), BYTE(1, adjoint_y),
				    BYTE(2, asymmetric_inputs) },
	[102] /* Cumsum */ = { BYTE(0, exclusive), BYTE(1, reverse) },
	[106] /* Conv3D */ = { BYTE(0, padding), WORD(1, stride[0]), WORD(2, stride[2]),
			       WORD(3, stride[1]), BYTE(4, activation), WORD(5, dilation[0]),
			       WORD(6, dilation[2]), WORD(7, dilation[1]) },
	[116] /* Gelu */ = { BYTE(0, approximate) },
};
/* clang-format on */

void options_parse(int64_t type, struct fb_table table, struct tflite_options *options)
{
	if (type == RESHAPE_OPTIONS || type == SQUEEZE_OPTIONS) {
		struct fb_vector list = fb_vector(table, 0, 4);

		options->list_count = (int32_t)MIN(list.count, INT32_MAX);
		for (int32_t i = 0; i < MIN(options->list_count, NNA_MAX_RANK); i++)
			options->list[i] = (int32_t)fb_int_at(list, i);
	}
	if ((uint64_t)type >= ARRAY_SIZE(layouts))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(layouts[0]) && layouts[type][i].width; i++) {
		const struct field *field = &layouts[type][i];
		int32_t bits = (int32_t)fb_int(table, field->slot, field->width, field->absent);

		memcpy((char *)options + field->member, &bits, sizeof(bits));
	}
}
