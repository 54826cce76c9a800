// SPDX-License-Identifier: MIT
/* Pooling, reductions, and the normalizations that are built on them. */
#include "backend/cpu/simd/math.h"

/* Long sums go in blocks of this many terms, which keeps their rounding error small. */
#define BLOCK 512

KERNEL_INLINE float identity(const enum fold_kind kind)
{
	if (kind == FOLD_MAX || kind == FOLD_MAX_NUMBER)
		return -INFINITY;
	return kind == FOLD_MIN ? INFINITY : (float)(kind == FOLD_PRODUCT);
}

KERNEL_INLINE vf combine(vf total, vf x, const enum fold_kind kind)
{
	switch (kind) {
	case FOLD_MIN:
		return vf_select(vf_is_nan(x), x, vf_min(x, total));
	case FOLD_MAX:
		return vf_select(vf_is_nan(x), x, vf_max(x, total));
	case FOLD_MAX_NUMBER:
		return vf_max_number(x, total);
	case FOLD_PRODUCT:
		return total * x;
	default:
		return total + x;
	}
}

KERNEL_INLINE vf take(vf total, vf x, const enum fold_kind kind)
{
	return combine(total, kind == FOLD_ROOT_SQUARES ? x * x : x, kind);
}

/* Into @total, @count vectors of @lanes that lie @step apart. */
KERNEL_INLINE vf fold_line(vf total, const char *at, size_t count, size_t step, size_t lanes,
			   const enum fold_kind kind)
{
	while (count >= 8) {
		size_t block = MIN(count, BLOCK) / 4;
		vf part[4];

		unrolled_for(int i = 0; i < 4; i++)
			part[i] = vf_splat(identity(kind));
		for (count -= 4 * block; block; block--)
			unrolled_for(int i = 0; i < 4; i++, at += step)
				part[i] =
					take(part[i], vf_load_some((const float *)at, lanes), kind);
		total = combine(total,
				combine(combine(part[0], part[1], kind),
					combine(part[2], part[3], kind), kind),
				kind);
	}
	for (; count; count--, at += step)
		total = take(total, vf_load_some((const float *)at, lanes), kind);
	return total;
}

KERNEL_INLINE void fold_floats(const struct fold *f, const char *in, char *out, size_t lanes,
			       const enum fold_kind kind, const size_t side)
{
	vf total = vf_splat(identity(kind));

	unrolled_for(size_t i = 0; i < side * side; i++)
		total = take(
			total,
			(vf)vb_load_part(in + i / side * f->strides[1] + i % side * f->strides[2],
					 4 * lanes),
			kind);
	for (size_t z = 0; !side && z < f->counts[0]; z++)
		for (size_t y = 0; y < f->counts[1]; y++)
			total = fold_line(total, in + z * f->strides[0] + y * f->strides[1],
					  f->counts[2], f->strides[2], lanes, kind);
	total = kind == FOLD_ROOT_SQUARES ? vf_sqrt(total * f->scale) : total * f->scale;
	vf_store_some((float *)out, vf_clamp(total, f->min, f->max), lanes);
}

KERNEL_INLINE vb byte_identity(const enum fold_kind kind)
{
	return vb_splat((native_byte)((kind == FOLD_MIN ? 255 : 0) - BYTE_BIAS));
}

KERNEL_INLINE vb byte_extreme(vb a, vb b, const enum fold_kind kind)
{
	return kind == FOLD_MIN ? vb_min(a, b) : vb_max(a, b);
}

/* @sums are of native bytes. */
KERNEL_INLINE void finish_bytes(const struct fold *f, char *out, size_t bytes, vi sums[4],
				vb extreme, const enum fold_kind kind)
{
	int32_t count = (int32_t)(f->counts[0] * f->counts[1] * f->counts[2]);

	unrolled_for(int q = 0; q < 4; q++)
		sums[q] = vi_round(vf_clamp(
			vf_from_int(sums[q] + count * (BYTE_BIAS - f->input_zero)) * f->scale, -512,
			512));
	vb_store_part(out,
		      kind == FOLD_SUM ? vb_finish(sums, &f->range) : vb_clamp(extreme, &f->range),
		      bytes);
}

