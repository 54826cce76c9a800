// SPDX-License-Identifier: MIT
// Elementwise operators and data movement: a strided walk over the result, four elements a thread.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"
#include "unary.glsl"
#include "quant.glsl"

// Where a padded coordinate reads, or a negative number for the fill.
int unpad(int i, int size)
{
	int period = KIND == NNA_PAD_REFLECT ? max(2 * size - 2, 1) :
		     KIND == NNA_PAD_SYMMETRIC ? 2 * size : size;

	if (KIND == NNA_PAD_CONSTANT)
		return i < size ? i : -1;
	if (KIND == NNA_PAD_EDGE)
		return clamp(i, 0, size - 1);
	i = i < 0 ? period - 1 - rem(-1 - i, period) : rem(i, period);
	return i < size ? i : period - i - int(KIND == NNA_PAD_SYMMETRIC);
}

uvec4 read_padded(int at, bool real, int first)
{
	uvec4 bits = uvec4(p.fill);

	first -= p.pad_before[0];
	if (X_RUN == 4 && real && uint(first) < uint(p.pad_source[0]))
		return convert(x_quad(at + first), X_TYPE, Y_TYPE);
	if (X_RUN == 4)
		return pack_bits(bits, Y_TYPE);
	unrolled(lane, 4) {
		int i = unpad(first + lane, p.pad_source[0]);

		if (real && i >= 0)
			bits[lane] = convert(uvec4(x_bits(at + i), 0, 0, 0), X_TYPE, Y_TYPE).x;
	}
	return pack_bits(bits, Y_TYPE);
}

float power(float a, float b)
{
	if (b == 0 || b == 2)
		return b == 0 ? 1 : a * a;
	if (a >= 0)
		return exp2(b * log2(a));
	if (b != floor(b))
		return uintBitsToFloat(0x7fc00000u);
	return exp2(b * log2(-a)) * (fract(b * 0.5) != 0 ? -1 : 1);
}

vec4 binary(vec4 a, vec4 b)
{
	precise vec4 y = a;

	switch (KIND) {
	case NNA_BINARY_ADD:
		y = a + b;
		break;
	case NNA_BINARY_SUB:
		y = a - b;
		break;
	case NNA_BINARY_MUL:
		y = a * b;
		break;
	case NNA_BINARY_SQUARED_DIFF:
		y = (a - b) * (a - b);
		break;
	case NNA_BINARY_PRELU:
		y = mix(a, a * b, lessThan(a, vec4(0)));
		break;
	case NNA_BINARY_DIV:
		return a / b;
	case NNA_BINARY_MIN:
		return min(a, b);
	case NNA_BINARY_MAX:
		return max(a, b);
	case NNA_BINARY_POW:
		return vec4(power(a.x, b.x), power(a.y, b.y), power(a.z, b.z), power(a.w, b.w));
	case NNA_BINARY_EQUAL:
		return vec4(equal(a, b));
	case NNA_BINARY_NOT_EQUAL:
		return vec4(notEqual(a, b));
	case NNA_BINARY_LESS:
		return vec4(lessThan(a, b));
	case NNA_BINARY_LESS_EQUAL:
		return vec4(lessThanEqual(a, b));
	}
	return y;
}

#define READER(t, type, run)                                                                      \
	uvec4 read_##t(int at, int count)                                                         \
	{                                                                                         \
		if (run == 4)                                                                     \
			return t##_quad(at);                                                      \
		ivec4 i = at + min(ivec4(0, 1, 2, 3), count - 1) * p.t##_strides[0];              \
		return pack_bits(                                                                 \
			uvec4(t##_bits(i.x), t##_bits(i.y), t##_bits(i.z), t##_bits(i.w)), type); \
	}

READER(x, X_TYPE, X_RUN)
READER(w, W_TYPE, W_RUN)
READER(z, Z_TYPE, Z_RUN)

uvec4 compute(ivec4 at, int count)
{
	uvec4 x = read_x(at.x, count);
	ivec4 bytes = unpack_ints(x, TYPE_U8);
	vec4 real = to_real(x, X_TYPE, p.x_zero, p.x_scale);

	switch (FAMILY) {
	case MAP_TABLE:
		return convert(pack_bits(uvec4(w_bits(bytes.x), w_bits(bytes.y), w_bits(bytes.z),
					       w_bits(bytes.w)), W_TYPE), W_TYPE, Y_TYPE);
	case MAP_UNARY:
		return from_real(real, p.y_inverse);
	case MAP_BINARY:
		return from_real(binary(real,
					to_real(read_w(at.y, count), W_TYPE, p.w_zero, p.w_scale)),
				 p.y_inverse);
	case MAP_FIXED_ADD:
		return pack_bytes(fixed_add(unpack_bytes(x, X_TYPE),
					    unpack_bytes(read_w(at.y, count), W_TYPE)), Y_TYPE);
	case MAP_SELECT:
		return pack_floats(mix(unpack_floats(read_z(at.z, count), Z_TYPE),
				       unpack_floats(read_w(at.y, count), W_TYPE),
				       notEqual(bytes, ivec4(0))), Y_TYPE);
	}
	return convert(x, X_TYPE, Y_TYPE);
}

ivec4 strides(int d)
{
	return ivec4(p.x_strides[d], p.w_strides[d], p.z_strides[d], p.y_strides[d]);
}

void main()
{
	Index index;

	if (!find_item(index))
		return;

	int first = peel(index, HOWMANY(p.shape[0], 4)) * 4;
	int count = VECTOR != 0 ? 4 : p.shape[0] - first;
	ivec4 at = ivec4(p.x_offset, 0, 0, p.y_offset); // in x, w, z and y
	bool real = true;

	unrolled(d, p.shape.length()) {
		if (d == 0 || d >= p.rank)
			continue;
		ivec4 i = ivec4(peel(index, p.shape[d]));

		if (FAMILY == MAP_PAD)
			i.x = unpad(i.x - p.pad_before[d], p.pad_source[d]);
		real = real && i.x >= 0;
		at += i * strides(d);
	}
	if (FAMILY == MAP_PAD)
		store_some(at.w + first, count, read_padded(at.x, real, first));
	else
		store_some(at.w + first, count, compute(at + first * strides(0), count));
}
