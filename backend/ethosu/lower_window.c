// SPDX-License-Identifier: MIT
/* Layers that slide a window: convolution, pooling, reduction and resizing. */
#include "backend/ethosu/lower.h"
#include "backend/quant.h"

#define MAX_DILATION 2
#define MAX_POOL_SIZE 256
#define MAX_POOL_PADDING 127
#define MAX_PADDED_AVERAGE 8
#define MAX_RESIZE_FACTOR 8
#define ROW_WIDTH 64

/* A tensor with one spatial dimension is an image of one row. */
static int spatial_dim(const struct lowering *l, enum u65_axis axis)
{
	return (int)axis + l->in->rank - 4;
}

static void set_image(struct u65_map *map, const struct nna_tensor_desc *desc)
{
	const int32_t *last = &desc->shape[desc->rank - 1];

	lower_set_size(map, desc->rank == 4 ? last[-2] : 1, last[-1], *last);
}

static enum nna_status set_images(const struct lowering *l, struct u65_op *op)
{
	if (l->in->rank > 4)
		return refuse("it has three spatial dimensions");
	set_image(&op->map[U65_IFM], l->in);
	set_image(&op->map[U65_OFM], l->out);
	return NNA_OK;
}

static enum nna_status set_window(const struct lowering *l, struct u65_op *op,
				  const struct nna_window *window, const int32_t *size)
{
	for (int axis = 0; axis < U65_C; axis++) {
		int d = spatial_dim(l, axis);

		if (d >= 0)
			op->window[axis] = (struct u65_window){
				.size = size[d],
				.stride = window->stride[d],
				.dilation = size[d] > 1 ? window->dilation[d] : 1,
				.before = window->before[d],
			};
	}
	return set_images(l, op);
}

static enum nna_status add_images(struct lowering *l, const struct u65_op *op)
{
	int32_t images = l->in->shape[0];
	int64_t steps[U65_OPERANDS] = {
		[U65_IFM] = (int64_t)nna_desc_elements(l->in) / images,
		[U65_OFM] = (int64_t)nna_desc_elements(l->out) / images,
	};

	return lower_add(l, op, images, steps);
}

static enum nna_status set_filter(const struct lowering *l, struct u65_op *op)
{
	const struct nna_value *weights = nna_layer_input(l->net, l->layer, 1);
	const struct nna_value *bias = nna_layer_input(l->net, l->layer, 2);

	if (!weights->data || (bias && !bias->data))
		return refuse("its weights or its bias are not constant");
	if (!quant_is_byte(&weights->desc))
		return refuse("its weights are %s, not quantized int8 or uint8",
			      nna_type_name(weights->desc.type));
	if (weights->desc.quant.count > 1 && weights->desc.quant.axis)
		return refuse("its weights are not quantized by output channel");
	if (bias && bias->desc.type != NNA_I32)
		return refuse("its bias is %s, not int32", nna_type_name(bias->desc.type));

	op->filter.layer = l->layer;
	for (int axis = 0; axis < U65_C; axis++) {
		struct u65_window *window = &op->window[axis];
		int32_t dilation = window->dilation % MAX_DILATION ? 1 : MAX_DILATION;

		op->filter.spread[axis] = window->dilation / dilation;
		window->size = (window->size - 1) * op->filter.spread[axis] + 1;
		window->dilation = dilation;
	}
	return NNA_OK;
}

enum nna_status lower_conv(struct lowering *l)
{
	const struct nna_conv_params *conv = &l->layer->params.conv;
	struct u65_op op = lower_op(l, ETHOSU_OP_CONV, 0);
	struct u65_map *ifm = &op.map[U65_IFM], *ofm = &op.map[U65_OFM];
	enum nna_status status = set_window(l, &op, &conv->window,
					    nna_layer_input(l->net, l->layer, 1)->desc.shape + 1);

	if (!status)
		status = set_filter(l, &op);
	if (status)
		return status;
	if (conv->groups > 1 && conv->groups == ifm->size[U65_C] &&
	    conv->groups == ofm->size[U65_C]) {
		op.code = ETHOSU_OP_DEPTHWISE;
		return add_images(l, &op);
	}

	ifm->size[U65_C] /= conv->groups;
	ofm->size[U65_C] /= conv->groups;
	for (int32_t group = 0; !status && group < conv->groups; group++) {
		status = add_images(l, &op);
		ifm->offset += ifm->size[U65_C];
		ofm->offset += ofm->size[U65_C];
		op.filter.first_channel += ofm->size[U65_C];
	}
	return status;
}

