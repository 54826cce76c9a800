// SPDX-License-Identifier: MIT
/* Attention and rotary embeddings, spelt out as matrix products and elementwise layers. */
#include <math.h>

#include "operators.h"

enum input {
	Q,
	K,
	V,
	MASK,
	PAST_K,
	PAST_V,
	VALID_LENGTHS
};

/* As [batch, heads, steps, size], where it may be [batch, steps, heads * size]. */
static struct onnx_tensor *by_head(struct onnx *o, struct onnx_tensor *x, const char *attribute)
{
	int64_t heads = onnx_int(o, attribute, 0);
	const int32_t *s = x->desc.shape;

	if (x->desc.rank == 4)
		return x;
	if (!onnx_require(o, x->desc.rank == 3 && heads > 0, "it cannot cut %s into heads",
			  nna_desc_text(&x->desc).text))
		return o->nothing;
	return onnx_permute(o, onnx_reshape_to(o, x, s[0], s[1], heads, s[2] / heads), 0, 2, 1, 3);
}

/* Back to the rank of the node's first input. */
static struct onnx_tensor *like_input(struct onnx *o, struct onnx_tensor *y)
{
	if (o->in[0]->desc.rank == 4)
		return y;
	return onnx_reshape_to(o, onnx_permute(o, y, 0, 2, 1, 3), y->desc.shape[0],
			       y->desc.shape[2], (int64_t)y->desc.shape[1] * y->desc.shape[3]);
}

/* Multiply each head of @a with the head of @b that its group shares. */
static struct onnx_tensor *grouped_product(struct onnx *o, struct onnx_tensor *a,
					   struct onnx_tensor *b)
{
	const int32_t *s = a->desc.shape;
	int64_t groups = MAX(b->desc.shape[1], 1);
	struct onnx_tensor *y = onnx_reshape_to(o, a, s[0], groups, s[1] / groups * s[2], s[3]);

	return onnx_reshape_to(o, onnx_matmul(o, y, b), s[0], s[1], s[2], b->desc.shape[3]);
}

static struct onnx_tensor *both(struct onnx *o, struct onnx_tensor *a, struct onnx_tensor *b)
{
	return a ? onnx_binary(o, NNA_BINARY_AND, a, b) : b;
}

/* Which keys each query may see by its position; NULL for all. */
static struct onnx_tensor *visible_keys(struct onnx *o, int64_t queries, int64_t keys)
{
	int64_t left = onnx_int(o, "left_window_size", -1);
	int64_t right = onnx_int(o, "is_causal", 0) ? 0 : onnx_int(o, "right_window_size", -1);
	struct onnx_tensor *ahead = onnx_diagonals(o, queries, keys), *visible = NULL, *t;

	if (o->in[VALID_LENGTHS]) {
		t = onnx_along(o, o->in[VALID_LENGTHS], 0, 4);
		visible = onnx_binary(o, NNA_BINARY_LESS, onnx_iota(o, keys), t);
		t = onnx_with_scalar(o, NNA_BINARY_SUB, t, (double)queries);
		ahead = onnx_binary(o, NNA_BINARY_SUB, ahead, t);
	} else if (o->in[PAST_K]) {
		ahead = onnx_with_scalar(o, NNA_BINARY_SUB, ahead, o->in[PAST_K]->desc.shape[2]);
	}
	if (right >= 0) {
		t = onnx_with_scalar(o, NNA_BINARY_LESS_EQUAL, ahead, (double)right);
		visible = both(o, visible, t);
	}
	if (left >= 0) {
		t = onnx_scalar(o, (double)-left, ahead);
		visible = both(o, visible, onnx_binary(o, NNA_BINARY_LESS_EQUAL, t, ahead));
	}
	return visible;
}

/* What to add to the scores, with minus infinity for a key that is hidden; NULL for nothing. */
static struct onnx_tensor *score_bias(struct onnx *o, const struct onnx_tensor *scores)
{
	int32_t keys = scores->desc.shape[3];
	struct onnx_tensor *visible = visible_keys(o, scores->desc.shape[2], keys);
	struct onnx_tensor *mask = o->in[MASK] ? onnx_raise(o, o->in[MASK], 1) : NULL, *bias = NULL;

	if (mask && mask->desc.rank && mask->desc.shape[mask->desc.rank - 1] < keys) {
		int32_t given = mask->desc.shape[mask->desc.rank - 1];

		mask = onnx_fit(o, mask, mask->desc.rank - 1, keys);
		visible = both(o, visible,
			       onnx_with_scalar(o, NNA_BINARY_LESS, onnx_iota(o, keys), given));
	}
	if (mask && mask->type == NNA_BOOL)
		visible = both(o, visible, mask);
	else if (mask)
		bias = onnx_cast(o, mask, scores->type);
	if (!visible)
		return bias;
	bias = bias ?: onnx_scalar(o, 0, scores);
	return onnx_select(o, visible, bias, onnx_scalar(o, -INFINITY, scores));
}

