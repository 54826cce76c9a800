# SPDX-License-Identifier: MIT
"""The ethosu compiler against Vela's API, which is told the layers and only our free choices:
addresses, layouts, block shapes and the order of weights."""

import os

import numpy as np
import pytest
from ethosu import mlw_codec
from ethosu.vela import api, scaling

from ethosu_jobs import CONSTANTS, on_model, run_jobs
from ethosu_model import run_stream
from ethosu_networks import SINGLE, Network
from tflite_writer import serialize

NPU = api.NpuAccelerator.Ethos_U65_256
SEEDS = range(25 * int(os.environ.get("NNACCEL_TEST_SEEDS", "1")))
BRICKS, PART_KERNEL_FIRST = 0x40, 0x4
CLAMPS = [(None, None), (0, None), (-1, 1), (0, 6)]
ELEMENTWISE = {"ADD": "ADD", "SUB": "SUB", "MUL": "MUL", "MINIMUM": "MIN", "MAXIMUM": "MAX"}


def feature_map(tensor, chosen, name, plain=False):
    result = api.NpuFeatureMap()
    result.data_type = api.NpuDataType[tensor.type_name]
    result.shape = api.NpuShape3D(*map(int, tensor.shape[1:]))
    zero = 0 if plain else tensor.quant.zero_point
    result.quantization = api.NpuQuantization(np.float32(tensor.quant.scale), zero)
    if name:
        result.region = chosen[f"SET_{name}_REGION"]
        rows = result.shape.height
        bases = [chosen[f"SET_{name}_BASE0"], 0, 0, 0]
        result.tiles = api.NpuTileBox(rows, rows, result.shape.width, bases)
        if chosen[f"SET_{name}_PRECISION"] & BRICKS:
            result.layout = api.NpuLayout.NHCWB16
    return result


def address_range(chosen, name):
    return api.NpuAddressRange(*(chosen[f"SET_{name}_{x}"] for x in ("REGION", "BASE", "LENGTH")))


def elementwise(layer, chosen):
    op = api.NpuElementWiseOperation(api.NpuElementWiseOp[ELEMENTWISE[layer.name]])
    op.reversed_operands = np.prod(layer.inputs[0].shape) < np.prod(layer.inputs[1].shape)
    first, second = layer.inputs[::-1] if op.reversed_operands else layer.inputs
    scalar = second.data is not None and second.data.size == 1
    op.ifm = feature_map(first, chosen, "IFM")
    op.ifm2 = feature_map(second, chosen, None if scalar else "IFM2")
    if scalar:
        op.ifm2_scalar = (second.data.item() - second.quant.zero_point) * second.quant.scale
    return op


def windowed(layer, chosen):
    if layer.name == "CONV_2D":
        op = api.NpuConv2DOperation()
        if not chosen["SET_KERNEL_STRIDE"] & PART_KERNEL_FIRST:
            op.block_traversal = api.NpuBlockTraversal.DEPTH_FIRST
    elif layer.name == "DEPTHWISE_CONV_2D":
        op = api.NpuConvDepthWiseOperation()
    else:
        op = api.NpuPoolingOperation(api.NpuPoolingOp[layer.name.split("_")[0]])
    if "CONV" in layer.name:
        op.weights, op.biases = [address_range(chosen, "WEIGHT")], [address_range(chosen, "SCALE")]
    stride = [s if n > 1 else 1 for s, n in zip(layer.stride, layer.output.shape[1:3], strict=True)]
    op.kernel = api.NpuKernel(*layer.kernel[::-1], *stride[::-1], *layer.dilation[::-1])
    op.padding = api.NpuPadding(*layer.padding)
    op.ifm = feature_map(layer.inputs[0], chosen, "IFM", layer.name == "AVERAGE_POOL_2D")
    return op


