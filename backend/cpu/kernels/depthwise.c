// SPDX-License-Identifier: MIT
/*
 * Depthwise convolution of one vector of channels. The input is taken a column at a time, and a
 * column's rows a group at a time: 8-bit rows are zipped so that one dot product sums a group.
 * The sliding kernels load each column once, for all the outputs that it is under.
 */
#include "backend/cpu/simd/fixed.h"

#define MAX_WIDTH 7
#define MOST_HELD_WIDTH 5

/* Known at compile time. */
struct shape {
	bool q8;
	int width, stride; /* both 0 for any */
	int parts;	   /* 0 for a whole vector */
	int planes; /* of weights, for a window of one group and default rounding; 0 for any */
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
		/* Columns lie too far apart for the hardware to see the next channels coming. */
		if (!s.parts && !s.q8)
			unrolled_for(int r = 0; r < group_rows(s); r++)
				__builtin_prefetch(rows[r] + offset + CACHE_LINE, 0, 2);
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

/* Bytes go from sums to steps of the output; floats stay as they are. */
KERNEL_INLINE void scale(struct sums *sums, const struct depthwise *d, const struct shape s)
{
	const char *scales = d->header + 4 * VB;

	if (s.q8 && !s.planes && unlikely(d->range.exact))
		unrolled_for(int i = 0; i < 4; i++)
			sums->v[i] = vi_requantize(sums->v[i], scales + i * VB, 4 * VB, true);
	else if (s.q8)
		unrolled_for(int i = 0; i < 4; i++)
			sums->v[i] = vi_requantize(sums->v[i], scales + i * VB, 0, false);
}

KERNEL_INLINE void store(const struct sums *sums, const struct depthwise *d, char *const *out,
			 size_t offset, const struct shape s)
{
	vb result = s.q8 ? vb_finish(sums->v, &d->range) :
			   (vb)vf_clamp((vf)sums->v[0], d->min, d->max);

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
		scale(&sums, d, s);
		store(&sums, d, out, d->out_offset + i * d->out_pitch, s);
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
	const int planes = MAX(s.planes, 1);

	unrolled_for(int i = 0; i < count - 1; i++)
		open[i] = open[i + 1];
	start(&open[count - 1], d, s);
	do {
		unrolled_for(int j = 0; j < s.stride; j++) {
			struct column column;

			load_column(&column, d, rows, x + j, s);
			unrolled_for(int plane = 0; plane < planes; plane++)
				unrolled_for(int k = j; k < s.width; k += s.stride)
					accumulate(&open[count - 1 - k / s.stride], &column,
						   w + (plane * s.width + k) * tap, s);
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
	advance(open, d, rows, w, groups, x, s);
	/*
	 * Each output is scaled before the next one's sums and stored after them. In the plain
	 * order, its long chain of dependent steps would fill the core's queues.
	 */
	for (size_t left = d->outputs - 1;; left--, offset += d->out_pitch) {
		struct sums done = open[0];

		scale(&done, d, s);
		if (!left) {
			store(&done, d, out, offset, s);
			break;
		}
		x += s.stride;
		advance(open, d, rows, w, groups, x, s);
		store(&done, d, out, offset, s);
	}
}

KERNEL_INLINE void run_lines(const struct depthwise *given, const struct shape s)
{
	/* Local copies, which no store can alias, stay in registers. */
	const struct depthwise d = *given;
	const int parts = MAX(s.parts, 1), pointers = group_rows(s) * parts;
	const bool holds_weights = s.planes == 1;
	vi weights[MOST_HELD_WIDTH * MOST_HELD_WIDTH];

	if (s.parts > MOST_PARTS(VB))
		__builtin_unreachable();
	if (holds_weights)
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
		} else if (s.planes) {
			unrolled_for(int i = 0; i < pointers; i++)
				own_rows[i] = rows[i];
			slide(&d, own_rows, out, holds_weights ? (const char *)weights : d.weights,
			      1, s);
		} else {
			slide(&d, rows, out, d.weights, d.groups, s);
		}
	}
}

KERNEL_INLINE bool has_form(bool q8, int width, int planes)
{
	return q8 ? width == 3 : width && width <= MOST_HELD_WIDTH && planes == 1;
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

/* A function each, as the compiler then allots registers to one loop at a time. */
#define DEFINE_FORM(name, q8, width, stride, parts, planes)                              \
	static __attribute__((noinline)) void name##_##planes(const struct depthwise *d) \
	{                                                                                \
		run_lines(d, (struct shape){ q8, width, stride, parts,                   \
					     has_form(q8, width, planes) * (planes) });  \
	}

#define DEFINE_KERNEL(name, q8, width, stride, parts)                                      \
	DEFINE_FORM(name, q8, width, stride, parts, 0)                                     \
	DEFINE_FORM(name, q8, width, stride, parts, 1)                                     \
	DEFINE_FORM(name, q8, width, stride, parts, 2)                                     \
	static void name(const struct depthwise *d)                                        \
	{                                                                                  \
		size_t planes = d->groups == d->planes && !d->range.exact ? d->planes : 0; \
                                                                                           \
		if (has_form(q8, width, 1) && planes == 1)                                 \
			name##_1(d);                                                       \
		else if (has_form(q8, width, 2) && planes == 2)                            \
			name##_2(d);                                                       \
		else                                                                       \
			name##_0(d);                                                       \
	}

#define DEFINE_VARIANT(width, stride, parts)                                                   \
	DEFINE_KERNEL(f32_depthwise_##width##s##stride##p##parts, false, width, stride, parts) \
	DEFINE_KERNEL(q8_depthwise_##width##s##stride##p##parts, true, width, stride, parts)

#define LIST_VARIANT(width, stride, parts)              \
	{ width,                                        \
	  stride,                                       \
	  parts,                                        \
	  { f32_depthwise_##width##s##stride##p##parts, \
	    q8_depthwise_##width##s##stride##p##parts } },

VARIANTS(DEFINE_VARIANT)

static const struct depthwise_variant variants[] = { VARIANTS(LIST_VARIANT) };

const struct depthwise_kernels PER_ISA(depthwise_kernels) = { variants, ARRAY_SIZE(variants) };