enum nna_status lower_fully_connected(struct lowering *l)
{
	static const int64_t steps[U65_OPERANDS];
	struct u65_op op = lower_op(l, ETHOSU_OP_CONV, 0);
	int32_t depth = l->in->shape[l->in->rank - 1];
	int32_t rows = (int32_t)(nna_desc_elements(l->in) / depth);
	/* The rows are the pixels of an image, since blocks are best filled in two dimensions. */
	int32_t width = lower_divisor(rows, ROW_WIDTH);
	enum nna_status status = set_filter(l, &op) ?: lower_inexact(l, "a fully connected layer");

	/* Here LiteRT rounds only once, but in floating point. */
	op.rounding = ETHOSU_ROUND_NATURAL;
	lower_set_size(&op.map[U65_IFM], rows / width, width, depth);
	lower_set_size(&op.map[U65_OFM], rows / width, width, l->out->shape[l->out->rank - 1]);
	return status ? status : lower_add(l, &op, 1, steps);
}

static bool is_padded(const struct u65_op *op, enum u65_axis axis, int32_t counted)
{
	return u65_reach(&op->window[axis], op->map[U65_OFM].size[axis]) >
	       op->map[U65_IFM].size[axis] + counted;
}

static enum nna_status need_same_encoding(const struct lowering *l)
{
	if (!nna_desc_same_encoding(l->in, l->out))
		return refuse("its input and its output are quantized differently");
	return NNA_OK;
}

static double scale_ratio(const struct lowering *l)
{
	return (double)quant_scale(l->in, 0) / quant_scale(l->out, 0);
}

static enum nna_status set_average(const struct lowering *l, struct u65_op *op)
{
	const struct nna_pool_params *pool = &l->layer->params.pool;
	int32_t count = op->window[U65_Y].size * op->window[U65_X].size;
	bool padded = false, overhangs = false;

	for (int axis = 0; axis < U65_C; axis++) {
		int d = spatial_dim(l, axis);

		padded |= op->window[axis].before || is_padded(op, axis, 0);
		overhangs |= d >= 0 && is_padded(op, axis, pool->window.after[d]);
	}
	if (padded && !pool->count_padding) {
		if (MAX(op->window[U65_Y].size, op->window[U65_X].size) > MAX_PADDED_AVERAGE)
			return refuse("the NPU averages padded windows of up to %dx%d pixels",
				      MAX_PADDED_AVERAGE, MAX_PADDED_AVERAGE);
		lower_drop_zero_points(op);
		return need_same_encoding(l) ?: lower_inexact(l, "a padded average");
	}
	if (overhangs)
		return refuse("it counts only a part of its padding");

	op->scaled = !padded;
	if (!padded && nna_desc_same_encoding(l->in, l->out)) {
		lower_drop_zero_points(op);
		op->scale = lower_average_scale(count);
		return NNA_OK;
	}
	if (padded) {
		op->code = ETHOSU_OP_DEPTHWISE;
		op->mode = 0;
		op->filter = (struct u65_filter){ .taps = { { 1, 1 }, { 1, 1 } } };
	}
	op->scale = u65_scale_of(scale_ratio(l) / count);
	return lower_inexact(l, "this average");
}

enum nna_status lower_pool(struct lowering *l)
{
	const struct nna_pool_params *pool = &l->layer->params.pool;
	bool max = pool->kind == NNA_POOL_MAX;
	struct u65_op op = lower_op(l, ETHOSU_OP_POOL, max ? ETHOSU_POOL_MAX : ETHOSU_POOL_AVERAGE);
	enum nna_status status = set_window(l, &op, &pool->window, pool->size);

	if (status)
		return status;
	if (pool->kind == NNA_POOL_L2)
		return refuse("the NPU has no L2 pooling");
	for (int axis = 0; axis < U65_C; axis++) {
		const struct u65_window *window = &op.window[axis];

		if (window->dilation > 1)
			return refuse("the NPU has no dilated pooling");
		if (window->size > MAX_POOL_SIZE)
			return refuse("its window is %d pixels long, and the NPU's limit is %d",
				      window->size, MAX_POOL_SIZE);
		if (window->before > MAX_POOL_PADDING || is_padded(&op, axis, MAX_POOL_PADDING))
			return refuse("the NPU pads by up to %d pixels", MAX_POOL_PADDING);
	}
	status = max ? need_same_encoding(l) : set_average(l, &op);
	return status ? status : add_images(l, &op);
}