/* A query that sees no key gives zeros. */
static struct onnx_tensor *attend(struct onnx *o, struct onnx_tensor *scores,
				  struct onnx_tensor *bias)
{
	struct onnx_tensor *weights = onnx_softmax(o, scores, 3, false), *blind;

	if (!bias)
		return weights;
	blind = onnx_reduce(o, NNA_REDUCE_MAX, onnx_raise(o, bias, 4), 1u << 3);
	blind = onnx_with_scalar(o, NNA_BINARY_EQUAL, blind, -INFINITY);
	return onnx_select(o, blind, onnx_scalar(o, 0, weights), weights);
}

static struct onnx_tensor *attention(struct onnx *o)
{
	struct onnx_tensor *q = by_head(o, o->in[Q], "q_num_heads"), *stages[4], *bias, *t;
	struct onnx_tensor *k = by_head(o, o->in[K], "kv_num_heads");
	struct onnx_tensor *v = by_head(o, o->in[V], "kv_num_heads");
	float scale = onnx_float(o, "scale", 1 / sqrtf((float)q->desc.shape[3]));
	float cap = onnx_float(o, "softcap", 0);

	if (o->in[PAST_K] && o->in[PAST_V]) {
		k = onnx_join(o, o->in[PAST_K], k, 2);
		v = onnx_join(o, o->in[PAST_V], v, 2);
	}
	if (!onnx_require(o, k->desc.rank == 4 && v->desc.rank == 4, "its cache is not by head"))
		return NULL;
	onnx_yield(o, 1, k);
	onnx_yield(o, 2, v);
	q = onnx_with_scalar(o, NNA_BINARY_MUL, q, scale);
	stages[0] = grouped_product(o, q, onnx_permute(o, k, 0, 1, 3, 2));
	stages[1] = stages[0];
	if (cap > 0) {
		t = onnx_with_scalar(o, NNA_BINARY_DIV, stages[0], cap);
		stages[1] =
			onnx_with_scalar(o, NNA_BINARY_MUL, onnx_unary(o, NNA_UNARY_TANH, t), cap);
	}
	bias = score_bias(o, stages[1]);
	stages[2] = bias ? onnx_binary(o, NNA_BINARY_ADD, stages[1], bias) : stages[1];
	stages[3] = attend(o, stages[2], bias);
	onnx_yield(o, 3, stages[onnx_int(o, "qk_matmul_output_mode", 0) & 3]);
	return like_input(o, grouped_product(o, stages[3], v));
}

/* A cosine or sine table, to broadcast over [batch, heads, steps, half]. */
static struct onnx_tensor *angles(struct onnx *o, struct onnx_tensor *table, int64_t half)
{
	if (o->in[3])
		table = onnx_gather(o, table, o->in[3], 0);
	return onnx_unsqueeze(o, onnx_slice(o, onnx_raise(o, table, 3), 2, 0, half), 1u << 1);
}

static struct onnx_tensor *rotary_embedding(struct onnx *o)
{
	struct onnx_tensor *x = by_head(o, o->in[0], "num_heads"), *cos, *sin, *a, *b, *y, *t;
	const int32_t *s = x->desc.shape;
	int64_t size = lower_narrow(o->l, onnx_int(o, "rotary_embedding_dim", 0)) ?: s[3];
	/* A pair is two neighbours, or one element from each half. */
	int32_t pairs = onnx_int(o, "interleaved", 0) ? 4 : 3;

	y = onnx_reshape_to(o, onnx_slice(o, x, 3, 0, size), s[0], s[1], s[2],
			    pairs == 3 ? 2 : size / 2, pairs == 3 ? size / 2 : 2);
	a = onnx_slice(o, y, pairs, 0, 1);
	b = onnx_slice(o, y, pairs, 1, 1);
	cos = onnx_unsqueeze(o, angles(o, o->in[1], size / 2), 1u << pairs);
	sin = onnx_unsqueeze(o, angles(o, o->in[2], size / 2), 1u << pairs);
	y = onnx_binary(o, NNA_BINARY_MUL, a, cos);
	y = onnx_binary(o, NNA_BINARY_SUB, y, onnx_binary(o, NNA_BINARY_MUL, b, sin));
	t = onnx_binary(o, NNA_BINARY_MUL, a, sin);
	t = onnx_binary(o, NNA_BINARY_ADD, t, onnx_binary(o, NNA_BINARY_MUL, b, cos));
	y = onnx_reshape_to(o, onnx_join(o, y, t, pairs), s[0], s[1], s[2], size);
	return like_input(o, onnx_join(o, y, onnx_slice(o, x, 3, size, s[3] - size), 3));
}

const struct onnx_operator onnx_attention_operators[] = {
	{ "Attention", attention, 3, 0, 0 },
	{ "RotaryEmbedding", rotary_embedding, 3, 0, 0 },
	{ 0 },
};
