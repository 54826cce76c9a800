// SPDX-License-Identifier: MIT
/* Operations that slide a window: convolution, depthwise convolution and pooling. */
#include "npu.h"

/* The input row or column under a tap, or -1 for padding and inserted zeros. */
static int source(const struct kernel *k, enum axis axis, int out, int tap)
{
	const struct window *w = &k->window[axis];
	int at = out * w->stride + tap * w->dilation - w->pad;

	if (at < 0 || at >= w->extent || (k->upscale == ETHOSU_UPSCALE_ZEROS && at % 2))
		return -1;
	return k->upscale ? at / 2 : at;
}

struct tap {
	const int32_t *pixel;
	size_t index; /* in the kernel */
};

/* Lists the taps of one output pixel that fall on the input. */
static size_t find_taps(const struct kernel *k, const int32_t *in, size_t pixel, struct tap *list)
{
	int y = (int)(pixel / k->ofm.shape[X]), x = (int)(pixel % k->ofm.shape[X]);
	size_t count = 0, index = 0;

	for (int ky = 0; ky < taps(&k->window[Y]); ky++) {
		for (int kx = 0; kx < taps(&k->window[X]); kx++, index++) {
			int row = source(k, Y, y, ky), column = source(k, X, x, kx);
			size_t at = (size_t)row * k->ifm.shape[X] + column;

			if (row >= 0 && column >= 0)
				list[count++] = (struct tap){ in + at * k->ifm.shape[C], index };
		}
	}
	return count;
}

static size_t kernel_area(const struct kernel *k)
{
	return (size_t)taps(&k->window[Y]) * taps(&k->window[X]);
}

static size_t output_pixels(const struct kernel *k)
{
	return (size_t)k->ofm.shape[Y] * k->ofm.shape[X];
}

static int accumulator_bits(struct npu *npu)
{
	return reg(npu, ETHOSU_SET_ACC_FORMAT) == ETHOSU_ACC_INT40 ? 40 : 32;
}

static int64_t wrap(int64_t sum, int bits)
{
	return (int64_t)((uint64_t)sum << (64 - bits)) >> (64 - bits);
}

static int64_t weighted_sum(const struct tap *list, size_t count, const int16_t *weights, int first,
			    int depth)
{
	int64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		for (int c = 0; c < depth; c++)
			sum += (int64_t)list[i].pixel[first + c] *
			       weights[list[i].index * depth + c];
	return sum;
}

struct channel {
	int64_t bias;
	struct scale scale;
};

static struct channel *load_channels(struct npu *npu, const struct kernel *k, bool global_scale)
{
	struct channel *channels = allocate(npu, k->ofm.shape[C], sizeof(*channels));
	const uint8_t *record = linear_data(npu, k->scales);

	for (int c = 0; channels && c < k->ofm.shape[C]; c++, record += ETHOSU_SCALE_RECORD_BYTES) {
		channels[c].bias = load_number(record, (struct number_type){ 5, true });
		channels[c].scale.factor =
			load_number(record + 5, (struct number_type){ 4, false });
		channels[c].scale.shift = record[9] % 64;
		if (global_scale)
			channels[c].scale = read_scale(npu, ETHOSU_SET_OFM_SCALE);
	}
	return channels;
}

bool run_convolution(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		     const int32_t *in, int32_t *out)
{
	bool mixes = mixes_channels(k);
	int depth = mixes ? k->ifm.shape[C] : 1, bits = accumulator_bits(npu);
	size_t per_channel = kernel_area(k) * depth;
	int16_t *weights = load_weights(npu, k);
	struct channel *channels = load_channels(npu, k, stage->global_scale);
	struct tap *list = allocate(npu, kernel_area(k), sizeof(*list));

	for (size_t pixel = 0; !npu->status && pixel < output_pixels(k); pixel++) {
		size_t count = find_taps(k, in, pixel, list);

		for (int c = 0; c < k->ofm.shape[C]; c++) {
			int64_t sum = weighted_sum(list, count, weights + c * per_channel,
						   mixes ? 0 : c, depth);

			*out++ = activate(stage, rescale(wrap(sum, bits) + channels[c].bias,
							 channels[c].scale, stage->rounding));
		}
	}
	free(weights);
	free(channels);
	free(list);
	return !npu->status;
}

static int64_t pool(const struct kernel *k, const struct tap *list, size_t count, int channel)
{
	int end = mixes_channels(k) ? k->ifm.shape[C] : channel + 1;
	int64_t sum = 0, largest = INT32_MIN;

	for (size_t i = 0; i < count; i++) {
		for (int c = channel; c < end; c++) {
			sum += list[i].pixel[c];
			largest = MAX(largest, list[i].pixel[c]);
		}
	}
	return k->mode == ETHOSU_POOL_MAX ? largest : sum;
}

static int64_t divide(int64_t sum, int64_t count)
{
	return (2 * sum + (sum < 0 ? -count : count)) / (2 * count);
}

static bool is_padded(const struct kernel *k, enum axis axis)
{
	const struct window *w = &k->window[axis];

	return w->extent < (k->ofm.shape[axis] - 1) * w->stride + w->size;
}

bool run_pooling(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		 const int32_t *in, int32_t *out)
{
	/* A padded average is over the taps that miss the padding, and takes no scale. */
	bool divides = k->mode == ETHOSU_POOL_AVERAGE && (is_padded(k, Y) || is_padded(k, X));
	struct scale scale = { .factor = 1 };
	int bits = accumulator_bits(npu);

	if (divides && MAX(k->window[Y].size, k->window[X].size) > ETHOSU_SUBKERNEL)
		return refuse(npu, NPU_BAD_SETUP, "a padded average is over 8x8 at most");
	if (!divides && k->mode != ETHOSU_POOL_MAX) {
		if (!stage->global_scale)
			return refuse(npu, NPU_UNMODELLED, "the model pools with the global scale");
		scale = read_scale(npu, ETHOSU_SET_OFM_SCALE);
	}

	struct tap *list = allocate(npu, kernel_area(k), sizeof(*list));

	for (size_t pixel = 0; !npu->status && pixel < output_pixels(k); pixel++) {
		size_t count = find_taps(k, in, pixel, list);

		for (int c = 0; c < k->ofm.shape[C]; c++) {
			int64_t value = wrap(pool(k, list, count, c), bits);

			if (divides && count)
				value = divide(value, (int64_t)count);
			*out++ = activate(stage, rescale(value, scale, stage->rounding));
		}
	}
	free(list);
	return !npu->status;
}
