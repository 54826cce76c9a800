# SPDX-License-Identifier: MIT
"""ref rounds as LiteRT does, on enough elements to show the last bits of each multiplier.

A multiplier derived in single and not in double precision changes one result in 100,000, which
the small tensors of the operator tests let through.
"""

import numpy as np
import pytest

from harness import assert_same_bytes, run
from tflite_random import QUANTIZED, RandomGraph, dtype_of
from tflite_runners import run_litert
from tflite_writer import Quant, Tensor, constant, ints, serialize

INSTANCES = 4
SIDE = 256


def each(names, kinds=QUANTIZED):
    return [(name, kind) for name in names.split() for kind in kinds.split()]


def compare(rng, add_instance):
    g = RandomGraph(rng)
    g.outputs = [add_instance(g) for _ in range(INSTANCES)]
    model = serialize(g)
    assert_same_bytes(run(model, g.feeds).outputs, run_litert(model, [g.feeds])[0])


def fraction(kind, signed):
    """The one encoding that LiteRT takes for results in [0, 1), or [-1, 1) if `signed`."""
    low = np.iinfo(dtype_of(kind)).min
    if kind == "qi16":
        return Tensor(np.int16, quant=Quant(2.0**-15))
    return Tensor(
        dtype_of(kind), quant=Quant(2.0**-7, low + 128) if signed else Quant(2.0**-8, low)
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    each("RELU RELU6 LEAKY_RELU GELU TANH LOGISTIC")
    + each("ABS EXP LOG SQRT RSQRT", "qi8 qi16")
    + each("HARD_SWISH", "qi8 qu8"),
)
def test_every_input_of_a_function(rng, name, kind):
    def add(g):
        info, quant = np.iinfo(dtype_of(kind)), g.quant(kind, -8, 8)
        start = quant.zero_point if name in ("LOG", "SQRT", "RSQRT") else info.min
        x = g.input(np.arange(start, info.max + 1).astype(info.dtype), quant)
        y = fraction(kind, name == "TANH") if name in ("TANH", "LOGISTIC") else g.result(kind)
        return g.op(name, [x], y, **({"alpha": 0.17} if name == "LEAKY_RELU" else {}))

    compare(rng, add)


@pytest.mark.parametrize(
    ("name", "kind"),
    each("ADD SUB MUL") + each("PRELU", "qi8 qu8") + each("SQUARED_DIFFERENCE", "qi8"),
)
def test_pairs(rng, name, kind):
    def add(g):
        inputs = [g.tensor(kind, [SIDE, SIDE]) for _ in range(2)]
        return g.op(name, inputs, g.result(kind, -12, 12), **options)

    options = {"potScaleInt16": False} if name in ("ADD", "SUB") else {}
    compare(rng, add)


@pytest.mark.parametrize(
    ("name", "kind"),
    each("CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED") + each("BATCH_MATMUL", "qi8 qi16"),
)
def test_products(rng, name, kind):
    def add(g):
        x, y = g.tensor(kind, [1, SIDE, 32, 4], -1, 1), g.result(kind, -2, 2)
        if name == "BATCH_MATMUL":
            return g.op(name, [x, g.tensor(kind, [4, 32], -1, 1)], y, adjX=False)
        shape, options = {
            "CONV_2D": ([32, 1, 1, 4], {"strideH": 1, "strideW": 1}),
            "DEPTHWISE_CONV_2D": ([1, 2, 2, 32], {"strideH": 1, "strideW": 1}),
            "FULLY_CONNECTED": ([32, 4], {"keepNumDims": True}),
        }[name]
        quant = Quant(g.rng.uniform(0.005, 0.01), 120 if kind == "qu8" else 0)
        w = g.tensor("qu8" if kind == "qu8" else "qi8", shape, -0.6, 0.6, quant, fixed=True)
        bias_type = np.int64 if kind == "qi16" else np.int32
        bias = constant(
            g.rng.integers(-999, 999, 32), bias_type, Quant(x.quant.scale * quant.scale)
        )
        return g.op(name, [x, w, bias], y, **options)

    compare(rng, add)


@pytest.mark.parametrize(
    ("name", "kind"), each("SOFTMAX MEAN SUM") + each("LOG_SOFTMAX L2_NORMALIZATION", "qi8 qu8")
)
def test_rows(rng, name, kind):
    def add(g):
        x = g.tensor(kind, [SIDE * 32, 7])
        if name == "SOFTMAX":
            return g.op(name, [x], fraction(kind, False), beta=g.rng.uniform(0.5, 2))
        if name == "LOG_SOFTMAX":
            return g.op(name, [x], Tensor(x.dtype, quant=Quant(1 / 16, np.iinfo(x.dtype).max)))
        if name == "L2_NORMALIZATION":
            return g.op(name, [x], fraction(kind, True), fusedActivationFunction=0)
        return g.op(name, [x, ints([1])], g.result(kind, -9, 9), keepDims=False)

    compare(rng, add)
