// SPDX-License-Identifier: MIT
/* Choosing and opening a device, and sending commands to it. */
#include <stdio.h>
#include <string.h>

#include "device.h"

#define MAX_DEVICES 32
#define STAGING_BYTES (4u << 20)
/* A waiting thread wakes this often, so that a watchdog like the virt device's sees it alive. */
#define WAKE_NS 100000000

enum nna_status gpu_check(VkResult result, const char *action)
{
	switch (result) {
	case VK_SUCCESS:
		return NNA_OK;
	case VK_ERROR_OUT_OF_HOST_MEMORY:
		return nna_fail(NNA_NO_MEMORY, "cannot %s: out of memory", action);
	case VK_ERROR_OUT_OF_DEVICE_MEMORY:
	case VK_ERROR_TOO_MANY_OBJECTS:
		return nna_fail(NNA_NO_MEMORY, "cannot %s: out of GPU memory", action);
	case VK_ERROR_DEVICE_LOST:
		return nna_fail(NNA_DEVICE_FAULT, "cannot %s: the GPU was lost", action);
	default:
		return nna_fail(NNA_DEVICE_FAULT, "cannot %s: Vulkan error %d", action, result);
	}
}

enum nna_status commands_create(struct gpu *gpu, struct commands *commands)
{
	VkCommandPoolCreateInfo pool = {
		VK_TYPE(COMMAND_POOL_CREATE_INFO),
		.queueFamilyIndex = gpu->family,
	};
	VkCommandBufferAllocateInfo buffer = {
		VK_TYPE(COMMAND_BUFFER_ALLOCATE_INFO),
		.commandBufferCount = 1,
	};
	VkFenceCreateInfo fence = { VK_TYPE(FENCE_CREATE_INFO) };
	VkResult result = vkCreateCommandPool(gpu->device, &pool, NULL, &commands->pool);

	buffer.commandPool = commands->pool;
	result = result ?: vkAllocateCommandBuffers(gpu->device, &buffer, &commands->buffer);
	result = result ?: vkCreateFence(gpu->device, &fence, NULL, &commands->fence);
	return gpu_check(result, "make a command buffer");
}

void commands_destroy(struct gpu *gpu, struct commands *commands)
{
	vkDestroyFence(gpu->device, commands->fence, NULL);
	vkDestroyCommandPool(gpu->device, commands->pool, NULL);
}

enum nna_status commands_begin(struct gpu *gpu, struct commands *commands)
{
	VkCommandBufferBeginInfo begin = { VK_TYPE(COMMAND_BUFFER_BEGIN_INFO) };
	VkResult result = vkResetCommandPool(gpu->device, commands->pool, 0);

	return gpu_check(result ?: vkBeginCommandBuffer(commands->buffer, &begin),
			 "record commands");
}

static VkAccessFlags accesses(VkPipelineStageFlags stages)
{
	VkAccessFlags flags = stages & VK_PIPELINE_STAGE_HOST_BIT ? VK_ACCESS_HOST_READ_BIT : 0;

	if (stages & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT)
		flags |= VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;
	if (stages & VK_PIPELINE_STAGE_TRANSFER_BIT)
		flags |= VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
	return flags;
}

void commands_barrier(struct commands *commands, VkPipelineStageFlags from, VkPipelineStageFlags to)
{
	VkMemoryBarrier barrier = {
		VK_TYPE(MEMORY_BARRIER),
		.srcAccessMask = accesses(from),
		.dstAccessMask = accesses(to),
	};

	vkCmdPipelineBarrier(commands->buffer, from, to, 0, 1, &barrier, 0, NULL, 0, NULL);
}

enum nna_status commands_submit(struct gpu *gpu, struct commands *commands, VkSubmitInfo info)
{
	VkResult result = vkResetFences(gpu->device, 1, &commands->fence);

	info.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO;
	info.commandBufferCount = 1;
	info.pCommandBuffers = &commands->buffer;
	pthread_mutex_lock(&gpu->queue_lock);
	result = result ?: vkQueueSubmit(gpu->queue, 1, &info, commands->fence);
	pthread_mutex_unlock(&gpu->queue_lock);
	return gpu_check(result, "submit work");
}

/* A hung GPU is the kernel driver's to reset, and it then reads as lost. */
enum nna_status commands_wait(struct gpu *gpu, struct commands *commands, uint64_t poll_ns)
{
	uint64_t deadline = nna_clock_ns() + poll_ns;
	VkResult result;

	do
		result = vkGetFenceStatus(gpu->device, commands->fence);
	while (result == VK_NOT_READY && nna_clock_ns() < deadline);
	while (result == VK_NOT_READY || result == VK_TIMEOUT)
		result = vkWaitForFences(gpu->device, 1, &commands->fence, VK_TRUE, WAKE_NS);
	return gpu_check(result, "finish the work");
}

enum nna_status commands_run(struct gpu *gpu, struct commands *commands)
{
	enum nna_status status = gpu_check(vkEndCommandBuffer(commands->buffer), "record commands");

	status = status ?: commands_submit(gpu, commands, (VkSubmitInfo){ 0 });
	return status ?: commands_wait(gpu, commands, 0);
}

