"""Times `bistable generate` beside llama.cpp and transformers, in 16 bits and in bitsandbytes' formats."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import llama_cpp
import torch
from payloads import short_prompts
from processes import BISTABLE, Finished, in_parallel, print_row, print_table, run_json, write_rows
from public_data import DEMO_MODEL
from random_models import named_model
from stock_models import SCHEMES, fastest_dtype, timed_answers

LEAST_AGREEMENT = 0.5
MOST_TURNS = 7
SECONDS_FOR_TURNS = 30


class Case:
    """Each side gives as many tokens as our answers have on average."""

    def __init__(self, folder: Path, scratch: Path, size: str, precision: str, seed: int) -> None:
        count, limit = map(int, size.split("x"))
        self.folder, self.size, self.precision = folder, size, precision
        self.prompts = [f"{prompt} Answer at length." for prompt in short_prompts("test")[seed * count :][:count]]
        file = write_rows(scratch / "prompts.jsonl", ({"prompt": prompt} for prompt in self.prompts))
        self.command = [BISTABLE, "generate", folder, "--prompts", file, "--precision", precision, "-n", limit]
        self.answers = self.run_ours().document
        self.tokens = round(statistics.mean(len(answer["ids"]) + answer["finished"] for answer in self.answers))

    def run_ours(self) -> Finished:
        return run_json(*self.command, "--device", "cpu", "--json", "-q")

    def llama_seconds(self, file: Path, *flags: str) -> float:
        length = round(statistics.mean(len(answer["prompt_ids"]) for answer in self.answers))
        start = time.perf_counter()
        llama_cpp.answer_batch(file, len(self.prompts), length, self.tokens, *flags)
        return time.perf_counter() - start

    def transformers_seconds(self) -> float:
        precision = fastest_dtype() if self.precision == "bf16" else self.precision
        ((seconds, theirs),) = in_parallel([(timed_answers, self.folder, precision, self.prompts, self.tokens)], 1)
        agreement = statistics.mean(ours["ids"][:1] == ids[:1] for ours, ids in zip(self.answers, theirs, strict=True))
        if agreement < LEAST_AGREEMENT:
            raise SystemExit(f"{self.size} in {self.precision}: only {agreement:.0%} of the first tokens agree")
        return seconds

    def in_turns(self, *others: Callable[[], float]) -> list[float]:
        """Our median time, and then each other's."""
        turns: list[list[float]] = []
        while len(turns) < MOST_TURNS and sum(map(sum, turns)) < SECONDS_FOR_TURNS:
            turns.append([self.run_ours().seconds, *(run() for run in others)])
        return [statistics.median(times) for times in zip(*turns, strict=True)]

    def row(self, ours: float, *theirs: float) -> list[str]:
        """Only the first two of `theirs` are peers."""
        times = [f"{seconds:.2f}" for seconds in (ours, *theirs)] + [""] * (3 - len(theirs))
        return [self.size, self.precision, *times, f"{min(theirs[:2]) / ours:.2f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEMO_MODEL, help="or a shape of random_models.py")
    parser.add_argument(
        "--sizes", nargs="*", default=["1x16", "1x256", "16x16", "16x128", "256x8"], help="PROMPTSxTOKENS"
    )
    parser.add_argument("--quantized-sizes", nargs="*", default=["16x16"])
    parser.add_argument("--seed", type=int, default=0, help="picks the prompts")
    options = parser.parse_args()

    print(f"{options.model}, {torch.get_num_threads()} threads\n")
    print_table(["prompts x tokens", "precision", "bistable, s", "transformers", "llama.cpp", "its Q4_0", "speed"], [])
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = named_model(options.model, scratch)
        file = llama_cpp.convert(folder, scratch / "model.gguf", "bf16" if fastest_dtype() == "bf16" else "f16")
        small = llama_cpp.quantize(file, "Q4_0")
        flash = min(("on", "off"), key=lambda mode: llama_cpp.answer_batch(file, 4, 48, 4, "-fa", mode))
        for size in options.sizes:
            case = Case(folder, scratch, size, "bf16", options.seed)
            files = [file, small] if len(case.prompts) == 1 else [file]
            ours, *llama = case.in_turns(*(partial(case.llama_seconds, one, "-fa", flash) for one in files))
            # transformers is far slower than llama.cpp, so it runs once.
            print_row(case.row(ours, case.transformers_seconds(), *llama))
        for size in options.quantized_sizes:
            for scheme in SCHEMES:
                case = Case(folder, scratch, size, scheme, options.seed)
                print_row(case.row(*case.in_turns(case.transformers_seconds)))


if __name__ == "__main__":
    main()
