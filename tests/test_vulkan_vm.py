# SPDX-License-Identifier: MIT
"""Vulkan on both sides of the module: under the virt device, and in the guest on its buffers."""

from guest import run_batch, run_models
from harness import BUILD, CPU, assert_same_bytes, run
from test_tflite_ops import build
from vulkan_targets import PORTABLE


def test_a_guests_job_runs_on_the_hosts_vulkan_device(tmp_path, monkeypatch):
    PORTABLE.command()
    monkeypatch.setenv("VK_ICD_FILENAMES", PORTABLE.env["VK_ICD_FILENAMES"])
    model = tmp_path / "model.tflite"
    model.write_bytes(build(["CONV_2D-qu8", "ADD-qi8"], 0)[1])
    (result,) = run_models(tmp_path, [["--backends", "virt", model]], "--host-backends", "vulkan")
    assert result.backends == {"virt"}
    assert_same_bytes(result.outputs, run(model, (), CPU).outputs)


def test_the_guests_vulkan_uses_module_buffers_in_place(tmp_path):
    PORTABLE.command()
    driver = f"VK_ICD_FILENAMES={PORTABLE.env['VK_ICD_FILENAMES']}"
    command = ["env", driver, BUILD / "tests/vulkan_sharing", "module"]
    (process,) = run_batch(tmp_path, [command], "--host-backends", "ref")
    assert process.returncode == 0, process.stdout + process.stderr
