// SPDX-License-Identifier: MIT
/*
 * The custom operator that Arm's Vela leaves in place of the layers that it has compiled. Where
 * its operands lie is in the model's metadata: the memory plan for TensorFlow Lite Micro.
 */
#include <endian.h>
#include <string.h>

#include "base.h"
#include "reader.h"

#define MODEL_METADATA 6
#define BUFFER_DATA 0
#define PLAN_HEADER_WORDS 3

enum {
	METADATA_NAME,
	METADATA_BUFFER
};
enum {
	INPUT_CODE,
	INPUT_CONSTANTS,
	INPUT_ARENA,
	INPUT_CACHE,
	INPUT_FIRST
};

static struct fb_vector find_plan(struct reader *r)
{
	struct fb_vector entries = fb_vector(fb_root(&r->file), MODEL_METADATA, 4);

	for (uint32_t i = 0; i < entries.count; i++) {
		struct fb_table entry = fb_table_at(entries, i);

		if (!strcmp(fb_string(entry, METADATA_NAME), "OfflineMemoryAllocation"))
			return fb_vector(fb_table_at(r->buffers,
						     fb_int(entry, METADATA_BUFFER, 4, 0)),
					 BUFFER_DATA, 1);
	}
	return fb_range(&r->file, 0, 0);
}

/* Negative if the plan has no place for the tensor. */
static int32_t planned_offset(struct fb_vector plan, int64_t tensor)
{
	uint64_t at = (PLAN_HEADER_WORDS + (uint64_t)tensor) * sizeof(uint32_t);
	uint32_t word;

	if (tensor < 0 || at + sizeof(word) > plan.count)
		return -1;
	memcpy(&word, (const uint8_t *)fb_data(plan) + at, sizeof(word));
	return (int32_t)le32toh(word);
}

static int32_t area_bytes(struct reader *r, const struct node *node, uint32_t input)
{
	const struct tensor *tensor =
		tensor_declared(r, node->subgraph, fb_int_at(node->inputs, input));

	if (tensor && nna_desc_check(&tensor->desc))
		lower_fail(&r->l, NNA_INVALID, "its working memory: %s", nna_error());
	return tensor && !r->l.status ? (int32_t)nna_desc_bytes(&tensor->desc) : 0;
}

static uint32_t read_input(struct reader *r, const struct node *node, uint32_t input)
{
	int64_t index = fb_int_at(node->inputs, input);
	uint32_t value = tensor_read(r, node->subgraph, index).value;
	const struct tensor *tensor = tensor_declared(r, node->subgraph, index);
	struct nna_tensor_desc desc = lower_desc(&r->l, value);

	if (tensor && tensor->state != NNA_NONE)
		lower_fail(&r->l, NNA_UNSUPPORTED,
			   "it keeps state; use the model from before Vela");
	if (tensor && !nna_desc_same_shape(&desc, &tensor->desc))
		lower_fail(&r->l, NNA_UNSUPPORTED, "Vela compiled it for %s, not %s",
			   nna_desc_text(&tensor->desc).text, nna_desc_text(&desc).text);
	return value;
}

static uint32_t read_offsets(struct reader *r, const struct node *node, int32_t *offsets)
{
	uint32_t inputs = node->inputs.count - INPUT_FIRST, count = inputs + node->outputs.count;
	struct fb_vector plan = find_plan(r);
	struct nna_tensor_desc list = { .type = NNA_I32, .rank = 1, .shape = { (int32_t)count } };
	int32_t arena = planned_offset(plan, fb_int_at(node->inputs, INPUT_ARENA));

	for (uint32_t i = 0; i < count; i++) {
		offsets[i] = planned_offset(plan, i < inputs ?
							  fb_int_at(node->inputs, INPUT_FIRST + i) :
							  fb_int_at(node->outputs, i - inputs));
		if (arena < 0 || offsets[i] < 0 || node->subgraph != r->subgraphs)
			lower_fail(
				&r->l, NNA_UNSUPPORTED,
				"its tensors have no place in the main memory plan, as with Vela's --separate-io-regions; use the model from before Vela");
		else
			offsets[i] -= arena;
	}
	return lower_constant(&r->l, &list, offsets);
}

/* Each array has room for all the operands. */
static void add_layer(struct reader *r, const struct node *node, uint32_t *values, int32_t *offsets,
		      struct nna_tensor_desc *declared)
{
	struct nna_layer_desc layer = {
		.op = NNA_OP_PRECOMPILED,
		.params.precompiled = { area_bytes(r, node, INPUT_ARENA),
					area_bytes(r, node, INPUT_CACHE) },
		.input_count = NNA_PRECOMPILED_INPUTS,
		.inputs = values,
		.output_count = node->outputs.count,
		.outputs = declared,
	};
	uint32_t *results = values + node->inputs.count;

	values[NNA_PRECOMPILED_CODE] = read_input(r, node, INPUT_CODE);
	values[NNA_PRECOMPILED_CONSTANTS] = read_input(r, node, INPUT_CONSTANTS);
	values[NNA_PRECOMPILED_OFFSETS] = read_offsets(r, node, offsets);
	for (uint32_t i = INPUT_FIRST; i < node->inputs.count; i++)
		values[layer.input_count++] = read_input(r, node, i);
	for (uint32_t i = 0; i < layer.output_count; i++) {
		const struct tensor *tensor =
			tensor_declared(r, node->subgraph, fb_int_at(node->outputs, i));

		if (tensor)
			declared[i] = tensor->desc;
	}
	lower_layer(&r->l, &layer, results);
	for (uint32_t i = 0; i < layer.output_count && !r->l.status; i++)
		tensor_write(r, node->subgraph, fb_int_at(node->outputs, i),
			     (struct operand){ results[i], NNA_NONE, NNA_NONE });
}

bool precompiled_lower(struct reader *r, const struct node *node, const struct tflite_operator *op)
{
	size_t operands = (size_t)node->inputs.count + node->outputs.count;
	struct nna_tensor_desc *declared;
	int32_t *offsets;
	uint32_t *values;

	if (op->code != TFLITE_CUSTOM || strcmp(op->custom_name, "ethos-u") != 0)
		return false;
	values = new_array(uint32_t, operands);
	offsets = new_array(int32_t, operands);
	declared = new_array(struct nna_tensor_desc, node->outputs.count);
	if (node->inputs.count < INPUT_FIRST || !node->outputs.count)
		lower_fail(&r->l, NNA_INVALID, "it lacks an input or an output");
	else if (!values || !offsets || !declared)
		lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
	else
		add_layer(r, node, values, offsets, declared);
	free(values);
	free(offsets);
	free(declared);
	return true;
}
