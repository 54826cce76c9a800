// SPDX-License-Identifier: MIT
/* ROI align by averaging, on whole pixels of channels. */
#include "backend/cpu/ops/ops.h"
#include "backend/ref/roi_align.h"

static bool supports(const struct cpu_build *b __maybe_unused, const struct cpu_step *step)
{
	return step->params.roi_align.kind == NNA_POOL_AVERAGE && cpu_is_f32(step->in[0]) &&
	       cpu_is_f32(step->in[1]) && cpu_is_f32(step->out[0]);
}

static double estimate(const struct cpu_build *b, const struct cpu_step *step)
{
	const struct cpu_tensor *y = step->out[0];

	return (double)cpu_pixels(y) * 16 *
	       (8 + (double)cpu_pixel_bytes(y) / (double)b->isa->vector_bytes);
}

static enum nna_status create(struct cpu_build *b __maybe_unused, struct cpu_step *step)
{
	step->window.granule = cpu_extent(step->out[0], 1, 3);
	return NNA_OK;
}

static void average_bin(const struct cpu_step *step, const struct cpu_task *task, float *to,
			size_t image, const struct roi *roi, size_t bin)
{
	size_t channels = cpu_channels(step->in[0]), width = step->params.roi_align.size[1];
	float share = 1 / ((float)roi->rows.samples * (float)roi->columns.samples);

	memset(to, 0, channels * sizeof(*to));
	for (int32_t i = 0; i < roi->rows.samples; i++) {
		struct roi_sample down = ref_roi_place(&roi->rows, bin / width, i);

		for (int32_t j = 0; j < roi->columns.samples; j++) {
			struct roi_sample across = ref_roi_place(&roi->columns, bin % width, j);

			for (int y = 0; y < 2; y++)
				for (int x = 0; x < 2; x++)
					task->isa->map->blend(
						to, to, 1,
						(const float *)cpu_pixel(
							task, step->in[0],
							image + down.pixel[y] * roi->columns.size +
								across.pixel[x]),
						down.weight[y] * across.weight[x] * share,
						channels);
		}
	}
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct cpu_tensor *x = step->in[0], *batches = step->in[2];
	size_t bins = step->window.granule;

	for (size_t box = task->begin / bins; box < task->end / bins; box++) {
		enum nna_status status;
		struct roi roi;
		int64_t batch;

		task->isa->convert->to_int(
			&batch, cpu_data(task, batches) + box * nna_type_size(batches->desc.type),
			1, batches->desc.type);
		status = ref_roi_measure(&roi, &step->params.roi_align, x->desc.shape, box,
					 (const float *)cpu_pixel(task, step->in[1], box), batch);
		if (status)
			return status;
		for (size_t bin = 0; bin < bins; bin++)
			average_bin(step, task,
				    (float *)cpu_pixel(task, step->out[0], box * bins + bin),
				    batch * cpu_extent(x, 1, 3), &roi, bin);
	}
	return NNA_OK;
}

const struct cpu_impl cpu_f32_roi_align = { "f32_roi_align", 0,	   supports, estimate,
					    create,	     NULL, run };
