# SPDX-License-Identifier: MIT
#
# Each folder's build.mk adds its rules, and adds to these lists:
#   LIB_SOURCES, LIB_OBJECTS, LIB_LIBS   what libnnaccel is made of
#   PLUGINS, PROGRAMS                    what `make` builds and `make install` installs
#   LEFT_OUT                             a quoted sentence for each optional part that is not built
#   DEPS, TEST_DEPS                      Debian packages for building, and for testing

VERSION := 0.1.0
SONAME := libnnaccel.so.0

O ?= build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g1
ARCH_NAME := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

# No contraction: an integer result must not depend on where the compiler found a fused multiply.
NNA_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror) \
	-fPIC -fvisibility=hidden -pthread -ffp-contract=off -fno-math-errno
NNA_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DNNACCEL_VERSION='"$(VERSION)"' \
	-Ilibnnaccel/include -iquote libnnaccel -iquote .

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $(2))
have = $(shell $(PKG_CONFIG) --exists $(1) 2>/dev/null && echo yes)
objects = $(patsubst %.c,$(O)/obj/%.o,$(1))

# Recipes. A target sets EXTRA_CFLAGS and EXTRA_LIBS for itself.
define compile
	$(call say,CC,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(NNA_CPPFLAGS) $(CPPFLAGS) $(NNA_CFLAGS) $(CFLAGS) $(EXTRA_CFLAGS) -MMD -MP -c $< -o $@
endef
define link
	$(call say,LD,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread $(1) -o $@ $(filter %.o %.a,$^) $(2) $(EXTRA_LIBS) -lm
endef
link_program = $(call link,'-Wl$(comma)-rpath$(comma)$$ORIGIN/../lib',-L$(O)/lib -lnnaccel)
link_plugin = $(call link,-shared '-Wl$(comma)-rpath$(comma)$$ORIGIN/..',-L$(O)/lib -lnnaccel)
comma := ,

LIBRARY := $(O)/lib/libnnaccel.so
STATIC_LIBRARY := $(O)/lib/libnnaccel.a
DEPS := gcc libc6-dev make pkgconf

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean install

include $(sort $(wildcard $(addsuffix /build.mk,libnnaccel libnnaccel/* libnnaccel/*/* backend \
	backend/* kmod tools tools/* tests tests/* docs)))

LIB_OBJECTS += $(call objects,$(LIB_SOURCES))

all: $(LIBRARY) $(STATIC_LIBRARY) $(PLUGINS) $(PROGRAMS)
	@for part in $(LEFT_OUT); do echo "left out: $$part"; done

$(O)/obj/%.o: %.c
	$(compile)

$(O)/lib/$(SONAME): $(LIB_OBJECTS) libnnaccel/libnnaccel.map
	$(call link,-shared -Xlinker -soname=$(SONAME) \
		-Xlinker --version-script=libnnaccel/libnnaccel.map,$(LIB_LIBS))

$(LIBRARY): $(O)/lib/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

# One object with the inner symbols made local, so that none can clash with a program's.
$(STATIC_LIBRARY): $(LIB_OBJECTS)
	$(call say,AR,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib -o $(O)/obj/libnnaccel.o $^
	$(Q)$$($(CC) -print-prog-name=objcopy) --localize-hidden $(O)/obj/libnnaccel.o
	$(Q)$(AR) rcs $@ $(O)/obj/libnnaccel.o

install: all
	install -Dm644 -t $(DESTDIR)$(PREFIX)/include/nnaccel libnnaccel/include/nnaccel/*.h
	install -Dm644 -t $(DESTDIR)$(LIBDIR) $(O)/lib/$(SONAME) $(STATIC_LIBRARY)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libnnaccel.so
	install -d $(DESTDIR)$(LIBDIR)/nnaccel $(DESTDIR)$(LIBDIR)/pkgconfig
	$(if $(PLUGINS),install -m644 -t $(DESTDIR)$(LIBDIR)/nnaccel $(PLUGINS))
	$(if $(PROGRAMS),install -Dm755 -t $(DESTDIR)$(PREFIX)/bin $(PROGRAMS))
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(VERSION)|' \
		-e 's|@LIBS@|$(strip $(LIB_LIBS))|' libnnaccel/nnaccel.pc.in \
		>$(DESTDIR)$(LIBDIR)/pkgconfig/nnaccel.pc

clean:
	rm -rf $(O)

-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
