// SPDX-License-Identifier: MIT
#include "lower.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

uint32_t lower_fail(struct lower *l, enum nna_status status, const char *format, ...)
{
	char text[512];
	va_list args;

	if (l->status)
		return NNA_NONE;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	l->status = nna_fail(status, "%s", text);
	return NNA_NONE;
}

struct nna_tensor_desc lower_desc(struct lower *l, uint32_t value)
{
	const struct nna_network *network = nna_graph_network(l->graph);

	if (value >= network->value_count)
		lower_fail(l, NNA_INVALID, "an input that it needs is absent");
	return l->status ? (struct nna_tensor_desc){ 0 } : network->values[value].desc;
}

int32_t lower_axis(struct lower *l, int64_t axis, int32_t rank)
{
	if (axis < -rank || axis >= rank)
		lower_fail(l, NNA_INVALID, "there is no axis %" PRId64 " at rank %d", axis, rank);
	return l->status ? 0 : (int32_t)(axis < 0 ? axis + rank : axis);
}

int32_t lower_narrow(struct lower *l, int64_t number)
{
	if (number < -INT32_MAX || number > INT32_MAX)
		lower_fail(l, NNA_INVALID, "a size of %" PRId64 " is past the limit", number);
	return l->status ? 0 : (int32_t)number;
}

static bool rank_fits(struct lower *l, int32_t rank)
{
	if (rank < 0 || rank > NNA_MAX_RANK)
		lower_fail(l, NNA_UNSUPPORTED, "rank %d is past the limit of %d", rank,
			   NNA_MAX_RANK);
	return !l->status;
}

uint32_t lower_layer(struct lower *l, const struct nna_layer_desc *layer, uint32_t *values)
{
	struct nna_layer_desc named = *layer;

	if (!named.name)
		named.name = l->name;
	if (!l->status) {
		l->status = nna_graph_add_layer(l->graph, &named, values);
		l->named = l->status != NNA_OK;
	}
	for (uint32_t i = 0; l->status && i < MAX(layer->output_count, 1u); i++)
		values[i] = NNA_NONE;
	return values[0];
}

uint32_t lower_inputs(struct lower *l, enum nna_op op, const struct nna_params *params,
		      const struct nna_tensor_desc *out, const uint32_t *inputs, uint32_t count)
{
	struct nna_layer_desc layer = {
		.op = op,
		.input_count = count,
		.inputs = inputs,
		.outputs = out,
	};
	uint32_t value = NNA_NONE;

	if (params)
		layer.params = *params;
	return lower_layer(l, &layer, &value);
}

uint32_t lower_unary(struct lower *l, enum nna_unary_kind kind, float alpha, float beta, uint32_t x,
		     const struct nna_tensor_desc *out)
{
	struct nna_params params = { 0 };

	params.unary = (struct nna_unary_params){ .kind = kind, .alpha = alpha, .beta = beta };
	return lower_op(l, NNA_OP_UNARY, &params, out, x);
}

uint32_t lower_binary(struct lower *l, enum nna_binary_kind kind, uint32_t a, uint32_t b,
		      const struct nna_tensor_desc *out)
{
	struct nna_params params = { 0 };

	params.binary.kind = kind;
	return lower_op(l, NNA_OP_BINARY, &params, out, a, b);
}

uint32_t lower_cast(struct lower *l, uint32_t x, enum nna_type type)
{
	struct nna_tensor_desc in = lower_desc(l, x), out = { .type = type };

	if (!l->status && nna_desc_same_encoding(&in, &out))
		return x;
	return lower_op(l, NNA_OP_CAST, NULL, &out, x);
}

uint32_t lower_convert(struct lower *l, uint32_t x, const struct nna_tensor_desc *out)
{
	struct nna_tensor_desc in = lower_desc(l, x);

	if (!l->status && nna_desc_same_encoding(&in, out))
		return x;
	return lower_op(l, NNA_OP_CONVERT, NULL, out, x);
}

uint32_t lower_concat(struct lower *l, const uint32_t *inputs, uint32_t count, int32_t axis,
		      const struct nna_tensor_desc *out)
{
	struct nna_params params = { 0 };

	params.concat.axis = axis;
	return lower_inputs(l, NNA_OP_CONCAT, &params, out, inputs, count);
}

