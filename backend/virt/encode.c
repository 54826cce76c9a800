// SPDX-License-Identifier: MIT
/* Values and layers go into the stream as they are, so no operator has code here. */
#include <nnaccel/model.h>
#include <string.h>

#include "backend/virt/encode.h"
#include "uapi/nnaccel_stream.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "constants are copied as they are");
_Static_assert(NNA_MAX_RANK == NNACCEL_STREAM_MAX_RANK, "every shape fits");
_Static_assert(NNA_NONE == NNACCEL_STREAM_ABSENT, "operands are copied as they are");
_Static_assert(sizeof(struct nna_params) == NNACCEL_STREAM_PARAM_WORDS * sizeof(uint32_t),
	       "parameters travel whole");

struct writer {
	char *stream;
	uint64_t size;
};

static void put(struct writer *writer, const void *data, size_t bytes)
{
	if (writer->stream && bytes)
		memcpy(writer->stream + writer->size, data, bytes);
	writer->size += bytes;
}

/* Pad the command that began at @start, and give it its opcode and size. */
static void end_command(struct writer *writer, uint64_t start, enum nnaccel_stream_opcode opcode)
{
	struct nnaccel_stream_command command = { .opcode = opcode };

	writer->size += -writer->size % NNACCEL_STREAM_ALIGN;
	command.size = writer->size - start;
	if (writer->stream)
		memcpy(writer->stream + start, &command, sizeof(command));
}

static void put_tensor(struct writer *writer, const struct nna_network *network, uint32_t index)
{
	const struct nna_value *value = &network->values[index];
	const struct nna_quant *quant = &value->desc.quant;
	struct nnaccel_stream_tensor tensor = {
		.storage = value->data ? NNACCEL_TENSOR_CONSTANT : NNACCEL_TENSOR_INNER,
		.type = value->desc.type,
		.element_size = nna_type_size(value->desc.type),
		.rank = value->desc.rank,
		.quant_count = quant->count,
		.quant_axis = quant->axis,
	};
	uint64_t start = writer->size;

	memcpy(tensor.shape, value->desc.shape, tensor.rank * sizeof(tensor.shape[0]));
	for (uint32_t port = 0; port < network->input_count + network->output_count; port++) {
		if (virt_port_value(network, port) != index)
			continue;
		tensor.storage = port < network->input_count ? NNACCEL_TENSOR_INPUT :
							       NNACCEL_TENSOR_OUTPUT;
		tensor.region = port;
	}

	put(writer, &tensor, sizeof(tensor));
	put(writer, quant->scale, quant->count * sizeof(*quant->scale));
	put(writer, quant->zero_point, quant->count * sizeof(*quant->zero_point));
	if (value->data)
		put(writer, value->data, nna_desc_bytes(&value->desc));
	end_command(writer, start, NNACCEL_CMD_TENSOR);
}

static void put_layer(struct writer *writer, const struct nna_layer *layer)
{
	struct nnaccel_stream_layer command = {
		.op = layer->op,
		.input_count = layer->input_count,
		.output_count = layer->output_count,
	};
	uint64_t start = writer->size;

	memcpy(command.params, &layer->params, sizeof(command.params));
	put(writer, &command, sizeof(command));
	put(writer, layer->inputs, layer->input_count * sizeof(*layer->inputs));
	put(writer, layer->outputs, layer->output_count * sizeof(*layer->outputs));
	end_command(writer, start, NNACCEL_CMD_LAYER);
}

uint64_t virt_encode(const struct nna_network *network, uint32_t compile_flags, void *stream)
{
	const struct nnaccel_stream_header header = {
		.magic = NNACCEL_STREAM_MAGIC,
		.version = NNACCEL_STREAM_VERSION,
		.flags = (compile_flags & NNA_EXACT ? NNACCEL_STREAM_EXACT : 0) |
			 (compile_flags & NNA_ALLOW_FP16 ? NNACCEL_STREAM_FP16 : 0),
	};
	struct writer writer = { .stream = stream };

	put(&writer, &header, sizeof(header));
	for (uint32_t i = 0; i < network->value_count; i++)
		put_tensor(&writer, network, i);
	for (uint32_t i = 0; i < network->layer_count; i++)
		put_layer(&writer, &network->layers[i]);
	return writer.size;
}
