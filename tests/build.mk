# SPDX-License-Identifier: MIT
#
# pytest runs every suite. What one needs built is a prerequisite of test-programs.

TEST_DEPS += binutils graphviz qemu-user

.PHONY: test-programs tsan-tests
test-programs: all unit-tests tsan-tests cross-arm64

tsan-tests:
	$(Q)$(MAKE) --no-print-directory O=$(O)/tsan CFLAGS='-O1 -g1 -fsanitize=thread' \
		$(O)/tsan/tests/test_runtime_threads
