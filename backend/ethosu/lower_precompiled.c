// SPDX-License-Identifier: MIT
/*
 * Layers that Vela has compiled. Such a stream finds its inputs and outputs at fixed places in its
 * arena, so the NPU copies them there before it and out after it.
 */
#include <endian.h>
#include <string.h>

#include "backend/ethosu/lower.h"
#include "uapi/ethosu_device.h"

#define WORD 4

/* A COP1 payload is a list of actions: a tag in the low byte, and a length in the rest. */
enum action {
	ACTION_CONFIG = 1, /* then the NPU's CONFIG and ID registers */
	ACTION_STREAM = 2,
	ACTION_NOTHING = 5,
};

/* The words that start a COP2 payload: its header, then one entry's. */
enum cop2_word {
	COP2_VERSION = 1,
	COP2_ENTRY_TYPE = 4,
	COP2_ENTRY_BYTES,
	COP2_METADATA_BYTES,
	COP2_METADATA,
	COP2_CONFIG = COP2_METADATA + 3,
};

struct payload {
	const uint8_t *data;
	size_t words;
	uint32_t config;
	size_t start, end; /* of the stream, in words */
};

static uint32_t word_at(const struct payload *payload, size_t index)
{
	uint32_t word = 0;

	if (index < payload->words)
		memcpy(&word, payload->data + index * WORD, WORD);
	return le32toh(word);
}

static void read_cop1(struct payload *payload)
{
	for (size_t at = 1; at < payload->words; at++) {
		uint32_t word = word_at(payload, at), tag = word & 0xff;

		if (tag == ACTION_CONFIG) {
			payload->config = word_at(payload, at + 1);
			at += 2;
		} else if (tag == ACTION_STREAM) {
			payload->start = at + 1;
			payload->end = payload->start + (word >> 16 | (word & 0xff00) << 8);
			return;
		} else if (tag != ACTION_NOTHING) {
			return;
		}
	}
}

static void read_cop2(struct payload *payload)
{
	if (word_at(payload, COP2_VERSION) != 1 || word_at(payload, COP2_ENTRY_TYPE) != 1)
		return;
	payload->config = word_at(payload, COP2_CONFIG);
	payload->start = COP2_METADATA + word_at(payload, COP2_METADATA_BYTES) / WORD;
	payload->end = COP2_METADATA_BYTES + word_at(payload, COP2_ENTRY_BYTES) / WORD;
}

static enum nna_status read_payload(const struct nna_value *code, struct u65_op *op)
{
	struct payload payload = { .data = code->data,
				   .words = nna_desc_bytes(&code->desc) / WORD };

	if (payload.words && !memcmp(payload.data, "COP1", WORD))
		read_cop1(&payload);
	else if (payload.words && !memcmp(payload.data, "COP2", WORD))
		read_cop2(&payload);
	if (payload.start >= payload.end || payload.end > payload.words)
		return refuse("its code is not a command stream from Vela");
	if ((payload.config & ETHOSU_CONFIG_MASK) != ETHOSU_CONFIG_U65_256)
		return refuse("Vela compiled it for another NPU than ethos-u65-256");
	op->stream = payload.data + payload.start * WORD;
	op->stream_bytes = (payload.end - payload.start) * WORD;
	return NNA_OK;
}

/* @side is the one that @value is on; the other is the arena. */
static enum nna_status add_copy(struct lowering *l, uint32_t value, enum u65_operand side,
				int32_t offset)
{
	struct u65_op op = lower_blank(l, ETHOSU_OP_POOL, ETHOSU_POOL_AVERAGE);
	struct walk_dim bytes = { (int32_t)nna_desc_bytes(&l->net->values[value].desc),
				  { 1, 0, 1 } };

	op.map[side].tensor = value;
	op.map[U65_OFM - side].tensor = u65_arena(l->net);
	op.map[U65_OFM - side].offset = offset;
	/* A table that follows may move into this operation. */
	if (l->net->values[value].desc.type == NNA_I8) {
		op.map[U65_IFM].is_signed = true;
		op.map[U65_OFM].is_signed = true;
		op.min = INT8_MIN;
		op.max = INT8_MAX;
	}
	op.scaled = true;
	op.scale = lower_average_scale(1);
	return bytes.size ? lower_walk(l, &op, &bytes, 1) :
			    refuse("tensor \"%s\" is empty", l->net->values[value].name);
}

enum nna_status lower_precompiled(struct lowering *l)
{
	const struct nna_layer *layer = l->layer;
	const int32_t *offsets = nna_layer_input(l->net, layer, NNA_PRECOMPILED_OFFSETS)->data;
	struct u65_op op = lower_blank(l, ETHOSU_OP_POOL, ETHOSU_POOL_MAX);
	enum nna_status status =
		read_payload(nna_layer_input(l->net, layer, NNA_PRECOMPILED_CODE), &op);

	for (uint32_t i = NNA_PRECOMPILED_INPUTS; !status && i < layer->input_count; i++)
		status = add_copy(l, layer->inputs[i], U65_IFM, *offsets++);
	/* To the other passes it is an operation of one byte, from its constants to the arena. */
	op.map[U65_IFM].tensor = layer->inputs[NNA_PRECOMPILED_CONSTANTS];
	op.map[U65_OFM].tensor = u65_arena(l->net);
	if (!status)
		status = lower_walk(l, &op, NULL, 0);
	for (uint32_t i = 0; !status && i < layer->output_count; i++)
		status = add_copy(l, layer->outputs[i], U65_OFM, *offsets++);
	return status;
}
