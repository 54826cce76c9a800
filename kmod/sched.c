// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Running jobs. drm_sched picks the next one; this file starts it, watches it and ends it.
 *
 * The scheduler's own timeout is not used. Before Linux 6.17 it cannot be told that a job is slow
 * but advancing, and with one job on the device a hang needs no stopping and restarting: the job's
 * fence gets the error, and the scheduler goes on to the next.
 */
#include <drm/drm_managed.h>
#include <linux/dma-mapping.h>
#include <linux/wait_bit.h>

#include "core.h"
#include "trace.h"

#define CHECKS_PER_TIMEOUT 4

#define to_nnaccel_job(job) container_of(job, struct nnaccel_job, base)

/* The job may be freed as soon as this has signalled. */
static void job_signal(struct nnaccel_job *job, int error)
{
	struct dma_fence *done = dma_fence_get(job->done);

	trace_nnaccel_job_done(job, error);
	nnaccel_queue_make_room(job->client);
	if (error)
		dma_fence_set_error(done, error);
	dma_fence_signal(done);
	dma_fence_put(done);
}

/* An imported buffer's caches are its exporter's affair. */
static void job_sync(struct nnaccel_job *job, bool for_cpu)
{
	struct device *dev = job->client->ndev->drm.dev;
	struct nnaccel_use *use;

	for (use = job->uses; use < job->uses + job->use_count; use++) {
		if (use->buffer->imported)
			continue;
		if (!for_cpu)
			dma_sync_sgtable_for_device(dev, use->buffer->sgt, DMA_BIDIRECTIONAL);
		else if (use->access & NNACCEL_ACCESS_WRITE)
			dma_sync_sgtable_for_cpu(dev, use->buffer->sgt, DMA_BIDIRECTIONAL);
	}
}

static void job_finish(struct nnaccel_job *job, int error)
{
	atomic64_add(ktime_get_ns() - job->start_ns, &job->client->busy_ns);
	job_sync(job, true);
	job_signal(job, error);
}

static struct nnaccel_job *claim_running(struct nnaccel_device *ndev)
{
	struct nnaccel_job *job = xchg(&ndev->running, NULL);

	wake_up_var(&ndev->running);
	return job;
}

/**
 * nnaccel_engine_done() - report the end of the job, from any context
 * @engine: the engine, which will touch the job's memory no more
 * @error: 0, or the negative error number for the job's fence
 */
void nnaccel_engine_done(struct nnaccel_engine *engine, int error)
{
	struct nnaccel_job *job = claim_running(engine->core);

	if (job)
		job_finish(job, error);
}
EXPORT_SYMBOL_GPL(nnaccel_engine_done);

static void watch(struct nnaccel_device *ndev)
{
	queue_delayed_work(system_long_wq, &ndev->watchdog,
			   msecs_to_jiffies(nnaccel_timeout_ms() / CHECKS_PER_TIMEOUT));
}

static void job_start(struct nnaccel_device *ndev, struct nnaccel_job *job)
{
	int err;

	lockdep_assert_held(&ndev->engine_lock);
	if (ndev->dead) {
		job_signal(job, -ENODEV);
		return;
	}
	if (ndev->suspended) {
		ndev->parked = job;
		return;
	}

	trace_nnaccel_job_start(job, 0);
	job->start_ns = ktime_get_ns();
	job_sync(job, false);
	ndev->started++;
	xchg(&ndev->running, job);
	err = ndev->engine->ops->run(ndev->engine, &job->work);
	if (err)
		nnaccel_engine_done(ndev->engine, err);
	watch(ndev);
}

static void start_parked(struct nnaccel_device *ndev)
{
	struct nnaccel_job *job = ndev->parked;

	ndev->parked = NULL;
	ndev->suspended = false;
	if (job)
		job_start(ndev, job);
}

static void engine_reset(struct nnaccel_device *ndev)
{
	int err = ndev->engine->ops->reset(ndev->engine);

	if (err) {
		dev_err(ndev->drm.dev, "reset failed (%pe), so the device is out of use\n",
			ERR_PTR(err));
		WRITE_ONCE(ndev->dead, true);
	}
}

static bool job_is_hung(struct nnaccel_device *ndev)
{
	u64 progress = ndev->engine->ops->progress(ndev->engine);

	if (ndev->seen.started != ndev->started || ndev->seen.progress != progress) {
		ndev->seen.started = ndev->started;
		ndev->seen.progress = progress;
		ndev->seen.since = jiffies;
	}
	return time_after_eq(jiffies, ndev->seen.since + msecs_to_jiffies(nnaccel_timeout_ms()));
}

