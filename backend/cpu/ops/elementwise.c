// SPDX-License-Identifier: MIT
/* Elementwise steps on any types: blocks are converted to floats or to int64, and back. */
#include "backend/cpu/ops/broadcast.h"

static void *block_of(const struct span *s, int index)
{
	return s->blocks + index * BLOCK_BYTES;
}

static const void *element(const struct cpu_step *step, const struct span *s, int input, size_t at)
{
	return (const char *)s->in[input].data +
	       (s->in[input].repeats ? 0 : at * nna_type_size(step->in[input]->desc.type));
}

static void *result(const struct cpu_step *step, const struct span *s, size_t at)
{
	return s->out + at * nna_type_size(step->out[0]->desc.type);
}

struct float_map {
	struct coding in[2], out;
	struct nna_clamp clamp;
	bool all_f32;
};

/* Where the reference's fixed point strays from the true value. */
static bool needs_reference(const struct cpu_step *step)
{
	enum nna_binary_kind kind = step->params.binary.kind;

	if (step->op == NNA_OP_UNARY)
		return !cpu_is_float(step->out[0]);
	if (step->op != NNA_OP_BINARY)
		return false;
	if (kind >= NNA_BINARY_EQUAL)
		return !cpu_is_float(step->in[0]) && !cpu_is_float(step->in[1]);
	return kind == NNA_BINARY_SQUARED_DIFF && step->out[0]->desc.type == NNA_I16;
}

static bool supports_float(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *y = step->out[0];

	for (uint32_t i = 0; i < step->input_count; i++)
		if (!cpu_is_real(step->in[i]))
			return false;
	return (cpu_is_real(y) || y->desc.type == NNA_BOOL) && !needs_reference(step) &&
	       !cpu_only_flips(step) &&
	       (step->op != NNA_OP_UNARY || b->isa->map->unary[step->params.unary.kind]);
}

static double estimate_float(const struct cpu_build *b, const struct cpu_step *step)
{
	enum nna_unary_kind kind = step->params.unary.kind;
	double cycles = 1.5 + !cpu_is_f32(step->out[0]) * 3;

	for (uint32_t i = 0; i < step->input_count; i++)
		cycles += cpu_is_f32(step->in[i]) ? 0.5 : 3;
	if (step->op == NNA_OP_UNARY &&
	    ((kind >= NNA_UNARY_SIGMOID && kind <= NNA_UNARY_SOFTPLUS) ||
	     (kind >= NNA_UNARY_SQRT && kind <= NNA_UNARY_COS)))
		cycles += 10;
	return cycles * (double)nna_desc_elements(&step->out[0]->desc) * 4 /
	       (double)b->isa->vector_bytes;
}

static struct operand fetch_floats(const struct cpu_step *step, const struct cpu_isa *isa,
				   const struct span *s, int input, size_t at, size_t count)
{
	const struct coding *coding = &((const struct float_map *)broadcast_priv(step))->in[input];
	struct operand from = { element(step, s, input, at), s->in[input].repeats };
	float *block = block_of(s, input);

	if (coding->type != NNA_F32) {
		isa->convert->to_float(block, from.data, from.repeats ? 1 : count, coding);
		from.data = block;
	}
	if (from.repeats) {
		float value = *(const float *)from.data;

		for (size_t i = 0; i < MAX_VECTOR_BYTES / sizeof(float); i++)
			block[i] = value;
		from.data = block;
	}
	return from;
}

