# SPDX-License-Identifier: MIT
"""The ethosu compiler's streams on the model of the NPU, which also refuses any missing wait.

NNACCEL_TEST_SEEDS=N tries N times as many random models.
"""

import os

import numpy as np
import pytest

from ethosu_jobs import on_model, run_jobs
from ethosu_networks import MOVING, SINGLE, Network
from harness import REF, assert_all_close, assert_refused, bench, run
from onnx_graph import run_onnxruntime
from test_onnx_quantized import QuantizedGraph
from test_tflite_ops import INSTANCES, build, check
from tflite_cases_nn import bias_for, int8_weights
from tflite_random import CASES, RandomGraph, like
from tflite_runners import run_litert
from tflite_writer import Quant, constant, ints, serialize

REPEATS = int(os.environ.get("NNACCEL_TEST_SEEDS", "1"))
# The NPU takes every random instance of these with constant weights, and some of the others.
ALWAYS = """FULLY_CONNECTED ADD SUB MUL MINIMUM MAXIMUM RELU RELU6 LEAKY_RELU HARD_SWISH LOGISTIC
    TANH GELU SQUEEZE CONCATENATION PACK UNPACK SPLIT PAD TRANSPOSE CONV_2D
    DEPTHWISE_CONV_2D MAX_POOL_2D"""
OFTEN = """AVERAGE_POOL_2D MEAN SUM REDUCE_MAX STRIDED_SLICE TILE REVERSE_V2 BROADCAST_TO
    SPACE_TO_DEPTH DEPTH_TO_SPACE QUANTIZE RESHAPE SLICE PADV2"""
NAMES = [f"{op}-{kind}" for op in f"{ALWAYS} {OFTEN}".split() for kind in ("qi8", "qu8")]


@pytest.mark.parametrize("seed", range(REPEATS))
@pytest.mark.parametrize("name", [name for name in NAMES if name in CASES])
def test_operator(name, seed):
    graph, model = build([name] * INSTANCES * 2, seed)
    expected = run(model, graph.feeds, REF).outputs
    result = run(model, graph.feeds, on_model())
    check(graph, result.outputs, expected, lsb=1)
    check(graph, run(model, graph.feeds, on_model(), "--exact").outputs, expected)
    assert "ethosu" in result.backends
    if name.split("-")[0] in ALWAYS.split():
        refusals = {layer["refusals"] for layer in result.report["layers"]}
        assert refusals <= {"", "ethosu: its weights or its bias are not constant"}


@pytest.mark.parametrize("seed", range(40 * REPEATS))
def test_network_with_any_sram(seed):
    """Cascades, rings, views, fused tables and the split into jobs change no bit."""
    methods = SINGLE * 2 + MOVING + [Network.residual, Network.expose]
    network = Network(np.random.default_rng(seed), 40).grow(9, methods)
    model = serialize(network)
    (expected,) = run_litert(model, [network.feeds])
    for sram in (0, 6 << 10, 24 << 10, 96 << 10):
        assert_all_close(run(model, network.feeds, on_model(sram, "ethosu")).outputs, expected)


@pytest.mark.parametrize("kind", ["qi8", "qu8"])
@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_resize(rng, name, kind):
    g, linear = RandomGraph(rng), name == "RESIZE_BILINEAR"
    for _ in range(20):
        x = g.tensor(kind, [g.int(1, 2), g.int(2, 6), g.int(2, 6), g.channels()])
        corners = linear and g.int(0, 2) == 0
        factors = [g.pick(1, 2, 4, 8) if linear else g.int(1, 8) for _ in range(2)]
        size = (np.array(x.shape[1:3]) - corners) * factors + corners
        options = {"alignCorners": corners, "halfPixelCenters": not corners and g.flag()}
        g.outputs.append(g.op(name, [x, ints(size)], like(x), **options))
    model = serialize(g)
    check(g, run(model, g.feeds, on_model(0, "ethosu")).outputs, run_litert(model, [g.feeds])[0])


def pointwise(g, x, depth, **options):
    w = int8_weights(g, (depth, 1, 1, x.shape[3]), 0)
    y = g.result("qi8")
    y.shape = (*x.shape[:3], depth)
    options = {"strideH": 1, "strideW": 1} | options
    return g.op("CONV_2D", [x, w, bias_for(g, x, w, depth)], y, **options)


def test_movement_and_tables_cost_nothing(rng):
    g = RandomGraph(rng)
    x = g.tensor("qi8", (1, 8, 8, 32))
    parts = []
    for half in g.op("SPLIT", [ints(3), x], [like(x), like(x)], numSplits=2):
        half.shape = (1, 8, 8, 16)
        parts.append(g.op("HARD_SWISH", [pointwise(g, half, 24)], like(x)))
    joined = g.op("CONCATENATION", parts, like(x), axis=3)
    g.outputs.append(g.op("RESHAPE", [joined, ints([1, -1])], like(x)))
    result = run(serialize(g), g.feeds, on_model(0, "ethosu"))
    assert sorted(result.kernels) == 2 * ["conv_depth_first"] + 2 * ["fused"] + 4 * ["view"]
    assert_all_close(result.outputs, run_litert(serialize(g), [g.feeds])[0])


