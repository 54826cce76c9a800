# SPDX-License-Identifier: MIT
#
# Setting up a Debian machine, and the targets that run tools. PYTHON may name any interpreter
# that has tests/requirements*.txt installed.

PYTHON ?= $(O)/venv/bin/python
TEST_JOBS ?= $(shell nproc)
TEST_DEPS += clang-format clang-tidy git python3 python3-venv shellcheck
APT_GET = $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get \
	-o DPkg::Lock::Timeout=600 -qq
PYTHON_READY := $(if $(filter $(O)/venv/%,$(PYTHON)),$(O)/venv/requirements.txt)

# In `make deps run`, what can be built is known only once the packages are there. So such a
# target waits for them, and then starts a fresh make on all cores.
SET_UP := $(filter deps deps-test,$(MAKECMDGOALS))
FRESH = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: deps deps-test run test lint peers sweep neon-estimate
deps deps-test:
	$(APT_GET) update
	$(APT_GET) install --no-install-recommends \
		$(sort $(DEPS) $(if $(filter deps-test,$@),$(TEST_DEPS))) >/dev/null

$(O)/venv/requirements.txt: tests/requirements.txt tests/requirements-vela.txt | $(SET_UP)
	$(call say,VENV,$(@D))
	$(Q)/usr/bin/python3 -m venv $(@D)
	$(Q)$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	$(Q)$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps -r $(word 2,$^)
	$(Q)cp $< $@

run: | $(SET_UP)
	$(Q)$(MAKE) $(FRESH) all
	$(O)/bin/nnaccel-bench $(ARGS)

test: $(PYTHON_READY) | $(SET_UP)
	$(Q)$(MAKE) $(FRESH) test-programs
	$(Q)NNACCEL_BUILD=$(O) $(PYTHON) -m pytest tests --quiet --numprocesses $(TEST_JOBS) \
		--dist worksteal $(ARGS)

lint: $(PYTHON_READY) $(if $(FILES),,all cross-arm64) | $(SET_UP)
	$(Q)PYTHON=$(PYTHON) tools/lint $(FILES)

operator-page: $(PYTHON_READY)

peers: all $(PYTHON_READY)
	$(PYTHON) tools/peers/compare.py --bench $(O)/bin/nnaccel-bench $(ARGS)

sweep: $(PYTHON_READY)
	$(PYTHON) tools/peers/sweep.py $(O)/sweep
	$(MAKE) --no-print-directory peers ARGS='$(O)/sweep $(ARGS)'

neon-estimate: cross-arm64
	tools/peers/neon_estimate.py $(O)/aarch64
