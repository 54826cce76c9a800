/* SPDX-License-Identifier: MIT */
/* What a tensor is, apart from where it lives. */
#ifndef NNACCEL_TYPES_H
#define NNACCEL_TYPES_H

#include <nnaccel/status.h>

#define NNA_MAX_RANK 8
#define NNA_MAX_TENSOR_BYTES ((size_t)INT32_MAX)

enum nna_type {
	NNA_F32,
	NNA_F16,
	NNA_BF16,
	NNA_I8,
	NNA_U8,
	NNA_I16,
	NNA_I32,
	NNA_I64,
	NNA_BOOL, /* one byte, 0 or 1 */
	NNA_TYPE_COUNT,
};

/**
 * struct nna_quant - real value = scale * (stored integer - zero point)
 * @count: 0 for a plain tensor, 1 for per-tensor, shape[@axis] for per-channel
 * @axis: the channel dimension when @count is above 1
 * @scale: @count positive, finite scales
 * @zero_point: @count zero points within the type's range
 */
struct nna_quant {
	uint32_t count;
	int32_t axis;
	const float *scale;
	const int32_t *zero_point;
};

/* Rank 0 is a scalar. A dimension may be 0. Whatever takes a description copies its arrays. */
struct nna_tensor_desc {
	enum nna_type type;
	int32_t rank;
	int32_t shape[NNA_MAX_RANK];
	struct nna_quant quant;
};

NNA_API size_t nna_type_size(enum nna_type type);
NNA_API const char *nna_type_name(enum nna_type type);

/* Refuses an unknown type, a negative dimension, bad quantization or a size past the limit. */
NNA_API enum nna_status nna_desc_check(const struct nna_tensor_desc *desc);
NNA_API size_t nna_desc_elements(const struct nna_tensor_desc *desc);
NNA_API size_t nna_desc_bytes(const struct nna_tensor_desc *desc);
NNA_API bool nna_desc_same_shape(const struct nna_tensor_desc *a, const struct nna_tensor_desc *b);
/* The same type and quantization: equal bytes stand for equal values. */
NNA_API bool nna_desc_same_encoding(const struct nna_tensor_desc *a,
				    const struct nna_tensor_desc *b);

struct nna_desc_text {
	char text[112];
};

/* "uint8 1x224x224x3". Returned by value, so nna_desc_text(d).text can be a printf argument. */
NNA_API struct nna_desc_text nna_desc_text(const struct nna_tensor_desc *desc);

#endif
