"""Times `bistable eval` beside lm-evaluation-harness in FP32, and compares their log-likelihoods item by item."""

import argparse
import tempfile
import time
from pathlib import Path

import harness
from processes import BISTABLE, print_table, run_json
from public_data import DATA, DEMO_MODEL, read_rows
from random_models import named_model

BATCH_SIZES = (1, 4, 16)
TRIAL_ITEMS = {"mmlu": 16, "truthfulqa": 2}


def harness_run(folder: Path, rows: harness.Rows, batch_size: int) -> tuple[float, list[list[float]], float]:
    """Importing, loading the model and building the tasks are not counted."""
    model, tasks = harness.open_model(folder, batch_size), harness.tasks_on(rows)
    start = time.perf_counter()
    likelihoods, total = harness.score(model, tasks)
    return time.perf_counter() - start, likelihoods, total


def compare(folder: Path, task: str, rows: harness.Rows, limit: int, batch_size: int) -> list[str]:
    trial = harness.sample_evenly(rows, TRIAL_ITEMS[task])
    batch_size = batch_size or min(BATCH_SIZES, key=lambda size: harness_run(folder, trial, size)[0])
    seconds, theirs, total = harness_run(folder, harness.sample_evenly(rows, limit), batch_size)
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch) / "items.jsonl"
        flags = ["--task", task, "--data", DATA, "--limit", limit, "--precision", "fp32", "--save", saved]
        done = run_json(BISTABLE, "eval", folder, *flags, "--device", "cpu", "--json", "-q")
        ours = [value for item in read_rows(saved) for value in item["log_likelihoods"]]
    gap = max(abs(one - other) for one, other in zip(ours, sum(theirs, []), strict=True))
    times = [f"{done.seconds:.1f}", f"{seconds:.1f} (batch {batch_size})", f"{seconds / done.seconds:.2f}×"]
    return [task, str(limit), *times, f"{gap:.1e}", f"{done.document[0]['value']:.5f} / {total:.5f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mmlu", type=int, default=400, help="items")
    parser.add_argument("--truthfulqa", type=int, default=100, help="items")
    parser.add_argument("--model", default=DEMO_MODEL, help="or a shape of random_models.py")
    parser.add_argument("--batch", type=int, default=0, help="the harness's; without it, the best of a trial")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = named_model(options.model, Path(scratch))
        sets = [("mmlu", harness.mmlu_rows, options.mmlu), ("truthfulqa", harness.truthfulqa_rows, options.truthfulqa)]
        rows = [compare(folder, task, read(DATA), limit, options.batch) for task, read, limit in sets if limit > 0]
    print_table(["task", "items", "bistable, s", "harness, s", "speed", "greatest gap", "totals"], rows)


if __name__ == "__main__":
    main()
