/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The command stream of the Arm Ethos-U65-256: the program format of the ethosu engine.
 *
 * A stream is little-endian 32-bit words. A command is one word, a 16-bit code under a 16-bit
 * parameter, and a second word if its code has ETHOSU_CMD_PAYLOAD. ETHOSU_SET_* commands fill
 * registers, which keep their values; ETHOSU_OP_* commands start work that reads them. An
 * address is an offset into one of eight regions, whose bases the driver sets for each job.
 *
 * A field is given as its mask. A name that ends in _M1 holds its value less one.
 */
#ifndef NNACCEL_UAPI_ETHOSU_H
#define NNACCEL_UAPI_ETHOSU_H

static inline unsigned int ETHOSU_GET(unsigned int field, unsigned int word)
{
	return (word & field) >> __builtin_ctz(field);
}

static inline unsigned int ETHOSU_PUT(unsigned int field, unsigned int value)
{
	return value << __builtin_ctz(field) & field;
}

#define ETHOSU_CMD_CODE 0x0000ffffu
#define ETHOSU_CMD_PARAM 0xffff0000u
#define ETHOSU_CMD_PAYLOAD 0x4000u

/*
 * In an address, a stride or a DMA length the parameter is bits 32 to 39 of the value. In a scale
 * it is the right shift.
 */
