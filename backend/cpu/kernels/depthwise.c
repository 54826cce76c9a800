// SPDX-License-Identifier: MIT
/*
 * Depthwise convolution of one vector of channels. The input is taken a column at a time, and a
 * column's rows a group at a time: 8-bit rows are zipped so that one dot product sums a group.
 * The sliding kernels load each column once, for all the outputs that it is under.
 */
#include "backend/cpu/simd/fixed.h"

#define MAX_WIDTH 7

/* Known at compile time. */
struct shape {
	bool q8;
	int width, stride; /* both 0 for any */
	int parts;	   /* 0 for a whole vector */
};

/* One output's sums: four vectors for bytes, one for floats. */
struct sums {
	vi v[4];
};

struct column {
	vb rows[MAX_WIDTH];
	struct quad quads[4];
};

KERNEL_INLINE int group_rows(const struct shape s)
{
	return DEPTHWISE_GROUP_ROWS(s.q8, s.width);
}

KERNEL_INLINE int tap_vectors(const struct shape s)
{
	return s.q8 ? 4 : group_rows(s);
}

KERNEL_INLINE void load_column(struct column *c, const struct depthwise *d, const char *const *rows,
			       ptrdiff_t x, const struct shape s)
{
	if (unlikely((size_t)x >= d->input_width)) {
		unrolled_for(int r = 0; r < group_rows(s); r++)
			c->rows[r] = vb_splat(s.q8 ? (native_byte)(d->input_zero - BYTE_BIAS) : 0);
	} else {
		size_t offset = d->offset + (size_t)x * d->pitch;

		unrolled_for(int r = 0; r < group_rows(s); r++)
			c->rows[r] = s.parts ? vb_load_parts(rows + r * s.parts, offset, s.parts,
							     d->bytes) :
					       vb_load(rows[r] + offset);
	}
	if (s.q8 && group_rows(s) == 3)
		c->rows[3] = c->rows[2];
	if (s.q8)
		quad_zip(c->quads, c->rows);
}

KERNEL_INLINE void accumulate(struct sums *sums, const struct column *c, const char *w,
			      const struct shape s)
{
	unrolled_for(int i = 0; i < tap_vectors(s); i++, w += VB) {
		if (s.q8)
			sums->v[i] = quad_dot(sums->v[i], c->quads[i], quad_weights(w));
		else
			sums->v[0] = (vi)vf_fma((vf)c->rows[i], vf_load(w), (vf)sums->v[0]);
	}
}

KERNEL_INLINE void start(struct sums *sums, const struct depthwise *d, const struct shape s)
{
	const int vectors = s.q8 ? 4 : 1;

	unrolled_for(int i = 0; i < vectors; i++)
		sums->v[i] = vi_load(d->header + i * VB);
}

KERNEL_INLINE void finish(const struct sums *sums, const struct depthwise *d, char *const *out,
			  size_t offset, const struct shape s)
{
	vi v[4];
	vb result;

	if (s.q8) {
		const char *scales = d->header + 4 * VB;

		if (unlikely(d->range.exact))
			unrolled_for(int i = 0; i < 4; i++)
				v[i] = vi_requantize(sums->v[i], scales + i * VB, 4 * VB, true);
		else
			unrolled_for(int i = 0; i < 4; i++)
				v[i] = vi_requantize(sums->v[i], scales + i * VB, 0, false);
		result = vb_finish(v, &d->range);
	} else {
		result = (vb)vf_clamp((vf)sums->v[0], d->min, d->max);
	}
	if (!s.parts)
		vb_store(out[0] + offset, result);
	unrolled_for(int i = 0; i < s.parts; i++)
		vb_store_span(out[i] + offset, result, i * (VB / s.parts), VB / s.parts, d->bytes);
}

KERNEL_INLINE void any_window(const struct depthwise *d, const char *const *rows, char *const *out,
			      const struct shape s)
{
	for (size_t i = 0; i < d->outputs; i++) {
		const char *w = d->weights;
		struct column column;
		struct sums sums;

		start(&sums, d, s);
		for (size_t g = 0; g < d->groups; g++) {
			ptrdiff_t x = d->first_x + (ptrdiff_t)i * d->stride;

			for (size_t k = 0; k < d->width; k++, x += d->dilation) {
				load_column(&column, d, rows + g * group_rows(s), x, s);
				accumulate(&sums, &column, w, s);
				w += tap_vectors(s) * VB;
			}
		}
		finish(&sums, d, out, d->out_offset + i * d->out_pitch, s);
	}
}

