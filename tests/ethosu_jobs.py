# SPDX-License-Identifier: MIT
"""Run the ethosu compiler's jobs on the model of the NPU, on this machine, and look into them."""

import tempfile
from pathlib import Path

from harness import BUILD, Target, run

PLUGIN = BUILD / "tests/ethosu-on-model/ethosu.so"
CONSTANTS, SRAM = 0, 2
REAL_MODELS = [
    *(f"mlperf_{name}_int8" for name in ("ad01", "kws", "resnet8", "vww_96")),
    "mobilenet_v2_224_int8",
    "mobilenet_v2_224_uint8",
    "ssd_mobilenet_v1_300_uint8",
]


def on_model(sram=384 << 10, backends="ethosu,ref"):
    env = {"NNACCEL_PLUGIN_PATH": str(PLUGIN.parent), "ETHOSU_SRAM": str(sram)}
    return Target(f"sram{sram}", backends, env, needs=(PLUGIN,))


def run_jobs(model, inputs, target):
    """The bench's result, and the distinct jobs of a run as (stream, {region: bytes})."""
    with tempfile.TemporaryDirectory() as name:
        result = run(model, inputs, target, env={"ETHOSU_DUMP": name})
        jobs = {}
        for stream in sorted(Path(name).glob("*.stream"), key=lambda path: int(path.stem)):
            regions = Path(name).glob(f"{stream.stem}.[0-7]")
            jobs.setdefault(
                stream.read_bytes(), {int(path.suffix[1:]): path.read_bytes() for path in regions}
            )
    return result, list(jobs.items())
