/* SPDX-License-Identifier: MIT */
/* Where ROI align samples its input. */
#ifndef NNACCEL_REF_ROI_ALIGN_H
#define NNACCEL_REF_ROI_ALIGN_H

#include <nnaccel/ops.h>

/* One dimension of a box. */
struct roi_span {
	float start, bin;
	int32_t samples, size;
};

struct roi {
	struct roi_span rows, columns;
};

/* The two pixels around a sample and their weights, which are 0 off the image. */
struct roi_sample {
	size_t pixel[2];
	float weight[2];
};

/* Check box @number, with its @corners in image @batch of a tensor of @shape, and measure it. */
enum nna_status ref_roi_measure(struct roi *roi, const struct nna_roi_align_params *p,
				const int32_t *shape, size_t number, const float corners[4],
				int64_t batch);
struct roi_sample ref_roi_place(const struct roi_span *s, size_t bin, int32_t n);

#endif
