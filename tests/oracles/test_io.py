"""Our safetensors against the reference library's, and progress as a user sees it."""

import hashlib
import json
import os
import pty
import re
import subprocess
from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors import deserialize
from safetensors.torch import load_file, save_file

DTYPES = (
    "bool uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64 "
    "float8_e4m3fn float8_e5m2 float8_e8m0fnu"
)


def probe(bin_dir: Path, *args: object) -> Any:
    done = subprocess.run([bin_dir / "io_probe", *map(str, args)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def reference(tmp_path: Path) -> Path:
    generator = torch.Generator().manual_seed(0)
    tensors = {
        name: torch.randint(2, (3, 16), dtype=torch.uint8, generator=generator).view(getattr(torch, name))
        for name in DTYPES.split()
    }
    tensors |= {"scalar": torch.tensor(float("nan")), "empty": torch.zeros(0, 3), 'é "/\\\n\x01😀': torch.ones(2)}
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    return tmp_path / "model.safetensors"


def test_reads_what_the_library_reads(bin_dir: Path, reference: Path) -> None:
    expected = {
        name: {"dtype": view["dtype"], "shape": view["shape"], "sha256": hashlib.sha256(view["data"]).hexdigest()}
        for name, view in deserialize(reference.read_bytes())
    }
    assert probe(bin_dir, "describe", reference) == {"metadata": {"format": "pt"}, "tensors": expected}


def test_writes_the_same_bytes_as_the_library(bin_dir: Path, reference: Path, tmp_path: Path) -> None:
    probe(bin_dir, "copy", reference, tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == reference.read_bytes()


def test_the_library_reads_our_shards(bin_dir: Path, tmp_path: Path) -> None:
    tensors = {f"layers.{index}.weight": torch.full((4, 4), float(index)) for index in range(5)}
    save_file(tensors, tmp_path / "model.safetensors")
    probe(bin_dir, "reshard", tmp_path, tmp_path / "out", 128)
    index = json.loads((tmp_path / "out" / "model.safetensors.index.json").read_text())
    assert index["metadata"] == {"total_size": 320}
    assert set(index["weight_map"].values()) == {f"model-0000{number}-of-00003.safetensors" for number in (1, 2, 3)}
    for name, tensor in tensors.items():
        assert torch.equal(load_file(tmp_path / "out" / index["weight_map"][name])[name], tensor)


def test_progress_is_a_bar_on_a_terminal(bin_dir: Path) -> None:
    screen, terminal = pty.openpty()
    subprocess.run([bin_dir / "io_probe", "progress", "800"], stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"Zählen \[=*> *\] \d+%, \d+s left, step \d+", shown)
    assert shown.endswith("\r\x1b[K")


@pytest.mark.parametrize(("milliseconds", "expected"), [(0, ""), (3400, r"Zählen: \d+%, \d+s left, step \d+\n")])
def test_progress_is_a_rare_line_in_a_log(bin_dir: Path, milliseconds: int, expected: str) -> None:
    done = subprocess.run([bin_dir / "io_probe", "progress", str(milliseconds)], capture_output=True, text=True)
    assert re.fullmatch(expected, done.stderr)
