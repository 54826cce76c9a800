// SPDX-License-Identifier: MIT
/* Sliding windows of any rank as three-dimensional ones. */
#include "backend/cpu/ops/ops.h"

struct cpu_geometry cpu_geometry_of(const struct cpu_step *step, const struct nna_window *window,
				    const int32_t *size, bool line_is_width)
{
	const struct nna_tensor_desc *in = &step->in[0]->desc, *out = &step->out[0]->desc;
	struct cpu_geometry g = { .batch = in->shape[0] };
	int spatial = in->rank - 2, first = spatial == 1 && !line_is_width ? 1 : 3 - spatial;

	for (int d = 0; d < 3; d++)
		g.in[d] = g.out[d] = g.size[d] = g.stride[d] = g.dilation[d] = 1;
	for (int i = 0, d = first; i < spatial; i++, d++) {
		g.in[d] = in->shape[1 + i];
		g.out[d] = out->shape[1 + i];
		g.size[d] = size[i];
		g.stride[d] = window->stride[i];
		g.dilation[d] = size[i] > 1 ? window->dilation[i] : 1;
		g.before[d] = window->before[i];
		g.after[d] = window->after[i];
	}
	return g;
}

enum nna_status cpu_slide(struct cpu_build *b, struct cpu_step *step, const struct cpu_geometry *g)
{
	step->geometry = heap_copy(b->heap, g, sizeof(*g));
	step->window.granule = g->out[2];
	if (g->in[0] == 1 && g->out[0] == 1 && !g->before[0])
		step->window.border = CPU_READS_ROWS;
	return step->geometry ? NNA_OK : nna_no_memory();
}

struct cpu_row cpu_locate_row(const struct cpu_geometry *g, size_t row)
{
	uint32_t plane = (uint32_t)row / (uint32_t)g->out[1], image = plane / (uint32_t)g->out[0];

	return (struct cpu_row){
		.image = image,
		.z = (plane - image * g->out[0]) * g->stride[0] - g->before[0],
		.y = ((ptrdiff_t)row - plane * g->out[1]) * g->stride[1] - g->before[1],
	};
}

ptrdiff_t cpu_input_row(const struct cpu_geometry *g, struct cpu_row row, ptrdiff_t z, ptrdiff_t y)
{
	z = row.z + z * g->dilation[0];
	y = row.y + y * g->dilation[1];
	if (z < 0 || z >= g->in[0] || y < 0 || y >= g->in[1])
		return -1;
	return (row.image * g->in[0] + z) * g->in[1] + y;
}
