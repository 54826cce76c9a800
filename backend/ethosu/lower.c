// SPDX-License-Identifier: MIT
/* What all layers share on their way to operations, the hardware's limits included. */
#include <string.h>

#include "backend/ethosu/lower.h"
#include "backend/quant.h"

#define MAX_OPS_PER_LAYER 1024
#define MAX_FILTER_SPAN 64
/* Products of 255 * 255 that an accumulator of 32 bits can sum. */
#define MAX_PRODUCTS 32768
/* A dimension may split in two, and channels and missing axes may be added. */
#define MAX_WALK_RANK (2 * NNA_MAX_RANK + U65_AXES)

enum nna_status lower_check_tensor(const struct lowering *l, const struct nna_value *value)
{
	const struct nna_tensor_desc *desc = &value->desc;
	bool only_moved = l->layer->op == NNA_OP_RESHAPE || l->layer->op == NNA_OP_COPY;

	if (!quant_is_byte(desc) && !(only_moved && nna_type_size(desc->type) == 1))
		return refuse("tensor \"%s\" is %s, not quantized int8 or uint8", value->name,
			      nna_type_name(desc->type));
	if (desc->quant.count > 1)
		return refuse("tensor \"%s\" is quantized per channel", value->name);
	if (!nna_desc_elements(desc))
		return refuse("tensor \"%s\" is empty", value->name);
	return NNA_OK;
}

enum nna_status lower_inexact(const struct lowering *l, const char *what)
{
	return l->exact ? refuse("the NPU rounds %s differently", what) : NNA_OK;
}

struct u65_map lower_map(const struct lowering *l, uint32_t value)
{
	const struct nna_tensor_desc *desc = &l->net->values[value].desc;

	return (struct u65_map){
		.tensor = value,
		.is_signed = desc->type == NNA_I8,
		.zero = desc->quant.count ? desc->quant.zero_point[0] : 0,
	};
}

void lower_set_size(struct u65_map *map, int32_t height, int32_t width, int32_t depth)
{
	map->size[U65_Y] = height;
	map->size[U65_X] = width;
	map->size[U65_C] = depth;
	map->stride[U65_X] = depth;
	map->stride[U65_Y] = (int64_t)width * depth;
}

int32_t lower_divisor(int64_t n, int32_t limit)
{
	int32_t divisor = (int32_t)MIN(n, limit);

	while (n % divisor)
		divisor--;
	return divisor;
}

struct u65_scale lower_average_scale(int32_t count)
{
	uint32_t bits = count > 1 ? 32 - __builtin_clz(count - 1) : 0;

	/* Slightly more than 1 / count, so that exact halves round away from zero. */
	return (struct u65_scale){ (uint32_t)((((1ull << 31) + 1) << bits) / count), 31 + bits };
}

struct u65_op lower_blank(const struct lowering *l, enum ethosu_command code, uint32_t mode)
{
	return (struct u65_op){
		.code = code,
		.mode = mode,
		.layer = (uint32_t)(l->layer - l->net->layers),
		.map[U65_IFM2].tensor = NNA_NONE,
		.window = { { 1, 1, 1, 0 }, { 1, 1, 1, 0 } },
		.max = UINT8_MAX,
	};
}

struct u65_op lower_op(const struct lowering *l, enum ethosu_command code, uint32_t mode)
{
	struct quant_range range = quant_range(l->out, &l->layer->params.clamp);
	int32_t lowest = l->out->type == NNA_I8 ? INT8_MIN : 0;
	struct u65_op op = lower_blank(l, code, mode);

	op.map[U65_IFM] = lower_map(l, l->layer->inputs[0]);
	op.map[U65_OFM] = lower_map(l, l->layer->outputs[0]);
	op.min = range.min + lowest;
	op.max = range.max + lowest;
	return op;
}

void lower_drop_zero_points(struct u65_op *op)
{
	op->map[U65_IFM].zero = 0;
	op->map[U65_OFM].zero = 0;
}

struct u65_op lower_move(const struct lowering *l, uint32_t value)
{
	struct u65_op op = lower_op(l, ETHOSU_OP_POOL, ETHOSU_POOL_AVERAGE);

	op.map[U65_IFM] = lower_map(l, value);
	lower_drop_zero_points(&op);
	op.only_moves = true;
	op.scaled = true;
	op.scale = lower_average_scale(1);
	return op;
}

