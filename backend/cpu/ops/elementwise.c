// SPDX-License-Identifier: MIT
/* Elementwise steps on any types: blocks are converted to floats or to int64, and back. */
#include "backend/cpu/ops/broadcast.h"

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
	struct operand from = { span_input(step, s, input, at), s->in[input].repeats };
	float *block = span_block(s, input);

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
		float *to = m->out.type == NNA_F32 ? span_output(step, s, at) :
						     span_block(s, BROADCAST_INPUTS);
		struct operand x;

		if (step->op == NNA_OP_CONVERT && m->out.type == NNA_F32) {
			isa->convert->to_float(to, span_input(step, s, 0, at), count, &m->in[0]);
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
			isa->convert->from_float(span_output(step, s, at),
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
	int64_t *block = span_block(s, input);

	isa->convert->to_int(block, span_input(step, s, input, at),
			     s->in[input].repeats ? 1 : count, step->in[input]->desc.type);
	if (s->in[input].repeats)
		broadcast_fill(block, sizeof(*block), count);
	return block;
}

static void integer_span(const struct cpu_step *step, const struct cpu_isa *isa,
			 const struct span *s)
{
	int64_t *to = span_block(s, BROADCAST_INPUTS);

	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);

		isa->map->integer[step->params.binary.kind](
			to, fetch_integers(step, isa, s, 0, at, count),
			fetch_integers(step, isa, s, 1, at, count), count);
		isa->convert->from_int(span_output(step, s, at), to, count,
				       step->out[0]->desc.type);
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
	int64_t *integers = span_block(s, 1);

	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);
		float *floats = cpu_is_f32(y) ? span_output(step, s, at) : span_block(s, 0);

		if (cpu_is_float(x) || cpu_is_float(y))
			isa->convert->to_float(floats, span_input(step, s, 0, at), count, &in);
		if (cpu_is_float(y)) {
			if (!cpu_is_f32(y))
				isa->convert->from_float(span_output(step, s, at), floats, count,
							 &out);
			continue;
		}
		if (cpu_is_float(x))
			isa->convert->truncate(integers, floats, count, out.type);
		else
			isa->convert->to_int(integers, span_input(step, s, 0, at), count, in.type);
		isa->convert->from_int(span_output(step, s, at), integers, count, out.type);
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

static void select_span(const struct cpu_step *step, const struct cpu_isa *isa,
			const struct span *s)
{
	for (size_t at = 0; at < s->count; at += BLOCK) {
		size_t count = MIN(BLOCK, s->count - at);

		isa->map->select(span_output(step, s, at), broadcast_bytes(step, s, 0, at, count),
				 broadcast_bytes(step, s, 1, at, count),
				 broadcast_bytes(step, s, 2, at, count), count,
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
