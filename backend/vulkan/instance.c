// SPDX-License-Identifier: MIT
/* One context's command buffer: recorded once for the memory that is bound, then only submitted. */
#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <nnaccel/context.h>

#include "workload.h"

/* Waking from a wait takes tens of microseconds, so a run as short as this is polled for. */
#define POLL_NS 2000000

/**
 * struct port - the memory of an input or output
 * @memory: @imported, or that of a buffer of our own
 * @mapped: a buffer that the GPU reaches through the CPU's mapping, and so needs its brackets
 * @dmabuf: the descriptor that @imported was made from, or -1
 */
struct port {
	const struct gpu_memory *memory;
	struct gpu_memory imported;
	size_t offset;
	struct nna_buffer *mapped;
	int dmabuf;
};

struct instance {
	struct gpu *gpu;
	const struct workload *workload;
	const struct plan *plan;
	const struct gpu_memory *scratch;
	size_t scratch_offset;
	struct port *ports;

	struct commands commands;
	VkDescriptorPool pool;
	VkDescriptorSet *sets;
	VkQueryPool queries;
	uint64_t *stamps;
	bool recorded, timed;
	uint64_t last_run_ns;

	VkSemaphore waits[NNA_MAX_FENCES], signal;
	int fences[NNA_MAX_FENCES];
	uint32_t fence_count;
};

static VkResult create_sets(struct instance *instance)
{
	uint32_t count = instance->plan->step_count;
	const VkDescriptorPoolSize sizes[] = {
		{ VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * BIND_SIZES },
		{ VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, count },
	};
	VkDescriptorPoolCreateInfo pool = {
		VK_TYPE(DESCRIPTOR_POOL_CREATE_INFO),
		.maxSets = count,
		.poolSizeCount = ARRAY_SIZE(sizes),
		.pPoolSizes = sizes,
	};
	VkDescriptorSetAllocateInfo set = {
		VK_TYPE(DESCRIPTOR_SET_ALLOCATE_INFO),
		.descriptorSetCount = 1,
		.pSetLayouts = &instance->gpu->set_layout,
	};
	VkResult result =
		vkCreateDescriptorPool(instance->gpu->device, &pool, NULL, &instance->pool);

	set.descriptorPool = instance->pool;
	for (uint32_t i = 0; !result && i < count; i++)
		result = vkAllocateDescriptorSets(instance->gpu->device, &set, &instance->sets[i]);
	return result;
}

enum nna_status instance_create(void *priv, const struct nna_view *scratch, void **made)
{
	struct instance *instance = new_array(struct instance, 1);
	const struct workload *workload = priv;
	const struct plan *plan = &workload->plan;
	VkQueryPoolCreateInfo queries = {
		VK_TYPE(QUERY_POOL_CREATE_INFO),
		.queryType = VK_QUERY_TYPE_TIMESTAMP,
		.queryCount = plan->step_count + 1,
	};
	enum nna_status status;

	if (!instance)
		return nna_no_memory();
	instance->gpu = plan->gpu;
	instance->workload = workload;
	instance->plan = plan;
	instance->scratch = buffer_memory(plan->gpu, scratch->buffer);
	instance->scratch_offset = scratch->offset;
	instance->ports = new_array(struct port, port_count(plan->net));
	instance->sets = new_array(VkDescriptorSet, plan->step_count);
	instance->stamps = new_array(uint64_t, plan->step_count + 1);
	status = instance->ports && instance->sets && instance->stamps ? NNA_OK : nna_no_memory();
	status = status ?: commands_create(plan->gpu, &instance->commands);
	status = status ?:
			  gpu_check(create_sets(instance) ?:
					    vkCreateQueryPool(plan->gpu->device, &queries, NULL,
							      &instance->queries),
				   "make a context");
	if (status)
		instance_destroy(instance);
	else
		*made = instance;
	return status;
}

