# SPDX-License-Identifier: MIT
"""Cases for elementwise operators, reductions and normalization."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tflite_random import DTYPES, QUANTIZED, case, dtype_of, like
from tflite_writer import Quant, Tensor, constant, ints

# The input's range and the result's, where they are not -4 to 4.
RANGES = {
    "EXP": ((-4, 2), (0, 7.4)),
    "LOG": ((0.1, 8), (-2.3, 2.1)),
    "SQRT": ((0, 9), (0, 3)),
    "RSQRT": ((0.2, 9), (0, 2.3)),
    "ABS": ((-4, 4), (0, 4)),
    "RELU6": ((-8, 8), (0, 6)),
    "RELU_N1_TO_1": ((-2, 2), (-1, 1)),
    "RELU_0_TO_1": ((-2, 2), (0, 1)),
    "ELU": ((-4, 4), (-1, 4)),
}


def unit_result(kind, signed=False):
    """The encoding that LiteRT demands for results from 0 or -1 to 1."""
    quants = {
        "qi8": Quant(1 / 128, 0) if signed else Quant(1 / 256, -128),
        "qu8": Quant(1 / 128, 128) if signed else Quant(1 / 256, 0),
        "qi16": Quant(1 / 32768),
    }
    return Tensor(dtype_of(kind), quant=quants.get(kind))


@case("RELU RELU6 LEAKY_RELU", f"f32 {QUANTIZED}")
@case("RELU_N1_TO_1 RELU_0_TO_1 HARD_SWISH GELU", "f32 qi8 qu8")
@case("ABS EXP LOG RSQRT SQRT", "f32 qi8 qi16")
@case("ELU", "f32 qi8")
@case("SIN COS FLOOR ROUND", "f32 f16")
@case("CEIL SQUARE", "f32")
@case("NEG", "f32 i32 i64")
@case("SIGN", "f32 i32")
@case("ABS", "i16 i32")
@case("LOGICAL_NOT", "bool")
def unary(g, name, kind):
    domain, image = RANGES.get(name, ((-4, 4), (-4, 4)))
    options = {
        "LEAKY_RELU": {"alpha": g.rng.uniform(0.01, 1.2)},
        "GELU": {"approximate": g.flag()},
    }.get(name, {})
    x = g.tensor(kind, g.shape(0, 6), *domain)
    return g.op(name, [x], g.result(kind, *image), **options)


@case("LOGISTIC TANH", f"f32 f16 {QUANTIZED}")
def squashing(g, name, kind):
    reach = g.pick(2, 6, 12)
    x = g.tensor(kind, g.shape(), -reach, reach)
    return g.op(name, [x], unit_result(kind, name == "TANH"))


def pair(g, kind, first=(-4, 4), second=(-4, 4), rank=5, quant=None):
    shape = g.shape(1, rank)
    shapes = [g.broadcastable(shape), g.broadcastable(shape)]
    shapes[g.int(0, 1)] = g.pick(shape, shape, shapes[0])
    a = g.tensor(kind, shapes[0], *first, quant=quant)
    return [a, g.tensor(kind, shapes[1], *second, quant=quant, fixed=g.int(0, 2) == 0)]


@case("ADD SUB MUL", f"f32 i32 i64 {QUANTIZED}")
@case("ADD MUL", "f16")
def arithmetic(g, name, kind):
    reach = 16 if name == "MUL" else 8
    options = {"fusedActivationFunction": g.activation()}
    if name != "MUL":
        options["potScaleInt16"] = False
    return g.op(name, pair(g, kind), g.result(kind, -reach, reach), **options)


@case("DIV", f"f32 i32 {QUANTIZED}")
@case("FLOOR_DIV FLOOR_MOD", "f32 i8 i16 i32")
@case("FLOOR_MOD", "i64")
def division(g, name, kind):
    # For a quantized quotient near 0, LiteRT shifts by more than 31 bits and gets any result.
    first = g.pick((0.5, 4), (-4, -0.5)) if kind in QUANTIZED.split() else (-4, 4)
    inputs = pair(g, kind, first, g.pick((0.5, 2), (-2, -0.5)), rank=4)
    options = {"fusedActivationFunction": g.activation()} if name == "DIV" else {}
    return g.op(name, inputs, g.result(kind, -8, 8), **options)


@case("MAXIMUM MINIMUM", f"f32 f16 i32 i64 {QUANTIZED}")
def extreme(g, name, kind):
    inputs = pair(g, kind, quant=g.quant(kind, -4, 4))
    return g.op(name, inputs, like(inputs[0]))


@case("SQUARED_DIFFERENCE", "f32 i32 qi8")
@case("LOGICAL_AND LOGICAL_OR", "bool")
@case("BITWISE_XOR", "i8 u8 i16 i32")
def binary(g, name, kind):
    return g.op(name, pair(g, kind, rank=4), g.result(kind, 0, 64))


@case("POW", "f32 i32")
@case("RIGHT_SHIFT", "i8 u8 i16 i32")
def small_second(g, name, kind):
    first = (0.1, 3) if kind == "f32" else (-1.2, 1.2)
    second = (-3, 3) if kind == "f32" else (0.1, 0.6)
    return g.op(name, pair(g, kind, first, second, rank=4), g.result(kind))


@case("ATAN2", "f32")
@case("ADD_N", "f32 i32")
def same_shapes(g, name, kind):
    shape = g.shape()
    inputs = [g.tensor(kind, shape) for _ in range(2 if name == "ATAN2" else g.int(2, 5))]
    return g.op(name, inputs, g.result(kind))


@case("PRELU", f"f32 {QUANTIZED}")
def prelu(g, name, kind):
    shape = g.shape(1, 4)
    slope = g.tensor("qi8" if kind == "qi16" else kind, g.broadcastable(shape), -1, 1, fixed=True)
    return g.op(name, [g.tensor(kind, shape), slope], g.result(kind))


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "f32 i32 i64 qi8 qu8")
@case("EQUAL NOT_EQUAL", "bool")
def comparison(g, name, kind):
    quant = g.pick(g.quant(kind, -4, 4), None)
    inputs = pair(g, kind, (-0.3, 0.3), (-0.3, 0.3), rank=4, quant=quant)
    return g.op(name, inputs, g.result("bool"))


@case("SELECT SELECT_V2", f"f32 i32 i64 bool {QUANTIZED}")
def select(g, name, kind):
    shape = g.shape(1, 4)
    shapes = [g.pick(shape, shape[:1], []), shape, shape]
    if name == "SELECT_V2":
        shapes = [g.broadcastable(shape) for _ in range(3)]
    a = g.tensor(kind, shapes[1])
    inputs = [g.tensor("bool", shapes[0]), a, g.tensor(kind, shapes[2], quant=a.quant)]
    # LiteRT keeps the declared shape where every input has one element.
    return g.op(
        name, inputs, Tensor(a.dtype, np.broadcast_shapes(*shapes[name == "SELECT" :]), a.quant)
    )


@case("CAST", " ".join(DTYPES))
def cast(g, name, kind):
    x = g.tensor(kind, g.shape(0), g.pick(-9, 0), 9)
    negative = g.feeds[-1].min() < 0 and kind[0] == "f"
    return g.op(name, [x], g.result(g.pick(*(k for k in DTYPES if k != "u8" or not negative))))


@case("QUANTIZE", f"f32 {QUANTIZED}")
def quantize(g, name, kind):
    targets = {"qi16": "qi8 qi16"}.get(kind, QUANTIZED)
    return g.op(name, [g.tensor(kind, g.shape(0))], g.result(g.pick(*targets.split())))


@case("DEQUANTIZE", f"f16 {QUANTIZED}")
def dequantize(g, name, kind):
    x = g.tensor(kind, g.shape())
    if kind == "qi8" and g.flag():
        axis = g.int(0, len(x.shape) - 1)
        x.quant = Quant(g.rng.uniform(0.01, 0.1, x.shape[axis]), x.quant.zero_point, axis)
    return g.op(name, [x], g.result("f32"))


@case("FAKE_QUANT", "f32")
def fake_quant(g, name, kind):
    options = {"min": g.rng.uniform(-3, 0.5), "max": g.rng.uniform(1, 3), "numBits": g.int(2, 8)}
    return g.op(name, [g.tensor(kind, g.shape())], g.result(kind), **options)


@case("MEAN SUM REDUCE_MAX REDUCE_MIN", f"f32 i32 i64 {QUANTIZED}")
@case("REDUCE_PROD", "f32 i32 i64 qi8 qi16")
@case("REDUCE_ANY REDUCE_ALL", "bool")
def reduce(g, name, kind):
    shape = g.shape()
    axes = [g.axis(len(shape)) for _ in range(g.int(1, len(shape)))]
    if name == "REDUCE_PROD":
        shape, axes = [min(size, 3) for size in shape], axes[:2]
    elif g.int(0, 3) == 0:
        shape, axes = [g.int(1, 2), g.int(1, 9), g.int(1, 9), g.channels()], [1, 2]
    elif g.int(0, 9) == 0 and kind != "qi16":
        shape, axes = [2, 70_000], [1]
    x = g.tensor(kind, shape, *((-0.5, 1.2) if name == "REDUCE_PROD" else (-4, 4)))
    terms = np.prod([shape[axis] for axis in {axis % len(shape) for axis in axes}])
    reach = 6 * np.sqrt(terms) if name == "SUM" else 2
    own_scale = name in ("SUM", "MEAN", "REDUCE_PROD") and g.int(0, 3)
    y = g.result(kind, -reach, reach) if own_scale else like(x)
    return g.op(name, [x, ints(axes)], y, keepDims=g.flag())


@case("ARG_MAX ARG_MIN", "f32 i32 qi8 qu8 bool")
def arg(g, name, kind):
    x, y = g.tensor(kind, g.shape()), g.result(g.pick("i32", "i64"))
    axis = constant([g.axis(len(x.shape))], g.pick(np.int32, np.int64))
    return g.op(name, [x, axis], y, outputType=getattr(TensorType, y.type_name))


@case("TOPK_V2", f"f32 i32 i64 {QUANTIZED}")
def top_k(g, name, kind):
    x = g.tensor(kind, g.shape())
    return g.op(name, [x, ints(g.int(1, x.shape[-1]))], [like(x), g.result(g.pick("i32", "i16"))])


@case("CUMSUM", "f32 i32 i64")
def cumsum(g, name, kind):
    x = g.tensor(kind, g.shape())
    inputs = [x, ints(g.axis(len(x.shape)))]
    return g.op(name, inputs, like(x), exclusive=g.flag(), reverse=g.flag())


@case("SOFTMAX", f"f32 {QUANTIZED}")
def softmax(g, name, kind):
    x = g.tensor(kind, g.pick(g.shape(1, 4), [2, g.int(100, 500)]), -6, 6)
    y = unit_result(kind)
    if kind == "qi8" and g.int(0, 3) == 0:
        y = Tensor(np.int16, quant=Quant(1 / 65536, -32768))
    return g.op(name, [x], y, beta=g.pick(1.0, 1.0, g.rng.uniform(0.3, 2)))


@case("LOG_SOFTMAX", "f32 qi8 qu8")
def log_softmax(g, name, kind):
    quant = {"qi8": Quant(1 / 16, 127), "qu8": Quant(1 / 16, 255)}.get(kind)
    return g.op(name, [g.tensor(kind, g.shape(1, 4))], Tensor(dtype_of(kind), quant=quant))


@case("L2_NORMALIZATION", "f32 qi8 qu8")
def l2_norm(g, name, kind):
    x = g.tensor(kind, g.shape(1, 4))
    return g.op(name, [x], unit_result(kind, signed=True), fusedActivationFunction=0)


@case("LOCAL_RESPONSE_NORMALIZATION", "f32")
def lrn(g, name, kind):
    options = {key: g.rng.uniform(0.2, 1.5) for key in ("bias", "alpha", "beta")}
    x = g.tensor(kind, g.shape(4, 4))
    return g.op(name, [x], like(x), radius=g.int(0, 5), **options)


@case("RFFT2D REAL IMAG COMPLEX_ABS", "f32")
def fourier(g, name, kind):
    lengths = [2 ** g.int(0, 3), 2 ** g.int(1, 7)]
    shape = g.shape(0, 1) + [max(size + g.pick(0, 0, -3, 2), 1) for size in lengths]
    y = g.op("RFFT2D", [g.tensor(kind, shape), ints(lengths)], Tensor(np.complex64))
    if name == "RFFT2D":
        return y
    y = g.op("RESHAPE", [y, ints([-1, lengths[1] // 2 + 1])], Tensor(np.complex64))
    return g.op(name, [y], g.result(kind))
