// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Buffers: pinned, cached memory that is mapped for the engine until the buffer or the engine goes.
 * The shmem and DMA helpers cannot give a mapping up before the buffer, and a vendor's kernel may
 * have neither.
 */
#include <linux/dma-mapping.h>
#include <linux/pagemap.h>
#include <linux/vmalloc.h>

#include "core.h"

#define FAULT_AROUND_PAGES 32

static pgoff_t buffer_pages(const struct nnaccel_buffer *buffer)
{
	return buffer->base.size >> PAGE_SHIFT;
}

static struct sg_table *buffer_get_sg_table(struct drm_gem_object *obj)
{
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(obj);

	return drm_prime_pages_to_sg(obj->dev, buffer->pages, buffer_pages(buffer));
}

void nnaccel_buffer_set_mapping(struct nnaccel_buffer *buffer, struct sg_table *sgt)
{
	struct nnaccel_device *ndev = to_nnaccel_device(buffer->base.dev);

	mutex_lock(&ndev->buffers_lock);
	buffer->sgt = sgt;
	list_add_tail(&buffer->link, &ndev->buffers);
	mutex_unlock(&ndev->buffers_lock);
}

static void buffer_unmap(struct nnaccel_buffer *buffer)
{
	if (buffer->imported) {
		dma_buf_unmap_attachment_unlocked(buffer->attach, buffer->sgt, DMA_BIDIRECTIONAL);
		/* An exporter may cache the mapping until now. */
		dma_buf_detach(buffer->imported, buffer->attach);
	} else {
		dma_unmap_sgtable(buffer->base.dev->dev, buffer->sgt, DMA_BIDIRECTIONAL,
				  DMA_ATTR_SKIP_CPU_SYNC);
		sg_free_table(buffer->sgt);
		kfree(buffer->sgt);
	}
	list_del_init(&buffer->link);
}

/* Give the device's mappings up with its driver. A contiguous one is the memory, so it stays. */
void nnaccel_buffers_unmap(struct nnaccel_device *ndev)
{
	struct nnaccel_buffer *buffer, *next;

	mutex_lock(&ndev->buffers_lock);
	list_for_each_entry_safe(buffer, next, &ndev->buffers, link)
		if (!buffer->contiguous)
			buffer_unmap(buffer);
	mutex_unlock(&ndev->buffers_lock);
}

static void buffer_free(struct drm_gem_object *obj)
{
	struct nnaccel_device *ndev = to_nnaccel_device(obj->dev);
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(obj);

	mutex_lock(&ndev->buffers_lock);
	if (buffer->contiguous)
		list_del(&buffer->link);
	else if (!list_empty(&buffer->link))
		buffer_unmap(buffer);
	mutex_unlock(&ndev->buffers_lock);

	if (buffer->contiguous) {
		dma_free_noncontiguous(obj->dev->dev, obj->size, buffer->sgt, DMA_BIDIRECTIONAL);
		kvfree(buffer->pages);
	} else if (buffer->pages) {
		drm_gem_put_pages(obj, buffer->pages, false, false);
	}
	if (buffer->owner)
		nnaccel_client_uncharge(buffer->owner, obj->size);
	drm_gem_object_release(obj);
	if (buffer->imported)
		dma_buf_put(buffer->imported);
	kfree(buffer);
}

/* Mappings are filled on demand because unplugging empties them, and the contents must survive. */
static vm_fault_t buffer_fault(struct vm_fault *vmf)
{
	struct vm_area_struct *vma = vmf->vma;
	struct nnaccel_buffer *buffer = to_nnaccel_buffer(vma->vm_private_data);
	pgoff_t page = vmf->pgoff - drm_vma_node_start(&buffer->base.vma_node);
	pgoff_t end = min(page + FAULT_AROUND_PAGES, buffer_pages(buffer));
	unsigned long address = vmf->address & PAGE_MASK;
	vm_fault_t ret = VM_FAULT_SIGBUS;

	for (; page < end && address < vma->vm_end; page++, address += PAGE_SIZE) {
		ret = vmf_insert_pfn(vma, address, page_to_pfn(buffer->pages[page]));
		if (ret != VM_FAULT_NOPAGE)
			break;
	}
	return ret;
}

