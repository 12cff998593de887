"""An installed copy, away from the checkout: its library, and the commands that the manual shows."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from processes import mpirun, write_rows
from public_data import DEMO_MODEL, ROOT
from test_scan import QUICK

SMALL = ["--prompt-limit", "4", "--answer-tokens", "4", "--steps", "1", "--test-limit", "2", "--max-new-tokens", "4"]


def output_of(*command: object, cwd: Path | None = None) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return done.stdout


@pytest.fixture(scope="module")
def prefix(bin_dir: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("an installed copy")
    output_of("cmake", "--install", bin_dir.parent, "--prefix", folder)
    return folder


def test_the_example_finds_the_library(prefix: Path, tiny: Path, tmp_path: Path) -> None:
    output_of("cmake", "-S", ROOT / "examples/gate", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-GNinja")
    output_of("cmake", "--build", tmp_path)
    assert ": pass\n" in output_of(tmp_path / "gate", tiny)
    refused = subprocess.run([tmp_path / "gate", "nowhere"], capture_output=True, text=True)
    assert refused.returncode == 1 and "there is no folder" in refused.stdout


def test_ranks_find_their_module(prefix: Path, tiny: Path) -> None:
    command = [prefix / "bin/bistable", "eval", tiny, "--task", "chat-perplexity", "--limit", 2, "--device", "cpu"]
    assert "chat-perplexity" in output_of(*mpirun(2), *command)


def documented_commands() -> list[list[str]]:
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    lines = "".join(re.findall(r"```sh\n(.*?)```", pages, re.DOTALL))
    return [shlex.split(words, comments=True) for words in re.findall(r"(?:^|[ /])bistable ([a-z].*)", lines, re.M)]


def test_the_manuals_flags_exist(prefix: Path) -> None:
    known = set(re.findall(r"from (\w+)' -l (\S+)", output_of(prefix / "bin/bistable", "completions", "fish")))
    used = {(words[0], word[2:]) for words in documented_commands() for word in words[1:] if word.startswith("--")}
    assert len(used) > 20 and used <= known


def test_the_manuals_quick_commands_run(prefix: Path, tiny: Path, tmp_path: Path) -> None:
    """A small random model stands in for each that is named, and runs are cut short."""
    write_rows(tmp_path / "our-prompts.jsonl", [{"prompt": "Hi"}])
    extra = {"scan": QUICK, "harden": QUICK, "generate": ["-n", 4], "run": ["--model", tiny, *SMALL]}
    quick = [words for words in documented_commands() if words[0] in extra and not {"paper", "--pairs"} & set(words)]
    assert {words[0] for words in quick} == set(extra)
    for words in quick:
        named = [tiny if word == DEMO_MODEL or "owner/name" in word else word for word in words]
        assert output_of(prefix / "bin/bistable", *named, *extra[words[0]], cwd=tmp_path)
