# SPDX-License-Identifier: MIT
"""Cases for the operators that have weights, windows or state."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from tflite_random import QUANTIZED, case, like
from tflite_writer import BFLOAT16, Quant, Tensor, constant, ints, sparse

SAME, VALID = 0, 1
TANH = 4

# Weights of another kind than the input: f16w, bf16w and sparse widen to floats before they are
# used, dynamic is int8 under float inputs, and int4 is under int8 ones.
INPUT_KINDS = {"f16w": "f32", "bf16w": "f32", "sparse": "f32", "dynamic": "f32", "int4": "qi8"}
WEIGHT_KINDS = f"f32 f16w dynamic {QUANTIZED}"


def int8_weights(g, shape, axis=None, reach=1.0, top=127):
    """Symmetric, and with a scale for each channel along `axis`."""
    scale = reach * g.rng.uniform(0.6, 1.2, 1 if axis is None else shape[axis]) / top
    return constant(g.rng.integers(-top, top + 1, shape), np.int8, Quant(scale, 0, axis or 0))


def weights(g, kind, shape, axis):
    real = g.values("f32", shape, -1, 1)
    if kind in ("f32", "f16", "qu8"):
        # Seldom, the weights are the result of another layer.
        return g.tensor(kind, shape, -1, 1, fixed=g.int(0, 7) > 0)
    if kind == "f16w":
        return g.op("DEQUANTIZE", [constant(real, np.float16)], Tensor(np.float32, shape))
    if kind == "bf16w":
        return g.op("CAST", [constant(real, BFLOAT16)], Tensor(np.float32, shape))
    if kind == "sparse":
        block = g.pick(*(size for size in (1, 2, 4) if shape[-1] % size == 0))
        real.reshape(-1, block)[1:][g.rng.random(real.size // block - 1) < 0.6] = 0
        stored = sparse(real, block, index_type=g.pick(np.int32, np.uint16, np.uint8))
        return g.op("DENSIFY", [stored], Tensor(np.float32, shape))
    packed = int8_weights(g, shape, axis, top=7 if kind == "int4" else 127)
    if kind == "int4":
        packed.dtype = "INT4"
    return packed


def bias_for(g, x, w, count, dtype=None):
    if not x.quant:
        return constant(g.rng.uniform(-1, 1, count), x.dtype)
    scale = x.quant.scale * np.array(w.quant.scale, ndmin=1)
    dtype = dtype or (np.int64 if x.dtype == np.int16 else np.int32)
    # LiteRT adds the stored bias as it is, and lets its scale be a little off.
    stated = scale * g.pick(1, 1, 1.001)
    return constant(np.rint(g.rng.uniform(-1, 1, count) / scale), dtype, Quant(stated))


def operands(g, kind, shape, filter_shape, axis, terms):
    """Input, weights, bias and a result that sums of `terms` products seldom saturate."""
    x_kind = INPUT_KINDS.get(kind, kind)
    x = g.tensor(x_kind, shape, -1, 1)
    w = weights(g, kind, filter_shape, g.pick(axis, axis, None))
    reach = 1 + 1.3 * np.sqrt(terms)
    return x, w, bias_for(g, x, w, filter_shape[axis]), g.result(x_kind, -reach, reach)


def window(g, spatial, largest=5):
    """A kernel, strides, dilations and an image that holds the kernel."""
    if g.flag():
        kernel = [g.pick(1, 3, 3, largest)] * spatial
        stride, dilation = [g.pick(1, 1, 2)] * spatial, [1] * spatial
    else:
        kernel = [g.int(1, largest) for _ in range(spatial)]
        stride = [g.int(1, 3) for _ in range(spatial)]
        dilation = [g.pick(1, 1, 2, 3) for _ in range(spatial)]
    extra = 14 if spatial == 2 else 4
    size = [(k - 1) * d + 1 + g.int(0, extra) for k, d in zip(kernel, dilation, strict=True)]
    return kernel, stride, dilation, size


def window_options(g, stride, dilation=None):
    options = {"padding": g.pick(SAME, VALID), "fusedActivationFunction": g.activation()}
    for i, letter in enumerate("DHW"[-len(stride) :]):
        options[f"stride{letter}"] = stride[i]
        if dilation:
            options[f"dilation{letter}Factor"] = dilation[i]
    return options


@case("CONV_2D", f"{WEIGHT_KINDS} bf16w sparse int4")
def conv(g, name, kind):
    kernel, stride, dilation, size = window(g, 2)
    groups = g.pick(1, 1, 1, 2, 3)
    depth, count = (-(-g.channels() // groups) for _ in range(2))
    shape = [g.pick(1, 1, 2), *size, depth * groups]
    *inputs, y = operands(
        g, kind, shape, [count * groups, *kernel, depth], 0, np.prod(kernel) * depth
    )
    if kind == "dynamic" and groups > 1:
        inputs[1] = int8_weights(g, inputs[1].shape, 0)
    return g.op(name, inputs, y, **window_options(g, stride, dilation))


@case("DEPTHWISE_CONV_2D", f"{WEIGHT_KINDS} int4")
def depthwise(g, name, kind):
    kernel, stride, dilation, size = window(g, 2)
    depth, times = g.channels(), g.pick(1, 1, 1, 2, 3)
    shape, filter_shape = [g.pick(1, 1, 2), *size, depth], [1, *kernel, depth * times]
    *inputs, y = operands(g, kind, shape, filter_shape, 3, np.prod(kernel))
    if kind == "dynamic":
        inputs[1] = int8_weights(g, filter_shape, 3)
    return g.op(name, inputs, y, depthMultiplier=times, **window_options(g, stride, dilation))


def conv_3d_oracle(x, w, bias, stride, dilation, options):
    reach = [(k - 1) * d + 1 for k, d in zip(w.shape[:3], dilation, strict=True)]
    if options["padding"] == SAME:
        sizes = zip(x.shape[1:4], stride, reach, strict=True)
        totals = [max((-(-n // s) - 1) * s + r - n, 0) for n, s, r in sizes]
        x = np.pad(x, [(0, 0), *((t // 2, t - t // 2) for t in totals), (0, 0)])
    patches = np.lib.stride_tricks.sliding_window_view(x, reach, axis=(1, 2, 3))
    patches = patches[:, *(np.s_[::s] for s in stride), :, *(np.s_[::d] for d in dilation)]
    bounds = [(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)][options["fusedActivationFunction"]]
    return np.clip(np.einsum("nxyzcdhw,dhwco->nxyzo", patches, w) + bias, *bounds)


@case("CONV_3D", f"f32 f16 {QUANTIZED}")
def conv_3d(g, name, kind):
    kernel, stride, dilation, size = window(g, 3, 3)
    depth, count = g.int(1, 12), g.channels()
    x, w, bias, y = operands(
        g, kind, [g.int(1, 2), *size, depth], [*kernel, depth, count], 4, np.prod(kernel) * depth
    )
    options = window_options(g, stride, dilation)
    if kind != "f32":
        real_bias = bias.data * (x.quant.scale * w.quant.scale if x.quant else 1)
        real = conv_3d_oracle(g.real(x), g.real(w), real_bias, stride, dilation, options)
        y = g.result(kind, 1.3 * min(real.min(), -1), 1.3 * max(real.max(), 1))
        g.expected[y] = real
    return g.op(name, [x, w, bias] if kind != "f32" or g.flag() else [x, w], y, **options)


def transposed(g, name, kind, spatial):
    kernel, stride, dilation, size = window(g, spatial, 4 if spatial == 2 else 3)
    if spatial == 2:
        dilation = [1, 1]
    options = window_options(g, stride, dilation if spatial == 3 else None)
    lost = [(k - 1) * d * options["padding"] for k, d in zip(kernel, dilation, strict=True)]
    image = [-(-(n - cut) // s) for n, cut, s in zip(size, lost, stride, strict=True)]
    batch, depth, count = g.int(1, 2), g.channels(), g.int(1, 20)
    filter_shape, axis = [*kernel, count, depth], 3
    if spatial == 2:
        filter_shape, axis = [count, *kernel, depth], 0
    x, w, bias, y = operands(g, kind, [batch, *image, depth], filter_shape, axis, 3 * depth)
    if kind == "dynamic":
        w = int8_weights(g, filter_shape, 0)
    inputs = [ints([batch, *size, count]), w, x, bias]
    return g.op(name, inputs[: g.int(3, 4)], y, **options)


case("TRANSPOSE_CONV", WEIGHT_KINDS)(lambda g, name, kind: transposed(g, name, kind, 2))
case("CONV_3D_TRANSPOSE", "f32")(lambda g, name, kind: transposed(g, name, kind, 3))


@case("Convolution2DTransposeBias", "f32")
def transposed_with_bias(g, name, kind):
    stride, same = g.int(1, 3), g.flag()
    kernel, size, depth, count = stride + g.int(0, 2), stride * g.int(1, 5), g.channels(), 3
    *inputs, y = operands(g, kind, [1, size, size, depth], [count, kernel, kernel, depth], 0, 1)
    inputs[1] = constant(g.real(inputs[1]), np.float32)
    side = size * stride + (0 if same else kernel - stride)
    y.shape = [1, side, side, count]
    return g.op(name, inputs, y, custom=struct.pack("3i", 1 if same else 2, stride, stride))


@case("FULLY_CONNECTED", f"{WEIGHT_KINDS} bf16w sparse int4")
def fully_connected(g, name, kind):
    depth, count, keep = g.pick(g.channels(), g.int(70, 300)), g.channels(), g.flag()
    depth += depth % 2 if kind == "int4" else 0
    shape = [g.int(1, 5) for _ in range(g.int(1, 3))] + [depth]
    if not keep and depth % 2 == 0 and g.flag():
        shape[-1:] = [2, depth // 2]
    x, w, bias, y = operands(g, kind, shape, [count, depth], 0, depth)
    if kind == "qi16" and g.flag():
        bias = bias_for(g, x, w, count, np.int32)
    options = {"keepNumDims": keep, "asymmetricQuantizeInputs": g.flag()}
    inputs = [x, w, g.pick(bias, bias, None)]
    return g.op(name, inputs, y, fusedActivationFunction=g.activation(), **options)


@case("BATCH_MATMUL", "f32 qi8 qi16 dynamic")
def batch_matmul(g, name, kind):
    rows, depth, columns = g.int(1, 20), g.channels(), g.channels()
    batch, adj_x, adj_y = [g.int(1, 3) for _ in range(g.int(0, 3))], g.flag(), g.flag()
    if kind == "dynamic":
        # With a second batch dimension, LiteRT gives rows the scales of other rows.
        batch = batch[:1]
    a_shape = g.broadcastable(batch) + ([depth, rows] if adj_x else [rows, depth])
    b_shape = g.broadcastable(batch) + ([columns, depth] if adj_y else [depth, columns])
    x_kind = INPUT_KINDS.get(kind, kind)
    a = g.tensor(x_kind, a_shape, -1, 1)
    if kind == "dynamic":
        b = int8_weights(g, b_shape[-2:], g.pick(None, 0 if adj_y else 1))
    else:
        b = g.tensor(kind, b_shape, -1, 1, fixed=g.flag())
    y = g.result(x_kind, -np.sqrt(depth), np.sqrt(depth))
    if kind == "qi16" and g.flag():
        b = int8_weights(g, b_shape)
    return g.op(name, [a, b], y, adjX=adj_x, adjY=adj_y, asymmetricQuantizeInputs=g.flag())


@case("AVERAGE_POOL_2D MAX_POOL_2D", f"f32 {QUANTIZED}")
@case("L2_POOL_2D", "f32")
def pool(g, name, kind):
    kernel, stride, _, size = window(g, 2)
    if g.int(0, 4) == 0:
        kernel = size
    x = g.tensor(kind, [g.int(1, 2), *size, g.channels()])
    options = window_options(g, stride)
    return g.op(name, [x], like(x), filterHeight=kernel[0], filterWidth=kernel[1], **options)


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", f"f32 {QUANTIZED}")
def resize(g, name, kind):
    size = [g.int(1, 12), g.int(1, 12)]
    wanted = g.pick([2 * n for n in size], [g.int(1, 25), g.int(1, 25)])
    x = g.tensor(kind, [g.int(1, 2), *size, g.channels()])
    corners, centres = g.pick((False, False), (True, False), (False, True))
    return g.op(name, [x, ints(wanted)], like(x), alignCorners=corners, halfPixelCenters=centres)


def state(dtype, shape, quant=None):
    return Tensor(dtype, shape, quant, variable=True)


def cell_weights(g, kind, shape, reach=0.5):
    if kind == "f32":
        return g.tensor(kind, shape, -reach, reach, fixed=True)
    return int8_weights(g, shape, reach=reach)


def lstm_weights(g, kind, depth, cells, width, coupled):
    """The 17 inputs from the first gate's weights to the projection's bias."""

    def per_gate(make):
        return [None if coupled and gate == 0 else make() for gate in range(4)]

    def bias(count):
        if kind == "qi8":
            return constant(g.rng.integers(-3000, 3000, count), np.int32, Quant(1e-4))
        return g.tensor("f32", [count], -1, 1, fixed=True)

    def peephole():
        if kind == "qi8":
            return g.tensor("qi16", [cells], -0.5, 0.5, fixed=True)
        return cell_weights(g, kind, [cells])

    inputs = per_gate(lambda: cell_weights(g, kind, [cells, depth]))
    inputs += per_gate(lambda: cell_weights(g, kind, [cells, width]))
    # LiteRT's integer kernel takes the projection's width for the length of the peepholes.
    peeps = g.flag() and (kind != "qi8" or width == cells)
    inputs += per_gate(peephole)[:3] if peeps else [None] * 3
    inputs += per_gate(lambda: bias(cells))
    if width == cells:
        return [*inputs, None, None]
    return [*inputs, cell_weights(g, kind, [width, cells]), g.pick(bias(width), None)]


def lstm_options(g):
    return {
        "fusedActivationFunction": g.pick(TANH, TANH, TANH, 3),
        "cellClip": g.pick(0.0, 1.5),
        "projClip": g.pick(0.0, 0.5),
        "asymmetricQuantizeInputs": g.flag(),
    }


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "f32 dynamic qi8")
def lstm(g, name, kind):
    batch, steps, depth, cells = g.int(1, 3), g.int(1, 5), g.channels(), g.int(2, 40)
    width, coupled, options = g.pick(cells, cells, g.int(1, 20)), g.int(0, 3) == 0, lstm_options(g)
    shape = [batch, depth]
    if name != "LSTM":
        options["timeMajor"] = g.flag()
        shape = [steps, batch, depth] if options["timeMajor"] else [batch, steps, depth]
    x_kind, normed = INPUT_KINDS.get(kind, kind), g.int(0, 2) == 0
    y = g.result(x_kind, -1, 1)
    inputs = [g.tensor(x_kind, shape, -1, 1), *lstm_weights(g, kind, depth, cells, width, coupled)]
    inputs.append(state(y.dtype, [batch, width], y.quant))
    if kind == "qi8":
        inputs.append(state(np.int16, [batch, cells], Quant(2.0 ** -g.int(10, 12))))
        gates = [Tensor(np.int16, [0], Quant(2.0**-12)) for _ in range(4)]
        hidden = y.quant if width == cells else g.quant(kind, -1, 1)
        options["intermediates"] = [*gates, Tensor(np.int8, [0], hidden)]
    else:
        inputs.append(state(np.float32, [batch, cells]))
    for gate in range(4):
        norm = g.tensor("qi16" if kind == "qi8" else "f32", [cells], 0.5, 1.5, fixed=True)
        inputs.append(norm if normed and (gate or not coupled) else None)
    return g.op(name, inputs, y, **options)


@case("BIDIRECTIONAL_SEQUENCE_LSTM", "f32")
def bidirectional_lstm(g, name, kind):
    batch, steps, depth, cells = g.int(1, 3), g.int(1, 5), g.channels(), g.int(2, 20)
    time_major = g.flag()
    # LiteRT misplaces the merged outputs of a batch-major input's later rows.
    merge = g.flag() and (time_major or batch == 1)
    inputs = [g.tensor(kind, [steps, batch, depth] if time_major else [batch, steps, depth], -1, 1)]
    for _ in range(2):
        inputs += lstm_weights(g, kind, depth, cells, cells, False)
    inputs += [state(np.float32, [batch, cells]) for _ in range(4)]
    inputs += [g.tensor(kind, inputs[0].shape, -1, 1) if g.flag() else None] + [None] * 8
    outputs = [g.result(kind) for _ in range(1 if merge else 2)]
    return g.op(name, inputs, outputs, timeMajor=time_major, mergeOutputs=merge, **lstm_options(g))


@case("RNN UNIDIRECTIONAL_SEQUENCE_RNN", "f32 dynamic")
def rnn(g, name, kind):
    batch, steps, depth, cells = g.int(1, 3), g.int(1, 5), g.channels(), g.int(1, 20)
    options = {"fusedActivationFunction": g.pick(0, 1, TANH), "asymmetricQuantizeInputs": g.flag()}
    shape = [batch, depth]
    if name != "RNN":
        options["timeMajor"] = g.flag()
        shape = [steps, batch, depth] if options["timeMajor"] else [batch, steps, depth]
    inputs = [g.tensor("f32", shape, -1, 1)]
    inputs += [cell_weights(g, kind, [cells, depth]), cell_weights(g, kind, [cells, cells])]
    inputs += [g.tensor("f32", [cells], fixed=True), state(np.float32, [batch, cells])]
    return g.op(name, inputs, g.result("f32"), **options)


@case("SVDF", "f32 dynamic")
def svdf(g, name, kind):
    batch, depth, units, rank, memory = (g.int(1, top) for top in (3, 30, 10, 3, 6))
    inputs = [g.tensor("f32", [batch, depth], -1, 1)]
    inputs += [cell_weights(g, kind, [units * rank, size]) for size in (depth, memory)]
    inputs.append(g.pick(g.tensor("f32", [units], fixed=True), None))
    inputs.append(state(np.float32, [batch, memory * units * rank]))
    return g.op(name, inputs, g.result("f32"), rank=rank, fusedActivationFunction=g.int(0, 1))


@case("SVDF", "qi8")
def integer_svdf(g, name, kind):
    batch, depth, units, rank, memory = (g.int(1, top) for top in (3, 30, 10, 3, 6))
    time = g.tensor("qi16", [units * rank, memory], -1, 1, Quant(1 / 2000), fixed=True)
    history = state(np.int16, [batch, memory * units * rank], g.quant("qi16", -8, 8))
    inputs = [g.tensor(kind, [batch, depth], -1, 1), cell_weights(g, kind, [units * rank, depth])]
    inputs += [time, bias_for(g, history, time, units, np.int32), history]
    return g.op(name, inputs, g.result(kind), rank=rank, fusedActivationFunction=1)


@case("MaxPoolingWithArgmax2D MaxUnpooling2D", "f32")
def argmax_pool(g, name, kind):
    """LiteRT has neither, so NumPy gives the answers."""
    height, width, rows, columns, depth = *(g.int(1, 3) for _ in range(4)), g.channels()
    options = struct.pack("10i", 1, width, height, width, height, 0, 0, 0, 0, 0)
    x = g.tensor(kind, [2, rows * height, columns * width, depth])
    windows = g.real(x).reshape(2, rows, height, columns, width, depth)
    best = windows.max((2, 4), keepdims=True)
    y, places = g.op("MaxPoolingWithArgmax2D", [x], [like(x), like(x)], custom=options)
    if name == "MaxPoolingWithArgmax2D":
        g.expected[y] = best.squeeze((2, 4))
        return y
    y = g.op(name, [y, places], like(x), custom=options)
    g.expected[y] = np.where(windows == best, windows, 0).reshape(x.shape)
    return y


@case("NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5", "f32")
def nms(g, name, kind):
    count, soft = g.int(1, 60), name.endswith("5")
    inputs = [g.tensor(kind, [count, 4], 0, 1), g.tensor(kind, [count], 0, 1), ints(g.int(1, 20))]
    numbers = [g.rng.uniform(0.1, 0.7), g.rng.uniform(0, 0.6), g.pick(0, 0.5)]
    inputs += [constant(number, np.float32) for number in numbers[: 2 + soft]]
    kinds = ["i32", "f32", "i32"] if soft else ["i32", "i32"]
    return g.op(name, inputs, [g.result(one) for one in kinds])


@case("TFLite_Detection_PostProcess", "f32 qu8")
def detection(g, name, kind):
    count, classes = g.int(100, 200), g.int(1, 6)
    # LiteRT leaves the rows past the last detection undefined, so there are always enough.
    options = {
        "max_detections": g.int(1, 8),
        "max_classes_per_detection": 1,
        "detections_per_class": g.int(8, 12),
        "use_regular_nms": g.flag(),
        "nms_score_threshold": g.rng.uniform(0, 0.3),
        "nms_iou_threshold": g.rng.uniform(0.3, 0.7),
        "num_classes": classes,
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4},
    }
    inputs = [g.tensor(kind, [1, count, 4], -2, 2)]
    inputs.append(g.tensor(kind, [1, count, classes + g.int(0, 1)], 0, 1))
    inputs.append(g.tensor(kind, [count, 4], 0.1, 0.9, fixed=True))
    outputs = [g.result("f32") for _ in range(4)]
    return g.op(name, inputs, outputs, custom=bytes(flexbuffers.Dumps(options)))
