# SPDX-License-Identifier: MIT
#
# pytest runs every suite. What one needs built is a prerequisite of test-programs.

TEST_DEPS += binutils graphviz qemu-user

.PHONY: test-programs tsan-tests
test-programs: all unit-tests tsan-tests cross-arm64

tsan-tests:
	$(Q)$(MAKE) --no-print-directory O=$(O)/tsan CFLAGS='-O1 -g1 -fsanitize=thread' \
		$(O)/tsan/tests/test_runtime_threads

# The random layers of test_ref again, with the builder and the reference kernels sanitized.
SANITIZE := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
SANITIZED_SOURCES := $(wildcard libnnaccel/graph/*.c backend/ref/*.c)

$(O)/obj/asan/%.o: EXTRA_CFLAGS += -O1 $(SANITIZE)
$(O)/obj/asan/%.o: %.c
	$(compile)

$(O)/asan/test_ref: $(call objects,$(addprefix asan/,$(SANITIZED_SOURCES)) tests/unit/test_ref.c \
		tests/unit/rig.c tests/unit/samples.c) $(LIBRARY)
	$(call link,$(SANITIZE),$(filter-out $(call objects,$(SANITIZED_SOURCES)),$(LIB_OBJECTS)) \
		$(LIB_LIBS) -lcmocka)

test-programs: $(O)/asan/test_ref
