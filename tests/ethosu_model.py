# SPDX-License-Identifier: MIT
"""Run command streams on the model of the Ethos-U65, and compile models for it with Vela."""

import json
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from harness import BUILD, require

MODEL = BUILD / "bin/ethosu-model"
FUZZ = BUILD / "tests/ethosu-fuzz"


class Refused(AssertionError):
    """The model or the validator refused the stream; the message says where and why."""


def stream_bytes(stream):
    """A stream may be given as bytes, or as a list of words."""
    return struct.pack(f"<{len(stream)}I", *stream) if isinstance(stream, list) else stream


def output_of(program, *args, cwd=None):
    require(program.exists(), f"{program} is missing")
    process = subprocess.run(
        [program, *args], cwd=cwd, capture_output=True, encoding="utf-8", check=False
    )
    if process.returncode == 1 and len(process.stderr.splitlines()) == 1:
        raise Refused(process.stderr.strip())
    assert process.returncode == 0, process.stderr
    return process.stdout


def run_stream(stream, regions, *options):
    """Run over {region number: bytes}; returns the regions afterwards, and the model's report."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stream").write_bytes(stream_bytes(stream))
        for number, data in regions.items():
            (folder / str(number)).write_bytes(bytes(data))
        files = (f"{number}={number}" for number in regions)
        report = json.loads(output_of(MODEL, *options, "stream", *files, cwd=folder))
        return {number: (folder / str(number)).read_bytes() for number in regions}, report


def validate(stream):
    """What the module's validator finds: for each region, (bytes needed, whether written)."""
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(stream_bytes(stream))
        lines = map(str.split, output_of(FUZZ, file.name).splitlines())
    return [(int(extent), access == "rw") for extent, access in lines]


@dataclass
class Compiled:
    """A model that Vela put wholly on the NPU. A tensor is (region, offset)."""

    stream: bytes
    regions: dict
    inputs: list
    outputs: list

    def run(self, inputs, like):
        """The outputs, with the shapes and types of the arrays in `like`, and the report."""
        regions = {number: bytearray(data) for number, data in self.regions.items()}
        for (region, offset), value in zip(self.inputs, inputs, strict=True):
            regions[region][offset : offset + value.nbytes] = value.tobytes()
        after, report = run_stream(self.stream, regions)
        outputs = [
            np.frombuffer(after[region], array.dtype, array.size, offset).reshape(array.shape)
            for (region, offset), array in zip(self.outputs, like, strict=True)
        ]
        return outputs, report


def _stream_of(payload):
    """A COP1 payload is a list of driver actions, of which the stream is the last."""
    config, stream = 1, 2
    assert payload[:4] == b"COP1"
    at = 4
    while payload[at] != stream:
        at += 12 if payload[at] == config else 4
    return payload[at + 4 :]


def vela_file(model, *options):
    """Compile a .tflite (a path or its bytes) for the Ethos-U65-256, to another .tflite."""
    with tempfile.TemporaryDirectory() as name:
        source = Path(name) / "model.tflite"
        source.write_bytes(model.read_bytes() if isinstance(model, Path) else model)
        command = [sys.executable, "-m", "ethosu.vela", "--accelerator-config=ethos-u65-256"]
        command += [f"--output-dir={name}", *options, source]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        assert process.returncode == 0, process.stdout + process.stderr
        return (Path(name) / "model_vela.tflite").read_bytes()


def vela(model, *options):
    """vela_file(), taken apart."""
    compiled = schema.ModelT.InitFromPackedBuf(vela_file(model, *options), 0)
    (graph,) = compiled.subgraphs
    assert len(graph.operators) == 1, "Vela left operators to the CPU"
    payload, constants, *scratch = (graph.tensors[i] for i in graph.operators[0].inputs[:4])
    regions = {1 + i: b"\xa5" * int(np.prod(tensor.shape)) for i, tensor in enumerate(scratch)}
    data = compiled.buffers[constants.buffer].data
    regions[0] = b"" if data is None else data.tobytes()
    # After a header of three words, each tensor's offset in the scratch region.
    (plan,) = (m for m in compiled.metadata if m.name == b"OfflineMemoryAllocation")
    offsets = compiled.buffers[plan.buffer].data.view("<i4")[3:].tolist()
    inputs, outputs = ([(1, offsets[i]) for i in side] for side in (graph.inputs, graph.outputs))
    stream = _stream_of(compiled.buffers[payload.buffer].data.tobytes())
    return Compiled(stream, regions, inputs, outputs)
