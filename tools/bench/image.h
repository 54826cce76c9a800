/* SPDX-License-Identifier: MIT */
/* PNG and JPEG pictures as input tensors. */
#ifndef BENCH_IMAGE_H
#define BENCH_IMAGE_H

#include <nnaccel/types.h>

/* The real values of a black and of a white pixel, for red, green and blue. */
struct pixel_range {
	const char *name;
	double black[3], white[3];
};

bool is_image(const char *file, size_t size);
/* What floats and 16-bit inputs get by default. NULL: the pixels fill an integer's range. */
const struct pixel_range *default_pixel_range(const struct nna_tensor_desc *desc);
enum nna_status image_decode(const char *file, size_t size, const struct pixel_range *range,
			     const struct nna_tensor_desc *desc, void *data);

#endif
