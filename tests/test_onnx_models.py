# SPDX-License-Identifier: MIT
"""Whole ONNX models against ONNX Runtime: those of NNACCEL_TEST_DATA, and large ones.

NNACCEL_LARGE_MODELS names the large ones' files, separated by spaces; `make test-large` sets it.
"""

import functools
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import harness
from harness import CPU, REF, assert_all_close, data_file, run
from onnx_graph import layer_counts, run_onnxruntime

MODELS = harness.real_models("*.onnx")
LARGE = [Path(name) for name in os.environ.get("NNACCEL_LARGE_MODELS", "").split()]
TOKENS = 48


def photo(shape):
    with Image.open(data_file("images/cat.png")) as image:
        pixels = np.float32(image.convert("RGB").resize(shape[:1:-1], Image.BILINEAR))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)


def make_input(info, rng, batch):
    sizes = [dim.dim_value for dim in info.type.tensor_type.shape.dim]
    shape = [sizes[0] or batch, *(size or TOKENS for size in sizes[1:])]
    if info.name == "attention_mask":
        return np.int64(np.arange(TOKENS) < rng.integers(8, TOKENS, (batch, 1)))
    if info.type.tensor_type.elem_type == onnx.TensorProto.INT64:
        return rng.integers(0, 30000 if info.name == "input_ids" else 2, shape)
    return photo(shape) if sizes[:2] == [1, 3] else rng.standard_normal(shape, np.float32)


@functools.cache
def oracle(path, batch=1):
    """The inputs, the bench's options for their shapes, and ONNX Runtime's outputs."""
    graph, rng = onnx.load(path).graph, np.random.default_rng(0)
    constants = {tensor.name for tensor in graph.initializer}
    inputs = {i.name: make_input(i, rng, batch) for i in graph.input if i.name not in constants}
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items()]
    return list(inputs.values()), shapes, run_onnxruntime(path, inputs.values())


def check(path, target, *options, batch=1):
    inputs, shapes, expected = oracle(path, batch)
    result = run(path, inputs, target, *shapes, *options)
    if "int8" in path.name:
        # Layers that are each within 1 drift apart, so the model is judged by its task.
        assert result.outputs[0].argmax() == expected[0].argmax()
    else:
        assert_all_close(result.outputs, expected)
    return result


@pytest.mark.parametrize("model", MODELS)
def test_ref_matches_onnxruntime(model):
    check(model, REF)


@pytest.mark.parametrize("model", MODELS)
def test_cpu_matches_onnxruntime(model, cpu_target):
    check(model, cpu_target)


@pytest.mark.parametrize("model", MODELS)
def test_cpu_matches_ref_layer_by_layer(model, native_target):
    check(model, native_target, "--compare", "ref")


@pytest.mark.parametrize("model", harness.real_models("*int8.onnx"))
def test_each_integer_layer_is_within_1_of_onnxruntime(model):
    """Every quantized layer is cut loose, and reads what ONNX Runtime computed before it."""
    whole, inputs = onnx.load(model), oracle(model)[0]
    nodes = [node for node in whole.graph.node if node.op_type.startswith("QLinear")]
    assert nodes
    whole.graph.ClearField("output")
    whole.graph.output.extend(onnx.ValueInfoProto(name=node.input[0]) for node in nodes)
    operands = run_onnxruntime(whole.SerializeToString(), inputs)
    for name in ("node", "input", "output", "value_info"):
        whole.graph.ClearField(name)
    for index, (node, x) in enumerate(zip(nodes, operands, strict=True)):
        node.input[0], code = f"cut{index}", onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        whole.graph.node.append(node)
        whole.graph.input.append(onnx.helper.make_tensor_value_info(node.input[0], code, x.shape))
        whole.graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    layers = whole.SerializeToString()
    assert_all_close(run(layers, operands).outputs, run_onnxruntime(layers, operands), lsb=1)


@pytest.mark.parametrize("model", MODELS)
def test_no_layer_is_left_to_ref(model):
    assert run(model, (), CPU, "--backends", "cpu,ref").backends == {"cpu"}


if LARGE:

    @pytest.mark.parametrize(("target", "batch"), [(REF, 1), (CPU, 1), (CPU, 2)], ids=str)
    @pytest.mark.parametrize("model", LARGE, ids=lambda path: path.stem)
    def test_large_model(model, target, batch):
        kinds = layer_counts(check(model, target, batch=batch))
        assert "erf" not in kinds and "sqrt" not in kinds
        # Only attention moves data, apart from the image's one change of layout.
        assert kinds["copy"] == 1 or kinds["softmax"]
