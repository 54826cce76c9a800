// SPDX-License-Identifier: MIT
/* Fourier transforms. A complex signal has a last dimension of 2, and a real one of 1. */
#include "operators.h"

/* The transform of the rows of the real @x [..., N, 1], with the first N / 2 + 1 bins. */
static struct onnx_tensor *half_spectrum(struct onnx *o, struct onnx_tensor *x)
{
	int32_t rank = x->desc.rank, length = x->desc.shape[rank - 2];
	struct nna_tensor_desc desc = x->desc;
	uint32_t rows = onnx_value(o, onnx_reshape_to(o, x, -1, 1, length));

	desc.shape[rank - 2] = length / 2 + 1;
	desc.shape[rank - 1] = 2;
	rows = lower_op(o->l, NNA_OP_RFFT, NULL, NULL, rows);
	return onnx_reshape_like(o, onnx_wrap(o, rows, ONNX_AS_IS), &desc);
}

static struct onnx_tensor *conjugate(struct onnx *o, struct onnx_tensor *x)
{
	static const float signs[] = { 1, -1 };
	struct nna_tensor_desc desc = { NNA_F32, 1, { 2 }, { 0 } };

	return onnx_binary(o, NNA_BINARY_MUL, x, onnx_wrap_data(o, &desc, signs));
}

/* Complete the first half of a real signal's spectrum of @length bins with its mirror image. */
static struct onnx_tensor *mirror(struct onnx *o, struct onnx_tensor *half, int64_t length)
{
	int32_t axis = half->desc.rank - 2;
	int64_t count = length - (length / 2 + 1);
	struct onnx_tensor *bins = onnx_iota(o, count);

	if (o->l->status)
		return o->nothing;
	bins = onnx_binary(o, NNA_BINARY_SUB, onnx_scalar(o, (double)count, bins), bins);
	return onnx_join(o, half, conjugate(o, onnx_gather(o, half, bins, axis)), axis);
}

static struct onnx_tensor *part_spectrum(struct onnx *o, struct onnx_tensor *x, int part)
{
	int32_t last = x->desc.rank - 1;
	struct onnx_tensor *real = onnx_slice(o, x, last, part, 1);

	if (o->l->status)
		return o->nothing;
	return mirror(o, half_spectrum(o, real), x->desc.shape[last - 1]);
}

/* Along the last dimension but one. That of a + ib is that of a, plus i times that of b. */
static struct onnx_tensor *spectrum(struct onnx *o, struct onnx_tensor *x, bool onesided)
{
	int32_t last = x->desc.rank - 1;
	struct onnx_tensor *a, *b, *imaginary;

	if (o->l->status ||
	    !onnx_require(o, x->desc.shape[last] == 1 || (x->desc.shape[last] == 2 && !onesided),
			  "it cannot transform %s", nna_desc_text(&x->desc).text))
		return o->nothing;
	if (onesided)
		return half_spectrum(o, x);
	a = part_spectrum(o, x, 0);
	if (x->desc.shape[last] == 1)
		return a;
	b = conjugate(o, part_spectrum(o, x, 1));
	imaginary = onnx_slice(o, b, last, 0, 1);
	b = onnx_join(o, onnx_slice(o, b, last, 1, 1), imaginary, last);
	return onnx_binary(o, NNA_BINARY_ADD, a, b);
}

static int64_t int_input(struct onnx *o, uint32_t index, const char *what, int64_t usual)
{
	return o->in[index] ? lower_read_int(o->l, onnx_value(o, o->in[index]), what) : usual;
}

/* The inverse is the conjugate of the transform of the conjugate, over the length. */
static struct onnx_tensor *invert(struct onnx *o, struct onnx_tensor *x, int64_t length,
				  bool onesided)
{
	int32_t last = x->desc.rank - 1;

	x = onnx_fit(o, x, last, 2);
	if (onesided)
		x = mirror(o, x, length);
	x = conjugate(o, spectrum(o, conjugate(o, x), false));
	x = onnx_with_scalar(o, NNA_BINARY_DIV, x, (double)length);
	return onesided ? onnx_slice(o, x, last, 0, 1) : x;
}

static struct onnx_tensor *dft(struct onnx *o)
{
	bool inverse = onnx_int(o, "inverse", 0), onesided = onnx_int(o, "onesided", 0);
	struct onnx_tensor *x = o->in[0];
	int32_t rank = x->desc.rank, axis;
	struct onnx_order swap = ONNX_AS_IS;
	int64_t length;

	axis = lower_axis(
		o->l, int_input(o, 2, "axis", onnx_int(o, "axis", o->opset < 20 ? 1 : -2)), rank);
	length = inverse && onesided ? 2 * (x->desc.shape[axis] - 1LL) : x->desc.shape[axis];
	length = int_input(o, 1, "length", length);
	if (!onnx_require(o, axis < rank - 1 && length > 0, "its axis or its length is wrong"))
		return NULL;
	swap.axis[axis] = (uint8_t)(rank - 2);
	swap.axis[rank - 2] = (uint8_t)axis;
	x = onnx_fit(o, x, axis, inverse && onesided ? length / 2 + 1 : length);
	x = onnx_transpose(o, x, swap);
	if (o->l->status)
		return NULL;
	x = inverse ? invert(o, x, length, onesided) : spectrum(o, x, onesided);
	return onnx_transpose(o, x, swap);
}

static struct onnx_tensor *stft(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *window = o->in[2];
	int64_t step, length, samples;
	struct nna_copy_params view;
	uint32_t signal;

	if (x->desc.rank == 2)
		x = onnx_unsqueeze(o, x, 1u << 2);
	samples = x->desc.shape[1];
	step = int_input(o, 1, "step", 0);
	length = int_input(o, 3, "length", window ? window->desc.shape[0] : samples);
	if (!onnx_require(o, x->desc.rank == 3 && step > 0 && length > 0 && length <= samples,
			  "its frames do not suit %s", nna_desc_text(&x->desc).text))
		return NULL;
	/* The frames overlap: two dimensions step through the same samples. */
	signal = onnx_value(o, x);
	view = lower_view(o->l, signal);
	view = (struct nna_copy_params){
		.rank = 4,
		.shape = { view.shape[0], (int32_t)((samples - length) / step + 1), (int32_t)length,
			   view.shape[2] },
		.stride = { view.stride[0], (int32_t)MIN(step, samples) * view.stride[1],
			    view.stride[1], 1 },
	};
	x = onnx_wrap(o, lower_copy(o->l, signal, &view), ONNX_AS_IS);
	if (window)
		x = onnx_binary(o, NNA_BINARY_MUL, x, onnx_along(o, window, 0, 2));
	return spectrum(o, x, onnx_int(o, "onesided", 1));
}

const struct onnx_operator onnx_signal_operators[] = {
	{ "DFT", dft, 1, 0, 0 },
	{ "STFT", stft, 2, 0, 0 },
	{ 0 },
};
