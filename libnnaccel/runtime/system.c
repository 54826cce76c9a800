// SPDX-License-Identifier: MIT
/* What the operating system gives this process: cores and a clock. */
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base.h"
#include "runtime/runtime.h"

uint64_t nna_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* The rest of the first line that starts with @prefix, in @line; NULL if there is none. */
static char *read_line(const char *path, const char *prefix, char *line, int size)
{
	FILE *file = fopen(path, "re");
	char *found = NULL;

	if (!file)
		return NULL;
	while (!found && fgets(line, size, file)) {
		line[strcspn(line, "\n")] = '\0';
		if (!strncmp(line, prefix, strlen(prefix)))
			found = line + strlen(prefix);
	}
	fclose(file);
	return found;
}

/* The tightest cpu.max from our cgroup up to the root, in whole cores. */
static unsigned long quota_cores(void)
{
	char line[PATH_MAX], path[PATH_MAX + 32], limit[64];
	char *group = read_line("/proc/self/cgroup", "0::", line, sizeof(line));
	unsigned long cores = ULONG_MAX;

	while (group) {
		char *slash = strrchr(group, '/'), *rest;

		snprintf(path, sizeof(path), "/sys/fs/cgroup%s/cpu.max", group);
		if (read_line(path, "", limit, sizeof(limit))) {
			unsigned long quota = strtoul(limit, &rest, 10);
			unsigned long period = strtoul(rest, NULL, 10);

			if (quota && period)
				cores = MIN(cores, quota / period);
		}
		if (!slash)
			break;
		*slash = '\0';
	}
	return cores;
}

uint32_t usable_cores(void)
{
	unsigned long cores = 1, quota = quota_cores();
	cpu_set_t allowed;

	if (!sched_getaffinity(0, sizeof(allowed), &allowed))
		cores = CPU_COUNT(&allowed);
	return CLAMP(MIN(cores, quota), 1, NNA_MAX_THREADS);
}