static enum nna_status read_switches(struct switches *switches)
{
	const struct {
		const char *word;
		bool *on;
	} known[] = {
		{ "minimal", &switches->minimal },     { "no-matrix", &switches->no_matrix },
		{ "no-import", &switches->no_import }, { "bake", &switches->bake },
		{ "tune", &switches->tune },	       { "discrete", &switches->discrete },
	};
	const char *text = secure_getenv("NNACCEL_VULKAN") ?: "";

	while (*(text += strspn(text, ","))) {
		size_t length = strcspn(text, ",");
		int used = 0;

		sscanf(text, "shuffle=%9u%n", &switches->shuffle, &used);
		for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
			if (strlen(known[i].word) == length &&
			    !memcmp(text, known[i].word, length)) {
				*known[i].on = true;
				used = length;
			}
		}
		if ((size_t)used != length)
			return nna_fail(NNA_INVALID, "NNACCEL_VULKAN has the unknown word \"%.*s\"",
					(int)length, text);
		text += length;
	}
	return NNA_OK;
}

static int merit(const VkPhysicalDeviceProperties *properties)
{
	switch (properties->deviceType) {
	case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
		return 4;
	case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU:
		return 3;
	case VK_PHYSICAL_DEVICE_TYPE_CPU:
		return 1;
	default:
		return 2;
	}
}

static enum nna_status choose_device(struct gpu *gpu)
{
	VkApplicationInfo application = {
		VK_TYPE(APPLICATION_INFO),
		.pEngineName = "nnaccel",
		.apiVersion = VK_API_VERSION_1_3,
	};
	VkInstanceCreateInfo info = {
		VK_TYPE(INSTANCE_CREATE_INFO),
		.pApplicationInfo = &application,
	};
	const char *wanted = secure_getenv("NNACCEL_VULKAN_DEVICE") ?: "";
	VkPhysicalDevice devices[MAX_DEVICES];
	uint32_t count = MAX_DEVICES;

	if (vkCreateInstance(&info, NULL, &gpu->instance)) {
		gpu->instance = VK_NULL_HANDLE;
		return nna_fail(NNA_UNSUPPORTED,
				"no Vulkan driver was found; install the one for this GPU");
	}
	if (vkEnumeratePhysicalDevices(gpu->instance, &count, devices) < 0)
		count = 0;
	for (uint32_t i = 0; i < count; i++) {
		VkPhysicalDeviceProperties properties;

		vkGetPhysicalDeviceProperties(devices[i], &properties);
		if (properties.apiVersion < VK_API_VERSION_1_1 ||
		    !strcasestr(properties.deviceName, wanted) ||
		    (gpu->physical && merit(&properties) <= merit(&gpu->properties)))
			continue;
		gpu->physical = devices[i];
		gpu->properties = properties;
	}
	if (gpu->physical)
		return NNA_OK;
	if (*wanted)
		return nna_fail(NNA_UNSUPPORTED, "no Vulkan 1.1 device has \"%s\" in its name",
				wanted);
	return nna_fail(NNA_UNSUPPORTED, "no Vulkan 1.1 device was found");
}

static void describe(struct gpu *gpu)
{
	uint32_t version = gpu->properties.apiVersion;

	snprintf(gpu->description, sizeof(gpu->description), "%s, Vulkan %u.%u%s%s%s%s%s%s",
		 gpu->properties.deviceName, VK_VERSION_MAJOR(version), VK_VERSION_MINOR(version),
		 gpu->matrix16.m ? ", fp16 matrices" : "", gpu->matrix8.m ? ", int8 matrices" : "",
		 gpu->dot ? ", dot product" : "", gpu->dmabuf_properties ? ", dma-buf import" : "",
		 gpu->host_properties ? ", host import" : "",
		 gpu->import_fence ? ", sync files" : "");
}

enum nna_status gpu_open(struct gpu **opened)
{
	struct gpu *gpu = new_array(struct gpu, 1);
	enum nna_status status;

	if (!gpu)
		return nna_no_memory();
	pthread_mutex_init(&gpu->queue_lock, NULL);
	pthread_mutex_init(&gpu->transfer_lock, NULL);
	pthread_mutex_init(&gpu->cache_lock, NULL);
	status = read_switches(&gpu->switches);
	status = status ?: choose_device(gpu);
	status = status ?: gpu_create_device(gpu);
	status = status ?: commands_create(gpu, &gpu->transfer);
	status = status ?: memory_alloc(gpu, STAGING_BYTES, NNA_MEMORY_SHARED, &gpu->staging);
	status = status ?: shaders_load(gpu);
	status = status ?: gpu_find_lanes(gpu);
	if (status) {
		gpu_close(gpu);
		return status;
	}
	describe(gpu);
	*opened = gpu;
	return NNA_OK;
}

void gpu_close(struct gpu *gpu)
{
	if (gpu->device) {
		shaders_unload(gpu);
		memory_free(&gpu->staging);
		commands_destroy(gpu, &gpu->transfer);
		vkDestroyDevice(gpu->device, NULL);
	}
	if (gpu->instance)
		vkDestroyInstance(gpu->instance, NULL);
	pthread_mutex_destroy(&gpu->queue_lock);
	pthread_mutex_destroy(&gpu->transfer_lock);
	pthread_mutex_destroy(&gpu->cache_lock);
	free(gpu);
}
