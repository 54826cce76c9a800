# SPDX-License-Identifier: MIT
"""Write small ONNX models, and run them in ONNX Runtime.

g = Graph(rng)
y = g.Relu(g.Conv(g.input(1, 3, 8, 8), g.normal(4, 3, 3, 3), pads=[1] * 4))
g.check(y)
"""

import collections
import functools

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import harness

MICROSOFT = "com.microsoft"


def run_onnxruntime(model, inputs):
    """The outputs for a path or bytes, with each node run as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI, its usual uint8 by int8 kernel saturates.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def layer_counts(result):
    """How many layers of each kind the compiled model has, the free reshapes aside."""
    kinds = (layer["op"] for layer in result.report["layers"])
    return collections.Counter(kind for kind in kinds if kind != "reshape")


class Graph:
    """Operators are methods. An operand is a name, None, or a value for a new initializer."""

    def __init__(self, rng, opset=21):
        self.rng, self.opset = rng, opset
        self.nodes, self.initializers, self.infos, self.inputs = [], [], [], []

    def __getattr__(self, op):
        return functools.partial(self.node, op)

    def input(self, *shape, value=None, declared=None):
        value = self.normal(*shape) if value is None else value
        name, code = f"x{len(self.inputs)}", helper.np_dtype_to_tensor_dtype(value.dtype)
        self.infos.append(helper.make_tensor_value_info(name, code, declared or value.shape))
        self.inputs.append(value)
        return name

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def operand(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = np.float32(array)
        self.initializers.append(numpy_helper.from_array(array, f"c{len(self.initializers)}"))
        return self.initializers[-1].name

    def node(self, op, *operands, outputs=1, **attributes):
        name = f"{op.lower()}{len(self.nodes)}"
        names = [name, *(f"{name}_{i}" for i in range(1, outputs))]
        self.nodes.append(helper.make_node(op, map(self.operand, operands), names, **attributes))
        return name if outputs == 1 else names

    def model(self, *outputs, functions=()):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.infos, results, self.initializers)
        versions = {"": self.opset, MICROSOFT: 1, **{f.domain: 1 for f in functions}}
        opsets = [helper.make_opsetid(*version) for version in versions.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=functions)
        return onnx.shape_inference.infer_shapes(model)

    def check(self, *outputs, model=None, options=(), **bounds):
        """Compare ref and cpu with ONNX Runtime, and return the kinds of layer that ran."""
        model = (model or self.model(*outputs)).SerializeToString()
        expected = run_onnxruntime(model, self.inputs)
        for target in (harness.REF, harness.CPU):
            result = harness.run(model, self.inputs, target, *options)
            harness.assert_all_close(result.outputs, expected, **bounds)
        return layer_counts(result)
