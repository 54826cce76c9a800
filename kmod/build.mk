# SPDX-License-Identifier: MIT
#
# Kbuild writes beside its sources, so it is given a tree of links to them in KMOD_O.

KDIR ?= /lib/modules/$(shell uname -r)/build
KMOD_O ?= $(O)/kmod
KMOD_SOURCES ?= Kbuild kmod uapi
KMOD_ARCH = $(patsubst aarch64,arm64,$(patsubst i%86,x86,$(ARCH_NAME)))
KBUILD = $(MAKE) --no-print-directory -C $(KDIR) M=$(abspath $(KMOD_O)) \
	$(if $(CROSS_COMPILE),CROSS_COMPILE=$(CROSS_COMPILE) ARCH=$(or $(ARCH),$(KMOD_ARCH))) \
	$(if $(WERROR),KCFLAGS=-Werror) $(KBUILD_ARGS)
TEST_DEPS += perl sparse

.PHONY: kmod kmod-install lint-kmod
# O= and CC= mean other things to Kbuild.
kmod kmod-install: MAKEOVERRIDES =
unexport O

kmod:
	@test -e $(KDIR)/Makefile || \
		{ echo "no kernel headers in $(KDIR): install them, or set KDIR=" >&2; exit 1; }
	@mkdir -p $(KMOD_O)
	$(Q)find $(KMOD_O) -xtype l -delete
	$(Q)cp -rsf $(abspath $(KMOD_SOURCES)) $(KMOD_O)
	+$(Q)$(KBUILD) modules

kmod-install: kmod
	+$(Q)$(KBUILD) INSTALL_MOD_PATH=$(or $(INSTALL_MOD_PATH),$(DESTDIR)) modules_install
	$(if $(INSTALL_MOD_PATH)$(DESTDIR),,PATH=$$PATH:/sbin depmod \
		"$$(PATH=$$PATH:/sbin modinfo -F vermagic $(KMOD_O)/nnaccel.ko | cut -d' ' -f1)")

lint-kmod:
	$(Q)kmod/lint $(O)/kmod-lint
