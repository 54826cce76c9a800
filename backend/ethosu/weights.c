// SPDX-License-Identifier: MIT
/* Scale and bias records, and weights in the order in which the NPU consumes them. */
#include <string.h>

#include "backend/ethosu/plan.h"
#include "backend/quant.h"

#define UBLOCK ETHOSU_UBLOCK_DEPTH
/* Depthwise and part-kernel orders take this many kernel elements at a time. */
#define ELEMENT_GROUP 4

struct reorder {
	const struct u65_op *op;
	const struct nna_value *weights; /* NULL for the filter's taps */
	int32_t outputs, inputs;	 /* channels; a depthwise filter has one input */
	int32_t height, width;		 /* as stored, before any spreading */
	uint16_t *next;
};

/* One part of a kernel, for one block of channels. */
struct tile {
	int32_t output, output_end, input, input_end;
	int32_t start[U65_C], size[U65_C];
};

struct u65_scale u65_scale_of(double real)
{
	int exponent;
	int64_t multiplier = llround(ldexp(frexp(fmin(real, INT32_MAX), &exponent), 31));

	if (multiplier > INT32_MAX) {
		multiplier /= 2;
		exponent++;
	}
	if (31 - exponent > U65_MAX_SHIFT)
		return (struct u65_scale){ 0, 31 };
	return (struct u65_scale){ (uint32_t)multiplier, (uint32_t)(31 - exponent) };
}

static int32_t input_channels(const struct u65_op *op)
{
	return op->code == ETHOSU_OP_CONV ? op->map[U65_IFM].size[U65_C] : 1;
}

size_t u65_filter_estimate(const struct u65_op *op)
{
	size_t weights =
		(size_t)op->window[U65_Y].size * op->window[U65_X].size * input_channels(op);

	if (!u65_has_weights(op))
		return 0;
	return op->map[U65_OFM].size[U65_C] * (weights + ETHOSU_SCALE_RECORD_BYTES) + CACHE_LINE;
}

static struct u65_scale channel_scale(const struct nna_network *net, const struct nna_layer *layer,
				      size_t channel)
{
	double product = (double)quant_scale(&nna_layer_input(net, layer, 0)->desc, 0) *
			 quant_scale(&nna_layer_input(net, layer, 1)->desc, channel);

	return u65_scale_of(product / quant_scale(&nna_layer_output(net, layer, 0)->desc, 0));
}

static void put_bytes(uint8_t *to, uint64_t value, int count)
{
	for (int i = 0; i < count; i++)
		to[i] = (uint8_t)(value >> 8 * i);
}

static enum nna_status add_records(struct u65_plan *plan, struct u65_op *op)
{
	const struct nna_layer *layer = op->filter.layer;
	const struct nna_value *bias = layer ? nna_layer_input(plan->net, layer, 2) : NULL;
	struct u65_bytes *constants = &plan->program->constants;
	size_t count = op->map[U65_OFM].size[U65_C];
	uint8_t *record;

	op->records = constants->size;
	op->record_bytes = roundup(count * ETHOSU_SCALE_RECORD_BYTES, ETHOSU_ALIGN);
	record = u65_reserve(constants, op->record_bytes);
	if (!record)
		return nna_no_memory();
	memset(record, 0, op->record_bytes);
	constants->size += op->record_bytes;
	for (size_t i = 0; i < count; i++, record += ETHOSU_SCALE_RECORD_BYTES) {
		size_t channel = op->filter.first_channel + i;
		struct u65_scale scale = layer ? channel_scale(plan->net, layer, channel) :
						 op->scale;

		put_bytes(record, bias ? (int64_t)((const int32_t *)bias->data)[channel] : 0, 5);
		put_bytes(record + 5, scale.multiplier, 4);
		put_bytes(record + 9, scale.shift, 1);
	}
	return NNA_OK;
}

static uint16_t sign_magnitude(int32_t weight)
{
	return (uint16_t)(abs(weight) * 2 + (weight < 0));
}

/* The weights of 8 output channels for 8 input channels, or for the one of a depthwise filter. */
static void put_ublock(struct reorder *r, const struct tile *tile, int32_t element, int32_t output,
		       int32_t input)
{
	const struct u65_filter *filter = &r->op->filter;
	int32_t y = tile->start[U65_Y] + element / tile->size[U65_X];
	int32_t x = tile->start[U65_X] + element % tile->size[U65_X];
	int32_t pitch = r->op->code == ETHOSU_OP_CONV ? UBLOCK : 1;
	int32_t outputs = MIN(r->outputs - output, UBLOCK), inputs = MIN(r->inputs - input, UBLOCK);
	uint16_t *to = r->next;
	size_t pixel;

	r->next += (size_t)UBLOCK * pitch;
	if (element >= tile->size[U65_Y] * tile->size[U65_X] || inputs <= 0)
		return;
	if (!r->weights) {
		while (outputs--)
			*to++ = sign_magnitude(filter->taps[y % 2][x % 2]);
		return;
	}
	if (y % filter->spread[U65_Y] || x % filter->spread[U65_X])
		return;
	pixel = (size_t)(y / filter->spread[U65_Y]) * r->width + x / filter->spread[U65_X];
	for (int32_t o = 0; o < outputs; o++, to += pitch) {
		size_t channel = (size_t)filter->first_channel + output + o;
		const uint8_t *from = (const uint8_t *)r->weights->data +
				      (channel * r->height * r->width + pixel) * r->inputs + input;
		int32_t zero = quant_zero(&r->weights->desc, channel);
		uint8_t flip = r->weights->desc.type == NNA_I8 ? 0x80 : 0;

		for (int32_t i = 0; i < inputs; i++)
			to[i] = sign_magnitude((from[i] ^ flip) - zero);
	}
}

