// SPDX-License-Identifier: MIT
/* What a device offers beyond Vulkan 1.1, and a logical device with just that turned on. */
#include <string.h>
#include <unistd.h>

#include "device.h"

#define MAX_FAMILIES 16
#define MAX_THREADS 512

/* What every Vulkan 1.1 device has. */
#define MINIMAL_THREADS 128
#define MINIMAL_SHARED 16384
#define MINIMAL_RANGE (1u << 27)

struct request {
	struct gpu *gpu;
	VkExtensionProperties *offered;
	uint32_t offered_count, extension_count;
	const char *extensions[8];
	bool dmabuf, host, fences;

	VkPhysicalDeviceFeatures2 features;
	VkPhysicalDeviceVulkan11Features v11;
	VkPhysicalDeviceVulkan12Features v12;
	VkPhysicalDeviceVulkan13Features v13;
#ifdef HAVE_MATRIX
	VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrix;
#endif
};

static bool offers(const struct request *r, const char *extension)
{
	for (uint32_t i = 0; i < r->offered_count; i++)
		if (!strcmp(r->offered[i].extensionName, extension))
			return true;
	return false;
}

static bool ask_for(struct request *r, const char *extension)
{
	if (!offers(r, extension))
		return false;
	r->extensions[r->extension_count++] = extension;
	return true;
}

