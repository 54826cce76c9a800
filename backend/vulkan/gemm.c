// SPDX-License-Identifier: MIT
/* Convolutions, fully connected layers and matrix products, as steps of gemm.comp. */
#include <string.h>

#include "half.h"
#include "tiles.h"

/* Where the elements of a value lie. */
struct layout {
	uint32_t value;
	int32_t offset, strides[NNA_MAX_RANK];
};

/* Up to two leading dimensions of a matrix product, and each operand's strides along them. */
struct batches {
	int32_t count[2], strides[2][2];
};

static struct layout layout_of(const struct plan *plan, uint32_t value,
			       const struct nna_layer *copy)
{
	const struct nna_tensor_desc *desc = desc_of(plan, value);
	struct layout layout = { .value = copy ? copy->inputs[0] : value };

	if (copy) {
		layout.offset = copy->params.copy.offset;
		memcpy(layout.strides, copy->params.copy.stride, sizeof(layout.strides));
	}
	for (int32_t d = desc->rank - 1, stride = 1; !copy && d >= 0; stride *= desc->shape[d--])
		layout.strides[d] = stride;
	return layout;
}

static struct layout input_layout(const struct plan *plan, const struct nna_layer *layer, int i)
{
	uint32_t value = layer->inputs[i];

	return layout_of(plan, value, plan->places ? plan->places[value].strided : NULL);
}

/* False if the leading dimensions do not merge into two. */
static bool find_batches(const struct plan *plan, const struct nna_layer *layer,
			 const struct layout operands[2], struct batches *b)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	int level = 2;

	*b = (struct batches){ .count = { 1, 1 } };
	for (int32_t d = y->rank - 3; d >= 0; d--) {
		int32_t strides[2];
		bool merges = level < 2;

		if (y->shape[d] == 1)
			continue;
		for (int i = 0; i < 2; i++) {
			const struct nna_tensor_desc *desc = desc_of(plan, layer->inputs[i]);
			int32_t own = d - (y->rank - desc->rank);

			strides[i] = own < 0 || desc->shape[own] == 1 ? 0 :
									operands[i].strides[own];
			merges = merges &&
				 strides[i] == (int64_t)b->strides[i][level] * b->count[level];
		}
		if (!merges) {
			if (!level--)
				return false;
			b->strides[0][level] = strides[0];
			b->strides[1][level] = strides[1];
		}
		b->count[level] *= y->shape[d];
	}
	return true;
}

/* Constant weights are packed, unless they are floats with leading dimensions. */
static bool is_packed(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_value *w = input_of(plan, layer, 1);

	if (layer->op != NNA_OP_MATMUL)
		return true;
	return w->data && nna_desc_elements(&w->desc) ==
				  (size_t)last_dim(&w->desc) * w->desc.shape[w->desc.rank - 2];
}

/* Shaders find the address of a pixel in the padding too, before they know to leave it. */
static bool pads_too_far(const struct nna_layer *layer, const struct nna_tensor_desc *x)
{
	const struct nna_window *window = &layer->params.conv.window;
	double elements = last_dim(x);

	for (int32_t d = 0; d < x->rank - 2; d++)
		elements *= (double)x->shape[1 + d] + window->before[d] + window->after[d];
	return elements > 1 << 30;
}

enum nna_status check_product(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *w = desc_of(plan, layer->inputs[1]);
	const struct layout operands[] = { input_layout(plan, layer, 0),
					   input_layout(plan, layer, 1) };
	uint64_t columns = last_dim(desc_of(plan, layer->outputs[0]));
	uint64_t packed = nna_desc_elements(w) * (is_float(w) ? 4 : 1) + columns * 64;
	enum nna_status status = check_weights(plan, layer);
	struct batches batches;

	if (status)
		return status;
	if (packed > MIN(plan->gpu->properties.limits.maxStorageBufferRange, 1u << 30))
		return decline("the weights are too large for one binding");
	if (!is_float(x) && nna_desc_elements(w) / columns > INT32_MAX / (255 * 255))
		return decline("a sum could pass 32 bits");
	if (layer->op == NNA_OP_CONV && pads_too_far(layer, x))
		return decline("the padding is too wide");
	if (layer->op != NNA_OP_MATMUL)
		return NNA_OK;
	if (!is_packed(plan, layer) && (!is_float(w) || x->type != w->type))
		return decline("batches of weights must be floats of the input's type");
	if (!find_batches(plan, layer, operands, &batches))
		return decline("the leading dimensions broadcast in too many ways");
	return NNA_OK;
}

