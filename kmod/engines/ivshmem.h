/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* QEMU's ivshmem-doorbell: shared memory, a doorbell and an interrupt, to a process on the host. */
#ifndef NNACCEL_IVSHMEM_H
#define NNACCEL_IVSHMEM_H

#include <linux/pci.h>

struct nnaccel_ivshmem {
	void __iomem *registers;
	void *memory;
	size_t size;
	int irq;
};

extern const struct pci_device_id nnaccel_ivshmem_ids[];

int nnaccel_ivshmem_open(struct nnaccel_ivshmem *link, struct pci_dev *pdev, u64 magic,
			 size_t min_size);
void nnaccel_ivshmem_ring(struct nnaccel_ivshmem *link);

#endif
