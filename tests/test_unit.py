# SPDX-License-Identifier: MIT
"""Run the cmocka programs of tests/unit."""

import os
import subprocess

import pytest

from harness import BUILD, DATA, ROOT, require

PROGRAMS = [f"tests/{source.stem}" for source in sorted(ROOT.glob("tests/unit/test_*.c"))]
SANITIZED = ["tsan/tests/test_runtime_threads", "asan/test_ref"]


@pytest.mark.parametrize("program", PROGRAMS + SANITIZED)
def test_cmocka(program, record_property):
    require((BUILD / program).exists(), f"{program} is not built; run make test-programs")
    # These sanitizers cannot cope with the address randomisation of newer kernels.
    launcher = ["setarch", "--addr-no-randomize"] if program in SANITIZED else []
    process = subprocess.run(
        [*launcher, BUILD / program],
        env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP", "NNACCEL_TEST_DATA": str(DATA or "")},
        capture_output=True,
        errors="replace",
        timeout=900,
        check=False,
    )
    record_property("tap", process.stdout)
    assert process.returncode == 0, process.stdout + process.stderr
