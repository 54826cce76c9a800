# SPDX-License-Identifier: MIT
"""ONNX files as they come: external data, symbolic shapes, and ones that must be refused."""

import os
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import ROOT, assert_all_close, assert_refused, bench, run
from onnx_graph import MICROSOFT, Graph, run_onnxruntime


@pytest.fixture
def g(rng):
    return Graph(rng)


@pytest.fixture
def refused(tmp_path):
    def check(model, *words, options=()):
        path = tmp_path / "refused.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        assert_refused(bench(*options, path), *words)

    return check


class External:
    """A model whose two weights are in one file, the second at an odd offset."""

    def __init__(self, g, folder):
        self.inputs, self.path = g.inputs, folder / "model" / "model.onnx"
        self.model = g.model(g.Add(g.Tanh(g.MatMul(g.input(2, 5), g.normal(5, 3))), g.normal(3)))
        self.expected = run_onnxruntime(self.model.SerializeToString(), g.inputs)
        self.data = b"?".join(tensor.raw_data for tensor in self.model.graph.initializer)
        self.path.parent.mkdir()

    def save(self, location, **fields):
        for tensor, offset in zip(self.model.graph.initializer, (0, 61), strict=True):
            tensor.ClearField("raw_data")
            tensor.ClearField("external_data")
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in {"location": location, "offset": offset, **fields}.items():
                tensor.external_data.add(key=key, value=str(value))
        self.path.write_bytes(self.model.SerializeToString())
        return self.path

    def check(self, path):
        assert_all_close(run(path, self.inputs).outputs, self.expected)


@pytest.fixture
def external(g, tmp_path):
    return External(g, tmp_path)


def test_external_data(external, monkeypatch):
    folder = external.path.parent
    (folder / "data").mkdir()
    (folder / "data/weights..bin").write_bytes(external.data)
    (folder / "link").symlink_to("data/weights..bin")
    external.check(external.save("./data/weights..bin"))
    external.check(external.save("link"))
    monkeypatch.chdir(folder)
    external.check("model.onnx")


def test_external_data_in_a_model_hub_cache(external, tmp_path):
    """There the model and its data are both links into one folder of blobs."""
    (external.path.parent / "blob").write_bytes(external.data)
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to(external.save("model.data"))
    (snapshot / "model.data").symlink_to("../model/blob")
    external.check(snapshot / "model.onnx")


def test_external_data_stays_in_the_folder(external, tmp_path):
    folder, sibling = external.path.parent, tmp_path / "model2"
    sibling.mkdir()
    for place in (tmp_path, sibling):
        (place / "weights").write_bytes(external.data)
    (folder / "link").symlink_to("../weights")
    (folder / "door").symlink_to(sibling)
    for location in ("../weights", "x/../../weights", tmp_path / "weights", "link", "door/weights"):
        assert_refused(bench(external.save(location)), "outside the model's folder")


def test_bad_external_data(external):
    (external.path.parent / "weights").write_bytes(external.data)
    os.mkfifo(external.path.parent / "pipe")
    assert_refused(bench(external.save("missing")), "missing", "No such file")
    assert_refused(bench(external.save("pipe")), "not a regular file")
    assert_refused(bench(external.save("weights", offset=20)), "too short")
    assert_refused(bench(external.save("weights", offset=2**64 - 4)), "too short")
    assert_refused(bench(external.save("weights", offset=-1)), "not an offset")
    assert_refused(bench(external.save("weights", length=8)), "of external data")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "i4", "i8", "?"])
def test_initializers_as_lists_of_numbers(g, dtype):
    values = np.array([3, 0, 100, 7 if dtype == "u1" else -7]).astype(dtype)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    g.initializers.append(helper.make_tensor("list", code, [2, 2], values))
    g.check(g.Add(g.input(2, 2), g.Cast("list", to=TensorProto.FLOAT)))


def test_symbolic_dimensions(g, refused):
    a, b = g.input(1, 5, declared=["batch", "steps"]), g.input(5, 1, declared=["steps", "batch"])
    model = g.model(g.MatMul(a, b))
    g.check(model=model, options=["--shape", "x0=1x5"])
    refused(model, "x1", "must be 5, not 4", options=["--shape", "x0=1x5", "--shape", "x1=4x1"])
    refused(model, "x0", "2 dimensions, not 3", options=["--shape", "x0=1x5x1"])


def test_only_the_batch_has_a_default(g, refused):
    g.check(g.Relu(g.input(1, 5, declared=[None, 5])))
    refused(g.model(g.Relu(g.input(1, 5, declared=["N", "width"]))), "x1", "needs a shape", "width")


def test_everything_unsupported_is_named_at_once(g, refused):
    x = g.input(1, 2, 4, 4)
    first = g.Det(g.Relu(g.Frobnicate(x, domain=MICROSOFT, name="one")), name="two")
    second = g.Resize(x, None, g.input(4), name="three")
    third = g.Cast(x, to=TensorProto.STRING, name="four")
    words = ['microsoft.Frobnicate in layer "one"', 'Det in layer "two"', 'Resize in layer "three"']
    model = g.model(x)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, (first, second, third)))
    refused(model, *words, "not a constant", 'Cast in layer "four"', "string")


def test_shapes_that_depend_on_data_are_refused(g, refused):
    kept = g.NonMaxSuppression(g.input(1, 6, 4), g.input(1, 1, 6), [3])
    model = g.model(g.Neg(kept), g.NonZero(g.input(4)))
    refused(model, "NonMaxSuppression", "depends on the data", "NonZero")


