# SPDX-License-Identifier: MIT
"""Models with subgraphs and variables. Each function returns its graphs, the main one first."""

import numpy as np

from tflite_writer import Graph, Tensor, constant, ints

STEPS, DEPTH, CELLS = 5, 4, 3


def real(*shape):
    return Tensor(np.float32, shape)


def noise(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def takes(*tensors):
    """A subgraph whose inputs are like these."""
    return Graph(inputs=[Tensor(t.dtype, t.shape, t.quant) for t in tensors])


def counted_loop(rng, turns=STEPS):
    """A recurrent cell as Keras exports it: a counter picks each step and places each result."""
    main = Graph()
    carried = [ints(0), main.input(noise(rng, STEPS, DEPTH)), main.input(noise(rng, 1, CELLS))]
    carried.append(constant(np.zeros((STEPS, CELLS), np.float32)))

    condition = takes(*carried)
    condition.outputs = condition.op("LESS", [condition.inputs[0], ints(turns)], [Tensor(bool)])

    body = takes(*carried)
    step, sequence, h, results = body.inputs
    x = body.op("GATHER", [sequence, step], real(DEPTH), axis=0)
    x = body.op("FULLY_CONNECTED", [x, constant(noise(rng, CELLS, DEPTH)), None], real(1, CELLS))
    x = body.op("ADD", [x, h], real(1, CELLS), fusedActivationFunction=0)
    h = body.op("TANH", [x], real(1, CELLS))
    place = body.op("PACK", [step, ints(0)], Tensor(np.int32, [2]), valuesCount=2)
    results = body.op("DYNAMIC_UPDATE_SLICE", [results, h, place], real(STEPS, CELLS))
    step = body.op("ADD", [step, ints(1)], Tensor(np.int32), fusedActivationFunction=0)
    body.outputs = [step, sequence, h, results]

    ends = main.op(
        "WHILE", carried, takes(*carried).inputs, condSubgraphIndex=1, bodySubgraphIndex=2
    )
    main.outputs = ends[2:]
    return main, condition, body


def one_operator(name, like):
    graph = takes(like)
    graph.outputs = graph.op(name, graph.inputs, [real(*like.shape)])
    return graph


def branches(rng, fixed=None):
    """The input's first element picks the branch, unless `fixed` does."""
    main = Graph()
    x = main.input(noise(rng, 6))
    first = main.op("GATHER", [x, ints([0])], real(1), axis=0)
    condition = main.op("GREATER", [first, constant(0, np.float32)], Tensor(bool, [1]))
    inputs = [condition if fixed is None else constant([fixed]), x]
    main.outputs = main.op("IF", inputs, [real(6)], thenSubgraphIndex=1, elseSubgraphIndex=2)
    return main, one_operator("EXP", x), one_operator("NEG", x)


def composite(rng):
    main = Graph()
    x = main.input(noise(rng, 2, 3))
    options = {"name": "example.sine", "decompositionSubgraphIndex": 1, "compositeAttributes": [0]}
    main.outputs = main.op("STABLEHLO_COMPOSITE", [x], [real(2, 3)], **options)
    return main, one_operator("SIN", x)


def streaming(rng, spread=1):
    """A window that each run shifts by one frame, as in a streaming keyword spotter."""

    def handle(graph):
        return graph.op("VAR_HANDLE", [], Tensor("RESOURCE"), container="", sharedName="window")

    start, main = Graph(), Graph()
    start.op("ASSIGN_VARIABLE", [handle(start), constant(spread * noise(rng, 3, DEPTH) + 0)], [])
    main.op("CALL_ONCE", [], [], initSubgraphIndex=1)
    window = handle(main)
    frames = [main.op("READ_VARIABLE", [window], real(3, DEPTH)), main.input(noise(rng, 1, DEPTH))]
    joined = main.op("CONCATENATION", frames, real(4, DEPTH), axis=0)
    kept = main.op("SLICE", [joined, ints([1, 0]), ints([3, -1])], real(3, DEPTH))
    main.op("ASSIGN_VARIABLE", [window, kept], [])
    main.outputs = [joined, main.op("READ_VARIABLE", [window], real(3, DEPTH))]
    return main, start


def shape_arithmetic(rng):
    """Flattening with a batch size that is read from the input, as converters write it."""
    main = Graph()
    x = main.input(noise(rng, 1, 3, 2), name="x")
    shape = main.op("SHAPE", [x], Tensor(np.int32, [3]), outType=2)
    bounds = [ints([0]), ints([1]), ints([1])]
    batch = main.op("STRIDED_SLICE", [shape, *bounds], Tensor(np.int32), shrinkAxisMask=1)
    flat = main.op("PACK", [batch, ints(-1)], Tensor(np.int32, [2]), valuesCount=2)
    main.outputs = main.op("RESHAPE", [x, flat], [real(1, 6)])
    return (main,)


GRAPHS = {
    "counted_loop": counted_loop,
    "loop_of_no_turns": lambda rng: counted_loop(rng, 0),
    "branches": branches,
    "branch_taken": lambda rng: branches(rng, True),
    "branch_not_taken": lambda rng: branches(rng, False),
    "composite": composite,
    "streaming": streaming,
    "streaming_from_zeros": lambda rng: streaming(rng, 0),
    "shape_arithmetic": shape_arithmetic,
}
