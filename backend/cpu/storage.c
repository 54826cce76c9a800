// SPDX-License-Identifier: MIT
/*
 * Where tensors lie. Reshape, slice, concat and pad are emitted as moves between whole tensors
 * and boxes in them. A move is dropped if one side can simply lie in the other.
 */
#include "backend/cpu/workload.h"

static struct cpu_tensor *root_of(struct cpu_tensor *t)
{
	while (t->parent)
		t = t->parent;
	return t;
}

static bool is_packed(const struct cpu_tensor *t)
{
	while (t && t->pitch == cpu_pixel_bytes(t))
		t = t->parent;
	return !t;
}

static void mark_rigid(struct cpu_tensor *t)
{
	for (; t && !t->rigid; t = t->parent)
		t->rigid = true;
}

/* Unless their pixels correspond, a child cannot follow its parent to another pitch. */
static void hold_parent(const struct cpu_tensor *t)
{
	if (t->parent && (t->rigid || t->pitch != cpu_pixel_bytes(t->parent) ||
			  t->offset % t->pitch + cpu_pixel_bytes(t) > t->pitch))
		mark_rigid(t->parent);
}

static bool move_in(struct cpu_tensor *t, struct cpu_tensor *home)
{
	if (t->parent || t->port != NNA_NONE || t->data || home->data || root_of(home) == t ||
	    (t->rigid && !is_packed(home)))
		return false;
	t->parent = home;
	hold_parent(t);
	return true;
}

static void find_rigid(struct cpu_build *b)
{
	for (const struct cpu_step *step = b->steps; step; step = step->next) {
		bool reshapes = step->op == CPU_OP_MOVE &&
				cpu_pixel_bytes(step->in[0]) != cpu_pixel_bytes(step->out[0]);

		if ((step->impl->flags & CPU_TAKES_PITCH) && !reshapes)
			continue;
		for (uint32_t i = 0; i < step->input_count; i++)
			mark_rigid(step->in[i]);
		for (uint32_t i = 0; i < step->output_count; i++)
			mark_rigid(step->out[i]);
	}
	for (const struct cpu_tensor *t = b->tensors; t; t = t->next)
		hold_parent(t);
}

static struct cpu_step *reverse(struct cpu_step *step)
{
	struct cpu_step *reversed = NULL;

	while (step) {
		struct cpu_step *next = step->next;

		step->next = reversed;
		reversed = step;
		step = next;
	}
	return reversed;
}

/* Last first, so that a result finds its place in a concat before its own source is placed. */
static void drop_moves(struct cpu_build *b)
{
	b->steps = reverse(b->steps);
	for (struct cpu_step *step = b->steps; step; step = step->next)
		if (step->op == CPU_OP_MOVE &&
		    (move_in(step->in[0], step->out[0]) || move_in(step->out[0], step->in[0])))
			step->impl = NULL;
	b->steps = reverse(b->steps);
	cpu_drop_dead_steps(b);
}

/* Turn the offset and pitch within the parent into ones within the base. */
static void settle(struct cpu_tensor *t)
{
	struct cpu_tensor *parent = t->parent;
	size_t pixel = cpu_pixel_bytes(parent);

	if (parent->pitch != pixel) {
		t->offset = t->offset / pixel * parent->pitch + t->offset % pixel;
		t->pitch = parent->pitch;
	}
	t->offset += parent->offset;
	t->base = parent->base;
}

/* From the top down, with no recursion: a file decides how deep views nest. */
static void settle_family(struct cpu_tensor *t, struct cpu_tensor **path)
{
	size_t depth = 0;

	for (; t->base == NNA_NONE; t = t->parent)
		path[depth++] = t;
	while (depth)
		settle(path[--depth]);
}

static void count_accesses(struct cpu_build *b, struct cpu_workload *w)
{
	for (const struct cpu_step *step = b->steps; step; step = step->next) {
		for (uint32_t i = 0; i < step->input_count; i++)
			if (step->in[i] && !step->in[i]->data)
				w->bases[step->in[i]->base].readers++;
		for (uint32_t i = 0; i < step->output_count; i++)
			w->bases[step->out[i]->base].writers++;
	}
}

void cpu_make_views(struct cpu_build *b, struct cpu_workload *w)
{
	struct cpu_tensor **path, *t;
	size_t count = 0;

	find_rigid(b);
	drop_moves(b);
	w->base_count = w->port_count;
	for (t = b->tensors; t; t = t->next, count++) {
		if (t->parent)
			t->base = NNA_NONE;
		else
			t->base = t->port != NNA_NONE ? t->port : w->base_count++;
	}
	w->bases = cpu_alloc(b, struct cpu_base, w->base_count);
	path = cpu_alloc(b, struct cpu_tensor *, count);
	if (!w->bases || !path)
		return;
	for (t = b->tensors; t; t = t->next) {
		if (t->parent)
			settle_family(t, path);
		else
			w->bases[t->base] = (struct cpu_base){ .root = t, .first = NNA_NONE };
	}
	count_accesses(b, w);
}

static void touch(struct cpu_workload *w, const struct cpu_tensor *t, uint32_t stage,
		  bool takes_rows)
{
	struct cpu_base *base = &w->bases[t->base];

	base->takes_rows = (base->takes_rows || base->first == NNA_NONE) && takes_rows &&
			   nna_desc_same_shape(&t->desc, &base->root->desc);
	base->first = MIN(base->first, stage);
	base->last = stage;
}

void cpu_plan_arena(struct cpu_build *b, struct cpu_workload *w)
{
	struct nna_block *blocks = new_array(struct nna_block, w->base_count);

	if (!blocks) {
		b->status = nna_no_memory();
		return;
	}
	for (uint32_t s = 0; s < w->stage_count; s++) {
		for (uint32_t l = 0; l < w->stages[s].link_count; l++) {
			const struct cpu_step *step = w->stages[s].links[l].step;

			for (uint32_t i = 0; i < step->input_count; i++)
				if (step->in[i] && !step->in[i]->data)
					touch(w, step->in[i], s, !i && step->takes_rows);
			for (uint32_t i = 0; i < step->output_count; i++)
				touch(w, step->out[i], s, false);
		}
	}
	for (uint32_t i = w->port_count; i < w->base_count; i++) {
		const struct cpu_base *base = &w->bases[i];

		if (base->first != NNA_NONE && !base->chained)
			blocks[i] = (struct nna_block){ nna_desc_bytes(&base->root->desc),
							base->first, base->last, 0 };
	}
	b->status = nna_plan_memory(blocks, w->base_count, CACHE_LINE, &w->arena_bytes);
	for (uint32_t i = 0; i < w->base_count; i++)
		w->bases[i].offset = blocks[i].offset;
	free(blocks);
}
