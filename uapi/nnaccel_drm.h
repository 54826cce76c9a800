/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of nnaccel.ko. Each structure has one layout for 32-bit and 64-bit programs. Unknown
 * flags and non-zero padding are refused with EINVAL, and unknown handles with ENOENT.
 */
#ifndef NNACCEL_UAPI_DRM_H
#define NNACCEL_UAPI_DRM_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <drm.h>
#endif

#define NNACCEL_DRIVER_NAME "nnaccel"

#define NNACCEL_MAX_REGIONS 256
#define NNACCEL_MAX_SYNCS 64
#define NNACCEL_MAX_PROGRAM_SIZE 0x40000000u
#define NNACCEL_QUEUE_DEPTH 64

/**
 * struct drm_nnaccel_query - what a node offers
 * @flags: in; 0
 * @timeout_ms: out; how long a job may go without progress
 * @engine: out; the engine's name, or "" on the node that only serves memory
 * @config: out; facts about the device, defined by each engine
 * @memory_limit: out; the most bytes of buffers and programs that this client may create
 * @memory_used: out; how many it has
 */
struct drm_nnaccel_query {
	__u32 flags;
	__u32 timeout_ms;
	char engine[16];
	__u64 config[4];
	__u64 memory_limit;
	__u64 memory_used;
};

/**
 * struct drm_nnaccel_buffer_create - make a zeroed buffer; ENOSPC past the client's limit
 * @size: in, bytes; out, rounded up to whole pages
 * @flags: in; 0
 * @handle: out; a GEM handle
 *
 * CPU mappings are cached. A job does the cache maintenance for the buffers of this node that it
 * binds, so the CPU need only keep off the regions that an unfinished job uses, and not write to
 * any part of a buffer that one writes. Once other devices share a buffer, bracket CPU access
 * with DMA_BUF_IOCTL_SYNC.
 */
