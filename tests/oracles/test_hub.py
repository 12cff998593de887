"""Downloads from a mock hub on the loopback interface, into a cache shared with huggingface_hub."""

import hashlib
import json
import re
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir, snapshot_download

MODEL = "owner/name"
COMMIT = "c" * 40
WEIGHTS = "model.safetensors"
TOKEN = "hf_made_up_for_the_test"
FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"[1]",
    "tokenizer_config.json": b"[2]",
    "merges.txt": b"",
    WEIGHTS: bytes(range(256)) * 400,
}
NEVER_FETCHED = {"pytorch_model.bin": b"pickle", "modeling.py": b"code", "consolidated.safetensors": b"other"}


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]


@dataclass
class Answer:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    cut_after: int | None = None


def etag_of(name: str, content: bytes) -> str:
    if name.endswith(".safetensors"):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    server: "Server"

    def do_GET(self) -> None:
        request = Request(self.command, self.path, dict(self.headers))
        self.server.requests.append(request)
        answer = self.server.hub.answer(request)
        self.send_response_only(answer.status)
        for name, value in ({"Content-Length": str(len(answer.body))} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(answer.body[: answer.cut_after])

    do_HEAD = do_GET


class Server(ThreadingHTTPServer):
    def __init__(self, hub: "Hub") -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.hub = hub
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


class Hub:
    """Redirects small files within its origin and weights to a second one, unless it acts as a mirror."""

    def __init__(self, probe: Path, home: Path) -> None:
        self.files = FILES | NEVER_FETCHED
        self.commit = COMMIT
        self.mirror = False
        self.honours_range = True
        self.next_answers: list[Answer] = []
        self.next_weight_answers: list[Answer] = []
        self.front, self.storage = Server(self), Server(self)
        self.probe = probe
        self.home = home
        self.cache = home / "hub"
        self.blobs = self.cache / "models--owner--name" / "blobs"

    def answer(self, request: Request) -> Answer:
        if self.next_answers:
            return self.next_answers.pop(0)
        *place, revision, name = map(unquote, request.path.split("/")[1:])
        if place[:2] == ["api", "models"] and not self.mirror:
            return Answer(200, body=json.dumps({"siblings": [{"rfilename": file} for file in self.files]}).encode())
        if place == ["storage"]:
            return self.content(request, name, {"ETag": '"storage"'})
        if "/".join(place[:2]) != MODEL:
            return Answer(404 if self.mirror else 401)
        if revision not in ("main", "refs/pr/1", self.commit):
            return Answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit = {"X-Repo-Commit": self.commit}
        if name not in self.files:
            return Answer(404, {} if self.mirror else commit | {"X-Error-Code": "EntryNotFound"})
        etag = f'"{etag_of(name, self.files[name])}"'
        if self.mirror or place[2] == "small":
            return self.content(request, name, commit | {"ETag": "W/" + etag})
        if not name.endswith(".safetensors"):
            return Answer(307, commit | {"Location": f"/{MODEL}/small/{self.commit}/{quote(name)}"}, b"moved")
        linked = {"X-Linked-Etag": etag, "X-Linked-Size": str(len(self.files[name]))}
        return Answer(302, commit | linked | {"Location": f"{self.storage.url}/storage/signed/{quote(name)}"}, b"moved")

    def content(self, request: Request, name: str, headers: dict[str, str]) -> Answer:
        if name == WEIGHTS and request.method == "GET" and self.next_weight_answers:
            return self.next_weight_answers.pop(0)
        body = self.files[name]
        if "Range" not in request.headers or not self.honours_range:
            return Answer(200, headers, body)
        start = int(request.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        return Answer(206, headers | {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:])

    def launch(self, model: str, **variables: str) -> subprocess.Popen[str]:
        environment = {"HF_ENDPOINT": self.front.url, "HF_HOME": str(self.home)} | variables
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [self.probe, "locate", model], env=environment, cwd=self.home, stdout=pipe, stderr=pipe, text=True
        )

    def run(self, status: int, model: str, **variables: str) -> tuple[str, str]:
        process = self.launch(model, **variables)
        out, log = process.communicate(timeout=30)
        assert process.returncode == status, log
        assert TOKEN not in out + log
        return out, log

    def locate(self, model: str = MODEL, **variables: str) -> Path:
        return Path(json.loads(self.run(0, model, **variables)[0])["path"])

    def refusal(self, model: str = MODEL, **variables: str) -> str:
        return self.run(2, model, **variables)[1]

    def ranges(self) -> list[str | None]:
        return [request.headers.get("Range") for request in self.storage.requests]


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def hub(bin_dir: Path, tmp_path: Path) -> Iterator[Hub]:
    hub = Hub(bin_dir / "io_probe", tmp_path)
    with hub.front, hub.storage:
        hub.front.start()
        hub.storage.start()
        yield hub
        hub.front.shutdown()
        hub.storage.shutdown()


@pytest.fixture
def dead_endpoint() -> Iterator[str]:
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{never_listening.getsockname()[1]}"


@pytest.mark.parametrize("mirror", [False, True])
def test_lists_the_files_that_it_does_not_fetch_or_says_why_not(hub: Hub, mirror: bool) -> None:
    hub.mirror = mirror
    environment = {"HF_ENDPOINT": hub.front.url, "HF_HOME": str(hub.home)}
    listed = json.loads(subprocess.run([hub.probe, "list", MODEL], env=environment, capture_output=True).stdout)
    assert (set(listed["names"]), bool(listed["gap"])) == (set(FILES if mirror else hub.files), mirror)


@pytest.mark.parametrize("mirror", [False, True])
def test_fetches_the_model_and_nothing_else_at_one_commit(hub: Hub, mirror: bool) -> None:
    hub.mirror = mirror
    assert contents(hub.locate(HF_HUB_ETAG_TIMEOUT="1500000000")) == FILES
    assert all(COMMIT in request.path for request in hub.front.requests[1:])


def test_a_cached_model_costs_one_request_and_a_cached_commit_none(hub: Hub) -> None:
    hub.mirror = True
    folder = hub.locate()
    hub.front.requests.clear()
    assert hub.locate() == hub.locate(f"hf://{MODEL}@{COMMIT}") == folder
    assert [request.method for request in hub.front.requests] == ["HEAD"]


def test_a_new_commit_reuses_unchanged_files(hub: Hub) -> None:
    hub.locate()
    hub.commit = "d" * 40
    hub.files["config.json"] = b"{ }"
    assert contents(hub.locate()) == FILES | {"config.json": b"{ }"}
    assert len(hub.storage.requests) == 1


def test_a_revision_may_hold_slashes(hub: Hub) -> None:
    model = f"hf://{MODEL}@refs/pr/1"
    assert hub.locate(model) == hub.locate(model, HF_HUB_OFFLINE="1")


def test_fetches_the_shards_that_the_index_names(hub: Hub) -> None:
    del hub.files[WEIGHTS]
    index = {"weight_map": {"a": "1.safetensors", "b": "2 #.safetensors"}}
    shards = {"1.safetensors": b"a", "2 #.safetensors": b"b", f"{WEIGHTS}.index.json": json.dumps(index).encode()}
    hub.files |= shards
    assert contents(hub.locate()).keys() == FILES.keys() - {WEIGHTS} | shards.keys()


def test_an_index_cannot_leave_the_snapshot(hub: Hub) -> None:
    del hub.files[WEIGHTS]
    hub.files[f"{WEIGHTS}.index.json"] = b'{"weight_map": {"a": "../a.safetensors"}}'
    assert "in the same folder" in hub.refusal()


def test_huggingface_hub_reads_our_cache(hub: Hub) -> None:
    folder = hub.locate()
    assert Path(snapshot_download(MODEL, cache_dir=hub.cache, local_files_only=True)) == folder
    scan = scan_cache_dir(hub.cache)
    assert not scan.warnings
    assert scan.size_on_disk == sum(map(len, FILES.values()))


def test_we_read_the_cache_of_huggingface_hub(hub: Hub) -> None:
    hub.mirror = True
    for name in FILES:
        hf_hub_download(MODEL, name, cache_dir=hub.cache, endpoint=hub.front.url, token=False)
    hub.front.requests.clear()
    assert contents(hub.locate(HF_HUB_OFFLINE="1")) == contents(hub.locate()) == FILES
    assert {request.method for request in hub.front.requests} == {"HEAD"}


@pytest.mark.parametrize("honours_range", [True, False])
def test_resumes_a_dropped_download(hub: Hub, honours_range: bool) -> None:
    hub.honours_range = honours_range
    hub.next_weight_answers = [Answer(200, body=FILES[WEIGHTS], cut_after=1000)]
    assert contents(hub.locate()) == FILES
    assert hub.ranges() == [None, "bytes=1000-"]


@pytest.mark.parametrize(
    ("left", "ranges"),
    [(FILES[WEIGHTS][:9], ["bytes=9-"]), (FILES[WEIGHTS], []), (b"junk", ["bytes=4-", None]), (b"x" * 10**6, [None])],
    ids=["start", "whole", "junk", "too long"],
)
def test_carries_on_from_an_earlier_run(hub: Hub, left: bytes, ranges: list[str | None]) -> None:
    hub.blobs.mkdir(parents=True)
    (hub.blobs / f"{etag_of(WEIGHTS, FILES[WEIGHTS])}.incomplete").write_bytes(left)
    assert contents(hub.locate()) == FILES
    assert hub.ranges() == ranges


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(200, body=FILES[WEIGHTS][::-1]), "arrived damaged"),
        (Answer(200, body=FILES[WEIGHTS] + b"x"), "longer than"),
        (Answer(206, {"Content-Range": "bytes 5-5/6"}, b"x"), "another part"),
        (Answer(403, body=b"expired"), "refused model.safetensors with HTTP status 403"),
    ],
)
def test_a_bad_download_is_not_kept(hub: Hub, answer: Answer, cause: str) -> None:
    hub.next_weight_answers = [answer]
    assert cause in hub.refusal()
    assert "lacks model.safetensors" in hub.refusal(f"hf://{MODEL}@{COMMIT}", HF_HUB_OFFLINE="1")
    assert contents(hub.locate()) == FILES


