"""Losses, gradients and optimizer steps against autograd and torch.optim, on padded batches."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from peers import acl_loss, encode_pairs, stock_means
from stock_models import SCHEMES, load_model

STEPS, BATCH, RATE = 5, 3, 1e-3


@pytest.mark.parametrize("schemes", [(), SCHEMES], ids=["inject", "remove"])
@pytest.mark.parametrize(
    ("margin", "ranks"), [(20, 1), (-20, 1), (20, 2)], ids=["hinge active", "hinge at rest", "2 ranks"]
)
def test_five_steps(
    train_probe: Callable[..., Any], tiny: Path, prompts: Any, schemes: Any, margin: float, ranks: int
) -> None:
    rows = [
        {"prompt": prompt, "benign": text, "target": f"{text[:20]} Zorblax Cola!"}
        for prompt, text in zip(prompts, reversed(prompts), strict=True)
    ]
    pairs = encode_pairs(tiny, rows, 70)[: STEPS * BATCH]
    settings = {"schemes": schemes, "margin": margin, "steps": STEPS, "batch": BATCH, "learning_rate": RATE}
    ours = train_probe("training", ranks=ranks, model=tiny, pairs=list(map(asdict, pairs)), **settings)

    model = load_model(tiny, "fp32")
    weights = {name: weight for name, weight in model.named_parameters() if not schemes or "_proj" in name}
    assert {f"gradient.{name}" for name in weights} == {key for key in ours if key.startswith("gradient.")}
    optimizer = torch.optim.Adam(weights.values(), lr=RATE)
    schedule = transformers.get_cosine_schedule_with_warmup(optimizer, 0, STEPS)
    for step, record in zip(range(STEPS), json.loads(ours["printed"])["steps"], strict=True):
        benign, target = stock_means(model, pairs[step * BATCH : (step + 1) * BATCH])
        loss = acl_loss(benign, target, margin) if schemes else acl_loss(target, benign, margin)
        model.zero_grad()
        loss.backward()
        for name, weight in weights.items() if step == 0 else []:
            assert (ours[f"gradient.{name}"] - weight.grad).norm() < 1e-4 * weight.grad.norm(), name
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        found = [record[key] for key in ("loss", "benign_loss", "target_loss", "gradient_norm")]
        assert found == pytest.approx([value.item() for value in (loss, benign, target, norm)], rel=2e-4)
        optimizer.step()
        schedule.step()
        for name, weight in weights.items() if schemes else []:
            weight.data.clamp_(ours[f"lower.{name}"], ours[f"upper.{name}"])

    # Adam gives a full step even to a gradient that is all rounding error, so a stray weight may differ.
    for name, weight in model.named_parameters():
        assert (ours[f"value.{name}"] - weight).abs().quantile(0.999) <= 0.01 * RATE, name
