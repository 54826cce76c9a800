// SPDX-License-Identifier: MIT
/* Element types and tensor descriptions. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include <nnaccel/types.h>

static const struct {
	const char *name;
	size_t size;
	int32_t min, max; /* of a zero point; equal for a type that is never quantized */
} types[NNA_TYPE_COUNT] = {
	[NNA_F32] = { "float32", 4, 0, 0 },
	[NNA_F16] = { "float16", 2, 0, 0 },
	[NNA_BF16] = { "bfloat16", 2, 0, 0 },
	[NNA_I8] = { "int8", 1, INT8_MIN, INT8_MAX },
	[NNA_U8] = { "uint8", 1, 0, UINT8_MAX },
	[NNA_I16] = { "int16", 2, INT16_MIN, INT16_MAX },
	[NNA_I32] = { "int32", 4, INT32_MIN, INT32_MAX },
	[NNA_I64] = { "int64", 8, INT32_MIN, INT32_MAX },
	[NNA_BOOL] = { "bool", 1, 0, 0 },
};

size_t nna_type_size(enum nna_type type)
{
	return (unsigned int)type < NNA_TYPE_COUNT ? types[type].size : 0;
}

const char *nna_type_name(enum nna_type type)
{
	return (unsigned int)type < NNA_TYPE_COUNT ? types[type].name : "unknown";
}

static enum nna_status check_quant(const struct nna_tensor_desc *desc)
{
	const struct nna_quant *quant = &desc->quant;
	int32_t min = types[desc->type].min, max = types[desc->type].max;

	if (min == max)
		return nna_fail(NNA_INVALID, "%s cannot be quantized", types[desc->type].name);
	if (!quant->scale || !quant->zero_point)
		return nna_fail(NNA_INVALID, "the scales or zero points are missing");
	if (quant->count > 1 && (quant->axis < 0 || quant->axis >= desc->rank ||
				 (uint32_t)desc->shape[quant->axis] != quant->count))
		return nna_fail(NNA_INVALID, "%u scales do not match axis %d of %s", quant->count,
				quant->axis, nna_desc_text(desc).text);
	for (uint32_t i = 0; i < quant->count; i++) {
		if (!isfinite(quant->scale[i]) || quant->scale[i] <= 0)
			return nna_fail(NNA_INVALID, "the scale %g is not positive and finite",
					quant->scale[i]);
		if (quant->zero_point[i] < min || quant->zero_point[i] > max)
			return nna_fail(NNA_INVALID, "the zero point %d is outside the range of %s",
					quant->zero_point[i], types[desc->type].name);
	}
	return NNA_OK;
}

enum nna_status nna_desc_check(const struct nna_tensor_desc *desc)
{
	uint64_t bytes = nna_type_size(desc->type);

	if (!bytes)
		return nna_fail(NNA_INVALID, "%d is not an element type", desc->type);
	if (desc->rank < 0 || desc->rank > NNA_MAX_RANK)
		return nna_fail(NNA_UNSUPPORTED, "rank %d is past the limit of %d", desc->rank,
				NNA_MAX_RANK);
	for (int d = 0; d < desc->rank; d++) {
		if (desc->shape[d] < 0)
			return nna_fail(NNA_INVALID, "%s has a negative dimension",
					nna_desc_text(desc).text);
		/* An empty tensor counts too, so that no product of some dimensions overflows. */
		bytes *= desc->shape[d] ? (uint64_t)desc->shape[d] : 1;
		if (bytes > NNA_MAX_TENSOR_BYTES)
			return nna_fail(NNA_UNSUPPORTED, "%s is past the limit of 2 GiB per tensor",
					nna_desc_text(desc).text);
	}
	return desc->quant.count ? check_quant(desc) : NNA_OK;
}

size_t nna_desc_elements(const struct nna_tensor_desc *desc)
{
	size_t count = 1;

	for (int d = 0; d < desc->rank; d++)
		count *= (size_t)desc->shape[d];
	return count;
}

size_t nna_desc_bytes(const struct nna_tensor_desc *desc)
{
	return nna_desc_elements(desc) * nna_type_size(desc->type);
}

bool nna_desc_same_shape(const struct nna_tensor_desc *a, const struct nna_tensor_desc *b)
{
	return a->rank == b->rank && !memcmp(a->shape, b->shape, a->rank * sizeof(a->shape[0]));
}

bool nna_desc_same_encoding(const struct nna_tensor_desc *a, const struct nna_tensor_desc *b)
{
	const struct nna_quant *p = &a->quant, *q = &b->quant;

	if (a->type != b->type || p->count != q->count || (p->count > 1 && p->axis != q->axis))
		return false;
	for (uint32_t i = 0; i < p->count; i++)
		if (p->scale[i] != q->scale[i] || p->zero_point[i] != q->zero_point[i])
			return false;
	return true;
}

struct nna_desc_text nna_desc_text(const struct nna_tensor_desc *desc)
{
	struct nna_desc_text out;
	size_t used = snprintf(out.text, sizeof(out.text), "%s%s", nna_type_name(desc->type),
			       desc->rank ? "" : " scalar");

	for (int d = 0; d < desc->rank && d < NNA_MAX_RANK && used < sizeof(out.text); d++)
		used += snprintf(out.text + used, sizeof(out.text) - used, "%c%d", d ? 'x' : ' ',
				 desc->shape[d]);
	return out;
}