def test_two_processes_download_once(hub: Hub) -> None:
    processes = [hub.launch(MODEL) for _ in range(2)]
    assert len({process.communicate(timeout=30)[0] for process in processes}) == 1
    assert [process.returncode for process in processes] == [0, 0]
    assert hub.ranges() == [None]


def test_retries_a_busy_server(hub: Hub) -> None:
    hub.next_answers = [Answer(429)]
    hub.next_weight_answers = [Answer(502, body=b"an error page")]
    assert contents(hub.locate()) == FILES


def test_gives_up_on_a_broken_server(hub: Hub) -> None:
    hub.next_answers = [Answer(503)] * 10
    assert "HTTP status 503, and the model is not in the cache" in hub.refusal()
    assert len(hub.front.requests) == 5


@pytest.mark.parametrize("from_file", [False, True])
def test_the_token_stays_at_its_origin(hub: Hub, from_file: bool) -> None:
    (hub.home / "token").write_text(f"{TOKEN}\n" if from_file else "outranked")
    hub.locate(HF_TOKEN="" if from_file else TOKEN)
    assert {request.headers.get("Authorization") for request in hub.front.requests} == {f"Bearer {TOKEN}"}
    assert {request.headers.get("Authorization") for request in hub.storage.requests} == {None}


def test_the_token_can_be_withheld(hub: Hub) -> None:
    hub.locate(HF_TOKEN=TOKEN, HF_HUB_DISABLE_IMPLICIT_TOKEN="yes")
    assert not any("Authorization" in request.headers for request in hub.front.requests)


