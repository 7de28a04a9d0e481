"""Times the screen in a pseudo-terminal, from a key press until its result is drawn."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import STORY_REQUEST, make_chat
from benchmarks.speed.terminal import Terminal, pasted
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.workspace import Workspace

SEARCHES = ("harbour", "server invoice", "what happened on day 4471", "museum budget", "zebra")
CTRL_F, CTRL_O, CTRL_U, DOWN, ESCAPE = "\x06", "\x0f", "\x15", "\x1b[B", "\x1b"
# Each of the two chats ends in a word of its own, which shows that it has been drawn.
SHORT_WORD, LONG_WORD = "Shortword", "Longword"


def measure(run: Run) -> Iterator[Table]:
    """Opening, listing, searching and typing, with years of chats."""
    sizes = [(20, 100)] if run.quick else [(500, 1_000), (5_000, 10_000)]
    columns = [figures(run, chats, longest) for chats, longest in sizes]
    titles = [f"{chats:,} chats, one of {longest:,} messages" for chats, longest in sizes]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    yield Table(["Median, 95th percentile", *titles], rows)


def figures(run: Run, chats: int, longest: int) -> dict[str, str]:
    with scratch_home(), closing(Workspace()) as workspace:
        with workspace.db.write():
            short = [make_chat(workspace, 20, seed) for seed in range(chats - 1)][-1]
        long = make_chat(workspace, longest)
        for chat, word in ((short, SHORT_WORD), (long, LONG_WORD)):
            workspace.log.append(chat, workspace.history(chat)[-1], "state", word)
            workspace.change_settings(chat, {"max_reply": 1500, "temperature": 0})
        with closing(Assistant.load(workspace, run.model)) as assistant:
            assistant.digest(long)  # A chat that was written in the app has been digested.
        workspace.chats.touch(short)
        times = defaultdict(list)
        with closing(Terminal("--model", run.model)) as terminal:
            terminal.wait_for(SHORT_WORD)
            terminal.watch(3)
            for _ in range(5):
                for name, word in (
                    ("the long chat", LONG_WORD),
                    ("one of 20 messages", SHORT_WORD),
                ):
                    listing, opening = open_previous_chat(terminal, word)
                    times["Listing the chats"].append(listing)
                    times[f"Opening {name}"].append(opening)
            times["A search"] = [time_search(terminal, text) for text in SEARCHES * 2]
            run.detail(f"A key press in the short chat: {summary(time_keys(terminal))}")
            open_previous_chat(terminal, LONG_WORD)
            times["A key press in the long chat, while the model runs"] = time_keys(terminal)
            peak = {"The app's peak memory": f"{terminal.peak_megabytes():.0f} MB"}
    return {name: summary(seconds) for name, seconds in times.items()} | peak


def summary(seconds: Sequence[float]) -> str:
    """Return the median and the 95th percentile. With so few samples, it is not interpolated."""
    median, tail = statistics.median(seconds), sorted(seconds)[int(len(seconds) * 0.95)]
    return f"{median * 1000:.0f} ms, {tail * 1000:.0f} ms"


def open_previous_chat(terminal: Terminal, last_word: str) -> tuple[float, float]:
    """Return the seconds to list the chats, and to show the second of them."""
    listing = terminal.seconds_to_draw(CTRL_O, r"\d messages")
    terminal.type(DOWN)
    terminal.watch(0.5)
    opening = terminal.seconds_to_draw("\r", last_word)
    terminal.watch(0.5)
    return listing, opening


def time_search(terminal: Terminal, text: str) -> float:
    terminal.type(CTRL_F)
    terminal.wait_for("what it was about")
    terminal.watch(0.5)
    seconds = terminal.seconds_to_draw(pasted(text), "by keyword")
    terminal.type(ESCAPE)
    terminal.watch(0.5)
    return seconds


def time_keys(terminal: Terminal) -> list[float]:
    """Time 60 keys during a reply. They are Cyrillic letters, which nothing else on screen has."""
    terminal.type(f"{STORY_REQUEST}\r")
    terminal.wait_for("Replying")
    times = []
    for letter in map(chr, range(ord("А"), ord("А") + 60)):
        times.append(terminal.seconds_to_draw(letter, letter))
        terminal.watch(0.2)
    terminal.type(ESCAPE)
    terminal.watch(1)
    terminal.type(CTRL_U)  # This empties the line.
    terminal.watch(0.5)
    return times
