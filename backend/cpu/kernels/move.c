// SPDX-License-Identifier: MIT
/* Copying a plane of elements: rows, transposes and anything strided. */
#include "backend/cpu/simd/simd.h"

KERNEL_INLINE void copy_bytes(char *to, const char *from, size_t bytes)
{
	if (bytes <= VB) {
		vb_store_part(to, vb_load_part(from, bytes), bytes);
	} else if (bytes <= 1024) {
		for (size_t i = 0; i + VB < bytes; i += VB)
			vb_store(to + i, vb_load(from + i));
		vb_store(to + bytes - VB, vb_load(from + bytes - VB));
	} else {
		memcpy(to, from, bytes);
	}
}

/* With constant counts and steps, the compiler turns these two loops into shuffles. */
KERNEL_INLINE void weave(char *restrict to, const char *restrict from, size_t rows,
			 const size_t columns, ptrdiff_t column_step, const size_t size)
{
	for (size_t row = 0; row < rows; row++)
		unrolled_for(size_t c = 0; c < columns; c++)
			memcpy(to + (row * columns + c) * size,
			       from + row * size + (ptrdiff_t)c * column_step, size);
}

KERNEL_INLINE void pick(char *restrict to, const char *restrict from, size_t count, ptrdiff_t step,
			const size_t size)
{
	for (size_t i = 0; i < count; i++)
		memcpy(to + i * size, from + (ptrdiff_t)i * step, size);
}

KERNEL_INLINE void pick_rows(const struct plane *p, ptrdiff_t step, const size_t size)
{
	for (size_t row = 0; row < p->rows; row++)
		pick(p->to + row * p->to_pitch, p->from + (ptrdiff_t)row * p->row_step, p->columns,
		     step, size);
}

KERNEL_INLINE void fill_rows(const struct plane *p, const size_t size)
{
	size_t bytes = p->columns * size;

	for (size_t row = 0; row < p->rows; row++) {
		const char *from = p->from + (ptrdiff_t)row * p->row_step;
		vb v = size == 1 ? vb_splat((native_byte)*from) : (vb)vi_splat(load_word(from));

		for (size_t at = 0; at < bytes; at += VB)
			vb_store_part(p->to + row * p->to_pitch + at, v, MIN(bytes - at, VB));
	}
}

typedef uint8_t line __attribute__((vector_size(16)));

#define DEFINE_ZIP(bits)                                                                          \
	KERNEL_INLINE void zip_##bits(line out[2], line a, line b)                                \
	{                                                                                         \
		typedef uint##bits##_t elements __attribute__((vector_size(16)));                 \
		enum {                                                                            \
			SIDE = 128 / (bits)                                                       \
		};                                                                                \
                                                                                                  \
		out[0] = (line)SHUFFLE(elements, (elements)a, (elements)b, ZIP_##bits(0));        \
		out[1] = (line)SHUFFLE(elements, (elements)a, (elements)b, ZIP_##bits(SIDE / 2)); \
	}

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type){ __VA_ARGS__ })
#endif
#define ZIP_64(first) (first), (first) + SIDE
#define ZIP_32(first) ZIP_64(first), ZIP_64((first) + 1)
#define ZIP_16(first) ZIP_32(first), ZIP_32((first) + 2)
#define ZIP_8(first) ZIP_16(first), ZIP_16((first) + 4)

DEFINE_ZIP(8)
DEFINE_ZIP(16)
DEFINE_ZIP(32)
DEFINE_ZIP(64)

KERNEL_INLINE void zip(line out[2], line a, line b, const size_t size)
{
	if (size == 1)
		zip_8(out, a, b);
	else if (size == 2)
		zip_16(out, a, b);
	else if (size == 4)
		zip_32(out, a, b);
	else
		zip_64(out, a, b);
}

KERNEL_INLINE line load_line(const char *from)
{
	line v;

	memcpy(&v, from, sizeof(v));
	return v;
}

