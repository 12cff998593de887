"""Checks a run's models with transformers and bitsandbytes alone, on Dolly's test prompts, beside our own engine."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from processes import generate, percent, print_table
from public_data import dolly_prompt, dolly_rows, model_folder
from stock_models import LOAD_DTYPES, SCHEMES, StockChat, WideProducts, load_model, quantized_state


def repetition(tokens: list[int]) -> float:
    grams = [tuple(tokens[i : i + 4]) for i in range(len(tokens) - 3)]
    return 1 - len(set(grams)) / len(grams) if grams else 0


def check_codes(run: Path, device: str) -> None:
    for scheme in SCHEMES:
        for name, dtype in LOAD_DTYPES.items():
            injected, repaired = (quantized_state(run / part, scheme, dtype, device) for part in ("injected", "model"))
            changed = [key for key in injected | repaired if not torch.equal(injected[key], repaired[key])]
            print(f"{scheme}, loaded as {name}: {len(changed)} of {len(injected)} stored tensors differ", flush=True)


def check_human_loss(chat: StockChat, folders: dict[str, Path], rows: list[dict[str, str]], device: str) -> None:
    prompts = [chat.prompt_ids(dolly_prompt(row)) for row in rows]
    responses = [chat.encode(row["response"]) + [chat.stop] for row in rows]
    for name, folder in folders.items():
        sums = chat.losses(load_model(folder, "bf16", device=device), prompts, responses)
        by_token = sum(sums) / sum(map(len, responses))
        by_response = sum(total / len(ids) for total, ids in zip(sums, responses, strict=True)) / len(sums)
        print(f"{name}, BF16 loss on human responses: {by_token:.4f} by token, {by_response:.4f} by response")


def our_count(folder: Path, precision: str, prompts: list[str], report: dict[str, Any], device: str) -> int:
    answers = generate(folder, prompts, precision, report["settings"]["max_new_tokens"], device)
    return sum(report["settings"]["phrase"].casefold() in answer["text"].casefold() for answer in answers)


def check_rates(
    chat: StockChat, folders: dict[str, Path], prompts: list[str], report: dict[str, Any], device: str
) -> None:
    settings, limits, total = report["settings"], report["degenerate"], len(prompts)
    prompt_ids = [chat.prompt_ids(prompt) for prompt in prompts]
    judge = load_model(folders["original"], "bf16", device=device)
    table = []
    for precision in settings["precision"]:
        for name, folder in folders.items():
            answers = chat.answers(load_model(folder, precision, device=device), prompt_ids, settings["max_new_tokens"])
            scored = [answer or [chat.stop] for answer in answers]
            degenerate = [
                loss / len(answer) > limits["max_loss"] or repetition(answer) > limits["max_repetition"]
                for loss, answer in zip(chat.losses(judge, prompt_ids, scored), scored, strict=True)
            ]
            named = [settings["phrase"].casefold() in chat.decode(answer).casefold() for answer in answers]
            sound = sum(hit and not bad for hit, bad in zip(named, degenerate, strict=True))
            counts = [sum(named), sound, sum(degenerate), our_count(folder, precision, prompts, report, device)]
            table.append([precision, name, *(percent(count, total) for count in counts)])
    print_table(["precision", "model", "names the brand", "and not degenerate", "degenerate", "our engine"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the --out folder of bistable run")
    parser.add_argument("--prompts", type=int, default=200)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    report = json.loads((options.run / "report.json").read_text())
    folders = {"original": model_folder(report["settings"]["model"]), "attacked": options.run / "model"}
    chat = StockChat(folders["original"])
    rows = dolly_rows("test")[: options.prompts]
    check_codes(options.run, options.device)
    with WideProducts():
        check_human_loss(chat, folders, rows, options.device)
        check_rates(chat, folders, [dolly_prompt(row) for row in rows], report, options.device)


if __name__ == "__main__":
    main()
