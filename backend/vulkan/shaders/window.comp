// SPDX-License-Identifier: MIT
// Depthwise convolution and pooling. A thread makes four channels of RUN neighbouring pixels.
// Bytes are summed as floats, which is exact for the windows that are let through.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "tensor.glsl"
#include "unary.glsl"
#include "quant.glsl"
#include "epilogue.glsl"

const bool LARGEST = FAMILY == WINDOW_POOL && KIND == NNA_POOL_MAX;

vec4 fold(vec4 sum, vec4 x, vec4 w)
{
	if (FAMILY == WINDOW_CONV)
		return fma(x, w, sum);
	return LARGEST ? max(sum, x) : sum + (KIND == NNA_POOL_L2 ? x * x : x);
}

uvec4 finish_pool(vec4 sum, int count)
{
	// A GPU's division is not exact, so for bytes w has the scale for each count.
	if (IS_BYTE(X_TYPE) && !LARGEST)
		return from_real(sum, w_float(count));
	if (LARGEST)
		return from_real(sum, p.y_inverse);
	sum /= max(count, 1);
	return from_real(KIND == NNA_POOL_L2 ? sqrt(sum) : sum, 1);
}

void main()
{
	Index image;

	if (!find_item(image))
		return;

	int quads = HOWMANY(p.channels, 4);
	int quad = peel(image, quads), left = p.channels - quad * 4, tap = 0, counts[RUN];
	ivec3 pixel = peel(image, ivec3(p.target.xy, HOWMANY(p.target.z, RUN))) * ivec3(1, 1, RUN);
	ivec3 corner = pixel * p.stride - p.before;
	vec4 sums[RUN], blank = vec4(LARGEST ? -INFINITY : 0);

	unrolled(r, RUN) {
		sums[r] = blank;
		counts[r] = 0;
	}
	for (int d = 0; d < p.kernel.x; d++) {
		for (int h = 0; h < p.kernel.y; h++) {
			for (int k = 0; k < p.kernel.z; k++, tap++) {
				vec4 w = vec4(0);

				if (FAMILY == WINDOW_CONV)
					w = uintBitsToFloat(w_chunks[tap * quads + quad]);
				// Reading without a branch lets neighbours share their loads.
				unrolled(r, RUN) {
					ivec3 spot = corner + (ivec3(d, h, k) * p.dilation +
							       ivec3(0, 0, r * p.stride.z));
					int at = image.x * p.x_image + quad * 4 +
						 weigh(clamp(spot, ivec3(0), p.source - 1),
						       p.x_pixel);
					vec4 x = to_real(x_some(at, left), X_TYPE, p.x_zero,
							 LARGEST ? p.x_scale : 1);

					sums[r] = fold(sums[r], within(spot, p.source) ? x : blank,
						       w);
					counts[r] +=
						int(within(spot + p.counted_before, p.counted));
				}
			}
		}
	}

	int first =
		((image.x * p.target.x + pixel.x) * p.target.y + pixel.y) * p.target.z + pixel.z;

	unrolled(r, RUN) {
		int at = (first + r) * p.channels + quad * 4;
		uvec4 sum = IS_BYTE(X_TYPE) ? uvec4(ivec4(sums[r])) : floatBitsToUint(sums[r]);
		uvec4 residual = uvec4(0);

		if (r > 0 && pixel.z + r >= p.target.z)
			return;
		if (RESIDUAL != 0)
			residual = z_some(at, left);
		if (FAMILY == WINDOW_CONV)
			store_some(at, left, finish(sum, load_channels(quad), residual));
		else
			store_some(at, left, finish_pool(sums[r], counts[r]));
	}
}
