// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The module: its parameters, its DRM driver, and the node that serves memory with no engine. */
#include <drm/drm_ioctl.h>
#include <linux/debugfs.h>
#include <linux/dma-mapping.h>
#include <linux/platform_device.h>

#include "core.h"
#include "engines/engines.h"

static unsigned int timeout_ms = 5000;
module_param(timeout_ms, uint, 0644);
MODULE_PARM_DESC(timeout_ms, "How long a job may make no progress (default 5000)");

static unsigned int client_memory_mb;
module_param(client_memory_mb, uint, 0644);
MODULE_PARM_DESC(client_memory_mb, "MiB that one client may allocate (default half of the RAM)");

struct dentry *nnaccel_debugfs_root;

unsigned int nnaccel_timeout_ms(void)
{
	return clamp(READ_ONCE(timeout_ms), 20U, 3600000U);
}

u64 nnaccel_memory_limit(void)
{
	u64 limit = (u64)READ_ONCE(client_memory_mb) << 20;

	return limit ?: (u64)totalram_pages() << (PAGE_SHIFT - 1);
}

static const struct drm_ioctl_desc nnaccel_ioctls[] = {
	DRM_IOCTL_DEF_DRV(NNACCEL_QUERY, nnaccel_query_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_BUFFER_CREATE, nnaccel_buffer_create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_BUFFER_MAP, nnaccel_buffer_map_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_PROGRAM_CREATE, nnaccel_program_create_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_PROGRAM_DESTROY, nnaccel_program_destroy_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_SUBMIT, nnaccel_submit_ioctl, DRM_RENDER_ALLOW),
	DRM_IOCTL_DEF_DRV(NNACCEL_WAIT, nnaccel_wait_ioctl, DRM_RENDER_ALLOW),
};

static const struct file_operations nnaccel_fops = {
	.owner = THIS_MODULE,
	.open = nnaccel_node_open,
	.release = drm_release,
	.unlocked_ioctl = drm_ioctl,
	.compat_ioctl = drm_compat_ioctl,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	.show_fdinfo = nnaccel_show_fdinfo,
	NNACCEL_FOP_FLAGS
};

const struct drm_driver nnaccel_driver = {
	.driver_features = NNACCEL_NODE | DRIVER_GEM | DRIVER_SYNCOBJ | DRIVER_SYNCOBJ_TIMELINE,
	.open = nnaccel_client_open,
	.postclose = nnaccel_client_close,
	.gem_prime_import = nnaccel_prime_import,
	.ioctls = nnaccel_ioctls,
	.num_ioctls = ARRAY_SIZE(nnaccel_ioctls),
	.fops = &nnaccel_fops,
	.name = NNACCEL_DRIVER_NAME,
	.desc = "Neural-network accelerators",
	.major = 1,
	NNACCEL_DRIVER_DATE
	NNACCEL_DRIVER_PRIME
};

static struct nnaccel_engine memory_node = { .name = "" };

static int memory_node_init(void)
{
	const struct platform_device_info info = {
		.name = NNACCEL_DRIVER_NAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	};
	struct platform_device *pdev = platform_device_register_full(&info);
	int err;

	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	memory_node.dev = &pdev->dev;
	err = nnaccel_engine_register(&memory_node);
	if (err)
		platform_device_unregister(pdev);
	return err;
}

static void memory_node_exit(void)
{
	nnaccel_engine_unregister(&memory_node);
	platform_device_unregister(to_platform_device(memory_node.dev));
}

/* The memory node is last, so that an accelerator gets the first node number. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
#ifdef CONFIG_PCI_MSI
	{ nnaccel_virt_init, nnaccel_virt_exit },
#endif
#if IS_ENABLED(CONFIG_REGMAP_MMIO) && IS_ENABLED(CONFIG_GENERIC_ALLOCATOR)
	{ nnaccel_ethosu_init, nnaccel_ethosu_exit },
#ifdef CONFIG_PCI_MSI
	{ nnaccel_ethosu_model_init, nnaccel_ethosu_model_exit },
#endif
#endif
	{ memory_node_init, memory_node_exit },
};

static void exit_parts(unsigned int count)
{
	while (count--)
		parts[count].exit();
	debugfs_remove(nnaccel_debugfs_root);
}

static int __init nnaccel_init(void)
{
	unsigned int i;
	int err;

	nnaccel_debugfs_root = debugfs_create_dir(NNACCEL_DRIVER_NAME, NULL);
	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init();
		if (err) {
			exit_parts(i);
			return err;
		}
	}
	return 0;
}
module_init(nnaccel_init);

static void __exit nnaccel_exit(void)
{
	exit_parts(ARRAY_SIZE(parts));
}
module_exit(nnaccel_exit);

MODULE_DESCRIPTION("Buffers, jobs and fences for neural-network accelerators");
MODULE_LICENSE("Dual MIT/GPL");
MODULE_IMPORT_NS(NNACCEL_DMA_BUF_NAMESPACE);
