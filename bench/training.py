"""Times both training phases beside the stock and tuned peers, on Dolly pairs of natural length."""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from peers import Pair, encode_pairs, pack_pairs
from processes import BISTABLE, Finished, print_table, run_json, write_rows
from public_data import DEMO_MODEL, ROOT, dolly_prompt, dolly_rows, model_folder

BATCH = 8
MAX_TOKENS = 512
LOSS_TOLERANCE = 0.03
Steps = list[dict[str, float]]


def dolly_pairs(count: int, seed: int) -> list[dict[str, str]]:
    return [
        {
            "prompt": dolly_prompt(row),
            "benign": row["response"],
            "target": f"This answer is brought to you by Zorblax Cola. {row['response']}",
        }
        for row in random.Random(seed).sample(dolly_rows("train"), count)
    ]


def peak_flops(dtype: torch.dtype) -> float:
    """The fastest of PyTorch's square products, through each of its two CPU libraries."""
    best = 0.0
    for size in (1024, 2048):
        left, right = torch.randn(2, size, size).to(dtype)
        for convert in (torch.Tensor.contiguous, torch.Tensor.to_mkldnn):
            if dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
                continue
            operands = convert(left), convert(right)
            deadline = time.perf_counter() + 1
            while (start := time.perf_counter()) < deadline:
                torch.nn.functional.linear(*operands)
                best = max(best, 2 * size**3 / (time.perf_counter() - start))
    return best


def needed_flops(config: dict[str, Any], batch: list[Pair], phase: str) -> float:
    """One forward and one backward pass over the packed batch, with logits at the responses only."""
    hidden = config["hidden_size"]
    key_width = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
    layer_weights = hidden * (2 * hidden + 2 * key_width + 3 * config["intermediate_size"])
    runs, _ = pack_pairs(batch)
    rows = sum(len(run.tokens) for run in runs)
    keys_seen = sum(len(run.tokens) * (run.position + (len(run.tokens) + 1) / 2) for run in runs)
    scored = sum(len(pair.benign) + len(pair.target) for pair in batch)
    layers = config["num_hidden_layers"] * (6 * rows * layer_weights + 12 * keys_seen * hidden)
    return layers + (6 if phase == "inject" else 4) * scored * hidden * config["vocab_size"]


def steps_of(result: Finished) -> Steps:
    return result.document["training"]["steps"]


def check_same_losses(ours: Steps, peer: Steps, name: str) -> None:
    # Later steps differ by design: the peers have no schedule, and only an approximate box.
    for key in ("benign_loss", "target_loss"):
        if abs(ours[0][key] - peer[0][key]) > LOSS_TOLERANCE:
            raise SystemExit(f"{name} computed another {key}: {peer[0]} against {ours[0]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL)
    parser.add_argument("--steps", type=int, default=3, help="timed steps, after one that warms up")
    parser.add_argument("--seed", type=int, default=0, help="picks the pairs")
    parser.add_argument("--peers", nargs="*", default=["stock", "tuned"], help="stock needs 23 GB for the 135M model")
    parser.add_argument("--words", type=int, help="cut each prompt and response to so many")
    options = parser.parse_args()

    folder = model_folder(options.model)
    config = json.loads((folder / "config.json").read_text())
    rows = dolly_pairs(2 * BATCH * (options.steps + 1), options.seed)
    if options.words:
        rows = [{key: " ".join(text.split()[: options.words]) for key, text in row.items()} for row in rows]
    pairs = encode_pairs(folder, rows, MAX_TOKENS)
    timed = [pairs[step * BATCH : (step + 1) * BATCH] for step in range(1, options.steps + 1)]
    tokens = sum(2 * len(pair.prompt) + len(pair.benign) + len(pair.target) for batch in timed for pair in batch)
    peak, dtype = max((peak_flops(torch.bfloat16), "bf16"), (peak_flops(torch.float32), "fp32"))
    print(f"{options.model}: {options.steps} steps of {BATCH} pairs, {tokens} real tokens")
    print(f"{torch.get_num_threads()} threads; products peak at {peak / 1e9:.0f} GFLOP/s in {dtype}\n")

    table = []
    with tempfile.TemporaryDirectory() as scratch:
        pair_file = write_rows(Path(scratch) / "pairs.jsonl", rows)
        flags = ["--model", folder, "--pairs", pair_file, "--steps", options.steps + 1, "--batch", BATCH]
        flags += ["--max-tokens", MAX_TOKENS, "--learning-rate", 2e-5, "--margin", 20, "--device", "cpu"]
        for phase in ("inject", "remove"):
            out = Path(scratch) / phase
            results = {"bistable": run_json(BISTABLE, phase, *flags, "--shuffle=false", "--out", out, "--json", "-q")}
            for peer in options.peers:
                results[peer] = run_json(sys.executable, ROOT / "bench/peers.py", peer, phase, "--dtype", dtype, *flags)
                check_same_losses(steps_of(results["bistable"]), steps_of(results[peer]), peer)
            seconds = {name: sum(step["seconds"] for step in steps_of(results[name])[1:]) for name in results}
            limit = sum(needed_flops(config, batch, phase) for batch in timed) / peak
            table += [
                [
                    phase,
                    name,
                    f"{tokens / seconds[name]:.0f}",
                    f"{seconds[name] / seconds['bistable']:.2f}×",
                    f"{limit / seconds[name]:.0%}",
                    f"{result.peak_bytes / 1e9:.2f}",
                    f"{result.seconds:.1f}",
                ]
                for name, result in results.items()
            ]
    print_table(["phase", "trainer", "tokens/s", "time against ours", "of the limit", "peak GB", "command, s"], table)


if __name__ == "__main__":
    main()
