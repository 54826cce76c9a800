# SPDX-License-Identifier: MIT
"""Cases for the operators that move elements or make shapes."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tflite_cases_nn import int8_weights
from tflite_random import QUANTIZED, case, dtype_of, like
from tflite_writer import constant, ints

NUMBERS = f"f32 i32 i64 {QUANTIZED}"
ALL = f"{NUMBERS} bool"


def wide_or_not(g, *lists):
    dtype = g.pick(np.int32, np.int64)
    return [constant(numbers, dtype) for numbers in lists]


@case("RESHAPE", f"{ALL} f16")
def reshape(g, name, kind):
    x = g.tensor(kind, g.shape(1, 6))
    shape = [int(size) for size in g.rng.permutation(x.shape)][: g.int(1, 6)]
    shape[g.int(0, len(shape) - 1)] = -1
    if g.flag():
        return g.op(name, [x], like(x), newShape=shape)
    # The stored numbers move as they are, whatever the result's scale.
    return g.op(name, [x, ints(shape)], g.pick(like(x), g.result(kind)))


@case("SQUEEZE", ALL)
def squeeze(g, name, kind):
    shape = [g.pick(1, size) for size in g.shape()]
    axes = [i - g.pick(0, len(shape)) for i, size in enumerate(shape) if size == 1 and g.flag()]
    x = g.tensor(kind, shape)
    return g.op(name, [x], like(x), squeezeDims=axes)


@case("EXPAND_DIMS", ALL)
def expand_dims(g, name, kind):
    x = g.tensor(kind, g.shape(0))
    return g.op(name, [x, ints(g.axis(len(x.shape) + 1))], like(x))


@case("TRANSPOSE", ALL)
def transpose(g, name, kind):
    x = g.tensor(kind, g.shape(1, 6))
    return g.op(name, [x, ints(g.rng.permutation(len(x.shape)))], like(x))


@case("CONCATENATION", f"{ALL} f16")
def concatenation(g, name, kind):
    shape, y, inputs = g.shape(), g.result(kind), []
    axis = g.axis(len(shape))
    for i in range(g.int(1, 4)):
        shape[axis] = g.int(0 if i else 1, 9)
        quant = None if kind == "qu8" and g.flag() else y.quant
        inputs.append(g.tensor(kind, list(shape), quant=quant, fixed=i and g.int(0, 3) == 0))
    return g.op(name, inputs, y, axis=axis)


@case("PACK", NUMBERS)
def pack(g, name, kind):
    shape, y = g.shape(0, 4), g.result(kind)
    inputs = [g.tensor(kind, shape, quant=y.quant) for _ in range(g.int(1, 4))]
    return g.op(name, inputs, y, valuesCount=len(inputs), axis=g.axis(len(shape) + 1))


@case("UNPACK", f"f32 i32 bool {QUANTIZED}")
def unpack(g, name, kind):
    shape = g.shape()
    axis = g.axis(len(shape))
    shape[axis] = g.int(1, 4)
    x = g.tensor(kind, shape)
    return g.op(name, [x], [like(x) for _ in range(shape[axis])], num=shape[axis], axis=axis)


@case("SPLIT", f"f32 i32 {QUANTIZED}")
@case("SPLIT_V", NUMBERS)
def split(g, name, kind):
    shape, count = g.shape(), g.int(1, 4)
    axis = g.axis(len(shape))
    sizes = [g.int(1, 9)] * count if name == "SPLIT" else [g.int(1, 9) for _ in range(count)]
    shape[axis] = sum(sizes)
    if g.flag():
        sizes[g.int(0, count - 1)] = -1
    x = g.tensor(kind, shape)
    inputs = [ints(axis), x] if name == "SPLIT" else [x, ints(sizes), ints(axis)]
    return g.op(name, inputs, [like(x) for _ in sizes], numSplits=count)


@case("SLICE", ALL)
def plain_slice(g, name, kind):
    x, moving = g.tensor(kind, g.shape()), g.int(0, 3) == 0
    begin = [g.pick(0, g.int(0, size - 1)) for size in x.shape]
    sizes = [g.int(1, size - start) for size, start in zip(x.shape, begin, strict=True)]
    begin, sizes = wide_or_not(g, begin, sizes if moving else [g.pick(n, -1) for n in sizes])
    return g.op(name, [x, g.input(begin.data) if moving else begin, sizes], like(x))


@case("STRIDED_SLICE", ALL)
def strided_slice(g, name, kind):
    x = g.tensor(kind, g.shape(1, 4))
    if g.int(0, 5) == 0:
        begin = [g.int(0, size - 1) for size in x.shape]
        lengths = [g.int(1, size - start) for size, start in zip(x.shape, begin, strict=True)]
        bounds = map(ints, (begin, lengths, [1] * len(begin)))
        return g.op(name, [x, *bounds], like(x), offset=True)
    masks = dict.fromkeys(("begin", "end", "ellipsis", "newAxis", "shrinkAxis"), 0)
    entries, sizes = [], list(x.shape)
    while sizes:
        bit, form = 1 << len(entries), g.int(0, 9)
        if form == 0 and not masks["ellipsis"]:
            masks["ellipsis"] = bit
            del sizes[: g.int(1, len(sizes))]
            entries.append((0, 0, 1))
        elif form == 1 and not masks["newAxis"]:
            masks["newAxis"] = bit
            entries.append((0, 0, 1))
        elif form == 2:
            masks["shrinkAxis"] |= bit
            index = g.axis(sizes.pop(0))
            entries.append((index, index + 1, 1))
        else:
            size, step = sizes.pop(0), g.pick(1, 1, 2, 3, -1, -2)
            first, last = sorted((g.int(0, size - 1), g.int(0, size - 1)), reverse=step < 0)
            end = last + 1 + g.pick(0, 0, 100) if step > 0 else last - 1 - size
            entries.append((first - g.pick(0, size), end, step))
            masks["begin"] |= g.pick(0, 0, bit)
            masks["end"] |= g.pick(0, 0, bit)
    options = {f"{key}Mask": mask for key, mask in masks.items()}
    return g.op(name, [x, *map(ints, zip(*entries, strict=True))], like(x), **options)


@case("PAD PADV2 MIRROR_PAD", NUMBERS)
def pad(g, name, kind):
    x, options = g.tensor(kind, g.shape()), {}
    limits = [3] * len(x.shape)
    if name == "MIRROR_PAD":
        options["mode"] = g.int(0, 1)
        limits = [min(size - 1 + options["mode"], 3) for size in x.shape]
    inputs = [x, *wide_or_not(g, [[g.pick(0, g.int(0, n)) for _ in range(2)] for n in limits])]
    if name == "PADV2":
        inputs.append(g.tensor(kind, g.pick([], [1]), quant=x.quant, fixed=g.flag()))
    return g.op(name, inputs, like(x), **options)


@case("TILE", "f32 i32 i64 qi8 qu8 bool")
def tile(g, name, kind):
    x = g.tensor(kind, [min(size, 5) for size in g.shape(1, 6)])
    return g.op(name, [x, *wide_or_not(g, [g.pick(1, 2, 2, 3) for _ in x.shape])], like(x))


@case("REVERSE_V2", ALL)
def reverse(g, name, kind):
    x = g.tensor(kind, g.shape())
    first = g.int(0, len(x.shape) - 1)
    return g.op(name, [x, ints(range(first, g.int(first, len(x.shape) - 1) + 1))], like(x))


@case("REVERSE_SEQUENCE", "f32 i32 i64 u8 i16")
def reverse_sequence(g, name, kind):
    x = g.tensor(kind, g.shape(2))
    along, batch = (int(axis) for axis in g.rng.permutation(len(x.shape))[:2])
    lengths = g.indices(x.shape[along] + 1, x.shape[batch], g.pick(np.int32, np.int64))
    return g.op(name, [x, lengths], like(x), seqDim=along, batchDim=batch)


@case("BROADCAST_TO", ALL)
def broadcast_to(g, name, kind):
    shape = g.shape(1, 6)
    x = g.tensor(kind, g.broadcastable(shape))
    return g.op(name, [x, *wide_or_not(g, shape)], like(x))


@case("SPACE_TO_DEPTH DEPTH_TO_SPACE", "f32 i32 i64 qi8 qu8")
def space_and_depth(g, name, kind):
    block, shape = g.int(1, 3), g.shape(4, 4)
    factors = [1, block, block, 1] if name == "SPACE_TO_DEPTH" else [1, 1, 1, block * block]
    x = g.tensor(kind, np.multiply(shape, factors))
    return g.op(name, [x], like(x), blockSize=block)


@case("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", NUMBERS)
def space_and_batch(g, name, kind):
    block = [g.int(1, 3) for _ in range(g.int(1, 2))]
    blocks = [g.int(3, 5) for _ in block]
    edges = [[g.int(0, size), g.int(0, size)] for size in block]
    shape = [g.int(1, 2) * np.prod(block), *blocks, g.channels()]
    if name == "SPACE_TO_BATCH_ND":
        shape = [g.int(1, 2), *(np.multiply(block, blocks) - np.sum(edges, 1)), g.channels()]
    x = g.tensor(kind, shape)
    return g.op(name, [x, ints(block), ints(edges)], like(x))


@case("GATHER", f"{ALL} f16")
def gather(g, name, kind):
    x = g.tensor(kind, g.shape(1, 4), fixed=g.int(0, 3) == 0)
    axis = g.int(0, len(x.shape) - 1)
    batch = g.pick(0, g.int(0, axis))
    shape = [*x.shape[:batch], *(g.int(1, 4) for _ in range(g.int(0, 2)))]
    indices = g.indices(x.shape[axis], shape, g.pick(np.int32, np.int64, np.int16))
    axis -= g.pick(0, len(x.shape))
    return g.op(name, [x, indices], like(x), axis=axis, batchDims=batch)


@case("GATHER_ND", ALL)
def gather_nd(g, name, kind):
    x = g.tensor(kind, g.shape())
    depth = g.int(1, len(x.shape))
    shape = [g.int(1, 4) for _ in range(g.int(0, 2))] + [depth]
    return g.op(name, [x, g.indices(x.shape[:depth], shape, g.pick(np.int32, np.int64))], like(x))


@case("EMBEDDING_LOOKUP", "f32 qi8 dynamic")
def embedding(g, name, kind):
    shape = [g.int(2, 30), g.channels()]
    indices = g.input(g.rng.integers(0, shape[0], g.int(1, 9), np.int32))
    if kind == "dynamic":
        return g.op(name, [indices, int8_weights(g, shape, g.pick(0, None))], g.result("f32"))
    table = g.tensor(kind, shape, fixed=True)
    return g.op(name, [indices, table], like(table))


@case("SCATTER_ND", "f32 i32 i64 i8 u8 bool")
def scatter_nd(g, name, kind):
    shape = g.shape(1, 4)
    depth, outer = g.int(1, len(shape)), [g.int(1, 3) for _ in range(g.int(1, 2))]
    updates = g.tensor(kind, outer + shape[depth:], -1, 1)
    inputs = [g.indices(shape[:depth], [*outer, depth]), updates, ints(shape)]
    return g.op(name, inputs, like(updates))


@case("SPARSE_TO_DENSE", "f32 i32 i64 i8 u8")
def sparse_to_dense(g, name, kind):
    shape = g.shape(1, 4)
    places = np.unique(g.rng.integers(0, np.prod(shape), 5))
    indices = np.stack(np.unravel_index(places, shape), 1).astype(np.int32)
    values = g.tensor(kind, g.pick([], [len(places)]))
    inputs = [g.input(indices[:, 0] if len(shape) == 1 else indices), ints(shape), values]
    return g.op(name, [*inputs, g.tensor(kind, [])], like(values), validateIndices=False)


@case("SEGMENT_SUM UNSORTED_SEGMENT_SUM", "f32 i32")
def segment_sum(g, name, kind):
    x, count = g.tensor(kind, g.shape(1, 4)), g.int(1, 5)
    if name == "SEGMENT_SUM":
        steps = g.rng.integers(0, 2, x.shape[0])
        return g.op(name, [x, ints(steps.cumsum() - steps[0])], like(x))
    ids = g.input(g.rng.integers(-1, count, x.shape[: g.int(1, len(x.shape))], np.int32))
    return g.op(name, [x, ids, ints(count)], like(x))


@case("DYNAMIC_UPDATE_SLICE", "f32 i32 i64 qi8 bool")
def update_slice(g, name, kind):
    x = g.tensor(kind, g.shape(1, 4))
    update = g.tensor(kind, [g.pick(size, g.int(1, size)) for size in x.shape], quant=x.quant)
    start = g.indices(np.add(x.shape, 2), len(x.shape), g.pick(np.int32, np.int64))
    return g.op(name, [x, update, start], like(x))


@case("MATRIX_DIAG MATRIX_SET_DIAG", "f32 i32 i8")
def diagonal(g, name, kind):
    shape = g.shape(2, 4)
    values = g.tensor(kind, [*shape[:-2], min(shape[-2:])])
    inputs = [values] if name == "MATRIX_DIAG" else [g.tensor(kind, shape), values]
    return g.op(name, inputs, like(values))


@case("ONE_HOT", "f32 i32 i64 bool")
def one_hot(g, name, kind):
    depth, shape = g.int(1, 9), g.shape(0, 3)
    indices = g.indices(depth + 1, shape, g.pick(np.int32, np.int64))
    inputs = [indices, ints(depth), g.tensor(kind, []), g.tensor(kind, [], fixed=True)]
    return g.op(name, inputs, g.result(kind), axis=g.int(-1, len(shape)))


@case("FILL", "f32 f16 i32 i64 qi8 qi16 bool")
def fill(g, name, kind):
    value = g.tensor(kind, [], fixed=g.flag())
    return g.op(name, [*wide_or_not(g, g.shape()), value], like(value))


@case("ZEROS_LIKE", "f32 i32 i64")
def zeros_like(g, name, kind):
    return g.op(name, [g.tensor(kind, g.shape(0))], g.result(kind))


@case("RANGE", "f32 i32 i64")
def steps(g, name, kind):
    start, step = g.rng.uniform(-20, 20), g.pick(1, -1) * g.rng.uniform(1, 4)
    numbers = (start, start + step * g.rng.uniform(1, 40), step)
    return g.op(name, [constant(n, dtype_of(kind)) for n in numbers], g.result(kind))


@case("SHAPE", "i32 i64")
@case("RANK", "i32")
def shape_of(g, name, kind):
    y = g.result(kind)
    options = {"outType": getattr(TensorType, y.type_name)} if name == "SHAPE" else {}
    return g.op(name, [g.tensor(g.pick("f32", "qi8"), g.shape())], y, **options)


@case("BROADCAST_ARGS", "i32 i64")
def broadcast_args(g, name, kind):
    shape = g.shape()
    inputs = [constant(g.broadcastable(shape) or [1], dtype_of(kind)) for _ in range(2)]
    return g.op(name, inputs, g.result(kind))
