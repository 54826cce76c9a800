# SPDX-License-Identifier: MIT

ETHOSU_PLUGIN := $(O)/lib/nnaccel/ethosu.so
ETHOSU_OBJECTS := $(call objects,$(wildcard backend/ethosu/*.c))

ifneq ($(DRM_OBJECTS),)
PLUGINS += $(ETHOSU_PLUGIN)
$(O)/obj/backend/ethosu/backend.o: EXTRA_CFLAGS := $(DRM_CFLAGS)
$(ETHOSU_PLUGIN): private EXTRA_LIBS := $(DRM_LIBS)
$(ETHOSU_PLUGIN): $(ETHOSU_OBJECTS) $(DRM_OBJECTS) $(LIBRARY)
	$(link_plugin)
else
LEFT_OUT += "the ethosu backend, which needs libdrm-dev"
endif
