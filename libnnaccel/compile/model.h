/* SPDX-License-Identifier: MIT */
/* A compiled model, and the steps that make one. */
#ifndef NNACCEL_MODEL_PRIVATE_H
#define NNACCEL_MODEL_PRIVATE_H

#include "graph/graph.h"
#include "runtime/runtime.h"

/* One allocation of each context: host memory if @owner is NULL. */
struct pool {
	const struct backend *owner;
	enum nna_memory kind;
	size_t size;
};

/* A place in a pool, for a value or, if that is NNA_NONE, for a workload's scratch. */
struct slot {
	uint32_t pool, value;
	size_t offset;
};

/**
 * struct port - an input or output of a workload
 * @value: in the model's network
 * @home: a slot that the workload's backend is sure to accept. It is the value's own slot, unless
 *        that lies in another device's memory.
 */
struct port {
	uint32_t value, home;
};

struct workload {
	const struct backend *backend;
	struct nna_network net;
	const uint32_t *model_values; /* for each of its own */
	struct nna_workload made;
	bool created;
	uint32_t first_layer, scratch;
	uint32_t first_port, port_count; /* in the model's array; inputs come first */
};

struct nna_model {
	atomic_uint refs;
	struct nna_runtime *runtime;
	struct nna_graph *graph; /* the optimized clone */
	struct nna_compile_options options;

	struct nna_placement *placements;
	struct workload *workloads;
	struct port *ports;
	struct slot *slots;
	uint32_t *value_slot; /* NNA_NONE for a constant, or a value inside a workload */
	struct pool pools[1 + 2 * MAX_BACKENDS];
	uint32_t workload_count, port_count, slot_count, pool_count;

	struct nna_model_report report;
	struct heap heap;
};

/* Fold constants, simplify, fuse and drop what is unused. */
enum nna_status optimize(struct nna_graph *graph);
/* Give each layer a backend, and order the layers into as few workloads as possible. */
enum nna_status place_layers(struct nna_model *model, struct backend *const *backends,
			     uint32_t backend_count);
/* Give each workload its own network and its ports. */
enum nna_status cut_partitions(struct nna_model *model);
/* Give a slot to everything that crosses a workload's edge. */
enum nna_status lay_out_memory(struct nna_model *model);

/* Put the layer, or the run of layers, in front of the current error. */
enum nna_status workload_fail(enum nna_status status, const struct workload *workload);

#endif
