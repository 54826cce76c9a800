// SPDX-License-Identifier: MIT
/* Steps on the reference loops: for what has no kernel, for tables and for folding weights. */
#include "backend/builtin.h"
#include "backend/cpu/ops/ops.h"

/* A step as the one layer of a network. */
struct alone {
	struct nna_network net;
	struct nna_layer layer;
};

static struct alone *stand_alone(struct heap *heap, const struct cpu_step *step)
{
	uint32_t count = step->input_count + step->output_count;
	struct nna_value *values = heap_array(heap, struct nna_value, count);
	uint32_t *indices = heap_array(heap, uint32_t, count);
	struct alone *alone = heap_array(heap, struct alone, 1);

	if (!values || !indices || !alone)
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		const struct cpu_tensor *t =
			i < step->input_count ? step->in[i] : step->out[i - step->input_count];

		indices[i] = t ? i : NNA_NONE;
		if (t)
			values[i].desc = *t->stated;
	}
	alone->net = (struct nna_network){ .value_count = count, .values = values };
	alone->layer = (struct nna_layer){
		.name = "",
		.op = step->op,
		.params = step->params,
		.input_count = step->input_count,
		.output_count = step->output_count,
		.inputs = indices,
		.outputs = indices + step->input_count,
	};
	return alone;
}

enum nna_status cpu_reference_run(const struct cpu_step *step, const void *const *inputs,
				  void *const *outputs)
{
	struct heap heap = { 0 };
	const struct alone *alone = stand_alone(&heap, step);
	void *scratch =
		alone ? heap_alloc(&heap, reference_scratch_bytes(&alone->net, &alone->layer)) :
			NULL;
	enum nna_status status =
		scratch ? reference_run(&alone->net, &alone->layer, inputs, outputs, scratch) :
			  nna_no_memory();

	heap_free(&heap);
	return status;
}

static size_t address_bytes(const struct cpu_step *step)
{
	return roundup((step->input_count + step->output_count) * sizeof(void *), CACHE_LINE);
}

static enum nna_status create(struct cpu_build *b, struct cpu_step *step)
{
	struct alone *alone = stand_alone(b->heap, step);

	if (!alone)
		return nna_no_memory();
	step->priv = alone;
	step->window = (struct cpu_window){ .count = 1, .granule = 1, .columns = 1 };
	step->scratch_bytes =
		address_bytes(step) + reference_scratch_bytes(&alone->net, &alone->layer);
	return NNA_OK;
}

static enum nna_status run(const struct cpu_step *step, const struct cpu_task *task)
{
	void **inputs = (void **)task->scratch, **outputs = inputs + step->input_count;
	const struct alone *alone = step->priv;

	for (uint32_t i = 0; i < step->input_count; i++)
		inputs[i] = step->in[i] ? cpu_data(task, step->in[i]) : NULL;
	for (uint32_t i = 0; i < step->output_count; i++)
		outputs[i] = cpu_data(task, step->out[i]);
	return reference_run(&alone->net, &alone->layer, (const void *const *)inputs, outputs,
			     task->scratch + address_bytes(step));
}

const struct cpu_impl cpu_reference = {
	.name = "reference_loops",
	.flags = CPU_EXACT | CPU_STATED_SIGN | CPU_PORTABLE,
	.create = create,
	.run = run,
};

/* Most of the work is finding each box's best class, which is a reduction. */
bool cpu_rewrite_detection(struct cpu_build *b, const struct cpu_step *step)
{
	const struct nna_detection_params *p = &step->params.detection;
	struct nna_params best = { .reduce = { NNA_REDUCE_MAX, 1 << 2, false } };
	struct cpu_tensor *scores = step->in[1], *in[REF_BEST_SCORES + 1];
	struct cpu_step rest = *step;

	if (p->regular || step->input_count > REF_BEST_SCORES)
		return false;
	memcpy(in, step->in, REF_BEST_SCORES * sizeof(struct cpu_tensor *));
	in[REF_BEST_SCORES] = cpu_op(
		b, NNA_OP_REDUCE, &best, cpu_new_shaped(b, scores, 2, scores->desc.shape),
		cpu_slice(b, scores, 2, (int32_t)cpu_channels(scores) - p->classes, p->classes));
	rest.in = in;
	rest.input_count = ARRAY_SIZE(in);
	cpu_emit(b, &rest);
	return true;
}
