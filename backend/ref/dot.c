// SPDX-License-Identifier: MIT
/* Sums of products, and quantizing their input on the fly. */
#include "backend/quant.h"
#include "backend/ref/dot.h"

/* Whole models spend their time here, so the usual types are spared a switch per element. */
#define add_products(total, type, x_zero, w_zero)                                  \
	for (size_t i = 0; i < count; i++)                                         \
	(total) += (((const type *)x.of->data)[x.start + i * x.step] - (x_zero)) * \
		   (((const type *)w.of->data)[w.start + i * w.step] - (w_zero))

void ref_dot(struct sum *sum, struct row x, struct row w, size_t channel, size_t count)
{
	enum nna_type type = x.of->type == w.of->type ? x.of->type : NNA_TYPE_COUNT;
	int64_t x_zero = x.of->zero, w_zero = zero_of(w.of, channel);
	struct sum s = *sum;

	if (type == NNA_F32)
		add_products(s.real, float, 0.0, 0.0);
	else if (type == NNA_I8)
		add_products(s.whole, int8_t, x_zero, w_zero);
	else if (type == NNA_U8)
		add_products(s.whole, uint8_t, x_zero, w_zero);
	else if (is_float(x.of) || is_float(w.of))
		for (size_t i = 0; i < count; i++)
			s.real += (double)get_real(x.of, x.start + i * x.step) *
				  get_real(w.of, w.start + i * w.step);
	else
		for (size_t i = 0; i < count; i++)
			s.whole += ((uint64_t)get_int(x.of, x.start + i * x.step) - x_zero) *
				   ((uint64_t)get_int(w.of, w.start + i * w.step) - w_zero);
	*sum = s;
}

double ref_sum_value(struct sum sum, const struct tensor *x, const struct tensor *w, size_t channel)
{
	if (is_float(x) || is_float(w))
		return sum.real;
	return (float)(int64_t)sum.whole * (x->scale * scale_of(w, channel));
}

struct tensor ref_dynamic_row(struct row x, size_t count, enum nna_dynamic_quant kind,
			      int8_t *bytes)
{
	struct tensor q = ref_array(NNA_I8, bytes, x.of->count);
	struct quant_row coding;
	float min = 0, max = 0;

	if (kind == NNA_DYNAMIC_NONE)
		return *x.of;
	for (size_t i = 0; i < count; i++) {
		min = fminf(min, get_real(x.of, x.start + i * x.step));
		max = fmaxf(max, get_real(x.of, x.start + i * x.step));
	}
	coding = quant_row(kind, min, max);
	q.scale = coding.scale;
	q.zero = coding.zero;
	q.low = coding.low;
	for (size_t i = 0, at = x.start; i < count; i++, at += x.step)
		ref_set_int(&q, at,
			    to_int(roundf(get_real(x.of, at) * coding.inverse) + (float)q.zero));
	q.quantized = true;
	return q;
}
