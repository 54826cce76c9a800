# SPDX-License-Identifier: MIT
"""The model of the Ethos-U65, on streams that Vela wrote."""

import numpy as np
import pytest
from ethosu.vela import api

from ethosu_model import Refused, run_stream
from ethosu_programs import (
    ARENA,
    CONSTANTS,
    Program,
    edit,
    pipeline,
    random_convolution,
    random_values,
)


@pytest.mark.parametrize("batch", range(4))
def test_random_convolutions_give_exact_sums(rng, batch):
    for _ in range(25):
        program = Program(rng)
        ofm, expected = random_convolution(program)
        np.testing.assert_array_equal(program.run(ofm), expected)


@pytest.mark.parametrize(
    ("mode", "oracle"),
    [("SUB", np.subtract), ("MIN", np.minimum), ("MAX", np.maximum), ("MUL", np.multiply)],
)
def test_broadcasting_and_operand_order(rng, mode, oracle):
    for bits in range(16):
        shape = (3, 5, 19)
        small = [1 if bits >> axis & 1 else size for axis, size in enumerate(shape)]
        a, b = (random_values(rng, s, np.int16).astype(np.int32) for s in (shape, small))
        program = Program(rng)
        op = api.NpuElementWiseOperation(api.NpuElementWiseOp[mode])
        op.ifm2, op.reversed_operands, op.rescale = program.feature_map(b), bits >= 8, (1, 0)
        program.add(op, program.feature_map(a), program.feature_map(np.zeros_like(a)))
        expected = oracle(b, a) if op.reversed_operands else oracle(a, b)
        np.testing.assert_array_equal(program.run(op.ofm), expected)


def test_traffic_counts_each_fetch(rng):
    program = Program(rng, plain=True)
    ifm, ofm = (program.feature_map(np.zeros((4, 4, 32), np.int8)) for _ in range(2))
    weights = np.ones((32, 3, 3, 32), np.int16)
    conv = program.convolve(ifm, ofm, weights, np.zeros(32), (1, 1), (1, 1), (1, 1, 1, 1))
    conv.block_config = api.NpuShape3D(2, 4, 32)
    _, report = run_stream(program.stream(), program.memory, "--trace")
    # Two blocks, each with three rows of input and all the constants.
    assert report["read_bytes"][:2] == [2 * len(program.memory[CONSTANTS]), 2 * 3 * 4 * 32]
    assert report["written_bytes"][:2] == [0, 4 * 4 * 32]
    assert report["macs"] == 4 * 4 * weights.size
    assert [step["op"] for step in report["operations"]] == ["OP_CONV", "OP_STOP"]
    assert report["operations"][0]["registers"]["SET_OFM_BASE0"] == ofm.tiles.addresses[0]


@pytest.mark.parametrize(
    ("name", "which", "change", "reason"),
    [
        ("OP_STOP", 0, None, "without OP_STOP"),
        ("OP_CONV", 0, lambda _: 1, "reserved bits"),
        ("OP_DMA_WAIT", 0, None, "OP_DMA_WAIT is missing"),
        ("OP_DMA_WAIT", 0, lambda _: 1, "OP_DMA_WAIT is missing"),
        ("OP_DMA_WAIT", 1, None, "OP_DMA_WAIT is missing"),
        ("OP_KERNEL_WAIT", 0, None, "OP_KERNEL_WAIT is missing"),
        ("OP_DMA_START", 1, None, "table 1 has not been loaded"),
        ("SET_BLOCKDEP", 0, lambda _: 1, "SET_BLOCKDEP 1 lets the IFM be read"),
        ("SET_IFM_STRIDE_Y", 0, None, "no SET_IFM_STRIDE_Y"),
        ("SET_IFM_PRECISION", 0, lambda bits: bits | 0x40, "IFM is not aligned to 16"),
        ("SET_WEIGHT_BASE", 0, lambda base: base - 8, "not aligned to 16"),
        ("SET_WEIGHT_LENGTH", 0, lambda length: length - 32, "ends inside a slice"),
        ("SET_KERNEL_WIDTH_M1", 0, lambda _: 1, "has 4608 weights, not 3072"),
        ("SET_SCALE_LENGTH", 0, lambda _: 144, "fewer records"),
        ("SET_OFM_BLK_WIDTH_M1", 0, lambda _: 2, "micro-blocks"),
        ("SET_OFM_BLK_WIDTH_M1", 0, lambda _: 63, "SHRAM banks"),
        ("SET_IFM_IB_END", 0, lambda end: end - 1, "the IFM block"),
        ("SET_AB_START", 0, lambda start: start + 1, "the accumulators"),
        ("SET_IFM2_IB_START", 0, lambda _: 40, "the IFM2 block"),
        ("SET_OFM_BASE0", 0, lambda _: 0, "OFM overwrites the IFM"),
        ("SET_OFM_BASE0", 0, lambda _: 2**20, f"of region {ARENA}"),
        ("SET_OFM_REGION", 0, lambda _: 5, "region 5, which has 0"),
    ],
)
def test_what_would_break_hardware_is_refused(rng, name, which, change, reason):
    program = pipeline(rng)
    run_stream(program.stream(), program.memory)
    with pytest.raises(Refused, match=reason):
        run_stream(edit(program.stream(), name, change, which), program.memory)


def test_an_unknown_command_is_refused():
    with pytest.raises(Refused, match="at byte 4: unknown command code 0x0004"):
        run_stream([0x0012, 0x0004, 0], {})
