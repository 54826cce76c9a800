/* SPDX-License-Identifier: MIT */
/* Each TEST_F(node, ...) starts with the default parameters and an open rig. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <kselftest_harness.h>

#include "rig.h"

static struct rig rig;

FIXTURE(node){};

FIXTURE_SETUP(node)
{
	set_parameter("timeout_ms", 5000);
	set_parameter("client_memory_mb", 0);
	rig_open(&rig);
}

FIXTURE_TEARDOWN(node)
{
}

#endif
