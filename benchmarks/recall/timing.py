"""Times recall from the message to the recalled blocks, with embedding but without reranking."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from unittest.mock import patch

from benchmarks.data import Row, messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.table import Table, median_and_tail
from ctxchat.app.chat.assistant import Assistant
from ctxchat.memory.blocks.recall import Recall
from ctxchat.memory.core.progress import UNWATCHED


def measure(run: Run) -> Iterator[Table]:
    """Recall's own time in ever longer chats."""
    chats, rows = run.sets.locomo(), []
    questions = cycle([q["question"] for chat in chats for q in chat["questions"]][::3])
    with scratch_assistant(run.model) as assistant:
        for length in (200,) if run.quick else (1_000, 10_000, 100_000):
            # Repeating the chats keeps words as frequent as in a real chat, and each text is
            # embedded only once.
            messages = list(islice(cycle(messages_of(chats)), length))
            asked = islice(questions, 1 + run.count(40, quick=10))
            _warm_up, *times = time_questions(assistant, messages, asked)
            rows.append([length, median_and_tail(times)])
    yield Table(["Messages", "Median, 95th percentile"], rows)


def time_questions(
    assistant: Assistant, messages: Sequence[Row], questions: Iterable[str]
) -> list[float]:
    """Return the milliseconds for each question, in a chat that grows between them."""
    workspace, times = assistant.workspace, []
    chat = store_chat(workspace, messages)
    view = assistant.view(chat)
    assert view.embeddings
    view.embeddings.by_segment.branch_vectors(view.history, UNWATCHED)
    with patch.object(view.embeddings.embedder, "rerank", return_value=None):
        for question in questions:
            for role in ("user", "assistant"):
                workspace.log.append(chat, workspace.history(chat)[-1], role, "OK")
            view = assistant.view(chat, question)
            _ = view.dictionary  # This reads the pins, which is not part of the time.
            began = time.perf_counter()
            Recall(view, len(view.history) - 20).best_within([], 1000)
            times.append((time.perf_counter() - began) * 1000)
    workspace.delete(chat)
    return times
