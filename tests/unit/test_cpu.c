// SPDX-License-Identifier: MIT
/*
 * Seeded random networks, for what single operators cannot show: chains, views, fusion and
 * threads. NNACCEL_TEST_SEEDS multiplies their number.
 */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base.h"
#include "tests/unit/rig.h"

#define NETWORKS 40
#define LAYERS 9
#define MOST_CHANNELS 160
#define MOST_ELEMENTS 60000
#define MOST_MACS 1500000

struct maker {
	uint64_t random;
	enum nna_type type;
	struct nna_graph *graph;
	uint32_t made[4 * LAYERS], count;
};

static int32_t between(struct maker *m, int32_t low, int32_t high)
{
	m->random = m->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return low + (int32_t)((m->random >> 33) % (uint32_t)(high - low + 1));
}

static bool chance(struct maker *m, int32_t one_in)
{
	return between(m, 1, one_in) == 1;
}

static struct nna_tensor_desc desc_of(const struct maker *m, uint32_t value)
{
	return nna_graph_network(m->graph)->values[value].desc;
}

static uint32_t last(const struct maker *m)
{
	return m->made[m->count - 1];
}

/* An encoding for values of about -3 to 3. It stays valid until the next call. */
static struct nna_tensor_desc encoding(struct maker *m)
{
	static float scale;
	static int32_t zero;

	scale = (float)between(m, 16, 32) / 1000;
	zero = between(m, -40, 40) + (m->type == NNA_U8 ? 128 : 0);
	return (struct nna_tensor_desc){ m->type,
					 .quant = { m->type != NNA_F32, 0, &scale, &zero } };
}

static void fill(struct maker *m, const struct nna_tensor_desc *desc, void *data, float size)
{
	for (size_t i = 0; i < nna_desc_elements(desc); i++) {
		if (desc->type == NNA_F32)
			((float *)data)[i] = (float)between(m, -1000, 1000) * size / 1000;
		else if (desc->type == NNA_I32)
			((int32_t *)data)[i] = between(m, -3000, 3000);
		else
			((uint8_t *)data)[i] = (uint8_t)between(m, 0, 255);
	}
}

static uint32_t constant(struct maker *m, const struct nna_tensor_desc *desc, float size)
{
	void *data = test_malloc(nna_desc_bytes(desc));
	uint32_t value;

	fill(m, desc, data, size);
	must(nna_graph_add_constant(m->graph, "", desc, data, nna_desc_bytes(desc), NNA_COPY,
				    &value));
	test_free(data);
	return value;
}

/* A layer that does not fit its input, or that makes too much work, is left out. */
static void add(struct maker *m, enum nna_op op, struct nna_params params, bool requantizes,
		uint32_t count, const uint32_t *inputs)
{
	const struct nna_network *net = nna_graph_network(m->graph);
	struct nna_tensor_desc out = encoding(m);
	struct nna_layer_desc layer = {
		"", op, params, count, inputs, 1, requantizes ? &out : NULL
	};
	uint32_t value;

	if (op <= NNA_OP_POOL || op == NNA_OP_BINARY)
		layer.params.clamp = (struct nna_clamp){ chance(m, 3), -1, 2 };
	if (nna_graph_add_layer(m->graph, &layer, &value))
		return;
	out = desc_of(m, value);
	if (nna_desc_elements(&out) && nna_desc_elements(&out) <= MOST_ELEMENTS &&
	    out.shape[out.rank - 1] <= MOST_CHANNELS &&
	    nna_layer_macs(net, &net->layers[net->layer_count - 1]) <= MOST_MACS)
		m->made[m->count++] = value;
}

static void random_window(struct maker *m, int spatial, struct nna_window *window, int32_t *size)
{
	static const int32_t sizes[] = { 1, 1, 3, 3, 3, 3, 5, 7, 2 };
	int32_t common = sizes[between(m, 0, ARRAY_SIZE(sizes) - 1)];
	int32_t stride = 1 + chance(m, 4), dilation = chance(m, 6) ? between(m, 2, 4) : 1;
	bool odd = chance(m, 4);

	for (int d = 0; d < spatial; d++) {
		size[d] = odd ? between(m, 1, 4) : common;
		window->stride[d] = odd ? between(m, 1, 3) : stride;
		window->dilation[d] = odd ? between(m, 1, 2) : dilation;
		window->before[d] = odd ? between(m, 0, 4) : size[d] / 2 * dilation;
		window->after[d] = odd ? between(m, 0, 4) : size[d] / 2 * dilation;
	}
}

