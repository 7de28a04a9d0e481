"""Times the graph from a new exchange to the next prompt: linking, storing, pruning, templating."""

import time
from collections.abc import Iterator
from itertools import cycle, islice, pairwise

from benchmarks.data import messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_assistant, store_chat
from benchmarks.sql.dialogues import exchanges_of
from benchmarks.table import Table, median_and_tail
from ctxchat.memory.search.query import GOES_BACK
from ctxchat.memory.strategies import build_prompt


def measure(run: Run) -> Iterator[Table]:
    """The time from a new exchange to the next prompt under `causal`, embedding aside."""
    exchanges, rows = cycle(exchanges_of(run.sets.rows("sparc"))), []
    with scratch_assistant(run.model) as assistant:
        workspace = assistant.workspace
        for length in (40,) if run.quick else (200, 2000):
            messages, times = messages_of(islice(exchanges, length // 2)), []
            chat = store_chat(workspace, messages, {"strategy": "causal"})
            assistant.digest(chat)
            for newest, following in pairwise(islice(exchanges, 1 + run.count(60, quick=10))):
                for m in newest["messages"]:
                    workspace.log.append(chat, workspace.history(chat)[-1], m["role"], m["content"])
                view = assistant.view(chat, following["messages"][0]["content"])
                # Embedding the texts beforehand keeps that out of the time.
                assert view.embeddings
                view.embeddings.vectors(view.history[-4:], view.progress)
                view.embeddings.embed([GOES_BACK.sub(" ", view.message)], view.progress)
                began = time.perf_counter()
                build_prompt(view)
                times.append((time.perf_counter() - began) * 1000)
            rows.append([length, median_and_tail(times)])
    yield Table(["Messages", "Median, 95th percentile"], rows)
