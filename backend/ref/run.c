// SPDX-License-Identifier: MIT
/* From a layer to its reference kernel. */
#include "backend/builtin.h"
#include "backend/ref/ref.h"

static const struct {
	ref_kernel *run;
	ref_scratch *scratch;
} kernels[NNA_OP_COUNT] = {
	[NNA_OP_CONV] = { ref_conv, ref_conv_scratch },
	[NNA_OP_TRANSPOSED_CONV] = { ref_conv, ref_conv_scratch },
	[NNA_OP_FULLY_CONNECTED] = { ref_conv, ref_conv_scratch },
	[NNA_OP_MATMUL] = { ref_matmul, ref_matmul_scratch },
	[NNA_OP_POOL] = { ref_pool, NULL },
	[NNA_OP_RESIZE] = { ref_resize, NULL },
	[NNA_OP_UNARY] = { ref_unary, NULL },
	[NNA_OP_BINARY] = { ref_binary, NULL },
	[NNA_OP_SELECT] = { ref_select, NULL },
	[NNA_OP_CAST] = { ref_cast, NULL },
	[NNA_OP_CONVERT] = { ref_convert, NULL },
	[NNA_OP_REDUCE] = { ref_reduce, NULL },
	[NNA_OP_ARG] = { ref_arg, NULL },
	[NNA_OP_TOP_K] = { ref_top_k, ref_top_k_scratch },
	[NNA_OP_CUMSUM] = { ref_cumsum, NULL },
	[NNA_OP_SOFTMAX] = { ref_softmax, NULL },
	[NNA_OP_NORM] = { ref_norm, NULL },
	[NNA_OP_LRN] = { ref_lrn, NULL },
	[NNA_OP_RESHAPE] = { ref_reshape, NULL },
	[NNA_OP_COPY] = { ref_copy, NULL },
	[NNA_OP_CONCAT] = { ref_concat, NULL },
	[NNA_OP_PAD] = { ref_pad, NULL },
	[NNA_OP_GATHER] = { ref_gather, NULL },
	[NNA_OP_SCATTER] = { ref_scatter, NULL },
	[NNA_OP_LSTM] = { ref_lstm, ref_lstm_scratch },
	[NNA_OP_GRU] = { ref_gru, ref_gru_scratch },
	[NNA_OP_RFFT] = { ref_rfft, ref_rfft_scratch },
	[NNA_OP_ROI_ALIGN] = { ref_roi_align, NULL },
	[NNA_OP_NMS] = { ref_nms, ref_nms_scratch },
	[NNA_OP_DETECTION] = { ref_detection, ref_detection_scratch },
};

struct tensor ref_input(const struct job *job, uint32_t index)
{
	const struct nna_value *value = nna_layer_input(job->network, job->layer, index);

	if (!value)
		return (struct tensor){ 0 };
	return ref_tensor(&value->desc, job->inputs ? job->inputs[index] : NULL);
}

struct tensor ref_output(const struct job *job, uint32_t index)
{
	const struct nna_value *value = nna_layer_output(job->network, job->layer, index);
	const struct nna_clamp *clamp = &job->params->clamp;
	struct tensor t;

	if (!value)
		return (struct tensor){ 0 };
	t = ref_tensor(&value->desc, job->outputs ? job->outputs[index] : NULL);
	if (index == 0 && clamp->enabled)
		ref_bound(&t, clamp->min, clamp->max);
	return t;
}

enum nna_status reference_supports(const struct nna_layer *layer)
{
	if (!kernels[layer->op].run)
		return nna_fail(NNA_UNSUPPORTED, "it is compiled for another device");
	return NNA_OK;
}

size_t reference_scratch_bytes(const struct nna_network *network, const struct nna_layer *layer)
{
	struct job job = { .network = network, .layer = layer, .params = &layer->params };
	uint64_t bytes = kernels[layer->op].scratch ? kernels[layer->op].scratch(&job) : 0;

	/* On a 32-bit machine, ask for what cannot be had and not for what is left of it. */
	return MIN(bytes, SIZE_MAX / 2 + 1);
}

enum nna_status reference_run(const struct nna_network *network, const struct nna_layer *layer,
			      const void *const *inputs, void *const *outputs, void *scratch)
{
	struct job job = { network, layer, &layer->params, inputs, outputs, scratch };
	enum nna_status status = reference_supports(layer);

	for (uint32_t i = 0; !status && i < layer->output_count; i++)
		if (ref_output(&job, i).count)
			return kernels[layer->op].run(&job);
	return status;
}