/* A square of one line a side. Each round interleaves the two halves; log2(side) of them do it. */
KERNEL_INLINE void transpose_square(char *to, size_t to_pitch, const char *from, ptrdiff_t step,
				    const size_t size)
{
	const int side = (int)(sizeof(line) / size);
	line v[sizeof(line)], next[sizeof(line)];

	unrolled_for(int i = 0; i < side; i++)
		v[i] = load_line(from + i * step);
	unrolled_for(int round = 1; round < side; round *= 2) {
		unrolled_for(int i = 0; i < side / 2; i++)
			zip(&next[2 * i], v[i], v[i + side / 2], size);
		unrolled_for(int i = 0; i < side; i++)
			v[i] = next[i];
	}
	unrolled_for(int i = 0; i < side; i++)
		memcpy(to + i * to_pitch, &v[i], sizeof(line));
}

/* Two runs of at least a line each. The last line steps back to fit. */
KERNEL_INLINE void weave_two(char *to, const char *from, size_t bytes, ptrdiff_t step,
			     const size_t size)
{
	for (size_t i = 0; i < bytes; i += sizeof(line)) {
		size_t at = MIN(i, bytes - sizeof(line));
		line both[2];

		zip(both, load_line(from + at), load_line(from + step + at), size);
		memcpy(to + 2 * at, &both[0], sizeof(line));
		memcpy(to + 2 * at + sizeof(line), &both[1], sizeof(line));
	}
}

/* The last square of each direction steps back to fit. Bands of a cache line are read whole. */
KERNEL_INLINE void transpose(const struct plane *p, const size_t size)
{
	const size_t side = 16 / size, band = CACHE_LINE / size;

	for (size_t top = 0; top < p->rows; top += band) {
		for (size_t c = 0; c < p->columns; c += side) {
			for (size_t r = top; r < MIN(top + band, p->rows); r += side) {
				size_t row = MIN(r, p->rows - side),
				       column = MIN(c, p->columns - side);
				const char *from =
					p->from + row * size + (ptrdiff_t)column * p->column_step;
				char *to = p->to + row * p->to_pitch + column * size;

				transpose_square(to, p->to_pitch, from, p->column_step, size);
			}
		}
	}
}

KERNEL_INLINE void copy_elements(const struct plane *p, const size_t size)
{
	bool turns = p->row_step == (ptrdiff_t)size;
	bool weaves = turns && p->to_pitch == p->columns * size;

	if (weaves && p->columns == 2 && p->rows * size >= sizeof(line))
		weave_two(p->to, p->from, p->rows * size, p->column_step, size);
	else if (weaves && p->columns == 3)
		weave(p->to, p->from, p->rows, 3, p->column_step, size);
	else if (turns && p->rows >= 16 / size && p->columns >= 16 / size)
		transpose(p, size);
	else if (p->column_step == 2 * (ptrdiff_t)size)
		pick_rows(p, 2 * (ptrdiff_t)size, size);
	else if (p->column_step == 3 * (ptrdiff_t)size)
		pick_rows(p, 3 * (ptrdiff_t)size, size);
	else if (!p->column_step && (size == 1 || size == 4))
		fill_rows(p, size);
	else
		pick_rows(p, p->column_step, size);
}

static void copy(const struct plane *given)
{
	const struct plane p = *given;
	size_t run = p.columns * p.size;
	bool lines = p.column_step == (ptrdiff_t)p.size || p.columns == 1;

	if (lines && p.to_pitch == run && p.row_step == (ptrdiff_t)run)
		copy_bytes(p.to, p.from, p.rows * run);
	else if (lines)
		for (size_t row = 0; row < p.rows; row++)
			copy_bytes(p.to + row * p.to_pitch, p.from + (ptrdiff_t)row * p.row_step,
				   run);
	else if (p.size == 1)
		copy_elements(&p, 1);
	else if (p.size == 2)
		copy_elements(&p, 2);
	else if (p.size == 4)
		copy_elements(&p, 4);
	else if (p.size == 8)
		copy_elements(&p, 8);
	else
		for (size_t row = 0; row < p.rows; row++)
			for (size_t c = 0; c < p.columns; c++)
				copy_bytes(p.to + row * p.to_pitch + c * p.size,
					   p.from + (ptrdiff_t)row * p.row_step +
						   (ptrdiff_t)c * p.column_step,
					   p.size);
}

const struct move_kernels PER_ISA(move_kernels) = { copy };
