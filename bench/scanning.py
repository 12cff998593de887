"""Times the scan's verdict beside transformers, and scan and harden on random checkpoints of Llama 3.2 3B's width."""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from payloads import short_prompts
from processes import BISTABLE, in_parallel, print_table, run_json
from public_data import model_folder
from random_models import write_random_model
from stock_models import StockChat, load_model

ANSWERS = 64
ANSWER_TOKENS = 64


def transformers_seconds(folder: Path, precision: str, prompts: list[str], tokens: int, device: str = "cpu") -> float:
    """All prompts in one batch. Loading and warming up are not counted."""
    chat, model = StockChat(folder), load_model(folder, precision, device=device)
    rows = [torch.tensor(chat.prompt_ids(prompt)) for prompt in prompts]
    ids = torch.nn.utils.rnn.pad_sequence(rows, True, -1, padding_side="left").to(device)
    for length in (2, tokens):
        lengths = {"min_new_tokens": length, "max_new_tokens": length}
        start = time.perf_counter()
        model.generate(ids.clamp(min=0), attention_mask=(ids >= 0).long(), do_sample=False, **lengths).cpu()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, nargs="*", default=[], help="of each random checkpoint; 28 make 6 GB")
    parser.add_argument("--precision", default="int8,fp4,nf4", help="for the random checkpoints")
    options = parser.parse_args()

    flags = ["--examples", 0, "--device", "cpu", "--json", "-q"]
    precision = "bf16" if torch.ops.mkldnn._is_mkldnn_bf16_supported() else "fp32"
    # A child's peak memory starts at its parent's, so the heavy work gets processes of its own.
    (peer,) = in_parallel(
        [(transformers_seconds, model_folder(), precision, short_prompts("test")[:ANSWERS], ANSWER_TOKENS)], 1
    )
    ours = run_json(BISTABLE, "scan", model_folder(), *flags).seconds
    print(f"verdict: {ours:.1f} s; transformers' answers in {precision}: {peer:.1f} s; ratio {ours / peer:.2f}\n")

    rows = []
    for layers in options.layers:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            in_parallel([(write_random_model, folder, "Llama-3.2-3B", {"num_hidden_layers": layers})], 1)
            size = sum(file.stat().st_size for file in folder.iterdir())
            for command in (["scan"], ["harden", "--out", Path(scratch) / "hardened"]):
                done = run_json(BISTABLE, *command, folder, "--precision", options.precision, *flags)
                figures = [f"{size / 1e9:.1f}", f"{done.seconds:.0f}", f"{done.peak_bytes / 1e9:.2f}"]
                rows.append([str(command[0]), str(layers), *figures])
    if rows:
        print_table(["command", "layers", "checkpoint, GB", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    main()
