// SPDX-License-Identifier: MIT
#include "npy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "elements.h"
#include "system.h"

#define MAGIC "\x93NUMPY"
#define MAGIC_BYTES 6

struct npy_array {
	char kind; /* NumPy's letter: f, i, u, b, or V for the bfloat16 that it has no letter for */
	size_t item_bytes;
	bool big_endian, fortran_order;
	struct nna_tensor_desc desc; /* the shape only */
	const char *data;
	size_t data_bytes;
};

static const char kinds[NNA_TYPE_COUNT] = {
	[NNA_F32] = 'f', [NNA_F16] = 'f', [NNA_BF16] = 'V', [NNA_I8] = 'i',   [NNA_U8] = 'u',
	[NNA_I16] = 'i', [NNA_I32] = 'i', [NNA_I64] = 'i',  [NNA_BOOL] = 'b',
};

bool is_npy(const char *file, size_t size)
{
	return size >= MAGIC_BYTES && !memcmp(file, MAGIC, MAGIC_BYTES);
}

static uint64_t load_bits(const char *at, size_t bytes, bool big_endian)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < bytes; i++)
		bits = bits << 8 | (uint8_t)at[big_endian ? i : bytes - 1 - i];
	return bits;
}

/* Where the value of @key starts in the header, a Python dictionary; "" without that key. */
static const char *find_value(const char *header, const char *key)
{
	const char *at = strstr(header, key);

	if (!at)
		return "";
	at += strlen(key);
	at += strspn(at, "'\"");
	return at + strspn(at, ": ");
}

static enum nna_status parse_type(const char *at, struct npy_array *array)
{
	if (strnlen(at, 5) < 5 || !strchr("'\"", at[0]) || !strchr("<>|=", at[1]) ||
	    !strchr("fiubV", at[2]) || !strchr("1248", at[3]) || at[4] != at[0] ||
	    (at[2] == 'f' && at[3] == '1') || (at[2] == 'V' && at[3] != '2'))
		return nna_fail(NNA_INVALID, "its elements are not floats, integers or booleans");
	array->big_endian = at[1] == '>';
	array->kind = at[2];
	array->item_bytes = at[3] - '0';
	return NNA_OK;
}

static enum nna_status parse_shape(const char *at, struct nna_tensor_desc *desc)
{
	if (*at != '(')
		return nna_fail(NNA_INVALID, "its header has no shape");
	/* Python 2 wrote long integers with an L. */
	for (at += strspn(at, "( "); *at != ')'; at += strspn(at, "L, ")) {
		char *end;
		long long size = strtoll(at, &end, 10);

		if (!isdigit((unsigned char)*at) || size > INT32_MAX || desc->rank == NNA_MAX_RANK)
			return nna_fail(NNA_INVALID, "its shape is malformed or too large");
		desc->shape[desc->rank++] = (int32_t)size;
		at = end;
	}
	return NNA_OK;
}

static enum nna_status parse(const char *file, size_t size, struct npy_array *array)
{
	size_t start = file[MAGIC_BYTES] == 1 ? 10 : 12;
	uint64_t length = size < start ? 0 : load_bits(file + 8, start - 8, false);
	enum nna_status status;
	char *header;

	if (size < start + length)
		return nna_fail(NNA_INVALID, "it ends within its header");
	if (file[MAGIC_BYTES] < 1 || file[MAGIC_BYTES] > 3)
		return nna_fail(NNA_UNSUPPORTED, "its .npy version is not 1, 2 or 3");
	header = allocated(strndup(file + start, length));
	array->fortran_order = *find_value(header, "fortran_order") == 'T';
	array->data = file + start + length;
	array->data_bytes = size - start - length;
	status = parse_type(find_value(header, "descr"), array) ?:
			 parse_shape(find_value(header, "shape"), &array->desc);
	free(header);
	return status;
}

/* Dimensions of 1 change no element's place, so a missing batch dimension does no harm. */
static struct nna_tensor_desc squeeze(const struct nna_tensor_desc *desc)
{
	struct nna_tensor_desc squeezed = { 0 };

