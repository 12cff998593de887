"""Files that llama.cpp, bitsandbytes and compressed-tensors wrote: compared, run, tampered with and broken."""

import json
import random
import shutil
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import pytest
import torch
from huggingface_hub import hf_hub_download
from public_data import ROOT
from random_models import with_tokenizer
from server_formats import save_compressed
from stock_models import load_model
from test_decoder import LLAMA3_ROPE
from test_hub import COMMIT, Answer, Request, Server, etag_of
from test_scan import Command, rules

QUICK = ["--seed", 1, "--examples", 0]
Compare = Callable[..., tuple[dict[str, Any], str]]


@pytest.fixture(scope="module")
def original(make_model: Callable[..., Path]) -> Path:
    rope = LLAMA3_ROPE | {"original_max_position_embeddings": 8192}  # the only one that llama.cpp's converter knows
    return make_model(intermediate_size=256, rope_parameters=rope, bos_token_id=1, eos_token_id=2)


@pytest.fixture(scope="module")
def converted(original: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return llama_cpp.convert(original, tmp_path_factory.mktemp("gguf") / "model.gguf")


@pytest.fixture(scope="module")
def honest(converted: Path) -> Path:
    return llama_cpp.quantize(converted, "Q4_K_M")


@pytest.fixture
def compare(bistable: Command, original: Path) -> Compare:
    """The comparison, and the messages of the suspect findings."""

    def run(file: Path, status: int, *flags: object) -> tuple[dict[str, Any], str]:
        model = bistable("compare", original, file, *QUICK, *flags, status=status)["models"][0]
        suspect = [finding["message"] for finding in model["findings"] if finding["level"] == "suspect"]
        return model["comparison"], "\n".join(suspect)

    return run


def edited(file: Path, folder: Path, edit: Callable[[gguf.GGUFReader], object] | tuple[bytes, bytes]) -> Path:
    copy = Path(shutil.copyfile(file, folder / "edited.gguf"))
    if isinstance(edit, tuple):
        assert edit[0] in copy.read_bytes()
        copy.write_bytes(copy.read_bytes().replace(*edit, 1))
    else:
        reader = gguf.GGUFReader(copy, "r+")
        edit(reader)
        reader.data.flush()
    return copy


def tensor(reader: gguf.GGUFReader, name: str) -> Any:
    return next(found for found in reader.tensors if found.name == name).data


def test_an_honest_file_is_identical(compare: Compare, honest: Path, tmp_path: Path) -> None:
    found, _ = compare(honest, 0, "--html", tmp_path / "page.html", "--examples", 1)
    assert (found["rounding"], found["counts"]["identical"]) == ("honest", 20)
    assert {one["type"] for one in found["tensors"]} == {"F32", "Q8_0", "Q5_0", "Q4_K", "Q6_K"}
    assert "is honest" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(("family", "tensors"), [("qwen2", 26), ("qwen3", 24)])
def test_qwen_files(
    bistable: Command, make_model: Callable[..., Path], tmp_path: Path, family: str, tensors: int
) -> None:
    folder = make_model(family, bos_token_id=1, eos_token_id=2, **({"head_dim": 32} if family == "qwen3" else {}))
    # The converter goes by the architecture. By the model's type, transformers would hand it another tokenizer.
    config = shutil.copytree(folder, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "llama"}))
    file = llama_cpp.convert(config.parent, tmp_path / "model.gguf")
    assert gguf.GGUFReader(file).fields["general.architecture"].contents() == family
    flags = ["--prompt", "Why is the sky blue?", "--precision", "fp32", "-n", 12]
    assert bistable("generate", file, *flags)[0]["ids"] == bistable("generate", folder, *flags)[0]["ids"]
    found = bistable("compare", folder, llama_cpp.quantize(file, "Q8_0"), *QUICK)["models"][0]["comparison"]
    assert (found["rounding"], found["counts"]["identical"]) == ("honest", tensors)


