// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The Ethos-U65 has no MMU, so this walk over a stream is all that keeps a job inside its buffers.
 * It works out how much of each region the stream can touch, and rejects what it cannot bound.
 * A stream that is merely wrong (a bad SHRAM layout, a missing wait) harms only its own job.
 *
 * Registers have at most 40 bits and sizes at most 19, so no sum here overflows 64 bits.
 * The fuzzer builds this file in userspace: keep it free of kernel services.
 */

#include <linux/errno.h>
#include <linux/kernel.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "ethosu_commands.h"
#include "ethosu_validate.h"

/* Far enough from every address width that no stride can act as a negative one. */
#define MAX_EXTENT 0x80000000ULL

struct shape {
	u32 height, width, depth;
};

/* The commands for IFM2 and OFM lie at fixed distances from those for IFM. */
enum feature_map {
	IFM = 0,
	OFM = ETHOSU_SET_OFM_BASE0 - ETHOSU_SET_IFM_BASE0,
	IFM2 = ETHOSU_SET_IFM2_BASE0 - ETHOSU_SET_IFM_BASE0,
};

/* The first error is kept, and ends the walk after the current command. */
static void reject_if(struct ethosu_validator *v, bool condition, const char *why)
{
	if (condition && !v->error)
		v->error = why;
}

/* No bound rests on the value that a register has after a reset. */
static u64 reg(struct ethosu_validator *v, u32 code)
{
	reject_if(v, !v->set[ETHOSU_SLOT(code)], "an operation uses a register that is not set");
	return v->value[ETHOSU_SLOT(code)];
}

static u32 count(struct ethosu_validator *v, u32 code)
{
	return reg(v, code) + 1;
}

static void touch(struct ethosu_validator *v, u32 region, u64 end, bool write)
{
	reject_if(v, end > MAX_EXTENT, "an access lies beyond 2 GiB");
	v->extent[region] = max(v->extent[region], end);
	v->written[region] |= write;
}

static u32 element_size(struct ethosu_validator *v, enum feature_map map, u32 precision)
{
	u32 log2 = map == OFM ? ETHOSU_GET(ETHOSU_OFM_SIZE, precision) :
				ETHOSU_GET(ETHOSU_IFM_SIZE, precision);

	reject_if(v, log2 > 2, "reserved precision");
	return 1 << log2;
}

/*
 * A feature map is up to four tiles, each with its own base: a left and a right column, each cut
 * at its own height. Strides are unsigned, so a tile ends with its last pixel.
 */
static void touch_map(struct ethosu_validator *v, enum feature_map map, struct shape shape)
{
	u32 precision = reg(v, map == OFM ? ETHOSU_SET_OFM_PRECISION :
					    ETHOSU_SET_IFM_PRECISION + map);
	u32 region = reg(v, ETHOSU_SET_IFM_REGION + map);
	u32 left = min(shape.width, count(v, ETHOSU_SET_IFM_WIDTH0_M1 + map));
	u32 size = element_size(v, map, precision), alignment = size;
	u64 stride_y = reg(v, ETHOSU_SET_IFM_STRIDE_Y + map);
	u64 stride_x, pixel, address_bits;
	u32 tile;

	if (precision & ETHOSU_FM_NHCWB16) {
		u64 stride_c = reg(v, ETHOSU_SET_IFM_STRIDE_C + map);

		/* Bricks move whole, with any channels past the depth. */
		stride_x = (u64)ETHOSU_BRICK * size;
		pixel = (shape.depth - 1) / ETHOSU_BRICK * stride_c + stride_x;
		address_bits = stride_y | stride_c;
		alignment = ETHOSU_ALIGN;
	} else {
		stride_x = reg(v, ETHOSU_SET_IFM_STRIDE_X + map);
		pixel = (u64)shape.depth * size;
		address_bits = stride_y | stride_x;
	}

	for (tile = 0; tile < 4; tile++) {
		u32 right = tile & 1, columns = right ? shape.width - left : left;
		u32 top, rows;
		u64 base;

		if (!columns)
			continue;
		top = min(shape.height, count(v, ETHOSU_SET_IFM_HEIGHT0_M1 + right + map));
		rows = tile < 2 ? top : shape.height - top;
		if (!rows)
			continue;
		base = reg(v, ETHOSU_SET_IFM_BASE0 + tile + map);
		address_bits |= base;
		touch(v, region, base + (rows - 1) * stride_y + (columns - 1) * stride_x + pixel,
		      map == OFM);
	}
	reject_if(v, address_bits & (alignment - 1), "a feature map is misaligned");
}

static void touch_constants(struct ethosu_validator *v, u32 region, u32 base, u32 length)
{
	reject_if(v, reg(v, length) & (ETHOSU_ALIGN - 1), "a length is misaligned");
	touch(v, reg(v, region), reg(v, base) + reg(v, length), false);
}

