# SPDX-License-Identifier: MIT

ifdef VULKAN_OBJECTS
# It exports a few Vulkan calls, to make them fail.
$(O)/tests/vulkan_sharing: private EXTRA_LIBS := -lcmocka -ldl -rdynamic
$(O)/tests/vulkan_sharing: $(call objects,tests/vulkan/sharing.c tests/unit/rig.c) $(LIBRARY)
	$(link_program)

unit-tests: $(O)/tests/vulkan_sharing
endif
