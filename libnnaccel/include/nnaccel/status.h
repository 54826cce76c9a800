/* SPDX-License-Identifier: MIT */
#ifndef NNACCEL_STATUS_H
#define NNACCEL_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define NNA_API extern "C" __attribute__((visibility("default")))
#else
#define NNA_API __attribute__((visibility("default")))
#endif

enum nna_status {
	NNA_OK,
	NNA_INVALID,	 /* the caller or the model is wrong */
	NNA_UNSUPPORTED, /* well formed, but nothing here can do it */
	NNA_NO_MEMORY,
	NNA_DEVICE_FAULT,
	NNA_TIMEOUT,
};

/* One sentence on the last call that failed on this thread, valid until its next call. */
NNA_API const char *nna_error(void);

/*
 * Set that sentence, for backends, importers and callbacks. The arguments may include
 * nna_error(), to put context in front of it.
 */
NNA_API void nna_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* return nna_fail(NNA_INVALID, "the stride is %d", stride); */
#define nna_fail(status, ...) (nna_set_error(__VA_ARGS__), (status))
#define nna_no_memory() nna_fail(NNA_NO_MEMORY, "out of memory")

#endif
