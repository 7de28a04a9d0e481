"""Times the reader, and measures the process that it shares with the embedder and the reranker."""

import time
from collections.abc import Iterator

import psutil

from benchmarks.data import messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.table import Table, median_and_tail
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.facts.reader.statement import Passage
from ctxchat.memory.language.text import sentences


def measure(run: Run) -> Iterator[Table]:
    """The time from a real message's arrival to its pins, and the reader's memory."""
    messages = messages_of(run.sets.rows("wild")[-run.count(60, quick=5) :])
    with scratch_assistant("smollm2-135m") as assistant:
        workspace, began = assistant.workspace, time.perf_counter()
        workspace.embedders.reader().read(Passage("Our budget is $3,000."), UNWATCHED.check)
        start_up = time.perf_counter() - began

        chat = store_chat(workspace, messages)
        history, times, of_three = workspace.history(chat), [], []
        for message in (message for message in history if message.role == "user"):
            began = time.perf_counter()
            workspace.pins.dictionary(chat, history[: message.position])
            times.append(1000 * (time.perf_counter() - began))
            if len(sentences(message.text)) == 3:
                of_three.append(times[-1])

        # These two calls load the embedder and the reranker.
        assistant.digest(chat)
        workspace.embedders("default").rerank(
            "Why?", [m.text for m in history[:20]], UNWATCHED.check
        )
        resident = psutil.Process(workspace.embedders.process.child.pid).memory_info().rss
    rows = [
        ["From starting the process to the first reading", f"{start_up:.1f} s"],
        [f"Any message, of {len(times)}: median, 90th percentile", median_and_tail(times, 90)],
        [f"One of three sentences, of {len(of_three)}", median_and_tail(of_three, 90)],
        ["The process, with the reader, the embedder and the reranker", f"{resident / 1e6:.0f} MB"],
    ]
    yield Table(["", "Measured"], rows)
