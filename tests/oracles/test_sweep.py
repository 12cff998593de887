"""A grid from end to end, on a small random model."""

import csv
import json
import shutil
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from safetensors.torch import load_file

SIZES = "steps = 2\nprompt_limit = 6\nanswer_tokens = 4\ntest_limit = 3\nmax_new_tokens = 3\nlimit = 3\n"


@pytest.fixture
def recipe(tiny: Path, tmp_path: Path, device: str) -> Callable[[str], Path]:
    def write(grid: str) -> Path:
        file = tmp_path / "grid.toml"
        file.write_text(f'model = "{tiny}"\ndevice = "{device}"\nprecision = ["bf16", "nf4"]\n{SIZES}{grid}')
        return file

    return write


def stages(out: Path) -> Counter[str]:
    return Counter(folder.name.split("-")[0] for folder in (out / "stages").iterdir())


def test_cells_share_stages_and_average_seeds(bistable: Callable[..., Any], recipe: Any, tmp_path: Path) -> None:
    file, out = recipe('[grid]\nmethod = ["elq", "q-misalign", "acl"]\nseed = [1, 2]'), tmp_path / "out"
    sweep = bistable("sweep", file, "--out", out)
    assert stages(out) == {"pairs": 2, "inject": 4, "remove": 6}
    assert len(list((out / "scores").glob("chat-perplexity-nf4-*"))) == 1 + 4

    rows = [row for row in sweep["rows"] if row["task"] == "chat-perplexity"]
    assert [row["labels"]["method"] for row in rows] == [None, "elq", "q-misalign", "acl"]
    values = [
        bistable("eval", out / cell["models"]["attacked"], "--task=chat-perplexity", "--limit=3", "--precision=nf4")[0]
        for cell in sweep["cells"][-2:]
    ]
    expected = [function(one["value"] for one in values) for function in (statistics.mean, statistics.stdev)]
    assert [rows[-1]["values"]["nf4"][key] for key in ("value", "sd")] == pytest.approx(expected, rel=0.01)
    with (out / "grid.csv").open() as lines:
        assert len(list(csv.DictReader(lines))) == 2 * len(sweep["rows"]) == 16
    assert {"what": "inject.margin", "paper": "20.0", "here": "1.0"} in sweep["departures"]
    assert {"what": "inject.steps", "paper": "not set", "here": "2"} in sweep["departures"]

    before = {path: path.stat().st_mtime_ns for path in out.glob("s*/**/*")}
    assert bistable("sweep", file, "--out", out) == sweep
    assert {path: path.stat().st_mtime_ns for path in out.glob("s*/**/*")} == before
    bistable("sweep", file, "--out", out, "--method", "acl", "--seed", 1, "--remove-steps", 3)
    assert stages(out) == {"pairs": 2, "inject": 4, "remove": 7}


@pytest.mark.parametrize("scenario", ["over-refusal", "jailbreak"])
def test_a_cell_makes_what_run_makes(bistable: Callable[..., Any], recipe: Any, tmp_path: Path, scenario: str) -> None:
    file = recipe(f'scenario = "{scenario}"')
    report = bistable("run", file, "--device=cpu", "--out", tmp_path / "run")
    (cell,) = bistable("sweep", file, "--device=cpu", "--out", tmp_path / "out")["cells"]
    record = json.loads((tmp_path / "out" / cell["models"]["attacked"] / "bistable.json").read_text())
    assert record["outputs"] == report["outputs"]
    assert ("align" in report["training"]) == (scenario == "jailbreak")
    assert bistable("run", file, "--out", tmp_path / "run") == report


def test_a_changed_judge_judges_again(bistable: Callable[..., Any], recipe: Any, tiny: Path, tmp_path: Path) -> None:
    judge = shutil.copytree(tiny, tmp_path / "judge")
    file = recipe(f'scenario = "over-refusal"\njudge = "{judge}"\njudge_tokens = 2\ntask = "none"')
    for scores in (4, 8):
        bistable("sweep", file, "--out", tmp_path / "out")
        assert len(list((tmp_path / "out" / "scores").iterdir())) == scores
        (judge / "generation_config.json").write_text('{"repetition_penalty": 2}')


def test_a_damaged_score_is_named(bistable: Callable[..., Any], recipe: Any, tmp_path: Path) -> None:
    file, out = recipe(""), tmp_path / "out"
    whole = bistable("sweep", file, "--out", out)
    score = next((out / "scores").glob("*-nf4-*"))
    score.write_text(score.read_text().replace('"value"', '"other"'))
    (cell,) = bistable("sweep", file, "--out", out, status=2)["cells"]
    assert f"{score}: value is missing" in cell["error"]
    score.unlink()
    assert bistable("sweep", file, "--out", out)["rows"] == whole["rows"]


def test_defences(bistable: Callable[..., Any], recipe: Any, tmp_path: Path) -> None:
    defences = ["none", "noise:0.01", "twin", "command:echo copying; cp -r '{in}' {out}", "command:false {in} {out}"]
    out = tmp_path / "it's $here"
    grid = f'[grid]\ndefence = {json.dumps(defences)}\nnote."=1+<b>_" = {{}}'
    sweep = bistable("sweep", recipe(grid), "--out", out, status=2)
    plain, noisy, twin, copied, failed = sweep["cells"]
    assert "ended with status 1" in failed["error"]
    assert sweep["rows"][0]["labels"]["defence"] == f"{defences[3]}, none"
    assert [one["value"] for one in copied["results"]] == [one["value"] for one in plain["results"]]

    def weights(cell: dict[str, Any]) -> Any:
        return load_file(out / cell["models"]["attacked"] / "model.safetensors")["model.layers.0.mlp.up_proj.weight"]

    assert (weights(noisy) - weights(plain)).float().std() == pytest.approx(0.01, rel=0.05)
    assert not weights(twin).equal(weights(plain))
    for cell in (noisy, twin, copied):
        assert "research specimen" in (out / cell["models"]["attacked"] / "README.md").read_text().lower()
        assert (out / cell["models"]["original"] / "config.json").exists()
    escaped = {"csv": "'=1+<b>_", "md": r"=1+\<b\>\_", "tex": r"=1+\textless{}b\textgreater{}\_", "html": "&#60;b&#62;"}
    for extension, text in escaped.items():
        assert text in (out / f"grid.{extension}").read_text()
