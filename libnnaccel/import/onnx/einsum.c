// SPDX-License-Identifier: MIT
/* Einsum, as a matrix product of each operand with the product of those before it. */
#include <string.h>

#include "operators.h"

/* A label is a bit: first the dimensions of "...", aligned at their end, then the letters. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

#define ELLIPSIS_LABELS ((UINT64_C(1) << NNA_MAX_RANK) - 1)

struct term {
	struct onnx_tensor *t;
	int32_t rank;
	uint8_t label[NNA_MAX_RANK];
	uint64_t labels;
};

static void add_label(struct onnx *o, struct term *term, int label)
{
	if (!onnx_support(o, term->rank < NNA_MAX_RANK, "a term has more than %d dimensions",
			  NNA_MAX_RANK))
		return;
	term->label[term->rank++] = (uint8_t)label;
	term->labels |= UINT64_C(1) << label;
}

static void add_labels(struct onnx *o, struct term *term, uint64_t labels)
{
	for (; labels; labels &= labels - 1)
		add_label(o, term, __builtin_ctzll(labels));
}

/* Read the labels up to the next separator. With an operand, "..." is whatever else it has. */
static const char *parse_term(struct onnx *o, const char *text, struct term *term,
			      uint64_t ellipsis)
{
	const char *end = text + strcspn(text, ",-");
	int32_t rest = term->t ? term->t->desc.rank : 0;

	for (const char *c = text; c < end && rest > 0; c++)
		rest -= !!strchr(letters, *c);
	if (term->t)
		ellipsis = ELLIPSIS_LABELS & ELLIPSIS_LABELS << (NNA_MAX_RANK - rest);
	for (; text < end && !o->l->status; text++) {
		const char *letter = strchr(letters, *text);

		if (letter) {
			add_label(o, term, NNA_MAX_RANK + (int)(letter - letters));
		} else if (!strncmp(text, "...", 3)) {
			add_labels(o, term, ellipsis);
			text += 2;
		} else if (*text != ' ') {
			lower_fail(o->l, NNA_INVALID, "its equation is malformed");
		}
	}
	if (term->t && term->rank != term->t->desc.rank)
		lower_fail(o->l, NNA_INVALID, "its equation does not suit %s",
			   nna_desc_text(&term->t->desc).text);
	return end;
}

static int32_t axis_of(const struct term *term, int label)
{
	return (int32_t)((const uint8_t *)memchr(term->label, label, term->rank) - term->label);
}

/* A label that repeats steps along all of its dimensions at once. */
static struct term take_diagonal(struct onnx *o, const struct term *term)
{
	uint32_t value = onnx_value(o, term->t);
	struct nna_copy_params in = lower_view(o->l, value), view = { 0 };
	struct term result = { 0 };

	add_labels(o, &result, term->labels);
	view.rank = result.rank;
	for (int32_t d = 0; d < term->rank && !o->l->status; d++) {
		int32_t to = axis_of(&result, term->label[d]);

		if (in.shape[d] != in.shape[axis_of(term, term->label[d])])
			lower_fail(o->l, NNA_INVALID, "a diagonal's dimensions differ");
		view.shape[to] = in.shape[d];
		view.stride[to] = lower_narrow(o->l, (int64_t)view.stride[to] + in.stride[d]);
	}
	result.t = onnx_wrap(o, lower_copy(o->l, value, &view), ONNX_AS_IS);
	return result;
}

/* The operand with exactly the labels of @wanted, all of which it has; the others are summed. */
static struct onnx_tensor *arrange(struct onnx *o, struct term term, const struct term *wanted)
{
	struct onnx_order perm = ONNX_AS_IS;
	int32_t rank = wanted->rank;
	uint32_t summed = 0;

	if (__builtin_popcountll(term.labels) != term.rank)
		term = take_diagonal(o, &term);
	if (o->l->status)
		return o->nothing;
	for (int32_t d = 0; d < rank; d++)
		perm.axis[d] = (uint8_t)axis_of(&term, wanted->label[d]);
	for (int32_t d = 0; d < term.rank; d++) {
		if (wanted->labels >> term.label[d] & 1)
			continue;
		summed |= 1u << rank;
		perm.axis[rank++] = (uint8_t)d;
	}
	term.t = onnx_transpose(o, term.t, perm);
	return onnx_squeeze(o, onnx_reduce(o, NNA_REDUCE_SUM, term.t, summed), summed);
}

