/* SPDX-License-Identifier: MIT */
/* A plan turns a partition into dispatches, a block of constants and a layout of scratch memory. */
#ifndef VULKAN_PLAN_H
#define VULKAN_PLAN_H

#include "backend/quant.h"
#include "device.h"

/* So many bytes can be summed exactly in a float. */
#define MAX_BYTE_SUM (1 << 16)

/* A tensor of the network, or else @size bytes of the constants. */
struct operand {
	uint32_t value;
	size_t offset, size;
};

/**
 * struct step - one dispatch
 * @layer: the layer that it is reported as
 * @last_layer: the last one fused into it; in this order, steps come after their inputs
 * @level: steps of one level do not depend on each other, and need no barrier between them
 * @pipeline: perhaps that of an earlier step, which then owns it
 */
struct step {
	enum shader shader;
	struct choices choices;
	struct sizes sizes;
	struct operand operands[BIND_COUNT];
	uint32_t layer, last_layer, level;
	char name[48];
	VkPipeline pipeline;
	const struct step *twin;
};

/**
 * struct place - what is known about a value
 * @root: the value whose memory it shares, being a reshape of it; else itself
 * @uses: by layers, and as an output
 * @reader: the last layer that reads it
 * @port: of a root, or NNA_NONE
 * @wide: of a root; fp32 even when fp16 is allowed
 * @strided: the copy that would make it, if its reader follows the strides instead
 * @offset: of a root, in scratch memory or in the constants
 */
struct place {
	uint32_t root, uses, reader, port;
	bool wide, uploaded;
	const struct nna_layer *strided;
	size_t offset;
};

/* How much of a pointwise, depthwise, pointwise chain becomes one dispatch. */
enum fusion {
	FUSE_BY_COST,
	FUSE_NOTHING,
	FUSE_EXPANSION,
	FUSE_ALL,
	FUSION_COUNT
};

/* For a layer: its chain's fusion, and which candidate to take, counted from the cheapest. */
struct pick {
	uint8_t fusion, rank;
};

/**
 * struct layer_plan - what became of a layer
 * @kernel: NULL until it is planned
 * @chain: the first layer of the chain that it may be fused in, or itself
 * @candidates: how many ways there were to run it
 */
struct layer_plan {
	const char *kernel;
	uint32_t chain, candidates;
	bool chained;
};

struct plan {
	struct gpu *gpu;
	const struct nna_network *net;
	bool half;
	const struct pick *picks; /* one per layer, or NULL */

	struct place *places;
	struct layer_plan *layers;
	struct tiles *tiles; /* room for the candidates of one layer */
	struct step *steps;
	uint32_t step_count;
	char *constants;
	size_t constant_bytes, constant_room, scratch_bytes;
};

/* What an operator's planning is made of. Each check is given an empty plan. */
typedef enum nna_status layer_check(const struct plan *plan, const struct nna_layer *layer);
typedef enum nna_status layer_planner(struct plan *plan, const struct nna_layer *layer);

#define decline(...) nna_fail(NNA_UNSUPPORTED, __VA_ARGS__)

static inline const struct nna_value *input_of(const struct plan *plan,
					       const struct nna_layer *layer, uint32_t index)
{
	return nna_layer_input(plan->net, layer, index);
}

static inline const struct nna_tensor_desc *desc_of(const struct plan *plan, uint32_t value)
{
	return &plan->net->values[value].desc;
}

static inline uint32_t index_of(const struct plan *plan, const struct nna_layer *layer)
{
	return layer - plan->net->layers;
}

static inline bool is_float(const struct nna_tensor_desc *desc)
{
	return desc->type == NNA_F32 || desc->type == NNA_F16;
}

static inline int32_t last_dim(const struct nna_tensor_desc *desc)
{
	return desc->rank ? desc->shape[desc->rank - 1] : 1;
}

static inline int32_t storage_size(enum storage type)
{
	return type >= TYPE_I8 ? 1 : type == TYPE_F16 ? 2 : 4;
}

/* plan.c */
enum nna_status plan_check(struct gpu *gpu, const struct nna_network *net,
			   const struct nna_layer *layer,
			   const struct nna_compile_options *options);
/* The first four fields of @plan are filled in. It needs plan_free() whatever happens. */
enum nna_status plan_build(struct plan *plan);
void plan_free(struct plan *plan);
enum storage plan_storage(const struct plan *plan, uint32_t value);
size_t plan_bytes(const struct plan *plan, uint32_t value);
/* The layer that alone reads @value, if it is still to be planned. */
const struct nna_layer *plan_sole_reader(const struct plan *plan, uint32_t value);