static void get_properties(const struct gpu *gpu, void *part)
{
	VkPhysicalDeviceProperties2 all = { VK_TYPE(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = part };

	vkGetPhysicalDeviceProperties2(gpu->physical, &all);
}

static void get_features(const struct gpu *gpu, void *part)
{
	VkPhysicalDeviceFeatures2 all = { VK_TYPE(PHYSICAL_DEVICE_FEATURES_2), .pNext = part };

	vkGetPhysicalDeviceFeatures2(gpu->physical, &all);
}

/* Only two vendors say how many cores they have. */
static int32_t count_units(const struct request *r)
{
	VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nv = {
		VK_TYPE(PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV),
	};
	VkPhysicalDeviceShaderCoreProperties2AMD amd = {
		VK_TYPE(PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD),
	};

	if (offers(r, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME))
		get_properties(r->gpu, &nv);
	if (offers(r, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME))
		get_properties(r->gpu, &amd);
	return nv.shaderSMCount ?: amd.activeComputeUnitCount ?: r->gpu->discrete ? 32 : 4;
}

static void find_limits(struct request *r)
{
	VkPhysicalDeviceSubgroupProperties subgroup = { VK_TYPE(
		PHYSICAL_DEVICE_SUBGROUP_PROPERTIES) };
	VkPhysicalDeviceMaintenance3Properties maintenance = {
		VK_TYPE(PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES),
	};
	struct gpu *gpu = r->gpu;
	VkPhysicalDeviceLimits *limits = &gpu->properties.limits;

	get_properties(gpu, &subgroup);
	get_properties(gpu, &maintenance);
	gpu->max_allocation = maintenance.maxMemoryAllocationSize;
	vkGetPhysicalDeviceMemoryProperties(gpu->physical, &gpu->memories);
	gpu->software = gpu->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
	gpu->discrete = gpu->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ||
			gpu->switches.discrete;
	gpu->subgroup = subgroup.subgroupSize;
	gpu->units = count_units(r);
	gpu->max_threads =
		MIN(MIN(limits->maxComputeWorkGroupInvocations, limits->maxComputeWorkGroupSize[0]),
		    MAX_THREADS);
	gpu->max_shared = limits->maxComputeSharedMemorySize;
	if (gpu->switches.minimal) {
		gpu->max_threads = MINIMAL_THREADS;
		gpu->max_shared = MINIMAL_SHARED;
		limits->maxStorageBufferRange = MINIMAL_RANGE;
		limits->minStorageBufferOffsetAlignment = GPU_ALIGN;
	}
}

#ifdef HAVE_MATRIX
/* The shaders need whole quads across and at least 8 bytes down. Square shapes are preferred. */
static void consider_shape(struct fragment *best, const VkCooperativeMatrixPropertiesKHR *shape,
			   VkComponentTypeKHR operand, VkComponentTypeKHR total)
{
	struct fragment found = { shape->MSize, shape->NSize, shape->KSize };

	if (shape->scope != VK_SCOPE_SUBGROUP_KHR || shape->saturatingAccumulation ||
	    shape->AType != operand || shape->BType != operand || shape->CType != total ||
	    shape->ResultType != total || found.n % 4 || found.k < 8 || !powerof2(found.k) ||
	    found.m > 16 || found.n > 16 || found.k > 32)
		return;
	if (found.m * found.n * found.k > best->m * best->n * best->k)
		*best = found;
}

/* The shaders count on subgroups of one known size, so they need to be able to ask for it. */
static void find_matrices(struct request *r, const VkPhysicalDeviceVulkan12Features *v12,
			  const VkPhysicalDeviceVulkan13Features *v13)
{
	VkPhysicalDeviceSubgroupSizeControlProperties control = {
		VK_TYPE(PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES),
	};
	struct gpu *gpu = r->gpu;
	PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR list = (void *)vkGetInstanceProcAddr(
		gpu->instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
	VkCooperativeMatrixPropertiesKHR shapes[64];
	uint32_t count = ARRAY_SIZE(shapes);
	VkPhysicalDeviceFeatures core;
	bool rounds = false;

	vkGetPhysicalDeviceFeatures(gpu->physical, &core);
	if (gpu->switches.no_matrix || !list || !v12->shaderFloat16 || !v12->shaderInt8 ||
	    !v12->bufferDeviceAddress || !core.shaderInt64 || !core.shaderInt16 ||
	    !v13->shaderIntegerDotProduct || !offers(r, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME))
		return;
	r->matrix.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR;
	get_features(gpu, &r->matrix);
	get_properties(gpu, &control);
	for (uint32_t i = 0; i < count; i++)
		shapes[i] = (VkCooperativeMatrixPropertiesKHR){
			VK_TYPE(COOPERATIVE_MATRIX_PROPERTIES_KHR),
		};
	if (!r->matrix.cooperativeMatrix || list(gpu->physical, &count, shapes) < 0 ||
	    !(control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT))
		return;
	for (uint32_t i = 0; i < count; i++) {
		consider_shape(&gpu->matrix8, &shapes[i], VK_COMPONENT_TYPE_SINT8_KHR,
			       VK_COMPONENT_TYPE_SINT32_KHR);
		consider_shape(&gpu->matrix16, &shapes[i], VK_COMPONENT_TYPE_FLOAT16_KHR,
			       VK_COMPONENT_TYPE_FLOAT32_KHR);
	}
	for (uint32_t i = 0; i < count; i++)
		rounds |= shapes[i].ResultType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
			  shapes[i].MSize == (uint32_t)gpu->matrix16.m &&
			  shapes[i].NSize == (uint32_t)gpu->matrix16.n;
	gpu->squares = rounds && gpu->matrix16.m == gpu->matrix16.k &&
		       gpu->matrix16.n == gpu->matrix16.k;
	gpu->max_threads =
		MIN((uint32_t)gpu->max_threads,
		    MIN(control.maxComputeWorkgroupSubgroups, MAX_THREADS) * gpu->subgroup);
	ask_for(r, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
	r->matrix.cooperativeMatrixRobustBufferAccess = false;
	r->v12.shaderFloat16 = r->v12.shaderInt8 = r->v12.vulkanMemoryModel = true;
	r->v12.vulkanMemoryModelDeviceScope = v12->vulkanMemoryModelDeviceScope;
	r->v12.bufferDeviceAddress = true;
	r->features.features.shaderInt64 = r->features.features.shaderInt16 = true;
	r->v13.subgroupSizeControl = r->v13.computeFullSubgroups = true;
	r->v13.pNext = &r->matrix;
}
#endif

static void find_arithmetic(struct request *r)
{
	VkPhysicalDeviceVulkan13Features v13 = { VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_3_FEATURES) };
	VkPhysicalDeviceVulkan12Features v12 = { VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) };
	VkPhysicalDeviceVulkan11Features v11 = { VK_TYPE(PHYSICAL_DEVICE_VULKAN_1_1_FEATURES) };
	struct gpu *gpu = r->gpu;

	if (gpu->properties.apiVersion < VK_API_VERSION_1_2 || gpu->switches.minimal)
		return;
	r->v11 = v11;
	r->v12 = v12;
	r->v13 = v13;
	get_features(gpu, &v11);
	get_features(gpu, &v12);
	gpu->narrow = v11.storageBuffer16BitAccess && v12.storageBuffer8BitAccess;
	if (!gpu->narrow)
		return;
	r->v11.storageBuffer16BitAccess = r->v12.storageBuffer8BitAccess = true;
	r->features.pNext = &r->v11;
	r->v11.pNext = &r->v12;
	if (gpu->properties.apiVersion < VK_API_VERSION_1_3)
		return;
	get_features(gpu, &v13);
	r->v12.pNext = &r->v13;
	r->v13.shaderIntegerDotProduct = v13.shaderIntegerDotProduct;
	r->v13.maintenance4 = true; /* for a specialized workgroup size in SPIR-V 1.6 */
#ifdef HAVE_DOT
	gpu->dot = v13.shaderIntegerDotProduct;
#endif
#ifdef HAVE_MATRIX
	find_matrices(r, &v12, &v13);
#endif
}

static bool has_sync_files(const struct gpu *gpu)
{
	const VkFlags both = VK_EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT |
			     VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT;
	VkPhysicalDeviceExternalSemaphoreInfo info = {
		VK_TYPE(PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO),
		.handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
	};
	VkExternalSemaphoreProperties properties = { VK_TYPE(EXTERNAL_SEMAPHORE_PROPERTIES) };

	vkGetPhysicalDeviceExternalSemaphoreProperties(gpu->physical, &info, &properties);
	return (properties.externalSemaphoreFeatures & both) == both;
}

static void find_sharing(struct request *r)
{
	VkPhysicalDeviceExternalMemoryHostPropertiesEXT host = {
		VK_TYPE(PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT),
	};
	struct gpu *gpu = r->gpu;

	if (gpu->switches.minimal || gpu->switches.no_import)
		return;
	r->dmabuf = ask_for(r, VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME) &&
		    ask_for(r, VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME);
	gpu->foreign_family = ask_for(r, VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME) ?
				      VK_QUEUE_FAMILY_FOREIGN_EXT :
				      VK_QUEUE_FAMILY_EXTERNAL;
	r->fences = has_sync_files(gpu) && ask_for(r, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME);
	if (!ask_for(r, VK_EXT_EXTERNAL_MEMORY_HOST_EXTENSION_NAME))
		return;
	get_properties(gpu, &host);
	gpu->host_align = sysconf(_SC_PAGESIZE);
	/* Rounding out any further than a page could reach memory that is not mapped. */
	r->host = host.minImportedHostPointerAlignment <= gpu->host_align;
}

/* A queue without graphics does not wait behind a compositor. */
static bool find_queue(struct gpu *gpu)
{
	VkQueueFamilyProperties families[MAX_FAMILIES];
	uint32_t count = MAX_FAMILIES;
	bool found = false;

	vkGetPhysicalDeviceQueueFamilyProperties(gpu->physical, &count, families);
	for (uint32_t i = 0; i < count; i++) {
		if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT))
			continue;
		found = true;
		gpu->family = i;
		gpu->timestamp_bits = families[i].timestampValidBits;
		if (!(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT))
			break;
	}
	return found;
}