bool product_follows(const struct plan *plan, const struct nna_layer *reader,
		     const struct nna_layer *copy)
{
	const struct nna_tensor_desc *desc = desc_of(plan, copy->outputs[0]);
	const int32_t *strides = copy->params.copy.stride;
	struct layout operands[2];
	struct batches batches;

	if (plan->net->values[copy->inputs[0]].data || plan->places[copy->inputs[0]].strided)
		return false;
	/* Channels that are too few to be read as vectors may as well lie apart. */
	if (reader->op == NNA_OP_CONV)
		return !is_depthwise(plan, reader) && last_dim(desc) < 4;
	if (reader->op != NNA_OP_MATMUL || !is_float(desc) ||
	    (strides[desc->rank - 1] != 1 && strides[desc->rank - 2] != 1) ||
	    plan_storage(plan, copy->inputs[0]) != plan_storage(plan, copy->outputs[0]))
		return false;
	for (int i = 0; i < 2; i++)
		operands[i] = reader->inputs[i] == copy->outputs[0] ?
				      layout_of(plan, reader->inputs[i], copy) :
				      input_layout(plan, reader, i);
	return find_batches(plan, reader, operands, &batches);
}

/* A matrix is a column of images of one pixel. */
static void flatten(struct step *step, int32_t pitch)
{
	struct sizes *s = &step->sizes;

	for (int i = 0; i < NNA_MAX_SPATIAL; i++) {
		s->source[i] = s->target[i] = s->kernel[i] = s->stride[i] = s->dilation[i] = 1;
		s->x_pixel[i] = 0;
	}
	s->x_image = pitch;
}

static void describe_conv(const struct plan *plan, const struct nna_layer *layer, struct step *step,
			  const struct layout *x)
{
	const struct nna_tensor_desc *w = desc_of(plan, layer->inputs[1]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	int32_t groups = layer->params.conv.groups;
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;

	step_images(step, desc_of(plan, layer->inputs[0]), y, &layer->params.conv.window,
		    w->shape + 1);
	s->x_image = x->strides[0];
	s->x_channel = x->strides[y->rank - 1];
	for (int i = NNA_MAX_SPATIAL - 1, d = y->rank - 2; d > 0; i--, d--) {
		s->x_pixel[i] = x->strides[d];
		c->padded |= s->before[i] || layer->params.conv.window.after[d - 1];
		c->windowed |= s->kernel[i] > 1;
	}
	c->transposed = layer->op == NNA_OP_TRANSPOSED_CONV;
	s->channels = last_dim(w);
	s->depth = nna_desc_elements(w) / w->shape[0];
	s->columns = s->y_batch = w->shape[0] / groups;
	s->rows = nna_desc_elements(y) / last_dim(y);
	s->inner_batches = groups;
	s->x_batch[1] = groups > 1 ? s->channels * s->x_channel : 0;
	/* Without a window, padding or gaps, pixels need no coordinates. */
	if (!c->windowed && !c->padded && !plan->places[layer->inputs[0]].strided &&
	    !memcmp(s->source, s->target, sizeof(s->source)))
		flatten(step, s->x_pixel[2]);
}

static void describe_rows(struct step *step, int32_t rows, int32_t depth, int32_t columns)
{
	flatten(step, depth);
	step->sizes.x_channel = step->sizes.inner_batches = 1;
	step->sizes.rows = rows;
	step->sizes.depth = step->sizes.channels = depth;
	step->sizes.columns = columns;
}

static void describe_matmul(const struct plan *plan, const struct nna_layer *layer,
			    struct step *step, const struct layout operands[2])
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const int32_t *x_strides = operands[0].strides + x->rank - 2;
	const int32_t *w_strides = operands[1].strides + desc_of(plan, layer->inputs[1])->rank - 2;
	bool flip_x = layer->params.matmul.transpose_a, flip_w = layer->params.matmul.transpose_b;
	struct sizes *s = &step->sizes;
	struct batches b;

	describe_rows(step, y->shape[y->rank - 2], x->shape[x->rank - 1 - flip_x], last_dim(y));
	s->x_image = x_strides[flip_x];
	s->x_channel = x_strides[!flip_x];
	s->w_column = w_strides[!flip_w];
	s->w_channel = w_strides[flip_w];
	s->w_offset = operands[1].offset;
	s->w_depth = s->depth;
	find_batches(plan, layer, operands, &b);
	/* Matrices that follow each other and share their weights are one taller matrix. */
	if (!b.strides[1][1] && b.strides[0][1] == (int64_t)s->rows * s->x_image) {
		s->rows *= b.count[1];
		b.count[1] = 1;
	}
	s->y_batch = s->rows * s->columns;
	s->outer_batches = b.count[0];
	s->inner_batches = b.count[1];
	memcpy(s->x_batch, b.strides[0], sizeof(s->x_batch));
	memcpy(s->w_batch, b.strides[1], sizeof(s->w_batch));
}

