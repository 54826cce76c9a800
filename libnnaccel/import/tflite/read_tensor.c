// SPDX-License-Identifier: MIT
/* Tensors: their types, their quantization and the bytes of constants. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "reader.h"

enum {
	TENSOR_SHAPE,
	TENSOR_TYPE,
	TENSOR_BUFFER,
	TENSOR_NAME,
	TENSOR_QUANTIZATION,
	TENSOR_IS_VARIABLE,
	TENSOR_SPARSITY,
	TENSOR_EXTERNAL_BUFFER = 10,
};
enum {
	QUANT_SCALE = 2,
	QUANT_ZERO_POINT,
	QUANT_DETAILS_TYPE,
	QUANT_AXIS = 6
};
enum {
	BUFFER_DATA,
	BUFFER_OFFSET,
	BUFFER_SIZE
};

#define TYPE_COMPLEX64 8

/* By TensorType. @bits is set where constants hold several elements in a byte. */
static const struct {
	const char *unsupported;
	enum nna_type type;
	unsigned int bits;
} types[] = {
	[0] = { .type = NNA_F32 },
	[1] = { .type = NNA_F16 },
	[2] = { .type = NNA_I32 },
	[3] = { .type = NNA_U8 },
	[4] = { .type = NNA_I64 },
	[5] = { .unsupported = "string" },
	[6] = { .type = NNA_BOOL },
	[7] = { .type = NNA_I16 },
	[TYPE_COMPLEX64] = { .type = NNA_F32 },
	[9] = { .type = NNA_I8 },
	[10] = { .unsupported = "float64" },
	[11] = { .unsupported = "complex128" },
	[12] = { .unsupported = "uint64" },
	[13] = { .unsupported = "resource" },
	[14] = { .unsupported = "variant" },
	[15] = { .unsupported = "uint32" },
	[16] = { .unsupported = "uint16" },
	[17] = { .type = NNA_I8, .bits = 4 },
	[18] = { .type = NNA_BF16 },
	[19] = { .type = NNA_I8, .bits = 2 },
};

const char *tensor_name(struct subgraph *subgraph, int64_t index)
{
	if (index < 0 || index >= subgraph->tables.count)
		return "";
	return fb_string(fb_table_at(subgraph->tables, index), TENSOR_NAME);
}

static void tensor_fail(struct reader *r, const struct tensor *tensor, enum nna_status status,
			const char *what)
{
	lower_fail(&r->l, status, "tensor \"%.200s\" %s", fb_string(tensor->table, TENSOR_NAME),
		   what);
}

struct tensor *tensor_slot(struct reader *r, struct subgraph *subgraph, int64_t index)
{
	struct tensor *tensor;

	if (index < 0 || index >= subgraph->tables.count)
		lower_fail(&r->l, NNA_INVALID, "there is no tensor %" PRId64, index);
	if (r->l.status)
		return NULL;
	tensor = &subgraph->tensors[index];
	if (!tensor->table.buffer) {
		tensor->table = fb_table_at(subgraph->tables, index);
		tensor->operand = NO_OPERAND;
		tensor->state = NNA_NONE;
	}
	return tensor;
}

/* A buffer is in the FlatBuffer, or past its end where the model is larger than 2 GB. */
static struct fb_vector tensor_bytes(struct reader *r, const struct tensor *tensor)
{
	int64_t index = fb_int(tensor->table, TENSOR_BUFFER, 4, 0);
	struct fb_table buffer = { .buffer = &r->file };
	uint64_t offset;

	if (index)
		buffer = fb_table_at(r->buffers, index);
	offset = fb_int(buffer, BUFFER_OFFSET, 8, 0);
	if (offset > 1)
		return fb_range(&r->file, offset, fb_int(buffer, BUFFER_SIZE, 8, 0));
	return fb_vector(buffer, BUFFER_DATA, 1);
}