uint32_t lower_constant(struct lower *l, const struct nna_tensor_desc *desc, const void *data)
{
	uint32_t value = NNA_NONE;

	if (!l->status)
		l->status = nna_desc_check(desc);
	if (!l->status)
		l->status = nna_graph_add_constant(l->graph, l->name, desc, data,
						   nna_desc_bytes(desc), NNA_COPY, &value);
	return l->status ? NNA_NONE : value;
}

uint32_t lower_float(struct lower *l, float number)
{
	return lower_constant(l, &(struct nna_tensor_desc){ .type = NNA_F32 }, &number);
}

uint32_t lower_scalar(struct lower *l, double number, const struct nna_tensor_desc *like)
{
	int64_t whole;

	if (like->quant.count)
		return lower_convert(l, lower_float(l, (float)number), like);
	if (like->type != NNA_I32 && like->type != NNA_I64)
		return lower_cast(l, lower_float(l, (float)number), like->type);
	if (!(fabs(number) < 0x1p63))
		return lower_fail(l, NNA_INVALID, "%g is not an integer in range", number);
	whole = (int64_t)number;
	return lower_int_list(l, like->type, &whole, -1);
}

uint32_t lower_int_list(struct lower *l, enum nna_type type, const int64_t *numbers, int32_t count)
{
	struct nna_tensor_desc desc = { .type = NNA_I64, .rank = count >= 0 };

	desc.shape[0] = MAX(count, 0);
	return lower_cast(l, lower_constant(l, &desc, numbers), type);
}

const void *lower_data(struct lower *l, uint32_t value, const char *what)
{
	const void *data = NULL;

	if (value == NNA_NONE)
		lower_fail(l, NNA_INVALID, "its %s is absent", what);
	if (!l->status && !nna_graph_is_constant(l->graph, value))
		lower_fail(l, NNA_UNSUPPORTED, "its %s is not a constant", what);
	if (!l->status)
		l->status = nna_graph_evaluate(l->graph, value, &data);
	return l->status ? NULL : data;
}

static int64_t integer_at(const void *data, enum nna_type type, size_t i)
{
	switch (type) {
	case NNA_I64:
		return ((const int64_t *)data)[i];
	case NNA_I32:
		return ((const int32_t *)data)[i];
	case NNA_I16:
		return ((const int16_t *)data)[i];
	case NNA_I8:
		return ((const int8_t *)data)[i];
	default:
		return ((const uint8_t *)data)[i];
	}
}

static bool is_float(enum nna_type type)
{
	return type == NNA_F32 || type == NNA_F16 || type == NNA_BF16;
}

int32_t lower_read_ints(struct lower *l, uint32_t value, const char *what, int64_t *numbers,
			int32_t capacity)
{
	struct nna_tensor_desc desc = lower_desc(l, value);
	size_t count = nna_desc_elements(&desc);
	const void *data;

	if (is_float(desc.type))
		lower_fail(l, NNA_INVALID, "its %s is %s, not integers", what,
			   nna_type_name(desc.type));
	if (count > (size_t)capacity)
		lower_fail(l, NNA_INVALID, "its %s has %zu elements, more than %d", what, count,
			   capacity);
	data = lower_data(l, value, what);
	if (!data)
		return 0;
	for (size_t i = 0; i < count; i++)
		numbers[i] = integer_at(data, desc.type, i);
	return (int32_t)count;
}

int64_t lower_read_int(struct lower *l, uint32_t value, const char *what)
{
	int64_t number = 0;

	if (!lower_read_ints(l, value, what, &number, 1))
		lower_fail(l, NNA_INVALID, "its %s is empty", what);
	return number;
}

double lower_read_number(struct lower *l, uint32_t value, const char *what)
{
	struct nna_tensor_desc desc = lower_desc(l, value);
	const float *data;

	if (!is_float(desc.type))
		return (double)lower_read_int(l, value, what);
	if (nna_desc_elements(&desc) != 1)
		lower_fail(l, NNA_INVALID, "its %s is not one number", what);
	data = lower_data(l, lower_cast(l, value, NNA_F32), what);
	return data ? *data : 0;
}

