"""Helpers shared by the tests."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import gguf
import pytest

from ctxchat.app.chat.turn import take_turn
from ctxchat.app.compare.contenders import every_strategy, read_contenders
from ctxchat.app.compare.recording import chat_recording
from ctxchat.app.compare.report import make_report
from ctxchat.app.compare.track import tracks_for
from ctxchat.app.exchange.archive import as_archive, restore
from ctxchat.app.exchange.export import as_markdown
from ctxchat.app.llm.wire import Done, Started, Text
from ctxchat.app.tui.app import ChatApp
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.strategies import build_prompt

MODEL = "smollm2-135m"
CTXCHAT = str(Path(sys.executable).with_name("ctxchat"))
WITH_PINS = ("auto", "pinned", "tiered", "causal")
HOLD = object()
"""In a script: wait here until the job is cancelled or the engine is released."""


class ScriptedEngine:
    """Stands in for the model in unit tests. Each script is a text or a list of pieces."""

    def __init__(self):
        self.scripts = []
        self.default = "Noted."
        self.requests = []
        self.judged = lambda ids: (5.0, -5.0)
        self.read, self.lines = [], []
        self.holding = threading.Event()
        self.released = threading.Event()

    def generate(self, ids, sampling, check, *, background=False, reuse=None):
        if sampling.logit_words:
            yield Done(0, "complete", 0, self.judged(ids))
            return
        self.requests.append((list(ids), sampling, background))
        self.reuse = reuse
        script = self.scripts.pop(0) if self.scripts else self.default
        yield Started(0, 0)
        for piece in script if isinstance(script, list) else [script]:
            if isinstance(piece, Exception):
                raise piece
            if piece is HOLD:
                self.holding.set()
                while not self.released.wait(0.01):
                    check()
            elif piece:
                yield Text(0, piece)
        yield Done(0, "complete", 2)

    def read_ahead(self, ids, reuse):
        self.read.append(list(ids))

    def save_lines(self, folder, opening, lines):
        self.lines = lines

    def stop_reading(self):
        pass

    def start(self):
        pass

    def close(self):
        pass


def add(workspace, chat, *texts):
    """Append messages, alternating from whoever's turn it is."""
    parent = next(reversed(workspace.history(chat)), None)
    with workspace.db.write():
        for text in texts:
            role = "assistant" if parent and parent.role == "user" else "user"
            parent = workspace.log.append(chat, parent, role, text)
    return parent


def missed(*case):
    mark = pytest.mark.xfail(reason="a known miss of the reader", raises=AssertionError)
    return pytest.param(*case, marks=mark)


def chatter(exchanges, start=0):
    """Exchanges that state no constraint, each with a number of its own."""
    for n in range(start, start + exchanges):
        yield f"What can you tell me about exhibit {n} in the museum?"
        yield f"Exhibit {n} is a bronze lamp from the harbour. It was restored in {1800 + n}."


def say(assistant, chat, text, **options):
    *_, finished = take_turn(assistant, chat, text, **options)
    return finished


def prompt_for(assistant, chat, text="And now?"):
    return build_prompt(assistant.view(chat, text))


def blocks(prompt, kind):
    return [block for block in prompt.as_json()["blocks"] if block["kind"] == kind]


def recalled(prompt):
    return [block["messages"][0] for block in blocks(prompt, "recall")]


def pins_of(workspace, chat):
    return {pin.key: pin for pin in workspace.dictionary(chat).pins}