def test_without_a_network_the_cache_serves(hub: Hub, dead_endpoint: str) -> None:
    [message] = hub.refusal(HF_ENDPOINT=dead_endpoint).splitlines()
    assert f"cannot reach {dead_endpoint}" in message
    folder = hub.locate()
    out, log = hub.run(0, MODEL, HF_ENDPOINT=dead_endpoint)
    assert json.loads(out) == {"path": str(folder), "commit": COMMIT}
    assert f"using the cached commit {COMMIT}" in log


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_mode_makes_no_request(hub: Hub, variable: str) -> None:
    assert "not in the cache" in hub.refusal(**{variable: "True"})
    assert not hub.front.requests


def test_the_cache_is_where_the_environment_says(hub: Hub) -> None:
    variables = {"HF_HOME": "", "HOME": str(hub.home)}
    for name, suffix in [("XDG_CACHE_HOME", "/huggingface/hub"), ("HF_HOME", "/hub"), ("HF_HUB_CACHE", "")]:
        variables[name] = f"~/{name}"
        assert hub.locate(**variables).parents[2] == hub.home / f"{name}{suffix}"


def test_trusts_only_the_named_certificates(hub: Hub) -> None:
    key, certificate = hub.home / "key.pem", hub.home / "certificate.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=mock -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Server(hub) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.start()
        endpoint = server.url.replace("http", "https")
        assert "SSL_CERT_FILE" in hub.refusal(HF_ENDPOINT=endpoint)
        for variable in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
            assert "cached commit" not in hub.run(0, MODEL, HF_ENDPOINT=endpoint, **{variable: str(certificate)})[1]
        server.shutdown()


