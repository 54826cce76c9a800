// SPDX-License-Identifier: MIT
/* Depthwise convolution, pooling and resizing: a thread for each four channels of a pixel. */
#include "backend/ref/resize.h"
#include "plan.h"

/* Floats hold whole numbers exactly up to this. */
#define EXACT_FLOAT (1 << 24)

static int64_t count_taps(const int32_t *kernel, int32_t rank)
{
	int64_t taps = 1;

	for (int32_t d = 0; d < rank; d++)
		taps = MIN(taps * kernel[d], INT32_MAX);
	return taps;
}

bool is_depthwise(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *w = desc_of(plan, layer->inputs[1]);

	return layer->op == NNA_OP_CONV && layer->params.conv.groups == w->shape[0] &&
	       last_dim(w) == 1 &&
	       count_taps(w->shape + 1, w->rank - 2) <= EXACT_FLOAT / (255 * 255) &&
	       nna_desc_elements(w) <= EXACT_FLOAT;
}

static struct step *start(struct plan *plan, const struct nna_layer *layer, enum shader shader,
			  const struct nna_window *window, const int32_t *kernel)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	struct step *step = step_add(plan, layer, shader);
	const struct sizes *s = &step->sizes;
	int64_t lines, busy = (int64_t)plan->gpu->units * 2048;
	int32_t run = 1;

	step_images(step, x, y, window, kernel);
	step_use(plan, step, BIND_X, layer->inputs[0]);
	step_read_bytes(step, x);
	step->choices.vector = s->channels % 4 == 0;
	lines = (int64_t)y->shape[0] * s->target[0] * s->target[1] * howmany(s->channels, 4);
	/* Neighbours share loads, which is worth having once every core has enough threads. */
	if (window && step->choices.baked && s->kernel[2] > s->stride[2] && s->dilation[2] == 1)
		while (run < 4 && lines * howmany(s->target[2], 2 * run) >= busy)
			run *= 2;
	step->choices.run = run;
	step_spread(plan, step, lines * howmany(s->target[2], run));
	return step;
}

enum nna_status plan_depthwise(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_value *x = input_of(plan, layer, 0), *w = input_of(plan, layer, 1);
	struct epilogue e = epilogue_find(plan, layer, FUSE_BIAS | FUSE_RESIDUAL);
	struct step *step =
		start(plan, layer, SHADER_WINDOW, &layer->params.conv.window, w->desc.shape + 1);
	size_t channels = step->sizes.channels, slots = roundup(channels, 4);
	size_t taps = nna_desc_elements(&w->desc) / channels;
	float *packed = plan_constants(plan, &step->operands[BIND_W],
				       taps * slots * 4 + channel_bytes(&x->desc, slots));

	if (!packed)
		return nna_no_memory();
	for (size_t c = 0; c < channels; c++) {
		for (size_t tap = 0; tap < taps; tap++)
			packed[tap * slots + c] =
				is_float(&w->desc) ?
					constant_float(w, c * taps + tap) :
					constant_byte(w, c * taps + tap) - quant_zero(&w->desc, c);
		epilogue_pack(plan, &e, packed + taps * slots, c, c, 0);
	}
	step->choices.family = WINDOW_CONV;
	step->sizes.channels_at = taps * slots / 4;
	epilogue_apply(plan, step, &e);
	step_name(step, "%s_depthwise_r%d", storage_name(step->choices.x_type), step->choices.run);
	return NNA_OK;
}

enum nna_status check_pool(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const struct nna_pool_params *p = &layer->params.pool;

	if (count_taps(p->size, x->rank - 2) > MAX_BYTE_SUM &&
	    !(is_float(x) && pools_all(plan, layer)))
		return decline("the window is too large");
	if (is_float(x) && is_float(y))
		return NNA_OK;
	if (!quant_is_byte(x) || !quant_is_byte(y) || p->kind == NNA_POOL_L2)
		return decline("it pools floats, or 8 bits by maximum or average");
	return NNA_OK;
}

