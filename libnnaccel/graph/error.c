// SPDX-License-Identifier: MIT
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "graph/error.h"

static _Thread_local char message[ERROR_BYTES];

const char *nna_error(void)
{
	return message;
}

void nna_set_error(const char *format, ...)
{
	char text[ERROR_BYTES];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	memcpy(message, text, strlen(text) + 1);
}

enum nna_status options_read(void *ours, size_t size, const void *theirs)
{
	const uint8_t *bytes = theirs;
	size_t their_size;

	memset(ours, 0, size);
	if (theirs) {
		memcpy(&their_size, theirs, sizeof(their_size));
		if (their_size < sizeof(size_t) || their_size > 4096)
			return nna_fail(NNA_INVALID, "the options' size field is not their sizeof");
		for (size_t i = size; i < their_size; i++)
			if (bytes[i])
				return nna_fail(NNA_UNSUPPORTED,
						"an option needs a later version of libnnaccel");
		memcpy(ours, theirs, MIN(size, their_size));
	}
	memcpy(ours, &size, sizeof(size));
	return NNA_OK;
}
