// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The virt engine: a host process behind QEMU's ivshmem-doorbell. See nnaccel_virt.h. */
#include <linux/debugfs.h>
#include <linux/interrupt.h>
#include <linux/iopoll.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "engines/engines.h"
#include "engines/ivshmem.h"
#include "nnaccel_virt.h"

#define ANSWER_TIMEOUT_US (3 * USEC_PER_SEC)
#define PING_COUNT 1000

static_assert(NNACCEL_VIRT_REGIONS == NNACCEL_MAX_REGIONS);

/* The mailbox may hold anything at any time, so nothing is read back from it but answers. */
struct virt {
	struct nnaccel_engine engine;
	struct nnaccel_ivshmem link;
	struct nnaccel_virt_mailbox *mailbox;
	u32 extent_limit;
	u32 reset;
	u32 retired_count;
	struct completion pong;

	spinlock_t lock; /* against the interrupt; all below */
	const struct nnaccel_work *work;
	bool pinging;
	bool stream_sent;
	u32 extent_count;
	u32 job;
};

#define to_virt(ptr) container_of(ptr, struct virt, engine)

static void publish(struct virt *virt, __le32 *counter, u32 value)
{
	/* What a counter announces must reach the device before the counter does. */
	virt_store_release(counter, cpu_to_le32(value));
	nnaccel_ivshmem_ring(&virt->link);
}

static void post(struct virt *virt, enum nnaccel_virt_request request)
{
	virt->mailbox->request = cpu_to_le32(request);
	publish(virt, &virt->mailbox->job, ++virt->job);
}

static int describe(struct virt *virt, struct nnaccel_virt_span *to,
		    const struct nnaccel_span *span)
{
	u64 skip = span->offset, left = span->size;
	u32 first = virt->extent_count;
	struct scatterlist *sg;

	for (sg = left ? span->sgt->sgl : NULL; sg && left; sg = sg_next(sg)) {
		struct nnaccel_virt_extent *extent;
		u64 size = sg_dma_len(sg);

		if (skip >= size) {
			skip -= size;
			continue;
		}
		if (virt->extent_count == virt->extent_limit)
			return -E2BIG;
		size = min(size - skip, left);
		extent = &virt->mailbox->extents[virt->extent_count++];
		extent->address = cpu_to_le64(sg_dma_address(sg) + skip);
		extent->size = cpu_to_le64(size);
		left -= size;
		skip = 0;
	}
	*to = (struct nnaccel_virt_span){
		.first = cpu_to_le32(first),
		.count = cpu_to_le32(virt->extent_count - first),
		.access = cpu_to_le32(span->access),
	};
	return 0;
}

static void post_work(struct virt *virt)
{
	post(virt, virt->work->preload ? NNACCEL_VIRT_PRELOAD : NNACCEL_VIRT_RUN);
}

static int virt_run(struct nnaccel_engine *engine, const struct nnaccel_work *work)
{
	struct virt *virt = to_virt(engine);
	struct nnaccel_virt_mailbox *mailbox = virt->mailbox;
	int err = 0;
	u32 i;

	spin_lock_irq(&virt->lock);
	virt->extent_count = 0;
	virt->stream_sent = false;
	mailbox->program = cpu_to_le64(work->program);
	mailbox->stream.count = 0;
	mailbox->region_count = cpu_to_le32(work->region_count);
	for (i = 0; !err && i < work->region_count; i++)
		err = describe(virt, &mailbox->regions[i], &work->regions[i]);
	if (!err) {
		virt->work = work;
		post_work(virt);
	}
	spin_unlock_irq(&virt->lock);
	return err;
}

static int status_error(u32 status)
{
	switch (status) {
	case NNACCEL_VIRT_OK:
		return 0;
	case NNACCEL_VIRT_INVALID:
		return -EINVAL;
	case NNACCEL_VIRT_UNSUPPORTED:
		return -EOPNOTSUPP;
	case NNACCEL_VIRT_NO_MEMORY:
		return -ENOMEM;
	default:
		return -EIO;
	}
}

static void take_answer(struct virt *virt)
{
	u32 status = le32_to_cpu(READ_ONCE(virt->mailbox->status));
	int err = status_error(status);

	if (status == NNACCEL_VIRT_NEED_STREAM && !virt->stream_sent) {
		virt->stream_sent = true;
		err = describe(virt, &virt->mailbox->stream, &virt->work->stream);
		if (!err) {
			post_work(virt);
			return;
		}
	}
	virt->work = NULL;
	nnaccel_engine_done(&virt->engine, err);
}

static irqreturn_t virt_interrupt(int irq, void *data)
{
	struct virt *virt = data;

	spin_lock(&virt->lock);
	if (le32_to_cpu(READ_ONCE(virt->mailbox->job_done)) == virt->job) {
		/* The status and the job's output were written before job_done. */
		virt_rmb();
		if (virt->work)
			take_answer(virt);
		else if (virt->pinging)
			complete(&virt->pong);
		virt->pinging = false;
	}
	spin_unlock(&virt->lock);
	return IRQ_HANDLED;
}

static u64 virt_progress(struct nnaccel_engine *engine)
{
	return le32_to_cpu(READ_ONCE(to_virt(engine)->mailbox->progress));
}

