# SPDX-License-Identifier: MIT
"""Quantized ONNX graphs against ONNX Runtime. One layer's integers may differ by 1."""

import ml_dtypes
import numpy as np
import pytest

from onnx_graph import MICROSOFT, Graph

IMAGE = (2, 4, 6, 7)


class QuantizedGraph(Graph):
    def __init__(self, rng, dtype):
        super().__init__(rng)
        self.dtype = dtype

    def integers(self, *shape, dtype=None):
        info = np.iinfo(dtype or self.dtype)
        return self.rng.integers(info.min, info.max, shape, info.dtype, endpoint=True)

    def scaling(self, scale):
        middle = 128 if self.dtype == np.uint8 else 0
        return [scale, self.dtype(middle + self.rng.integers(-20, 20))]

    def activation(self, *shape, scale=0.02):
        """An input, with its scale and zero point."""
        return [self.input(value=self.integers(*shape)), *self.scaling(scale)]

    def weights(self, *shape, axis):
        """Constants in the same form: int8 along an axis, or with none like the activations."""
        if axis is None:
            return [self.integers(*shape), *self.scaling(0.002)]
        scales = np.float32(self.rng.uniform(0.001, 0.003, shape[axis]))
        return [self.integers(*shape, dtype=np.int8), scales, np.zeros(shape[axis], np.int8)]

    def bias(self, count):
        return self.rng.integers(-9000, 9000, count, np.int32)

    def real(self, *shape, scale=0.02):
        return self.DequantizeLinear(*self.activation(*shape, scale=scale))

    def real_weights(self, *shape, axis):
        return self.DequantizeLinear(*self.weights(*shape, axis=axis), axis=axis)

    def check_group(self, y, scale=0.03):
        return self.check(self.QuantizeLinear(y, *self.scaling(scale)), lsb=1)


@pytest.fixture(params=[np.uint8, np.int8])
def g(request, rng):
    return QuantizedGraph(rng, request.param)


def conv(g, axis):
    weights = g.weights(6, 2, 3, 3, axis=axis)
    bias = g.DequantizeLinear(g.bias(6), np.float32(0.02 * weights[1]), axis=0)
    return g.Conv(g.real(*IMAGE), g.DequantizeLinear(*weights, axis=0), bias, group=2, pads=[1] * 4)


def resize(g, mode):
    return g.Resize(g.real(*IMAGE), None, None, [2, 4, 13, 10], mode=mode)


# The one layer that each becomes, between DequantizeLinear and QuantizeLinear.
GROUPS = [
    ("conv", lambda g: conv(g, None)),
    ("conv", lambda g: g.Relu(conv(g, 0))),
    ("conv", lambda g: g.Clip(conv(g, 0), -0.5, 1.0)),
    ("conv", lambda g: g.Conv(g.real(*IMAGE), g.real_weights(3, 4, 1, 1, axis=0), g.normal(3))),
    (
        "transposed_conv",
        lambda g: g.ConvTranspose(g.real(*IMAGE), g.real_weights(4, 3, 2, 2, axis=1)),
    ),
    ("fully_connected", lambda g: g.MatMul(g.real(2, 3, 20), g.real_weights(20, 5, axis=1))),
    (
        "fully_connected",
        lambda g: g.Gemm(g.real(3, 20), g.real_weights(5, 20, axis=0), g.normal(5), transB=1),
    ),
    ("matmul", lambda g: g.MatMul(g.real(2, 3, 9), g.real(2, 9, 4, scale=0.004))),
    ("add", lambda g: g.Add(g.real(*IMAGE), g.real(4, 1, 7, scale=0.01))),
    ("mul", lambda g: g.Mul(g.real(*IMAGE), g.real(*IMAGE, scale=0.01))),
    ("concat", lambda g: g.Concat(g.real(*IMAGE), g.real(*IMAGE, scale=0.01), axis=1)),
    ("average_pool", lambda g: g.AveragePool(g.real(*IMAGE), kernel_shape=[3, 2], pads=[1] * 4)),
    ("reduce_mean", lambda g: g.GlobalAveragePool(g.real(*IMAGE, scale=0.1))),
    ("resize_linear", lambda g: resize(g, "linear")),
    ("resize_nearest", lambda g: resize(g, "nearest")),
    ("softmax", lambda g: g.Softmax(g.real(40, 3, scale=0.05))),
    ("sigmoid", lambda g: g.Sigmoid(g.real(500))),
    ("tanh", lambda g: g.Tanh(g.real(500))),
    ("hard_swish", lambda g: g.HardSwish(g.real(500))),
    ("leaky_relu", lambda g: g.LeakyRelu(g.real(500), alpha=0.2)),
]


@pytest.mark.parametrize(("kind", "build"), GROUPS)
def test_group_is_one_layer(g, kind, build):
    kinds = g.check_group(build(g))
    del kinds["copy"]
    assert kinds == {kind: 1}


def test_a_shuffle_before_the_quantization_moves_integers(g):
    y = g.Concat(g.real(*IMAGE), g.real(*IMAGE, scale=0.01), axis=1)
    y = g.Transpose(g.Reshape(y, [2, 2, 4, 6, 7]), perm=[0, 2, 1, 3, 4])
    assert g.check_group(g.Reshape(y, [2, 8, 6, 7])) == {"concat": 1, "copy": 1}


