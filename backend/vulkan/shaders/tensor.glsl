// SPDX-License-Identifier: MIT
// The four tensors of a dispatch: x, w and z are read, y is written.
//
// "Bits" are one element in the low end of a word. A "quad" is four neighbours packed as they lie
// in memory, and is read in one access from an index that is a multiple of 4.

#extension GL_EXT_control_flow_attributes : require
#ifdef NARROW
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#endif

#include "params.glsl"

layout(local_size_x_id = 0) in;

#define unrolled(i, count) [[unroll]] for (int i = 0; i < (count); i++)
// For loops around barriers, which compilers may leave rolled, with their arrays in memory.
#define STEP_IF(step, i, count) if ((count) > i) step(i % (count))
#define REPEAT_4(step, count) \
	step(0); STEP_IF(step, 1, count); STEP_IF(step, 2, count); STEP_IF(step, 3, count)
#define REPEAT_8(step, count) \
	REPEAT_4(step, count); STEP_IF(step, 4, count); STEP_IF(step, 5, count); \
	STEP_IF(step, 6, count); STEP_IF(step, 7, count)
#define HOWMANY(x, unit) (((x) + (unit) - 1) / (unit))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define TYPE_SIZE(type) ((type) == TYPE_F16 ? 2 : (type) >= TYPE_I8 ? 1 : 4)
#define INFINITY uintBitsToFloat(0x7f800000u)

// Indices are never negative, and unsigned division is the cheaper one.
int quot(int a, int b)
{
	return int(uint(a) / uint(b));
}

int rem(int a, int b)
{
	return int(uint(a) % uint(b));
}

// A flat index, and a limit that it is below. A small, constant limit makes division cheap.
#define Index ivec2

// Takes the fastest coordinate, of @count values, off the index.
int peel(inout Index index, int count)
{
	uint high = uint(index.x) / uint(count), unused;
	int whole = index.x;

	if (BAKED != 0 && index.y <= count)
		high = 0;
	else if (BAKED != 0 && (count & count - 1) != 0 && float(index.y) * float(count) < 2e9)
		umulExtended(uint(whole), 0xffffffffu / uint(count) + 1, high, unused);
	index = Index(high, BAKED != 0 ? HOWMANY(index.y, count) : 0);
	return whole - index.x * count;
}

// The same for a position in an image: depth, height, width.
ivec3 peel(inout Index index, ivec3 size)
{
	int w = peel(index, size.z), h = peel(index, size.y);

	return ivec3(peel(index, size.x), h, w);
}

int weigh(ivec3 position, ivec3 strides)
{
	return position.x * strides.x + position.y * strides.y + position.z * strides.z;
}

bool within(ivec3 position, ivec3 size)
{
	return uint(position.x) < uint(size.x) && uint(position.y) < uint(size.y) &&
	       uint(position.z) < uint(size.z);
}

int thread = int(gl_LocalInvocationID.x);

// A grid has a second dimension only because the first may be limited to 65535.
bool find_group(out Index group)
{
	group = Index(gl_WorkGroupID.x, p.groups);
	if (p.grid_width == p.groups)
		return true;
	group.x += int(gl_WorkGroupID.y) * p.grid_width;
	return group.x < p.groups;
}

bool find_item(out Index item)
{
	bool real = find_group(item);

	item = Index(item.x * THREADS + thread, p.items);
	return real && item.x < p.items;
}

uvec4 pack_bits(uvec4 bits, int type)
{
	if (TYPE_SIZE(type) == 2)
		return uvec4(bits.xz | bits.yw << 16, 0, 0);
	if (TYPE_SIZE(type) == 1)
		return uvec4(bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24, 0, 0, 0);
	return bits;
}

ivec4 unpack_ints(uvec4 quad, int type)
{
	ivec4 high = ivec4(quad.xxxx << uvec4(24, 16, 8, 0));

	if (type == TYPE_I8)
		return high >> 24;
	return type == TYPE_U8 ? ivec4(uvec4(high) >> 24) : ivec4(quad);
}

vec4 unpack_floats(uvec4 quad, int type)
{
	if (type == TYPE_F16)
		return vec4(unpackHalf2x16(quad.x), unpackHalf2x16(quad.y));
	return type == TYPE_F32 ? uintBitsToFloat(quad) : vec4(unpack_ints(quad, type));
}

uvec4 pack_ints(ivec4 values, int type)
{
	return pack_bits(uvec4(TYPE_SIZE(type) == 1 ? values & 0xff : values), type);
}

uvec4 pack_floats(vec4 values, int type)
{
	if (type == TYPE_F16)
		return uvec4(packHalf2x16(values.xy), packHalf2x16(values.zw), 0, 0);
	return type == TYPE_F32 ? floatBitsToUint(values) : pack_ints(ivec4(values), type);
}

uvec4 convert(uvec4 quad, int from, int to)
{
	return from == to ? quad : pack_floats(unpack_floats(quad, from), to);
}

// VIEW(t, chunks) is t as an array. CHUNK_AT(t, base, i) is its element base + i; only the base
// may be negative.
#ifdef MATRIX
// Pointers spare the bounds checks that some drivers put on every access through a descriptor.
layout(push_constant) uniform Addresses { uint64_t x_address, w_address, z_address, y_address; };
#define POINTER(type, name, size) \
	layout(buffer_reference, buffer_reference_align = size) \
		readonly buffer In_##name { type e[]; }; \
	layout(buffer_reference, buffer_reference_align = size) buffer Out_##name { type e[]; };
