# SPDX-License-Identifier: MIT

OPERATOR_TABLE := $(O)/tests/operator_table

$(OPERATOR_TABLE): $(call objects,tests/operator_table.c tests/unit/samples.c) $(LIBRARY)
	$(link_program)

test-programs: $(OPERATOR_TABLE)

.PHONY: operator-page
operator-page: all $(OPERATOR_TABLE)
	$(Q)NNACCEL_BUILD=$(O) $(PYTHON) tests/test_operator_page.py
