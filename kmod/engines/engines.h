/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The engines that are built into the module. driver.c lists them. */
#ifndef NNACCEL_ENGINES_H
#define NNACCEL_ENGINES_H

#include "engine.h"

int nnaccel_virt_init(void);
void nnaccel_virt_exit(void);
int nnaccel_virt_validate(struct nnaccel_engine *engine, const void *stream, size_t size,
			  struct nnaccel_need *needs);

#define NNACCEL_ETHOSU_DEVICE "nnaccel-ethosu"

int nnaccel_ethosu_init(void);
void nnaccel_ethosu_exit(void);
int nnaccel_ethosu_model_init(void);
void nnaccel_ethosu_model_exit(void);

#endif
