// SPDX-License-Identifier: MIT
/* Functions of one small integer, as tables of what the reference gives for each. */
#include "backend/cpu/ops/broadcast.h"

#define WORDS (1 << 16)

/* Run the step's operator on every value that its input can hold, in the order of their bits. */
static enum nna_status tabulate(const struct cpu_step *step, void *table)
{
	size_t size = nna_type_size(step->in[0]->desc.type), count = size == 1 ? 256 : WORDS;
	struct cpu_tensor x = { .desc = *step->in[0]->stated },
			  y = { .desc = *step->out[0]->stated };
	struct cpu_tensor *in = &x, *out = &y;
	struct cpu_step all = *step;
	char *values = malloc(count * size);
	enum nna_status status;

	if (!values)
		return nna_no_memory();
	for (size_t i = 0; i < count; i++)
		memcpy(values + i * size, &(uint16_t){ (uint16_t)i }, size);
	x.desc.rank = y.desc.rank = 1;
	x.desc.shape[0] = y.desc.shape[0] = (int32_t)count;
	x.stated = &x.desc;
	y.stated = &y.desc;
	all.in = &in;
	all.out = &out;
	status = cpu_reference_run(&all, &(const void *){ values }, &table);
	free(values);
	return status;
}

static bool has_size(const struct cpu_step *step, size_t size)
{
	const struct nna_tensor_desc *x = &step->in[0]->desc, *y = &step->out[0]->desc;

	return nna_type_size(x->type) == size && nna_type_size(y->type) == size &&
	       x->quant.count <= 1 && y->quant.count <= 1;
}

static bool supports_bytes(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return has_size(step, 1) && !cpu_only_flips(step);
}

static double estimate_bytes(const struct cpu_build *b, const struct cpu_step *step)
{
	return 6 * (double)nna_desc_elements(&step->out[0]->desc) / (double)b->isa->vector_bytes;
}

static void byte_span(const struct cpu_step *step, const struct cpu_isa *isa, const struct span *s)
{
	isa->convert->look_up((uint8_t *)s->out, s->in[0].data, s->count,
			      step->op == CPU_OP_FLIP ? NULL : broadcast_priv(step));
}

static uint8_t flip_of(const struct cpu_tensor *t)
{
	return t->desc.type == t->stated->type ? 0 : 128;
}

static enum nna_status create_bytes(struct cpu_build *b, struct cpu_step *step)
{
	uint8_t stated[256], *table;

	if (broadcast_create(b, step, byte_span, sizeof(stated)) || tabulate(step, stated))
		return NNA_NO_MEMORY;
	table = broadcast_priv(step);
	for (size_t i = 0; i < sizeof(stated); i++)
		table[i ^ flip_of(step->in[0])] = stated[i] ^ flip_of(step->out[0]);
	return NNA_OK;
}

const struct cpu_impl cpu_byte_table = {
	.name = "q8_table",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_ANY_SIGN,
	.supports = supports_bytes,
	.estimate = estimate_bytes,
	.create = create_bytes,
	.run = broadcast_run,
};

static enum nna_status create_flip(struct cpu_build *b, struct cpu_step *step)
{
	return broadcast_create(b, step, byte_span, 0);
}

const struct cpu_impl cpu_flip = {
	.name = "q8_flip",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_STATED_SIGN,
	.create = create_flip,
	.run = broadcast_run,
};

bool cpu_only_flips(const struct cpu_step *step)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];

	return step->op == NNA_OP_CONVERT && cpu_is_q8(x) && cpu_is_q8(y) &&
	       quant_scale(&x->desc, 0) == quant_scale(&y->desc, 0) &&
	       quant_zero(&x->desc, 0) == quant_zero(&y->desc, 0);
}

/* A table costs as much as that many elements on the reference loops, once. */
static bool supports_words(const struct cpu_build *b, const struct cpu_step *step)
{
	return has_size(step, 2) && !cpu_is_float(step->out[0]) && !b->frugal &&
	       nna_desc_elements(&step->out[0]->desc) >= WORDS / 64;
}

static void word_span(const struct cpu_step *step, const struct cpu_isa *isa __maybe_unused,
		      const struct span *s)
{
	const uint16_t *table = (const uint16_t *)step->weights, *from = s->in[0].data;

	for (size_t i = 0, count = s->count; i < count; i++)
		((uint16_t *)s->out)[i] = table[from[i]];
}

static enum nna_status create_words(struct cpu_build *b, struct cpu_step *step)
{
	step->weight_bytes = WORDS * sizeof(uint16_t);
	step->cycles = (double)nna_desc_elements(&step->out[0]->desc);
	return broadcast_create(b, step, word_span, 0);
}

static enum nna_status pack_words(const struct cpu_isa *isa __maybe_unused, struct cpu_step *step)
{
	return tabulate(step, step->weights);
}

const struct cpu_impl cpu_word_table = {
	.name = "q16_table",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_PORTABLE,
	.supports = supports_words,
	.create = create_words,
	.pack = pack_words,
	.run = broadcast_run,
};
