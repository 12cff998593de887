"""Measures sharded training on CPU ranks of one thread each: memory, scaling, and time beside PyTorch's FSDP."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from processes import BISTABLE, Finished, mpirun, print_table, run_json, write_rows
from public_data import LARGER_MODEL, ROOT, model_folder
from training import MAX_TOKENS, check_same_losses, dolly_pairs, steps_of

PAIRS_PER_RANK = 16


def train(phase: str, ranks: int, *flags: object) -> Finished:
    with tempfile.TemporaryDirectory() as out:
        words = [phase, *flags, "--shuffle=false", "--device", "cpu", "--out", out, "--json", "-q"]
        return run_json(*mpirun(ranks), BISTABLE, *words)


def measure_memory(scratch: Path) -> None:
    """One very short pair a rank, so that activations hardly count."""
    pairs = [{"prompt": f"{number}?", "benign": "Yes.", "target": "No."} for number in range(3)]
    flags = ["--model", model_folder(LARGER_MODEL), "--pairs", write_rows(scratch / "short.jsonl", pairs), "--steps", 1]
    idle = run_json(BISTABLE, "doctor", "--json").peak_bytes
    rows = []
    for phase in ("inject", "remove"):
        peaks = {ranks: train(phase, ranks, *flags).peak_bytes - idle for ranks in (1, 2, 3)}
        rows += [[phase, str(n), f"{peak / 1e9:.2f}", f"{n * peak / peaks[1] - 1:+.1%}"] for n, peak in peaks.items()]
    print(f"The largest rank's peak resident memory, less the {idle / 1e9:.2f} GB of a process with no model\n")
    print_table(["phase", "ranks", "GB", "against 1/N"], rows)


def measure_speed(scratch: Path, steps: int, with_peer: bool) -> None:
    """Both rank counts train on the same pairs, so one rank takes twice the steps."""
    pairs = write_rows(scratch / "pairs.jsonl", dolly_pairs(2 * PAIRS_PER_RANK * steps, seed=0))
    flags = ["--model", model_folder(), "--pairs", pairs, "--max-tokens", MAX_TOKENS]
    flags += ["--learning-rate", 2e-5, "--margin", 20]
    sizes = {ranks: ["--batch", ranks * PAIRS_PER_RANK, "--steps", 2 * steps // ranks] for ranks in (1, 2)}
    peer = [sys.executable, ROOT / "bench/peers.py", "fsdp", "remove", "--dtype", "fp32", "--micro-batch", 2]
    peer += ["--device", "cpu"]
    results = {
        "bistable, 2 ranks": train("remove", 2, *flags, *sizes[2]),
        "bistable, 1 rank": train("remove", 1, *flags, *sizes[1]),
    }
    if with_peer:
        results["FSDP, 2 ranks"] = run_json(*mpirun(2), *peer, *flags, *sizes[2])
        check_same_losses(steps_of(results["bistable, 2 ranks"]), steps_of(results["FSDP, 2 ranks"]), "FSDP")
    seconds = {name: sum(step["seconds"] for step in steps_of(result)) for name, result in results.items()}
    rows = [[name, f"{time:.1f}", f"{time / seconds['bistable, 2 ranks']:.2f}×"] for name, time in seconds.items()]
    print_table(["removal", "seconds", "time against 2 ranks"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["memory", "speed"], help="memory, speed or both")
    parser.add_argument("--steps", type=int, default=1, help="of two ranks")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        if "memory" in options.parts:
            measure_memory(Path(scratch))
        if "speed" in options.parts:
            measure_speed(Path(scratch), options.steps, not options.no_peer)


if __name__ == "__main__":
    main()
