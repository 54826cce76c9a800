// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The ethosu engine: an Arm Ethos-U65-256, from the device tree or, in a guest, from
 * ethosu_model.c. Each job starts with a reset, so that it finds nothing of the job before it in
 * the NPU's registers, and the NPU may lose power whenever it is idle.
 */
#include <linux/bitfield.h>
#include <linux/clk.h>
#include <linux/dma-mapping.h>
#include <linux/genalloc.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/regmap.h>
#include <linux/slab.h>

#include "compat.h"
#include "engines/engines.h"
#include "engines/ethosu_validate.h"
#include "ethosu_device.h"

#define AUTOSUSPEND_MS 50
#define RESET_POLL_US 20
#define RESET_TIMEOUT_US (3 * USEC_PER_SEC)

#define SRAM_COUNTER 0
#define DRAM_COUNTER 2
#define AXI_WRITE_BACK 0xb
#define AXI_QUEUES (FIELD_PREP(ETHOSU_AXI_READS_M1, 63) | FIELD_PREP(ETHOSU_AXI_WRITES_M1, 31))
#define AXI_SRAM (AXI_QUEUES | FIELD_PREP(ETHOSU_AXI_MEMORY_TYPE, AXI_WRITE_BACK))
#define AXI_DRAM (AXI_QUEUES | FIELD_PREP(ETHOSU_AXI_BURST, 2))

struct ethosu {
	struct nnaccel_engine engine;
	struct regmap *regmap;
	struct clk_bulk_data *clocks;
	int clock_count;

	struct gen_pool *sram_pool;
	unsigned long sram;
	dma_addr_t sram_address;
	size_t sram_size;
	u64 sram_client; /* whose data it may hold, or 0 if anyone's */

	struct mutex lock; /* against the interrupt's thread; the registers and busy */
	bool busy; /* a job has the NPU, and holds it awake */
};

#define to_ethosu(ptr) container_of(ptr, struct ethosu, engine)

static int ethosu_check(struct nnaccel_engine *engine, const void *stream, size_t size,
			struct nnaccel_need *needs)
{
	struct ethosu_validator *v = kmalloc(sizeof(*v), GFP_KERNEL);
	int err, i;

	if (!v)
		return -ENOMEM;
	err = ethosu_validate(v, stream, size);
	if (err)
		dev_dbg(engine->dev, "stream rejected at byte %zu: %s\n", v->offset, v->error);
	for (i = 0; !err && i < ETHOSU_REGIONS; i++) {
		needs[i].size = v->extent[i];
		needs[i].align = ETHOSU_ALIGN;
		/* A region that needs no access may be left unbound. */
		if (v->extent[i] > (i == ETHOSU_SRAM_REGION ? to_ethosu(engine)->sram_size : 0))
			needs[i].access = NNACCEL_ACCESS_READ |
					  (v->written[i] ? NNACCEL_ACCESS_WRITE : 0);
	}
	kfree(v);
	return err;
}

static int reset_npu(struct ethosu *npu)
{
	unsigned int status;

	return regmap_write(npu->regmap, ETHOSU_REG_RESET, ETHOSU_NON_SECURE) ?:
	       regmap_read_poll_timeout(npu->regmap, ETHOSU_REG_STATUS, status,
					!(status & ETHOSU_STATUS_RESETTING), RESET_POLL_US,
					RESET_TIMEOUT_US);
}

static int write_address(struct ethosu *npu, unsigned int reg, dma_addr_t address)
{
	return regmap_write(npu->regmap, reg, lower_32_bits(address)) ?:
	       regmap_write(npu->regmap, reg + 4, upper_32_bits(address));
}

static const struct nnaccel_span *bound_region(const struct nnaccel_work *work, u32 region)
{
	return region < work->region_count && work->regions[region].sgt ? &work->regions[region] :
									  NULL;
}

static int set_regions(struct ethosu *npu, const struct nnaccel_work *work)
{
	u32 counters = 0, i;
	int err = 0;

	for (i = 0; !err && i < ETHOSU_REGIONS; i++) {
		const struct nnaccel_span *span = bound_region(work, i);

		counters |= (span ? DRAM_COUNTER : SRAM_COUNTER) << ETHOSU_REGIONCFG_BITS * i;
		if (span)
			err = write_address(npu, ETHOSU_REG_BASE(i), nnaccel_span_address(span));
		else if (i == ETHOSU_SRAM_REGION)
			err = write_address(npu, ETHOSU_REG_BASE(i), npu->sram_address);
	}
	return err ?: regmap_write(npu->regmap, ETHOSU_REG_REGIONCFG, counters);
}

