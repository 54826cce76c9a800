# SPDX-License-Identifier: MIT
"""ONNX models of a few nodes, for the tests of what surrounds the operators."""

import numpy as np
from onnx import helper, numpy_helper


def save(path, nodes, inputs, outputs, constants=None):
    """`inputs`, `outputs` and `constants` map names to arrays; the first two give only types."""

    def declare(arrays):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]

    initializers = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", declare(inputs), declare(outputs), initializers)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    path.write_bytes(model.SerializeToString())
    return path


def node(operator, inputs, output, name=None):
    return helper.make_node(operator, inputs, [output], name or output)


def identity(folder, shape, dtype=np.float32, names=("x",)):
    """Each output is an input, so it shows what the bench made of a file."""
    x = np.zeros(shape, dtype)
    return save(
        folder / "identity.onnx",
        [node("Identity", [name], f"{name} again") for name in names],
        dict.fromkeys(names, x),
        {f"{name} again": x for name in names},
    )


def add_tanh_add(folder, names=("first", "second", "third", "fourth")):
    """y = t + t + t, where t = tanh(x + 1): the sample plugin takes all but the second layer."""
    x = np.zeros((3, 50), np.float32)
    nodes = [
        node("Add", ["x", "one"], "a", names[0]),
        node("Tanh", ["a"], "t", names[1]),
        node("Add", ["t", "t"], "b", names[2]),
        node("Add", ["b", "t"], "y", names[3]),
    ]
    return save(folder / "chain.onnx", nodes, {"x": x}, {"y": x}, {"one": x + 1})
