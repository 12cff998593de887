"""Rounds and saves models with the compressed-tensors library."""

from pathlib import Path
from typing import Any

import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from random_models import with_tokenizer
from stock_models import load_model


def scales_of(weight: torch.Tensor, settings: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    """Scales, zero points and any global scale from each block's extremes, as a min-max observer finds them."""
    rows, columns = weight.shape
    height, width = settings.block_structure or (1, settings.group_size or columns)
    if settings.strategy == "tensor":
        height = rows
    padded = torch.nn.functional.pad(weight, (0, -columns % width, 0, -rows % height))
    blocks = padded.unflatten(1, (-1, width)).unflatten(0, (-1, height))
    least, greatest = blocks.amin((1, 3)), blocks.amax((1, 3))
    if settings.strategy == "tensor":
        least, greatest = least[0], greatest[0]
    whole = generate_gparam(weight.min(), weight.max()) if settings.strategy == "tensor_group" else None
    return *calculate_qparams(least, greatest, settings, whole), whole


@torch.no_grad()
def save_compressed(folder: Path, preset: str, destination: Path) -> Path:
    model = load_model(folder, "bf16")
    apply_quantization_config(model, QuantizationConfig(config_groups={preset: ["Linear"]}, ignore=["lm_head"]))
    for module in model.modules():
        if not hasattr(module, "weight_scale"):
            continue
        found = scales_of(module.weight, module.quantization_scheme.weights)
        for name, values in zip(("scale", "zero_point", "global_scale"), found, strict=True):
            if values is not None and hasattr(module, f"weight_{name}"):
                getattr(module, f"weight_{name}").copy_(values)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(destination)
    compressor.update_config(str(destination))
    return with_tokenizer(folder, destination)
