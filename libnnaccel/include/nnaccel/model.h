/* SPDX-License-Identifier: MIT */
/* A compiled model: immutable, so any number of threads and contexts may share it. */
#ifndef NNACCEL_MODEL_H
#define NNACCEL_MODEL_H

#include <nnaccel/graph.h>
#include <nnaccel/runtime.h>

#define NNA_MAX_THREADS 256

struct nna_model;

enum nna_compile_flags {
	NNA_EXACT = 1 << 0,	     /* integer layers give the bits of "ref" */
	NNA_ALLOW_FP16 = 1 << 1,     /* float layers may compute in half precision */
	NNA_LAYER_BY_LAYER = 1 << 2, /* no layers are fused, so a callback sees each one */
};

/**
 * struct nna_compile_options - how to compile
 * @size: sizeof this struct
 * @backends: ids separated by commas, in order of preference; only these are used, and each
 *            must be available. By default: all available ones, accelerators first.
 * @threads: CPU threads for one run; by default, the cores that the process may use
 * @flags: from &enum nna_compile_flags
 * @memory_budget: most bytes for the weights and one context together, 0 for no limit. Backends
 *                 trade speed for memory to meet it; if they cannot, compiling fails.
 */
struct nna_compile_options {
	size_t size;
	const char *backends;
	uint32_t threads;
	uint32_t flags;
	size_t memory_budget;
};

/**
 * struct nna_placement - where one layer runs
 * @backend: its id
 * @kernel: the code that runs it; "fused" inside a neighbour's, "view" if it costs nothing
 * @refusals: why each preferred backend declined, as "id: reason; id: reason", or ""
 * @workload: index of the run of layers that it is submitted with
 */
struct nna_placement {
	const char *backend, *kernel, *refusals;
	uint32_t workload;
};

/**
 * struct nna_workload_report - a run of layers on one backend
 * @first_layer: index in nna_model_network(); that layer's id is a stable id for the workload
 * @layer_count: how many follow
 * @weight_bytes: held once per model
 * @scratch_bytes: needed while it runs
 */
struct nna_workload_report {
	uint32_t first_layer, layer_count;
	size_t weight_bytes, scratch_bytes;
};

/**
 * struct nna_model_report - what a model needs, known before any context exists
 * @weight_bytes: packed weights and other constants, beyond the mapped file
 * @context_bytes: what each context allocates, its inputs and outputs included
 * @placements: one for each layer of nna_model_network()
 * @workload_count: length of @workloads
 * @workloads: in running order
 */
struct nna_model_report {
	size_t weight_bytes, context_bytes;
	const struct nna_placement *placements;
	uint32_t workload_count;
	const struct nna_workload_report *workloads;
};

NNA_API enum nna_status nna_compile(struct nna_runtime *runtime, struct nna_graph *graph,
				    const struct nna_compile_options *options,
				    struct nna_model **model);
/* Contexts keep their model alive. */
NNA_API void nna_model_release(struct nna_model *model);

/*
 * The graph after folding and fusion. Its inputs and outputs keep their order and names. With
 * NNA_LAYER_BY_LAYER, every constant that a layer reads keeps its data.
 */
NNA_API const struct nna_network *nna_model_network(const struct nna_model *model);
NNA_API const struct nna_model_report *nna_model_report(const struct nna_model *model);

#endif