void instance_destroy(void *priv)
{
	struct instance *instance = priv;
	VkDevice device = instance->gpu->device;

	commands_destroy(instance->gpu, &instance->commands);
	for (int i = 0; i < NNA_MAX_FENCES; i++)
		vkDestroySemaphore(device, instance->waits[i], NULL);
	vkDestroySemaphore(device, instance->signal, NULL);
	vkDestroyQueryPool(device, instance->queries, NULL);
	vkDestroyDescriptorPool(device, instance->pool, NULL);
	for (uint32_t i = 0; instance->ports && i < port_count(instance->plan->net); i++)
		memory_free(&instance->ports[i].imported);
	free(instance->stamps);
	free(instance->sets);
	free(instance->ports);
	free(instance);
}

static size_t port_bytes(const struct instance *instance, uint32_t port)
{
	return plan_bytes(instance->plan, port_value(instance->plan->net, port));
}

static bool is_output(const struct instance *instance, uint32_t port)
{
	return port >= instance->plan->net->input_count;
}

static enum nna_status import(struct gpu *gpu, const struct nna_view *view, size_t bytes,
			      struct port *port)
{
	int fd = nna_buffer_fd(view->buffer);

	if (fd >= 0 &&
	    !memory_import_dmabuf(gpu, fd, nna_buffer_size(view->buffer), &port->imported)) {
		port->dmabuf = fd;
		return NNA_OK;
	}
	port->mapped = view->buffer;
	return memory_import_host(gpu, view->data, bytes, &port->imported, &port->offset);
}

enum nna_status instance_bind(void *priv, uint32_t index, const struct nna_view *view)
{
	struct instance *instance = priv;
	struct gpu *gpu = instance->gpu;
	size_t align = MAX(gpu->properties.limits.minStorageBufferOffsetAlignment, CHUNK_BYTES);
	struct port *bound = &instance->ports[index];
	struct port port = { buffer_memory(gpu, view->buffer), .offset = view->offset,
			     .dmabuf = -1 };
	size_t bytes = port_bytes(instance, index);
	enum nna_status status = view->packed ? NNA_OK : decline("the tensor has gaps");

	if (!status && !port.memory)
		status = import(gpu, view, bytes, &port);
	if (status)
		return status;
	/* Shaders may read the whole of the word that holds the last byte. */
	if (port.offset % align ||
	    port.offset + roundup(bytes, 4) > (port.memory ?: &port.imported)->size) {
		memory_free(&port.imported);
		return decline("the tensor does not start on a multiple of %zu bytes", align);
	}
	memory_free(&bound->imported);
	*bound = port;
	bound->memory = port.memory ?: &bound->imported;
	instance->recorded = false;
	return NNA_OK;
}

static const struct gpu_memory *locate(const struct instance *instance,
				       const struct operand *operand, VkDescriptorBufferInfo *range)
{
	const struct place *place;
	const struct port *port;

	range->offset = operand->offset;
	range->range = operand->size ?: CHUNK_BYTES;
	if (operand->value == NNA_NONE)
		return &instance->workload->constants;
	place = &instance->plan->places[operand->value];
	port = place->port == NNA_NONE ? NULL : &instance->ports[place->port];
	range->range = roundup(plan_bytes(instance->plan, operand->value), 4);
	if (port && port->memory->local) {
		range->offset = port->offset;
		return port->memory;
	}
	range->offset = instance->scratch_offset + place->offset;
	return instance->scratch;
}

static void record_step(struct instance *instance, uint32_t index)
{
	const struct step *step = &instance->plan->steps[index];
	VkCommandBuffer buffer = instance->commands.buffer;
	VkDescriptorBufferInfo ranges[BIND_COUNT];
	VkWriteDescriptorSet writes[BIND_COUNT];
	VkDeviceAddress addresses[BIND_COUNT];

	for (uint32_t i = 0; i < BIND_COUNT; i++) {
		const struct gpu_memory *memory = locate(instance, &step->operands[i], &ranges[i]);

		ranges[i].buffer = memory->buffer;
		addresses[i] = memory->address + ranges[i].offset;
		writes[i] = (VkWriteDescriptorSet){
			VK_TYPE(WRITE_DESCRIPTOR_SET),
			.dstSet = instance->sets[index],
			.dstBinding = i,
			.descriptorCount = 1,
			.descriptorType = descriptor_type(i),
			.pBufferInfo = &ranges[i],
		};
	}
	vkUpdateDescriptorSets(instance->gpu->device, BIND_COUNT, writes, 0, NULL);
	vkCmdBindPipeline(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, (step->twin ?: step)->pipeline);
	vkCmdBindDescriptorSets(buffer, VK_PIPELINE_BIND_POINT_COMPUTE, instance->gpu->layout, 0, 1,
				&instance->sets[index], 0, NULL);
	if (on_matrices(step->shader))
		vkCmdPushConstants(buffer, instance->gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
				   BIND_SIZES * sizeof(*addresses), addresses);
	vkCmdDispatch(buffer, step->sizes.grid_width,
		      howmany(step->sizes.groups, step->sizes.grid_width), 1);
}

