// SPDX-License-Identifier: MIT
#include "flatbuffers.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "constants are used as they lie");

enum flex_type {
	FLEX_INT = 1,
	FLEX_UINT = 2,
	FLEX_FLOAT = 3,
	FLEX_MAP = 9,
	FLEX_BOOL = 26,
};

static bool inside(struct fb_buffer *buffer, uint64_t at, uint64_t bytes)
{
	if (at <= buffer->bytes && bytes <= buffer->bytes - at)
		return true;
	buffer->damaged = true;
	return false;
}

static uint64_t load(struct fb_buffer *buffer, uint64_t at, uint32_t width)
{
	uint64_t bits = 0;

	if (inside(buffer, at, width))
		memcpy(&bits, buffer->data + at, width);
	return bits;
}

static int64_t extend_sign(uint64_t bits, uint32_t width)
{
	uint64_t sign = (uint64_t)1 << (8 * width - 1);

	return (int64_t)((bits ^ sign) - sign);
}

static int64_t load_int(struct fb_buffer *buffer, uint64_t at, uint32_t width)
{
	uint64_t bits = load(buffer, at, width);

	return width <= 2 ? (int64_t)bits : extend_sign(bits, width);
}

/* Where the offset at @at points, which always starts with four bytes; 0 if nowhere. */
static uint64_t follow(struct fb_buffer *buffer, uint64_t at)
{
	uint64_t offset = load(buffer, at, 4);

	if (!offset)
		buffer->damaged = true;
	return offset && inside(buffer, at + offset, 4) ? at + offset : 0;
}

static uint64_t find_field(struct fb_table table, uint32_t slot)
{
	uint64_t entry = 4 + 2 * (uint64_t)slot, vtable, offset;

	if (!table.at)
		return 0;
	vtable = table.at - (uint64_t)load_int(table.buffer, table.at, 4);
	if (entry + 2 > load(table.buffer, vtable, 2))
		return 0;
	offset = load(table.buffer, vtable + entry, 2);
	return offset ? table.at + offset : 0;
}

struct fb_table fb_root(struct fb_buffer *buffer)
{
	return (struct fb_table){ buffer, follow(buffer, 0) };
}

int64_t fb_int(struct fb_table table, uint32_t slot, uint32_t width, int64_t absent)
{
	uint64_t at = find_field(table, slot);

	return at ? load_int(table.buffer, at, width) : absent;
}

struct fb_table fb_table(struct fb_table table, uint32_t slot)
{
	uint64_t at = find_field(table, slot);

	return (struct fb_table){ table.buffer, at ? follow(table.buffer, at) : 0 };
}

struct fb_vector fb_vector(struct fb_table table, uint32_t slot, uint32_t width)
{
	struct fb_vector vector = { .buffer = table.buffer, .width = width };
	uint64_t at = fb_table(table, slot).at;
	uint64_t count = at ? load(table.buffer, at, 4) : 0;

	if (at && inside(table.buffer, at + 4, count * width)) {
		vector.at = at + 4;
		vector.count = (uint32_t)count;
	}
	return vector;
}

const char *fb_string(struct fb_table table, uint32_t slot)
{
	struct fb_vector text = fb_vector(table, slot, 1);

	if (!text.count || !inside(table.buffer, text.at + text.count, 1))
		return "";
	if (table.buffer->data[text.at + text.count]) {
		table.buffer->damaged = true;
		return "";
	}
	return fb_data(text);
}

static bool has_element(struct fb_vector vector, uint64_t index)
{
	if (index >= vector.count)
		vector.buffer->damaged = true;
	return index < vector.count;
}

int64_t fb_int_at(struct fb_vector vector, uint64_t index)
{
	if (!has_element(vector, index))
		return 0;
	return load_int(vector.buffer, vector.at + index * vector.width, vector.width);
}

struct fb_table fb_table_at(struct fb_vector vector, uint64_t index)
{
	struct fb_table table = { .buffer = vector.buffer };

	if (has_element(vector, index))
		table.at = follow(vector.buffer, vector.at + 4 * index);
	return table;
}

struct fb_vector fb_range(struct fb_buffer *buffer, uint64_t at, uint64_t bytes)
{
	struct fb_vector vector = { .buffer = buffer, .width = 1 };

	if (bytes > UINT32_MAX) {
		buffer->damaged = true;
	} else if (inside(buffer, at, bytes)) {
		vector.at = at;
		vector.count = (uint32_t)bytes;
	}
	return vector;
}

static uint32_t flex_width(struct fb_buffer *buffer, uint64_t width)
{
	if (width == 1 || width == 2 || width == 4 || width == 8)
		return (uint32_t)width;
	buffer->damaged = true;
	return 1;
}

/* FlexBuffer offsets point backwards. */
static uint64_t flex_follow(struct fb_buffer *buffer, uint64_t at, uint32_t width)
{
	return at - load(buffer, at, width);
}

static double flex_scalar(struct fb_buffer *buffer, uint64_t type, uint64_t at, uint32_t width)
{
	union {
		uint64_t bits;
		float f32;
		double f64;
	} value = { .bits = load(buffer, at, width) };

	if (type == FLEX_INT)
		return (double)extend_sign(value.bits, width);
	if (type == FLEX_UINT || type == FLEX_BOOL)
		return (double)value.bits;
	if (type == FLEX_FLOAT && width >= 4)
		return width == 4 ? value.f32 : value.f64;
	buffer->damaged = true;
	return 0;
}

/*
 * The buffer ends with the root's offset, type and width. A map's values follow the offset and
 * width of its keys and its size, and are followed by one type byte each.
 */
double flex_number(struct fb_buffer *buffer, const char *key, double absent)
{
	uint64_t end = buffer->bytes, type = load(buffer, end - 2, 1), length = strlen(key) + 1;
	uint32_t root_width = flex_width(buffer, load(buffer, end - 1, 1));
	uint32_t width = 1u << (type & 3);
	uint64_t map = flex_follow(buffer, end - 2 - root_width, root_width);
	uint64_t count = load(buffer, map - width, width);
	uint32_t key_width = flex_width(buffer, load(buffer, map - 2 * (uint64_t)width, width));
	uint64_t keys = flex_follow(buffer, map - 3 * (uint64_t)width, width);

	if (type >> 2 != FLEX_MAP || count > end)
		buffer->damaged = true;
	for (uint64_t i = 0; i < count && !buffer->damaged; i++) {
		uint64_t name = flex_follow(buffer, keys + i * key_width, key_width);

		if (inside(buffer, name, 1) && length <= end - name &&
		    !memcmp(buffer->data + name, key, length))
			return flex_scalar(buffer, load(buffer, map + count * width + i, 1) >> 2,
					   map + i * width, width);
	}
	return absent;
}
