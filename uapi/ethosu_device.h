/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The Ethos-U65's control registers, and how a guest reaches those of the model. */
#ifndef NNACCEL_UAPI_ETHOSU_DEVICE_H
#define NNACCEL_UAPI_ETHOSU_DEVICE_H

#include <linux/types.h>

/* Byte offsets. An address takes two registers, the low half first. */
#define ETHOSU_REG_ID 0x00
#define ETHOSU_REG_STATUS 0x04
#define ETHOSU_REG_CMD 0x08
#define ETHOSU_REG_RESET 0x0c
#define ETHOSU_REG_QBASE 0x10
#define ETHOSU_REG_QREAD 0x18
#define ETHOSU_REG_QSIZE 0x20
#define ETHOSU_REG_PROT 0x24
#define ETHOSU_REG_CONFIG 0x28
#define ETHOSU_REG_REGIONCFG 0x3c
#define ETHOSU_REG_AXI_LIMIT(counter) (0x40 + 4 * (counter))
#define ETHOSU_REG_BASE(region) (0x80 + 8 * (region))
#define ETHOSU_REG_END 0xc0

#define ETHOSU_STATUS_RUNNING 0x0001u
#define ETHOSU_STATUS_IRQ 0x0002u
#define ETHOSU_STATUS_BUS_ERROR 0x0004u
#define ETHOSU_STATUS_RESETTING 0x0008u
#define ETHOSU_STATUS_PARSE_ERROR 0x0010u
#define ETHOSU_STATUS_END_REACHED 0x0020u
#define ETHOSU_STATUS_WEIGHT_ERROR 0x0080u
#define ETHOSU_STATUS_ECC_ERROR 0x0100u

#define ETHOSU_CMD_RUN 0x0001u
#define ETHOSU_CMD_CLEAR_IRQ 0x0002u

/* Asked for in RESET, and granted in PROT. */
#define ETHOSU_NON_SECURE 0x0002u

/* The product (1), the KiB of SHRAM, the stream format (0) and log2 of the MACs. */
#define ETHOSU_CONFIG_MASK 0xf000ffffu
#define ETHOSU_CONFIG_U65_256 0x10003008u

/* Counters 0 and 1 are on the first AXI port, 2 and 3 on the second. REGIONCFG picks one. */
#define ETHOSU_REGIONCFG_BITS 2
#define ETHOSU_AXI_BURST 0x00000003u /* log2 of the bytes, less 6 */
#define ETHOSU_AXI_MEMORY_TYPE 0x000000f0u
#define ETHOSU_AXI_READS_M1 0x00ff0000u
#define ETHOSU_AXI_WRITES_M1 0xff000000u

#define ETHOSU_MODEL_MAGIC 0x353675736f687465ull /* "ethosu65" */
#define ETHOSU_MODEL_SRAM_OFFSET 0x10000

/**
 * struct ethosu_model_bar - the start of the memory BAR of QEMU's ivshmem-doorbell
 * @magic: ETHOSU_MODEL_MAGIC
 * @sram_address: where the NPU sees the SRAM, which is at ETHOSU_MODEL_SRAM_OFFSET in the BAR
 * @sram_size: its bytes
 * @written: the offset of the register, CMD or RESET, that the driver has just written
 * @writes: changed by the driver after such a write, before it rings
 * @writes_done: copied from @writes once the write has taken effect
 * @registers: the others are plain memory
 */
struct ethosu_model_bar {
	__le64 magic;
	__le64 sram_address;
	__le32 sram_size;
	__le32 written;
	__le32 writes;
	__le32 writes_done;
	__le32 registers[ETHOSU_REG_END / 4];
};

#endif
