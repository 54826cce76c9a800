// SPDX-License-Identifier: MIT
/* Asks the driver which elements of a cooperative matrix each lane of a subgroup holds. */
#include <string.h>

#include "device.h"

static enum nna_status run_probe(struct gpu *gpu, VkPipeline pipeline)
{
	const VkDeviceAddress addresses[BIND_SIZES] = { [BIND_Y] = gpu->staging.address };
	struct commands *commands = &gpu->transfer;
	enum nna_status status = commands_begin(gpu, commands);

	if (status)
		return status;
	vkCmdBindPipeline(commands->buffer, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
	vkCmdPushConstants(commands->buffer, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
			   sizeof(addresses), addresses);
	vkCmdDispatch(commands->buffer, 1, 1, 1);
	commands_barrier(commands, STAGE_SHADER, STAGE_HOST);
	return commands_run(gpu, commands);
}

enum nna_status gpu_find_lanes(struct gpu *gpu)
{
	uint32_t side = gpu->matrix16.k, count = side * side, *found = gpu->staging.data;
	const struct choices choices = {
		.threads = gpu->subgroup,
		.fragment_m = side,
		.fragment_n = side,
		.fragment_k = side,
	};
	bool seen[ARRAY_SIZE(gpu->lanes)] = { false };
	enum nna_status status;
	VkPipeline pipeline;

	if (!gpu->squares || count != 8u * gpu->subgroup)
		return NNA_OK;
	memset(found, 0, count * sizeof(*found));
	status = gpu_check(shaders_specialize(gpu, SHADER_LANES, &choices, &(struct sizes){ 0 },
					      gpu->cache, &pipeline),
			   "compile a shader");
	if (status)
		return status;
	status = run_probe(gpu, pipeline);
	vkDestroyPipeline(gpu->device, pipeline, NULL);
	for (uint32_t i = 0; i < count; i++) {
		if (status || found[i] >= count || seen[found[i]])
			return status;
		seen[found[i]] = true;
		gpu->lanes[i].column = found[i] / side;
		gpu->lanes[i].k = found[i] % side;
	}
	gpu->has_lanes = true;
	return NNA_OK;
}
