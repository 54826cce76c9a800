// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Programs: streams that were copied out of userspace's reach and then validated. */
#include <linux/dma-mapping.h>
#include <linux/highmem.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "core.h"

static void program_release(struct kref *ref)
{
	struct nnaccel_program *program = container_of(ref, struct nnaccel_program, ref);
	struct nnaccel_device *ndev = to_nnaccel_device(program->buffer->base.dev);

	mutex_lock(&ndev->engine_lock);
	if (program->id && !ndev->dead && ndev->engine->ops->forget)
		ndev->engine->ops->forget(ndev->engine, program->id);
	mutex_unlock(&ndev->engine_lock);
	drm_gem_object_put(&program->buffer->base);
	kfree(program);
}

void nnaccel_program_put(struct nnaccel_program *program)
{
	kref_put(&program->ref, program_release);
}

struct nnaccel_program *nnaccel_program_get(struct nnaccel_client *client, u32 handle)
{
	struct nnaccel_program *program;

	xa_lock(&client->programs);
	program = xa_load(&client->programs, handle);
	if (program)
		kref_get(&program->ref);
	xa_unlock(&client->programs);
	return program;
}

static int program_load(struct nnaccel_program *program, const void __user *source)
{
	struct nnaccel_device *ndev = to_nnaccel_device(program->buffer->base.dev);
	void *stream = nnaccel_buffer_vmap(program->buffer);
	int err, idx;

	if (!stream)
		return -ENOMEM;
	/* Userspace can stall this copy at will, so it must not hold up an unplug. */
	if (copy_from_user(stream, source, program->size)) {
		err = -EFAULT;
	} else if (!drm_dev_enter(&ndev->drm, &idx)) {
		err = -ENODEV;
	} else {
		err = ndev->engine->ops->validate(ndev->engine, stream, program->size,
						  program->needs);
		flush_kernel_vmap_range(stream, program->size);
		dma_sync_sgtable_for_device(ndev->drm.dev, program->buffer->sgt, DMA_BIDIRECTIONAL);
		drm_dev_exit(idx);
	}
	vunmap(stream);
	return err;
}

static struct nnaccel_program *program_create(struct nnaccel_client *client, u64 size)
{
	struct nnaccel_program *program;
	struct nnaccel_buffer *buffer;

	buffer = nnaccel_buffer_create(client, size);
	if (IS_ERR(buffer))
		return ERR_CAST(buffer);
	program = kzalloc(sizeof(*program), GFP_KERNEL_ACCOUNT);
	if (!program) {
		drm_gem_object_put(&buffer->base);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&program->ref);
	program->buffer = buffer;
	program->size = size;
	return program;
}

int nnaccel_program_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct nnaccel_client *client = file->driver_priv;
	struct drm_nnaccel_program_create *args = data;
	struct nnaccel_program *program;
	static atomic64_t last_id;
	int err, i;

	if (!client->ndev->has_sched)
		return -EOPNOTSUPP;
	if (args->flags || args->size > NNACCEL_MAX_PROGRAM_SIZE)
		return -EINVAL;
	program = program_create(client, args->size);
	if (IS_ERR(program))
		return PTR_ERR(program);

	err = program_load(program, u64_to_user_ptr(args->stream));
	if (!err) {
		for (i = 0; i < NNACCEL_MAX_REGIONS; i++)
			if (program->needs[i].access)
				program->region_count = i + 1;
		program->id = atomic64_inc_return(&last_id);
		err = xa_alloc(&client->programs, &args->handle, program, xa_limit_31b, GFP_KERNEL);
	}
	if (err)
		nnaccel_program_put(program);
	return err;
}

int nnaccel_program_destroy_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_nnaccel_program_destroy *args = data;
	struct nnaccel_client *client = file->driver_priv;
	struct nnaccel_program *program;

	if (args->pad)
		return -EINVAL;
	program = xa_erase(&client->programs, args->handle);
	if (!program)
		return -ENOENT;
	nnaccel_program_put(program);
	return 0;
}
