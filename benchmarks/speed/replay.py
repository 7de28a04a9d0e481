"""Times `ctxchat compare` on a file, so that nothing is cached and the embedder must start."""

import json
import subprocess
import time
from collections.abc import Iterator
from itertools import cycle, islice

from benchmarks.data import Row, messages_of
from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import questions_and_replies
from benchmarks.speed.terminal import CTXCHAT
from benchmarks.table import Table


def measure(run: Run) -> Iterator[Table]:
    """The time to replay 400 messages under every strategy, with no answers."""
    length = run.count(400, quick=40)
    locomo = next(chat for chat in run.sets.locomo() if len(chat["messages"]) >= 400)
    # Each of these questions is like many before it, so `auto` runs its reranker at every turn.
    made_up = islice(zip(cycle(("user", "assistant")), questions_and_replies(0)), length)
    chats = {
        "LoCoMo": locomo["messages"][:length],
        "SGD dialogues, joined": messages_of(run.sets.rows("sgd"))[:length],
        "Made so that every turn is a question about the past": [
            {"role": role, "content": text} for role, text in made_up
        ],
        "`ctxchat demo trip --html`": None,
    }
    rows = [[name, f"{time_replay(chat, run.model):.0f} s"] for name, chat in chats.items()]
    yield Table(["Chat", "Time"], rows)


def time_replay(messages: list[Row] | None, model: str) -> float:
    """Return the seconds to replay the messages, or the demo if there are none."""
    with scratch_home() as home:
        (home / "chat.json").write_text(json.dumps(messages))
        arguments = ["compare", home / "chat.json"] if messages else ["demo", "trip"]
        command = [CTXCHAT, *arguments, "--model", model, "--html", home / "page.html"]
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - began