static void *entry(const struct gpu *gpu, bool enabled, const char *name)
{
	return enabled ? (void *)vkGetDeviceProcAddr(gpu->device, name) : NULL;
}

static enum nna_status create(const struct request *r)
{
	struct gpu *gpu = r->gpu;
	VkDeviceQueueCreateInfo queue = {
		VK_TYPE(DEVICE_QUEUE_CREATE_INFO),
		.queueFamilyIndex = gpu->family,
		.queueCount = 1,
		.pQueuePriorities = &(float){ 0.5f },
	};
	VkDeviceCreateInfo info = {
		VK_TYPE(DEVICE_CREATE_INFO),
		.pNext = &r->features,
		.queueCreateInfoCount = 1,
		.pQueueCreateInfos = &queue,
		.enabledExtensionCount = r->extension_count,
		.ppEnabledExtensionNames = r->extensions,
	};
	VkDevice device;
	VkResult result = vkCreateDevice(gpu->physical, &info, NULL, &device);

	if (result)
		return gpu_check(result, "open the GPU");
	gpu->device = device;
	vkGetDeviceQueue(device, gpu->family, 0, &gpu->queue);
	gpu->get_address = entry(gpu, r->v12.bufferDeviceAddress, "vkGetBufferDeviceAddress");
	gpu->dmabuf_properties = entry(gpu, r->dmabuf, "vkGetMemoryFdPropertiesKHR");
	gpu->host_properties = entry(gpu, r->host, "vkGetMemoryHostPointerPropertiesEXT");
	gpu->import_fence = entry(gpu, r->fences, "vkImportSemaphoreFdKHR");
	gpu->export_fence = entry(gpu, r->fences, "vkGetSemaphoreFdKHR");
	return NNA_OK;
}

enum nna_status gpu_create_device(struct gpu *gpu)
{
	struct request r = { .gpu = gpu, .features = { VK_TYPE(PHYSICAL_DEVICE_FEATURES_2) } };
	VkExtensionProperties *offered;

	if (!find_queue(gpu))
		return nna_fail(NNA_UNSUPPORTED, "%s cannot compute", gpu->properties.deviceName);
	if (vkEnumerateDeviceExtensionProperties(gpu->physical, NULL, &r.offered_count, NULL))
		r.offered_count = 0;
	offered = new_array(VkExtensionProperties, r.offered_count);
	if (!offered)
		return nna_no_memory();
	vkEnumerateDeviceExtensionProperties(gpu->physical, NULL, &r.offered_count, offered);
	r.offered = offered;
	find_limits(&r);
	find_arithmetic(&r);
	find_sharing(&r);
	free(offered);
	return create(&r);
}
