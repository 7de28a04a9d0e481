"""Times each command, the library and the screen on a chat, and on one ten times as long.

The chats are real ones, joined. They are taken again in a new order until there are enough.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.data import Row, messages_of
from benchmarks.run import RESULTS, Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.terminal import CTXCHAT, Terminal
from benchmarks.table import Table

GROWTH = 10
TITLE = "Long"
LAST_WORD = "Lastword"
"""The chat ends in this word, which shows that the screen has drawn it."""
REMARK = "Thanks, that sounds good."
QUESTION = "What did I tell you earlier about my job?"
QUESTIONS_IN_EACH_STRATEGY = {
    f"`prompt`, under `{strategy}`": ("prompt", TITLE, QUESTION, "--set", f"strategy={strategy}")
    for strategy in ("window", "pinned", "semantic", "tiered", "causal")
}
WARM_COMMANDS = {
    "`list`": ("list",),
    "`prompt`, for a remark": ("prompt", TITLE, REMARK),
    "`prompt`, for a question": ("prompt", TITLE, QUESTION),
    **QUESTIONS_IN_EACH_STRATEGY,
    "`digest`": ("digest", TITLE),
    "`search`": ("search", "job interview", "--meaning"),
    "`search --no-meaning`": ("search", "job interview", "--no-meaning"),
    "`pins list`": ("pins", "list", TITLE),
    "`pins history`": ("pins", "history", TITLE),
    "`actions list`": ("actions", "list", TITLE),
    "`tiers list`": ("tiers", "list", TITLE),
    "`sql list`": ("sql", "list", TITLE),
    "`graph`": ("graph", TITLE),
    "`audit`": ("audit", TITLE),
    "`export`": ("export", TITLE, "--format", "json"),
    "`ask`, for one token": ("ask", "--chat", TITLE, REMARK, "--set", "max_reply=1"),
    "`record`": ("record", TITLE, "--kind", "state", LAST_WORD),
}
LIBRARY_PROGRAM = f"""
import sys
from ctxchat.memory.library import ChatMemory
with ChatMemory(sys.argv[1], {TITLE!r}) as memory:
    memory.messages_for({QUESTION!r})
"""


def measure(run: Run) -> Iterator[Table]:
    """How the time of each command grows from 1,000 real messages to 10,000."""
    small = run.count(1_000, quick=40)
    sizes = (small, GROWTH * small)
    homes = [RESULTS / run.name / f"home-{size}" for size in sizes]
    chats = [joined_chat(run, size) for size in sizes]
    first_times = [
        run.saved(chat, partial(import_and_digest, run, chat, home))
        for chat, home in zip(chats, homes, strict=True)
    ]
    yield growth_table("The first time", sizes, first_times)
    yield growth_table("Warm", sizes, warm_times(run, homes))


def measure_replays(run: Run) -> Iterator[Table]:
    """How the time of `compare` grows from 100 real messages to 1,000."""
    small = run.count(100, quick=10)
    sizes = (small, GROWTH * small)
    chats = [joined_chat(run, size) for size in sizes]
    times = [{"`compare`": run.saved(chat, partial(time_replay, run, chat))} for chat in chats]
    yield growth_table("The first time", sizes, times)


def joined_chat(run: Run, length: int) -> list[Row]:
    chats, chance, messages = run.sets.rows("wild"), random.Random(0), []
    while len(messages) < length:
        messages += messages_of(chance.sample(chats, len(chats)))
    return [{"role": row["role"], "content": row["content"]} for row in messages[:length]]


def import_and_digest(run: Run, chat: Sequence[Row], home: Path) -> dict[str, float]:
    """Make `home` hold the chat with its memory, and return the seconds that each step took."""
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir(parents=True)
    os.environ["CTXCHAT_HOME"] = str(home)
    (file := home / "chat.json").write_text(json.dumps({"title": TITLE, "messages": chat}))
    return {
        "`import`": time_command(run, "import", file),
        "`digest`": time_command(run, "digest", TITLE),
    }


def time_replay(run: Run, chat: Sequence[Row]) -> float:
    with scratch_home() as home:
        (file := home / "chat.json").write_text(json.dumps(chat))
        return time_command(run, "compare", file)


def warm_times(run: Run, homes: Sequence[Path]) -> list[dict[str, float]]:
    """Return each task's median seconds in each home. The homes take turns, as speed drifts."""
    tasks: dict[str, Callable[[], float]] = {
        name: partial(time_command, run, *arguments) for name, arguments in WARM_COMMANDS.items()
    }
    tasks["The library, from start to messages"] = time_library
    tasks["The screen, until the chat is drawn"] = partial(time_screen, run, LAST_WORD)
    tasks["The screen, until the prompt is drawn"] = partial(time_screen, run, "im_start")
    times: list[dict[str, list[float]]] = [defaultdict(list) for _ in homes]
    for name, task in tasks.items():
        for _ in range(4):
            for home, seconds in zip(homes, times, strict=True):
                os.environ["CTXCHAT_HOME"] = str(home)
                seconds[name].append(task())
        run.detail(f"{name}: {[[round(s, 2) for s in seconds[name]] for seconds in times]}")
    # The first round fills whatever caches only this task needs.
    return [{name: statistics.median(s[1:]) for name, s in seconds.items()} for seconds in times]


def time_command(run: Run, *arguments: str | Path) -> float:
    return time_program(CTXCHAT, *arguments, "--model", run.model)


def time_library() -> float:
    database = Path(os.environ["CTXCHAT_HOME"], "chats.db")
    return time_program(sys.executable, "-c", LIBRARY_PROGRAM, database)


def time_program(*command: str | Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def time_screen(run: Run, pattern: str) -> float:
    began = time.perf_counter()
    with closing(Terminal("--chat", TITLE, "--model", run.model)) as terminal:
        terminal.wait_for(pattern)
        return time.perf_counter() - began


def growth_table(title: str, sizes: Sequence[int], times: Sequence[Mapping[str, float]]) -> Table:
    small, large = times
    rows = [
        [name, f"{small[name]:.2f} s", f"{large[name]:.2f} s", f"{large[name] / small[name]:.1f}"]
        for name in small
    ]
    return Table([title, *(f"{size:,} messages" for size in sizes), "Ratio"], rows)
