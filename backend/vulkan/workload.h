/* SPDX-License-Identifier: MIT */
/* A plan with its pipelines and constants on the device, and the instances that run it. */
#ifndef VULKAN_WORKLOAD_H
#define VULKAN_WORKLOAD_H

#include "plan.h"

struct workload {
	struct plan plan;
	struct gpu_memory constants;
};

/* workload.c. @picks may be NULL, and @cache VK_NULL_HANDLE. */
enum nna_status workload_create(struct gpu *gpu, const struct nna_partition *partition,
				const struct pick *picks, VkPipelineCache cache,
				struct workload **made);
void workload_destroy(void *priv);

/* instance.c: the calls of struct nna_backend. */
enum nna_status instance_create(void *priv, const struct nna_view *scratch, void **made);
void instance_destroy(void *priv);
enum nna_status instance_bind(void *priv, uint32_t index, const struct nna_view *view);
enum nna_status instance_run(void *priv, uint64_t *layer_ns);
enum nna_status instance_submit(void *priv, const int *fences, uint32_t fence_count, int *done);
enum nna_status instance_wait(void *instance);

/* tune.c: a pick for each layer, from the cache or by timing if that is asked for; else NULL. */
enum nna_status tune(struct gpu *gpu, const struct nna_partition *partition, struct pick **picks);

static inline uint32_t port_count(const struct nna_network *net)
{
	return net->input_count + net->output_count;
}

static inline uint32_t port_value(const struct nna_network *net, uint32_t port)
{
	return port < net->input_count ? net->inputs[port] : net->outputs[port - net->input_count];
}

#endif
