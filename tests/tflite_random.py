# SPDX-License-Identifier: MIT
"""Random operands for the operator cases, and the list that the cases join.

A kind names an encoding: a plain type (f32, i32, bool...), or with a "q" in front a quantized one.
"""

import numpy as np

from tflite_writer import Graph, Quant, Tensor, constant

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "i8": np.int8,
    "u8": np.uint8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.bool_,
}
QUANTIZED = "qi8 qu8 qi16"

# "OPERATOR-kind" -> a function that adds one random instance to a RandomGraph
CASES = {}


def case(names, kinds):
    """List function(graph, operator name, kind), which returns the outputs, for each pair."""

    def register(function):
        for name in names.split():
            for kind in kinds.split():
                assert f"{name}-{kind}" not in CASES
                CASES[f"{name}-{kind}"] = lambda g, name=name, kind=kind: function(g, name, kind)
        return function

    return register


def dtype_of(kind):
    return DTYPES[kind.removeprefix("q")]


def encode(real, dtype, quant):
    info = np.iinfo(dtype)
    stored = np.rint(real / np.float32(quant.scale)) + quant.zero_point
    return np.clip(stored, info.min, info.max).astype(dtype)


def like(tensor):
    """A result in the same encoding."""
    return Tensor(tensor.dtype, quant=tensor.quant)


class RandomGraph(Graph):
    """`expected` maps an output to its real values, where LiteRT has no kernel to give them."""

    def __init__(self, rng):
        super().__init__()
        self.rng = rng
        self.expected = {}

    def add(self, name):
        outputs = CASES[name](self)
        self.outputs += outputs if isinstance(outputs, list) else [outputs]

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def flag(self):
        return bool(self.int(0, 1))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def channels(self):
        """Around the widths of vectors and tiles, where the kernels' tails are."""
        return self.pick(self.int(1, 4), self.int(5, 40), self.int(5, 70), 8, 16, 32, 64)

    def shape(self, low=1, high=5):
        rank = self.int(low, high)
        shape = [self.int(1, 7 if rank < 4 else 4) for _ in range(rank)]
        return shape[:-1] + [self.channels()] if rank and self.flag() else shape

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        if self.int(0, 2) == 0:
            return shape
        return [self.pick(size, size, 1) for size in shape[self.int(0, len(shape)) :]]

    def activation(self):
        return self.pick(0, 0, 1, 2, 3)

    def quant(self, kind, low, high):
        """An encoding that about covers this range; None for a plain kind."""
        if not kind.startswith("q"):
            return None
        low, high = (end * self.rng.uniform(0.8, 1.3) for end in (min(low, 0), max(high, 0)))
        if kind == "qi16":
            return Quant(max(-low, high) / 32767)
        scale = (high - low) / 255
        return Quant(scale, int(np.iinfo(dtype_of(kind)).min - round(low / scale)))

    def values(self, kind, shape, low, high, quant=None):
        real = np.asarray(self.rng.uniform(low, high, shape))
        if quant:
            return np.asarray(encode(real, dtype_of(kind), quant))
        if kind == "bool":
            return np.asarray(real > (low + high) / 2)
        if kind[0] == "f":
            return real.astype(dtype_of(kind))
        low = max(low, 0) if kind == "u8" else low
        return np.asarray(self.rng.integers(np.ceil(low * 10), high * 10 + 1, shape, DTYPES[kind]))

    def tensor(self, kind, shape, low=-4.0, high=4.0, quant=None, fixed=False):
        """An input, or a constant if `fixed`. Plain integers span ten times the range."""
        quant = quant or self.quant(kind, low, high)
        data = self.values(kind, shape, low, high, quant)
        return constant(data, quant=quant) if fixed else self.input(data, quant)

    def result(self, kind, low=-4.0, high=4.0):
        return Tensor(dtype_of(kind), quant=self.quant(kind, low, high))

    def indices(self, limits, shape, dtype=np.int32):
        """Below their limits, as an input or a constant."""
        data = np.asarray(self.rng.integers(0, limits, shape)).astype(dtype)
        return self.input(data) if self.flag() else constant(data)

    def real(self, tensor):
        """What an input or a constant stands for."""
        data = self.feeds[self.inputs.index(tensor)] if tensor.data is None else tensor.data
        data = data.astype(np.float64)
        if not tensor.quant:
            return data
        shape = [-1 if axis == tensor.quant.axis else 1 for axis in range(data.ndim)]
        scale = np.reshape(np.float32(tensor.quant.scale), shape)
        return (data - tensor.quant.zero_point) * scale
