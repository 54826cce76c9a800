/* SPDX-License-Identifier: MIT */
/* Graphs from .tflite and .onnx files, told apart by their contents. */
#ifndef NNACCEL_IMPORT_H
#define NNACCEL_IMPORT_H

#include <nnaccel/graph.h>

/* The shape to give an input, by name, or the only input if @name is NULL. */
struct nna_input_shape {
	const char *name;
	int32_t rank;
	int32_t shape[NNA_MAX_RANK];
};

/* Like all options: set @size to sizeof, leave the rest 0 for the defaults, or pass NULL. */
struct nna_import_options {
	size_t size;
	size_t shape_count;
	const struct nna_input_shape *shapes;
};

/* The file is mapped, not copied: replace it by renaming, never by writing over it. */
NNA_API enum nna_status nna_import_file(const char *path, const struct nna_import_options *options,
					struct nna_graph **graph);
NNA_API enum nna_status nna_import_memory(const void *data, size_t bytes,
					  enum nna_ownership ownership,
					  const struct nna_import_options *options,
					  struct nna_graph **graph);

#endif
