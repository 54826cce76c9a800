// SPDX-License-Identifier: MIT
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ivshmem.h"

#define HOST_PEER 0
#define GUEST_PEER 1

static void *shared_memory(const char *name, size_t size, int *fd)
{
	void *memory;

	*fd = memfd_create(name, MFD_CLOEXEC);
	if (*fd < 0 || ftruncate(*fd, (off_t)size))
		err(1, "cannot create the %s", name);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (memory == MAP_FAILED)
		err(1, "cannot map the %s", name);
	return memory;
}

void ivshmem_create(struct ivshmem *link)
{
	link->bar = shared_memory("device's memory", link->bar_size, &link->bar_fd);
	link->ram = shared_memory("guest's RAM", link->ram_size, &link->ram_fd);
	link->doorbell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	link->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (link->doorbell_fd < 0 || link->interrupt_fd < 0)
		err(1, "cannot create an eventfd");
}

/* A message of the ivshmem server protocol; @fd may be -1. */
static void tell(int socket, int64_t value, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec data = { &value, sizeof(value) };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };

	if (fd >= 0) {
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(socket, &message, 0) != sizeof(value))
		err(1, "cannot write to QEMU");
}

static void become_qemu(int socket, int ram, char **command)
{
	/* Out of the way first, in case one has the number that the other needs. */
	socket = fcntl(socket, F_DUPFD_CLOEXEC, IVSHMEM_RAM_FD + 1);
	ram = fcntl(ram, F_DUPFD_CLOEXEC, IVSHMEM_RAM_FD + 1);
	if (dup2(socket, IVSHMEM_SOCKET_FD) >= 0 && dup2(ram, IVSHMEM_RAM_FD) >= 0 &&
	    !prctl(PR_SET_PDEATHSIG, SIGKILL))
		execvp(command[0], command);
	warn("cannot run %s", command[0]);
	_exit(127);
}

void ivshmem_start_qemu(struct ivshmem *link, char **command)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		err(1, "cannot create a socket");
	tell(ends[0], 0, -1); /* the protocol's version */
	tell(ends[0], GUEST_PEER, -1);
	tell(ends[0], -1, link->bar_fd);
	tell(ends[0], HOST_PEER, link->doorbell_fd);
	tell(ends[0], GUEST_PEER, link->interrupt_fd);

	link->qemu = fork();
	if (link->qemu < 0)
		err(1, "cannot start %s", command[0]);
	if (!link->qemu)
		become_qemu(ends[1], link->ram_fd, command);
	close(ends[1]);
}

bool ivshmem_qemu_ended(const struct ivshmem *link, int *status)
{
	int how;

	if (waitpid(link->qemu, &how, WNOHANG) != link->qemu)
		return false;
	*status = WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how);
	return true;
}

void ivshmem_wait_doorbell(const struct ivshmem *link)
{
	struct pollfd doorbell = { .fd = link->doorbell_fd, .events = POLLIN };
	eventfd_t rings;

	poll(&doorbell, 1, -1);
	eventfd_read(link->doorbell_fd, &rings);
}

void ivshmem_interrupt(const struct ivshmem *link)
{
	eventfd_write(link->interrupt_fd, 1);
}

void *ivshmem_dma(const struct ivshmem *link, uint64_t address, uint64_t size)
{
	uint64_t offset = address - link->ram_base;

	if (address < link->ram_base || offset > link->ram_size || size > link->ram_size - offset)
		return NULL;
	return link->ram + offset;
}
