# SPDX-License-Identifier: MIT
"""Compare the ethosu compiler with Vela: compile time, encoded weights and memory traffic.

Both get the same SRAM and the same layers: a model is cut before its first softmax or custom
operator. The model of the NPU runs both streams and counts their traffic.
"""

import argparse
import ctypes
import os
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ethosu_jobs import CONSTANTS, SRAM, on_model, run_jobs  # type: ignore[import-not-found]
from ethosu_model import run_stream, vela  # type: ignore[import-not-found]
from harness import BUILD  # type: ignore[import-not-found]
from tflite_runners import CompileOptions  # type: ignore[import-not-found]
from tflite_writer import to_bytes  # type: ignore[import-not-found]

LEFT_TO_THE_CPU = (schema.BuiltinOperator.SOFTMAX, schema.BuiltinOperator.CUSTOM)
WEIGHTS = [(f"{x}_REGION", f"{x}_BASE", f"{x}_LENGTH") for x in ("WEIGHT", "SCALE")]


def constant_bytes(operations: list[dict[str, Any]], size: int) -> int:
    """The weights, scales and tables that a stream reads: Vela's file also has unused gaps."""
    sources = {
        "OP_CONV": WEIGHTS,
        "OP_DEPTHWISE": WEIGHTS,
        "OP_DMA_START": [("DMA0_SRC_REGION", "DMA0_SRC", "DMA0_LEN")],
    }
    read = np.zeros(size, bool)
    for operation in operations:
        for names in sources.get(operation["op"], []):
            region, start, length = (operation["registers"][f"SET_{name}"] for name in names)
            if region == CONSTANTS:
                read[start : start + length] = True
    return int(read.sum())


@dataclass
class Figures:
    seconds: float
    weights: int = 0
    dram: int = 0
    sram: int = 0

    def add(self, stream: bytes, regions: dict[int, bytes]) -> None:
        _, report = run_stream(stream, regions, "--trace")
        sides = zip(report["read_bytes"], report["written_bytes"], strict=True)
        traffic = [read + written for read, written in sides]
        self.weights += constant_bytes(report["operations"], len(regions.get(CONSTANTS, b"")))
        self.sram += traffic[SRAM]
        self.dram += sum(traffic) - traffic[SRAM]


def npu_part(path: Path) -> bytes:
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    graph = model.subgraphs[0]
    for index, operator in enumerate(graph.operators):
        code = model.operatorCodes[operator.opcodeIndex]
        if max(code.builtinCode, code.deprecatedBuiltinCode) in LEFT_TO_THE_CPU:
            del graph.operators[index:]
            written = {tensor for before in graph.operators for tensor in before.outputs}
            graph.outputs = [tensor for tensor in operator.inputs if tensor in written]
            model.signatureDefs = None
            break
    return bytes(to_bytes(model))


def compile_seconds(model: bytes, environment: dict[str, str]) -> float:
    """The median time to import and compile."""
    os.environ.update(environment)
    library = ctypes.CDLL(str(BUILD / "lib/libnnaccel.so"))
    runtime, graph, compiled = (ctypes.c_void_p() for _ in range(3))
    options = CompileOptions(ctypes.sizeof(CompileOptions), b"ethosu")
    size, times = ctypes.c_size_t(len(model)), []
    assert not library.nna_runtime_create(None, ctypes.byref(runtime))
    for _ in range(5):
        start = time.perf_counter()
        assert not library.nna_import_memory(model, size, 0, None, ctypes.byref(graph))
        assert not library.nna_compile(
            runtime, graph, ctypes.byref(options), ctypes.byref(compiled)
        )
        times.append(time.perf_counter() - start)
        library.nna_model_release(compiled)
        library.nna_graph_release(graph)
    library.nna_runtime_release(runtime)
    return statistics.median(times)


def ours(model: bytes, sram: int) -> Figures:
    target = on_model(sram, "ethosu")
    _, jobs = run_jobs(model, [], target)
    figures = Figures(compile_seconds(model, target.env))
    for job in jobs:
        figures.add(*job)
    return figures


def theirs(model: bytes, sram: int) -> Figures:
    start = time.perf_counter()
    compiled = vela(model, f"--arena-cache-size={sram}")
    figures = Figures(time.perf_counter() - start)
    figures.add(compiled.stream, compiled.regions)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sram", type=int, default=384, help="KiB (default: 384, as Vela's)")
    parser.add_argument("models", nargs="+", type=Path, help="quantized .tflite files")
    arguments = parser.parse_args()

    print("Each cell is nnaccel / Vela.\n")
    print("| model | compile, ms | weights, kB | DRAM traffic, kB | SRAM traffic, kB |")
    print("|---|---|---|---|---|")
    for path in arguments.models:
        model, sram = npu_part(path), arguments.sram << 10
        a, b = ours(model, sram), theirs(model, sram)
        print(
            f"| {path.stem} | {a.seconds * 1e3:.1f} / {b.seconds * 1e3:.0f} "
            f"| {a.weights / 1e3:.1f} / {b.weights / 1e3:.1f} ({a.weights / b.weights - 1:+.1%}) "
            f"| {a.dram / 1e3:.0f} / {b.dram / 1e3:.0f} "
            f"| {a.sram / 1e3:.0f} / {b.sram / 1e3:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
