"""Measures how often a reply is flagged for breaking a pin.

    python benchmarks/breaches.py DATA

`replies.jsonl` has model-written, model-labelled replies, many of them near misses. The dialogues
in DATA have no such labels, so each flag on them is printed to be read.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from contenders import scratch_assistant, store
from pin_scores import Row, rows_of

from ctxchat.app.chat.workspace import Workspace
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.facts.pins.breaches import find_breaches

# Rules that have nothing to do with these chats, so that there is more to raise a false alarm on.
STANDING = (
    "Our budget is $5,000. I'm allergic to peanuts. Never suggest night buses. 我对花生过敏。"
)
MOST_DIALOGUES = 40


def pins_after(workspace: Workspace, messages: Sequence[Row]) -> Sequence[Pin]:
    return workspace.dictionary(store(workspace, messages, {})).pins


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    with scratch_assistant("smollm2-135m") as assistant:
        measure(assistant.workspace, data)


def measure(workspace: Workspace, data: Path) -> None:
    seen: Counter[tuple[bool, bool]] = Counter()
    for row in rows_of(Path(__file__).with_name("replies.jsonl")):
        pins = pins_after(workspace, [{"role": "user", "content": row["said"]}])
        flagged = bool(find_breaches(row["reply"], pins))
        seen[row["breaks"], flagged] += 1
        if flagged != row["breaks"]:
            print("  false alarm:" if flagged else "  missed:", row["reply"])
    for breaks, name in ((True, "that break a pin"), (False, "that do not")):
        total = seen[breaks, True] + seen[breaks, False]
        print(f"replies {name}: {seen[breaks, True]} of {total} flagged")

    standing = pins_after(workspace, [{"role": "user", "content": STANDING}])
    replies = flags = 0
    for name in ("multiwoz", "sgd", "crosswoz"):
        for row in rows_of(data / name / "dev.jsonl")[:MOST_DIALOGUES]:
            history = workspace.history(chat := store(workspace, row["messages"], {}))
            for message in history:
                if message.role == "assistant":
                    own = workspace.pins.dictionary(chat, history[: message.position]).pins
                    found = find_breaches(message.text, [*standing, *own])
                    replies, flags = replies + 1, flags + bool(found)
                    for breach in found:
                        print(f"  {row['id']} #{message.position}: {breach}")
    print(f"dialogues: {flags} of {replies} replies flagged")


if __name__ == "__main__":
    main()
