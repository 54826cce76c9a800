# SPDX-License-Identifier: MIT

VIRT_DEVICE := $(O)/bin/nnaccel-virt-device
IVSHMEM_OBJECTS := $(call objects,tools/virt-device/ivshmem.c)

PROGRAMS += $(VIRT_DEVICE)
$(VIRT_DEVICE): $(call objects,$(wildcard tools/virt-device/*.c)) $(LIBRARY)
	$(link_program)
