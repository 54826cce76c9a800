// SPDX-License-Identifier: MIT
/* Layers that work element by element: arithmetic, tables and moving bytes. */
#include <string.h>

#include "backend/ethosu/lower.h"
#include "backend/quant.h"

/* The headroom that the adder gives its operands, with a scale of 32 bits and of 16. */
#define ADD_SHIFT_32 20
#define ADD_SHIFT_16 16

static int32_t stored(const struct nna_value *value)
{
	return value->desc.type == NNA_I8 ? *(const int8_t *)value->data :
					    *(const uint8_t *)value->data;
}

/* Strides of @desc, packed and broadcast to @rank dimensions. */
static void set_strides(struct walk_dim *dims, int rank, enum u65_operand operand,
			const struct nna_tensor_desc *desc)
{
	int64_t stride = 1;

	for (int d = rank - 1, own = desc->rank - 1; d >= 0; d--, own--) {
		int32_t size = own < 0 ? 1 : desc->shape[own];

		dims[d].stride[operand] = size > 1 ? stride : 0;
		stride *= size;
	}
}

static void set_add_scales(struct u65_op *op, double ifm, double ifm2, double out)
{
	double twice = 2 * fmax(ifm, ifm2);

	op->scale = u65_scale_of(twice / ldexp(out, ADD_SHIFT_16));
	/* The narrow form is faster, and gives the same bits if the first rounding drops none. */
	if (ifm == ifm2 && !(op->scale.multiplier & 0xfff)) {
		op->scale_mode = ETHOSU_SCALE_BOTH_16;
		op->operand_scale[0].multiplier = 1 << (ADD_SHIFT_16 - 1);
		op->operand_scale[1] = op->operand_scale[0];
		return;
	}
	op->scale_mode = (ifm < ifm2) != op->reversed ? ETHOSU_SCALE_A_32 : ETHOSU_SCALE_B_32;
	op->operand_scale[0] = u65_scale_of(ldexp(fmin(ifm, ifm2), ADD_SHIFT_32) / twice);
	op->scale = u65_scale_of(twice / ldexp(out, ADD_SHIFT_32));
}

static enum nna_status set_arithmetic(const struct lowering *l, struct u65_op *op,
				      const struct nna_tensor_desc *ifm,
				      const struct nna_tensor_desc *ifm2)
{
	enum nna_binary_kind kind = l->layer->params.binary.kind;
	float a = quant_scale(ifm, 0), b = quant_scale(ifm2, 0), out = quant_scale(l->out, 0);

	switch (kind) {
	case NNA_BINARY_ADD:
	case NNA_BINARY_SUB:
		op->mode = kind == NNA_BINARY_ADD ? ETHOSU_EW_ADD : ETHOSU_EW_SUB;
		op->scaled = true;
		set_add_scales(op, a, b, out);
		return NNA_OK;
	case NNA_BINARY_MUL:
		op->mode = ETHOSU_EW_MUL;
		op->scaled = true;
		op->scale = u65_scale_of(a * b / out);
		return NNA_OK;
	case NNA_BINARY_MIN:
	case NNA_BINARY_MAX:
		op->mode = kind == NNA_BINARY_MIN ? ETHOSU_EW_MIN : ETHOSU_EW_MAX;
		op->scale.multiplier = 1;
		if (!nna_desc_same_encoding(ifm, l->out) || !nna_desc_same_encoding(ifm2, l->out))
			return refuse("its operands and its output are quantized differently");
		return NNA_OK;
	default:
		return refuse("the NPU has no %s", nna_layer_kind(l->net, l->layer));
	}
}

enum nna_status lower_binary(struct lowering *l)
{
	const struct nna_value *ifm, *ifm2 = nna_layer_input(l->net, l->layer, 1);
	struct u65_op op = lower_op(l, ETHOSU_OP_ELEMENTWISE, 0);
	enum nna_status status = lower_check_tensor(l, ifm2);
	struct walk_dim dims[NNA_MAX_RANK];

	if (status)
		return status;
	if (ifm2->desc.type != l->in->type)
		return refuse("one of its operands is int8 and the other uint8");
	/* Only IFM2 is broadcast. */
	op.reversed = nna_desc_elements(&ifm2->desc) > nna_desc_elements(l->in);
	op.map[U65_IFM] = lower_map(l, l->layer->inputs[op.reversed]);
	op.map[U65_IFM2] = lower_map(l, l->layer->inputs[!op.reversed]);
	ifm = &l->net->values[op.map[U65_IFM].tensor];
	ifm2 = &l->net->values[op.map[U65_IFM2].tensor];
	if (ifm2->data && nna_desc_elements(&ifm2->desc) == 1) {
		op.map[U65_IFM2].tensor = NNA_NONE;
		op.has_scalar = true;
		op.scalar = stored(ifm2);
	}
	lower_output_dims(l, dims);
	set_strides(dims, l->out->rank, U65_IFM, &ifm->desc);
	set_strides(dims, l->out->rank, U65_IFM2, &ifm2->desc);
	status = set_arithmetic(l, &op, &ifm->desc, &ifm2->desc);
	return status ? status : lower_walk(l, &op, dims, l->out->rank);
}

/* Let the graph fold the layer over every byte: the table is then exactly what "ref" gives. */
static enum nna_status fill_table(const struct lowering *l, uint8_t *table)
{
	struct nna_tensor_desc in = *l->in, out = *l->out;
	uint32_t bytes, results;
	struct nna_layer_desc layer = { .op = l->layer->op,
					.params = l->layer->params,
					.input_count = 1,
					.inputs = &bytes,
					.outputs = &out };
	struct nna_graph *graph;
	const void *data;
	enum nna_status status = nna_graph_create(&graph);

