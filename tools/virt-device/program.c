// SPDX-License-Identifier: MIT
/* The guest's kernel checked the stream too, but the guest is not ours to rely on. */
#include <stdlib.h>
#include <string.h>

#include "program.h"

#define bad_stream(why) nna_fail(NNA_INVALID, "the stream is malformed: %s", why)

struct tensor {
	uint32_t storage, region, offset;
	struct nna_tensor_desc desc;
	uint32_t value; /* in the graph, or NNA_NONE until a layer writes it */
};

struct decoder {
	const struct host *host;
	struct nna_graph *graph;
	struct program *program;
	struct tensor *tensors;
	uint32_t tensor_count;
};

static size_t padded(uint64_t size)
{
	return (size + NNACCEL_STREAM_ALIGN - 1) / NNACCEL_STREAM_ALIGN * NNACCEL_STREAM_ALIGN;
}

static void add_port(struct program *program, const struct tensor *tensor, uint32_t index)
{
	program->ports[program->port_count++] = (struct port){
		.region = tensor->region,
		.offset = tensor->offset,
		.bytes = nna_desc_bytes(&tensor->desc),
		.output = tensor->storage == NNACCEL_TENSOR_OUTPUT,
		.index = index,
	};
}

static enum nna_status decode_desc(const struct nnaccel_stream_tensor *command,
				   struct nna_tensor_desc *desc)
{
	const float *scale = (const float *)(command + 1);
	enum nna_status status;

	if (command->command.size < sizeof(*command) ||
	    command->quant_count > (command->command.size - sizeof(*command)) / 8)
		return bad_stream("a tensor is cut short");
	*desc = (struct nna_tensor_desc){
		.type = command->type,
		.rank = (int32_t)command->rank,
		.quant = { command->quant_count, (int32_t)command->quant_axis, scale,
			   (const int32_t *)(scale + command->quant_count) },
	};
	memcpy(desc->shape, command->shape, sizeof(desc->shape));
	status = nna_desc_check(desc);
	if (!status && nna_type_size(desc->type) != command->element_size)
		return bad_stream("a tensor's element size is not its type's");
	return status;
}

static enum nna_status decode_tensor(struct decoder *decoder,
				     const struct nnaccel_stream_tensor *command)
{
	struct nna_tensor_desc desc;
	enum nna_status status = decode_desc(command, &desc);
	struct tensor *tensor;
	size_t head, bytes;

	if (status)
		return status;
	head = sizeof(*command) + (size_t)command->quant_count * 8;
	bytes = command->storage == NNACCEL_TENSOR_CONSTANT ? nna_desc_bytes(&desc) : 0;
	if (command->command.size != padded((uint64_t)head + bytes))
		return bad_stream("a tensor has the wrong length");
	tensor = &decoder->tensors[decoder->tensor_count++];
	*tensor = (struct tensor){ command->storage, command->region, command->offset, desc,
				   NNA_NONE };

	switch (command->storage) {
	case NNACCEL_TENSOR_CONSTANT:
		return nna_graph_add_constant(decoder->graph, NULL, &desc,
					      (const char *)command + head, bytes, NNA_BORROW,
					      &tensor->value);
	case NNACCEL_TENSOR_INPUT:
		add_port(decoder->program, tensor, nna_graph_network(decoder->graph)->input_count);
		return nna_graph_add_input(decoder->graph, NULL, &desc, &tensor->value);
	case NNACCEL_TENSOR_INNER:
	case NNACCEL_TENSOR_OUTPUT:
		return NNA_OK;
	default:
		return bad_stream("a tensor's storage is unknown");
	}
}

/* @values has room for every operand, and @descs for every output. */
static enum nna_status add_layer(struct decoder *decoder,
				 const struct nnaccel_stream_layer *command, uint32_t *values,
				 struct nna_tensor_desc *descs)
{
	const uint32_t inputs = command->input_count, outputs = command->output_count;
	struct nna_layer_desc layer = {
		.op = command->op,
		.input_count = inputs,
		.inputs = values,
		.output_count = outputs,
		.outputs = descs,
	};
	enum nna_status status;

	_Static_assert(sizeof(layer.params) == sizeof(command->params), "parameters travel whole");
	memcpy(&layer.params, command->params, sizeof(layer.params));
	for (uint32_t i = 0; i < inputs + outputs; i++) {
		uint32_t index = command->operands[i];

		values[i] = NNA_NONE;
		if (i < inputs && index == NNACCEL_STREAM_ABSENT)
			continue;
		if (index >= decoder->tensor_count)
			return bad_stream("a layer names an unknown tensor");
		values[i] = decoder->tensors[index].value;
		if ((values[i] == NNA_NONE) == (i < inputs))
			return bad_stream(
				"a tensor is read before it is written, or written twice");
		if (i >= inputs)
			descs[i - inputs] = decoder->tensors[index].desc;
	}

	status = nna_graph_add_layer(decoder->graph, &layer, values + inputs);
	for (uint32_t i = inputs; !status && i < inputs + outputs; i++) {
		const struct nna_network *network = nna_graph_network(decoder->graph);
		struct tensor *tensor = &decoder->tensors[command->operands[i]];
		const struct nna_tensor_desc *made = &network->values[values[i]].desc;

		if (!nna_desc_same_shape(made, &tensor->desc) || made->type != tensor->desc.type)
			return bad_stream("a layer does not make the tensor that it names");
		tensor->value = values[i];
	}
	return status;
}