/* step.c */
struct step *step_add(struct plan *plan, const struct nna_layer *layer, enum shader shader);
void step_name(struct step *step, const char *format, ...) __attribute__((format(printf, 2, 3)));
void step_absorb(struct plan *plan, struct step *step, const struct nna_layer *layer);
/* Binds a tensor, constant or not, and states its type. */
void step_use(struct plan *plan, struct step *step, enum binding binding, uint32_t value);
/* Zeroed room among the constants, valid until the next call; NULL if there is no memory. */
void *plan_constants(struct plan *plan, struct operand *operand, size_t size);
void step_launch(struct step *step, int64_t groups);
/* A thread for each item. */
void step_spread(const struct plan *plan, struct step *step, int64_t items);
void step_read_bytes(struct step *step, const struct nna_tensor_desc *x);
/* Rounding for a quantized result, or the clamp for a float one. */
void step_bound(struct step *step, const struct nna_tensor_desc *y, const struct nna_clamp *clamp);
void step_fixed_add(struct step *step, const struct quant_add *add, const struct nna_tensor_desc *y,
		    const struct nna_clamp *clamp);
/* The images, and the @window and @kernel that go with them if not NULL. x is taken as packed. */
void step_images(struct step *step, const struct nna_tensor_desc *x,
		 const struct nna_tensor_desc *y, const struct nna_window *window,
		 const int32_t *kernel);
int32_t clamp_sides(const struct nna_clamp *clamp);
const char *storage_name(enum storage type);

/* epilogue.c: what can be done to a layer's result before it is stored. */
struct epilogue {
	const struct nna_layer *layer, *fused[4], *add;
	const struct nna_layer
		*partner; /* makes the residual, and is summed along with the layer */
	uint32_t fused_count, output, residual;
	const struct nna_value *bias; /* a second one */
	const struct nna_clamp *clamp;
	struct nna_unary_params activation;
	struct quant_add fixed;
};

/* What load_channels() reads for four 8-bit channels. Float ones have only their biases. */
struct byte_channels {
	uint32_t bias[4];
	float scale[4];
	int32_t zero[4];
};

static inline size_t channel_bytes(const struct nna_tensor_desc *x, size_t slots)
{
	return howmany(slots, 4) * (is_float(x) ? CHUNK_BYTES : sizeof(struct byte_channels));
}

enum {
	FUSE_BIAS = 1,
	FUSE_RESIDUAL = 2
};

struct epilogue epilogue_find(const struct plan *plan, const struct nna_layer *layer,
			      unsigned int allowed);
void epilogue_absorb(struct plan *plan, struct step *step, const struct epilogue *epilogue);
/* Absorbs its layers, binds z and y, and sets all that epilogue.glsl reads but the channels. */
void epilogue_apply(struct plan *plan, struct step *step, const struct epilogue *epilogue);
float epilogue_bias(const struct plan *plan, const struct epilogue *epilogue, size_t channel);
/* Writes what load_channels() reads for @channel to its @slot, with @offset added to the bias. */
void epilogue_pack(const struct plan *plan, const struct epilogue *epilogue, void *channels,
		   size_t slot, size_t channel, uint32_t offset);
/* The checks that all layers with weights have in common. */
layer_check check_weights;
float constant_float(const struct nna_value *value, size_t index);
/* From 0 to 255. */
int32_t constant_byte(const struct nna_value *value, size_t index);

/* gemm.c */
layer_check check_product;
layer_planner plan_product;
bool product_follows(const struct plan *plan, const struct nna_layer *reader,
		     const struct nna_layer *copy);

/* A 2-D float convolution of single pixels, whose channels come in whole chunks. */
bool is_pointwise(const struct plan *plan, const struct nna_layer *layer, bool strided);
/* block.c: NNA_UNSUPPORTED if no chain is fused from @layer on. */
layer_planner plan_block;

/* window.c */
bool is_depthwise(const struct plan *plan, const struct nna_layer *layer);
/* Whether the window is the whole image, which makes it a reduction. */
bool pools_all(const struct plan *plan, const struct nna_layer *layer);
layer_check check_pool, check_resize;
layer_planner plan_depthwise, plan_pool, plan_resize;

/* map.c */
bool concat_converts(const struct plan *plan, const struct nna_layer *layer);
layer_check check_unary, check_binary, check_select, check_convert, check_move;
layer_planner plan_unary, plan_binary, plan_select, plan_move, plan_concat, plan_pad;

/* rows.c */
layer_check check_rows;
layer_planner plan_rows;

/* schedule.c: orders the steps, and lays out scratch memory. */
enum nna_status plan_schedule(struct plan *plan);

#endif
