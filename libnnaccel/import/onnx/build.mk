# SPDX-License-Identifier: MIT
#
# The ONNX importer needs nanopb, built for the target, its generator, and the ONNX schema.

DEPS += libnanopb-dev nanopb protobuf-compiler libonnx-dev

ONNX_PROTO ?= /usr/include/onnx/onnx.proto
PROTOC ?= protoc
# It has no pkg-config file. Look where the linker does, so that a cross build sees its target's.
NANOPB_LIB := $(firstword $(realpath \
	$(patsubst -L%,%/libprotobuf-nanopb.a,$(filter -L%,$(LDFLAGS))) \
	$(shell $(CC) -print-file-name=libprotobuf-nanopb.a 2>/dev/null)))
NANOPB_INCLUDE := $(dir $(firstword $(realpath \
	$(foreach up,.. ../..,$(addprefix $(dir $(NANOPB_LIB))$(up)/include/,nanopb/pb.h pb.h)))))

ifneq ($(and $(NANOPB_LIB),$(NANOPB_INCLUDE),$(wildcard $(ONNX_PROTO)),\
	$(shell command -v protoc-gen-nanopb)),)
ONNX_SOURCES := $(wildcard libnnaccel/import/onnx/*.c)
ONNX_GENERATED := $(O)/generated/onnx

LIB_SOURCES += $(ONNX_SOURCES)
LIB_OBJECTS += $(O)/obj/onnx.pb.o
LIB_LIBS += -lprotobuf-nanopb
NNA_CPPFLAGS += -DNNACCEL_ONNX -isystem $(ONNX_GENERATED) -idirafter $(NANOPB_INCLUDE)

$(ONNX_GENERATED)/onnx.pb.h: $(ONNX_PROTO) libnnaccel/import/onnx/onnx.options
	$(call say,PROTOC,$@)
	@mkdir -p $(@D)
	$(Q)$(PROTOC) -I$(<D) --nanopb_opt=-f$(word 2,$^) --nanopb_out=$(@D) $(<F)
$(ONNX_GENERATED)/onnx.pb.c: $(ONNX_GENERATED)/onnx.pb.h ;

$(O)/obj/onnx.pb.o: $(ONNX_GENERATED)/onnx.pb.c libnnaccel/import/onnx/bytes.h
	$(compile)
$(call objects,$(ONNX_SOURCES) libnnaccel/import/import.c): $(ONNX_GENERATED)/onnx.pb.h \
	libnnaccel/import/onnx/bytes.h
else
LEFT_OUT += "the ONNX importer, which needs libnanopb-dev, nanopb and libonnx-dev"
endif
