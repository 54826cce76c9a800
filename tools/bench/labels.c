// SPDX-License-Identifier: MIT
#include "labels.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#define MAX_FILE_BYTES (64 << 20)
#define MAX_INDEX (1 << 22)

/* The file as UTF-8 with no byte order mark. */
static char *read_text(const char *path)
{
	size_t size;
	char *file = read_file(path, MAX_FILE_BYTES, &size);

	if (!strncmp(file, "\xff\xfe", 2) || !strncmp(file, "\xfe\xff", 2)) {
		size_t room = size * 2;
		char *text = zeroed(room + 1, 1), *in = file, *out = text;
		iconv_t converter = iconv_open("UTF-8", "UTF-16");

		if ((intptr_t)converter == -1 || iconv(converter, &in, &size, &out, &room))
			die("cannot read %s as UTF-16", path);
		iconv_close(converter);
		free(file);
		return text;
	}
	if (strlen(file) != size)
		die("%s is not a text file", path);
	if (!strncmp(file, "\xef\xbb\xbf", 3))
		memmove(file, file + 3, size - 2);
	return file;
}

/* Drop the blanks around @text, and the quotes that a spreadsheet puts around a comma. */
static char *trim(char *text)
{
	size_t length;

	text += strspn(text, " \t");
	length = strlen(text);
	while (length && strchr(" \t\x1a", text[length - 1]))
		text[--length] = '\0';
	if (length < 2 || text[0] != '"' || strchr(text + 1, '"') != text + length - 1)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* Blank lines count as classes, but not at the end. */
static char **split_lines(char *text, size_t *count)
{
	char **lines = zeroed(strlen(text) + 1, sizeof(*lines));

	*count = 0;
	for (size_t i = 0; *text; i++) {
		char *end = text + strcspn(text, "\r\n"), *next = end + strspn(end, "\r");

		next = *next == '\n' ? next + 1 : end + !!*end;
		*end = '\0';
		lines[i] = trim(text);
		if (*lines[i])
			*count = i + 1;
		text = next;
	}
	return lines;
}

/* The name in a line such as "7 cat", "7: cat" or "7,cat", or NULL if it has no number. */
static char *after_index(char *line, size_t *index)
{
	char *end, *name;

	line += *line == '"';
	*index = strtoul(line, &end, 10);
	end += *end == '"';
	name = end + strspn(end, " \t:,;");
	if (!isdigit((unsigned char)*line) || *index >= MAX_INDEX || name == end || !*name)
		return NULL;
	return name;
}

/*
 * How many classes the lines number, or 0 if they are plain names. Names may start with a number
 * too ("5 euro"), so an index column must start at 0 or 1. Headings may come before it.
 */
static size_t count_numbered(char **lines, size_t count)
{
	size_t least = SIZE_MAX, most = 0, numbered = 0, index;

	for (size_t i = 0; i < count; i++) {
		if (after_index(lines[i], &index)) {
			least = index < least ? index : least;
			most = index > most ? index : most;
			numbered++;
		} else if (numbered && lines[i][strspn(lines[i], ",;")]) {
			return 0;
		}
	}
	if (numbered < 2 || numbered < count / 2 || least > 1 || most + 1 < numbered)
		return 0;
	return most + 1;
}

void labels_load(const char *path, struct labels *labels)
{
	size_t line_count, numbered, index;
	char **lines;

	labels->text = read_text(path);
	lines = split_lines(labels->text, &line_count);
	if (!line_count)
		die("%s holds no labels", path);
	numbered = count_numbered(lines, line_count);
	labels->count = numbered ?: line_count;
	labels->names = zeroed(labels->count, sizeof(*labels->names));
	for (size_t i = 0; i < line_count; i++) {
		char *name = numbered ? after_index(lines[i], &index) : lines[i];

		if (name && *name)
			labels->names[numbered ? index : i] = trim(name);
	}
	free(lines);
}

void labels_free(struct labels *labels)
{
	free(labels->names);
	free(labels->text);
}
