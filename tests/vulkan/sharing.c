// SPDX-License-Identifier: MIT
/*
 * The Vulkan backend with other people's memory and fences, and with a device that fails. With the
 * argument "module" it runs in a guest, on the module's buffers and sync files.
 */
#include <dlfcn.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#include "tests/unit/rig.h"

#define vulkan_test(test) cmocka_unit_test_setup_teardown(test, set_up, rig_tear_down)
#define EXPORTED __attribute__((visibility("default")))

static VkResult submit_result;
static int allocations_left = -1, dmabuf_imports;

static void *real(const char *name)
{
	return dlsym(dlopen("libvulkan.so.1", RTLD_NOW), name);
}

EXPORTED VkResult vkQueueSubmit(VkQueue queue, uint32_t submitCount, const VkSubmitInfo *pSubmits,
				VkFence fence)
{
	PFN_vkQueueSubmit submit = real("vkQueueSubmit");

	return submit_result ?: submit(queue, submitCount, pSubmits, fence);
}

EXPORTED VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *pAllocateInfo,
				   const VkAllocationCallbacks *pAllocator, VkDeviceMemory *pMemory)
{
	PFN_vkAllocateMemory allocate = real("vkAllocateMemory");
	VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;

	if (allocations_left--)
		result = allocate(device, pAllocateInfo, pAllocator, pMemory);
	for (const VkBaseInStructure *part = pAllocateInfo->pNext; part; part = part->pNext)
		dmabuf_imports += !result &&
				  part->sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR;
	return result;
}

static int set_up(void **state)
{
	struct rig *rig;

	*state = "cpu";
	if (rig_set_up(state))
		return -1;
	rig = *state;
	nna_runtime_release(rig->runtime);
	must(nna_runtime_create(NULL, &rig->runtime));
	rig->options.backends = "vulkan";
	rig_recompile(rig);
	return 0;
}

static bool device_has(const struct rig *rig, const char *ability)
{
	const struct nna_backend_info *info;

	for (uint32_t i = 0; (info = nna_runtime_backend(rig->runtime, i)); i++)
		if (!strcmp(info->id, "vulkan"))
			return strstr(info->detail, ability);
	return false;
}

/* Takes over the reference to @buffer. */
static struct nna_tensor *tensor_in(struct nna_buffer *buffer, size_t offset)
{
	struct nna_tensor *tensor;

	must(nna_tensor_create(&rig_desc, buffer, offset, NULL, &tensor));
	nna_buffer_release(buffer);
	return tensor;
}

static struct nna_tensor *tensor_of(const struct rig *rig, const char *backend,
				    enum nna_memory kind)
{
	struct nna_buffer *buffer;

	must(nna_runtime_alloc(rig->runtime, backend, RIG_BYTES, kind, &buffer));
	return tensor_in(buffer, 0);
}

/* Runs twice with @x and @y bound, releases them, and returns the bytes that a run copied. */
static size_t run_between(const struct rig *rig, struct nna_tensor *x, struct nna_tensor *y)
{
	size_t copied;

	must(nna_context_set_input(rig->context, 0, x));
	must(nna_context_set_output(rig->context, 0, y));
	for (unsigned int seed = 1; seed <= 2; seed++) {
		rig_write(x, seed);
		must(nna_context_run(rig->context));
		rig_check(y, seed, 1);
	}
	copied = nna_context_copied_bytes(rig->context);
	must(nna_context_set_input(rig->context, 0, NULL));
	must(nna_context_set_output(rig->context, 0, NULL));
	nna_tensor_release(x);
	nna_tensor_release(y);
	return copied;
}

static void device_tensors_are_used_in_place(void **state)
{
	assert_int_equal(run_between(*state, tensor_of(*state, "vulkan", NNA_MEMORY_DEVICE),
				     tensor_of(*state, "vulkan", NNA_MEMORY_DEVICE)),
			 0);
}

static void host_memory_is_imported_or_else_the_copy_is_reported(void **state)
{
	size_t size = 4 * RIG_BYTES, imported = device_has(*state, "host import") ? RIG_BYTES : 0;
	char *memory = aligned_alloc(4096, size);
	struct nna_buffer *buffer;

	for (size_t skew = 0; skew <= 4; skew += 4) {
		size_t start = 2 * RIG_BYTES + skew;

		memset(memory, 0x5a, size);
		must(nna_buffer_wrap(memory, size, &buffer));
		nna_buffer_retain(buffer);
		assert_int_equal(run_between(*state, tensor_in(buffer, 0),
					     tensor_in(buffer, start)),
				 2 * RIG_BYTES - imported * (skew ? 1 : 2));
		assert_int_equal(memory[start - 1], 0x5a);
		assert_int_equal(memory[start + RIG_BYTES], 0x5a);
	}
	free(memory);
}