def test_movement_keeps_the_integers(g):
    x = g.activation(*IMAGE)
    y = g.MaxPool(g.Pad(g.DequantizeLinear(*x), [0, 0, 1, 1] * 2), kernel_shape=[2, 2])
    y = g.Flatten(g.Transpose(g.Slice(y, [1], [3], [1])))
    assert set(g.check(g.QuantizeLinear(y, *x[1:]))) == {"copy", "pad", "max_pool"}


def test_quantized_integers_are_still_integers(g):
    """The result of QuantizeLinear has no zero point for the operators that read it."""
    q = g.QuantizeLinear(g.input(3, 8), *g.scaling(0.02))
    again = g.DequantizeLinear(q, *g.scaling(0.5))
    other = g.QuantizeLinear(g.input(3, 8), *g.scaling(0.05))
    g.check(g.Pad(q, [1] * 4), g.Cast(q, to=1), g.Max(q, other), g.Concat(q, other, axis=0), again)


def test_groups_that_run_in_float(g):
    across = g.MatMul(g.real(3, 20), g.real_weights(20, 5, axis=0))
    grouped = g.ConvTranspose(g.real(*IMAGE), g.real_weights(4, 3, 2, 2, axis=1), group=2)
    general = g.Gemm(g.real(3, 20), g.real_weights(20, 5, axis=1), g.normal(3, 5), alpha=0.5)
    mixed = g.Add(g.real(*IMAGE), g.normal(7))
    padded = g.Pad(g.real(*IMAGE), [0, 0, 1, 1] * 2, 3.3)
    groups = (across, grouped, general, mixed, padded)
    g.check(*(g.QuantizeLinear(y, *g.scaling(0.03)) for y in groups), lsb=1)


def test_only_the_weights_are_quantized(g):
    scales = np.float32([0.01, 0.02, 0.03])
    trained = g.QuantizeLinear(g.normal(3, 4, 1, 1), scales, np.int8([0] * 3), axis=0)
    trained = g.DequantizeLinear(trained, scales, np.int8([0] * 3), axis=0)
    nibbles = g.rng.integers(-8, 8, (9, 5)).astype(ml_dtypes.int4)
    blocked = g.DequantizeLinear(nibbles, g.normal(3, 5), axis=0, block_size=4)
    kinds = g.check(g.Mul(g.Conv(g.input(*IMAGE), trained), 2.0), g.MatMul(g.input(2, 9), blocked))
    assert set(kinds) == {"copy", "conv", "fully_connected"}


@pytest.mark.parametrize("axis", [None, 0])
def test_qlinear_products(g, axis):
    last = None if axis is None else 1
    operands = [*g.activation(*IMAGE), *g.weights(6, 4, 3, 3, axis=axis), *g.scaling(0.05)]
    rows, transposed = g.activation(3, 20), g.weights(5, 20, axis=axis)
    gemm = {"transB": 1, "domain": MICROSOFT}
    kinds = g.check(
        g.QLinearConv(*operands, g.bias(6), strides=[2, 1]),
        g.QLinearMatMul(*rows, *g.weights(20, 5, axis=last), *g.scaling(0.03)),
        g.QGemm(*rows, *transposed, g.bias(5), *g.scaling(0.03), **gemm),
        lsb=1,
    )
    assert set(kinds) == {"copy", "conv", "fully_connected"}
    g.check(g.QGemm(*rows, *transposed, g.bias(5), alpha=0.5, **gemm))


def test_microsoft_qlinear_operators(g):
    def op(name, *operands, scale=0.03, **attributes):
        return g.node(
            f"QLinear{name}", *operands, *g.scaling(scale), domain=MICROSOFT, **attributes
        )

    a, b = g.activation(*IMAGE), g.activation(*IMAGE, scale=0.01)
    share = [1 / 256, g.dtype(np.iinfo(g.dtype).min)]
    kinds = g.check(
        op("Add", *a, *b),
        op("Mul", *a, *b),
        op("Sigmoid", *a, scale=0.01),
        op("LeakyRelu", *a, alpha=0.1),
        op("AveragePool", *a, kernel_shape=[2, 2]),
        op("AveragePool", *a, kernel_shape=[2, 3], channels_last=1),
        op("GlobalAveragePool", *a, scale=0.005),
        op("GlobalAveragePool", *a, scale=0.005, channels_last=1),
        g.QLinearSoftmax(*a, *share, axis=-1, opset=13, domain=MICROSOFT),
        g.QLinearConcat(*g.scaling(0.02), *a, *b, axis=2, domain=MICROSOFT),
        lsb=1,
    )
    assert not {"quantize", "dequantize"} & set(kinds)


def test_dynamic_quantization(rng):
    g = QuantizedGraph(rng, np.uint8)
    x, image = g.input(2, 3, 20), g.input(*IMAGE)
    weights, scales, zeros = g.weights(20, 5, axis=1)
    q, scale, zero = g.DynamicQuantizeLinear(x, outputs=3)
    pixels, _, black = g.DynamicQuantizeLinear(image, outputs=3)
    g.check(
        g.Mul(g.Cast(g.MatMulInteger(q, weights, zero, zeros), to=1), g.Mul(scale, scales)),
        g.MatMulInteger(q, weights, zero, np.int8(3)),
        g.ConvInteger(pixels, g.integers(3, 4, 3, 3), black, np.uint8(100), pads=[1] * 4),
        g.DynamicQuantizeMatMul(x, weights, scales, zeros, g.normal(5), domain=MICROSOFT),
        g.MatMulIntegerToFloat(q, weights, scale, scales, zero, zeros, domain=MICROSOFT),
    )