/* Shaders read many times over, so ports that lie across a bus cross it once, in one piece. */
static void record_crossings(struct instance *instance, bool outputs)
{
	const struct plan *plan = instance->plan;
	bool any = false;

	for (uint32_t i = 0; i < port_count(plan->net); i++) {
		const struct port *port = &instance->ports[i];
		uint32_t root = plan->places[port_value(plan->net, i)].root;
		size_t near = instance->scratch_offset + plan->places[root].offset;
		VkBufferCopy in = { port->offset, near, port_bytes(instance, i) };
		VkBufferCopy out = { near, port->offset, in.size };

		if (port->memory->local || is_output(instance, i) != outputs)
			continue;
		if (outputs && !any)
			commands_barrier(&instance->commands, STAGE_SHADER, STAGE_COPY);
		any = true;
		if (outputs)
			vkCmdCopyBuffer(instance->commands.buffer, instance->scratch->buffer,
					port->memory->buffer, 1, &out);
		else
			vkCmdCopyBuffer(instance->commands.buffer, port->memory->buffer,
					instance->scratch->buffer, 1, &in);
	}
	if (any && !outputs)
		commands_barrier(&instance->commands, STAGE_COPY, STAGE_SHADER);
}

/* A dma-buf belongs to other devices between runs. */
static void record_ownership(struct instance *instance, bool acquire)
{
	const struct gpu *gpu = instance->gpu;

	for (uint32_t i = 0; i < port_count(instance->plan->net); i++) {
		VkBufferMemoryBarrier barrier = {
			VK_TYPE(BUFFER_MEMORY_BARRIER),
			.srcAccessMask = acquire ? 0 : VK_ACCESS_MEMORY_WRITE_BIT,
			.dstAccessMask = acquire ? VK_ACCESS_MEMORY_READ_BIT |
							   VK_ACCESS_MEMORY_WRITE_BIT :
						   0,
			.srcQueueFamilyIndex = acquire ? gpu->foreign_family : gpu->family,
			.dstQueueFamilyIndex = acquire ? gpu->family : gpu->foreign_family,
			.buffer = instance->ports[i].imported.buffer,
			.size = VK_WHOLE_SIZE,
		};

		if (instance->ports[i].dmabuf >= 0)
			vkCmdPipelineBarrier(instance->commands.buffer,
					     VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
					     VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 1,
					     &barrier, 0, NULL);
	}
}

/* When @timed, each step runs alone, between two timestamps. */
static enum nna_status record(struct instance *instance, bool timed)
{
	const struct plan *plan = instance->plan;
	struct commands *commands = &instance->commands;
	enum nna_status status;

	if (instance->recorded && instance->timed == timed)
		return NNA_OK;
	instance->recorded = false;
	status = commands_begin(instance->gpu, commands);
	if (status)
		return status;
	if (timed)
		vkCmdResetQueryPool(commands->buffer, instance->queries, 0, plan->step_count + 1);
	record_ownership(instance, true);
	record_crossings(instance, false);
	for (uint32_t i = 0; i <= plan->step_count; i++) {
		if (timed)
			vkCmdWriteTimestamp(commands->buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
					    instance->queries, i);
		if (i == plan->step_count)
			break;
		if (i && (timed || plan->steps[i].level != plan->steps[i - 1].level))
			commands_barrier(commands, STAGE_SHADER, STAGE_SHADER);
		record_step(instance, i);
	}
	record_crossings(instance, true);
	record_ownership(instance, false);
	commands_barrier(commands, STAGE_SHADER | STAGE_COPY,
			 STAGE_SHADER | STAGE_COPY | STAGE_HOST);
	status = gpu_check(vkEndCommandBuffer(commands->buffer), "record commands");
	instance->recorded = !status;
	instance->timed = timed;
	return status;
}

