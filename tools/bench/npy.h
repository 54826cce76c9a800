/* SPDX-License-Identifier: MIT */
/* NumPy's .npy files. */
#ifndef BENCH_NPY_H
#define BENCH_NPY_H

#include <nnaccel/types.h>

bool is_npy(const char *file, size_t size);
/* @file has a NUL after its @size bytes. */
enum nna_status npy_decode(const char *file, size_t size, const struct nna_tensor_desc *desc,
			   void *data);
void npy_save(const char *path, const struct nna_tensor_desc *desc, const void *data);

#endif
