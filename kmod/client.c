// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* An open file: its queues, and the memory that it is charged for. */
#include "core.h"

static const enum drm_sched_priority sched_priority[NNACCEL_PRIORITY_COUNT] = {
	[NNACCEL_PRIORITY_LOW] = DRM_SCHED_PRIORITY_LOW,
	[NNACCEL_PRIORITY_NORMAL] = DRM_SCHED_PRIORITY_NORMAL,
	[NNACCEL_PRIORITY_HIGH] = DRM_SCHED_PRIORITY_HIGH,
};

static int queues_init(struct nnaccel_client *client)
{
	struct drm_gpu_scheduler *sched = &client->ndev->sched;
	unsigned int i;
	int err;

	for (i = 0; i < NNACCEL_PRIORITY_COUNT; i++) {
		struct nnaccel_queue *queue = &client->queues[i];

		queue->context = dma_fence_context_alloc(1);
		err = drm_sched_entity_init(&queue->entity, sched_priority[i], &sched, 1, NULL);
		if (err)
			return err;
		client->queue_count++;
	}
	return 0;
}

int nnaccel_client_open(struct drm_device *drm, struct drm_file *file)
{
	static atomic64_t last_id;
	struct nnaccel_client *client;
	int err;

	client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;
	kref_init(&client->ref);
	client->ndev = to_nnaccel_device(drm);
	client->id = atomic64_inc_return(&last_id);
	xa_init_flags(&client->programs, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&client->room);
	mutex_init(&client->submit_lock);

	err = client->ndev->has_sched ? queues_init(client) : 0;
	if (err) {
		nnaccel_client_put(client);
		return err;
	}
	file->driver_priv = client;
	return 0;
}

/*
 * Queued jobs are cancelled as their turn comes, and the queues stay until they are empty. Having
 * the scheduler kill the jobs would, on Linux 6.1, block on foreign fences and leak our own.
 */
void nnaccel_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct nnaccel_client *client = file->driver_priv;
	struct nnaccel_program *program;
	unsigned long handle;

	WRITE_ONCE(client->closed, true);
	xa_for_each(&client->programs, handle, program)
		nnaccel_program_put(program);
	xa_destroy(&client->programs);
	nnaccel_client_put(client);
}

static void client_release(struct kref *ref)
{
	struct nnaccel_client *client = container_of(ref, struct nnaccel_client, ref);

	while (client->queue_count)
		drm_sched_entity_fini(&client->queues[--client->queue_count].entity);
	kfree(client);
}

void nnaccel_client_put(struct nnaccel_client *client)
{
	kref_put(&client->ref, client_release);
}

/* A charge holds a reference to the client. */
int nnaccel_client_charge(struct nnaccel_client *client, u64 size)
{
	s64 used = atomic64_read(&client->memory);
	u64 limit = nnaccel_memory_limit();

	do {
		if (size > limit || used > limit - size)
			return -ENOSPC;
	} while (!atomic64_try_cmpxchg(&client->memory, &used, used + size));
	kref_get(&client->ref);
	return 0;
}

void nnaccel_client_uncharge(struct nnaccel_client *client, u64 size)
{
	atomic64_sub(size, &client->memory);
	nnaccel_client_put(client);
}

int nnaccel_query_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct nnaccel_client *client = file->driver_priv;
	struct drm_nnaccel_query *args = data;
	int idx;

	if (args->flags)
		return -EINVAL;
	if (READ_ONCE(client->ndev->dead) || !drm_dev_enter(drm, &idx))
		return -ENODEV;
	strscpy_pad(args->engine, client->ndev->engine->name, sizeof(args->engine));
	memcpy(args->config, client->ndev->engine->config, sizeof(args->config));
	drm_dev_exit(idx);

	args->timeout_ms = nnaccel_timeout_ms();
	args->memory_limit = nnaccel_memory_limit();
	args->memory_used = atomic64_read(&client->memory);
	return 0;
}