static void watchdog(struct work_struct *work)
{
	struct nnaccel_device *ndev = container_of(work, struct nnaccel_device, watchdog.work);
	struct nnaccel_job *job = NULL;
	char *report = NULL;

	mutex_lock(&ndev->engine_lock);
	if (READ_ONCE(ndev->running)) {
		if (job_is_hung(ndev))
			job = claim_running(ndev);
		else
			watch(ndev);
	}
	if (job) {
		ndev->hangs++;
		report = nnaccel_hang_describe(job, ndev->seen.progress);
		engine_reset(ndev);
		job_finish(job, ndev->dead ? -ENODEV : -ETIMEDOUT);
	}
	mutex_unlock(&ndev->engine_lock);

	if (job)
		nnaccel_hang_report(ndev, report);
}

static bool producer_failed(struct nnaccel_job *job)
{
	struct dma_fence *fence;
	unsigned long i;

	xa_for_each(&job->producers, i, fence)
		if (dma_fence_get_status(fence) < 0)
			return true;
	return false;
}

static struct dma_fence *sched_run_job(struct drm_sched_job *base)
{
	struct nnaccel_job *job = to_nnaccel_job(base);
	struct nnaccel_device *ndev = job->client->ndev;
	struct dma_fence *done = dma_fence_get(job->done);

	if (READ_ONCE(job->client->closed) || producer_failed(job)) {
		job_signal(job, -ECANCELED);
	} else {
		mutex_lock(&ndev->engine_lock);
		job_start(ndev, job);
		mutex_unlock(&ndev->engine_lock);
	}
	return done;
}

static void sched_free_job(struct drm_sched_job *base)
{
	nnaccel_job_free(to_nnaccel_job(base));
}

static const struct drm_sched_backend_ops sched_ops = {
	.run_job = sched_run_job,
	.free_job = sched_free_job,
};

/* Every file is closed by now, but cancelled jobs are freed only once their dependencies end. */
static void sched_release(struct drm_device *drm, void *unused)
{
	struct nnaccel_device *ndev = to_nnaccel_device(drm);

	wait_var_event(&ndev->live_jobs, !atomic_read(&ndev->live_jobs));
	drm_sched_fini(&ndev->sched);
}

int nnaccel_sched_init(struct nnaccel_device *ndev)
{
	int err = nnaccel_drm_sched_init(&ndev->sched, &sched_ops, ndev->drm.dev);

	if (err)
		return err;
	INIT_DELAYED_WORK(&ndev->watchdog, watchdog);
	ndev->has_sched = true;
	return drmm_add_action_or_reset(&ndev->drm, sched_release, NULL);
}

/* Let go of the engine. The scheduler lives on, to fail the jobs that are still queued. */
void nnaccel_sched_stop(struct nnaccel_device *ndev)
{
	struct nnaccel_job *job;

	mutex_lock(&ndev->engine_lock);
	job = claim_running(ndev);
	if (!ndev->dead)
		engine_reset(ndev);
	WRITE_ONCE(ndev->dead, true);
	if (job)
		job_finish(job, -ENODEV);
	start_parked(ndev);
	mutex_unlock(&ndev->engine_lock);
	cancel_delayed_work_sync(&ndev->watchdog);
}

/**
 * nnaccel_engine_resume() - let jobs start again
 * @engine: a suspended engine that is ready for them
 */
void nnaccel_engine_resume(struct nnaccel_engine *engine)
{
	mutex_lock(&engine->core->engine_lock);
	start_parked(engine->core);
	mutex_unlock(&engine->core->engine_lock);
}
EXPORT_SYMBOL_GPL(nnaccel_engine_resume);

/**
 * nnaccel_engine_suspend() - wait for the running job, and hold back the others
 * @engine: the engine
 *
 * Return: 0 once the engine is idle, or -EBUSY if a job goes on for twice the timeout.
 */
int nnaccel_engine_suspend(struct nnaccel_engine *engine)
{
	struct nnaccel_device *ndev = engine->core;
	bool busy;

	mutex_lock(&ndev->engine_lock);
	busy = ndev->suspended;
	ndev->suspended = true;
	mutex_unlock(&ndev->engine_lock);
	if (busy)
		return -EBUSY;

	if (!wait_var_event_timeout(&ndev->running, !READ_ONCE(ndev->running),
				    msecs_to_jiffies(2 * nnaccel_timeout_ms()))) {
		nnaccel_engine_resume(engine);
		return -EBUSY;
	}
	/* The job may have hung, with the reset still under way. */
	flush_delayed_work(&ndev->watchdog);
	return 0;
}
EXPORT_SYMBOL_GPL(nnaccel_engine_suspend);
