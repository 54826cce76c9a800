/* SPDX-License-Identifier: MIT */
/* What node.c does for job.c. */
#ifndef BACKEND_DRM_HANDLE_H
#define BACKEND_DRM_HANDLE_H

#include "backend/drm/node.h"

/* The status and sentence for an error number from the module, while doing @what. */
enum nna_status node_fail(int error, const char *what);

/* Counted references to GEM handles: importing a dma-buf twice gives the same handle. */
enum nna_status node_get_handle(struct node *node, int dmabuf, uint32_t *handle);
void node_put_handle(struct node *node, uint32_t handle);

#endif
