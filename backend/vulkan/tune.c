// SPDX-License-Identifier: MIT
/*
 * The search for each layer's fastest candidate. Round n runs the whole workload with every layer
 * on its nth cheapest, so that each is timed among its real neighbours and their use of the cache.
 */
#include <stdatomic.h>
#include <string.h>

#include "workload.h"

#define ROUNDS 16
#define ROUND_NS 20000000

struct best {
	uint64_t ns;
	uint8_t rank;
};

/* A workload with memory of its own to run on. */
struct trial {
	struct workload *workload;
	struct nna_buffer *buffer;
	void *instance;
};

struct search {
	struct trial last;
	atomic_bool compiling;
	struct gpu *gpu;
	const struct nna_partition *partition;
	uint32_t layer_count;
	struct pick *picks;
	struct layer_plan *layers;
	struct best *best; /* for each fusion and layer */
	uint64_t *ns;
};

/* Of all that decides the candidates and their speed; the weights themselves do not. */
static uint64_t hash_partition(const struct gpu *gpu, const struct nna_partition *partition)
{
	const struct nna_network *net = partition->network;
	const uint32_t setting[] = { partition->options->flags & NNA_ALLOW_FP16, gpu->units,
				     gpu->max_threads, gpu->max_shared };
	uint64_t hash = hash_bytes(gpu->identity, setting, sizeof(setting));

	for (const struct nna_layer *l = net->layers; l < net->layers + net->layer_count; l++) {
		hash = hash_bytes(hash + l->op, &l->params, sizeof(l->params));
		hash = hash_bytes(hash, l->inputs, l->input_count * sizeof(*l->inputs));
	}
	for (const struct nna_value *v = net->values; v < net->values + net->value_count; v++)
		hash = hash_bytes(hash + v->desc.type, v->desc.shape,
				  v->desc.rank * sizeof(*v->desc.shape));
	return hash;
}

/* Inputs and outputs follow the scratch memory, in one buffer. What they hold does not matter. */
static enum nna_status open_trial(struct search *s, struct trial *trial)
{
	enum nna_status status =
		workload_create(s->gpu, s->partition, s->picks, VK_NULL_HANDLE, &trial->workload);
	const struct plan *plan = status ? NULL : &trial->workload->plan;
	struct nna_view view = { .packed = true };
	size_t size;

	if (status)
		return status;
	size = roundup(plan->scratch_bytes, GPU_ALIGN);
	for (uint32_t i = 0; i < port_count(plan->net); i++)
		size += roundup(plan_bytes(plan, port_value(plan->net, i)), GPU_ALIGN);
	status = buffer_alloc(s->gpu, size, NNA_MEMORY_DEVICE, &trial->buffer);
	view.buffer = trial->buffer;
	status = status ?: instance_create(trial->workload, &view, &trial->instance);
	view.offset = roundup(plan->scratch_bytes, GPU_ALIGN);
	for (uint32_t i = 0; !status && i < port_count(plan->net); i++) {
		status = instance_bind(trial->instance, i, &view);
		view.offset += roundup(plan_bytes(plan, port_value(plan->net, i)), GPU_ALIGN);
	}
	return status;
}

static void close_trial(struct trial *trial)
{
	if (trial->instance)
		instance_destroy(trial->instance);
	nna_buffer_release(trial->buffer);
	if (trial->workload)
		workload_destroy(trial->workload);
}

/* A GPU that waited for the compiler would slow its clock, and stay slow for the next round. */
static void *keep_busy(void *argument)
{
	struct search *s = argument;

	while (s->compiling && !instance_run(s->last.instance, NULL))
		;
	return NULL;
}

static enum nna_status time_layers(struct search *s, void *instance, struct best *best,
				   uint8_t rank)
{
	uint64_t end = nna_clock_ns() + ROUND_NS;
	enum nna_status status;

	do {
		memset(s->ns, 0, s->layer_count * sizeof(*s->ns));
		status = instance_run(instance, s->ns);
		for (uint32_t i = 0; !status && i < s->layer_count; i++)
			if (s->ns[i] && (!best[i].ns || s->ns[i] < best[i].ns))
				best[i] = (struct best){ s->ns[i], rank };
	} while (!status && nna_clock_ns() < end);
	return status;
}

static enum nna_status run_round(struct search *s, enum fusion fusion, uint8_t rank)
{
	struct trial trial = { 0 };
	enum nna_status status;
	pthread_t keeper;
	bool kept;

	for (uint32_t i = 0; i < s->layer_count; i++)
		s->picks[i] = (struct pick){ fusion, rank };
	s->compiling = true;
	kept = s->last.instance && !pthread_create(&keeper, NULL, keep_busy, s);
	status = open_trial(s, &trial);
	s->compiling = false;
	if (kept)
		pthread_join(keeper, NULL);
	status = status ?: time_layers(s, trial.instance, s->best + fusion * s->layer_count, rank);
	if (!status)
		memcpy(s->layers, trial.workload->plan.layers, s->layer_count * sizeof(*s->layers));
	close_trial(&s->last);
	s->last = trial;
	return status;
}

static uint64_t chain_ns(const struct search *s, enum fusion fusion, uint32_t chain)
{
	uint64_t ns = 0;

	for (uint32_t i = chain; i < s->layer_count; i++)
		if (s->layers[i].chain == chain)
			ns += s->best[fusion * s->layer_count + i].ns;
	return ns ?: UINT64_MAX;
}

static enum nna_status search(struct search *s)
{
	enum nna_status status = NNA_OK;
	bool chains = true;

	for (int fusion = FUSE_NOTHING; !status && chains && fusion < FUSION_COUNT; fusion++) {
		for (uint32_t rank = 0, most = 1; !status && rank < MIN(most, ROUNDS); rank++) {
			status = run_round(s, fusion, rank);
			chains = false;
			for (uint32_t i = 0; i < s->layer_count; i++) {
				most = MAX(most, s->layers[i].candidates);
				chains |= s->layers[i].chained;
			}
		}
	}
	for (uint32_t i = 0; !status && i < s->layer_count; i++) {
		uint32_t chain = s->layers[i].chain;
		int chosen = FUSE_NOTHING;

		for (int fusion = chosen + 1; fusion < FUSION_COUNT; fusion++)
			if (chain_ns(s, fusion, chain) < chain_ns(s, chosen, chain))
				chosen = fusion;
		s->picks[i] = (struct pick){ chosen, s->best[chosen * s->layer_count + i].rank };
	}
	return status;
}

enum nna_status tune(struct gpu *gpu, const struct nna_partition *partition, struct pick **picks)
{
	uint32_t count = partition->network->layer_count;
	struct search s = { .gpu = gpu, .partition = partition, .layer_count = count };
	uint64_t key = hash_partition(gpu, partition);
	enum nna_status status;
	size_t size;

	*picks = cache_read("picks", key, &size);
	if (*picks && size == count * sizeof(**picks))
		return NNA_OK;
	free(*picks);
	*picks = NULL;
	if (!gpu->switches.tune || !gpu->timestamp_bits)
		return NNA_OK;
	s.picks = *picks = new_array(struct pick, count);
	s.layers = new_array(struct layer_plan, count);
	s.best = new_array(struct best, (size_t)FUSION_COUNT * count);
	s.ns = new_array(uint64_t, count);
	status = s.picks && s.layers && s.best && s.ns ? search(&s) : nna_no_memory();
	if (!status)
		cache_write("picks", key, s.picks, count * sizeof(*s.picks));
	close_trial(&s.last);
	free(s.ns);
	free(s.best);
	free(s.layers);
	return status;
}