static enum nna_status check_window(const struct u65_op *op, enum u65_axis axis)
{
	const struct u65_window *window = &op->window[axis];
	int32_t span = u65_span(window);

	if (window->stride > ETHOSU_MAX_STRIDE)
		return refuse("its stride is %d, and the NPU's limit is %d", window->stride,
			      ETHOSU_MAX_STRIDE);
	if (u65_has_weights(op) && span > MAX_FILTER_SPAN)
		return refuse("its kernel spans %d pixels, and the NPU's limit is %d", span,
			      MAX_FILTER_SPAN);
	if (window->before < 0 || window->before >= span ||
	    u65_reach(window, op->map[U65_OFM].size[axis]) - span >= op->map[U65_IFM].size[axis])
		return refuse("some of its windows hold nothing but padding");
	return NNA_OK;
}

static enum nna_status check_op(const struct u65_op *op)
{
	int64_t products = (int64_t)op->window[U65_Y].size * op->window[U65_X].size *
			   op->map[U65_IFM].size[U65_C];
	enum nna_status status;

	for (int axis = 0; axis < U65_AXES; axis++) {
		int32_t size = MAX(op->map[U65_IFM].size[axis], op->map[U65_OFM].size[axis]);

		if (size > U65_MAX_SIZE)
			return refuse("it has a dimension of %d, and the NPU's limit is %d", size,
				      U65_MAX_SIZE);
	}
	if (op->code == ETHOSU_OP_CONV && products > MAX_PRODUCTS)
		return refuse("a sum of %lld products could overflow the NPU's accumulators",
			      (long long)products);
	status = check_window(op, U65_Y);
	return status ? status : check_window(op, U65_X);
}

enum nna_status lower_add(struct lowering *l, const struct u65_op *op, int32_t images,
			  const int64_t *steps)
{
	struct u65_op next = *op;
	enum nna_status status;

	/* With one output along an axis, any stride is as good as 1. */
	for (int axis = 0; axis < U65_C; axis++)
		if (next.map[U65_OFM].size[axis] == 1)
			next.window[axis].stride = 1;
	status = check_op(&next);
	if (status)
		return status;

	while (images--) {
		if (++l->op_count > MAX_OPS_PER_LAYER)
			return refuse("it would take more than %d operations of the NPU",
				      MAX_OPS_PER_LAYER);
		u65_append(l->ops, &next, sizeof(next));
		for (int i = 0; i < U65_OPERANDS; i++)
			next.map[i].offset += steps[i];
	}
	return l->ops->failed ? nna_no_memory() : NNA_OK;
}

void lower_output_dims(const struct lowering *l, struct walk_dim *dims)
{
	int64_t stride = 1;

	for (int d = l->out->rank - 1; d >= 0; d--) {
		dims[d] = (struct walk_dim){ l->out->shape[d], { stride, 0, stride } };
		stride *= l->out->shape[d];
	}
}

struct walk {
	struct walk_dim dims[MAX_WALK_RANK];
	int rank;
};

static struct walk_dim take_dim(struct walk *walk, int d)
{
	struct walk_dim dim = walk->dims[d];

	memmove(&walk->dims[d], &walk->dims[d + 1], (--walk->rank - d) * sizeof(dim));
	return dim;
}

static bool can_merge(const struct walk_dim *outer, const struct walk_dim *inner)
{
	for (int i = 0; i < U65_OPERANDS; i++)
		if (outer->stride[i] != inner->stride[i] * inner->size)
			return false;
	return (int64_t)outer->size * inner->size <= U65_MAX_SIZE;
}

/* Dimensions stay as they are where they can, so that neighbouring operations agree on them. */
static void lose_dim(struct walk *box, struct walk *loops)
{
	int smallest = 0;

	for (int d = 0; d < box->rank - 1; d++)
		if (box->dims[d].size < box->dims[smallest].size)
			smallest = d;
	for (int d = 0; box->dims[smallest].size > 1 && d < box->rank - 1; d++) {
		if (can_merge(&box->dims[d], &box->dims[d + 1])) {
			box->dims[d + 1].size *= box->dims[d].size;
			take_dim(box, d);
			return;
		}
	}
	loops->dims[loops->rank++] = take_dim(box, smallest);
}

