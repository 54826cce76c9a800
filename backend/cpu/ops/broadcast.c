// SPDX-License-Identifier: MIT
#include "backend/cpu/ops/broadcast.h"

/* A pixel of more channels than this is cut into columns, for the threads. */
#define COLUMN_CHANNELS 8192
/* Pixels of up to this many are worth packing, to spare a call of the kernel for each. */
#define SHORT_CHANNELS 48

/**
 * struct broadcast - the output's pixel dimensions, merged where every input allows it
 * @kernel: does the work
 * @rank: at least 1
 * @shape: the innermost first
 * @steps: per input, bytes along each of those
 * @sizes: bytes in an element of each input, then of the output
 * @repeats: the input has one channel for all
 * @flat: a run of pixels is one span, with the inputs in @tiled written out a few times
 * @priv: the kernel's
 */
struct broadcast {
	span_kernel *kernel;
	int rank;
	size_t shape[NNA_MAX_RANK], steps[BROADCAST_INPUTS][NNA_MAX_RANK];
	size_t sizes[BROADCAST_INPUTS + 1];
	bool repeats[BROADCAST_INPUTS], tiled[BROADCAST_INPUTS], flat, any_tiled;
	max_align_t priv[];
};

static void merge_dimensions(const struct cpu_step *step, struct broadcast *w)
{
	const struct nna_tensor_desc *out = &step->out[0]->desc;

	for (int d = out->rank - 2; d >= 0; d--) {
		bool merges = w->rank;

		if (out->shape[d] == 1)
			continue;
		for (uint32_t i = 0; i < step->input_count; i++) {
			const struct cpu_tensor *t = step->in[i];
			int own = d - out->rank + t->desc.rank;
			size_t *steps = w->steps[i];

			steps[w->rank] =
				own < 0 || t->desc.shape[own] == 1 ?
					0 :
					cpu_extent(t, own + 1, t->desc.rank - 1) * t->pitch;
			merges = merges &&
				 steps[w->rank] == steps[w->rank - 1] * w->shape[w->rank - 1];
		}
		if (merges)
			w->shape[w->rank - 1] *= out->shape[d];
		else
			w->shape[w->rank++] = out->shape[d];
	}
	if (!w->rank)
		w->shape[w->rank++] = 1;
}

enum nna_status broadcast_create(struct cpu_build *b, struct cpu_step *step, span_kernel *kernel,
				 size_t priv_bytes)
{
	struct broadcast *w = cpu_alloc_bytes(b, sizeof(*w) + priv_bytes);
	const struct cpu_tensor *y = step->out[0];
	size_t channels = cpu_channels(y);

	if (!w)
		return b->status;
	w->kernel = kernel;
	merge_dimensions(step, w);
	w->sizes[BROADCAST_INPUTS] = nna_type_size(y->desc.type);
	w->flat = y->pitch == cpu_pixel_bytes(y) && channels <= COLUMN_CHANNELS;
	for (uint32_t i = 0; i < step->input_count; i++) {
		size_t pixel_step = w->steps[i][0];

		w->sizes[i] = nna_type_size(step->in[i]->desc.type);
		w->repeats[i] = cpu_channels(step->in[i]) == 1 && (channels > 1 || !pixel_step);
		w->tiled[i] = !w->repeats[i] && !pixel_step && w->shape[0] > 1 &&
			      channels <= BLOCK / 2;
		w->any_tiled |= w->tiled[i];
		w->flat &= w->tiled[i] ||
			   pixel_step == (w->repeats[i] ? 0 : channels * w->sizes[i]);
	}
	step->priv = w;
	step->window.columns = howmany(channels, COLUMN_CHANNELS);
	step->window.border = CPU_READS_SAME_PIXELS;
	step->scratch_bytes = (2 * BROADCAST_INPUTS + 2) * BLOCK_BYTES;
	return NNA_OK;
}

void *broadcast_priv(const struct cpu_step *step)
{
	return ((struct broadcast *)step->priv)->priv;
}

void broadcast_fill(void *block, size_t bytes, size_t count)
{
	for (size_t done = 1; done < count; done *= 2)
		memcpy((char *)block + done * bytes, block, MIN(done, count - done) * bytes);
}

const void *broadcast_bytes(const struct cpu_step *step, const struct span *s, int input, size_t at,
			    size_t count)
{
	size_t size = ((const struct broadcast *)step->priv)->sizes[input];

	if (!s->in[input].repeats)
		return span_input(step, s, input, at);
	broadcast_fill(memcpy(span_block(s, input), s->in[input].data, size), size, count);
	return span_block(s, input);
}

