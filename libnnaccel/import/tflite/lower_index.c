// SPDX-License-Identifier: MIT
/* Operators that make shapes and indices, or that gather and scatter by them. */
#include <math.h>

#include "lowering.h"

static int32_t widen_shape(const struct nna_tensor_desc *desc, int64_t *shape)
{
	for (int32_t d = 0; d < desc->rank; d++)
		shape[d] = desc->shape[d];
	return desc->rank;
}

static uint32_t number(struct lower *l, double value, enum nna_type type)
{
	return lower_scalar(l, value, &(struct nna_tensor_desc){ .type = type });
}

/* 0, 1, ... @count - 1 along @axis of @rank dimensions, the others of size 1. */
static uint32_t iota_along(struct lower *l, int64_t count, enum nna_type type, int32_t axis,
			   int32_t rank)
{
	return lower_unsqueeze(l, tflite_iota(l, count, type), ((1u << rank) - 1) & ~(1u << axis));
}

/* The canonical operators index with 32 or 64 bits. */
static uint32_t as_indices(struct lower *l, uint32_t x)
{
	return lower_cast(l, x, lower_desc(l, x).type == NNA_I64 ? NNA_I64 : NNA_I32);
}

static uint32_t scatter(struct lower *l, enum nna_scatter_mode mode, uint32_t x, uint32_t indices,
			uint32_t updates)
{
	struct nna_params params = { 0 };

	params.scatter.kind = NNA_INDEX_ND;
	params.scatter.mode = mode;
	return lower_op(l, NNA_OP_SCATTER, &params, NULL, x, as_indices(l, indices), updates);
}

uint32_t tflite_shape(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	struct nna_tensor_desc in = lower_desc(l, tflite_input(op, 0));
	int64_t shape[NNA_MAX_RANK];

	return lower_int_list(l, op->declared->type, shape, widen_shape(&in, shape));
}

uint32_t tflite_rank(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	return number(l, lower_desc(l, tflite_input(op, 0)).rank, op->declared->type);
}

uint32_t tflite_broadcast_args(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	int64_t a[NNA_MAX_RANK], b[NNA_MAX_RANK], shape[NNA_MAX_RANK];
	int32_t a_rank = lower_read_ints(l, tflite_input(op, 0), "shape", a, NNA_MAX_RANK);
	int32_t b_rank = lower_read_ints(l, tflite_input(op, 1), "shape", b, NNA_MAX_RANK);
	int32_t rank = MAX(a_rank, b_rank);

	for (int32_t i = 1; i <= rank; i++) {
		int64_t m = i <= a_rank ? a[a_rank - i] : 1, n = i <= b_rank ? b[b_rank - i] : 1;

		if (m != n && m != 1 && n != 1)
			return lower_fail(l, NNA_INVALID, "its shapes do not broadcast");
		shape[rank - i] = m == 1 ? n : m;
	}
	return lower_int_list(l, op->declared->type, shape, rank);
}

uint32_t tflite_zeros_like(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	struct nna_tensor_desc in = lower_desc(l, tflite_input(op, 0));
	int64_t shape[NNA_MAX_RANK];

	return lower_broadcast(l, number(l, 0, in.type), widen_shape(&in, shape), shape);
}

uint32_t tflite_range(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t start = tflite_input(op, 0), delta = tflite_input(op, 2), steps;
	enum nna_type type = lower_desc(l, start).type;
	double span = lower_read_number(l, tflite_input(op, 1), "limit") -
		      lower_read_number(l, start, "start");
	double step = lower_read_number(l, delta, "step");
	double count = type == NNA_F32 ? ceilf((float)span / (float)step) : ceil(span / step);

	if (!(count >= 0 && count <= INT32_MAX))
		return lower_fail(l, NNA_INVALID, "steps of %g do not cover %g", step, span);
	steps = lower_binary(l, NNA_BINARY_MUL, tflite_iota(l, (int64_t)count, type), delta, NULL);
	return lower_binary(l, NNA_BINARY_ADD, steps, start, NULL);
}

uint32_t tflite_one_hot(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t indices = tflite_input(op, 0), hot;
	struct nna_tensor_desc in = lower_desc(l, indices);
	int32_t axis = lower_axis(l, op->options.axis, in.rank + 1);
	int64_t depth = lower_read_int(l, tflite_input(op, 1), "depth");

	hot = lower_binary(l, NNA_BINARY_EQUAL, lower_unsqueeze(l, indices, 1u << axis),
			   iota_along(l, depth, in.type, axis, in.rank + 1), NULL);
	return lower_op(l, NNA_OP_SELECT, NULL, NULL, hot, tflite_stored(l, tflite_input(op, 2)),
			tflite_stored(l, tflite_input(op, 3)));
}

