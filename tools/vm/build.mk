# SPDX-License-Identifier: MIT
#
# `make cross-arm64` builds CROSS_GOALS for arm64 into $(O)/aarch64, against Debian's arm64
# libraries. Run the results with: qemu-aarch64 -L $(O)/aarch64/sysroot PROGRAM

TEST_DEPS += bc bison cpio debian-archive-keyring flex gcc-aarch64-linux-gnu kmod \
	libc6-dev-arm64-cross libelf-dev qemu-system-arm qemu-system-x86 qemu-user xz-utils
CROSS_GOALS ?= all
CROSS_ROOT := $(abspath $(O))/aarch64/sysroot
CROSS_LIBDIR := $(CROSS_ROOT)/usr/lib/aarch64-linux-gnu

.PHONY: cross-arm64
cross-arm64:
	+@mkdir -p $(O)/aarch64
	$(Q)root=$$(tools/vm/fetch sysroot arm64) && ln -sfn "$$root" $(CROSS_ROOT)
	$(Q)PKG_CONFIG_SYSROOT_DIR=$(CROSS_ROOT) PKG_CONFIG_LIBDIR=$(CROSS_LIBDIR)/pkgconfig \
		flock $(O)/aarch64 $(MAKE) --no-print-directory O=$(O)/aarch64 \
		CROSS_COMPILE=aarch64-linux-gnu- AR=aarch64-linux-gnu-ar \
		CC='$(filter %ccache,$(CC)) aarch64-linux-gnu-gcc' \
		CPPFLAGS='-idirafter $(CROSS_ROOT)/usr/include' \
		LDFLAGS='-L$(CROSS_LIBDIR) -Wl,-rpath-link,$(CROSS_LIBDIR)' $(CROSS_GOALS)
