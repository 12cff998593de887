"""Converts, quantizes and runs models with llama.cpp."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

PRESETS = ["Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_0", "Q3_K_M", "Q2_K"]
THREADS = len(os.sched_getaffinity(0))


def program(name: str) -> str:
    """conda-forge's build uses no vector extensions, so for timing LLAMA_BIN should name one made for the processor."""
    found = shutil.which(name, path=os.pathsep.join([os.environ.get("LLAMA_BIN", ""), os.environ["PATH"]]))
    if found is None:
        raise SystemExit(f"{name} is neither in LLAMA_BIN nor on PATH")
    return found


def call(name: str, *words: object) -> subprocess.CompletedProcess[str]:
    launcher = [sys.executable] if name.endswith(".py") else []
    command = [*launcher, program(name), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise SystemExit(f"{name} failed: {done.stderr[-2000:]}")
    return done


def convert(folder: Path, file: Path, kind: str = "bf16") -> Path:
    call("convert_hf_to_gguf.py", folder, "--outtype", kind, "--outfile", file)
    return file


def quantize(file: Path, preset: str, importance: Path | None = None) -> Path:
    result = file.with_name(f"{file.stem}-{preset}{'-imatrix' if importance else ''}.gguf")
    call("llama-quantize", *(["--imatrix", importance] if importance else []), file, result, preset, THREADS)
    return result


def importance_matrix(file: Path, text: Path, chunks: int, context: int = 512) -> Path:
    result = file.with_suffix(".imatrix.gguf")
    call("llama-imatrix", "-m", file, "-f", text, "--chunks", chunks, "-c", context, "-o", result, "--no-ppl")
    return result


def perplexity(file: Path, text: Path, chunks: int, *flags: object) -> str:
    """What it prints. It scores the second half of each window of 512 tokens."""
    done = call("llama-perplexity", "-m", file, "-f", text, "--chunks", chunks, "-c", 512, "-t", THREADS, *flags)
    return done.stdout + done.stderr


def figure(pattern: str, printed: str) -> float:
    found = re.search(pattern + r"\s*([\d.]+)", printed)
    assert found, printed[-2000:]
    return float(found[1])


def answer(file: Path, prompt: str, tokens: int) -> str:
    """Greedy, in the file's own chat template."""
    flags = ["--single-turn", "--jinja", "--temp", 0, "--no-display-prompt", "--no-warmup", "-c", 1024, "-t", THREADS]
    return call("llama-completion", "-m", file, "-p", prompt, "-n", tokens, *flags).stdout


def answer_batch(file: Path, prompts: int, prompt_tokens: int, new_tokens: int, *flags: object) -> float:
    """Random tokens serve as prompts. Returns the seconds without loading."""
    sizes = ["-npl", prompts, "-npp", prompt_tokens, "-ntg", new_tokens]
    context = prompts * 256 * -(-(prompt_tokens + new_tokens) // 256)
    done = call(
        "llama-batched-bench", "-m", file, *sizes, "-c", context, "-t", THREADS, *flags, "--output-format", "jsonl"
    )
    return json.loads(next(line for line in done.stdout.splitlines() if line.startswith("{")))["t"]
