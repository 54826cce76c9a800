# SPDX-License-Identifier: MIT
"""ONNX's own node tests. Each must pass or be refused as unsupported; none may be wrong.

The tests feed shapes, axes and the like as graph inputs, while nnaccel needs them to be constants,
as they are in real models. So a case that is refused for that is tried again with its small inputs
as initializers, and then with all of them.

A case has "passed" within its own elementwise tolerance. It is "close" if it misses that but keeps
nnaccel's bound on the relative L2 error, as where the expected value is rounding noise around 0.
Run this file to print the counts:

    python tests/test_onnx_nodes.py ref
"""

import collections
import functools
import re
import sys
import tempfile
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import harness
from harness import CPU, REF, BenchError

VERDICTS = ("passed", "close", "refused", "wrong")
# With onnx as pinned in requirements.txt.
PASSING = 1418


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return collect_testcases(None)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_tensor(value):
    return isinstance(value, np.ndarray | np.generic)


def attempts(inputs):
    """Which inputs to turn into initializers."""
    tensors = {i for i, x in enumerate(inputs) if is_tensor(x)}
    yield set()
    yield {i for i in tensors if i and inputs[i].ndim <= 1 and inputs[i].size <= 16}
    yield tensors


def run_case(case, inputs, frozen, target):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    live = []
    with tempfile.TemporaryDirectory() as folder:
        for index, (info, value) in enumerate(zip(model.graph.input, inputs, strict=True)):
            if index in frozen:
                model.graph.initializer.append(
                    numpy_helper.from_array(np.asarray(value), info.name)
                )
            elif is_tensor(value) and value.dtype != object:
                live.append(value)
        (path := Path(folder) / "model.onnx").write_bytes(model.SerializeToString())
        return harness.run(path, live, target, "--threads", 1).outputs


def check_output(case, actual, expected):
    """Whether it meets the case's own tolerance; raises if it is past nnaccel's bound too."""
    if case.model.graph.node[0].op_type == "NonMaxSuppression":
        assert np.all(actual[len(expected) :] == -1)
        actual = actual[: len(expected)]
    if expected.dtype == ml_dtypes.bfloat16:
        actual = actual.view(expected.dtype)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return True
    # ONNX's runner widens the tolerance for bfloat16 in the same way.
    rtol = max(case.rtol, 2**-6) if expected.dtype == ml_dtypes.bfloat16 else case.rtol
    bound = harness.FP16_TOLERANCE if expected.itemsize == 2 else harness.FLOAT_TOLERANCE
    actual, expected = np.float64(actual), np.float64(expected)
    if np.allclose(actual, expected, rtol, case.atol, equal_nan=True):
        return True
    harness.assert_close(actual, expected, tolerance=bound)
    return False


def judge(case, target):
    """One of VERDICTS, and why."""
    inputs, expected = ([as_array(x) for x in side] for side in case.data_sets[0])
    for frozen in attempts(inputs):
        try:
            outputs = run_case(case, inputs, frozen, target)
            pairs = zip(outputs, map(np.asarray, expected), strict=True)
            return "passed" if all([check_output(case, *pair) for pair in pairs]) else "close", ""
        except BenchError as error:
            reason = str(error).split("model.onnx: ")[-1]
            if error.status != 1 or not re.match("unsupported|the model has opset", reason):
                return "wrong", reason
            if "not a constant" not in reason:
                break
        except AssertionError as error:
            return "wrong", " ".join(str(error).split())[:300]
    return "refused", reason


def judge_all(target):
    verdicts = collections.defaultdict(dict)
    for case in cases():
        verdict, reason = judge(case, target)
        verdicts[verdict][case.name] = reason
    return verdicts


@pytest.mark.parametrize("target", [REF, CPU], ids=str)
def test_node_tests(target):
    verdicts = judge_all(target)
    assert verdicts["wrong"] == {}
    assert len(verdicts["passed"]) + len(verdicts["close"]) == PASSING


if __name__ == "__main__":
    results = judge_all(harness.Target(sys.argv[1], sys.argv[1]))
    for kind in VERDICTS[1:]:
        for name, why in results[kind].items():
            print(f"{kind} {name}: {why}")
    print(*(f"{len(results[kind])} {kind}" for kind in VERDICTS), sep=", ")
