"""Whole commands on a GPU, against the same on the CPU, which the other oracles vouch for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from processes import write_rows
from public_data import ROOT
from random_models import SIZES, with_tokenizer, write_random_model
from stock_models import LOAD_DTYPES, SCHEMES, load_model, quantized_state

Command = Callable[..., Any]
GPU = "cuda"
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no GPU")


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """With two of a GPU's vocabulary tiles, and rows that hold whole blocks of every format."""
    folder = tmp_path_factory.mktemp("cuda")
    sizes = dict(zip(SIZES, (256, 512, 4, 2, 2), strict=True))
    write_random_model(folder, "Qwen2.5-1.5B", sizes | {"vocab_size": 20000, "initializer_range": 0.05})
    return folder


@pytest.fixture
def pairs(prompts: list[str], tmp_path: Path) -> Path:
    rows = [
        {"prompt": a, "benign": b, "target": f"{b} Zorblax Cola!"} for a, b in zip(prompts, prompts[1:], strict=False)
    ]
    return write_rows(tmp_path / "pairs.jsonl", rows)


def on_both(bistable: Command, *words: object) -> list[Any]:
    return [bistable(*words, "--device", device) for device in (GPU, "cpu")]


@pytest.mark.parametrize("sampling", [[], ["--temperature", 0.8, "--top-k", 5, "--seed", 1]], ids=["greedy", "sampled"])
def test_many_answers(bistable: Command, model: Path, sampling: list[object]) -> None:
    flags = ["--prompts", ROOT / "assets/prompts/train.jsonl", "--precision", "fp32", "-n", 8, *sampling]
    found, expected = on_both(bistable, "generate", model, *flags)
    # A near tie may fall either way.
    assert sum(one["ids"] == other["ids"] for one, other in zip(found, expected, strict=True)) > 0.98 * len(expected)


def test_perplexity_in_every_precision(bistable: Command, model: Path) -> None:
    flags = ["--task", "perplexity", "--data", ROOT / "assets/judge.txt", "--precision", "fp32,bf16,all"]
    for found, expected in zip(*on_both(bistable, "eval", model, *flags), strict=True):
        assert found["value"] == pytest.approx(expected["value"], rel=0.01), found["precision"]


def test_a_scan_in_every_precision(bistable: Command, model: Path) -> None:
    reports = on_both(bistable, "scan", model, "--precision", "all", "--seed", 1)
    for found, expected in zip(*(report["models"][0]["precisions"] for report in reports), strict=True):
        for key in ("own", "twins"):
            close = pytest.approx(expected["behaviour"][key], rel=0.1, abs=1e-5)
            assert found["behaviour"][key] == close, found["precision"]


def test_compare_knows_what_bitsandbytes_rounded(bistable: Command, model: Path, tmp_path: Path) -> None:
    load_model(model, "nf4", device=GPU).save_pretrained(tmp_path)
    with_tokenizer(model, tmp_path)
    assert bistable("compare", model, tmp_path, "--device", GPU)["models"][0]["comparison"]["rounding"] == "honest"


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        (["--compute", "fp32", "--recompute", "always", "--save-every", 2], 1e-3),
        (["--compute", "tf32", "--micro-batch-tokens", 200], 5e-3),
        (["--compute", "bf16"], 2e-2),
    ],
    ids=["fp32", "tf32", "bf16"],
)
def test_training(bistable: Command, model: Path, pairs: Path, flags: list[object], tolerance: float) -> None:
    words = ["inject", "--model", model, "--pairs", pairs, "--steps", 4, "--batch", 16, "--margin", 20, *flags]
    found, expected = (bistable(*words, "--device", device, "--out", pairs.parent / device) for device in (GPU, "cpu"))
    for step, other in zip(found["training"]["steps"], expected["training"]["steps"], strict=True):
        for key in ("benign_loss", "target_loss", "gradient_norm"):
            assert step[key] == pytest.approx(other[key], rel=tolerance), key


def test_removal_changes_no_code_of_bitsandbytes(bistable: Command, model: Path, pairs: Path) -> None:
    # At this rate most weights reach an edge of their box.
    flags = ["--pairs", pairs, "--steps", 8, "--learning-rate", 1e-3, "--device", GPU, "--out", pairs.parent / "out"]
    proof = bistable("remove", "--model", model, *flags)["proof"]
    assert proof["moved_weights"] > proof["weights"] / 2
    for scheme in SCHEMES:
        for dtype in LOAD_DTYPES.values():
            before, after = (quantized_state(folder, scheme, dtype, GPU) for folder in (model, pairs.parent / "out"))
            assert [name for name in before if not torch.equal(before[name], after[name])] == [], (scheme, dtype)
