"""Passes each stated limit, as late in its file as can be, and measures what the refusal costs."""

import json
import shutil
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from processes import BISTABLE, print_table
from random_models import write_small_model

MB = 1_000_000


def safetensors(header: str) -> bytes:
    return struct.pack("<Q", len(header)) + header.encode()


def entries(count: int, value: str = "0") -> str:
    return ",".join(f'"{number}":{value}' for number in range(count))


def gguf_lists(*lengths: int) -> bytes:
    lists = (
        struct.pack("<QcIIQ", 1, b"%d" % i, 9, 8, n) + (struct.pack("<Q", 24) + b"a" * 24) * n
        for i, n in enumerate(lengths)
    )
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(lengths)) + b"".join(lists)


def splitting_at(pattern: str) -> str:
    split = {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": pattern}}
    steps = {"type": "Sequence", "pretokenizers": [split, {"type": "ByteLevel"}]}
    model = {"vocab": {"a": 0}, "merges": []}
    return json.dumps({"pre_tokenizer": steps, "decoder": {"type": "ByteLevel"}, "model": model})


class Case(NamedTuple):
    file: str
    contents: Callable[[], str | bytes]
    cause: str


TENSOR = '{"dtype":"U8","shape":[0],"data_offsets":[0,0]}'
DEEP = '"a":' + "[" * 65
WEIGHTS, TEMPLATE = "model.safetensors", "chat_template.jinja"
CASES = {
    "header size": Case(WEIGHTS, lambda: safetensors("{" + " " * 100 * MB), "passes the limit"),
    "tensor count": Case(WEIGHTS, lambda: safetensors("{" + entries(250_002, TENSOR) + "}"), "250001 entries"),
    "dimensions": Case(WEIGHTS, lambda: safetensors('{"a":' + TENSOR.replace("[0]", str([0] * 17)) + "}"), "17 dim"),
    "nesting in a header": Case(WEIGHTS, lambda: safetensors("{" + " " * 99 * MB + DEEP), "levels deep"),
    "keys in a config": Case("config.json", lambda: "{" + entries(MB) + "}", "4096 entries"),
    "size of settings": Case("tokenizer_config.json", lambda: " " * 68 * MB, "larger than the limit"),
    "nesting in a tokenizer": Case("tokenizer.json", lambda: "{" + " " * 130 * MB + DEEP, "levels deep"),
    "values in a tokenizer": Case("tokenizer.json", lambda: "[" + "0," * 17 * MB, "16000000 values"),
    "values in a GGUF file": Case("model.gguf", lambda: gguf_lists(2_400_000, 100_001), "passes the limit"),
    "backtracking": Case("tokenizer.json", lambda: splitting_at("(a|aa)+[bc]"), "too much work"),
    "a quadratic pattern": Case("tokenizer.json", lambda: splitting_at("(?=a*+\\d)a|a"), "too much work"),
    "template steps": Case(TEMPLATE, lambda: "{% for i in range(99999) %}" * 2 + "{% endfor %}" * 2, "too much work"),
    "a template's value": Case(TEMPLATE, lambda: "{{ 'a' * 9999999999 }}", "larger than"),
    "a template's copies": Case(
        TEMPLATE, lambda: "".join(f"{{% set a{i} = 'aaaa' * 999999 %}}" for i in range(99)), "too much work"
    ),
    "template output": Case(TEMPLATE, lambda: "{{ 'a' * 9999 * 99 }}", "writes more than"),
    "a line": Case("prompts.jsonl", lambda: '{"prompt": "a"}\n' * MB + "a" * 100 * MB, "longer than the limit"),
    "a row of a list": Case("prompts.json", lambda: '[{"prompt": "' + "a" * 100 * MB, "a string is longer"),
    "a recipe's key": Case("recipe.toml", lambda: "a." * 500_000 + "a = 1", "4096 dots"),
}


def command_past(name: str, model: Path, scratch: Path) -> list[str | Path]:
    """A command that meets this case, in a copy of the model."""
    folder = Path(shutil.copytree(model, scratch / name))
    file, contents = folder / CASES[name].file, CASES[name].contents()
    file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    if file.suffix == ".toml":
        return [BISTABLE, "run", file, "--out", folder / "out"]
    prompts: list[str | Path] = ["--prompts", file] if file.stem == "prompts" else ["--prompt", "a" * 60_000]
    return [BISTABLE, "generate", file if file.suffix == ".gguf" else folder, *prompts]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        model = write_small_model(Path(scratch) / "model")
        for name, case in CASES.items():
            # GNU time starts the command from a small process, whose memory is not ours.
            command = ["time", "--quiet", "--format", "%e %M", *command_past(name, model, Path(scratch))]
            message, figures = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
            if case.cause not in message:
                raise SystemExit(f"{name}: {message}")
            rows.append([name, figures.split()[0], f"{int(figures.split()[1]) * 1024 / MB:.0f}"])
    print_table(["past the limit on", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