static void parse_quant(struct reader *r, struct tensor *tensor)
{
	struct fb_table table = fb_table(tensor->table, TENSOR_QUANTIZATION);
	struct fb_vector scales = fb_vector(table, QUANT_SCALE, 4);
	struct fb_vector zeros = fb_vector(table, QUANT_ZERO_POINT, 8);
	struct nna_tensor_desc *desc = &tensor->desc;
	bool is_wide = desc->type == NNA_I32 || desc->type == NNA_I64;
	int32_t *zero_point;
	float *scale;

	if (fb_int(table, QUANT_DETAILS_TYPE, 1, 0))
		tensor_fail(r, tensor, NNA_UNSUPPORTED, "is quantized in blocks or a custom way");
	/* A wide constant is a bias or an index, and LiteRT uses neither's scale. */
	if (!scales.count ||
	    (is_wide ? tensor_bytes(r, tensor).count != 0 :
		       desc->type != NNA_I8 && desc->type != NNA_U8 && desc->type != NNA_I16))
		return;
	if (zeros.count > 1 && zeros.count != scales.count)
		tensor_fail(r, tensor, NNA_INVALID, "has unequal lists of scales and zero points");
	if (r->l.status)
		return;
	scale = calloc(scales.count, sizeof(*scale) + sizeof(*zero_point));
	if (!scale) {
		lower_fail(&r->l, NNA_NO_MEMORY, "out of memory");
		return;
	}
	tensor->quant = memcpy(scale, fb_data(scales), scales.count * sizeof(*scale));
	if (scales.count == 1 && scale[0] == 0)
		return;
	zero_point = (int32_t *)(scale + scales.count);
	for (uint32_t i = 0; i < scales.count; i++) {
		int64_t zero = zeros.count ? fb_int_at(zeros, zeros.count > 1 ? i : 0) : 0;

		zero_point[i] = (int32_t)CLAMP(zero, INT32_MIN, INT32_MAX);
		/* Some converters give a channel of zeros a scale of 0. */
		if (scale[i] == 0)
			scale[i] = FLT_MIN;
	}
	desc->quant = (struct nna_quant){ scales.count, 0, scale, zero_point };
	if (scales.count > 1 && desc->rank > 1)
		desc->quant.axis = (int32_t)fb_int(table, QUANT_AXIS, 4, 0);
}

struct tensor *tensor_declared(struct reader *r, struct subgraph *subgraph, int64_t index)
{
	struct tensor *tensor = tensor_slot(r, subgraph, index);
	struct fb_vector shape;
	uint64_t type;

	if (!tensor || tensor->quant)
		return tensor;
	shape = fb_vector(tensor->table, TENSOR_SHAPE, 4);
	type = fb_int(tensor->table, TENSOR_TYPE, 1, 0);
	if (type >= ARRAY_SIZE(types) || types[type].unsupported)
		lower_fail(&r->l, NNA_UNSUPPORTED, "tensor \"%.200s\" is of %s type",
			   tensor_name(subgraph, index),
			   type < ARRAY_SIZE(types) ? types[type].unsupported : "an unknown");
	if (shape.count > NNA_MAX_RANK)
		tensor_fail(r, tensor, NNA_UNSUPPORTED, "has too many dimensions");
	if (r->l.status)
		return NULL;
	tensor->is_complex = type == TYPE_COMPLEX64;
	tensor->desc.type = types[type].type;
	tensor->desc.rank = (int32_t)shape.count;
	for (uint32_t d = 0; d < shape.count; d++)
		tensor->desc.shape[d] = (int32_t)fb_int_at(shape, d);
	parse_quant(r, tensor);
	return r->l.status ? NULL : tensor;
}

/* The first element of a byte is in its low bits. */
static void unpack(const uint8_t *packed, unsigned int bits, size_t count, uint8_t *dense)
{
	unsigned int per_byte = 8 / bits, sign = 1u << (bits - 1);

	for (size_t i = 0; i < count; i++) {
		unsigned int field = packed[i / per_byte] >> (i % per_byte * bits) & (2 * sign - 1);

		dense[i] = (uint8_t)((field ^ sign) - sign);
	}
}

