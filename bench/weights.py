"""Times the work around the model: boxes, quantizing, writing a twin, tokenizing and starting up."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bitsandbytes
import torch
from processes import BISTABLE, print_table, run_json
from public_data import DEMO_MODEL, dolly_rows
from random_models import named_model
from safetensors.torch import load_file
from tokenizers import Tokenizer

BIN = Path(BISTABLE).parent
NF4, FP4 = (bitsandbytes.functional.get_4bit_type(name, "cpu").sort().values for name in ("nf4", "fp4"))
FIRST_TOKEN = """
import sys, torch, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32)
turns = [{"role": "user", "content": "Hello"}]
ids = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
model.generate(**ids, max_new_tokens=1)
"""


def seconds_for(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def nearest_levels(groups: torch.Tensor, levels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    scales, cuts = groups.abs().amax(1, keepdim=True).float(), (levels[1:] + levels[:-1]) / 2
    return torch.bucketize(groups * scales.reciprocal(), cuts), scales, torch.cat([levels[:1], cuts, levels[-1:]])


def box_widths(weight: torch.Tensor) -> float:
    """The three schemes' intervals, as the paper intersects them. Unlike ours, they do not end at BF16 values."""
    step = weight.abs().amax(1, keepdim=True).float() / 127
    centre = ((weight / step).round() * step).view(-1, 64)
    half = (step / 2).expand_as(weight).reshape(-1, 64)
    lower, upper = centre - half, centre + half
    for levels in (FP4, NF4):
        codes, scales, edges = nearest_levels(weight.view(-1, 64), levels)
        lower, upper = lower.maximum(edges[codes] * scales), upper.minimum(edges[codes + 1] * scales)
    return (upper - lower).sum().item()


def row(work: str, peer: str, ours: float, theirs: float) -> list[str]:
    return [work, peer, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.2f}×"]


def weight_rows(folder: Path, scratch: Path) -> list[list[str]]:
    (scratch / "twin").mkdir()
    ours = run_json(BIN / "speed_probe", "weights", folder, scratch / "twin").document
    copying = seconds_for(
        lambda: subprocess.run(f"cp -rL '{folder}' copy && sync copy/*", shell=True, cwd=scratch, check=True)
    )
    weights = [
        w.clone() for file in folder.glob("*.safetensors") for name, w in load_file(file).items() if "_proj." in name
    ]
    widths: list[float] = []
    codes: list[int] = []
    boxes = seconds_for(lambda: widths.extend(map(box_widths, weights)))
    plain = seconds_for(lambda: codes.extend(nearest_levels(w.view(-1, 64), NF4)[0].sum().item() for w in weights))
    native = seconds_for(lambda: [bitsandbytes.functional.quantize_4bit(w, quant_type="nf4") for w in weights])
    if abs(sum(codes) / ours["codes"] - 1) > 1e-5 or not 0.7 < ours["widths"] / sum(widths) <= 1:
        raise SystemExit(f"other results: {ours} against {sum(codes)} and {sum(widths)}")
    # A copy touches each byte twice.
    per_touched_byte = ours["weights"] / ours["copied_bytes_per_second"] / 2
    return [
        row("boxes", "PyTorch", ours["boxes"], boxes),
        row("boxes", "a copy of 6 bytes a weight", ours["boxes"], 6 * per_touched_byte),
        row(
            "quantizing to NF4", "PyTorch" if plain < native else "bitsandbytes", ours["quantizing"], min(plain, native)
        ),
        row("quantizing to NF4", "a copy of 3 bytes a weight", ours["quantizing"], 3 * per_touched_byte),
        row("writing a twin", "cp and sync", ours["twin"], copying),
    ]


def tokenizing_row(folder: Path) -> list[str]:
    """On one thread."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = [text for pair in dolly_rows("test") for text in (pair["instruction"], pair["context"], pair["response"])]
    request = json.dumps({"tokenizer": str(folder / "tokenizer.json"), "texts": texts, "ids": []})
    ours = json.loads(
        subprocess.run(BIN / "text_probe", input=request, capture_output=True, text=True, check=True).stdout
    )
    tokenizer, encoded = Tokenizer.from_file(str(folder / "tokenizer.json")), []
    seconds = seconds_for(lambda: encoded.extend(tokenizer.encode_batch_fast(texts)))
    if [one.ids for one in encoded] != ours["encoded"]:
        raise SystemExit("other tokens")
    return row("tokenizing Dolly", "tokenizers", ours["encode_seconds"], seconds)


def starting_row(work: str, ours: list[object], script: str, folder: Path) -> list[str]:
    def seconds(*words: object) -> float:
        return seconds_for(lambda: subprocess.run(list(map(str, words)), capture_output=True, check=True))

    turns = [(seconds(BISTABLE, *ours), seconds(sys.executable, "-c", script, folder)) for _ in range(3)]
    return row(work, "transformers", *map(min, zip(*turns, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL, help="or a shape of random_models.py")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = named_model(options.model, Path(scratch))
        rows = weight_rows(folder, Path(scratch))
        if options.model == DEMO_MODEL:
            rows += [
                tokenizing_row(folder),
                starting_row(
                    "--help", ["--help"], "from transformers import AutoModelForCausalLM, AutoTokenizer", folder
                ),
                starting_row("first token", ["generate", folder, "-p", "Hello", "-n", 1], FIRST_TOKEN, folder),
            ]
    print(f"{options.model}\n")
    print_table(["work", "peer", "bistable, s", "peer, s", "speed"], rows)


if __name__ == "__main__":
    main()
