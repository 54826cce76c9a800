// SPDX-License-Identifier: MIT
/* Addition and subtraction of quantized bytes, in fixed point. */
#include "backend/cpu/ops/broadcast.h"

struct plan {
	struct quant_add add;
	struct exact_add exact;
	struct byte_range range;
};

static bool plan_exactly(const struct cpu_step *step, struct exact_add *add)
{
	const struct nna_tensor_desc *a = step->in[0]->stated, *b = step->in[1]->stated;
	const struct nna_tensor_desc *y = step->out[0]->stated;
	double common = 2.0 * MAX(quant_scale(a, 0), quant_scale(b, 0));

	*add = (struct exact_add){
		.zero = { quant_zero(a, 0), quant_zero(b, 0) },
		.b_sign = step->params.binary.kind == NNA_BINARY_SUB ? -1 : 1,
		.in = { fixed_multiplier(quant_scale(a, 0) / common),
			fixed_multiplier(quant_scale(b, 0) / common) },
		.out = fixed_multiplier(ldexp(common, -EXACT_ADD_HEADROOM) / quant_scale(y, 0)),
	};
	return a->type == y->type && b->type == y->type && add->out.shift <= 0;
}

static bool make_plan(const struct cpu_build *b, const struct cpu_step *step, struct plan *p)
{
	enum nna_binary_kind kind = step->params.binary.kind;

	if ((kind != NNA_BINARY_ADD && kind != NNA_BINARY_SUB) || !cpu_is_q8(step->in[0]) ||
	    !cpu_is_q8(step->in[1]) || !cpu_is_q8(step->out[0]))
		return false;
	p->range = cpu_byte_range(step);
	p->range.exact = b->exact;
	return b->exact ? plan_exactly(step, &p->exact) :
			  quant_add(&step->in[0]->desc, &step->in[1]->desc, &step->out[0]->desc,
				    kind == NNA_BINARY_SUB, &p->add);
}

static bool supports(const struct cpu_build *b, const struct cpu_step *step)
{
	struct plan unused;

	return make_plan(b, step, &unused);
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	return 9 * (double)nna_desc_elements(&step->out[0]->desc) / (double)b->isa->vector_bytes;
}

static void add_span(const struct cpu_step *step, const struct cpu_isa *isa, const struct span *s)
{
	const struct plan *p = broadcast_priv(step);
	struct operand in[2];

	for (int i = 0; i < 2; i++)
		in[i] = (struct operand){ broadcast_bytes(step, s, i, 0, MAX_VECTOR_BYTES),
					  s->in[i].repeats };
	if (p->range.exact)
		isa->map->add_bytes_exactly(s->out, in[0], in[1], s->count, &p->exact, p->range);
	else
		isa->map->add_bytes(s->out, in[0], in[1], s->count, &p->add, p->range);
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	if (!broadcast_create(b, step, add_span, sizeof(struct plan)))
		make_plan(b, step, broadcast_priv(step));
	return b->status;
}

const struct cpu_impl cpu_q8_add = {
	"q8_add", CPU_EXACT | CPU_TAKES_PITCH, supports, estimate, create, NULL, broadcast_run,
};
