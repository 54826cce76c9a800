# SPDX-License-Identifier: MIT
"""docs/operators.md ends with the table that the code gives. Run as a script, this rewrites it."""

import os
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, VULKAN, require

PAGE = ROOT / "docs/operators.md"
PROGRAM = BUILD / "tests/operator_table"
PLUGINS = [BUILD / f"lib/nnaccel/{name}.so" for name in ("vulkan", "ethosu")]


def current_page():
    for path in (PROGRAM, *PLUGINS, *VULKAN.needs):
        require(Path(path).exists(), f"{path} is missing")
    table = subprocess.check_output(
        [PROGRAM, "ref", "cpu", *PLUGINS], env={**os.environ, **VULKAN.env}, encoding="utf-8"
    )
    return PAGE.read_text().partition("| layer |")[0] + table


def test_the_page_is_current():
    assert PAGE.read_text() == current_page(), "run make operator-page"


if __name__ == "__main__":
    PAGE.write_text(current_page())
