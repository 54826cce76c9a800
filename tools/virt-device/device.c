// SPDX-License-Identifier: MIT
/*
 * A worker thread takes jobs. The main thread tells the guest whether it is advancing, and does
 * resets, which therefore need not wait for a computation to end.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "device.h"

#define TICK_US 20000
#define MAX_STREAM_SIZE (1u << 30)
#define MAX_COMPLAINTS 100
#define EXTENT_LIMIT                                               \
	((DEVICE_BAR_SIZE - sizeof(struct nnaccel_virt_mailbox)) / \
	 sizeof(struct nnaccel_virt_extent))

void device_signal(struct device *device, uint32_t job, uint32_t status)
{
	mailbox_put(device->mailbox->status, status);
	mailbox_put(device->mailbox->job_done, job);
	ivshmem_interrupt(&device->link);
}

void device_advance(struct device *device)
{
	__atomic_add_fetch(&device->mailbox->progress, 1, __ATOMIC_RELAXED);
}

bool device_is_busy(struct device *device)
{
	bool busy;

	pthread_mutex_lock(&device->lock);
	busy = device->busy;
	pthread_mutex_unlock(&device->lock);
	return busy;
}

/* With the lock held. */
static void take_reset(struct device *device)
{
	uint32_t reset = mailbox_get(device->mailbox->reset);

	if (reset == device->reset || device->disconnected)
		return;
	device->reset = reset;
	device->job = mailbox_get(device->mailbox->job);
	device->busy = false;
	device->flush = true;
	mailbox_put(device->mailbox->reset_done, reset);
}

static bool span_extents(const struct nnaccel_virt_span *span, uint32_t *first, uint32_t *end)
{
	uint32_t count = mailbox_get(span->count);

	*first = mailbox_get(span->first);
	*end = *first + count;
	return (uint64_t)*first + count <= EXTENT_LIMIT;
}

static bool copy_span(struct device *device, const struct nnaccel_virt_span *span,
		      enum nna_access access, uint64_t skip, char *data, size_t bytes)
{
	uint32_t i, end;

	if (!span_extents(span, &i, &end) || !(mailbox_get(span->access) & access))
		return false;
	for (; bytes && i < end; i++) {
		const struct nnaccel_virt_extent *extent = &device->mailbox->extents[i];
		uint64_t size = mailbox_get(extent->size);
		char *guest = ivshmem_dma(&device->link, mailbox_get(extent->address), size);

		if (!guest)
			return false;
		if (skip >= size) {
			skip -= size;
			continue;
		}
		size = size - skip < bytes ? size - skip : bytes;
		if (access == NNA_WRITE)
			memcpy(guest + skip, data, size);
		else
			memcpy(data, guest + skip, size);
		data += size;
		bytes -= size;
		skip = 0;
	}
	return !bytes;
}

/* The only way to the guest's memory. The computation sees copies, which the guest cannot change. */
static enum nna_status dma(struct device *device, const struct nnaccel_virt_span *span,
			   enum nna_access access, uint64_t offset, void *data, size_t bytes)
{
	bool done;

	pthread_mutex_lock(&device->lock);
	done = device->busy && copy_span(device, span, access, offset, data, bytes);
	pthread_mutex_unlock(&device->lock);
	return done ? NNA_OK : nna_fail(NNA_DEVICE_FAULT, "a transfer is outside the job's memory");
}

static void drop_program(struct device *device, unsigned int slot)
{
	program_free(device->programs[slot].program);
	device->programs[slot] = device->programs[--device->program_count];
}

/* Any program may be dropped at any time, because the driver sends it again on request. */
static void drop_programs(struct device *device)
{
	while (device->program_count)
		drop_program(device, 0);
}

static int find_program(const struct device *device, uint64_t id)
{
	for (unsigned int slot = 0; slot < device->program_count; slot++)
		if (device->programs[slot].id == id)
			return (int)slot;
	return -1;
}

