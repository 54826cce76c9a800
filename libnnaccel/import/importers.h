/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_IMPORTERS_H
#define NNACCEL_IMPORTERS_H

#include <nnaccel/import.h>

/**
 * struct import_source - a model's bytes
 * @data: they live as long as the graph, so constants may borrow them
 * @bytes: how many
 * @path: the file, for finding external data; NULL for a model in memory
 * @options: never NULL
 */
struct import_source {
	const uint8_t *data;
	size_t bytes;
	const char *path;
	const struct nna_import_options *options;
};

/* Fill an empty graph, through the public builder. */
enum nna_status tflite_import(const struct import_source *source, struct nna_graph *graph);
enum nna_status onnx_import(const struct import_source *source, struct nna_graph *graph);

/* The shape that the caller asked for on this input, or NULL. */
const struct nna_input_shape *import_wanted_shape(const struct import_source *source,
						  const char *name);

/* Map a whole file read-only for as long as the graph lives. */
enum nna_status import_map_file(struct nna_graph *graph, int fd, const char *path,
				const uint8_t **data, size_t *bytes);

/* Layers that cannot be imported, gathered so that one error names them all. Starts zeroed. */
struct import_refusals {
	uint32_t count, listed;
	char text[3072];
};

void import_refuse(struct import_refusals *refusals, const char *op, const char *layer,
		   const char *reason);
/* NNA_OK if there are none. */
enum nna_status import_report_refusals(const struct import_refusals *refusals);

#endif
