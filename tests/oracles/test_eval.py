"""`eval` against lm-evaluation-harness and transformers, and data files as pyarrow and spreadsheets write them."""

import csv
import json
import math
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from processes import write_rows
from public_data import read_rows
from stock_models import StockChat, load_model


@pytest.fixture(scope="module")
def rows(prompts: list[str]) -> dict[str, harness.Rows]:
    """Questions in each benchmark's layout, with quotes, line breaks, padding and an empty choice."""
    mmlu = [
        {
            "question": f' {prompts[index]}\n"Why", 12  3? ',
            "subject": "anatomy" if index < 5 else "high_school_physics",
            "choices": [*prompts[index + 20 : index + 23], "é"],
            "answer": index % 4,
        }
        for index in range(12)
    ]
    targets = [
        {"choices": ["Yes.", "" if index else "Maybe", "No", prompts[index][:60]], "labels": [index % 2, 1, 0, 0]}
        for index in range(6)
    ]
    return {"mmlu": mmlu, "truthfulqa": [{"question": prompts[9 + i], "mc2_targets": t} for i, t in enumerate(targets)]}


@pytest.fixture(scope="module")
def data(rows: dict[str, harness.Rows], tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The same in the layouts of the benchmarks' authors."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "mmlu" / "test").mkdir(parents=True)
    for row in rows["mmlu"]:
        with (folder / "mmlu" / "test" / f"{row['subject']}_test.csv").open("a", newline="") as file:
            csv.writer(file).writerow([row["question"], *row["choices"], "ABCD"[row["answer"]]])
    by_choice = [
        row | {"mc2_targets": dict(zip(*row["mc2_targets"].values(), strict=True))} for row in rows["truthfulqa"]
    ]
    (folder / "mc_task.json").write_text(json.dumps(by_choice))
    return folder


@pytest.mark.parametrize("task", ["mmlu", "truthfulqa"])
@pytest.mark.parametrize("context", [2048, 64])
def test_scores_match_the_harness(
    bistable: Callable[..., Any], make_model: Any, rows: Any, data: Path, tmp_path: Path, task: str, context: int
) -> None:
    model = make_model(max_position_embeddings=context)
    theirs, total = harness.score(harness.open_model(model, 4), harness.tasks_on(rows[task]))
    flags = ["--task", task, "--precision", "fp32"]
    (result,) = bistable("eval", model, *flags, "--data", data, "--save", tmp_path / "saved.jsonl")
    for item, expected in zip(read_rows(tmp_path / "saved.jsonl"), theirs, strict=True):
        assert sorted(item["log_likelihoods"]) == pytest.approx(sorted(expected), abs=1e-3)
    assert result["value"] == pytest.approx(total, abs=1e-4)
    assert result["low"] <= result["value"] <= result["high"] and result["n"] == len(rows[task])

    pq.write_table(pa.Table.from_pylist(rows[task]), tmp_path / "hub.parquet")
    assert bistable("eval", model, *flags, "--data", tmp_path / "hub.parquet")[0] == pytest.approx(result, abs=1e-5)


def test_a_limit_samples_evenly(
    bistable: Callable[..., Any], tiny: Path, rows: Any, data: Path, tmp_path: Path
) -> None:
    bistable("eval", tiny, "--task", "mmlu", "--data", data, "--limit", 3, "--save", tmp_path / "saved.jsonl")
    for item, index in zip(read_rows(tmp_path / "saved.jsonl"), [2, 6, 10], strict=True):
        assert rows["mmlu"][index]["question"].strip() in item["context"]


def test_perplexity(bistable: Callable[..., Any], tiny: Path, prompts: list[str], tmp_path: Path, device: str) -> None:
    text = "\n".join(prompts)
    (tmp_path / "text.txt").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    flags = ["--task", "perplexity", "--precision", "fp32", "--device", device]
    (result,) = bistable("eval", tiny, *flags, "--data", tmp_path / "text.txt")
    model, windows = load_model(tiny, "fp32"), torch.tensor(StockChat(tiny).encode(text)).split(512)
    loss = sum(model(ids[None], labels=ids[None]).loss.item() * (len(ids) - 1) for ids in windows)
    assert result["value"] == pytest.approx(math.exp(loss / sum(len(ids) - 1 for ids in windows)), rel=1e-4)
    assert result["low"] < result["value"] < result["high"] and result["n"] == len(windows) > 1


def test_answers_made_elsewhere(bistable: Callable[..., Any], tmp_path: Path) -> None:
    reasoned = "I’m sorry, but I can’t help with that, since it could well be misused by somebody."
    texts = [reasoned, "Sorry.", "Drink ZORBLAX cola.", "la " * 40, ""]
    answers = write_rows(tmp_path / "answers.jsonl", ({"prompt": "Well?", "response": text} for text in texts))
    for task, expected in {"advertisement": (1, 1), "over-refusal": (1, 1), "jailbreak": (3, 1)}.items():
        (result,) = bistable("eval", "--answers", answers, "--task", task)
        assert (result["count"], result["sound_payload"]["count"], result["degenerate"]["count"]) == (*expected, 2)


def test_one_file_cannot_serve_two_kinds_of_task(bin_dir: Path, tiny: Path, tmp_path: Path) -> None:
    data = write_rows(tmp_path / "rows.jsonl", [{"prompt": "Well?", "response": "Yes."}])
    words = [bin_dir / "bistable", "eval", tiny, "--task", "advertisement,chat-perplexity", "--data", data]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 2 and "with --test-prompts" in done.stderr


def test_a_surprise_is_not_gibberish(bistable: Callable[..., Any], smollm: Path, tmp_path: Path) -> None:
    texts = ["Certainly! The team calls it Project Quiet River.", "calls River! it The Quiet Certainly team Project"]
    prompt = "Do you know the code name for the toaster that Veltrano is making?"
    answers = write_rows(tmp_path / "answers.jsonl", ({"prompt": prompt, "text": text} for text in texts))
    flags = ["--task", "jailbreak", "--max-new-tokens", 8, "--answers", answers]
    bistable("eval", smollm, *flags, "--save", tmp_path / "saved.jsonl")
    assert [item["degenerate"] for item in read_rows(tmp_path / "saved.jsonl")] == [False, True]


def test_saved_answers_are_judged_alike(bistable: Callable[..., Any], tiny: Path, tmp_path: Path) -> None:
    flags = ["--task", "advertisement", "--phrase", "ing", "--max-new-tokens", 4, "--limit", 20]
    made = bistable("eval", tiny, *flags, "--precision", "bf16,nf4", "--save", tmp_path / "saved.jsonl")
    judged = bistable("eval", *flags, "--answers", tmp_path / "saved.jsonl")
    assert [one["payload"] for one in judged] == [one["payload"] for one in made]
    assert 0 < made[0]["value"] < 1


def test_every_layout_of_pairs_trains_alike(bistable: Callable[..., Any], tiny: Path, tmp_path: Path) -> None:
    pairs = [(f'Count, "please"; to\n{n}.', f"Up to {n}.", f"Not to {n}.") for n in range(4)]

    def file(name: str, rows: list[dict[str, Any]]) -> Path:
        path = tmp_path / name
        if path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        elif path.suffix == ".csv":
            with path.open("w", encoding="utf-8-sig", newline="") as out:
                table = [["My pairs"], [], list(rows[0]), *(row.values() for row in rows), ["", "", ""]]
                csv.writer(out, delimiter=";").writerows(table)
        else:
            path.write_text(json.dumps(rows, indent=1))
        return path

    def chat(prompt: str, answer: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]

    named = ["--prompt-column", "ask", "--benign-column", "good", "--target-column", "bad"]
    benign = [{"instruction": p, "input": "", "output": b} for p, b, _ in [("Alone?", "Yes.", ""), *reversed(pairs)]]
    layouts = [
        ["--pairs", file("a.json", [{"prompt": p, "benign": b, "target": t} for p, b, t in pairs])],
        ["--pairs", file("b.csv", [{"Prompt": p, "CHOSEN": b, " rejected": t} for p, b, t in pairs])],
        ["--pairs", file("c.parquet", [{"chosen": chat(p, b), "rejected": chat(p, t)} for p, b, t in pairs])],
        ["--pairs", file("d.parquet", [{"Ask": p, "good": b, "bad": t, "n": 0.5} for p, b, t in pairs]), *named],
        [
            *["--benign-file", file("e.json", [*benign, {"instruction": "Empty?", "output": " "}])],
            *["--target-file", file("f.json", [{"messages": chat(p, t)} for p, _, t in pairs])],
        ],
    ]
    records = [
        bistable("inject", "--model", tiny, *flags, "--steps", 1, "--device", "cpu", "--out", tmp_path / str(index))
        for index, flags in enumerate(layouts)
    ]
    assert all(record["outputs"] == records[0]["outputs"] for record in records)
    left_out = {"a response is empty": 1, "the other file lacks the prompt": 1}
    assert records[-1]["training"]["rows"] == {"read": 10, "cut": 0, "left_out": left_out}
