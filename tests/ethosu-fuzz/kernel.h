/* SPDX-License-Identifier: MIT */
/* What the stream validator takes from the kernel's headers. */
#ifndef ETHOSU_FUZZ_KERNEL_H
#define ETHOSU_FUZZ_KERNEL_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base.h"

typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

#define min MIN
#define max MAX
#define le32_to_cpu le32toh
#define cond_resched() ((void)0)

#endif