/* The dimension of @shape that steps through the channels of @in as its quantized axis does. */
static int32_t reshaped_axis(struct lower *l, const struct nna_tensor_desc *in, int32_t rank,
			     const int32_t *shape)
{
	uint64_t inner = 1, seen = 1;

	for (int32_t d = in->quant.axis + 1; d < in->rank; d++)
		inner *= (uint64_t)in->shape[d];
	for (int32_t d = rank - 1; d >= 0; seen *= (uint64_t)shape[d--])
		if (seen == inner && (uint32_t)shape[d] == in->quant.count)
			return d;
	lower_fail(l, NNA_UNSUPPORTED, "it reshapes the axis of a per-channel quantization");
	return 0;
}

uint32_t lower_reshape(struct lower *l, uint32_t x, int32_t rank, const int32_t *shape)
{
	struct nna_tensor_desc in = lower_desc(l, x), out = in;
	uint64_t elements = nna_desc_elements(&in), known = 1;
	struct nna_params params = { 0 };
	int32_t free_axis = -1;

	if (!rank_fits(l, rank))
		return NNA_NONE;
	out.rank = rank;
	for (int32_t d = 0; d < rank; d++) {
		out.shape[d] = shape[d];
		if (shape[d] == -1 && free_axis < 0)
			free_axis = d;
		else if (shape[d] < 0)
			return lower_fail(l, NNA_INVALID, "a new dimension is %d", shape[d]);
		else
			known = MIN(known * (uint64_t)shape[d], (uint64_t)UINT32_MAX);
	}
	if (free_axis >= 0)
		out.shape[free_axis] = known ? (int32_t)(elements / known) : 0;
	if (nna_desc_same_shape(&in, &out))
		return x;
	if (in.quant.count > 1)
		out.quant.axis = reshaped_axis(l, &in, rank, out.shape);
	params.reshape.rank = rank;
	memcpy(params.reshape.shape, out.shape, (size_t)rank * sizeof(*shape));
	return lower_op(l, NNA_OP_RESHAPE, &params, &out, x);
}

uint32_t lower_reshape64(struct lower *l, uint32_t x, int32_t rank, const int64_t *shape)
{
	int32_t narrow[NNA_MAX_RANK];

	if (!rank_fits(l, rank))
		return NNA_NONE;
	for (int32_t d = 0; d < rank; d++)
		narrow[d] = lower_narrow(l, shape[d]);
	return lower_reshape(l, x, rank, narrow);
}

uint32_t lower_unsqueeze(struct lower *l, uint32_t x, uint32_t axes)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	int32_t rank = in.rank + __builtin_popcount(axes), shape[NNA_MAX_RANK];

	if (!rank_fits(l, rank))
		return NNA_NONE;
	if (axes >> rank)
		return lower_fail(l, NNA_INVALID, "a new axis is past rank %d", rank);
	for (int32_t d = 0, from = 0; d < rank; d++)
		shape[d] = axes >> d & 1 ? 1 : in.shape[from++];
	return lower_reshape(l, x, rank, shape);
}

uint32_t lower_squeeze(struct lower *l, uint32_t x, uint32_t axes)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	int32_t rank = 0, shape[NNA_MAX_RANK];

	for (int32_t d = 0; d < in.rank; d++) {
		if (!(axes >> d & 1))
			shape[rank++] = in.shape[d];
		else if (in.shape[d] != 1)
			return lower_fail(l, NNA_INVALID, "it drops axis %d of size %d", d,
					  in.shape[d]);
	}
	return lower_reshape(l, x, rank, shape);
}

struct nna_copy_params lower_view(struct lower *l, uint32_t x)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	struct nna_copy_params view = { .rank = in.rank };
	int32_t stride = nna_desc_elements(&in) ? 1 : 0;

	for (int32_t d = in.rank - 1; d >= 0; d--) {
		view.shape[d] = in.shape[d];
		view.stride[d] = stride;
		stride *= in.shape[d];
	}
	return view;
}

