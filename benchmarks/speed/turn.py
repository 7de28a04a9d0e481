"""Times a turn from sending the message until it is committed and the prompt is ready."""

import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import make_chat, questions_and_replies, remarks_and_replies
from benchmarks.table import Table, median_and_tail
from ctxchat.app.chat.assistant import Assistant
from ctxchat.app.chat.turn import Sent, take_turn
from ctxchat.app.chat.workspace import Workspace

CASES = (
    ("`auto`, on remarks", "auto", remarks_and_replies),
    ("`auto`, on questions", "auto", questions_and_replies),
    ("`pinned`", "pinned", questions_and_replies),
    ("`window`", "window", questions_and_replies),
    ("`summary`", "summary", questions_and_replies),
)


def measure(run: Run) -> Iterator[Table]:
    """Our own work in a turn, under each strategy."""
    lengths, rows = (20, 200) if run.quick else (200, 2000), []
    with scratch_home():
        for label, strategy, make_texts in CASES:
            chats = []
            for length in lengths:
                assistant = Assistant.load(Workspace({"strategy": strategy}), run.model)
                chat = make_chat(assistant.workspace, length)
                assistant.digest(chat)
                chats.append((assistant, chat, make_texts(1)))
            # No digest runs between turns, so extraction and compaction are inside the time.
            rounds = [[time_turn(*chat) for chat in chats] for _ in range(run.count(60, quick=10))]
            for assistant, _, _ in chats:
                assistant.close()
            rows.append([label, *(median_and_tail(t, digits=1) for t in zip(*rounds, strict=True))])
    yield Table(["Median, 95th percentile", *(f"{n:,} messages" for n in lengths)], rows)


def time_turn(assistant: Assistant, chat: str, texts: Iterator[str]) -> float:
    """Send the next text, store the one after it as the reply, and return the milliseconds."""
    text, began = next(texts), time.perf_counter()
    with closing(take_turn(assistant, chat, text)) as events:
        sent = next(events)
        milliseconds = (time.perf_counter() - began) * 1000
    assert isinstance(sent, Sent)
    assistant.workspace.log.append(chat, sent.message, "assistant", next(texts))
    return milliseconds
