// SPDX-License-Identifier: MIT
/* Binding handles: replaced between runs, strided, imported, and cut from larger tensors. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define PIXEL_BYTES (RIG_DEPTH * sizeof(float))
#define FILLER 0xa5

static struct nna_tensor *new_tensor(const struct nna_tensor_desc *desc)
{
	struct nna_tensor *tensor;

	must(nna_tensor_create(desc, NULL, 0, NULL, &tensor));
	return tensor;
}

static void run_with(struct nna_context *context, struct nna_tensor *x, struct nna_tensor *y)
{
	must(nna_context_set_input(context, 0, x));
	must(nna_context_set_output(context, 0, y));
	must(nna_context_run(context));
}

static void handles_are_replaced_between_runs(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	struct nna_tensor *own = nna_context_output(context, 0);
	struct nna_tensor *a = new_tensor(&rig_desc), *b = new_tensor(&rig_desc);

	rig_write(nna_context_input(context, 0), 1);
	rig_write(a, 2);
	run_with(context, a, b);
	assert_int_equal(nna_context_copied_bytes(context), 0);
	rig_check(a, 2, 0);
	run_with(context, b, a);
	run_with(context, NULL, NULL);

	assert_ptr_equal(nna_context_output(context, 0), own);
	rig_check(own, 1, 1);
	rig_check(b, 2, 1);
	rig_check(a, 2, 2);
	nna_tensor_release(a);
	nna_tensor_release(b);
}

static void a_context_keeps_its_handles_alive(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	struct nna_tensor *x = new_tensor(&rig_desc);

	rig_write(x, 3);
	must(nna_context_set_input(context, 0, x));
	nna_tensor_release(x);
	must(nna_context_run(context));
	rig_check(nna_context_output(context, 0), 3, 1);
}

static int shared_memory(size_t size)
{
	int fd = memfd_create("tensor", MFD_CLOEXEC);

	assert_int_equal(ftruncate(fd, (off_t)size), 0);
	return fd;
}

/* A tensor that ends on the last byte of imported memory, with gaps after pixels and rows. */
static struct nna_tensor *import_padded(size_t offset, size_t pixel_gap, size_t row_gap)
{
	size_t pixel = PIXEL_BYTES + pixel_gap, row = RIG_SIDE * pixel + row_gap;
	size_t strides[] = { RIG_SIDE * row, row, pixel, sizeof(float) };
	size_t size = offset + RIG_SIDE * row - row_gap - pixel_gap;
	int fd = shared_memory(size);
	struct nna_buffer *buffer;
	struct nna_tensor *tensor;

	must(nna_buffer_import(fd, &buffer));
	close(fd);
	memset(nna_buffer_data(buffer), FILLER, size);
	must_fail(nna_tensor_create(&rig_desc, buffer, offset + sizeof(float), strides, &tensor),
		  NNA_INVALID, "buffer");
	must(nna_tensor_create(&rig_desc, buffer, offset, strides, &tensor));
	nna_buffer_release(buffer);
	return tensor;
}

/* Read by address, not through the library, and leave filler in place of each element. */
static void check_and_erase(const struct nna_tensor *tensor, unsigned int seed)
{
	const struct nna_view *view = nna_tensor_view(tensor);
	float x[RIG_ELEMENTS], y[RIG_ELEMENTS], actual[RIG_ELEMENTS];

	rig_input(seed, x);
	rig_output(x, y);
	for (size_t pixel = 0; pixel < RIG_SIDE * RIG_SIDE; pixel++) {
		float *at = (float *)((char *)view->data + pixel / RIG_SIDE * view->strides[1] +
				      pixel % RIG_SIDE * view->strides[2]);

		memcpy(&actual[pixel * RIG_DEPTH], at, PIXEL_BYTES);
		memset(at, FILLER, PIXEL_BYTES);
	}
	rig_compare(actual, y, 1);
}

static void check_only_filler(struct nna_buffer *buffer)
{
	for (size_t i = 0; i < nna_buffer_size(buffer); i++)
		assert_int_equal(((uint8_t *)nna_buffer_data(buffer))[i], FILLER);
}

