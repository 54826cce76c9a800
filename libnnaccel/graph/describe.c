// SPDX-License-Identifier: MIT
/* Layers as reports show them: a name, the parameters and the work. */
#include <stdarg.h>
#include <stdio.h>

#include "graph/ops.h"

static const char *const unary_names[NNA_UNARY_COUNT] = {
	[NNA_UNARY_CLAMP] = "clamp",
	[NNA_UNARY_LEAKY_RELU] = "leaky_relu",
	[NNA_UNARY_ELU] = "elu",
	[NNA_UNARY_HARD_SIGMOID] = "hard_sigmoid",
	[NNA_UNARY_HARD_SWISH] = "hard_swish",
	[NNA_UNARY_SIGMOID] = "sigmoid",
	[NNA_UNARY_SWISH] = "swish",
	[NNA_UNARY_TANH] = "tanh",
	[NNA_UNARY_GELU] = "gelu",
	[NNA_UNARY_GELU_TANH] = "gelu_tanh",
	[NNA_UNARY_SOFTPLUS] = "softplus",
	[NNA_UNARY_ABS] = "abs",
	[NNA_UNARY_NEG] = "neg",
	[NNA_UNARY_SIGN] = "sign",
	[NNA_UNARY_SQUARE] = "square",
	[NNA_UNARY_SQRT] = "sqrt",
	[NNA_UNARY_RSQRT] = "rsqrt",
	[NNA_UNARY_RECIPROCAL] = "reciprocal",
	[NNA_UNARY_EXP] = "exp",
	[NNA_UNARY_LOG] = "log",
	[NNA_UNARY_ERF] = "erf",
	[NNA_UNARY_SIN] = "sin",
	[NNA_UNARY_COS] = "cos",
	[NNA_UNARY_FLOOR] = "floor",
	[NNA_UNARY_CEIL] = "ceil",
	[NNA_UNARY_ROUND] = "round",
	[NNA_UNARY_NOT] = "not",
};

static const char *const binary_names[NNA_BINARY_COUNT] = {
	[NNA_BINARY_ADD] = "add",
	[NNA_BINARY_SUB] = "sub",
	[NNA_BINARY_MUL] = "mul",
	[NNA_BINARY_DIV] = "div",
	[NNA_BINARY_MIN] = "min",
	[NNA_BINARY_MAX] = "max",
	[NNA_BINARY_SQUARED_DIFF] = "squared_diff",
	[NNA_BINARY_PRELU] = "prelu",
	[NNA_BINARY_POW] = "pow",
	[NNA_BINARY_FLOOR_DIV] = "floor_div",
	[NNA_BINARY_FLOOR_MOD] = "floor_mod",
	[NNA_BINARY_TRUNC_MOD] = "trunc_mod",
	[NNA_BINARY_ATAN2] = "atan2",
	[NNA_BINARY_AND] = "and",
	[NNA_BINARY_OR] = "or",
	[NNA_BINARY_XOR] = "xor",
	[NNA_BINARY_SHIFT_LEFT] = "shift_left",
	[NNA_BINARY_SHIFT_RIGHT] = "shift_right",
	[NNA_BINARY_EQUAL] = "equal",
	[NNA_BINARY_NOT_EQUAL] = "not_equal",
	[NNA_BINARY_LESS] = "less",
	[NNA_BINARY_LESS_EQUAL] = "less_equal",
};

/* Each in its enum's order. */
static const char *const pool_names[] = { "max_pool", "average_pool", "l2_pool" };
static const char *const resize_names[] = { "resize_nearest", "resize_linear" };
static const char *const reduce_names[] = { "reduce_sum", "reduce_mean", "reduce_product",
					    "reduce_min", "reduce_max" };
static const char *const norm_names[] = { "standard_norm", "rms_norm", "l2_norm" };
static const char *const gather_names[] = { "gather", "gather_elements", "gather_nd" };
static const char *const pad_modes[] = { "constant", "reflect", "symmetric", "edge", "wrap" };
static const char *const scatter_modes[] = { "set", "add", "mul", "min", "max" };
static const char *const coordinate_modes[] = { "asymmetric",		"half_pixel",
						"align_corners",	"pytorch_half_pixel",
						"half_pixel_symmetric", "pixel_centre" };

