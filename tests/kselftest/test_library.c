// SPDX-License-Identifier: MIT
/* libnnaccel on the module: fences, imported buffers and the cost of a run. */
#include <dlfcn.h>
#include <nnaccel/nnaccel.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "fixture.h"

static unsigned int ioctls;
static struct nna_context *context;
static const struct nna_tensor_desc desc = { .type = NNA_I32, .rank = 2, .shape = { 2, 2 } };
static const int32_t input[] = { 1, 2, 3, 4 }, doubled[] = { 2, 4, 6, 8 };

/* Stands in front of the C library's, for libdrm and libnnaccel too. */
__attribute__((visibility("default"))) int ioctl(int fd, unsigned long number, void *argument);

int ioctl(int fd, unsigned long number, void *argument)
{
	int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");

	ioctls++;
	return real(fd, number, argument);
}

/* A context for x + x on virt, with its input written. */
static void create_context(void)
{
	struct nna_compile_options options = { .size = sizeof(options), .backends = "virt" };
	uint32_t x[2], y;
	struct nna_layer_desc add = { .op = NNA_OP_BINARY, .input_count = 2, .inputs = x };
	struct nna_runtime *runtime;
	struct nna_graph *graph;
	struct nna_model *model;

	must(!nna_graph_create(&graph) && !nna_graph_add_input(graph, "x", &desc, &x[0]));
	x[1] = x[0];
	must(!nna_graph_add_layer(graph, &add, &y) && !nna_graph_add_output(graph, "y", y));
	must(!nna_runtime_create(NULL, &runtime) && !nna_compile(runtime, graph, &options, &model));
	must(!nna_context_create(model, &context));
	must(!nna_tensor_write(nna_context_input(context, 0), input, sizeof(input)));
}

static bool output_is_doubled(void)
{
	int32_t output[4];

	must(!nna_tensor_read(nna_context_output(context, 0), output, sizeof(output)));
	return !memcmp(output, doubled, sizeof(output));
}

static void bind_input(int dmabuf, size_t offset, const size_t *strides)
{
	struct nna_buffer *buffer;
	struct nna_tensor *tensor;

	must(!nna_buffer_import(dmabuf, &buffer));
	must(!nna_tensor_create(&desc, buffer, offset, strides, &tensor));
	must(!nna_tensor_write(tensor, input, sizeof(input)));
	must(!nna_context_set_input(context, 0, tensor));
}

TEST_F(node, a_run_is_two_ioctls)
{
	create_context();
	ioctls = 0;
	ASSERT_EQ(NNA_OK, nna_context_run(context));
	EXPECT_EQ(2, ioctls);
	EXPECT_TRUE(output_is_doubled());
}

TEST_F(node, imported_buffers)
{
	int memory = open_engine("");
	int dmabuf = buffer_export(memory, buffer_create(memory, BYTES).handle);

	create_context();
	bind_input(dmabuf, 4092, NULL);
	EXPECT_EQ(0, nna_context_copied_bytes(context));
	ASSERT_EQ(NNA_OK, nna_context_run(context));
	EXPECT_TRUE(output_is_doubled());

	bind_input(dmabuf, 64, (size_t[]){ 32, 4 });
	EXPECT_EQ(sizeof(input), nna_context_copied_bytes(context));
	ASSERT_EQ(NNA_OK, nna_context_run(context));
	EXPECT_TRUE(output_is_doubled());
}

TEST_F(node, asynchronous_run_uses_sync_files)
{
	struct gate gate = gate_create();
	struct pollfd done = { .events = POLLIN };

	create_context();
	ASSERT_EQ(NNA_OK, nna_context_submit(context, &gate.sync_file, 1, &done.fd));
	EXPECT_EQ(0, poll(&done, 1, 0));
	gate_open(&gate);
	EXPECT_EQ(0, sync_file_status(done.fd));
	EXPECT_EQ(NNA_OK, nna_context_wait(context));
	EXPECT_TRUE(output_is_doubled());
}

TEST_F(node, asynchronous_run_takes_other_descriptors)
{
	int ready = eventfd(1, 0), done;

	create_context();
	ASSERT_EQ(NNA_OK, nna_context_submit(context, &ready, 1, &done));
	EXPECT_EQ(NNA_OK, nna_context_wait(context));
	EXPECT_TRUE(output_is_doubled());
}

TEST_F(node, carries_on_after_a_failed_dependency)
{
	int failed = syncobj_export(rig.fd, rig_start(&rig, program_create(rig.fd, "fail"))), done;

	create_context();
	ASSERT_EQ(NNA_OK, nna_context_submit(context, &failed, 1, &done));
	EXPECT_EQ(NNA_DEVICE_FAULT, nna_context_wait(context));
	EXPECT_FALSE(output_is_doubled());
	EXPECT_EQ(NNA_OK, nna_context_run(context));
	EXPECT_TRUE(output_is_doubled());
}

/* The reset makes the device forget the context's program. */
TEST_F(node, carries_on_after_a_reset)
{
	create_context();
	set_parameter("timeout_ms", SHORT_TIMEOUT_MS);
	ASSERT_EQ(-ETIMEDOUT, job_status(rig.fd, rig_start(&rig, program_create(rig.fd, "hang"))));
	EXPECT_EQ(NNA_OK, nna_context_run(context));
	EXPECT_TRUE(output_is_doubled());
}

TEST_HARNESS_MAIN
