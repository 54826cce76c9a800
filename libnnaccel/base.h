/* SPDX-License-Identifier: MIT */
/* Small helpers for everything in the tree that is written in userspace C. */
#ifndef NNACCEL_BASE_H
#define NNACCEL_BASE_H

#include <stdlib.h>
#include <sys/param.h> /* MIN, MAX, howmany, roundup */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)
#define CACHE_LINE 64

#define __maybe_unused __attribute__((unused))

/* A zeroed array. NULL means no memory, even for a count of 0. */
#define new_array(type, count) ((type *)calloc(MAX((size_t)(count), (size_t)1), sizeof(type)))

#endif
