#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Time the Vulkan backend beside torch.compile with CUDA graphs, on an NVIDIA GPU.

Both run the same architectures with random weights, so no network is needed. PyTorch gets fp16,
channels-last data that is already on the GPU, and has batch norm folded. Each figure is the median
ms from the call to completion. Needs torch, torchvision, transformers and onnx.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from onnx_models import export_module, model_path

ROWS = [
    "mobilenet_v2:1",
    "mobilenet_v2:32",
    "resnet50:1",
    "resnet50:32",
    "efficientnet_b0:1",
    "vit_b16:1",
]
TUNED = ("mobilenet_v2", "resnet50")
COLUMNS = ["model", "batch", "PyTorch", "fp16", "fp16, tuned", "ratio", "host to host", "fp32"]
SECONDS = 1.0


def torch_module(name: str, attention: str = "sdpa") -> Any:
    if name == "vit_b16":
        transformers = importlib.import_module("transformers")
        config = transformers.ViTConfig(num_labels=1000, attn_implementation=attention)
        return transformers.ViTForImageClassification(config).eval()
    module = importlib.import_module("torchvision.models").get_model(name).eval()
    return importlib.import_module("torch.fx.experimental.optimization").fuse(module)


def time_torch(name: str, batch: int) -> float:
    torch = importlib.import_module("torch")
    torch.backends.cudnn.benchmark = True
    layout = {"device": "cuda", "dtype": torch.half, "memory_format": torch.channels_last}
    module = torch.compile(torch_module(name).to(**layout))
    x, graph, times = torch.randn(batch, 3, 224, 224).to(**layout), torch.cuda.CUDAGraph(), []
    with torch.no_grad():
        for _ in range(3):
            module(x)
        with torch.cuda.graph(graph):
            module(x)
    end = time.perf_counter() + 2 * SECONDS
    while (start := time.perf_counter()) < end:
        graph.replay()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[len(times) // 2 :])


def export_vit(path: Path) -> None:
    export_module(torch_module("vit_b16", "eager"), path)


def isolated(function: Any, *arguments: Any) -> Any:
    """In a process of its own, so that PyTorch has left the GPU when nnaccel's turn comes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_nnaccel(bench: Path, model: Path, *options: str, **env: str) -> float:
    """Only Vulkan is named, so a layer that it declined would be an error."""
    command = [str(bench), "--json", "--backends", "vulkan", *options, str(model)]
    report = json.loads(subprocess.check_output(command, env={**os.environ, **env}))
    return float(report["latency_ms"]["median"])


def measure(bench: Path, name: str, batch: int, folder: Path) -> list[str]:
    model = folder / "vit_b16.onnx" if name == "vit_b16" else model_path(name, folder)
    if not model.exists():
        isolated(export_vit, model)

    def ours(precision: str, tensors: str, switches: str = "") -> float:
        options = ["--shape", f"{batch}x3x224x224", "--precision", precision, "--tensors", tensors]
        cache = str(folder / "cache")
        return time_nnaccel(bench, model, *options, XDG_CACHE_HOME=cache, NNACCEL_VULKAN=switches)

    peer = isolated(time_torch, name, batch)
    usual, shared, single = ours("fp16", "device"), ours("fp16", "shared"), ours("fp32", "device")
    tuned = ours("fp16", "device", "tune") if name in TUNED else None
    times = [f"{ms:.3f}" if ms else "" for ms in (peer, usual, tuned, shared, single)]
    return [name, str(batch), *times[:3], f"{peer / (tuned or usual):.2f}", *times[3:]]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", type=Path, default=Path("build/bin/nnaccel-bench"))
    parser.add_argument("--rows", nargs="*", default=ROWS, metavar="MODEL:BATCH")
    parser.add_argument("--files", nargs="*", default=[], type=Path, help="time these too, alone")
    arguments = parser.parse_args()
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        for row in arguments.rows:
            name, _, batch = row.partition(":")
            print_row(measure(arguments.bench, name, int(batch or 1), Path(folder)))
    for path in arguments.files:
        resident, shared = (
            time_nnaccel(arguments.bench, path, "--tensors", kind) for kind in ("device", "shared")
        )
        print(f"{path.name}: {resident:.3f} resident, {shared:.3f} host to host", flush=True)


if __name__ == "__main__":
    main()
