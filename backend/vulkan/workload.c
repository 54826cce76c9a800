// SPDX-License-Identifier: MIT
/* From a partition to pipelines and constants on the device. */
#include <stdatomic.h>
#include <string.h>

#include "workload.h"

#define MAX_COMPILERS 16

struct compilation {
	struct plan *plan;
	VkPipelineCache cache;
	atomic_uint next;
	atomic_int failure;
};

static bool same_pipeline(const struct step *a, const struct step *b)
{
	return a->shader == b->shader && !memcmp(&a->choices, &b->choices, sizeof(a->choices)) &&
	       (!a->choices.baked ||
		!memcmp((const char *)&a->sizes, (const char *)&b->sizes, sizeof(a->sizes)));
}

static void *compile(void *argument)
{
	struct compilation *job = argument;
	struct plan *plan = job->plan;

	for (uint32_t i; !job->failure && (i = job->next++) < plan->step_count;) {
		struct step *step = &plan->steps[i];
		VkResult result = VK_SUCCESS;

		if (!step->twin)
			result = shaders_specialize(plan->gpu, step->shader, &step->choices,
						    &step->sizes, job->cache, &step->pipeline);
		if (result)
			job->failure = result;
	}
	return NULL;
}

static enum nna_status create_pipelines(struct plan *plan, VkPipelineCache cache, uint32_t threads)
{
	struct compilation job = { .plan = plan, .cache = cache };
	pthread_t others[MAX_COMPILERS];
	uint32_t distinct = 0, started = 0;

	for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
		for (const struct step *other = plan->steps; !step->twin && other < step; other++)
			if (!other->twin && same_pipeline(step, other))
				step->twin = other;
		distinct += !step->twin;
	}
	while (started + 1 < MIN(MIN(threads, distinct), MAX_COMPILERS) &&
	       !pthread_create(&others[started], NULL, compile, &job))
		started++;
	compile(&job);
	while (started)
		pthread_join(others[--started], NULL);
	return gpu_check(job.failure, "compile a shader");
}

enum nna_status workload_create(struct gpu *gpu, const struct nna_partition *partition,
				const struct pick *picks, VkPipelineCache cache,
				struct workload **made)
{
	struct workload *workload = new_array(struct workload, 1);
	enum nna_status status;
	struct plan *plan;

	if (!workload)
		return nna_no_memory();
	plan = &workload->plan;
	plan->gpu = gpu;
	plan->net = partition->network;
	plan->half = partition->options->flags & NNA_ALLOW_FP16;
	plan->picks = picks;
	status = plan_build(plan);
	status = status ?:
			  memory_alloc(gpu, plan->constant_bytes, NNA_MEMORY_DEVICE,
				       &workload->constants);
	status = status ?:
			  memory_transfer(&workload->constants, NNA_WRITE, 0, plan->constants,
					  plan->constant_bytes);
	free(plan->constants);
	free(plan->tiles);
	plan->constants = NULL;
	plan->tiles = NULL;
	plan->picks = NULL;
	status = status ?: create_pipelines(plan, cache, partition->options->threads);
	if (status)
		workload_destroy(workload);
	else
		*made = workload;
	return status;
}

void workload_destroy(void *priv)
{
	struct workload *workload = priv;
	struct plan *plan = &workload->plan;

	for (uint32_t i = 0; i < plan->step_count; i++)
		vkDestroyPipeline(plan->gpu->device, plan->steps[i].pipeline, NULL);
	memory_free(&workload->constants);
	plan_free(plan);
	free(workload);
}