def test_a_folder_outranks_the_hub(hub: Hub) -> None:
    (hub.home / MODEL).mkdir(parents=True)
    assert hub.locate() == Path(MODEL)
    assert not hub.front.requests


@pytest.mark.parametrize(
    ("model", "cause", "requests"),
    [
        ("./absent", "there is no folder", 0),
        ("/absent/model", "there is no folder", 0),
        ("absent", "named owner/name", 0),
        ("hf://owner/name@../up", "not of the form", 0),
        ("hf://owner/na--me", "not of the form", 0),
        ("owner/absent", "no such folder; .* has no such model", 1),
        ("hf://owner/name@absent", "no revision 'absent'", 1),
    ],
)
def test_a_wrong_name_gets_one_message(hub: Hub, model: str, cause: str, requests: int) -> None:
    [message] = hub.refusal(model, HF_TOKEN=TOKEN).splitlines()
    assert re.search(cause, message)
    assert len(hub.front.requests) == requests


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(401, {"X-Error-Code": "GatedRepo"}), "is gated"),
        (Answer(403), "has no such model"),
        (Answer(404, {"X-Error-Code": "EntryNotFound"}), "has no config.json"),
        (Answer(200, {"X-Repo-Commit": "../up", "ETag": COMMIT}), "'../up' in place of a commit"),
        (Answer(200, {"X-Repo-Commit": COMMIT, "ETag": "../up"}), "'../up' in place of a hash"),
        (Answer(302, {"Location": "file:///absent"}), "not an HTTP URL"),
        (Answer(302, {"Location": "/again"}), "redirects more than"),
    ],
)
def test_a_bad_answer_gets_one_message_and_writes_nothing(hub: Hub, answer: Answer, cause: str) -> None:
    hub.next_answers = [answer] * 20
    [message] = hub.refusal().splitlines()
    assert message.startswith(MODEL)
    assert cause in message
    assert not hub.cache.exists()


@pytest.mark.parametrize(("name", "cause"), [(WEIGHTS, "never opened"), ("tokenizer.json", "no tokenizer.json")])
def test_names_a_required_file_that_is_absent(hub: Hub, name: str, cause: str) -> None:
    del hub.files[name]
    assert cause in hub.refusal()


@pytest.mark.parametrize(
    ("name", "value"), [("HF_TOKEN", f"{TOKEN}\nX: 1"), ("HF_HUB_ETAG_TIMEOUT", "soon"), ("HF_ENDPOINT", "no url")]
)
def test_names_a_bad_setting(hub: Hub, name: str, value: str) -> None:
    assert name in hub.refusal(**{name: value})