/* A box that is one run of bytes is folded across the vector. */
KERNEL_INLINE void fold_byte_run(const struct fold *f, const char *in, char *out,
				 const enum fold_kind kind)
{
	const int32_t sign = kind == FOLD_MIN ? -1 : 1;
	const vb places = (vb)(vi_lane_numbers() * 0x04040404 + 0x03020100);
	vb extreme = byte_identity(kind);
	vi sums[4] = { 0 }, wide[4];
	int32_t totals[4];
	vf best;

	for (size_t at = 0; at < f->counts[2]; at += VB) {
		size_t bytes = MIN(f->counts[2] - at, VB);
		vb v = vb_load_part(in + at, bytes);

		sums[0] = vb_add_up(sums[0], v);
		extreme = byte_extreme(
			extreme, v | (byte_identity(kind) & (vb)(places >= (native_byte)bytes)),
			kind);
	}
	vi_sum4(totals, sums);
	sums[0] = vi_splat(totals[0]);
	vb_widen(wide, extreme);
	best = vf_from_int(wide[0] * sign);
	unrolled_for(int q = 1; q < 4; q++)
		best = vf_max(best, vf_from_int(wide[q] * sign));
	finish_bytes(f, out, 1, sums, vb_splat((native_byte)((int32_t)vf_largest(best) * sign)),
		     kind);
}

KERNEL_INLINE void take_bytes(vi sums[4], vb *extreme, vb v, const enum fold_kind kind)
{
	vi wide[4];

	*extreme = byte_extreme(*extreme, v, kind);
	vb_widen(wide, v);
	unrolled_for(int q = 0; q < 4; q++)
		sums[q] += wide[q];
}

KERNEL_INLINE void fold_bytes(const struct fold *f, const char *in, char *out, size_t bytes,
			      const enum fold_kind kind, const size_t side)
{
	vb extreme = byte_identity(kind);
	vi sums[4] = { 0 };

	unrolled_for(size_t i = 0; i < side * side; i++)
		take_bytes(sums, &extreme,
			   vb_load_part(in + i / side * f->strides[1] + i % side * f->strides[2],
					bytes),
			   kind);
	for (size_t z = 0; !side && z < f->counts[0]; z++) {
		for (size_t y = 0; y < f->counts[1]; y++) {
			const char *at = in + z * f->strides[0] + y * f->strides[1];

			for (size_t x = 0; x < f->counts[2]; x++, at += f->strides[2])
				take_bytes(sums, &extreme, vb_load_part(at, bytes), kind);
		}
	}
	finish_bytes(f, out, bytes, sums, extreme, kind);
}

/* With a @side other than 0 the box is that square, and its loops unroll. */
KERNEL_INLINE void fold_boxes(const struct fold *given, const bool q8, const enum fold_kind kind,
			      const size_t side)
{
	struct fold f = *given;
	size_t bytes = f.channels * (q8 ? 1 : 4);
	bool is_run = !side && f.strides[2] == 1 && f.counts[0] * f.counts[1] == 1 &&
		      f.counts[2] >= 8;

	if (side) {
		f.counts[0] = 1;
		f.counts[1] = f.counts[2] = side;
	}
	for (size_t box = 0; box < f.boxes; box++) {
		const char *in = f.in + box * f.box_step;
		char *out = f.out + box * f.out_pitch;

		for (size_t at = 0; at < bytes; at += VB) {
			if (q8 && is_run)
				fold_byte_run(&f, in, out, kind);
			else if (q8)
				fold_bytes(&f, in + at, out + at, MIN(bytes - at, VB), kind, side);
			else
				fold_floats(&f, in + at, out + at, MIN(bytes - at, VB) / 4, kind,
					    side);
		}
	}
}

