# SPDX-License-Identifier: MIT
"""What a .tflite holds beyond single operators: subgraphs, variables, and ways to store weights."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from harness import REF, assert_all_close, run
from tflite_graphs import GRAPHS, noise, real, shape_arithmetic
from tflite_random import RandomGraph
from tflite_runners import run_library, run_litert
from tflite_writer import (
    Graph,
    Quant,
    Tensor,
    constant,
    serialize,
    to_schema,
    with_buffers_outside,
)


def dense_layer(rng, weights, x_quant=None, bias=None, y_quant=None):
    graph = RandomGraph(rng)
    x = graph.tensor("qi8" if x_quant else "f32", [3, weights.shape[1]], quant=x_quant)
    graph.outputs = graph.op("FULLY_CONNECTED", [x, weights, bias], [Tensor(x.dtype, (), y_quant)])
    return graph


def check_against_litert(graph, model=None):
    expected = run_litert(serialize(graph), [graph.feeds])[0]
    assert_all_close(run(model or serialize(graph), graph.feeds).outputs, expected)


@pytest.mark.parametrize("backend", ["ref", "cpu"])
@pytest.mark.parametrize("name", GRAPHS)
def test_several_runs_and_a_reset(name, backend, rng):
    graphs = GRAPHS[name](rng)
    model, feeds = serialize(*graphs), graphs[0].feeds
    runs = [[x * scale for x in feeds] for scale in (1, -2, 3, -4)]
    expected = run_litert(model, runs)
    actual = run_library(model, [*runs, None, runs[0]], expected[0], backend)
    for got, want in zip(actual, [*expected, expected[0]], strict=True):
        assert_all_close(got, want)


def test_shapes_follow_the_input(rng):
    x = noise(rng, 4, 5, 2)
    outputs = run(serialize(*shape_arithmetic(rng)), [x], REF, "--shape", "x=4x5x2").outputs
    assert_all_close(outputs, [x.reshape(4, 10)])


def test_buffers_after_the_flatbuffer(rng):
    graph = dense_layer(rng, constant(noise(rng, 5, 7)), bias=constant(noise(rng, 5)))
    model = with_buffers_outside(to_schema(graph))
    assert_all_close(run_litert(model, [graph.feeds])[0], run(model, graph.feeds).outputs)
    check_against_litert(graph, model)


def test_an_input_or_a_constant_as_an_output(rng):
    graph = Graph()
    x, fixed = graph.input(noise(rng, 4)), constant(noise(rng, 2))
    y = graph.op("NEG", [x], real(4))
    graph.outputs = [x, fixed, y, y]
    check_against_litert(graph)


def test_a_bias_is_added_as_it_is_stored(rng):
    """LiteRT lets the bias state another scale, as long as that is small beside the output's."""
    weights = constant(rng.integers(-127, 128, (6, 9)), np.int8, Quant(0.01))
    bias = constant(rng.integers(-9000, 9000, 6), np.int32, Quant(3 * 0.01 * 0.03))
    check_against_litert(dense_layer(rng, weights, Quant(0.03, 4), bias, Quant(0.1, -3)))


def test_a_channel_with_a_scale_of_zero(rng):
    weights = constant(rng.integers(-127, 128, (3, 9)), np.int8, Quant([0.01, 0, 0.02]))
    check_against_litert(dense_layer(rng, weights, Quant(0.03), y_quant=Quant(0.1, 5)))


def test_old_unsigned_dynamic_range_weights(rng):
    stored = rng.integers(-127, 128, (6, 16), np.int8).view(np.uint8)
    check_against_litert(dense_layer(rng, constant(stored, quant=Quant(0.01))))


def test_two_bit_weights(rng):
    weights = Tensor("INT2", (6, 16), Quant(0.5), rng.integers(-2, 2, (6, 16), np.int8))
    check_against_litert(dense_layer(rng, weights, Quant(0.03, 4), y_quant=Quant(0.1, -3)))


def test_sparse_blocks_in_column_order(rng):
    """Blocks of 2x3, listed by column: every level in another place than the usual."""
    dense = noise(rng, 4, 9)
    blocks = dense.reshape(2, 2, 3, 3).transpose(2, 0, 1, 3)
    kept = np.array([[1, 0], [0, 0], [1, 1]], bool)
    blocks[~kept] = 0
    lists = [schema.Int32VectorT(values) for values in ([0, 1, 1, 3], [0, 0, 1])]
    levels = [schema.DimensionMetadataT(denseSize=size) for size in (3, 2, 2, 3)]
    levels[1] = schema.DimensionMetadataT(1, 0, 1, lists[0], 1, lists[1])
    layout = schema.SparsityParametersT([1, 0, 2, 3], [0, 1], levels)
    graph = Graph()
    stored = Tensor(np.float32, dense.shape, data=blocks[kept], sparsity=layout)
    weights = graph.op("DENSIFY", [stored], real(4, 9))
    graph.outputs = graph.op("MUL", [graph.input(np.float32([1])), weights], [real(4, 9)])
    assert_all_close(run(serialize(graph), graph.feeds).outputs, [dense])