static void put_tile(struct reorder *r, const struct tile *tile)
{
	bool depth_first = r->op->code == ETHOSU_OP_CONV && !u65_part_kernel(r->op);
	int32_t elements =
		roundup(tile->size[U65_Y] * tile->size[U65_X], depth_first ? 1 : ELEMENT_GROUP);
	/* Depth first, a whole block of inputs goes inside each element, however few exist. */
	int32_t run = depth_first ? u65_input_block_depth(r->op) : UBLOCK;

	for (int32_t input = tile->input; input < tile->input_end; input += run)
		for (int32_t output = tile->output; output < tile->output_end; output += UBLOCK)
			for (int32_t element = 0; element < elements; element++)
				for (int32_t i = 0; i < run; i += UBLOCK)
					put_ublock(r, tile, element, output, input + i);
}

static int32_t part_size(const struct u65_window *window)
{
	return ETHOSU_SUBKERNEL / window->dilation;
}

static void put_kernel(struct reorder *r, struct tile *tile)
{
	const struct u65_window *down = &r->op->window[U65_Y], *across = &r->op->window[U65_X];

	for (int32_t y = 0; y < down->size; y += part_size(down)) {
		for (int32_t x = 0; x < across->size; x += part_size(across)) {
			tile->start[U65_Y] = y;
			tile->start[U65_X] = x;
			tile->size[U65_Y] = MIN(down->size - y, part_size(down));
			tile->size[U65_X] = MIN(across->size - x, part_size(across));
			put_tile(r, tile);
		}
	}
}

/* Enough for the weights and the zeros that pad them. */
static size_t padded_count(const struct reorder *r)
{
	const struct u65_window *down = &r->op->window[U65_Y], *across = &r->op->window[U65_X];
	size_t elements = (size_t)down->size * across->size;
	size_t inputs = r->op->code == ETHOSU_OP_CONV ? roundup(r->inputs, UBLOCK) : 1;

	if (r->op->code == ETHOSU_OP_CONV && !u65_part_kernel(r->op))
		inputs = roundup(inputs, u65_input_block_depth(r->op));
	else
		elements += (size_t)(ELEMENT_GROUP - 1) * howmany(down->size, part_size(down)) *
			    howmany(across->size, part_size(across));
	return roundup(r->outputs, UBLOCK) * elements * inputs;
}

static enum nna_status add_weights(struct u65_plan *plan, const struct u65_op *op)
{
	struct reorder r = {
		op, NULL, op->map[U65_OFM].size[U65_C], input_channels(op), 0, 0, NULL
	};
	uint16_t *ordered = new_array(uint16_t, padded_count(&r));
	enum nna_status status;
	struct tile tile;

	if (!ordered)
		return nna_no_memory();
	if (op->filter.layer) {
		r.weights = nna_layer_input(plan->net, op->filter.layer, 1);
		r.height = (op->window[U65_Y].size - 1) / op->filter.spread[U65_Y] + 1;
		r.width = (op->window[U65_X].size - 1) / op->filter.spread[U65_X] + 1;
	}
	r.next = ordered;
	for (tile.output = 0; tile.output < r.outputs; tile.output = tile.output_end) {
		tile.output_end = MIN(tile.output + op->block[U65_C], r.outputs);
		for (tile.input = 0; tile.input < r.inputs; tile.input = tile.input_end) {
			tile.input_end = MIN(tile.input + u65_input_block_depth(op), r.inputs);
			put_kernel(&r, &tile);
		}
	}
	status = u65_compress(ordered, r.next - ordered, &plan->program->constants);
	free(ordered);
	return status;
}

static bool same_filter(const struct u65_op *a, const struct u65_op *b)
{
	return a->layer == b->layer && a->filter.layer && b->filter.layer &&
	       a->filter.first_channel == b->filter.first_channel &&
	       a->block[U65_C] == b->block[U65_C];
}

enum nna_status u65_encode_filter(struct u65_plan *plan, struct u65_op *op)
{
	enum nna_status status;

	/* The images of a batch share their weights. */
	if (op > plan->ops && same_filter(op, op - 1)) {
		op->records = op[-1].records;
		op->record_bytes = op[-1].record_bytes;
		op->staged.size = op[-1].staged.size;
		return NNA_OK;
	}
	status = add_records(plan, op);
	if (!status)
		status = add_weights(plan, op);
	op->staged.size = plan->program->constants.size - op->records;
	return status;
}
