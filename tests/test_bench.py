# SPDX-License-Identifier: MIT
"""What nnaccel-bench reports, and how it fails."""

import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import CPU, REF, ROOT, assert_close, assert_refused, bench, data_file, require, run
from tiny_models import add_tanh_add, identity, node, save


def test_the_built_in_model_is_mobilenet_v2_and_is_checked():
    result = run(None, [], CPU)
    assert "seeded" in result.report["model"]
    assert result.report["compare"]["passed"]
    assert result.report["compare"]["layers"] == len(result.report["layers"])
    # The paper's figure, and signal that has neither died nor exploded on the way.
    assert sum(layer["macs"] for layer in result.report["layers"]) // 10**6 == 300
    assert result.outputs[0].shape == (1, 1000)
    assert 0.1 < result.outputs[0].std() < 10


@pytest.mark.parametrize(
    ("picture", "label"),
    [("cat.png", "Egyptian cat"), ("coffee.png", "espresso"), ("rocket.jpg", "missile")],
)
def test_photos_are_named(picture, label):
    process = bench(
        *("--runs", 1, "--input", data_file(f"images/{picture}")),
        *("--labels", data_file("images/imagenet_labels.txt")),
        data_file("models/mobilenet_v2_224_uint8.tflite"),
        target=CPU,
    )
    assert re.search(f"^top +[0-9.]+  {label}", process.stdout, re.MULTILINE), process


@pytest.mark.parametrize("background", ["", "???\n"])
def test_a_detector_names_what_it_found(tmp_path, background):
    model = data_file("models/ssd_mobilenet_v1_300_uint8.tflite")
    labels = tmp_path / "labels"
    labels.write_text(background + data_file("images/coco_labels.txt").read_text())
    result = run(model, [data_file("images/cat.png")], CPU, "--labels", labels)
    assert result.report["top"][0]["label"] == "cat"


def test_the_report_has_what_scripts_rely_on(tmp_path):
    report = run(add_tanh_add(tmp_path), [], REF, "--runs", 7, "--contexts", 3).report
    latency = report["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p99"]
    assert report["runs"] == 7
    assert report["first_result_ms"] > 0 and report["runs_per_second"] > 0
    assert report["memory_bytes"] >= 2 * 150 * 4
    assert report["copied_bytes"] == 0
    assert [(layer["name"], layer["op"], layer["backend"]) for layer in report["layers"]] == [
        ("first", "add", "ref"),
        ("second", "tanh", "ref"),
        ("third", "add", "ref"),
        ("fourth", "add", "ref"),
    ]
    assert all(layer["kernel"] for layer in report["layers"])


def test_the_default_output_is_for_people(tmp_path):
    text = bench(add_tanh_add(tmp_path)).stdout
    titles = [line.split()[0] for line in text.splitlines()]
    assert titles == ["model", "input", "output", "placement", "latency", "memory"]
    assert "4 layers on ref" in text


@pytest.mark.parametrize("kind", ["shared", "host", "device"])
def test_each_kind_of_memory_gives_the_result(tmp_path, rng, kind):
    x = rng.standard_normal((3, 50), np.float32)
    result = run(add_tanh_add(tmp_path), [x], CPU, "--tensors", kind)
    assert_close(result.outputs[0], 3 * np.tanh(x + 1))


@pytest.mark.parametrize("peak", [[], ["--peak", "50"]], ids=["measured", "stated"])
def test_the_profile_holds_layers_against_a_peak(tmp_path, peak):
    x, w = np.ones((40, 64), np.float32), np.ones((64, 64), np.float32)
    model = save(tmp_path / "m", [node("MatMul", ["x", "w"], "y")], {"x": x}, {"y": x}, {"w": w})
    (layer,) = run(model, [], CPU, "--profile", *peak).report["layers"]
    assert layer["macs"] == 40 * 64 * 64
    assert layer["peak_gmacs"] == 50 if peak else layer["peak_gmacs"] > 0
    rate = layer["macs"] / layer["ms"] / 1e6
    assert layer["share_of_peak"] == pytest.approx(rate / layer["peak_gmacs"])
    assert layer["kernel"] in bench("--profile", "--runs", 1, *peak, model, target=CPU).stdout


AWKWARD = ('a"] \\N \\', "<b>&lt;{c|d}</b>", "é\x1b[2J\n\x9b", "BAD-BYTES")


@pytest.fixture
def awkward_model(tmp_path):
    model = add_tanh_add(tmp_path, AWKWARD)
    model.write_bytes(model.read_bytes().replace(b"BAD-BYTES", b"x\xff\xc0\x80\xed\xa0\x80\xe2y"))
    return model