static enum nna_status read_times(struct instance *instance, uint64_t *layer_ns)
{
	const struct gpu *gpu = instance->gpu;
	uint32_t count = instance->plan->step_count;
	uint64_t mask = UINT64_MAX >> (64 - gpu->timestamp_bits), *stamps = instance->stamps;
	VkResult result = vkGetQueryPoolResults(gpu->device, instance->queries, 0, count + 1,
						(count + 1) * sizeof(*stamps), stamps,
						sizeof(*stamps),
						VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);

	for (uint32_t i = 0; !result && i < count; i++)
		layer_ns[instance->plan->steps[i].layer] +=
			(double)((stamps[i + 1] - stamps[i]) & mask) *
			gpu->properties.limits.timestampPeriod;
	return gpu_check(result, "read the timestamps");
}

/* Whether the fences that other drivers keep in the port's dma-buf, if any, let a run start. */
static bool dmabuf_ready(const struct instance *instance, uint32_t port, int timeout)
{
	struct pollfd fd = {
		.fd = instance->ports[port].dmabuf,
		.events = is_output(instance, port) ? POLLOUT : POLLIN,
	};

	return fd.fd < 0 || TEMP_FAILURE_RETRY(poll(&fd, 1, timeout)) == 1;
}

static enum nna_status bracket(const struct instance *instance, uint32_t port, bool begin)
{
	struct nna_buffer *buffer = instance->ports[port].mapped;
	enum nna_access access = is_output(instance, port) ? NNA_READ_WRITE : NNA_READ;

	if (!buffer)
		return NNA_OK;
	return begin ? nna_buffer_begin_cpu(buffer, access) : nna_buffer_end_cpu(buffer, access);
}

static enum nna_status finish(struct instance *instance)
{
	uint64_t start = nna_clock_ns();
	bool brief = !instance->gpu->software && instance->last_run_ns < POLL_NS;
	enum nna_status status =
		commands_wait(instance->gpu, &instance->commands, brief ? POLL_NS : 0);

	instance->last_run_ns = nna_clock_ns() - start;
	return status;
}

enum nna_status instance_run(void *priv, uint64_t *layer_ns)
{
	struct instance *instance = priv;
	bool timed = layer_ns && instance->gpu->timestamp_bits;
	enum nna_status status = record(instance, timed);
	uint32_t begun = 0;

	while (!status && begun < port_count(instance->plan->net)) {
		status = dmabuf_ready(instance, begun, -1) ?
				 bracket(instance, begun, true) :
				 nna_fail(NNA_DEVICE_FAULT, "cannot wait for a dma-buf");
		begun += !status;
	}
	status = status ?: commands_submit(instance->gpu, &instance->commands, (VkSubmitInfo){ 0 });
	status = status ?: finish(instance);
	while (begun) {
		enum nna_status ended = bracket(instance, --begun, false);

		status = status ?: ended;
	}
	return status ?: timed ? read_times(instance, layer_ns) : NNA_OK;
}

/* 1 if the sync file has signalled, 0 if it has not, negative if it failed or is something else. */
static int fence_state(int fd)
{
	struct sync_file_info info = { 0 };

	return ioctl(fd, SYNC_IOC_FILE_INFO, &info) ? -1 : info.status;
}

static VkResult need_semaphore(const struct gpu *gpu, VkSemaphore *semaphore)
{
	VkExportSemaphoreCreateInfo export = {
		VK_TYPE(EXPORT_SEMAPHORE_CREATE_INFO),
		.handleTypes = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
	};
	VkSemaphoreCreateInfo info = { VK_TYPE(SEMAPHORE_CREATE_INFO), .pNext = &export };

	return *semaphore ? VK_SUCCESS : vkCreateSemaphore(gpu->device, &info, NULL, semaphore);
}

