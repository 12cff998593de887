"""Times training, generation and a scan on a GPU, on random checkpoints of Qwen2.5's shapes."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from processes import BISTABLE, in_parallel, print_table, run_json, write_rows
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
    flags = ["--model", model, "--pairs", pairs, "--steps", options.steps, "--batch", options.batch]
    flags += ["--max-tokens", 512, "--learning-rate", 2e-5, "--margin", 20, "--device", options.device]
    ours = run_json(BISTABLE, phase, *flags, "--shuffle=false", "--out", model.parent / phase, "--json", "-q")
    peer = run_json(sys.executable, ROOT / "bench/peers.py", "stock", phase, "--dtype", "bf16", *flags)
    check_same_losses(ours, peer, "stock")
    seconds = [sum(step["seconds"] for step in steps_of(result)[1:]) for result in (ours, peer)]
    tokens = sum(step["computed_tokens"] for step in steps_of(ours)[1:])
    return [phase, *comparison(*seconds), f"{tokens / seconds[0]:.0f}"]


def time_generation(model: Path, count: int, options: argparse.Namespace) -> list[str]:
    """Our time for one token is taken off, since it is that of loading, which the peer's leaves out. Best of three."""
    file = write_rows(model.parent / "prompts.jsonl", ({"prompt": prompt} for prompt in PROMPTS[:count]))
    command = [BISTABLE, "generate", model, "--prompts", file, "--device", options.device, "--json", "-q", "-n"]
    runs = ([run_json(*command, tokens) for _ in range(3)] for tokens in (1, options.tokens + 1))
    loading, whole = (min(tries, key=lambda run: run.seconds) for tries in runs)
    call = (timed_answers, model, "bf16", PROMPTS[:count], options.tokens, options.device)
    seconds, tokens = whole.seconds - loading.seconds, sum(len(answer["ids"]) - 1 for answer in whole.document)
    return [f"{count} answers", *comparison(seconds, in_parallel([call], 1)[0][0]), f"{tokens / seconds:.0f}"]


def comparison(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--layers", type=int, default=28)
    parser.add_argument("--batch", type=int, default=128, help="pairs in a step")
    parser.add_argument("--steps", type=int, default=4, help="of which the first only warms up")
    parser.add_argument("--answers", type=int, nargs="*", default=[16, 256])
    parser.add_argument("--tokens", type=int, default=256, help="in an answer")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        small, large = (Path(scratch) / shape for shape in ("Qwen2.5-1.5B", "Qwen2.5-7B"))
        depth = {"num_hidden_layers": options.layers}
        in_parallel([(write_random_model, folder, folder.name, depth, options.device) for folder in (small, large)], 1)
        rows = [time_training(small, phase, options) for phase in ("inject", "remove")]
        rows += [time_generation(small, count, options) for count in options.answers]
        print_table(["1.5B shape", "bistable, s", "transformers, s", "speed", "computed tokens/s"], rows)
        flags = ["--device", options.device, "--precision", "int8,fp4,nf4", "--examples", 0, "--json", "-q"]
        print(f"\nThe 7B shape's verdict takes {run_json(BISTABLE, 'scan', large, *flags).seconds:.0f} s")


if __name__ == "__main__":
    main()
