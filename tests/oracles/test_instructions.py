"""The linker keeps one copy of an inline function, so a copy that was compiled for AVX can reach any processor."""

import platform
import re
import subprocess
from pathlib import Path

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it reads x86 instructions")
def test_only_dispatched_bodies_hold_avx(bin_dir: Path) -> None:
    command = ["objdump", "--disassemble", "--no-show-raw-insn", bin_dir / "bistable"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    with_avx = [function.split("\n")[0] for function in listing.split("\n\n") if re.search(r":\tv[a-z]", function)]
    assert with_avx and [name for name in with_avx if "N_AVX" not in name] == []
