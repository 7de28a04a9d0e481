"""Measures ctxchat with years of chats: at the usual size, and at ten times that.

    python benchmarks/scale.py [screen] [import] [memory] [--model smollm2-360m]

Run it with nothing else busy. It works in temporary folders, on chats that it makes up.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import psutil
from speed import STORY, make_chat, remarks, sentences
from terminal import Terminal

from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace

SIZES = ((500, 1_000), (5_000, 10_000))
"""Chats, and the messages in the longest."""
USUAL_LENGTH = 20
SEARCHES = ("harbour", "server invoice", "what happened on day 4471", "museum budget", "zebra")
CTXCHAT = Path(sys.executable).with_name("ctxchat")


@contextmanager
def scratch_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["CTXCHAT_HOME"] = home
        yield Path(home)


def megabytes(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


def screen(model: str) -> None:
    """In a pseudo-terminal, from a key press until its result is drawn."""
    for chats, length in SIZES:
        with scratch_home(), closing(Workspace()) as workspace:
            with workspace.db.write():
                short = [make_chat(workspace, USUAL_LENGTH, seed) for seed in range(chats - 1)][-1]
            long = make_chat(workspace, length)
            for chat, word in ((short, "Shortword"), (long, "Longword")):
                workspace.log.append(chat, workspace.history(chat)[-1], "state", word)
                workspace.change_settings(chat, {"max_reply": 1500, "temperature": 0})
            with closing(Assistant.load(workspace, model)) as assistant:
                assistant.digest(long)  # As it would be, had it been written here.
            workspace.chats.touch(short)
            times = defaultdict(list)
            with closing(Terminal("--model", model)) as terminal:
                terminal.wait_for("Shortword")
                terminal.watch(3)
                _time_opening(terminal, times)
                _time_search(terminal, times)
                _time_typing(terminal, times["a key press in the short chat, model running"])
                _open_previous(terminal, "Longword")
                _time_typing(terminal, times["a key press in the long chat, model running"])
                peak = terminal.peak_megabytes()
        print(f"{chats:,} chats, one of {length:,} messages; the app's peak is {peak:.0f} MB")
        for name, seen in times.items():
            median, high = statistics.median(seen), sorted(seen)[int(len(seen) * 0.95)]
            print(f"  {name}: median {median * 1000:.0f} ms, 95th percentile {high * 1000:.0f} ms")


def _timed(terminal: Terminal, keys: str, drawn: str) -> float:
    began = time.perf_counter()
    terminal.type(keys)
    terminal.wait_for(drawn)
    return time.perf_counter() - began


def _open_previous(terminal: Terminal, word: str) -> tuple[float, float]:
    """The times to list the chats, and to show the second of them."""
    listing = _timed(terminal, "\x0f", r"\d messages")
    terminal.type("\x1b[B")
    terminal.watch(0.5)
    opening = _timed(terminal, "\r", word)
    terminal.watch(0.5)
    return listing, opening


def _time_opening(terminal: Terminal, times: dict[str, list[float]]) -> None:
    for _ in range(5):
        for name, word in (("long", "Longword"), ("short", "Shortword")):
            listing, opening = _open_previous(terminal, word)
            times["listing the chats"].append(listing)
            times[f"opening the {name} chat"].append(opening)


def _time_search(terminal: Terminal, times: dict[str, list[float]]) -> None:
    for text in SEARCHES * 2:
        terminal.type("\x06")
        terminal.wait_for("what it was about")
        terminal.watch(0.5)
        times["a search"].append(_timed(terminal, f"\x1b[200~{text}\x1b[201~", "by keyword"))
        terminal.type("\x1b")
        terminal.watch(0.5)


def _time_typing(terminal: Terminal, times: list[float]) -> None:
    """Each key is a letter that is nowhere else on the screen."""
    terminal.type(f"{STORY}\r")
    terminal.wait_for("Replying")
    for letter in map(chr, range(ord("А"), ord("А") + 60)):
        times.append(_timed(terminal, letter, letter))
        terminal.watch(0.2)
    terminal.type("\x1b")
    terminal.watch(1)
    terminal.type("\x15")  # Ctrl+U empties the line.
    terminal.watch(0.5)


def _chatgpt_export(path: Path, size: int) -> None:
    """As in a real one, about half of the bytes are the messages' text."""
    chance, texts, conversations = random.Random(0), sentences(0), []
    while size > 0:
        id_, mapping = len(conversations), {}
        for n in range(length := chance.randrange(2, 60, 2)):
            text = " ".join(islice(texts, 6 if n % 2 else 1))
            message = {
                "id": f"{id_:032}-{n}",
                "author": {"role": "assistant" if n % 2 else "user", "name": None, "metadata": {}},
                "create_time": 1.7e9 + id_ * 9000 + n,
                "content": {"content_type": "text", "parts": [text]},
                "status": "finished_successfully",
                "metadata": {},
                "recipient": "all",
            }
            parent = f"{id_:032}-{n - 1}" if n else None
            mapping[message["id"]] = {"id": message["id"], "message": message, "parent": parent}
        current = f"{id_:032}-{length - 1}"
        chat = {"id": str(id_), "title": f"Chat {id_}", "mapping": mapping, "current_node": current}
        conversations.append(json.dumps(chat))
        size -= len(conversations[-1])
    path.write_text(f"[{','.join(conversations)}]")


def importing(_: str) -> None:
    for size in (10, 100):
        with scratch_home() as home:
            _chatgpt_export(file := home / "conversations.json", size * 10**6)
            for name in ("import", "the same again"):
                began, peak = time.perf_counter(), 0.0
                quiet = subprocess.DEVNULL
                with psutil.Popen([CTXCHAT, "import", file], stdout=quiet, stderr=quiet) as process:
                    while process.poll() is None:
                        peak = max(peak, megabytes(process))
                        time.sleep(0.05)
                seconds = time.perf_counter() - began
                with closing(Workspace()) as workspace:
                    (count,) = workspace.db.row("SELECT count(*) FROM messages")
                print(f"{size} MB, {count:,} messages, {name}: {seconds:.1f} s, peak {peak:.0f} MB")


def memory(_: str) -> None:
    """1,000 real turns of `auto`, one in ten a question. A small model and prompt keep it short."""
    asked, told = islice(sentences(0), 0, None, 2), islice(remarks(0), 0, None, 2)
    with scratch_home() as home:
        (home / "turns").write_text("\n".join(next(told if n % 10 else asked) for n in range(1000)))
        options = ["--model=smollm2-135m", "--set=max_reply=4", "--set=budget=512", "--json"]
        command = [CTXCHAT, "ask", "--each", home / "turns", *options]
        with psutil.Popen(command, stdout=subprocess.PIPE) as process:
            for turn, _line in enumerate(process.stdout, start=1):
                if turn in (100, 250, 500, 750, 999):
                    sizes = [f"{megabytes(one):.0f}" for one in (process, *process.children())]
                    print(f"turn {turn}: app, model, embedder {', '.join(sizes)} MB", flush=True)


def main() -> None:
    parts = {"screen": screen, "import": importing, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.model)


if __name__ == "__main__":
    main()
