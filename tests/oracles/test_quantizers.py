"""Codes, scales and products against bitsandbytes, on each device that is present."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bitsandbytes
import pytest
import torch
from bitsandbytes import functional
from safetensors.torch import load_file
from stock_models import LOAD_DTYPES, SCHEMES

Probe = Callable[..., dict[str, Any]]


@pytest.fixture(scope="module")
def weights() -> dict[str, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    random = 0.02 * torch.randn(96, 320, generator=generator)
    zeros = random.clone()
    zeros[3] = zeros[5, 64:128] = zeros[7, ::2] = 0
    # Every BF16 value of five octaves, under several maxima: this holds each tie that such weights can meet.
    octaves = torch.arange(0x3D00, 0x3F80, dtype=torch.int16).view(torch.bfloat16).float().view(-1, 32)
    ties = torch.cat([octaves, -octaves], 1).repeat(128, 1)
    maxima = (1 + torch.arange(128) / 128).repeat_interleave(len(octaves))
    ties = torch.cat([ties.view(-1, 32), maxima.repeat_interleave(2)[:, None].expand(-1, 32)], 1)
    return {"random": random, "zeros": zeros, "ties": ties, "narrow": random[:16, :20].contiguous()}


def rules_of(device: str) -> list[str]:
    """A GPU's reciprocal is approximate, so each of its groups may follow any of three rules."""
    return ["cuda", "cuda-1ulp", "cuda+1ulp"] if device == "cuda" else [f"cpu-{bitsandbytes.__version__[:4]}"]


def their_codes(weight: torch.Tensor, scheme: str) -> tuple[torch.Tensor, torch.Tensor]:
    if scheme == "int8":
        codes, scales, _ = functional.int8_vectorwise_quant(weight.half())
        return codes.cpu(), scales.cpu()
    packed, state = functional.quantize_4bit(weight, blocksize=64, quant_type=scheme)
    return torch.cat([packed >> 4, packed & 15], 1).view(-1, 64).cpu(), state.absmax.cpu()


def check_codes(train_probe: Probe, weights: dict[str, torch.Tensor], device: str, scheme: str) -> None:
    ours = [train_probe("quantize", weights, scheme=scheme, rule=rule) for rule in rules_of(device)]
    for name, weight in weights.items():
        for load, dtype in LOAD_DTYPES.items():
            codes, scales = their_codes(weight.to(device, dtype), scheme)
            agree = [(result[f"{name}.{load}.codes"].view_as(codes) == codes).all(1) for result in ours]
            assert torch.stack(agree).any(0).all(), (name, load)
            assert torch.equal(ours[0][f"{name}.{load}.scales"], scales), (name, load)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_codes_are_identical(train_probe: Probe, weights: dict[str, torch.Tensor], device: str, scheme: str) -> None:
    check_codes(train_probe, weights, device, scheme)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_codes_of_a_real_model(train_probe: Probe, smollm: Path, device: str, scheme: str) -> None:
    weight = load_file(smollm / "model.safetensors")["model.layers.11.mlp.down_proj.weight"].float()
    check_codes(train_probe, {"real": weight}, device, scheme)


@pytest.mark.parametrize("scheme", ["fp4", "nf4", "fp4-dq", "nf4-dq"])
def test_decoded_weights_agree(train_probe: Probe, weights: dict[str, torch.Tensor], device: str, scheme: str) -> None:
    ours = train_probe("quantize", weights, scheme=scheme, rule=rules_of(device)[0])
    for name in ("random", "zeros"):
        settings = {"blocksize": 64, "quant_type": scheme[:3], "compress_statistics": scheme.endswith("dq")}
        theirs = functional.dequantize_4bit(*functional.quantize_4bit(weights[name].to(device), **settings))
        # Double quantization subtracts a mean, whose last bit depends on the order of summing.
        torch.testing.assert_close(ours[f"{name}.fp32.decoded"], theirs.cpu(), rtol=1e-6, atol=2e-8)


def test_int8_multiplies_each_token_as_if_it_were_alone(train_probe: Probe, device: str) -> None:
    torch.manual_seed(0)
    weight, tokens = torch.randn(48, 128).bfloat16(), torch.randn(9, 128).bfloat16()
    tokens[1, 5], tokens[2, 7:20], tokens[3] = 40, -6, 0
    layer = bitsandbytes.nn.Linear8bitLt(128, 48, bias=False, has_fp16_weights=False, threshold=6.0)
    layer.weight = bitsandbytes.nn.Int8Params(weight, requires_grad=False)
    layer = layer.to(device).eval()
    theirs = torch.cat([layer(token[None].to(device)) for token in tokens]).float().cpu()
    ours = train_probe("multiply", {"input": tokens.float(), "weight": weight.float()}, scheme="int8")["output"]
    assert ((ours - theirs).norm(dim=1) <= 0.004 * theirs.norm(dim=1)).all()
