/* SPDX-License-Identifier: MIT */
/* Single elements of packed tensors of any type, and seeded random numbers. */
#ifndef BENCH_ELEMENTS_H
#define BENCH_ELEMENTS_H

#include <nnaccel/types.h>

bool is_float(enum nna_type type);

double load_float(enum nna_type type, const void *data, size_t index);
void store_float(enum nna_type type, void *data, size_t index, double value);
int64_t load_integer(enum nna_type type, const void *data, size_t index);
/* Saturates, and returns whether @value fitted. */
bool store_integer(enum nna_type type, void *data, size_t index, int64_t value);

/* The value that an element stands for, through its quantization. */
double load_real(const struct nna_tensor_desc *desc, const void *data, size_t index);
void store_real(const struct nna_tensor_desc *desc, void *data, size_t index, double value);

/* Uniform in [-1, 1). */
double random_real(uint64_t *seed);
/* Floats in [-1, 1), 8-bit and quantized integers over their range, other integers 0 or 1. */
void fill_random(const struct nna_tensor_desc *desc, void *data, uint64_t *seed);

#endif
