# SPDX-License-Identifier: MIT
"""Run models through nnaccel-bench on a target, and judge the results.

    result = run(model_bytes_or_path, [x], REF)
    assert_close(result.outputs[0], expected)
    run(model, [x], cpu_target, "--compare", "ref")

NNACCEL_BUILD names the build folder, and NNACCEL_TEST_DATA a folder with models/ and images/.
"""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("NNACCEL_BUILD", "build")
CROSS_BUILD = BUILD / "aarch64"
DATA = ROOT / os.environ["NNACCEL_TEST_DATA"] if os.environ.get("NNACCEL_TEST_DATA") else None

FLOAT_TOLERANCE = 1e-4
FP16_TOLERANCE = 1e-2
# Outputs with a smaller root mean square are judged as if they had this one.
NEAR_ZERO = 1e-2


def require(condition, reason):
    """Skip the test when a tool is missing, but fail it in CI, which installs them all."""
    if not condition:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def data_file(name):
    """A file such as "models/x.tflite" or "images/cat.png"; skips the test without the data."""
    if DATA is None:
        pytest.skip("NNACCEL_TEST_DATA is not set")
    return DATA / name


def real_models(pattern="*"):
    """The models of NNACCEL_TEST_DATA that match, as parameters for a test."""
    paths = sorted((DATA / "models").glob(pattern)) if DATA else []
    return [pytest.param(path, id=path.name) for path in paths]


@dataclass(frozen=True)
class Target:
    """A way to start the bench: which build, under what, and with which backends."""

    name: str
    backends: str
    env: dict = field(default_factory=dict, hash=False)
    launcher: tuple = ()
    build: Path = BUILD
    needs: tuple = ()

    def __str__(self):
        return self.name

    def command(self):
        program = self.build / "bin/nnaccel-bench"
        for path in (program, *self.needs):
            require(Path(path).exists(), f"{path} is missing")
        if self.launcher:
            require(shutil.which(self.launcher[0]), f"{self.launcher[0]} is not installed")
        return [*self.launcher, program]


def _native(isa):
    return Target(isa, "cpu", {"NNACCEL_CPU_ISA": isa})


def _emulated(isa, cpu):
    launcher = ("qemu-aarch64", "-cpu", cpu, "-L", CROSS_BUILD / "sysroot")
    return Target(isa, "cpu", {"NNACCEL_CPU_ISA": isa}, launcher, CROSS_BUILD)


_CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split())
_ISA_FLAGS = {
    "generic": set(),
    "avx2": {"avx2", "fma"},
    "avx512vnni": {"avx512_vnni", "avx512bw", "avx512vl"},
    "neon": {"asimd"},
    "neondot": {"asimddp"},
    "neoni8mm": {"asimddp", "i8mm"},
}
_LAVAPIPE = f"/usr/share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json"

REF = Target("ref", "ref")
CPU = Target("cpu", "cpu")
NATIVE_TARGETS = [_native(isa) for isa, flags in _ISA_FLAGS.items() if flags <= _CPU_FLAGS]
EMULATED_TARGETS = [
    _emulated(isa, cpu)
    for isa, cpu in (("neon", "cortex-a53"), ("neondot", "cortex-a76"), ("neoni8mm", "max,sve=off"))
    if not _ISA_FLAGS[isa] <= _CPU_FLAGS
]
CPU_TARGETS = NATIVE_TARGETS + EMULATED_TARGETS
VULKAN = Target("lavapipe", "vulkan,cpu", {"VK_ICD_FILENAMES": _LAVAPIPE}, needs=(_LAVAPIPE,))


class BenchError(AssertionError):
    """The bench did not exit with 0; the message is what it wrote to stderr."""

    def __init__(self, process):
        super().__init__(process.stderr.strip() or f"exit status {process.returncode}")
        self.status = process.returncode


@dataclass
class Result:
    outputs: list
    report: dict
    stderr: str

    @property
    def backends(self):
        """The backends that layers were placed on."""
        return {layer["backend"] for layer in self.report["layers"]}

    @property
    def kernels(self):
        return [layer["kernel"] for layer in self.report["layers"]]


def bench(*args, target=REF, env=None):
    """Start the bench with these arguments, which may override the target's --backends."""
    return subprocess.run(
        [*target.command(), "--backends", target.backends, *map(str, args)],
        env={**os.environ, **target.env, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=900,
        check=False,
    )


def run(model, inputs=(), target=REF, *args, env=None):
    """Run a model (a path, its bytes, or None for the built-in one) once, or raise BenchError.

    Inputs are arrays or files, in model order; those left out are seeded random.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, bytes | bytearray):
            (folder / "model").write_bytes(model)
            model = folder / "model"
        command = ["--json", "--runs", "1", "--output-dir", folder]
        for index, value in enumerate(inputs):
            if isinstance(value, str | Path):
                command += ["--input", value]
            else:
                np.save(folder / f"input_{index}.npy", value)
                command += ["--input", folder / f"input_{index}.npy"]
        process = bench(*command, *args, *([model] if model else []), target=target, env=env)
        if process.returncode:
            raise BenchError(process)
        report = json.loads(process.stdout)
        outputs = [np.load(folder / f"output_{i}.npy") for i in range(len(report["outputs"]))]
        return Result(outputs, report, process.stderr)


def assert_refused(process, *words, status=1):
    """The bench gave up with one line that holds all these words."""
    assert process.returncode == status, process.stderr
    assert len(process.stderr.splitlines()) == 1, process.stderr
    for word in words:
        assert word in process.stderr


def assert_close(actual, expected, lsb=0, tolerance=FLOAT_TOLERANCE):
    """Integers within `lsb`; floats within a relative L2 error, with NaN and infinity alike."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        low, high = np.minimum(actual, expected), np.maximum(actual, expected)
        worst = np.subtract(high, low, dtype=np.uint64, casting="unsafe").max(initial=0)
        assert worst <= lsb, f"off by up to {worst} in {np.sum(low != high)} of {low.size} elements"
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    want = expected[finite].astype(np.float64)
    size = max(np.linalg.norm(want), NEAR_ZERO * np.sqrt(max(want.size, 1)))
    error = np.linalg.norm(actual[finite] - want) / size
    assert error <= tolerance, f"relative L2 error {error:.3g}"


def assert_all_close(actual, expected, **bounds):
    """assert_close() on two lists of outputs."""
    for one, other in zip(actual, expected, strict=True):
        assert_close(one, other, **bounds)


def assert_same_bytes(actual, expected):
    """Two lists of outputs hold the same bits."""
    for one, other in zip(actual, expected, strict=True):
        assert (one.dtype, one.shape) == (other.dtype, other.shape)
        assert one.tobytes() == other.tobytes(), f"{np.sum(one != other)} elements differ"