static void add_dim(struct walk *box, struct walk_dim dim)
{
	/* Its strides mean nothing, and must not pass for a neighbour's. */
	if (dim.size == 1)
		dim = (struct walk_dim){ .size = 1 };
	if (dim.size > U65_MAX_SIZE) {
		struct walk_dim *outer = &box->dims[box->rank++];
		int32_t inner = lower_divisor(dim.size, U65_MAX_SIZE);

		outer->size = dim.size / inner;
		for (int i = 0; i < U65_OPERANDS; i++)
			outer->stride[i] = dim.stride[i] * inner;
		dim.size = inner;
	}
	box->dims[box->rank++] = dim;
}

static bool can_be_channels(const struct walk_dim *dim)
{
	for (int i = 0; i < U65_OPERANDS; i++)
		if (dim->size > 1 && dim->stride[i] > 1)
			return false;
	return true;
}

static void shape_map(struct u65_map *map, const struct walk *box, enum u65_operand operand)
{
	int64_t packed = 1;

	for (int axis = U65_C; axis >= 0; axis--) {
		int d = box->rank - U65_AXES + axis;
		int64_t stride = d < 0 ? 0 : box->dims[d].stride[operand];

		map->size[axis] = stride ? box->dims[d].size : 1;
		if (map->size[axis] == 1)
			stride = packed;
		if (axis != U65_C)
			map->stride[axis] = stride;
		packed = stride * map->size[axis];
	}
}

static enum nna_status add_loops(struct lowering *l, const struct u65_op *op,
				 const struct walk_dim *dims, int rank)
{
	enum nna_status status = NNA_OK;
	struct u65_op next = *op;

	if (rank == 1)
		return lower_add(l, op, dims->size, dims->stride);
	for (int32_t at = 0; !status && at < dims->size; at++) {
		status = add_loops(l, &next, dims + 1, rank - 1);
		for (int i = 0; i < U65_OPERANDS; i++)
			next.map[i].offset += dims->stride[i];
	}
	return status;
}

enum nna_status lower_walk(struct lowering *l, struct u65_op *op, const struct walk_dim *dims,
			   int rank)
{
	static const struct walk_dim unit = { .size = 1 };
	struct walk box = { 0 }, loops = { { unit }, 1 };

	for (int d = 0; d < rank; d++) {
		/* The NPU only steps forward through its first operand. */
		if (dims[d].size > 1 && dims[d].stride[U65_IFM] <= 0)
			loops.dims[loops.rank++] = dims[d];
		else
			add_dim(&box, dims[d]);
	}
	if (box.rank && !can_be_channels(&box.dims[box.rank - 1]))
		add_dim(&box, unit);
	while (box.rank > U65_AXES)
		lose_dim(&box, &loops);
	for (int i = 0; i < U65_OPERANDS; i++)
		shape_map(&op->map[i], &box, i);
	return add_loops(l, op, loops.dims, loops.rank);
}

enum nna_status u65_lower(const struct nna_network *net, const struct nna_layer *layer,
			  uint32_t flags, struct u65_bytes *ops)
{
	static enum nna_status (*const rules[NNA_OP_COUNT])(struct lowering *) = {
		[NNA_OP_CONV] = lower_conv,	[NNA_OP_FULLY_CONNECTED] = lower_fully_connected,
		[NNA_OP_POOL] = lower_pool,	[NNA_OP_RESIZE] = lower_resize,
		[NNA_OP_UNARY] = lower_table,	[NNA_OP_BINARY] = lower_binary,
		[NNA_OP_CONVERT] = lower_table, [NNA_OP_REDUCE] = lower_reduce,
		[NNA_OP_RESHAPE] = lower_copy,	[NNA_OP_COPY] = lower_copy,
		[NNA_OP_CONCAT] = lower_concat, [NNA_OP_PAD] = lower_pad,
	};
	struct lowering l = { .net = net, .layer = layer, .exact = flags & NNA_EXACT, .ops = ops };
	const struct nna_value *in = nna_layer_input(net, layer, 0);
	const struct nna_value *out = nna_layer_output(net, layer, 0);
	enum nna_status status;

	if (layer->op == NNA_OP_PRECOMPILED)
		return lower_precompiled(&l);
	if (!rules[layer->op])
		return refuse("the NPU has no %s", nna_layer_kind(net, layer));
	if (layer->output_count > 1)
		return refuse("the NPU gives only the first of its outputs");
	status = lower_check_tensor(&l, in);
	if (!status)
		status = lower_check_tensor(&l, out);
	l.in = &in->desc;
	l.out = &out->desc;
	return status ? status : rules[layer->op](&l);
}
