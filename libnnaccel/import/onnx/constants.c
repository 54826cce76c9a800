// SPDX-License-Identifier: MIT
/* Operators whose result follows from attributes and shapes. */
#include <math.h>
#include <string.h>

#include "operators.h"

struct onnx_tensor *onnx_scalar(struct onnx *o, double number, const struct onnx_tensor *like)
{
	struct nna_tensor_desc encoding = { .type = like->type };

	return onnx_wrap(o, lower_scalar(o->l, number, &encoding), ONNX_AS_IS);
}

struct onnx_tensor *onnx_iota(struct onnx *o, int64_t count)
{
	struct nna_tensor_desc desc = { NNA_I64, 1, { lower_narrow(o->l, count) }, { 0 } };
	int64_t *data = onnx_alloc_constant(o, &desc);

	for (int64_t i = 0; data && i < count; i++)
		data[i] = i;
	return onnx_wrap_data(o, &desc, data);
}

struct onnx_tensor *onnx_diagonals(struct onnx *o, int64_t rows, int64_t columns)
{
	struct onnx_tensor *row = onnx_along(o, onnx_iota(o, rows), 0, 2);

	return onnx_binary(o, NNA_BINARY_SUB, onnx_iota(o, columns), row);
}

static struct onnx_tensor *int_list(struct onnx *o, const int64_t *numbers, int32_t count)
{
	return onnx_wrap(o, lower_int_list(o->l, NNA_I64, numbers, count), ONNX_AS_IS);
}

static struct onnx_tensor *constant_ints(struct onnx *o, struct onnx_bytes list)
{
	int64_t *numbers = onnx_new(o, int64_t, list.size);

	if (!numbers)
		return NULL;
	return int_list(o, numbers, onnx_list_ints(o, list, "values", numbers, (int32_t)list.size));
}

static struct onnx_tensor *constant_floats(struct onnx *o, struct onnx_bytes list)
{
	int32_t count = lower_narrow(o->l, (int64_t)(list.size / sizeof(float)));
	struct nna_tensor_desc desc = { NNA_F32, 1, { count }, { 0 } };
	float *data = onnx_alloc_constant(o, &desc);

	if (data)
		onnx_floats(o, "value_floats", data, count);
	return onnx_wrap_data(o, &desc, data);
}

static struct onnx_tensor *constant(struct onnx *o)
{
	const struct onnx_attribute *value = o->node->attributes;

	if (!onnx_require(o, o->node->attribute_count == 1, "it needs exactly one value"))
		return NULL;
	if (!strcmp(value->name, "value"))
		return onnx_load_tensor(o, value->proto.t);
	if (!strcmp(value->name, "value_int"))
		return int_list(o, &value->proto.i, -1);
	if (!strcmp(value->name, "value_ints"))
		return constant_ints(o, value->proto.ints);
	if (!strcmp(value->name, "value_float"))
		return onnx_wrap(o, lower_float(o->l, value->proto.f), ONNX_AS_IS);
	if (!onnx_support(o, !strcmp(value->name, "value_floats"), "it has a %s", value->name))
		return NULL;
	return constant_floats(o, value->proto.floats);
}

static struct onnx_tensor *constant_of_shape(struct onnx *o)
{
	const struct onnx_attribute *given = onnx_attribute(o, "value");
	struct onnx_tensor *value = given ? onnx_load_tensor(o, given->proto.t) :
					    onnx_scalar(o, 0, o->nothing);
	int64_t shape[NNA_MAX_RANK];
	int32_t rank = onnx_int_operand(o, "shape", 0, shape, NNA_MAX_RANK);

	return onnx_standing_for(o, onnx_broadcast(o, onnx_reshape(o, value, 0, NULL), rank, shape),
				 value->foreign);
}

static int64_t shape_bound(int64_t bound, int32_t rank)
{
	return CLAMP(bound < 0 ? bound + rank : bound, 0, rank);
}

