// SPDX-License-Identifier: MIT
/* From a TensorProto to a constant. Data that is stored as it is used stays in the file. */
#include <inttypes.h>
#include <string.h>

#include "tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX tensors are little-endian");

/* The codes of TensorProto.DataType, some of them newer than the schema that is built with. */
enum {
	CODE_FLOAT = 1,
	CODE_DOUBLE = 11,
	CODE_UINT4 = 21,
	CODE_INT4 = 22
};

/* A constant of a foreign type is converted when it is loaded. */
static const struct element {
	const char *name;
	enum {
		REFUSED,
		NATIVE,
		FOREIGN
	} support;
	enum nna_type type;
} elements[] = {
	[CODE_FLOAT] = { "float", NATIVE, NNA_F32 },
	[2] = { "uint8", NATIVE, NNA_U8 },
	[3] = { "int8", NATIVE, NNA_I8 },
	[4] = { .name = "uint16" },
	[5] = { "int16", NATIVE, NNA_I16 },
	[6] = { "int32", NATIVE, NNA_I32 },
	[7] = { "int64", NATIVE, NNA_I64 },
	[8] = { .name = "string" },
	[9] = { "bool", NATIVE, NNA_BOOL },
	[10] = { "float16", NATIVE, NNA_F16 },
	[CODE_DOUBLE] = { "double", FOREIGN, NNA_F32 },
	[12] = { .name = "uint32" },
	[13] = { .name = "uint64" },
	[14] = { .name = "complex64" },
	[15] = { .name = "complex128" },
	[16] = { "bfloat16", NATIVE, NNA_BF16 },
	[17 ... 20] = { .name = "float8" },
	[CODE_UINT4] = { "uint4", FOREIGN, NNA_U8 },
	[CODE_INT4] = { "int4", FOREIGN, NNA_I8 },
};

static const struct element *element_of(int64_t code)
{
	return &elements[code > 0 && code < (int64_t)ARRAY_SIZE(elements) ? code : 0];
}

enum nna_type onnx_type(struct onnx *o, int64_t code)
{
	const struct element *element = element_of(code);

	if (onnx_support(o, element->name, "element type %" PRId64 " is not supported", code) &&
	    onnx_support(o, element->support == NATIVE, "the type %s is not supported",
			 element->name))
		return element->type;
	return NNA_F32;
}

/* Integers in a list are varints; each stands for @width bytes of what raw_data would hold. */
static const void *unpack_ints(struct onnx *o, struct onnx_bytes list, size_t size, size_t width)
{
	struct nna_tensor_desc desc = { .type = NNA_U8, .rank = 1, .shape = { (int32_t)size } };
	uint8_t *data = size / width <= list.size ? onnx_alloc_constant(o, &desc) : NULL;
	size_t filled = 0;
	int64_t number;

	for (; data && filled < size && onnx_next_int(o, &list, &number); filled += width)
		memcpy(data + filled, &number, width);
	return filled == size && !list.size ? data : NULL;
}

/* The @size bytes that raw_data has or would have; NULL if there are more or fewer. */
static const void *raw_bytes(struct onnx *o, const onnx_TensorProto *proto, size_t size,
			     size_t width)
{
	struct nna_tensor_desc desc = { .type = NNA_U8, .rank = 1, .shape = { (int32_t)size } };
	struct onnx_bytes bytes = proto->raw_data;
	void *copy;

	if (!size)
		return elements;
	if (proto->data_location == onnx_TensorProto_DataLocation_EXTERNAL)
		return onnx_external_data(o, proto, size);
	if (!bytes.size && proto->data_type == CODE_FLOAT)
		bytes = proto->float_data;
	else if (!bytes.size && proto->data_type == CODE_DOUBLE)
		bytes = proto->double_data;
	else if (!bytes.size)
		return unpack_ints(o, width == 8 ? proto->int64_data : proto->int32_data, size,
				   width);
	if (bytes.size != size)
		return NULL;
	if (!bytes.capacity)
		return bytes.data;
	copy = onnx_alloc_constant(o, &desc);
	return copy ? memcpy(copy, bytes.data, size) : NULL;
}

static const void *narrow_doubles(struct onnx *o, const onnx_TensorProto *proto,
				  const struct nna_tensor_desc *desc)
{
	size_t count = nna_desc_elements(desc);
	const uint8_t *raw = raw_bytes(o, proto, count * sizeof(double), sizeof(double));
	float *data = raw ? onnx_alloc_constant(o, desc) : NULL;

	for (size_t i = 0; data && i < count; i++) {
		double number;

		memcpy(&number, raw + i * sizeof(number), sizeof(number));
		data[i] = (float)number;
	}
	return data;
}

static const void *widen_nibbles(struct onnx *o, const onnx_TensorProto *proto,
				 const struct nna_tensor_desc *desc)
{
	size_t count = nna_desc_elements(desc);
	const uint8_t *raw = raw_bytes(o, proto, howmany(count, 2), 1);
	uint8_t *data = raw ? onnx_alloc_constant(o, desc) : NULL;
	int sign = desc->type == NNA_I8 ? 8 : 0;

	for (size_t i = 0; data && i < count; i++)
		data[i] = (uint8_t)(((raw[i / 2] >> (i % 2 * 4) & 15) ^ sign) - sign);
	return data;
}

/* Any byte but 0 is true in a file, while kernels count on 1. */
static const void *normalize_bools(struct onnx *o, const onnx_TensorProto *proto,
				   const struct nna_tensor_desc *desc)
{
	const uint8_t *raw = raw_bytes(o, proto, nna_desc_elements(desc), 1);
	uint8_t *data = raw ? onnx_alloc_constant(o, desc) : NULL;

	for (size_t i = 0; data && i < nna_desc_elements(desc); i++)
		data[i] = !!raw[i];
	return data;
}

struct onnx_tensor *onnx_load_tensor(struct onnx *o, struct onnx_bytes bytes)
{
	struct nna_tensor_desc desc = { 0 };
	const struct element *element;
	int64_t dims[NNA_MAX_RANK];
	onnx_TensorProto proto;
	struct onnx_tensor *t;
	const void *data;

	onnx_decode(o, bytes, onnx_TensorProto, &proto);
	element = element_of(proto.data_type);
	desc.type = element->support == FOREIGN ? element->type : onnx_type(o, proto.data_type);
	desc.rank = onnx_list_ints(o, proto.dims, "dimensions", dims, NNA_MAX_RANK);
	for (int32_t d = 0; d < desc.rank; d++)
		desc.shape[d] = lower_narrow(o->l, dims[d]);
	if (!o->l->status)
		o->l->status = nna_desc_check(&desc);
	if (o->l->status)
		return o->nothing;

	if (proto.data_type == CODE_DOUBLE)
		data = narrow_doubles(o, &proto, &desc);
	else if (element->support == FOREIGN)
		data = widen_nibbles(o, &proto, &desc);
	else if (desc.type == NNA_BOOL)
		data = normalize_bools(o, &proto, &desc);
	else
		data = raw_bytes(o, &proto, nna_desc_bytes(&desc), nna_type_size(desc.type));
	if (!onnx_require(o, data, "the data of tensor \"%s\" is not the size of %s",
			  onnx_string(o, proto.name), nna_desc_text(&desc).text))
		return o->nothing;
	t = onnx_wrap_data(o, &desc, data);
	return element->support == FOREIGN ? onnx_standing_for(o, t, element->name) : t;
}
