# SPDX-License-Identifier: MIT
"""The ethosu engine's kselftests, in an arm64 guest with the model as its NPU."""

import harness
from guest import HOST_ARCH, vm


def test_kselftests():
    build = harness.BUILD if HOST_ARCH == "arm64" else harness.CROSS_BUILD
    program = build / "kselftest/test_ethosu"
    harness.require(program.exists(), "run `make test-programs`")
    faults = ["--fault", "hang@1", "--fault", "bus@3"]
    command = ["tests/kselftest/run", program.parent, program.name]
    process = vm("--arch", "arm64", "--engine", "ethosu", *faults, "--", *command)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "fail:0" in process.stdout and "skip:0" in process.stdout
