// SPDX-License-Identifier: MIT
/* The attributes that convolutions and pooling share. */
#include <inttypes.h>

#include "operators.h"

enum auto_pad {
	EXPLICIT,
	VALID,
	SAME_UPPER,
	SAME_LOWER
};

bool onnx_is_image(struct onnx *o, const struct onnx_tensor *x)
{
	return onnx_require(o, x->desc.rank >= 3, "%s is not an image",
			    nna_desc_text(&x->desc).text) &&
	       onnx_support(o, x->desc.rank <= 2 + NNA_MAX_SPATIAL,
			    "it has more than %d spatial dimensions", NNA_MAX_SPATIAL);
}

bool onnx_spatial_ints(struct onnx *o, const char *name, int32_t *numbers, int32_t count)
{
	int64_t wide[2 * NNA_MAX_RANK];
	int32_t given = onnx_ints(o, name, wide, ARRAY_SIZE(wide));

	if (!given || !onnx_require(o, given == count, "it has %d %s, not %d", given, name, count))
		return false;
	for (int32_t d = 0; d < count; d++)
		numbers[d] = lower_narrow(o->l, wide[d]);
	return true;
}

static enum auto_pad read_window(struct onnx *o, int32_t spatial, struct nna_window *window)
{
	enum auto_pad mode =
		onnx_choice(o, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
	int32_t pads[2 * NNA_MAX_SPATIAL] = { 0 };

	*window = (struct nna_window){ .stride = { 1, 1, 1 }, .dilation = { 1, 1, 1 } };
	onnx_spatial_ints(o, "strides", window->stride, spatial);
	onnx_spatial_ints(o, "dilations", window->dilation, spatial);
	if (mode == EXPLICIT)
		onnx_spatial_ints(o, "pads", pads, 2 * spatial);
	for (int32_t d = 0; d < spatial; d++) {
		window->before[d] = pads[d];
		window->after[d] = pads[spatial + d];
		if (window->stride[d] < 1 || window->dilation[d] < 1)
			lower_fail(o->l, NNA_INVALID, "a stride or a dilation is below 1");
	}
	return mode;
}

struct nna_window onnx_window(struct onnx *o, const struct onnx_tensor *x, const int32_t *size)
{
	int32_t spatial = x->desc.rank - 2;
	struct nna_window window;
	enum auto_pad mode = read_window(o, spatial, &window);

	for (int32_t d = 0; d < spatial && mode >= SAME_UPPER; d++)
		lower_same_padding(o->l, &window, d, x->desc.shape[2 + d], size[d],
				   mode == SAME_LOWER);
	return window;
}

struct nna_window onnx_transposed_window(struct onnx *o, const struct onnx_tensor *x,
					 const int32_t *size)
{
	int32_t spatial = x->desc.rank - 2, extra[NNA_MAX_SPATIAL] = { 0 }, given;
	int64_t shape[NNA_MAX_RANK];
	struct nna_window w;
	enum auto_pad mode = read_window(o, spatial, &w);

	onnx_spatial_ints(o, "output_padding", extra, spatial);
	/* Some exporters put the batch and the channels in front. */
	given = onnx_ints(o, "output_shape", shape, NNA_MAX_RANK);
	if (!onnx_require(o, !given || given >= spatial, "its output shape is too short"))
		return w;
	for (int32_t d = 0; d < spatial; d++) {
		int64_t in = x->desc.shape[2 + d], after = w.after[d];

		if (given || mode >= SAME_UPPER) {
			int64_t out = given ? shape[given - spatial + d] : in * w.stride[d];
			int64_t full = (int64_t)lower_narrow(o->l, (in - 1) * w.stride[d]) +
				       extra[d] +
				       lower_narrow(o->l, (size[d] - 1LL) * w.dilation[d]) + 1;
			int64_t cut = full - lower_narrow(o->l, out);

			/* An output shape that is larger than the result extends it at the end. */
			if (!given)
				cut = MAX(cut, 0);
			w.before[d] = lower_narrow(o->l, (MAX(cut, 0) + (mode != SAME_UPPER)) / 2);
			after = cut - w.before[d];
		}
		w.after[d] = lower_narrow(o->l, after - extra[d]);
	}
	return w;
}