static int virt_reset(struct nnaccel_engine *engine)
{
	struct virt *virt = to_virt(engine);
	__le32 wanted = cpu_to_le32(++virt->reset), seen;
	int err;

	spin_lock_irq(&virt->lock);
	virt->work = NULL;
	spin_unlock_irq(&virt->lock);

	publish(virt, &virt->mailbox->reset, virt->reset);
	err = read_poll_timeout(READ_ONCE, seen, seen == wanted, USEC_PER_MSEC, ANSWER_TIMEOUT_US,
				false, virt->mailbox->reset_done);
	if (err)
		pci_clear_master(to_pci_dev(engine->dev));
	return err;
}

static void virt_forget(struct nnaccel_engine *engine, u64 program)
{
	struct virt *virt = to_virt(engine);

	virt->mailbox->retired[virt->retired_count++ % NNACCEL_VIRT_RETIRED] = cpu_to_le64(program);
	publish(virt, &virt->mailbox->retired_count, virt->retired_count);
}

static const struct nnaccel_engine_ops virt_ops = {
	.validate = nnaccel_virt_validate,
	.run = virt_run,
	.progress = virt_progress,
	.reset = virt_reset,
	.forget = virt_forget,
};

/* The mean time from the doorbell to a woken thread, with no job: the floor for a submit. */
static int round_trip_get(void *data, u64 *ns)
{
	struct virt *virt = data;
	int i, err;

	err = nnaccel_engine_suspend(&virt->engine);
	if (err)
		return err;
	*ns = ktime_get_ns();
	for (i = 0; !err && i < PING_COUNT; i++) {
		spin_lock_irq(&virt->lock);
		reinit_completion(&virt->pong);
		virt->pinging = true;
		post(virt, NNACCEL_VIRT_PING);
		spin_unlock_irq(&virt->lock);
		if (!wait_for_completion_timeout(&virt->pong, usecs_to_jiffies(ANSWER_TIMEOUT_US)))
			err = -ETIMEDOUT;
	}
	*ns = div_u64(ktime_get_ns() - *ns, PING_COUNT);
	nnaccel_engine_resume(&virt->engine);
	return err;
}
DEFINE_DEBUGFS_ATTRIBUTE(round_trip_fops, round_trip_get, NULL, "%llu\n");

static int map_mailbox(struct virt *virt, struct pci_dev *pdev)
{
	struct nnaccel_virt_mailbox *mailbox;
	int err;

	err = nnaccel_ivshmem_open(&virt->link, pdev, NNACCEL_VIRT_MAGIC, sizeof(*mailbox));
	if (err)
		return err;
	mailbox = virt->link.memory;
	if (le32_to_cpu(mailbox->version) != NNACCEL_VIRT_VERSION)
		return dev_err_probe(&pdev->dev, -EPROTO, "unknown device version\n");

	virt->mailbox = mailbox;
	virt->extent_limit = (virt->link.size - sizeof(*mailbox)) / sizeof(mailbox->extents[0]);
	virt->job = le32_to_cpu(mailbox->job);
	virt->reset = le32_to_cpu(mailbox->reset);
	virt->retired_count = le32_to_cpu(mailbox->retired_count);
	return 0;
}

static int virt_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	struct virt *virt;
	int err, i;

	virt = devm_kzalloc(dev, sizeof(*virt), GFP_KERNEL);
	if (!virt)
		return -ENOMEM;
	spin_lock_init(&virt->lock);
	init_completion(&virt->pong);
	virt->engine = (struct nnaccel_engine){ .dev = dev, .ops = &virt_ops, .name = "virt" };
	pci_set_drvdata(pdev, virt);

	err = map_mailbox(virt, pdev);
	if (!err)
		err = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(64));
	if (err)
		return err;
	dma_set_max_seg_size(dev, UINT_MAX);
	for (i = 0; i < ARRAY_SIZE(virt->engine.config); i++)
		virt->engine.config[i] = le64_to_cpu(virt->mailbox->operators[i]);

	err = devm_request_irq(dev, virt->link.irq, virt_interrupt, 0, KBUILD_MODNAME, virt);
	if (!err)
		err = virt_reset(&virt->engine);
	if (!err)
		err = nnaccel_engine_register(&virt->engine);
	if (err)
		return err;
	debugfs_create_file_unsafe("round_trip_ns", 0400, virt->engine.debugfs, virt,
				   &round_trip_fops);
	return 0;
}

static void virt_remove(struct pci_dev *pdev)
{
	struct virt *virt = pci_get_drvdata(pdev);

	nnaccel_engine_unregister(&virt->engine);
}

static int virt_suspend(struct device *dev)
{
	struct virt *virt = dev_get_drvdata(dev);

	return nnaccel_engine_suspend(&virt->engine);
}

static int virt_resume(struct device *dev)
{
	struct virt *virt = dev_get_drvdata(dev);

	nnaccel_engine_resume(&virt->engine);
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(virt_pm_ops, virt_suspend, virt_resume);

static struct pci_driver virt_driver = {
	.name = KBUILD_MODNAME,
	.id_table = nnaccel_ivshmem_ids,
	.probe = virt_probe,
	.remove = virt_remove,
	.driver.pm = pm_sleep_ptr(&virt_pm_ops),
};

int nnaccel_virt_init(void)
{
	return pci_register_driver(&virt_driver);
}

void nnaccel_virt_exit(void)
{
	pci_unregister_driver(&virt_driver);
}