static void drop_retired(struct device *device)
{
	uint32_t count = mailbox_get(device->mailbox->retired_count);

	if (count - device->retired_count > NNACCEL_VIRT_RETIRED) {
		drop_programs(device);
		device->retired_count = count;
	}
	for (; device->retired_count != count; device->retired_count++) {
		uint32_t at = device->retired_count % NNACCEL_VIRT_RETIRED;
		int slot = find_program(device, mailbox_get(device->mailbox->retired[at]));

		if (slot >= 0)
			drop_program(device, slot);
	}
}

static enum nna_status fetch_program(struct device *device, struct program **program)
{
	const struct nnaccel_virt_span *span = &device->mailbox->stream;
	enum nna_status status;
	uint64_t size = 0;
	uint32_t i, end;
	void *stream;

	if (span_extents(span, &i, &end))
		for (; i < end; i++)
			size += mailbox_get(device->mailbox->extents[i].size);
	if (!size || size > MAX_STREAM_SIZE)
		return nna_fail(NNA_INVALID, "the stream is empty or too long");
	stream = malloc(size);
	if (!stream)
		return nna_no_memory();
	status = dma(device, span, NNA_READ, 0, stream, size);
	if (status) {
		free(stream);
		return status;
	}
	return program_load(&device->host, stream, size, program);
}

static enum nna_status add_program(struct device *device, uint64_t id, struct program **program)
{
	enum nna_status status;

	if (device->program_count == MAX_PROGRAMS)
		drop_programs(device);
	status = fetch_program(device, program);
	if (status == NNA_NO_MEMORY && device->program_count) {
		drop_programs(device);
		status = fetch_program(device, program);
	}
	if (!status) {
		device->programs[device->program_count].id = id;
		device->programs[device->program_count++].program = *program;
	}
	return status;
}

static enum nna_status move_port(struct device *device, struct program *program,
				 const struct port *port)
{
	const struct nnaccel_virt_span *span;
	enum nna_status status;

	if (port->region >= NNACCEL_VIRT_REGIONS ||
	    port->region >= mailbox_get(device->mailbox->region_count))
		return nna_fail(NNA_INVALID, "region %u is not bound", port->region);
	span = &device->mailbox->regions[port->region];

	if (port->output) {
		status = nna_tensor_read(nna_context_output(program->context, port->index),
					 program->staging, port->bytes);
		return status ? status :
				dma(device, span, NNA_WRITE, port->offset, program->staging,
				    port->bytes);
	}
	status = dma(device, span, NNA_READ, port->offset, program->staging, port->bytes);
	return status ? status :
			nna_tensor_write(nna_context_input(program->context, port->index),
					 program->staging, port->bytes);
}

static enum nna_status move_ports(struct device *device, struct program *program, bool outputs)
{
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < program->port_count; i++)
		if (program->ports[i].output == outputs)
			status = move_port(device, program, &program->ports[i]);
	return status;
}

static enum nna_status run_program(struct device *device, struct program *program)
{
	enum nna_status status;

	if (!program->context)
		return NNA_OK;
	status = move_ports(device, program, false);
	if (!status)
		status = nna_context_run(program->context);
	return status ? status : move_ports(device, program, true);
}

static enum nnaccel_virt_status wire_status(enum nna_status status)
{
	switch (status) {
	case NNA_OK:
		return NNACCEL_VIRT_OK;
	case NNA_INVALID:
		return NNACCEL_VIRT_INVALID;
	case NNA_UNSUPPORTED:
		return NNACCEL_VIRT_UNSUPPORTED;
	case NNA_NO_MEMORY:
		return NNACCEL_VIRT_NO_MEMORY;
	default:
		return NNACCEL_VIRT_FAULT;
	}
}

/* A job that a reset has overtaken gets no answer. */
static void answer(struct device *device, enum nnaccel_virt_status status)
{
	pthread_mutex_lock(&device->lock);
	if (device->busy)
		device_signal(device, device->job, status);
	device->busy = false;
	pthread_mutex_unlock(&device->lock);
}

