// SPDX-License-Identifier: MIT
/* Operators that move elements. */
#include <inttypes.h>
#include <string.h>

#include "backend/ref/ref.h"

static void move(const struct tensor *to, size_t i, const struct tensor *from, size_t j,
		 size_t count)
{
	size_t size = nna_type_size(to->type);

	if (count)
		memcpy((char *)to->data + i * size, (char *)from->data + j * size, count * size);
}

enum nna_status ref_reshape(const struct job *job)
{
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);

	move(&y, 0, &x, 0, y.count);
	return NNA_OK;
}

/* Loading a model transposes its weights here, so each element size gets a loop of its own. */
static inline void copy_elements(char *to, const char *from, struct walk walk, size_t count,
				 size_t size)
{
	size_t run = walk.rank ? (size_t)walk.shape[--walk.rank] : 1;
	ptrdiff_t step = walk.stride[walk.rank] * (ptrdiff_t)size;

	for (size_t done = 0; done < count; done += run) {
		const char *line = from + walk_next(&walk) * size;

		for (size_t i = 0; i < run; i++)
			memcpy(to + (done + i) * size, line + (ptrdiff_t)i * step, size);
	}
}

enum nna_status ref_copy(const struct job *job)
{
	const struct nna_copy_params *p = &job->params->copy;
	struct tensor x = ref_input(job, 0), y = ref_output(job, 0);
	struct walk walk = { .index = p->offset };
	size_t size = nna_type_size(y.type);

	for (int32_t d = 0; d < p->rank; d++) {
		if (p->shape[d] == 1)
			continue;
		walk.shape[walk.rank] = p->shape[d];
		walk.stride[walk.rank++] = p->stride[d];
	}
	if (size == 1)
		copy_elements(y.data, x.data, walk, y.count, 1);
	else if (size == 4)
		copy_elements(y.data, x.data, walk, y.count, 4);
	else
		copy_elements(y.data, x.data, walk, y.count, size);
	return NNA_OK;
}

static void concat_run(const struct tensor *y, size_t at, const struct tensor *x, size_t i,
		       size_t count)
{
	float scale = x->scale * (1 / y->scale), bias = (float)-x->zero * scale;

	if (same_encoding(x, y)) {
		move(y, at, x, i, count);
		return;
	}
	for (; count--; at++, i++) {
		if (fixed_point_pair(x, y))
			ref_set_steps(y, at, roundf((float)get_int(x, i) * scale + bias));
		else
			ref_transfer(y, at, x, i);
	}
}

enum nna_status ref_concat(const struct job *job)
{
	struct tensor y = ref_output(job, 0);
	size_t rows = dims_product(&y, 0, job->params->concat.axis), start = 0;

	for (uint32_t input = 0; input < job->layer->input_count; input++) {
		struct tensor x = ref_input(job, input);
		size_t run = x.count / rows;

		for (size_t row = 0; run && row < rows; row++)
			concat_run(&y, row * (y.count / rows) + start, &x, row * run, run);
		start += run;
	}
	return NNA_OK;
}

static int64_t modulo(int64_t i, int64_t period)
{
	return (i % period + period) % period;
}

/* The place among @size that @i repeats, or -1 for the constant. */
static int64_t unpad(enum nna_pad_kind kind, int64_t i, int64_t size)
{
	switch (kind) {
	case NNA_PAD_REFLECT:
		i = modulo(i, MAX(2 * size - 2, 1));
		return i < size ? i : 2 * size - 2 - i;
	case NNA_PAD_SYMMETRIC:
		i = modulo(i, 2 * size);
		return i < size ? i : 2 * size - 1 - i;
	case NNA_PAD_EDGE:
		return CLAMP(i, 0, size - 1);
	case NNA_PAD_WRAP:
		return modulo(i, size);
	default:
		return i >= 0 && i < size ? i : -1;
	}
}

enum nna_status ref_pad(const struct job *job)
{
	const struct nna_pad_params *p = &job->params->pad;
	struct tensor x = ref_input(job, 0), scalar = ref_input(job, 1), y = ref_output(job, 0);
	struct walk walk = broadcast_walk(&y, &y);

	for (size_t at = 0; at < y.count; at++, walk_next(&walk)) {
		int64_t source = 0;

		for (int32_t d = 0; d < x.rank && source >= 0; d++) {
			int64_t i = unpad(p->kind, walk.at[d] - p->before[d], x.shape[d]);

			source = i < 0 ? -1 : source * x.shape[d] + i;
		}
		if (source >= 0)
			move(&y, at, &x, source, 1);
		else if (scalar.shape)
			move(&y, at, &scalar, 0, 1);
		else
			ref_set_real(&y, at, 0);
	}
	return NNA_OK;
}

