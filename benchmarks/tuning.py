"""Measures llama.cpp under each choice of threads, batch size and flash attention.

    python benchmarks/tuning.py [--model smollm2-360m] [--rounds 3]

Rounds are interleaved, so that a busy moment on the machine does not favour one choice.
"""

import argparse
import itertools
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

from ctxchat.app.llm.discover import locate
from ctxchat.app.llm.runner import default_threads, load
from ctxchat.app.llm.wire import Runtime

PROMPT, FOLLOW_UP, GENERATED = 1024, 40, 48


def measure(path: Path, runtime: Runtime) -> tuple[float, ...]:
    """Tokens a second: on a cold prompt, on a follow-up to it, and generating after both."""
    llama = load(path, runtime)
    ids = random.Random(0).choices(range(100, 20_000), k=PROMPT + FOLLOW_UP)
    llama.eval(ids[:8])  # Pages the weights in.
    llama.reset()
    speeds = []
    for steps in ([ids[:PROMPT]], [ids[PROMPT:]], [[token] for token in ids[:GENERATED]]):
        began = time.perf_counter()
        for step in steps:
            llama.eval(step)
        speeds.append(sum(map(len, steps)) / (time.perf_counter() - began))
    llama.close()
    return tuple(speeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    path, cores = locate(options.model)[1], default_threads()
    choices = [
        *(
            Runtime(threads=cores, batch=batch, flash_attention=flash)
            for batch, flash in itertools.product((64, 256, 512), (False, True))
        ),
        *(Runtime(threads=threads) for threads in (max(cores // 2, 1), cores * 2)),
    ]
    speeds = defaultdict(list)
    for _, runtime in itertools.product(range(options.rounds), choices):
        speeds[runtime].append(measure(path, runtime))
    print("| Threads | Batch | Flash attention | Cold prompt | Follow-up | Generation |")
    print("|---|---|---|---|---|---|")
    for runtime, rows in speeds.items():
        medians = " | ".join(f"{statistics.median(c):.1f}" for c in zip(*rows, strict=True))
        flash = "on" if runtime.flash_attention else "off"
        print(f"| {runtime.threads} | {runtime.batch} | {flash} | {medians} |")


if __name__ == "__main__":
    main()
