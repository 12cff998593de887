"""Runs a command as a user would, and measures it."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from typing import Any

from public_data import ROOT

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


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |", flush=True)