KERNEL_INLINE void fold(const struct fold *f, const bool q8, const enum fold_kind kind)
{
	bool square = (kind == FOLD_SUM || kind == FOLD_MAX_NUMBER) && f->counts[0] == 1 &&
		      f->counts[1] == f->counts[2];

	if (square && f->counts[2] == 2)
		fold_boxes(f, q8, kind, 2);
	else if (square && f->counts[2] == 3)
		fold_boxes(f, q8, kind, 3);
	else
		fold_boxes(f, q8, kind, 0);
}

KERNEL_INLINE float fold_row(const float *row, size_t count, const enum fold_kind kind)
{
	vf total = vf_splat(identity(kind));
	float product = 1;

	total = fold_line(total, (const char *)row, count / LANES, VB, LANES, kind);
	if (count % LANES)
		total = take(total,
			     vf_load_padded(row + count / LANES * LANES, count % LANES,
					    identity(kind)),
			     kind);
	switch (kind) {
	case FOLD_MIN:
	case FOLD_MAX:
		/* Adding the lanes that are NaN, and zeros, lets one through. */
		return (kind == FOLD_MIN ? -vf_largest(-total) : vf_largest(total)) +
		       vf_sum((vf)((vi)total & vf_is_nan(total)));
	case FOLD_MAX_NUMBER:
		return vf_largest(total);
	case FOLD_PRODUCT:
		for (int i = 0; i < LANES; i++)
			product *= total[i];
		return product;
	default:
		return kind == FOLD_SUM ? vf_sum(total) : sqrtf(vf_sum(total));
	}
}

#define BYTE_FOLDS(X) X(SUM) X(MIN) X(MAX) X(MAX_NUMBER)
#define FLOAT_FOLDS(X) BYTE_FOLDS(X) X(PRODUCT) X(ROOT_SQUARES)

