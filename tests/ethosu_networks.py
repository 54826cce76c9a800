# SPDX-License-Identifier: MIT
"""Seeded random networks of the layers that the Ethos-U65 runs."""

from dataclasses import dataclass

import numpy as np

from tflite_cases_nn import SAME, bias_for, window_options
from tflite_random import RandomGraph, dtype_of
from tflite_writer import Quant, Tensor, constant, ints


@dataclass
class Layer:
    """What an operator does, as the NPU would be told. A pair is (height, width)."""

    name: str
    inputs: list
    output: Tensor
    activation: int = 0
    kernel: tuple = (1, 1)
    stride: tuple = (1, 1)
    dilation: tuple = (1, 1)
    padding: tuple = (0, 0, 0, 0)  # top, left, bottom, right


class Network(RandomGraph):
    """Each method adds layers after a tensor, and returns the last one's output."""

    def __init__(self, rng, side):
        super().__init__(rng)
        self.kind, self.layers = self.pick("qi8", "qu8"), []
        self.tensor(self.kind, (1, self.int(1, side), self.int(1, side), self.channels()), -2, 2)

    def grow(self, count, methods):
        x = self.inputs[0]
        for _ in range(count):
            x = self.pick(*methods)(self, x)
        self.outputs.append(x)
        return self

    def made(self, shape, quant=None):
        return Tensor(dtype_of(self.kind), tuple(shape), quant or self.quant(self.kind, -2, 2))

    def weights(self, shape, axis, terms):
        """Distributions that call for each way of compressing."""
        rng, spread = self.rng, self.pick(0.4, 3, 12, 40, 300)
        values = rng.normal(0, spread * rng.choice([1, 1, 0.1], (shape[0], 1, 1, 1)), shape)
        if self.int(0, 3) == 0:
            values = rng.choice(rng.normal(0, spread, self.int(1, 40)), shape)
        values *= rng.random(shape) < self.pick(1, 1, 1, 1, 0.5, 0.05, 0)
        dtype, zero = (np.int8, 0) if self.kind == "qi8" else (np.uint8, self.pick(0, 120, 255))
        data = np.clip(np.rint(values) + zero, max(np.iinfo(dtype).min, -127), np.iinfo(dtype).max)
        size = max(np.sqrt(terms * np.mean((data - zero) ** 2)), 1)
        scale = rng.uniform(0.7, 1.4, shape[axis] if self.kind == "qi8" else 1) / size
        return constant(data, dtype, Quant(scale, zero, axis))

    def slide(self, name, inputs, depth, kernel, dilation=None, quant=None, **options):
        stride = self.pick((1, 1), (1, 1), (1, 1), (2, 2), (self.int(1, 3), self.int(1, 3)))
        image = inputs[0].shape[1:3]
        spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation or (1, 1), strict=True)]
        options = window_options(self, stride, dilation) | options
        if any(span > size for span, size in zip(spans, image, strict=True)):
            options["padding"] = SAME
        sizes, totals = [], []
        for size, span, step in zip(image, spans, stride, strict=True):
            sizes.append((size - (1 if options["padding"] == SAME else span)) // step + 1)
            totals.append(max((sizes[-1] - 1) * step + span - size, 0))
        y = self.op(name, inputs, self.made((1, *sizes, depth), quant), **options)
        padding = (*(total // 2 for total in totals), *(total - total // 2 for total in totals))
        activation = options["fusedActivationFunction"]
        self.layers.append(
            Layer(name, inputs, y, activation, kernel, stride, dilation or (1, 1), padding)
        )
        return y

    def kernel(self, largest):
        return self.pick((1, 1), (3, 3), (self.int(1, largest), self.int(1, largest)))

    def filtered(self, name, x, shape, axis, **options):
        w = self.weights(shape, axis, np.prod(shape) // shape[axis])
        dilation = tuple(self.pick(1, 1, 1, 2) if size > 1 else 1 for size in shape[1:3])
        inputs = [x, w, bias_for(self, x, w, shape[axis])]
        return self.slide(name, inputs, shape[axis], shape[1:3], dilation, **options)

    def conv(self, x):
        depth = self.pick(self.channels(), self.channels(), self.int(70, 200))
        return self.filtered("CONV_2D", x, (depth, *self.kernel(10), x.shape[3]), 0)

    def depthwise(self, x):
        if x.shape[3] == 1:
            return self.conv(x)
        shape = (1, *self.kernel(10), x.shape[3])
        return self.filtered("DEPTHWISE_CONV_2D", x, shape, 3, depthMultiplier=1)

    def pool(self, x, name="MAX_POOL_2D", **options):
        kernel = (self.int(1, 8), self.int(2, 8))
        options |= {"filterHeight": kernel[0], "filterWidth": kernel[1]}
        return self.slide(name, [x], x.shape[3], kernel, quant=x.quant, **options)

    def average(self, x):
        return self.pool(x, "AVERAGE_POOL_2D", fusedActivationFunction=0)

    def binary(self, x, other=None):
        name = self.pick("ADD", "ADD", "SUB", "MUL", *([] if other else ["MINIMUM", "MAXIMUM"]))
        keeps = name in ("MINIMUM", "MAXIMUM")
        shape = self.pick(x.shape, [self.pick(size, 1) for size in x.shape])
        quant = x.quant if keeps or self.flag() else None
        other = other or self.tensor(self.kind, shape, -1, 1, quant, fixed=True)
        inputs = self.pick([x, other], [other, x])
        options = {} if keeps else {"fusedActivationFunction": self.activation()}
        y = self.op(name, inputs, self.made(x.shape, self.pick(quant, x.quant)), **options)
        self.layers.append(Layer(name, inputs, y, *options.values()))
        return y

    def residual(self, x):
        w = self.weights((x.shape[3], 3, 3, x.shape[3]), 0, 9 * x.shape[3])
        inputs = [x, w, bias_for(self, x, w, x.shape[3])]
        branch = self.op("CONV_2D", inputs, self.made(x.shape), strideH=1, strideW=1)
        return self.binary(x, branch)

    def table(self, x):
        return self.op(self.pick("HARD_SWISH", "RELU6", "QUANTIZE"), [x], self.made(x.shape))

    def pad(self, x):
        widths = np.array([(0, 0), *((self.int(0, 2), self.int(0, 2)) for _ in range(3))])
        y = self.op("PAD", [x, ints(widths)], self.made(x.shape + widths.sum(axis=1), x.quant))
        return self.binary(y)

    def concat(self, x):
        other = self.op("HARD_SWISH", [x], self.made(x.shape, x.quant))
        parts, axis = self.pick([x, other], [other, x, other]), self.int(1, 3)
        shape = [size * (len(parts) if d == axis else 1) for d, size in enumerate(x.shape)]
        return self.op("CONCATENATION", parts, self.made(shape, x.quant), axis=axis)

    def crop(self, x):
        start = [self.int(0, size // 3) for size in x.shape]
        shape = [size - first for size, first in zip(x.shape, start, strict=True)]
        return self.op("SLICE", [x, ints(start), ints(shape)], self.made(shape, x.quant))

    def reshape(self, x):
        shape = [1, x.shape[2], x.shape[1], x.shape[3]]
        name, operand = self.pick(("RESHAPE", shape), ("TRANSPOSE", [0, 2, 1, 3]))
        return self.op(name, [x, ints(operand)], self.made(shape, x.quant))

    def expose(self, x):
        """One more port."""
        self.outputs.append(self.table(x))
        return self.pick(x, self.table(self.outputs[-1])) if self.flag() else self.conv(x)


# Each of these is one operation of the NPU, and has a Layer.
SINGLE = [Network.conv, Network.conv, Network.depthwise, Network.pool, Network.binary]
MOVING = [Network.table, Network.pad, Network.concat, Network.crop, Network.reshape]


def mobile(rng, side=128):
    """Inverted residual blocks, with tensors too large for the SRAM and bell-shaped weights."""
    g = RandomGraph(rng)

    def layer(x, depth, size, stride=1, depthwise=False):
        shape = (1, size, size, depth) if depthwise else (depth, size, size, x.shape[3])
        scale = rng.uniform(0.7, 1.4, depth) / (30 * np.sqrt(np.prod(shape) / depth))
        values = np.clip(np.rint(rng.normal(0, 30, shape)), -127, 127)
        w = constant(values, np.int8, Quant(scale, 0, 3 * depthwise))
        rows = -(-x.shape[1] // stride)
        y = Tensor(np.int8, (1, rows, rows, depth), g.quant("qi8", -2, 2))
        options = {"strideH": stride, "strideW": stride}
        options |= {"depthMultiplier": 1} if depthwise else {}
        name = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return g.op(name, [x, w, bias_for(g, x, w, depth)], y, **options)

    x = layer(g.tensor("qi8", (1, side, side, 3)), 16, 3, 2)
    for depth, stride in ((24, 2), (24, 1), (32, 2), (32, 1), (64, 2)):
        wide = layer(x, 6 * x.shape[3], 1)
        y = layer(layer(wide, wide.shape[3], 3, stride, True), depth, 1)
        if stride == 1:
            y = g.op("ADD", [x, y], Tensor(np.int8, y.shape, y.quant), fusedActivationFunction=0)
        x = y
    g.outputs.append(x)
    return g