static void offsets_and_strides_change_no_result(void **state)
{
	static const size_t layouts[][3] = {
		{ 4, 0, 0 }, { 0, 0, 64 }, { 100, 0, 12 }, { 8, 4, 20 }
	};
	struct nna_context *context = ((struct rig *)*state)->context;

	for (unsigned int i = 0; i < sizeof(layouts) / sizeof(*layouts); i++) {
		struct nna_tensor *x = import_padded(layouts[i][0], layouts[i][1], layouts[i][2]);
		struct nna_tensor *y = import_padded(layouts[i][0], layouts[i][1], layouts[i][2]);

		rig_write(x, i);
		run_with(context, x, y);
		assert_in_range(nna_context_copied_bytes(context), 0, i ? 2 * RIG_BYTES : 0);
		check_and_erase(y, i);
		check_only_filler(nna_tensor_view(y)->buffer);
		nna_tensor_release(x);
		nna_tensor_release(y);
	}
}

/* The input and the output interleave in one parent: the two halves of its channels. */
static void sub_tensors_are_views(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	struct nna_tensor_desc desc = {
		NNA_F32, 4, { 2, RIG_SIDE + 3, RIG_SIDE + 1, 2 * RIG_DEPTH }, { 0 }
	};
	struct nna_tensor *parent = new_tensor(&desc), *x, *y;
	struct nna_buffer *buffer = nna_tensor_view(parent)->buffer;
	size_t pixel = (RIG_SIDE + 3 + 2) * (RIG_SIDE + 1) + 1;

	must_fail(nna_tensor_slice(parent, (int32_t[]){ 1, 4, 0, 0 }, rig_desc.shape, &x),
		  NNA_INVALID, "dimension 1");
	must(nna_tensor_slice(parent, (int32_t[]){ 1, 2, 1, 0 }, rig_desc.shape, &x));
	must(nna_tensor_slice(parent, (int32_t[]){ 1, 2, 1, RIG_DEPTH }, rig_desc.shape, &y));
	assert_ptr_equal(nna_tensor_view(y)->data,
			 (char *)nna_buffer_data(buffer) + (2 * pixel + 1) * PIXEL_BYTES);
	nna_tensor_release(parent);

	rig_write(x, 5);
	run_with(context, x, y);
	check_and_erase(y, 5);
	rig_check(x, 5, 0);
	nna_tensor_release(x);
	nna_tensor_release(y);
}

static void wrong_handles_are_refused(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	struct nna_tensor_desc narrow = rig_desc, integer = rig_desc;
	struct nna_tensor *x = new_tensor(&rig_desc), *wrong_shape, *wrong_type;

	narrow.shape[2]--;
	integer.type = NNA_I32;
	wrong_shape = new_tensor(&narrow);
	wrong_type = new_tensor(&integer);
	must(nna_context_set_input(context, 0, x));
	must_fail(nna_context_set_input(context, 0, wrong_shape), NNA_INVALID, "1x20x19x16");
	must_fail(nna_context_set_output(context, 0, wrong_type), NNA_INVALID, "int32");
	must_fail(nna_context_set_input(context, 1, x), NNA_INVALID, "no input 1");
	must_fail(nna_context_set_output(context, 0, x) ?: nna_context_run(context), NNA_INVALID,
		  "overlaps");

	rig_write(x, 6);
	run_with(context, x, NULL);
	rig_check(nna_context_output(context, 0), 6, 1);
	nna_tensor_release(x);
	nna_tensor_release(wrong_shape);
	nna_tensor_release(wrong_type);
}

static void read_only_memory_serves_as_input_only(void **state)
{
	struct nna_context *context = ((struct rig *)*state)->context;
	int fd = shared_memory(RIG_BYTES), read_only;
	struct nna_buffer *buffer;
	struct nna_tensor *tensor;
	float x[RIG_ELEMENTS];
	char path[32];

	rig_input(7, x);
	assert_int_equal(write(fd, x, sizeof(x)), sizeof(x));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	read_only = open(path, O_RDONLY | O_CLOEXEC);
	must(nna_buffer_import(read_only, &buffer));
	must(nna_tensor_create(&rig_desc, buffer, 0, NULL, &tensor));

	must_fail(nna_context_set_output(context, 0, tensor), NNA_INVALID, "read-only");
	must_fail(nna_tensor_write(tensor, x, sizeof(x)), NNA_INVALID, "read-only");
	run_with(context, tensor, NULL);
	rig_check(nna_context_output(context, 0), 7, 1);
	nna_tensor_release(tensor);
	nna_buffer_release(buffer);
	close(read_only);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(handles_are_replaced_between_runs),
		rig_test(a_context_keeps_its_handles_alive),
		rig_test(offsets_and_strides_change_no_result),
		rig_test(sub_tensors_are_views),
		rig_test(wrong_handles_are_refused),
		rig_test(read_only_memory_serves_as_input_only),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
