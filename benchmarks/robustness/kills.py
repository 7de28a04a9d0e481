"""Kills the app or the model at random points of turns, compactions and imports."""

import json
import os
import random
import sqlite3
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.run import Run
from benchmarks.speed.made_up import questions_and_replies
from benchmarks.speed.terminal import CTXCHAT
from benchmarks.table import Table, count_of

KINDS = (
    ("turn", "app"),
    ("turn", "model"),
    ("compaction", "app"),
    ("compaction", "model"),
    ("import", "app"),
)
MODEL = "smollm2-135m"
PATIENCE_SECONDS = 60
CONVERSATIONS, LENGTH = 150, 20


def measure(run: Run) -> Iterator[Table]:
    """Whether anything is lost when a process is killed at a random point."""
    sound = defaultdict(list)
    for number in range(run.count(200, quick=len(KINDS))):
        problems = run.saved(number, partial(problems_in_round, number))
        sound[KINDS[number % len(KINDS)]].append(not problems)
        if problems:
            print(f"round {number}: {'; '.join(problems)}", flush=True)
    rows = [[work.title(), f"The {victim}", count_of(s)] for (work, victim), s in sound.items()]
    yield Table(["Work", "Killed", "Sound rounds"], rows)


def problems_in_round(number: int) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        return Round(number, Path(home)).problems()


class Round:
    """A run of the real command that is cut short. The round's number is its random seed."""

    def __init__(self, number: int, home: Path) -> None:
        self.work, self.victim = KINDS[number % len(KINDS)]
        self._rng, self._texts = random.Random(number), questions_and_replies(number)
        self._home = home
        # The embedder takes long to load, so few rounds have it.
        self._embedder = "default" if number % 35 >= 30 else "off"

    def problems(self) -> list[str]:
        arguments, has_begun = self._prepared()
        app = psutil.Popen(
            self._command(*arguments),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._environment,
        )
        try:
            _wait(lambda: has_begun(app) or app.poll() is not None)
            time.sleep(self._rng.uniform(0, 0.3 if self.work == "import" else 1.5))
            if app.poll() is not None:
                return [f"it ended before the kill: {app.communicate()[1].decode()}"]
            children, seen = app.children(recursive=True), self._messages()
            (app if self.victim == "app" else _model_of(app)).kill()
            if self.victim == "model":  # The app may start another, and go on.
                psutil.wait_procs([app], timeout=2)
                with suppress(psutil.NoSuchProcess):
                    children += app.children(recursive=True)
                    app.kill()
            printed, errors = app.communicate(timeout=PATIENCE_SECONDS)
        finally:
            with suppress(psutil.NoSuchProcess):
                app.kill()
        problems = []
        if not _wait(lambda: not any(map(_is_alive, children))):
            problems.append("a process is left")
        if b"Traceback" in errors:
            problems.append("a traceback")
        return [*problems, *self._losses(seen, printed), *self._damage(), *self._recovery()]

    def _prepared(self) -> tuple[list[str], Callable[[psutil.Process], object]]:
        """Set up the work. Return the command's arguments, and a test that the work has begun."""
        if self.work == "turn":
            (self._home / "turns").write_text("\n".join(islice(self._texts, 0, 80, 2)))
            sets = ["--set", "max_reply=12", "--set", "compact_after_messages=4"]
            return ["ask", "--each", "turns", "--json", *sets], lambda _: self._messages()
        sizes = [LENGTH] * CONVERSATIONS if self.work == "import" else [300]
        roles = ("user", "assistant")
        chats = [
            {
                "messages": [
                    {"role": roles[n % 2], "content": next(self._texts)} for n in range(size)
                ]
            }
            for size in sizes
        ]
        (self._home / "chats.json").write_text(json.dumps(chats))
        if self.work == "import":
            return ["import", "chats.json"], lambda _: self._messages()
        self._run("import", "chats.json")
        sets = ["--set", "summaries=model", "--set", "strategy=summary"]
        summaries = "SELECT 1 FROM derived WHERE kind = 'summary'"
        return ["digest", *sets], lambda app: self._rows(summaries) and _model_of(app)

    def _losses(self, seen: dict[int, str], printed: bytes) -> list[str]:
        now = self._messages()
        lost = [n for n, text in seen.items() if n not in now or not now[n].startswith(text)]
        lines = printed.split(b"\n")[:-1] if self.work == "turn" else []
        unstored = [line for line in lines if json.loads(line)["reply"] not in now.values()]
        if lost or unstored:
            return [f"{len(lost)} messages and {len(unstored)} replies are lost"]
        return []

    def _damage(self) -> list[str]:
        checks = {
            "the file is damaged": "SELECT 1 FROM pragma_integrity_check"
            " WHERE integrity_check != 'ok'",
            "a row lacks its parent": "PRAGMA foreign_key_check",
            "a chat has lost its head": "SELECT 1 FROM chats WHERE head IS NOT"
            " (SELECT max(id) FROM messages WHERE chat = chats.id)",
            "a message cannot be found": "SELECT 1 FROM messages WHERE role = 'user'"
            " AND id NOT IN (SELECT rowid FROM keywords)",
        }
        if self.work == "import":
            checks["a chat is there in part"] = (
                "SELECT 1 FROM chats"
                f" WHERE (SELECT count(*) FROM messages WHERE chat = chats.id) != {LENGTH}"
            )
        return [problem for problem, sql in checks.items() if self._rows(sql)]

    def _recovery(self) -> list[str]:
        """The next command must work, and an import must go on where it stopped."""
        if self.work == "import":
            failure = self._run("import", "chats.json")
            is_whole = len(self._messages()) == CONVERSATIONS * LENGTH
            return [] if is_whole and not failure else [f"importing again went wrong {failure}"]
        ((chat,),) = self._rows("SELECT id FROM chats")
        self._embedder = "off"
        failure = self._run(
            "ask", "--chat", chat, "Go on.", "--set=max_reply=1", "--set=budget=192"
        )
        return [f"the next turn failed: {failure}"] if failure else []

    @property
    def _environment(self) -> dict[str, str]:
        return os.environ | {"CTXCHAT_HOME": str(self._home), "CTXCHAT_MODEL": MODEL}

    def _command(self, *arguments: str) -> list[str]:
        files = (str(self._home / a) if a in ("turns", "chats.json") else a for a in arguments)
        return [str(CTXCHAT), *files, "--set", f"embedder={self._embedder}"]

    def _run(self, *arguments: str) -> str:
        """Run a command to its end, and return its error output if it failed."""
        result = subprocess.run(
            self._command(*arguments), capture_output=True, text=True, env=self._environment
        )
        return result.stderr if result.returncode else ""

    def _messages(self) -> dict[int, str]:
        with suppress(sqlite3.OperationalError):  # The app has not made its tables yet.
            return dict(self._rows("SELECT id, content FROM messages"))
        return {}

    def _rows(self, sql: str) -> list[tuple]:
        with closing(sqlite3.connect(f"{self._home.as_uri()}/chats.db?mode=rw", uri=True)) as db:
            return db.execute(sql).fetchall()


def _model_of(app: psutil.Process) -> psutil.Process | None:
    return next((c for c in app.children() if "ctxchat.app.llm.worker" in c.cmdline()), None)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _wait(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (is_met := bool(condition())) and time.monotonic() < deadline:
        time.sleep(0.02)
    return is_met
