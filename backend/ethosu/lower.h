/* SPDX-License-Identifier: MIT */
/* Lowering is also the support check: a layer is supported if it lowers. */
#ifndef NNACCEL_ETHOSU_LOWER_H
#define NNACCEL_ETHOSU_LOWER_H

#include "backend/ethosu/plan.h"

#define U65_MAX_SIZE 65536 /* of a feature map, along each axis */

#define refuse(...) nna_fail(NNA_UNSUPPORTED, __VA_ARGS__)

struct lowering {
	const struct nna_network *net;
	const struct nna_layer *layer;
	const struct nna_tensor_desc *in, *out; /* the first of each */
	bool exact;
	struct u65_bytes *ops;
	uint32_t op_count;
};

/* One dimension of an operation that works element by element. */
struct walk_dim {
	int32_t size;
	int64_t stride[U65_OPERANDS];
};

enum nna_status lower_check_tensor(const struct lowering *l, const struct nna_value *value);
/* Refuses if the caller asked for the bits of "ref". */
enum nna_status lower_inexact(const struct lowering *l, const char *what);
struct u65_map lower_map(const struct lowering *l, uint32_t value);
void lower_set_size(struct u65_map *map, int32_t height, int32_t width, int32_t depth);
/* The largest divisor of @n up to @limit. */
int32_t lower_divisor(int64_t n, int32_t limit);
/* Divides a sum by @count, rounding as an integer division would. */
struct u65_scale lower_average_scale(int32_t count);

/* On plain bytes, with a window of one pixel. */
struct u65_op lower_blank(const struct lowering *l, enum ethosu_command code, uint32_t mode);
/* From the first input to the output, with the layer's clamp. */
struct u65_op lower_op(const struct lowering *l, enum ethosu_command code, uint32_t mode);
/* Copies bytes from @value to the output. */
struct u65_op lower_move(const struct lowering *l, uint32_t value);
/* Make an operation on equal encodings work on the stored bytes. */
void lower_drop_zero_points(struct u65_op *op);

/* Add it once per image; the images of a map lie @steps apart. */
enum nna_status lower_add(struct lowering *l, const struct u65_op *op, int32_t images,
			  const int64_t *steps);
/* The layer's output, with the strides of a packed tensor for IFM and OFM. */
void lower_output_dims(const struct lowering *l, struct walk_dim *dims);
/* Add as many operations as it takes to cover the dimensions. */
enum nna_status lower_walk(struct lowering *l, struct u65_op *op, const struct walk_dim *dims,
			   int rank);

enum nna_status lower_conv(struct lowering *l);
enum nna_status lower_fully_connected(struct lowering *l);
enum nna_status lower_pool(struct lowering *l);
enum nna_status lower_reduce(struct lowering *l);
enum nna_status lower_resize(struct lowering *l);
enum nna_status lower_binary(struct lowering *l);
enum nna_status lower_table(struct lowering *l);
enum nna_status lower_copy(struct lowering *l);
enum nna_status lower_concat(struct lowering *l);
enum nna_status lower_pad(struct lowering *l);
enum nna_status lower_precompiled(struct lowering *l);

#endif
