// SPDX-License-Identifier: MIT
/* Opening a model and choosing its importer. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "graph/error.h"
#include "import/importers.h"

struct mapping {
	void *data;
	size_t bytes;
};

static void unmap(void *data)
{
	struct mapping *mapping = data;

	munmap(mapping->data, mapping->bytes);
	free(mapping);
}

enum nna_status import_map_file(struct nna_graph *graph, int fd, const char *path,
				const uint8_t **data, size_t *bytes)
{
	struct mapping *mapping;
	struct stat info;

	if (fstat(fd, &info) || !S_ISREG(info.st_mode))
		return nna_fail(NNA_INVALID, "%s is not a regular file", path);
	if (!info.st_size)
		return nna_fail(NNA_INVALID, "%s is empty", path);
	if ((uint64_t)info.st_size > PTRDIFF_MAX)
		return nna_fail(NNA_NO_MEMORY, "%s does not fit in the address space", path);
	mapping = new_array(struct mapping, 1);
	if (!mapping)
		return nna_no_memory();
	mapping->bytes = info.st_size;
	mapping->data = mmap(NULL, mapping->bytes, PROT_READ, MAP_PRIVATE, fd, 0);
	if (mapping->data == MAP_FAILED) {
		nna_set_error("cannot map %s: %s", path, strerror(errno));
		free(mapping);
		return NNA_NO_MEMORY;
	}
	*data = mapping->data;
	*bytes = mapping->bytes;
	return nna_graph_on_release(graph, unmap, mapping);
}

const struct nna_input_shape *import_wanted_shape(const struct import_source *source,
						  const char *name)
{
	for (size_t i = 0; i < source->options->shape_count; i++) {
		const struct nna_input_shape *shape = &source->options->shapes[i];

		if (!shape->name || !strcmp(shape->name, name))
			return shape;
	}
	return NULL;
}

void import_refuse(struct import_refusals *refusals, const char *op, const char *layer,
		   const char *reason)
{
	size_t used = strlen(refusals->text), room = sizeof(refusals->text) - used;
	bool why = reason && *reason;
	size_t length;

	refusals->count++;
	length = snprintf(refusals->text + used, room, "%s%.80s in layer \"%.120s\"%s%.300s%s",
			  used ? "; " : "", op, layer, why ? " (" : "", why ? reason : "",
			  why ? ")" : "");
	if (length < room)
		refusals->listed++;
	else
		refusals->text[used] = '\0';
}

enum nna_status import_report_refusals(const struct import_refusals *refusals)
{
	if (!refusals->count)
		return NNA_OK;
	nna_set_error("unsupported operator%s: %s", refusals->count > 1 ? "s" : "", refusals->text);
	if (refusals->listed < refusals->count)
		nna_set_error("%s; and %u more", nna_error(), refusals->count - refusals->listed);
	return NNA_UNSUPPORTED;
}

/* A shape that no input took is a misspelt name, and the model would run at another size. */
static enum nna_status check_shapes_used(const struct nna_import_options *options,
					 const struct nna_network *net)
{
	for (size_t i = 0; i < options->shape_count; i++) {
		const char *name = options->shapes[i].name;
		bool found = !name && net->input_count == 1;

		for (uint32_t j = 0; name && j < net->input_count; j++)
			found |= !strcmp(net->values[net->inputs[j]].name, name);
		if (!found && name)
			return nna_fail(NNA_INVALID, "the model has no input named \"%s\"", name);
		if (!found)
			return nna_fail(NNA_INVALID,
					"the model has %u inputs, so a shape needs a name",
					net->input_count);
	}
	return NNA_OK;
}

/* ONNX has no signature, but protobuf writers start with field 1, the IR version. */
static bool looks_like_onnx(const struct import_source *source)
{
	const char *extension = source->path ? strrchr(source->path, '.') : NULL;

	return (source->bytes && source->data[0] == 0x08) ||
	       (extension && !strcasecmp(extension, ".onnx"));
}

static enum nna_status import_format(const struct import_source *source, struct nna_graph *graph)
{
	if (source->bytes >= 8 && !memcmp(source->data + 4, "TFL3", 4))
		return tflite_import(source, graph);
	if (!looks_like_onnx(source))
		return nna_fail(NNA_INVALID, "this is neither a TFLite nor an ONNX model");
#ifdef NNACCEL_ONNX
	return onnx_import(source, graph);
#else
	return nna_fail(NNA_UNSUPPORTED, "this libnnaccel was built without the ONNX importer");
#endif
}

static enum nna_status import(struct import_source source, struct nna_graph *graph)
{
	struct nna_import_options options;
	enum nna_status status = options_read(&options, sizeof(options), source.options);

	for (size_t i = 0; !status && i < options.shape_count; i++)
		if (options.shapes[i].rank < 0 || options.shapes[i].rank > NNA_MAX_RANK)
			status = nna_fail(NNA_INVALID, "an input shape has rank %d",
					  options.shapes[i].rank);
	source.options = &options;
	if (!status)
		status = import_format(&source, graph);
	if (!status)
		status = check_shapes_used(&options, nna_graph_network(graph));
	if (status && source.path)
		nna_set_error("%s: %s", source.path, nna_error());
	return status;
}

static enum nna_status finish(enum nna_status status, struct nna_graph **graph)
{
	if (status) {
		nna_graph_release(*graph);
		*graph = NULL;
	}
	return status;
}

enum nna_status nna_import_file(const char *path, const struct nna_import_options *options,
				struct nna_graph **graph)
{
	struct import_source source = { .path = path, .options = options };
	/* Without O_NONBLOCK a FIFO would hang here instead of being refused. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	enum nna_status status;

	*graph = NULL;
	if (fd < 0)
		return nna_fail(NNA_INVALID, "cannot open %s: %s", path, strerror(errno));
	status = nna_graph_create(graph);
	if (!status)
		status = import_map_file(*graph, fd, path, &source.data, &source.bytes);
	close(fd);
	return finish(status ? status : import(source, *graph), graph);
}

enum nna_status nna_import_memory(const void *data, size_t bytes, enum nna_ownership ownership,
				  const struct nna_import_options *options,
				  struct nna_graph **graph)
{
	struct import_source source = { .data = data, .bytes = bytes, .options = options };
	enum nna_status status = nna_graph_create(graph);

	if (!status && (!data || !bytes))
		status = nna_fail(NNA_INVALID, "the model is empty");
	if (!status && ownership != NNA_BORROW) {
		void *copy = malloc(bytes);

		if (!copy)
			return finish(nna_no_memory(), graph);
		source.data = memcpy(copy, data, bytes);
		status = nna_graph_on_release(*graph, free, copy);
	}
	return finish(status ? status : import(source, *graph), graph);
}