uint32_t tflite_gather(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t indices = as_indices(l, tflite_input(op, 1));
	struct nna_params params = { 0 };

	params.gather.kind = kind;
	params.gather.axis = op->options.axis;
	params.gather.batch_dims = op->options.batch_dims;
	if (params.gather.batch_dims < 0)
		params.gather.batch_dims += lower_desc(l, indices).rank;
	return lower_op(l, NNA_OP_GATHER, &params, NULL, tflite_input(op, 0), indices);
}

/* A quantized table stays small: only the rows that are looked up become floats. */
uint32_t tflite_embedding(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t indices = as_indices(l, tflite_input(op, 0)), table = tflite_input(op, 1), rows;
	struct nna_tensor_desc desc = lower_desc(l, table), scales = { .type = NNA_F32 };

	if (op->declared->type != NNA_F32 || !desc.quant.count)
		return lower_op(l, NNA_OP_GATHER, NULL, NULL, table, indices);
	tflite_dynamic(l, lower_float(l, 0), &table, false);
	if (desc.quant.count == 1)
		return lower_convert(l, lower_op(l, NNA_OP_GATHER, NULL, NULL, table, indices),
				     op->declared);
	if (desc.quant.axis)
		return lower_fail(l, NNA_UNSUPPORTED, "its table has a scale for each column");
	scales.rank = desc.rank;
	for (int32_t d = 0; d < desc.rank; d++)
		scales.shape[d] = d ? 1 : desc.shape[0];
	rows = lower_op(l, NNA_OP_GATHER, NULL, NULL, tflite_stored(l, table), indices);
	return lower_binary(l, NNA_BINARY_MUL, lower_cast(l, rows, NNA_F32),
			    lower_op(l, NNA_OP_GATHER, NULL, NULL,
				     lower_constant(l, &scales, desc.quant.scale), indices),
			    NULL);
}

/* @filler in the shape that the constant @list holds. */
static uint32_t filled(struct lower *l, uint32_t filler, uint32_t list)
{
	int64_t shape[NNA_MAX_RANK];

	return lower_broadcast(l, filler, lower_read_ints(l, list, "shape", shape, NNA_MAX_RANK),
			       shape);
}

uint32_t tflite_scatter_nd(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t updates = tflite_stored(l, tflite_input(op, 1));
	enum nna_type type = lower_desc(l, updates).type;

	return scatter(l, type == NNA_BOOL ? NNA_SCATTER_MAX : NNA_SCATTER_ADD,
		       filled(l, number(l, 0, type), tflite_input(op, 2)), tflite_input(op, 0),
		       updates);
}

uint32_t tflite_sparse_to_dense(struct lower *l, struct tflite_operator *op,
				int kind __maybe_unused)
{
	uint32_t indices = tflite_input(op, 0), filler = tflite_stored(l, tflite_input(op, 3));
	int64_t count;

	if (lower_desc(l, indices).rank < 2)
		indices = lower_reshape_to(l, indices, -1, 1);
	count = lower_desc(l, indices).shape[0];
	return scatter(l, NNA_SCATTER_SET,
		       filled(l, lower_reshape(l, filler, 0, NULL), tflite_input(op, 1)), indices,
		       lower_broadcast(l, tflite_stored(l, tflite_input(op, 2)), 1, &count));
}

/*
 * With @kind set the ids are sorted, and the last one gives the number of segments. A negative id
 * drops its row, so those go to one more segment, in front, that is cut off again.
 */
uint32_t tflite_segment_sum(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t data = tflite_input(op, 0), ids = tflite_input(op, 1), sums;
	struct nna_tensor_desc in = lower_desc(l, data), index = lower_desc(l, ids);
	int64_t shape[NNA_MAX_RANK + 1], count;
	int32_t rank = 1;

	if (kind)
		count = 1LL +
			lower_narrow(
				l, lower_read_int(l, lower_slice(l, ids, 0, index.shape[0] - 1, 1),
						  "list of segments"));
	else
		count = lower_narrow(l, lower_read_int(l, tflite_input(op, 2), "segment count"));
	shape[0] = count + 1;
	for (int32_t d = index.rank; d < in.rank; d++)
		shape[rank++] = in.shape[d];
	ids = lower_binary(l, NNA_BINARY_MAX, ids, number(l, -1, index.type), NULL);
	ids = lower_binary(l, NNA_BINARY_ADD, ids, number(l, 1, index.type), NULL);
	sums = scatter(l, NNA_SCATTER_ADD, lower_broadcast(l, number(l, 0, in.type), rank, shape),
		       lower_unsqueeze(l, ids, 1u << index.rank), data);
	return lower_slice(l, sums, 0, 1, count);
}

