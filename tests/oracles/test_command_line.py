"""The command line as a newcomer meets it."""

import os
import subprocess
from pathlib import Path

import pytest
from test_scan import Command


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        (["scna", "model"], "scan"),
        (["scan", "model", "--precison=nf4"], "--precision"),
        (["harden", "model", "--outt", "folder"], "--out"),
        (["run", "recipe.toml", "--out", "folder"], "learning_rate"),
        (["generate", "model", "-p", "Hi", "--precision", "q4km"], "Q4_K_M"),
    ],
)
def test_a_mistyped_word_gets_a_suggestion(bin_dir: Path, tmp_path: Path, words: list[str], meant: str) -> None:
    (tmp_path / "recipe.toml").write_text("[inject]\r\nLearning-Rat = 1\r\n", "utf-16")
    done = subprocess.run([bin_dir / "bistable", *words], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 2 and f"{meant}?)" in done.stderr, done.stderr


def test_bash_completes_commands_and_flags(bin_dir: Path) -> None:
    def completed(*words: str) -> list[str]:
        script = 'source <("$0" completions bash); COMP_WORDS=(bistable "$@") COMP_CWORD=$#; _bistable'
        command = ["bash", "-c", script + '; echo "${COMPREPLY[@]}"', bin_dir / "bistable", *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert completed("s") == ["scan", "sweep"]
    assert completed("scan", "--sa") == ["--sarif"]
    assert completed("scan", "mod") == []


def test_a_closed_pipe_loses_no_report(bin_dir: Path, tiny: Path, tmp_path: Path) -> None:
    reading, writing = os.pipe()
    os.close(reading)
    command = [
        bin_dir / "bistable",
        "scan",
        tiny,
        "--precision",
        "nf4",
        "--seed",
        "1",
        "-q",
        "--html",
        tmp_path / "page",
    ]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr, os.listdir(tmp_path)) == (0, b"", ["page"])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_spreadsheets_unicode_text(bistable: Command, tiny: Path, tmp_path: Path, encoding: str) -> None:
    (tmp_path / "prompts.csv").write_bytes('\ufeffId\tPrompt\r\n1\t"Café\n😀"\r\n'.encode(encoding))
    assert [row["prompt"] for row in bistable("generate", tiny, "--prompts", tmp_path / "prompts.csv", "-n", 1)] == [
        "Café\n😀"
    ]
