/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * What a device driver needs to become an nnaccel engine. The core gives it a device node,
 * buffers, scheduling, fences and hang recovery, and hands it one job at a time.
 */
#ifndef NNACCEL_ENGINE_H
#define NNACCEL_ENGINE_H

#include <linux/scatterlist.h>
#include <linux/types.h>

#include "nnaccel_drm.h"

struct dentry;
struct device;
struct nnaccel_device;
struct nnaccel_engine;

/**
 * struct nnaccel_need - what a program does to one region; the core holds each job to it
 * @size: bytes from the start of the region that it may reach
 * @access: NNACCEL_ACCESS_*, or 0 if it does not use the region
 * @align: a power of two that the region's offset must be a multiple of, or 0
 */
struct nnaccel_need {
	u64 size;
	u32 access;
	u32 align;
};

/**
 * struct nnaccel_span - memory that is mapped and synced for the engine's device
 * @sgt: the whole buffer, or NULL for a region that is not bound
 * @offset: where the span starts in it
 * @size: its bytes
 * @access: NNACCEL_ACCESS_*
 */
struct nnaccel_span {
	struct sg_table *sgt;
	u64 offset;
	u64 size;
	u32 access;
};

/**
 * struct nnaccel_work - a job, valid until the engine reports it done or is reset
 * @program: a number that no other program has had since the module was loaded
 * @client: likewise for the open file that submitted it; never 0
 * @stream: the bytes that were validated
 * @preload: get ready to run the program, and do not run it
 * @region_count: length of @regions; the program uses none beyond
 * @regions: by region number
 */
struct nnaccel_work {
	u64 program;
	u64 client;
	struct nnaccel_span stream;
	bool preload;
	u32 region_count;
	struct nnaccel_span *regions;
};

/**
 * struct nnaccel_engine_ops - all may sleep
 * @validate: accept a stream only if all of it is understood, and fill in @needs, which has
 *            NNACCEL_MAX_REGIONS zeroed entries. May be called from many threads at once.
 * @run: start the job, then call nnaccel_engine_done(); or return an error
 * @progress: a value that changes while a job advances. The job may just have ended.
 * @reset: stop the device, busy or not. On return it must touch no memory, and no call of
 *         nnaccel_engine_done() may be under way or to come. An error retires the device.
 * @forget: optional; this program will not run again
 *
 * The core serializes all but @validate. Fences wait on those calls, so they must not allocate
 * with reclaim.
 */
struct nnaccel_engine_ops {
	int (*validate)(struct nnaccel_engine *engine, const void *stream, size_t size,
			struct nnaccel_need *needs);
	int (*run)(struct nnaccel_engine *engine, const struct nnaccel_work *work);
	u64 (*progress)(struct nnaccel_engine *engine);
	int (*reset)(struct nnaccel_engine *engine);
	void (*forget)(struct nnaccel_engine *engine, u64 program);
};

/**
 * struct nnaccel_engine - embed this in the driver's own data
 * @dev: the device that does the DMA, with its mask and segment size set
 * @ops: NULL for a node that only serves memory
 * @name: tells userspace the stream format; at most 15 characters
 * @config: passed on to userspace
 * @contiguous: the device needs each buffer in one DMA segment
 * @debugfs: set by the core; a folder for the engine's own files
 * @core: private to the core
 */
struct nnaccel_engine {
	struct device *dev;
	const struct nnaccel_engine_ops *ops;
	const char *name;
	u64 config[4];
	bool contiguous;
	struct dentry *debugfs;
	struct nnaccel_device *core;
};

/* Where a span of a contiguous engine starts. */
static inline dma_addr_t nnaccel_span_address(const struct nnaccel_span *span)
{
	return sg_dma_address(span->sgt->sgl) + span->offset;
}

int nnaccel_engine_register(struct nnaccel_engine *engine);
void nnaccel_engine_unregister(struct nnaccel_engine *engine);
void nnaccel_engine_done(struct nnaccel_engine *engine, int error);
int nnaccel_engine_suspend(struct nnaccel_engine *engine);
void nnaccel_engine_resume(struct nnaccel_engine *engine);

#endif
