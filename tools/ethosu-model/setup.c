// SPDX-License-Identifier: MIT
/* Turns the registers into a description of one kernel, and checks it. */
#include "npu.h"

struct map_registers {
	const char *name;
	enum ethosu_command region, precision, zero_point, width0, height0, height1;
	enum ethosu_command base0, stride_x, stride_y, stride_c;
	unsigned int size_field;
};

#define MAP_REGISTERS(map, size)                                                                  \
	{                                                                                         \
		.name = #map, .region = ETHOSU_SET_##map##_REGION,                                \
		.precision = ETHOSU_SET_##map##_PRECISION,                                        \
		.zero_point = ETHOSU_SET_##map##_ZERO_POINT,                                      \
		.width0 = ETHOSU_SET_##map##_WIDTH0_M1, .height0 = ETHOSU_SET_##map##_HEIGHT0_M1, \
		.height1 = ETHOSU_SET_##map##_HEIGHT1_M1, .base0 = ETHOSU_SET_##map##_BASE0,      \
		.stride_x = ETHOSU_SET_##map##_STRIDE_X, .stride_y = ETHOSU_SET_##map##_STRIDE_Y, \
		.stride_c = ETHOSU_SET_##map##_STRIDE_C, .size_field = (size),                    \
	}

static const struct map_registers ifm_registers = MAP_REGISTERS(IFM, ETHOSU_IFM_SIZE);
static const struct map_registers ifm2_registers = MAP_REGISTERS(IFM2, ETHOSU_IFM_SIZE);
static const struct map_registers ofm_registers = MAP_REGISTERS(OFM, ETHOSU_OFM_SIZE);

static int count(struct npu *npu, enum ethosu_command less_one)
{
	return (int)reg(npu, less_one) + 1;
}

int register_number(struct npu *npu, enum ethosu_command code, struct number_type type)
{
	uint16_t bits = reg(npu, code);

	return type.bytes == 2 && !type.is_signed ? bits : (int16_t)bits;
}

static void read_type(struct npu *npu, const struct map_registers *r, struct feature_map *map)
{
	uint64_t precision = reg(npu, r->precision);

	map->name = r->name;
	map->type.bytes = 1 << ETHOSU_GET(r->size_field, precision);
	map->type.is_signed = precision & ETHOSU_FM_SIGNED;
	map->bricks = precision & ETHOSU_FM_NHCWB16;
	if (map->type.bytes > 4)
		refuse(npu, NPU_BAD_SETUP, "the %s has a reserved precision", map->name);
	if (map->type.bytes < 4 && !npu->job->addresses_only)
		map->zero_point = register_number(npu, r->zero_point, map->type);
}

/* Reads only the registers that a map of this shape and layout uses. */
static bool read_place(struct npu *npu, const struct map_registers *r, struct feature_map *map)
{
	uint64_t brick = (uint64_t)ETHOSU_BRICK * map->type.bytes;

	map->region = (int)reg(npu, r->region);
	map->stride[Y] = reg(npu, r->stride_y);
	map->stride[X] = map->bricks ? brick : reg(npu, r->stride_x);
	map->stride[C] = map->bricks ? reg(npu, r->stride_c) : brick;
	map->left_width = count(npu, r->width0);
	for (int right = 0; right <= (map->shape[X] > map->left_width); right++) {
		map->top_height[right] = count(npu, right ? r->height1 : r->height0);
		map->base[right] = reg(npu, r->base0 + right);
		if (map->shape[Y] > map->top_height[right])
			map->base[2 + right] = reg(npu, r->base0 + 2 + right);
	}
	return !npu->status && check_map(npu, map, r == &ofm_registers);
}

