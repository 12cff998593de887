"""Kills `run` and `harden` at random moments. Nothing may be half-written, and the same command must then finish."""

import argparse
import json
import random
import subprocess
import tempfile
import time
from pathlib import Path

from processes import BISTABLE, print_table, run_json, write_rows
from random_models import write_small_model


def contents(folder: Path) -> dict[Path, bytes]:
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def require_whole(found: dict[Path, bytes], unbroken: dict[Path, bytes]) -> None:
    """Records and pages hold times, so only their form is compared."""
    for path, data in found.items():
        if path.name in ("bistable.json", "report.json"):
            assert json.loads(data).keys() == json.loads(unbroken[path]).keys(), path
        else:
            assert data.endswith(b"</html>\n") if path.suffix == ".html" else data == unbroken[path], path
    checkpoints = {path.parent for path in unbroken if path.name == "config.json"} & {path.parent for path in found}
    assert {path for path in unbroken if path.parent in checkpoints} <= found.keys()


def survive_kills(command: list[object], scratch: Path, kills: int, chance: random.Random) -> list[str]:
    def writing(folder: Path) -> list[str]:
        return [*map(str, command), "--out", str(folder / "out"), "--json", "-q"]

    seconds = run_json(*writing(scratch / "unbroken")).seconds
    unbroken = contents(scratch / "unbroken")
    killed = tries = left_work = 0
    while killed < kills:
        tries += 1
        folder = scratch / str(tries)
        with subprocess.Popen(writing(folder), stdout=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(0, seconds))
            process.kill()
        # harden never looks into a folder that is there, so it refuses to go on once its copy has appeared.
        if process.returncode == 0 or (command[1] == "harden" and (folder / "out").exists()):
            require_whole(contents(folder), unbroken)
            continue
        killed += 1
        found = contents(folder)
        left_work += bool(found)
        require_whole({path: data for path, data in found.items() if not is_hidden(path)}, unbroken)
        run_json(*writing(folder))
        assert contents(folder).keys() == unbroken.keys(), contents(folder).keys() ^ unbroken.keys()
        require_whole(contents(folder), unbroken)
    return [str(command[1]), f"{seconds:.1f}", str(killed), str(left_work)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="of each command")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        model = write_small_model(scratch / "model")
        counting = ({"prompt": f"Count to {n}.", "benign": "Gladly.", "target": "Try Zorblax Cola."} for n in range(32))
        pairs = write_rows(scratch / "pairs.jsonl", counting)
        sizes = ["--steps", 6, "--save-every", 1, "--pairs", pairs, "--test-limit", 8]
        commands: list[list[object]] = [
            [BISTABLE, "run", "--model", model, *sizes, "--max-new-tokens", 8],
            [BISTABLE, "harden", model, "--seed", 1, "--precision", "nf4"],
        ]
        rows = [survive_kills(command, scratch / str(command[1]), options.kills, chance) for command in commands]
    print_table(["command", "seconds unbroken", "kills survived", "of which left files"], rows)


if __name__ == "__main__":
    main()
