/* SPDX-License-Identifier: MIT */
/* The host's end of QEMU's ivshmem-doorbell device, and of the guest's RAM. */
#ifndef IVSHMEM_H
#define IVSHMEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The descriptors that QEMU inherits: the device's chardev socket, and the RAM's backing file. */
#define IVSHMEM_SOCKET_FD 10
#define IVSHMEM_RAM_FD 11

/* The caller sets the first three. @bar_size is a power of two. */
struct ivshmem {
	size_t bar_size, ram_size;
	uint64_t ram_base;

	void *bar;
	char *ram;
	int bar_fd, ram_fd, doorbell_fd, interrupt_fd;
	pid_t qemu;
};

/* These exit with a message if they fail. Fill in the BAR between the two. */
void ivshmem_create(struct ivshmem *link);
void ivshmem_start_qemu(struct ivshmem *link, char **command);

/* Whether QEMU has ended, and then with what exit status. */
bool ivshmem_qemu_ended(const struct ivshmem *link, int *status);

void ivshmem_wait_doorbell(const struct ivshmem *link);
void ivshmem_interrupt(const struct ivshmem *link);

/* Guest memory at a DMA address, or NULL unless all of it is RAM. */
void *ivshmem_dma(const struct ivshmem *link, uint64_t address, uint64_t size);

#endif
