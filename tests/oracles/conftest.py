import json
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from processes import mpirun
from public_data import ROOT, dolly_rows, model_folder, read_rows
from safetensors.torch import load_file, save_file


@pytest.fixture(scope="session")
def bin_dir() -> Path:
    return Path(os.environ.get("BISTABLE_BIN", ROOT / "build" / "bin")).resolve()


@pytest.fixture(scope="session")
def smollm() -> Path:
    return model_folder()


@pytest.fixture(scope="session")
def dolly() -> list[dict[str, str]]:
    try:
        return dolly_rows("test")
    except OSError as error:
        pytest.skip(f"Dolly is neither in BISTABLE_DATA nor to be had from the hub: {error}")


@pytest.fixture(scope="session")
def prompts() -> list[str]:
    return [row["prompt"] for row in read_rows(ROOT / "assets" / "prompts" / "test.jsonl")]


@pytest.fixture(scope="session", params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request: pytest.FixtureRequest) -> str:
    return request.param


@pytest.fixture(scope="session")
def make_model(smollm: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., Path]:
    """Saves a small random model with a real tokenizer. Keywords change its config."""

    def make(family: str = "llama", **changes: Any) -> Path:
        sizes = {"hidden_size": 64, "intermediate_size": 192, "num_attention_heads": 4, "num_key_value_heads": 2}
        others = {"num_hidden_layers": 2, "vocab_size": 49152, "tie_word_embeddings": True, "initializer_range": 0.1}
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(family, **sizes | others | changes)
        model = transformers.AutoModelForCausalLM.from_config(config)
        for weight in model.parameters():
            if weight.dim() == 1:
                torch.nn.init.normal_(weight, 1, 0.2)
        folder = tmp_path_factory.mktemp("model")
        model.bfloat16().save_pretrained(folder, max_shard_size="5MB")
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(smollm / name, folder / name)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny(make_model: Callable[..., Path]) -> Path:
    return make_model()


@pytest.fixture
def folder(tiny: Path, tmp_path: Path) -> Path:
    """A copy to change, with its weights in one file."""
    copy = Path(shutil.copytree(tiny, tmp_path / "model", ignore=shutil.ignore_patterns("model*")))
    tensors = {name: tensor for shard in tiny.glob("*.safetensors") for name, tensor in load_file(shard).items()}
    save_file(tensors, copy / "model.safetensors", {"format": "pt"})
    return copy


@pytest.fixture(scope="session")
def bistable(bin_dir: Path) -> Callable[..., Any]:
    """Runs a command that must end with `status`, and returns its JSON."""

    def run(*words: object, status: int = 0) -> Any:
        done = subprocess.run([bin_dir / "bistable", *map(str, words), "--json"], capture_output=True, text=True)
        assert done.returncode == status, done.stderr + done.stdout[:2000]
        return json.loads(done.stdout)

    return run


@pytest.fixture
def train_probe(bin_dir: Path, tmp_path: Path, device: str) -> Callable[..., dict[str, Any]]:
    """The tensors of a job of tests/probes/train_probe.cpp, and what it printed."""

    def ask(job: str, tensors: dict[str, torch.Tensor] | None = None, ranks: int = 1, **request: Any) -> dict[str, Any]:
        given, asked, results = (tmp_path / name for name in ("given", "request.json", "results"))
        save_file(tensors or {}, given)
        asked.write_text(json.dumps(request | {"job": job, "device": device, "tensors": given}, default=str))
        if ranks > 1 and (not shutil.which("mpirun") or device == "cuda" and torch.cuda.device_count() < ranks):
            pytest.skip(f"this machine cannot run {ranks} ranks on {device}")
        launcher = mpirun(ranks) if ranks > 1 else []
        done = subprocess.run([*launcher, bin_dir / "train_probe", asked, results], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return load_file(results) | {"printed": done.stdout}

    return ask