def test_doubles_that_would_show_their_rounding_are_refused(g, refused):
    wide = g.Neg(g.Cast(g.input(3), to=TensorProto.DOUBLE))
    model = g.model(wide, g.Cast(g.Abs(wide), to=TensorProto.INT64))
    refused(model, "the type double", "an integer of a double")


def test_opsets_out_of_range(rng, refused):
    for opset in (6, onnx.defs.onnx_opset_version() + 1):
        g = Graph(rng, opset)
        refused(g.model(g.Relu(g.input(2))), f"opset {opset}")


def test_broken_graphs(g, refused):
    def broken(*nodes):
        model = g.model(x)
        model.graph.node.extend(helper.make_node(*node) for node in nodes)
        return model

    x = g.input(2, 3)
    refused(broken(("Relu", ["nowhere"], ["y"])), 'nothing defines "nowhere"')
    refused(broken(("Relu", [x], ["y"]), ("Tanh", [x], ["y"])), "defined twice")
    refused(broken(("Relu", ["b"], ["a"]), ("Tanh", ["a"], ["b"])), "depends on itself")
    refused(broken(("Conv", [x], ["y"], "lonely")), 'Conv "lonely"', "input 1 is missing")
    g.initializers.append(
        TensorProto(name="short", data_type=1, dims=[2**29 - 1], raw_data=b"1234")
    )
    refused(broken(("Relu", ["short"], ["y"])), '"short"', "not the size")


def test_a_quantized_convolution_that_lacks_an_operand(g, tmp_path):
    scaling = [0.1, np.uint8(0)]
    x, weights = g.input(value=np.ones((1, 1, 2, 2), np.uint8)), np.ones((1, 1, 1, 1), np.uint8)
    whole = g.model(g.QLinearConv(x, *scaling, weights, *scaling, *scaling, np.int32([1])))
    for index in (0, 1, 3, 4, 6):
        model = onnx.load_from_string(whole.SerializeToString())
        model.graph.node[0].input[index] = ""
        onnx.save(model, tmp_path / "model.onnx")
        assert_refused(bench(tmp_path / "model.onnx"), "missing")


def field(number, payload):
    """A protobuf field of variable size; the protobuf package itself refuses deep nesting."""
    size, head = len(payload), bytearray([number << 3 | 2])
    while size >= 128:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + payload


def with_graph(graph):
    model = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid("", 21)])
    return model.SerializeToString() + field(7, graph)


def test_nesting_is_bounded(g, refused):
    graph = b""
    for _ in range(3000):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    refused(with_graph(graph), "nested past the limit")

    call = helper.make_node("Again", ["a"], ["b"], domain="local")
    again = helper.make_function("local", "Again", ["a"], ["b"], [call], [])
    model = g.model(g.input(2))
    model.graph.node.append(helper.make_node("Again", ["x0"], ["y"], domain="local"))
    model.functions.append(again)
    refused(model, "nested past the limit")


def test_memory_is_bounded(g, refused):
    refused(with_graph(field(1, b"") * 3_000_000), "structure is past the limit")
    refused(g.model(g.Range(0, 200_000_000, 1)), "past the limit for a file of this size")


def test_shared_weights_are_copied_once(g):
    """A copy for each layer would be past the limit."""
    x, weights = g.input(1, 512), g.operand(g.normal(512, 512) / 32)
    for _ in range(100):
        x = g.Cos(g.MatMul(x, weights))
    model = g.model(x).SerializeToString()
    assert_all_close(run(model, g.inputs).outputs, run_onnxruntime(model, g.inputs))


def test_calls_that_multiply_are_bounded(g, refused):
    model = g.model(g.input(2))
    model.graph.node.append(helper.make_node("F0", ["x0"], ["y"], domain="local"))
    for level in range(11):
        op, domain = (f"F{level + 1}", "local") if level < 10 else ("Identity", "")
        calls = [helper.make_node(op, ["a"], [name], domain=domain) for name in "bcdefghijk"]
        model.functions.append(helper.make_function("local", f"F{level}", "a", "b", calls, []))
    refused(model, "past the limit")


def test_damaged_files_never_crash(g, tmp_path):
    scaling = [0.05, np.int8(3)]
    y = g.Conv(g.input(1, 2, 5, 5), g.normal(4, 2, 1, 1), pads=[1] * 4, strides=[2, 2])
    y = g.DequantizeLinear(g.QuantizeLinear(g.Mul(y, 2.0), *scaling), *scaling)
    y = g.Transpose(g.Reshape(g.MaxPool(y, kernel_shape=[2, 2]), [2, 2, -1]), perm=[2, 0, 1])
    good = g.model(g.Einsum(g.Slice(y, [1], [7]), g.normal(2), equation="ijk,k->ji"))
    good, path, statuses = good.SerializeToString(), tmp_path / "damaged.onnx", set()
    for _ in range(300):
        data = np.frombuffer(good, np.uint8).copy()
        data[g.rng.integers(len(data))] = g.rng.choice([0, 1, 2, 3, 127, g.rng.integers(256)])
        path.write_bytes(data[: g.rng.integers(1, 10 * len(data))].tobytes())
        statuses.add(bench("--runs", 1, path).returncode)
    assert statuses == {0, 1}


def test_the_manual_lists_every_operator():
    sources = "".join(path.read_text() for path in (ROOT / "libnnaccel/import/onnx").glob("*.c"))
    claimed = re.findall(r'^\t\{ "(?:com\.microsoft\.)?([A-Z]\w+)", \w+, \d', sources, re.M)
    section = (ROOT / "docs/onnx.md").read_text().split("## Operators")[1].split("\n#")[0]
    rows = [line.split("|")[2] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"\w+", " ".join(rows[2:]))) == set(claimed)
