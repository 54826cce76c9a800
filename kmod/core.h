/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The objects of the core, which engines do not see. */
#ifndef NNACCEL_CORE_H
#define NNACCEL_CORE_H

#include <drm/drm_device.h>
#include <drm/drm_gem.h>
#include <linux/kref.h>
#include <linux/xarray.h>

#include "compat.h"
#include "engine.h"

/* A node. Open files and exported buffers keep it after its engine is gone. */
struct nnaccel_device {
	struct drm_device drm;
	/* Valid inside drm_dev_enter(), or under engine_lock while not dead. */
	struct nnaccel_engine *engine;
	bool has_sched;
	struct drm_gpu_scheduler sched;
	atomic_t live_jobs;

	struct mutex buffers_lock; /* the list, and the DMA mappings of those on it */
	struct list_head buffers;

	/* Whoever takes a job out of here with xchg() must finish it. */
	struct nnaccel_job *running;
	struct delayed_work watchdog;

	struct mutex engine_lock; /* calls of the engine, and all below */
	struct nnaccel_job *parked; /* to start on resume */
	bool suspended;
	bool dead;
	u64 started;
	u64 hangs;
	struct {
		u64 started;
		u64 progress;
		unsigned long since;
	} seen;
};

struct nnaccel_queue {
	struct drm_sched_entity entity;
	u64 context;
	u64 seqno;
};

/* An open file. Its jobs and the buffers that it is charged for keep it after the close. */
struct nnaccel_client {
	struct kref ref;
	struct nnaccel_device *ndev;
	u64 id;
	bool closed;
	struct xarray programs;
	atomic64_t memory;
	atomic64_t busy_ns;
	atomic_t unfinished;
	wait_queue_head_t room;
	struct mutex submit_lock; /* keeps each queue's jobs in the order of their fences */
	unsigned int queue_count;
	struct nnaccel_queue queues[NNACCEL_PRIORITY_COUNT];
};

struct nnaccel_buffer {
	struct drm_gem_object base;
	u64 size; /* an imported buffer may end inside a page */
	struct nnaccel_client *owner; /* NULL if imported */
	struct page **pages; /* NULL if imported */
	bool contiguous;
	struct dma_buf *imported;
	/* Not base.import_attach, which DRM expects to last: this ends with the engine. */
	struct dma_buf_attachment *attach;
	struct sg_table *sgt; /* mapped for the engine while on the device's list */
	struct list_head link;
	struct mutex importers_lock; /* the list */
	struct list_head importers;
};

struct nnaccel_program {
	struct kref ref;
	u64 id;
	struct nnaccel_buffer *buffer; /* has no handle, so userspace cannot reach it */
	u64 size;
	u32 region_count;
	struct nnaccel_need needs[NNACCEL_MAX_REGIONS];
};

/* A buffer that a job uses, once however many regions lie in it. */
struct nnaccel_use {
	struct nnaccel_buffer *buffer;
	u32 access;
};

struct nnaccel_job {
	struct drm_sched_job base;
	struct nnaccel_client *client;
	struct nnaccel_program *program;
	struct dma_fence *done;
	struct xarray producers; /* fences whose failure cancels this job */
	u64 start_ns;
	u32 use_count;
	struct nnaccel_use *uses;
	struct nnaccel_work work;
	struct nnaccel_span regions[];
};

#define to_nnaccel_device(dev) container_of(dev, struct nnaccel_device, drm)
#define to_nnaccel_buffer(obj) container_of(obj, struct nnaccel_buffer, base)

/* driver.c */
extern const struct drm_driver nnaccel_driver;
extern struct dentry *nnaccel_debugfs_root;
unsigned int nnaccel_timeout_ms(void);
u64 nnaccel_memory_limit(void);

/* client.c */
int nnaccel_client_open(struct drm_device *drm, struct drm_file *file);
void nnaccel_client_close(struct drm_device *drm, struct drm_file *file);
void nnaccel_client_put(struct nnaccel_client *client);
int nnaccel_client_charge(struct nnaccel_client *client, u64 size);
void nnaccel_client_uncharge(struct nnaccel_client *client, u64 size);
int nnaccel_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* buffer.c */
struct nnaccel_buffer *nnaccel_buffer_alloc(u64 size);
struct nnaccel_buffer *nnaccel_buffer_create(struct nnaccel_client *client, u64 size);
void nnaccel_buffer_set_mapping(struct nnaccel_buffer *buffer, struct sg_table *sgt);
void nnaccel_buffers_unmap(struct nnaccel_device *ndev);
void *nnaccel_buffer_vmap(struct nnaccel_buffer *buffer);
int nnaccel_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int nnaccel_buffer_map_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* prime.c */
struct dma_buf *nnaccel_prime_export(struct drm_gem_object *obj, int flags);
struct drm_gem_object *nnaccel_prime_import(struct drm_device *drm, struct dma_buf *dmabuf);

/* program.c */
struct nnaccel_program *nnaccel_program_get(struct nnaccel_client *client, u32 handle);
void nnaccel_program_put(struct nnaccel_program *program);
int nnaccel_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int nnaccel_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* submit.c */
void nnaccel_job_free(struct nnaccel_job *job);
void nnaccel_queue_make_room(struct nnaccel_client *client);
int nnaccel_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int nnaccel_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

/* sched.c */
int nnaccel_sched_init(struct nnaccel_device *ndev);
void nnaccel_sched_stop(struct nnaccel_device *ndev);

/* debug.c */
void nnaccel_show_fdinfo(struct seq_file *m, struct file *filp);
void nnaccel_debugfs_init(struct nnaccel_device *ndev);
char *nnaccel_hang_describe(struct nnaccel_job *job, u64 progress);
void nnaccel_hang_report(struct nnaccel_device *ndev, char *text);

#endif
