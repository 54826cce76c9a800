# SPDX-License-Identifier: MIT
"""The size of encoded weights and the memory traffic, as the model of the NPU counts them."""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from ethosu_jobs import CONSTANTS, SRAM, on_model, run_jobs
from ethosu_model import run_stream
from tflite_writer import to_bytes

LEFT_TO_THE_CPU = (schema.BuiltinOperator.SOFTMAX, schema.BuiltinOperator.CUSTOM)
_WEIGHTS = [(f"{x}_REGION", f"{x}_BASE", f"{x}_LENGTH") for x in ("WEIGHT", "SCALE")]
_SOURCES = {
    "OP_CONV": _WEIGHTS,
    "OP_DEPTHWISE": _WEIGHTS,
    "OP_DMA_START": [("DMA0_SRC_REGION", "DMA0_SRC", "DMA0_LEN")],
}


@dataclass
class Figures:
    """`weights` has the scales and tables too, but not the gaps that Vela leaves between them."""

    weights: int
    dram: int
    sram: int


def measure(jobs):
    """Jobs that share their constants, as (stream, regions)."""
    read = np.zeros(max(len(regions.get(CONSTANTS, b"")) for _, regions in jobs), bool)
    traffic = 0
    for stream, regions in jobs:
        _, report = run_stream(stream, regions, "--trace")
        traffic += np.add(report["read_bytes"], report["written_bytes"])
        for step in report["operations"]:
            for names in _SOURCES.get(step["op"], []):
                region, start, length = (step["registers"][f"SET_{name}"] for name in names)
                if region == CONSTANTS:
                    read[start : start + length] = True
    return Figures(read.sum(), traffic.sum() - traffic[SRAM], traffic[SRAM])


def ours(model, sram):
    return measure(run_jobs(model, [], on_model(sram, "ethosu"))[1])


def theirs(compiled):
    return measure([(compiled.stream, compiled.regions)])


def npu_part(path):
    """The model up to its first softmax or custom operator, which both compilers take whole."""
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
    return to_bytes(model)
