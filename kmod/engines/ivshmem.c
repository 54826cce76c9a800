// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <linux/io.h>
#include <linux/module.h>

#include "engines/ivshmem.h"

#define IVSHMEM_DEVICE_ID 0x1110
#define IVSHMEM_REGISTER_BAR 0
#define IVSHMEM_MEMORY_BAR 2
#define IVSHMEM_DOORBELL 12

const struct pci_device_id nnaccel_ivshmem_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE_ID) },
	{}
};
MODULE_DEVICE_TABLE(pci, nnaccel_ivshmem_ids);

/*
 * Many kinds of device have this PCI id. Unless the shared memory starts with @magic, this returns
 * -ENODEV in silence. All that it sets up ends with the driver's binding.
 */
int nnaccel_ivshmem_open(struct nnaccel_ivshmem *link, struct pci_dev *pdev, u64 magic,
			 size_t min_size)
{
	resource_size_t size = pci_resource_len(pdev, IVSHMEM_MEMORY_BAR);
	struct device *dev = &pdev->dev;
	int err;

	if (size < min_size || size > SZ_64M)
		return -ENODEV;
	err = pcim_enable_device(pdev);
	if (err)
		return err;
	link->size = size;
	link->memory = devm_memremap(dev, pci_resource_start(pdev, IVSHMEM_MEMORY_BAR), size,
				     MEMREMAP_WB);
	if (IS_ERR(link->memory))
		return PTR_ERR(link->memory);
	if (le64_to_cpup(link->memory) != magic)
		return -ENODEV;

	link->registers = devm_ioremap_resource(dev, &pdev->resource[IVSHMEM_REGISTER_BAR]);
	if (IS_ERR(link->registers))
		return PTR_ERR(link->registers);
	pci_set_master(pdev);
	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	link->irq = pci_irq_vector(pdev, 0);
	return 0;
}

/* Peer 0, vector 0. */
void nnaccel_ivshmem_ring(struct nnaccel_ivshmem *link)
{
	writel(0, link->registers + IVSHMEM_DOORBELL);
}
