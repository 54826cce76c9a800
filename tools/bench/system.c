// SPDX-License-Identifier: MIT
#include "system.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "text.h"

static bool progress_shown;

void quit(int status, const char *format, ...)
{
	char sentence[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(sentence, sizeof(sentence), format, args);
	va_end(args);
	progress_end();
	fflush(stdout);
	print_line(stderr, "nnaccel-bench: %s", sentence);
	exit(status);
}

void check(enum nna_status status)
{
	if (status)
		die("%s", nna_error());
}

void progress(const char *format, ...)
{
	va_list args;

	if (!isatty(STDERR_FILENO))
		return;
	progress_end();
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	progress_shown = true;
}

void progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}

void *allocated(void *pointer)
{
	if (!pointer) {
		fputs("nnaccel-bench: out of memory\n", stderr);
		exit(1);
	}
	return pointer;
}

void *zeroed(size_t count, size_t size)
{
	return allocated(calloc(count ? count : 1, size ? size : 1));
}

char *formatted(const char *format, ...)
{
	va_list args;
	char *text;
	int length;

	va_start(args, format);
	length = vasprintf(&text, format, args);
	va_end(args);
	return allocated(length < 0 ? NULL : text);
}

char *read_file(const char *path, size_t limit, size_t *size)
{
	FILE *file = fopen(path, "rb");
	size_t room = 1 << 16;
	struct stat status;
	char *data = NULL;

	if (!file || fstat(fileno(file), &status))
		die("cannot open %s: %s", path, strerror(errno));
	/* A pipe has no size, so read until the end. */
	for (*size = 0; !data || !feof(file); room *= 2) {
		if (*size > limit || (uint64_t)status.st_size > limit)
			die("%s is larger than the limit of %zu bytes", path, limit);
		data = allocated(realloc(data, room + 1));
		*size += fread(data + *size, 1, room - *size, file);
		if (ferror(file))
			die("cannot read %s: %s", path, strerror(errno));
	}
	fclose(file);
	data[*size] = '\0';
	return data;
}

FILE *create_file(const char *path)
{
	FILE *file = fopen(path, "wb");

	if (!file)
		die("cannot create %s: %s", path, strerror(errno));
	return file;
}

void close_file(FILE *file, const char *path)
{
	bool failed = ferror(file);

	if (fclose(file) || failed)
		die("cannot write %s: %s", path, strerror(errno));
}

void create_folders(const char *path)
{
	char *prefix = formatted("%s/", path);

	for (char *end = strchr(prefix + 1, '/'); end; end = strchr(end + 1, '/')) {
		*end = '\0';
		if (mkdir(prefix, 0777) && errno != EEXIST)
			die("cannot create the folder %s: %s", prefix, strerror(errno));
		*end = '/';
	}
	free(prefix);
}

double now_ms(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}
