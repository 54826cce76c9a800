// SPDX-License-Identifier: MIT
// Reductions, arg-max, softmax and normalization along the middle of [outer, depth, columns].
// LANES threads share each of the outer * columns rows.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"
#include "unary.glsl"
#include "quant.glsl"

const int ROWS = THREADS / LANES;

shared float partial[THREADS];

int lane, first;
bool active_row;

#define along(i) for (int i = lane; i < p.depth; i += LANES)

float identity(int kind)
{
	if (kind == NNA_REDUCE_MIN || kind == NNA_REDUCE_MAX)
		return kind == NNA_REDUCE_MIN ? INFINITY : -INFINITY;
	return kind == NNA_REDUCE_PRODUCT ? 1 : 0;
}

float fold(int kind, float a, float b)
{
	if (kind == NNA_REDUCE_MIN || kind == NNA_REDUCE_MAX)
		return kind == NNA_REDUCE_MIN ? min(a, b) : max(a, b);
	return kind == NNA_REDUCE_PRODUCT ? a * b : a + b;
}

// Folds the values of a row's lanes, for all of them. Two rounds of up to 16 need few barriers.
float across(int kind, float value)
{
	const int WIDTH = LANES > 32 ? 16 : LANES > 8 ? 8 : LANES;
	int apart = p.columns == 1 ? 1 : ROWS, base = thread - lane * apart;

	if (LANES == 1)
		return value;
	barrier();
	partial[thread] = value;
	barrier();
	if (LANES > WIDTH) {
		if (lane < WIDTH) {
			unrolled(i, LANES / WIDTH - 1)
				value = fold(kind, value,
					     partial[thread + (i + 1) * WIDTH * apart]);
			partial[thread] = value;
		}
		barrier();
	}
	value = partial[base];
	unrolled(i, WIDTH - 1)
		value = fold(kind, value, partial[base + (i + 1) * apart]);
	return value;
}

float element(int i)
{
	return to_real(uvec4(x_bits(first + i * p.columns)), X_TYPE, p.x_zero, p.x_scale).x;
}

float reduce(int kind)
{
	float value = identity(kind);

	along(i)
		value = fold(kind, value, element(i));
	return across(kind, value);
}

void put(int at, float value)
{
	if (active_row)
		store_bits(at, from_real(vec4(value), p.y_inverse).x);
}

void arg(int row)
{
	int kind = p.flag != 0 ? NNA_REDUCE_MAX : NNA_REDUCE_MIN;
	float best = reduce(KIND), index = identity(kind);

	along(i)
		if (element(i) == best)
			index = fold(kind, index, i);
	index = across(kind, index);
	if (lane != 0 || !active_row)
		return;
	unrolled(word, RUN)
		y_words[row * RUN + word] = word == 0 && !isinf(index) ? uint(index) : 0;
}

void softmax()
{
	float peak = -INFINITY, sum = 0;

	along(i)
		peak = max(peak, element(i) * p.beta);
	peak = across(NNA_REDUCE_MAX, peak);
	along(i)
		sum += exp(element(i) * p.beta - peak);
	sum = across(NNA_REDUCE_SUM, sum);
	along(i) {
		float x = element(i) * p.beta - peak;

		put(first + i * p.columns, p.flag != 0 ? x - log(sum) : exp(x) / sum);
	}
}

// 1 / x, correctly rounded, by long division. Vulkan allows its own to be 2.5 units off.
float reciprocal(float x)
{
	uint bits = floatBitsToUint(x), divisor = bits & 0x7fffffu | 0x800000u;
	uint rest = 0x800000u, quotient = 0;

	for (int i = 0; i < 26; i++, rest *= 2) {
		quotient = 2 * quotient + uint(rest >= divisor);
		rest -= rest >= divisor ? divisor : 0;
	}
	return uintBitsToFloat((252 - (bits >> 23) << 23) + (quotient + 1 >> 1));
}

// w has the powers. Their high and low halves are summed apart, which keeps both sums exact.
void softmax_of_bytes()
{
	float peak = reduce(NNA_REDUCE_MAX), high = 0, low = 0;

	along(i) {
		uint power = w_words[int(peak - element(i))];

		high += power >> 12;
		low += power & 0xfff;
	}

	precise float scale =
		(across(NNA_REDUCE_SUM, high) * 4096 + across(NNA_REDUCE_SUM, low)) * p.w_scale;
	float inverse = reciprocal(scale);

	along(i)
		if (active_row)
			store_bits(first + i * p.columns,
				   from_real(vec4(w_words[int(peak - element(i))]), inverse).x);
}

// The scale is w and the bias z. Each repeats after shape[] elements that are strides[] apart.
void normalize_row()
{
	float mean = KIND == NNA_NORM_STANDARD ? reduce(NNA_REDUCE_SUM) / p.depth : 0, squares = 0;

	along(i)
		squares += (element(i) - mean) * (element(i) - mean);
	squares = across(NNA_REDUCE_SUM, squares);

	float factor = KIND == NNA_NORM_L2 ? 1 / max(sqrt(squares), p.alpha) :
					     inversesqrt(squares / p.depth + p.alpha);

	along(i) {
		int at = first + i * p.columns;
		float y = (element(i) - mean) * factor;

		if (W_RUN != 0)
			y *= w_float(rem(quot(at, p.w_strides[0]), p.shape[0]));
		if (Z_RUN != 0)
			y += z_float(rem(quot(at, p.z_strides[0]), p.shape[1]));
		put(at, y);
	}
}

void main()
{
	Index group;

	if (!find_group(group))
		return;

	// Neighbouring threads read neighbouring elements.
	int row = group.x * ROWS + (p.columns == 1 ? quot(thread, LANES) : rem(thread, ROWS));

	lane = p.columns == 1 ? rem(thread, LANES) : quot(thread, ROWS);
	active_row = row < p.rows;
	row = min(row, p.rows - 1);
	first = quot(row, p.columns) * p.depth * p.columns + rem(row, p.columns);
	if (FAMILY == ROWS_SOFTMAX && IS_BYTE(X_TYPE)) {
		softmax_of_bytes();
	} else if (FAMILY == ROWS_SOFTMAX) {
		softmax();
	} else if (FAMILY == ROWS_NORM) {
		normalize_row();
	} else if (FAMILY == ROWS_ARG) {
		arg(row);
	} else {
		float value = reduce(KIND);

		if (lane == 0)
			put(row,
			    KIND == NNA_REDUCE_MEAN && !IS_BYTE(X_TYPE) ? value / p.depth : value);
	}
}