static void add_conv(struct maker *m, enum nna_op op, bool depthwise, bool pointwise)
{
	struct nna_tensor_desc x = desc_of(m, last(m)), w = { .type = x.type, .rank = x.rank };
	struct nna_tensor_desc bias = { .type = x.quant.count ? NNA_I32 : NNA_F32, .rank = 1 };
	int32_t channels = x.shape[x.rank - 1], zeros[2 * MOST_CHANNELS], groups = 1;
	float scales[2 * MOST_CHANNELS], size;
	struct nna_params params = { 0 };

	if (depthwise)
		groups = channels;
	else if (channels % 2 == 0 && chance(m, 5))
		groups = 2;
	params.conv.groups = groups;
	for (int d = 1; d < x.rank; d++)
		w.shape[d] = 1;
	if (!pointwise)
		random_window(m, x.rank - 2, &params.conv.window, w.shape + 1);
	w.shape[x.rank - 1] = channels / groups;
	w.shape[0] = bias.shape[0] = groups * (depthwise    ? 1 + chance(m, 6) :
					       chance(m, 2) ? 8 * between(m, 1, 10) :
							      between(m, 1, 70));
	size = 2 / sqrtf((float)nna_desc_elements(&w) / (float)w.shape[0]);
	for (int32_t n = 0; n < w.shape[0]; n++) {
		scales[n] = size / (float)between(m, 120, 200);
		zeros[n] = x.type == NNA_I8 ? 0 :
			   chance(m, 20)    ? 255 * between(m, 0, 1) :
					      between(m, 100, 160);
	}
	if (x.quant.count)
		w.quant = (struct nna_quant){ chance(m, 2) ? 1 : w.shape[0], 0, scales, zeros };
	add(m, op, params, true, 2 + !chance(m, 4),
	    (uint32_t[]){ last(m), constant(m, &w, size), constant(m, &bias, 1) });
}

/* An earlier value with the last one's shape, but for @axis. */
static uint32_t sibling(struct maker *m, int axis)
{
	struct nna_tensor_desc x = desc_of(m, last(m));

	for (uint32_t i = m->count - 1; i--;) {
		struct nna_tensor_desc other = desc_of(m, m->made[i]);

		if (axis >= 0)
			other.shape[axis] = x.shape[axis];
		if (nna_desc_same_shape(&x, &other) && !chance(m, 4))
			return m->made[i];
	}
	return last(m);
}

static void add_binary(struct maker *m)
{
	struct nna_params params = { .binary.kind = between(m, NNA_BINARY_ADD, NNA_BINARY_MUL) };
	struct nna_tensor_desc x = desc_of(m, last(m));
	uint32_t inputs[2] = { last(m), last(m) };

	for (int d = 0; d < x.rank; d++)
		x.shape[d] = chance(m, 2) ? x.shape[d] : 1;
	if (chance(m, 2))
		params.binary.kind = NNA_BINARY_ADD;
	inputs[between(m, 0, 1)] = chance(m, 3) ? constant(m, &x, 1) : sibling(m, -1);
	add(m, NNA_OP_BINARY, params, true, 2, inputs);
}

static void add_movement(struct maker *m)
{
	struct nna_tensor_desc x = desc_of(m, last(m));
	int axis = chance(m, 2) ? x.rank - 1 : between(m, 0, x.rank - 1), kind = between(m, 0, 3);
	struct nna_params params = { 0 };
	struct nna_copy_params *view = &params.copy;

	if (kind == 0) {
		params.concat.axis = axis;
		add(m, NNA_OP_CONCAT, params, false, 2, (uint32_t[]){ sibling(m, axis), last(m) });
		return;
	}
	if (kind == 1) {
		params.pad.kind = chance(m, 2) ? NNA_PAD_CONSTANT : between(m, 0, NNA_PAD_WRAP);
		params.pad.before[axis] = between(m, 0, 3);
		params.pad.after[between(m, 1, x.rank - 1)] = between(m, 0, 8);
		add(m, NNA_OP_PAD, params, false, 1, (uint32_t[]){ last(m) });
		return;
	}
	view->rank = x.rank;
	for (int d = x.rank - 1, unit = 1; d >= 0; unit *= x.shape[d--]) {
		int to = kind == 3 && d == axis ? 1 : kind == 3 && d == 1 ? axis : d;

		view->shape[to] = x.shape[d];
		view->stride[to] = unit;
	}
	if (kind == 2) {
		view->shape[axis] = between(m, (x.shape[axis] + 1) / 2, x.shape[axis]);
		view->offset =
			between(m, 0, x.shape[axis] - view->shape[axis]) * view->stride[axis];
	}
	add(m, NNA_OP_COPY, params, false, 1, (uint32_t[]){ last(m) });
}