	if (status)
		return status;
	in.rank = 1;
	in.shape[0] = ETHOSU_LUT_SLOT_BYTES;
	for (int i = 0; i < ETHOSU_LUT_SLOT_BYTES; i++)
		table[i] = (uint8_t)(in.type == NNA_I8 ? i + INT8_MIN : i);
	status = nna_graph_add_constant(graph, "bytes", &in, table, ETHOSU_LUT_SLOT_BYTES, NNA_COPY,
					&bytes);
	if (!status)
		status = nna_graph_add_layer(graph, &layer, &results);
	if (!status)
		status = nna_graph_evaluate(graph, results, &data);
	if (!status)
		memcpy(table, data, ETHOSU_LUT_SLOT_BYTES);
	nna_graph_release(graph);
	return status;
}

enum nna_status lower_table(struct lowering *l)
{
	struct u65_op op = lower_move(l, l->layer->inputs[0]);
	enum nna_status status = fill_table(l, op.table);
	struct walk_dim dims[NNA_MAX_RANK];

	/* The index is a value of the output's type, so line up the two ranges. */
	if (l->in->type != l->out->type)
		op.map[l->in->type == NNA_I8 ? U65_IFM : U65_OFM].zero = INT8_MIN;
	op.has_table = true;
	lower_output_dims(l, dims);
	return status ? status : lower_walk(l, &op, dims, l->out->rank);
}

enum nna_status lower_copy(struct lowering *l)
{
	const struct nna_copy_params *copy = &l->layer->params.copy;
	struct u65_op op = lower_move(l, l->layer->inputs[0]);
	struct walk_dim dims[NNA_MAX_RANK];

	lower_output_dims(l, dims);
	if (l->layer->op == NNA_OP_COPY) {
		op.map[U65_IFM].offset = copy->offset;
		for (int d = 0; d < copy->rank; d++)
			dims[d].stride[U65_IFM] = copy->stride[d];
	}
	return lower_walk(l, &op, dims, l->out->rank);
}

/* Write all of the operation's input into the output, starting at the indices @start. */
static enum nna_status add_part(struct lowering *l, struct u65_op *op, const int32_t *start)
{
	const struct nna_tensor_desc *part = &l->net->values[op->map[U65_IFM].tensor].desc;
	struct walk_dim dims[NNA_MAX_RANK];

	lower_output_dims(l, dims);
	set_strides(dims, part->rank, U65_IFM, part);
	for (int d = 0; d < part->rank; d++) {
		dims[d].size = part->shape[d];
		op->map[U65_OFM].offset += start[d] * dims[d].stride[U65_OFM];
	}
	return lower_walk(l, op, dims, part->rank);
}

enum nna_status lower_concat(struct lowering *l)
{
	int32_t start[NNA_MAX_RANK] = { 0 }, axis = l->layer->params.concat.axis;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < l->layer->input_count; i++) {
		const struct nna_value *part = nna_layer_input(l->net, l->layer, i);
		struct u65_op op;

		status = lower_check_tensor(l, part);
		if (status)
			break;
		op = lower_move(l, l->layer->inputs[i]);
		if (!nna_desc_same_encoding(&part->desc, l->out)) {
			op.only_moves = false;
			op.map[U65_IFM].zero = part->desc.quant.zero_point[0];
			op.map[U65_OFM].zero = l->out->quant.zero_point[0];
			op.scale = u65_scale_of((double)quant_scale(&part->desc, 0) /
						quant_scale(l->out, 0));
			status = lower_inexact(l, "a change of scale");
		}
		if (!status)
			status = add_part(l, &op, start);
		start[axis] += part->desc.shape[axis];
	}
	return status;
}

/* Fill a box of the output by copying it onto itself, clamped to the one value. */
static enum nna_status add_fill(struct lowering *l, const struct walk_dim *dims, int64_t offset)
{
	const struct nna_value *fill = nna_layer_input(l->net, l->layer, 1);
	struct u65_op op = lower_move(l, l->layer->outputs[0]);

	op.only_moves = false;
	op.min = fill ? stored(fill) : l->in->quant.zero_point[0];
	op.max = op.min;
	op.map[U65_IFM].offset = offset;
	op.map[U65_OFM].offset = offset;
	return lower_walk(l, &op, dims, l->out->rank);
}

enum nna_status lower_pad(struct lowering *l)
{
	const struct nna_value *fill = nna_layer_input(l->net, l->layer, 1);
	const struct nna_pad_params *pad = &l->layer->params.pad;
	struct u65_op op = lower_move(l, l->layer->inputs[0]);
	struct walk_dim dims[NNA_MAX_RANK];
	enum nna_status status;
	int64_t inside = 0;

	if (pad->kind != NNA_PAD_CONSTANT || (fill && !fill->data))
		return refuse("the NPU pads only with a constant");
	for (int d = 0; d < l->in->rank; d++)
		if (pad->before[d] < 0 || pad->after[d] < 0)
			return refuse("its padding is negative");

	status = add_part(l, &op, pad->before);
	lower_output_dims(l, dims);
	for (int d = 0; !status && d < l->in->rank; d++) {
		int64_t stride = dims[d].stride[U65_OFM];

		dims[d].size = pad->before[d];
		if (dims[d].size)
			status = add_fill(l, dims, inside);
		inside += pad->before[d] * stride;
		dims[d].size = pad->after[d];
		if (!status && dims[d].size)
			status = add_fill(l, dims, inside + l->in->shape[d] * stride);
		dims[d].size = l->in->shape[d];
	}
	return status;
}
