# SPDX-License-Identifier: MIT
#
# The model of the Ethos-U65 is for tests and for nnaccel-vm: it is built on request and not installed.

ETHOSU_MODEL := $(O)/bin/ethosu-model
ETHOSU_MODEL_SOURCES := $(filter-out %/main.c,$(wildcard tools/ethosu-model/*.c))
ETHOSU_MODEL_OBJECTS := $(call objects,$(ETHOSU_MODEL_SOURCES))

$(O)/obj/tools/ethosu-model/main.o: EXTRA_CFLAGS = $(shell $(PKG_CONFIG) --cflags json-c)
$(ETHOSU_MODEL): private EXTRA_LIBS = $(shell $(PKG_CONFIG) --libs json-c)
$(ETHOSU_MODEL): $(O)/obj/tools/ethosu-model/main.o $(ETHOSU_MODEL_OBJECTS)
	$(link)

.PHONY: ethosu-model
ethosu-model: $(ETHOSU_MODEL)
test-programs: $(ETHOSU_MODEL)