static void add_random_layer(struct maker *m)
{
	struct nna_tensor_desc x = desc_of(m, last(m));
	struct nna_params params = { 0 };
	int kind = between(m, 0, 15);

	if (kind <= 6) {
		add_conv(m, kind ? NNA_OP_CONV : NNA_OP_TRANSPOSED_CONV, kind == 1 || kind == 2,
			 kind >= 5);
	} else if (kind <= 9) {
		add_binary(m);
	} else if (kind <= 12) {
		add_movement(m);
	} else if (kind == 13) {
		params.pool.kind = between(m, NNA_POOL_MAX, NNA_POOL_AVERAGE);
		params.pool.count_padding = chance(m, 2);
		random_window(m, x.rank - 2, &params.pool.window, params.pool.size);
		/* A window of padding alone would give an infinity. */
		for (int d = 0; d < x.rank - 2; d++) {
			params.pool.window.dilation[d] = 1;
			params.pool.window.before[d] %= params.pool.size[d];
			params.pool.window.after[d] %= params.pool.size[d];
		}
		add(m, NNA_OP_POOL, params, false, 1, (uint32_t[]){ last(m) });
	} else if (kind == 14) {
		params.unary.kind = between(m, NNA_UNARY_HARD_SWISH, NNA_UNARY_GELU);
		add(m, NNA_OP_UNARY, params, true, 1, (uint32_t[]){ last(m) });
	} else {
		params.resize.kind = between(m, NNA_RESIZE_NEAREST, NNA_RESIZE_LINEAR);
		for (int d = 0; d < x.rank - 2; d++)
			params.resize.size[d] = between(m, 1, 2 * x.shape[1 + d]);
		add(m, NNA_OP_RESIZE, params, false, 1, (uint32_t[]){ last(m) });
	}
}

static void make_network(struct maker *m)
{
	static const int32_t longest[] = { 300, 44, 10 };
	struct nna_tensor_desc x = encoding(m);

	x.rank = chance(m, 4) ? between(m, 3, 5) : 4;
	x.shape[0] = 1 + chance(m, 4);
	for (int d = 1; d < x.rank - 1; d++)
		x.shape[d] = between(m, 1, longest[x.rank - 3]);
	x.shape[x.rank - 1] = chance(m, 2) ? between(m, 1, 4) : 8 * between(m, 1, 3);
	must(nna_graph_create(&m->graph));
	must(nna_graph_add_input(m->graph, "x", &x, &m->made[m->count++]));
	while (m->count <= LAYERS)
		add_random_layer(m);
	must(nna_graph_add_output(m->graph, "y", last(m)));
	must(nna_graph_add_output(m->graph, "z", m->made[between(m, 1, LAYERS)]));
}

/* A handle whose first or last byte touches a page that faults. */
struct guarded {
	char *pages;
	size_t size;
	struct nna_tensor *tensor;
};

static struct guarded guard(const struct nna_tensor_desc *desc, bool at_end, size_t row_gap)
{
	size_t page = getpagesize(), strides[NNA_MAX_RANK], bytes = nna_type_size(desc->type);
	struct nna_buffer *buffer;
	struct guarded g;

	for (int d = desc->rank - 1; d >= 0; bytes *= desc->shape[d--])
		strides[d] = bytes += d == 1 ? row_gap : 0;
	bytes -= row_gap;
	g.size = roundup(bytes, page) + 2 * page;
	g.pages = mmap(NULL, g.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_int_equal(mprotect(g.pages + page, g.size - 2 * page, PROT_READ | PROT_WRITE), 0);
	must(nna_buffer_wrap(g.pages + (at_end ? g.size - page - bytes : page), bytes, &buffer));
	must(nna_tensor_create(desc, buffer, 0, strides, &g.tensor));
	nna_buffer_release(buffer);
	return g;
}

/* Both outputs, one after the other. */
struct outputs {
	size_t bytes;
	float data[2 * MOST_ELEMENTS];
};

static struct nna_model *compile(struct maker *m, struct nna_compile_options options, bool frugal)
{
	const struct nna_model_report *report;
	struct nna_model *model, *smaller;
	struct nna_runtime *runtime;

	options.size = sizeof(options);
	must(nna_runtime_create(
		&(struct nna_runtime_options){ sizeof(struct nna_runtime_options), "" }, &runtime));
	must(nna_compile(runtime, m->graph, &options, &model));
	report = nna_model_report(model);
	options.memory_budget = report->weight_bytes + report->context_bytes - 1;
	if (frugal && !nna_compile(runtime, m->graph, &options, &smaller)) {
		nna_model_release(model);
		model = smaller;
	}
	nna_runtime_release(runtime);
	return model;
}

static void run(struct maker *m, const char *backend, uint32_t flags, const void *input,
		struct outputs *out)
{
	struct nna_compile_options options = { .backends = backend,
					       .threads = between(m, 1, 4),
					       .flags = flags };
	struct nna_model *model = compile(m, options, chance(m, 2));
	struct nna_context *context;
	struct guarded g[3];

