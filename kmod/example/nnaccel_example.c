// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The smallest engine, in a module of its own: a vendor's starting point. Its program is one word,
 * the number of bytes that it may write to region 0. A work item stands in for the hardware and
 * its interrupt, and writes nothing.
 */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/workqueue.h>

#include "engine.h"

#define EXAMPLE_ALIGN 16

struct example {
	struct nnaccel_engine engine;
	struct work_struct interrupt;
};

#define to_example(ptr) container_of(ptr, struct example, engine)

static int example_validate(struct nnaccel_engine *engine, const void *stream, size_t size,
			    struct nnaccel_need *needs)
{
	if (size != sizeof(__le32))
		return -EINVAL;
	needs[0].size = le32_to_cpup(stream);
	needs[0].access = NNACCEL_ACCESS_WRITE;
	needs[0].align = EXAMPLE_ALIGN;
	return 0;
}

static int example_run(struct nnaccel_engine *engine, const struct nnaccel_work *work)
{
	if (work->preload) {
		nnaccel_engine_done(engine, 0);
		return 0;
	}
	/* A real driver writes these to its registers. */
	dev_dbg(engine->dev, "stream at %#llx, region at %#llx\n",
		(u64)nnaccel_span_address(&work->stream),
		(u64)nnaccel_span_address(&work->regions[0]));
	schedule_work(&to_example(engine)->interrupt);
	return 0;
}

static void example_interrupt(struct work_struct *work)
{
	nnaccel_engine_done(&container_of(work, struct example, interrupt)->engine, 0);
}

static u64 example_progress(struct nnaccel_engine *engine)
{
	return 0;
}

static int example_reset(struct nnaccel_engine *engine)
{
	cancel_work_sync(&to_example(engine)->interrupt);
	return 0;
}

static const struct nnaccel_engine_ops example_ops = {
	.validate = example_validate,
	.run = example_run,
	.progress = example_progress,
	.reset = example_reset,
};

static struct example example = {
	.engine = { .ops = &example_ops, .name = "example", .contiguous = true },
};

static int __init example_init(void)
{
	const struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(40),
	};
	struct platform_device *pdev = platform_device_register_full(&info);
	int err;

	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	INIT_WORK(&example.interrupt, example_interrupt);
	example.engine.dev = &pdev->dev;
	err = nnaccel_engine_register(&example.engine);
	if (err)
		platform_device_unregister(pdev);
	return err;
}
module_init(example_init);

static void __exit example_exit(void)
{
	nnaccel_engine_unregister(&example.engine);
	platform_device_unregister(to_platform_device(example.engine.dev));
}
module_exit(example_exit);

MODULE_DESCRIPTION("An example engine for nnaccel");
MODULE_LICENSE("Dual MIT/GPL");