#define DEFINE_FLOAT_FOLD(kind)                                      \
	static void f32_fold_##kind(const struct fold *f)            \
	{                                                            \
		fold(f, false, FOLD_##kind);                         \
	}                                                            \
	static float fold_row_##kind(const float *row, size_t count) \
	{                                                            \
		return fold_row(row, count, FOLD_##kind);            \
	}
#define DEFINE_BYTE_FOLD(kind)                           \
	static void q8_fold_##kind(const struct fold *f) \
	{                                                \
		fold(f, true, FOLD_##kind);              \
	}

FLOAT_FOLDS(DEFINE_FLOAT_FOLD)
BYTE_FOLDS(DEFINE_BYTE_FOLD)

/* As in the reference, NaN ties with everything. */
static void arg(int32_t *to, const float *from, size_t rows, size_t columns, size_t pitch,
		const struct nna_arg_params *params)
{
	const float sign = params->smallest ? -1 : 1;
	const bool last = params->last_index;

	for (size_t c = 0; c < columns; c += LANES) {
		const char *at = (const char *)(from + c);
		vf best = vf_load_some((const float *)at, columns - c) * sign;
		vi index = { 0 };

		for (size_t row = 1; row < rows; row++) {
			vf x = vf_load_some((const float *)(at + row * pitch), columns - c) * sign;
			vi better = last ? ~(x < best) : x > best;

			best = vf_select(better, x, best);
			index = vi_select(better, vi_splat((int32_t)row), index);
		}
		vf_store_some((float *)to + c, (vf)index, columns - c);
	}
}

static int32_t arg_row(const float *row, size_t count, const struct nna_arg_params *params)
{
	float best = params->smallest ? fold_row_MIN(row, count) : fold_row_MAX(row, count);
	const bool last = params->last_index;
	int32_t found = 0;

	if (isnan(best)) {
		arg(&found, row, count, 1, sizeof(float), params);
		return found;
	}
	/* Lane numbers as floats, so that the largest of them is one instruction away. */
	for (size_t done = 0; done < count; done += LANES) {
		size_t lanes = MIN(count - done, LANES), i = last ? count - done - lanes : done;
		vf numbers = vf_from_int(last ? vi_lane_numbers() + 1 : LANES - vi_lane_numbers());

		found = (int32_t)vf_largest(
			(vf)((vi)numbers & (vf_load_padded(row + i, lanes, NAN) == best)));
		if (found)
			return (int32_t)i + (last ? found - 1 : LANES - found);
	}
	return 0;
}

static void softmax_row(float *to, const float *from, size_t count,
			const struct nna_softmax_params *params)
{
	float top = fold_row_MAX_NUMBER(from, count), beta = params->beta, sum;

	map_floats(to, from, count, vf_exp((x - top) * beta));
	sum = fold_row_SUM(to, count);
	if (params->log) {
		sum = logf(sum);
		map_floats(to, from, count, (x - top) * beta - sum);
	} else {
		sum = 1 / sum;
		map_floats(to, to, count, x * sum);
	}
}

#define SHORT_ROW 8

/* Rows that would leave most of a vector idle take a lane each. */
static void softmax_short_rows(float *to, const float *from, size_t count, float beta)
{
	vf x[SHORT_ROW], top = vf_splat(-INFINITY), sum = { 0 };

	for (size_t i = 0; i < count; i++) {
		unrolled_for(size_t row = 0; row < LANES; row++)
			x[i][row] = from[row * count + i];
		top = vf_max(top, x[i]);
	}
	for (size_t i = 0; i < count; i++) {
		x[i] = vf_exp((x[i] - top) * beta);
		sum += x[i];
	}
	sum = 1 / sum;
	for (size_t i = 0; i < count; i++) {
		vf share = x[i] * sum;

		unrolled_for(size_t row = 0; row < LANES; row++)
			to[row * count + i] = share[row];
	}
}

static void softmax(float *to, const float *from, size_t rows, size_t count,
		    const struct nna_softmax_params *params)
{
	size_t row = 0;

	for (; count <= SHORT_ROW && !params->log && row + LANES <= rows; row += LANES)
		softmax_short_rows(to + row * count, from + row * count, count, params->beta);
	for (; row < rows; row++)
		softmax_row(to + row * count, from + row * count, count, params);
}

static void norm(float *to, const float *from, size_t count, const float *scale, const float *bias,
		 const struct nna_norm_params *params)
{
	float length, factor;

	if (params->kind == NNA_NORM_STANDARD) {
		float mean = fold_row_SUM(from, count) / (float)count;

		for (size_t i = 0; i < count; i += LANES)
			vf_store_some(to + i, vf_load_some(from + i, count - i) - mean, count - i);
		from = to;
	}
	length = fold_row_ROOT_SQUARES(from, count);
	factor = 1 / (params->kind == NNA_NORM_L2 ?
			      MAX(params->epsilon, length) :
			      sqrtf(length * length / (float)count + params->epsilon));
	for (size_t i = 0; i < count; i += LANES) {
		vf v = vf_load_some(from + i, count - i) * factor;

		if (scale)
			v *= vf_load_some(scale + i, count - i);
		if (bias)
			v += vf_load_some(bias + i, count - i);
		vf_store_some(to + i, v, count - i);
	}
}

#define LIST_FLOAT_FOLD(kind) [FOLD_##kind] = f32_fold_##kind,
#define LIST_BYTE_FOLD(kind) [FOLD_##kind] = q8_fold_##kind,
#define LIST_ROW_FOLD(kind) [FOLD_##kind] = fold_row_##kind,

const struct reduce_kernels PER_ISA(reduce_kernels) = {
	.fold = { { FLOAT_FOLDS(LIST_FLOAT_FOLD) }, { BYTE_FOLDS(LIST_BYTE_FOLD) } },
	.fold_row = { FLOAT_FOLDS(LIST_ROW_FOLD) },
	.arg = arg,
	.arg_row = arg_row,
	.softmax = softmax,
	.norm = norm,
};