static bool read_window(struct npu *npu, struct kernel *k, enum axis axis)
{
	static const struct {
		enum ethosu_command size, pad_before, pad_after;
		unsigned int low, high, dilate;
	} fields[] = {
		[Y] = { ETHOSU_SET_KERNEL_HEIGHT_M1, ETHOSU_SET_IFM_PAD_TOP,
			ETHOSU_SET_IFM_PAD_BOTTOM, ETHOSU_KERNEL_STRIDE_Y_LOW,
			ETHOSU_KERNEL_STRIDE_Y_HIGH, ETHOSU_KERNEL_DILATE_Y },
		[X] = { ETHOSU_SET_KERNEL_WIDTH_M1, ETHOSU_SET_IFM_PAD_LEFT,
			ETHOSU_SET_IFM_PAD_RIGHT, ETHOSU_KERNEL_STRIDE_X_LOW,
			ETHOSU_KERNEL_STRIDE_X_HIGH, ETHOSU_KERNEL_DILATE_X },
	};
	uint64_t bits = reg(npu, ETHOSU_SET_KERNEL_STRIDE);
	struct window *w = &k->window[axis];

	w->size = count(npu, fields[axis].size);
	w->stride = 1 + !!(bits & fields[axis].low) + 2 * !!(bits & fields[axis].high);
	w->dilation = bits & fields[axis].dilate ? 2 : 1;
	w->pad = (int)reg(npu, fields[axis].pad_before);
	/* No register holds the size of the input: it follows from the output's and the padding. */
	w->extent = (k->ofm.shape[axis] - 1) * w->stride + w->size - w->pad -
		    (int)reg(npu, fields[axis].pad_after);
	k->ifm.shape[axis] = k->upscale ? howmany(w->extent, 2) : w->extent;
	k->subkernel = bits & ETHOSU_KERNEL_SPLIT_4X4 ? 4 : ETHOSU_SUBKERNEL;
	k->part_kernel_first = k->code == ETHOSU_OP_CONV && bits & ETHOSU_KERNEL_PART_FIRST;
	return w->extent > 0 || refuse(npu, NPU_BAD_SETUP, "the padding leaves no input");
}

static bool read_operands(struct npu *npu, struct kernel *k)
{
	if (k->mode > ETHOSU_EW_SHL)
		return refuse(npu, NPU_BAD_COMMAND, "unknown elementwise mode %d", k->mode);
	if (k->upscale)
		return refuse(npu, NPU_BAD_SETUP, "an elementwise operation cannot upscale");
	for (enum axis axis = Y; axis <= X; axis++) {
		k->ifm.shape[axis] = k->ofm.shape[axis];
		k->window[axis] = (struct window){ 1, 1, 1, 0, k->ofm.shape[axis] };
	}
	k->subkernel = 1;
	if (is_unary(k))
		return true;

	uint64_t broadcast = reg(npu, ETHOSU_SET_IFM2_BROADCAST);

	k->reads_ifm2 = !(broadcast & ETHOSU_BROADCAST_SCALAR);
	if (k->reads_ifm2 || !npu->job->addresses_only)
		read_type(npu, &ifm2_registers, &k->ifm2);
	for (enum axis axis = Y; axis < AXES; axis++) {
		bool repeated = !k->reads_ifm2 || broadcast & ETHOSU_BROADCAST_H << axis;

		k->ifm2.shape[axis] = repeated ? 1 : k->ofm.shape[axis];
	}
	return !k->reads_ifm2 || read_place(npu, &ifm2_registers, &k->ifm2);
}

static bool read_constants(struct npu *npu, struct kernel *k)
{
	k->weights = (struct linear){ (int)reg(npu, ETHOSU_SET_WEIGHT_REGION),
				      reg(npu, ETHOSU_SET_WEIGHT_BASE),
				      reg(npu, ETHOSU_SET_WEIGHT_LENGTH) };
	k->scales = (struct linear){ (int)reg(npu, ETHOSU_SET_SCALE_REGION),
				     reg(npu, ETHOSU_SET_SCALE_BASE),
				     reg(npu, ETHOSU_SET_SCALE_LENGTH) };
	return !npu->status && check_range(npu, "weight stream", k->weights, false) &&
	       check_range(npu, "scale stream", k->scales, false);
}

