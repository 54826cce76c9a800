# SPDX-License-Identifier: MIT
"""Small float ONNX graphs against ONNX Runtime: layouts, folding, and what the node tests lack."""

import math

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import FP16_TOLERANCE
from onnx_graph import MICROSOFT, Graph, run_onnxruntime


@pytest.fixture
def g(rng):
    return Graph(rng)


def conv(g, x, channels, outputs, rank=2):
    weights = g.normal(outputs, channels, *[3] * rank) / math.sqrt(channels * 3**rank)
    return g.Conv(x, weights, g.normal(outputs), pads=[1] * 2 * rank)


def batch_norm(g, x, channels):
    scale, bias, mean, variance = g.normal(4, channels)
    return g.BatchNormalization(x, scale, bias, mean, np.abs(variance) + 0.1, epsilon=1e-3)


def shuffle(g, x):
    cut = g.Transpose(g.Reshape(x, [2, 2, 4, 6, 10]), perm=[0, 2, 1, 3, 4])
    return g.Reshape(cut, [2, -1, 6, 10])


def pixel_shuffle(g, x):
    cut = g.Transpose(g.Reshape(x, [2, 2, 2, 2, 6, 10]), perm=[0, 1, 4, 2, 5, 3])
    return g.Reshape(cut, [2, 2, 12, 20])


def spatial_attention(g, x):
    pooled = g.Concat(g.ReduceMax(x, [1]), g.ReduceMean(x, [1]), axis=1)
    return g.Mul(g.Sigmoid(conv(g, pooled, 2, 1)), x)


def unpool(g, x):
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return g.MaxUnpool(*g.MaxPool(x, outputs=2, **window), **window)


def channels_last_norm(g, x):
    normal = g.LayerNormalization(g.Transpose(x, perm=[0, 2, 3, 1]), g.normal(8), g.normal(8))
    return g.Transpose(g.MatMul(normal, g.normal(8, 5)), perm=[0, 3, 1, 2])


# What to do to a 2x8x6x10 image, the channels that leaves, and how many copies it takes itself.
BETWEEN_CONVOLUTIONS = {
    "broadcast": (lambda g, x: g.Mul(g.normal(8, 1, 1), g.Sub(x, g.normal(6, 10))), 8, 0),
    "prelu": (lambda g, x: g.PRelu(x, g.normal(8, 1, 1)), 8, 0),
    "where": (lambda g, x: g.Where(g.Less(x, 0.5), x, g.normal(10)), 8, 0),
    "concat": (lambda g, x: g.Concat(x, g.normal(2, 3, 6, 10), g.Neg(x), axis=1), 19, 0),
    "concat_rows": (lambda g, x: g.Concat(x, x, axis=-2), 8, 0),
    "split": (lambda g, x: g.Add(*g.Split(x, axis=1, num_outputs=2, outputs=2)), 4, 2),
    "slice": (lambda g, x: g.Slice(x, [1, -1], [6, 0], [1, 3], [2, -2]), 3, 1),
    "pad": (lambda g, x: g.Pad(x, [0, 1, 2, 0, 0, 0, 1, 3], 1.5), 9, 0),
    "mirror": (lambda g, x: g.Pad(x, [0, 0, 2, 0, 0, 0, 1, 3], mode="reflect"), 8, 0),
    "tile": (lambda g, x: g.Tile(x, [1, 2, 1, 3]), 16, 1),
    "gather": (lambda g, x: g.Gather(x, [7, 0, 2], axis=1), 3, 0),
    "excite": (lambda g, x: g.Mul(x, conv(g, g.GlobalAveragePool(x), 8, 8)), 8, 0),
    "reduce": (lambda g, x: g.Unsqueeze(g.ReduceSum(x, [2], keepdims=0), [2]), 8, 0),
    "softmax": (lambda g, x: g.Softmax(x, axis=1), 8, 0),
    "resize": (lambda g, x: g.Resize(x, None, [1.0, 1.0, 2.0, 1.5], mode="linear"), 8, 0),
    "cubic": (lambda g, x: g.Resize(x, None, None, [2, 8, 9, 7], mode="cubic"), 8, 0),
    "instance_norm": (lambda g, x: g.InstanceNormalization(x, *g.normal(2, 8)), 8, 0),
    "batch_norm": (lambda g, x: batch_norm(g, g.Relu(x), 8), 8, 0),
    "lrn": (lambda g, x: g.LRN(x, size=3), 8, 0),
    "to_depth": (lambda g, x: g.SpaceToDepth(x, blocksize=2), 32, 1),
    "to_space": (lambda g, x: g.DepthToSpace(x, blocksize=2), 2, 1),
    "shuffle": (shuffle, 8, 1),
    "pixel_shuffle": (pixel_shuffle, 2, 1),
    "spatial_attention": (spatial_attention, 8, 0),
    "unpool": (unpool, 8, 0),
    "grid_sample": (lambda g, x: g.GridSample(x, g.normal(2, 5, 7, 2)), 8, 0),
    "channels_last_norm": (channels_last_norm, 5, 0),
}