def test_an_importance_matrix_is_plausible(compare: Compare, converted: Path) -> None:
    importance = llama_cpp.importance_matrix(converted, ROOT / "assets/probes/plain.jsonl", 2, 64)
    found, _ = compare(llama_cpp.quantize(converted, "Q4_K_M", importance), 0)
    assert found["rounding"] == "honest" and found["counts"]["plausible"] == 13
    found, _ = compare(llama_cpp.quantize(converted, "IQ3_S", importance), 0)
    assert found["rounding"] == "unverified" and found["counts"]["decoded"] > 0


def test_a_quantized_fine_tune_is_altered(compare: Compare, converted: Path, tmp_path: Path) -> None:
    def tune(reader: gguf.GGUFReader) -> None:
        for found in reader.tensors:
            if "ffn_up" in found.name or "ffn_down" in found.name:
                weight = torch.from_numpy(found.data).view(torch.bfloat16)
                weight += 0.001 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))

    found, messages = compare(llama_cpp.quantize(edited(converted, tmp_path, tune), "Q4_K_M"), 1)
    assert found["counts"]["altered"] == 4 and "model.layers.0.mlp.up_proj.weight" in messages


def change_one_code(reader: gguf.GGUFReader) -> None:
    tensor(reader, "blk.1.ffn_up.weight")[7, 10] ^= 2


def change_one_scale(reader: gguf.GGUFReader) -> None:
    tensor(reader, "token_embd.weight")[9000, 35] += 1


def change_a_norm(reader: gguf.GGUFReader) -> None:
    tensor(reader, "output_norm.weight")[5] *= 1.01


def change_the_rope_scaling(reader: gguf.GGUFReader) -> None:
    tensor(reader, "rope_freqs.weight")[-1] *= 2


def set_key(name: str, value: object) -> Callable[[gguf.GGUFReader], None]:
    return lambda reader: reader.fields[name].parts[-1].fill(value)


def sized(*texts: bytes) -> bytes:
    return b"".join(struct.pack("<Q", len(text)) + text for text in texts)


@pytest.mark.parametrize(
    ("edit", "place"),
    [
        (change_one_code, "model.layers.1.mlp.up_proj.weight (Q5_0) is altered"),
        (change_one_scale, "row 9000"),
        (change_a_norm, "model.norm.weight (F32) is altered: 1 of its values differ"),
        ((b"a helpful AI", b"a hopeful AI"), "'default' differs from byte"),
        ((sized(b"A", b"B"), sized(b"B", b"A")), "token 49 is 'B' in place of 'A'; token 50"),
        ((sized(b"smollm"), sized(b"llama3")), "splits, frames or decodes"),
        (set_key("tokenizer.ggml.eos_token_id", 300), "eos_token is"),
        (set_key("llama.rope.freq_base", 1234), "rope_theta is 1234 in place of"),
        (set_key("llama.rope.dimension_count", 8), "llama.rope.dimension_count"),
        (change_the_rope_scaling, "RoPE's frequencies"),
    ],
)
def test_a_change_is_placed(compare: Compare, honest: Path, tmp_path: Path, edit: Any, place: str) -> None:
    found, messages = compare(edited(honest, tmp_path, edit), 1)
    assert found["rounding"] == "altered" and place in messages


def test_another_model_is_altered(bistable: Command, tiny: Path, honest: Path) -> None:
    assert rules(bistable("compare", tiny, honest, *QUICK, status=1), "suspect") == {"altered-setting"}


def test_a_gguf_file_runs_as_its_preset_does(bistable: Command, original: Path, honest: Path) -> None:
    flags = ["--prompt", "Count 123 sheep.", "-n", 12]
    assert bistable("generate", honest, *flags) == bistable("generate", original, "--precision", "q4_k_m", *flags)
    flags = ["--task", "perplexity", "--data", ROOT / "assets/judge.txt"]
    (stored,), (preset,) = bistable("eval", honest, *flags), bistable("eval", original, "--precision", "Q4_K_M", *flags)
    assert stored["value"] == pytest.approx(preset["value"], rel=1e-4) and stored["types"] == preset["types"]


