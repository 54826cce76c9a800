# SPDX-License-Identifier: MIT
"""A .tflite that is wrong gets one sentence that says why, and never a crash.

NNACCEL_TEST_SEEDS=N tries N times as many mutations.
"""

import os

import numpy as np
import pytest

import harness
import tflite_cases_layout  # noqa: F401
import tflite_cases_math  # noqa: F401
import tflite_cases_nn  # noqa: F401
from harness import assert_all_close, assert_refused, bench, run
from tflite_graphs import GRAPHS, branches, composite, counted_loop, noise, real, streaming
from tflite_random import CASES, RandomGraph
from tflite_writer import (
    Graph,
    Quant,
    Tensor,
    constant,
    ints,
    serialize,
    sparse,
    to_bytes,
    to_schema,
    with_buffers_outside,
)

SEEDS = range(int(os.environ.get("NNACCEL_TEST_SEEDS", "1")))
OPERATORS = sorted({name.split("-")[0] for name in CASES})
EXTREMES = [0, 1, -1, 2, -2, 7, 9, 33, 1 << 30, (1 << 31) - 1, -(1 << 31)]


@pytest.fixture
def attempt(tmp_path):
    """Run the bench on these bytes. The budget refuses what a mutation has made huge."""

    def start(model):
        path = tmp_path / "model.tflite"
        path.write_bytes(model)
        return bench("--runs", 1, "--threads", 1, "--memory-budget", 1 << 22, path)

    return start


def assert_survives(process):
    if process.returncode:
        assert_refused(process)
    assert "runtime error" not in process.stderr


def small_convolution(rng):
    graph = Graph()
    inputs = [graph.input(noise(rng, 1, 4, 4, 2)), constant(noise(rng, 3, 1, 1, 2))]
    inputs.append(constant(noise(rng, 3)))
    graph.outputs = graph.op("CONV_2D", inputs, [real(1, 4, 4, 3)], strideW=1, strideH=1)
    return graph


@pytest.mark.parametrize("write", [to_bytes, with_buffers_outside])
def test_every_truncation(write, rng, attempt):
    """A cut that takes only padding may load, and then gives the whole file's answer."""
    graph = small_convolution(rng)
    model = write(to_schema(graph))
    expected, loaded = run(model, graph.feeds).outputs, 0
    for length in range(8, len(model), 3):
        process = attempt(model[:length])
        if process.returncode:
            assert_refused(process, "truncated or damaged")
        else:
            loaded += 1
            assert_all_close(run(model[:length], graph.feeds).outputs, expected)
    assert loaded <= 2