/* Indices pick runs of @run elements out of x; all of them, in order, are the picked tensor. */
struct picker {
	struct nna_gather_params params;
	struct tensor x, index;
	size_t run;
	size_t per_batch;  /* indices that share their batch dimensions; 0 for elements */
	int32_t depth;	   /* coordinates in one index */
	struct walk lanes; /* for elements: where each index has its lane in x */
};

static struct picker start_picking(const struct job *job, struct nna_gather_params p)
{
	struct picker k = { p, ref_input(job, 0), ref_input(job, 1), .run = 1, .depth = 1 };

	if (p.kind == NNA_INDEX_ELEMENTS) {
		k.lanes = broadcast_walk(&k.x, &k.x);
		memcpy(k.lanes.shape, k.index.shape, k.x.rank * sizeof(*k.lanes.shape));
		k.lanes.stride[p.axis] = 0;
		return k;
	}
	if (p.kind == NNA_INDEX_ND) {
		k.params.axis = p.batch_dims;
		k.depth = last_dim(&k.index);
	}
	k.per_batch = dims_product(&k.index, p.batch_dims, k.index.rank - (p.kind == NNA_INDEX_ND));
	k.run = dims_product(&k.x, k.params.axis + k.depth, k.x.rank);
	return k;
}

/* Where pick @n starts in x. Picks are asked for in order. */
static enum nna_status pick(struct picker *k, size_t n, size_t *start)
{
	const struct nna_gather_params *p = &k->params;
	size_t place = 0;

	if (k->per_batch) {
		place = n / k->per_batch;
		n = place / dims_product(&k->x, p->batch_dims, p->axis) * k->per_batch +
		    n % k->per_batch;
	}
	for (int32_t d = 0; d < k->depth; d++) {
		int64_t i = get_int(&k->index, n * k->depth + d), size = k->x.shape[p->axis + d];

		if (i < -size || i >= size)
			return nna_fail(NNA_INVALID,
					"the index %" PRId64 " is outside a dimension of %" PRId64,
					i, size);
		place = place * size + (i < 0 ? i + size : i);
	}
	*start = place * dims_product(&k->x, p->axis + k->depth, k->x.rank) + walk_next(&k->lanes);
	return NNA_OK;
}

enum nna_status ref_gather(const struct job *job)
{
	struct picker k = start_picking(job, job->params->gather);
	struct tensor y = ref_output(job, 0);

	for (size_t n = 0, start; n * k.run < y.count; n++) {
		if (pick(&k, n, &start))
			return NNA_INVALID;
		move(&y, n * k.run, &k.x, start, k.run);
	}
	return NNA_OK;
}

static void update(enum nna_scatter_mode mode, const struct tensor *y, size_t at,
		   const struct tensor *updates, size_t i)
{
	static const enum nna_binary_kind functions[] = {
		[NNA_SCATTER_ADD] = NNA_BINARY_ADD,
		[NNA_SCATTER_MUL] = NNA_BINARY_MUL,
		[NNA_SCATTER_MIN] = NNA_BINARY_MIN,
		[NNA_SCATTER_MAX] = NNA_BINARY_MAX,
	};

	if (mode == NNA_SCATTER_SET)
		ref_transfer(y, at, updates, i);
	else
		ref_combine(functions[mode], y, at, y, at, updates, i);
}

enum nna_status ref_scatter(const struct job *job)
{
	const struct nna_scatter_params *p = &job->params->scatter;
	struct picker k = start_picking(job, (struct nna_gather_params){ p->kind, p->axis, 0 });
	struct tensor updates = ref_input(job, 2), y = ref_output(job, 0);

	move(&y, 0, &k.x, 0, y.count);
	for (size_t n = 0, start; n * k.run < updates.count; n++) {
		if (pick(&k, n, &start))
			return NNA_INVALID;
		if (p->mode == NNA_SCATTER_SET && same_encoding(&y, &updates)) {
			move(&y, start, &updates, n * k.run, k.run);
			continue;
		}
		for (size_t i = 0; i < k.run; i++)
			update(p->mode, &y, start + i, &updates, n * k.run + i);
	}
	return NNA_OK;
}