static void serve_job(struct device *device, uint32_t job)
{
	uint32_t request = mailbox_get(device->mailbox->request);
	uint64_t id = mailbox_get(device->mailbox->program);
	int slot = find_program(device, id);
	enum nna_status status = NNA_OK;
	static unsigned int complaints;
	struct program *program;

	if (request != NNACCEL_VIRT_RUN && request != NNACCEL_VIRT_PRELOAD) {
		answer(device,
		       request == NNACCEL_VIRT_PING ? NNACCEL_VIRT_OK : NNACCEL_VIRT_INVALID);
		return;
	}
	if (slot >= 0) {
		program = device->programs[slot].program;
	} else if (mailbox_get(device->mailbox->stream.count)) {
		device->computing = true;
		status = add_program(device, id, &program);
		device->computing = false;
	} else {
		answer(device, NNACCEL_VIRT_NEED_STREAM);
		return;
	}

	if (!status && request == NNACCEL_VIRT_RUN) {
		if (!fault_strike(device, job, program->label))
			return;
		device->computing = true;
		status = run_program(device, program);
		device->computing = false;
	}
	/* The guest learns only the status. It must not be able to fill the host's log. */
	if (status && complaints < MAX_COMPLAINTS) {
		complaints++;
		warnx("%s", nna_error());
	}
	answer(device, wire_status(status));
}

static void *work(void *data)
{
	struct device *device = data;

	for (;;) {
		bool flush, taken;
		uint32_t job;

		ivshmem_wait_doorbell(&device->link);
		pthread_mutex_lock(&device->lock);
		take_reset(device);
		job = mailbox_get(device->mailbox->job);
		taken = job != device->job && !device->disconnected;
		flush = device->flush;
		device->job = job;
		device->busy |= taken;
		device->flush = false;
		pthread_mutex_unlock(&device->lock);

		if (flush)
			drop_programs(device);
		drop_retired(device);
		if (taken)
			serve_job(device, job);
	}
	return NULL;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void limit_memory(size_t bytes)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_DATA, &limit) && limit.rlim_cur < bytes)
		return;
	if (setrlimit(RLIMIT_DATA, &(struct rlimit){ bytes, bytes }))
		err(1, "cannot limit the device's memory");
}

int device_serve(struct device *device, char **qemu)
{
	struct nnaccel_virt_mailbox *mailbox;
	uint64_t computed = 0;
	pthread_t worker;
	clockid_t clock;
	int status;

	device->link.bar_size = DEVICE_BAR_SIZE;
	ivshmem_create(&device->link);
	mailbox = device->mailbox = device->link.bar;
	mailbox->magic = NNACCEL_VIRT_MAGIC;
	mailbox->version = NNACCEL_VIRT_VERSION;
	device->host.declined[NNA_OP_PRECOMPILED] = true;
	for (unsigned int op = 0; op < NNA_OP_COUNT; op++)
		mailbox->operators[op / 64] |= (uint64_t)!device->host.declined[op] << op % 64;
	ivshmem_start_qemu(&device->link, qemu);

	/* The guest chooses what is allocated from here on. QEMU has not inherited this. */
	limit_memory(device->memory_limit);
	if (pthread_mutex_init(&device->lock, NULL) ||
	    pthread_create(&worker, NULL, work, device) || pthread_getcpuclockid(worker, &clock))
		errx(1, "cannot start a thread");

	while (!ivshmem_qemu_ended(&device->link, &status)) {
		uint64_t now = read_clock(clock);

		/* A network has no loops, so a worker that computes is getting nearer the end. */
		if (now != computed && device->computing)
			device_advance(device);
		computed = now;
		pthread_mutex_lock(&device->lock);
		take_reset(device);
		pthread_mutex_unlock(&device->lock);
		usleep(TICK_US);
	}
	return status;
}