static int start_job(struct ethosu *npu, const struct nnaccel_work *work)
{
	if (npu->sram && npu->sram_client != work->client) {
		memset_io((void __iomem *)npu->sram, 0, npu->sram_size);
		npu->sram_client = work->client;
	}
	return reset_npu(npu) ?:
	       regmap_write(npu->regmap, ETHOSU_REG_AXI_LIMIT(SRAM_COUNTER), AXI_SRAM) ?:
	       regmap_write(npu->regmap, ETHOSU_REG_AXI_LIMIT(DRAM_COUNTER), AXI_DRAM) ?:
	       set_regions(npu, work) ?:
	       write_address(npu, ETHOSU_REG_QBASE, nnaccel_span_address(&work->stream)) ?:
	       regmap_write(npu->regmap, ETHOSU_REG_QSIZE, work->stream.size) ?:
	       regmap_write(npu->regmap, ETHOSU_REG_CMD, ETHOSU_CMD_RUN);
}

static void let_sleep(struct ethosu *npu)
{
	npu->busy = false;
	pm_runtime_mark_last_busy(npu->engine.dev);
	pm_runtime_put_autosuspend(npu->engine.dev);
}

/*
 * After an error, bus transfers may still be under way, so the job keeps its memory until a reset
 * has worked. If none does, the core sees a hang and retires the device.
 */
static void end_job(struct ethosu *npu, int error)
{
	if (error && reset_npu(npu))
		return;
	let_sleep(npu);
	nnaccel_engine_done(&npu->engine, error);
}

static int ethosu_run(struct nnaccel_engine *engine, const struct nnaccel_work *work)
{
	const struct nnaccel_span *in_place_of_sram = bound_region(work, ETHOSU_SRAM_REGION);
	struct ethosu *npu = to_ethosu(engine);
	int err;

	if (work->preload) {
		nnaccel_engine_done(engine, 0);
		return 0;
	}
	/* The core checks only the size of a region that could have been left unbound. */
	if (in_place_of_sram && !(in_place_of_sram->access & NNACCEL_ACCESS_WRITE))
		return -EACCES;
	err = pm_runtime_resume_and_get(engine->dev);
	if (err)
		return err;

	mutex_lock(&npu->lock);
	npu->busy = true;
	if (start_job(npu, work))
		end_job(npu, -EIO);
	mutex_unlock(&npu->lock);
	return 0;
}

static int job_error(struct ethosu *npu, u32 status)
{
	unsigned int offset = 0;

	if ((status & (ETHOSU_STATUS_RUNNING | ETHOSU_STATUS_BUS_ERROR | ETHOSU_STATUS_PARSE_ERROR |
		       ETHOSU_STATUS_END_REACHED | ETHOSU_STATUS_WEIGHT_ERROR |
		       ETHOSU_STATUS_ECC_ERROR)) == ETHOSU_STATUS_END_REACHED)
		return 0;

	regmap_read(npu->regmap, ETHOSU_REG_QREAD, &offset);
	/* Bad commands and weights are the client's own affair. */
	if (status & (ETHOSU_STATUS_PARSE_ERROR | ETHOSU_STATUS_WEIGHT_ERROR)) {
		dev_dbg(npu->engine.dev, "bad program: status %#x at byte %u\n", status, offset);
		return -EINVAL;
	}
	dev_err_ratelimited(npu->engine.dev, "%s: status %#x at byte %u of the stream\n",
			    status & ETHOSU_STATUS_BUS_ERROR ? "bus error" : "fault", status,
			    offset);
	return status & ETHOSU_STATUS_BUS_ERROR ? -EFAULT : -EIO;
}

static irqreturn_t ethosu_interrupt(int irq, void *data)
{
	struct ethosu *npu = data;
	unsigned int status = 0;

	mutex_lock(&npu->lock);
	/* An idle NPU may have no clock. */
	if (npu->busy)
		regmap_read(npu->regmap, ETHOSU_REG_STATUS, &status);
	if (status & ETHOSU_STATUS_IRQ) {
		regmap_write(npu->regmap, ETHOSU_REG_CMD, ETHOSU_CMD_CLEAR_IRQ);
		end_job(npu, job_error(npu, status));
	}
	mutex_unlock(&npu->lock);
	return IRQ_RETVAL(status & ETHOSU_STATUS_IRQ);
}

