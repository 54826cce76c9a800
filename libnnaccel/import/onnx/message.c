// SPDX-License-Identifier: MIT
/* Decoding protobuf messages, one level at a time, and reading their fields. */
#include <pb_decode.h>
#include <string.h>

#include "onnx.h"

/* The message comes first, so that nanopb's pointer to it leads back here. */
struct decoding {
	union {
		onnx_AttributeProto attribute;
		onnx_FunctionProto function;
		onnx_GraphProto graph;
		onnx_ModelProto model;
		onnx_NodeProto node;
		onnx_TensorProto tensor;
	} message;
	struct onnx *o;
	struct onnx_bytes source;
};

static bool append(struct onnx *o, struct onnx_bytes *list, const void *data, size_t size)
{
	if (list->size + size > list->capacity) {
		size_t capacity = MAX(2 * list->size, list->size + size);
		uint8_t *grown = onnx_new(o, uint8_t, capacity);

		if (!grown)
			return false;
		if (list->size)
			memcpy(grown, list->data, list->size);
		list->data = grown;
		list->capacity = capacity;
	}
	if (size)
		memcpy((uint8_t *)list->data + list->size, data, size);
	list->size += size;
	return true;
}

/* nanopb calls this for each field that onnx.options makes a struct onnx_bytes. */
bool onnx_collect(pb_istream_t *istream, pb_ostream_t *ostream __maybe_unused,
		  const pb_field_t *field)
{
	const struct decoding *decoding = field->message;
	struct onnx_bytes *list = field->pData, bytes = { istream->state, istream->bytes_left, 0 };
	/* A number that is not in a packed list arrives in a buffer of nanopb's own. */
	bool in_file = (uintptr_t)bytes.data - (uintptr_t)decoding->source.data <=
		       decoding->source.size;
	bool numbers = PB_LTYPE(field->type) <= PB_LTYPE_LAST_PACKABLE;

	if (!pb_read(istream, NULL, bytes.size) || (!numbers && !in_file))
		return false;
	if (numbers && (list->size || !in_file))
		return append(decoding->o, list, bytes.data, bytes.size);
	if (!numbers && PB_HTYPE(field->type) == PB_HTYPE_REPEATED)
		return append(decoding->o, list, &bytes, sizeof(bytes));
	*list = bytes;
	return true;
}

bool onnx_decode_message(struct onnx *o, struct onnx_bytes bytes, const pb_msgdesc_t *fields,
			 void *message, size_t size)
{
	pb_istream_t stream = pb_istream_from_buffer(bytes.data, bytes.size);
	struct decoding decoding;

	memset(&decoding, 0, sizeof(decoding));
	decoding.o = o;
	decoding.source = bytes;
	if (o->l->status || !pb_decode(&stream, fields, &decoding.message)) {
		lower_fail(o->l, NNA_INVALID, "the file is damaged, or is not an ONNX model");
		memset(message, 0, size);
		return false;
	}
	memcpy(message, &decoding.message, size);
	return true;
}

uint32_t onnx_count(struct onnx_bytes list)
{
	return (uint32_t)(list.size / sizeof(list));
}

struct onnx_bytes onnx_item(struct onnx_bytes list, size_t index)
{
	return ((const struct onnx_bytes *)list.data)[index];
}

bool onnx_next_int(struct onnx *o, struct onnx_bytes *list, int64_t *number)
{
	pb_istream_t stream = pb_istream_from_buffer(list->data, list->size);
	uint64_t bits;

	if (!list->size ||
	    !onnx_require(o, pb_decode_varint(&stream, &bits), "a list of integers is damaged"))
		return false;
	*number = (int64_t)bits;
	list->data += list->size - stream.bytes_left;
	list->size = stream.bytes_left;
	return true;
}

int32_t onnx_list_ints(struct onnx *o, struct onnx_bytes list, const char *what, int64_t *numbers,
		       int32_t capacity)
{
	int32_t count = 0;

	while (count < capacity && onnx_next_int(o, &list, &numbers[count]))
		count++;
	return onnx_support(o, !list.size, "it has more than %d %s", capacity, what) ? count : 0;
}

const char *onnx_string(struct onnx *o, struct onnx_bytes bytes)
{
	char *text = bytes.size ? onnx_new(o, char, bytes.size + 1) : NULL;

	return text ? memcpy(text, bytes.data, bytes.size) : "";
}

bool onnx_is(struct onnx_bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && (!bytes.size || !memcmp(bytes.data, text, bytes.size));
}

const struct onnx_attribute *onnx_attribute(const struct onnx *o, const char *name)
{
	for (uint32_t i = 0; i < o->node->attribute_count; i++)
		if (!strcmp(o->node->attributes[i].name, name))
			return &o->node->attributes[i];
	return NULL;
}

int64_t onnx_int(const struct onnx *o, const char *name, int64_t usual)
{
	const struct onnx_attribute *attribute = onnx_attribute(o, name);

	return attribute ? attribute->proto.i : usual;
}

float onnx_float(const struct onnx *o, const char *name, float usual)
{
	const struct onnx_attribute *attribute = onnx_attribute(o, name);

	if (!attribute)
		return usual;
	return attribute->proto.has_i ? (float)attribute->proto.i : attribute->proto.f;
}

int32_t onnx_ints(struct onnx *o, const char *name, int64_t *numbers, int32_t capacity)
{
	const struct onnx_attribute *attribute = onnx_attribute(o, name);

	return attribute ? onnx_list_ints(o, attribute->proto.ints, name, numbers, capacity) : 0;
}

int32_t onnx_floats(struct onnx *o, const char *name, float *numbers, int32_t capacity)
{
	const struct onnx_attribute *attribute = onnx_attribute(o, name);
	size_t count = attribute ? attribute->proto.floats.size / sizeof(float) : 0;

	if (!count ||
	    !onnx_support(o, count <= (size_t)capacity, "it has more than %d %s", capacity, name))
		return 0;
	memcpy(numbers, attribute->proto.floats.data, count * sizeof(float));
	return (int32_t)count;
}

int onnx_choose(struct onnx *o, const char *name, const char *const *choices)
{
	const struct onnx_attribute *attribute = onnx_attribute(o, name);

	if (!attribute || !attribute->proto.s.size)
		return 0;
	for (int i = 0; choices[i]; i++)
		if (onnx_is(attribute->proto.s, choices[i]))
			return i;
	lower_fail(o->l, NNA_UNSUPPORTED, "its %s is \"%s\"", name,
		   onnx_string(o, attribute->proto.s));
	return 0;
}