static void advance(const struct cpu_step *step, struct span *s, size_t pixels, bool flat)
{
	const struct broadcast *w = step->priv;

	s->out += pixels * step->out[0]->pitch;
	for (uint32_t i = 0; i < step->input_count; i++)
		if (!flat || !w->tiled[i])
			s->in[i].data = (const char *)s->in[i].data + pixels * w->steps[i][0];
}

/* Room for an operand's packed pixels; the output's comes after the inputs'. */
static char *tile_of(const struct cpu_task *task, uint32_t operand)
{
	return task->scratch + (BROADCAST_INPUTS + 1 + operand) * BLOCK_BYTES;
}

static void run_packed(const struct cpu_step *step, const struct cpu_task *task, struct span *s,
		       size_t pixels)
{
	const struct broadcast *w = step->priv;
	size_t channels = s->count, most = BLOCK / channels, bytes = cpu_pixel_bytes(step->out[0]);
	bool in_place = step->out[0]->pitch == bytes;

	for (size_t done = 0; done < pixels; done += most) {
		size_t rows = MIN(most, pixels - done);
		struct span packed = *s;

		for (uint32_t i = 0; i < step->input_count; i++) {
			size_t size = w->sizes[i], pitch = w->steps[i][0];

			if (pitch == (w->repeats[i] ? 0 : channels * size))
				continue;
			packed.in[i] = (struct operand){ tile_of(task, i), false };
			if (pitch || !done)
				task->isa->move->copy(&(struct plane){
					tile_of(task, i), s->in[i].data, rows, channels, size,
					channels * size, (ptrdiff_t)pitch,
					w->repeats[i] ? 0 : (ptrdiff_t)size });
		}
		packed.count = rows * channels;
		packed.out = in_place ? s->out : tile_of(task, BROADCAST_INPUTS);
		w->kernel(step, task->isa, &packed);
		if (!in_place)
			task->isa->move->copy(&(struct plane){ s->out, packed.out, rows, 1, bytes,
							       step->out[0]->pitch,
							       (ptrdiff_t)bytes, 0 });
		advance(step, s, most, false);
	}
}

static void run_flat(const struct cpu_step *step, const struct cpu_task *task, struct span *s,
		     size_t pixels)
{
	const struct broadcast *w = step->priv;
	size_t channels = s->count, most = w->any_tiled ? MIN(BLOCK / channels, pixels) : pixels;

	/* Where it costs little, spans end on whole vectors. */
	if (most < pixels && most > 16)
		most -= most % 16;
	for (uint32_t i = 0; i < step->input_count; i++) {
		char *tile = tile_of(task, i);

		if (!w->tiled[i])
			continue;
		s->in[i].data = memcpy(tile, s->in[i].data, channels * w->sizes[i]);
		broadcast_fill(tile, channels * w->sizes[i], most);
	}
	for (size_t done = 0; done < pixels; done += most) {
		s->count = MIN(most, pixels - done) * channels;
		w->kernel(step, task->isa, s);
		advance(step, s, most, true);
	}
}

enum nna_status broadcast_run(const struct cpu_step *step, const struct cpu_task *task)
{
	const struct broadcast *w = step->priv;
	size_t first = task->first_column * COLUMN_CHANNELS, pixels;
	size_t end = MIN(task->end_column * COLUMN_CHANNELS, cpu_channels(step->out[0]));

	for (size_t pixel = task->begin; pixel < task->end; pixel += pixels) {
		struct span s = { .count = end - first, .blocks = task->scratch };

		s.out = cpu_pixel(task, step->out[0], pixel) + first * w->sizes[BROADCAST_INPUTS];
		for (uint32_t i = 0; i < step->input_count; i++) {
			size_t offset = w->repeats[i] ? 0 : first * w->sizes[i];

			for (size_t d = 0, rest = pixel; rest; rest /= w->shape[d++])
				offset += rest % w->shape[d] * w->steps[i][d];
			s.in[i] = (struct operand){ cpu_data(task, step->in[i]) + offset,
						    w->repeats[i] };
		}
		pixels = MIN(task->end - pixel, w->shape[0] - pixel % w->shape[0]);
		if (w->flat) {
			run_flat(step, task, &s, pixels);
			continue;
		}
		if (s.count <= SHORT_CHANNELS && pixels > 2 && step->window.columns == 1) {
			run_packed(step, task, &s, pixels);
			continue;
		}
		for (size_t i = 0; i < pixels; i++) {
			w->kernel(step, task->isa, &s);
			advance(step, &s, 1, false);
		}
	}
	return NNA_OK;
}