@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_no_transposes_between_convolutions(g, name):
    middle, channels, copies = BETWEEN_CONVOLUTIONS[name]
    y = conv(g, middle(g, conv(g, g.input(2, 3, 6, 10), 3, 8)), channels, 4)
    assert g.check(y)["copy"] == copies + 2  # and one each for the input and the output


def factorize(rng, count):
    shape = [1] * rng.integers(1, 6)
    for prime in (2, 3, 5, 7):
        while count % prime == 0:
            shape[rng.integers(len(shape))] *= prime
            count //= prime
    shape[0] *= count
    return shape


def random_step(g, x, shape):
    """Some operator on x, and the shape of its result."""
    rng, rank = g.rng, len(shape)
    axis, perm = int(rng.integers(rank)), rng.permutation(rank).tolist()
    size, new = shape[axis], factorize(rng, math.prod(shape))

    def resized(count):
        return [*shape[:axis], count, *shape[axis + 1 :]]

    def twin():
        """The same shape, stored in another order."""
        other = g.input(*(shape[d] for d in perm))
        return g.Transpose(other, perm=np.argsort(perm).tolist())

    steps = [
        *[lambda: (g.Transpose(x, perm=perm), [shape[d] for d in perm])] * 4,
        *[lambda: (g.Reshape(x, new), new)] * 4,
        lambda: (g.Add(x, twin()), shape),
        lambda: (g.Mul(g.normal(*resized(1)[axis // 2 :]), x), shape),
        lambda: (g.Concat(twin(), x, axis=axis), resized(2 * size)),
        lambda: (g.Slice(x, [-1], [-(2**62)], [axis], [-2]), resized((size + 1) // 2)),
        lambda: (g.Gather(x, rng.integers(-size, size, 3), axis=axis), resized(3)),
        lambda: (g.Pad(x, [1, 2], None, [axis], mode="edge"), resized(size + 3)),
        lambda: (g.Expand(g.ReduceMax(x, [axis]), resized(2)), resized(2)),
        lambda: (g.Softmax(x, axis=axis), shape),
        lambda: (g.CumSum(x, axis), shape),
        lambda: (g.TopK(x, [1], axis=axis, outputs=2)[0], resized(1)),
        lambda: (g.LayerNormalization(x, g.normal(*shape[axis:]), axis=axis, epsilon=0.1), shape),
        lambda: (g.MatMul(x, g.normal(shape[-1], 4)), [*shape[:-1], 4]),
        lambda: (g.MatMul(x, g.Transpose(g.input(6, shape[-1]))), [*shape[:-1], 6]),
    ]
    return steps[rng.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(25))
def test_random_chains_of_layout_changes(g, seed):
    outputs = []
    for start in (g.input, g.input, g.input, lambda *shape: g.operand(g.normal(*shape))):
        shape = factorize(g.rng, 144)
        x = start(*shape)
        for _ in range(8):
            x, shape = random_step(g, x, shape)
        outputs.append(x)
    g.check(*outputs)


@pytest.mark.parametrize("seed", range(12))
def test_random_windows(g, seed):
    rng, rank, outputs = g.rng, seed % 3 + 1, []
    x = g.input(2, 6, *rng.integers(7, 10, rank))
    for mode in ("NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        kernel, groups = rng.integers(2, 4, rank).tolist(), int(rng.choice([1, 2, 3, 6]))
        window = {"strides": rng.integers(1, 3, rank).tolist(), "auto_pad": mode}
        dilated = dict(window)
        if mode == "NOTSET":
            window["pads"] = rng.integers(0, 2, 2 * rank).tolist()
            dilated = {**window, "dilations": rng.integers(1, 3, rank).tolist()}
        pool = {"kernel_shape": kernel, "ceil_mode": int(mode == "NOTSET" and rng.integers(2))}
        extra = [int(rng.integers(stride)) * (mode == "NOTSET") for stride in window["strides"]]
        up = {"group": groups, "output_padding": extra, **dilated}
        outputs += [
            g.Conv(x, g.normal(12, 6 // groups, *kernel), g.normal(12), group=groups, **dilated),
            g.ConvTranspose(x, g.normal(6, 2, *kernel), g.normal(2 * groups), **up),
            *g.MaxPool(x, outputs=2, storage_order=seed % 2, **pool, **dilated),
            g.AveragePool(x, count_include_pad=int(rng.integers(2)), **pool, **window),
        ]
    g.check(*outputs)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_modes(g, mode):
    x, outputs = g.input(2, 3, 7, 10), []
    for coordinates in ("half_pixel", "asymmetric", "pytorch_half_pixel", "half_pixel_symmetric"):
        how = {"mode": mode, "coordinate_transformation_mode": coordinates}
        outputs.append(g.Resize(x, None, None, [2, 3, 11, 7], nearest_mode="floor", **how))
        outputs.append(g.Resize(x, None, [1.0, 1.0, 0.65, 2.3], **how))
    how["coordinate_transformation_mode"] = "align_corners"
    g.check(*outputs, g.Resize(x, None, None, [2, 3, 12, 6], **how))


@pytest.mark.parametrize("opset", [9, 10])
def test_old_opsets(rng, opset):
    g = Graph(rng, opset)
    x = g.input(2, 4, 5, 6)
    grow = g.Upsample if opset == 9 else g.Resize
    outputs = [
        grow(x, [1.0, 1.0, 2.0, 1.5]),
        grow(x, [1.0, 1.0, 3.0, 2.0], mode="linear"),
        g.Clip(x, min=-0.5, max=0.25),
        g.Pad(x, pads=[0, 0, 1, -2, 0, 1, 0, 1], value=2.0),
        g.Softmax(x),
        g.LogSoftmax(x, axis=2),
        g.Hardmax(x),
        g.Squeeze(g.Unsqueeze(x, axes=[0, 3]), axes=[3]),
        g.ReduceL2(x, axes=[1, -1], keepdims=0),
        *g.Split(x, axis=3, split=[1, 5], outputs=2),
        g.Scatter(x, np.full((1, 2, 1, 3), 1), g.normal(1, 2, 1, 3), axis=2),
    ]
    if opset == 9:
        outputs += [g.Slice(x, starts=[1], ends=[99], axes=[2]), *g.TopK(x, k=2, outputs=2)]
    else:
        outputs += [grow(x, [1.0, 1.0, 0.6, 0.4])]
    g.check(*outputs)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op", ["LSTM", "GRU"])
def test_recurrent_options(g, op, direction):
    sides, gates = 1 + (direction == "bidirectional"), 3 + (op == "LSTM")
    operands = [g.input(5, 3, 4), g.normal(sides, gates * 6, 4), g.normal(sides, gates * 6, 6) / 3]
    operands += [g.normal(sides, 2 * gates * 6), np.int32([5, 2, 4]), g.input(sides, 3, 6)]
    if op == "LSTM":
        operands += [g.input(sides, 3, 6), g.normal(sides, 18)]
    common = {"hidden_size": 6, "direction": direction, "outputs": gates - 1}
    unusual = {
        "input_forget" if op == "LSTM" else "linear_before_reset": 1,
        "activations": ["HardSigmoid", "LeakyRelu", "Tanh"][: gates - 1] * sides,
        "activation_alpha": [0.25, 0.1] * sides,
        "activation_beta": [0.4] * sides,
        "clip": 2.0,
    }
    g.check(*g.node(op, *operands, **common), *g.node(op, *operands, **common, **unusual))


def test_einsum(g):
    sizes = {"b": 2, "h": 3, "i": 4, "j": 5, "k": 6, "Z": 7}
    equations = [
        "bhik,bhjk->bhij",
        "bik,hkj->bjhi",
        "ij,jk,kh",
        "bii,bj->j",
        "Zi,j->jZ",
        "ijk,kji->",
    ]
    outputs = []
    for equation in equations:
        terms = equation.split("->")[0].split(",")
        inputs = [g.input(*(sizes[label] for label in term)) for term in terms]
        outputs.append(g.Einsum(*inputs, equation=equation))
    g.check(*outputs, g.Einsum(g.input(2, 1, 3, 4), g.input(1, 5, 4), equation="...ij,...j->...i"))


def test_microsoft_activations(g):
    x, bias = g.input(3, 20), g.normal(20)
    outputs = [g.node(op, x, domain=MICROSOFT) for op in ("Gelu", "FastGelu", "QuickGelu")]
    g.check(*outputs, *(g.node(op, x, bias, domain=MICROSOFT) for op in ("BiasGelu", "FastGelu")))


@pytest.mark.parametrize("transposed", [False, True])
def test_followers_fold_into_a_convolution(g, transposed):
    x = g.input(1, 4, 5, 5)
    y = g.ConvTranspose(x, g.normal(4, 3, 2, 2), group=2) if transposed else conv(g, x, 4, 6)
    y = g.Mul(g.Unsqueeze(g.normal(6), [1, 2]), batch_norm(g, y, 6))
    y = g.Relu(g.Sub(g.Div(y, 3.0), g.normal(1, 6, 1, 1)))
    assert g.check(y) == {"copy": 2, "transposed_conv" if transposed else "conv": 1}


def test_followers_fold_into_matrix_products(g):
    first = g.Mul(g.Add(g.normal(6), g.MatMul(g.input(2, 3, 4), g.normal(4, 6))), 0.125)
    second = g.Gemm(g.input(3, 4), g.normal(6, 4), g.normal(1, 6), transB=1, alpha=0.5, beta=2.0)
    assert g.check(first, batch_norm(g, second, 6)) == {"fully_connected": 2}


def test_what_must_not_fold(g):
    x, weights = g.input(1, 3, 6, 6), g.operand(g.normal(6, 3, 1, 1))
    shared, result = g.Conv(x, weights), g.Conv(x, weights)
    g.check(
        g.Add(g.Mul(shared, 2.0), shared),
        result,
        g.Mul(result, 2.0),
        g.Mul(g.Conv(x, weights), g.normal(6)),  # along the rows, not the channels
        g.Sub(g.normal(6, 1, 1), g.Conv(x, weights)),
        g.Div(g.Conv(x, weights), 0.0),
        g.Add(g.Conv(x, weights), g.normal(1, 1, 6, 1, 1)),
        g.Mul(g.Conv(x, weights), g.normal(6, 1, 1)),  # folds, and leaves the shared weights alone
        batch_norm(g, g.MatMul(g.input(2, 4, 3), g.normal(3, 4)), 4),
    )


def test_shape_arithmetic_folds(g):
    x = g.input(4, 6, 5, declared=["N", 6, "W"])
    shape = g.Shape(x)
    rows = g.Mul(g.Gather(shape, 0), g.Gather(shape, 1))
    y = g.Reshape(x, g.Concat(g.Unsqueeze(rows, [0]), [-1], axis=0))
    ramp = g.Cast(g.Range(0, g.Squeeze(g.Slice(shape, [2], [3])), 1), to=TensorProto.FLOAT)
    ones = g.ConstantOfShape(g.Shape(y, start=1), value=helper.make_tensor("", 7, [1], [1]))
    ramp = g.Add(ramp, g.Cast(g.NonZero(ones), to=TensorProto.FLOAT))
    assert g.check(g.Add(y, ramp), options=["--shape", "4x6x5"]) == {"add": 1}


def tanh_gate(g, x, cube):
    inner = g.Mul(math.sqrt(2 / math.pi), g.Add(x, g.Mul(cube, 0.044715)))
    return g.Add(g.Tanh(inner), 1.0)


def relu6(g, x):
    return g.Clip(g.Add(x, 3.0), 0.0, 6.0)


def deviation(g, centred):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(centred, 2.0), [-1]), 1e-3))


def layer_norm(g, x):
    centred = g.Sub(x, g.ReduceMean(x, [-1]))
    return g.Add(g.Mul(g.Div(centred, deviation(g, centred)), g.normal(16)), g.normal(16))


def keras_layer_norm(g, x):
    mean = g.ReduceMean(x, [-1])
    scale = g.Mul(g.Reciprocal(deviation(g, g.Sub(x, mean))), g.normal(16))
    return g.Add(g.Mul(x, scale), g.Sub(g.normal(16), g.Mul(mean, scale)))


SPELT_OUT = [
    ("swish", lambda g, x: g.Mul(g.Sigmoid(x), x)),
    ("hard_swish", lambda g, x: g.Mul(x, g.HardSigmoid(x, alpha=1 / 6))),
    ("hard_swish", lambda g, x: g.Div(g.Mul(x, relu6(g, x)), 6.0)),
    ("hard_swish", lambda g, x: g.Mul(x, g.Mul(relu6(g, x), 0.16667))),
    ("gelu", lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)),
    ("gelu", lambda g, x: g.Mul(g.Mul(0.5, x), g.Add(1.0, g.Erf(g.Mul(x, 0.5**0.5))))),
    ("gelu_tanh", lambda g, x: g.Mul(g.Mul(x, 0.5), tanh_gate(g, x, g.Pow(x, 3.0)))),
    ("gelu_tanh", lambda g, x: g.Mul(x, g.Mul(tanh_gate(g, x, g.Mul(x, g.Mul(x, x))), 0.5))),
    ("softmax", lambda g, x: g.Softmax(g.Div(x, 0.25))),
    ("standard_norm", layer_norm),
    ("standard_norm", keras_layer_norm),
    ("rms_norm", lambda g, x: g.Mul(g.normal(16), g.Mul(x, g.Div(1.0, deviation(g, x))))),
]


@pytest.mark.parametrize(("kind", "spell"), SPELT_OUT)
def test_spelt_out_operators_are_recognised(g, kind, spell):
    x = g.Mul(g.input(3, 16), 3 * g.normal(16))
    assert g.check(spell(g, x)) == {"mul": 1, kind: 1}


def test_lookalikes_are_left_alone(g):
    x, other = g.input(16, 16), g.input(16, 16)
    across = g.Sub(x, g.ReduceMean(x, [0]))
    g.check(
        g.Mul(x, g.Sigmoid(other)),
        g.Mul(x, g.Sigmoid(g.Mul(x, 1.702))),
        g.Mul(x, g.HardSigmoid(x)),
        g.Div(g.Mul(x, relu6(g, x)), 5.0),
        g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 1.4)), 1.0)), 0.5),
        g.Mul(g.Mul(x, 0.5), tanh_gate(g, x, g.Pow(x, 2.0))),
        g.Mul(g.Mul(x, g.Sigmoid(x)), np.ones((1, 1, 1), np.float32)),
        g.Relu(g.Mul(x, g.Sigmoid(x))),
        g.Softmax(g.Mul(x, -2.0)),
        g.Div(across, deviation(g, across)),
        g.Div(x, deviation(g, other)),
        g.Mul(layer_norm(g, x), g.normal(16)),
    )


