# SPDX-License-Identifier: MIT
"""Run commands under nnaccel-vm. A boot takes seconds, so one guest runs a whole batch."""

import json
import os
import shlex
import shutil
import subprocess

import numpy as np

import harness

HOST_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
ARCHES = sorted({HOST_ARCH, "arm64"})


def vm(*args, cwd=harness.ROOT):
    for emulator in ("qemu-system-x86_64", "qemu-system-aarch64"):
        harness.require(shutil.which(emulator), f"{emulator} is not installed")
    return subprocess.run(
        [harness.ROOT / "tools/nnaccel-vm", *map(str, args)],
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=1200,
        check=False,
    )


def run_batch(folder, commands, *options):
    """Run each command in one guest, with `folder` writable; returns a process for each."""
    script = "".join(
        f"{shlex.join(map(str, command))} >{i}.out 2>{i}.err; echo $? >{i}.status\n"
        for i, command in enumerate(commands)
    )
    (folder / "batch").write_text(script)
    guest = vm(*options, "--share", folder, "--", "sh", "batch", cwd=folder)
    assert guest.returncode == 0, guest.stderr

    def read(i, kind):
        return (folder / f"{i}.{kind}").read_text()

    return [
        subprocess.CompletedProcess(command, int(read(i, "status")), read(i, "out"), read(i, "err"))
        for i, command in enumerate(commands)
    ]


def run_models(folder, runs, *options):
    """As harness.run(), in one guest, for each list of the bench's arguments."""
    commands = [
        ["nnaccel-bench", "--json", "--runs", 1, "--output-dir", f"outputs{i}", *arguments]
        for i, arguments in enumerate(runs)
    ]
    results = []
    for i, process in enumerate(run_batch(folder, commands, *options)):
        assert process.returncode == 0, f"{process.args}: {process.stderr}"
        report = json.loads(process.stdout)
        count = len(report["outputs"])
        outputs = [np.load(folder / f"outputs{i}/output_{j}.npy") for j in range(count)]
        results.append(harness.Result(outputs, report, process.stderr))
    return results
