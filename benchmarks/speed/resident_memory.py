"""Reads the memory of each process during 1,000 real turns of `auto`."""

import subprocess
from collections.abc import Iterator
from itertools import islice

import psutil

from benchmarks.run import Run
from benchmarks.scratch import scratch_home
from benchmarks.speed.made_up import questions_and_replies, remarks_and_replies
from benchmarks.speed.terminal import CTXCHAT
from benchmarks.table import Table

PROCESSES = ("The app", "The model", "The embedder and the reranker")
# A small model and a small prompt keep the run short.
OPTIONS = ("--model=smollm2-135m", "--set=max_reply=4", "--set=budget=512", "--json")


def measure(run: Run) -> Iterator[Table]:
    """Whether memory grows over a long chat."""
    read_at, columns = (5, 10) if run.quick else (100, 250, 500, 750, 999), []
    questions = islice(questions_and_replies(0), 0, None, 2)
    remarks = islice(remarks_and_replies(0), 0, None, 2)
    # One more turn follows the last reading, so that the processes are still there.
    turns = [next(remarks if n % 10 else questions) for n in range(read_at[-1] + 1)]
    with scratch_home() as home:
        (home / "turns").write_text("\n".join(turns))
        command = [CTXCHAT, "ask", "--each", home / "turns", *OPTIONS]
        with psutil.Popen(command, stdout=subprocess.PIPE) as app:
            for turn, _line in enumerate(app.stdout, start=1):
                if turn in read_at:
                    columns.append(
                        [round(p.memory_info().rss / 1e6) for p in (app, *app.children())]
                    )
    rows = list(zip(PROCESSES, *columns, strict=True))
    yield Table(["Resident MB at turn", *map(str, read_at)], rows)
