# SPDX-License-Identifier: MIT
"""Models that Vela compiled, run on the model of the Ethos-U65, against LiteRT's reference."""

import dataclasses
import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from ethosu_model import run_stream, validate, vela
from ethosu_programs import code, random_values
from harness import assert_all_close, data_file
from tflite_cases_nn import SAME, VALID, operands
from tflite_random import RandomGraph, like
from tflite_runners import interpreter, run_litert
from tflite_writer import Quant, Tensor, ints, serialize, to_bytes

# Vela has two compilers: the Python one, and the C++ one that is the default from version 5.
compilers = pytest.mark.parametrize("options", [(), ("--debug-force-regor",)], ids=["py", "regor"])
IMAGE = [1, 9, 11, 19]


def compile_and_validate(model, options):
    """The module's validator must take Vela's stream, with regions of the sizes that Vela gives."""
    compiled = vela(model, *options)
    for region, (extent, written) in enumerate(validate(compiled.stream)):
        assert extent <= len(compiled.regions.get(region, b""))
        assert region or not written
    return compiled


def fixed_operands(g, *args):
    """operands() makes some weights inputs, and the NPU takes only constant ones."""
    x, w, bias, y = operands(g, *args)
    if w.data is None:
        w.data = g.feeds.pop(g.inputs.index(w))
        g.inputs.remove(w)
    return x, w, bias, y


def convolutions(g, kind):
    for size, stride, dilation, padding in ((1, 1, 1, SAME), (3, 2, 1, SAME), (3, 1, 2, VALID)):
        options = {"padding": padding, "strideH": stride, "strideW": stride}
        options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
        *inputs, y = fixed_operands(g, kind, IMAGE, [21, size, size, 19], 0, 19 * size * size)
        yield g.op("CONV_2D", inputs, y, fusedActivationFunction=stride - 1, **options)
        *inputs, y = fixed_operands(g, kind, IMAGE, [1, size, size, 19], 3, size * size)
        yield g.op("DEPTHWISE_CONV_2D", inputs, y, depthMultiplier=1, **options)
    x, w, bias, y = fixed_operands(g, kind, IMAGE, [5, 3, 3, 19], 0, 57)
    yield g.op("TRANSPOSE_CONV", [ints([1, 18, 22, 5]), w, x, bias], y, strideH=2, strideW=2)


def windows(g, kind):
    x = g.tensor(kind, IMAGE)
    options = {"filterHeight": 3, "filterWidth": 2, "strideH": 2, "strideW": 1}
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        for padding in (SAME, VALID):
            yield g.op(name, [x], like(x), padding=padding, **options)
    yield g.op("RESIZE_NEAREST_NEIGHBOR", [x, ints([18, 22])], like(x), alignCorners=False)
    yield g.op("PAD", [x, ints([[0, 0], [1, 2], [2, 1], [0, 0]])], like(x))
    yield g.op("CONCATENATION", [x, g.tensor(kind, IMAGE, quant=x.quant)], like(x), axis=3)


def arithmetic(g, kind):
    x = g.tensor(kind, IMAGE)
    for shape in (IMAGE, [1, 1, 1, 19], [1, 9, 1, 1]):
        for reach in (1, 9):
            other = g.tensor(kind, shape, -reach, reach)
            for name, pair in (("ADD", [x, other]), ("SUB", [other, x]), ("MUL", [x, other])):
                yield g.op(name, pair, g.result(kind, -12, 12), fusedActivationFunction=0)
    twin = g.tensor(kind, IMAGE, quant=x.quant)
    yield g.op("ADD", [x, twin], like(x), fusedActivationFunction=1)
    yield g.op("MINIMUM", [x, twin], like(x))
    yield g.op("MAXIMUM", [x, twin], like(x))


