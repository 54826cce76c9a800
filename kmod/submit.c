// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Turning a submit ioctl into a job, and waiting for one. */
#include <drm/drm_syncobj.h>
#include <linux/capability.h>
#include <linux/dma-fence-chain.h>
#include <linux/uaccess.h>

#include "core.h"
#include "trace.h"

#define ALL_ACCESS (NNACCEL_ACCESS_READ | NNACCEL_ACCESS_WRITE)

/*
 * Userspace and other drivers get this fence, not the scheduler's: they may keep it for longer
 * than the device lives, and the scheduler's fences point back into the device.
 */
struct job_fence {
	struct dma_fence base;
	spinlock_t lock; /* for base */
};

struct out_sync {
	struct drm_syncobj *syncobj;
	struct dma_fence_chain *chain;
	u64 point;
};

static const char *fence_name(struct dma_fence *fence)
{
	return NNACCEL_DRIVER_NAME;
}

static void fence_release(struct dma_fence *fence)
{
	dma_fence_free(fence);
	module_put(THIS_MODULE);
}

static const struct dma_fence_ops fence_ops = {
	.get_driver_name = fence_name,
	.get_timeline_name = fence_name,
	.release = fence_release,
};

static bool queue_take_room(struct nnaccel_client *client)
{
	return atomic_add_unless(&client->unfinished, 1, NNACCEL_QUEUE_DEPTH);
}

void nnaccel_queue_make_room(struct nnaccel_client *client)
{
	atomic_dec(&client->unfinished);
	wake_up(&client->room);
}

void nnaccel_job_free(struct nnaccel_job *job)
{
	struct nnaccel_device *ndev = job->client->ndev;
	struct dma_fence *fence;
	unsigned long i;

	if (job->base.s_fence)
		drm_sched_job_cleanup(&job->base);
	xa_for_each(&job->producers, i, fence)
		dma_fence_put(fence);
	xa_destroy(&job->producers);
	for (i = 0; i < job->use_count; i++)
		drm_gem_object_put(&job->uses[i].buffer->base);
	if (job->program)
		nnaccel_program_put(job->program);
	nnaccel_client_put(job->client);
	fence = job->done;
	kfree(job->uses);
	kfree(job);

	if (atomic_dec_and_test(&ndev->live_jobs))
		wake_up_var(&ndev->live_jobs);
	/* Last, because it keeps the module loaded. */
	dma_fence_put(fence);
}

static struct nnaccel_job *job_alloc(struct nnaccel_client *client, u32 region_count)
{
	struct nnaccel_job *job;

