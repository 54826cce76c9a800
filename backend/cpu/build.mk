# SPDX-License-Identifier: MIT
#
# The sources in kernels/ are compiled once for each instruction set that isa.c lists.

CPU_ISAS_x86_64 := generic avx2 avx512vnni
CPU_ISAS_aarch64 := neon neondot neoni8mm
CPU_ISAS := $(or $(CPU_ISAS_$(ARCH_NAME)),generic)
CPU_FLAGS_avx2 := -mavx2 -mfma
CPU_FLAGS_avx512vnni := -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mbmi2 -mfma
CPU_FLAGS_neondot := -march=armv8.2-a+dotprod
CPU_FLAGS_neoni8mm := -march=armv8.2-a+dotprod+i8mm
CPU_BASE_neoni8mm := neondot
CPU_KERNELS := $(basename $(notdir $(wildcard backend/cpu/kernels/*.c)))

# Kernels look at the same bytes as several types, and count on the vectoriser for plain loops.
cpu_kernel_flags = -DISA=$(1) -DISA_$(1) -DBASE_ISA=$(or $(CPU_BASE_$(1)),$(1)) \
	$(CPU_FLAGS_$(1)) -O2 -ftree-vectorize -fno-strict-aliasing -fno-trapping-math

define cpu_isa_rules
LIB_OBJECTS += $(patsubst %,$(O)/obj/backend/cpu/$(1)/%.o,\
	$(if $(CPU_BASE_$(1)),gemm table,$(CPU_KERNELS)))
$(O)/obj/backend/cpu/$(1)/%.o: private EXTRA_CFLAGS += $(call cpu_kernel_flags,$(1))
$(O)/obj/backend/cpu/$(1)/%.o: backend/cpu/kernels/%.c
	$$(compile)
endef
$(foreach isa,$(CPU_ISAS),$(eval $(call cpu_isa_rules,$(isa))))

LIB_SOURCES += $(wildcard backend/cpu/*.c backend/cpu/ops/*.c)

# GCC does not interleave independent work on x86 unless it is told to. Clang always does.
CPU_INTERLEAVE := $(if $(shell $(CC) -dM -E -xc /dev/null 2>/dev/null | grep __clang__),,\
	-fschedule-insns -fsched-pressure)
$(foreach isa,$(CPU_ISAS),$(addprefix $(O)/obj/backend/cpu/$(isa)/,map.o reduce.o)): \
	private EXTRA_CFLAGS += $(CPU_INTERLEAVE)
