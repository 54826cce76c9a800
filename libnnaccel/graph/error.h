/* SPDX-License-Identifier: MIT */
/* Telling callers what they got wrong. */
#ifndef NNACCEL_ERROR_H
#define NNACCEL_ERROR_H

#include <nnaccel/status.h>

#include "base.h"

#define ERROR_BYTES 4096

/* Copy a caller's options, which start with their size and may be NULL, shorter or longer. */
enum nna_status options_read(void *ours, size_t size, const void *theirs);

#endif
