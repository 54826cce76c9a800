/* SPDX-License-Identifier: MIT */
/*
 * What the kselftests share. A call that a test may expect to fail returns 0 or a negative error
 * number; the others end the test if they fail.
 */
#ifndef RIG_H
#define RIG_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "uapi/nnaccel_drm.h"
#include "uapi/nnaccel_stream.h"

#define must(condition) \
	((condition) ? (void)0 : err(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

#define ELEMENTS 1500
#define BYTES (ELEMENTS * sizeof(int32_t)) /* more than a page, and not a multiple of one */
#define PAGES_BYTES 8192
#define SHORT_TIMEOUT_MS 400
#define VIRT_STATE "/sys/kernel/debug/nnaccel/0000:*/state"

enum {
	A,
	B,
	SUM,
	REGIONS
};

/* SUM = A + B in int32, each in the region of its number. */
struct add_stream {
	struct nnaccel_stream_header header;
	struct nnaccel_stream_tensor tensors[REGIONS];
	struct nnaccel_stream_command command;
	uint32_t op, input_count, output_count, pad;
	uint32_t params[NNACCEL_STREAM_PARAM_WORDS];
	uint32_t operands[REGIONS + 1];
};

struct buffer {
	uint32_t handle;
	int32_t *data;
};

/* A client with an addition ready to submit. Tests change the parts that they are about. */
struct rig {
	int fd;
	struct buffer buffers[REGIONS];
	struct drm_nnaccel_region regions[REGIONS];
	struct drm_nnaccel_sync in, out;
	struct drm_nnaccel_submit submit;
};

/* A fence that the test signals, on a buffer of vgem's. */
struct gate {
	int vgem, dmabuf, sync_file;
	uint32_t fence;
};

int request(int fd, unsigned long number, void *argument);
int open_engine(const char *engine);
int open_driver(const char *driver);
struct drm_nnaccel_query query(int fd);

int write_file(const char *path, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The start of the first file that matches, or "". The next call overwrites it. */
const char *read_file(const char *pattern);
/* The number after @key in such a file. */
uint64_t read_number(const char *pattern, const char *key);
void set_parameter(const char *name, unsigned int value);
void wait_until_busy(void);

struct buffer buffer_create(int fd, size_t size);
int buffer_export(int fd, uint32_t handle);
uint32_t buffer_import(int fd, int dmabuf);
void *dmabuf_map(int dmabuf, size_t size);
void dmabuf_sync(int dmabuf, uint64_t flags);

/* With `--fault labelled`, a label such as "hang" makes the device misbehave. */
struct add_stream add_stream(const char *label);
int program_try(int fd, const void *stream, size_t size, uint32_t *handle);
uint32_t program_create(int fd, const char *label);

uint32_t syncobj_create(int fd);
int syncobj_export(int fd, uint32_t syncobj);
int sync_file_status(int sync_file);
/* The job's status once it has ended. */
int job_status(int fd, uint32_t syncobj);
bool job_is_pending(int fd, uint32_t syncobj);

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);
/* Give A and B new values that depend on @seed, and spoil SUM. */
void rig_fill(struct rig *rig, uint32_t seed);
bool rig_sum_is_right(const struct rig *rig);
int rig_submit(struct rig *rig);
/* Submit this program with a new out syncobj, which is returned. */
uint32_t rig_start(struct rig *rig, uint32_t program);
/* Submit and wait; the ioctl's error or else the job's status. */
int rig_run(struct rig *rig);
/* Whether a fresh addition runs and is right. */
bool rig_works(struct rig *rig);
void rig_wait_for(struct rig *rig, uint32_t syncobj, uint64_t point);
void rig_wait_for_sync_file(struct rig *rig, int sync_file);

struct gate gate_create(void);
void gate_open(struct gate *gate);

#endif
