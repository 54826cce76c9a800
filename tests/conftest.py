# SPDX-License-Identifier: MIT
"""Fixtures that repeat a test on each target, a seeded generator, and the final count."""

import re
import zlib
from collections import Counter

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


def _tally(report):
    """A test that hands over TAP text, with record_property("tap", text), counts as its cases."""
    cases = Counter()
    for text in (value for name, value in report.user_properties if name == "tap"):
        for failed, rest in re.findall(r"^(not )?ok \d+(.*)", text, re.MULTILINE):
            cases["skipped" if "# SKIP" in rest.upper() else "failed" if failed else "passed"] += 1
    if not cases or (report.failed and not cases["failed"]):
        cases[report.outcome] += 1
    return cases


def pytest_unconfigure(config):
    """End with one line that counts the cases of every suite."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if not terminal or hasattr(config, "workerinput"):
        return
    total = Counter(failed=len(terminal.stats.get("error", [])))
    for outcome in ("passed", "failed"):
        total = sum(map(_tally, terminal.stats.get(outcome, [])), total)
    total["skipped"] += sum(len(terminal.stats.get(key, [])) for key in ("skipped", "xfailed"))
    terminal.write_line(", ".join(f"{total[x]} {x}" for x in ("passed", "failed", "skipped")))