/*
 * Take the @stride columns from @x into the open outputs, oldest first. The newest has them at
 * the left edge of its window, each older one a stride further right.
 */
KERNEL_INLINE void advance(struct sums *open, const struct depthwise *d, const char *const *rows,
			   const char *w, size_t groups, ptrdiff_t x, const struct shape s)
{
	const int count = howmany(s.width, s.stride), tap = tap_vectors(s) * VB;

	unrolled_for(int i = 0; i < count - 1; i++)
		open[i] = open[i + 1];
	start(&open[count - 1], d, s);
	do {
		unrolled_for(int j = 0; j < s.stride; j++) {
			struct column column;

			load_column(&column, d, rows, x + j, s);
			unrolled_for(int k = j; k < s.width; k += s.stride)
				accumulate(&open[count - 1 - k / s.stride], &column, w + k * tap,
					   s);
		}
		rows += group_rows(s) * MAX(s.parts, 1);
		w += s.width * tap;
	} while (--groups);
}

KERNEL_INLINE void slide(const struct depthwise *d, const char *const *rows, char *const *out,
			 const char *w, size_t groups, const struct shape s)
{
	struct sums open[MAX_WIDTH] = { 0 };
	const int count = howmany(s.width, s.stride);
	size_t offset = d->out_offset;
	ptrdiff_t x = d->first_x;

	/* The first steps only fill the window. */
	unrolled_for(int i = 1; i < count; i++, x += s.stride)
		advance(open, d, rows, w, groups, x, s);
	for (size_t left = d->outputs; left; left--, x += s.stride, offset += d->out_pitch) {
		advance(open, d, rows, w, groups, x, s);
		finish(&open[0], d, out, offset, s);
	}
}

KERNEL_INLINE void depthwise(const struct depthwise *given, const struct shape s)
{
	/* Local copies, which no store can alias, stay in registers. */
	const struct depthwise d = *given;
	const int parts = MAX(s.parts, 1), pointers = group_rows(s) * parts;
	const bool single = s.width && d.groups == 1 &&
			    s.width * tap_vectors(s) <= (s.q8 ? 12 : 25);
	vi weights[25];

	if (s.parts > 1 && s.parts > MOST_PARTS(VB))
		__builtin_unreachable();
	if (single)
		unrolled_for(int i = 0; i < s.width * tap_vectors(s); i++)
			weights[i] = vi_load(d.weights + i * VB);

	for (size_t line = 0; line < d.lines; line++) {
		const char *const *rows = d.rows + line * d.rows_per_line;
		const char *own_rows[MAX_WIDTH * 4];
		char *out[4];

		unrolled_for(int i = 0; i < parts; i++)
			out[i] = d.out[line * parts + i];
		if (!s.width) {
			any_window(&d, rows, out, s);
		} else if (single) {
			unrolled_for(int i = 0; i < pointers; i++)
				own_rows[i] = rows[i];
			slide(&d, own_rows, out, (const char *)weights, 1, s);
		} else {
			slide(&d, rows, out, d.weights, d.groups, s);
		}
	}
}

/* Width, stride and parts. */
/* clang-format off */
#define VARIANTS(X)                                 \
	X(0, 0, 0) X(0, 0, 1)                       \
	X(3, 1, 0) X(3, 1, 1) X(3, 1, 2) X(3, 1, 4) \
	X(3, 2, 0) X(3, 2, 1) X(3, 2, 2) X(3, 2, 4) \
	X(5, 1, 0) X(5, 1, 1)                       \
	X(5, 2, 0) X(5, 2, 1)                       \
	X(7, 1, 0)
/* clang-format on */

#define DEFINE_VARIANT(width, stride, parts)                                              \
	static void f32_depthwise_##width##s##stride##p##parts(const struct depthwise *d) \
	{                                                                                 \
		depthwise(d, (struct shape){ false, width, stride, parts });              \
	}                                                                                 \
	static void q8_depthwise_##width##s##stride##p##parts(const struct depthwise *d)  \
	{                                                                                 \
		depthwise(d, (struct shape){ true, width, stride, parts });               \
	}

#define LIST_VARIANT(width, stride, parts)              \
	{ width,                                        \
	  stride,                                       \
	  parts,                                        \
	  { f32_depthwise_##width##s##stride##p##parts, \
	    q8_depthwise_##width##s##stride##p##parts } },

VARIANTS(DEFINE_VARIANT)

static const struct depthwise_variant variants[] = { VARIANTS(LIST_VARIANT) };

const struct depthwise_kernels PER_ISA(depthwise_kernels) = { variants, ARRAY_SIZE(variants) };
