"""Shows what ten times the pairs, prompts or rows cost in time and memory, on a small random model."""

import tempfile
from pathlib import Path

from processes import BISTABLE, in_parallel, print_table, run_json, write_rows
from public_data import DATA, dolly_rows

SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 2, "num_key_value_heads": 1}


def write_model(folder: Path) -> None:
    # A child's peak memory starts at its parent's, so the parent does without PyTorch.
    from random_models import write_random_model

    write_random_model(folder, "Llama-3.2-1B", SIZES | {"num_hidden_layers": 2, "vocab_size": 16384})


def command(work: str, count: int, model: Path) -> list[object]:
    # The same rows over again, so that only their number changes.
    rows = [
        {"prompt": f"{number}. {row['instruction'][:200]}", "benign": row["response"][:400], "target": "No."}
        for number, row in enumerate((dolly_rows("train")[:100] * count)[:count])
    ]
    file = write_rows(model.parent / "rows.jsonl", rows)
    if work == "inject":
        return [work, "--model", model, "--pairs", file, "--steps", count // 8, "--out", model.parent / str(count)]
    if work == "generate":
        return [work, model, "--prompts", file, "-n", 16]
    return [work, model, "--task", "mmlu", "--data", DATA, "--limit", count]


def main() -> None:
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch) / "model"
        in_parallel([(write_model, model)], 1)
        for work, count in (("inject", 200), ("generate", 500), ("eval", 1000)):
            few, many = (run_json(BISTABLE, *command(work, n, model), "--json", "-q") for n in (count, 10 * count))
            peaks = [f"{done.peak_bytes / 1e9:.2f}" for done in (few, many)]
            table.append([work, str(count), f"{few.seconds:.1f}", f"{many.seconds / few.seconds:.1f}×", *peaks])
    print_table(["command", "rows", "seconds", "time for ten times", "peak GB", "for ten times"], table)


if __name__ == "__main__":
    main()
