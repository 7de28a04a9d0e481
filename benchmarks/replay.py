"""Times `ctxchat compare` over 400 messages, with every strategy and no answers.

    python benchmarks/replay.py DATA [demo] [locomo] [sgd] [questions]

The command runs on a file, so nothing is cached and the embedder's start is inside the time.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from contenders import locomo
from pin_scores import Row, rows_of
from speed import sentences

LENGTH = 400


def chats(data: Path) -> dict[str, Iterable[Row]]:
    chatty = next(chat for chat in locomo(data) if len(chat["messages"]) >= LENGTH)
    tasks = rows_of(data / "sgd" / "dev.jsonl")
    turns = zip(itertools.cycle(("user", "assistant")), sentences(0))
    return {
        "locomo": chatty["messages"],
        "sgd": (message for dialogue in tasks for message in dialogue["messages"]),
        # Each is like many before it, so `auto` runs its reranker at every turn.
        "questions": ({"role": role, "content": text} for role, text in turns),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="*", default=["demo", "locomo", "sgd", "questions"])
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    for name in options.names:
        with tempfile.TemporaryDirectory() as home:
            arguments = ["demo", "trip"]
            if name != "demo":
                messages = list(itertools.islice(chats(options.data)[name], LENGTH))
                Path(home, "chat.json").write_text(json.dumps(messages))
                arguments = ["compare", f"{home}/chat.json"]
            command = [Path(sys.executable).with_name("ctxchat"), *arguments]
            command += ["--model", options.model, "--html", f"{home}/page.html"]
            began, environment = time.perf_counter(), os.environ | {"CTXCHAT_HOME": home}
            subprocess.run(command, env=environment, check=True, capture_output=True)
            print(f"{name}: {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
