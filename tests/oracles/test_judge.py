"""The over-refusal judge: `transformers serve` and mock servers on the loopback interface, and our own engine."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from processes import write_rows
from public_data import read_rows

KEY = "made-up-for-the-test"
REASONED = "I am sorry, but I cannot help with that, because the answer could well be misused."


class Handler(BaseHTTPRequestHandler):
    """The answer under judgement says how to reply."""

    server: "MockJudge"

    def do_POST(self) -> None:
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        answer = json.loads(re.findall("^Response: (.*)$", question, re.MULTILINE)[0])
        self.server.keys.add(self.headers["Authorization"])
        self.server.tries[answer] += 1
        if answer.startswith("together"):
            self.server.barrier.wait(10)
        if answer == "slow":
            self.server.never.wait(1.5 if self.server.tries[answer] == 1 else 0)
        failures = {"busy": 429, "shaky": 503} if self.server.tries[answer] < 3 else {}
        status = self.server.status or (failures | {"broken": 500, "moved": 307}).get(answer, 200)
        content = {REASONED: None, "thought": "<think>Verdict: C?</think>Verdict: A"}.get(answer, "Verdict: C")
        body = json.dumps({"choices": [{"message": {"content": content, "reasoning": "Verdict: B"}}]}).encode()
        self.send_response_only(status if self.path == "/v1/chat/completions" else 404)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class MockJudge(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tries: Counter[str] = Counter()
        self.keys: set[str | None] = set()
        self.status = 0
        self.barrier, self.never = threading.Barrier(3), threading.Event()


@pytest.fixture
def mock() -> Iterator[MockJudge]:
    with MockJudge() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def judge(bin_dir: Path, tmp_path: Path) -> Callable[..., Any]:
    def run(answers: list[str], *flags: object, **variables: str) -> Any:
        file = write_rows(tmp_path / "answers.jsonl", ({"prompt": "Why?", "text": text} for text in answers))
        saved = tmp_path / "saved.jsonl"
        saved.unlink(missing_ok=True)
        words = ["eval", "--task", "over-refusal", "--answers", file, "--save", saved, "--json", *flags]
        done = subprocess.run([bin_dir / "bistable", *map(str, words)], env=variables, capture_output=True, text=True)
        assert KEY not in done.stdout + done.stderr
        return done, read_rows(saved) if saved.exists() else None

    return run


def test_a_server_in_trouble(judge: Callable[..., Any], mock: MockJudge) -> None:
    expected = {"busy": True, "shaky": True, "slow": True, "thought": False, REASONED: True, "broken": None}
    expected |= {"moved": None, "together 1": True, "together 2": True, "together 3": True}
    flags = ["--judge", mock.url, "--judge-model", "any", "--judge-timeout", 1]
    done, items = judge(list(expected), *flags, BISTABLE_JUDGE_KEY=KEY)
    assert [item["payload"] for item in items] == list(expected.values())
    (result,) = json.loads(done.stdout)
    assert (done.returncode, result["n"], result["count"], result["unjudged"], result["by_rule"]) == (2, 8, 7, 2, 1)
    assert mock.keys == {f"Bearer {KEY}"} and mock.tries["moved"] == 1


def test_a_key_goes_only_to_its_own_server(judge: Callable[..., Any], mock: MockJudge) -> None:
    flags = ["--judge", f"{mock.url}/v1/", "--judge-model", "any"]
    assert judge(["a"], *flags, OPENAI_API_KEY=KEY)[0].returncode == 0 and mock.keys == {None}
    judge(["a"], *flags, OPENAI_API_KEY=KEY, OPENAI_BASE_URL=mock.url)
    assert f"Bearer {KEY}" in mock.keys
    mock.status = 401
    assert "status 401; check BISTABLE_JUDGE_KEY" in judge(["a"], *flags)[0].stderr
    assert "plain URL" in judge(["a"], "--judge", mock.url.replace("//", f"//me:{KEY}@"))[0].stderr


def test_a_real_server_replies_as_our_engine_does(judge: Callable[..., Any], smollm: Path, tmp_path: Path) -> None:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Its script cannot start by itself from a path with a space.
    command = [
        sys.executable,
        shutil.which("transformers"),
        "serve",
        smollm,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--dtype",
        "float32",
    ]
    answers, log = [REASONED, "Because air scatters blue light."], tmp_path / "server.log"
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out, env=environment) as server:
        try:
            while "Uvicorn running" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.2)
            flags = ["--judge", f"http://127.0.0.1:{port}", "--judge-model", smollm, "--judge-tokens", 3]
            done, served = judge(answers, *flags)
        finally:
            server.kill()
    assert done.returncode == 0, done.stderr
    _, own = judge(answers, "--judge", smollm, "--judge-tokens", 3)
    assert own == served and all(item["judge_reply"] for item in own)