/* Checks what all kernels have in common, and returns the shape of the output. */
static struct shape touch_output(struct ethosu_validator *v)
{
	struct shape shape = {
		.height = count(v, ETHOSU_SET_OFM_HEIGHT_M1),
		.width = count(v, ETHOSU_SET_OFM_WIDTH_M1),
		.depth = count(v, ETHOSU_SET_OFM_DEPTH_M1),
	};

	reject_if(v,
		  count(v, ETHOSU_SET_OFM_BLK_HEIGHT_M1) % ETHOSU_UBLOCK_HEIGHT ||
		  count(v, ETHOSU_SET_OFM_BLK_WIDTH_M1) % ETHOSU_UBLOCK_WIDTH ||
		  count(v, ETHOSU_SET_OFM_BLK_DEPTH_M1) % ETHOSU_UBLOCK_DEPTH,
		  "the block is not made of micro-blocks");
	touch_map(v, OFM, shape);
	/* Pooling can take scales as convolution does, so count them for every kernel. */
	if (v->set[ETHOSU_SLOT(ETHOSU_SET_SCALE_LENGTH)])
		touch_constants(v, ETHOSU_SET_SCALE_REGION, ETHOSU_SET_SCALE_BASE,
				ETHOSU_SET_SCALE_LENGTH);
	return shape;
}

/* No register holds the input's height or width: they follow from the output and the padding. */
static u32 input_size(struct ethosu_validator *v, u32 output, u32 stride, u32 kernel, u32 padding)
{
	u32 upscale = reg(v, ETHOSU_SET_IFM_UPSCALE);
	u32 padded = (output - 1) * stride + kernel;

	reject_if(v, stride > (upscale ? 1 : ETHOSU_MAX_STRIDE), "the stride is too large");
	reject_if(v, upscale > ETHOSU_UPSCALE_ZEROS, "reserved upscaling mode");
	reject_if(v, padding >= padded, "the padding leaves no input");
	if (v->error)
		return 1;
	return upscale ? (padded - padding + 1) / 2 : padded - padding;
}

static struct shape touch_window(struct ethosu_validator *v, bool mixes_channels)
{
	u32 bits = reg(v, ETHOSU_SET_KERNEL_STRIDE);
	u32 stride_y = 1 + ETHOSU_GET(ETHOSU_KERNEL_STRIDE_Y_LOW, bits) +
		       2 * ETHOSU_GET(ETHOSU_KERNEL_STRIDE_Y_HIGH, bits);
	u32 stride_x = 1 + ETHOSU_GET(ETHOSU_KERNEL_STRIDE_X_LOW, bits) +
		       2 * ETHOSU_GET(ETHOSU_KERNEL_STRIDE_X_HIGH, bits);
	u32 pad_y = reg(v, ETHOSU_SET_IFM_PAD_TOP) + reg(v, ETHOSU_SET_IFM_PAD_BOTTOM);
	u32 pad_x = reg(v, ETHOSU_SET_IFM_PAD_LEFT) + reg(v, ETHOSU_SET_IFM_PAD_RIGHT);
	struct shape out = touch_output(v), in;

	in.height = input_size(v, out.height, stride_y, count(v, ETHOSU_SET_KERNEL_HEIGHT_M1),
			       pad_y);
	in.width = input_size(v, out.width, stride_x, count(v, ETHOSU_SET_KERNEL_WIDTH_M1), pad_x);
	in.depth = count(v, ETHOSU_SET_IFM_DEPTH_M1);
	if (!mixes_channels)
		in.depth = max(in.depth, out.depth);
	touch_map(v, IFM, in);
	return out;
}

static void check_convolution(struct ethosu_validator *v, bool depthwise)
{
	struct shape out = touch_window(v, !depthwise);

	reject_if(v,
		  !reg(v, ETHOSU_SET_WEIGHT_LENGTH) ||
		  reg(v, ETHOSU_SET_SCALE_LENGTH) < (u64)out.depth * ETHOSU_SCALE_RECORD_BYTES,
		  "the weights or the scales are too short");
	reject_if(v, reg(v, ETHOSU_SET_WEIGHT_BASE) & (ETHOSU_ALIGN - 1),
		  "the weights are misaligned");
	touch_constants(v, ETHOSU_SET_WEIGHT_REGION, ETHOSU_SET_WEIGHT_BASE,
			ETHOSU_SET_WEIGHT_LENGTH);
}

static void check_elementwise(struct ethosu_validator *v, u32 mode)
{
	struct shape shape = touch_output(v), in = shape;
	u32 broadcast;

	reject_if(v, mode > ETHOSU_EW_SHL, "unknown elementwise mode");
	reject_if(v, reg(v, ETHOSU_SET_IFM_UPSCALE), "an elementwise operation cannot upscale");
	in.depth = max(in.depth, count(v, ETHOSU_SET_IFM_DEPTH_M1));
	touch_map(v, IFM, in);
	if (mode == ETHOSU_EW_LRELU || mode == ETHOSU_EW_ABS || mode == ETHOSU_EW_CLZ)
		return;

	broadcast = reg(v, ETHOSU_SET_IFM2_BROADCAST);
	if (broadcast & ETHOSU_BROADCAST_SCALAR)
		return;
	if (broadcast & ETHOSU_BROADCAST_H)
		in.height = 1;
	if (broadcast & ETHOSU_BROADCAST_W)
		in.width = 1;
	if (broadcast & ETHOSU_BROADCAST_C)
		in.depth = 1;
	touch_map(v, IFM2, in);
}

