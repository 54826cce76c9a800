#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Time nnaccel's cpu backend beside LiteRT (XNNPACK), OpenVINO (f32) and ONNX Runtime.

All get the same inputs, bound once. They take turns, round after round, so that a change in the
machine's speed meets them all, and none has threads alive during another's turn. The table gives
the median of the rounds' medians in ms, and the fastest peer's time over nnaccel's.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Inputs = dict[str, NDArray[Any]]
Run = Callable[[], object]

WARM_UP_SECONDS = 0.1


def litert(model: Path, inputs: Inputs, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads)
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs.values(), strict=True):
        interpreter.set_tensor(detail["index"], value)
    run: Run = interpreter.invoke
    return run


def openvino(model: Path, inputs: Inputs, threads: int) -> Run:
    # Without this module, OpenVINO sends no usage reports.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    core = ov.Core()
    network = core.read_model(model)
    network.reshape({name: list(value.shape) for name, value in inputs.items()})
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        # Or it would use one thread where two CPUs share a core.
        "ENABLE_HYPER_THREADING": threads > 1,
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    request.infer(inputs)
    # The compiled class, without the Python layer that converts inputs and copies outputs.
    infer = super(ov.InferRequest, request).infer
    return lambda: infer({}, True, False)


def onnxruntime(model: Path, inputs: Inputs, threads: int) -> Run:
    import onnxruntime as ort

    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_cpu_input(name, value)
    for output, value in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        binding.bind_ortvalue_output(output.name, ort.OrtValue.ortvalue_from_numpy(value))
    return lambda: session.run_with_iobinding(binding)


PEERS = {
    "LiteRT": (litert, {".tflite"}),
    "OpenVINO": (openvino, {".tflite", ".onnx"}),
    "ONNX Runtime": (onnxruntime, {".onnx"}),
}


def sample(run: Run, seconds: float) -> list[float]:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        run()
        times.append(time.perf_counter() - start)
    return times


def time_peer(name: str, model: Path, inputs: Inputs, threads: int, seconds: float) -> float:
    run = PEERS[name][0](model, inputs, threads)
    sample(run, WARM_UP_SECONDS)
    return statistics.median(sample(run, seconds)) * 1e3


def silence() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


class Contest:
    """Each peer lives in a process of its own, as their libraries clash and some may crash."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.workers: dict[str, ProcessPoolExecutor] = {}
        self.notes: list[str] = []

    def bench(self, model: Path, *args: str) -> Any:
        shapes = [f"--shape={shape}" for shape in self.options.shape]
        command = [self.options.bench, "--json", "--backends=cpu,ref", *shapes, *args, model]
        return json.loads(subprocess.check_output(command))

    def make_inputs(self, report: Any) -> Inputs:
        rng = np.random.default_rng(0)
        inputs = {}
        for index, tensor in enumerate(report["inputs"]):
            dtype = np.dtype(tensor["type"])
            if dtype.kind == "f":
                value = rng.uniform(-1, 1, tensor["shape"])
            else:
                # Wide integers are indices or masks, for which small values are valid.
                value = rng.integers(256 if dtype.itemsize <= 2 else 2, size=tensor["shape"])
            inputs[tensor["name"]] = value.astype(dtype)
            np.save(self.folder / f"{index}.npy", inputs[tensor["name"]])
        return inputs

    def turn(self, name: str, model: Path, inputs: Inputs, threads: int) -> float | None:
        if name not in self.workers:
            self.workers[name] = ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), silence
            )
        args = (name, model, inputs, threads, self.options.seconds)
        try:
            return self.workers[name].submit(time_peer, *args).result()
        except Exception as error:
            if isinstance(error, BrokenProcessPool):
                del self.workers[name]
            self.notes.append(
                f"{name} cannot run {model.name}: {' '.join(str(error).split()):.200}"
            )
            return None

    def measure(self, model: Path, threads: int) -> dict[str, float]:
        report = self.bench(model, "--runs=3", f"--threads={threads}")
        inputs = self.make_inputs(report)
        files = [f"--input={self.folder}/{index}.npy" for index in range(len(inputs))]
        peers = [name for name, (_, formats) in PEERS.items() if model.suffix in formats]
        times: dict[str, list[float]] = {name: [] for name in ("nnaccel", *peers)}
        for _ in range(self.options.rounds):
            runs = max(3, round(self.options.seconds * 1e3 / report["latency_ms"]["median"]))
            report = self.bench(model, f"--runs={runs}", f"--threads={threads}", *files)
            times["nnaccel"].append(report["latency_ms"]["median"])
            for name in filter(times.__contains__, peers):
                if (ms := self.turn(name, model, inputs, threads)) is None:
                    del times[name]
                else:
                    times[name].append(ms)
        return {name: statistics.median(rounds) for name, rounds in times.items()}


def parse_options() -> tuple[argparse.Namespace, list[Path]]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "models", nargs="*", type=Path, help="files or folders (default: $NNACCEL_TEST_DATA/models)"
    )
    add("--only", default="", metavar="TEXT", help="only models with this in their name")
    add("--threads", type=int, action="append", help="repeatable (default: 1 and 2)")
    add("--rounds", type=int, default=3, help="turns for each (default: 3)")
    add("--seconds", type=float, default=0.4, help="length of a turn (default: 0.4)")
    add("--shape", action="append", default=[], help="as for nnaccel-bench")
    add("--avx2", action="store_true", help="keep nnaccel and OpenVINO to AVX2")
    add("--bench", type=Path, default=Path(__file__).parents[2] / "build/bin/nnaccel-bench")
    options = parser.parse_args()
    if not options.models and (data := os.environ.get("NNACCEL_TEST_DATA")):
        options.models = [Path(data, "models")]
    models = [
        file
        for path in options.models
        for file in (sorted(path.iterdir()) if path.is_dir() else [path])
        if file.suffix in {".tflite", ".onnx"} and options.only in file.name
    ]
    if not models:
        parser.error("no .tflite or .onnx model was named or found")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options, models


def print_row(model: str, *cells: object) -> None:
    print(f"| {model:<36} |", *(f"{cell:>12} |" for cell in cells), flush=True)


def main() -> int:
    options, models = parse_options()
    columns = ("nnaccel", *PEERS)
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(options, Path(folder))
        if options.avx2:
            os.environ.update(NNACCEL_CPU_ISA="avx2", ONEDNN_MAX_CPU_ISA="AVX2")
            contest.notes.append("LiteRT and ONNX Runtime have no switch for AVX2: not limited.")
        print_row("model", "threads", *columns, "speed-up")
        print_row("---", *["---:"] * (len(columns) + 2))
        for model in models:
            for threads in options.threads or (1, 2):
                try:
                    ms = contest.measure(model, threads)
                except subprocess.CalledProcessError:
                    status = 1
                    break
                best = min((ms[name] for name in PEERS if name in ms), default=None)
                cells = (f"{ms[name]:.4f}" if name in ms else "-" for name in columns)
                print_row(
                    model.name, threads, *cells, f"{best / ms['nnaccel']:.2f}" if best else "-"
                )
        for note in dict.fromkeys(contest.notes):
            print(note, file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main())
