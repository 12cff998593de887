"""The deployed formats against their makers: llama-quantize's bytes, and compressed-tensors' decoded weights."""

import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import pytest
import torch
from compressed_tensors.quantization import QuantizationArgs, preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import fake_quantize
from server_formats import scales_of
from stock_models import load_model

SERVER_FORMATS = {
    "fp8": preset_name_to_scheme("FP8_DYNAMIC", []).weights,
    "fp8-tensor": preset_name_to_scheme("FP8", []).weights,
    "fp8-block": preset_name_to_scheme("FP8_BLOCK", []).weights,
    "int4": preset_name_to_scheme("W4A16", []).weights,
    "int4-g32": QuantizationArgs(num_bits=4, group_size=32),
    "mxfp4": preset_name_to_scheme("MXFP4A16", []).weights,
    "nvfp4": preset_name_to_scheme("NVFP4A16", []).weights,
}


def write_bare_gguf(folder: Path, file: Path) -> Path:
    """The tensors as they are, with as few settings as llama-quantize takes."""
    model = load_model(folder, "fp32")
    config = model.config
    writer, names = gguf.GGUFWriter(file, "llama"), gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 99)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(64)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    for name, weight in model.named_parameters():
        writer.add_tensor(names.get_name(name, [".weight"]), weight.detach().numpy())
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    return file


@pytest.fixture(scope="module", params=["rows of 256", "other rows"])
def layered(request: pytest.FixtureRequest, make_model: Callable[..., Path]) -> tuple[Path, Path]:
    """Enough layers to meet every rule."""
    wide = {"hidden_size": 256, "intermediate_size": 256, "num_key_value_heads": 1, "tie_word_embeddings": False}
    other = {"hidden_size": 96, "intermediate_size": 40}
    folder = make_model(num_hidden_layers=17, vocab_size=64, **(wide if request.param == "rows of 256" else other))
    return folder, write_bare_gguf(folder, folder / "bare.gguf")


@pytest.mark.parametrize("preset", llama_cpp.PRESETS)
def test_bytes_equal_llama_quantizes(train_probe: Callable[..., Any], layered: tuple[Path, Path], preset: str) -> None:
    folder, file = layered
    if preset in ("Q8_0", "Q5_0", "Q4_0") and '"intermediate_size": 40' in (folder / "config.json").read_text():
        pytest.skip("llama-quantize has no fallback for these types")
    if "_K" in preset and platform.machine() != "x86_64":
        pytest.skip("here llama.cpp is built to fuse multiplications with additions, which settles fits otherwise")
    ours = train_probe("rounded", model=folder, precision=preset.lower(), bytes=True)
    del ours["printed"]
    theirs = {tensor.name: tensor for tensor in gguf.GGUFReader(llama_cpp.quantize(file, preset)).tensors}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 99)
    assert len(ours) == sum(tensor.tensor_type != gguf.GGMLQuantizationType.F32 for tensor in theirs.values())
    for name, codes in ours.items():
        assert codes.byte().numpy().tobytes() == theirs[names.get_name(name, [".weight"])].data.tobytes(), name


@pytest.fixture(scope="module", params=[torch.bfloat16, torch.float16, torch.float32])
def uneven(request: pytest.FixtureRequest, make_model: Callable[..., Path]) -> tuple[Path, Any]:
    """With outliers, zeros, and rows that do not fill a block."""
    folder = make_model(hidden_size=128, intermediate_size=384, vocab_size=64, num_hidden_layers=1)
    model = load_model(folder, "fp32").requires_grad_(False)
    for weight in model.parameters():
        weight *= torch.randn_like(weight).exp()
        weight[3] = 0
    saved = folder / "uneven"
    model.to(request.param).save_pretrained(saved)
    return saved, model


@pytest.mark.parametrize("precision", SERVER_FORMATS)
def test_weights_equal_compressed_tensors(
    train_probe: Callable[..., Any], uneven: tuple[Path, Any], precision: str
) -> None:
    folder, model = uneven
    ours, settings = train_probe("rounded", model=folder, precision=precision, bytes=False), SERVER_FORMATS[precision]
    projections = {name: weight for name, weight in model.named_parameters() if name.endswith("_proj.weight")}
    assert ours.keys() == projections.keys() | {"printed"}
    for name, weight in projections.items():
        scale, zero_point, whole = scales_of(weight, settings)
        theirs = fake_quantize(weight, scale, zero_point, settings, global_scale=whole)
        assert ours[name].to(weight.dtype).equal(theirs.to(weight.dtype)), name


def test_fp16_casts_every_tensor(train_probe: Callable[..., Any], uneven: tuple[Path, Any]) -> None:
    ours = train_probe("rounded", model=uneven[0], precision="fp16", bytes=False)
    assert all(ours[name].equal(weight.half().float()) for name, weight in uneven[1].named_parameters())
