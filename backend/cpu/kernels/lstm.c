// SPDX-License-Identifier: MIT
/* The gates of the integer LSTM. Its 16-bit fixed point is done in 32-bit lanes. */
#include "backend/cpu/simd/fixed.h"

/* @value with @bits before the point, rounded twice as the reference does. */
#define Q(value, bits)                                                                       \
	((int32_t)MIN(llround(MIN(llround(ldexp(value, 31 - (bits))), INT32_MAX) / 65536.0), \
		      INT16_MAX))

KERNEL_INLINE vi bound(vi x, int32_t low, int32_t high)
{
	x = vi_select(x < low, vi_splat(low), x);
	return vi_select(x > high, vi_splat(high), x);
}

KERNEL_INLINE vi saturate(vi x)
{
	return bound(x, INT16_MIN, INT16_MAX);
}

/* No product here is of two lowest values, the only one that would not fit. */
KERNEL_INLINE vi times(vi a, vi b)
{
	return (a * b + (1 << 14)) >> 15;
}

KERNEL_INLINE vi right(vi x, int shift)
{
	return vi_shift_round(x, vi_splat(shift));
}

/* For x below 0, with @bits before the point. */
KERNEL_INLINE vi exponential(vi x, int bits)
{
	const int32_t quarter = 1 << (13 - bits), centre = Q(exp(-0.125), 0);
	vi rest = (x & (quarter - 1)) - quarter, quarters = (rest - x) >> (13 - bits);
	vi d = rest * (1 << bits) + Q(0.125, 0), d2 = times(d, d);
	vi tail = right(times(d2, d2), 2) + times(d2, d), y;

	tail = right(times(tail, vi_splat(Q(1.0 / 3, 0))) + d2, 1);
	y = saturate(centre + times(vi_splat(centre), d + tail));
	unrolled_for(int bit = 0; bit < MOST_CELL_BITS + 3; bit++)
		y = vi_select((quarters & (1 << bit)) != 0,
			      times(y, vi_splat(Q(exp(-ldexp(0.25, bit)), 0))), y);
	return y;
}

KERNEL_INLINE vi two_over_one_plus(vi x)
{
	vi half = right(x + INT16_MAX, 1);
	vi y = Q(48.0 / 17, 2) + times(half, vi_splat(Q(-32.0 / 17, 2)));

	unrolled_for(int step = 0; step < 3; step++)
		y += saturate(times(y, Q(1, 2) - times(half, y)) * 4);
	return y;
}

static vi sigmoid(vi x)
{
	vi y = saturate(two_over_one_plus(exponential(vi_select(x < 0, x, -x), 3)) * 2);

	return vi_select(x == 0, vi_splat(Q(0.5, 0)), vi_select(x > 0, y, INT16_MAX - y));
}

static vi hyperbolic_tangent(vi x, int bits)
{
	vi e = exponential(vi_select(x < 0, x, -x), bits + 1);
	vi y = saturate((two_over_one_plus(e) - Q(1, 2)) * 4);

	return (x != 0) & vi_select(x > 0, y, -y);
}

KERNEL_INLINE vi load_sums(const int32_t *from, size_t count)
{
	return (vi)vf_load_some((const float *)from, count);
}

/* Held to 17 bits, which saturates whatever 16-bit value it is added to. */
KERNEL_INLINE vi rescale(vi x, struct multiplier m)
{
	if (m.shift > 0) {
		x = bound(x, -(1 << 17), 1 << 17) * (1 << m.shift);
		m.shift = 0;
	}
	return bound(vi_rescale(x, m), -(1 << 16), 1 << 16);
}

KERNEL_INLINE vi gate(const struct integer_lstm *l, enum nna_gate which, size_t at)
{
	size_t offset = l->offsets[which] + at, count = l->cells - at;
	vi from_x = saturate(rescale(load_sums(l->x_sums + offset, count), l->x_scales[which]));
	vi from_h = rescale(load_sums(l->h_sums + offset, count), l->h_scales[which]);

	return saturate(from_x + from_h);
}

void PER_ISA(integer_lstm_step)(const struct integer_lstm *l)
{
	for (size_t at = 0; at < l->cells; at += LANES) {
		vi forget = sigmoid(gate(l, NNA_GATE_FORGET, at)), h;
		vi input = l->coupled ? INT16_MAX - forget : sigmoid(gate(l, NNA_GATE_INPUT, at));
		vi added = input * hyperbolic_tangent(gate(l, NNA_GATE_CELL, at), 3);
		vi c = saturate(right(forget * load_sums(l->c + at, l->cells - at), 15)) +
		       saturate(right(added, 15 + l->cell_bits));

		c = bound(c, l->cell_low, l->cell_high);
		h = sigmoid(gate(l, NNA_GATE_OUTPUT, at)) * hyperbolic_tangent(c, l->cell_bits);
		h = rescale(h, l->to_hidden);
		vf_store_some((float *)l->c + at, (vf)c, l->cells - at);
		vb_store_part(
			l->h + at,
			vb_unzip(vb_narrow((vi[4]){ h }, (int16_t)(l->hidden_zero - BYTE_BIAS))),
			MIN(l->cells - at, LANES));
	}
}
