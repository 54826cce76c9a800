# SPDX-License-Identifier: MIT
"""The ethosu backend in an arm64 guest: through the module and its engine, to the model."""

from ethosu_jobs import REAL_MODELS
from ethosu_model import vela_file
from ethosu_networks import mobile
from guest import run_batch, run_models
from harness import assert_all_close, assert_refused, data_file
from test_vm_virt import write_model
from tflite_runners import run_litert
from tflite_writer import Quant, Tensor, serialize

GUEST = ["--arch", "arm64", "--engine", "ethosu"]
BACKENDS = ["--backends", "ethosu,cpu"]


def check_placement(result):
    macs = [(layer["macs"], layer["backend"]) for layer in result.report["layers"]]
    assert sum(n for n, backend in macs if backend == "ethosu") >= 0.95 * sum(n for n, _ in macs)
    assert "ethosu" in result.backends
    assert result.report["copied_bytes"] == 0


def test_a_split_model_and_its_form_from_vela(rng, tmp_path):
    g = mobile(rng)
    (x,) = g.outputs
    g.outputs.append(g.op("ELU", [x], Tensor(x.dtype, x.shape, x.quant)))
    g.outputs.append(g.op("SOFTMAX", [x], Tensor(x.dtype, x.shape, Quant(1 / 256, -128)), beta=1))
    path, *inputs = write_model(tmp_path, "mobile", g)
    (tmp_path / "vela.tflite").write_bytes(vela_file(path))
    runs = [[*BACKENDS, "--exact", model, *inputs] for model in (path, tmp_path / "vela.tflite")]
    for result in run_models(tmp_path, runs, *GUEST):
        assert_all_close(result.outputs, run_litert(serialize(g), [g.feeds])[0])
        check_placement(result)


def test_a_bus_error_and_a_hang_are_reported_and_pass(rng, tmp_path):
    g = mobile(rng, side=16)
    bench = ["nnaccel-bench", *BACKENDS, "--runs", 1, *write_model(tmp_path, "mobile", g)]
    commands = [bench, bench, [*bench, "--compare", "ref"]]
    bus, hang, after = run_batch(
        tmp_path, commands, *GUEST, "--fault", "bus@1", "--fault", "hang@2"
    )
    assert_refused(bus, "on ethosu", "bus error")
    assert_refused(hang, "on ethosu", "the device hung and was reset")
    assert after.returncode == 0, after.stderr


def test_real_models(tmp_path):
    runs = [[*BACKENDS, "--compare", "ref", data_file(f"models/{n}.tflite")] for n in REAL_MODELS]
    for result in run_models(tmp_path, runs, *GUEST):
        check_placement(result)