enum ethosu_command {
	ETHOSU_OP_STOP = 0x0000,
	ETHOSU_OP_IRQ = 0x0001,
	ETHOSU_OP_CONV = 0x0002,
	ETHOSU_OP_DEPTHWISE = 0x0003,
	ETHOSU_OP_POOL = 0x0005,
	ETHOSU_OP_ELEMENTWISE = 0x0006,
	ETHOSU_OP_DMA_START = 0x0010,
	ETHOSU_OP_DMA_WAIT = 0x0011,
	ETHOSU_OP_KERNEL_WAIT = 0x0012,
	ETHOSU_OP_PMU_MASK = 0x0013,
	ETHOSU_SET_IFM_PAD_TOP = 0x0100,
	ETHOSU_SET_IFM_PAD_LEFT = 0x0101,
	ETHOSU_SET_IFM_PAD_RIGHT = 0x0102,
	ETHOSU_SET_IFM_PAD_BOTTOM = 0x0103,
	ETHOSU_SET_IFM_DEPTH_M1 = 0x0104,
	ETHOSU_SET_IFM_PRECISION = 0x0105,
	ETHOSU_SET_IFM_UPSCALE = 0x0107,
	ETHOSU_SET_IFM_ZERO_POINT = 0x0109,
	ETHOSU_SET_IFM_WIDTH0_M1 = 0x010a,
	ETHOSU_SET_IFM_HEIGHT0_M1 = 0x010b,
	ETHOSU_SET_IFM_HEIGHT1_M1 = 0x010c,
	ETHOSU_SET_IFM_IB_END = 0x010d,
	ETHOSU_SET_IFM_REGION = 0x010f,
	ETHOSU_SET_OFM_WIDTH_M1 = 0x0111,
	ETHOSU_SET_OFM_HEIGHT_M1 = 0x0112,
	ETHOSU_SET_OFM_DEPTH_M1 = 0x0113,
	ETHOSU_SET_OFM_PRECISION = 0x0114,
	ETHOSU_SET_OFM_BLK_WIDTH_M1 = 0x0115,
	ETHOSU_SET_OFM_BLK_HEIGHT_M1 = 0x0116,
	ETHOSU_SET_OFM_BLK_DEPTH_M1 = 0x0117,
	ETHOSU_SET_OFM_ZERO_POINT = 0x0118,
	ETHOSU_SET_OFM_WIDTH0_M1 = 0x011a,
	ETHOSU_SET_OFM_HEIGHT0_M1 = 0x011b,
	ETHOSU_SET_OFM_HEIGHT1_M1 = 0x011c,
	ETHOSU_SET_OFM_REGION = 0x011f,
	ETHOSU_SET_KERNEL_WIDTH_M1 = 0x0120,
	ETHOSU_SET_KERNEL_HEIGHT_M1 = 0x0121,
	ETHOSU_SET_KERNEL_STRIDE = 0x0122,
	ETHOSU_SET_PARALLEL_MODE = 0x0123,
	ETHOSU_SET_ACC_FORMAT = 0x0124,
	ETHOSU_SET_ACTIVATION = 0x0125,
	ETHOSU_SET_ACTIVATION_MIN = 0x0126,
	ETHOSU_SET_ACTIVATION_MAX = 0x0127,
	ETHOSU_SET_WEIGHT_REGION = 0x0128,
	ETHOSU_SET_SCALE_REGION = 0x0129,
	ETHOSU_SET_AB_START = 0x012d,
	ETHOSU_SET_BLOCKDEP = 0x012f,
	ETHOSU_SET_DMA0_SRC_REGION = 0x0130,
	ETHOSU_SET_DMA0_DST_REGION = 0x0131,
	ETHOSU_SET_DMA0_SIZE0 = 0x0132,
	ETHOSU_SET_DMA0_SIZE1 = 0x0133,
	ETHOSU_SET_IFM2_BROADCAST = 0x0180,
	ETHOSU_SET_IFM2_SCALAR = 0x0181,
	ETHOSU_SET_IFM2_PRECISION = 0x0185,
	ETHOSU_SET_IFM2_ZERO_POINT = 0x0189,
	ETHOSU_SET_IFM2_WIDTH0_M1 = 0x018a,
	ETHOSU_SET_IFM2_HEIGHT0_M1 = 0x018b,
	ETHOSU_SET_IFM2_HEIGHT1_M1 = 0x018c,
	ETHOSU_SET_IFM2_IB_START = 0x018d,
	ETHOSU_SET_IFM2_REGION = 0x018f,
	ETHOSU_SET_IFM_BASE0 = 0x4000,
	ETHOSU_SET_IFM_BASE1 = 0x4001,
	ETHOSU_SET_IFM_BASE2 = 0x4002,
	ETHOSU_SET_IFM_BASE3 = 0x4003,
	ETHOSU_SET_IFM_STRIDE_X = 0x4004,
	ETHOSU_SET_IFM_STRIDE_Y = 0x4005,
	ETHOSU_SET_IFM_STRIDE_C = 0x4006,
	ETHOSU_SET_OFM_BASE0 = 0x4010,
	ETHOSU_SET_OFM_BASE1 = 0x4011,
	ETHOSU_SET_OFM_BASE2 = 0x4012,
	ETHOSU_SET_OFM_BASE3 = 0x4013,
	ETHOSU_SET_OFM_STRIDE_X = 0x4014,
	ETHOSU_SET_OFM_STRIDE_Y = 0x4015,
	ETHOSU_SET_OFM_STRIDE_C = 0x4016,
	ETHOSU_SET_WEIGHT_BASE = 0x4020,
	ETHOSU_SET_WEIGHT_LENGTH = 0x4021,
	ETHOSU_SET_SCALE_BASE = 0x4022,
	ETHOSU_SET_SCALE_LENGTH = 0x4023,
	ETHOSU_SET_OFM_SCALE = 0x4024,
	ETHOSU_SET_OPA_SCALE = 0x4025,
	ETHOSU_SET_OPB_SCALE = 0x4026,
	ETHOSU_SET_DMA0_SRC = 0x4030,
	ETHOSU_SET_DMA0_DST = 0x4031,
	ETHOSU_SET_DMA0_LEN = 0x4032,
	ETHOSU_SET_DMA0_SKIP0 = 0x4033,
	ETHOSU_SET_DMA0_SKIP1 = 0x4034,
	ETHOSU_SET_IFM2_BASE0 = 0x4080,
	ETHOSU_SET_IFM2_BASE1 = 0x4081,
	ETHOSU_SET_IFM2_BASE2 = 0x4082,
	ETHOSU_SET_IFM2_BASE3 = 0x4083,
	ETHOSU_SET_IFM2_STRIDE_X = 0x4084,
	ETHOSU_SET_IFM2_STRIDE_Y = 0x4085,
	ETHOSU_SET_IFM2_STRIDE_C = 0x4086,
	ETHOSU_SET_WEIGHT1_BASE = 0x4090,
	ETHOSU_SET_WEIGHT1_LENGTH = 0x4091,
	ETHOSU_SET_SCALE1_BASE = 0x4092,
	ETHOSU_SET_SCALE1_LENGTH = 0x4093,
};