/* Finds every byte that the kernel touches, and holds it against the regions. */
bool read_kernel(struct npu *npu, uint16_t code, uint16_t mode, struct kernel *k)
{
	*k = (struct kernel){ .code = code, .mode = mode };
	if (code == ETHOSU_OP_POOL && mode > ETHOSU_POOL_REDUCE_SUM)
		return refuse(npu, NPU_BAD_COMMAND, "unknown pooling mode %d", mode);
	k->upscale = reg(npu, ETHOSU_SET_IFM_UPSCALE);
	if (k->upscale > ETHOSU_UPSCALE_ZEROS)
		return refuse(npu, NPU_BAD_SETUP, "SET_IFM_UPSCALE has a reserved value");
	k->ofm.shape[Y] = count(npu, ETHOSU_SET_OFM_HEIGHT_M1);
	k->ofm.shape[X] = count(npu, ETHOSU_SET_OFM_WIDTH_M1);
	k->ofm.shape[C] = count(npu, ETHOSU_SET_OFM_DEPTH_M1);
	k->ifm.shape[C] = mixes_channels(k) ? count(npu, ETHOSU_SET_IFM_DEPTH_M1) : k->ofm.shape[C];
	k->block[Y] = count(npu, ETHOSU_SET_OFM_BLK_HEIGHT_M1);
	k->block[X] = count(npu, ETHOSU_SET_OFM_BLK_WIDTH_M1);
	k->block[C] = count(npu, ETHOSU_SET_OFM_BLK_DEPTH_M1);
	read_type(npu, &ifm_registers, &k->ifm);
	read_type(npu, &ofm_registers, &k->ofm);
	if (code == ETHOSU_OP_ELEMENTWISE ? !read_operands(npu, k) :
					    !read_window(npu, k, Y) || !read_window(npu, k, X))
		return false;
	return read_place(npu, &ifm_registers, &k->ifm) &&
	       read_place(npu, &ofm_registers, &k->ofm) &&
	       (!has_weights(k) || read_constants(npu, k));
}

static bool check_alignment(struct npu *npu, const struct feature_map *map)
{
	int unit = map->bricks ? ETHOSU_ALIGN : map->type.bytes;
	uint64_t bits = map->stride[Y] | map->stride[X] | map->stride[C];

	for (size_t tile = 0; tile < ARRAY_SIZE(map->base); tile++)
		bits |= map->base[tile];
	return !(bits % unit) ||
	       refuse(npu, NPU_BAD_SETUP, "a base or stride of the %s is not aligned to %d bytes",
		      map->name, unit);
}

static const char *window_problem(const struct kernel *k, const struct window *w)
{
	if (w->stride > ETHOSU_MAX_STRIDE)
		return "the kernel's stride is over 3";
	if (w->stride > 1 && k->upscale)
		return "an upscaled input needs a stride of 1";
	if (w->dilation > 1 && (!has_weights(k) || w->size % 2 == 0))
		return "the dilation does not fit the operation or the kernel's size";
	return NULL;
}

static const char *kernel_problem(const struct kernel *k)
{
	const char *problem = window_problem(k, &k->window[Y]) ?: window_problem(k, &k->window[X]);
	bool sums = k->code == ETHOSU_OP_POOL && k->mode == ETHOSU_POOL_REDUCE_SUM;

	if (problem)
		return problem;
	if (k->ifm.type.bytes == 4 && k->code != ETHOSU_OP_ELEMENTWISE && (!sums || k->ifm.bricks))
		return "32-bit input is for elementwise operations and sums of NHWC maps";
	if (sums && k->ofm.shape[C] != 1)
		return "a sum over channels has one output channel";
	if (!has_weights(k))
		return NULL;
	if ((k->weights.offset | k->weights.length | k->scales.length) % ETHOSU_ALIGN)
		return "the weight or scale stream is not aligned to 16 bytes";
	if (k->scales.length < (uint64_t)k->ofm.shape[C] * ETHOSU_SCALE_RECORD_BYTES)
		return "the scale stream has fewer records than the OFM has channels";
	return NULL;
}

bool check_kernel(struct npu *npu, const struct kernel *k)
{
	const char *problem = kernel_problem(k);

	if (problem)
		return refuse(npu, NPU_BAD_SETUP, "%s", problem);
	return check_alignment(npu, &k->ifm) && check_alignment(npu, &k->ofm) &&
	       (!k->reads_ifm2 || check_alignment(npu, &k->ifm2));
}