def operation(layer, chosen):
    op = (elementwise if layer.name in ELEMENTWISE else windowed)(layer, chosen)
    op.ofm = feature_map(layer.output, chosen, "OFM", layer.name == "AVERAGE_POOL_2D")
    op.activation = api.NpuActivation(api.NpuActivationOp.NONE_OR_RELU)
    op.activation.min, op.activation.max = CLAMPS[layer.activation]
    op.block_config = api.NpuShape3D(
        *(chosen[f"SET_OFM_BLK_{axis}_M1"] + 1 for axis in ("HEIGHT", "WIDTH", "DEPTH"))
    )
    return op


def copy(chosen):
    return api.NpuDmaOperation(
        *(
            api.NpuAddressRange(
                chosen[f"SET_DMA0_{end}_REGION"], chosen[f"SET_DMA0_{end}"], chosen["SET_DMA0_LEN"]
            )
            for end in ("SRC", "DST")
        )
    )


def trace(stream, regions):
    return run_stream(stream, regions, "--trace", "--addresses-only")[1]["operations"]


def compiled(seed, sram):
    """A network, its job's regions, our trace, and the same job in the terms of Vela's API."""
    network = Network(np.random.default_rng(seed), 24).grow(4, [*SINGLE, Network.average])
    _, ((stream, regions),) = run_jobs(serialize(network), network.feeds, on_model(sram, "ethosu"))
    steps, layers, ops = trace(stream, regions), iter(network.layers), []
    for step in steps:
        if step["op"] == "OP_DMA_START":
            ops.append(copy(step["registers"]))
        elif not step["op"].endswith(("WAIT", "STOP")):
            ops.append(operation(next(layers), step["registers"]))
    assert next(layers, None) is None
    return network, regions, steps, ops


@pytest.mark.parametrize("seed", SEEDS)
def test_registers_waits_and_blocks(seed):
    _, regions, steps, ops = compiled(seed, 16 << 20 if seed % 4 else 0)
    expected = trace(api.npu_generate_register_command_stream(ops, NPU), regions)
    for ours, theirs in zip(steps, expected, strict=True):
        # For the block dependency, Vela takes the right padding as the top one.
        if ours["registers"].get("SET_IFM_PAD_TOP") != ours["registers"].get("SET_IFM_PAD_RIGHT"):
            for step in (ours, theirs):
                step["registers"].pop("SET_BLOCKDEP")
        assert (ours["op"], ours["param"]) == (theirs["op"], theirs["param"])
        assert ours["registers"] == theirs["registers"]
    for op in ops:
        if isinstance(op, api.NpuBlockOperation):
            assert op.block_config in api.npu_find_block_configs(op, NPU)


def stored(regions, place):
    assert place.region == CONSTANTS
    return bytearray(regions[CONSTANTS][place.address :][: place.length])


@pytest.mark.parametrize("seed", SEEDS)
def test_weights_and_scales(seed):
    network, regions, _, ops = compiled(seed, 0)
    for layer, op in zip(network.layers, ops, strict=True):
        if not op.weights:
            continue
        x, w, bias = layer.inputs
        depthwise = layer.name == "DEPTHWISE_CONV_2D"
        volume = w.data.astype(np.int16) - w.quant.zero_point
        theirs = api.npu_encode_weights(
            NPU,
            volume.transpose(3, 1, 2, 0) if depthwise else volume,
            layer.dilation[::-1],
            8,
            op.block_config.depth,
            depthwise,
            api.NpuBlockTraversal.DEPTH_FIRST if depthwise else op.block_traversal,
        )
        assert mlw_codec.decode(stored(regions, op.weights[0])) == mlw_codec.decode(theirs)

        first, scales, last = (
            np.float32(t.quant.scale).astype(float) for t in (x, w, layer.output)
        )
        records = b"".join(
            api.npu_encode_bias(np.int64(offset), *scaling.quantise_scale(scale))
            for offset, scale in np.broadcast(bias.data, first * scales / last)
        )
        assert stored(regions, op.biases[0]).startswith(records)