/* The start is moved so that the update fits. Trailing axes that it covers need no index. */
uint32_t tflite_update_slice(struct lower *l, struct tflite_operator *op, int kind __maybe_unused)
{
	uint32_t x = tflite_relabel(l, tflite_input(op, 0), op->declared);
	uint32_t update = tflite_relabel(l, tflite_input(op, 1), op->declared);
	uint32_t start = tflite_input(op, 2), coordinates[NNA_MAX_RANK];
	struct nna_tensor_desc in = lower_desc(l, x);
	struct nna_tensor_desc part = tflite_ranked(l, update, in.rank, "update");
	enum nna_type type = tflite_ranked(l, start, 1, "start").type;
	int64_t room[NNA_MAX_RANK], grid[NNA_MAX_RANK + 1];
	int32_t depth = 0;

	for (int32_t d = 0; d < in.rank; d++) {
		room[d] = in.shape[d] - part.shape[d];
		if (room[d] < 0)
			return lower_fail(l, NNA_INVALID, "its update is larger than its input");
		if (room[d])
			depth = d + 1;
	}
	if (!depth)
		return update;
	widen_shape(&part, grid);
	grid[depth] = 1;
	for (int32_t d = 0; d < depth; d++)
		coordinates[d] = lower_broadcast(l, iota_along(l, grid[d], type, d, depth + 1),
						 depth + 1, grid);
	start = lower_binary(l, NNA_BINARY_MIN, lower_slice(l, start, 0, 0, depth),
			     lower_int_list(l, type, room, depth), NULL);
	start = lower_binary(l, NNA_BINARY_MAX, start, number(l, 0, type), NULL);
	start = lower_binary(l, NNA_BINARY_ADD,
			     lower_concat(l, coordinates, (uint32_t)depth, depth, NULL), start,
			     NULL);
	return scatter(l, NNA_SCATTER_SET, x, start, update);
}

uint32_t tflite_reverse_sequence(struct lower *l, struct tflite_operator *op,
				 int kind __maybe_unused)
{
	uint32_t x = tflite_input(op, 0), lengths = tflite_input(op, 1), place, mirrored;
	struct nna_tensor_desc in = lower_desc(l, x);
	enum nna_type type = tflite_ranked(l, lengths, 1, "lengths").type;
	int32_t axis = lower_axis(l, op->options.axis, in.rank);
	int32_t batch = lower_axis(l, op->options.batch_dims, in.rank);
	struct nna_params params = { 0 };
	int64_t shape[NNA_MAX_RANK];

	lengths = lower_unsqueeze(l, lengths, ((1u << in.rank) - 1) & ~(1u << batch));
	place = iota_along(l, in.shape[axis], type, axis, in.rank);
	mirrored = lower_binary(l, NNA_BINARY_SUB, lengths,
				lower_binary(l, NNA_BINARY_ADD, place, number(l, 1, type), NULL),
				NULL);
	place = lower_op(l, NNA_OP_SELECT, NULL, NULL,
			 lower_binary(l, NNA_BINARY_LESS, place, lengths, NULL), mirrored, place);
	params.gather.kind = NNA_INDEX_ELEMENTS;
	params.gather.axis = axis;
	return lower_op(l, NNA_OP_GATHER, &params, NULL, x,
			lower_broadcast(l, place, widen_shape(&in, shape), shape));
}

/* @kind is the input that holds the diagonals. Without a matrix before it, the rest is 0. */
uint32_t tflite_diagonal(struct lower *l, struct tflite_operator *op, int kind)
{
	uint32_t diagonal = tflite_stored(l, tflite_input(op, kind)), rest, eye;
	struct nna_tensor_desc in = lower_desc(l, diagonal);
	int32_t last = lower_axis(l, -1, in.rank), rows = in.shape[last], columns = rows;

	if (kind) {
		struct nna_tensor_desc matrix;

		rest = tflite_stored(l, tflite_input(op, 0));
		matrix = tflite_ranked(l, rest, in.rank + 1, "matrix");
		rows = matrix.shape[last];
		columns = matrix.shape[lower_axis(l, -1, matrix.rank)];
	} else {
		rest = number(l, 0, in.type);
	}
	eye = lower_binary(l, NNA_BINARY_EQUAL, iota_along(l, rows, NNA_I32, 0, 2),
			   tflite_iota(l, columns, NNA_I32), NULL);
	diagonal = lower_unsqueeze(l, diagonal, 1u << (rows <= columns ? last + 1 : last));
	return lower_op(l, NNA_OP_SELECT, NULL, NULL, eye, diagonal, rest);
}
