// SPDX-License-Identifier: MIT
/* The Fourier transform of real images, by its definition: along the rows, then the columns. */
#include <complex.h>

#include "backend/ref/ref.h"

/* The roots of unity for both lengths, then one image's transformed rows. */
uint64_t ref_rfft_scratch(const struct job *job)
{
	struct tensor x = ref_input(job, 0);
	uint64_t height = x.shape[x.rank - 2], width = last_dim(&x);

	return (width + height + height * (width / 2 + 1)) * sizeof(double complex);
}

static void list_roots(double complex *roots, size_t count)
{
	for (size_t i = 0; i < count; i++)
		roots[i] = cexp(-2 * M_PI * I * (double)i / (double)count);
}

enum nna_status ref_rfft(const struct job *job)
{
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	size_t height = x.shape[x.rank - 2], width = last_dim(&x), bins = width / 2 + 1;
	double complex *row_roots = job->scratch, *column_roots = row_roots + width;
	double complex *rows = column_roots + height;

	list_roots(row_roots, width);
	list_roots(column_roots, height);
	for (size_t image = 0, at = 0; image < x.count; image += height * width) {
		for (size_t i = 0; i < height * bins; i++) {
			rows[i] = 0;
			for (uint64_t n = 0; n < width; n++)
				rows[i] += get_real(&x, image + i / bins * width + n) *
					   row_roots[i % bins * n % width];
		}
		for (size_t i = 0; i < height * bins; i++) {
			double complex sum = 0;

			for (uint64_t n = 0; n < height; n++)
				sum += rows[n * bins + i % bins] *
				       column_roots[i / bins * n % height];
			ref_set_real(&y, at++, (float)creal(sum));
			ref_set_real(&y, at++, (float)cimag(sum));
		}
	}
	return NNA_OK;
}
