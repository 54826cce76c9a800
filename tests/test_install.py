# SPDX-License-Identifier: MIT
"""The installed product: linking against it, and plugins built outside the tree."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from harness import BUILD, ROOT, Target, assert_close, assert_refused, bench, run
from tiny_models import add_tanh_add, node, save

SAMPLE = ROOT / "backend/sample"
SUM = "a[k] + b[k]"


def shell(command, prefix, folder, **variables):
    environment = {**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", **variables}
    return subprocess.check_output(command, shell=True, cwd=folder, env=environment, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged with DESTDIR, as a package would be, and with the sample plugin added."""
    top = tmp_path_factory.mktemp("install")
    prefix = top / "usr"
    variables = [f"O={os.path.relpath(BUILD, ROOT)}", f"PREFIX={prefix}", f"DESTDIR={top}/stage"]
    subprocess.run(["make", "-s", "-C", ROOT, "install", *variables], check=True)
    assert not prefix.exists()
    shutil.move(f"{top}/stage{prefix}", prefix)
    shell("make -s install", prefix, shutil.copytree(SAMPLE, top / "sample"))
    return prefix


@pytest.fixture
def installed(prefix):
    return Target("installed", "sample,cpu", build=prefix)


@pytest.fixture
def variant(prefix, tmp_path):
    """Build the sample plugin as NAME.so in the test's folder, with some text replaced."""

    def build(name, changes):
        source = (SAMPLE / "sample.c").read_text()
        for old, new in {'"sample"': f'"{name}"', **changes}.items():
            assert old in source
            source = source.replace(old, new)
        (tmp_path / "sample.c").write_text(source)
        shell('make -s -f "$RULES"', prefix, tmp_path, RULES=str(SAMPLE / "Makefile"))
        (tmp_path / "sample.so").rename(tmp_path / f"{name}.so")
        return Target(name, f"{name},cpu", {"NNACCEL_PLUGIN_PATH": str(tmp_path)}, build=prefix)

    return build


@pytest.mark.parametrize(
    "command",
    [
        "cc -Wall -Wextra -Werror first.c $(pkg-config --cflags --libs nnaccel)",
        "cc -static first.c $(pkg-config --static --cflags --libs nnaccel)",
    ],
    ids=["shared", "static"],
)
def test_the_first_program_of_the_manual(prefix, tmp_path, command):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/first-program.md").read_text(), re.DOTALL)[
        1
    ]
    (tmp_path / "first.c").write_text(source)
    shell(command, prefix, tmp_path)
    add_tanh_add(tmp_path)
    printed = shell("./a.out chain.onnx", prefix, tmp_path, LD_LIBRARY_PATH=f"{prefix}/lib")
    assert float(printed.split()[-1]) == pytest.approx(3 * np.tanh(1), rel=1e-4)


def test_each_header_stands_alone(prefix):
    headers = sorted(path.name for path in (prefix / "include/nnaccel").iterdir())
    assert headers == sorted(path.name for path in ROOT.glob("libnnaccel/include/nnaccel/*.h"))
    shell("cc -std=c11 -pedantic-errors -fsyntax-only -I. nnaccel/*.h", prefix, prefix / "include")


@pytest.mark.parametrize("library", ["--dynamic libnnaccel.so", "libnnaccel.a"])
def test_the_library_exports_its_headers_and_no_more(prefix, library):
    text = "".join(path.read_text() for path in prefix.glob("include/nnaccel/*.h"))
    declared = set(re.findall(r"^NNA_API [^(]*\b(nna_\w+)\(", text, re.MULTILINE))
    symbols = shell(f"nm --extern-only --defined-only {library}", prefix, prefix / "lib")
    assert set(re.findall(r" [B-Za-z] (\w+)", symbols)) == declared


def test_a_plugin_exports_one_symbol(prefix):
    for plugin in (prefix / "lib/nnaccel").iterdir():
        symbols = shell(f"nm --dynamic --defined-only {plugin.name}", prefix, plugin.parent)
        assert symbols.split()[2::3] == ["nnaccel_backend"]


