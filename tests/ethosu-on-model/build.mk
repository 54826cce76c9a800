# SPDX-License-Identifier: MIT
#
# The ethosu plugin with the model of the NPU in place of the module, so that it needs no guest.

ETHOSU_ON_MODEL := $(O)/tests/ethosu-on-model/ethosu.so
ETHOSU_ON_MODEL_OBJECTS := $(call objects,tests/ethosu-on-model/node.c kmod/engines/ethosu_validate.c)

$(ETHOSU_ON_MODEL_OBJECTS): EXTRA_CFLAGS := $(DRM_CFLAGS) -iquote uapi -include tests/ethosu-fuzz/kernel.h
$(ETHOSU_ON_MODEL): $(ETHOSU_ON_MODEL_OBJECTS) $(ETHOSU_OBJECTS) $(LIBRARY) \
		$(call objects,$(filter-out %/main.c,$(wildcard tools/ethosu-model/*.c)))
	$(link_plugin)

test-programs: $(ETHOSU_ON_MODEL)

.PHONY: peers-vela test-ethosu-long
peers-vela: all $(ETHOSU_ON_MODEL) ethosu-model $(PYTHON_READY)
	NNACCEL_BUILD=$(O) PYTHONPATH=tests $(PYTHON) tools/peers/against_vela.py $(ARGS)

test-ethosu-long: all $(ETHOSU_ON_MODEL) ethosu-model $(PYTHON_READY)
	NNACCEL_BUILD=$(O) NNACCEL_TEST_SEEDS=40 $(PYTHON) -m pytest --quiet \
		--numprocesses $(TEST_JOBS) tests/test_ethosu.py tests/test_ethosu_vela.py
