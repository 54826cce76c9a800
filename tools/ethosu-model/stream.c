// SPDX-License-Identifier: MIT
/* Fetches commands and runs each to its end; hazards.c checks that hardware would agree. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "npu.h"

bool refuse(struct npu *npu, enum npu_status status, const char *format, ...)
{
	va_list args;

	if (npu->status)
		return false;
	npu->status = status;
	va_start(args, format);
	vsnprintf(npu->result->message, sizeof(npu->result->message), format, args);
	va_end(args);
	return false;
}

uint64_t reg(struct npu *npu, enum ethosu_command code)
{
	if (!npu->registers.set[ETHOSU_SLOT(code)])
		refuse(npu, NPU_BAD_SETUP, "the stream has no %s before this operation",
		       ethosu_find_command(code)->name);
	return npu->registers.value[ETHOSU_SLOT(code)];
}

void *allocate(struct npu *npu, size_t count, size_t size)
{
	void *memory = count <= MAX_ELEMENTS ? calloc(count, size) : NULL;

	if (!memory)
		refuse(npu, NPU_UNMODELLED, "the model cannot hold %zu elements", count);
	return memory;
}

static bool run_kernel(struct npu *npu, uint16_t code, uint16_t mode)
{
	struct output_stage stage;
	struct kernel k;

	if (!read_kernel(npu, code, mode, &k) || npu->job->addresses_only)
		return !npu->status;
	if (!check_kernel(npu, &k) || !check_shram(npu, &k) ||
	    !read_output_stage(npu, &k, &stage) || !issue_kernel(npu, &k, &stage))
		return false;

	typeof(run_pooling) *run = has_weights(&k)	  ? run_convolution :
				   code == ETHOSU_OP_POOL ? run_pooling :
							    run_elementwise;
	int32_t *in = load_map(npu, &k.ifm);
	int32_t *out = allocate(npu, volume(k.ofm.shape), sizeof(*out));

	if (in && out && run(npu, &k, &stage, in, out)) {
		store_map(npu, &k.ofm, out);
		count_traffic(npu, &k);
	}
	free(in);
	free(out);
	return !npu->status;
}

static bool check_dma_to_shram(struct npu *npu, struct linear to)
{
	if (!(to.region & 1))
		return refuse(npu, NPU_BAD_SETUP, "the DMA goes to the SHRAM of no core");
	if ((to.offset | to.length) % ETHOSU_ALIGN)
		return refuse(npu, NPU_BAD_SETUP, "a DMA to the SHRAM is not aligned to 16 bytes");
	if (to.offset + to.length > SHRAM_BYTES)
		return refuse(npu, NPU_BUS_ERROR, "the DMA runs past the end of the SHRAM");
	return true;
}

static bool run_dma(struct npu *npu)
{
	uint64_t source = reg(npu, ETHOSU_SET_DMA0_SRC_REGION);
	uint64_t target = reg(npu, ETHOSU_SET_DMA0_DST_REGION);
	uint64_t length = reg(npu, ETHOSU_SET_DMA0_LEN);
	struct linear from = { (int)(source & ETHOSU_DMA_REGION), reg(npu, ETHOSU_SET_DMA0_SRC),
			       length };
	struct linear to = { (int)(target & ETHOSU_DMA_REGION), reg(npu, ETHOSU_SET_DMA0_DST),
			     length };
	bool to_shram = target & ETHOSU_DMA_INTERNAL;

	if ((source | target) & ETHOSU_DMA_STRIDE_MODE || source & ETHOSU_DMA_INTERNAL)
		refuse(npu, NPU_UNMODELLED, "the model has no strided DMA and none from the SHRAM");
	if (!length)
		refuse(npu, NPU_BAD_SETUP, "the DMA has no length");
	if (npu->status || !check_range(npu, "DMA source", from, false))
		return false;
	if (!(to_shram ? check_dma_to_shram(npu, to) : check_range(npu, "DMA target", to, true)))
		return false;
	if (npu->job->addresses_only)
		return true;

	uint8_t *data = to_shram ? npu->shram + to.offset : linear_data(npu, to);

	if (!issue_dma(npu, linear_data(npu, from), data, length))
		return false;
	memmove(data, linear_data(npu, from), length);
	npu->result->read[from.region] += length;
	if (to_shram)
		memset(npu->shram_loaded + to.offset, true, length);
	else
		npu->result->written[to.region] += length;
	return true;
}

static bool run_operation(struct npu *npu, uint16_t code, uint16_t param)
{
	struct npu_step step = { npu->result->offset, code, param, &npu->registers };

	if (npu->job->observe && !npu->job->observe(npu->job->user, &step))
		return refuse(npu, NPU_INTERRUPTED, "the run was interrupted");
	switch (code) {
	case ETHOSU_OP_CONV:
	case ETHOSU_OP_DEPTHWISE:
	case ETHOSU_OP_POOL:
	case ETHOSU_OP_ELEMENTWISE:
		return run_kernel(npu, code, param);
	case ETHOSU_OP_DMA_START:
		return run_dma(npu);
	case ETHOSU_OP_DMA_WAIT:
		retire(&npu->dmas, param);
		return true;
	case ETHOSU_OP_KERNEL_WAIT:
		retire(&npu->kernels, param);
		return true;
	default: /* stopping, interrupts and the performance counters touch no data */
		return true;
	}
}

static bool fetch(struct npu *npu, size_t *position, uint64_t *word)
{
	if (npu->job->stream_bytes - *position < 4)
		return refuse(npu, NPU_BAD_COMMAND, "the stream ends without OP_STOP");
	*word = load_number((const uint8_t *)npu->job->stream + *position,
			    (struct number_type){ .bytes = 4 });
	*position += 4;
	return true;
}

/* Returns whether the stream goes on. */
static bool run_command(struct npu *npu, size_t *position)
{
	uint64_t word = 0, payload = 0;

	npu->result->offset = *position;
	if (!fetch(npu, position, &word))
		return false;

	uint16_t code = ETHOSU_GET(ETHOSU_CMD_CODE, word);
	uint64_t value = ETHOSU_GET(ETHOSU_CMD_PARAM, word);
	const struct ethosu_command_info *command = ethosu_find_command(code);

	if (!command->name)
		return refuse(npu, NPU_BAD_COMMAND, "unknown command code 0x%04x", code);
	if (value & ~command->param_bits)
		return refuse(npu, NPU_BAD_COMMAND, "%s has reserved bits set", command->name);
	if (code <= ETHOSU_OP_PMU_MASK)
		return run_operation(npu, code, value) && code != ETHOSU_OP_STOP;
	if (code == ETHOSU_SET_PARALLEL_MODE && value)
		return refuse(npu, NPU_BAD_SETUP, "the stream is for an NPU with two cores");
	if (code & ETHOSU_CMD_PAYLOAD) {
		if (!fetch(npu, position, &payload))
			return false;
		value = value << 32 | payload;
	}
	npu->registers.value[ETHOSU_SLOT(code)] = value;
	npu->registers.set[ETHOSU_SLOT(code)] = true;
	return true;
}

enum npu_status npu_run(const struct npu_job *job, struct npu_result *result)
{
	struct npu npu = { .job = job, .result = result };
	size_t position = 0;

	*result = (struct npu_result){ 0 };
	while (run_command(&npu, &position))
		;
	retire(&npu.kernels, 0);
	retire(&npu.dmas, 0);
	return npu.status;
}
