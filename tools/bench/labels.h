/* SPDX-License-Identifier: MIT */
/* Files that name a model's classes, one a line. */
#ifndef BENCH_LABELS_H
#define BENCH_LABELS_H

#include <stddef.h>

/* @names has NULL where numbered lines leave a gap. */
struct labels {
	char *text;
	const char **names;
	size_t count;
};

void labels_load(const char *path, struct labels *labels);
void labels_free(struct labels *labels);

#endif
