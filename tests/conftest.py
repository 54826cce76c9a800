# SPDX-License-Identifier: MIT
"""Fixtures that repeat a test on each target, and a seeded generator."""

import zlib

import numpy as np
import pytest

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


@pytest.fixture(params=harness.CPU_TARGETS, ids=str)
def cpu_target(request):
    """Each instruction set: this machine's, then Arm's under emulation."""
    return request.param


@pytest.fixture(params=harness.NATIVE_TARGETS, ids=str)
def native_target(request):
    """Each instruction set of this machine."""
    return request.param


@pytest.fixture
def rng(request):
    """Random numbers that depend only on the test's name and parameters."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
