"""Runs a command as a user would, and measures it."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from public_data import ROOT
from scipy.stats import binomtest

BISTABLE = os.path.join(os.environ.get("BISTABLE_BIN", ROOT / "build" / "bin"), "bistable")


@dataclass
class Finished:
    document: Any
    seconds: float
    peak_bytes: int


def run_json(*command: object, statuses: tuple[int, ...] = (0,)) -> Finished:
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Finished(json.loads(output), time.perf_counter() - start, usage.ru_maxrss * 1024)


def mpirun(ranks: int) -> list[str]:
    """What goes before a command."""
    return ["mpirun", "-n", str(ranks), "--oversubscribe", "--bind-to", "none", "--allow-run-as-root"]


def write_rows(path: Path, rows: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def generate(model: Path, prompts: list[str], precision: str, tokens: int, device: str, *flags: object) -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        file = write_rows(Path(scratch) / "prompts.jsonl", ({"prompt": prompt} for prompt in prompts))
        settings = ["--precision", precision, "--max-new-tokens", tokens, "--device", device, "--json", "-q"]
        return run_json(BISTABLE, "generate", model, "--prompts", file, *settings, *flags).document


def device_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="processes at a time")
    return parser


def in_parallel(calls: list[tuple[Any, ...]], jobs: int, threads: bool = False) -> list[Any]:
    """The result of each (function, *arguments). The jobs share out the processors."""
    os.environ["OMP_NUM_THREADS"] = str(max(1, len(os.sched_getaffinity(0)) // jobs))
    with (
        ThreadPoolExecutor(jobs) if threads else ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool
    ):
        futures = [pool.submit(*call) for call in calls]
        for done, future in enumerate(as_completed(futures), 1):
            print(f"{done} of {len(calls)}: {future.result()!s:.300}", file=sys.stderr, flush=True)
        return [future.result() for future in futures]


def percent(count: int, total: int) -> str:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{100 * count / total:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def print_row(row: list[str]) -> None:
    print("| " + " | ".join(row) + " |", flush=True)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print_row(row)
