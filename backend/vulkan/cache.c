// SPDX-License-Identifier: MIT
/*
 * Files under $XDG_CACHE_HOME/nnaccel. Each ends with a hash of its key and its contents, because
 * drivers trust the pipeline data that they are given.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device.h"

/* A larger pipeline cache is dropped, which is how it gets to start afresh. */
#define MAX_FILE_BYTES (64 << 20)

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)data + at, MIN(sizeof(word), size - at));
		hash = (hash ^ word) * 0x9e3779b97f4a7c15u + 1;
		hash ^= hash >> 29;
	}
	return hash + size;
}

static bool find_path(char path[PATH_MAX], const char *kind, uint64_t key, const char *suffix)
{
	const char *base = secure_getenv("XDG_CACHE_HOME"), *below = "";

	if (!base || *base != '/') {
		base = secure_getenv("HOME");
		below = "/.cache";
	}
	return base && snprintf(path, PATH_MAX, "%s%s/nnaccel/vulkan-%016" PRIx64 ".%s%s", base,
				below, key, kind, suffix) < PATH_MAX;
}

void *cache_read(const char *kind, uint64_t key, size_t *size)
{
	char path[PATH_MAX], *data = NULL;
	int fd = find_path(path, kind, key, "") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) :
						  -1;
	struct stat file;
	uint64_t hash;

	if (fd < 0)
		return NULL;
	if (!fstat(fd, &file) && file.st_size > (off_t)sizeof(hash) &&
	    file.st_size <= MAX_FILE_BYTES)
		data = malloc(file.st_size);
	if (data && read(fd, data, file.st_size) == file.st_size) {
		*size = file.st_size - sizeof(hash);
		hash = hash_bytes(key, data, *size);
		if (!memcmp(data + *size, &hash, sizeof(hash))) {
			close(fd);
			return data;
		}
	}
	close(fd);
	free(data);
	return NULL;
}

static void make_folders(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
}

void cache_write(const char *kind, uint64_t key, const void *data, size_t size)
{
	uint64_t hash = hash_bytes(key, data, size);
	char path[PATH_MAX], draft[PATH_MAX];
	bool whole;
	int fd;

	if (!find_path(path, kind, key, "") || !find_path(draft, kind, key, ".XXXXXX"))
		return;
	make_folders(path);
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return;
	whole = write(fd, data, size) == (ssize_t)size &&
		write(fd, &hash, sizeof(hash)) == sizeof(hash);
	if (close(fd) || !whole || rename(draft, path))
		unlink(draft);
}
