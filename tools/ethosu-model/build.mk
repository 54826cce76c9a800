# SPDX-License-Identifier: MIT
#
# The model of the Ethos-U65, as a runner for tests and as a device for nnaccel-vm.

ETHOSU_MODEL := $(O)/bin/ethosu-model
ETHOSU_MODEL_SOURCES := $(filter-out %/main.c,$(wildcard tools/ethosu-model/*.c))
ETHOSU_MODEL_OBJECTS := $(call objects,$(ETHOSU_MODEL_SOURCES))

$(O)/obj/tools/ethosu-model/main.o: EXTRA_CFLAGS = $(shell $(PKG_CONFIG) --cflags json-c)
$(ETHOSU_MODEL): private EXTRA_LIBS = $(shell $(PKG_CONFIG) --libs json-c)
$(ETHOSU_MODEL): $(O)/obj/tools/ethosu-model/main.o $(ETHOSU_MODEL_OBJECTS)
	$(link)

$(O)/bin/nnaccel-ethosu-device: $(ETHOSU_MODEL_OBJECTS) \
		$(call objects,tools/ethosu-model/device/main.c tools/virt-device/ivshmem.c)
	$(link)

# The model computes in 128-bit integers.
ifneq ($(findstring 64,$(ARCH_NAME)),)
PROGRAMS += $(O)/bin/nnaccel-ethosu-device
endif

.PHONY: ethosu-model
ethosu-model: $(ETHOSU_MODEL)
test-programs: $(ETHOSU_MODEL)
