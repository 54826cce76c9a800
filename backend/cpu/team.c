// SPDX-License-Identifier: MIT
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <nnaccel/backend.h>

#include "backend/cpu/team.h"
#include "base.h"

/* Long enough to catch the next of a series of runs; after it a helper sleeps. */
#define LINGER_NS 100000
#define TURNS_BEFORE_YIELD 2000

enum state {
	IDLE,
	CLAIMED, /* by a caller, who is writing the job */
	POSTED,	 /* that caller may still take it back */
	RUNNING,
	FINISHED,
	STOPPING,
};

struct helper {
	_Alignas(CACHE_LINE) atomic_uint state;
	atomic_bool asleep;
	void (*job)(void *data, uint32_t thread);
	void *data;
	uint32_t number;
	pthread_t thread;
};

struct team {
	pthread_mutex_t lock; /* for growing */
	atomic_uint count;
	struct helper *helpers[NNA_MAX_THREADS];
};

void team_relax(uint32_t *turns)
{
	/* The thread that is waited for may need this very core. */
	if (++*turns > TURNS_BEFORE_YIELD)
		sched_yield();
#if defined(__x86_64__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("isb");
#endif
}

static bool change(struct helper *helper, unsigned int from, enum state to)
{
	return atomic_compare_exchange_strong(&helper->state, &from, to);
}

static void post(struct helper *helper, enum state state)
{
	atomic_store(&helper->state, state);
	if (atomic_load(&helper->asleep))
		syscall(SYS_futex, &helper->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static bool wait_for_job(struct helper *helper)
{
	uint64_t since = nna_clock_ns();
	uint32_t turns = 0;

	for (;;) {
		unsigned int state = atomic_load(&helper->state);

		if (state == STOPPING || (state == POSTED && change(helper, POSTED, RUNNING)))
			return state == POSTED;
		team_relax(&turns);
		if (turns % 32 || nna_clock_ns() - since < LINGER_NS)
			continue;
		atomic_store(&helper->asleep, true);
		state = atomic_load(&helper->state);
		if (state != POSTED && state != STOPPING)
			syscall(SYS_futex, &helper->state, FUTEX_WAIT_PRIVATE, state, NULL, NULL,
				0);
		atomic_store(&helper->asleep, false);
		since = nna_clock_ns();
		turns = 0;
	}
}

static void *helper_main(void *argument)
{
	struct helper *helper = argument;

	while (wait_for_job(helper)) {
		helper->job(helper->data, helper->number);
		atomic_store(&helper->state, FINISHED);
	}
	return NULL;
}

void team_run(struct team *team, uint32_t threads, void (*job)(void *data, uint32_t thread),
	      void *data)
{
	struct helper *borrowed[NNA_MAX_THREADS];
	uint32_t count = 0, size = atomic_load(&team->count);

	for (uint32_t i = 0; i < size && count + 1 < threads; i++) {
		struct helper *helper = team->helpers[i];

		if (!change(helper, IDLE, CLAIMED))
			continue;
		borrowed[count++] = helper;
		helper->job = job;
		helper->data = data;
		helper->number = count;
		post(helper, POSTED);
	}
	job(data, 0);
	while (count--) {
		uint32_t turns = 0;

		if (change(borrowed[count], POSTED, IDLE))
			continue;
		while (atomic_load(&borrowed[count]->state) != FINISHED)
			team_relax(&turns);
		atomic_store(&borrowed[count]->state, IDLE);
	}
}

static enum nna_status add_helper(struct team *team)
{
	struct helper *helper = aligned_alloc(CACHE_LINE, sizeof(*helper));
	sigset_t all, old;
	int error;

	if (!helper)
		return nna_no_memory();
	*helper = (struct helper){ .state = IDLE };
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	error = pthread_create(&helper->thread, NULL, helper_main, helper);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (error) {
		free(helper);
		return nna_fail(NNA_NO_MEMORY, "cannot start a thread: %s", strerror(error));
	}
	team->helpers[team->count] = helper;
	team->count++;
	return NNA_OK;
}

enum nna_status team_grow(struct team *team, uint32_t threads)
{
	enum nna_status status = NNA_OK;
	cpu_set_t allowed;
	uint32_t wanted, cores = 1;

	if (threads == 1)
		return NNA_OK;
	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		cores = MIN(CPU_COUNT(&allowed), NNA_MAX_THREADS);
	pthread_mutex_lock(&team->lock);
	wanted = MIN(team->count + threads, MAX(cores, threads)) - 1;
	while (!status && team->count < wanted)
		status = add_helper(team);
	pthread_mutex_unlock(&team->lock);
	return status;
}

enum nna_status team_create(struct team **team)
{
	*team = new_array(struct team, 1);
	if (!*team)
		return nna_no_memory();
	pthread_mutex_init(&(*team)->lock, NULL);
	return NNA_OK;
}

void team_destroy(struct team *team)
{
	for (uint32_t i = 0; i < team->count; i++) {
		post(team->helpers[i], STOPPING);
		pthread_join(team->helpers[i]->thread, NULL);
		free(team->helpers[i]);
	}
	pthread_mutex_destroy(&team->lock);
	free(team);
}