def run(*arguments, stdin=b"", ok=True, **environment):
    """Run the real command."""
    result = subprocess.run(
        [CTXCHAT, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | environment,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stderr
    return result


def run_json(*arguments, **options):
    lines = run(*arguments, "--json", **options).stdout.splitlines()
    return json.loads(lines[0]) if len(lines) == 1 else [json.loads(line) for line in lines]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


async def until(condition, seconds=90):
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.02)


async def see(pilot, *texts):
    """Assert that the texts come to be on the screen, which can draw them a frame apart."""
    with suppress(TimeoutError):
        await until(lambda: all(text in screen_text(pilot.app) for text in texts))
    screen = screen_text(pilot.app)
    assert all(text in screen for text in texts), f"{texts} are not all on this screen:\n{screen}"


async def settled(pilot):
    """Wait until no work is under way and the panes show the draft."""
    main = pilot.app.main
    for _ in range(2):  # Finishing one piece of work can start another.
        await until(lambda: not main.work.busy and not main.work.turn)
        await pilot.pause()
    await until(lambda: main.snapshot and main.snapshot.view.message == main.editor.text)
    await pilot.pause()


@asynccontextmanager
async def opened(workspace, chat=None, size=(140, 42)):
    async with ChatApp(workspace, chat, MODEL).run_test(size=size, notifications=True) as pilot:
        await until(lambda: pilot.app.main.snapshot)
        await settled(pilot)
        yield pilot


async def send(pilot, text):
    pilot.app.main.editor.fill(text)
    await pilot.press("enter")
    await settled(pilot)


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def write_vocabulary(path, template, *, user_defined=(), add_bos=False):
    """A GGUF with a byte-level vocabulary, a chat template and no weights."""
    control = ["<s>", "</s>", "<turn>", "<end>"]
    plain = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(2048)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*control, *user_defined, *plain])
    writer.add_token_types(
        [gguf.TokenType.CONTROL] * len(control)
        + [gguf.TokenType.USER_DEFINED] * len(user_defined)
        + [gguf.TokenType.NORMAL] * len(plain)
    )
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(1)
    writer.add_add_bos_token(add_bos)
    if template:
        writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def recording_of(workspace, chat):
    return chat_recording(workspace, workspace.chats.get(chat))


def tracks_of(assistant, recording, names=None):
    contenders = read_contenders(names) if names else every_strategy()
    return tracks_for(recording, contenders, assistant)


def report_of(assistant, recording, names=None, price=None, **options):
    tracks = tracks_of(assistant, recording, names)
    return make_report(tracks, assistant.name, price, UNWATCHED, **options)


def archive_of(workspace, chat):
    pins = workspace.pins.dictionary(chat, workspace.history(chat), shared=False).pins
    return as_archive(workspace.db, workspace.chats.get(chat), pins)


def markdown_of(workspace, chat):
    return as_markdown(workspace.db, workspace.chats.get(chat), workspace.dictionary(chat).pins)


def copy_of(workspace, chat):
    """Through our own export, as if that came from another machine."""
    archive = archive_of(workspace, chat) | {"origins": ["elsewhere:1"]}
    return restore(workspace.db, archive).chat


def make_shop(folder):
    """A SQLite file in a folder of its own, with a name that means something in a URI."""
    path = folder / "data" / "shop #1?.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            """
            CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
            CREATE TABLE orders (id INTEGER PRIMARY KEY, customer REFERENCES customers, total REAL);
            INSERT INTO customers VALUES (1, 'Ada'), (2, '[bold]王'), (3, NULL);
            INSERT INTO orders VALUES (1, 1, 20), (2, 1, 5.5), (3, 2, 7);
            """
        )
    return path


def fence(code, language="sql"):
    return f"```{language}\n{code}\n```"


LINES = [
    [(question, fence(sql)) for question, sql in line]
    for line in (
        [
            ("List the singers.", "SELECT name FROM singers"),
            ("With their countries.", "SELECT name, country FROM singers"),
            ("Only those over 40.", "SELECT name, country FROM singers WHERE age > 40"),
        ],
        [
            ("Show all flights.", "SELECT number FROM flights"),
            ("Which flights were late?", "SELECT number FROM flights WHERE delay > 0"),
            ("Count them by airline.", "SELECT airline, count(*) FROM flights GROUP BY airline"),
        ],
        [
            ("有哪些球队？", "select 名称 from 球队"),
            ("它们在哪个赛区？", "select 名称, 赛区 from 球队"),
            ("只看东部的。", "select 名称 from 球队 where 赛区 = '东部'"),
        ],
    )
]


def interleave(workspace, chat):
    """Three lines of analysis, exchange by exchange."""
    add(
        workspace,
        chat,
        *(text for turn in zip(*LINES, strict=True) for pair in turn for text in pair),
    )
