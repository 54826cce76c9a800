// SPDX-License-Identifier: MIT
/* The real Fourier transform as products with its matrices, which suits the sizes in networks. */
#include "backend/cpu/ops/ops.h"

#define MOST_LENGTH 2048

static double angle(size_t frequency, size_t time, size_t length)
{
	return 2 * M_PI * (double)(frequency * time % length) / (double)length;
}

/* Rows for each bin's real and imaginary part; with two @forms, then for the bins times -i. */
static struct cpu_tensor *row_matrix(struct cpu_build *b, const struct cpu_tensor *x, int32_t forms)
{
	int32_t width = (int32_t)cpu_channels(x), bins = width / 2 + 1;
	struct cpu_tensor *matrix = cpu_new_shaped(b, x, cpu_shape(forms * bins * 2, width));
	float *to = cpu_make_constant(b, matrix);

	for (int32_t row = 0; to && row < forms * bins * 2; row++) {
		int32_t quarter_turns = row % 2 + row / (2 * bins);

		for (int32_t n = 0; n < width; n++)
			*to++ = (float)cos(angle(row / 2 % bins, n, width) +
					   quarter_turns * M_PI_2);
	}
	return matrix;
}

static struct cpu_tensor *column_matrix(struct cpu_build *b, const struct cpu_tensor *x,
					int32_t height)
{
	struct cpu_tensor *matrix = cpu_new_shaped(b, x, cpu_shape(height, 2 * height));
	float *to = cpu_make_constant(b, matrix);

	for (int32_t row = 0; to && row < height; row++) {
		for (int32_t n = 0; n < height; n++) {
			*to++ = (float)cos(angle(row, n, height));
			*to++ = (float)sin(angle(row, n, height));
		}
	}
	return matrix;
}

bool cpu_rewrite_rfft(struct cpu_build *b, const struct cpu_step *step)
{
	struct cpu_tensor *x = step->in[0], *y = step->out[0], *rows;
	int32_t height = x->desc.shape[x->desc.rank - 2], width = (int32_t)cpu_channels(x);
	int32_t images = (int32_t)cpu_pixels(x) / height, parts = 2 * (width / 2 + 1),
		forms = 1 + (height > 1);

	if (!cpu_is_f32(x) || !cpu_is_f32(y) || MAX(height, width) > MOST_LENGTH || b->frugal)
		return false;
	rows = cpu_op(b, NNA_OP_FULLY_CONNECTED, &(struct nna_params){ .conv.groups = 1 },
		      cpu_new_shaped(b, x, cpu_shape(images * height, forms * parts)),
		      cpu_reshape(b, x, cpu_shape(images * height, width)),
		      row_matrix(b, x, forms));
	if (height > 1)
		rows = cpu_op(b, NNA_OP_MATMUL, NULL,
			      cpu_new_shaped(b, x, cpu_shape(images, height, parts)),
			      column_matrix(b, x, height),
			      cpu_reshape(b, rows, cpu_shape(images, 2 * height, parts)));
	cpu_op(b, CPU_OP_MOVE, NULL, y, rows);
	return true;
}
