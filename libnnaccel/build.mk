# SPDX-License-Identifier: MIT

LIB_SOURCES += $(wildcard $(addprefix libnnaccel/,graph/*.c compile/*.c memory/*.c runtime/*.c \
	import/*.c import/tflite/*.c))
LIB_LIBS += -lm -ldl -pthread
