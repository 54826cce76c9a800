// SPDX-License-Identifier: MIT
// The 8-bit arithmetic of backend/quant.h. "precise" keeps the compiler from fusing anything.

#define IS_BYTE(type) ((type) >= TYPE_I8)
#define SIGN_BITS(type) ((type) == TYPE_I8 ? 0x80808080u : 0u)

ivec4 unpack_bytes(uvec4 quad, int type)
{
	return unpack_ints(quad ^ SIGN_BITS(type), TYPE_U8);
}

uvec4 pack_bytes(ivec4 bytes, int type)
{
	return pack_bits(uvec4(bytes), type) ^ SIGN_BITS(type);
}

ivec4 requantize(vec4 value, vec4 scale)
{
	precise vec4 scaled = value * scale;

	return ivec4(roundEven(clamp(scaled, p.y_min - p.y_zero, p.y_max - p.y_zero))) + p.y_zero;
}

ivec4 fixed_add(ivec4 a, ivec4 b)
{
	ivec4 sum = p.add_bias + a * p.add_a + b * p.add_b >> p.add_shift;

	return clamp(sum + p.add_zero, p.add_min, p.add_max);
}

vec4 to_real(uvec4 quad, int type, int zero, float scale)
{
	if (!IS_BYTE(type))
		return unpack_floats(quad, type);
	precise vec4 real = vec4(unpack_bytes(quad, type) - zero) * scale;

	return real;
}

uvec4 from_real(vec4 real, float inverse)
{
	if (IS_BYTE(Y_TYPE))
		return pack_bytes(requantize(real, vec4(inverse)), Y_TYPE);
	return pack_floats(activate(real), Y_TYPE);
}