/* The input as [outer, count, inner], of which the middle is reduced. */
struct reduction {
	int32_t outer, count, inner;
	int32_t width; /* the last of the reduced dimensions */
};

static enum nna_status find_reduction(const struct lowering *l, struct reduction *r)
{
	*r = (struct reduction){ 1, 1, 1, 1 };
	for (int d = 0; d < l->in->rank; d++) {
		int32_t size = l->in->shape[d];

		if (size == 1 || !(l->layer->params.reduce.axes & 1u << d)) {
			*(r->count > 1 ? &r->inner : &r->outer) *= size;
			continue;
		}
		if (r->inner > 1)
			return refuse("the dimensions that it reduces are not adjacent");
		r->count *= size;
		r->width = size;
	}
	if (r->width > MAX_POOL_SIZE || r->count / r->width > MAX_POOL_SIZE)
		r->width = lower_divisor(r->count, MAX_POOL_SIZE);
	if (r->count / r->width > MAX_POOL_SIZE)
		return refuse("%d elements do not make a window of up to %dx%d", r->count,
			      MAX_POOL_SIZE, MAX_POOL_SIZE);
	return NNA_OK;
}

/* With the bits that LiteRT keeps of the quotient. */
static struct u65_scale divided(struct u65_scale scale, int32_t count)
{
	uint32_t bits = MIN(31u - __builtin_clz(count), U65_MAX_SHIFT - scale.shift);

	return (struct u65_scale){ (uint32_t)(((uint64_t)scale.multiplier << bits) / count),
				   scale.shift + bits };
}

enum nna_status lower_reduce(struct lowering *l)
{
	enum nna_reduce_kind kind = l->layer->params.reduce.kind;
	struct u65_op op = lower_op(l, ETHOSU_OP_POOL, ETHOSU_POOL_AVERAGE);
	int64_t steps[U65_OPERANDS] = { 0 };
	enum nna_status status;
	struct reduction r;
	int32_t height, rows;

	if (kind == NNA_REDUCE_PRODUCT || kind == NNA_REDUCE_MIN)
		return refuse("the NPU reduces only by mean, sum and maximum");
	status = find_reduction(l, &r);
	if (status)
		return status;
	if (kind == NNA_REDUCE_MAX) {
		op.mode = ETHOSU_POOL_MAX;
		status = need_same_encoding(l);
	} else {
		op.scaled = true;
		op.scale = divided(u65_scale_of(scale_ratio(l)),
				   kind == NNA_REDUCE_MEAN ? r.count : 1);
	}

	/* A window of one row lets each row of an image be a reduction of its own. */
	height = r.count / r.width;
	rows = height == 1 ? lower_divisor(r.outer, U65_MAX_SIZE) : 1;
	op.window[U65_Y].size = height;
	op.window[U65_X].size = r.width;
	lower_set_size(&op.map[U65_IFM], rows * height, r.width, r.inner);
	lower_set_size(&op.map[U65_OFM], rows, 1, r.inner);
	steps[U65_IFM] = u65_volume(op.map[U65_IFM].size);
	steps[U65_OFM] = u65_volume(op.map[U65_OFM].size);
	return status ? status : lower_add(l, &op, r.outer / rows, steps);
}

/* Outputs a factor apart, which mix inputs one apart in the same proportion. */
struct phase {
	int32_t out, in, count;
	int32_t fraction; /* of the next input, in units of 1 / (2 * factor) */
};

struct resize_axis {
	int32_t factor, phase_count;
	/* Where a phase meets an edge, it ends in an output of its own. */
	struct phase phases[3 * MAX_RESIZE_FACTOR];
};

static bool is_half_pixel(enum nna_coordinates coordinates)
{
	return coordinates == NNA_COORD_HALF_PIXEL || coordinates == NNA_COORD_PYTORCH_HALF_PIXEL ||
	       coordinates == NNA_COORD_HALF_PIXEL_SYMMETRIC;
}

static enum nna_status check_sampling(const struct nna_resize_params *resize)
{
	bool to_nearest = resize->rounding == NNA_ROUND_HALF_UP ||
			  resize->rounding == NNA_ROUND_HALF_DOWN;
	bool known;

