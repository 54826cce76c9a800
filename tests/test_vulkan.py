# SPDX-License-Identifier: MIT
"""The Vulkan backend on lavapipe: floats close to the oracle's, and integers with cpu's bits.

Compiling shaders takes most of the time, so a model holds many layers side by side.
NNACCEL_TEST_SEEDS=N tries N times as many layers and tiles.
"""

import json
import subprocess

import numpy as np
import pytest

import harness
from harness import CPU, FP16_TOLERANCE, REF, assert_all_close, assert_same_bytes, bench, run
from onnx_graph import Graph, run_onnxruntime
from test_models import is_integer, make_inputs
from test_tflite_ops import SEEDS, build, check, integers
from tflite_random import CASES
from vulkan_targets import MINIMAL, PORTABLE, debian, recent

GROUPS = 4
WHOLLY_ON_THE_GPU = (
    "mobilenet",
    "deeplab",
    "mlperf",
    "face",
    "selfie",
    "ultra",
    "fastest",
    "shuffle",
)
PRODUCTS = ["CONV_2D-qu8", "FULLY_CONNECTED-qi8", "TRANSPOSE_CONV-qi8"]


def gpu_kernels(result):
    return [layer["kernel"] for layer in result.report["layers"] if layer["backend"] == "vulkan"]


def check_cases(names, seed, target):
    graph, model = build(names, seed)
    result = run(model, graph.feeds, target)
    check(graph, result.outputs, run(model, graph.feeds, REF).outputs, lsb=1)
    assert_same_bytes(integers(result.outputs), integers(run(model, graph.feeds, CPU).outputs))
    return result


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("group", range(GROUPS))
def test_operators(group, seed):
    target = (PORTABLE, MINIMAL)[(group + seed) % 2]
    result = check_cases(list(CASES)[group::GROUPS], seed, target)
    assert len(gpu_kernels(result)) > len(CASES) // GROUPS // 3


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("device", "switches", "kernel"), [(debian, "minimal", "i8_gemm_"), (recent, "", "matrix")]
)
def test_8_bit_products_on_any_tile(device, switches, kernel, seed):
    result = check_cases(PRODUCTS, seed, device("tiles", f"{switches},bake,shuffle={seed + 1}"))
    assert {kernel in name for name in gpu_kernels(result) if "gemm" in name} == {True}


def test_exact_gives_the_bits_of_ref():
    graph, model = build([name for name in CASES if name.endswith("qi8")][::2], 0)
    result = run(model, graph.feeds, PORTABLE, "--exact", "--backends", "vulkan,ref")
    check(graph, result.outputs, run(model, graph.feeds, REF).outputs)
    assert gpu_kernels(result)
    assert any("does not round as ref" in layer["refusals"] for layer in result.report["layers"])


def conv(g, x, depth, channels, size=1, stride=1, groups=1):
    w = g.normal(channels, depth // groups, size, size) / (size * (depth // groups) ** 0.5)
    options = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": groups}
    return g.Conv(x, w, g.normal(channels), **options)


def inverted_blocks(g):
    def swish(x):
        return g.Mul(x, g.Sigmoid(x))

    x = conv(g, g.input(2, 3, 19, 21), 3, 16, 3, 2)
    y = g.Clip(conv(g, g.Clip(conv(g, x, 16, 40), 0.0, 6.0), 40, 40, 3, 1, 40), 0.0, 6.0)
    x = g.Add(x, conv(g, y, 40, 16))
    x = conv(g, swish(conv(g, swish(conv(g, x, 16, 24)), 24, 24, 5, 2, 24)), 24, 24)
    return g.Sigmoid(conv(g, g.Relu(conv(g, g.Tanh(g.Neg(x)), 24, 24, 3, 1, 24)), 24, 8))


def bottleneck(g):
    x = g.Relu(conv(g, g.input(2, 3, 13, 60), 3, 32, 7, 2))
    y = g.Relu(conv(g, g.Relu(conv(g, x, 32, 24, 3, 2)), 24, 32, 3))
    x = g.Relu(g.Add(conv(g, y, 32, 40), conv(g, x, 32, 40, 1, 2)))
    return conv(g, x, 40, 22)


def attention(g):
    x = g.LayerNormalization(g.input(2, 13, 32), g.normal(32), g.normal(32))

    def heads(*order):
        y = g.Add(g.MatMul(x, g.normal(32, 32) / 8), g.normal(32) / 4)
        return g.Transpose(g.Reshape(y, [2, 13, 2, 16]), perm=order)

    scores = g.Softmax(g.Div(g.MatMul(heads(0, 2, 1, 3), heads(0, 2, 3, 1)), 4.0))
    y = g.Reshape(g.Transpose(g.MatMul(scores, heads(0, 2, 1, 3)), perm=[0, 2, 1, 3]), [2, 13, 32])
    return g.Add(x, g.Gelu(g.MatMul(y, g.normal(32, 32) / 8)))


def video(g):
    x = g.Conv(g.input(1, 4, 5, 6, 7), g.normal(12, 2, 3, 2, 3), group=2, pads=[1, 0, 1] * 2)
    x = g.Conv(x, g.normal(12, 1, 2, 3, 3), group=12, dilations=[2, 1, 1], pads=[1] * 6)
    x = g.AveragePool(x, kernel_shape=[2, 2, 3], pads=[0, 1, 1] * 2, count_include_pad=1)
    x = g.Resize(x, None, [1.0, 1.0, 1.5, 0.5, 2.0], mode="linear")
    return g.InstanceNormalization(x, g.normal(12), g.normal(12))


def check_network(network, rng, target, precision):
    g = Graph(rng)
    model = g.model(network(g)).SerializeToString()
    result = run(model, g.inputs, target, "--precision", precision)
    bounds = {"tolerance": FP16_TOLERANCE} if precision == "fp16" else {}
    assert_all_close(result.outputs, run_onnxruntime(model, g.inputs), **bounds)
    assert result.backends == {"vulkan"}
    return result.kernels


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("network", "precision"),
    [(inverted_blocks, "fp16"), (bottleneck, "fp32"), (attention, "fp32"), (video, "fp32")],
)
def test_networks_on_any_tile(network, precision, seed, rng):
    target = debian("tiles", f"minimal,bake,shuffle={seed + 1}")
    assert "fused" in check_network(network, rng, target, precision) or network is video


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("network", "word"),
    [
        (inverted_blocks, "expand_depthwise"),
        (bottleneck, "conv_matrix"),
        (attention, "gemm_matrix"),
    ],
)
def test_cooperative_matrices(network, word, seed, rng):
    target = recent("matrices", f"bake,shuffle={seed}")
    kernels = " ".join(check_network(network, rng, target, "fp16"))
    assert seed or word in kernels