/* Elements that can be read at once, given every distance that an address is made of, or-ed. */
static int32_t longest_run(int32_t channel_stride, int32_t distances, int32_t per_chunk)
{
	if (channel_stride != 1 || distances % 4)
		return 1;
	return distances % per_chunk ? 4 : per_chunk;
}

static void choose_runs(struct step *step)
{
	const struct sizes *s = &step->sizes;
	struct choices *c = &step->choices;
	int32_t per_chunk = CHUNK_BYTES / storage_size(c->w_type);

	c->x_run =
		longest_run(s->x_channel,
			    s->channels | s->x_offset | s->x_image | s->x_pixel[0] | s->x_pixel[1] |
				    s->x_pixel[2] | s->x_batch[0] | s->x_batch[1],
			    storage_size(c->x_type) == storage_size(c->w_type) ? per_chunk : 4);
	c->w_run = longest_run(
		s->w_channel,
		s->w_depth | s->w_offset | s->w_column | s->w_batch[0] | s->w_batch[1], per_chunk);
}

/* Returns the sum of the weights, if they are bytes; those are made signed. */
static int32_t pack_column(const struct nna_value *w, size_t from, size_t stride, int32_t depth,
			   enum storage type, void *to)
{
	int32_t sum = 0;

	for (int32_t k = 0; k < depth; k++, from += stride) {
		if (type == TYPE_F32) {
			((float *)to)[k] = constant_float(w, from);
		} else if (type == TYPE_F16) {
			((uint16_t *)to)[k] = f16_from_float(constant_float(w, from));
		} else {
			((int8_t *)to)[k] = (int8_t)(constant_byte(w, from) - 128);
			sum += ((int8_t *)to)[k];
		}
	}
	return sum;
}

/*
 * With signed bytes, the sum of (x - x zero) * (w - w zero) is what the shader finds, the sum of
 * x * w less w zero times that of x, less x zero times the sum of (w - w zero). The shader runs on
 * to the end of a block with x at its zero and w at 0, so that last sum has to as well.
 */
static enum nna_status pack_weights(struct plan *plan, struct step *step, const struct epilogue *e,
				    const struct sizes *source, int32_t groups)
{
	const struct nna_value *x = input_of(plan, e->layer, 0), *w = input_of(plan, e->layer, 1);
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;
	size_t pitch = (size_t)s->w_depth * storage_size(c->w_type), slots = roundup(s->columns, 4);
	size_t columns = (size_t)groups * s->columns;
	uint32_t run_depth = roundup(s->depth, c->chunks * CHUNK_BYTES);
	char *packed = plan_constants(plan, &step->operands[BIND_W],
				      columns * pitch + channel_bytes(&x->desc, groups * slots));

	if (!packed)
		return nna_no_memory();
	s->channels_at = columns * pitch / CHUNK_BYTES;
	for (size_t n = 0; n < columns; n++) {
		uint32_t sum = pack_column(w, n * source->w_column, source->w_channel, s->depth,
					   c->w_type, packed + n * pitch);
		uint32_t zero = c->w_type == TYPE_I8 ? quant_zero(&w->desc, n) - 128 : 0;

		c->row_sums |= zero != 0;
		epilogue_pack(plan, e, packed + columns * pitch,
			      n / s->columns * slots + n % s->columns, n,
			      (128 - s->x_zero) * (sum - zero * run_depth));
	}
	return NNA_OK;
}

