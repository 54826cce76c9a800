// SPDX-License-Identifier: MIT
// Resizing, which blends along the last KIND dimensions. For each coordinate of the result, w has
// the two neighbours and the weight of the second.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"
#include "unary.glsl"
#include "quant.glsl"

int first, left;
uvec4 d, h, w;

uvec4 read(uint depth, uint row, uint column)
{
	return x_some(first + weigh(ivec3(depth, row, column), p.x_pixel), left);
}

vec4 blend(vec4 a, vec4 b, uvec4 tap)
{
	precise vec4 y = a * (1 - uintBitsToFloat(tap.z)) + b * uintBitsToFloat(tap.z);

	return y;
}

vec4 line(uint depth, uint row)
{
	return blend(to_real(read(depth, row, w.x), X_TYPE, p.x_zero, p.x_scale),
		     to_real(read(depth, row, w.y), X_TYPE, p.x_zero, p.x_scale), w);
}

vec4 plane(uint depth)
{
	return KIND > 1 ? blend(line(depth, h.x), line(depth, h.y), h) : line(depth, h.x);
}

void main()
{
	Index image;

	if (!find_item(image))
		return;

	int channel = peel(image, HOWMANY(p.channels, 4)) * 4, to = image.x * p.channels + channel;
	ivec3 pixel = peel(image, p.target);

	first = image.x * p.x_image + channel;
	left = p.channels - channel;
	d = w_chunks[pixel.x];
	h = w_chunks[p.target.x + pixel.y];
	w = w_chunks[p.target.x + p.target.y + pixel.z];
	if (KIND == 0)
		store_some(to, left, convert(read(d.x, h.x, w.x), X_TYPE, Y_TYPE));
	else if (KIND < 3)
		store_some(to, left, from_real(plane(d.x), p.y_inverse));
	else
		store_some(to, left, from_real(blend(plane(d.x), plane(d.y), d), p.y_inverse));
}
