# SPDX-License-Identifier: MIT
#
# Builds outside the source tree, against an installed nnaccel. Copy this folder to start a plugin.

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -Wall -Wextra

sample.so: sample.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC -fvisibility=hidden -o $@ $< \
		$$($(PKG_CONFIG) --cflags --libs nnaccel)

.PHONY: install clean
install: sample.so
	install -Dm644 -t "$(DESTDIR)$$($(PKG_CONFIG) --variable=plugindir nnaccel)" $<

clean:
	rm -f sample.so
