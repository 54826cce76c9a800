// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Seeing inside: fdinfo, debugfs, tracepoints and the dump of a hang. */
#include <linux/debugfs.h>
#include <linux/devcoredump.h>
#include <linux/pci.h>
#include <linux/seq_file.h>
#include <linux/vmalloc.h>

#include "core.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

/* The keys of Documentation/gpu/drm-usage-stats.rst. Linux 6.1 has no helper for them. */
void nnaccel_show_fdinfo(struct seq_file *m, struct file *filp)
{
	struct drm_file *file = filp->private_data;
	struct nnaccel_client *client = file->driver_priv;
	u64 total = atomic64_read(&client->memory), shared = 0;
	struct device *dev = client->ndev->drm.dev;
	struct drm_gem_object *obj;
	int id;

	spin_lock(&file->table_lock);
	idr_for_each_entry(&file->object_idr, obj, id) {
		if (to_nnaccel_buffer(obj)->owner != client)
			total += obj->size;
		if (obj->dma_buf || obj->handle_count > 1)
			shared += obj->size;
	}
	spin_unlock(&file->table_lock);

	seq_printf(m, "drm-driver:\t%s\n", NNACCEL_DRIVER_NAME);
	seq_printf(m, "drm-client-id:\t%llu\n", client->id);
	if (dev_is_pci(dev))
		seq_printf(m, "drm-pdev:\t%s\n", dev_name(dev));
	if (client->ndev->has_sched)
		seq_printf(m, "drm-engine-npu:\t%lld ns\n", atomic64_read(&client->busy_ns));
	seq_printf(m, "drm-total-memory:\t%llu KiB\n", total >> 10);
	seq_printf(m, "drm-shared-memory:\t%llu KiB\n", shared >> 10);
	seq_printf(m, "drm-resident-memory:\t%llu KiB\n", total >> 10);
}

static int state_show(struct seq_file *m, void *unused)
{
	struct nnaccel_device *ndev = m->private;
	struct nnaccel_buffer *buffer;
	u64 count = 0, bytes = 0;
	const char *state;

	mutex_lock(&ndev->buffers_lock);
	list_for_each_entry(buffer, &ndev->buffers, link) {
		count++;
		bytes += buffer->size;
	}
	mutex_unlock(&ndev->buffers_lock);

	mutex_lock(&ndev->engine_lock);
	if (ndev->dead)
		state = "dead";
	else
		state = READ_ONCE(ndev->running) ? "busy" : "idle";
	seq_printf(m, "engine: %s\nstate: %s\njobs started: %llu\njobs held: %d\nhangs: %llu\n",
		   ndev->engine->name, state, ndev->started, atomic_read(&ndev->live_jobs),
		   ndev->hangs);
	mutex_unlock(&ndev->engine_lock);
	seq_printf(m, "buffers: %llu\nbuffer bytes: %llu\n", count, bytes);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(state);

void nnaccel_debugfs_init(struct nnaccel_device *ndev)
{
	ndev->engine->debugfs = debugfs_create_dir(dev_name(ndev->drm.dev), nnaccel_debugfs_root);
	debugfs_create_file("state", 0444, ndev->engine->debugfs, ndev, &state_fops);
}

/* The job's fence is waiting, so this must not reclaim memory. May return NULL. */
char *nnaccel_hang_describe(struct nnaccel_job *job, u64 progress)
{
	char *text = kmalloc(PAGE_SIZE, GFP_NOWAIT | __GFP_NOWARN);
	int length;
	u32 i;

	if (!text)
		return NULL;
	length = scnprintf(text, PAGE_SIZE,
			   "engine: %s\nclient: %llu\nprogram: %llu, %llu bytes\nran: %llu ns\nprogress: %llu\n",
			   job->client->ndev->engine->name, job->client->id, job->work.program,
			   job->work.stream.size, ktime_get_ns() - job->start_ns, progress);
	for (i = 0; i < job->work.region_count; i++)
		length += scnprintf(text + length, PAGE_SIZE - length,
				    "region %u: offset %llu, %llu bytes, access %u\n", i,
				    job->regions[i].offset, job->regions[i].size,
				    job->regions[i].access);
	return text;
}

/* Frees @text. A client may be able to hang the device at will, so the log hears of it seldom. */
void nnaccel_hang_report(struct nnaccel_device *ndev, char *text)
{
	static DEFINE_RATELIMIT_STATE(limit, 60 * HZ, 1);
	size_t length = text ? strlen(text) : 0;
	void *dump = length ? vmalloc(length) : NULL;

	if (__ratelimit(&limit))
		dev_err(ndev->drm.dev, "a job made no progress, so the engine was reset\n");
	if (dump)
		dev_coredumpv(ndev->drm.dev, memcpy(dump, text, length), length, GFP_KERNEL);
	kfree(text);
}
