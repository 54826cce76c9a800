/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The portable command stream: the program format of the virt engine.
 *
 * A stream is a header and then commands, all little-endian. It describes a graph: tensors,
 * numbered from 0 as they are declared, and layers in running order. Type and operator numbers
 * and parameter blocks are those of <nnaccel/ops.h>. The kernel checks the framing and the memory
 * that a stream reaches; what the layers mean is for the device to check.
 *
 * Bit N of the engine's config words is set if the device takes operator N.
 */
#ifndef NNACCEL_UAPI_STREAM_H
#define NNACCEL_UAPI_STREAM_H

#include <linux/types.h>

#define NNACCEL_STREAM_MAGIC 0x53414e4e /* "NNAS" */
#define NNACCEL_STREAM_VERSION 1
#define NNACCEL_STREAM_ALIGN 8
#define NNACCEL_STREAM_MAX_RANK 8
#define NNACCEL_STREAM_PARAM_WORDS 32
#define NNACCEL_STREAM_ABSENT 0xffffffff

#define NNACCEL_STREAM_EXACT 0x1u /* integer layers give the bits of the reference */
#define NNACCEL_STREAM_FP16 0x2u  /* float layers may compute in half precision */

/**
 * struct nnaccel_stream_header - the start of a stream
 * @magic: NNACCEL_STREAM_MAGIC
 * @version: NNACCEL_STREAM_VERSION
 * @flags: NNACCEL_STREAM_EXACT, NNACCEL_STREAM_FP16
 * @pad: 0
 * @label: any bytes; the device may know the program by them
 */
struct nnaccel_stream_header {
	__le32 magic;
	__le32 version;
	__le32 flags;
	__le32 pad;
	char label[16];
};

enum nnaccel_stream_opcode {
	NNACCEL_CMD_TENSOR = 1,
	NNACCEL_CMD_LAYER,
};

/**
 * struct nnaccel_stream_command - the start of each command
 * @opcode: an &enum nnaccel_stream_opcode
 * @size: bytes in the whole command, rounded up to NNACCEL_STREAM_ALIGN
 */
struct nnaccel_stream_command {
	__le32 opcode;
	__le32 size;
};

enum nnaccel_stream_storage {
	NNACCEL_TENSOR_INNER,	 /* written by a layer, and kept inside the device */
	NNACCEL_TENSOR_CONSTANT, /* its elements are in the command */
	NNACCEL_TENSOR_INPUT,	 /* read from a region */
	NNACCEL_TENSOR_OUTPUT,	 /* written by a layer, to a region */
};

/**
 * struct nnaccel_stream_tensor - declare a packed, row-major tensor of less than 2 GiB
 * @command: NNACCEL_CMD_TENSOR
 * @storage: an &enum nnaccel_stream_storage
 * @region: of an input or output, else 0
 * @offset: in that region, else 0
 * @type: of its elements
 * @element_size: 1, 2, 4 or 8 bytes
 * @rank: at most NNACCEL_STREAM_MAX_RANK
 * @shape: 0 from @rank on
 * @quant_count: this many float scales follow, then as many zero points, then the elements of a
 *               constant
 * @quant_axis: the dimension that they go along
 */
struct nnaccel_stream_tensor {
	struct nnaccel_stream_command command;
	__le32 storage;
	__le32 region;
	__le32 offset;
	__le32 type;
	__le32 element_size;
	__le32 rank;
	__le32 shape[NNACCEL_STREAM_MAX_RANK];
	__le32 quant_count;
	__le32 quant_axis;
};

/**
 * struct nnaccel_stream_layer - apply an operator to tensors that are declared already
 * @command: NNACCEL_CMD_LAYER
 * @op: the operator
 * @input_count: inputs, each a tensor or NNACCEL_STREAM_ABSENT
 * @output_count: outputs, each an inner or output tensor
 * @pad: 0
 * @params: the operator's parameters
 * @operands: the inputs, then the outputs
 */
struct nnaccel_stream_layer {
	struct nnaccel_stream_command command;
	__le32 op;
	__le32 input_count;
	__le32 output_count;
	__le32 pad;
	__le32 params[NNACCEL_STREAM_PARAM_WORDS];
	__le32 operands[];
};

#endif
