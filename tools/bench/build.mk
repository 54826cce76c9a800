# SPDX-License-Identifier: MIT

BENCH_MODULES := json-c stb libexif
BENCH_DEPS := libjson-c-dev libstb-dev libexif-dev
BENCH := $(O)/bin/nnaccel-bench
BENCH_OBJECTS := $(call objects,$(wildcard tools/bench/*.c))
DEPS += $(BENCH_DEPS)

ifeq ($(call have,$(BENCH_MODULES)),yes)
PROGRAMS += $(BENCH)
$(BENCH_OBJECTS): EXTRA_CFLAGS := $(shell $(PKG_CONFIG) --cflags $(BENCH_MODULES))
$(BENCH): private EXTRA_LIBS := $(shell $(PKG_CONFIG) --libs $(BENCH_MODULES))
$(BENCH): $(BENCH_OBJECTS) $(LIBRARY)
	$(link_program)
else
LEFT_OUT += "nnaccel-bench, which needs $(BENCH_DEPS)"
endif
