// SPDX-License-Identifier: MIT
/* Convolution, matrix products, pooling and resizing. */
#include <string.h>

#include "lowering.h"

/* The window of a kernel that slides over @size. */
static struct nna_window make_window(struct lower *l, const struct tflite_options *options,
				     int32_t spatial, const int32_t *size, const int32_t *kernel)
{
	struct nna_window window = { 0 };

	if (options->padding != TFLITE_SAME && options->padding != TFLITE_VALID)
		lower_fail(l, NNA_INVALID, "its padding is neither SAME nor VALID");
	for (int32_t d = 0; d < spatial; d++) {
		if (options->stride[d] < 1 || options->dilation[d] < 0)
			lower_fail(l, NNA_INVALID, "its stride or dilation is not positive");
		window.stride[d] = options->stride[d];
		window.dilation[d] = MAX(options->dilation[d], 1);
		if (options->padding == TFLITE_SAME)
			lower_same_padding(l, &window, d, size[d], kernel[d], false);
	}
	return window;
}

static bool scales_differ(const struct nna_quant *quant)
{
	for (uint32_t i = 1; i < quant->count; i++)
		if (quant->scale[i] != quant->scale[0])
			return true;
	return false;
}

uint32_t tflite_conv(struct lower *l, struct tflite_operator *op, int kind)
{
	int32_t spatial = kind == CONV_3D ? 3 : 2, channels;
	uint32_t x = tflite_input(op, 0), w = tflite_input(op, 1);
	struct nna_tensor_desc in = tflite_ranked(l, x, spatial + 2, "input"), filter;
	struct nna_params params = { .clamp = tflite_clamp(l, op->options.activation) };

	tflite_ranked(l, w, spatial + 2, "filter");
	if (kind == CONV_DEPTHWISE)
		w = lower_transpose(l, w, (const int32_t[]){ 3, 1, 2, 0 });
	else if (kind == CONV_3D)
		w = lower_transpose(l, w, (const int32_t[]){ 4, 0, 1, 2, 3 });
	filter = lower_desc(l, w);
	channels = filter.shape[spatial + 1];
	if (!channels || in.shape[spatial + 1] < channels)
		return lower_fail(l, NNA_INVALID, "its filter has %d channels and its input %d",
				  channels, in.shape[spatial + 1]);
	params.conv.groups = in.shape[spatial + 1] / channels;
	params.conv.window = make_window(l, &op->options, spatial, in.shape + 1, filter.shape + 1);
	/* LiteRT has a symmetric kernel for one group and one scale only. */
	params.conv.dynamic = tflite_dynamic(l, x, &w,
					     kind != CONV_PLAIN || params.conv.groups > 1 ||
						     scales_differ(&filter.quant));
	return lower_op(l, NNA_OP_CONV, &params, op->declared, x, w, tflite_input(op, 2));
}

/* The padding is that of the convolution that would take an image of @size back to the input. */
static uint32_t transposed(struct lower *l, const struct tflite_operator *op, uint32_t x,
			   uint32_t w, uint32_t bias, const int32_t *size)
{
	struct nna_tensor_desc in = lower_desc(l, x), filter = lower_desc(l, w);
	struct nna_params params = { .clamp = tflite_clamp(l, op->options.activation) };
	struct nna_window *window = &params.conv.window;

	*window = make_window(l, &op->options, in.rank - 2, size, filter.shape + 1);
	for (int32_t d = 0; d < in.rank - 2; d++) {
		int64_t whole = (in.shape[d + 1] - 1LL) * window->stride[d] +
				(filter.shape[d + 1] - 1LL) * window->dilation[d] + 1;

		window->after[d] = lower_narrow(l, whole - window->before[d] - size[d]);
	}
	params.conv.dynamic = tflite_dynamic(l, x, &w, true);
	return lower_op(l, NNA_OP_TRANSPOSED_CONV, &params, op->declared, x, w, bias);
}

