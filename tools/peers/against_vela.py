# SPDX-License-Identifier: MIT
"""Compare the ethosu compiler with Vela: compile time, encoded weights and memory traffic.

Both get the same SRAM and the same layers: a model is cut before its first softmax or custom
operator. The model of the NPU runs both streams and counts their traffic. Vela's time is that of
its whole command; ours is from the file's bytes to a loaded program.
"""

import argparse
import ctypes
import os
import statistics
import time
from pathlib import Path

from ethosu_figures import npu_part, ours, theirs  # type: ignore[import-not-found]
from ethosu_jobs import on_model  # type: ignore[import-not-found]
from ethosu_model import vela  # type: ignore[import-not-found]
from harness import BUILD  # type: ignore[import-not-found]
from tflite_runners import CompileOptions  # type: ignore[import-not-found]

HEADINGS = ["model", "compile, ms", "weights, kB", "DRAM traffic, kB", "SRAM traffic, kB"]


def compile_seconds(model: bytes, sram: int) -> float:
    os.environ.update(on_model(sram).env)
    library = ctypes.CDLL(str(BUILD / "lib/libnnaccel.so"))
    runtime, graph, compiled = (ctypes.c_void_p() for _ in range(3))
    options = ctypes.byref(CompileOptions(ctypes.sizeof(CompileOptions), b"ethosu"))
    size, times = ctypes.c_size_t(len(model)), []
    status = library.nna_runtime_create(None, ctypes.byref(runtime))
    for _ in range(5):
        start = time.perf_counter()
        status = status or library.nna_import_memory(model, size, 0, None, ctypes.byref(graph))
        status = status or library.nna_compile(runtime, graph, options, ctypes.byref(compiled))
        times.append(time.perf_counter() - start)
        if status:
            raise SystemExit(f"compiling failed with status {status}")
        library.nna_model_release(compiled)
        library.nna_graph_release(graph)
    library.nna_runtime_release(runtime)
    return statistics.median(times)


def row(path: Path, sram: int, options: list[str]) -> list[str]:
    model, start = npu_part(path), time.perf_counter()
    compiled = vela(model, f"--arena-cache-size={sram}", *options)
    seconds = time.perf_counter() - start
    a, b = ours(model, sram), theirs(compiled)
    return [
        path.stem,
        f"{compile_seconds(model, sram) * 1e3:.1f} / {seconds * 1e3:.0f}",
        f"{a.weights / 1e3:.1f} / {b.weights / 1e3:.1f} ({a.weights / b.weights - 1:+.1%})",
        f"{a.dram / 1e3:.1f} / {b.dram / 1e3:.1f}",
        f"{a.sram / 1e3:.1f} / {b.sram / 1e3:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sram", type=int, default=384, help="KiB (default: 384, as Vela's)")
    parser.add_argument("--regor", action="store_true", help="use Vela's C++ compiler")
    parser.add_argument("models", nargs="+", type=Path, help="quantized .tflite files")
    arguments = parser.parse_args()
    options = ["--debug-force-regor"] if arguments.regor else []

    print("Each cell is nnaccel / Vela.\n")
    print("|", " | ".join(HEADINGS), "|")
    print("|" + "---|" * len(HEADINGS))
    for path in arguments.models:
        print("|", " | ".join(row(path, arguments.sram << 10, options)), "|", flush=True)


if __name__ == "__main__":
    main()
