# SPDX-License-Identifier: MIT

ETHOSU_COMPILER_OBJECTS := $(call objects,$(filter-out %/backend.c,$(wildcard backend/ethosu/*.c)))
