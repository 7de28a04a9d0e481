"""Measures llama.cpp under each choice of threads, batch size and flash attention."""

import itertools
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.run import Run
from benchmarks.table import Table
from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.runner import default_threads, load
from ctxchat.app.llm.wire import Runtime

PROMPT_TOKENS, FOLLOW_UP_TOKENS, GENERATED_TOKENS = 1024, 40, 48


def measure(run: Run) -> Iterator[Table]:
    """Tokens a second under each choice of threads, batch size and flash attention."""
    path, cores = locate(run.model)[1], default_threads()
    choices = [
        *(
            Runtime(threads=cores, batch=batch, flash_attention=flash)
            for flash, batch in itertools.product((False, True), (64, 256, 512))
        ),
        *(Runtime(threads=threads) for threads in (max(cores // 2, 1), cores * 2)),
    ]
    rounds, rows = defaultdict(list), []
    # The rounds are interleaved, so that a busy moment on the machine favours no choice.
    for _ in range(run.count(3, quick=1)):
        for runtime in choices[2::3] if run.quick else choices:
            rounds[runtime].append(speeds(path, runtime))
    for runtime, results in rounds.items():
        cold, follow_up, generation = map(statistics.median, zip(*results, strict=True))
        options = [runtime.threads, runtime.batch, "on" if runtime.flash_attention else "off"]
        rows.append([*options, round(cold), round(follow_up), f"{generation:.1f}"])
    header = ["Threads", "Batch", "Flash attention", "Cold prompt", "Follow-up", "Generation"]
    yield Table(header, rows)


def speeds(path: Path, runtime: Runtime) -> list[float]:
    """Return tokens a second: on a cold prompt, on a follow-up to it, and generating after both."""
    llama = load(path, runtime)
    ids = random.Random(0).choices(range(100, 20_000), k=PROMPT_TOKENS + FOLLOW_UP_TOKENS)
    llama.eval(ids[:8])  # This pages the weights in.
    llama.reset()
    one_by_one, results = [[token] for token in ids[:GENERATED_TOKENS]], []
    for batches in ([ids[:PROMPT_TOKENS]], [ids[PROMPT_TOKENS:]], one_by_one):
        began = time.perf_counter()
        for batch in batches:
            llama.eval(batch)
        results.append(sum(map(len, batches)) / (time.perf_counter() - began))
    llama.close()
    return results
