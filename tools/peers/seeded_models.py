# SPDX-License-Identifier: MIT
"""Well-known architectures as ONNX models with seeded weights and a symbolic batch.

They are laid out as PyTorch exports them, channels first. Only numpy and onnx are needed.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper


class Network:
    """Collects nodes. The weights are scaled so that activations stay near 1 at any depth."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape = shape
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.channels = {"input": shape[0]}

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.channels[name] = self.channels[inputs[0]]
        return name

    def constant(self, values: npt.ArrayLike) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, np.float32), name))
        return name

    def normal(self, deviation: float, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * deviation)

    def conv(
        self,
        x: str,
        channels: int,
        size: int | Sequence[int] = 1,
        stride: int | Sequence[int] = 1,
        groups: int = 1,
        gain: float = 2,
    ) -> str:
        rank = len(self.shape) - 1
        kernel = [size] * rank if isinstance(size, int) else list(size)
        shape = [self.channels[x] // groups, *kernel]
        y = self.node(
            "Conv",
            x,
            self.normal(math.sqrt(gain / math.prod(shape)), channels, *shape),
            self.normal(0.05, channels),
            kernel_shape=kernel,
            strides=[stride] * rank if isinstance(stride, int) else stride,
            pads=[k // 2 for k in kernel] * 2,
            group=groups,
        )
        self.channels[y] = channels
        return y

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def relu6(self, x: str) -> str:
        return self.node("Clip", x, self.constant(0), self.constant(6))

    def swish(self, x: str) -> str:
        return self.node("Mul", x, self.node("Sigmoid", x))

    def classifier(self, x: str, classes: int) -> onnx.ModelProto:
        """Ends the network with pooling and a fully connected layer."""
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        weights = self.normal(self.channels[x] ** -0.5, classes, self.channels[x])
        self.node("Gemm", x, weights, self.normal(0.05, classes), transB=1)
        self.nodes[-1].output[0] = "output"
        graph = helper.make_graph(
            self.nodes,
            "seeded",
            [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, ["N", *self.shape])],
            [helper.make_tensor_value_info("output", onnx.TensorProto.FLOAT, ["N", classes])],
            self.weights,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def mobilenet_v2() -> onnx.ModelProto:
    net = Network([3, 224, 224])
    x = net.relu6(net.conv("input", 32, 3, 2))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)]
    stages += [(6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            wide = net.channels[x] * expansion
            y = net.relu6(net.conv(x, wide)) if expansion > 1 else x
            y = net.relu6(net.conv(y, wide, 3, 1 if block else stride, wide))
            y = net.conv(y, channels, gain=0.5 if block else 1)
            x = net.node("Add", x, y) if block else y
    return net.classifier(net.relu6(net.conv(x, 1280)), 1000)


def resnet50() -> onnx.ModelProto:
    net = Network([3, 224, 224])
    x = net.relu(net.conv("input", 64, 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels, blocks, stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            y = net.relu(net.conv(x, channels))
            y = net.relu(net.conv(y, channels, 3, 1 if block else stride))
            y = net.conv(y, channels * 4, gain=0.25)
            shortcut = x if block else net.conv(x, channels * 4, 1, stride, gain=1)
            x = net.relu(net.node("Add", y, shortcut))
    return net.classifier(x, 1000)


def efficientnet_b0() -> onnx.ModelProto:
    net = Network([3, 224, 224])
    x = net.swish(net.conv("input", 32, 3, 2))
    stages = [(1, 16, 1, 3, 1), (6, 24, 2, 3, 2), (6, 40, 2, 5, 2), (6, 80, 3, 3, 2)]
    stages += [(6, 112, 3, 5, 1), (6, 192, 4, 5, 2), (6, 320, 1, 3, 1)]
    for expansion, channels, blocks, size, stride in stages:
        for block in range(blocks):
            wide = net.channels[x] * expansion
            y = net.swish(net.conv(x, wide)) if expansion > 1 else x
            y = net.swish(net.conv(y, wide, size, 1 if block else stride, wide, gain=2.5))
            squeezed = net.conv(net.node("GlobalAveragePool", y), net.channels[x] // 4)
            y = net.node("Mul", y, net.node("Sigmoid", net.conv(net.swish(squeezed), wide)))
            y = net.conv(y, channels, gain=1 if block else 4)
            x = net.node("Add", x, y) if block else y
    return net.classifier(net.swish(net.conv(x, 1280)), 1000)


def video3d() -> onnx.ModelProto:
    """R3D-10 at half width, on clips of 8 frames."""
    net = Network([3, 8, 112, 112])
    x = net.relu(net.conv("input", 32, (3, 7, 7), (1, 2, 2)))
    x = net.node("MaxPool", x, kernel_shape=[1, 3, 3], strides=[1, 2, 2], pads=[0, 1, 1] * 2)
    for channels, stride in [(32, 1), (64, 2), (128, 2), (256, 2)]:
        y = net.conv(net.relu(net.conv(x, channels, 3, stride)), channels, 3, gain=0.5)
        shortcut = x if stride == 1 else net.conv(x, channels, 1, stride, gain=1)
        x = net.relu(net.node("Add", y, shortcut))
    return net.classifier(x, 400)


SEEDED: dict[str, Callable[[], onnx.ModelProto]] = {
    model.__name__: model for model in (mobilenet_v2, resnet50, efficientnet_b0, video3d)
}
