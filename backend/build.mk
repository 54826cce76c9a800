# SPDX-License-Identifier: MIT

LIB_SOURCES += backend/builtin.c
