"""Fits the weights that decide whether a statement ends a fact, and prints them.

    python training/fit_changes.py

It folds the dialogues that the network was not trained on, and learns from the candidates that
the fold meets in them. The result goes into memory/facts/changes.py.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from dialogues import Dialogue, Mark, Turn
from examples import load_dialogues
from sklearn.linear_model import LogisticRegression
from sklearn.utils import compute_sample_weight
from tqdm import tqdm

from ctxchat.memory.core.downloads import embedder_download
from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.progress import UNWATCHED
from ctxchat.memory.facts import fold
from ctxchat.memory.facts.changes import Candidate, Evidence, evidence_for
from ctxchat.memory.facts.effects import Effect, decide
from ctxchat.memory.facts.fact import Fact
from ctxchat.memory.facts.reader.labels import Relation
from ctxchat.memory.facts.reader.learned import LearnedReader
from ctxchat.memory.facts.reader.readings import passage_of, statements_in
from ctxchat.memory.facts.reader.statement import Pair
from ctxchat.memory.facts.state import Facts

LONG_TURNS = 14
"""A dialogue with this many messages counts as long."""
JOINED, SITTINGS = 8, 3
"""A joined chat has so many long dialogues, and comes back to each in so many sittings."""
MIN_OVERLAP = 0.3
"""A statement stands for a labelled one if they share this much of the shorter."""
SOME_TIME = "2026-03-10T12:00:00"

Chat = list[tuple[Dialogue, Turn]]


class Example(NamedTuple):
    new: Fact
    candidates: Sequence[Candidate]
    are_ended: list[bool | None]
    """For each candidate, what `is_ended` says."""


class ExampleCollector:
    """Folds chats with the real network, whose answers it keeps for the dialogues that recur."""

    def __init__(self) -> None:
        reader = LearnedReader(embedder_download())
        self.read = cache(lambda passage: statements_in(passage, reader, UNWATCHED))
        self.relate = cache(lambda pair: reader.relate([pair], UNWATCHED.check)[0])

    def examples(self, chat: Chat) -> list[Example]:
        found: list[Example] = []

        def record(new: Fact, candidates: Sequence[Candidate]) -> Effect:
            effect = decide(new, candidates)
            if not effect.repeated and new.statement.kind != "forget":
                labels = [is_ended(chat, candidate.fact, new) for candidate in candidates]
                found.append(Example(new, candidates, labels))
            return effect

        def relate(pairs: Sequence[Pair]) -> list[Relation]:
            return [*map(self.relate, pairs)]

        facts, history = Facts(), messages_of(chat)
        with patch.object(fold, "decide", record):
            for message in history:
                is_reply = message.role == "assistant"
                statements = [] if is_reply else self.read(passage_of(message, history))
                fold.apply_message(facts, "chat", message, statements, relate)
        return found


def chats(dialogues: Sequence[Dialogue]) -> Iterator[Chat]:
    """Yield each dialogue alone, and then the long ones joined into chats on several subjects."""
    alone = [[(dialogue, turn) for turn in dialogue.turns] for dialogue in dialogues]
    yield from alone
    long = [chat for chat in alone if len(chat) >= LONG_TURNS]
    random.Random(0).shuffle(long)
    for start in range(0, len(long), JOINED):
        rounds = zip_longest(*map(sittings, long[start : start + JOINED]), fillvalue=[])
        yield [turn for round_ in rounds for sitting in round_ for turn in sitting]


def sittings(chat: Chat) -> list[Chat]:
    size = -(-len(chat) // SITTINGS)
    return [chat[start : start + size] for start in range(0, len(chat), size)]


def messages_of(chat: Chat) -> list[Message]:
    roles = {"user": "user", "assistant": "assistant", "record": "tool"}
    return [
        Message(n, n - 1 or None, n, roles[turn.role], turn.text, "complete", SOME_TIME)
        for n, (_, turn) in enumerate(chat, start=1)
    ]


def is_ended(chat: Chat, old: Fact, new: Fact) -> bool | None:
    """Whether the labels say that the new fact leaves nothing of the old one.

    The answer is None if it does not matter: the old words have no label, or had ended anyway.
    """
    (dialogue, old_marks), (new_dialogue, new_marks) = marks_of(chat, old), marks_of(chat, new)
    old_ids = {mark.id for mark in old_marks}
    if old_ids and dialogue is new_dialogue and old_ids <= ended_by(new_marks, dialogue):
        return True
    assert new.message
    turns = (turn for own, turn in chat[: new.message.position] if own is dialogue)
    so_far = [mark for turn in turns for mark in turn.marks]
    return None if old_ids <= ended_by(so_far, dialogue) else False


def ended_by(marks: Sequence[Mark], dialogue: Dialogue) -> set[str]:
    """Return the ids that the marks end, and those of their repeats, which the fold can miss."""
    ended = {id_ for mark in marks for id_, how in mark.links.items() if how != "repeats"}
    for mark in (mark for turn in dialogue.turns for mark in turn.marks):
        if any(how == "repeats" and id_ in ended for id_, how in mark.links.items()):
            ended.add(mark.id)
    return ended


def marks_of(chat: Chat, fact: Fact) -> tuple[Dialogue, list[Mark]]:
    assert fact.message
    (dialogue, turn), said = chat[fact.message.position - 1], fact.statement

    def overlaps(mark: Mark) -> bool:
        shared = min(mark.end, said.end) - max(mark.start, said.start)
        return shared > MIN_OVERLAP * min(mark.end - mark.start, len(said.words))

    return dialogue, [*filter(overlaps, turn.marks)]


def fit(examples: Sequence[tuple[Chat, Example]]) -> LogisticRegression:
    """Short chats count as much as long ones, which have far more candidates."""
    rows = [
        (evidence, label, len(chat) >= LONG_TURNS)
        for chat, (new, candidates, are_ended) in examples
        for evidence, label in zip(evidence_for(new, candidates), are_ended, strict=True)
        if label is not None
    ]
    features, labels, are_long = zip(*rows, strict=True)
    weights = compute_sample_weight("balanced", are_long)
    return LogisticRegression(max_iter=1000).fit(np.array(features, float), labels, weights)


def main() -> None:
    collector, all_chats = ExampleCollector(), tqdm([*chats(load_dialogues()[1])], disable=None)
    model = fit([(chat, example) for chat in all_chats for example in collector.examples(chat)])
    print(model.intercept_.round(2), Evidence(*model.coef_[0].round(2).tolist()))


if __name__ == "__main__":
    main()
