// SPDX-License-Identifier: MIT
/* Misbehaviour on request, to test the driver against. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

#define STEP_US 10000
#define SLOW_STEPS 200

static const char *const names[FAULT_COUNT] = {
	[FAULT_HANG] = "hang",	       [FAULT_FAIL] = "fail",
	[FAULT_SLOW] = "slow",	       [FAULT_LATE] = "late",
	[FAULT_NONSENSE] = "nonsense", [FAULT_DISCONNECT] = "disconnect",
	[FAULT_LABELLED] = "labelled",
};

static enum fault fault_named(const char *name, size_t length)
{
	for (enum fault kind = FAULT_HANG; kind < FAULT_COUNT; kind++)
		if (strlen(names[kind]) == length && !memcmp(names[kind], name, length))
			return kind;
	return FAULT_NONE;
}

bool fault_parse(struct fault_plan *plan, const char *text)
{
	char *end = strchrnul(text, '@');
	enum fault kind = fault_named(text, end - text);
	uint64_t run = 0;

	if (*end) {
		run = strtoull(end + 1, &end, 10);
		if (!run || *end)
			return false;
	}
	if (!kind || plan->count == MAX_FAULTS)
		return false;
	plan->faults[plan->count].kind = kind;
	plan->faults[plan->count++].run = run;
	return true;
}

static enum fault next_fault(struct fault_plan *plan, const char *label)
{
	plan->runs++;
	for (unsigned int i = 0; i < plan->count; i++) {
		enum fault kind = plan->faults[i].kind;

		if (kind == FAULT_LABELLED)
			kind = fault_named(label, strlen(label));
		if (kind && (!plan->faults[i].run || plan->faults[i].run == plan->runs))
			return kind;
	}
	return FAULT_NONE;
}

bool fault_strike(struct device *device, uint32_t job, const char *label)
{
	switch (next_fault(&device->plan, label)) {
	case FAULT_HANG:
		return false;
	case FAULT_FAIL:
		device_signal(device, job, NNACCEL_VIRT_FAULT);
		return false;
	case FAULT_SLOW:
		for (int i = 0; i < SLOW_STEPS && device_is_busy(device); i++) {
			device_advance(device);
			usleep(STEP_US);
		}
		return true;
	case FAULT_LATE:
		/* Claim success once the driver has given up, and has had time to start another. */
		while (device_is_busy(device))
			usleep(STEP_US);
		usleep(5 * STEP_US);
		device_signal(device, job, NNACCEL_VIRT_OK);
		return false;
	case FAULT_NONSENSE:
		device_signal(device, ~job, NNACCEL_VIRT_OK);
		usleep(STEP_US);
		device_signal(device, job, 0xdeadbeef);
		return false;
	case FAULT_DISCONNECT:
		pthread_mutex_lock(&device->lock);
		device->disconnected = true;
		pthread_mutex_unlock(&device->lock);
		return false;
	default:
		return true;
	}
}