struct drm_nnaccel_buffer_create {
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct drm_nnaccel_buffer_map - prepare a shared mmap() of the node
 * @handle: in; not an imported buffer, which is mapped through its dma-buf
 * @flags: in; 0
 * @offset: out; for mmap()
 */
struct drm_nnaccel_buffer_map {
	__u32 handle;
	__u32 flags;
	__u64 offset;
};

/**
 * struct drm_nnaccel_program_create - copy, validate and freeze a command stream
 * @stream: in; pointer to a stream in the engine's format
 * @size: in; its bytes, at most NNACCEL_MAX_PROGRAM_SIZE
 * @flags: in; 0
 * @handle: out; a program handle
 */
struct drm_nnaccel_program_create {
	__u64 stream;
	__u64 size;
	__u32 flags;
	__u32 handle;
};

/**
 * struct drm_nnaccel_program_destroy - drop a program; jobs already submitted still run
 * @handle: in
 * @pad: in; 0
 */
struct drm_nnaccel_program_destroy {
	__u32 handle;
	__u32 pad;
};

#define NNACCEL_ACCESS_READ 0x1u
#define NNACCEL_ACCESS_WRITE 0x2u

/**
 * struct drm_nnaccel_region - the memory that a program knows by a region number
 * @handle: a buffer; or 0, with the other fields 0, for a region that the program does not use
 * @access: NNACCEL_ACCESS_*; EACCES if the program needs more
 * @offset: in the buffer
 * @size: at least what the program reaches
 */
struct drm_nnaccel_region {
	__u32 handle;
	__u32 access;
	__u64 offset;
	__u64 size;
};

/**
 * struct drm_nnaccel_sync - a syncobj
 * @handle: its handle
 * @pad: 0
 * @point: on its timeline, or 0 for a binary one
 */
struct drm_nnaccel_sync {
	__u32 handle;
	__u32 pad;
	__u64 point;
};

enum drm_nnaccel_priority {
	NNACCEL_PRIORITY_NORMAL,
	NNACCEL_PRIORITY_LOW,
	NNACCEL_PRIORITY_HIGH, /* needs CAP_SYS_NICE */
	NNACCEL_PRIORITY_COUNT,
};

/* Fail with EBUSY, and do not wait, while the client has NNACCEL_QUEUE_DEPTH unfinished jobs. */
#define NNACCEL_SUBMIT_NONBLOCK 0x1u
/* Let the device load the program, and do not run it. Such a job has no regions. */
#define NNACCEL_SUBMIT_PRELOAD 0x2u

/**
 * struct drm_nnaccel_submit - queue a job
 * @program: its program
 * @flags: NNACCEL_SUBMIT_*
 * @regions: pointer to a &struct drm_nnaccel_region for each region number
 * @in_syncs: pointer to the &struct drm_nnaccel_sync to wait for; each must hold a fence
 * @out_syncs: pointer to the &struct drm_nnaccel_sync that get the job's fence
 * @region_count: at most NNACCEL_MAX_REGIONS
 * @in_sync_count: at most NNACCEL_MAX_SYNCS
 * @out_sync_count: at most NNACCEL_MAX_SYNCS
 * @priority: an &enum drm_nnaccel_priority; a client's jobs of one priority run in order
 *
 * The job also waits for, and adds to, the implicit fences of its buffers. Closing the node
 * cancels the jobs that have not started.
 */
struct drm_nnaccel_submit {
	__u32 program;
	__u32 flags;
	__u64 regions;
	__u64 in_syncs;
	__u64 out_syncs;
	__u32 region_count;
	__u32 in_sync_count;
	__u32 out_sync_count;
	__u32 priority;
};

/**
 * struct drm_nnaccel_wait - wait for a job and learn how it went; ETIME if it has not ended
 * @syncobj: in; the job is the one whose fence this syncobj got last
 * @flags: in; 0
 * @deadline_ns: in; on CLOCK_MONOTONIC, 0 to poll
 * @status: out; 0, or the fence's error: -ETIMEDOUT for a hang, -ECANCELED if it never ran
 *          because a job that it depends on failed or its client left, -ENODEV if the device is
 *          gone, or another from the engine
 * @pad: in; 0
 */
struct drm_nnaccel_wait {
	__u32 syncobj;
	__u32 flags;
	__s64 deadline_ns;
	__s32 status;
	__u32 pad;
};

#define DRM_NNACCEL_QUERY 0x00
#define DRM_NNACCEL_BUFFER_CREATE 0x01
#define DRM_NNACCEL_BUFFER_MAP 0x02
#define DRM_NNACCEL_PROGRAM_CREATE 0x03
#define DRM_NNACCEL_PROGRAM_DESTROY 0x04
#define DRM_NNACCEL_SUBMIT 0x05
#define DRM_NNACCEL_WAIT 0x06

#define NNACCEL_IOCTL(direction, name, type) \
	DRM_##direction(DRM_COMMAND_BASE + DRM_NNACCEL_##name, struct drm_nnaccel_##type)

#define DRM_IOCTL_NNACCEL_QUERY NNACCEL_IOCTL(IOWR, QUERY, query)
#define DRM_IOCTL_NNACCEL_BUFFER_CREATE NNACCEL_IOCTL(IOWR, BUFFER_CREATE, buffer_create)
#define DRM_IOCTL_NNACCEL_BUFFER_MAP NNACCEL_IOCTL(IOWR, BUFFER_MAP, buffer_map)
#define DRM_IOCTL_NNACCEL_PROGRAM_CREATE NNACCEL_IOCTL(IOWR, PROGRAM_CREATE, program_create)
#define DRM_IOCTL_NNACCEL_PROGRAM_DESTROY NNACCEL_IOCTL(IOW, PROGRAM_DESTROY, program_destroy)
#define DRM_IOCTL_NNACCEL_SUBMIT NNACCEL_IOCTL(IOW, SUBMIT, submit)
#define DRM_IOCTL_NNACCEL_WAIT NNACCEL_IOCTL(IOWR, WAIT, wait)

#endif