#define ETHOSU_SLOTS 0x200

/* An index for arrays of registers, distinct for each ETHOSU_SET_* code. */
static inline unsigned int ETHOSU_SLOT(unsigned int code)
{
	return (code & 0xff) | (code & ETHOSU_CMD_PAYLOAD ? 0x100 : 0);
}

/* The parameter of OP_POOL. */
enum ethosu_pooling {
	ETHOSU_POOL_MAX,
	ETHOSU_POOL_AVERAGE,
	ETHOSU_POOL_REDUCE_SUM,
};

/* The parameter of OP_ELEMENTWISE. LRELU, ABS and CLZ have no second operand. */
enum ethosu_elementwise {
	ETHOSU_EW_MUL,
	ETHOSU_EW_ADD,
	ETHOSU_EW_SUB,
	ETHOSU_EW_MIN,
	ETHOSU_EW_MAX,
	ETHOSU_EW_LRELU,
	ETHOSU_EW_ABS,
	ETHOSU_EW_CLZ,
	ETHOSU_EW_SHR,
	ETHOSU_EW_SHL,
};

/* SET_IFM_PRECISION, SET_IFM2_PRECISION and SET_OFM_PRECISION. A size is log2 of the bytes. */
#define ETHOSU_FM_SIGNED 0x0001u
#define ETHOSU_FM_NHCWB16 0x0040u  /* bricks of 16 channels; NHWC if clear */
#define ETHOSU_FM_ROUNDING 0xc000u /* enum ethosu_rounding; not IFM2 */
#define ETHOSU_IFM_SIZE 0x000cu
#define ETHOSU_IFM_SCALE_MODE 0x0300u /* enum ethosu_scale_mode; not IFM2 */
#define ETHOSU_OFM_SIZE 0x0006u
#define ETHOSU_OFM_GLOBAL_SCALE 0x0100u /* SET_OFM_SCALE, not the scale and bias records */

enum ethosu_rounding {
	ETHOSU_ROUND_DOUBLE, /* twice, as TensorFlow Lite does */
	ETHOSU_ROUND_TRUNCATE,
	ETHOSU_ROUND_NATURAL, /* to nearest, halves up */
};

/* How ADD and SUB bring their operands to one scale. */
enum ethosu_scale_mode {
	ETHOSU_SCALE_BOTH_16, /* each by its own 16-bit factor */
	ETHOSU_SCALE_A_32,    /* A by SET_OPA_SCALE and its shift; B is only shifted */
	ETHOSU_SCALE_B_32,    /* the reverse, still with SET_OPA_SCALE */
};

/* SET_IFM_UPSCALE: by two in height and width. */
enum ethosu_upscale {
	ETHOSU_UPSCALE_NONE,
	ETHOSU_UPSCALE_NEAREST,
	ETHOSU_UPSCALE_ZEROS,
};

/*
 * SET_KERNEL_STRIDE. A stride less one is split into a low and a high bit. SET_KERNEL_WIDTH_M1
 * and SET_KERNEL_HEIGHT_M1 hold the dilated size.
 */
#define ETHOSU_KERNEL_STRIDE_X_LOW 0x0001u
#define ETHOSU_KERNEL_STRIDE_Y_LOW 0x0002u
#define ETHOSU_KERNEL_PART_FIRST 0x0004u /* weight order; depth first if clear */
#define ETHOSU_KERNEL_DILATE_X 0x0008u
#define ETHOSU_KERNEL_DILATE_Y 0x0010u
#define ETHOSU_KERNEL_SPLIT_4X4 0x0020u /* sub-kernels of 4x4; 8x8 if clear */
#define ETHOSU_KERNEL_STRIDE_X_HIGH 0x0040u
#define ETHOSU_KERNEL_STRIDE_Y_HIGH 0x0200u

