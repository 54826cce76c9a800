// SPDX-License-Identifier: MIT
/* The networks that the bench builds for itself, through the public graph builder. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"
#include "elements.h"

struct builder {
	struct nna_graph *graph;
	uint64_t seed;
};

static struct nna_tensor_desc desc_of(const struct builder *builder, uint32_t value)
{
	return nna_graph_network(builder->graph)->values[value].desc;
}

static uint32_t add_layer(struct builder *builder, struct nna_layer_desc layer)
{
	char *name = formatted("%s_%u", nna_op_name(layer.op),
			       nna_graph_network(builder->graph)->layer_count);
	uint32_t output;

	layer.name = name;
	check(nna_graph_add_layer(builder->graph, &layer, &output));
	free(name);
	return output;
}

/* A constant of real values that are uniform within @bound of 0. */
static uint32_t add_random(struct builder *builder, const char *name, struct nna_tensor_desc desc,
			   double bound)
{
	size_t bytes = nna_desc_bytes(&desc), count = nna_desc_elements(&desc);
	void *data = zeroed(bytes, 1);
	uint32_t value;

	for (size_t i = 0; i < count; i++)
		store_real(&desc, data, i, bound * random_real(&builder->seed));
	check(nna_graph_add_constant(builder->graph, name, &desc, data, bytes, NNA_COPY, &value));
	free(data);
	return value;
}

struct convolution {
	int32_t channels, size, stride;
	bool depthwise, relu6;
};

/* Weights are encoded like @x, and as large as keeps the signal level from layer to layer. */
static uint32_t add_convolution(struct builder *builder, uint32_t x, struct convolution conv)
{
	struct nna_tensor_desc in = desc_of(builder, x);
	int32_t depth = conv.depthwise ? 1 : in.shape[3], pad = conv.size / 2;
	struct nna_tensor_desc weights = {
		in.type, 4, { conv.channels, conv.size, conv.size, depth }, in.quant
	};
	struct nna_tensor_desc bias = { .type = NNA_F32, .rank = 1, .shape = { conv.channels } };
	double bound = sqrt((conv.relu6 ? 6.0 : 3.0) / (conv.size * conv.size * depth));
	uint32_t inputs[] = { x, add_random(builder, "weights", weights, bound), NNA_NONE };
	struct nna_layer_desc layer = { .op = NNA_OP_CONV, .input_count = 2, .inputs = inputs };

	if (in.type == NNA_F32)
		inputs[layer.input_count++] = add_random(builder, "bias", bias, 0.1);
	layer.params.clamp = (struct nna_clamp){ conv.relu6, 0, 6 };
	layer.params.conv.groups = in.shape[3] / depth;
	layer.params.conv.window = (struct nna_window){
		.stride = { conv.stride, conv.stride },
		.before = { pad, pad },
		.after = { pad, pad },
	};
	return add_layer(builder, layer);
}

static uint32_t add_bottleneck(struct builder *builder, uint32_t x, int32_t expansion,
			       int32_t channels, int32_t stride)
{
	int32_t depth = desc_of(builder, x).shape[3], wide = depth * expansion;
	uint32_t y = x;

	if (expansion > 1)
		y = add_convolution(builder, y, (struct convolution){ wide, 1, 1, false, true });
	y = add_convolution(builder, y, (struct convolution){ wide, 3, stride, true, true });
	y = add_convolution(builder, y, (struct convolution){ channels, 1, 1, false, false });
	if (stride > 1 || depth != channels)
		return y;
	return add_layer(builder, (struct nna_layer_desc){ .op = NNA_OP_BINARY,
							   .params.binary.kind = NNA_BINARY_ADD,
							   .input_count = 2,
							   .inputs = (uint32_t[]){ x, y } });
}

static uint32_t add_classifier(struct builder *builder, uint32_t x, int32_t classes)
{
	struct nna_tensor_desc in = desc_of(builder, x);
	struct nna_layer_desc pool = {
		.op = NNA_OP_POOL,
		.params.pool = { .kind = NNA_POOL_AVERAGE, .size = { in.shape[1], in.shape[2] } },
		.input_count = 1,
		.inputs = &x,
	};
	struct nna_layer_desc flatten = {
		.op = NNA_OP_RESHAPE,
		.params.reshape = { 2, { in.shape[0], classes } },
		.input_count = 1,
		.inputs = &x,
	};

	x = add_layer(builder, pool);
	x = add_convolution(builder, x, (struct convolution){ classes, 1, 1, false, false });
	return add_layer(builder, flatten);
}

static uint32_t start(struct builder *builder, const struct nna_tensor_desc *input)
{
	uint32_t x;

	builder->seed = 1;
	check(nna_graph_create(&builder->graph));
	check(nna_graph_add_input(builder->graph, "input", input, &x));
	return x;
}

struct nna_graph *build_mobilenet(const struct options *options)
{
	static const struct {
		int32_t expansion, channels, blocks, stride;
	} stages[] = {
		{ 1, 16, 1, 1 }, { 6, 24, 2, 2 },  { 6, 32, 3, 2 },  { 6, 64, 4, 2 },
		{ 6, 96, 3, 1 }, { 6, 160, 3, 2 }, { 6, 320, 1, 1 },
	};
	struct nna_tensor_desc input = { .type = NNA_F32, .rank = 4, .shape = { 1, 224, 224, 3 } };
	struct builder builder;
	uint32_t x;

	for (size_t i = 0; i < options->shape_count; i++) {
		const struct nna_input_shape *shape = &options->shapes[i];

		if ((shape->name && strcmp(shape->name, "input") != 0) || shape->rank != 4 ||
		    shape->shape[3] != 3)
			die("the built-in model has one input, \"input\", of shape NxHxWx3");
		memcpy(input.shape, shape->shape, sizeof(input.shape));
	}
	x = start(&builder, &input);
	x = add_convolution(&builder, x, (struct convolution){ 32, 3, 2, false, true });
	for (size_t i = 0; i < ARRAY_SIZE(stages); i++)
		for (int32_t block = 0; block < stages[i].blocks; block++)
			x = add_bottleneck(&builder, x, stages[i].expansion, stages[i].channels,
					   block ? 1 : stages[i].stride);
	x = add_convolution(&builder, x, (struct convolution){ 1280, 1, 1, false, true });
	check(nna_graph_add_output(builder.graph, "logits", add_classifier(&builder, x, 1000)));
	return builder.graph;
}

struct nna_graph *build_dense_convolution(bool integer, int32_t batch)
{
	static const float scale = 1.0f / 1024;
	static const int32_t zero_point;
	struct nna_tensor_desc input = { integer ? NNA_I8 : NNA_F32,
					 4,
					 { batch, 12, 16, 384 },
					 { integer, 0, &scale, &zero_point } };
	struct builder builder;
	uint32_t x = start(&builder, &input);

	x = add_convolution(&builder, x, (struct convolution){ 384, 1, 1, false, false });
	check(nna_graph_add_output(builder.graph, "output", x));
	return builder.graph;
}