	job = kzalloc(struct_size(job, regions, region_count), GFP_KERNEL_ACCOUNT);
	if (!job)
		return NULL;
	job->uses = kcalloc(region_count, sizeof(*job->uses), GFP_KERNEL_ACCOUNT);
	if (!job->uses) {
		kfree(job);
		return NULL;
	}
	job->work.client = client->id;
	job->work.regions = job->regions;
	job->work.region_count = region_count;
	xa_init_flags(&job->producers, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	kref_get(&client->ref);
	job->client = client;
	atomic_inc(&client->ndev->live_jobs);
	return job;
}

/* Takes over the reference to the buffer. */
static void use_buffer(struct nnaccel_job *job, struct nnaccel_buffer *buffer, u32 access)
{
	struct nnaccel_use *use = job->uses;

	while (use < job->uses + job->use_count && use->buffer != buffer)
		use++;
	if (use->buffer)
		drm_gem_object_put(&buffer->base);
	else
		job->use_count++;
	use->buffer = buffer;
	use->access |= access;
}

static int bind_region(struct nnaccel_job *job, struct drm_file *file, u32 index,
		       const struct drm_nnaccel_region *region)
{
	const struct nnaccel_need *need = &job->program->needs[index];
	struct nnaccel_buffer *buffer;
	struct drm_gem_object *obj;

	if (!region->handle)
		return need->access || memchr_inv(region, 0, sizeof(*region)) ? -EINVAL : 0;
	if (!region->access || region->access & ~ALL_ACCESS)
		return -EINVAL;
	obj = drm_gem_object_lookup(file, region->handle);
	if (!obj)
		return -ENOENT;
	buffer = to_nnaccel_buffer(obj);
	use_buffer(job, buffer, region->access);

	if (region->offset > buffer->size || region->size > buffer->size - region->offset ||
	    region->size < need->size || (need->align && !IS_ALIGNED(region->offset, need->align)))
		return -EINVAL;
	if (need->access & ~region->access)
		return -EACCES;
	job->regions[index] = (struct nnaccel_span){
		.sgt = buffer->sgt,
		.offset = region->offset,
		.size = region->size,
		.access = region->access,
	};
	return 0;
}

static int bind_program(struct nnaccel_job *job, struct drm_file *file,
			const struct drm_nnaccel_submit *args)
{
	struct drm_nnaccel_region __user *regions = u64_to_user_ptr(args->regions);
	struct drm_nnaccel_region region;
	struct nnaccel_program *program;
	int err = 0;
	u32 i;

	program = nnaccel_program_get(job->client, args->program);
	if (!program)
		return -ENOENT;
	job->program = program;
	job->work.program = program->id;
	job->work.stream = (struct nnaccel_span){
		.sgt = program->buffer->sgt,
		.size = program->size,
		.access = NNACCEL_ACCESS_READ,
	};
	job->work.preload = args->flags & NNACCEL_SUBMIT_PRELOAD;
	if (job->work.preload ? args->region_count : args->region_count < program->region_count)
		return -EINVAL;

	for (i = 0; !err && i < args->region_count; i++) {
		if (copy_from_user(&region, regions + i, sizeof(region)))
			return -EFAULT;
		err = bind_region(job, file, i, &region);
	}
	return err;
}

/* The scheduler drops a dependency once it has signalled, and its error with it. */
static int add_producer(struct nnaccel_job *job, struct dma_fence *fence)
{
	u32 index;
	int err;

	fence = dma_fence_chain_contained(fence);
	err = xa_alloc(&job->producers, &index, fence, xa_limit_31b, GFP_KERNEL);
	if (!err)
		dma_fence_get(fence);
	return err;
}

static int read_sync(u64 array, u32 index, struct drm_nnaccel_sync *sync)
{
	struct drm_nnaccel_sync __user *syncs = u64_to_user_ptr(array);

	if (copy_from_user(sync, syncs + index, sizeof(*sync)))
		return -EFAULT;
	return sync->pad ? -EINVAL : 0;
}

static int add_in_sync(struct nnaccel_job *job, struct drm_file *file, u64 array, u32 index)
{
	struct drm_nnaccel_sync sync;
	struct dma_fence *fence;
	int err;

	err = read_sync(array, index, &sync);
	if (!err)
		err = drm_syncobj_find_fence(file, sync.handle, sync.point, 0, &fence);
	if (err)
		return err;
	err = add_producer(job, fence);
	if (err) {
		dma_fence_put(fence);
		return err;
	}
	return drm_sched_job_add_dependency(&job->base, fence);
}

static int find_out_sync(struct out_sync *out, struct drm_file *file, u64 array, u32 index)
{
	struct drm_nnaccel_sync sync;
	int err;

	err = read_sync(array, index, &sync);
	if (err)
		return err;
	out->syncobj = drm_syncobj_find(file, sync.handle);
	if (!out->syncobj)
		return -ENOENT;
	if (!sync.point)
		return 0;
	out->point = sync.point;
	out->chain = dma_fence_chain_alloc();
	return out->chain ? 0 : -ENOMEM;
}

static int add_implicit_fences(struct nnaccel_job *job, const struct nnaccel_use *use)
{
	struct drm_gem_object *obj = &use->buffer->base;
	struct dma_resv_iter iter;
	struct dma_fence *fence;
	int err;

	err = dma_resv_reserve_fences(obj->resv, 1);
	if (!err)
		err = drm_sched_job_add_implicit_dependencies(&job->base, obj,
							      use->access & NNACCEL_ACCESS_WRITE);
	if (err || !(use->access & NNACCEL_ACCESS_READ))
		return err;

	/* A writer that has ended may have been made up for by the CPU since. */
	dma_resv_for_each_fence(&iter, obj->resv, DMA_RESV_USAGE_WRITE, fence) {
		err = dma_fence_is_signaled(fence) ? 0 : add_producer(job, fence);
		if (err)
			break;
	}
	return err;
}

/* Nothing may fail from here on: others can see the fence. */
static void job_push(struct nnaccel_job *job, struct nnaccel_queue *queue, struct job_fence *fence,
		     struct out_sync *outs, u32 out_count)
{
	u32 i;

	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	dma_fence_init(&fence->base, &fence_ops, &fence->lock, queue->context, ++queue->seqno);
	job->done = &fence->base;
	drm_sched_job_arm(&job->base);

	for (i = 0; i < job->use_count; i++)
		dma_resv_add_fence(job->uses[i].buffer->base.resv, job->done,
				   job->uses[i].access & NNACCEL_ACCESS_WRITE ?
					   DMA_RESV_USAGE_WRITE : DMA_RESV_USAGE_READ);
	for (i = 0; i < out_count; i++) {
		if (outs[i].chain)
			drm_syncobj_add_point(outs[i].syncobj, outs[i].chain, job->done,
					      outs[i].point);
		else
			drm_syncobj_replace_fence(outs[i].syncobj, job->done);
		outs[i].chain = NULL;
	}
	trace_nnaccel_job_submit(job, 0);
	drm_sched_entity_push_job(&job->base);
}

/* On success the scheduler owns the job. */
static int job_commit(struct nnaccel_job *job, struct nnaccel_queue *queue, struct out_sync *outs,
		      u32 out_count)
{
	struct job_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);
	struct nnaccel_client *client = job->client;
	u32 i, count = job->use_count;
	struct drm_gem_object **objs;
	struct ww_acquire_ctx ctx;
	int err = -ENOMEM;