void lower_view_slice(struct lower *l, struct nna_copy_params *view, int32_t axis, int64_t start,
		      int64_t count, int64_t step)
{
	int64_t size = view->shape[axis];

	if (count == 0)
		start = 0;
	if (count <= 1)
		step = 1;
	if (count < 0 || count > size ||
	    (count && (start < 0 || start >= size || step < -size || step > size ||
		       start + (count - 1) * step < 0 || start + (count - 1) * step >= size)))
		lower_fail(l, NNA_INVALID,
			   "%" PRId64 " elements from %" PRId64
			   " do not fit axis %d of size %" PRId64,
			   count, start, axis, size);
	if (l->status)
		return;
	view->offset = lower_narrow(l, view->offset + start * view->stride[axis]);
	view->stride[axis] = lower_narrow(l, step * view->stride[axis]);
	view->shape[axis] = (int32_t)count;
}

static bool moves_nothing(const struct nna_tensor_desc *in, const struct nna_copy_params *view)
{
	int64_t elements = (int64_t)nna_desc_elements(in), stride = 1;

	for (int32_t d = view->rank - 1; d >= 0; stride *= view->shape[d--])
		if (view->shape[d] != 1 && view->stride[d] != stride)
			return false;
	return !view->offset && stride == elements;
}

/* The dimension of @view that runs over all of @x's quantized axis. */
static int32_t copied_axis(struct lower *l, uint32_t x, const struct nna_copy_params *view)
{
	struct nna_copy_params whole = lower_view(l, x);
	int32_t axis = lower_desc(l, x).quant.axis;

	for (int32_t d = 0; d < view->rank; d++)
		if (view->shape[d] == whole.shape[axis] && view->stride[d] == whole.stride[axis])
			return d;
	lower_fail(l, NNA_UNSUPPORTED, "it slices the axis of a per-channel quantization");
	return 0;
}

uint32_t lower_copy(struct lower *l, uint32_t x, const struct nna_copy_params *view)
{
	struct nna_tensor_desc out = lower_desc(l, x);
	struct nna_params params = { 0 };

	if (!rank_fits(l, view->rank))
		return NNA_NONE;
	if (moves_nothing(&out, view))
		return lower_reshape(l, x, view->rank, view->shape);
	if (out.quant.count > 1)
		out.quant.axis = copied_axis(l, x, view);
	params.copy = *view;
	return lower_op(l, NNA_OP_COPY, &params, &out, x);
}

uint32_t lower_transpose(struct lower *l, uint32_t x, const int32_t *perm)
{
	struct nna_copy_params in = lower_view(l, x), view = in;
	uint32_t seen = 0;

	for (int32_t d = 0; d < in.rank; d++) {
		int32_t from = lower_axis(l, perm[d], in.rank);

		if (seen >> from & 1)
			return lower_fail(l, NNA_INVALID, "its permutation repeats axis %d", from);
		seen |= 1u << from;
		view.shape[d] = in.shape[from];
		view.stride[d] = in.stride[from];
	}
	return lower_copy(l, x, &view);
}

uint32_t lower_slice(struct lower *l, uint32_t x, int32_t axis, int64_t start, int64_t count)
{
	struct nna_copy_params view = lower_view(l, x);

	lower_view_slice(l, &view, lower_axis(l, axis, view.rank), start, count, 1);
	return lower_copy(l, x, &view);
}

uint32_t lower_broadcast(struct lower *l, uint32_t x, int32_t rank, const int64_t *shape)
{
	struct nna_copy_params in = lower_view(l, x), view = { .rank = rank };

	if (!rank_fits(l, rank))
		return NNA_NONE;
	if (rank < in.rank)
		return lower_fail(l, NNA_INVALID, "rank %d does not broadcast to rank %d", in.rank,
				  rank);
	for (int32_t d = 0, from = in.rank - rank; d < rank; d++, from++) {
		view.shape[d] = lower_narrow(l, shape[d]);
		if (from < 0 || in.shape[from] == 1)
			continue;
		if (in.shape[from] != view.shape[d])
			return lower_fail(l, NNA_INVALID, "size %d does not broadcast to %d",
					  in.shape[from], view.shape[d]);
		view.stride[d] = in.stride[from];
	}
	return lower_copy(l, x, &view);
}

