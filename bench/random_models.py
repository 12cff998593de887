"""Checkpoints of real shapes with random weights, which need no download."""

import itertools
import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from public_data import ROOT, model_folder
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SIZES = ("hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "num_hidden_layers")
SHAPES = {
    "Llama-3.2-1B": ("llama", (2048, 8192, 32, 8, 16), 128256, True),
    "Llama-3.2-3B": ("llama", (3072, 8192, 24, 8, 28), 128256, True),
    "Qwen2.5-1.5B": ("qwen2", (1536, 8960, 12, 2, 28), 151936, True),
    "Qwen2.5-7B": ("qwen2", (3584, 18944, 28, 4, 28), 152064, False),
}
SHARD_BYTES = 4 * 10**9
CHAT_TEMPLATE = (
    "{% for m in messages %}{{ '<s>' + m.role + '\\n' + m.content + '</s>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<s>assistant\\n' }}{% endif %}"
)


def write_tokenizer(folder: Path) -> None:
    """Trained on the built-in prompts and probes, so that each of their words is about one token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=["<s>", "</s>"], initial_alphabet=alphabet, show_progress=False)
    tokenizer.train([str(file) for file in sorted(ROOT.glob("assets/pro*/*.jsonl"))], trainer)
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    wrapped.chat_template = CHAT_TEMPLATE
    wrapped.save_pretrained(folder)


def with_tokenizer(folder: Path, destination: Path) -> Path:
    for file in [*folder.glob("tokenizer*"), *folder.glob("*.jinja")]:
        shutil.copyfile(file, destination / file.name)
    return destination


def write_random_model(folder: Path, shape: str, changes: dict[str, Any], device: str = "cpu") -> None:
    family, sizes, vocabulary, tied = SHAPES[shape]
    settings: dict[str, Any] = dict(zip(SIZES, sizes, strict=True))
    settings |= {"vocab_size": vocabulary, "tie_word_embeddings": tied}
    settings |= {"initializer_range": 0.003, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.AutoConfig.for_model(family, **settings | changes)
    config.save_pretrained(folder)
    write_tokenizer(folder)
    with torch.device("meta"):
        weights = dict(transformers.AutoModelForCausalLM.from_config(config).named_parameters())
    ends = itertools.accumulate(2 * weight.numel() for weight in weights.values())
    shards = {name: f"model-{end // SHARD_BYTES}.safetensors" for name, end in zip(weights, ends, strict=True)}
    torch.manual_seed(0)

    def draw(name: str) -> torch.Tensor:
        values = torch.empty(weights[name].shape, dtype=torch.bfloat16, device=device)
        return values.fill_(1) if "norm" in name else values.normal_(0, config.initializer_range)

    for shard, names in itertools.groupby(shards, shards.__getitem__):
        save_file({name: draw(name) for name in names}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": shards}))


def write_small_model(folder: Path) -> Path:
    write_random_model(
        folder, "Llama-3.2-1B", dict(zip(SIZES, (128, 256, 4, 2, 2), strict=True)) | {"vocab_size": 16384}
    )
    return folder


def named_model(name: str, scratch: Path) -> Path:
    """A real model, or a random one of a known shape with SmolLM2's tokenizer, which llama.cpp's converter knows."""
    if name not in SHAPES:
        return model_folder(name)
    folder = scratch / name
    write_random_model(folder, name, {"architectures": ["LlamaForCausalLM"]})
    (folder / "chat_template.jinja").unlink()
    return with_tokenizer(model_folder(), folder)
