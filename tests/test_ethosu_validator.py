# SPDX-License-Identifier: MIT
"""The module's Ethos-U65 stream validator, built in userspace."""

import json
import os

import numpy as np
import pytest
from ethosu.vela import api

from ethosu_model import FUZZ, Refused, output_of, run_stream, stream_bytes, validate
from ethosu_programs import ARENA, CONSTANTS, Program, code, edit, pipeline, random_convolution


def test_extents_are_the_least_that_the_stream_runs_in(rng):
    for _ in range(20):
        program = Program(rng)
        random_convolution(program, side=6, depth=20)
        stream = program.stream()
        needs = validate(stream)
        assert [n for n, (_, written) in enumerate(needs) if written] == [ARENA]
        regions = {n: program.memory[n][: needs[n][0]] for n in (CONSTANTS, ARENA)}
        run_stream(stream, regions)
        for n, data in regions.items():
            with pytest.raises(Refused, match=f"region {n}"):
                run_stream(stream, {**regions, n: data[:-1]})


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("OP_STOP", None, "does not end with a stop"),
        ("OP_CONV", lambda _: 1, "reserved bits"),
        ("OP_POOL", lambda _: 3, "unknown pooling mode"),
        ("OP_ELEMENTWISE", lambda _: 10, "unknown elementwise mode"),
        ("SET_IFM_REGION", lambda _: 8, "reserved bits"),
        ("SET_IFM_REGION", None, "not set"),
        ("SET_OFM_BASE0", None, "not set"),
        ("SET_IFM2_STRIDE_Y", None, "not set"),
        ("SET_IFM_PAD_RIGHT", None, "not set"),
        ("SET_DMA0_LEN", None, "not set"),
        ("SET_OFM_STRIDE_Y", lambda _: 2**40 - 16, "beyond 2 GiB"),
        ("SET_OFM_STRIDE_X", lambda _: 2**32 - 16, "beyond 2 GiB"),
        ("SET_WEIGHT_BASE", lambda base: base + 2**32, "beyond 2 GiB"),
        ("SET_WEIGHT_BASE", lambda base: base + 8, "misaligned"),
        ("SET_SCALE_LENGTH", lambda _: 144, "too short"),
        ("SET_IFM_PRECISION", lambda bits: bits | 0xC, "reserved precision"),
        ("SET_IFM_PAD_TOP", lambda _: 7, "leaves no input"),
        ("SET_KERNEL_STRIDE", lambda bits: bits | 0x41, "stride is too large"),
        ("SET_OFM_BLK_DEPTH_M1", lambda _: 2, "micro-blocks"),
        ("SET_PARALLEL_MODE", lambda _: 1, "two cores"),
        ("SET_DMA0_SRC_REGION", lambda _: 0x103, "from the SHRAM"),
        ("SET_DMA0_DST_REGION", lambda _: 0x103, "not to the look-up tables"),
        ("SET_DMA0_DST_REGION", lambda bits: bits | 0x200, "strided"),
        ("SET_DMA0_LEN", lambda _: 0, "no length"),
    ],
)
def test_a_damaged_stream_is_rejected(rng, name, change, reason):
    stream = pipeline(rng).stream()
    validate(stream)
    with pytest.raises(Refused, match=reason):
        validate(edit(stream, name, change))


@pytest.mark.parametrize(
    ("stream", "reason"),
    [
        ([], "bad stream size"),
        ([0x0004, 0], "unknown command"),
        ([0x8100, 0], "unknown command"),
        ([code("OP_IRQ"), 0], "only the last command"),
        ([0, 0], "only the last command"),
        ([code("SET_IFM_BASE0"), 0], "does not end with a stop"),
    ],
)
def test_a_malformed_stream_is_rejected(stream, reason):
    with pytest.raises(Refused, match=reason):
        validate(stream)


def add_pooling_and_elementwise(program):
    rng = program.rng
    shape = rng.integers(1, [5, 5, 20]).tolist()

    def feature_map(*size):
        return program.feature_map(np.zeros(size, np.int8))

    pooling = api.NpuPoolingOperation(api.NpuPoolingOp.AVERAGE)
    pooling.ifm_upscale = api.NpuResamplingMode.NEAREST
    doubled = feature_map(2 * shape[0], 2 * shape[1], shape[2])
    program.add(pooling, feature_map(*shape), doubled, (2, 2), (0, 0, 1, 1))
    total = api.NpuPoolingOperation(api.NpuPoolingOp.REDUCE_SUM)
    program.add(total, feature_map(*shape), feature_map(*shape[:2], 1))
    product = api.NpuElementWiseOperation(api.NpuElementWiseOp.MUL)
    product.ifm2 = feature_map(*np.where(rng.integers(2, size=3), shape, 1).tolist())
    program.add(product, feature_map(*shape), feature_map(*shape))


def test_accepted_mutants_stay_inside_their_regions(rng, tmp_path):
    count = int(os.environ.get("NNACCEL_MUTANTS", "20000"))
    first = pipeline(rng)
    streams = [first.stream()]
    for index in range(39):
        program = Program(rng, constants=first.memory[CONSTANTS])
        if index % 3:
            random_convolution(program, side=5, depth=20)
        else:
            add_pooling_and_elementwise(program)
        streams.append(program.stream())
    (tmp_path / "constants").write_bytes(first.memory[CONSTANTS])
    names = [f"stream{i}" for i in range(len(streams))]
    for name, stream in zip(names, streams, strict=True):
        (tmp_path / name).write_bytes(stream_bytes(stream))
    totals = json.loads(output_of(FUZZ, str(count), "constants", *names, cwd=tmp_path))
    print(totals)
    assert totals["mutants"] == count
    assert totals["walked"] > count / 5 and totals["completed"] > count / 50
    assert totals["too_large"] < totals["accepted"] / 100
