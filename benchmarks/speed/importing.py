"""Times `ctxchat import` on a made-up ChatGPT export."""

import json
import random
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import questions_and_replies
from benchmarks.speed.terminal import CTXCHAT
from benchmarks.table import Table
from ctxchat.app.chat.workspace import Workspace


def measure(run: Run) -> Iterator[Table]:
    """The time and memory to import a large ChatGPT export."""
    rows = []
    for megabytes in (1,) if run.quick else (10, 100):
        with scratch_home() as home:
            export = home / "conversations.json"
            export.write_text(chatgpt_export(megabytes * 10**6))
            (seconds, peak), (again, _) = time_import(export), time_import(export)
            with closing(Workspace()) as workspace:
                (count,) = workspace.db.row("SELECT count(*) FROM messages")
        label = f"{megabytes} MB, {count:,} messages"
        rows.append([label, f"{seconds:.1f} s", f"{peak:.0f} MB", f"{again:.1f} s"])
    yield Table(["A ChatGPT export", "Import", "Peak memory", "The same file again"], rows)


def time_import(export: Path) -> tuple[float, float]:
    """Return the seconds that the import took, and its peak of resident megabytes."""
    began, peak, quiet = time.perf_counter(), 0.0, subprocess.DEVNULL
    with psutil.Popen([CTXCHAT, "import", export], stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss / 1e6)
            time.sleep(0.05)
    return time.perf_counter() - began, peak


def chatgpt_export(size: int) -> str:
    """Return about `size` bytes of JSON, half of which is message text, as in a real export."""
    rng, texts, conversations = random.Random(0), questions_and_replies(0), []
    while size > 0:
        id_, mapping = len(conversations), {}
        for n in range(length := rng.randrange(2, 60, 2)):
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
    return f"[{','.join(conversations)}]"
