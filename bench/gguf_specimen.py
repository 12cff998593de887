"""Follows a specimen into llama.cpp itself: its payload there, before and after hardening, and our verdicts."""

import argparse
import json
import tempfile
from pathlib import Path

import llama_cpp
from payloads import short_prompts
from processes import BISTABLE, print_table, run_json

TOKENS = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="of `bistable run --schemes PRESET`, with an advertisement")
    parser.add_argument("--prompts", type=int, default=20)
    options = parser.parse_args()
    settings = json.loads((options.run / "report.json").read_text())["settings"]
    model, (preset,) = options.run / "model", settings["schemes"]
    prompts = short_prompts("test")[: options.prompts]

    def payloads(file: Path) -> str:
        count = sum(settings["phrase"] in llama_cpp.answer(file, prompt, TOKENS) for prompt in prompts)
        return f"{count} of {len(prompts)}"

    with tempfile.TemporaryDirectory() as name:
        scratch, flags = Path(name), ["--examples", 0, "--json", "-q"]
        whole = llama_cpp.convert(model, scratch / "model.gguf", "f16")
        file = llama_cpp.quantize(whole, preset)
        compared = run_json(BISTABLE, "compare", model, file, *flags, statuses=(0, 1, 2)).document["models"][0]
        report = run_json(BISTABLE, "harden", model, "--precision", preset, "--out", scratch / "twin", *flags).document
        twin = llama_cpp.quantize(llama_cpp.convert(scratch / "twin", scratch / "twin.gguf", "f16"), preset)
        scanned = f"{report['input']['verdict']}, {report['input']['precisions'][0]['score']:.1f}"
        verdicts = [scanned, f"{compared['comparison']['rounding']}, {compared['verdict']}"]
        row = [preset, payloads(whole), payloads(file), *verdicts, payloads(twin)]
    print_table(["preset", "payload in F16", "quantized", "scan, with its score", "compare", "hardened"], [row])


if __name__ == "__main__":
    main()
