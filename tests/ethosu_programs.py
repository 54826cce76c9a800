# SPDX-License-Identifier: MIT
"""Small Ethos-U65 command streams, written by Vela's API, and ways to damage them."""

import itertools

import numpy as np
from ethosu.vela import api
from ethosu.vela.ethos_u55_regs.ethos_u55_regs import cmd0, cmd1

from ethosu_model import run_stream

U65 = api.NpuAccelerator.Ethos_U65_256
CONSTANTS, ARENA, SHRAM = 0, 1, 0x103
LUT_ADDRESS = 46 * 1024
PAYLOAD = 0x4000


class Program:
    """Operations over two regions. Feature maps get random layouts and tiles unless `plain`."""

    def __init__(self, rng, plain=False, constants=None):
        self.rng, self.plain = rng, plain
        self.memory = {CONSTANTS: bytearray() if constants is None else constants}
        self.memory[ARENA] = bytearray()
        self.operations = []

    def put(self, region, data):
        start = len(self.memory[region])
        self.memory[region] += bytes(data) + bytes(-len(data) % 16)
        return api.NpuAddressRange(region, start, len(self.memory[region]) - start)

    def feature_map(self, values, zero_point=0):
        height, width, depth = values.shape
        size = values.itemsize
        fm = api.NpuFeatureMap()
        fm.region, fm.shape = ARENA, api.NpuShape3D(*values.shape)
        fm.data_type = api.NpuDataType[values.dtype.name.upper()]
        fm.quantization = api.NpuQuantization(1.0, zero_point)
        if not self.plain and self.rng.integers(2):
            fm.layout = api.NpuLayout.NHCWB16
            brick_row = 16 * size * width
            fm.strides = api.NpuShape3D(brick_row * -(-depth // 16), 16 * size, brick_row)
        else:
            fm.strides = api.NpuShape3D(width * depth * size, depth * size, size)
        cut = (height, height, width)
        if not self.plain:
            cut = [int(self.rng.integers(1, n + 1)) for n in cut]
        tiles = [self.put(ARENA, bytes(height * fm.strides.height)).address for _ in range(4)]
        fm.tiles = api.NpuTileBox(*cut, tiles)
        np.frombuffer(self.memory[ARENA], values.dtype)[_positions(fm)] = values
        return fm

    def add(self, operation, ifm, ofm, kernel=(1, 1), padding=(0, 0, 0, 0)):
        """`kernel` is the arguments of NpuKernel; the block is any that Vela accepts."""
        operation.ifm, operation.ofm = ifm, ofm
        if not isinstance(operation, api.NpuElementWiseOperation):
            operation.kernel, operation.padding = api.NpuKernel(*kernel), api.NpuPadding(*padding)
        blocks = api.npu_find_block_configs(operation, U65)
        operation.block_config = blocks[-1 if self.plain else self.rng.integers(len(blocks))]
        self.operations.append(operation)
        return operation

    def convolve(self, ifm, ofm, weights, bias, stride, dilation, padding, depthwise=False):
        """Plain sums, with a scale of one. `weights` is OHWI; pairs are (y, x)."""
        order = api.NpuBlockTraversal.DEPTH_FIRST
        if not depthwise and not self.plain and self.rng.integers(2):
            order = api.NpuBlockTraversal.PART_KERNEL_FIRST
        op = api.NpuConvDepthWiseOperation() if depthwise else api.NpuConv2DOperation()
        op.block_traversal = order
        kernel = (weights.shape[2], weights.shape[1], *stride[::-1], *dilation[::-1])
        self.add(op, ifm, ofm, kernel, padding)
        bits, depth = ifm.data_type.size_in_bits(), op.block_config.depth
        encoded = api.npu_encode_weights(
            U65, weights, dilation[::-1], bits, depth, depthwise, order
        )
        records = b"".join(api.npu_encode_bias(np.int64(b), 1, 0) for b in bias)
        op.weights, op.biases = [self.put(CONSTANTS, encoded)], [self.put(CONSTANTS, records)]
        return op

    def look_up(self, operation, table, slot):
        """Give the last operation a table, with the DMA that loads it."""
        source = self.put(CONSTANTS, table.tobytes())
        target = api.NpuAddressRange(SHRAM, LUT_ADDRESS + 256 * slot, source.length)
        self.operations.insert(-1, api.NpuDmaOperation(source, target))
        operation.activation = api.NpuActivation(api.NpuActivationOp.TABLE_LOOKUP)
        operation.activation.lookup_table_index = slot

    def stream(self):
        return api.npu_generate_register_command_stream(self.operations, U65)

    def run(self, ofm):
        after, _ = run_stream(self.stream(), self.memory)
        return np.frombuffer(after[ARENA], ofm.data_type.name.lower())[_positions(ofm)]


def _positions(fm):
    """Each element's index in its region."""
    y, x, c = np.indices(fm.shape)
    size = fm.data_type.size_in_bytes()
    right = x >= fm.tiles.width_0
    top = np.where(right, fm.tiles.height_1, fm.tiles.height_0)
    below = y >= top
    brick = fm.strides.depth if fm.layout == api.NpuLayout.NHCWB16 else 16 * size
    offset = np.array(fm.tiles.addresses)[2 * below + right] + c // 16 * brick + c % 16 * size
    offset += (y - below * top) * fm.strides.height
    return (offset + (x - right * fm.tiles.width_0) * fm.strides.width) // size


def random_values(rng, shape, dtype):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def random_weights(rng, shape):
    """Spread so that the encoder uses each of its modes: palettes, zero runs, no compression."""
    spread = rng.choice([0, 1, 5, 30, 255])
    weights = rng.integers(-spread, spread + 1, shape)
    if rng.integers(2):
        weights = rng.normal(0, spread / 4, shape).round()
    if rng.integers(3) == 0:
        weights = rng.choice(rng.integers(-255, 256, rng.integers(2, 40)), shape)
    kept = rng.random(shape) < rng.choice([1, 1, 0.5, 0.1, 0.02])
    return np.clip(weights * kept, -255, 255).astype(np.int16)


def random_convolution(program, side=12, depth=70):
    """Adds a convolution with 32-bit output; returns its OFM and what that must hold."""
    rng = program.rng

    def pair(low, high):
        return tuple(rng.integers(low, high + 1, 2).tolist())

    depthwise = bool(rng.integers(3) == 0)
    size, stride, dilation = pair(1, rng.choice([1, 3, side - 2])), pair(1, 3), pair(1, 2)
    reach = [(k - 1) * d + 1 for k, d in zip(size, dilation, strict=True)]
    before, after = ([int(rng.integers((r + 1) // 2)) for r in reach] for _ in range(2))
    out, (channels, filters) = pair(1, side), pair(1, depth)
    filters = channels if depthwise else filters
    shape = [(out[i] - 1) * stride[i] + reach[i] - before[i] - after[i] for i in range(2)]
    x = random_values(rng, (*shape, channels), rng.choice(["int8", "uint8", "int16"]))
    zero_point = 0 if x.itemsize == 2 else int(x.flat[0])
    x = x // 64 if x.itemsize == 2 else x
    weights = random_weights(rng, (filters, *size, 1 if depthwise else channels))
    bias = rng.integers(-(2**20), 2**20, filters)

    padded = np.pad(x.astype(np.int64) - zero_point, [*zip(before, after, strict=True), (0, 0)])
    expected = np.zeros((*out, filters), np.int64) + bias
    for ky, kx in itertools.product(*map(range, size)):
        taps = padded[ky * dilation[0] :: stride[0], kx * dilation[1] :: stride[1]]
        taps, w = taps[: out[0], : out[1]], weights[:, ky, kx].astype(np.int64)
        expected += taps * w[:, 0] if depthwise else taps @ w.T

    ifm = program.feature_map(x, zero_point)
    ofm = program.feature_map(np.zeros(expected.shape, np.int32))
    program.convolve(ifm, ofm, weights, bias, stride, dilation, (*before, *after), depthwise)
    return ofm, expected


def pipeline(rng):
    """DMA of weights, a convolution, a pooling that reads it, and an addition with a table."""
    program = Program(rng, plain=True)
    a, b, c, d = (program.feature_map(random_values(rng, (6, 6, 16), np.int8)) for _ in range(4))
    weights = rng.integers(-127, 128, (16, 3, 3, 16)).astype(np.int16)
    conv = program.convolve(a, b, weights, np.zeros(16), (1, 1), (1, 1), (1, 1, 1, 1))
    buffer = program.put(ARENA, bytes(conv.weights[0].length))
    program.operations.insert(0, api.NpuDmaOperation(conv.weights[0], buffer))
    conv.weights = [buffer]
    program.add(api.NpuPoolingOperation(api.NpuPoolingOp.MAX), b, c, (3, 3), (1, 1, 1, 1))
    addition = api.NpuElementWiseOperation(api.NpuElementWiseOp.ADD)
    addition.ifm2 = a
    program.look_up(program.add(addition, c, d), random_values(rng, 256, np.int8), 1)
    spare = program.put(ARENA, bytes(64))
    result = api.NpuAddressRange(ARENA, d.tiles.addresses[0], 64)
    program.operations.append(api.NpuDmaOperation(result, spare))
    return program


def code(name):
    """The code of a command, from Vela's tables."""
    name = f"NPU_{name}"
    return cmd0[name].value if name in cmd0.__members__ else cmd1[name].value | PAYLOAD


def edit(stream, name, change, which=0):
    """A copy in which a function changes the nth command of a name; None drops the command."""
    words, result, seen = iter(stream), [], itertools.count()
    for word in words:
        command = [word, next(words)] if word & PAYLOAD else [word]
        if word & 0xFFFF != code(name) or next(seen) != which:
            result += command
        elif change and word & PAYLOAD:
            value = change(word >> 16 << 32 | command[1])
            result += [code(name) | value >> 32 << 16, value & 0xFFFFFFFF]
        elif change:
            result.append(code(name) | change(word >> 16) << 16)
    return result