def test_a_model_split_between_sample_and_cpu(tmp_path, rng, installed):
    x = rng.standard_normal((3, 50), np.float32)
    result = run(add_tanh_add(tmp_path), [x], installed, "--compare", "ref")
    assert_close(result.outputs[0], 3 * np.tanh(x + 1))
    assert [(layer["backend"], layer["refusals"]) for layer in result.report["layers"]] == [
        ("sample", ""),
        ("cpu", "sample: it only adds"),
        ("sample", ""),
        ("sample", ""),
    ]
    assert result.report["copied_bytes"] == 0
    text = bench("--runs", 1, tmp_path / "chain.onnx", target=installed).stdout
    assert "3 layers on sample" in text and "sample: it only adds" in text


def test_only_the_named_backends_are_used(tmp_path, installed):
    process = bench("--backends", "sample", add_tanh_add(tmp_path), target=installed)
    assert_refused(process, "second", "it only adds")


def test_bad_plugins_are_named_and_the_others_load(tmp_path, variant):
    variant("future", {"= NNA_BACKEND_ABI": "= NNA_BACKEND_ABI + 1"})
    variant("hidden", {"*nnaccel_backend": "*another_name"})
    variant("lame", {".run = sample_run": ".run = 0 ? sample_run : NULL"})
    target = variant("working", {})
    whole = (tmp_path / "working.so").read_bytes()
    (tmp_path / "cut.so").write_bytes(whole[: len(whole) // 3])
    (tmp_path / "junk.so").write_text("not a library")

    result = run(add_tanh_add(tmp_path), [], target)
    assert result.backends == {"working", "cpu"}
    causes = {
        "cut": "truncated",
        "future": "ABI",
        "hidden": "nnaccel_backend",
        "junk": "too short",
        "lame": "call",
    }
    for line, (name, cause) in zip(result.stderr.splitlines(), causes.items(), strict=True):
        assert f"{name}.so was not loaded" in line and cause in line


def test_the_plugin_path_overrides_the_installed_plugin(variant):
    target = variant("sample", {"in plain C": "from elsewhere"})
    process = bench("--list", target=target)
    assert "from elsewhere" in process.stdout and not process.stderr


@pytest.mark.parametrize(
    ("wrong_sum", "words"),
    [
        (f"a == b ? 1.001f * ({SUM}) : {SUM}", ['"third"', "faulty", "0.001"]),
        (f'k == 7 ? __builtin_nanf("") : {SUM}', ['"first"', "NaN"]),
        (f"{SUM} + (i > 0)", ["fusing", '"y"']),
    ],
    ids=["inexact", "nan", "fused"],
)
def test_compare_names_the_first_layer_that_differs(tmp_path, variant, wrong_sum, words):
    args = ("--json", "--runs", 1, "--compare", "ref", add_tanh_add(tmp_path))
    process = bench(*args, target=variant("faulty", {SUM: wrong_sum}))
    assert_refused(process, *words)
    assert not json.loads(process.stdout)["compare"]["passed"]


@pytest.mark.parametrize(("error", "args", "status"), [(1, [], 0), (2, [], 1), (1, ["--exact"], 1)])
def test_compare_allows_quantized_layers_one_step(tmp_path, variant, error, args, status):
    x = np.arange(8, dtype=np.int8)
    nodes = [
        node("DequantizeLinear", ["x", "scale", "zero"], "real"),
        node("Add", ["real", "real"], "sum"),
        node("QuantizeLinear", ["sum", "scale", "zero"], "y"),
    ]
    constants = {"scale": np.array(1, np.float32), "zero": np.array(0, np.int8)}
    model = save(tmp_path / "m", nodes, {"x": x}, {"y": x}, constants)
    np.save(tmp_path / "x.npy", x)
    target = variant("faulty", {"float ": "int8_t ", "NNA_F32": "NNA_I8", SUM: f"{SUM} + {error}"})
    args = [*args, "--json", "--runs", 1, "--compare", "ref", "--input", tmp_path / "x.npy"]
    process = bench(*args, model, target=target)
    assert process.returncode == status
    assert json.loads(process.stdout)["compare"]["max_lsb"] == error


def test_compare_counts_what_the_other_backend_cannot_run(tmp_path, installed):
    result = run(add_tanh_add(tmp_path), [], installed, "--backends", "cpu", "--compare", "sample")
    assert (result.report["compare"]["layers"], result.report["compare"]["skipped"]) == (3, 1)
