"""Measures the wait for a reply's first token, deep in a long chat."""

import random
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from benchmarks.data import Row
from benchmarks.recall.contenders import CONTENDERS, SPLICED, SPLICING, OurMemory, contender, title
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.speed.shifted_window import ShiftedWindow
from benchmarks.speed.terminal import Terminal, pasted
from benchmarks.table import Table
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.read_ahead import read_ahead
from ctxchat.app.chat.turn import Finished, take_turn
from ctxchat.app.chat.workspace import Workspace
from ctxchat.app.llm.wire import Sampling, Started, Text
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.core.protocols import Rendered, Turn
from ctxchat.memory.core.settings import Settings
from ctxchat.memory.upkeep import upkeep_for

KINDS = ORDINARY, QUESTION = ("Remarks", "Questions")
SHIFTED = "shifted"
EARLIER_MESSAGES, PAUSE_SECONDS, KEYS_A_SECOND = 400, 3, 4
SETTLING_SECONDS = 30
"""In this time the screen loads the models and reads the chat."""
SETTINGS = {"max_reply": 40, "seed": 1}
"""With this limit, replies are about as long as LoCoMo's own."""
SAMPLING = Sampling(SETTINGS["max_reply"], 0.7, 0.95, 1.1, SETTINGS["seed"])
"""These are the defaults, which our strategies use."""


class Reply(NamedTuple):
    text: str
    seconds: float
    tokens_read: int
    own_seconds: float = 0
    """The time until the prompt was ready."""


class TimedTurn(NamedTuple):
    kind: str
    text: str
    replies: dict[str, Reply]
    """The reply under each contender, by its name."""


def measure(run: Run) -> Iterator[Table]:
    """The time to first token under `auto`, with no history, and with a shifted window."""
    names, rows = run.chosen(["auto", SPLICED, "alone", SHIFTED]), []
    turns = race(run, names)
    for kind, average in product(KINDS, (statistics.median, statistics.mean)):
        replies = [[turn.replies[name] for turn in turns if turn.kind == kind] for name in names]
        seconds = [average(reply.seconds for reply in own) for own in replies]
        cells = (f"{own:.2f} ({own / seconds[-1]:.1f})" for own in seconds)
        rows.append([f"{kind}, {average.__name__}", *cells])
        for name, own in zip(names, replies, strict=True):
            read = average(reply.tokens_read for reply in own)
            milliseconds = 1000 * average(reply.own_seconds for reply in own)
            run.detail(f"{rows[-1][0]}, {name}: {read:.0f} tokens, {milliseconds:.0f} ms our own")
    titles = ["The message alone" if name == "alone" else title(name) for name in names]
    yield Table(["Seconds (over the last column's)", *titles], rows)


def measure_peers(run: Run) -> Iterator[Table]:
    """The time to first token under the other strategies and the peers. It takes an hour."""
    names, rows = run.chosen(CONTENDERS), []
    turns = race(run, names if "window" in names else [*names, "window"])
    others = [name for name in names if name not in ("auto", "window")]
    for kind in KINDS:
        window = median_seconds(turns, kind, "window")
        rows.append([kind, *(f"{median_seconds(turns, kind, n) / window:.2f}" for n in others)])
    yield Table(["Share of `window`'s time", *map(title, others)], rows)


def measure_typed(run: Run) -> Iterator[Table]:
    """The time to first token when a question is typed or pasted into the real screen."""
    chat, times = long_chat(run), defaultdict(list)
    with scratch_assistant(run.model) as assistant, ExitStack() as stack:
        screens = {}
        for way in ("Pasted", "Typed"):
            copy = store_chat(assistant.workspace, chat["messages"][:EARLIER_MESSAGES], SETTINGS)
            assistant.digest(copy)
            screen = stack.enter_context(closing(Terminal("--chat", copy, "--model", run.model)))
            screen.watch(SETTLING_SECONDS)
            screens[way] = (screen, copy)
        for question in questions_about(chat)[: run.count(10, quick=2)]:
            for way, (screen, copy) in screens.items():
                if way == "Typed":
                    for key in question:
                        screen.type(key)
                        screen.watch(1 / KEYS_A_SECOND)
                else:
                    screen.type(pasted(question))
                    screen.watch(0.05)
                times[way].append(send_draft(screen, assistant.workspace, copy))
    rows = [[way, f"{statistics.median(t):.1f} s", f"{max(t):.1f} s"] for way, t in times.items()]
    yield Table(["", "Median wait", "Longest wait"], rows)


def send_draft(screen: Terminal, workspace: Workspace, chat: str) -> float:
    """Press Enter, and return the time to first token that the status line then shows."""
    reply_index, drawn = len(workspace.history(chat)) + 1, ""
    screen.type("\r")
    # Until the reply ends, the status line shows the figure of the one before.
    while all(reply.status == "partial" for reply in workspace.history(chat)[reply_index:]):
        drawn += screen.watch(0.3)
    drawn += screen.watch(PAUSE_SECONDS)
    return float(re.findall(r"first token ([\d.]+) s", drawn)[-1])


