#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Write single-operator ONNX models of small, odd and large shapes, for compare.py.

Images come and go channels first, as ONNX has them, so nnaccel's time includes turning them.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

Shape = Sequence[int]
Case = tuple[str, onnx.ModelProto]

IMAGES = {"small": (1, 16, 12, 12), "odd": (1, 37, 29, 31), "large": (1, 128, 56, 56)}
VOLUMES = {"small": (1, 8, 4, 8, 8), "odd": (1, 13, 7, 15, 17), "large": (1, 64, 8, 28, 28)}
MATRICES = {"small": (8, 32), "odd": (3, 77, 131), "large": (512, 1024)}


def model(op: str, shapes: Sequence[Shape], *constants: Any, **attributes: Any) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, shape)
        for i, shape in enumerate(shapes)
    ]
    weights = [numpy_helper.from_array(np.asarray(c), f"c{i}") for i, c in enumerate(constants)]
    names = [x.name for x in inputs] + [w.name if w.raw_data else "" for w in weights]
    outputs = ["y", "indices"] if op == "TopK" else ["y"]
    node = helper.make_node(op, names, outputs, **attributes)
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph([node], op, inputs, results, weights)
    made = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return onnx.shape_inference.infer_shapes(made)


def noise(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def image_cases(x: Shape) -> Iterator[Case]:
    channels, rank = x[1], len(x) - 2
    window = {"kernel_shape": [3] * rank, "pads": [1] * 2 * rank}
    taps = [3] * rank
    yield "conv1", model("Conv", [x], noise(2 * channels, channels, *[1] * rank))
    yield "conv3", model("Conv", [x], noise(channels, channels, *taps), **window)
    yield "depthwise", model("Conv", [x], noise(channels, 1, *taps), group=channels, **window)
    up = noise(channels, channels, *[2] * rank)
    yield "transposed_conv", model("ConvTranspose", [x], up, strides=[2] * rank)
    yield "max_pool", model("MaxPool", [x], strides=[2] * rank, **window)
    yield "average_pool", model("AveragePool", [x], **window)
    yield "global_pool", model("GlobalAveragePool", [x])
    yield "transpose", model("Transpose", [x], perm=[0, *range(2, len(x)), 1])
    scales = np.array([1, 1] + [2] * rank, np.float32)
    yield "resize", model("Resize", [x], np.zeros(0, np.float32), scales, mode="linear")


def matrix_cases(x: Shape) -> Iterator[Case]:
    width = x[-1]
    yield "dense", model("MatMul", [x], noise(width, width))
    yield "matmul", model("MatMul", [x, (*x[:-2], width, x[-2])])
    yield "add", model("Add", [x, x])
    yield "scale", model("Mul", [x], noise(width))
    for op in ("Sigmoid", "Gelu", "Softmax"):
        yield op.lower(), model(op, [x])
    yield "layer_norm", model("LayerNormalization", [x], noise(width), noise(width))
    yield "sum_last", model("ReduceSum", [x], [-1])
    yield "max_first", model("ReduceMax", [x], [-2])
    yield "arg_max", model("ArgMax", [x], axis=-1)
    yield "top_k", model("TopK", [x], [5])
    yield "reverse_axes", model("Transpose", [x])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    families = (("2d", IMAGES, image_cases), ("3d", VOLUMES, image_cases))
    for family, shapes, cases in (*families, ("rows", MATRICES, matrix_cases)):
        for size, shape in shapes.items():
            for name, made in cases(shape):
                onnx.save(made, folder / f"{family}_{name}_{size}.onnx")


if __name__ == "__main__":
    main()
