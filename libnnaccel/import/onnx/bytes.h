/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_ONNX_BYTES_H
#define NNACCEL_ONNX_BYTES_H

#include <stddef.h>
#include <stdint.h>

/*
 * A protobuf field of variable size. For a string or a message: its bytes in the file. For a list
 * of numbers: their packed encoding. For a list of strings or messages: an array of these.
 * @capacity is 0 while @data points into the file.
 */
struct onnx_bytes {
	const uint8_t *data;
	size_t size, capacity;
};

#endif