def long_chat(run: Run) -> Row:
    return next(chat for chat in run.sets.locomo() if len(chat["messages"]) > EARLIER_MESSAGES + 60)


def questions_about(chat: Row) -> list[str]:
    answerable = [q["question"] for q in chat["questions"] if max(q["evidence"]) < EARLIER_MESSAGES]
    return random.Random(0).sample(answerable, 10)


def median_seconds(turns: Sequence[TimedTurn], kind: str, name: str) -> float:
    return statistics.median(turn.replies[name].seconds for turn in turns if turn.kind == kind)


def race(run: Run, names: Sequence[str]) -> list[TimedTurn]:
    """Time the chat's next user turns, with a question after every third.

    All contenders take a turn before any takes the next, so the machine's drift hits them alike.
    """
    chat, turns, running = long_chat(run), list[TimedTurn](), {}
    earlier, later = chat["messages"][:EARLIER_MESSAGES], chat["messages"][EARLIER_MESSAGES:]
    remarks = (message["content"] for message in later if message["role"] == "user")

    def start(name: str) -> Callable[[str], Reply]:
        """Load a model for the contender, and tell it the chat with any resumed turns."""
        messages = earlier + [
            {"role": role, "content": content}
            for turn in turns
            for role, content in (("user", turn.text), ("assistant", turn.replies[name].text))
        ]
        if name == SHIFTED:
            window = ShiftedWindow(run.model, messages, Settings())
            return lambda text: Reply(*window.reply(text, SAMPLING))
        config = f"[llama]\n{SPLICING}" if name == SPLICED else ""
        assistant = stack.enter_context(scratch_assistant(run.model, config))
        list(assistant.engine.generate([1], Sampling(1, 0, 1, 1, 0), UNWATCHED.check))
        if name == "alone":
            return partial(peer_reply, NoMemory(assistant), assistant)
        memory = contender(name, assistant, messages, **SETTINGS)
        if not isinstance(memory, OurMemory):
            return partial(peer_reply, memory, assistant)
        # A chat that grew turn by turn would have had the idle time for this.
        read_ahead(assistant, memory.chat)
        while not assistant.engine.is_idle:
            time.sleep(0.1)
        return partial(our_reply, memory)

    def take(kind: str, text: str) -> TimedTurn:
        if not running:
            running.update({name: start(name) for name in names})
        replies = {name: reply_to(text) for name, reply_to in running.items()}
        run.detail(
            f"{kind}: "
            + ", ".join(f"{n} {r.seconds:.2f} s ({r.tokens_read})" for n, r in replies.items())
        )
        return TimedTurn(kind, text, replies)

    with ExitStack() as stack:
        for question in questions_about(chat)[: run.count(10, quick=2)]:
            for kind, text in [
                *((ORDINARY, next(remarks)) for _ in range(3)),
                (QUESTION, question),
            ]:
                turns.append(run.saved((names, earlier, turns, text), partial(take, kind, text)))
    return turns


class NoMemory:
    """Sends the new message with no history at all, which is as fast as a turn can be."""

    def __init__(self, assistant: Assistant) -> None:
        self._tokenizer = assistant.memory.tokenizer

    def add(self, role: str, text: str) -> None:
        pass

    def prompt(self, text: str) -> Rendered:
        return self._tokenizer.render([Turn("system", Settings().system), Turn("user", text)])


def our_reply(memory: OurMemory, text: str) -> Reply:
    """Take a turn as `ctxchat ask --each --pause` does."""
    assistant, chat = memory.assistant, memory.chat
    resume_at = time.monotonic() + PAUSE_SECONDS
    assistant.digest(chat)
    if upkeep_for(assistant.view(chat)).reads_ahead:
        read_ahead(assistant, chat)
        time.sleep(max(0, resume_at - time.monotonic()))
    began, events = time.perf_counter(), take_turn(assistant, chat, text)
    next(events)
    own_seconds = time.perf_counter() - began
    *_, finished = events
    assert isinstance(finished, Finished)
    return Reply(
        finished.reply.text, finished.first_token_s, finished.evaluated_tokens, own_seconds
    )


def peer_reply(peer: Any, assistant: Assistant, text: str) -> Reply:
    """Take a turn through our engine, so that a peer too gains from the KV cache."""
    began = time.perf_counter()
    ids, reply, first_token_at, reused = peer.prompt(text).ids, "", 0.0, 0
    for event in assistant.engine.generate(ids, SAMPLING, UNWATCHED.check):
        if isinstance(event, Started):
            reused = event.reused
        else:
            first_token_at = first_token_at or time.perf_counter()
        if isinstance(event, Text):
            reply += event.text
    peer.add("user", text)
    peer.add("assistant", reply)
    return Reply(reply, first_token_at - began, len(ids) - reused)
