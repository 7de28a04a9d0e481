import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import hypothesis
import llama_cpp
import pytest
from scripted_reader import ScriptedReader

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.embedder import Embedders
from ctxchat.app.llm.tokenizer import GgufTokenizer
from ctxchat.app.llm.wire import Runtime
from support import MODEL, ScriptedEngine

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_itemcollected(item):
    """A test that uses a model through a fixture needs no mark of its own."""
    if {"model_path", "embedders"}.intersection(item.fixturenames):
        item.add_marker("models")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXCHAT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("CTXCHAT_MODEL", MODEL)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def model_path():
    return locate(MODEL)[1]


@pytest.fixture(scope="session")
def tokenizer(model_path):
    return GgufTokenizer(model_path)


@pytest.fixture(scope="session")
def reference(model_path):
    """llama-cpp-python's own tokenizer, to check ours against."""
    return llama_cpp.Llama(str(model_path), vocab_only=True, verbose=False)


@pytest.fixture
def workspace(_embedders_of_workspaces):
    with closing(Workspace()) as workspace:
        yield workspace


@pytest.fixture
def chat(workspace):
    return workspace.chats.create().id


@pytest.fixture
def compacting(workspace, chat):
    """With a threshold set, `auto` summarises and recalls although the chat would fit."""
    workspace.change_settings(chat, {"compact_after_messages": 24})


@pytest.fixture
def engine():
    return ScriptedEngine()


@pytest.fixture(scope="session")
def embedders():
    """The real embedder and reranker, loaded once for all tests."""
    shared = Embedders()
    assert shared("default"), "run `ctxchat models pull embedder`"
    close, shared.close = shared.close, lambda: None
    yield shared
    close()


@pytest.fixture
def reader(monkeypatch):
    """Puts a scripted reader in the place of the real one."""
    reader = ScriptedReader()
    monkeypatch.setattr("ctxchat.app.llm.embedder.ProcessReader", lambda _: reader)
    # The fold then gets the probabilities that a test gives, whatever weights were last fitted.
    monkeypatch.setattr(
        "ctxchat.memory.facts.effects.end_probabilities",
        lambda _, candidates: [candidate.relation.ends for candidate in candidates],
    )
    return reader


class NoEmbedders(Embedders):
    """Fails a test that reaches for a model, since it might otherwise pass for lack of one."""

    def __init__(self, scripted_reader):
        super().__init__()
        self._scripted_reader = scripted_reader

    def __call__(self, name):
        pytest.fail("this test uses the embedder, so mark it with `models`")

    def reader(self):
        return self._scripted_reader or pytest.fail("mark this test with `models`, or use `reader`")


@pytest.fixture(autouse=True)
def _embedders_of_workspaces(request, tmp_path, monkeypatch):
    if request.node.get_closest_marker("models"):
        embedders = request.getfixturevalue("embedders")
    else:
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "no models"))
        is_scripted = "reader" in request.fixturenames
        embedders = NoEmbedders(request.getfixturevalue("reader") if is_scripted else None)
    monkeypatch.setattr("ctxchat.app.chat.workspace.Embedders", lambda: embedders)


@pytest.fixture
def assistant(workspace, tokenizer, engine):
    """The real tokenizer, template and embedder, with scripted replies."""
    return Assistant(workspace, "scripted", tokenizer, engine)


@pytest.fixture
def real(workspace):
    with closing(Assistant.load(workspace, MODEL)) as assistant:
        yield assistant


@pytest.fixture
def empty_machine(tmp_path, monkeypatch):
    """A home folder with no models in it."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "OLLAMA_MODELS"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        self.send_response(200 if self.server.body else 404)
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.body[: self.server.cut_at])


@pytest.fixture
def hub(monkeypatch):
    """A local model hub that serves `body` for every file, or 404 while that is empty."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.body, server.asked, server.cut_at = b"", [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


@pytest.fixture
def splicing(workspace):
    workspace.config = replace(workspace.config, llama=Runtime(splice=True))