def test_doubles_inside_a_model(g):
    angles = g.Mul(g.Cast(g.Range(0, 7, 1), to=TensorProto.DOUBLE), np.float64([[0.3], [1e-3]]))
    g.check(g.Add(g.input(2, 7), g.Cast(g.Sin(angles), to=TensorProto.FLOAT)))


def test_half_precision_model(g):
    def half(*shape):
        return np.float16(g.normal(*shape))

    y = g.Conv(g.input(value=half(1, 3, 6, 6)), half(4, 3, 3, 3), half(4))
    y = g.BatchNormalization(y, half(4), half(4), half(4), np.abs(half(4)) + 1)
    y = g.Flatten(g.Mul(y, g.Sigmoid(y)))
    kinds = g.check(g.Gemm(y, half(64, 5), half(5)), tolerance=FP16_TOLERANCE)
    assert (kinds["swish"], kinds["mul"]) == (1, 0)


def branch(op, *inputs):
    result = helper.make_tensor_value_info(op, TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node(op, inputs, [op])], op, [], [result])


@pytest.mark.parametrize("rows", [1, 2])
def test_if_on_a_shape(g, rows):
    x = g.MatMul(g.input(rows, 4), g.normal(4, 3))
    doubled = g.Mul(x, 2.0)  # must not fold, as a branch reads x too
    single = g.Equal(g.Gather(g.Shape(x), 0), 1)
    y = g.If(single, then_branch=branch("Tanh", x), else_branch=branch("Sub", x, doubled))
    assert g.check(y)["tanh"] == (rows == 1)


