// SPDX-License-Identifier: MIT
/* Tensors whose data is in a file beside the model. A model cannot name any other file. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "onnx.h"

struct onnx_file {
	struct onnx_file *next;
	dev_t device;
	ino_t inode;
	const uint8_t *data;
	size_t size;
};

/* The length of @path up to and with its last slash. */
static size_t folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash + 1 - path) : 0;
}

/* The real path of @name in the model's folder. */
static bool resolve(const char *model, const char *name, char *resolved)
{
	char path[PATH_MAX];

	errno = ENAMETOOLONG;
	return snprintf(path, sizeof(path), "%.*s./%s", (int)folder_length(model), model, name) <
		       (int)sizeof(path) &&
	       realpath(path, resolved);
}

static bool climbs(const char *location)
{
	for (const char *part = location; *part; part += strspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length == 2 && !strncmp(part, "..", 2))
			return true;
		part += length;
	}
	return *location == '/';
}

/*
 * Under the model's folder. Where the model is itself a link, as in the caches of model hubs,
 * its data may also be beside the file that it leads to.
 */
static bool is_confined(const char *model, const char *resolved)
{
	char own[PATH_MAX];
	size_t length;

	if (resolve(model, "", own)) {
		length = strlen(own);
		if (!strncmp(resolved, own, length) && (length == 1 || resolved[length] == '/'))
			return true;
	}
	length = folder_length(resolved);
	return realpath(model, own) && folder_length(own) == length &&
	       !strncmp(resolved, own, length);
}

static const struct onnx_file *map(struct onnx *o, int fd, const char *location)
{
	struct onnx_file *file;
	struct stat status;

	if (!onnx_require(o, !fstat(fd, &status) && S_ISREG(status.st_mode),
			  "the external data \"%s\" is not a regular file", location))
		return NULL;
	for (file = o->files; file; file = file->next)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return file;
	file = onnx_new(o, struct onnx_file, 1);
	if (!file)
		return NULL;
	*file = (struct onnx_file){ o->files, status.st_dev, status.st_ino, NULL, 0 };
	o->l->status = import_map_file(o->l->graph, fd, location, &file->data, &file->size);
	if (o->l->status)
		return NULL;
	onnx_count_file(o, file->size);
	o->files = file;
	return file;
}

static const struct onnx_file *open_file(struct onnx *o, const char *location)
{
	static const char outside[] = "is outside the model's folder";
	const char *model = o->source->path;
	const struct onnx_file *file;
	char resolved[PATH_MAX];
	int fd;

	if (!onnx_require(o, model, "a model with external data must be imported from its file") ||
	    !onnx_require(o, !climbs(location), "the external data \"%s\" %s", location, outside) ||
	    !onnx_require(o, resolve(model, location, resolved),
			  "cannot find the external data \"%s\": %s", location, strerror(errno)) ||
	    !onnx_require(o, is_confined(model, resolved), "the external data \"%s\" %s", location,
			  outside))
		return NULL;
	fd = open(resolved, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	if (!onnx_require(o, fd >= 0, "cannot open the external data \"%s\": %s", location,
			  strerror(errno)))
		return NULL;
	file = map(o, fd, location);
	close(fd);
	return file;
}

static uint64_t parse_size(struct onnx *o, const char *text)
{
	char *end;
	uint64_t size = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end)
		lower_fail(o->l, NNA_INVALID, "\"%s\" is not an offset or a length", text);
	return size;
}

const void *onnx_external_data(struct onnx *o, const onnx_TensorProto *proto, size_t size)
{
	uint64_t offset = 0, length = 0;
	const struct onnx_file *file;
	const char *location = "";

	for (uint32_t i = 0; i < onnx_count(proto->external_data); i++) {
		onnx_StringStringEntryProto entry;

		onnx_decode(o, onnx_item(proto->external_data, i), onnx_StringStringEntryProto,
			    &entry);
		if (onnx_is(entry.key, "location"))
			location = onnx_string(o, entry.value);
		else if (onnx_is(entry.key, "offset"))
			offset = parse_size(o, onnx_string(o, entry.value));
		else if (onnx_is(entry.key, "length"))
			length = parse_size(o, onnx_string(o, entry.value));
	}
	if (!onnx_require(o, !length || length == size,
			  "a tensor of %zu bytes has %" PRIu64 " of external data", size, length))
		return NULL;
	file = open_file(o, location);
	if (!file || !onnx_require(o, offset <= file->size && size <= file->size - offset,
				   "the external data \"%s\" is too short", location))
		return NULL;
	return file->data + offset;
}