static u64 ethosu_progress(struct nnaccel_engine *engine)
{
	struct ethosu *npu = to_ethosu(engine);
	unsigned int offset = 0;

	mutex_lock(&npu->lock);
	if (npu->busy)
		regmap_read(npu->regmap, ETHOSU_REG_QREAD, &offset);
	mutex_unlock(&npu->lock);
	return offset;
}

static int ethosu_reset(struct nnaccel_engine *engine)
{
	struct ethosu *npu = to_ethosu(engine);
	int err = 0;

	mutex_lock(&npu->lock);
	if (npu->busy) {
		err = reset_npu(npu);
		let_sleep(npu);
	}
	mutex_unlock(&npu->lock);
	return err;
}

static const struct nnaccel_engine_ops ethosu_ops = {
	.validate = ethosu_check,
	.run = ethosu_run,
	.progress = ethosu_progress,
	.reset = ethosu_reset,
};

/* The clocks stay prepared: fences wait on a resume, and preparing can allocate. */
static int ethosu_runtime_resume(struct device *dev)
{
	struct ethosu *npu = dev_get_drvdata(dev);

	return clk_bulk_enable(npu->clock_count, npu->clocks);
}

static int ethosu_runtime_suspend(struct device *dev)
{
	struct ethosu *npu = dev_get_drvdata(dev);

	clk_bulk_disable(npu->clock_count, npu->clocks);
	return 0;
}

static int ethosu_suspend(struct device *dev)
{
	struct ethosu *npu = dev_get_drvdata(dev);
	int err = nnaccel_engine_suspend(&npu->engine);

	if (err)
		return err;
	err = pm_runtime_force_suspend(dev);
	if (err)
		nnaccel_engine_resume(&npu->engine);
	return err;
}

static int ethosu_resume(struct device *dev)
{
	struct ethosu *npu = dev_get_drvdata(dev);
	int err = pm_runtime_force_resume(dev);

	nnaccel_engine_resume(&npu->engine);
	return err;
}

static const struct dev_pm_ops ethosu_pm_ops = {
	SYSTEM_SLEEP_PM_OPS(ethosu_suspend, ethosu_resume)
	RUNTIME_PM_OPS(ethosu_runtime_suspend, ethosu_runtime_resume, NULL)
};

static void power_off(void *data)
{
	struct ethosu *npu = data;
	struct device *dev = npu->engine.dev;

	pm_runtime_disable(dev);
	pm_runtime_dont_use_autosuspend(dev);
	if (!pm_runtime_status_suspended(dev))
		ethosu_runtime_suspend(dev);
	pm_runtime_set_suspended(dev);
	clk_bulk_unprepare(npu->clock_count, npu->clocks);
}

/* On success the NPU is awake, and held so. */
static int power_on(struct ethosu *npu)
{
	struct device *dev = npu->engine.dev;
	int err;

	npu->clock_count = devm_clk_bulk_get_all(dev, &npu->clocks);
	if (npu->clock_count < 0)
		return dev_err_probe(dev, npu->clock_count, "cannot get the clocks\n");
	err = clk_bulk_prepare_enable(npu->clock_count, npu->clocks);
	if (err)
		return dev_err_probe(dev, err, "cannot start the clocks\n");

	pm_runtime_set_active(dev);
	pm_runtime_set_autosuspend_delay(dev, AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);
	return devm_add_action_or_reset(dev, power_off, npu) ?: pm_runtime_resume_and_get(dev);
}

static int identify(struct ethosu *npu)
{
	struct device *dev = npu->engine.dev;
	unsigned int id, config, prot;
	int err;

	err = reset_npu(npu) ?:
	      regmap_read(npu->regmap, ETHOSU_REG_ID, &id) ?:
	      regmap_read(npu->regmap, ETHOSU_REG_CONFIG, &config) ?:
	      regmap_read(npu->regmap, ETHOSU_REG_PROT, &prot);
	if (err)
		return dev_err_probe(dev, err, "the NPU does not come out of reset\n");
	if ((config & ETHOSU_CONFIG_MASK) != ETHOSU_CONFIG_U65_256)
		return dev_err_probe(dev, -EOPNOTSUPP, "not an Ethos-U65-256: CONFIG is %#x\n",
				     config);
	if (!(prot & ETHOSU_NON_SECURE))
		dev_warn(dev, "the NPU stays in the secure state\n");
	npu->engine.config[ETHOSU_CONFIG_ID] = id;
	npu->engine.config[ETHOSU_CONFIG_CONFIG] = config;
	return 0;
}