	objs = kmalloc_array(count, sizeof(*objs), GFP_KERNEL);
	if (!fence || !objs)
		goto out_free;
	/* The job may be gone before these are unlocked. */
	for (i = 0; i < count; i++) {
		objs[i] = &job->uses[i].buffer->base;
		drm_gem_object_get(objs[i]);
	}

	err = mutex_lock_interruptible(&client->submit_lock);
	if (err)
		goto out_put;
	err = drm_gem_lock_reservations(objs, count, &ctx);
	if (err)
		goto out_unlock;
	for (i = 0; !err && i < count; i++)
		err = add_implicit_fences(job, &job->uses[i]);
	if (!err) {
		job_push(job, queue, fence, outs, out_count);
		fence = NULL;
	}
	drm_gem_unlock_reservations(objs, count, &ctx);
out_unlock:
	mutex_unlock(&client->submit_lock);
out_put:
	for (i = 0; i < count; i++)
		drm_gem_object_put(objs[i]);
out_free:
	kfree(objs);
	kfree(fence);
	return err;
}

static int job_submit(struct nnaccel_job *job, struct drm_file *file,
		      const struct drm_nnaccel_submit *args)
{
	struct nnaccel_queue *queue = &job->client->queues[args->priority];
	struct out_sync *outs;
	int err;
	u32 i;

	outs = kcalloc(args->out_sync_count, sizeof(*outs), GFP_KERNEL);
	if (!outs)
		return -ENOMEM;
	err = bind_program(job, file, args);
	if (!err)
		err = nnaccel_drm_sched_job_init(&job->base, &queue->entity, job->client->id);
	for (i = 0; !err && i < args->in_sync_count; i++)
		err = add_in_sync(job, file, args->in_syncs, i);
	for (i = 0; !err && i < args->out_sync_count; i++)
		err = find_out_sync(&outs[i], file, args->out_syncs, i);
	if (!err)
		err = job_commit(job, queue, outs, args->out_sync_count);

	for (i = 0; i < args->out_sync_count && outs[i].syncobj; i++) {
		dma_fence_chain_free(outs[i].chain);
		drm_syncobj_put(outs[i].syncobj);
	}
	kfree(outs);
	return err;
}

int nnaccel_submit_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct nnaccel_client *client = file->driver_priv;
	struct drm_nnaccel_submit *args = data;
	struct nnaccel_job *job;
	int err;

	if (!client->ndev->has_sched)
		return -EOPNOTSUPP;
	if (args->flags & ~(NNACCEL_SUBMIT_NONBLOCK | NNACCEL_SUBMIT_PRELOAD) ||
	    args->priority >= NNACCEL_PRIORITY_COUNT || args->region_count > NNACCEL_MAX_REGIONS ||
	    args->in_sync_count > NNACCEL_MAX_SYNCS || args->out_sync_count > NNACCEL_MAX_SYNCS)
		return -EINVAL;
	if (args->priority == NNACCEL_PRIORITY_HIGH && !capable(CAP_SYS_NICE))
		return -EPERM;
	/* A job that slips past this test fails when its turn comes. */
	if (READ_ONCE(client->ndev->dead))
		return -ENODEV;

	if (args->flags & NNACCEL_SUBMIT_NONBLOCK)
		err = queue_take_room(client) ? 0 : -EBUSY;
	else
		err = wait_event_interruptible(client->room, queue_take_room(client));
	if (err)
		return err;

	job = job_alloc(client, args->region_count);
	err = job ? job_submit(job, file, args) : -ENOMEM;
	if (err) {
		if (job)
			nnaccel_job_free(job);
		nnaccel_queue_make_room(client);
	}
	return err;
}

int nnaccel_wait_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_nnaccel_wait *args = data;
	struct dma_fence *fence;
	long left;
	int err;

	if (args->flags || args->pad || args->deadline_ns < 0)
		return -EINVAL;
	err = drm_syncobj_find_fence(file, args->syncobj, 0, 0, &fence);
	if (err)
		return err;

	left = dma_fence_wait_timeout(fence, true, drm_timeout_abs_to_jiffies(args->deadline_ns));
	if (left > 0)
		args->status = min(dma_fence_get_status(dma_fence_chain_contained(fence)), 0);
	else
		err = left ?: -ETIME;
	dma_fence_put(fence);
	return err;
}