static const char *convert_name(const struct nna_tensor_desc *x, const struct nna_tensor_desc *y)
{
	if (x->quant.count)
		return y->quant.count ? "requantize" : "dequantize";
	return y->quant.count ? "quantize" : "convert";
}

const char *nna_layer_kind(const struct nna_network *network, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = &nna_layer_input(network, layer, 0)->desc;
	const struct nna_params *p = &layer->params;

	switch (layer->op) {
	case NNA_OP_CONV:
		if (p->conv.groups > 1 && p->conv.groups == x->shape[x->rank - 1])
			return "depthwise_conv";
		break;
	case NNA_OP_POOL:
		return pool_names[p->pool.kind];
	case NNA_OP_RESIZE:
		return resize_names[p->resize.kind];
	case NNA_OP_UNARY:
		return unary_names[p->unary.kind];
	case NNA_OP_BINARY:
		return binary_names[p->binary.kind];
	case NNA_OP_CONVERT:
		return convert_name(x, &nna_layer_output(network, layer, 0)->desc);
	case NNA_OP_REDUCE:
		return reduce_names[p->reduce.kind];
	case NNA_OP_ARG:
		return p->arg.smallest ? "arg_min" : "arg_max";
	case NNA_OP_SOFTMAX:
		return p->softmax.log ? "log_softmax" : "softmax";
	case NNA_OP_NORM:
		return norm_names[p->norm.kind];
	case NNA_OP_GATHER:
		return gather_names[p->gather.kind];
	case NNA_OP_SCATTER:
		return p->scatter.kind == NNA_INDEX_ND ? "scatter_nd" : "scatter_elements";
	default:
		break;
	}
	return nna_op_name(layer->op);
}

static uint64_t input_elements(const struct nna_network *network, const struct nna_layer *layer,
			       uint32_t first, uint32_t count)
{
	uint64_t total = 0;

	for (uint32_t i = first; i < first + count; i++) {
		const struct nna_value *value = nna_layer_input(network, layer, i);

		total += value ? nna_desc_elements(&value->desc) : 0;
	}
	return total;
}

uint64_t nna_layer_macs(const struct nna_network *network, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = &nna_layer_input(network, layer, 0)->desc;
	const struct nna_tensor_desc *y = &nna_layer_output(network, layer, 0)->desc;
	uint64_t weights;

	switch (layer->op) {
	case NNA_OP_CONV:
	case NNA_OP_FULLY_CONNECTED:
		return nna_desc_elements(y) / y->shape[y->rank - 1] *
		       input_elements(network, layer, 1, 1);
	case NNA_OP_MATMUL:
		return (uint64_t)nna_desc_elements(y) *
		       x->shape[x->rank - (layer->params.matmul.transpose_a ? 2 : 1)];
	case NNA_OP_TRANSPOSED_CONV:
		weights = input_elements(network, layer, 1, 1);
		break;
	case NNA_OP_LSTM:
		weights = input_elements(network, layer, NNA_LSTM_W, 2 * NNA_GATE_COUNT) +
			  input_elements(network, layer, NNA_LSTM_PROJECTION, 1);
		break;
	case NNA_OP_GRU:
		weights = input_elements(network, layer, NNA_GRU_W, 2);
		break;
	default:
		return 0;
	}
	return nna_desc_elements(x) / x->shape[x->rank - 1] * weights;
}

struct text {
	char *data;
	size_t size, length;
};

static __attribute__((format(printf, 2, 3))) void put(struct text *t, const char *format, ...)
{
	va_list args;

	if (t->length >= t->size)
		return;
	va_start(args, format);
	t->length += vsnprintf(t->data + t->length, t->size - t->length, format, args);
	va_end(args);
}

#define put_field(t, format, ...) put(t, "%s" format, (t)->length ? " " : "", __VA_ARGS__)

/* Nothing if all @values are @usual. */
static void put_list(struct text *t, const char *name, const int32_t *values, int32_t count,
		     int64_t usual)
{
	int32_t plain = 0;

	while (plain < count && values[plain] == usual)
		plain++;
	if (plain == count)
		return;
	put_field(t, "%s=%d", name, values[0]);
	for (int32_t i = 1; i < count; i++)
		put(t, "x%d", values[i]);
}

#define ALWAYS INT64_MIN

