# SPDX-License-Identifier: MIT

VIRT_PLUGIN := $(O)/lib/nnaccel/virt.so
VIRT_OBJECTS := $(call objects,$(wildcard backend/virt/*.c))

ifneq ($(DRM_OBJECTS),)
PLUGINS += $(VIRT_PLUGIN)
$(VIRT_OBJECTS): EXTRA_CFLAGS := $(DRM_CFLAGS)
$(VIRT_PLUGIN): private EXTRA_LIBS := $(DRM_LIBS)
$(VIRT_PLUGIN): $(VIRT_OBJECTS) $(DRM_OBJECTS) $(LIBRARY)
	$(link_plugin)
else
LEFT_OUT += "the virt backend, which needs libdrm-dev"
endif