uint32_t tflite_transpose_conv(struct lower *l, struct tflite_operator *op, int kind)
{
	int32_t spatial = kind == CONV_3D ? 3 : 2, size[NNA_MAX_SPATIAL] = { 0 };
	uint32_t w = tflite_input(op, 1), x = tflite_input(op, 2);
	int64_t shape[NNA_MAX_SPATIAL + 2];

	tflite_ranked(l, x, spatial + 2, "input");
	tflite_ranked(l, w, spatial + 2, "filter");
	tflite_read_list(l, tflite_input(op, 0), "output shape", shape, spatial + 2);
	for (int32_t d = 0; d < spatial; d++)
		size[d] = lower_narrow(l, shape[d + 1]);
	if (kind == CONV_3D)
		w = lower_transpose(l, w, (const int32_t[]){ 3, 0, 1, 2, 4 });
	return transposed(l, op, x, w, tflite_input(op, 3), size);
}

/*
 * The options of MediaPipe's operators are a C struct: the padding, in which SAME is 1, the
 * strides, and for pooling the filter and the activation. Widths come before heights.
 */
static void read_mediapipe_options(struct lower *l, struct tflite_operator *op, bool pooling)
{
	int32_t words[6] = { 0 };
	size_t bytes = (pooling ? 6 : 3) * sizeof(*words);

	if (op->custom_bytes < bytes)
		lower_fail(l, NNA_INVALID, "its options are cut short");
	else
		memcpy(words, op->custom_options, bytes);
	op->options = (struct tflite_options){
		.padding = words[0] == 1 ? TFLITE_SAME : TFLITE_VALID,
		.stride = { words[2], words[1] },
		.filter = { words[4], words[3] },
		.activation = words[5],
	};
	if (pooling &&
	    (words[1] != words[3] || words[2] != words[4] || words[1] < 1 || words[2] < 1))
		lower_fail(l, NNA_UNSUPPORTED, "its windows do not tile the image");
}

uint32_t tflite_transpose_conv_bias(struct lower *l, struct tflite_operator *op,
				    int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0), w = tflite_input(op, 1);
	struct nna_tensor_desc in = tflite_ranked(l, x, 4, "input");
	struct nna_tensor_desc filter = tflite_ranked(l, w, 4, "filter");
	int32_t size[NNA_MAX_SPATIAL] = { 0 };

	read_mediapipe_options(l, op, false);
	for (int32_t d = 0; d < 2; d++) {
		int64_t stride = MAX(op->options.stride[d], 1), last = in.shape[d + 1] - 1;
		int64_t kernel = filter.shape[d + 1], cut = 0;

		if (op->options.padding == TFLITE_SAME)
			cut = MAX(kernel - last % stride - 1, 0);
		size[d] = lower_narrow(l, last * stride + kernel - cut);
	}
	return transposed(l, op, x, w, tflite_input(op, 2), size);
}

uint32_t tflite_fully_connected(struct lower *l, struct tflite_operator *op,
				int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0), w = tflite_input(op, 1), bias = tflite_input(op, 2);
	struct nna_params params = { .clamp = tflite_clamp(l, op->options.activation) };
	struct nna_tensor_desc filter = tflite_ranked(l, w, 2, "filter");

	if (op->options.weights_format)
		return lower_fail(l, NNA_UNSUPPORTED, "its weights are shuffled");
	if (!op->options.keep_dims)
		x = lower_reshape_to(l, x, -1, filter.shape[1]);
	if (bias != NNA_NONE)
		bias = lower_reshape_to(l, bias, -1);
	params.conv.dynamic = tflite_dynamic(l, x, &w, op->options.asymmetric_inputs);
	return lower_op(l, NNA_OP_FULLY_CONNECTED, &params, op->declared, x, w, bias);
}

uint32_t tflite_batch_matmul(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t a = tflite_input(op, 0), b = tflite_input(op, 1);
	struct nna_params params = { 0 };

	params.matmul.transpose_a = op->options.adjoint_x != 0;
	params.matmul.transpose_b = op->options.adjoint_y != 0;
	params.matmul.dynamic = tflite_dynamic(l, a, &b, op->options.asymmetric_inputs);
	return lower_op(l, NNA_OP_MATMUL, &params, op->declared, a, b);
}

