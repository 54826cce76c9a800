# SPDX-License-Identifier: GPL-2.0-only OR MIT

# Outside a kernel tree there is no Kconfig to ask.
ifneq ($(KBUILD_EXTMOD),)
CONFIG_DRM_NNACCEL := m
endif

obj-$(CONFIG_DRM_NNACCEL) += nnaccel.o

nnaccel-y := $(addprefix kmod/,buffer.o client.o debug.o device.o driver.o prime.o program.o \
	sched.o submit.o)
nnaccel-$(CONFIG_PCI_MSI) += $(addprefix kmod/engines/,ivshmem.o virt.o virt_stream.o)
ifneq ($(and $(CONFIG_REGMAP_MMIO),$(CONFIG_GENERIC_ALLOCATOR)),)
nnaccel-y += kmod/engines/ethosu.o kmod/engines/ethosu_validate.o
nnaccel-$(CONFIG_PCI_MSI) += kmod/engines/ethosu_model.o
endif

# Until Linux 6.10, $(src) is relative to the source tree.
nnaccel-src := $(firstword $(wildcard $(srctree)/$(src)/kmod $(src)/kmod))
ccflags-y := -I$(nnaccel-src) -I$(nnaccel-src)/../uapi -I$(obj)

# probed.h defines HAVE_X for each PROBE_X of probe.c that compiles against this kernel.
quiet_cmd_nnaccel_probe = PROBE   $@
      cmd_nnaccel_probe = for probe in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
	if $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include linux/compiler_types.h \
		$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) -DKBUILD_MODNAME='"nnaccel"' -DMODULE \
		-DPROBE_$$probe -fsyntax-only $< 2>/dev/null; \
	then printf '\043define HAVE_%s\n' $$probe; fi; done >$@

$(obj)/probed.h: $(nnaccel-src)/probe.c $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,nnaccel_probe)

$(addprefix $(obj)/,$(nnaccel-y)): $(obj)/probed.h
targets += probed.h