	if (resize->kind == NNA_RESIZE_LINEAR)
		known = resize->coordinates != NNA_COORD_PIXEL_CENTRE;
	else if (is_half_pixel(resize->coordinates))
		known = to_nearest;
	else
		known = resize->coordinates != NNA_COORD_ALIGN_CORNERS &&
			resize->rounding == NNA_ROUND_FLOOR;
	return known ? NNA_OK : refuse("the NPU cannot follow its rule for coordinates");
}

static enum nna_status find_phases(const struct nna_resize_params *resize, int32_t in, int32_t out,
				   float stated, struct resize_axis *axis)
{
	int32_t corner = resize->coordinates == NNA_COORD_ALIGN_CORNERS && in > 1;
	int32_t factor = (out - corner) / (in - corner), unit = 2 * factor;
	bool linear = resize->kind == NNA_RESIZE_LINEAR;

	if (!factor || factor > MAX_RESIZE_FACTOR || factor * (in - corner) != out - corner ||
	    (stated && stated != (float)factor) || (linear && !powerof2(factor)))
		return refuse("the NPU enlarges only by %s up to %d",
			      linear ? "powers of two" : "whole factors", MAX_RESIZE_FACTOR);

	*axis = (struct resize_axis){ .factor = factor };
	for (int32_t first = 0; first < factor; first++) {
		struct phase *phase = NULL;

		for (int32_t i = first; i < out; i += factor) {
			int64_t at =
				2ll * i + (is_half_pixel(resize->coordinates) ? 1 - factor : 0);

			at = linear ? CLAMP(at, 0, (in - 1ll) * unit) :
				      (int64_t)(i / factor) * unit;
			if (!phase ||
			    at != (int64_t)(phase->in + phase->count) * unit + phase->fraction) {
				phase = &axis->phases[axis->phase_count++];
				*phase = (struct phase){ i, (int32_t)(at / unit), 0,
							 (int32_t)(at % unit) };
			}
			phase->count++;
		}
	}
	return NNA_OK;
}

/* A depthwise convolution of up to 2x2 that writes every factor-th pixel. */
static enum nna_status add_phase(struct lowering *l, struct u65_op op,
				 const struct resize_axis *axes, int32_t index)
{
	struct u65_map *ifm = &op.map[U65_IFM], *ofm = &op.map[U65_OFM];
	int32_t taps[U65_C][2], total = 1;

	for (int axis = U65_X; axis >= 0; axis--) {
		const struct phase *phase = &axes[axis].phases[index % axes[axis].phase_count];
		int32_t unit = phase->fraction ? 2 * axes[axis].factor : 1;

		index /= axes[axis].phase_count;
		taps[axis][0] = unit - phase->fraction;
		taps[axis][1] = phase->fraction;
		total *= unit;
		op.window[axis].size = phase->fraction ? 2 : 1;
		ifm->offset += phase->in * ifm->stride[axis];
		ifm->size[axis] = phase->count + op.window[axis].size - 1;
		ofm->offset += phase->out * ofm->stride[axis];
		ofm->size[axis] = phase->count;
		ofm->stride[axis] *= axes[axis].factor;
	}
	if (total > 1) {
		op.code = ETHOSU_OP_DEPTHWISE;
		op.mode = 0;
		op.only_moves = false;
		op.scaled = false;
		op.scale = lower_average_scale(total);
		for (int i = 0; i < 4; i++)
			op.filter.taps[i / 2][i % 2] =
				(int16_t)(taps[U65_Y][i / 2] * taps[U65_X][i % 2]);
	}
	return add_images(l, &op);
}

enum nna_status lower_resize(struct lowering *l)
{
	const struct nna_resize_params *resize = &l->layer->params.resize;
	struct u65_op op = lower_move(l, l->layer->inputs[0]);
	enum nna_status status = need_same_encoding(l) ?: set_images(l, &op);
	struct resize_axis axes[U65_C];

	if (!status)
		status = check_sampling(resize);
	for (int axis = 0; !status && axis < U65_C; axis++) {
		int d = spatial_dim(l, axis);
		float stated = d < 0 ? 0 : resize->scale[d];

		status = find_phases(resize, op.map[U65_IFM].size[axis], op.map[U65_OFM].size[axis],
				     stated, &axes[axis]);
		if (!status && resize->kind == NNA_RESIZE_LINEAR &&
		    (stated || l->in->type != NNA_I8))
			status = lower_inexact(l, "this interpolation");
	}
	for (int32_t i = 0; !status && i < axes[U65_Y].phase_count * axes[U65_X].phase_count; i++)
		status = add_phase(l, op, axes, i);
	return status;
}
