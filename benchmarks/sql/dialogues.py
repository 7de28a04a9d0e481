"""Joins SQL dialogues into long chats, and words the messages that refer back to them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, zip_longest

from benchmarks.data import Row
from ctxchat.memory.language.text import STOP_WORDS

SETS = {"sparc": "SParC", "cosql": "CoSQL", "chase": "CHASE"}
BUDGET = 1024
WORDINGS = ("quoted", "in part")


def on_different_databases(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Yield, without end, groups of up to twelve dialogues that share no database."""
    rng, by_database = random.Random(0), defaultdict(list)
    for row in rows:
        by_database[row["db"]].append(row)
    while True:
        names = rng.sample(sorted(by_database), min(12, len(by_database)))
        yield [rng.choice(by_database[name]) for name in names]


def on_one_database(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Yield, without end, groups of up to six dialogues about the same database."""
    rng = random.Random(0)
    while True:
        database = rng.choice(rows).get("db")
        dialogues = [row for row in rows if row.get("db") == database]
        yield rng.sample(dialogues, min(len(dialogues), 6))


def exchanges_of(dialogues: Sequence[Row], *, interleaved: bool = False) -> list[Row]:
    """Return each exchange's `messages`, with the number of its `dialogue`."""
    by_dialogue = []
    for number, row in enumerate(dialogues):
        starts = [n for n, message in enumerate(row["messages"]) if message["role"] == "user"]
        spans = pairwise([*starts, None])
        by_dialogue.append(
            [{"dialogue": number, "messages": row["messages"][a:b]} for a, b in spans]
        )
    groups = zip_longest(*by_dialogue) if interleaved else by_dialogue
    return [exchange for group in groups for exchange in group if exchange]


def references_to(
    question: str, language: str, templates: Mapping[str, tuple[str, str]]
) -> dict[str, str]:
    """Return a message for each of `WORDINGS` that refers to the question.

    One quotes it. The other leaves out its stop words, and a third of the remaining words.
    """
    quoted, in_part = templates[language]
    bare, rng = question.lower().rstrip("?？.。 "), random.Random(question)
    if language == "zh":
        words = [bare[start : start + 3] for start in range(0, len(bare), 3)]
    else:
        words = [f"{word} " for word in bare.split() if word not in STOP_WORDS]
    lost = rng.sample(range(len(words)), len(words) // 3)
    rest = "".join(word for index, word in enumerate(words) if index not in lost)
    return {"quoted": quoted.format(question), "in part": in_part.format(rest.strip())}
