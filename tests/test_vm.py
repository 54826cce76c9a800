# SPDX-License-Identifier: MIT
"""nnaccel-vm itself, and the kselftests on each kernel."""

import subprocess

import pytest

import harness
from guest import ARCHES, HOST_ARCH, vm


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
@pytest.mark.parametrize("arch", ARCHES)
def test_kselftests(arch, kernel, record_property):
    build = harness.BUILD if arch == HOST_ARCH else harness.CROSS_BUILD
    harness.require((build / "kselftest/test_ioctl").exists(), "run `make test-programs`")
    options = ["--arch", arch, "--kernel", kernel, "--fault", "labelled"]
    process = vm(*options, "--module", "kmod/example", "tests/kselftest/run", build / "kselftest")
    record_property("tap", process.stdout)
    assert process.returncode == 0, process.stdout + process.stderr


def test_command_arguments_output_and_status(tmp_path):
    shared, other = tmp_path / "it's, shared", tmp_path / "other"
    shared.mkdir()
    other.write_text("host")
    words = ["a b", "$HOME", "'", '"', "", "two\nlines", "*"]
    script = """
        printf '[%s]' "$@"; pwd >here; cat ../other >/dev/stderr; echo guest >../other
        touch /etc/nnaccel-test 2>/dev/null && echo writable; sleep 1000 & exit 7
    """
    options = ["--engine", "none", "--share", shared]
    process = vm(*options, "--", "sh", "-c", script, "sh", *words, cwd=shared)
    assert (process.returncode, process.stdout) == (7, "".join(f"[{word}]" for word in words))
    assert process.stderr.endswith("host")
    assert (shared / "here").read_text() == f"{shared}\n"
    assert other.read_text() == "host"


def test_a_kernel_bug_is_a_failure():
    process = vm("--engine", "none", "--", "sh", "-c", "echo '<1>BUG: a test' >/dev/kmsg")
    assert process.returncode == 125
    assert "BUG: a test" in process.stderr


@pytest.mark.parametrize(
    "arguments", [[], ["--arch", "mips", "true"], ["--share", "/nowhere", "true"], ["--kernel"]]
)
def test_wrong_usage(arguments):
    harness.assert_refused(vm(*arguments), "nnaccel-vm: ", status=2)


def test_uapi_has_one_layout_for_32_and_64_bits(tmp_path):
    """i386 aligns 64-bit fields to 4 bytes, so any hidden padding would show as a difference."""
    harness.require(HOST_ARCH == "amd64", "needs an x86 compiler")
    headers = sorted((harness.ROOT / "uapi").glob("nnaccel_*.h"))
    names = [
        line.split()[1]
        for header in headers
        for line in header.read_text().splitlines()
        if line.startswith("struct ")
    ]
    source = tmp_path / "sizes.c"
    source.write_text(
        "".join(f'#include "{header}"\n' for header in headers)
        + "".join(f"char {name}[sizeof(struct {name})];\n" for name in names)
    )

    def sizes(bits):
        includes = ["-I/usr/include/libdrm", "-idirafter", "/usr/include/x86_64-linux-gnu"]
        command = ["gcc", f"-m{bits}", *includes, "-S", "-o-", source]
        text = subprocess.check_output(command, text=True)
        return [line for line in text.splitlines() if ".size" in line]

    assert len(sizes(64)) == len(names)
    assert sizes(32) == sizes(64)