/* Each repeated axis takes a dimension of its own, so a high rank may need several copies. */
uint32_t lower_tile(struct lower *l, uint32_t x, const int64_t *repeats)
{
	struct nna_tensor_desc out = lower_desc(l, x);

	for (int32_t d = 0; d < out.rank && !l->status;) {
		struct nna_copy_params in = lower_view(l, x), view = { 0 };
		int32_t rest = 1;

		/* The axes that are done merge into one, and so do those left for later. */
		view.shape[0] = 1;
		for (int32_t i = 0; i < d; i++)
			view.shape[0] = lower_narrow(l, (int64_t)view.shape[0] * in.shape[i]);
		view.stride[0] = d ? in.stride[d - 1] : 0;
		for (view.rank = 1; d < out.rank && view.rank + 3 <= NNA_MAX_RANK; d++) {
			int32_t times = lower_narrow(l, repeats[d]);

			if (times < 0)
				return lower_fail(l, NNA_INVALID, "it repeats %d times", times);
			if (times != 1)
				view.shape[view.rank++] = times;
			view.shape[view.rank] = in.shape[d];
			view.stride[view.rank++] = in.stride[d];
			out.shape[d] = lower_narrow(l, (int64_t)in.shape[d] * times);
		}
		for (int32_t i = d; i < out.rank; i++)
			rest = lower_narrow(l, (int64_t)rest * in.shape[i]);
		view.shape[view.rank] = rest;
		view.stride[view.rank++] = 1;
		x = lower_reshape(l, lower_copy(l, x, &view), out.rank, out.shape);
	}
	return l->status ? NNA_NONE : x;
}

static bool is_blocked_image(struct lower *l, const struct nna_tensor_desc *in, int32_t block)
{
	if (in->rank != 4 || block < 1 || block > INT16_MAX)
		lower_fail(l, NNA_INVALID, "blocks of %d do not suit %s", block,
			   nna_desc_text(in).text);
	return !l->status;
}

uint32_t lower_space_to_depth(struct lower *l, uint32_t x, int32_t block)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	const int32_t *s = in.shape;

	if (!is_blocked_image(l, &in, block))
		return NNA_NONE;
	x = lower_reshape_to(l, x, s[0], s[1] / block, block, s[2] / block, block, s[3]);
	x = lower_transpose(l, x, (const int32_t[NNA_MAX_RANK]){ 0, 1, 3, 2, 4, 5 });
	return lower_reshape_to(l, x, s[0], s[1] / block, s[2] / block,
				(int64_t)s[3] * block * block);
}

uint32_t lower_depth_to_space(struct lower *l, uint32_t x, int32_t block, bool channels_first)
{
	struct nna_tensor_desc in = lower_desc(l, x);
	const int32_t *s = in.shape;
	int32_t channels;

	if (!is_blocked_image(l, &in, block))
		return NNA_NONE;
	channels = s[3] / block / block;
	if (channels_first) {
		x = lower_reshape_to(l, x, s[0], s[1], s[2], channels, block, block);
		x = lower_transpose(l, x, (const int32_t[NNA_MAX_RANK]){ 0, 1, 4, 2, 5, 3 });
	} else {
		x = lower_reshape_to(l, x, s[0], s[1], s[2], block, block, channels);
		x = lower_transpose(l, x, (const int32_t[NNA_MAX_RANK]){ 0, 1, 3, 2, 4, 5 });
	}
	return lower_reshape_to(l, x, s[0], (int64_t)s[1] * block, (int64_t)s[2] * block, channels);
}

void lower_same_padding(struct lower *l, struct nna_window *window, int32_t d, int32_t input,
			int32_t kernel, bool extra_before)
{
	int64_t stride = MAX(window->stride[d], 1), dilation = MAX(window->dilation[d], 1);
	int64_t reach =
		(howmany(input, stride) - 1) * stride + ((int64_t)kernel - 1) * dilation + 1;
	int32_t total = lower_narrow(l, MAX(reach - input, 0));

	window->before[d] = extra_before ? total - total / 2 : total / 2;
	window->after[d] = total - window->before[d];
}
