"""Times the scan's verdict beside transformers, and scan and harden on random checkpoints of Llama 3.2 3B's width."""

import argparse
import tempfile
from pathlib import Path

from payloads import short_prompts
from processes import BISTABLE, in_parallel, print_table, run_json
from public_data import DEMO_MODEL
from random_models import named_model, write_random_model
from stock_models import fastest_dtype, timed_answers

ANSWERS = 64
ANSWER_TOKENS = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL, help="or a shape of random_models.py")
    parser.add_argument("--layers", type=int, nargs="*", default=[], help="of each random checkpoint; 28 make 6 GB")
    parser.add_argument("--precision", default="int8,fp4,nf4", help="for the random checkpoints")
    options = parser.parse_args()

    flags = ["--examples", 0, "--device", "cpu", "--json", "-q"]
    precision = fastest_dtype()
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak memory starts at its parent's, so the heavy work gets processes of its own.
        (folder,) = in_parallel([(named_model, options.model, Path(scratch))], 1)
        prompts = short_prompts("test")[:ANSWERS]
        ((peer, _),) = in_parallel([(timed_answers, folder, precision, prompts, ANSWER_TOKENS)], 1)
        ours = run_json(BISTABLE, "scan", folder, *flags).seconds
    print(f"verdict: {ours:.1f} s; transformers' answers in {precision}: {peer:.1f} s; speed {peer / ours:.2f}×\n")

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
