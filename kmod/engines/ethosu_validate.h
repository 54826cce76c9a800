/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef NNACCEL_ETHOSU_VALIDATE_H
#define NNACCEL_ETHOSU_VALIDATE_H

#include <linux/types.h>

#include "ethosu.h"

/**
 * struct ethosu_validator - one walk over a command stream; too large for the stack
 * @extent: for each region, the end of the last byte that the stream can touch
 * @written: for each region, whether the stream can write to it
 * @error: why the stream was rejected
 * @offset: the byte offset of the command that was rejected
 * @value: the registers, by ETHOSU_SLOT(), with the parameter above a payload
 * @set: whether the stream has set each register
 */
struct ethosu_validator {
	u64 extent[ETHOSU_REGIONS];
	bool written[ETHOSU_REGIONS];
	const char *error;
	size_t offset;
	u64 value[ETHOSU_SLOTS];
	bool set[ETHOSU_SLOTS];
};

int ethosu_validate(struct ethosu_validator *v, const __le32 *stream, size_t size);

#endif
