# SPDX-License-Identifier: MIT
"""Models on the virt backend, through the module and the device, against the host's own run."""

import numpy as np
import pytest

import harness
from guest import ARCHES, run_batch, run_models
from harness import CPU, assert_refused, assert_same_bytes, data_file, run
from test_tflite_ops import CASES, build
from tflite_writer import Graph, Tensor, serialize

ON_VIRT = ["--backends", "virt"]
HOST = ["--backends", "cpu,ref"]
HOST_DEVICE = ["--host-backends", "cpu,ref"]
# A model's inputs and outputs must fit the regions of one job.
CASES_PER_MODEL = 24


def check_same_as_host(result, model, inputs=(), *options):
    assert result.backends == {"virt"}, model
    assert_same_bytes(result.outputs, run(model, inputs, CPU, *HOST, *options).outputs)


def write_model(folder, name, graph):
    """Returns the bench's arguments for this model and its feeds."""
    arguments = [folder / f"{name}.tflite"]
    arguments[0].write_bytes(serialize(graph))
    for i, feed in enumerate(graph.feeds):
        np.save(folder / f"{name}_{i}.npy", feed)
        arguments += ["--input", folder / f"{name}_{i}.npy"]
    return arguments


@pytest.fixture
def chain(tmp_path):
    """The arguments for (x + x) -> softmax -> times x, and what that gives."""
    x, graph = np.linspace(-1, 1, 12, dtype=np.float32).reshape(1, 12), Graph()
    source = graph.input(x)
    y = graph.op("ADD", [source, source], Tensor(np.float32))
    y = graph.op("SOFTMAX", [y], Tensor(np.float32), beta=1.0)
    graph.outputs.append(graph.op("MUL", [y, source], Tensor(np.float32)))
    return write_model(tmp_path, "chain", graph), np.exp(2 * x) / np.exp(2 * x).sum() * x


@pytest.mark.parametrize("arch", ARCHES)
def test_real_models_give_the_bytes_of_cpu(arch, tmp_path):
    cat = [
        data_file("models/mobilenet_v2_224_uint8.tflite"),
        *("--input", data_file("images/cat.png")),
        *("--labels", data_file("images/imagenet_labels.txt")),
    ]
    models = [model.values[0] for model in harness.real_models()]
    runs = [[*ON_VIRT, model] for model in models]
    named, *results = run_models(tmp_path, [cat, *runs], "--arch", arch, *HOST_DEVICE)
    assert named.backends == {"virt"}
    assert "Egyptian cat" in named.report["top"][0]["label"]
    for model, result in zip(models, results, strict=True):
        check_same_as_host(result, model)
        assert result.report["copied_bytes"] == 0, model


def test_every_operator(tmp_path):
    names, runs, graphs = list(CASES), [], []
    for first in range(0, len(names), CASES_PER_MODEL):
        graphs.append(build(names[first : first + CASES_PER_MODEL], 0)[0])
        runs.append([*ON_VIRT, *write_model(tmp_path, first, graphs[-1])])
    *results, exact = run_models(tmp_path, [*runs, [*runs[0], "--exact"]], *HOST_DEVICE)
    for graph, result in zip(graphs, results, strict=True):
        check_same_as_host(result, serialize(graph), graph.feeds)
    check_same_as_host(exact, serialize(graphs[0]), graphs[0].feeds, "--exact")


def test_a_split_model_copies_nothing(chain, tmp_path):
    arguments, expected = chain
    models = [model.values[0] for model in harness.real_models("mlperf_*_int8.tflite")]
    runs = [arguments, [*arguments, "--compare", "ref"], *([model] for model in models)]
    runs = [["--backends", "virt,cpu", *one] for one in runs]
    small, _, *results = run_models(tmp_path, runs, "--decline", "softmax,pool", *HOST_DEVICE)

    assert [layer["backend"] for layer in small.report["layers"]] == ["virt", "cpu", "virt"]
    assert small.report["copied_bytes"] == 0
    harness.assert_close(small.outputs[0], expected)
    for model, result in zip(models, results, strict=True):
        assert result.report["copied_bytes"] == 0, model
        assert_same_bytes(result.outputs, run(model, (), CPU).outputs)


def test_each_fault_is_one_sentence(chain, tmp_path):
    bench = ["nnaccel-bench", *ON_VIRT, "--runs", 1, *chain[0]]
    shorten = ["sh", "-c", "echo 1000 >/sys/module/nnaccel/parameters/timeout_ms"]
    faults = [f"--fault={fault}" for fault in ("hang@1", "fail@2", "disconnect@3")]
    _, hung, failed, lost, missing, fallback = run_batch(
        tmp_path, [shorten, bench, bench, bench, bench, ["nnaccel-bench", *chain[0]]], *faults
    )
    assert_refused(hung, "virt", "hung")
    assert_refused(failed, "virt", "fault")
    assert_refused(lost, "virt", "gone")
    assert_refused(missing, "no virt device")
    assert fallback.returncode == 0, fallback.stderr


def test_a_missing_device_is_one_sentence(chain):
    assert_refused(harness.bench(*ON_VIRT, *chain[0]), "no virt device", "nnaccel.ko")
