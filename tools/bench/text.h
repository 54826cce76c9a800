/* SPDX-License-Identifier: MIT */
/* Names come from strangers' files: these keep them plain text wherever they are shown. */
#ifndef BENCH_TEXT_H
#define BENCH_TEXT_H

#include "system.h"

/* Put '?' in place of each byte that is not UTF-8, and of control characters unless allowed. */
char *clean_text(char *text, bool allow_controls);
/* One clean line, whatever the arguments hold. */
void print_line(FILE *file, const char *format, ...) PRINTF(2);

#endif