static void float_span(const struct cpu_step *step, const struct cpu_isa *isa, const struct span *s)
{
	const struct float_map *m = broadcast_priv(step);
	const struct nna_unary_params *unary = &step->params.unary;
	size_t most = m->all_f32 ? s->count : BLOCK;

	for (size_t at = 0; at < s->count; at += most) {
		size_t count = MIN(most, s->count - at);
		float *to = m->out.type == NNA_F32 ? result(step, s, at) :
						     block_of(s, BROADCAST_INPUTS);
		struct operand x;

		if (step->op == NNA_OP_CONVERT && m->out.type == NNA_F32) {
			isa->convert->to_float(to, element(step, s, 0, at), count, &m->in[0]);
			continue;
		}
		x = fetch_floats(step, isa, s, 0, at, count);
		if (step->op == NNA_OP_UNARY)
			isa->map->unary[unary->kind](to, x.data, count, unary->alpha, unary->beta);
		else if (step->op == NNA_OP_BINARY)
			isa->map->binary[step->params.binary.kind](
				to, x, fetch_floats(step, isa, s, 1, at, count), count,
				m->clamp.min, m->clamp.max);
		if (m->out.type != NNA_F32)
			isa->convert->from_float(result(step, s, at),
						 step->op == NNA_OP_CONVERT ? x.data : to, count,
						 &m->out);
	}
}

static enum nna_status create_float(struct cpu_build *b, struct cpu_step *step)
{
	struct float_map *m;

	if (broadcast_create(b, step, float_span, sizeof(*m)))
		return b->status;
	m = broadcast_priv(step);
	m->out = cpu_coding(&step->out[0]->desc, &step->params.clamp, false);
	m->clamp = cpu_is_float(step->out[0]) ? cpu_float_range(step) :
						(struct nna_clamp){ false, -INFINITY, INFINITY };
	m->all_f32 = cpu_is_f32(step->out[0]);
	for (uint32_t i = 0; i < step->input_count; i++) {
		m->in[i] = cpu_coding(&step->in[i]->desc, NULL, false);
		m->all_f32 &= cpu_is_f32(step->in[i]);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_float_map = {
	.name = "f32_map",
	.flags = CPU_TAKES_PITCH | CPU_ANY_SIGN,
	.supports = supports_float,
	.estimate = estimate_float,
	.create = create_float,
	.run = broadcast_run,
};

static bool supports_integer(const struct cpu_build *b, const struct cpu_step *step)
{
	return cpu_is_plain_int(step->in[0]) && !step->params.clamp.enabled &&
	       b->isa->map->integer[step->params.binary.kind];
}

static const int64_t *fetch_integers(const struct cpu_step *step, const struct cpu_isa *isa,
				     const struct span *s, int input, size_t at, size_t count)
{
	int64_t *block = block_of(s, input);

	isa->convert->to_int(block, element(step, s, input, at), s->in[input].repeats ? 1 : count,
			     step->in[input]->desc.type);
	if (s->in[input].repeats)
		broadcast_fill(block, sizeof(*block), count);
	return block;
}

static void integer_span(const struct cpu_step *step, const struct cpu_isa *isa,
			 const struct span *s)
{
	int64_t *to = block_of(s, BROADCAST_INPUTS);

	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);

		isa->map->integer[step->params.binary.kind](
			to, fetch_integers(step, isa, s, 0, at, count),
			fetch_integers(step, isa, s, 1, at, count), count);
		isa->convert->from_int(result(step, s, at), to, count, step->out[0]->desc.type);
	}
}

static enum nna_status create_integer(struct cpu_build *b, struct cpu_step *step)
{
	return broadcast_create(b, step, integer_span, 0);
}

const struct cpu_impl cpu_integer_map = {
	.name = "int_map",
	.flags = CPU_EXACT | CPU_TAKES_PITCH,
	.supports = supports_integer,
	.create = create_integer,
	.run = broadcast_run,
};

static bool supports_cast(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return step->in[0]->desc.type != NNA_I64 || !cpu_is_float(step->out[0]);
}

static void cast_span(const struct cpu_step *step, const struct cpu_isa *isa, const struct span *s)
{
	const struct cpu_tensor *x = step->in[0], *y = step->out[0];
	const struct coding in = cpu_coding(&x->desc, NULL, true), out = { .type = y->desc.type };
	int64_t *integers = block_of(s, 1);

	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);
		float *floats = cpu_is_f32(y) ? result(step, s, at) : block_of(s, 0);

		if (cpu_is_float(x) || cpu_is_float(y))
			isa->convert->to_float(floats, element(step, s, 0, at), count, &in);
		if (cpu_is_float(y)) {
			if (!cpu_is_f32(y))
				isa->convert->from_float(result(step, s, at), floats, count, &out);
			continue;
		}
		if (cpu_is_float(x))
			isa->convert->truncate(integers, floats, count, out.type);
		else
			isa->convert->to_int(integers, element(step, s, 0, at), count, in.type);
		isa->convert->from_int(result(step, s, at), integers, count, out.type);
	}
}

