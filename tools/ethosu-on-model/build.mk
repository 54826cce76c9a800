# SPDX-License-Identifier: MIT
#
# The ethosu compiler over the model of the NPU, as a plugin that needs no guest.

ETHOSU_ON_MODEL := $(O)/tests/ethosu-on-model/ethosu.so

$(ETHOSU_ON_MODEL): $(O)/obj/tools/ethosu-on-model/backend.o $(ETHOSU_COMPILER_OBJECTS) \
		$(ETHOSU_MODEL_OBJECTS) $(LIBRARY)
	$(link_plugin)

test-programs: $(ETHOSU_ON_MODEL)

.PHONY: peers-vela
peers-vela: all $(ETHOSU_ON_MODEL) $(ETHOSU_MODEL) $(PYTHON_READY)
	NNACCEL_BUILD=$(O) PYTHONPATH=tests $(PYTHON) tools/peers/against_vela.py $(ARGS)