static const struct vm_operations_struct buffer_vm_ops = {
	.fault = buffer_fault,
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

static int buffer_mmap(struct drm_gem_object *obj, struct vm_area_struct *vma)
{
	/* A private mapping would be copied on write, which raw page frames cannot be. */
	if (!(vma->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	vm_flags_set(vma, VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

void *nnaccel_buffer_vmap(struct nnaccel_buffer *buffer)
{
	return vmap(buffer->pages, buffer_pages(buffer), VM_MAP, PAGE_KERNEL);
}

static int buffer_vmap(struct drm_gem_object *obj, struct iosys_map *map)
{
	iosys_map_set_vaddr(map, nnaccel_buffer_vmap(to_nnaccel_buffer(obj)));
	return map->vaddr ? 0 : -ENOMEM;
}

static void buffer_vunmap(struct drm_gem_object *obj, struct iosys_map *map)
{
	vunmap(map->vaddr);
}

static const struct drm_gem_object_funcs buffer_funcs = {
	.free = buffer_free,
	.export = nnaccel_prime_export,
	.get_sg_table = buffer_get_sg_table,
	.vmap = buffer_vmap,
	.vunmap = buffer_vunmap,
	.mmap = buffer_mmap,
	.vm_ops = &buffer_vm_ops,
};

/* A buffer with no memory yet. The caller initializes the GEM object. */
struct nnaccel_buffer *nnaccel_buffer_alloc(u64 size)
{
	struct nnaccel_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);

	if (!buffer)
		return NULL;
	buffer->base.funcs = &buffer_funcs;
	buffer->size = size;
	INIT_LIST_HEAD(&buffer->link);
	mutex_init(&buffer->importers_lock);
	INIT_LIST_HEAD(&buffer->importers);
	return buffer;
}

static int populate_contiguous(struct nnaccel_buffer *buffer)
{
	gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	struct drm_gem_object *obj = &buffer->base;
	struct sg_page_iter iter;
	struct sg_table *sgt;
	pgoff_t i = 0;

	sgt = dma_alloc_noncontiguous(obj->dev->dev, obj->size, DMA_BIDIRECTIONAL, gfp, 0);
	if (!sgt)
		return -ENOMEM;
	buffer->contiguous = true;
	nnaccel_buffer_set_mapping(buffer, sgt);

	buffer->pages = kvmalloc_array(buffer_pages(buffer), sizeof(*buffer->pages), gfp);
	if (!buffer->pages)
		return -ENOMEM;
	for_each_sgtable_page(sgt, &iter, 0)
		buffer->pages[i++] = sg_page_iter_page(&iter);
	return 0;
}

/* The pages come from shmem now, which zeroes them and charges the caller's cgroup. */
static int populate_scattered(struct nnaccel_buffer *buffer)
{
	struct drm_gem_object *obj = &buffer->base;
	struct sg_table *sgt;
	struct page **pages;

	mapping_set_gfp_mask(obj->filp->f_mapping,
			     GFP_HIGHUSER | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
	pages = drm_gem_get_pages(obj);
	if (IS_ERR(pages))
		return PTR_ERR(pages);
	buffer->pages = pages;

	sgt = buffer_get_sg_table(obj);
	if (IS_ERR(sgt))
		return PTR_ERR(sgt);
	/* Each job syncs what it uses. */
	if (dma_map_sgtable(obj->dev->dev, sgt, DMA_BIDIRECTIONAL,
			    DMA_ATTR_SKIP_CPU_SYNC | DMA_ATTR_NO_WARN)) {
		sg_free_table(sgt);
		kfree(sgt);
		return -ENOMEM;
	}
	nnaccel_buffer_set_mapping(buffer, sgt);
	return 0;
}

static int populate(struct nnaccel_buffer *buffer)
{
	struct nnaccel_device *ndev = to_nnaccel_device(buffer->base.dev);
	int err, idx;

	if (!drm_dev_enter(&ndev->drm, &idx))
		return -ENODEV;
	err = ndev->engine->contiguous ? populate_contiguous(buffer) : populate_scattered(buffer);
	drm_dev_exit(idx);
	return err;
}

struct nnaccel_buffer *nnaccel_buffer_create(struct nnaccel_client *client, u64 size)
{
	struct nnaccel_device *ndev = client->ndev;
	struct nnaccel_buffer *buffer;
	int err;

	/* Scatterlists count bytes in 32 bits. */
	if (!size || size > U32_MAX - PAGE_SIZE + 1)
		return ERR_PTR(-EINVAL);
	size = PAGE_ALIGN(size);
	buffer = nnaccel_buffer_alloc(size);
	if (!buffer)
		return ERR_PTR(-ENOMEM);
	/* shmem may say ENOSPC, which to our callers means their limit. */
	if (drm_gem_object_init(&ndev->drm, &buffer->base, size)) {
		kfree(buffer);
		return ERR_PTR(-ENOMEM);
	}

	err = nnaccel_client_charge(client, size);
	if (!err) {
		buffer->owner = client;
		err = populate(buffer);
	}
	if (err) {
		drm_gem_object_put(&buffer->base);
		return ERR_PTR(err);
	}
	return buffer;
}

int nnaccel_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_nnaccel_buffer_create *args = data;
	struct nnaccel_buffer *buffer;
	int err;

	if (args->flags)
		return -EINVAL;
	buffer = nnaccel_buffer_create(file->driver_priv, args->size);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);

	args->size = buffer->size;
	err = drm_gem_create_mmap_offset(&buffer->base);
	if (!err)
		err = drm_gem_handle_create(file, &buffer->base, &args->handle);
	drm_gem_object_put(&buffer->base);
	return err;
}

int nnaccel_buffer_map_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_nnaccel_buffer_map *args = data;
	struct drm_gem_object *obj;
	int err = 0;

	if (args->flags)
		return -EINVAL;
	obj = drm_gem_object_lookup(file, args->handle);
	if (!obj)
		return -ENOENT;
	if (to_nnaccel_buffer(obj)->imported)
		err = -EINVAL;
	else
		args->offset = drm_vma_node_offset_addr(&obj->vma_node);
	drm_gem_object_put(obj);
	return err;
}