/* The driver gets one copy of the fence. Another is kept, to learn whether its work failed. */
static bool take_fence(struct instance *instance, int fence)
{
	uint32_t slot = instance->fence_count;
	VkImportSemaphoreFdInfoKHR import = {
		VK_TYPE(IMPORT_SEMAPHORE_FD_INFO_KHR),
		.flags = VK_SEMAPHORE_IMPORT_TEMPORARY_BIT,
		.handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
	};

	if (slot == NNA_MAX_FENCES || fence_state(fence) < 0 ||
	    need_semaphore(instance->gpu, &instance->waits[slot]))
		return false;
	instance->fences[slot] = fcntl(fence, F_DUPFD_CLOEXEC, 0);
	if (instance->fences[slot] < 0)
		return false;
	instance->fence_count++;
	import.semaphore = instance->waits[slot];
	import.fd = fcntl(fence, F_DUPFD_CLOEXEC, 0);
	if (import.fd < 0)
		return false;
	if (!instance->gpu->import_fence(instance->gpu->device, &import))
		return true;
	close(import.fd);
	return false;
}

static enum nna_status drop_fences(struct instance *instance)
{
	enum nna_status status = NNA_OK;

	while (instance->fence_count) {
		uint32_t i = --instance->fence_count;

		if (fence_state(instance->fences[i]) < 0)
			status = nna_fail(NNA_DEVICE_FAULT, "the work behind fence %u failed", i);
		close(instance->fences[i]);
	}
	return status;
}

/* Linux 6.0 and later can give those fences as a sync file. */
static bool take_implicit_fences(struct instance *instance, uint32_t port)
{
	bool taken = dmabuf_ready(instance, port, 0);
#ifdef DMA_BUF_IOCTL_EXPORT_SYNC_FILE
	struct dma_buf_export_sync_file export = {
		.flags = is_output(instance, port) ? DMA_BUF_SYNC_WRITE : DMA_BUF_SYNC_READ,
	};

	if (!taken &&
	    !ioctl(instance->ports[port].dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &export)) {
		taken = take_fence(instance, export.fd);
		close(export.fd);
	}
#endif
	return taken;
}

static bool can_submit(struct instance *instance, const int *fences, uint32_t fence_count)
{
	if (!instance->gpu->import_fence || need_semaphore(instance->gpu, &instance->signal))
		return false;
	for (uint32_t i = 0; i < fence_count; i++)
		if (!take_fence(instance, fences[i]))
			return false;
	for (uint32_t i = 0; i < port_count(instance->plan->net); i++)
		if (instance->ports[i].mapped || !take_implicit_fences(instance, i))
			return false;
	return true;
}

static enum nna_status export_end(struct instance *instance, int *done)
{
	VkSemaphoreGetFdInfoKHR info = {
		VK_TYPE(SEMAPHORE_GET_FD_INFO_KHR),
		.semaphore = instance->signal,
		.handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
	};
	VkResult result = instance->gpu->export_fence(instance->gpu->device, &info, done);

	/* A driver may say that the run is over by giving no fence at all. */
	if (!result && *done < 0) {
		*done = eventfd(1, EFD_CLOEXEC);
		result = *done < 0 ? VK_ERROR_OUT_OF_HOST_MEMORY : VK_SUCCESS;
	}
	if (result) {
		finish(instance);
		vkDestroySemaphore(instance->gpu->device, instance->signal, NULL);
		instance->signal = VK_NULL_HANDLE;
	}
	return gpu_check(result, "make a sync file");
}

enum nna_status instance_submit(void *priv, const int *fences, uint32_t fence_count, int *done)
{
	struct instance *instance = priv;
	VkPipelineStageFlags stages[NNA_MAX_FENCES];
	VkSubmitInfo info = {
		.pWaitSemaphores = instance->waits,
		.pWaitDstStageMask = stages,
		.signalSemaphoreCount = 1,
		.pSignalSemaphores = &instance->signal,
	};
	enum nna_status status = record(instance, false);

	for (uint32_t i = 0; i < NNA_MAX_FENCES; i++)
		stages[i] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
	if (!status && !can_submit(instance, fences, fence_count))
		status = decline("the driver cannot wait for these fences itself");
	info.waitSemaphoreCount = instance->fence_count;
	status = status ?: commands_submit(instance->gpu, &instance->commands, info);
	status = status ?: export_end(instance, done);
	if (status)
		drop_fences(instance);
	return status;
}

enum nna_status instance_wait(void *instance)
{
	enum nna_status status = finish(instance), before = drop_fences(instance);

	return before ?: status;
}
