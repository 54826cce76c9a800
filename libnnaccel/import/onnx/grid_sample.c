// SPDX-License-Identifier: MIT
/* GridSample: a gather of each point's neighbouring pixels, and their weighted sum. */
#include "operators.h"

enum padding {
	ZEROS,
	BORDER,
	REFLECTION
};

/* Both are [batch, points, taps]. An index counts the pixels of the whole batch. */
struct taps {
	struct onnx_tensor *index, *weight;
};

/* Fold @x back into @low to @low + @span, as between two mirrors. */
static struct onnx_tensor *reflect(struct onnx *o, struct onnx_tensor *x, double low, double span)
{
	x = onnx_with_scalar(o, NNA_BINARY_SUB, x, low);
	x = onnx_with_scalar(o, NNA_BINARY_FLOOR_MOD, x, 2 * span);
	x = onnx_unary(o, NNA_UNARY_ABS, onnx_with_scalar(o, NNA_BINARY_SUB, x, span));
	return onnx_binary(o, NNA_BINARY_SUB, onnx_scalar(o, low + span, x), x);
}

/* From -1 to 1, to pixels along a dimension of @size. */
static struct onnx_tensor *to_pixels(struct onnx *o, struct onnx_tensor *x, int32_t size)
{
	enum padding padding = onnx_choice(o, "padding_mode", "zeros", "border", "reflection");
	bool corners = onnx_int(o, "align_corners", 0);
	double low = corners ? 0 : -0.5, span = corners ? size - 1 : size;

	x = onnx_with_scalar(o, NNA_BINARY_ADD, x, 1);
	x = onnx_with_scalar(o, NNA_BINARY_MUL, x, span / 2);
	x = onnx_with_scalar(o, NNA_BINARY_ADD, x, low);
	if (padding == REFLECTION && span)
		x = reflect(o, x, low, span);
	return padding == ZEROS ? x : onnx_clamp(o, x, 0, (float)size - 1);
}

/* @taps moved to the whole coordinate @at, which has no weight outside the image. */
static struct taps move_taps(struct onnx *o, struct taps taps, struct onnx_tensor *at,
			     struct onnx_tensor *weight, int32_t size)
{
	struct onnx_tensor *held = onnx_clamp(o, at, 0, (float)size - 1);
	struct onnx_tensor *inside = onnx_binary(o, NNA_BINARY_EQUAL, held, at);

	weight = onnx_select(o, inside, weight, onnx_scalar(o, 0, weight));
	taps.weight = onnx_binary(o, NNA_BINARY_MUL, taps.weight, weight);
	taps.index = onnx_with_scalar(o, NNA_BINARY_MUL, taps.index, size);
	taps.index = onnx_binary(o, NNA_BINARY_ADD, taps.index, onnx_cast(o, held, NNA_I32));
	return taps;
}

static struct taps add_dimension(struct onnx *o, struct taps taps, struct onnx_tensor *x,
				 int32_t size)
{
	struct onnx_tensor *one = onnx_scalar(o, 1, x), *at, *past;
	struct taps low, high;

	if (onnx_choice(o, "mode", "linear", "bilinear", "nearest") == 2)
		return move_taps(o, taps, onnx_unary(o, NNA_UNARY_ROUND, x), one, size);
	at = onnx_unary(o, NNA_UNARY_FLOOR, x);
	past = onnx_binary(o, NNA_BINARY_SUB, x, at);
	low = move_taps(o, taps, at, onnx_binary(o, NNA_BINARY_SUB, one, past), size);
	high = move_taps(o, taps, onnx_binary(o, NNA_BINARY_ADD, at, one), past, size);
	taps.index = onnx_join(o, low.index, high.index, 2);
	taps.weight = onnx_join(o, low.weight, high.weight, 2);
	return taps;
}

static struct onnx_tensor *grid_sample(struct onnx *o)
{
	struct onnx_tensor *x = o->in[0], *grid = onnx_cast(o, o->in[1], NNA_F32), *y;
	int32_t rank = x->desc.rank, batch = x->desc.shape[0], channels = x->desc.shape[1];
	struct nna_tensor_desc result = x->desc;
	struct taps taps;

	if (!onnx_is_image(o, x) || !onnx_support(o, onnx_is_float(x), "it samples integers") ||
	    !onnx_require(o, grid->desc.rank == rank && grid->desc.shape[rank - 1] == rank - 2,
			  "its grid does not suit %s", nna_desc_text(&x->desc).text))
		return NULL;
	for (int32_t d = 2; d < rank; d++)
		result.shape[d] = grid->desc.shape[d - 1];
	grid = onnx_reshape_to(o, grid, batch, onnx_product(grid, 1, rank - 1), rank - 2);
	taps.index = onnx_along(o, onnx_cast(o, onnx_iota(o, batch), NNA_I32), 0, 3);
	taps.weight = onnx_scalar(o, 1, grid);
	/* The grid has the innermost dimension's coordinate first. */
	for (int32_t d = 2; d < rank; d++) {
		y = to_pixels(o, onnx_slice(o, grid, 2, rank - 1 - d, 1), x->desc.shape[d]);
		taps = add_dimension(o, taps, y, x->desc.shape[d]);
	}
	y = onnx_reshape_to(o, onnx_transpose(o, x, onnx_channels_last(rank)), -1, channels);
	y = onnx_gather(o, onnx_wrap(o, onnx_value(o, y), ONNX_AS_IS), taps.index, 0);
	y = onnx_binary(o, NNA_BINARY_MUL, y, onnx_unsqueeze(o, taps.weight, 1u << 3));
	y = onnx_reduce(o, NNA_REDUCE_SUM, y, 1u << 2);
	return onnx_reshape_like(o, onnx_permute(o, y, 0, 3, 1, 2), &result);
}

const struct onnx_operator onnx_grid_sample_operators[] = {
	{ "GridSample", grid_sample, 2, 0, 0 },
	{ 0 },
};
