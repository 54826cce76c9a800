// SPDX-License-Identifier: MIT
/* Reordering weights straight from the file, which is most of the time that an import takes. */
#include <string.h>

#include "tensor.h"

#define TILE 32

/* In bytes. */
struct dimension {
	size_t count, from, to;
};

static inline __attribute__((always_inline)) void copy_tiles(uint8_t *to, const uint8_t *from,
							     struct dimension rows,
							     struct dimension columns, size_t size)
{
	for (size_t first = 0; first < columns.count; first += TILE) {
		size_t last = MIN(first + TILE, columns.count);

		for (size_t row = 0; row < rows.count; row++)
			for (size_t column = first; column < last; column++)
				memcpy(to + row * rows.to + column * size,
				       from + row * rows.from + column * columns.from, size);
	}
}

/* The last dimension is contiguous in @to, and the one before is the closest to that in @from. */
static void copy_dimensions(uint8_t *to, const uint8_t *from, const struct dimension *d, int count)
{
	if (count > 2)
		for (size_t i = 0; i < d->count; i++)
			copy_dimensions(to + i * d->to, from + i * d->from, d + 1, count - 1);
	else if (d[1].from == d[1].to)
		for (size_t i = 0; i < d->count; i++)
			memcpy(to + i * d->to, from + i * d->from, d[1].count * d[1].to);
	else if (d[1].to == 4)
		copy_tiles(to, from, d[0], d[1], 4);
	else if (d[1].to == 1)
		copy_tiles(to, from, d[0], d[1], 1);
	else
		copy_tiles(to, from, d[0], d[1], d[1].to);
}

void onnx_gather_elements(void *to, const void *from, const struct nna_tensor_desc *desc,
			  const int64_t *strides)
{
	struct dimension dims[NNA_MAX_RANK + 2], *end = dims + ARRAY_SIZE(dims), *first = end;
	size_t size = nna_type_size(desc->type), step = size;

	if (!nna_desc_elements(desc))
		return;
	for (int32_t d = desc->rank - 1; d >= 0; step *= (size_t)desc->shape[d--]) {
		struct dimension next = { (size_t)desc->shape[d], (size_t)strides[d] * size, step };

		if (first < end && next.from == first->from * first->count)
			first->count *= next.count;
		else if (next.count > 1)
			*--first = next;
	}
	while (end - first < 2)
		*--first = (struct dimension){ 1, size, size };
	for (struct dimension *d = first; d < end - 2; d++) {
		if (d->from < end[-2].from) {
			struct dimension closer = *d;

			*d = end[-2];
			end[-2] = closer;
		}
	}
	copy_dimensions(to, from, first, (int)(end - first));
}