static void free_sram(void *data)
{
	struct ethosu *npu = data;

	gen_pool_free(npu->sram_pool, npu->sram, npu->sram_size);
}

static int claim_sram(struct ethosu *npu)
{
	struct device *dev = npu->engine.dev;

	if (dev->of_node && !of_find_property(dev->of_node, "sram", NULL))
		return 0;
	npu->sram_pool = dev->of_node ? of_gen_pool_get(dev->of_node, "sram", 0) :
					gen_pool_get(dev->parent, NULL);
	if (!npu->sram_pool)
		return dev_err_probe(dev, -EPROBE_DEFER, "waiting for the SRAM\n");
	npu->sram_size = gen_pool_size(npu->sram_pool);
	npu->sram = (unsigned long)gen_pool_dma_alloc_align(npu->sram_pool, npu->sram_size,
							    &npu->sram_address, ETHOSU_ALIGN);
	if (!npu->sram)
		return dev_err_probe(dev, -EBUSY, "the SRAM is in use\n");
	npu->engine.config[ETHOSU_CONFIG_SRAM_BYTES] = npu->sram_size;
	return devm_add_action_or_reset(dev, free_sram, npu);
}

static struct regmap *map_registers(struct platform_device *pdev)
{
	static const struct regmap_config config = {
		.reg_bits = 32,
		.reg_stride = 4,
		.val_bits = 32,
		.max_register = ETHOSU_REG_END - 4,
	};
	void __iomem *base;

	if (!pdev->dev.of_node)
		return dev_get_regmap(pdev->dev.parent, NULL) ?: ERR_PTR(-ENODEV);
	base = devm_platform_ioremap_resource(pdev, 0);
	if (IS_ERR(base))
		return (__force void *)base;
	return devm_regmap_init_mmio(&pdev->dev, base, &config);
}

static int ethosu_probe(struct platform_device *pdev)
{
	int irq = platform_get_irq(pdev, 0);
	struct device *dev = &pdev->dev;
	struct ethosu *npu;
	int err;

	if (irq < 0)
		return irq;
	npu = devm_kzalloc(dev, sizeof(*npu), GFP_KERNEL);
	if (!npu)
		return -ENOMEM;
	npu->engine = (struct nnaccel_engine){
		.dev = dev,
		.ops = &ethosu_ops,
		.name = ETHOSU_ENGINE_NAME,
		.contiguous = true,
	};
	mutex_init(&npu->lock);
	platform_set_drvdata(pdev, npu);
	npu->regmap = map_registers(pdev);
	if (IS_ERR(npu->regmap))
		return PTR_ERR(npu->regmap);
	dma_set_max_seg_size(dev, UINT_MAX);
	err = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(40)) ?: claim_sram(npu) ?: power_on(npu);
	if (err)
		return err;

	err = identify(npu);
	let_sleep(npu);
	return err ?:
	       devm_request_threaded_irq(dev, irq, NULL, ethosu_interrupt, IRQF_ONESHOT,
					 dev_name(dev), npu) ?:
	       nnaccel_engine_register(&npu->engine);
}

static NNACCEL_REMOVE_RESULT ethosu_remove(struct platform_device *pdev)
{
	struct ethosu *npu = platform_get_drvdata(pdev);

	nnaccel_engine_unregister(&npu->engine);
	return (NNACCEL_REMOVE_RESULT)0;
}

static const struct of_device_id ethosu_ids[] = {
	{ .compatible = "arm,ethos-u65" },
	{}
};
MODULE_DEVICE_TABLE(of, ethosu_ids);

static struct platform_driver ethosu_driver = {
	.probe = ethosu_probe,
	.remove = ethosu_remove,
	.driver = {
		.name = NNACCEL_ETHOSU_DEVICE,
		.of_match_table = ethosu_ids,
		.pm = pm_ptr(&ethosu_pm_ops),
	},
};

int nnaccel_ethosu_init(void)
{
	return platform_driver_register(&ethosu_driver);
}

void nnaccel_ethosu_exit(void)
{
	platform_driver_unregister(&ethosu_driver);
}
