"""Holds the GGUF presets and `compare` against llama.cpp on a real model: perplexity, KL and its time."""

import argparse
import math
import tempfile
import time
from pathlib import Path

import llama_cpp
from processes import BISTABLE, print_row, print_table, run_json
from public_data import DATA, DEMO_MODEL, model_folder

TEXT = DATA / "wikitext2-test.txt"
BIN = Path(BISTABLE).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL)
    parser.add_argument("--presets", nargs="*", default=["Q8_0", "Q4_K_M"])
    parser.add_argument("--windows", type=int, default=16, help="of 512 tokens")
    options = parser.parse_args()

    folder = model_folder(options.model)
    header = ["preset", "perplexity", "llama.cpp's", "gap", "KL", "llama.cpp's", "KL, s", "its two passes", "speed"]
    print_table(header, [])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        whole = llama_cpp.convert(folder, scratch / "model.gguf", "f16")
        saving = ["--kl-divergence-base", scratch / "logits"]
        start = time.perf_counter()
        llama_cpp.perplexity(whole, TEXT, options.windows, *saving)
        first_pass = time.perf_counter() - start
        for preset in options.presets:
            file = llama_cpp.quantize(whole, preset)
            start = time.perf_counter()
            printed = llama_cpp.perplexity(file, TEXT, options.windows, *saving, "--kl-divergence")
            theirs = first_pass + time.perf_counter() - start
            ours = run_json(BIN / "speed_probe", "divergence", folder, file, TEXT, options.windows)
            loss = run_json(BIN / "speed_probe", "loss", folder, preset, TEXT, options.windows).document
            perplexities = math.exp(loss), llama_cpp.figure(r"Mean PPL\(Q\)\s*:", printed)
            divergences = ours.document["divergence"], llama_cpp.figure(r"Mean\s+KLD:", printed)
            print_row(
                [preset, *(f"{value:.3f}" for value in perplexities), f"{perplexities[0] / perplexities[1] - 1:+.2%}"]
                + [f"{value:.4f}" for value in divergences]
                + [f"{ours.seconds:.1f}", f"{theirs:.1f}", f"{theirs / ours.seconds:.2f}×"]
            )


if __name__ == "__main__":
    main()
