# SPDX-License-Identifier: MIT

LIB_SOURCES += $(wildcard backend/ref/*.c)