bool pools_all(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_pool_params *p = &layer->params.pool;

	for (int32_t d = 0; d < x->rank - 2; d++)
		if (p->size[d] != x->shape[1 + d] || p->window.before[d] || p->window.after[d] ||
		    desc_of(plan, layer->outputs[0])->shape[1 + d] != 1 ||
		    p->window.dilation[d] != 1)
			return false;
	return p->kind != NNA_POOL_L2;
}

enum nna_status plan_pool(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const struct nna_pool_params *p = &layer->params.pool;
	int64_t taps = count_taps(p->size, x->rank - 2);
	struct step *step;
	struct sizes *s;
	float *scales;

	if (pools_all(plan, layer))
		return plan_rows(plan, layer);
	step = start(plan, layer, SHADER_WINDOW, &p->window, p->size);
	s = &step->sizes;
	step->choices.family = WINDOW_POOL;
	step->choices.kind = p->kind;
	step_use(plan, step, BIND_Y, layer->outputs[0]);
	step_bound(step, y, &layer->params.clamp);
	step_name(step, "%s_pool_r%d", storage_name(step->choices.x_type), step->choices.run);
	for (int i = NNA_MAX_SPATIAL - 1, d = x->rank - 3; i >= 0; i--, d--) {
		bool padded = p->count_padding && d >= 0;

		s->counted_before[i] = padded ? s->before[i] : 0;
		s->counted[i] = s->source[i] + (padded ? s->before[i] + p->window.after[d] : 0);
	}
	if (is_float(x) || p->kind == NNA_POOL_MAX)
		return NNA_OK;
	scales = plan_constants(plan, &step->operands[BIND_W], (taps + 1) * sizeof(*scales));
	if (!scales)
		return nna_no_memory();
	for (int64_t count = 1; count <= taps; count++)
		scales[count] = quant_sum_scale(x, y, count);
	return NNA_OK;
}

enum nna_status check_resize(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	for (int32_t d = 1; d < y->rank - 1; d++)
		if (y->shape[d] > 1 << 20)
			return decline("the image is too long");
	if (is_float(x) && is_float(y))
		return NNA_OK;
	if (!quant_is_byte(x) || !quant_is_byte(y))
		return decline("it takes floats or quantized 8 bits");
	if (layer->params.resize.kind == NNA_RESIZE_LINEAR)
		return x->rank <= 4 ? NNA_OK : decline("it blends 8 bits in 2 dimensions at most");
	return nna_desc_same_encoding(x, y) ? NNA_OK : decline("the scale changes");
}

/* The shader looks up each coordinate, as a GPU's division might land on another pixel. */
enum nna_status plan_resize(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_resize_params *p = &layer->params.resize;
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	int32_t spatial = x->rank - 2;
	struct step *step = start(plan, layer, SHADER_RESIZE, NULL, NULL);
	const struct sizes *s = &step->sizes;
	struct {
		struct resize_tap tap;
		uint32_t unused;
	} *table = plan_constants(plan, &step->operands[BIND_W],
				  (s->target[0] + s->target[1] + s->target[2]) * sizeof(*table));

	if (!table)
		return nna_no_memory();
	for (int i = 0, d = spatial - NNA_MAX_SPATIAL; i < NNA_MAX_SPATIAL; i++, d++)
		for (int32_t at = 0; at < s->target[i]; at++, table++)
			if (d >= 0)
				table->tap = ref_resize_tap(p, x, y, d, at);
	step->choices.kind = p->kind == NNA_RESIZE_LINEAR ? spatial : 0;
	step_use(plan, step, BIND_Y, layer->outputs[0]);
	step_bound(step, y, &layer->params.clamp);
	step_name(step, "%s_resize", storage_name(step->choices.x_type));
	return NNA_OK;
}
