// SPDX-License-Identifier: MIT
/* Folding a residual addition into the product before it, which then starts its sums from it. */
#include "backend/cpu/ops/ops.h"
#include "backend/cpu/workload.h"

void cpu_count_uses(struct cpu_build *b)
{
	for (struct cpu_tensor *t = b->tensors; t; t = t->next)
		t->readers = 0;
	for (struct cpu_step *step = b->steps; step; step = step->next) {
		for (uint32_t i = 0; i < step->input_count; i++) {
			if (step->in[i])
				step->in[i]->readers++;
			if (step->in[i] && step->in[i]->parent)
				step->in[i]->parent->readers++;
		}
		for (uint32_t i = 0; i < step->output_count; i++)
			step->out[i]->writer = step;
	}
}

static bool is_residual(const struct cpu_step *step)
{
	if (step->op != NNA_OP_BINARY || step->params.binary.kind != NNA_BINARY_ADD ||
	    !cpu_is_f32(step->out[0]))
		return false;
	for (int i = 0; i < 2; i++)
		if (!cpu_is_f32(step->in[i]) ||
		    !nna_desc_same_shape(&step->in[i]->desc, &step->out[0]->desc))
			return false;
	return true;
}

static struct cpu_step *open_product(const struct cpu_tensor *t)
{
	struct cpu_step *step = t->writer;

	return step && (step->impl->flags & CPU_TAKES_ADDEND) && !step->params.clamp.enabled &&
			       !cpu_input(step, CPU_ADDEND) && t->readers == 1 &&
			       t->port == NNA_NONE ?
		       step :
		       NULL;
}

/* The product takes the addition's place in the order, where both of its inputs are ready. */
static void fuse(struct cpu_build *b, struct cpu_step *add, int side)
{
	struct cpu_step *product = add->in[side]->writer, fused = *product;

	fused.in = cpu_alloc(b, struct cpu_tensor *, CPU_ADDEND + 1);
	if (!fused.in)
		return;
	memcpy(fused.in, product->in, product->input_count * sizeof(struct cpu_tensor *));
	fused.in[CPU_ADDEND] = add->in[!side];
	fused.input_count = CPU_ADDEND + 1;
	fused.out = add->out;
	fused.params.clamp = add->params.clamp;
	fused.next = add->next;
	*add = fused;
	add->out[0]->writer = add;
	product->impl = NULL;
}

void cpu_fuse_additions(struct cpu_build *b, const char **kernels)
{
	cpu_count_uses(b);
	for (struct cpu_step *step = b->steps; step; step = step->next) {
		const struct cpu_step *first, *second;

		if (!is_residual(step))
			continue;
		first = open_product(step->in[0]);
		second = open_product(step->in[1]);
		if (!first && !second)
			continue;
		kernels[step->layer] = "fused";
		/* Of two, the costlier is the more likely to end a chain. */
		fuse(b, step, !first || (second && second->cycles > first->cycles));
	}
	cpu_drop_dead_steps(b);
}

void cpu_drop_dead_steps(struct cpu_build *b)
{
	for (b->last_step = &b->steps; *b->last_step;) {
		if ((*b->last_step)->impl)
			b->last_step = &(*b->last_step)->next;
		else
			*b->last_step = (*b->last_step)->next;
	}
}
