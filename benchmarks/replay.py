"""Times `ctxchat compare` over 400 messages, with every strategy and no answers.

    python benchmarks/replay.py DATA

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
from pathlib import Path

from contenders import locomo
from speed import sentences

LENGTH = 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="smollm2-360m")
    options = parser.parse_args()
    long_enough = [chat for chat in locomo(options.data) if len(chat["messages"]) >= LENGTH]
    chats = {chat["id"]: chat["messages"] for chat in long_enough[:2]}
    turns = zip(itertools.cycle(("user", "assistant")), sentences(0))
    chats["questions that all look back"] = ({"role": r, "content": text} for r, text in turns)
    for name, messages in chats.items():
        with tempfile.TemporaryDirectory() as home:
            file = Path(home, "chat.json")
            file.write_text(json.dumps({"messages": list(itertools.islice(messages, LENGTH))}))
            command = [Path(sys.executable).with_name("ctxchat"), "compare", file]
            command += ["--model", options.model, "--html", Path(home, "page.html")]
            began, environment = time.perf_counter(), os.environ | {"CTXCHAT_HOME": home}
            subprocess.run(command, env=environment, check=True, capture_output=True)
            print(f"{name}: {time.perf_counter() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main()
