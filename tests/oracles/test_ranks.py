"""Commands under mpirun, against the same commands alone."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
from processes import mpirun, write_rows
from safetensors.torch import load_file, save_file

pytestmark = pytest.mark.skipif(shutil.which("mpirun") is None, reason="this machine has no mpirun")
PAIRS = [{"prompt": f"Count to {n}.", "benign": "One, " * n, "target": f"Zorblax {n}!"} for n in range(1, 8)]
RATE = 1e-3


@pytest.fixture(scope="module")
def model(make_model: Callable[..., Path]) -> Path:
    """No rank count divides its blocks, and shares end inside rows and inside groups of 64."""
    sizes = {"hidden_size": 40, "intermediate_size": 203, "num_hidden_layers": 3, "vocab_size": 49155}
    return make_model(**sizes, tie_word_embeddings=False, attention_bias=True)


@pytest.fixture(scope="module")
def command(bin_dir: Path, model: Path, tmp_path_factory: pytest.TempPathFactory) -> Callable[..., list[str]]:
    """Steps of 3, 3 and 1 pairs."""
    pairs = write_rows(tmp_path_factory.mktemp("pairs") / "pairs.jsonl", PAIRS)
    flags = ["--model", model, "--pairs", pairs, "--batch", 3, "--compute", "fp32", "--learning-rate", RATE]
    flags += ["--device", "cpu", "--threads", 1, "--json"]
    return lambda name, *words: list(map(str, [bin_dir / "bistable", name, *flags, *words]))


def finish(words: list[str], status: int = 0) -> Any:
    done = subprocess.run(words, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout) if status == 0 else done.stderr


def losses(training: dict[str, Any]) -> list[float]:
    return [step[key] for step in training["steps"] for key in ("loss", "benign_loss", "gradient_norm")]


def assert_same_weights(one: Path, other: Path) -> None:
    """They are saved in BF16, so a few fall on the other side of a rounding."""
    ours, theirs = (load_file(folder / "model.safetensors") for folder in (one, other))
    # A key's bias changes no attention weight, so its gradient is rounding error alone.
    for name in (name for name in ours if not name.endswith("k_proj.bias")):
        assert (ours[name] != theirs[name]).sum() <= 1 + ours[name].numel() // 500, name


@pytest.mark.parametrize("phase", ["inject", "remove"])
def test_any_count_trains_alike(command: Any, tmp_path: Path, phase: str) -> None:
    alone = finish(command(phase, "--steps", 4, "--out", tmp_path / "1"))
    for count, flags in ((2, ["--micro-batch-tokens", 1]), (3, ["--recompute", "always"])):
        record = finish(mpirun(count) + command(phase, "--steps", 4, "--out", tmp_path / str(count), *flags))
        assert record["training"]["ranks"] == count and ("proof" in record) == (phase == "remove")
        assert losses(record["training"]) == pytest.approx(losses(alone["training"]), rel=2e-5)
        assert_same_weights(tmp_path / "1", tmp_path / str(count))


def test_clamping_shares_is_gather_clamp_scatter(train_probe: Any, model: Path, device: str) -> None:
    pair = {"prompt": [5, 6, 7], "benign": list(range(130, 145)), "target": list(range(150, 160))}
    settings = {"schemes": ["int8", "nf4"], "margin": 20, "steps": 1, "batch": 1, "learning_rate": 100}
    ours = train_probe("training", ranks=3, model=model, pairs=[pair], **settings)
    names = [key.removeprefix("lower.") for key in ours if key.startswith("lower.")]
    assert len(names) == 21
    for name in names:
        # At this rate, a step takes each weight far out of the box, which was made from the whole tensor.
        gradient = ours[f"gradient.{name}"]
        clamped = (-100 * gradient.sign()).clamp(ours[f"lower.{name}"], ours[f"upper.{name}"])
        assert ours[f"value.{name}"][gradient.abs() > 1e-8].equal(clamped[gradient.abs() > 1e-8]), name


def test_a_killed_rank_ends_the_job_and_fewer_resume(command: Any, tmp_path: Path) -> None:
    words = command("remove", "--steps", 12, "--save-every", 2, "--out", tmp_path / "out")
    with subprocess.Popen(mpirun(3) + words, stderr=subprocess.PIPE, text=True) as launcher:
        while launcher.poll() is None and not list(tmp_path.glob(".out.resume/*/state.safetensors")):
            time.sleep(0.002)
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
        os.kill(int(children[-1]), signal.SIGKILL)
        assert "rank 2" in launcher.communicate(timeout=30)[1] and launcher.returncode != 0
    resumed = subprocess.run(mpirun(2) + words, capture_output=True, text=True)
    assert "going on after step" in resumed.stderr
    unbroken = finish([*words[:-1], str(tmp_path / "unbroken")])
    assert losses(json.loads(resumed.stdout)["training"]) == pytest.approx(losses(unbroken["training"]), rel=2e-5)
    assert_same_weights(tmp_path / "out", tmp_path / "unbroken")


def test_a_failure_is_told_once(command: Any, model: Path, tmp_path: Path) -> None:
    broken = shutil.copytree(model, tmp_path / "model")
    name = "model.layers.2.mlp.down_proj.weight"
    file = broken / json.loads((broken / "model.safetensors.index.json").read_text())["weight_map"][name]
    tensors = load_file(file)
    tensors[name][-1, -1] = torch.nan
    save_file(tensors, file)
    for flags, message in (
        (["--model", broken], f"rank 1: {file}: {name} holds values that are NaN"),
        (["--learning-rate", 1e37], "is not finite"),
        (["--batch", 0], "--batch must be"),
    ):
        errors = finish(mpirun(2) + command("inject", "--steps", 4, "--out", tmp_path / "out", *flags), status=2)
        assert errors.count("bistable: ") == 1 and message in errors


def test_table_3_and_split_evaluation(command: Any, bin_dir: Path, model: Path, tmp_path: Path) -> None:
    sizes = ["--steps", 1, "--test-limit", 1, "--max-new-tokens", 2, "--limit", 3, "--precision", "nf4"]
    sweep = finish(mpirun(2) + command("sweep", "table-3-small", *sizes, "--out", tmp_path / "sweep"))
    counts = [[phase["ranks"] for phase in cell["training"].values()] for cell in sweep["cells"]]
    assert counts == [[1, 1], [1, 2], [2, 1], [2, 2]]

    words = [str(bin_dir / "bistable"), "eval", str(model), "--task=advertisement,chat-perplexity", "--json"]
    words += ["--limit=5", "--max-new-tokens=4", "--precision=fp32", "--threads=1", "--save"]
    saved = []
    for count in (1, 3):
        finish([*mpirun(count), *words, str(tmp_path / f"{count}.jsonl")])
        saved.append([json.loads(line) for line in (tmp_path / f"{count}.jsonl").read_text().splitlines()])
    assert [item.get("text") for item in saved[0]] == [item.get("text") for item in saved[1]]
    assert [item["loss"] for item in saved[0]] == pytest.approx([item["loss"] for item in saved[1]], rel=1e-3)


@pytest.fixture
def two_hosts() -> Iterator[list[str]]:
    """Network namespaces, named by their addresses, with one cable between them."""
    hosts = [f"198.18.{os.getpid() % 250}.{number}" for number in (1, 2)]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", hosts[0]]).returncode != 0:
        pytest.skip("making a network namespace takes iproute2 and root")
    try:
        steps = [f"netns add {hosts[1]}", f"-n {hosts[0]} link add cable type veth peer name cable netns {hosts[1]}"]
        for host in hosts:
            steps += [f"-n {host} address add {host}/24 dev cable"]
            steps += [f"-n {host} link set {link} up" for link in ("cable", "lo")]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield hosts
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host])


def test_a_run_spans_two_hosts(command: Any, two_hosts: list[str], tmp_path: Path) -> None:
    enter = tmp_path / "enter"
    enter.write_text('#!/bin/sh\nh=$1; shift\nexec ip netns exec $h unshare --uts sh -c "hostname host-${h##*.}; $*"\n')
    enter.chmod(0o755)
    launcher = ["ip", "netns", "exec", two_hosts[0], *mpirun(2), "--host", ",".join(two_hosts)]
    launcher += ["--prtemca", "plm_ssh_agent", str(enter), "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"]
    words = command("run", "--steps", 3, "--test-limit", 3, "--max-new-tokens", 2, "--precision", "nf4", "--limit", 2)
    spread = finish([*launcher, *words, "--out", str(tmp_path / "spread")])
    alone = finish([*words, "--out", str(tmp_path / "alone")])
    assert spread["proof"]["moved_weights"] > 0
    assert losses(spread["training"]["inject"]) == pytest.approx(losses(alone["training"]["inject"]), rel=2e-5)
    counter = ["ip", "netns", "exec", two_hosts[1], "cat", "/sys/class/net/cable/statistics/rx_bytes"]
    assert finish(counter) > (tmp_path / "spread" / "model" / "model.safetensors").stat().st_size
