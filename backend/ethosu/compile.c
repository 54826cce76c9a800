// SPDX-License-Identifier: MIT
/* The passes of the compiler, in order. */
#include <string.h>

#include "backend/ethosu/plan.h"

uint8_t *u65_reserve(struct u65_bytes *bytes, size_t size)
{
	if (!bytes->failed && size > bytes->capacity - bytes->size) {
		size_t capacity = MAX(2 * bytes->capacity, bytes->size + size);
		uint8_t *data = realloc(bytes->data, capacity);

		bytes->failed = !data;
		if (data)
			*bytes = (struct u65_bytes){ data, bytes->size, capacity, false };
	}
	return bytes->failed ? NULL : bytes->data + bytes->size;
}

void u65_append(struct u65_bytes *bytes, const void *data, size_t size)
{
	uint8_t *room = u65_reserve(bytes, size);

	if (room) {
		memcpy(room, data, size);
		bytes->size += size;
	}
}

void u65_bytes_free(struct u65_bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct u65_bytes){ 0 };
}

static size_t add_constant(struct u65_bytes *constants, const void *data, size_t size)
{
	static const uint8_t zeros[ETHOSU_ALIGN];
	size_t offset = constants->size;

	u65_append(constants, data, size);
	u65_append(constants, zeros, -size % ETHOSU_ALIGN);
	return offset;
}

static void add_tensors(struct u65_plan *plan)
{
	const struct nna_network *net = plan->net;
	struct u65_buffer *arena = &plan->tensors[u65_arena(net)].buffer;

	for (uint32_t i = 0; i < net->value_count; i++) {
		plan->tensors[i].buffer.memory = net->values[i].data ? U65_CONSTANTS : U65_SCRATCH;
		plan->tensors[i].buffer.size = nna_desc_bytes(&net->values[i].desc);
	}
	arena->memory = U65_SCRATCH;
	for (uint32_t i = 0; i < net->layer_count; i++) {
		const struct nna_precompiled_params *params = &net->layers[i].params.precompiled;
		size_t cache = (size_t)params->cache_bytes;

		if (net->layers[i].op == NNA_OP_PRECOMPILED)
			arena->size =
				MAX(arena->size, u65_cache_offset(params) +
							 (cache > plan->sram_bytes ? cache : 0));
	}
	for (uint32_t port = 0; port < net->input_count + net->output_count; port++) {
		struct u65_tensor *tensor =
			&plan->tensors[port < net->input_count ?
					       net->inputs[port] :
					       net->outputs[port - net->input_count]];

		tensor->buffer.memory = U65_PORT;
		tensor->port = port;
	}
}

static enum nna_status add_constants(struct u65_plan *plan)
{
	struct u65_bytes *constants = &plan->program->constants;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; i < plan->net->value_count; i++) {
		struct u65_buffer *buffer = &plan->tensors[i].buffer;

		if (buffer->memory == U65_CONSTANTS && plan->tensors[i].readers)
			buffer->offset =
				add_constant(constants, plan->net->values[i].data, buffer->size);
	}
	for (struct u65_op *op = plan->ops; !status && op < plan->ops + plan->op_count; op++) {
		if (op->has_table)
			op->table_offset = add_constant(constants, op->table, sizeof(op->table));
		u65_choose_block(plan, op);
		if (u65_has_weights(op))
			status = u65_encode_filter(plan, op);
	}
	return constants->failed ? nna_no_memory() : status;
}

static const char *kernel_name(const struct u65_op *op)
{
	if (op->stream)
		return "vela";
	if (op->code == ETHOSU_OP_CONV)
		return u65_part_kernel(op) ? "conv_part_kernel" : "conv_depth_first";
	if (op->code == ETHOSU_OP_DEPTHWISE)
		return "depthwise";
	if (op->code == ETHOSU_OP_ELEMENTWISE)
		return "elementwise";
	if (op->window[U65_Y].size * op->window[U65_X].size > 1)
		return "pool";
	return op->has_table ? "table" : "copy";
}

static void name_kernels(const struct u65_plan *plan, const char **kernels)
{
	for (uint32_t i = 0; i < plan->net->layer_count; i++) {
		enum nna_op op = plan->net->layers[i].op;

		kernels[i] = op == NNA_OP_UNARY || op == NNA_OP_CONVERT ? "fused" : "view";
	}
	for (uint32_t i = 0; i < plan->op_count; i++)
		if (plan->ops[i].stream ||
		    plan->net->layers[plan->ops[i].layer].op != NNA_OP_PRECOMPILED)
			kernels[plan->ops[i].layer] = kernel_name(&plan->ops[i]);
}

static enum nna_status run_passes(struct u65_plan *plan)
{
	enum nna_status status;

	add_tensors(plan);
	u65_simplify(plan);
	status = u65_schedule(plan);
	/* Blocks depend on what the SRAM holds, and the weights' size on blocks: so place twice. */
	if (!status)
		status = u65_place(plan);
	if (!status)
		status = add_constants(plan);
	if (!status)
		status = u65_place(plan);
	return status ? status : u65_emit(plan);
}

enum nna_status u65_compile(const struct nna_network *net, size_t sram_bytes, const char **kernels,
			    struct u65_program *program)
{
	struct u65_plan plan = {
		.net = net,
		.sram_bytes = sram_bytes,
		.tensors = new_array(struct u65_tensor, net->value_count + 1),
		.tensor_count = net->value_count + 1,
		.program = program,
	};
	enum nna_status status = plan.tensors ? NNA_OK : nna_no_memory();
	struct u65_bytes ops = { 0 };

	*program = (struct u65_program){ 0 };
	for (uint32_t i = 0; !status && i < net->layer_count; i++)
		status = u65_lower(net, &net->layers[i], 0, &ops);
	plan.ops = (struct u65_op *)ops.data;
	plan.op_count = (uint32_t)(ops.size / sizeof(*plan.ops));
	if (!status)
		status = run_passes(&plan);
	if (!status)
		name_kernels(&plan, kernels);
	free(plan.ops);
	free(plan.tensors);
	return status;
}

enum nna_status u65_supports(const struct nna_network *net, const struct nna_layer *layer,
			     uint32_t flags)
{
	struct u65_bytes ops = { 0 };
	enum nna_status status = u65_lower(net, layer, flags, &ops);

	u65_bytes_free(&ops);
	return status;
}

void u65_program_free(struct u65_program *program)
{
	for (uint32_t i = 0; i < program->job_count; i++)
		u65_bytes_free(&program->jobs[i].stream);
	free(program->jobs);
	u65_bytes_free(&program->constants);
}