/* SET_ACC_FORMAT. */
enum ethosu_accumulator {
	ETHOSU_ACC_INT32,
	ETHOSU_ACC_INT40,
	ETHOSU_ACC_FP16,
};

/* SET_ACTIVATION. */
#define ETHOSU_ACTIVATION_FUNCTION 0x001fu /* enum ethosu_activation */
#define ETHOSU_ACTIVATION_CLIP 0x7000u	   /* enum ethosu_clip */

enum ethosu_activation {
	ETHOSU_ACT_NONE = 0,
	ETHOSU_ACT_TANH = 3,
	ETHOSU_ACT_SIGMOID = 4,
	ETHOSU_ACT_LUT = 16, /* plus the table's slot, 0 to 7 */
};

/* The type of the value that enters the activation. */
enum ethosu_clip {
	ETHOSU_CLIP_OFM = 0,
	ETHOSU_CLIP_UINT8 = 2,
	ETHOSU_CLIP_INT8 = 3,
	ETHOSU_CLIP_INT16 = 5,
};

/* SET_IFM2_BROADCAST. */
#define ETHOSU_BROADCAST_H 0x0001u
#define ETHOSU_BROADCAST_W 0x0002u
#define ETHOSU_BROADCAST_C 0x0004u
#define ETHOSU_BROADCAST_REVERSE 0x0040u /* IFM2 is operand A */
#define ETHOSU_BROADCAST_SCALAR 0x0080u	 /* IFM2 is SET_IFM2_SCALAR */

/* SET_DMA0_SRC_REGION and SET_DMA0_DST_REGION. */
#define ETHOSU_DMA_REGION 0x0007u
#define ETHOSU_DMA_INTERNAL 0x0100u    /* the region bits are then a mask of cores */
#define ETHOSU_DMA_STRIDE_MODE 0x0600u /* dimensions less one */
#define ETHOSU_DMA_SHRAM (ETHOSU_DMA_INTERNAL | 3)

/* The engine's name, and the entries of &drm_nnaccel_query.config. */
#define ETHOSU_ENGINE_NAME "ethosu"
enum ethosu_config {
	ETHOSU_CONFIG_ID, /* the NPU's ID register */
	ETHOSU_CONFIG_CONFIG, /* its CONFIG register */
	ETHOSU_CONFIG_SRAM_BYTES,
};

/*
 * A job that leaves this region unbound gets the SRAM there, if the program's use of it fits.
 * What the SRAM holds does not outlive the job. A buffer in its place must be bound for writing.
 */
#define ETHOSU_SRAM_REGION 2

#define ETHOSU_REGIONS 8
#define ETHOSU_MAX_STREAM_BYTES 0x1000000u
#define ETHOSU_ALIGN 16 /* of regions, bricks, weights and DMA to the SHRAM */
#define ETHOSU_BRICK 16 /* channels */
#define ETHOSU_MAX_STRIDE 3
#define ETHOSU_SUBKERNEL 8 /* larger kernels run in parts */

/* Per output channel: a 40-bit bias, a 32-bit scale and a byte with a 6-bit shift. */
#define ETHOSU_SCALE_RECORD_BYTES 10

/* An output block is a whole number of micro-blocks. */
#define ETHOSU_UBLOCK_WIDTH 2
#define ETHOSU_UBLOCK_HEIGHT 2
#define ETHOSU_UBLOCK_DEPTH 8
#define ETHOSU_MAX_BLOCK_WIDTH 64
#define ETHOSU_MAX_BLOCK_HEIGHT 32
#define ETHOSU_MAX_BLOCK_DEPTH 128

/* The SHRAM, in banks: output buffer, input buffers, accumulators, look-up tables. */
#define ETHOSU_SHRAM_BANK_BYTES 1024
#define ETHOSU_SHRAM_BANKS 48
#define ETHOSU_SHRAM_INPUT_BANK 2
#define ETHOSU_SHRAM_LUT_BANK 46
#define ETHOSU_LUT_SLOT_BYTES 256

/* How much is in flight when the stream does not wait. */
#define ETHOSU_MAX_KERNELS 2
#define ETHOSU_MAX_DMAS 2
#define ETHOSU_MAX_BLOCKDEP 3

#endif
