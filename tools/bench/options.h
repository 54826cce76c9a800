/* SPDX-License-Identifier: MIT */
/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <nnaccel/nnaccel.h>

#include "image.h"

/* Where the input and output tensors live. */
enum tensor_memory {
	TENSORS_SHARED,
	TENSORS_HOST,
	TENSORS_DEVICE,
};

struct options {
	const char *model; /* NULL for the built-in one */
	struct nna_compile_options compile;
	struct nna_input_shape *shapes;
	size_t shape_count;
	const char **inputs;
	size_t input_count;
	struct pixel_range pixel_range; /* no name: the default for each input */
	enum tensor_memory tensors;
	uint32_t runs; /* 0: decided by the clock */
	uint32_t contexts;
	double peak_gmacs; /* 0: measured */
	const char *output_dir, *labels, *compare, *trace, *dot;
	bool profile, list, json;
};

/* Exits after --help and --version, and on wrong usage. */
void options_parse(int argc, char **argv, struct options *options);
void options_free(struct options *options);

#endif
