// SPDX-License-Identifier: MIT
// From four sums of products to four results: bias, requantization or activation, and residual.

struct Channels {
	uvec4 bias, zero;
	vec4 scale;
};

Channels load_channels(int quad)
{
	int at = p.channels_at + quad * (IS_BYTE(X_TYPE) ? 3 : 1);
	Channels channels = Channels(uvec4(0), uvec4(0), vec4(0));

	if (BIASED != 0)
		channels.bias = CHUNK_AT(w, at, 0);
	if (IS_BYTE(X_TYPE)) {
		channels.scale = uintBitsToFloat(CHUNK_AT(w, at, 1));
		channels.zero = CHUNK_AT(w, at, 2);
	}
	return channels;
}

// @sums holds integers, or the bits of floats.
uvec4 finish(uvec4 sums, Channels channels, uvec4 residual)
{
	if (IS_BYTE(X_TYPE)) {
		ivec4 bytes = requantize(vec4(ivec4(sums + channels.bias)), channels.scale);

		if (RESIDUAL != 0)
			bytes = fixed_add(bytes, unpack_bytes(residual, Z_TYPE));
		return pack_bytes(bytes, Y_TYPE);
	}

	vec4 y = activate(uintBitsToFloat(sums) + uintBitsToFloat(channels.bias));

	if (RESIDUAL != 0) {
		y += unpack_floats(residual, Z_TYPE);
		y = BOUND(y, RESIDUAL_BOUNDS, p.residual_low, p.residual_high);
	}
	return pack_floats(y, Y_TYPE);
}
