# SPDX-License-Identifier: MIT
#
# The fast paths need a newer glslang and newer Vulkan headers than Debian 12 has. VULKAN_SDK may
# name a folder with them. Each path is probed for, and left out on its own.

VULKAN_SDK ?= $(wildcard $(O)/vulkan-sdk)
GLSLANG ?= $(if $(VULKAN_SDK),$(VULKAN_SDK)/bin/)glslangValidator
VULKAN_CFLAGS ?= $(if $(VULKAN_SDK),-isystem $(VULKAN_SDK)/include)
VULKAN_DEPS := glslang-tools libvulkan-dev
DEPS += $(VULKAN_DEPS)
TEST_DEPS += mesa-vulkan-drivers vulkan-validationlayers

# Those two, with a lavapipe that has cooperative matrices and validation layers that know of them.
.PHONY: vulkan-sdk
vulkan-sdk:
	micromamba create --quiet --yes --prefix $(abspath $(O))/vulkan-sdk --channel conda-forge \
		glslang=16 libvulkan-headers=1.4 mesa-lavapipe=26 vulkan-validation-layers=1.4

vulkan_speaks = $(shell printf '\043version 450\n\043extension $(1) : require\nvoid main() {}\n' | \
	$(GLSLANG) --stdin -S comp --target-env vulkan1.3 -o /dev/null >/dev/null 2>&1 && echo yes)
vulkan_declares = $(shell printf '\043include <vulkan/vulkan.h>\nint found = $(1);\n' | \
	$(CC) $(CPPFLAGS) $(VULKAN_CFLAGS) -fsyntax-only -xc - >/dev/null 2>&1 && echo yes)

ifeq ($(call vulkan_speaks,GL_EXT_shader_8bit_storage)$(call have,vulkan),yesyes)
VULKAN_OUT := $(O)/obj/backend/vulkan
VULKAN_OBJECTS := $(call objects,$(wildcard backend/vulkan/*.c))
VULKAN_SHADERS := $(foreach source,gemm map resize rows window,$(source)_plain $(source)_narrow)

ifeq ($(call vulkan_speaks,GL_EXT_integer_dot_product),yes)
VULKAN_SHADERS += gemm_dot
VULKAN_FAST += -DHAVE_DOT
else
LEFT_OUT += "Vulkan's integer dot product path, which needs a newer glslang"
endif
ifeq ($(call vulkan_speaks,GL_KHR_cooperative_matrix)$(call \
	vulkan_declares,VK_KHR_cooperative_matrix),yesyes)
VULKAN_SHADERS += gemm_matrix8 gemm_matrix16 block_matrix16 conv_matrix16 lanes_matrix16
VULKAN_FAST += -DHAVE_MATRIX
else
LEFT_OUT += "Vulkan's cooperative matrix paths, which need a newer glslang and Vulkan headers"
endif

GLSL_plain := --target-env vulkan1.1
GLSL_narrow := --target-env vulkan1.2 -DNARROW
GLSL_dot := --target-env vulkan1.3 -DNARROW -DDOT
GLSL_matrix8 := --target-env vulkan1.3 -DNARROW -DMATRIX=8 \
	$(if $(filter -DHAVE_DOT,$(VULKAN_FAST)),-DDOT)
GLSL_matrix16 := --target-env vulkan1.3 -DNARROW -DMATRIX=16

# Rewritten when the tools change, so that what they made is made again.
$(VULKAN_OUT)/tools: vulkan-tools
	@mkdir -p $(@D)
	@echo '$(GLSLANG) $(VULKAN_CFLAGS) $(VULKAN_FAST)' | cmp -s - $@ || \
		echo '$(GLSLANG) $(VULKAN_CFLAGS) $(VULKAN_FAST)' >$@
.PHONY: vulkan-tools
$(VULKAN_OBJECTS): $(VULKAN_OUT)/tools

$(VULKAN_OUT)/params.glsl: backend/vulkan/params.awk libnnaccel/include/nnaccel/ops.h \
		backend/vulkan/params.h
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q)awk -f $^ >$@

$(VULKAN_OUT)/%.spv.h: $(wildcard backend/vulkan/shaders/*) $(VULKAN_OUT)/params.glsl \
		$(VULKAN_OUT)/tools
	$(call say,GLSL,$@)
	$(Q)$(GLSLANG) --quiet -g0 -I$(VULKAN_OUT) $(GLSL_$(lastword $(subst _, ,$*))) --vn $* \
		-o $@ backend/vulkan/shaders/$(firstword $(subst _, ,$*)).comp

$(VULKAN_OUT)/shaders.o: $(VULKAN_SHADERS:%=$(VULKAN_OUT)/%.spv.h)
$(VULKAN_OBJECTS): EXTRA_CFLAGS := $(VULKAN_CFLAGS) $(VULKAN_FAST) -iquote $(VULKAN_OUT)

PLUGINS += $(O)/lib/nnaccel/vulkan.so
$(O)/lib/nnaccel/vulkan.so: private EXTRA_LIBS := -lvulkan
$(O)/lib/nnaccel/vulkan.so: $(VULKAN_OBJECTS) $(call objects,backend/ref/resize_tap.c) $(LIBRARY)
	$(link_plugin)
else
LEFT_OUT += "the Vulkan backend, which needs $(VULKAN_DEPS)"
endif