def test_more_ports_than_regions(rng):
    g = RandomGraph(rng)
    total = g.tensor("qu8", (3, 5))
    for _ in range(11):
        total = g.op("ADD", [total, g.tensor("qu8", (3, 5), -1, 1)], g.result("qu8"))
    g.outputs.append(total)
    result, jobs = run_jobs(serialize(g), g.feeds, on_model(backends="ethosu"))
    assert len(jobs) == 3
    assert_all_close(result.outputs, run_litert(serialize(g), [g.feeds])[0])


def test_dimension_past_the_registers(rng):
    g = RandomGraph(rng)
    x = g.tensor("qi8", (1, 150528))
    g.outputs.append(g.op("ADD", [x, x], g.result("qi8")))
    result = run(serialize(g), g.feeds, on_model(backends="ethosu"))
    assert_all_close(result.outputs, run_litert(serialize(g), [g.feeds])[0])


def image(g, kind="qi8"):
    return g.tensor(kind, (1, 20, 20, 4))


def wide_fully_connected(g):
    x, w = g.tensor("qi8", (1, 40000)), constant(np.ones((1, 40000)), np.int8, Quant(1))
    return g.op("FULLY_CONNECTED", [x, w], g.result("qi8"))


def padded_average(g):
    x = image(g)
    options = {"filterHeight": 9, "filterWidth": 9, "strideH": 1, "strideW": 1}
    return g.op("AVERAGE_POOL_2D", [x], like(x), **options)


def resize_by_three(g):
    x = image(g)
    return g.op("RESIZE_BILINEAR", [x, ints([60, 60])], like(x))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda g: g.op("RELU", [image(g, "f32")], g.result("f32")), "not quantized int8 or uint8"),
        (lambda g: g.op("DIV", [image(g), image(g)], g.result("qi8")), "the NPU has no div"),
        (lambda g: pointwise(g, image(g), 8, strideW=4), "its stride is 4"),
        (lambda g: g.op("MEAN", [image(g), ints([1, 3])], g.result("qi8")), "are not adjacent"),
        (wide_fully_connected, "could overflow"),
        (padded_average, "up to 8x8"),
        (resize_by_three, "powers of two"),
    ],
)
def test_refusal_says_why(rng, tmp_path, make, reason):
    g = RandomGraph(rng)
    g.outputs.append(make(g))
    (tmp_path / "model").write_bytes(serialize(g))
    assert_refused(bench(tmp_path / "model", target=on_model(backends="ethosu")), reason)


def counted_average(g, x):
    return g.AveragePool(x, kernel_shape=[3, 4], pads=[1, 2, 1, 1], count_include_pad=1)


def conv_1d(g, x):
    scales, zeros = np.float32(g.rng.uniform(1e-3, 3e-3, 5)), g.integers(5)
    w = g.DequantizeLinear(g.integers(5, 4, 3), scales, zeros, axis=0)
    return g.Conv(x, w, pads=[2, 1], strides=[2], dilations=[4])


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize(
    ("shape", "scale", "make"),
    [
        ((2, 4, 20), 0.03, conv_1d),
        ((2, 4, 6, 7), None, counted_average),
        ((2, 4, 6, 7), 0.01, counted_average),
        ((1, 4, 6, 7), 0.01, lambda g, x: g.AveragePool(x, kernel_shape=[2, 3])),
        ((1, 4, 6, 7), 0.002, lambda g, x: g.GlobalAveragePool(x)),
        ((1, 4, 9), None, lambda g, x: g.MaxPool(x, kernel_shape=[2], strides=[2], ceil_mode=1)),
        ((1, 4, 6, 7), None, lambda g, x: g.Resize(x, None, [1.0, 1, 2, 3])),
        ((1, 4, 6, 7), None, lambda g, x: g.Resize(x, None, [1.0, 1, 2, 4], mode="linear")),
    ],
)
def test_forms_that_only_onnx_has(rng, dtype, shape, scale, make):
    """Without a scale, the output is encoded as the input is."""
    g = QuantizedGraph(rng, dtype)
    x = g.activation(*shape)
    y = g.QuantizeLinear(make(g, g.DequantizeLinear(*x)), *(g.scaling(scale) if scale else x[1:]))
    model = g.model(y).SerializeToString()
    result = run(model, g.inputs, on_model(backends="ethosu"))
    assert_all_close(result.outputs, run_onnxruntime(model, g.inputs), lsb=1)
