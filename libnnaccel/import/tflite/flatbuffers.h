/* SPDX-License-Identifier: MIT */
/*
 * A reader for FlatBuffers and FlexBuffers that trusts nothing. Whatever would lie outside the
 * buffer reads as absent and sets @damaged, so a caller checks once after many reads.
 */
#ifndef NNACCEL_TFLITE_FLATBUFFERS_H
#define NNACCEL_TFLITE_FLATBUFFERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fb_buffer {
	const uint8_t *data;
	size_t bytes;
	bool damaged;
};

/* An absent table has @at 0, and all its fields are absent. */
struct fb_table {
	struct fb_buffer *buffer;
	uint64_t at;
};

/* An absent vector is empty. All @count elements of @width bytes are inside the buffer. */
struct fb_vector {
	struct fb_buffer *buffer;
	uint64_t at;
	uint32_t count, width;
};

struct fb_table fb_root(struct fb_buffer *buffer);

/* @slot is the field's place in its table's schema. One byte is unsigned; more are signed. */
int64_t fb_int(struct fb_table table, uint32_t slot, uint32_t width, int64_t absent);
struct fb_table fb_table(struct fb_table table, uint32_t slot);
struct fb_vector fb_vector(struct fb_table table, uint32_t slot, uint32_t width);
/* "" if it is absent. */
const char *fb_string(struct fb_table table, uint32_t slot);

/* Here one and two bytes are unsigned. An index past the end is damage. */
int64_t fb_int_at(struct fb_vector vector, uint64_t index);
struct fb_table fb_table_at(struct fb_vector vector, uint64_t index);

/* Any @bytes of the buffer as a vector. */
struct fb_vector fb_range(struct fb_buffer *buffer, uint64_t at, uint64_t bytes);

static inline const void *fb_data(struct fb_vector vector)
{
	return vector.buffer->data + vector.at;
}

/* The number or boolean under @key, in a FlexBuffer whose root is a map. */
double flex_number(struct fb_buffer *buffer, const char *key, double absent);

#endif