static struct onnx_tensor *shape(struct onnx *o)
{
	const struct nna_tensor_desc *x = &o->in[0]->desc;
	int64_t end = shape_bound(onnx_int(o, "end", x->rank), x->rank), sizes[NNA_MAX_RANK];
	int32_t count = 0;

	for (int64_t d = shape_bound(onnx_int(o, "start", 0), x->rank); d < end; d++)
		sizes[count++] = x->shape[d];
	return int_list(o, sizes, count);
}

static struct onnx_tensor *size(struct onnx *o)
{
	int64_t count = (int64_t)nna_desc_elements(&o->in[0]->desc);

	return int_list(o, &count, -1);
}

static struct onnx_tensor *range(struct onnx *o)
{
	double start = onnx_number(o, 0, "start", 0), limit = onnx_number(o, 1, "limit", 0);
	double count = ceil((limit - start) / onnx_number(o, 2, "step", 0));
	enum nna_type type = onnx_is_float(o->in[0]) ? NNA_F32 : NNA_I64;
	struct onnx_tensor *y;

	if (!onnx_require(o, isfinite(count) && count <= INT32_MAX,
			  "a range of %g elements is past the limit", count))
		return NULL;
	y = onnx_cast(o, onnx_iota(o, (int64_t)MAX(count, 0)), type);
	y = onnx_binary(o, NNA_BINARY_MUL, y, onnx_cast(o, o->in[2], type));
	y = onnx_binary(o, NNA_BINARY_ADD, y, onnx_cast(o, o->in[0], type));
	return onnx_cast(o, y, o->in[0]->type);
}

static struct onnx_tensor *eye_like(struct onnx *o)
{
	const struct onnx_tensor *x = o->in[0];
	int64_t code = onnx_int(o, "dtype", 0);
	struct onnx_tensor *y;

	if (!onnx_require(o, x->desc.rank == 2, "its input is not a matrix"))
		return NULL;
	y = onnx_diagonals(o, x->desc.shape[0], x->desc.shape[1]);
	y = onnx_with_scalar(o, NNA_BINARY_EQUAL, y, (double)onnx_int(o, "k", 0));
	return onnx_cast(o, y, code ? onnx_type(o, code) : x->type);
}

/* Its shape depends on its input, so that must be a constant: how old exporters write a range. */
static struct onnx_tensor *non_zero(struct onnx *o)
{
	const struct nna_tensor_desc *x = &o->in[0]->desc;
	const uint8_t *set =
		lower_data(o->l, onnx_value(o, onnx_cast(o, o->in[0], NNA_BOOL)), "input");
	struct nna_tensor_desc desc = { NNA_I64, 2, { 0, x->rank }, { 0 } };
	size_t elements = set ? nna_desc_elements(x) : 0;
	int64_t *data, *row;

	for (size_t i = 0; i < elements; i++)
		desc.shape[0] += set[i];
	data = onnx_alloc_constant(o, &desc);
	row = data;
	for (size_t i = 0; data && i < elements; row += set[i++] ? x->rank : 0)
		for (size_t d = set[i] ? (size_t)x->rank : 0, rest = i; d--; rest /= x->shape[d])
			row[d] = (int64_t)(rest % x->shape[d]);
	return onnx_permute(o, onnx_wrap_data(o, &desc, data), 1, 0);
}

const struct onnx_operator onnx_constant_operators[] = {
	{ "Constant", constant, 0, 0, 0 },
	{ "ConstantOfShape", constant_of_shape, 1, 0, 0 },
	{ "EyeLike", eye_like, 1, ONNX_RAW, 0 },
	{ "NonZero", non_zero, 1, 0, 0 },
	{ "Range", range, 3, 0, 0 },
	{ "Shape", shape, 1, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ "Size", size, 1, ONNX_RAW | ONNX_FOREIGN, 0 },
	{ 0 },
};
