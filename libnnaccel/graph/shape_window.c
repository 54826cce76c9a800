// SPDX-License-Identifier: MIT
/* Shape rules of the operators that multiply by weights or slide a window over an image. */
#include "graph/shape.h"

#define MAX_STEP (1 << 24) /* of a stride, a dilation or padding */

static bool check_image(const struct nna_tensor_desc *x)
{
	return check_rank("the input", x, 3, 2 + NNA_MAX_SPATIAL);
}

static bool check_window(struct nna_window *w, int32_t spatial, int32_t least_padding)
{
	for (int32_t d = 0; d < NNA_MAX_SPATIAL; d++) {
		if (d >= spatial)
			w->stride[d] = w->dilation[d] = w->before[d] = w->after[d] = 0;
		w->stride[d] = w->stride[d] ?: 1;
		w->dilation[d] = w->dilation[d] ?: 1;
		if (!check_range("a stride", w->stride[d], 1, MAX_STEP) ||
		    !check_range("a dilation", w->dilation[d], 1, MAX_STEP) ||
		    !check_range("padding", w->before[d], least_padding, MAX_STEP) ||
		    !check_range("padding", w->after[d], least_padding, MAX_STEP))
			return false;
	}
	return true;
}

static int64_t dilated(const struct nna_window *w, int32_t d, int64_t size)
{
	return (size - 1) * w->dilation[d] + 1;
}

/* Add the number of places that a window of @size has along dimension @d. */
static bool add_window_dim(struct nna_tensor_desc *y, const struct nna_window *w, int32_t d,
			   int64_t in, int32_t size)
{
	int64_t padded = in + w->before[d] + w->after[d];

	return check_range("a padded dimension", padded, 1, INT32_MAX) &&
	       check_range("the window's extent", dilated(w, d, size), 1, padded) &&
	       add_dim(y, (padded - dilated(w, d, size)) / w->stride[d] + 1);
}

static bool check_product_types(const struct nna_tensor_desc *x, const struct nna_tensor_desc *w,
				int32_t channel_axis, const struct nna_tensor_desc *bias,
				const struct nna_tensor_desc *y)
{
	bool integer_sum;

	if (!check_class("the input", x, NUMERIC))
		return false;
	if (class_of(x) == INTEGER)
		return check_alike("the weights", w, x) && check_alike("the bias", bias, x) &&
		       check_alike("the output", y, x);

	if (!check_weights("the weights", w, channel_axis))
		return false;
	integer_sum = x->quant.count && w->quant.count;
	if (integer_sum && !need(nna_type_size(x->type) <= 2 && nna_type_size(w->type) <= 2,
				 "quantized factors have at most 16 bits"))
		return false;
	return ((integer_sum && bias && (bias->type == NNA_I32 || bias->type == NNA_I64)) ||
		check_weights("the bias", bias, 0)) &&
	       ((integer_sum && y->type == NNA_I32 && !y->quant.count) ||
		check_alike("the output", y, x));
}

/* What the convolutions and the fully connected layer have in common. */
static bool check_filter(struct infer *c, const struct nna_tensor_desc *y)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *w = input_desc(c, 1);
	const struct nna_tensor_desc *bias = input_desc(c, 2);
	struct nna_conv_params *p = &c->params->conv;
	int32_t channels = x->shape[x->rank - 1];

	p->groups = p->groups ?: 1;
	return need(nna_desc_elements(w), "the weights are empty") &&
	       check_range("the number of groups", p->groups, 1, INT32_MAX) &&
	       need((int64_t)p->groups * w->shape[w->rank - 1] == channels,
		    "the input has %d channels, but the weights take %d in each of %d groups",
		    channels, w->shape[w->rank - 1], p->groups) &&
	       need(w->shape[0] % p->groups == 0, "%d output channels do not make %d groups",
		    w->shape[0], p->groups) &&
	       check_dims("the bias", bias, w->shape[0]) && check_product_types(x, w, 0, bias, y) &&
	       check_dynamic(&p->dynamic, x, w);
}

static bool start_conv(struct infer *c, struct nna_tensor_desc *y, int32_t least_padding)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *w = input_desc(c, 1);

	return check_image(x) && check_rank("the weights", w, x->rank, x->rank) &&
	       check_filter(c, y) &&
	       check_window(&c->params->conv.window, x->rank - 2, least_padding) &&
	       add_dim(y, x->shape[0]);
}

bool shape_conv(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *w = input_desc(c, 1);
	struct nna_tensor_desc *y = start_output(c, 0, x);

	if (!start_conv(c, y, 0))
		return false;
	for (int32_t d = 0; d < x->rank - 2; d++)
		if (!add_window_dim(y, &c->params->conv.window, d, x->shape[1 + d],
				    w->shape[1 + d]))
			return false;
	return add_dim(y, w->shape[0]);
}

