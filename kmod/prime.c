// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Sharing buffers as dma-bufs. DRM's own exporter does no cache maintenance for CPU access. */
#include <linux/dma-mapping.h>

#include "core.h"

struct importer {
	struct list_head link;
	struct device *dev;
	struct sg_table *sgt;
	enum dma_data_direction dir;
};

static struct sg_table *prime_map(struct dma_buf_attachment *attach, enum dma_data_direction dir)
{
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(attach->dmabuf->priv);
	struct importer *importer = kmalloc(sizeof(*importer), GFP_KERNEL);
	struct sg_table *sgt;

	if (!importer)
		return ERR_PTR(-ENOMEM);
	sgt = drm_gem_map_dma_buf(attach, dir);
	if (IS_ERR(sgt)) {
		kfree(importer);
		return sgt;
	}
	*importer = (struct importer){ .dev = attach->dev, .sgt = sgt, .dir = dir };

	mutex_lock(&buffer->importers_lock);
	dma_sync_sgtable_for_device(attach->dev, sgt, dir);
	list_add(&importer->link, &buffer->importers);
	mutex_unlock(&buffer->importers_lock);
	return sgt;
}

static void prime_unmap(struct dma_buf_attachment *attach, struct sg_table *sgt,
			enum dma_data_direction dir)
{
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(attach->dmabuf->priv);
	struct importer *importer;

	mutex_lock(&buffer->importers_lock);
	list_for_each_entry(importer, &buffer->importers, link) {
		if (importer->sgt == sgt) {
			list_del(&importer->link);
			kfree(importer);
			break;
		}
	}
	mutex_unlock(&buffer->importers_lock);
	drm_gem_unmap_dma_buf(attach, sgt, dir);
}

static int sync_importers(struct dma_buf *dmabuf, bool for_cpu)
{
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(dmabuf->priv);
	struct importer *importer;

	mutex_lock(&buffer->importers_lock);
	list_for_each_entry(importer, &buffer->importers, link) {
		if (for_cpu)
			dma_sync_sgtable_for_cpu(importer->dev, importer->sgt, importer->dir);
		else
			dma_sync_sgtable_for_device(importer->dev, importer->sgt, importer->dir);
	}
	mutex_unlock(&buffer->importers_lock);
	return 0;
}

/* The dma-buf core waits only afterwards, when the caches could have gone stale again. */
static int prime_begin_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	long ret = dma_resv_wait_timeout(dmabuf->resv, dma_resv_usage_rw(dir != DMA_FROM_DEVICE),
					 true, MAX_SCHEDULE_TIMEOUT);

	return ret < 0 ? ret : sync_importers(dmabuf, true);
}

static int prime_end_cpu_access(struct dma_buf *dmabuf, enum dma_data_direction dir)
{
	return sync_importers(dmabuf, false);
}

static const struct dma_buf_ops prime_ops = {
	.map_dma_buf = prime_map,
	.unmap_dma_buf = prime_unmap,
	.begin_cpu_access = prime_begin_cpu_access,
	.end_cpu_access = prime_end_cpu_access,
	.release = drm_gem_dmabuf_release,
	.mmap = drm_gem_dmabuf_mmap,
	.vmap = drm_gem_dmabuf_vmap,
	.vunmap = drm_gem_dmabuf_vunmap,
};

struct dma_buf *nnaccel_prime_export(struct drm_gem_object *obj, int flags)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);

	/* DRM hands out the dma-buf that a handle came from, unless that handle is being closed. */
	if (to_nnaccel_buffer(obj)->imported)
		return ERR_PTR(-ENOENT);
	info.ops = &prime_ops;
	info.size = obj->size;
	info.flags = flags;
	info.priv = obj;
	info.resv = obj->resv;
	return drm_gem_dmabuf_export(obj->dev, &info);
}

static int import_mapping(struct nnaccel_buffer *buffer, struct dma_buf *dmabuf)
{
	struct nnaccel_device *ndev = to_nnaccel_device(buffer->base.dev);
	struct dma_buf_attachment *attach;
	struct sg_table *sgt;

	attach = dma_buf_attach(dmabuf, ndev->drm.dev);
	if (IS_ERR(attach))
		return PTR_ERR(attach);
	sgt = dma_buf_map_attachment_unlocked(attach, DMA_BIDIRECTIONAL);
	if (IS_ERR(sgt)) {
		dma_buf_detach(dmabuf, attach);
		return PTR_ERR(sgt);
	}
	get_dma_buf(dmabuf);
	buffer->imported = dmabuf;
	buffer->attach = attach;
	buffer->base.resv = dmabuf->resv;
	nnaccel_buffer_set_mapping(buffer, sgt);
	if (ndev->engine->contiguous && drm_prime_get_contiguous_size(sgt) < dmabuf->size)
		return -EINVAL;
	return 0;
}

struct drm_gem_object *nnaccel_prime_import(struct drm_device *drm, struct dma_buf *dmabuf)
{
	struct drm_gem_object *obj = dmabuf->priv;
	struct nnaccel_buffer *buffer;
	int err = -ENODEV, idx;

	if (dmabuf->ops == &prime_ops && obj->dev == drm) {
		drm_gem_object_get(obj);
		return obj;
	}

	buffer = nnaccel_buffer_alloc(dmabuf->size);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	drm_gem_private_object_init(drm, &buffer->base, PAGE_ALIGN(dmabuf->size));
	if (drm_dev_enter(drm, &idx)) {
		err = import_mapping(buffer, dmabuf);
		drm_dev_exit(idx);
	}
	if (err) {
		drm_gem_object_put(&buffer->base);
		return ERR_PTR(err);
	}
	return &buffer->base;
}