def test_names_stay_text_in_json_and_traces(tmp_path, awkward_model):
    report = run(awkward_model, [], REF, "--trace", tmp_path / "trace").report
    names = [*AWKWARD[:3], "x???????y"]
    assert [layer["name"] for layer in report["layers"]] == names

    workload, *layers = json.loads((tmp_path / "trace").read_text("utf-8"))["traceEvents"]
    assert [event["name"] for event in layers] == names
    assert [event["args"]["id"] for event in layers] == [x["id"] for x in report["layers"]]
    assert all(event["ph"] == "X" and event["dur"] > 0 for event in layers)
    assert layers[-1]["ts"] + layers[-1]["dur"] <= workload["ts"] + workload["dur"]


def test_names_stay_text_in_graphviz(tmp_path, awkward_model):
    require(shutil.which("dot"), "Graphviz is not installed")
    run(awkward_model, [], REF, "--dot", tmp_path / "graph")
    svg = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg", tmp_path / "graph"]))
    texts = {text.text for text in svg.iterfind(".//{*}text")}
    assert {*AWKWARD[:2], "é?[2J???", "x???????y", "ref"} <= texts
    assert len(svg.findall(".//{*}g[@class='edge']")) == 7


def test_names_stay_text_on_a_terminal(awkward_model):
    text = bench("--profile", "--runs", 1, awkward_model).stdout
    assert "é?[2J???" in text
    assert text.replace("\n", "").isprintable()


def test_list():
    backends = json.loads(bench("--list", "--json").stdout)["backends"]
    assert {"cpu", "ref"} <= {backend["id"] for backend in backends if backend["available"]}
    for backend, line in zip(backends, bench("--list").stdout.splitlines(), strict=True):
        assert line.startswith(backend["id"]) and line.endswith(backend["detail"])


def test_the_manual_has_every_option():
    options = set(re.findall(r"--[a-z-]+", bench("--help").stdout))
    assert len(options) > 20
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/bench.md").read_text()))


@pytest.mark.parametrize("length", [0, 3, 100, 30000])
def test_a_truncated_tflite_model(tmp_path, length):
    whole = data_file("models/mlperf_kws_int8.tflite").read_bytes()
    (tmp_path / "cut.tflite").write_bytes(whole[:length])
    assert_refused(bench(tmp_path / "cut.tflite"), "cut.tflite")


def test_a_truncated_onnx_model(tmp_path):
    model = add_tanh_add(tmp_path)
    model.write_bytes(model.read_bytes()[:300])
    assert_refused(bench(model), model.name)


def test_an_unknown_operator(tmp_path):
    x = np.zeros(2, np.float32)
    model = save(tmp_path / "m", [node("Levitate", ["x"], "y", "magic")], {"x": x}, {"y": x})
    assert_refused(bench(model), "Levitate", "magic")


def test_a_missing_device(tmp_path):
    backends = json.loads(bench("--list", "--json").stdout)["backends"]
    if any(backend["id"] == "virt" and backend["available"] for backend in backends):
        pytest.skip("this machine has the device")
    assert_refused(bench("--backends", "virt", add_tanh_add(tmp_path)), "virt", "not available")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--backends", "npu"], '"npu"'),
        (["--compare", "npu"], '"npu"'),
        (["--input", "/no/such.npy"], "/no/such.npy"),
        (["--input", "/"], "directory"),
        (["--labels", "/no/such.txt"], "/no/such.txt"),
        (["--output-dir", "/dev/null/x"], "/dev/null"),
        (["--dot", "/dev/full"], "No space"),
        (["--memory-budget", "10"], "budget"),
        (["--shape", "z=1x2"], '"z"'),
    ],
)
def test_failures_exit_with_1(tmp_path, args, cause):
    assert_refused(bench("--runs", 1, *args, add_tanh_add(tmp_path)), cause)


@pytest.mark.parametrize(
    "args",
    [
        ["--nonsense"],
        ["-z"],
        ["--runs"],
        ["--runs", "0"],
        ["--runs", "-1"],
        ["--threads", "2x"],
        ["--threads", "99999999999999999999"],
        ["--shape", "x=1x"],
        ["--shape", "1x1x1x1x1x1x1x1x1"],
        ["--precision", "fp8"],
        ["--pixel-range", "1,"],
        ["--tensors", "cloud"],
        ["--peak", "nan"],
        ["--output-dir", ""],
        ["one.onnx", "two.onnx"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_with_2(args):
    assert_refused(bench(*args), args[0], status=2)


def test_the_output_folder_is_created(tmp_path):
    bench("--runs", 1, "--output-dir", tmp_path / "a/b", identity(tmp_path, (2, 3)))
    assert np.load(tmp_path / "a/b/output_0.npy").shape == (2, 3)
