# SPDX-License-Identifier: MIT
#
# Programs for a guest; tests/kselftest/run starts them. The kernel's own harness is fetched.

KSELFTEST_SOURCES := $(wildcard tests/kselftest/test_*.c) tests/kselftest/latency.c
KSELFTESTS := $(patsubst tests/kselftest/%.c,$(O)/kselftest/%,$(KSELFTEST_SOURCES))
KSELFTEST_OBJECTS := $(call objects,$(wildcard tests/kselftest/*.c))
HARNESS := $(O)/kselftest/harness

$(HARNESS):
	@mkdir -p $(@D)
	$(Q)scripts=$$(tools/vm/fetch scripts) && ln -sfn "$$scripts" $@

# The harness's macros declare parameters that most tests have no use for, and reuse names.
$(KSELFTEST_OBJECTS): EXTRA_CFLAGS := $(DRM_CFLAGS) -isystem $(HARNESS) -Wno-unused-parameter \
	-Wno-missing-prototypes -Wno-shadow -Wno-sign-compare
$(KSELFTEST_OBJECTS): | $(HARNESS)
$(KSELFTESTS): private EXTRA_LIBS := $(DRM_LIBS)
$(KSELFTESTS): $(O)/kselftest/%: $(O)/obj/tests/kselftest/%.o $(O)/obj/tests/kselftest/rig.o \
		$(LIBRARY)
	$(link_program)

.PHONY: kselftests kselftests-arm64 test-kmod-debug
kselftests: $(KSELFTESTS)
kselftests-arm64: cross-arm64
	$(Q)$(MAKE) --no-print-directory cross-arm64 CROSS_GOALS=kselftests
test-programs: all kselftests kselftests-arm64

# STRESS=100 runs the stress tests at their whole length, and a lower percentage at part of it.
test-kmod-debug: kselftests
	NNACCEL_BUILD=$(O) tools/nnaccel-vm --kernel debug --fault labelled --module kmod/example -- \
		env NNACCEL_STRESS=$(STRESS) tests/kselftest/run $(O)/kselftest
