// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Kbuild compiles each probe by itself, for compat.h. Version numbers would not do: stable and
 * vendor kernels take these changes at different times.
 */
#ifdef PROBE_SCHED_INIT_ARGS
#include <drm/gpu_scheduler.h>
int probe = sizeof(struct drm_sched_init_args);
#endif

#ifdef PROBE_SCHED_NUM_RQS
#include <drm/gpu_scheduler.h>
int probe = offsetof(struct drm_gpu_scheduler, num_rqs);
#endif

#ifdef PROBE_SCHED_CREDITS
#include <drm/gpu_scheduler.h>
int probe = offsetof(struct drm_sched_job, credits) + DRM_SCHED_PRIORITY_LOW;
#endif

#ifdef PROBE_SCHED_CLIENT_ID
#include <drm/gpu_scheduler.h>
int probe = sizeof(drm_sched_job_init(NULL, NULL, 1, NULL, 0));
#endif

#ifdef PROBE_DRIVER_DATE
#include <drm/drm_drv.h>
int probe = offsetof(struct drm_driver, date);
#endif

#ifdef PROBE_DRIVER_PRIME_MMAP
#include <drm/drm_drv.h>
int probe = offsetof(struct drm_driver, gem_prime_mmap);
#endif

#ifdef PROBE_DRM_TIMEOUT_H
#include <drm/drm_timeout.h>
#endif

#ifdef PROBE_DMA_BUF_UNLOCKED
#include <linux/dma-buf.h>
void *probe = dma_buf_map_attachment_unlocked;
#endif

#ifdef PROBE_VM_FLAGS_SET
#include <linux/mm.h>
void *probe = vm_flags_set;
#endif

#ifdef PROBE_NAMESPACE_TOKEN
#include <linux/module.h>
MODULE_IMPORT_NS(DMA_BUF);
#endif

#ifdef PROBE_PLATFORM_REMOVE_INT
#include <linux/platform_device.h>
static_assert(__same_type(((struct platform_driver *)0)->remove(NULL), int));
#endif