/* The constant's elements, if the file does not hold them plainly; else NULL. */
static void *decode(struct reader *r, const struct tensor *tensor, struct fb_vector bytes)
{
	unsigned int bits = types[fb_int(tensor->table, TENSOR_TYPE, 1, 0)].bits;
	struct fb_table sparsity = fb_table(tensor->table, TENSOR_SPARSITY);
	size_t size = nna_desc_bytes(&tensor->desc);
	bool is_bool = tensor->desc.type == NNA_BOOL;
	uint8_t *dense;

	if (tensor->is_complex || (bits && sparsity.at))
		tensor_fail(r, tensor, NNA_UNSUPPORTED, "is a complex or a packed sparse constant");
	if (!sparsity.at && bytes.count < (bits ? howmany(size, 8 / bits) : size))
		tensor_fail(r, tensor, NNA_INVALID, "has fewer bytes than its shape needs");
	if (r->l.status || !size || !(bits || sparsity.at || is_bool))
		return NULL;
	dense = nna_graph_alloc(r->l.graph, size);
	r->l.status = dense ? NNA_OK : nna_no_memory();
	if (r->l.status)
		return NULL;
	if (bits)
		unpack(fb_data(bytes), bits, size, dense);
	else if (!sparsity.at)
		memcpy(dense, fb_data(bytes), size);
	else if (!sparse_expand(sparsity, &tensor->desc, bytes, dense))
		tensor_fail(r, tensor, NNA_INVALID, "has a sparse layout that does not fit it");
	for (size_t i = 0; is_bool && !r->l.status && i < size; i++)
		dense[i] = dense[i] != 0;
	return dense;
}

/* Nothing has written this tensor, so it is a constant or a variable. */
static void load(struct reader *r, struct tensor *tensor)
{
	const char *name = fb_string(tensor->table, TENSOR_NAME);
	const struct nna_tensor_desc *desc = &tensor->desc;
	struct fb_vector bytes = tensor_bytes(r, tensor);
	uint32_t value = NNA_NONE;
	const void *data;

	if (nna_desc_check(desc)) {
		lower_fail(&r->l, NNA_INVALID, "tensor \"%.200s\": %s", name, nna_error());
	} else if (fb_int(tensor->table, TENSOR_EXTERNAL_BUFFER, 4, 0)) {
		tensor_fail(r, tensor, NNA_UNSUPPORTED, "is stored in another file");
	} else if (fb_int(tensor->table, TENSOR_IS_VARIABLE, 1, 0)) {
		r->l.status = nna_graph_add_state(r->l.graph, name, desc, &value);
		tensor->state = r->l.status ? NNA_NONE : value;
	} else if (!bytes.count && nna_desc_elements(desc) &&
		   !fb_table(tensor->table, TENSOR_SPARSITY).at) {
		tensor_fail(r, tensor, NNA_INVALID, "is read before anything writes it");
	} else {
		data = decode(r, tensor, bytes);
		if (!r->l.status)
			r->l.status = nna_graph_add_constant(r->l.graph, name, desc,
							     data ? data : fb_data(bytes),
							     nna_desc_bytes(desc), NNA_BORROW,
							     &value);
	}
	tensor->operand.value = r->l.status ? NNA_NONE : value;
}

struct operand tensor_read(struct reader *r, struct subgraph *subgraph, int64_t index)
{
	struct tensor *tensor = index == -1 ? NULL : tensor_slot(r, subgraph, index);

	if (!tensor)
		return NO_OPERAND;
	if (tensor->operand.value == NNA_NONE && tensor->operand.resource == NNA_NONE &&
	    tensor_declared(r, subgraph, index))
		load(r, tensor);
	return tensor->operand;
}

void tensor_write(struct reader *r, struct subgraph *subgraph, int64_t index,
		  struct operand operand)
{
	struct tensor *tensor = tensor_slot(r, subgraph, index);

	if (tensor && tensor->state != NNA_NONE)
		control_check_effect(r);
	if (tensor)
		tensor->operand = operand;
}
