// SPDX-License-Identifier: MIT
/* Making tensors, and describing their encodings to the kernels. */
#include "backend/cpu/step.h"

void *cpu_alloc_bytes(struct cpu_build *b, size_t bytes)
{
	void *memory = b->status ? NULL : heap_alloc(b->heap, bytes);

	if (!memory && !b->status)
		b->status = nna_no_memory();
	return memory;
}

struct cpu_tensor *cpu_new_tensor(struct cpu_build *b, const struct nna_tensor_desc *desc)
{
	struct cpu_tensor *made = cpu_alloc(b, struct cpu_tensor, 1), *t = made ? made : &b->spare;

	*t = (struct cpu_tensor){ .next = b->tensors, .desc = *desc, .port = NNA_NONE };
	t->stated = &t->desc;
	t->pitch = cpu_pixel_bytes(t);
	if (made)
		b->tensors = t;
	return t;
}

struct cpu_tensor *cpu_new_shaped(struct cpu_build *b, const struct cpu_tensor *like, int rank,
				  const int32_t *shape)
{
	struct nna_tensor_desc desc = { .type = like->desc.type, .rank = rank };

	desc.quant = like->desc.quant;
	memcpy(desc.shape, shape, rank * sizeof(*shape));
	return cpu_new_tensor(b, &desc);
}

struct cpu_tensor *cpu_new_typed(struct cpu_build *b, const struct cpu_tensor *like,
				 enum nna_type type)
{
	struct nna_tensor_desc desc = like->desc;

	desc.type = type;
	desc.quant = (struct nna_quant){ 0 };
	return cpu_new_tensor(b, &desc);
}

void *cpu_make_constant(struct cpu_build *b, struct cpu_tensor *t)
{
	void *data = b->status ? NULL : new_array(char, nna_desc_bytes(&t->desc));

	if (!data) {
		b->status = b->status ? b->status : nna_no_memory();
		return NULL;
	}
	t->data = data;
	t->owned = t->ready = true;
	return data;
}

struct cpu_tensor *cpu_scalar(struct cpu_build *b, float value)
{
	struct cpu_tensor *t = cpu_new_tensor(b, &(struct nna_tensor_desc){ .type = NNA_F32 });
	float *data = cpu_make_constant(b, t);

	if (data)
		*data = value;
	return t;
}

struct cpu_tensor *cpu_native(struct cpu_build *b, struct cpu_tensor *t)
{
	struct nna_tensor_desc desc = t->desc;
	struct cpu_tensor *twin;
	int32_t *zero;

	if (!cpu_is_q8(t) || (desc.type == NNA_I8) == b->isa->signed_bytes)
		return t;
	if (t->twin)
		return t->twin;
	zero = cpu_alloc(b, int32_t, 1);
	if (!zero)
		return t;
	*zero = desc.quant.zero_point[0] + (desc.type == NNA_I8 ? 128 : -128);
	desc.type = desc.type == NNA_I8 ? NNA_U8 : NNA_I8;
	desc.quant.zero_point = zero;
	twin = cpu_new_tensor(b, &desc);
	if (b->status)
		return t;
	twin->stated = t->stated;
	twin->twin = t;
	t->twin = twin;
	return twin;
}

struct cpu_tensor *cpu_need(struct cpu_build *b, struct cpu_tensor *t)
{
	const struct cpu_tensor *twin = t->twin;

	if (t->ready || !twin)
		return t;
	if (twin->data) {
		uint8_t *data = cpu_make_constant(b, t);

		if (data)
			b->isa->convert->look_up(data, twin->data, nna_desc_bytes(&t->desc), NULL);
		return t;
	}
	return cpu_op(b, CPU_OP_FLIP, NULL, t, t->twin);
}

struct byte_range cpu_byte_range(const struct cpu_step *step)
{
	const struct nna_tensor_desc *out = &step->out[0]->desc;
	struct quant_range range = quant_range(out, &step->params.clamp);

	return (struct byte_range){ (int16_t)quant_zero(out, 0), range.min, range.max,
				    range.min > 0 || range.max < UINT8_MAX, false };
}

struct nna_clamp cpu_float_range(const struct cpu_step *step)
{
	return step->params.clamp.enabled ? step->params.clamp :
					    (struct nna_clamp){ false, -INFINITY, INFINITY };
}

struct coding cpu_coding(const struct nna_tensor_desc *desc, const struct nna_clamp *clamp,
			 bool stored)
{
	struct coding c = { .type = desc->type, .scale = 1 };
	float low = c.type == NNA_I16 ? INT16_MIN : c.type == NNA_I8 ? INT8_MIN : 0;
	float high = c.type == NNA_I16 ? INT16_MAX : low + UINT8_MAX;

	if (desc->quant.count && !stored) {
		c.scale = desc->quant.scale[0];
		c.zero = desc->quant.zero_point[0];
	}
	c.inverse = 1 / c.scale;
	c.low = low -= (float)c.zero;
	c.high = high -= (float)c.zero;
	if (clamp && clamp->enabled) {
		c.low = CLAMP(roundf(clamp->min / c.scale), low, high);
		c.high = CLAMP(roundf(clamp->max / c.scale), low, high);
	}
	return c;
}
