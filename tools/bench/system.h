/* SPDX-License-Identifier: MIT */
/* What the bench asks of the system. Whatever fails here ends the program with one sentence. */
#ifndef BENCH_SYSTEM_H
#define BENCH_SYSTEM_H

#include <stdio.h>

#include <nnaccel/status.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(n) __attribute__((format(printf, n, (n) + 1)))

enum {
	EXIT_USAGE = 2
};

_Noreturn void quit(int status, const char *format, ...) PRINTF(2);
#define die(...) quit(1, __VA_ARGS__)
void check(enum nna_status status);

/* A line on a terminal that the next one, or progress_end(), replaces. */
void progress(const char *format, ...) PRINTF(1);
void progress_end(void);

/* @pointer, which an allocator returned. */
void *allocated(void *pointer) __attribute__((returns_nonnull));
void *zeroed(size_t count, size_t size);
char *formatted(const char *format, ...) PRINTF(1);

/* The whole file, and a NUL after it. */
char *read_file(const char *path, size_t limit, size_t *size);
FILE *create_file(const char *path);
void close_file(FILE *file, const char *path);
void create_folders(const char *path);

double now_ms(void);

#endif
