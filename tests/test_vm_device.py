# SPDX-License-Identifier: MIT
"""nnaccel-virt-device by itself."""

import subprocess
import sys

import pytest

import harness


def device(*arguments):
    command = [harness.BUILD / "bin/nnaccel-virt-device", "--ram-mb", "1", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


def test_survives_a_hostile_guest():
    process = device("--", sys.executable, harness.ROOT / "tests/hostile_guest.py")
    assert process.returncode == 0, process.stderr[-2000:]
    assert len(process.stderr.splitlines()) <= 100


@pytest.mark.parametrize(
    ("option", "status"), [("--backends", 1), ("--decline", 2), ("--fault", 2), ("--threads", 2)]
)
def test_a_wrong_option_is_one_sentence(option, status):
    harness.assert_refused(device(option, "nothing", "--", "true"), "'nothing'", status=status)
