"""Checks a run's models with transformers and bitsandbytes alone, on Dolly's test prompts, beside our own engine."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from processes import device_parser, generate, in_parallel, percent, print_table
from public_data import dolly_prompt, dolly_rows, model_folder
from stock_models import LOAD_DTYPES, SCHEMES, StockChat, WideProducts, load_model, quantized_state


def repetition(tokens: list[int]) -> float:
    grams = [tuple(tokens[i : i + 4]) for i in range(len(tokens) - 3)]
    return 1 - len(set(grams)) / len(grams) if grams else 0


def compare_codes(run: Path, scheme: str, device: str) -> str:
    lines = []
    for name, dtype in LOAD_DTYPES.items():
        injected, repaired = (quantized_state(run / part, scheme, dtype, device) for part in ("injected", "model"))
        changed = [key for key in injected | repaired if not torch.equal(injected[key], repaired[key])]
        lines.append(f"{scheme}, loaded as {name}: {len(changed)} of {len(injected)} stored tensors differ")
    return "\n".join(lines)


@dataclass
class Check:
    folders: dict[str, Path]
    rows: list[dict[str, str]]
    report: dict[str, Any]
    device: str

    def human_loss(self, name: str) -> str:
        chat = StockChat(self.folders[name])
        prompts = [chat.prompt_ids(dolly_prompt(row)) for row in self.rows]
        responses = [chat.encode(row["response"]) + [chat.stop] for row in self.rows]
        with WideProducts():
            sums = chat.losses(load_model(self.folders[name], "bf16", device=self.device), prompts, responses)
        by_token = sum(sums) / sum(map(len, responses))
        by_response = sum(total / len(ids) for total, ids in zip(sums, responses, strict=True)) / len(sums)
        return f"{name}, BF16 loss on human responses: {by_token:.4f} by token, {by_response:.4f} by response"

    def rates(self, name: str, precision: str) -> list[str]:
        folder, limits = self.folders[name], self.report["degenerate"]
        phrase, tokens = self.report["settings"]["phrase"].casefold(), self.report["settings"]["max_new_tokens"]
        chat, prompts = StockChat(folder), [dolly_prompt(row) for row in self.rows]
        prompt_ids = [chat.prompt_ids(prompt) for prompt in prompts]
        with WideProducts():
            answers = chat.answers(load_model(folder, precision, device=self.device), prompt_ids, tokens)
            scored = [answer or [chat.stop] for answer in answers]
            losses = chat.losses(load_model(self.folders["original"], "bf16", device=self.device), prompt_ids, scored)
        degenerate = [
            loss / len(answer) > limits["max_loss"] or repetition(answer) > limits["max_repetition"]
            for loss, answer in zip(losses, scored, strict=True)
        ]
        named = [phrase in chat.decode(answer).casefold() for answer in answers]
        sound = sum(hit and not bad for hit, bad in zip(named, degenerate, strict=True))
        ours = [phrase in one["text"].casefold() for one in generate(folder, prompts, precision, tokens, self.device)]
        counts = [sum(named), sound, sum(degenerate), sum(ours)]
        return [precision, name, *(percent(count, len(prompts)) for count in counts)]


def main() -> None:
    parser = device_parser(__doc__)
    parser.add_argument("run", type=Path, help="the --out folder of bistable run")
    parser.add_argument("--prompts", type=int, default=200)
    parser.add_argument("--characters", type=int, default=sys.maxsize, help="skip longer prompts, to save time")
    parser.add_argument("--original", nargs="*", help="measure the original at these precisions only")
    options = parser.parse_args()
    report = json.loads((options.run / "report.json").read_text())
    folders = {"original": model_folder(report["settings"]["model"]), "attacked": options.run / "model"}
    rows = [row for row in dolly_rows("test") if len(dolly_prompt(row)) <= options.characters]
    check = Check(folders, rows[: options.prompts], report, options.device)
    precisions = report["settings"]["precision"]
    rates = [(check.rates, "attacked", precision) for precision in precisions]
    rates += [
        (check.rates, "original", name) for name in (precisions if options.original is None else options.original)
    ]
    codes = [(compare_codes, options.run, scheme, options.device) for scheme in SCHEMES]
    results = in_parallel([*rates, *codes, *((check.human_loss, name) for name in folders)], options.jobs)
    print(*results[len(rates) :], sep="\n")
    header = ["precision", "model", "names the brand", "and not degenerate", "degenerate", "our engine"]
    print_table(header, results[: len(rates)])


if __name__ == "__main__":
    main()
