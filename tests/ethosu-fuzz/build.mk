# SPDX-License-Identifier: MIT
#
# The module's Ethos-U65 stream validator and the model of the NPU, built with the sanitizers.

ETHOSU_FUZZ := $(O)/tests/ethosu-fuzz
ETHOSU_FUZZ_SOURCES := tests/ethosu-fuzz/main.c kmod/engines/ethosu_validate.c \
	$(filter-out %/main.c,$(wildcard tools/ethosu-model/*.c))
ETHOSU_FUZZ_OBJECTS := $(ETHOSU_FUZZ_SOURCES:%.c=$(O)/obj/ethosu-fuzz/%.o)
ETHOSU_FUZZ_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all

$(ETHOSU_FUZZ_OBJECTS): EXTRA_CFLAGS := $(ETHOSU_FUZZ_FLAGS) -iquote uapi \
	-include tests/ethosu-fuzz/kernel.h
$(ETHOSU_FUZZ_OBJECTS): $(O)/obj/ethosu-fuzz/%.o: %.c
	$(compile)

$(ETHOSU_FUZZ): $(ETHOSU_FUZZ_OBJECTS)
	$(call link,$(ETHOSU_FUZZ_FLAGS))

test-programs: $(ETHOSU_FUZZ)

.PHONY: fuzz-ethosu
fuzz-ethosu: $(ETHOSU_FUZZ) $(PYTHON_READY)
	NNACCEL_BUILD=$(O) NNACCEL_MUTANTS=1000000 $(PYTHON) -m pytest --quiet --capture=no \
		tests/test_ethosu_validator.py -k mutants
