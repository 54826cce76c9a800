// SPDX-License-Identifier: MIT
/* Pooling, its inverse, and pooling over boxes. */
#include <math.h>

#include "operators.h"

/* Ceil mode adds a last window that hangs over the end, unless it would start past the input. */
static void round_up(struct onnx *o, struct nna_pool_params *p, int32_t d, int64_t in)
{
	struct nna_window *w = &p->window;
	int64_t extent = (p->size[d] - 1LL) * w->dilation[d] + 1, stride = w->stride[d];
	int64_t room = in + w->before[d] + w->after[d] - extent;
	int64_t last = howmany(MAX(room, 0), stride) * stride;

	if (last < in + w->before[d])
		p->overhang[d] = lower_narrow(o->l, last - room);
	else if (last == room)
		w->after[d] = (int32_t)MAX(w->after[d] - stride, 0);
}

static struct nna_params read_pool(struct onnx *o, enum nna_pool_kind kind)
{
	const struct onnx_tensor *x = o->in[0];
	struct nna_params params = { 0 };
	struct nna_pool_params *p = &params.pool;
	int32_t spatial = x->desc.rank - 2;

	if (!onnx_is_image(o, x) ||
	    !onnx_require(o, onnx_spatial_ints(o, "kernel_shape", p->size, spatial),
			  "it has no kernel shape"))
		return params;
	p->kind = kind;
	p->window = onnx_window(o, x, p->size);
	p->count_padding = !!onnx_int(o, "count_include_pad", 0);
	for (int32_t d = 0; d < spatial && !o->l->status && onnx_int(o, "ceil_mode", 0); d++)
		round_up(o, p, d, x->desc.shape[2 + d]);
	return params;
}

static struct onnx_tensor *pool(struct onnx *o, const struct nna_params *params,
				struct onnx_tensor *x)
{
	return onnx_apply(o, NNA_OP_POOL, params, x, onnx_channels_last(x->desc.rank));
}

/* From flat indices into @image as it is stored, to those into it stored in @order. */
static struct onnx_tensor *reindex(struct onnx *o, struct onnx_tensor *indices,
				   struct onnx_tensor image, struct onnx_order order)
{
	int64_t from[NNA_MAX_RANK], to[NNA_MAX_RANK];
	struct onnx_tensor *sum = NULL, *term;

	onnx_strides(&image, from);
	image.order = order;
	onnx_strides(&image, to);
	for (int32_t d = 0; d < image.desc.rank; d++) {
		term = onnx_with_scalar(o, NNA_BINARY_DIV, indices, (double)from[d]);
		/* What is out of range stays so. */
		if (d)
			term = onnx_with_scalar(o, NNA_BINARY_TRUNC_MOD, term, image.desc.shape[d]);
		term = onnx_with_scalar(o, NNA_BINARY_MUL, term, (double)to[d]);
		sum = sum ? onnx_binary(o, NNA_BINARY_ADD, sum, term) : term;
	}
	return sum ?: o->nothing;
}

static struct onnx_tensor *max_pool(struct onnx *o)
{
	struct nna_layer_desc layer = { .op = NNA_OP_POOL, .input_count = 1, .output_count = 2 };
	struct onnx_tensor image = *o->in[0];
	struct onnx_order counted = ONNX_AS_IS;
	uint32_t input, outputs[2];

	layer.params = read_pool(o, NNA_POOL_MAX);
	if (!onnx_wants(o, 1))
		return pool(o, &layer.params, o->in[0]);
	image.order = onnx_channels_last(image.desc.rank);
	input = onnx_value_in(o, o->in[0], image.order);
	layer.inputs = &input;
	lower_layer(o->l, &layer, outputs);
	for (int32_t d = 2; d < image.desc.rank && onnx_int(o, "storage_order", 0); d++)
		counted.axis[d] = (uint8_t)(image.desc.rank + 1 - d);
	onnx_yield(o, 1, reindex(o, onnx_wrap(o, outputs[1], image.order), image, counted));
	return onnx_wrap(o, outputs[0], image.order);
}

static struct onnx_tensor *average_pool(struct onnx *o)
{
	struct nna_params params = read_pool(o, NNA_POOL_AVERAGE);
	const struct nna_pool_params *p = &params.pool;

	/* ONNX's tests count what such a window has past the end, and ONNX Runtime does not. */
	for (int32_t d = 0; d < NNA_MAX_SPATIAL; d++)
		if (p->count_padding && p->overhang[d] && p->window.dilation[d] > 1)
			lower_fail(o->l, NNA_UNSUPPORTED,
				   "it counts padding in a dilated window that ceil mode adds");
	return pool(o, &params, o->in[0]);
}

static struct onnx_tensor *raise_to(struct onnx *o, struct onnx_tensor *x, double p)
{
	x = onnx_unary(o, NNA_UNARY_ABS, onnx_cast(o, x, NNA_F32));
	return p == 1 ? x : onnx_with_scalar(o, NNA_BINARY_POW, x, p);
}

/* A sum is the mean times the window's size, as long as all padding counts. */
static struct onnx_tensor *lp_pool(struct onnx *o)
{
	double p = (double)onnx_int(o, "p", 2), taps = 1;
	struct nna_params params = read_pool(o, p == 2 ? NNA_POOL_L2 : NNA_POOL_AVERAGE);
	struct nna_window *window = &params.pool.window;
	struct onnx_tensor *x = o->in[0];