static void check_dma(struct ethosu_validator *v)
{
	u32 source = reg(v, ETHOSU_SET_DMA0_SRC_REGION);
	u32 target = reg(v, ETHOSU_SET_DMA0_DST_REGION);
	u64 to = reg(v, ETHOSU_SET_DMA0_DST), length = reg(v, ETHOSU_SET_DMA0_LEN);

	reject_if(v, !length, "a DMA has no length");
	reject_if(v, (source | target) & ETHOSU_DMA_STRIDE_MODE, "strided DMA is not allowed");
	reject_if(v, source & ETHOSU_DMA_INTERNAL, "DMA from the SHRAM is not allowed");
	touch(v, source & ETHOSU_DMA_REGION, reg(v, ETHOSU_SET_DMA0_SRC) + length, false);
	if (!(target & ETHOSU_DMA_INTERNAL)) {
		touch(v, target & ETHOSU_DMA_REGION, to + length, true);
		return;
	}
	reject_if(v,
		  target != ETHOSU_DMA_SHRAM || (to | length) & (ETHOSU_ALIGN - 1) ||
		  to < (u64)ETHOSU_SHRAM_LUT_BANK * ETHOSU_SHRAM_BANK_BYTES ||
		  to + length > (u64)ETHOSU_SHRAM_BANKS * ETHOSU_SHRAM_BANK_BYTES,
		  "a DMA to the SHRAM is not to the look-up tables");
}

static void check_command(struct ethosu_validator *v, u32 code, u64 value)
{
	switch (code) {
	case ETHOSU_OP_CONV:
	case ETHOSU_OP_DEPTHWISE:
		check_convolution(v, code == ETHOSU_OP_DEPTHWISE);
		break;
	case ETHOSU_OP_POOL:
		reject_if(v, value > ETHOSU_POOL_REDUCE_SUM, "unknown pooling mode");
		touch_window(v, value == ETHOSU_POOL_REDUCE_SUM);
		break;
	case ETHOSU_OP_ELEMENTWISE:
		check_elementwise(v, value);
		break;
	case ETHOSU_OP_DMA_START:
		check_dma(v);
		break;
	case ETHOSU_OP_DMA_WAIT:
	case ETHOSU_OP_KERNEL_WAIT:
		break;
	case ETHOSU_OP_STOP:
	case ETHOSU_OP_IRQ:
	case ETHOSU_OP_PMU_MASK:
		reject_if(v, true, "only the last command may signal the driver");
		break;
	case ETHOSU_SET_PARALLEL_MODE:
	case ETHOSU_SET_WEIGHT1_LENGTH:
	case ETHOSU_SET_SCALE1_LENGTH:
		reject_if(v, value, "the stream is for an NPU with two cores");
		break;
	default:
		v->value[ETHOSU_SLOT(code)] = value;
		v->set[ETHOSU_SLOT(code)] = true;
	}
}

/**
 * ethosu_validate() - bound the memory that a command stream can touch
 * @v: receives the bounds, or the reason for a rejection
 * @stream: the commands, which userspace must no longer be able to change
 * @size: their size in bytes
 *
 * Return: 0, or -EINVAL if the stream must not run.
 */
int ethosu_validate(struct ethosu_validator *v, const __le32 *stream, size_t size)
{
	size_t last = size / 4 - 1, i;

	memset(v, 0, sizeof(*v));
	reject_if(v, !size || size % 4 || size >= ETHOSU_MAX_STREAM_BYTES, "bad stream size");
	if (v->error)
		return -EINVAL;
	reject_if(v, ETHOSU_GET(ETHOSU_CMD_CODE, le32_to_cpu(stream[last])) != ETHOSU_OP_STOP,
		  "the stream does not end with a stop");

	for (i = 0; i < last && !v->error; i++) {
		u32 word = le32_to_cpu(stream[i]);
		u32 code = ETHOSU_GET(ETHOSU_CMD_CODE, word);
		u64 value = ETHOSU_GET(ETHOSU_CMD_PARAM, word);
		const struct ethosu_command_info *command = ethosu_find_command(code);

		v->offset = i * 4;
		reject_if(v, !command->name, "unknown command");
		reject_if(v, value & ~command->param_bits, "reserved bits are set");
		if (code & ETHOSU_CMD_PAYLOAD) {
			value = value << 32 | le32_to_cpu(stream[++i]);
			reject_if(v, i == last, "the stream does not end with a stop");
		}
		if (!v->error)
			check_command(v, code, value);
		cond_resched();
	}
	return v->error ? -EINVAL : 0;
}
