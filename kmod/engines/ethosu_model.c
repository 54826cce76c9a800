// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Makes the host's model of the Ethos-U65, behind QEMU's ivshmem-doorbell, look like a device on
 * a board: a platform device with a regmap, an interrupt and a pool of SRAM. ethosu.c drives it.
 */
#include <linux/genalloc.h>
#include <linux/iopoll.h>
#include <linux/pci.h>
#include <linux/platform_device.h>
#include <linux/regmap.h>

#include "engines/engines.h"
#include "engines/ivshmem.h"
#include "ethosu.h"
#include "ethosu_device.h"

#define WRITE_POLL_US 20
#define WRITE_TIMEOUT_US (10 * USEC_PER_SEC)

struct model {
	struct nnaccel_ivshmem link;
	struct ethosu_model_bar *bar;
	u32 writes;
};

static int model_read(void *context, unsigned int reg, unsigned int *value)
{
	struct model *model = context;

	*value = le32_to_cpu(READ_ONCE(model->bar->registers[reg / 4]));
	/* A job's output was written before its status. */
	virt_rmb();
	return 0;
}

static int model_write(void *context, unsigned int reg, unsigned int value)
{
	struct model *model = context;
	__le32 wanted, seen;

	WRITE_ONCE(model->bar->registers[reg / 4], cpu_to_le32(value));
	if (reg != ETHOSU_REG_CMD && reg != ETHOSU_REG_RESET)
		return 0;

	wanted = cpu_to_le32(++model->writes);
	model->bar->written = cpu_to_le32(reg);
	/* The device must see every register that was written before this one. */
	virt_store_release(&model->bar->writes, wanted);
	nnaccel_ivshmem_ring(&model->link);
	return read_poll_timeout(virt_load_acquire, seen, seen == wanted, WRITE_POLL_US,
				 WRITE_TIMEOUT_US, false, &model->bar->writes_done);
}

static const struct regmap_config model_regmap = {
	.reg_bits = 32,
	.reg_stride = 4,
	.val_bits = 32,
	.max_register = ETHOSU_REG_END - 4,
	.reg_read = model_read,
	.reg_write = model_write,
};

static int add_sram(struct device *dev, struct model *model)
{
	u32 size = le32_to_cpu(READ_ONCE(model->bar->sram_size));
	struct gen_pool *pool;

	if (size > model->link.size - ETHOSU_MODEL_SRAM_OFFSET)
		return -EPROTO;
	pool = devm_gen_pool_create(dev, ilog2(ETHOSU_ALIGN), NUMA_NO_NODE, NULL);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	return gen_pool_add_virt(pool, (unsigned long)model->bar + ETHOSU_MODEL_SRAM_OFFSET,
				 le64_to_cpu(model->bar->sram_address), size, NUMA_NO_NODE);
}

static void remove_npu(void *npu)
{
	platform_device_unregister(npu);
}

static int add_npu(struct device *dev, int irq)
{
	const struct resource interrupt = DEFINE_RES_IRQ(irq);
	const struct platform_device_info info = {
		.parent = dev,
		.name = NNACCEL_ETHOSU_DEVICE,
		.id = PLATFORM_DEVID_AUTO,
		.res = &interrupt,
		.num_res = 1,
	};
	struct platform_device *npu = platform_device_register_full(&info);

	return PTR_ERR_OR_ZERO(npu) ?: devm_add_action_or_reset(dev, remove_npu, npu);
}

static int model_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct device *dev = &pdev->dev;
	struct model *model;
	int err;

	model = devm_kzalloc(dev, sizeof(*model), GFP_KERNEL);
	if (!model)
		return -ENOMEM;
	err = nnaccel_ivshmem_open(&model->link, pdev, ETHOSU_MODEL_MAGIC,
				   ETHOSU_MODEL_SRAM_OFFSET);
	if (err)
		return err;
	model->bar = model->link.memory;
	model->writes = le32_to_cpu(model->bar->writes);

	return PTR_ERR_OR_ZERO(devm_regmap_init(dev, NULL, model, &model_regmap)) ?:
	       add_sram(dev, model) ?: add_npu(dev, model->link.irq);
}

static struct pci_driver model_driver = {
	.name = NNACCEL_ETHOSU_DEVICE "-model",
	.id_table = nnaccel_ivshmem_ids,
	.probe = model_probe,
};

int nnaccel_ethosu_model_init(void)
{
	return pci_register_driver(&model_driver);
}

void nnaccel_ethosu_model_exit(void)
{
	pci_unregister_driver(&model_driver);
}
