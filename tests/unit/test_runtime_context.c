// SPDX-License-Identifier: MIT
/* Recurrent state, the per-layer callback, profiling, and the memory budget. */
#include "rig.h"

/* Adds a second output, total = total + y, where the total is state. */
static void add_running_total(struct rig *rig)
{
	uint32_t terms[] = { 0, nna_graph_network(rig->graph)->outputs[0] }, total;
	struct nna_layer_desc add = {
		.name = "total",
		.op = NNA_OP_BINARY,
		.params.binary.kind = NNA_BINARY_ADD,
		.input_count = 2,
		.inputs = terms,
	};

	must(nna_graph_add_state(rig->graph, "state", &rig_desc, &terms[0]));
	must(nna_graph_add_layer(rig->graph, &add, &total));
	must(nna_graph_update_state(rig->graph, terms[0], total));
	must(nna_graph_add_output(rig->graph, "total", total));
	rig_recompile(rig);
}

static void run_and_expect_total(struct nna_context *context, int runs)
{
	float x[RIG_ELEMENTS], y[RIG_ELEMENTS], total[RIG_ELEMENTS];

	rig_input(1, x);
	rig_output(x, y);
	rig_write(nna_context_input(context, 0), 1);
	must(nna_context_run(context));
	must(nna_tensor_read(nna_context_output(context, 1), total, sizeof(total)));
	rig_compare(total, y, runs);
}

static void each_context_has_its_own_resettable_state(void **state)
{
	struct rig *rig = *state;
	struct nna_context *other;

	add_running_total(rig);
	must(nna_context_create(rig->model, &other));
	run_and_expect_total(rig->context, 1);
	run_and_expect_total(rig->context, 2);
	run_and_expect_total(other, 1);
	must(nna_context_reset_state(rig->context));
	run_and_expect_total(rig->context, 1);
	run_and_expect_total(other, 2);
	nna_context_destroy(other);
}

static enum nna_status stop_at_last_layer(void *user, struct nna_context *context, uint32_t layer)
{
	(void)context;
	if (layer + 1 < nna_model_network(user)->layer_count)
		return NNA_OK;
	return nna_fail(NNA_TIMEOUT, "stopped by the callback");
}

static void a_failed_run_leaves_the_state_alone(void **state)
{
	struct rig *rig = *state;

	rig->options.flags = NNA_LAYER_BY_LAYER;
	add_running_total(rig);
	run_and_expect_total(rig->context, 1);
	must(nna_context_set_callback(rig->context, stop_at_last_layer, rig->model));
	must_fail(nna_context_run(rig->context), NNA_TIMEOUT, "stopped by the callback");
	must(nna_context_set_callback(rig->context, NULL, NULL));
	run_and_expect_total(rig->context, 2);
}

struct trail {
	const struct nna_network *network;
	uint32_t calls;
	float first_inputs[2][RIG_ELEMENTS], outputs[2][RIG_ELEMENTS];
};

static enum nna_status record(void *user, struct nna_context *context, uint32_t index)
{
	struct trail *trail = user;
	const struct nna_layer *layer = &trail->network->layers[index];

	assert_int_equal(index, trail->calls++);
	must(nna_context_read_value(context, layer->inputs[0], trail->first_inputs[index],
				    RIG_BYTES));
	must(nna_context_read_value(context, layer->outputs[0], trail->outputs[index], RIG_BYTES));
	must_fail(nna_context_read_value(context, layer->outputs[0], trail->outputs[index], 4),
		  NNA_INVALID, "bytes");
	return NNA_OK;
}

static void the_callback_sees_each_layer(void **state)
{
	struct rig *rig = *state;
	float x[RIG_ELEMENTS], y[RIG_ELEMENTS];
	struct trail trail = { 0 };

	must_fail(nna_context_set_callback(rig->context, record, &trail), NNA_INVALID,
		  "NNA_LAYER_BY_LAYER");
	rig->options.flags = NNA_LAYER_BY_LAYER;
	rig_recompile(rig);
	trail.network = nna_model_network(rig->model);
	must(nna_context_set_callback(rig->context, record, &trail));
	rig_write(nna_context_input(rig->context, 0), 2);
	must(nna_context_run(rig->context));

	assert_int_equal(trail.calls, 2);
	rig_input(2, x);
	rig_output(x, y);
	assert_memory_equal(trail.first_inputs[0], x, sizeof(x));
	rig_compare(trail.outputs[1], y, 1);
	for (int i = 0; i < RIG_ELEMENTS; i++)
		y[i] -= x[i];
	rig_compare(trail.outputs[0], y, 1);
	must_fail(nna_context_read_value(rig->context, trail.network->outputs[0], y, sizeof(y)),
		  NNA_INVALID, "callback");
}

static void layer_times_lie_within_their_workload(void **state)
{
	const struct rig *rig = *state;
	const struct nna_profile *profile;

	nna_context_set_profiling(rig->context, true);
	/* Twice, as each run's times replace the last. */
	must(nna_context_run(rig->context));
	must(nna_context_run(rig->context));
	profile = nna_context_profile(rig->context);
	assert_int_equal(nna_model_report(rig->model)->workload_count, 1);
	assert_in_range(profile->layer_ns[0] + profile->layer_ns[1], 1, profile->workload_ns[0]);
}

static size_t memory_need(const struct nna_model *model)
{
	return nna_model_report(model)->weight_bytes + nna_model_report(model)->context_bytes;
}

/* Tighten the budget until it is refused: every model on the way keeps to it and is right. */
static void the_budget_is_kept_or_refused(void **state)
{
	struct rig *rig = *state;
	struct nna_model *model;
	enum nna_status status;

	do {
		rig->options.memory_budget = memory_need(rig->model);
		rig_recompile(rig);
		assert_in_range(memory_need(rig->model), 2 * RIG_BYTES, rig->options.memory_budget);
		rig_write(nna_context_input(rig->context, 0), 3);
		must(nna_context_run(rig->context));
		rig_check(nna_context_output(rig->context, 0), 3, 1);

		rig->options.memory_budget = memory_need(rig->model) - 1;
		status = nna_compile(rig->runtime, rig->graph, &rig->options, &model);
		if (!status) {
			assert_in_range(memory_need(model), 0, rig->options.memory_budget);
			nna_model_release(rig->model);
			rig->model = model;
		}
	} while (!status);
	must_fail(status, NNA_NO_MEMORY, "budget");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(each_context_has_its_own_resettable_state),
		rig_test(a_failed_run_leaves_the_state_alone),
		rig_test(the_callback_sees_each_layer),
		rig_test(layer_times_lie_within_their_workload),
		rig_test(the_budget_is_kept_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
