// SPDX-License-Identifier: MIT
/* Device memory: our own, and that imported from dma-bufs and from the host. */
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "device.h"

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define CACHED VK_MEMORY_PROPERTY_HOST_CACHED_BIT
#define MAPPED (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

struct wish {
	size_t size;
	uint32_t types;
	VkMemoryPropertyFlags needed, liked;
	VkExternalMemoryHandleTypeFlags handle;
	const void *import;
};

static VkBufferUsageFlags usage(const struct gpu *gpu)
{
	return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
	       VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
	       (gpu->get_address ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0);
}

/* Drivers list the types with fewer properties, or more speed, first. */
static int find_type(const struct gpu *gpu, uint32_t types, VkMemoryPropertyFlags flags)
{
	for (uint32_t i = 0; i < gpu->memories.memoryTypeCount; i++)
		if ((types >> i & 1) &&
		    (gpu->memories.memoryTypes[i].propertyFlags & flags) == flags)
			return i;
	return -1;
}

/* @memory is left as far as it got, for the caller to free. */
static VkResult make(struct gpu *gpu, const struct wish *wish, struct gpu_memory *memory)
{
	VkExternalMemoryBufferCreateInfo external = {
		VK_TYPE(EXTERNAL_MEMORY_BUFFER_CREATE_INFO),
		.handleTypes = wish->handle,
	};
	VkBufferCreateInfo buffer = {
		VK_TYPE(BUFFER_CREATE_INFO),
		.pNext = wish->import ? &external : NULL,
		.size = wish->size,
		.usage = usage(gpu),
	};
	VkMemoryAllocateFlagsInfo flags = {
		VK_TYPE(MEMORY_ALLOCATE_FLAGS_INFO),
		.pNext = wish->import,
		.flags = gpu->get_address ? VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT : 0,
	};
	VkMemoryAllocateInfo info = { VK_TYPE(MEMORY_ALLOCATE_INFO), .pNext = &flags };
	VkBufferDeviceAddressInfo address = { VK_TYPE(BUFFER_DEVICE_ADDRESS_INFO) };
	VkMemoryRequirements needs;
	VkMemoryType *type;
	VkResult result;
	int index;

	*memory = (struct gpu_memory){ .gpu = gpu, .size = wish->size };
	result = vkCreateBuffer(gpu->device, &buffer, NULL, &memory->buffer);
	if (result)
		return result;
	vkGetBufferMemoryRequirements(gpu->device, memory->buffer, &needs);
	index = find_type(gpu, wish->types & needs.memoryTypeBits, wish->needed | wish->liked);
	if (index < 0)
		index = find_type(gpu, wish->types & needs.memoryTypeBits, wish->needed);
	if (index < 0 || (wish->import && needs.size > wish->size))
		return VK_ERROR_INVALID_EXTERNAL_HANDLE;
	type = &gpu->memories.memoryTypes[index];
	if (needs.size > gpu->memories.memoryHeaps[type->heapIndex].size)
		return VK_ERROR_OUT_OF_DEVICE_MEMORY;

	info.allocationSize = MAX(needs.size, wish->size);
	info.memoryTypeIndex = index;
	result = vkAllocateMemory(gpu->device, &info, NULL, &memory->memory);
	if (result) {
		memory->memory = VK_NULL_HANDLE;
		return result;
	}
	memory->local = !gpu->discrete || wish->liked == LOCAL;
	result = vkBindBufferMemory(gpu->device, memory->buffer, memory->memory, 0);
	address.buffer = memory->buffer;
	if (!result && gpu->get_address)
		memory->address = gpu->get_address(gpu->device, &address);
	if (result || wish->import || (type->propertyFlags & MAPPED) != MAPPED ||
	    (gpu->discrete && !wish->needed))
		return result;
	return vkMapMemory(gpu->device, memory->memory, 0, VK_WHOLE_SIZE, 0, &memory->data);
}

void memory_free(struct gpu_memory *memory)
{
	if (!memory->gpu)
		return;
	vkDestroyBuffer(memory->gpu->device, memory->buffer, NULL);
	vkFreeMemory(memory->gpu->device, memory->memory, NULL);
	*memory = (struct gpu_memory){ 0 };
}

enum nna_status memory_alloc(struct gpu *gpu, size_t size, enum nna_memory kind,
			     struct gpu_memory *memory)
{
	struct wish wish = {
		.size = roundup(CLAMP(size, 1, (size_t)PTRDIFF_MAX), CHUNK_BYTES),
		.types = UINT32_MAX,
		.needed = kind == NNA_MEMORY_SHARED ? MAPPED : 0,
		.liked = kind == NNA_MEMORY_SHARED ? CACHED : LOCAL,
	};
	VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;

	*memory = (struct gpu_memory){ 0 };
	if (wish.size <= gpu->max_allocation)
		result = make(gpu, &wish, memory);
	if (result)
		memory_free(memory);
	return gpu_check(result, "allocate a buffer");
}

static enum nna_status refuse_import(struct gpu_memory *memory)
{
	memory_free(memory);
	return nna_fail(NNA_UNSUPPORTED, "the driver cannot use this memory in place");
}

static bool can_import(const struct gpu *gpu, VkExternalMemoryHandleTypeFlagBits handle)
{
	VkPhysicalDeviceExternalBufferInfo info = {
		VK_TYPE(PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO),
		.usage = usage(gpu),
		.handleType = handle,
	};
	VkExternalBufferProperties properties = { VK_TYPE(EXTERNAL_BUFFER_PROPERTIES) };
	VkFlags features;

	vkGetPhysicalDeviceExternalBufferProperties(gpu->physical, &info, &properties);
	features = properties.externalMemoryProperties.externalMemoryFeatures;
	return (features & VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT) &&
	       !(features & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT);
}