static void put_axes(struct text *t, uint32_t axes)
{
	put_field(t, "%s", "axes=");
	for (; axes; axes &= axes - 1)
		put(t, "%d%s", __builtin_ctz(axes), axes & (axes - 1) ? "," : "");
}

static void put_window(struct text *t, const struct nna_window *w, const int32_t *size,
		       int32_t spatial)
{
	put_list(t, "kernel", size, spatial, ALWAYS);
	put_list(t, "stride", w->stride, spatial, 1);
	put_list(t, "dilation", w->dilation, spatial, 1);
	put_list(t, "before", w->before, spatial, 0);
	put_list(t, "after", w->after, spatial, 0);
}

static void put_params(struct text *t, const struct nna_network *network,
		       const struct nna_layer *layer)
{
	const struct nna_params *p = &layer->params;
	int32_t rank = nna_layer_input(network, layer, 0)->desc.rank;

	switch (layer->op) {
	case NNA_OP_CONV:
	case NNA_OP_TRANSPOSED_CONV:
		put_window(t, &p->conv.window, nna_layer_input(network, layer, 1)->desc.shape + 1,
			   rank - 2);
		put_list(t, "groups", &p->conv.groups, 1, 1);
		break;
	case NNA_OP_MATMUL:
		if (p->matmul.transpose_a || p->matmul.transpose_b)
			put_field(t, "transpose=%s%s", p->matmul.transpose_a ? "a" : "",
				  p->matmul.transpose_b ? "b" : "");
		break;
	case NNA_OP_POOL:
		put_window(t, &p->pool.window, p->pool.size, rank - 2);
		break;
	case NNA_OP_RESIZE:
		put_field(t, "coordinates=%s", coordinate_modes[p->resize.coordinates]);
		break;
	case NNA_OP_UNARY:
		if (p->unary.kind <= NNA_UNARY_HARD_SIGMOID)
			put_field(t, "alpha=%g beta=%g", p->unary.alpha, p->unary.beta);
		break;
	case NNA_OP_REDUCE:
		put_axes(t, p->reduce.axes);
		break;
	case NNA_OP_NORM:
		put_axes(t, p->norm.axes);
		break;
	case NNA_OP_ARG:
		put_field(t, "axis=%d", p->arg.axis);
		break;
	case NNA_OP_TOP_K:
		put_field(t, "axis=%d k=%d", p->top_k.axis, p->top_k.k);
		break;
	case NNA_OP_CUMSUM:
		put_field(t, "axis=%d", p->cumsum.axis);
		break;
	case NNA_OP_SOFTMAX:
		put_field(t, "axis=%d beta=%g", p->softmax.axis, p->softmax.beta);
		break;
	case NNA_OP_COPY:
		put_list(t, "stride", p->copy.stride, p->copy.rank, ALWAYS);
		put_list(t, "offset", &p->copy.offset, 1, 0);
		break;
	case NNA_OP_CONCAT:
		put_field(t, "axis=%d", p->concat.axis);
		break;
	case NNA_OP_PAD:
		put_field(t, "mode=%s", pad_modes[p->pad.kind]);
		put_list(t, "before", p->pad.before, rank, 0);
		put_list(t, "after", p->pad.after, rank, 0);
		break;
	case NNA_OP_GATHER:
		put_list(t, "axis", &p->gather.axis, 1, 0);
		put_list(t, "batch_dims", &p->gather.batch_dims, 1, 0);
		break;
	case NNA_OP_SCATTER:
		put_field(t, "mode=%s", scatter_modes[p->scatter.mode]);
		put_list(t, "axis", &p->scatter.axis, 1, 0);
		break;
	case NNA_OP_NMS:
		put_field(t, "score=%g iou=%g", p->nms.score_threshold, p->nms.iou_threshold);
		break;
	case NNA_OP_DETECTION:
		put_field(t, "classes=%d score=%g iou=%g", p->detection.classes,
			  p->detection.score_threshold, p->detection.iou_threshold);
		break;
	default:
		break;
	}
}

void nna_layer_describe(const struct nna_network *network, const struct nna_layer *layer,
			char *text, size_t size)
{
	const struct nna_clamp *clamp = &layer->params.clamp;
	struct text t = { text, size, 0 };

	if (size)
		text[0] = '\0';
	put_params(&t, network, layer);
	if (clamp->enabled)
		put_field(&t, "clamp=%g..%g", clamp->min, clamp->max);
}
