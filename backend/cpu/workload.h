/* SPDX-License-Identifier: MIT */
/* A compiled partition, and the passes that make and run one. */
#ifndef NNACCEL_CPU_WORKLOAD_H
#define NNACCEL_CPU_WORKLOAD_H

#include "backend/cpu/step.h"
#include "backend/cpu/team.h"

#define MAX_CHAIN 12

struct cpu_device {
	const struct cpu_isa *isa;
	struct team *team;
	size_t cache_bytes; /* what one core has to itself */
};

/* An allocation: a port, a chain's buffer, or a block of the arena that lives for some stages. */
struct cpu_base {
	struct cpu_tensor *root;
	uint32_t readers, writers;
	uint32_t first, last;
	size_t offset;
	bool chained;
	bool takes_rows; /* a port that may have a gap after each image row */
};

/* A step of a stage. All but the last write @capacity pixels at @offset in a thread's scratch. */
struct cpu_link {
	const struct cpu_step *step;
	size_t offset, capacity;
};

/**
 * struct cpu_stage - steps that run between two synchronizations of the threads
 * @links: each feeds the next
 * @link_count: 1 for a lone step
 * @tile: units of the last step's window that go through the chain at a time
 * @chunks: pieces that threads can take
 * @by_columns: which way the window is cut
 * @chunks_before: in all earlier stages
 */
struct cpu_stage {
	struct cpu_link *links;
	uint32_t link_count;
	size_t tile;
	uint32_t chunks;
	bool by_columns;
	uint32_t chunks_before;
};

struct cpu_workload {
	struct cpu_device *device;
	struct cpu_tensor *tensors;
	struct cpu_base *bases; /* the ports come first */
	struct cpu_stage *stages;
	uint32_t port_count, base_count, stage_count, chunk_count, threads;
	size_t arena_bytes, thread_bytes;
	void *weights;
	size_t weight_bytes;
	struct heap heap;
};

/* compile.c */
enum nna_status cpu_create_workload(void *device, const struct nna_partition *partition,
				    struct nna_workload *workload);
void cpu_destroy_workload(void *workload);

/* fuse.c: fold float additions into the products that feed them. Names those layers. */
void cpu_fuse_additions(struct cpu_build *b, const char **kernels);
void cpu_count_uses(struct cpu_build *b);
/* Those whose implementation was set to NULL. */
void cpu_drop_dead_steps(struct cpu_build *b);

/* storage.c */
void cpu_make_views(struct cpu_build *b, struct cpu_workload *w);
void cpu_plan_arena(struct cpu_build *b, struct cpu_workload *w);

/* schedule.c */
void cpu_schedule(struct cpu_build *b, struct cpu_workload *w);

struct cpu_range {
	size_t begin, end;
};

/* Of columns or of units, as the stage is cut. */
struct cpu_range cpu_chunk_range(const struct cpu_stage *stage, uint32_t chunk);
/* What each link of a chain must have written for the last to write @ranges[link_count - 1]. */
void cpu_trace_back(const struct cpu_stage *stage, struct cpu_range *ranges);

/* run.c */
enum nna_status cpu_create_instance(void *workload, const struct nna_view *scratch,
				    void **instance);
void cpu_destroy_instance(void *priv);
enum nna_status cpu_bind(void *priv, uint32_t port, const struct nna_view *view);
enum nna_status cpu_run(void *priv, uint64_t *layer_ns);

#endif
