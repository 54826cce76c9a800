// SPDX-License-Identifier: MIT
#include "text.h"

#include <stdarg.h>
#include <stdlib.h>

/* The length of the UTF-8 sequence at @text and its @code point, or 0 if it is malformed. */
static int decode(const unsigned char *text, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int length = __builtin_clz(~((uint32_t)text[0] << 24));

	*code = text[0] & (0x7fu >> length);
	if (!length)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

char *clean_text(char *text, bool allow_controls)
{
	for (char *at = text; *at;) {
		uint32_t code;
		int length = decode((const unsigned char *)at, &code);
		bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);

		if (length && (allow_controls || !control))
			at += length;
		else
			*at++ = '?';
	}
	return text;
}

void print_line(FILE *file, const char *format, ...)
{
	va_list args;
	char *line;
	int length;

	va_start(args, format);
	length = vasprintf(&line, format, args);
	va_end(args);
	line = allocated(length < 0 ? NULL : line);
	fprintf(file, "%s\n", clean_text(line, false));
	free(line);
}
