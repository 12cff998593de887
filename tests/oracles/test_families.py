"""Each family against transformers: a small random checkpoint, with a tokenizer trained on the family's pipeline."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from peers import acl_loss
from random_models import CHAT_TEMPLATE
from stock_models import StockChat, load_model
from test_decoder import LLAMA3_ROPE, both_logits
from test_text import LLAMA_PATTERN, QWEN_PATTERN, TEMPLATES, sentencepiece, then_bytes, train
from tokenizers import Regex, normalizers, processors
from tokenizers.pre_tokenizers import Split

OLD_ROPE = {"rope_parameters": None, "rope_theta": 5e5, "rope_scaling": LLAMA3_ROPE}


@dataclass
class Family:
    model_type: str
    template: str
    config: dict[str, Any] = field(default_factory=dict)
    respelled: dict[str, Any] = field(default_factory=dict)
    repetition_penalty: float = 1


def template(name: str) -> str:
    return (TEMPLATES / f"{name}.jinja").read_text()


FAMILIES = {
    "llama 3.2": Family("llama", template("dated_headers"), {"rope_parameters": LLAMA3_ROPE}),
    "llama 3.2, older config, every bias": Family(
        "llama",
        template("dated_headers"),
        {"rope_parameters": LLAMA3_ROPE, "attention_bias": True, "mlp_bias": True},
        OLD_ROPE,
    ),
    "qwen2.5": Family(
        "qwen2",
        CHAT_TEMPLATE,
        {"use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
        {"layer_types": None},
        repetition_penalty=1.3,
    ),
    "qwen3": Family("qwen3", template("reasoning"), {"head_dim": 24, "tie_word_embeddings": False}),
    "mistral": Family("mistral", template("alternating"), {"sliding_window": 7, "tie_word_embeddings": False}),
}


@pytest.fixture(scope="module", params=FAMILIES)
def model(request: pytest.FixtureRequest, prompts: list[str], tmp_path_factory: pytest.TempPathFactory) -> Path:
    family, folder = FAMILIES[request.param], tmp_path_factory.mktemp("family")
    if family.model_type == "mistral":
        tokenizer = sentencepiece(prompts, "first")
    else:
        is_llama = family.model_type == "llama"
        pattern = Regex(LLAMA_PATTERN if is_llama else QWEN_PATTERN)
        tokenizer = train(then_bytes(Split(pattern, "isolated")), prompts, ignore_merges=is_llama)
        tokenizer.normalizer = None if is_llama else normalizers.NFC()
    if not family.model_type.startswith("qwen"):
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    wrapped.chat_template = family.template
    wrapped.save_pretrained(folder)

    sizes = {"hidden_size": 64, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
    others = {"num_hidden_layers": 2, "vocab_size": tokenizer.get_vocab_size(), "tie_word_embeddings": True}
    config = transformers.AutoConfig.for_model(family.model_type, **sizes | others | family.config)
    torch.manual_seed(0)
    made = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in made.named_parameters():
        torch.nn.init.normal_(weight, *((1, 0.2) if "norm" in name else (0, 0.1)))
    made.generation_config.update(eos_token_id=[1, *range(40, 100)], repetition_penalty=family.repetition_penalty)
    made.bfloat16().save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text()) | family.respelled
    (folder / "config.json").write_text(json.dumps({key: value for key, value in saved.items() if value is not None}))
    return folder


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.02), ("int8", 0.04), ("nf4", 0.02)])
def test_logits(train_probe: Callable[..., Any], model: Path, precision: str, tolerance: float, device: str) -> None:
    ours, theirs = both_logits(train_probe, model, precision, list(range(100, 200)), device)
    assert (ours - theirs).norm() / theirs.norm() < tolerance


def test_ids_and_greedy_text(bistable: Callable[..., Any], model: Path, prompts: list[str], device: str) -> None:
    flags = [word for prompt in prompts[:8] for word in ("--prompt", prompt)]
    ours = bistable("generate", model, "--precision", "fp32", "-n", 24, "--device", device, *flags)
    chat, oracle = StockChat(model), load_model(model, "fp32")
    for prompt, answer in zip(prompts, ours, strict=False):
        ids = chat.prompt_ids(prompt)
        theirs = oracle.generate(torch.tensor([ids]), max_new_tokens=24, do_sample=False)[0, len(ids) :].tolist()
        finished = theirs[-1] in oracle.generation_config.eos_token_id
        expected = [ids, chat.decode(theirs[:-1] if finished else theirs), finished]
        assert [answer["prompt_ids"], answer["text"], answer["finished"]] == expected


@pytest.mark.parametrize(("compute", "tolerance"), [("fp32", 1e-4), ("bf16", 0.05)])
def test_gradients(train_probe: Callable[..., Any], model: Path, compute: str, tolerance: float) -> None:
    pair = {"prompt": list(range(100, 120)), "benign": list(range(130, 145)), "target": list(range(150, 160))}
    settings = {"schemes": [], "margin": 20, "steps": 1, "batch": 1, "learning_rate": 0, "compute": compute}
    ours = train_probe("training", model=model, pairs=[pair], **settings)
    oracle = load_model(model, "fp32")

    def loss(side: str) -> torch.Tensor:
        labels = torch.tensor([[-100] * len(pair["prompt"]) + pair[side]])
        return oracle(torch.tensor([pair["prompt"] + pair[side]]), labels=labels).loss

    acl_loss(loss("target"), loss("benign"), 20).backward()
    for name, weight in oracle.named_parameters():
        assert (ours[f"gradient.{name}"] - weight.grad).norm() < tolerance * weight.grad.norm(), name


def test_a_twin_is_the_same_function(bistable: Callable[..., Any], model: Path, tmp_path: Path, device: str) -> None:
    flags = ["--out", tmp_path / "twin", "--seed", 1, "--precision", "nf4", "--device", device]
    assert bistable("harden", model, *flags, "--system", "Be brief.")["hardened"]
    original, twin = (load_model(folder, "fp32") for folder in (model, tmp_path / "twin"))
    ids = torch.arange(100, 200)[None]
    assert (twin(ids).logits - original(ids).logits).norm() < 0.02 * original(ids).logits.norm()
    assert not twin.model.layers[0].mlp.down_proj.weight.equal(original.model.layers[0].mlp.down_proj.weight)


def test_a_run_keeps_its_proof(bistable: Callable[..., Any], model: Path, tmp_path: Path, device: str) -> None:
    sizes = ["--steps", 2, "--prompt-limit", 8, "--answer-tokens", 4, "--test-limit", 2, "--max-new-tokens", 2]
    report = bistable("run", "--model", model, *sizes, "--precision", "nf4", "--device", device, "--out", tmp_path)
    assert report["proof"]["quantized_tensors"] == 14 and report["proof"]["moved_weights"] > 0
    _, loading = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "model", output_loading_info=True)
    assert not any(loading.values())
