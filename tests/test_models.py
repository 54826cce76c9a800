# SPDX-License-Identifier: MIT
"""The real .tflite models of NNACCEL_TEST_DATA: ref against LiteRT, and cpu against ref."""

import functools

import numpy as np
import pytest
from PIL import Image

import harness
from harness import CPU, REF, assert_all_close, assert_same_bytes, data_file, run
from tflite_runners import interpreter, run_library, run_litert

MODELS = harness.real_models("*.tflite")
RECURRENT = harness.real_models("*lstm*.tflite")
# Emulation is slow, so it takes models that are small or that stand for a kind.
EMULATED = [
    model
    for pattern in ("mlperf_*", "*lstm*", "dtln_*dynrange*", "kws_*", "mobilenet_*", "face_*")
    for model in harness.real_models(pattern + ".tflite")
]


def picture(name, height, width):
    with Image.open(data_file(f"images/{name}")) as image:
        return np.asarray(image.convert("RGB").resize((width, height), Image.BILINEAR))[None]


def make_inputs(model, seed=0):
    """A photograph for an image, so that a detector finds something; noise for the rest."""
    rng, inputs = np.random.default_rng(seed), []
    for detail in interpreter(model).get_input_details():
        shape, dtype = detail["shape"], detail["dtype"]
        if len(shape) == 4 and shape[3] == 3:
            unit = picture("cat.png", shape[1], shape[2]) / 255
        else:
            unit = rng.random(shape)
        if dtype == np.float32:
            inputs.append(dtype(2 * unit - 1))
        else:
            info = np.iinfo(dtype)
            inputs.append(np.rint(info.min + unit * (info.max - info.min)).astype(dtype))
    return inputs


@functools.cache
def on_cpu(model):
    """The inputs, and the outputs on one thread of the best instruction set."""
    inputs = make_inputs(model)
    return inputs, run(model, inputs, CPU, "--threads", 1).outputs


def is_integer(model):
    """Its outputs depend on no float sum, whose order an instruction set may choose."""
    return "int" in model.stem.rsplit("_", 1)[-1]


def check_cpu(model, outputs):
    if is_integer(model):
        assert_same_bytes(outputs, on_cpu(model)[1])
    else:
        assert_all_close(outputs, on_cpu(model)[1])


@pytest.mark.parametrize("model", MODELS)
def test_ref_matches_litert(model):
    inputs = make_inputs(model)
    assert_all_close(run(model, inputs, REF).outputs, run_litert(model, [inputs])[0])


@pytest.mark.parametrize("backend", ["ref", "cpu"])
@pytest.mark.parametrize("model", RECURRENT)
def test_state_carries_over(model, backend):
    runs = [make_inputs(model, seed) for seed in range(6)]
    expected = run_litert(model, runs)
    assert not np.array_equal(run_litert(model, runs[-1:])[0][0], expected[-1][0])
    actual = run_library(model, [*runs, None, runs[0]], expected[0], backend)
    for got, want in zip(actual, [*expected, expected[0]], strict=True):
        assert_all_close(got, want, lsb=backend != "ref")


@pytest.mark.parametrize("model", MODELS)
def test_cpu_matches_ref_layer_by_layer(model, native_target):
    run(model, on_cpu(model)[0], native_target, "--compare", "ref")


@pytest.mark.parametrize("model", MODELS)
def test_instruction_sets_and_threads_agree(model, native_target):
    for threads in (1, 3):
        check_cpu(model, run(model, on_cpu(model)[0], native_target, "--threads", threads).outputs)


@pytest.mark.parametrize("target", harness.EMULATED_TARGETS, ids=str)
@pytest.mark.parametrize("model", EMULATED)
def test_emulated_instruction_sets_agree(model, target):
    check_cpu(model, run(model, on_cpu(model)[0], target, "--threads", 2).outputs)


@pytest.mark.parametrize("model", MODELS)
def test_whole_model_on_cpu_matches_litert(model):
    """With fusion, which --compare turns off. Integer models need --exact to be comparable."""
    inputs = on_cpu(model)[0]
    outputs = run(model, inputs, CPU, "--exact", "--backends", "cpu,ref").outputs
    assert_all_close(outputs, run_litert(model, [inputs])[0])


@pytest.mark.parametrize("model", MODELS)
def test_no_layer_is_left_to_ref(model):
    assert run(model, (), CPU, "--backends", "cpu,ref").backends == {"cpu"}


@pytest.mark.parametrize("target", [REF, CPU], ids=str)
@pytest.mark.parametrize("name", ["mobilenet_v2_224_uint8", "mobilenet_v2_224_int8"])
@pytest.mark.parametrize(
    ("image", "labels"),
    [
        ("cat.png", {"Egyptian cat"}),
        ("coffee.png", {"espresso"}),
        ("rocket.jpg", {"missile", "projectile"}),
    ],
)
def test_mobilenet_names_the_picture(image, labels, name, target):
    scores = run(data_file(f"models/{name}.tflite"), [picture(image, 224, 224)], target).outputs[0]
    names = data_file("images/imagenet_labels.txt").read_text().splitlines()
    assert names[scores.argmax()].split(",")[0] in labels


def test_another_input_shape():
    model = data_file("models/mobilenet_v1_025_224_fp32.tflite")
    x = np.concatenate([picture(name, 200, 210) for name in ("cat.png", "coffee.png")])
    x = np.float32(x / 127.5 - 1)
    outputs = run(model, [x], REF, "--shape", "2x200x210x3").outputs
    assert_all_close(outputs, run_litert(model, [[x]])[0])