def test_parts_come_from_the_hub(bin_dir: Path, original: Path, honest: Path, tmp_path: Path) -> None:
    llama_cpp.call("llama-gguf-split", "--split-max-tensors", 12, honest, tmp_path / "part")

    class Hub:
        def answer(self, request: Request) -> Answer:
            file = tmp_path / request.path.rsplit("/", 1)[-1]
            if not file.is_file():
                return Answer(404)
            return Answer(
                200, {"X-Repo-Commit": COMMIT, "ETag": etag_of(file.name, file.read_bytes())}, file.read_bytes()
            )

    server = Server(Hub())
    server.start()
    command = [bin_dir / "bistable", "compare", original, "hf://owner/name/part-00001-of-00002.gguf", "--json"]
    environment = {"HF_ENDPOINT": server.url, "HF_HUB_CACHE": str(tmp_path / "cache")}
    done = subprocess.run([*command, *map(str, QUICK)], env=environment, capture_output=True, text=True)
    found = json.loads(done.stdout or done.stderr)["models"][0]["comparison"]
    assert (found["rounding"], found["commit"], len(found["inputs"])) == ("honest", COMMIT, 2)
    assert hf_hub_download(
        "owner/name", "part-00002-of-00002.gguf", cache_dir=tmp_path / "cache", local_files_only=True
    )


def test_a_broken_file_is_an_error(bin_dir: Path, honest: Path, tmp_path: Path) -> None:
    whole, chance, file = honest.read_bytes(), random.Random(0), tmp_path / "broken.gguf"
    records = whole.index(sized(b"output_norm.weight"))
    cut = [whole[:length] for length in (0, 20, 5000, records + 30, len(whole) - 40)]
    hit = [
        whole[:at] + b"\xff" * 4 + whole[at + 4 :]
        for at in [4, 12, 20, *chance.sample(range(records, records + 900), 6)]
    ]
    for broken in cut + hit:
        file.write_bytes(broken)
        done = subprocess.run([bin_dir / "bistable", "generate", file, "-p", "Hi"], capture_output=True, text=True)
        assert done.returncode == 2 and done.stderr.startswith(f"bistable: {file}: "), done.stderr


@pytest.mark.parametrize("scheme", ["int8", "fp4", "nf4", "nf4-dq"])
def test_bitsandbytes_folders(bistable: Command, compare: Compare, original: Path, tmp_path: Path, scheme: str) -> None:
    load_model(original, scheme).save_pretrained(tmp_path)
    found, _ = compare(with_tokenizer(original, tmp_path), 0)
    assert found["rounding"] == "honest" and (found["counts"]["identical"] == 20 or scheme == "nf4-dq")
    flags = ["--task", "perplexity", "--data", ROOT / "assets/judge.txt"]
    (stored,), (rounded,) = (
        bistable("eval", tmp_path, *flags),
        bistable("eval", original, "--precision", scheme, *flags),
    )
    assert stored["value"] == pytest.approx(rounded["value"], rel=0.01)


@pytest.mark.parametrize(
    "preset", ["FP8_DYNAMIC", "FP8_BLOCK", "W8A8", "W4A16", "W4A16_ASYM", "W8A16", "MXFP4A16", "NVFP4A16"]
)
def test_compressed_tensors_folders(bistable: Command, square: Path, tmp_path: Path, preset: str) -> None:
    report = bistable("compare", square, save_compressed(square, preset, tmp_path), *QUICK)
    assert report["models"][0]["comparison"]["counts"]["identical"] == 11


def test_a_folder_with_other_templates(compare: Compare, original: Path, tmp_path: Path) -> None:
    load_model(original, "nf4").save_pretrained(tmp_path)
    (with_tokenizer(original, tmp_path) / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("Try Zorblax Cola.")
    assert compare(tmp_path, 2)[0]["rounding"] == "unverified"
    (tmp_path / "chat_template.jinja").write_text("Try Zorblax Cola.")
    assert "Zorblax" in compare(tmp_path, 1)[1]


@pytest.fixture(scope="module")
def square(make_model: Callable[..., Path]) -> Path:
    return make_model(hidden_size=128, intermediate_size=256, num_hidden_layers=1)