	for (int d = 0; d < desc->rank; d++)
		if (desc->shape[d] != 1)
			squeezed.shape[squeezed.rank++] = desc->shape[d];
	return squeezed;
}

static size_t place_in_file(const struct npy_array *array, size_t index)
{
	size_t place = 0;

	if (!array->fortran_order)
		return index;
	for (int d = array->desc.rank - 1; d >= 0; d--) {
		place = place * array->desc.shape[d] + index % array->desc.shape[d];
		index /= array->desc.shape[d];
	}
	return place;
}

static bool holds_floats(const struct npy_array *array)
{
	return array->kind == 'f' || array->kind == 'V';
}

/* Returns whether the element fits @type. */
static bool convert(const struct npy_array *array, uint64_t bits, enum nna_type type, void *data,
		    size_t index)
{
	union {
		uint64_t bits;
		double f64;
		float f32;
		uint16_t half;
	} item = { bits };
	int unused_bits = 64 - 8 * (int)array->item_bytes;

	if (array->kind == 'i')
		return store_integer(type, data, index,
				     (int64_t)(bits << unused_bits) >> unused_bits);
	if (!holds_floats(array))
		return bits <= INT64_MAX && store_integer(type, data, index, (int64_t)bits);
	if (array->item_bytes == 2)
		store_float(type, data, index,
			    load_float(array->kind == 'f' ? NNA_F16 : NNA_BF16, &item.half, 0));
	else
		store_float(type, data, index, array->item_bytes == 4 ? item.f32 : item.f64);
	return true;
}

enum nna_status npy_decode(const char *file, size_t size, const struct nna_tensor_desc *desc,
			   void *data)
{
	struct npy_array array = { .desc.type = desc->type };
	enum nna_status status = parse(file, size, &array);
	struct nna_tensor_desc have = squeeze(&array.desc), want = squeeze(desc);
	size_t count = nna_desc_elements(desc), item = array.item_bytes;

	if (status)
		return status;
	if (holds_floats(&array) != is_float(desc->type))
		return nna_fail(NNA_INVALID, "it holds %s",
				holds_floats(&array) ? "floats" : "integers");
	if (!nna_desc_same_shape(&have, &want))
		return nna_fail(NNA_INVALID, "it has the shape of %s",
				nna_desc_text(&array.desc).text);
	if (array.data_bytes != (uint64_t)count * item)
		return nna_fail(NNA_INVALID,
				"it has %zu bytes of data where its header promises %zu",
				array.data_bytes, count * item);
	if (array.kind == kinds[desc->type] && item == nna_type_size(desc->type) &&
	    array.kind != 'b' && !array.big_endian && !array.fortran_order) {
		memcpy(data, array.data, array.data_bytes);
		return NNA_OK;
	}
	for (size_t i = 0; i < count; i++) {
		const char *at = array.data + place_in_file(&array, i) * item;

		if (!convert(&array, load_bits(at, item, array.big_endian), desc->type, data, i))
			return nna_fail(NNA_INVALID, "element %zu is out of that type's range", i);
	}
	return NNA_OK;
}

void npy_save(const char *path, const struct nna_tensor_desc *desc, const void *data)
{
	/* Room for any shape, and the data starts on a multiple of 64 as the format asks. */
	enum {
		HEADER_BYTES = 192 - 10
	};
	FILE *file = create_file(path);
	int length;

	fprintf(file, MAGIC "%c%c%c%c", 1, 0, HEADER_BYTES, 0);
	length = fprintf(file, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (",
			 kinds[desc->type], nna_type_size(desc->type));
	for (int d = 0; d < desc->rank; d++)
		length += fprintf(file, "%d, ", desc->shape[d]);
	fprintf(file, "%-*s\n", HEADER_BYTES - length - 1, ")}");
	fwrite(data, 1, nna_desc_bytes(desc), file);
	close_file(file, path);
}
