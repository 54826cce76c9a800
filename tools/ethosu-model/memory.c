// SPDX-License-Identifier: MIT
/* Addresses of feature maps and linear buffers, their bounds, and moving elements in and out. */
#include <inttypes.h>

#include "npu.h"

bool check_range(struct npu *npu, const char *what, struct linear range, bool write)
{
	const struct npu_region *region = &npu->job->regions[range.region];
	uint64_t end = range.offset + range.length;

	if (end > region->size)
		return refuse(npu, NPU_BUS_ERROR,
			      "the %s reaches byte %" PRIu64 " of region %d, which has %" PRIu64,
			      what, end, range.region, region->size);
	if (write && region->read_only)
		return refuse(npu, NPU_BUS_ERROR, "the %s is in region %d, which is read-only",
			      what, range.region);
	return true;
}

uint8_t *linear_data(const struct npu *npu, struct linear range)
{
	return npu->job->regions[range.region].data + range.offset;
}

uint64_t element_offset(const struct feature_map *map, int y, int x, int c)
{
	bool right = x >= map->left_width;
	bool below = y >= map->top_height[right];

	x -= right ? map->left_width : 0;
	y -= below ? map->top_height[right] : 0;
	return map->base[2 * below + right] + y * map->stride[Y] + x * map->stride[X] +
	       c / ETHOSU_BRICK * map->stride[C] + (uint64_t)(c % ETHOSU_BRICK) * map->type.bytes;
}

struct box whole_map(const struct feature_map *map)
{
	return (struct box){ .end = { map->shape[Y], map->shape[X], map->shape[C] } };
}

/* Visits every pixel, where the driver's validator reasons about corners: each checks the other. */
bool check_map(struct npu *npu, const struct feature_map *map, bool write)
{
	int depth = map->bricks ? roundup(map->shape[C], ETHOSU_BRICK) : map->shape[C];
	struct linear last = { .region = map->region, .length = map->type.bytes };

	if (volume(map->shape) > MAX_ELEMENTS)
		return refuse(npu, NPU_UNMODELLED, "the %s is too large for the model", map->name);
	for (int y = 0; y < map->shape[Y]; y++) {
		for (int x = 0; x < map->shape[X]; x++) {
			uint64_t offset = element_offset(map, y, x, depth - 1);

			last.offset = MAX(last.offset, offset);
		}
	}
	return check_range(npu, map->name, last, write);
}

int64_t load_number(const uint8_t *bytes, struct number_type type)
{
	int64_t value = bytes[type.bytes - 1];

	if (type.is_signed && value > INT8_MAX)
		value -= 256;
	for (int i = type.bytes - 2; i >= 0; i--)
		value = value * 256 + bytes[i];
	return value;
}

int32_t *load_map(struct npu *npu, const struct feature_map *map)
{
	const uint8_t *data = npu->job->regions[map->region].data;
	int32_t *values = allocate(npu, volume(map->shape), sizeof(*values)), *next = values;

	for (int y = 0; values && y < map->shape[Y]; y++)
		for (int x = 0; x < map->shape[X]; x++)
			for (int c = 0; c < map->shape[C]; c++)
				*next++ = (int32_t)(load_number(data + element_offset(map, y, x, c),
								map->type) -
						    map->zero_point);
	return values;
}

static void store_number(uint8_t *bytes, int count, uint32_t value)
{
	for (int i = 0; i < count; i++)
		bytes[i] = value >> 8 * i;
}

void store_map(struct npu *npu, const struct feature_map *map, const int32_t *values)
{
	uint8_t *data = npu->job->regions[map->region].data;

	for (int y = 0; y < map->shape[Y]; y++)
		for (int x = 0; x < map->shape[X]; x++)
			for (int c = 0; c < map->shape[C]; c++)
				store_number(data + element_offset(map, y, x, c), map->type.bytes,
					     *values++);
}
