/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Every difference between the kernels that the module builds for. See probe.c. */
#ifndef NNACCEL_COMPAT_H
#define NNACCEL_COMPAT_H

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_prime.h>
#include <drm/gpu_scheduler.h>
#include <linux/dma-buf.h>
#include <linux/mm.h>
#include <linux/module.h>

#include "probed.h"

#if IS_ENABLED(CONFIG_DRM_ACCEL)
#include <drm/drm_accel.h>
#define NNACCEL_NODE DRIVER_COMPUTE_ACCEL
#define nnaccel_node_open accel_open
#else
#define NNACCEL_NODE DRIVER_RENDER
#define nnaccel_node_open drm_open
#endif

#ifdef HAVE_DRM_TIMEOUT_H
#include <drm/drm_timeout.h>
#else
#include <drm/drm_utils.h>
#endif

#ifdef FOP_UNSIGNED_OFFSET
#define NNACCEL_FOP_FLAGS .fop_flags = FOP_UNSIGNED_OFFSET,
#else
#define NNACCEL_FOP_FLAGS
#endif

#ifdef HAVE_DRIVER_DATE
#define NNACCEL_DRIVER_DATE .date = "0",
#else
#define NNACCEL_DRIVER_DATE
#endif

#ifdef HAVE_DRIVER_PRIME_MMAP
#define NNACCEL_DRIVER_PRIME                              \
	.prime_handle_to_fd = drm_gem_prime_handle_to_fd, \
	.prime_fd_to_handle = drm_gem_prime_fd_to_handle, \
	.gem_prime_mmap = drm_gem_prime_mmap,
#else
#define NNACCEL_DRIVER_PRIME
#endif

#ifdef HAVE_NAMESPACE_TOKEN
#define NNACCEL_DMA_BUF_NAMESPACE DMA_BUF
#else
#define NNACCEL_DMA_BUF_NAMESPACE "DMA_BUF"
#endif

#ifdef HAVE_PLATFORM_REMOVE_INT
#define NNACCEL_REMOVE_RESULT int
#else
#define NNACCEL_REMOVE_RESULT void
#endif

#ifndef HAVE_DMA_BUF_UNLOCKED
#define dma_buf_map_attachment_unlocked dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked dma_buf_unmap_attachment
#endif

#ifndef HAVE_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags |= flags;
}
#endif

#ifndef HAVE_SCHED_CREDITS
#define DRM_SCHED_PRIORITY_LOW DRM_SCHED_PRIORITY_MIN
#endif

/* A scheduler that hands out one job at a time, and never times one out. */
static inline int nnaccel_drm_sched_init(struct drm_gpu_scheduler *sched,
					 const struct drm_sched_backend_ops *ops,
					 struct device *dev)
{
#if defined(HAVE_SCHED_INIT_ARGS)
	const struct drm_sched_init_args args = {
		.ops = ops,
#ifdef HAVE_SCHED_NUM_RQS
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = 1,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = KBUILD_MODNAME,
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
#elif defined(HAVE_SCHED_CREDITS)
	return drm_sched_init(sched, ops, NULL, DRM_SCHED_PRIORITY_COUNT, 1, 0,
			      MAX_SCHEDULE_TIMEOUT, NULL, NULL, KBUILD_MODNAME, dev);
#else
	return drm_sched_init(sched, ops, 1, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL, KBUILD_MODNAME,
			      dev);
#endif
}

static inline int nnaccel_drm_sched_job_init(struct drm_sched_job *job,
					     struct drm_sched_entity *entity, u64 client_id)
{
#if defined(HAVE_SCHED_CLIENT_ID)
	return drm_sched_job_init(job, entity, 1, entity, client_id);
#elif defined(HAVE_SCHED_CREDITS)
	return drm_sched_job_init(job, entity, 1, entity);
#else
	return drm_sched_job_init(job, entity, entity);
#endif
}

#endif
