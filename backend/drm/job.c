// SPDX-License-Identifier: MIT
/* Programs and jobs. A run is one ioctl to submit and one to wait. */
#include <errno.h>
#include <nnaccel/context.h>
#include <stdlib.h>
#include <xf86drm.h>

#include "backend/drm/handle.h"

_Static_assert(NNA_READ == NNACCEL_ACCESS_READ && NNA_WRITE == NNACCEL_ACCESS_WRITE,
	       "access is passed on as it is");

struct node_job {
	struct node *node;
	uint32_t program, flags, region_count;
	struct drm_nnaccel_sync done;
	struct drm_nnaccel_sync fences[NNA_MAX_FENCES]; /* made when first needed */
	struct drm_nnaccel_region regions[];
};

enum nna_status node_job_create(struct node *node, uint32_t program, uint32_t region_count,
				struct node_job **result)
{
	struct node_job *job = calloc(1, sizeof(*job) + region_count * sizeof(job->regions[0]));

	if (!job)
		return nna_no_memory();
	if (drmSyncobjCreate(node->fd, 0, &job->done.handle)) {
		enum nna_status status = node_fail(errno, "create a fence");

		free(job);
		return status;
	}
	job->node = node;
	job->program = program;
	job->region_count = region_count;
	*result = job;
	return NNA_OK;
}

void node_job_destroy(struct node_job *job)
{

	for (uint32_t i = 0; i < job->region_count; i++)
		node_put_handle(job->node, job->regions[i].handle);
	for (uint32_t i = 0; i < NNA_MAX_FENCES && job->fences[i].handle; i++)
		drmSyncobjDestroy(job->node->fd, job->fences[i].handle);
	drmSyncobjDestroy(job->node->fd, job->done.handle);
	free(job);
}

enum nna_status node_job_bind(struct node_job *job, uint32_t region, struct nna_buffer *buffer,
			      size_t offset, size_t size, enum nna_access access)
{
	uint32_t handle;
	enum nna_status status = node_get_handle(job->node, nna_buffer_fd(buffer), &handle);

	if (status)
		return status;
	node_put_handle(job->node, job->regions[region].handle);
	job->regions[region] = (struct drm_nnaccel_region){ handle, access, offset, size };
	return NNA_OK;
}

static enum nna_status submit(struct node_job *job, uint32_t fence_count)
{
	struct drm_nnaccel_submit request = {
		.program = job->program,
		.flags = job->flags,
		.regions = (uintptr_t)job->regions,
		.region_count = job->region_count,
		.in_syncs = (uintptr_t)job->fences,
		.in_sync_count = fence_count,
		.out_syncs = (uintptr_t)&job->done,
		.out_sync_count = 1,
	};

	if (drmIoctl(job->node->fd, DRM_IOCTL_NNACCEL_SUBMIT, &request))
		return node_fail(errno, "submit the job");
	return NNA_OK;
}

enum nna_status node_job_wait(struct node_job *job)
{
	struct drm_nnaccel_wait wait = { .syncobj = job->done.handle, .deadline_ns = INT64_MAX };
	int error = drmIoctl(job->node->fd, DRM_IOCTL_NNACCEL_WAIT, &wait) ? errno : -wait.status;

	return error ? node_fail(error, job->flags ? "load the program" : "run the job") : NNA_OK;
}

enum nna_status node_job_run(struct node_job *job)
{
	enum nna_status status = submit(job, 0);

	return status ? status : node_job_wait(job);
}

enum nna_status node_job_submit(struct node_job *job, const int *fences, uint32_t fence_count,
				int *done)
{
	int fd = job->node->fd;
	enum nna_status status;

	for (uint32_t i = 0; i < fence_count; i++) {
		if (!job->fences[i].handle && drmSyncobjCreate(fd, 0, &job->fences[i].handle))
			return node_fail(errno, "create a fence");
		if (drmSyncobjImportSyncFile(fd, job->fences[i].handle, fences[i]))
			return nna_fail(NNA_UNSUPPORTED, "fence %u is not a sync file", i);
	}
	status = submit(job, fence_count);
	if (!status && drmSyncobjExportSyncFile(fd, job->done.handle, done)) {
		int error = errno;

		/* The caller will take the run for ended, and reuse its buffers. */
		node_job_wait(job);
		status = node_fail(error, "export the job's fence");
	}
	return status;
}

enum nna_status node_load(struct node *node, const void *stream, size_t size, uint32_t *program)
{
	struct drm_nnaccel_program_create create = { .stream = (uintptr_t)stream, .size = size };
	struct node_job *job = NULL;
	enum nna_status status;

	if (drmIoctl(node->fd, DRM_IOCTL_NNACCEL_PROGRAM_CREATE, &create))
		return node_fail(errno, "load the program");
	*program = create.handle;
	status = node_job_create(node, *program, 0, &job);
	if (job) {
		job->flags = NNACCEL_SUBMIT_PRELOAD;
		status = node_job_run(job);
		node_job_destroy(job);
	}
	if (status)
		node_unload(node, *program);
	return status;
}

void node_unload(struct node *node, uint32_t program)
{
	struct drm_nnaccel_program_destroy destroy = { .handle = program };

	drmIoctl(node->fd, DRM_IOCTL_NNACCEL_PROGRAM_DESTROY, &destroy);
}
