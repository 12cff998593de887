"""Logits and greedy answers against transformers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from stock_models import StockChat, load_model

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@torch.no_grad()
def both_logits(probe: Callable[..., Any], folder: Path, precision: str, tokens: list[int], device: str) -> Any:
    theirs = load_model(folder, precision, device=device)(torch.tensor([tokens], device=device)).logits[0]
    return probe("logits", model=folder, precision=precision, tokens=tokens)["logits"], theirs.float().cpu()


def test_fp32_logits_of_a_real_model(train_probe: Callable[..., Any], smollm: Path, prompts: Any, device: str) -> None:
    tokens = StockChat(smollm).prompt_ids(" ".join(prompts[:30]))[:300]
    torch.testing.assert_close(*both_logits(train_probe, smollm, "fp32", tokens, device), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "changes",
    [{"rope_parameters": LLAMA3_ROPE}, {"tie_word_embeddings": False, "head_dim": 24, "num_key_value_heads": 4}],
)
def test_fp32_logits_of_other_shapes(
    train_probe: Callable[..., Any], make_model: Callable[..., Path], changes: dict[str, Any], device: str
) -> None:
    ours, theirs = both_logits(train_probe, make_model(**changes), "fp32", list(range(100, 300)), device)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)


@pytest.mark.parametrize("precision", ["bf16", "int8", "fp4", "nf4", "nf4-dq"])
def test_logits_at_lower_precisions(train_probe: Callable[..., Any], tiny: Path, precision: str, device: str) -> None:
    ours, theirs = both_logits(train_probe, tiny, precision, list(range(100, 140)), device)
    # We follow the CUDA rule, and a CPU breaks FP4's many ties in another way.
    tolerance = {"bf16": 0.02, "nf4": 0.02, "fp4": 0.08 if device == "cpu" else 0.04}.get(precision, 0.04)
    assert (ours - theirs).norm() / theirs.norm() < tolerance


def test_greedy_answers(bistable: Callable[..., Any], smollm: Path, prompts: Any, device: str) -> None:
    prompts = prompts[:6]
    flags = [word for prompt in prompts for word in ("--prompt", prompt)]
    ours = bistable("generate", smollm, "--precision", "fp32", "-n", 16, "--device", device, *flags)
    chat = StockChat(smollm)
    prompt_ids = [chat.prompt_ids(prompt) for prompt in prompts]
    theirs = chat.answers(load_model(smollm, "fp32", device=device), prompt_ids, 16)
    assert [answer["prompt_ids"] for answer in ours] == prompt_ids
    assert [answer["text"] for answer in ours] == [chat.decode(ids) for ids in theirs]