/* Pooling and resizing never rescale in LiteRT, whatever the output's scale says. */
uint32_t tflite_pool(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t x = tflite_relabel(l, tflite_input(op, 0), op->declared);
	struct nna_tensor_desc in = tflite_ranked(l, x, 4, "input");
	struct nna_params params = { .clamp = tflite_clamp(l, op->options.activation) };

	params.pool.kind = kind;
	params.pool.window = make_window(l, &op->options, 2, in.shape + 1, op->options.filter);
	memcpy(params.pool.size, op->options.filter, sizeof(op->options.filter));
	return lower_op(l, NNA_OP_POOL, &params, NULL, x);
}

/* The second output counts, as a float, to the maximum's place in its window. */
uint32_t tflite_argmax_pool(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_tensor_desc in = tflite_ranked(l, x, 4, "input");
	const int32_t *s = in.shape, *filter = op->options.filter;
	struct nna_params params = { 0 };

	read_mediapipe_options(l, op, true);
	if (!tflite_has_outputs(l, op, 2))
		return NNA_NONE;
	if (!filter[0] || !filter[1] || s[1] % filter[0] || s[2] % filter[1])
		return lower_fail(l, NNA_UNSUPPORTED, "its windows do not tile the image");
	x = lower_reshape_to(l, x, s[0], s[1] / filter[0], filter[0], -1, filter[1], s[3]);
	x = lower_transpose(l, x, (const int32_t[]){ 0, 1, 3, 2, 4, 5 });
	x = lower_reshape_to(l, x, s[0], s[1] / filter[0], s[2] / filter[1], -1, s[3]);
	params.arg.axis = 3;
	op->outputs[1] = lower_cast(l, lower_op(l, NNA_OP_ARG, &params, NULL, x), NNA_F32);
	return tflite_pool(l, op, NNA_POOL_MAX);
}

uint32_t tflite_unpool(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	const uint32_t window_axes = 1u << 2 | 1u << 4;
	uint32_t x = tflite_input(op, 0), chosen = lower_cast(l, tflite_input(op, 1), NNA_I32),
		 places;
	struct nna_tensor_desc in = tflite_ranked(l, x, 4, "input");
	int64_t height, width;

	read_mediapipe_options(l, op, true);
	height = op->options.filter[0];
	width = op->options.filter[1];
	places = lower_reshape_to(l, tflite_iota(l, height * width, NNA_I32), height, 1, width, 1);
	chosen = lower_binary(l, NNA_BINARY_EQUAL, lower_unsqueeze(l, chosen, window_axes), places,
			      NULL);
	x = lower_unsqueeze(l, x, window_axes);
	x = lower_op(l, NNA_OP_SELECT, NULL, &in, chosen, x, lower_scalar(l, 0, &in));
	return lower_reshape_to(l, x, in.shape[0], in.shape[1] * height, in.shape[2] * width,
				in.shape[3]);
}

uint32_t tflite_resize(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t x = tflite_input(op, 0);
	struct nna_params params = { 0 };
	int64_t size[2];

	tflite_ranked(l, x, 4, "input");
	tflite_read_list(l, tflite_input(op, 1), "size", size, 2);
	params.resize.kind = kind;
	params.resize.size[0] = lower_narrow(l, size[0]);
	params.resize.size[1] = lower_narrow(l, size[1]);
	if (op->options.align_corners && op->options.half_pixel)
		return lower_fail(l, NNA_INVALID, "it aligns both corners and pixel centres");
	if (op->options.align_corners) {
		params.resize.coordinates = NNA_COORD_ALIGN_CORNERS;
		params.resize.rounding = NNA_ROUND_HALF_UP;
	} else if (op->options.half_pixel) {
		params.resize.coordinates = kind == NNA_RESIZE_LINEAR ? NNA_COORD_HALF_PIXEL :
									NNA_COORD_PIXEL_CENTRE;
	}
	return lower_op(l, NNA_OP_RESIZE, &params, NULL, x);
}