/* Of two convolutions that are joined, the one with a stride has to lead. */
static struct epilogue find_epilogue(const struct plan *plan, const struct nna_layer *layer)
{
	struct epilogue e = epilogue_find(plan, layer,
					  FUSE_RESIDUAL | (is_packed(plan, layer) ? FUSE_BIAS : 0));

	e.partner = conv_partner(plan, &e);
	if (e.partner && !is_pointwise(plan, e.partner, false)) {
		e.layer = e.partner;
		e.partner = layer;
	}
	return e;
}

static enum nna_status plan_gemm(struct plan *plan, const struct epilogue *e)
{
	const struct nna_layer *layer = e->layer;
	const struct layout operands[] = { input_layout(plan, layer, 0),
					   input_layout(plan, layer, 1) };
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *w = desc_of(plan, layer->inputs[1]);
	bool packed = is_packed(plan, layer);
	struct step *step = step_add(plan, layer, SHADER_GEMM);
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes, source;
	const struct tile *tile;
	int32_t groups;

	s->outer_batches = 1;
	if (layer->op == NNA_OP_MATMUL)
		describe_matmul(plan, layer, step, operands);
	else if (layer->op == NNA_OP_FULLY_CONNECTED)
		describe_rows(step, nna_desc_elements(x) / w->shape[1], w->shape[1], w->shape[0]);
	else
		describe_conv(plan, layer, step, operands);
	groups = layer->op == NNA_OP_MATMUL ? 1 : s->inner_batches;
	s->x_offset = operands[0].offset;
	s->y_row = groups * s->columns;
	c->vector = s->columns % 4 == 0;
	step_use(plan, step, BIND_X, operands[0].value);
	step_read_bytes(step, x);
	epilogue_apply(plan, step, e);
	c->biased = packed;

	source = layer->op == NNA_OP_MATMUL ?
			 *s :
			 (struct sizes){ .w_column = s->depth, .w_channel = 1 };
	if (packed) {
		c->w_type = !is_float(x) ? TYPE_I8 : plan->half ? TYPE_F16 : TYPE_F32;
		s->w_column = s->w_depth = roundup(s->depth, CHUNK_BYTES / storage_size(c->w_type));
		s->w_channel = 1;
		s->w_batch[1] = groups > 1 ? s->columns * s->w_column : 0;
		/* Without groups, every batch has the same biases. */
		s->batch_quads = groups > 1 ? howmany(s->columns, 4) : 0;
	} else {
		step_use(plan, step, BIND_W, operands[1].value);
	}
	choose_runs(step);
	plan->tiles->count = 0;
	if (e->partner)
		c->joined = last_dim(desc_of(plan, e->partner->inputs[0]));
	else
		gemm_list(plan->gpu, step, plan->tiles);
	conv_list(plan->gpu, step, plan->tiles);
	tile = tiles_pick(plan, layer, plan->tiles);
	if (tile->shader == SHADER_CONV)
		return conv_plan(plan, step, tile, e, &source);
	gemm_apply(plan->gpu, step, tile);
	return packed ? pack_weights(plan, step, e, &source, groups) : NNA_OK;
}

enum nna_status plan_product(struct plan *plan, const struct nna_layer *layer)
{
	enum nna_status status = plan_block(plan, layer);
	struct epilogue e;

	if (status != NNA_UNSUPPORTED)
		return status;
	if (is_depthwise(plan, layer))
		return plan_depthwise(plan, layer);
	e = find_epilogue(plan, layer);
	return plan_gemm(plan, &e);
}