def test_what_would_overflow_half_precision_stays_single(rng):
    def root_of_squares(g):
        x = g.Relu(g.input(value=g.normal(4, 64) * 1000))
        return g.Sqrt(g.ReduceSum(g.Mul(x, x), [1]))

    check_network(root_of_squares, rng, PORTABLE, "fp16")


@pytest.mark.parametrize("model", harness.real_models())
def test_real_models(model):
    inputs = make_inputs(model) if model.suffix == ".tflite" else ()
    result, expected = run(model, inputs, PORTABLE), run(model, inputs, CPU).outputs
    if is_integer(model):
        assert_same_bytes(result.outputs, expected)
    else:
        assert_all_close(result.outputs, expected)
    if model.name.startswith(WHOLLY_ON_THE_GPU):
        assert result.backends == {"vulkan"}


@pytest.fixture
def product(rng):
    g = Graph(rng)
    model = g.model(g.MatMul(g.input(5, 24), g.normal(24, 40))).SerializeToString()
    return model, g.inputs


def test_a_search_is_kept_and_a_damaged_cache_is_ignored(product, tmp_path):
    def kernels(switches=""):
        env = {"XDG_CACHE_HOME": str(tmp_path), "NNACCEL_VULKAN": switches}
        result = run(*product, PORTABLE, env=env)
        assert_all_close(result.outputs, run_onnxruntime(*product))
        return result.kernels

    usual = kernels()
    assert kernels("tune") == kernels()
    files = {path.suffix: path for path in (tmp_path / "nnaccel").iterdir()}
    assert set(files) == {".picks", ".pipelines"}
    for damage in (lambda data: data[:1] + bytes([data[1] ^ 1]) + data[2:], lambda data: data[:3]):
        for path in files.values():
            path.write_bytes(damage(path.read_bytes()))
        assert kernels() == usual
    assert files[".pipelines"].stat().st_size > 3


def test_a_software_device_is_used_only_when_named(product, tmp_path):
    (tmp_path / "model").write_bytes(product[0])
    command = [*PORTABLE.command(), "--json", "--runs", "1", tmp_path / "model"]
    report = json.loads(subprocess.check_output(command, env=PORTABLE.env))
    assert {layer["backend"] for layer in report["layers"]} == {"cpu"}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"NNACCEL_VULKAN": "tune,fast"}, 'unknown word "fast"'),
        ({"NNACCEL_VULKAN_DEVICE": "Voodoo"}, 'has "Voodoo" in its name'),
        ({"VK_ICD_FILENAMES": "/dev/null"}, "no Vulkan driver was found"),
    ],
)
def test_why_there_is_no_device(env, words):
    process = bench("--runs", 1, target=PORTABLE, env=env)
    assert process.returncode == 1
    assert words in process.stderr


@pytest.mark.parametrize("tensors", ["host", "device"])
def test_memory_across_a_bus(product, tensors):
    result = run(*product, MINIMAL, "--tensors", tensors)
    assert_all_close(result.outputs, run_onnxruntime(*product))
    copied = product[1][0].nbytes + np.float32(result.outputs[0]).nbytes
    assert result.report["copied_bytes"] == (copied if tensors == "host" else 0)


@pytest.mark.parametrize("target", [PORTABLE, MINIMAL, recent("recent")], ids=str)
def test_sharing_and_faults(target, record_property):
    target.command()
    process = subprocess.run(
        [harness.BUILD / "tests/vulkan_sharing"],
        env={**target.env, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "Validation" not in process.stdout
    record_property("tap", process.stdout)