bool shape_transposed_conv(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *w = input_desc(c, 1);
	const struct nna_window *window = &c->params->conv.window;
	struct nna_tensor_desc *y = start_output(c, 0, x);

	if (!start_conv(c, y, -MAX_STEP))
		return false;
	for (int32_t d = 0; d < x->rank - 2; d++) {
		int64_t full = (int64_t)(x->shape[1 + d] - 1) * window->stride[d] +
			       dilated(window, d, w->shape[1 + d]);

		if (!need(x->shape[1 + d], "the image is empty") ||
		    !check_range("an uncut dimension", full, 1, INT32_MAX - 2 * MAX_STEP) ||
		    !add_dim(y, full - window->before[d] - window->after[d]))
			return false;
	}
	return add_dim(y, w->shape[0]);
}

bool shape_fully_connected(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0), *w = input_desc(c, 1);
	struct nna_tensor_desc *y = start_output(c, 0, x);

	return check_rank("the input", x, 1, NNA_MAX_RANK) && check_rank("the weights", w, 2, 2) &&
	       check_range("the number of groups", c->params->conv.groups, 0, 1) &&
	       check_filter(c, y) && check_window(&c->params->conv.window, 0, 0) &&
	       add_dims(y, x->shape, x->rank - 1) && add_dim(y, w->shape[0]);
}

bool shape_matmul(struct infer *c)
{
	const struct nna_tensor_desc *a = input_desc(c, 0), *b = input_desc(c, 1);
	struct nna_matmul_params *p = &c->params->matmul;
	struct nna_tensor_desc *y = start_output(c, 0, a);
	int32_t row_axis, column_axis, a_depth, b_depth;

	if (!check_rank("the first input", a, 2, NNA_MAX_RANK) ||
	    !check_rank("the second input", b, 2, NNA_MAX_RANK))
		return false;
	row_axis = a->rank - (p->transpose_a ? 1 : 2);
	column_axis = b->rank - (p->transpose_b ? 2 : 1);
	a_depth = a->shape[a->rank - (p->transpose_a ? 2 : 1)];
	b_depth = b->shape[b->rank - (p->transpose_b ? 1 : 2)];
	return need(a_depth == b_depth, "rows of %d do not multiply columns of %d", a_depth,
		    b_depth) &&
	       check_flag(&p->transpose_a) && check_flag(&p->transpose_b) &&
	       check_product_types(a, b, column_axis, NULL, y) &&
	       check_dynamic(&p->dynamic, a, b) && broadcast_dims(y, a->shape, a->rank - 2) &&
	       broadcast_dims(y, b->shape, b->rank - 2) && add_dim(y, a->shape[row_axis]) &&
	       add_dim(y, b->shape[column_axis]);
}

bool shape_pool(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_pool_params *p = &c->params->pool;
	struct nna_tensor_desc *y = start_output(c, 0, x), *index;
	int64_t taps = 1;

	if (!check_range("the kind of pooling", p->kind, 0, NNA_POOL_L2) || !check_image(x) ||
	    !check_class("the input", x, p->kind == NNA_POOL_MAX ? NUMERIC : REAL) ||
	    !check_alike("the output", y, x) || !check_window(&p->window, x->rank - 2, 0) ||
	    !check_flag(&p->count_padding) || !add_dim(y, x->shape[0]))
		return false;
	for (int32_t d = 0; d < NNA_MAX_SPATIAL; d++) {
		if (d >= x->rank - 2) {
			p->size[d] = 1;
			p->overhang[d] = 0;
			continue;
		}
		taps *= p->size[d];
		if (!check_range("the window's size", taps, 1, INT32_MAX) ||
		    !check_range("the overhang", p->overhang[d], 0, MAX_STEP) ||
		    !add_window_dim(y, &p->window, d, (int64_t)x->shape[1 + d] + p->overhang[d],
				    p->size[d]))
			return false;
	}
	index = start_plain_output(c, 1, NNA_I64);
	return add_dim(y, x->shape[x->rank - 1]) &&
	       need(p->kind == NNA_POOL_MAX || c->layer->output_count == 1,
		    "only max pooling gives indices") &&
	       check_index_output(index) && add_dims(index, y->shape, y->rank);
}

bool shape_resize(struct infer *c)
{
	const struct nna_tensor_desc *x = input_desc(c, 0);
	struct nna_resize_params *p = &c->params->resize;
	struct nna_tensor_desc *y = start_output(c, 0, x);

	if (!check_range("the kind of resizing", p->kind, 0, NNA_RESIZE_LINEAR) ||
	    !check_range("the coordinate mode", p->coordinates, 0, NNA_COORD_PIXEL_CENTRE) ||
	    !check_range("the rounding", p->rounding, 0, NNA_ROUND_HALF_DOWN) || !check_image(x) ||
	    !check_class("the input", x, p->kind == NNA_RESIZE_LINEAR ? NUMERIC : PER_TENSOR) ||
	    !check_alike("the output", y, x) || !add_dim(y, x->shape[0]))
		return false;
	for (int32_t d = x->rank - 2; d < NNA_MAX_SPATIAL; d++) {
		p->size[d] = 0;
		p->scale[d] = 0;
	}
	for (int32_t d = 0; d < x->rank - 2; d++)
		if (!need(x->shape[1 + d], "the image is empty") ||
		    (p->scale[d] && !check_float("a scale", p->scale[d], 1e-9f, 1e9f)) ||
		    !add_dim(y, p->size[d]))
			return false;
	return add_dim(y, x->shape[x->rank - 1]);
}
