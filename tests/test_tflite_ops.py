# SPDX-License-Identifier: MIT
"""Every TFLite operator and type that we claim: ref against LiteRT, and cpu against ref.

A model holds several random instances of one operator, side by side, so that one process checks
them all. NNACCEL_TEST_SEEDS=N tries N such models of each.
"""

import os
import re
import zlib

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

import harness
import tflite_cases_layout  # noqa: F401
import tflite_cases_math  # noqa: F401
import tflite_cases_nn  # noqa: F401
from harness import CPU, REF, assert_all_close, assert_close, assert_same_bytes, run
from tflite_random import CASES, RandomGraph, encode, like
from tflite_runners import run_library, run_litert
from tflite_writer import Graph, ints, serialize

SEEDS = range(int(os.environ.get("NNACCEL_TEST_SEEDS", "1")))
INSTANCES = 8
# Starting an emulator costs more than a case, so there one model holds an instance of many.
EMULATED_GROUPS = 8
# This reference kernel leaves out the window's last channel; LiteRT's default kernel does not.
ORACLES = {"LOCAL_RESPONSE_NORMALIZATION-f32": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}
STATEFUL = [name for name in CASES if re.search("LSTM|RNN|SVDF", name)]


def build(names, seed):
    graph = RandomGraph(np.random.default_rng([zlib.crc32(names[0].encode()), seed]))
    for name in names:
        graph.add(name)
    return graph, serialize(graph)


def check(graph, actual, expected, lsb=0):
    """`lsb` is for quantized outputs. A failure lists the instances that are wrong."""
    wrong = []
    for index, (tensor, got, want) in enumerate(zip(graph.outputs, actual, expected, strict=True)):
        half = want.dtype == np.float16
        tolerance = np.finfo(np.float16).eps if half else harness.FLOAT_TOLERANCE
        try:
            assert_close(got, want, lsb=lsb if tensor.quant else 0, tolerance=tolerance)
        except AssertionError as error:
            wrong.append(
                f"output {index}: {str(error).strip().splitlines()[0]}: {graph.describe(tensor)}"
            )
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def as_sequences(graph):
    """The same float LSTMs, each over a sequence of one step."""
    other = Graph(graph.inputs, outputs=graph.outputs)
    for _, (x, *rest), outputs, _, _, options in graph.operators:
        step = other.op("EXPAND_DIMS", [x, ints(0)], like(x))
        y = other.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM", [step, *rest], like(x), timeMajor=True, **options
        )
        other.op("SQUEEZE", [y], outputs, squeezeDims=[0])
    return other


def oracle(name, graph, model, runs):
    # LiteRT's single-step float LSTM writes past its scratch buffer, into this process's heap.
    if name == "LSTM-f32":
        model = serialize(as_sequences(graph))
    return run_litert(model, runs, resolver=ORACLES.get(name, OpResolverType.BUILTIN_REF))


def integers(outputs):
    return [y for y in outputs if y.dtype.kind != "f"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_ref(name, seed):
    graph, model = build([name] * INSTANCES, seed)
    actual = run(model, graph.feeds, REF).outputs
    if not graph.expected:
        check(graph, actual, oracle(name, graph, model, [graph.feeds])[0])
        return
    expected = [
        encode(real, y.dtype, y.quant) if y.quant else real.astype(y.dtype)
        for y, real in graph.expected.items()
    ]
    check(graph, actual, expected, lsb=1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_cpu(name, seed):
    graph, model = build([name] * INSTANCES, seed)
    expected = run(model, graph.feeds, REF).outputs
    first = run(model, graph.feeds, CPU, "--threads", 1).outputs
    check(graph, first, expected, lsb=1)
    for threads, target in enumerate(harness.NATIVE_TARGETS, 2):
        actual = run(model, graph.feeds, target, "--threads", threads).outputs
        check(graph, actual, expected, lsb=1)
        assert_same_bytes(integers(actual), integers(first))
    if any(y.quant for y in graph.outputs):
        exact = run(model, graph.feeds, CPU, "--exact", "--backends", "cpu,ref").outputs
        check(graph, exact, expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("group", range(EMULATED_GROUPS))
@pytest.mark.parametrize("target", harness.EMULATED_TARGETS, ids=str)
def test_emulated_cpu(target, group, seed):
    graph, model = build(list(CASES)[group::EMULATED_GROUPS], seed)
    actual = run(model, graph.feeds, target, "--threads", 1 + group % 3).outputs
    check(graph, actual, run(model, graph.feeds, REF).outputs, lsb=1)
    assert_same_bytes(integers(actual), integers(run(model, graph.feeds, CPU).outputs))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", STATEFUL)
def test_state_carries_over_until_it_is_reset(name, seed):
    graph, model = build([name] * INSTANCES, seed)
    runs = [[graph.rng.permuted(x, axis=-1) for x in graph.feeds] for _ in range(3)]
    expected = oracle(name, graph, model, runs)
    *actual, again = run_library(model, [*runs, None, runs[0]], expected[0], "ref")
    for got, want in zip(actual, expected, strict=True):
        check(graph, got, want)
    assert_all_close(again, expected[0])


def test_every_lowered_operator_has_a_case_and_is_in_the_manual():
    table = (harness.ROOT / "libnnaccel/import/tflite/operator.c").read_text()
    lowered = set(re.findall(r'"(\w+)",\s+tflite_', table))
    assert lowered - {name.split("-")[0] for name in CASES} == {"DENSIFY"}
    assert lowered <= set(re.findall(r"`(\w+)`", (harness.ROOT / "docs/tflite.md").read_text()))
