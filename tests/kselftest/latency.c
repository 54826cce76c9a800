// SPDX-License-Identifier: MIT
/* What the module adds to the transport: tools/nnaccel-vm -- build/kselftest/latency */
#include <nnaccel/backend.h>
#include <stdio.h>
#include <stdlib.h>

#include "rig.h"

#define ROUNDS 9
#define JOBS 1000
#define ROUND_TRIP "/sys/kernel/debug/nnaccel/0000:*/round_trip_ns"

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
	qsort(values, ROUNDS, sizeof(*values), compare);
	return values[ROUNDS / 2];
}

static double microseconds_per_job(struct rig *rig, bool wait_for_each)
{
	uint64_t start = nna_clock_ns();

	for (int i = 0; i < JOBS; i++)
		must(!(wait_for_each ? rig_run(rig) : rig_submit(rig)));
	must(!job_status(rig->fd, rig->out.handle));
	return (nna_clock_ns() - start) / 1e3 / JOBS;
}

int main(void)
{
	double bare[ROUNDS], alone[ROUNDS], queued[ROUNDS];
	struct add_stream stream = add_stream("");
	struct rig rig;

	rig_open(&rig);
	must(!program_try(rig.fd, &stream, sizeof(stream.header), &rig.submit.program));
	rig.submit.region_count = 0;
	for (int i = 0; i < ROUNDS; i++) {
		bare[i] = read_number(ROUND_TRIP, "") / 1e3;
		alone[i] = microseconds_per_job(&rig, true);
		queued[i] = microseconds_per_job(&rig, false);
	}
	printf("doorbell to interrupt, bare   %8.1f us\n", median(bare));
	printf("submit to fence, empty job    %8.1f us (%.2fx)\n", median(alone),
	       median(alone) / median(bare));
	printf("empty jobs, queue full        %8.0f a second\n", 1e6 / median(queued));
	return 0;
}
