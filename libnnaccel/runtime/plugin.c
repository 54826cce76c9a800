// SPDX-License-Identifier: MIT
/* Finding and loading backend plugins. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base.h"
#include "runtime/runtime.h"

static enum nna_status note_error(struct nna_runtime *runtime, const char *path)
{
	struct plugin_error *error = heap_array(&runtime->heap, struct plugin_error, 1);
	struct plugin_error **end = &runtime->plugin_errors;

	nna_set_error("plugin %s was not loaded: %s", path, nna_error());
	if (error)
		error->text = heap_string(&runtime->heap, nna_error());
	if (!error || !error->text)
		return nna_no_memory();
	while (*end)
		end = &(*end)->next;
	*end = error;
	return NNA_OK;
}

const char *nna_runtime_plugin_error(const struct nna_runtime *runtime, uint32_t index)
{
	const struct plugin_error *error = runtime->plugin_errors;

	while (error && index--)
		error = error->next;
	return error ? error->text : NULL;
}

/* dlopen() maps segments unseen, and one past the end of the file would kill the process. */
static bool is_cut_short(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ElfW(Phdr) segment;
	ElfW(Ehdr) header;
	bool cut = false;
	struct stat file;

	if (fd < 0)
		return false;
	if (!fstat(fd, &file) && read(fd, &header, sizeof(header)) == sizeof(header) &&
	    !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_phentsize == sizeof(segment)) {
		lseek(fd, (off_t)header.e_phoff, SEEK_SET);
		for (int i = 0; i < header.e_phnum && !cut; i++)
			cut = read(fd, &segment, sizeof(segment)) != sizeof(segment) ||
			      segment.p_offset + segment.p_filesz > (uint64_t)file.st_size;
	}
	close(fd);
	return cut;
}

static enum nna_status load_file(struct nna_runtime *runtime, const char *path)
{
	const struct nna_backend *(*entry)(void);
	enum nna_status status;
	void *library;

	if (is_cut_short(path)) {
		nna_set_error("the file is truncated");
		return note_error(runtime, path);
	}
	/* A plugin that loads stays mapped: the drivers behind some cannot be unloaded. */
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!library) {
		nna_set_error("%s", dlerror());
		return note_error(runtime, path);
	}
	entry = dlsym(library, "nnaccel_backend");
	if (entry)
		status = nna_runtime_add_backend(runtime, entry());
	else
		status = nna_fail(NNA_INVALID, "it does not export nnaccel_backend");
	if (!status)
		return NNA_OK;
	dlclose(library);
	return status == NNA_NO_MEMORY ? status : note_error(runtime, path);
}

static int is_plugin(const struct dirent *entry)
{
	const char *extension = strrchr(entry->d_name, '.');

	return extension && !strcmp(extension, ".so");
}

static enum nna_status load_folder(struct nna_runtime *runtime, const char *folder)
{
	enum nna_status status = NNA_OK;
	struct dirent **entries;
	int count = scandir(folder, &entries, is_plugin, alphasort);

	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;
		char path[PATH_MAX + NAME_MAX + 2];

		snprintf(path, sizeof(path), "%s/%s", folder, name);
		/* ID.so in an earlier folder overrides this one. */
		if (!status && !runtime_find(runtime, name, strlen(name) - strlen(".so")))
			status = load_file(runtime, path);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return status;
}

static enum nna_status load_folders(struct nna_runtime *runtime, const char *path)
{
	enum nna_status status = NNA_OK;

	while (path && *path && !status) {
		size_t length = strcspn(path, ":");
		char folder[PATH_MAX];

		if (length && length < sizeof(folder)) {
			snprintf(folder, sizeof(folder), "%.*s", (int)length, path);
			status = load_folder(runtime, folder);
		}
		path += length + !!path[length];
	}
	return status;
}

enum nna_status plugins_load(struct nna_runtime *runtime, const char *path)
{
	enum nna_status status =
		load_folders(runtime, path ? path : secure_getenv("NNACCEL_PLUGIN_PATH"));
	char folder[PATH_MAX];
	const char *name;
	Dl_info self;

	if (status || path || !dladdr(plugins_load, &self) || !self.dli_fname)
		return status;
	/* Linked statically there is no such folder, and what lies beside a program is not ours. */
	name = strrchr(self.dli_fname, '/');
	if (!name || strncmp(name, "/libnnaccel.so", strlen("/libnnaccel.so")) != 0)
		return NNA_OK;
	snprintf(folder, sizeof(folder), "%.*s/nnaccel", (int)(name - self.dli_fname),
		 self.dli_fname);
	return load_folder(runtime, folder);
}