/* Add those of @from's labels that are in @labels, in its order. */
static void add_shared(struct onnx *o, struct term *term, const struct term *from, uint64_t labels)
{
	for (int32_t d = 0; d < from->rank; d++)
		if ((labels & ~term->labels) >> from->label[d] & 1)
			add_label(o, term, from->label[d]);
}

/* With the dimensions from @batch on as two: those before @split, and the rest. */
static struct onnx_tensor *as_matrices(struct onnx *o, struct onnx_tensor *t, int32_t batch,
				       int32_t split)
{
	int64_t shape[NNA_MAX_RANK + 2];

	for (int32_t d = 0; d < batch; d++)
		shape[d] = t->desc.shape[d];
	shape[batch] = onnx_product(t, batch, split);
	shape[batch + 1] = onnx_product(t, split, t->desc.rank);
	return onnx_reshape(o, t, batch + 2, shape);
}

/* The product of two terms, summed over whatever is not among the labels @needed later. */
static struct term contract(struct onnx *o, const struct term *a, const struct term *b,
			    uint64_t needed)
{
	uint64_t shared = a->labels & b->labels;
	struct term result = { 0 }, left, right;
	struct onnx_tensor *x, *y, *product;
	int32_t batch, rows, depth;
	int64_t shape[NNA_MAX_RANK];

	add_shared(o, &result, a, shared & needed);
	batch = result.rank;
	right = result;
	add_shared(o, &result, a, needed);
	rows = result.rank;
	left = result;
	add_shared(o, &left, a, shared);
	add_shared(o, &right, a, shared);
	depth = right.rank;
	add_shared(o, &right, b, needed);
	add_shared(o, &result, b, needed);

	x = arrange(o, *a, &left);
	y = arrange(o, *b, &right);
	product = as_matrices(o, x, batch, rows);
	product = onnx_matmul(o, product, as_matrices(o, y, batch, depth));
	for (int32_t d = 0; d < result.rank; d++)
		shape[d] = d >= rows ? y->desc.shape[depth + d - rows] :
				       (d < batch ? product : x)->desc.shape[d];
	result.t = onnx_reshape(o, product, result.rank, shape);
	return result;
}

static struct onnx_tensor *einsum(struct onnx *o)
{
	const struct onnx_attribute *equation = onnx_attribute(o, "equation");
	const char *text = equation ? onnx_string(o, equation->proto.s) : "";
	uint32_t count = o->node->input_count;
	struct term *terms = onnx_new(o, struct term, count), output = { 0 };
	uint64_t *needed = onnx_new(o, uint64_t, count), seen = 0, repeated = 0;

	for (uint32_t i = 0; i < count && !o->l->status; i++) {
		terms[i].t = o->in[i];
		text = parse_term(o, text + (i && *text == ','), &terms[i], 0);
		for (int32_t d = 0; d < terms[i].rank; d++) {
			repeated |= seen & UINT64_C(1) << terms[i].label[d];
			seen |= UINT64_C(1) << terms[i].label[d];
		}
	}
	if (!strncmp(text, "->", 2))
		text = parse_term(o, text + 2, &output, seen & ELLIPSIS_LABELS);
	else
		add_labels(o, &output, seen & (~repeated | ELLIPSIS_LABELS));
	if (!onnx_require(o,
			  !*text && !(output.labels & ~seen) &&
				  __builtin_popcountll(output.labels) == output.rank,
			  "its equation is malformed"))
		return NULL;

	needed[count - 1] = output.labels;
	for (uint32_t i = count - 1; i > 0; i--)
		needed[i - 1] = needed[i] | terms[i].labels;
	for (uint32_t i = 1; i < count && !o->l->status; i++)
		terms[i] = contract(o, &terms[i - 1], &terms[i], needed[i]);
	return arrange(o, terms[count - 1], &output);
}

const struct onnx_operator onnx_einsum_operators[] = {
	{ "Einsum", einsum, 1, ONNX_VARIADIC, 0 },
	{ 0 },
};
