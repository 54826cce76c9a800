// SPDX-License-Identifier: MIT
/* One call per step, for rewrites. */
#include "backend/cpu/step.h"

struct cpu_tensor *cpu_unary(struct cpu_build *b, enum nna_unary_kind kind, struct cpu_tensor *out,
			     struct cpu_tensor *x)
{
	return cpu_op(b, NNA_OP_UNARY, &(struct nna_params){ .unary.kind = kind },
		      out ? out : cpu_new_tensor(b, &x->desc), x);
}

struct cpu_tensor *cpu_binary(struct cpu_build *b, enum nna_binary_kind kind,
			      struct cpu_tensor *out, struct cpu_tensor *x, struct cpu_tensor *y)
{
	return cpu_op(b, NNA_OP_BINARY, &(struct nna_params){ .binary.kind = kind },
		      out ? out : cpu_new_tensor(b, &x->desc), x, y);
}

struct cpu_tensor *cpu_to_f32(struct cpu_build *b, struct cpu_tensor *x)
{
	if (!x || cpu_is_f32(x))
		return x;
	return cpu_op(b, NNA_OP_CONVERT, NULL, cpu_new_typed(b, x, NNA_F32), x);
}

struct cpu_tensor *cpu_reshape(struct cpu_build *b, struct cpu_tensor *x, int rank,
			       const int32_t *shape)
{
	return cpu_op(b, NNA_OP_RESHAPE, NULL, cpu_new_shaped(b, x, rank, shape), x);
}

struct cpu_tensor *cpu_copy(struct cpu_build *b, struct cpu_tensor *x,
			    const struct nna_copy_params *view)
{
	return cpu_op(b, NNA_OP_COPY, &(struct nna_params){ .copy = *view },
		      cpu_new_shaped(b, x, view->rank, view->shape), x);
}

struct nna_copy_params cpu_whole(const struct cpu_tensor *x)
{
	struct nna_copy_params view = { .rank = x->desc.rank };

	for (int d = 0; d < view.rank; d++) {
		view.shape[d] = x->desc.shape[d];
		view.stride[d] = (int32_t)cpu_extent(x, d + 1, view.rank);
	}
	return view;
}

struct cpu_tensor *cpu_slice(struct cpu_build *b, struct cpu_tensor *x, int axis, int32_t start,
			     int32_t count)
{
	struct nna_copy_params view = cpu_whole(x);

	view.shape[axis] = count;
	view.offset = start * view.stride[axis];
	return cpu_copy(b, x, &view);
}

struct cpu_tensor *cpu_swap_axes(struct cpu_build *b, struct cpu_tensor *x, int first, int second)
{
	struct nna_copy_params whole = cpu_whole(x), view = whole;
	struct cpu_tensor *out;

	view.shape[first] = whole.shape[second];
	view.stride[first] = whole.stride[second];
	view.shape[second] = whole.shape[first];
	view.stride[second] = whole.stride[first];
	out = cpu_copy(b, x, &view);
	if (x->desc.quant.axis == first || x->desc.quant.axis == second)
		out->desc.quant.axis = first + second - x->desc.quant.axis;
	return out;
}