def tables(g, kind):
    x = g.tensor(kind, IMAGE)
    yield g.op("LEAKY_RELU", [x], g.result(kind, -1, 4), alpha=0.2)
    if kind == "qi16":
        yield g.op("ABS", [x], like(x))
        probability = Quant(1 / 32768)
    else:
        yield g.op("HARD_SWISH", [x], g.result(kind, -1, 4))
        probability = Quant(1 / 256, np.iinfo(x.dtype).min)
    yield g.op("SOFTMAX", [g.tensor(kind, [7, 10])], Tensor(x.dtype, quant=probability), beta=1.0)


@compilers
@pytest.mark.parametrize("kind", ["qi8", "qu8", "qi16"])
def test_layers(rng, kind, options):
    """With 8 bits all but the fully connected layer are exact; see round_once()."""
    g = RandomGraph(rng)
    *inputs, product = fixed_operands(g, kind, [1, 300], [70, 300], 0, 300)
    g.outputs.append(g.op("FULLY_CONNECTED", inputs, product, fusedActivationFunction=0))
    for layers in (convolutions, windows, arithmetic, tables):
        g.outputs += layers(g, kind)
    (expected,) = run_litert(serialize(g), [g.feeds])
    for tensor, value in zip(g.outputs, expected, strict=True):
        tensor.shape = value.shape
    actual, _ = compile_and_validate(serialize(g), options).run(g.feeds, expected)
    for tensor, a, b in zip(g.outputs, actual, expected, strict=True):
        lsb = int(kind == "qi16" or tensor is product)
        assert np.abs(a.astype(int) - b).max() <= lsb, g.describe(tensor)


def operators(model, name):
    codes = [max(code.builtinCode, code.deprecatedBuiltinCode) for code in model.operatorCodes]
    wanted = getattr(schema.BuiltinOperator, name)
    return [op for op in model.subgraphs[0].operators if codes[op.opcodeIndex] == wanted]


def round_once(compiled, count):
    """LiteRT's fully connected kernel rounds once, where Vela has the NPU round twice.

    Set that one field to match, in the stream's `count` convolutions of a single pixel.
    """
    stream, natural, changed = compiled.stream, 0x8000, 0
    steps = run_stream(stream, compiled.regions, "--trace", "--addresses-only")[1]["operations"]
    for step in reversed(steps):
        at, registers = step["offset"], step["registers"]
        if step["op"] != "OP_CONV" or registers["SET_OFM_WIDTH_M1"]:
            continue
        if not registers["SET_KERNEL_WIDTH_M1"]:
            old = code("SET_OFM_PRECISION") | registers["SET_OFM_PRECISION"] << 16
            commands = struct.pack("<3I", old | natural << 16, code("OP_CONV"), old)
            stream, changed = stream[:at] + commands + stream[at + 4 :], changed + 1
    assert changed >= count
    return dataclasses.replace(compiled, stream=stream)


@compilers
@pytest.mark.parametrize(
    "name",
    [
        "mobilenet_v2_224_int8",
        "mobilenet_v2_224_uint8",
        "mlperf_ad01_int8",
        "mlperf_kws_int8",
        "mlperf_resnet8_int8",
        "mlperf_vww_96_int8",
    ],
)
def test_real_models(rng, name, options):
    model = schema.ModelT.InitFromPackedBuf(data_file(f"models/{name}.tflite").read_bytes(), 0)
    # A softmax hides most of its input, so make that an output too.
    graph = model.subgraphs[0]
    graph.outputs = [*graph.outputs, *(op.inputs[0] for op in operators(model, "SOFTMAX"))]
    content = to_bytes(model)
    compiled = compile_and_validate(content, options)
    if products := operators(model, "FULLY_CONNECTED"):
        compiled = round_once(compiled, len(products))
    (detail,) = interpreter(content).get_input_details()
    count = 2 if name.startswith("mobilenet") else 20
    runs = [[random_values(rng, detail["shape"], detail["dtype"])] for _ in range(count)]
    for inputs, expected in zip(runs, run_litert(content, runs), strict=True):
        assert_all_close(compiled.run(inputs, expected)[0], expected)