	params.pool.count_padding = 1;
	for (int32_t d = 0; d < x->desc.rank - 2 && !o->l->status; d++) {
		window->after[d] =
			lower_narrow(o->l, (int64_t)window->after[d] + params.pool.overhang[d]);
		params.pool.overhang[d] = 0;
		taps *= params.pool.size[d];
	}
	if (p == 2)
		return onnx_with_scalar(o, NNA_BINARY_MUL, pool(o, &params, x), sqrt(taps));
	x = onnx_with_scalar(o, NNA_BINARY_MUL, pool(o, &params, raise_to(o, x, p)), taps);
	return onnx_cast(o, raise_to(o, x, 1 / p), o->in[0]->type);
}

static uint32_t spatial_axes(const struct onnx_tensor *x)
{
	return ((1u << x->desc.rank) - 1) & ~3u;
}

static struct onnx_tensor *global_pool(struct onnx *o)
{
	return onnx_reduce(o, o->variant, o->in[0], spatial_axes(o->in[0]));
}

static struct onnx_tensor *global_lp_pool(struct onnx *o)
{
	double p = (double)onnx_int(o, "p", 2);
	struct onnx_tensor *x = raise_to(o, o->in[0], p);

	x = onnx_reduce(o, NNA_REDUCE_SUM, x, spatial_axes(x));
	return onnx_cast(o, raise_to(o, x, 1 / p), o->in[0]->type);
}

static struct onnx_tensor *max_unpool(struct onnx *o)
{
	struct nna_params params = read_pool(o, NNA_POOL_MAX), scatter = { 0 };
	const struct nna_window *w = &params.pool.window;
	struct onnx_tensor *x = o->in[0], *indices = o->in[1], *y;
	struct onnx_order order = onnx_channels_last(x->desc.rank);
	int64_t shape[NNA_MAX_RANK] = { x->desc.shape[0], x->desc.shape[1] };
	struct onnx_tensor image = { .type = x->type, .desc.type = x->type, .order = ONNX_AS_IS };
	uint32_t inputs[3];

	if (!onnx_require(o, nna_desc_same_shape(&x->desc, &indices->desc),
			  "its indices are not the shape of its input"))
		return NULL;
	for (int32_t d = 0; d < x->desc.rank - 2; d++)
		shape[2 + d] = (x->desc.shape[2 + d] - 1LL) * w->stride[d] + params.pool.size[d] -
			       w->before[d] - w->after[d];
	onnx_int_operand(o, "output_shape", 2, shape, x->desc.rank);
	y = onnx_broadcast(o, onnx_scalar(o, 0, x), x->desc.rank, shape);
	image.desc = y->desc;
	inputs[0] = lower_reshape_to(o->l, onnx_value(o, y), -1);
	inputs[1] = onnx_value_in(o, reindex(o, indices, image, order), order);
	inputs[1] = lower_reshape_to(o->l, inputs[1], -1);
	inputs[2] = lower_reshape_to(o->l, onnx_value_in(o, x, order), -1);
	scatter.scatter.kind = NNA_INDEX_ELEMENTS;
	image.value = lower_inputs(o->l, NNA_OP_SCATTER, &scatter, NULL, inputs, 3);
	image.order = order;
	return onnx_alias(o, &image);
}

static struct onnx_tensor *roi_align(struct onnx *o)
{
	struct onnx_order order = onnx_channels_last(o->in[0]->desc.rank);
	bool shifts = !onnx_choice(o, "coordinate_transformation_mode", "half_pixel",
				   "output_half_pixel");
	struct nna_params params = { 0 };
	uint32_t inputs[3];

	params.roi_align = (struct nna_roi_align_params){
		.kind = onnx_choice(o, "mode", "avg", "max") ? NNA_POOL_MAX : NNA_POOL_AVERAGE,
		.size = { lower_narrow(o->l, onnx_int(o, "output_height", 1)),
			  lower_narrow(o->l, onnx_int(o, "output_width", 1)) },
		.samples = lower_narrow(o->l, onnx_int(o, "sampling_ratio", 0)),
		.scale = onnx_float(o, "spatial_scale", 1),
		.half_pixel = shifts && o->opset >= 16,
	};
	for (int i = 0; i < 3; i++)
		inputs[i] = onnx_value_in(o, o->in[i], i ? ONNX_AS_IS : order);
	return onnx_wrap(o, lower_inputs(o->l, NNA_OP_ROI_ALIGN, &params, NULL, inputs, 3), order);
}

const struct onnx_operator onnx_pool_operators[] = {
	{ "AveragePool", average_pool, 1, ONNX_QUANTIZES, 0 },
	{ "GlobalAveragePool", global_pool, 1, ONNX_QUANTIZES, NNA_REDUCE_MEAN },
	{ "GlobalLpPool", global_lp_pool, 1, 0, 0 },
	{ "GlobalMaxPool", global_pool, 1, ONNX_MOVES, NNA_REDUCE_MAX },
	{ "LpPool", lp_pool, 1, 0, 0 },
	{ "MaxPool", max_pool, 1, ONNX_MOVES, 0 },
	{ "MaxUnpool", max_unpool, 2, 0, 0 },
	{ "RoiAlign", roi_align, 3, 0, 0 },
	{ 0 },
};
