/* SPDX-License-Identifier: MIT */
/*
 * The threads that all contexts of a runtime share. A run borrows those that are idle, so a job
 * must get done by the caller alone if need be: any helper may come late or not at all.
 */
#ifndef NNACCEL_CPU_TEAM_H
#define NNACCEL_CPU_TEAM_H

#include <nnaccel/status.h>

struct team;

enum nna_status team_create(struct team **team);
void team_destroy(struct team *team);
/* Start helpers for one more user of @threads, as far as there are cores for them. */
enum nna_status team_grow(struct team *team, uint32_t threads);
/* Call @job here as thread 0, and on up to @threads - 1 helpers. Returns when all have left it. */
void team_run(struct team *team, uint32_t threads, void (*job)(void *data, uint32_t thread),
	      void *data);
/* One turn of a loop that waits for another thread. @turns starts at 0. */
void team_relax(uint32_t *turns);

#endif
