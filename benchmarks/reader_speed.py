"""Times the reader, and measures the process that it shares with the embedder and the reranker.

python benchmarks/reader_speed.py DATA
"""

import argparse
import time
from pathlib import Path
from statistics import median, quantiles

import psutil
from contenders import scratch_assistant, store
from pin_scores import rows_of

from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.facts.reader.statement import Passage
from ctxchat.memory.language.text import sentences

CHATS_JOINED = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    chats = rows_of(parser.parse_args().data / "wild" / "dev.jsonl")[-CHATS_JOINED:]
    with scratch_assistant("smollm2-135m") as assistant:
        workspace, began = assistant.workspace, time.perf_counter()
        workspace.embedders.reader().read(Passage("Our budget is $3,000."), UNWATCHED.check)
        print(f"ready in {time.perf_counter() - began:.1f} s")

        chat = store(workspace, [message for row in chats for message in row["messages"]], {})
        history, everything, of_three = workspace.history(chat), [], []
        for message in (message for message in history if message.role == "user"):
            began = time.perf_counter()
            workspace.pins.dictionary(chat, history[: message.position])
            everything.append(1000 * (time.perf_counter() - began))
            if len(sentences(message.text)) == 3:
                of_three.append(everything[-1])
        for name, times in (("any message", everything), ("three sentences", of_three)):
            worst = quantiles(times, n=10)[-1]
            print(f"{name} ({len(times)}): median {median(times):.0f} ms, 90% {worst:.0f} ms")
        print(f"{len(history)} messages in {sum(everything) / 1000:.1f} s")

        assistant.digest(chat)
        embedder = workspace.embedders("default")
        embedder.rerank("Why?", [message.text for message in history[:20]], UNWATCHED.check)
        memory = psutil.Process(workspace.embedders.process.child.pid).memory_info().rss
        print(f"the process holds {memory / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
