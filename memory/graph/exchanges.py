"""An exchange, which is a user's message with the replies to it, and what the graph reads in it."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ctxchat.memory.core.messages import Message
from ctxchat.memory.core.pin import Pin
from ctxchat.memory.core.protocols import Vectors
from ctxchat.memory.language.terms import keywords
from ctxchat.memory.language.text import STOP_WORDS, sentences, without_code
from ctxchat.memory.sql.anchors import Anchor
from ctxchat.memory.sql.find import replace_code

LONGEST_READ, MAX_ENTITIES = 4000, 8
KEYWORD_DIMENSIONS = 512
_NOT_A_SUBJECT = STOP_WORDS | set(
    "sql select join group order desc asc limit count distinct t1 t2 t3".split()  # noqa: SIM905
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+(?: [A-Z]\w+){0,2}|\b[a-zA-Z]\w*_\w+|(?<=《)[^》\n]{1,30}")


@dataclass(frozen=True)
class Exchange:
    messages: Sequence[Message]
    """Its messages that have text. The first is the user's, except perhaps at a chat's start."""
    anchors: Sequence[Anchor] = ()
    pins: Sequence[Pin] = ()
    """The pins that the user's message set."""

    @property
    def question(self) -> str:
        return self.messages[0].text[:LONGEST_READ]

    @cached_property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(t for anchor in self.anchors for t in anchor.code.tables))

    @cached_property
    def entities(self) -> dict[str, str]:
        """Its tables, proper names and identifiers as they were written, by their lower case."""
        texts = (replace_code(message.text[:LONGEST_READ], "\n") for message in self.messages)
        prose = (sentence for text in texts for sentence in sentences(without_code(text)))
        names = [*self.tables, *(name for sentence in prose for name in _NAME.findall(sentence))]
        by_key = {name.casefold(): name for name in names if name.casefold() not in STOP_WORDS}
        return dict(islice(by_key.items(), MAX_ENTITIES))


def group_by_exchange(messages: Sequence[Message]) -> Iterator[list[Message]]:
    group: list[Message] = []
    for message in (message for message in messages if message.text):
        if group and message.role == "user":
            yield group
            group = []
        group.append(message)
    if group:
        yield group


def exchange_vector(texts: Sequence[str], embedded: Sequence[Vectors]) -> Vectors:
    """Return the texts' hashed keywords, followed by their embedding if there is one."""
    terms = Counter(t for text in texts for t in keywords(text[:LONGEST_READ], _NOT_A_SUBJECT))
    hashed = np.zeros(KEYWORD_DIMENSIONS, np.float32)
    for term, count in terms.items():
        # Each term goes to several dimensions, so two that collide in one still mostly differ.
        codes = np.frombuffer(hashlib.blake2b(term.encode(), digest_size=16).digest(), "<i2")
        np.add.at(hashed, codes % KEYWORD_DIMENSIONS, (1 + math.log(count)) * np.sign(codes))
    meaning = [np.sum([rows.mean(axis=0) for rows in embedded], axis=0)] if embedded else []
    halves = [half / max(float(np.linalg.norm(half)), 1e-6) for half in (hashed, *meaning)]
    return np.concatenate(halves, dtype=np.float32)
