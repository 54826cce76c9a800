// SPDX-License-Identifier: MIT
/* Fill each input of the model from its --input file, or with seeded random values. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"
#include "elements.h"
#include "npy.h"

/* Room for a float64 array of the largest float32 tensor, within what a 32-bit size can count. */
#define MAX_FILE_BYTES (SIZE_MAX > UINT32_MAX ? 4 * NNA_MAX_TENSOR_BYTES : NNA_MAX_TENSOR_BYTES / 2)

/* The input that NAME=FILE names, or NNA_NONE. Names and paths may both hold an equals sign. */
static uint32_t named_input(const struct nna_network *network, const char *argument)
{
	for (uint32_t i = 0; i < network->input_count; i++) {
		const char *name = input_of(network, i)->name;
		size_t length = strlen(name);

		if (!strncmp(argument, name, length) && argument[length] == '=')
			return i;
	}
	return NNA_NONE;
}

/* A path or NULL for each input. Files with no name go, in order, to the inputs that are left. */
static const char **assign_paths(const struct options *options, const struct nna_network *network)
{
	const char **paths = zeroed(network->input_count, sizeof(*paths));
	uint32_t next = 0;

	if (options->input_count > network->input_count)
		die("%zu inputs were given, but the model has %u", options->input_count,
		    network->input_count);
	for (size_t i = 0; i < options->input_count; i++) {
		uint32_t index = named_input(network, options->inputs[i]);

		if (index == NNA_NONE)
			continue;
		if (paths[index])
			die("input \"%s\" was given twice", input_of(network, index)->name);
		paths[index] = options->inputs[i] + strlen(input_of(network, index)->name) + 1;
	}
	for (size_t i = 0; i < options->input_count; i++) {
		const char *argument = options->inputs[i], *equals = strchr(argument, '=');

		if (named_input(network, argument) != NNA_NONE)
			continue;
		if (equals && access(argument, F_OK))
			die("the model has no input \"%.*s\"; its first is \"%s\"",
			    (int)(equals - argument), argument, input_of(network, 0)->name);
		while (paths[next])
			next++;
		paths[next] = argument;
	}
	return paths;
}

static enum nna_status decode_raw(const char *file, size_t size, const struct nna_tensor_desc *desc,
				  void *data)
{
	if (size != nna_desc_bytes(desc))
		return nna_fail(NNA_INVALID,
				"it is no .npy, PNG or JPEG, and has %zu bytes, not %zu", size,
				nna_desc_bytes(desc));
	memcpy(data, file, size);
	for (size_t i = 0; desc->type == NNA_BOOL && i < size; i++)
		((uint8_t *)data)[i] = !!file[i];
	return NNA_OK;
}

/* Returns what to tell people of where the elements came from. */
static char *load_file(const struct options *options, const char *path,
		       const struct nna_value *input, void *data)
{
	const struct nna_tensor_desc *desc = &input->desc;
	size_t size;
	char *file = read_file(path, MAX_FILE_BYTES, &size), *source = NULL;
	enum nna_status status;

	if (is_npy(file, size)) {
		status = npy_decode(file, size, desc, data);
	} else if (is_image(file, size)) {
		const struct pixel_range *range = options->pixel_range.name ?
							  &options->pixel_range :
							  default_pixel_range(desc);

		status = image_decode(file, size, range, desc, data);
		if (!status)
			source = range ? formatted("%s, pixel range %s", path, range->name) :
					 formatted("%s, 8-bit pixels", path);
		/* Raw elements may start like a JPEG by chance. */
		else if (size == nna_desc_bytes(desc))
			status = decode_raw(file, size, desc, data);
	} else {
		status = decode_raw(file, size, desc, data);
	}
	if (status)
		die("%s does not fit input \"%s\" (%s): %s", path, input->name,
		    nna_desc_text(desc).text, nna_error());
	free(file);
	return source ?: formatted("%s", path);
}

void load_inputs(struct bench *bench)
{
	const struct nna_network *network = nna_graph_network(bench->graph);
	const char **paths = assign_paths(&bench->options, network);

	bench->inputs = zeroed(network->input_count, sizeof(*bench->inputs));
	bench->input_sources = zeroed(network->input_count, sizeof(*bench->input_sources));
	for (uint32_t i = 0; i < network->input_count; i++) {
		const struct nna_value *input = input_of(network, i);
		void *data = zeroed(nna_desc_bytes(&input->desc), 1);
		uint64_t seed = i + 1;

		if (paths[i]) {
			bench->input_sources[i] = load_file(&bench->options, paths[i], input, data);
		} else {
			fill_random(&input->desc, data, &seed);
			bench->input_sources[i] = formatted("seeded random");
		}
		bench->inputs[i] = data;
	}
	free(paths);
}
