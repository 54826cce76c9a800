// SPDX-License-Identifier: MIT
/* The parts that steps of every kind are put together from. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "plan.h"

#define MAX_GRID_WIDTH 65535
#define SPREAD_THREADS 128

struct step *step_add(struct plan *plan, const struct nna_layer *layer, enum shader shader)
{
	struct step *step = &plan->steps[plan->step_count++];

	step->shader = shader;
	step->layer = index_of(plan, layer);
	/* A software device takes far longer to compile a pipeline than it gains by it. */
	step->choices.baked = !plan->gpu->software || plan->gpu->switches.bake;
	step->choices.activation = NNA_UNARY_COUNT;
	for (int i = 0; i < BIND_COUNT; i++)
		step->operands[i].value = NNA_NONE;
	step_absorb(plan, step, layer);
	return step;
}

void step_name(struct step *step, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(step->name, sizeof(step->name), format, arguments);
	va_end(arguments);
}

const char *storage_name(enum storage type)
{
	static const char *const names[] = {
		[TYPE_F32] = "f32", [TYPE_I32] = "i32", [TYPE_F16] = "f16",
		[TYPE_I8] = "i8",   [TYPE_U8] = "u8",
	};

	return names[type];
}

void step_absorb(struct plan *plan, struct step *step, const struct nna_layer *layer)
{
	plan->layers[index_of(plan, layer)].kernel = "fused";
	step->last_layer = MAX(step->last_layer, index_of(plan, layer));
}

void step_use(struct plan *plan, struct step *step, enum binding binding, uint32_t value)
{
	struct choices *c = &step->choices;
	int32_t *types[] = { &c->x_type, &c->w_type, &c->z_type, &c->y_type };

	step->operands[binding].value = plan->places[value].root;
	*types[binding] = plan_storage(plan, value);
}

void *plan_constants(struct plan *plan, struct operand *operand, size_t size)
{
	size_t offset = plan->constant_bytes, end = offset + roundup(size, GPU_ALIGN);

	if (end > plan->constant_room) {
		char *grown = realloc(plan->constants, end + end / 2);

		if (!grown)
			return NULL;
		plan->constants = grown;
		plan->constant_room = end + end / 2;
	}
	plan->constant_bytes = end;
	*operand = (struct operand){ NNA_NONE, offset, roundup(size, CHUNK_BYTES) };
	return memset(plan->constants + offset, 0, end - offset);
}

void step_launch(struct step *step, int64_t groups)
{
	step->sizes.groups = groups;
	step->sizes.grid_width = howmany(groups, howmany(groups, MAX_GRID_WIDTH));
}

void step_spread(const struct plan *plan, struct step *step, int64_t items)
{
	/* Starting a workgroup takes time too, so there should not be very many. */
	bool many = items > (int64_t)plan->gpu->units * 4096 && !plan->gpu->software;

	step->choices.threads = MIN(SPREAD_THREADS << many, plan->gpu->max_threads);
	step->sizes.items = items;
	step_launch(step, howmany(items, step->choices.threads));
}

void step_read_bytes(struct step *step, const struct nna_tensor_desc *x)
{
	step->sizes.x_scale = quant_is_byte(x) ? quant_scale(x, 0) : 1;
	step->sizes.x_zero = quant_is_byte(x) ? quant_zero(x, 0) : x->type == NNA_I8 ? 128 : 0;
}

int32_t clamp_sides(const struct nna_clamp *clamp)
{
	return clamp->enabled ? (clamp->min > -INFINITY) | (clamp->max < INFINITY) << 1 : 0;
}

void step_bound(struct step *step, const struct nna_tensor_desc *y, const struct nna_clamp *clamp)
{
	struct sizes *s = &step->sizes;

	if (quant_is_byte(y)) {
		struct quant_range range = quant_range(y, clamp);

		s->y_inverse = 1.0f / quant_scale(y, 0);
		s->y_zero = quant_zero(y, 0);
		s->y_min = range.min;
		s->y_max = range.max;
	} else if (y->type == NNA_BOOL) {
		s->y_inverse = 1;
		s->y_max = 1;
	} else {
		step->choices.bounds = clamp_sides(clamp);
		s->low = clamp->min;
		s->high = clamp->max;
	}
}

void step_fixed_add(struct step *step, const struct quant_add *add, const struct nna_tensor_desc *y,
		    const struct nna_clamp *clamp)
{
	struct quant_range range = quant_range(y, clamp);
	struct sizes *s = &step->sizes;

	s->add_a = add->a_multiplier;
	s->add_b = add->b_multiplier;
	s->add_bias = add->bias;
	s->add_shift = add->shift;
	s->add_zero = quant_zero(y, 0);
	s->add_min = range.min;
	s->add_max = range.max;
}

void step_images(struct step *step, const struct nna_tensor_desc *x,
		 const struct nna_tensor_desc *y, const struct nna_window *window,
		 const int32_t *kernel)
{
	struct sizes *s = &step->sizes;

	s->x_channel = 1;
	s->x_image = s->channels = last_dim(x);
	for (int i = NNA_MAX_SPATIAL - 1, d = x->rank - 3; i >= 0; i--, d--) {
		s->source[i] = d < 0 ? 1 : x->shape[1 + d];
		s->target[i] = d < 0 ? 1 : y->shape[1 + d];
		s->kernel[i] = d < 0 || !kernel ? 1 : kernel[d];
		s->stride[i] = d < 0 || !window ? 1 : window->stride[d];
		s->dilation[i] = d < 0 || !window ? 1 : window->dilation[d];
		s->before[i] = d < 0 || !window ? 0 : window->before[d];
		s->x_pixel[i] = s->x_image;
		s->x_image *= s->source[i];
	}
}
