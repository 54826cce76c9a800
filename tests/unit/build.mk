# SPDX-License-Identifier: MIT
#
# Each test_*.c is a cmocka program on the public API; the other sources here are linked into all.

TEST_DEPS += libcmocka-dev
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(O)/tests/%,$(UNIT_SOURCES))

$(UNIT_TESTS): private EXTRA_LIBS += -lcmocka
$(UNIT_TESTS): $(O)/tests/%: $(O)/obj/tests/unit/%.o $(call objects,$(UNIT_HELPERS)) $(LIBRARY)
	$(link_program)

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
