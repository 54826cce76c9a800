/* SPDX-License-Identifier: MIT */
/* nnaccel.ko as a backend sees it: a node, its buffers and programs, and jobs to run them. */
#ifndef BACKEND_DRM_NODE_H
#define BACKEND_DRM_NODE_H

#include <nnaccel/backend.h>
#include <pthread.h>

#include "uapi/nnaccel_drm.h"

/* Threads may share a node. */
struct node {
	int fd;
	struct drm_nnaccel_query info;
	char description[64];

	pthread_mutex_t lock; /* guards the list */
	struct node_handle *handles;
};

/* These three fit struct nna_backend, for a backend whose device is a node. */
enum nna_status node_open(const char *engine, struct nna_device *device);
void node_close(void *priv);
enum nna_status node_alloc(void *priv, size_t size, enum nna_memory kind,
			   struct nna_buffer **buffer);

/* Returns once the device has accepted the program too. */
enum nna_status node_load(struct node *node, const void *stream, size_t size, uint32_t *program);
void node_unload(struct node *node, uint32_t program);

/* A program with its regions bound, to run any number of times, by one thread at a time. */
struct node_job;

enum nna_status node_job_create(struct node *node, uint32_t program, uint32_t region_count,
				struct node_job **result);
/* NNA_UNSUPPORTED if the device cannot reach the buffer. */
enum nna_status node_job_bind(struct node_job *job, uint32_t region, struct nna_buffer *buffer,
			      size_t offset, size_t size, enum nna_access access);

/* These four do what their namesakes in struct nna_backend do. */
void node_job_destroy(struct node_job *job);
enum nna_status node_job_run(struct node_job *job);
enum nna_status node_job_submit(struct node_job *job, const int *fences, uint32_t fence_count,
				int *done);
enum nna_status node_job_wait(struct node_job *job);

#endif
