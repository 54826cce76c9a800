#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Estimate with llvm-mca how close the Arm matrix products come to a core's multiply peak.

The figure is the cycles of a kernel's inner loop with only its multiplies, over its cycles whole.
"""

import argparse
import re
import subprocess
from pathlib import Path

# The LLVM of Debian 12 models every big core on the Cortex-A57's pipelines.
CORES = ("cortex-a55", "cortex-a76")
KERNELS = (("neon", "f32"), ("neon", "q8"), ("neondot", "q8"))
MULTIPLY = re.compile(r"fmla|smlal|sdot")


def inner_loop(library: Path, function: str) -> list[str]:
    """The loop with the most multiplies among those that hold no other branch."""
    listing = subprocess.check_output(
        ["aarch64-linux-gnu-objdump", "--no-show-raw-insn", f"--disassemble={function}", library],
        text=True,
    )
    code = {int(at, 16): text for at, text in re.findall(r"\n\s*(\w+):\t(.*)", listing)}
    loops = [
        [code[at] for at in range(int(target[1], 16), end, 4)]
        for end, text in code.items()
        if (target := re.match(r"b\.\w+\s+(\w+) <", text))
    ]
    return max(
        (loop for loop in loops if not any("<" in line for line in loop)),
        key=lambda loop: sum(bool(MULTIPLY.match(line)) for line in loop),
    )


def cycles(lines: list[str], core: str) -> int:
    report = subprocess.check_output(
        ["llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=200"],
        input="\n".join(lines),
        text=True,
    )
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of an AArch64 build")
    build = parser.parse_args().build
    print("| kernel | multiplies | instructions | stack accesses |", " | ".join(CORES), "|")
    print("|---" + "|---:" * (3 + len(CORES)) + "|")
    for isa, kind in KERNELS:
        loop = inner_loop(build / "obj/backend/cpu" / isa / "gemm.o", f"{kind}_gemm_4")
        multiplies = list(filter(MULTIPLY.match, loop))
        shares = (f"{cycles(multiplies, core) / cycles(loop, core):.0%}" for core in CORES)
        cells = (len(multiplies), len(loop) + 1, sum("[sp" in line for line in loop), *shares)
        print(f"| `{kind}_gemm_{isa}` |", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    main()