POINTER(uvec4, chunks, 16)
POINTER(uvec2, pairs, 8)
POINTER(uint, words, 4)
POINTER(uint16_t, halves, 2)
POINTER(uint8_t, bytes, 1)
#define VIEWS(t, slot, access)
#define VIEW(t, name) In_##name(t##_address).e
#define OUT(name) Out_##name(y_address).e
#define CHUNK_AT(t, base, i) In_chunks(t##_address + uint64_t(int64_t(base) * 16)).e[i]
#else
#ifdef NARROW
#define NARROW_VIEWS(t, slot, access) \
	layout(binding = slot) access buffer t##_16 { uint16_t t##_halves[]; }; \
	layout(binding = slot) access buffer t##_8 { uint8_t t##_bytes[]; };
#else
#define NARROW_VIEWS(t, slot, access)
#endif
#define VIEWS(t, slot, access) \
	layout(binding = slot) access buffer t##_128 { uvec4 t##_chunks[]; }; \
	layout(binding = slot) access buffer t##_64 { uvec2 t##_pairs[]; }; \
	layout(binding = slot) access buffer t##_32 { uint t##_words[]; }; \
	NARROW_VIEWS(t, slot, access)
#define VIEW(t, name) t##_##name
#define OUT(name) y_##name
#define CHUNK_AT(t, base, i) t##_chunks[(base) + (i)]
#endif

#ifdef NARROW
#define HALF_AT(t, i) uint(VIEW(t, halves)[i])
#define BYTE_AT(t, i) uint(VIEW(t, bytes)[i])
#else
#define HALF_AT(t, i) (VIEW(t, words)[i >> 1] >> (i & 1) * 16 & 0xffffu)
#define BYTE_AT(t, i) (VIEW(t, words)[i >> 2] >> (i & 3) * 8 & 0xffu)
#endif

// t_some() gives the first @count of 4 neighbours, in one access if VECTOR promises a whole quad.
#define INPUT(t, slot, type) \
	VIEWS(t, slot, readonly) \
	uint t##_bits(int i) \
	{ \
		if (TYPE_SIZE(type) == 4) \
			return VIEW(t, words)[i]; \
		if (TYPE_SIZE(type) == 2) \
			return HALF_AT(t, i); \
		return BYTE_AT(t, i); \
	} \
	uvec4 t##_quad(int i) \
	{ \
		if (TYPE_SIZE(type) == 4) \
			return VIEW(t, chunks)[i >> 2]; \
		if (TYPE_SIZE(type) == 2) \
			return uvec4(VIEW(t, pairs)[i >> 2], 0, 0); \
		return uvec4(VIEW(t, words)[i >> 2], 0, 0, 0); \
	} \
	uvec4 t##_some(int i, int count) \
	{ \
		if (VECTOR != 0) \
			return t##_quad(i); \
		ivec4 at = i + min(ivec4(0, 1, 2, 3), count - 1); \
		return pack_bits(uvec4(t##_bits(at.x), t##_bits(at.y), t##_bits(at.z), \
				       t##_bits(at.w)), type); \
	} \
	float t##_float(int i) \
	{ \
		return unpack_floats(uvec4(t##_bits(i)), type).x; \
	}

INPUT(x, 0, X_TYPE)
INPUT(w, 1, W_TYPE)
INPUT(z, 2, Z_TYPE)
VIEWS(y, 3, )

// Eight floats as halves; the index counts eights.
uvec4 x_half_chunk(int base, int i)
{
	if (X_TYPE == TYPE_F16)
		return CHUNK_AT(x, base, i);
	return uvec4(convert(x_quad((base + i) * 8), X_TYPE, TYPE_F16).xy,
		     convert(x_quad((base + i) * 8 + 4), X_TYPE, TYPE_F16).xy);
}

void store_bits(int i, uint bits)
{
	const int size = TYPE_SIZE(Y_TYPE);

	if (size == 4) {
		OUT(words)[i] = bits;
		return;
	}
#ifdef NARROW
	if (size == 2)
		OUT(halves)[i] = uint16_t(bits);
	else
		OUT(bytes)[i] = uint8_t(bits);
#else
	// The rest of the word belongs to other threads, or to another tensor.
	uint shift = uint(i * size & 3) * 8, mask = (size == 2 ? 0xffffu : 0xffu) << shift;

	atomicAnd(OUT(words)[i * size >> 2], ~mask);
	atomicOr(OUT(words)[i * size >> 2], bits << shift & mask);
#endif
}

void store_some(int i, int count, uvec4 quad)
{
	const int size = TYPE_SIZE(Y_TYPE);

	if (VECTOR == 0) {
		unrolled(lane, 4)
			if (lane < count)
				store_bits(i + lane,
					   quad[lane * size / 4] >> (lane * size & 3) * 8);
	} else if (size == 4) {
		OUT(chunks)[i >> 2] = quad;
	} else if (size == 2) {
		OUT(pairs)[i >> 2] = quad.xy;
	} else {
		OUT(words)[i >> 2] = quad.x;
	}
}

void store_float(int i, float value)
{
	store_bits(i, pack_floats(vec4(value), Y_TYPE).x);
}