enum nna_status memory_import_dmabuf(struct gpu *gpu, int fd, size_t size,
				     struct gpu_memory *memory)
{
	VkMemoryFdPropertiesKHR properties = { VK_TYPE(MEMORY_FD_PROPERTIES_KHR) };
	VkImportMemoryFdInfoKHR import = {
		VK_TYPE(IMPORT_MEMORY_FD_INFO_KHR),
		.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT,
	};
	struct wish wish = { .size = size, .handle = import.handleType, .import = &import };
	struct statfs kind;

	*memory = (struct gpu_memory){ 0 };
	if (!gpu->dmabuf_properties || fstatfs(fd, &kind) || kind.f_type != DMA_BUF_MAGIC ||
	    !can_import(gpu, import.handleType) ||
	    gpu->dmabuf_properties(gpu->device, import.handleType, fd, &properties))
		return refuse_import(memory);
	wish.types = properties.memoryTypeBits;
	import.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (import.fd < 0)
		return refuse_import(memory);
	if (!make(gpu, &wish, memory))
		return NNA_OK;
	/* The descriptor is the driver's from the moment that there is memory. */
	if (!memory->memory)
		close(import.fd);
	return refuse_import(memory);
}

enum nna_status memory_import_host(struct gpu *gpu, void *data, size_t size,
				   struct gpu_memory *memory, size_t *offset)
{
	VkMemoryHostPointerPropertiesEXT properties = { VK_TYPE(
		MEMORY_HOST_POINTER_PROPERTIES_EXT) };
	VkImportMemoryHostPointerInfoEXT import = {
		VK_TYPE(IMPORT_MEMORY_HOST_POINTER_INFO_EXT),
		.handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
	};
	struct wish wish = { .needed = MAPPED, .handle = import.handleType, .import = &import };

	*memory = (struct gpu_memory){ 0 };
	if (!gpu->host_properties || !data)
		return refuse_import(memory);
	*offset = (uintptr_t)data % gpu->host_align;
	import.pHostPointer = (char *)data - *offset;
	wish.size = roundup(*offset + size, gpu->host_align);
	if (gpu->host_properties(gpu->device, import.handleType, import.pHostPointer, &properties))
		return refuse_import(memory);
	wish.types = properties.memoryTypeBits;
	return make(gpu, &wish, memory) ? refuse_import(memory) : NNA_OK;
}

static enum nna_status copy(struct gpu *gpu, VkBuffer from, VkBuffer to, VkBufferCopy region)
{
	struct commands *commands = &gpu->transfer;
	enum nna_status status = commands_begin(gpu, commands);

	if (status)
		return status;
	vkCmdCopyBuffer(commands->buffer, from, to, 1, &region);
	commands_barrier(commands, STAGE_COPY, STAGE_COPY | STAGE_SHADER | STAGE_HOST);
	return commands_run(gpu, commands);
}

enum nna_status memory_transfer(struct gpu_memory *memory, enum nna_access access, size_t offset,
				void *data, size_t bytes)
{
	struct gpu *gpu = memory->gpu;
	struct gpu_memory *staging = &gpu->staging;
	enum nna_status status = NNA_OK;

	if (memory->data) {
		char *mapped = (char *)memory->data + offset;

		memcpy(access == NNA_READ ? data : mapped, access == NNA_READ ? mapped : data,
		       bytes);
		return NNA_OK;
	}
	pthread_mutex_lock(&gpu->transfer_lock);
	for (size_t done = 0; !status && done < bytes; done += staging->size) {
		size_t size = MIN(bytes - done, staging->size);

		if (access == NNA_READ) {
			status = copy(gpu, memory->buffer, staging->buffer,
				      (VkBufferCopy){ offset + done, 0, size });
			memcpy((char *)data + done, staging->data, size);
		} else {
			memcpy(staging->data, (char *)data + done, size);
			status = copy(gpu, staging->buffer, memory->buffer,
				      (VkBufferCopy){ 0, offset + done, size });
		}
	}
	pthread_mutex_unlock(&gpu->transfer_lock);
	return status;
}

static void buffer_release(void *memory)
{
	memory_free(memory);
	free(memory);
}

static enum nna_status buffer_transfer(void *memory, enum nna_access access, size_t offset,
				       void *data, size_t bytes)
{
	return memory_transfer(memory, access, offset, data, bytes);
}

static const struct nna_buffer_ops buffer_ops = {
	.release = buffer_release,
	.transfer = buffer_transfer,
};

enum nna_status buffer_alloc(void *gpu, size_t size, enum nna_memory kind,
			     struct nna_buffer **buffer)
{
	struct gpu_memory *memory = new_array(struct gpu_memory, 1);
	enum nna_status status = memory ? memory_alloc(gpu, size, kind, memory) : nna_no_memory();

	if (status) {
		free(memory);
		return status;
	}
	if (kind == NNA_MEMORY_SHARED && memory->data)
		memset(memory->data, 0, size);
	return nna_buffer_create(&buffer_ops, memory, size, memory->data, -1, buffer);
}

struct gpu_memory *buffer_memory(const struct gpu *gpu, const struct nna_buffer *buffer)
{
	struct gpu_memory *memory = nna_buffer_priv(buffer, &buffer_ops);

	return memory && memory->gpu == gpu ? memory : NULL;
}
