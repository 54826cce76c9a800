// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The life of a node. */
#include <linux/debugfs.h>

#include "core.h"

static int device_init(struct nnaccel_engine *engine)
{
	struct nnaccel_device *ndev;
	int err;

	ndev = devm_drm_dev_alloc(engine->dev, &nnaccel_driver, struct nnaccel_device, drm);
	if (IS_ERR(ndev))
		return PTR_ERR(ndev);
	ndev->engine = engine;
	engine->core = ndev;
	mutex_init(&ndev->buffers_lock);
	INIT_LIST_HEAD(&ndev->buffers);
	mutex_init(&ndev->engine_lock);

	if (engine->ops) {
		err = nnaccel_sched_init(ndev);
		if (err)
			return err;
	}
	return drm_dev_register(&ndev->drm, 0);
}

/**
 * nnaccel_engine_register() - give an engine its device node
 * @engine: filled in, and ready for jobs
 *
 * Return: 0 or a negative error number.
 */
int nnaccel_engine_register(struct nnaccel_engine *engine)
{
	int err;

	if (!devres_open_group(engine->dev, engine, GFP_KERNEL))
		return -ENOMEM;
	err = device_init(engine);
	if (err) {
		devres_release_group(engine->dev, engine);
		return err;
	}
	devres_close_group(engine->dev, engine);
	nnaccel_debugfs_init(engine->core);
	return 0;
}
EXPORT_SYMBOL_GPL(nnaccel_engine_register);

/**
 * nnaccel_engine_unregister() - take an engine away, from the driver's remove()
 * @engine: a registered engine
 *
 * Resets the engine and fails its jobs with -ENODEV. The core does not call it again, so its module
 * may go. Files may stay open, and mapped buffers keep their contents.
 */
void nnaccel_engine_unregister(struct nnaccel_engine *engine)
{
	struct nnaccel_device *ndev = engine->core;

	debugfs_remove(engine->debugfs);
	drm_dev_unplug(&ndev->drm);
	if (ndev->has_sched)
		nnaccel_sched_stop(ndev);
	nnaccel_buffers_unmap(ndev);
	devres_release_group(engine->dev, engine);
}
EXPORT_SYMBOL_GPL(nnaccel_engine_unregister);
