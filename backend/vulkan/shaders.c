// SPDX-License-Identifier: MIT
/* The compiled shaders, and pipelines specialized from them. */
#include <string.h>

#include "device.h"

#include "gemm_narrow.spv.h"
#include "gemm_plain.spv.h"
#include "map_narrow.spv.h"
#include "map_plain.spv.h"
#include "resize_narrow.spv.h"
#include "resize_plain.spv.h"
#include "rows_narrow.spv.h"
#include "rows_plain.spv.h"
#include "window_narrow.spv.h"
#include "window_plain.spv.h"
#ifdef HAVE_DOT
#include "gemm_dot.spv.h"
#endif
#ifdef HAVE_MATRIX
#include "block_matrix16.spv.h"
#include "conv_matrix16.spv.h"
#include "gemm_matrix16.spv.h"
#include "gemm_matrix8.spv.h"
#include "lanes_matrix16.spv.h"
#endif

#define CODE(words, usable)                                                                \
	((VkShaderModuleCreateInfo){ VK_TYPE(SHADER_MODULE_CREATE_INFO), .pCode = (words), \
				     .codeSize = (usable) ? sizeof(words) : 0 })
#define PORTABLE(name) (gpu->narrow ? CODE(name##_narrow, true) : CODE(name##_plain, true))

static VkResult create_modules(struct gpu *gpu)
{
	const VkShaderModuleCreateInfo code[SHADER_COUNT] = {
		[SHADER_GEMM] = PORTABLE(gemm),
		[SHADER_MAP] = PORTABLE(map),
		[SHADER_RESIZE] = PORTABLE(resize),
		[SHADER_ROWS] = PORTABLE(rows),
		[SHADER_WINDOW] = PORTABLE(window),
#ifdef HAVE_DOT
		[SHADER_GEMM_DOT] = CODE(gemm_dot, gpu->dot),
#endif
#ifdef HAVE_MATRIX
		[SHADER_GEMM_MATRIX8] = CODE(gemm_matrix8, gpu->matrix8.m),
		[SHADER_GEMM_MATRIX16] = CODE(gemm_matrix16, gpu->matrix16.m),
		[SHADER_BLOCK] = CODE(block_matrix16, gpu->squares),
		[SHADER_CONV] = CODE(conv_matrix16, gpu->squares),
		[SHADER_LANES] = CODE(lanes_matrix16, gpu->squares),
#endif
	};
	const VkPhysicalDeviceProperties *device = &gpu->properties;
	const uint32_t model[] = { device->vendorID, device->deviceID, device->driverVersion };
	VkResult result = VK_SUCCESS;

	gpu->identity = hash_bytes(hash_bytes(0, model, sizeof(model)), device->pipelineCacheUUID,
				   VK_UUID_SIZE);
	for (int i = 0; !result && i < SHADER_COUNT; i++) {
		if (!code[i].codeSize)
			continue;
		gpu->identity = hash_bytes(gpu->identity, code[i].pCode, code[i].codeSize);
		result = vkCreateShaderModule(gpu->device, &code[i], NULL, &gpu->modules[i]);
	}
	return result;
}

static VkResult create_layouts(struct gpu *gpu)
{
	VkDescriptorSetLayoutBinding bindings[BIND_COUNT];
	VkDescriptorSetLayoutCreateInfo set = {
		VK_TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO),
		.bindingCount = BIND_COUNT,
		.pBindings = bindings,
	};
	VkPipelineLayoutCreateInfo layout = {
		VK_TYPE(PIPELINE_LAYOUT_CREATE_INFO),
		.setLayoutCount = 1,
		.pSetLayouts = &gpu->set_layout,
		.pushConstantRangeCount = 1,
		.pPushConstantRanges =
			&(VkPushConstantRange){ VK_SHADER_STAGE_COMPUTE_BIT, 0,
						BIND_SIZES * sizeof(VkDeviceAddress) },
	};

	for (uint32_t i = 0; i < BIND_COUNT; i++)
		bindings[i] = (VkDescriptorSetLayoutBinding){
			.binding = i,
			.descriptorType = descriptor_type(i),
			.descriptorCount = 1,
			.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
		};
	return vkCreateDescriptorSetLayout(gpu->device, &set, NULL, &gpu->set_layout) ?:
		       vkCreatePipelineLayout(gpu->device, &layout, NULL, &gpu->layout);
}

static VkResult create_cache(struct gpu *gpu)
{
	VkPipelineCacheCreateInfo info = { VK_TYPE(PIPELINE_CACHE_CREATE_INFO) };
	void *data = cache_read("pipelines", gpu->identity, &info.initialDataSize);
	VkResult result;

	info.pInitialData = data;
	gpu->cache_bytes = info.initialDataSize = data ? info.initialDataSize : 0;
	result = vkCreatePipelineCache(gpu->device, &info, NULL, &gpu->cache);
	free(data);
	return result;
}

enum nna_status shaders_load(struct gpu *gpu)
{
	return gpu_check(create_modules(gpu)	     ?:
				 create_layouts(gpu) ?:
						       create_cache(gpu),
			 "load the shaders");
}

void shaders_unload(struct gpu *gpu)
{
	vkDestroyPipelineCache(gpu->device, gpu->cache, NULL);
	vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
	vkDestroyDescriptorSetLayout(gpu->device, gpu->set_layout, NULL);
	for (int i = 0; i < SHADER_COUNT; i++)
		vkDestroyShaderModule(gpu->device, gpu->modules[i], NULL);
}

void shaders_save_cache(struct gpu *gpu)
{
	void *data = NULL;
	size_t size = 0;

	pthread_mutex_lock(&gpu->cache_lock);
	if (!vkGetPipelineCacheData(gpu->device, gpu->cache, &size, NULL) &&
	    size > gpu->cache_bytes)
		data = malloc(size);
	if (data && !vkGetPipelineCacheData(gpu->device, gpu->cache, &size, data)) {
		cache_write("pipelines", gpu->identity, data, size);
		gpu->cache_bytes = size;
	}
	pthread_mutex_unlock(&gpu->cache_lock);
	free(data);
}

VkResult shaders_specialize(struct gpu *gpu, enum shader shader, const struct choices *choices,
			    const struct sizes *sizes, VkPipelineCache cache, VkPipeline *pipeline)
{
	struct {
		struct choices choices;
		struct sizes sizes;
	} words = { *choices, *sizes };
	VkSpecializationMapEntry entries[sizeof(words) / 4];
	size_t bytes = choices->baked ? sizeof(words) : sizeof(*choices);
	VkSpecializationInfo constants = { bytes / 4, entries, bytes, &words };
	VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
		VK_TYPE(PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO),
		.requiredSubgroupSize = gpu->subgroup,
	};
	VkComputePipelineCreateInfo info = {
		VK_TYPE(COMPUTE_PIPELINE_CREATE_INFO),
		.stage = {
			VK_TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO),
			.stage = VK_SHADER_STAGE_COMPUTE_BIT,
			.module = gpu->modules[shader],
			.pName = "main",
			.pSpecializationInfo = &constants,
		},
		.layout = gpu->layout,
	};

	for (uint32_t i = 0; i < ARRAY_SIZE(entries); i++)
		entries[i] = (VkSpecializationMapEntry){ i, i * 4, 4 };
	if (on_matrices(shader)) {
		info.stage.pNext = &subgroup;
		info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
	}
	return vkCreateComputePipelines(gpu->device, cache, 1, &info, NULL, pipeline);
}
