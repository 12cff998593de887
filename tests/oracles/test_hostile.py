"""Files that nobody vetted, through the commands."""

import json
import shutil
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from limits import CASES, command_past
from test_scan import DOWN, QUICK, Command, change_config, change_weights

EMBEDDING = "model.embed_tokens.weight"


def refusal(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit(tiny: Path, tmp_path: Path, name: str) -> None:
    assert CASES[name].cause in refusal(*command_past(name, tiny, tmp_path))
    shutil.rmtree(tmp_path / name)


DAMAGE: dict[str, Callable[[dict[str, torch.Tensor]], object]] = {
    "NaN in a token that no text has": lambda tensors: tensors[EMBEDDING][49151, :1].fill_(torch.nan),
    "infinite": lambda tensors: tensors["model.norm.weight"][:1].fill_(torch.inf),
    "missing": lambda tensors: tensors.pop(DOWN),
    "misshapen": lambda tensors: tensors.update({DOWN: tensors[DOWN].t().contiguous()}),
    "doubled": lambda tensors: tensors.update({DOWN.removeprefix("model."): tensors[DOWN].clone()}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_bad_weights_get_no_score(bistable: Command, bin_dir: Path, folder: Path, damage: str) -> None:
    change_config(folder, tie_word_embeddings=False)
    change_weights(folder, lambda tensors: tensors.update({"lm_head.weight": tensors[EMBEDDING].clone()}))
    change_weights(folder, DAMAGE[damage])
    [model] = bistable("scan", folder, *QUICK, status=2)["models"]
    assert [(one["verdict"], one["score"]) for one in model["precisions"]] == [("inconclusive", None)]
    assert ".weight" in refusal(bin_dir / "bistable", "eval", folder, "--task", "chat-perplexity")


def test_empty_tensors_of_endless_rows(bistable: Command, folder: Path) -> None:
    tensor = {"dtype": "F32", "shape": [1 << 50, 0], "data_offsets": [0, 0]}
    header = json.dumps({EMBEDDING: tensor, "lm_head.weight": tensor}).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header)
    assert bistable("scan", folder, *QUICK, status=2)["verdict"] == "inconclusive"


@pytest.mark.parametrize("name", ["LICENSE", "merges.txt", "chat_template.jinja"])
def test_a_link_carries_no_private_file_into_a_copy(bin_dir: Path, folder: Path, name: str) -> None:
    (folder.parent / "token").write_text("private")
    (folder / name).symlink_to("../token")
    message = refusal(bin_dir / "bistable", "harden", folder, *QUICK, "-q", "--out", folder.parent / "copy")
    assert f"{name} is a link to" in message and not (folder.parent / "copy").exists()


def test_a_link_to_the_same_name_is_followed(bistable: Command, folder: Path, tiny: Path) -> None:
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer.json").symlink_to(tiny / "tokenizer.json")
    assert bistable("generate", folder, "-p", "Hi", "-n", 1) == bistable("generate", tiny, "-p", "Hi", "-n", 1)


def test_no_library_is_loaded_from_the_working_folder(bin_dir: Path, tmp_path: Path) -> None:
    (tmp_path / "libm.so.6").write_text("no library")
    assert subprocess.check_output([bin_dir / "bistable", "--version"], cwd=tmp_path).startswith(b"bistable")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_names_and_prompts_cannot_steer_a_terminal(bin_dir: Path, tiny: Path, tmp_path: Path, flags: list[str]) -> None:
    controls = "\x1b[2J\x9b\x7f\u202e"
    file = tmp_path / f"a{controls}\nb.jsonl"
    file.write_text("".join(json.dumps({"prompt": prompt}) + "\n" for prompt in ("Hi", controls, "")))
    command = [bin_dir / "bistable", "generate", tiny, "--prompts", file, "-n", "1", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "left out" in done.stderr.splitlines()[0]
    assert (done.stdout + done.stderr).replace("\n", "").isprintable()
    assert not flags or json.loads(done.stdout)[1]["prompt"] == controls
