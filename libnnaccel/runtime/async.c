// SPDX-License-Identifier: MIT
/*
 * Asynchronous runs. A model that one device runs in place is handed to it with its fences. Any
 * other runs on a thread of the context's own, which starts with the first submission.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "graph/error.h"
#include "runtime/context.h"

/*
 * Userspace cannot signal a sync file, so the thread's fence is a socket that it shuts down. It
 * sends this first if the run failed, so that a run which waits on that fence fails too.
 */
static const char failure_mark[] = "nnaccel: failed";

struct waiter {
	pthread_t thread;
	sem_t submitted, finished;
	int cancel; /* an eventfd */
	atomic_bool stopping;

	int fences[NNA_MAX_FENCES], done;
	uint32_t fence_count;
	enum nna_status status;
	char error[ERROR_BYTES];
};

static bool fence_failed(int fence)
{
	struct sync_file_info info = { 0 };
	char mark[sizeof(failure_mark)];

	if (!ioctl(fence, SYNC_IOC_FILE_INFO, &info))
		return info.status < 0;
	return recv(fence, mark, sizeof(mark), MSG_PEEK | MSG_DONTWAIT) == sizeof(mark) &&
	       !memcmp(mark, failure_mark, sizeof(mark));
}

static enum nna_status wait_for_fences(const struct waiter *waiter)
{
	for (uint32_t i = 0; i < waiter->fence_count; i++) {
		struct pollfd fds[] = {
			{ .fd = waiter->fences[i], .events = POLLIN },
			{ .fd = waiter->cancel, .events = POLLIN },
		};

		if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0 || !fds[0].revents)
			return nna_fail(NNA_TIMEOUT, "the wait for fence %u was cut short", i);
		if (!(fds[0].revents & POLLIN) || fence_failed(fds[0].fd))
			return nna_fail(NNA_DEVICE_FAULT, "the work behind fence %u failed", i);
	}
	return NNA_OK;
}

static void close_fences(struct waiter *waiter)
{
	while (waiter->fence_count)
		close(waiter->fences[--waiter->fence_count]);
}

static void take(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		;
}

static void *waiter_main(void *argument)
{
	struct nna_context *context = argument;
	struct waiter *waiter = context->waiter;

	for (take(&waiter->submitted); !waiter->stopping; take(&waiter->submitted)) {
		waiter->status = wait_for_fences(waiter);
		close_fences(waiter);
		if (!waiter->status)
			waiter->status = context_execute(context);
		if (waiter->status) {
			snprintf(waiter->error, sizeof(waiter->error), "%s", nna_error());
			send(waiter->done, failure_mark, sizeof(failure_mark), MSG_NOSIGNAL);
		}
		shutdown(waiter->done, SHUT_WR);
		close(waiter->done);
		sem_post(&waiter->finished);
	}
	return NULL;
}

static enum nna_status start_waiter(struct nna_context *context)
{
	struct waiter *waiter = new_array(struct waiter, 1);
	sigset_t all, old;
	int error;

	if (!waiter)
		return nna_no_memory();
	sem_init(&waiter->submitted, 0, 0);
	sem_init(&waiter->finished, 0, 0);
	waiter->cancel = eventfd(0, EFD_CLOEXEC);
	error = waiter->cancel < 0 ? errno : 0;
	context->waiter = waiter;

	/* The program's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	if (!error)
		error = pthread_create(&waiter->thread, NULL, waiter_main, context);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (!error)
		return NNA_OK;
	if (waiter->cancel >= 0)
		close(waiter->cancel);
	free(waiter);
	context->waiter = NULL;
	return nna_fail(NNA_NO_MEMORY, "cannot start a thread: %s", strerror(error));
}

void context_stop_waiter(struct nna_context *context)
{
	struct waiter *waiter = context->waiter;

	if (!waiter)
		return;
	eventfd_write(waiter->cancel, 1);
	if (context->activity == CONTEXT_ON_THREAD)
		take(&waiter->finished);
	waiter->stopping = true;
	sem_post(&waiter->submitted);
	pthread_join(waiter->thread, NULL);
	close(waiter->cancel);
	sem_destroy(&waiter->submitted);
	sem_destroy(&waiter->finished);
	free(waiter);
}

static enum nna_status submit_to_thread(struct nna_context *context, const int *fences,
					uint32_t fence_count, int *done)
{
	enum nna_status status = context->waiter ? NNA_OK : start_waiter(context);
	struct waiter *waiter = context->waiter;
	int ends[2];

	if (status)
		return status;
	for (uint32_t i = 0; i < fence_count; i++) {
		waiter->fences[i] = fcntl(fences[i], F_DUPFD_CLOEXEC, 0);
		if (waiter->fences[i] < 0) {
			status = nna_fail(errno == EBADF ? NNA_INVALID : NNA_NO_MEMORY,
					  "cannot take fence %u: %s", i, strerror(errno));
			break;
		}
		waiter->fence_count++;
	}
	if (!status && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		status = nna_fail(NNA_NO_MEMORY, "cannot make a fence: %s", strerror(errno));
	if (status) {
		close_fences(waiter);
		return status;
	}
	*done = ends[0];
	waiter->done = ends[1];
	context->activity = CONTEXT_ON_THREAD;
	sem_post(&waiter->submitted);
	return NNA_OK;
}

/* Whether a run is one submission to one device, with nothing for the CPU to do around it. */
static bool device_does_all(const struct nna_context *context)
{
	const struct nna_model *model = context->model;

	return model->workload_count == 1 && model->workloads[0].backend->ops->submit &&
	       model->workloads[0].net.output_count == model->graph->net.output_count &&
	       !model->graph->state_count && !context->profiling && !context->callback &&
	       !nna_context_copied_bytes(context);
}

enum nna_status nna_context_submit(struct nna_context *context, const int *fences,
				   uint32_t fence_count, int *done)
{
	const struct workload *workload = &context->model->workloads[0];
	enum nna_status status = context_check_ready(context);

	if (status)
		return status;
	if (fence_count > NNA_MAX_FENCES)
		return nna_fail(NNA_INVALID, "%u fences are past the limit of %d", fence_count,
				NNA_MAX_FENCES);
	if (device_does_all(context)) {
		status = workload->backend->ops->submit(context->instances[0], fences, fence_count,
							done);
		if (!status)
			context->activity = CONTEXT_ON_DEVICE;
		if (status != NNA_UNSUPPORTED)
			return status ? workload_fail(status, workload) : NNA_OK;
	}
	return submit_to_thread(context, fences, fence_count, done);
}

enum nna_status nna_context_wait(struct nna_context *context)
{
	const struct workload *workload = &context->model->workloads[0];
	enum nna_status status;

	switch (context->activity) {
	case CONTEXT_ON_DEVICE:
		status = workload->backend->ops->wait(context->instances[0]);
		if (status)
			workload_fail(status, workload);
		break;
	case CONTEXT_ON_THREAD:
		take(&context->waiter->finished);
		status = context->waiter->status;
		if (status)
			nna_set_error("%s", context->waiter->error);
		break;
	default:
		return nna_fail(NNA_INVALID, "no run was submitted");
	}
	context->activity = CONTEXT_IDLE;
	return status;
}