def test_functions_are_inlined(g):
    leaky = helper.make_node("LeakyRelu", ["sum"], ["y"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    body, opsets = [helper.make_node("Add", ["a", "b"], ["sum"]), leaky], [("", 21)]
    opsets = [helper.make_opsetid(*opset) for opset in opsets]
    function = helper.make_function("local", "Block", ["a", "b"], ["y"], body, opsets, ["slope"])
    x = g.input(3, 7)
    y = g.Block(g.Block(x, g.normal(7), slope=0.5, domain="local"), x, domain="local")
    assert g.check(model=g.model(y, functions=[function])) == {"add": 2, "leaky_relu": 2}


def test_nodes_out_of_order(g):
    x = g.input(2, 5)
    model = g.model(g.Sub(g.Tanh(g.Add(x, 1.0)), g.Exp(x)))
    expected = run_onnxruntime(model.SerializeToString(), g.inputs)
    model.graph.node.reverse()
    g.check(model=model)
    assert np.array_equal(run_onnxruntime(model.SerializeToString(), g.inputs), expected)


def test_outputs_that_no_layer_computes(g):
    x = g.input(2, 3)
    g.check(g.Identity(x), g.Identity(x), g.Shape(x), g.Cast(np.float64([0.1, 2.5]), to=1))
