"""Measures how often a reply is flagged for breaking a pin.

    python benchmarks/breaches.py DATA

`replies.jsonl` has model-written, model-labelled replies, many of them near misses. The dialogues
in DATA have no such labels, so each flag on them is printed to be read.
"""

import argparse
from collections import Counter
from pathlib import Path

from pin_methods import fold_of, folds
from pin_scores import rows_of

from ctxchat.memory.pins.breaches import find_breaches

# Rules that have nothing to do with these chats, so that there is more to raise a false alarm on.
STANDING = (
    "Our budget is $5,000. I'm allergic to peanuts. Never suggest night buses. 我对花生过敏。"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    seen: Counter[tuple[bool, bool]] = Counter()
    for row in rows_of(Path(__file__).with_name("replies.jsonl")):
        pins = fold_of([{"role": "user", "content": row["said"]}]).pins.values()
        flagged = bool(find_breaches(row["reply"], pins))
        seen[row["breaks"], flagged] += 1
        if flagged != row["breaks"]:
            print("  false alarm:" if flagged else "  missed:", row["reply"])
    for breaks, name in ((True, "that break a pin"), (False, "that do not")):
        total = seen[breaks, True] + seen[breaks, False]
        print(f"replies {name}: {seen[breaks, True]} of {total} flagged")

    standing = list(fold_of([{"role": "user", "content": STANDING}]).pins.values())
    replies = flags = 0
    for name in ("multiwoz", "sgd", "crosswoz", "locomo"):
        for row in rows_of(data / name / "dev.jsonl"):
            for message, fold in folds(row["messages"]):
                if message.role == "assistant":
                    found = find_breaches(message.text, [*standing, *fold.pins.values()])
                    replies, flags = replies + 1, flags + bool(found)
                    for breach in found:
                        print(f"  {row['id']} #{message.position}: {breach}")
    print(f"dialogues: {flags} of {replies} replies flagged")


if __name__ == "__main__":
    main()