	must(nna_context_create(model, &context));
	for (uint32_t i = 0; i < 3; i++) {
		const struct nna_tensor *own = i ? nna_context_output(context, i - 1) :
						   nna_context_input(context, 0);

		g[i] = guard(nna_tensor_desc(own), chance(m, 2), chance(m, 4) ? 12 : 0);
		must(i ? nna_context_set_output(context, i - 1, g[i].tensor) :
			 nna_context_set_input(context, 0, g[i].tensor));
	}
	must(nna_tensor_write(g[0].tensor, input, nna_desc_bytes(nna_tensor_desc(g[0].tensor))));
	must(nna_context_run(context));
	nna_context_destroy(context);
	nna_model_release(model);

	out->bytes = 0;
	for (int i = 0; i < 3; i++) {
		size_t bytes = i ? nna_desc_bytes(nna_tensor_desc(g[i].tensor)) : 0;

		if (i)
			must(nna_tensor_read(g[i].tensor, (char *)out->data + out->bytes, bytes));
		out->bytes += bytes;
		nna_tensor_release(g[i].tensor);
		munmap(g[i].pages, g[i].size);
	}
}

static bool agree(const struct maker *m, const struct outputs *got, const struct outputs *want)
{
	double error = 0, size = 0;

	if (m->type != NNA_F32)
		return !memcmp(got->data, want->data, want->bytes);
	for (size_t i = 0; i < want->bytes / sizeof(float); i++) {
		error += pow(got->data[i] - want->data[i], 2);
		size += pow(want->data[i], 2);
	}
	return sqrt(error) <= 1e-4 * sqrt(size);
}

static bool use_isa(const char *name)
{
	struct nna_runtime *runtime;
	struct nna_buffer *buffer;
	bool present;

	setenv("NNACCEL_CPU_ISA", name, 1);
	must(nna_runtime_create(
		&(struct nna_runtime_options){ sizeof(struct nna_runtime_options), "" }, &runtime));
	present = !nna_runtime_alloc(runtime, "cpu", 1, NNA_MEMORY_SHARED, &buffer);
	if (present)
		nna_buffer_release(buffer);
	nna_runtime_release(runtime);
	return present;
}

/*
 * Exact runs must give the reference's result. Default ones drift from it by a step per layer,
 * so they are held to their own result with nothing fused.
 */
static void check_network(enum nna_type type, unsigned int seed)
{
	static const char *const isas[] = { "generic", "avx2",	  "avx512vnni",
					    "neon",    "neondot", "neoni8mm" };
	static struct outputs reference, unfused, got;
	struct maker m = { .random = seed * 31 + type, .type = type };
	struct nna_tensor_desc x;
	void *input;

	make_network(&m);
	x = desc_of(&m, m.made[0]);
	input = test_malloc(nna_desc_bytes(&x));
	fill(&m, &x, input, 2);
	assert_true(use_isa(""));
	run(&m, "ref", 0, input, &reference);
	run(&m, "cpu", NNA_LAYER_BY_LAYER, input, &unfused);
	for (size_t i = 0; i < ARRAY_SIZE(isas); i++) {
		for (int exact = 0; exact < 2 && use_isa(isas[i]); exact++) {
			run(&m, "cpu", exact ? NNA_EXACT : 0, input, &got);
			if (!agree(&m, &got, exact ? &reference : &unfused))
				fail_msg("seed %u differs on %s%s", seed, isas[i],
					 exact ? ", exact" : "");
		}
	}
	test_free(input);
	nna_graph_release(m.graph);
}

static void random_networks(void **state)
{
	const char *times = getenv("NNACCEL_TEST_SEEDS");

	for (unsigned int seed = 0; seed < NETWORKS * (times ? strtoul(times, NULL, 10) : 1);
	     seed++)
		check_network(*(const enum nna_type *)*state, seed);
}

int main(void)
{
	static enum nna_type types[] = { NNA_F32, NNA_I8, NNA_U8 };
	const struct CMUnitTest tests[] = {
		{ "random float32 networks", random_networks, NULL, NULL, &types[0] },
		{ "random int8 networks", random_networks, NULL, NULL, &types[1] },
		{ "random uint8 networks", random_networks, NULL, NULL, &types[2] },
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
