# SPDX-License-Identifier: MIT

# What the backends that drive nnaccel.ko share. DRM_OBJECTS is empty without libdrm.
DEPS += libdrm-dev

ifeq ($(call have,libdrm),yes)
DRM_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdrm))
DRM_LIBS := $(shell $(PKG_CONFIG) --libs libdrm)
DRM_OBJECTS := $(call objects,$(wildcard backend/drm/*.c))
$(DRM_OBJECTS): EXTRA_CFLAGS := $(DRM_CFLAGS)
endif
