# SPDX-License-Identifier: MIT
"""Whole models on the model of the NPU: beside Vela, and as Vela has compiled them."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from ethosu_figures import npu_part, ours, theirs
from ethosu_jobs import REAL_MODELS, on_model
from ethosu_model import vela, vela_file
from ethosu_networks import mobile
from harness import CPU, REF, assert_all_close, assert_refused, bench, data_file, run
from tflite_random import RandomGraph, like
from tflite_runners import run_litert
from tflite_writer import Tensor, serialize, to_bytes

REGOR = "--debug-force-regor"


def check_against_vela(model, sram):
    a, b = ours(model, sram), theirs(vela(model, f"--arena-cache-size={sram}"))
    assert a.weights <= 1.05 * b.weights
    assert a.dram <= b.dram
    assert a.dram + a.sram <= b.dram + b.sram


@pytest.mark.parametrize("kib", [96, 384])
def test_size_and_traffic(rng, kib):
    g = mobile(rng)
    model = serialize(g)
    check_against_vela(model, kib << 10)
    actual = run(model, g.feeds, on_model(kib << 10, "ethosu")).outputs
    assert_all_close(actual, run_litert(model, [g.feeds])[0])


@pytest.mark.parametrize("name", REAL_MODELS)
def test_size_and_traffic_of_real_models(name):
    check_against_vela(npu_part(data_file(f"models/{name}.tflite")), 384 << 10)


@pytest.mark.parametrize("name", [*REAL_MODELS, "movenet_lightning_192_int8"])
def test_real_models(name):
    path = data_file(f"models/{name}.tflite")
    exact = run(path, [], on_model(96 << 10), "--exact")
    assert_all_close(exact.outputs, run(path, [], REF).outputs)
    run(path, [], on_model(), "--compare", "ref")


@pytest.fixture(scope="module")
def mixed():
    """Two inputs and two outputs on the NPU, then a layer that Vela leaves, then the NPU again."""
    g = RandomGraph(np.random.default_rng(0))
    shape = (1, 7, 9, 5)

    def made(quant=None):
        return Tensor(np.int8, shape, quant or g.quant("qi8", -4, 4))

    a, b = g.tensor("qi8", shape), g.tensor("qi8", shape)
    total = g.op("ADD", [a, b], made(), fusedActivationFunction=0)
    product = g.op("MUL", [a, total], made(), fusedActivationFunction=0)
    left = g.op("ELU", [g.op("RELU6", [product], made(product.quant))], made())
    g.outputs += [total, g.op("SUB", [left, b], made(), fusedActivationFunction=0)]
    return g, serialize(g)


@pytest.mark.parametrize(
    "options", [(), (REGOR,), (REGOR, "--cop-format=COP2")], ids=["py", "regor", "cop2"]
)
def test_compiled_by_vela(mixed, options):
    g, model = mixed
    compiled, expected = vela_file(model, *options), run(model, g.feeds, REF).outputs
    for sram in (0, 384 << 10):
        result = run(compiled, g.feeds, on_model(sram))
        assert_all_close(result.outputs, expected)
        assert result.kernels.count("vela") == 2


def test_compiled_by_vela_for_more_sram_than_there_is(rng):
    g = mobile(rng)
    model = serialize(g)
    actual = run(vela_file(model), g.feeds, on_model(16 << 10)).outputs
    assert_all_close(actual, run_litert(model, [g.feeds])[0])


@pytest.fixture(scope="module")
def small():
    g = RandomGraph(np.random.default_rng(0))
    x = g.tensor("qi8", (1, 4, 4, 8))
    y = like(x)
    y.shape = x.shape
    g.outputs.append(g.op("ADD", [x, x], y, fusedActivationFunction=0))
    return serialize(g)


def refuses(tmp_path, model, words, *args, target=None):
    (tmp_path / "model").write_bytes(model)
    assert_refused(bench(*args, tmp_path / "model", target=target or on_model()), words)


def test_vela_for_another_setting_is_refused(tmp_path, small):
    refuses(tmp_path, vela_file(small, "--accelerator-config=ethos-u55-128"), "another NPU")
    separate = vela_file(small, REGOR, "--cop-format=COP2", "--separate-io-regions")
    refuses(tmp_path, separate, "--separate-io-regions")


def test_damaged_or_misused_vela_file_is_refused(tmp_path, small):
    compiled = vela_file(small)
    refuses(tmp_path, compiled, "compiled for another device", target=CPU)
    refuses(tmp_path, compiled, "compiled it for int8 1x4x4x8", "--shape", "1x8x8x8")
    refuses(tmp_path, compiled.replace(b"COP1", b"COP9"), "not a command stream")
    refuses(tmp_path, compiled.replace(b"OfflineMemory", b"OfflineNemory"), "memory plan")

    model = schema.ModelT.InitFromPackedBuf(compiled, 0)
    graph = model.subgraphs[0]
    graph.tensors[graph.operators[0].inputs[2]].shape = [16]
    refuses(tmp_path, to_bytes(model), "an offset into the arena")
