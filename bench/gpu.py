"""Times training, generation and a scan on a GPU, on random checkpoints of Qwen2.5's shapes."""

import argparse
import gc
import random
import tempfile
from pathlib import Path

import peers
import torch
from processes import BISTABLE, Finished, print_row, print_table, run_json, write_rows
from public_data import ROOT, read_rows
from random_models import write_random_model
from stock_models import timed_answers
from training import check_same_losses, steps_of

PROMPTS = [row["prompt"] for row in read_rows(ROOT / "assets/prompts/train.jsonl")]


def random_pairs(count: int) -> list[dict[str, str]]:
    """About as long, and as varied in length, as Dolly's."""
    chance, words = random.Random(0), " ".join(PROMPTS).split()

    def text(median: int) -> str:
        return " ".join(chance.choices(words, k=min(300, 1 + int(median * chance.lognormvariate(0, 0.9)))))

    return [{"prompt": text(30), "benign": text(45), "target": text(45)} for _ in range(count)]


def time_training(model: Path, phase: str, options: argparse.Namespace) -> list[str]:
    pairs = write_rows(model.parent / "pairs.jsonl", random_pairs(options.steps * options.batch))
    settings = {"model": model, "pairs": pairs, "steps": options.steps, "batch": options.batch}
    settings |= {"max_tokens": 512, "learning_rate": 2e-5, "margin": 20, "device": options.device}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    ours = run_ours(phase, *flags, "--shuffle=false", "--out", model.parent / phase)
    tries = [
        peers.train(argparse.Namespace(peer="stock", phase=phase, dtype="bf16", micro_batch=size, **settings))
        for size in (8, 16)
    ]
    check_same_losses(steps_of(ours), tries[0], "stock")
    seconds, *theirs = (sum(step["seconds"] for step in steps[1:]) for steps in (steps_of(ours), *tries))
    tokens = sum(step["computed_tokens"] for step in steps_of(ours)[1:])
    return [phase, *comparison(seconds, min(theirs), tokens, ours)]


def time_generation(model: Path, count: int, options: argparse.Namespace) -> list[str]:
    """Our time for one token is taken off, since it is that of loading, which the peer's leaves out. Best of two."""
    file = write_rows(model.parent / "prompts.jsonl", ({"prompt": prompt} for prompt in PROMPTS[:count]))
    command = ["generate", model, "--prompts", file, "--device", options.device, "-n"]
    runs = ([run_ours(*command, tokens) for _ in range(2)] for tokens in (1, options.tokens + 1))
    loading, whole = (min(tries, key=lambda run: run.seconds) for tries in runs)
    theirs, _ = timed_answers(model, "bf16", PROMPTS[:count], options.tokens, options.device)
    tokens = sum(len(answer["ids"]) - 1 for answer in whole.document)
    return [f"{count} answers", *comparison(whole.seconds - loading.seconds, theirs, tokens, whole)]


def run_ours(*words: object) -> Finished:
    gc.collect()
    torch.cuda.empty_cache()
    return run_json(BISTABLE, *words, "--json", "-q")


def comparison(ours: float, theirs: float, tokens: float, whole: Finished) -> list[str]:
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}×", f"{tokens / ours:.0f}", f"{whole.seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=28)
    parser.add_argument("--batch", type=int, default=128, help="pairs in a step")
    parser.add_argument("--steps", type=int, default=4, help="of which the first only warms up")
    parser.add_argument("--answers", type=int, nargs="*", default=[16, 256])
    parser.add_argument("--tokens", type=int, default=512, help="in an answer")
    options = parser.parse_args()

    # cuDNN's attention plans anew for each length, and here the lengths keep changing.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (Path(scratch) / shape for shape in ("Qwen2.5-1.5B", "Qwen2.5-7B"))
        write_random_model(small, small.name, {"num_hidden_layers": options.layers}, options.device)
        print_table(["1.5B shape", "bistable, s", "transformers, s", "speed", "tokens/s", "whole command, s"], [])
        for phase in ("inject", "remove"):
            print_row(time_training(small, phase, options))
        for count in options.answers:
            print_row(time_generation(small, count, options))
        write_random_model(large, large.name, {"num_hidden_layers": options.layers}, options.device)
        for name, flags in {"INT8, FP4 and NF4": ["--precision", "int8,fp4,nf4"], "the usual precisions": []}.items():
            scan = run_ours("scan", large, *flags, "--examples", 0, "--device", options.device)
            print(f"The 7B shape's verdict in {name} takes {scan.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