static enum nna_status decode_layer(struct decoder *decoder,
				    const struct nnaccel_stream_layer *command)
{
	struct nna_tensor_desc *descs;
	enum nna_status status;
	uint64_t operands;
	uint32_t *values;

	if (command->command.size < sizeof(*command))
		return bad_stream("a layer is cut short");
	operands = (uint64_t)command->input_count + command->output_count;
	if (!command->output_count || operands > command->command.size / 4 ||
	    command->command.size != padded(sizeof(*command) + operands * 4))
		return bad_stream("a layer has the wrong length");
	if (command->op >= NNA_OP_COUNT || decoder->host->declined[command->op])
		return nna_fail(NNA_UNSUPPORTED, "the device does not take operator %u",
				command->op);

	values = calloc(operands, sizeof(*values));
	descs = calloc(command->output_count, sizeof(*descs));
	status = values && descs ? add_layer(decoder, command, values, descs) : nna_no_memory();
	free(values);
	free(descs);
	return status;
}

/* Checks the framing, so that the commands can be walked afterwards. */
static enum nna_status count_tensors(const char *stream, size_t size, uint32_t *count)
{
	const struct nnaccel_stream_header *header = (const void *)stream;
	const struct nnaccel_stream_command *command;

	if (size < sizeof(*header) || size != padded(size) ||
	    header->magic != NNACCEL_STREAM_MAGIC || header->version != NNACCEL_STREAM_VERSION)
		return bad_stream("its header is wrong");
	*count = 0;
	for (size_t at = sizeof(*header); at < size; at += command->size) {
		command = (const void *)(stream + at);
		if (!command->size || command->size > size - at ||
		    command->size != padded(command->size))
			return bad_stream("a command has the wrong length");
		*count += command->opcode == NNACCEL_CMD_TENSOR;
	}
	return NNA_OK;
}

static enum nna_status decode(struct decoder *decoder, const char *stream, size_t size)
{
	const struct nnaccel_stream_command *command;
	enum nna_status status = NNA_OK;
	uint32_t count;

	status = count_tensors(stream, size, &count);
	if (status)
		return status;
	decoder->tensors = calloc(count + 1, sizeof(*decoder->tensors));
	decoder->program->ports = calloc(count + 1, sizeof(*decoder->program->ports));
	if (!decoder->tensors || !decoder->program->ports)
		return nna_no_memory();

	for (size_t at = sizeof(struct nnaccel_stream_header); !status && at < size;
	     at += command->size) {
		command = (const void *)(stream + at);
		if (command->opcode == NNACCEL_CMD_TENSOR)
			status = decode_tensor(decoder, (const void *)command);
		else if (command->opcode == NNACCEL_CMD_LAYER)
			status = decode_layer(decoder, (const void *)command);
		else
			status = bad_stream("a command is unknown");
	}

	for (uint32_t i = 0; !status && i < decoder->tensor_count; i++) {
		const struct tensor *tensor = &decoder->tensors[i];

		if (tensor->storage != NNACCEL_TENSOR_OUTPUT)
			continue;
		if (tensor->value == NNA_NONE)
			return bad_stream("no layer writes an output");
		add_port(decoder->program, tensor, nna_graph_network(decoder->graph)->output_count);
		status = nna_graph_add_output(decoder->graph, NULL, tensor->value);
	}
	return status;
}

static enum nna_status compile(const struct decoder *decoder,
			       const struct nnaccel_stream_header *header)
{
	struct nna_compile_options options = decoder->host->options;
	struct program *program = decoder->program;
	struct nna_model *model;
	enum nna_status status;
	size_t largest = 1;

	memcpy(program->label, header->label, sizeof(header->label));
	if (!nna_graph_network(decoder->graph)->output_count)
		return NNA_OK;
	for (uint32_t i = 0; i < program->port_count; i++)
		if (program->ports[i].bytes > largest)
			largest = program->ports[i].bytes;
	program->staging = malloc(largest);
	if (!program->staging)
		return nna_no_memory();

	options.flags = (header->flags & NNACCEL_STREAM_EXACT ? NNA_EXACT : 0) |
			(header->flags & NNACCEL_STREAM_FP16 ? NNA_ALLOW_FP16 : 0);
	status = nna_compile(decoder->host->runtime, decoder->graph, &options, &model);
	if (status)
		return status;
	status = nna_context_create(model, &program->context);
	nna_model_release(model);
	return status;
}

enum nna_status program_load(const struct host *host, void *stream, size_t size,
			     struct program **program)
{
	struct decoder decoder = { .host = host };
	enum nna_status status = nna_graph_create(&decoder.graph);

	if (status) {
		free(stream);
		return status;
	}
	decoder.program = calloc(1, sizeof(*decoder.program));
	status = nna_graph_on_release(decoder.graph, free, stream);
	if (!status)
		status = decoder.program ? decode(&decoder, stream, size) : nna_no_memory();
	if (!status)
		status = compile(&decoder, stream);
	nna_graph_release(decoder.graph);
	free(decoder.tensors);

	if (status)
		program_free(decoder.program);
	else
		*program = decoder.program;
	return status;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	nna_context_destroy(program->context);
	free(program->staging);
	free(program->ports);
	free(program);
}
