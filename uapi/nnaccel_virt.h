/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The virt device: a mailbox in the memory BAR of QEMU's ivshmem-doorbell, little-endian.
 *
 * The driver describes a job, changes @job and rings. The device reaches the extents by DMA, sets
 * @status, copies @job to @job_done and interrupts. It takes one job at a time.
 */
#ifndef NNACCEL_UAPI_VIRT_H
#define NNACCEL_UAPI_VIRT_H

#include <linux/types.h>

#define NNACCEL_VIRT_MAGIC 0x74726976616e6e00ull /* "\0nnavirt" */
#define NNACCEL_VIRT_VERSION 1
#define NNACCEL_VIRT_REGIONS 256
#define NNACCEL_VIRT_RETIRED 64

enum nnaccel_virt_request {
	NNACCEL_VIRT_RUN,
	NNACCEL_VIRT_PRELOAD,
	NNACCEL_VIRT_PING,
};

enum nnaccel_virt_status {
	NNACCEL_VIRT_OK,
	NNACCEL_VIRT_NEED_STREAM, /* the device does not hold the program: ask again with @stream */
	NNACCEL_VIRT_INVALID,
	NNACCEL_VIRT_UNSUPPORTED,
	NNACCEL_VIRT_NO_MEMORY,
	NNACCEL_VIRT_FAULT,
};

struct nnaccel_virt_extent {
	__le64 address;
	__le64 size;
};

/**
 * struct nnaccel_virt_span - scattered memory, read as if it were in one piece
 * @first: index in the mailbox's extents
 * @count: extents from there on
 * @access: NNACCEL_ACCESS_*
 * @pad: 0
 */
struct nnaccel_virt_span {
	__le32 first;
	__le32 count;
	__le32 access;
	__le32 pad;
};

/**
 * struct nnaccel_virt_mailbox - the whole BAR; the device writes the fields down to @reset_done
 * @magic: NNACCEL_VIRT_MAGIC
 * @version: NNACCEL_VIRT_VERSION
 * @progress: changes while a job advances
 * @operators: a bit for each operator that the device takes
 * @job_done: the last job that ended
 * @status: how it went, an &enum nnaccel_virt_status
 * @reset_done: copied from @reset once the device has dropped its job and its programs
 * @reset: changed to abandon the job
 * @job: changed to start a job
 * @request: an &enum nnaccel_virt_request
 * @region_count: entries of @regions in use
 * @retired_count: how many programs have ever been put in @retired
 * @program: a number that no other program has
 * @retired: a ring of programs that will not run again
 * @stream: the program's stream, with no extents unless the device asked for it
 * @regions: the job's regions
 * @extents: to the end of the BAR
 */
struct nnaccel_virt_mailbox {
	__le64 magic;
	__le32 version;
	__le32 progress;
	__le64 operators[4];
	__le32 job_done;
	__le32 status;
	__le32 reset_done;

	__le32 reset;
	__le32 job;
	__le32 request;
	__le32 region_count;
	__le32 retired_count;
	__le64 program;
	__le64 retired[NNACCEL_VIRT_RETIRED];
	struct nnaccel_virt_span stream;
	struct nnaccel_virt_span regions[NNACCEL_VIRT_REGIONS];
	struct nnaccel_virt_extent extents[];
};

#endif
