# SPDX-License-Identifier: MIT
"""3-D convolution in each type against ONNX Runtime, with results that fill their range.

The oracle runs with its optimizer off, so it dequantizes, convolves in float and quantizes.
"""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from harness import CPU_TARGETS, FLOAT_TOLERANCE, REF, assert_close, run

INSTANCES = 6


class Model:
    """Convolutions side by side, each from an input to an output of its own."""

    def __init__(self):
        self.nodes, self.constants, self.feeds, self.outputs = [], [], {}, []

    def input(self, data):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = data
        return name

    def constant(self, data):
        self.constants.append(numpy_helper.from_array(np.asarray(data), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator, *inputs, **attributes):
        self.nodes.append(helper.make_node(operator, inputs, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def serialize(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feeds.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "conv3d", inputs, outputs, self.constants)
        opset = helper.make_opsetid("", 21)
        return helper.make_model(graph, opset_imports=[opset], ir_version=10).SerializeToString()

    def oracle(self):
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(self.serialize(), options).run(None, self.feeds)


def random_convolution(rng):
    """Real input, weights and bias, and the attributes."""
    kernel, dilations = rng.integers(1, 4, 3), rng.integers(1, 3, 3)
    groups = int(rng.choice([1, 1, 2, 5]))
    depth, filters = (rng.integers(1, 3 if groups == 5 else 20) for _ in range(2))
    size = (kernel - 1) * dilations + rng.integers(3, 8, 3)
    attributes = {
        "group": groups,
        "dilations": dilations.tolist(),
        "strides": rng.integers(1, 3, 3).tolist(),
        "pads": rng.integers(0, 3, 6).tolist(),
    }
    x = rng.uniform(-1, 2, [rng.integers(1, 3), groups * depth, *size])
    w = rng.uniform(-1, 1, [groups * filters, depth, *kernel])
    return [array.astype(np.float32) for array in (x, w, rng.uniform(-1, 1, len(w)))], attributes


def encoding(real, dtype):
    """A scale and a zero point with a tenth of the range to spare at each end."""
    info = np.iinfo(dtype)
    low, high = min(real.min(), 0), max(real.max(), 0)
    if dtype == np.int16:
        return np.float32(1.25 * max(-low, high) / info.max), dtype(0)
    scale = 1.25 * (high - low) / 255
    return np.float32(scale), dtype(round(info.min + 25 - low / scale))


def quantized_operands(model, dtype, x, w, bias):
    """int8 weights have a scale per channel. Returns the stored input, and what makes it real."""

    def store(real, scale, zero_point):
        return (np.rint(real.T / scale).T + zero_point).astype(np.asarray(zero_point).dtype)

    def dequantized(name, scale, zero_point):
        zero_points = model.constant(np.full(np.shape(scale), zero_point))
        return model.node("DequantizeLinear", name, model.constant(scale), zero_points, axis=0)

    x_code = encoding(x, dtype)
    w_code = np.abs(w).max(axis=(1, 2, 3, 4)) / np.float32(127), np.int8(0)
    w_code = encoding(w, dtype) if dtype == np.uint8 else w_code
    bias_code = x_code[0] * w_code[0], np.int32(0)

    def make_real(name):
        return [
            dequantized(name, *x_code),
            dequantized(model.constant(store(w, *w_code)), *w_code),
            dequantized(model.constant(store(bias, *bias_code)), *bias_code),
        ]

    return store(x, *x_code), make_real


def add_convolution(model, rng, dtype, channels_last, biased):
    (x, w, bias), attributes = random_convolution(rng)
    count, quantized = 3 if biased else 2, np.issubdtype(dtype, np.integer)

    def float_operands(graph, name, kind):
        return [name, graph.constant(w.astype(kind)), graph.constant(bias.astype(kind))]

    stored, make_real = quantized_operands(model, dtype, x, w, bias) if quantized else (x, None)
    name = model.input(np.moveaxis(stored, 1, -1 if channels_last else 1).astype(dtype, order="C"))
    if channels_last:
        name = model.node("Transpose", name, perm=[0, 4, 1, 2, 3])
    operands = make_real(name) if quantized else float_operands(model, name, dtype)
    y = model.node("Conv", *operands[:count], **attributes)
    if quantized:
        plain = Model()
        operands = float_operands(plain, plain.input(x), np.float32)
        plain.outputs.append(plain.node("Conv", *operands[:count], **attributes))
        y = model.node(
            "QuantizeLinear", y, *map(model.constant, encoding(plain.oracle()[0], dtype))
        )
    model.outputs.append(model.node("Transpose", y, perm=[0, 2, 3, 4, 1]) if channels_last else y)


@pytest.mark.parametrize("target", [REF, *CPU_TARGETS], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint8, np.int16])
def test_conv3d(rng, dtype, target):
    model = Model()
    for i in range(INSTANCES):
        add_convolution(model, rng, dtype, channels_last=i % 2, biased=i % 3)
    result = run(model.serialize(), model.feeds.values(), target)
    assert not {"quantize", "dequantize"} & {layer["op"] for layer in result.report["layers"]}
    for got, want in zip(result.outputs, model.oracle(), strict=True):
        if np.issubdtype(dtype, np.integer):
            info = np.iinfo(dtype)
            assert info.min < want.min() and want.max() < info.max
            assert np.ptp(want.astype(int)) > (info.max - info.min) // 3
            assert_close(got, want, lsb=1)
        else:
            assert_close(got, want, tolerance=max(FLOAT_TOLERANCE, np.finfo(dtype).eps))
