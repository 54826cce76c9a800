// SPDX-License-Identifier: MIT
/* ROI align. */
#include "backend/ref/ref.h"
#include "backend/ref/roi_align.h"

/* A box may reach past the image, but not so far that sampling it never ends. */
#define MAX_OVERSIZE 64

static bool measure(struct roi_span *s, const struct nna_roi_align_params *p, float from, float to,
		    int32_t bins, int32_t size)
{
	float shift = p->half_pixel ? 0.5f : 0, length;

	*s = (struct roi_span){ .start = from * p->scale - shift, .size = size };
	length = to * p->scale - shift - s->start;
	if (!isfinite(length))
		return false;
	s->bin = (p->half_pixel ? length : fmaxf(length, 1)) / (float)bins;
	if (!p->samples && s->bin > fminf(MAX_OVERSIZE * (float)size, 0x1p30f))
		return false;
	s->samples = p->samples ?: (int32_t)fmaxf(ceilf(s->bin), 0);
	return true;
}

enum nna_status ref_roi_measure(struct roi *roi, const struct nna_roi_align_params *p,
				const int32_t *shape, size_t number, const float corners[4],
				int64_t batch)
{
	if (batch < 0 || batch >= shape[0])
		return nna_fail(NNA_INVALID, "box %zu names none of the %d images", number,
				shape[0]);
	if (!measure(&roi->columns, p, corners[0], corners[2], p->size[1], shape[2]) ||
	    !measure(&roi->rows, p, corners[1], corners[3], p->size[0], shape[1]))
		return nna_fail(NNA_INVALID, "box %zu is far larger than the image", number);
	return NNA_OK;
}

struct roi_sample ref_roi_place(const struct roi_span *s, size_t bin, int32_t n)
{
	double at = s->start + (float)bin * s->bin + ((float)n + 0.5f) * s->bin / (float)s->samples;
	struct roi_sample sample = { 0 };

	if (at >= -1 && at <= s->size) {
		at = CLAMP(at, 0, s->size - 1);
		sample.pixel[0] = (size_t)at;
		sample.pixel[1] = (size_t)ceil(at);
		sample.weight[1] = (float)(at - floor(at));
		sample.weight[0] = 1 - sample.weight[1];
	}
	return sample;
}

/* ONNX takes the greatest of the weighted corners, and not of their sums. */
static float pool_bin(enum nna_pool_kind kind, const struct tensor *x, size_t start,
		      const struct roi_span *rows, size_t row, const struct roi_span *columns,
		      size_t column)
{
	double sum = 0, max = -INFINITY, count = (double)rows->samples * columns->samples;

	for (int32_t i = 0; i < rows->samples; i++) {
		for (int32_t j = 0; j < columns->samples; j++) {
			struct roi_sample v = ref_roi_place(rows, row, i),
					  h = ref_roi_place(columns, column, j);

			for (int corner = 0; corner < 4; corner++) {
				size_t pixel =
					v.pixel[corner / 2] * columns->size + h.pixel[corner % 2];
				float term = v.weight[corner / 2] * h.weight[corner % 2] *
					     get_real(x, start + pixel * last_dim(x));

				sum += term;
				max = fmax(max, term);
			}
		}
	}
	if (count == 0)
		return 0;
	return (float)(kind == NNA_POOL_MAX ? max : sum / count);
}

enum nna_status ref_roi_align(const struct job *job)
{
	const struct nna_roi_align_params *p = &job->params->roi_align;
	struct tensor x = ref_input(job, 0), boxes = ref_input(job, 1), batches = ref_input(job, 2);
	struct tensor y = ref_output(job, 0);
	size_t channels = last_dim(&x), per_box = dims_product(&y, 1, 4);

	for (size_t box = 0; box < batches.count; box++) {
		int64_t batch = get_int(&batches, box);
		float corners[4];
		struct roi roi;

		for (size_t i = 0; i < 4; i++)
			corners[i] = get_real(&boxes, 4 * box + i);
		if (ref_roi_measure(&roi, p, x.shape, box, corners, batch))
			return NNA_INVALID;
		for (size_t i = 0; i < per_box; i++)
			ref_set_real(&y, box * per_box + i,
				     pool_bin(p->kind, &x,
					      batch * dims_product(&x, 1, 4) + i % channels,
					      &roi.rows, i / channels / p->size[1], &roi.columns,
					      i / channels % p->size[1]));
	}
	return NNA_OK;
}