static void wait_and_check(struct nna_context *context, int done, unsigned int seed, int passes)
{
	assert_int_equal(poll(&(struct pollfd){ .fd = done, .events = POLLIN }, 1, -1), 1);
	rig_check(nna_context_output(context, 0), seed, passes);
	must(nna_context_wait(context));
	close(done);
}

static void a_submitted_run_waits_for_any_fence(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	int start = eventfd(0, 0), done;

	for (unsigned int seed = 1; seed <= 2; seed++) {
		rig_write(nna_context_input(context, 0), seed);
		must(nna_context_submit(context, NULL, 0, &done));
		wait_and_check(context, done, seed, 1);
	}
	must(nna_context_submit(context, &start, 1, &done));
	rig_write(nna_context_input(context, 0), 3);
	eventfd_write(start, 1);
	wait_and_check(context, done, 3, 1);
	close(start);
}

static void a_lost_device_fails_the_run(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;

	submit_result = VK_ERROR_DEVICE_LOST;
	must_fail(nna_context_run(context), NNA_DEVICE_FAULT, "the GPU was lost");
	submit_result = VK_SUCCESS;
}

static void each_allocation_may_fail(void **state)
{
	const struct rig *rig = *state;
	enum nna_status status = NNA_NO_MEMORY;
	struct nna_buffer *buffer;
	int failing;

	for (failing = 0; status; failing++) {
		struct nna_context *context = NULL;
		struct nna_model *model = NULL;

		allocations_left = failing;
		status = nna_compile(rig->runtime, rig->graph, &rig->options, &model);
		status = status ?: nna_context_create(model, &context);
		if (status)
			must_fail(status, NNA_NO_MEMORY, "out of GPU memory");
		nna_context_destroy(context);
		nna_model_release(model);
	}
	allocations_left = -1;
	assert_true(failing > 2);
	must_fail(nna_runtime_alloc(rig->runtime, "vulkan", SIZE_MAX / 2, NNA_MEMORY_DEVICE,
				    &buffer),
		  NNA_NO_MEMORY, "out of GPU memory");
}

/* As dma-bufs if the driver can, and else through their mappings. */
static void module_buffers_are_used_in_place(void **state)
{
	dmabuf_imports = 0;
	assert_int_equal(run_between(*state, tensor_of(*state, "virt", NNA_MEMORY_SHARED),
				     tensor_of(*state, "virt", NNA_MEMORY_SHARED)),
			 0);
	assert_int_equal(dmabuf_imports, device_has(*state, "dma-buf import") ? 2 : 0);
}

static bool is_sync_file(int fd)
{
	return !ioctl(fd, SYNC_IOC_FILE_INFO, &(struct sync_file_info){ 0 });
}

static void a_job_of_the_module_feeds_the_gpu_through_a_sync_file(void **state)
{
	const struct rig *rig = *state;
	struct nna_compile_options options = rig->options;
	struct nna_context *first;
	struct nna_model *model;
	int middle, done;

	options.backends = "virt";
	must(nna_compile(rig->runtime, rig->graph, &options, &model));
	must(nna_context_create(model, &first));
	must(nna_context_set_input(rig->context, 0, nna_context_output(first, 0)));
	assert_int_equal(nna_context_copied_bytes(rig->context), 0);
	for (unsigned int seed = 1; seed <= 2; seed++) {
		rig_write(nna_context_input(first, 0), seed);
		must(nna_context_submit(first, NULL, 0, &middle));
		assert_true(is_sync_file(middle));
		must(nna_context_submit(rig->context, &middle, 1, &done));
		assert_true(is_sync_file(done) || !device_has(rig, "dma-buf import"));
		wait_and_check(rig->context, done, seed, 2);
		wait_and_check(first, middle, seed, 1);
	}
	nna_context_destroy(first);
	nna_model_release(model);
}

/* One test, because under emulation each compilation of a shader takes seconds. */
static void the_module_shares_buffers_and_fences(void **state)
{
	module_buffers_are_used_in_place(state);
	a_job_of_the_module_feeds_the_gpu_through_a_sync_file(state);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest anywhere[] = {
		vulkan_test(device_tensors_are_used_in_place),
		vulkan_test(host_memory_is_imported_or_else_the_copy_is_reported),
		vulkan_test(a_submitted_run_waits_for_any_fence),
		vulkan_test(a_lost_device_fails_the_run),
		vulkan_test(each_allocation_may_fail),
	};
	const struct CMUnitTest with_the_module[] = {
		vulkan_test(the_module_shares_buffers_and_fences),
	};

	if (argc > 1 && !strcmp(argv[1], "module"))
		return cmocka_run_group_tests(with_the_module, NULL, NULL);
	return cmocka_run_group_tests(anywhere, NULL, NULL);
}