static enum nna_status create_cast(struct cpu_build *b, struct cpu_step *step)
{
	return broadcast_create(b, step, cast_span, 0);
}

const struct cpu_impl cpu_cast = {
	.name = "cast",
	.flags = CPU_EXACT | CPU_TAKES_PITCH | CPU_STATED_SIGN,
	.supports = supports_cast,
	.create = create_cast,
	.run = broadcast_run,
};

static bool supports_select(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return nna_desc_same_encoding(&step->in[1]->desc, &step->out[0]->desc) &&
	       nna_desc_same_encoding(&step->in[2]->desc, &step->out[0]->desc);
}

/* The input's own bytes, written out @count times if it repeats. */
static const void *fetch_bytes(const struct cpu_step *step, const struct span *s, int input,
			       size_t at, size_t count)
{
	size_t size = nna_type_size(step->in[input]->desc.type);

	if (!s->in[input].repeats)
		return element(step, s, input, at);
	broadcast_fill(memcpy(block_of(s, input), s->in[input].data, size), size, count);
	return block_of(s, input);
}

static void select_span(const struct cpu_step *step, const struct cpu_isa *isa,
			const struct span *s)
{
	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);

		isa->map->select(result(step, s, at), fetch_bytes(step, s, 0, at, count),
				 fetch_bytes(step, s, 1, at, count),
				 fetch_bytes(step, s, 2, at, count), count,
				 nna_type_size(step->out[0]->desc.type));
	}
}

static enum nna_status create_select(struct cpu_build *b, struct cpu_step *step)
{
	return broadcast_create(b, step, select_span, 0);
}

const struct cpu_impl cpu_select = {
	.name = "select",
	.flags = CPU_EXACT | CPU_TAKES_PITCH,
	.supports = supports_select,
	.create = create_select,
	.run = broadcast_run,
};

struct byte_add {
	struct quant_add add;
	struct byte_range range;
};

static bool plan_add(const struct cpu_step *step, struct quant_add *add)
{
	enum nna_binary_kind kind = step->params.binary.kind;

	return (kind == NNA_BINARY_ADD || kind == NNA_BINARY_SUB) && cpu_is_q8(step->in[0]) &&
	       cpu_is_q8(step->in[1]) && cpu_is_q8(step->out[0]) &&
	       quant_add(&step->in[0]->desc, &step->in[1]->desc, &step->out[0]->desc,
			 kind == NNA_BINARY_SUB, add);
}

static bool supports_add(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return plan_add(step, &(struct quant_add){ 0 });
}

static double estimate_add(const struct cpu_build *b, const struct cpu_step *step)
{
	return 9 * (double)nna_desc_elements(&step->out[0]->desc) / (double)b->isa->vector_bytes;
}

static void add_span(const struct cpu_step *step, const struct cpu_isa *isa, const struct span *s)
{
	const struct byte_add *plan = broadcast_priv(step);
	struct operand in[2];

	for (int i = 0; i < 2; i++)
		in[i] = (struct operand){ fetch_bytes(step, s, i, 0, MAX_VECTOR_BYTES),
					  s->in[i].repeats };
	isa->map->add_bytes(s->out, in[0], in[1], s->count, &plan->add, plan->range);
}

static enum nna_status create_add(struct cpu_build *b, struct cpu_step *step)
{
	struct byte_add *plan;

	if (broadcast_create(b, step, add_span, sizeof(*plan)))
		return b->status;
	plan = broadcast_priv(step);
	plan_add(step, &plan->add);
	plan->range = cpu_byte_range(step);
	return NNA_OK;
}

const struct cpu_impl cpu_q8_add = {
	"q8_add", CPU_TAKES_PITCH, supports_add, estimate_add, create_add, NULL, broadcast_run,
};
