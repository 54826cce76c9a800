/* SPDX-License-Identifier: MIT */
/* A Vulkan device, its memory, its pipelines and the files cached for it. */
#ifndef VULKAN_DEVICE_H
#define VULKAN_DEVICE_H

#include <pthread.h>
#include <vulkan/vulkan.h>

#include <nnaccel/backend.h>

#include "base.h"
#include "params.h"

#define VK_TYPE(name) .sType = VK_STRUCTURE_TYPE_##name

/* No device may ask for more than this between the starts of two tensors. */
#define GPU_ALIGN 256
#define CHUNK_BYTES 16

#define STAGE_SHADER VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
#define STAGE_COPY VK_PIPELINE_STAGE_TRANSFER_BIT
#define STAGE_HOST VK_PIPELINE_STAGE_HOST_BIT

enum binding {
	BIND_X,
	BIND_W,
	BIND_Z,
	BIND_Y,
	BIND_SIZES,
	BIND_COUNT
};

static inline VkDescriptorType descriptor_type(enum binding binding)
{
	return binding == BIND_SIZES ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER :
				       VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

/* Those on cooperative matrices come last. */
enum shader {
	SHADER_GEMM,
	SHADER_MAP,
	SHADER_RESIZE,
	SHADER_ROWS,
	SHADER_WINDOW,
	SHADER_GEMM_DOT,
	SHADER_GEMM_MATRIX8,
	SHADER_GEMM_MATRIX16,
	SHADER_BLOCK,
	SHADER_CONV,
	SHADER_LANES,
	SHADER_COUNT,
};

static inline bool on_matrices(enum shader shader)
{
	return shader >= SHADER_GEMM_MATRIX8;
}

/* The words of NNACCEL_VULKAN. */
struct switches {
	bool minimal, no_matrix, no_import, discrete, bake, tune;
	uint32_t shuffle;
};

struct gpu_memory {
	struct gpu *gpu;
	VkBuffer buffer;
	VkDeviceMemory memory;
	VkDeviceAddress address;
	void *data;
	size_t size;
	bool local; /* no bus lies between it and the GPU */
};

/* A command buffer, and the fence for its end. */
struct commands {
	VkCommandPool pool;
	VkCommandBuffer buffer;
	VkFence fence;
};

/* The shape of a cooperative multiplication; all 0 if the device has none. */
struct fragment {
	int32_t m, n, k;
};

struct gpu {
	VkInstance instance;
	VkPhysicalDevice physical;
	VkDevice device;
	VkPhysicalDeviceProperties properties;
	VkPhysicalDeviceMemoryProperties memories;
	char description[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE + 128];
	struct switches switches;

	bool software, discrete;
	bool narrow, dot; /* 8- and 16-bit storage; integer dot product */
	struct fragment matrix8, matrix16;
	bool squares;	/* matrix16 is square, and its sums can be made halves */
	bool has_lanes; /* and its right-hand elements are held in this order, 8 to a lane */
	struct {
		uint8_t column, k;
	} lanes[16 * 16];
	int32_t subgroup, units, max_threads, max_shared;
	uint32_t family, timestamp_bits;
	uint64_t max_allocation;

	PFN_vkGetBufferDeviceAddress get_address; /* NULL without matrices */
	/* Each is NULL if the device cannot share in that way. */
	PFN_vkGetMemoryFdPropertiesKHR dmabuf_properties;
	PFN_vkGetMemoryHostPointerPropertiesEXT host_properties;
	PFN_vkImportSemaphoreFdKHR import_fence;
	PFN_vkGetSemaphoreFdKHR export_fence;
	size_t host_align;
	uint32_t foreign_family;

	pthread_mutex_t queue_lock;
	VkQueue queue;

	pthread_mutex_t transfer_lock;
	struct commands transfer;
	struct gpu_memory staging;

	VkDescriptorSetLayout set_layout;
	VkPipelineLayout layout;
	VkShaderModule modules[SHADER_COUNT];
	uint64_t identity; /* of the device, its driver and the shaders */
	pthread_mutex_t cache_lock;
	VkPipelineCache cache;
	size_t cache_bytes; /* when it was last read or written */
};

/* device.c */
enum nna_status gpu_open(struct gpu **opened);
void gpu_close(struct gpu *gpu);
/* NNA_OK, or the failure as "cannot @action: why". */
enum nna_status gpu_check(VkResult result, const char *action);
enum nna_status commands_create(struct gpu *gpu, struct commands *commands);
void commands_destroy(struct gpu *gpu, struct commands *commands);
enum nna_status commands_begin(struct gpu *gpu, struct commands *commands);
void commands_barrier(struct commands *commands, VkPipelineStageFlags from,
		      VkPipelineStageFlags to);
/* @info has the semaphores, if any. */
enum nna_status commands_submit(struct gpu *gpu, struct commands *commands, VkSubmitInfo info);
enum nna_status commands_wait(struct gpu *gpu, struct commands *commands, uint64_t poll_ns);
/* Ends the recording, submits it and waits. */
enum nna_status commands_run(struct gpu *gpu, struct commands *commands);

/* lanes.c */
enum nna_status gpu_find_lanes(struct gpu *gpu);

/* features.c: fills in what the physical device can do, and creates the logical one. */
enum nna_status gpu_create_device(struct gpu *gpu);

/* memory.c. Memory that failed to be made needs no freeing. */
enum nna_status memory_alloc(struct gpu *gpu, size_t size, enum nna_memory kind,
			     struct gpu_memory *memory);
void memory_free(struct gpu_memory *memory);
enum nna_status memory_transfer(struct gpu_memory *memory, enum nna_access access, size_t offset,
				void *data, size_t bytes);
enum nna_status memory_import_dmabuf(struct gpu *gpu, int fd, size_t size,
				     struct gpu_memory *memory);
/* Takes in the whole pages around @data, and says where it lies in them. */
enum nna_status memory_import_host(struct gpu *gpu, void *data, size_t size,
				   struct gpu_memory *memory, size_t *offset);
enum nna_status buffer_alloc(void *gpu, size_t size, enum nna_memory kind,
			     struct nna_buffer **buffer);
/* NULL unless @buffer is from buffer_alloc() on this device. */
struct gpu_memory *buffer_memory(const struct gpu *gpu, const struct nna_buffer *buffer);

/* shaders.c */
enum nna_status shaders_load(struct gpu *gpu);
void shaders_unload(struct gpu *gpu);
VkResult shaders_specialize(struct gpu *gpu, enum shader shader, const struct choices *choices,
			    const struct sizes *sizes, VkPipelineCache cache, VkPipeline *pipeline);
void shaders_save_cache(struct gpu *gpu);

/* cache.c. The cache is best effort: a file that is absent, stale or damaged reads as NULL. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);
void *cache_read(const char *kind, uint64_t key, size_t *size);
void cache_write(const char *kind, uint64_t key, const void *data, size_t size);

#endif
