/* SPDX-License-Identifier: MIT */
/* The model's inner state. A function that returns false has recorded why with refuse(). */
#ifndef ETHOSU_MODEL_NPU_H
#define ETHOSU_MODEL_NPU_H

#include "base.h"
#include "model.h"

#define SHRAM_BYTES ((size_t)ETHOSU_SHRAM_BANKS * ETHOSU_SHRAM_BANK_BYTES)
#define LUT_OFFSET ((size_t)ETHOSU_SHRAM_LUT_BANK * ETHOSU_SHRAM_BANK_BYTES)
/* The most elements that the model holds of one feature map or one kernel's weights. */
#define MAX_ELEMENTS (1 << 27)

enum axis {
	Y,
	X,
	C,
	AXES
};

/* The coordinates from `start` up to, not including, `end`. */
struct box {
	int start[AXES], end[AXES];
};

struct number_type {
	int bytes;
	bool is_signed;
};

struct feature_map {
	const char *name;
	int region;
	struct number_type type;
	int zero_point;
	bool bricks;
	int shape[AXES];
	uint64_t stride[AXES]; /* of C: from one group of 16 channels to the next */
	uint64_t base[4];
	int left_width, top_height[2]; /* where the four tiles meet */
};

/* One axis of the sliding window. `size` includes the gaps of a dilation. */
struct window {
	int size, stride, dilation, pad;
	int extent; /* of the input after upscaling */
};

struct scale {
	uint32_t factor;
	int shift;
};

struct linear {
	int region;
	uint64_t offset, length;
};

/* A convolution, pooling or elementwise operation, as its registers describe it. */
struct kernel {
	uint16_t code, mode;
	struct feature_map ifm, ifm2, ofm;
	bool reads_ifm2;
	struct window window[2];
	enum ethosu_upscale upscale;
	int subkernel;
	bool part_kernel_first;
	int block[AXES];
	struct linear weights, scales;
};

/* A set of bytes, by host address, so that regions which overlap are seen to. */
struct span {
	uintptr_t start, end;
};

struct footprint {
	struct span *spans;
	size_t count, capacity;
	bool unsorted;
};

struct accesses {
	size_t offset; /* of the command */
	struct footprint reads, writes;
};

/* The work of one kind that may still be running, oldest first. */
struct queue {
	struct accesses entries[MAX(ETHOSU_MAX_KERNELS, ETHOSU_MAX_DMAS)];
	int count;
};

struct npu {
	const struct npu_job *job;
	struct npu_result *result;
	enum npu_status status;
	struct npu_registers registers;
	struct queue kernels, dmas;
	struct kernel last_kernel;
	uint8_t shram[SHRAM_BYTES];
	bool shram_loaded[SHRAM_BYTES];
};

/* How sums become output elements. */
struct output_stage {
	enum ethosu_rounding rounding;
	bool global_scale;
	bool unclipped;
	int zero_point, low, high;
	struct number_type clip_type, type;
	const uint8_t *table;
	size_t table_bytes;
};

static inline bool has_weights(const struct kernel *k)
{
	return k->code == ETHOSU_OP_CONV || k->code == ETHOSU_OP_DEPTHWISE;
}

/* Whether each output element depends on every input channel. */
static inline bool mixes_channels(const struct kernel *k)
{
	return k->code == ETHOSU_OP_CONV ||
	       (k->code == ETHOSU_OP_POOL && k->mode == ETHOSU_POOL_REDUCE_SUM);
}

static inline bool is_unary(const struct kernel *k)
{
	return k->mode >= ETHOSU_EW_LRELU && k->mode <= ETHOSU_EW_CLZ;
}

static inline int taps(const struct window *window)
{
	return howmany(window->size, window->dilation);
}

static inline size_t volume(const int shape[AXES])
{
	return (size_t)shape[Y] * shape[X] * shape[C];
}

/* stream.c. Only the first refusal of a run is kept. reg() refuses a register that is unset. */
bool refuse(struct npu *npu, enum npu_status status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
uint64_t reg(struct npu *npu, enum ethosu_command code);
void *allocate(struct npu *npu, size_t count, size_t size);

/* memory.c */
bool check_range(struct npu *npu, const char *what, struct linear range, bool write);
bool check_map(struct npu *npu, const struct feature_map *map, bool write);
uint8_t *linear_data(const struct npu *npu, struct linear range);
uint64_t element_offset(const struct feature_map *map, int y, int x, int c);
struct box whole_map(const struct feature_map *map);
int64_t load_number(const uint8_t *bytes, struct number_type type);
int32_t *load_map(struct npu *npu, const struct feature_map *map);
void store_map(struct npu *npu, const struct feature_map *map, const int32_t *values);

/* setup.c */
bool read_kernel(struct npu *npu, uint16_t code, uint16_t mode, struct kernel *k);
bool check_kernel(struct npu *npu, const struct kernel *k);
int register_number(struct npu *npu, enum ethosu_command code, struct number_type type);

/* blocks.c */
bool check_shram(struct npu *npu, const struct kernel *k);
size_t count_blocks(const struct kernel *k);
struct box output_block(const struct kernel *k, size_t index);
struct box input_of(const struct kernel *k, const struct feature_map *map, struct box out);
void count_traffic(struct npu *npu, const struct kernel *k);

/* hazards.c */
void retire(struct queue *queue, int keep);
bool issue_dma(struct npu *npu, const uint8_t *from, const uint8_t *to, size_t length);
bool issue_kernel(struct npu *npu, const struct kernel *k, const struct output_stage *stage);

/* weights.c: [output channel][y][x][input channel]; the caller frees them. */
int16_t *load_weights(struct npu *npu, const struct kernel *k);

/* output.c */
bool read_output_stage(struct npu *npu, const struct kernel *k, struct output_stage *stage);
struct scale read_scale(struct npu *npu, enum ethosu_command code);
int64_t rescale(int64_t value, struct scale scale, enum ethosu_rounding rounding);
int32_t activate(const struct output_stage *stage, int64_t value);

/* window.c and elementwise.c: `in` has had its zero point taken off. */
bool run_convolution(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		     const int32_t *in, int32_t *out);
bool run_pooling(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		 const int32_t *in, int32_t *out);
bool run_elementwise(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		     const int32_t *in, int32_t *out);

#endif