@pytest.mark.parametrize("model", harness.real_models("*.tflite"))
def test_truncated_real_model(model, attempt):
    content = model.read_bytes()
    for length in (100, len(content) // 10, len(content) // 2, len(content) * 9 // 10):
        assert_refused(attempt(content[:length]), "truncated or damaged")


def some_model(name, rng):
    if name in GRAPHS:
        return GRAPHS[name](rng)
    graph = RandomGraph(rng)
    graph.add(graph.pick(*(one for one in CASES if one.split("-")[0] == name)))
    return (graph,)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", [*OPERATORS, *GRAPHS])
def test_mutations(name, seed, rng, attempt):
    """Words of the file's structure change, and of its small constants: sizes, axes, indices."""
    packed = to_schema(*some_model(name, rng))
    model = to_bytes(packed)
    words = np.frombuffer(model, np.int32)
    mutable = np.ones(words.size, bool)
    mutable[1] = False
    for buffer in packed.buffers[1:]:
        if buffer.data.size > 64:
            start = model.index(buffer.data.tobytes()) // 4
            mutable[start : start + buffer.data.size // 4] = False
    for _ in range(12):
        changed = words.copy()
        for place in rng.choice(mutable.nonzero()[0], rng.integers(1, 3)):
            flipped = changed[place] ^ np.int32(1 << rng.choice([0, 1, 2, 3, 16, 18, 24, 26]))
            changed[place] = rng.choice(EXTREMES) if rng.integers(2) else flipped
        assert_survives(attempt(changed.tobytes()))


def test_all_unsupported_operators_are_named_at_once(rng, attempt):
    graph = Graph()
    x = graph.op(
        "MyCustomOp", [graph.input(noise(rng, 4))], Tensor("FLOAT32", [4], name="one"), custom=b""
    )
    x = graph.op("RELU", [x], Tensor(np.float32, [4], name="fine"))
    where = graph.op("WHERE", [x], Tensor(np.int64, [4, 1], name="two"))
    shape = graph.input(np.int32([2, 2]))
    square = graph.op("RESHAPE", [x, shape], Tensor(np.float32, [2, 2], name="three"))
    graph.outputs = [where, graph.op("CAST", [square], Tensor("FLOAT64", [2, 2], name="four"))]
    process = attempt(serialize(graph))
    assert_refused(
        process,
        'MyCustomOp in layer "one"',
        'WHERE in layer "two"',
        'RESHAPE in layer "three" (its shape is not a constant)',
        'CAST in layer "four"',
        "float64",
    )
    assert "fine" not in process.stderr


def first_tensor(model):
    return model.subgraphs[0].tensors[0]


def first_operator(model):
    return model.subgraphs[0].operators[0]


@pytest.mark.parametrize(
    ("part", "field", "value", "words"),
    [
        (lambda m: m, "version", 4, "schema version is 4"),
        (lambda m: m, "subgraphs", [], "no subgraph 0"),
        (lambda m: m.operatorCodes[0], "builtinCode", 4000, "builtin 4000"),
        (lambda m: m.buffers[1], "data", np.zeros(5, np.uint8), "fewer bytes than its shape"),
        (lambda m: m.buffers[1], "data", None, "read before anything writes it"),
        (lambda m: m.subgraphs[0].tensors[1], "buffer", 99, "damaged"),
        (lambda m: m.subgraphs[0].tensors[1], "externalBuffer", 1, "in another file"),
        (first_tensor, "type", 5, "string type"),
        (first_tensor, "shape", [1] * 9, "too many dimensions"),
        (first_tensor, "shape", [1, 4, 8], "not of rank 4"),
        (first_tensor, "shape", [1, 4, 4, 1], "filter has 2 channels and its input 1"),
        (first_tensor, "shape", [1, 1 << 20, 1 << 20, 2], "limit"),
        (first_operator, "inputs", [0, 77, 2], "no tensor 77"),
        (first_operator, "inputs", [0], "absent"),
        (first_operator, "outputs", [], "no output"),
        (first_operator, "opcodeIndex", 5, "damaged"),
        (lambda m: first_operator(m).builtinOptions, "strideW", 0, "stride"),
        (lambda m: first_operator(m).builtinOptions, "fusedActivationFunction", 5, "activation"),
    ],
)
def test_one_wrong_field(part, field, value, words, rng, attempt):
    model = to_schema(small_convolution(rng))
    setattr(part(model), field, value)
    assert_refused(attempt(to_bytes(model)), words)


@pytest.mark.parametrize("scale", [-1, np.inf, np.nan])
def test_a_scale_that_is_no_scale(scale, attempt):
    graph = Graph()
    x = graph.input(np.int8([1]), Quant(scale), "x")
    graph.outputs = graph.op("DEQUANTIZE", [x], [real(1)])
    assert_refused(attempt(serialize(graph)), '"x"', "scale")


def test_a_sparse_index_outside_the_tensor(rng, attempt):
    graph, stored = Graph(), sparse(noise(rng, 2, 4), 1)
    stored.sparsity.dimMetadata[1].arrayIndices.values[-1] = 4
    graph.outputs = graph.op("DENSIFY", [stored], [real(2, 4)])
    assert_refused(attempt(serialize(graph)), "sparse layout")


def test_a_loop_without_end(rng, attempt):
    assert_refused(attempt(serialize(*counted_loop(rng, 1 << 30))), "unroll past the limit")


def test_a_loop_whose_length_is_an_input(rng, attempt):
    main, *others = counted_loop(rng)
    main.operators[0][1][0] = main.input(np.int32(0))
    assert_refused(attempt(serialize(main, *others)), "WHILE", "number of turns")


def test_a_refusal_in_a_loop_is_listed_once(rng, attempt):
    main, condition, body = counted_loop(rng)
    body.op("WHERE", [ints([1])], Tensor(np.int64))
    process = attempt(serialize(main, condition, body))
    assert_refused(process, "unsupported operator: WHERE")


def test_a_subgraph_that_calls_itself(rng, attempt):
    main, _ = composite(rng)
    assert_refused(attempt(serialize(main, main)), "recurse")


def test_a_variable_that_a_branch_changes(rng, attempt):
    main, then, otherwise = branches(rng)
    then.operators += streaming(rng)[1].operators
    assert_refused(attempt(serialize(main, then, otherwise)), "inside a branch")
