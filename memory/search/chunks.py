"""Cuts long messages into chunks that an embedder can read whole."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

CHUNK_BYTES = 400
"""This is about 100 of the default embedder's 128 tokens, in English and in Chinese alike."""
MAX_CHUNKS = 256
"""Of a message with more chunks or segments, the two ends are embedded. Keywords find the rest."""

_SENTENCE_BREAK = re.compile(r".*(?:\n|[.!?]\s|[。！？；])", re.S)
_WORD_BREAK = re.compile(r".*[\s，、]", re.S)


def chunks(text: str) -> list[str]:
    """Return slices that join up to the text. Each ends at a sentence or a word where it can."""
    cuts = [0]
    while cuts[-1] < len(text):
        start = cuts[-1]
        head = text[start : start + CHUNK_BYTES].encode()[:CHUNK_BYTES].decode(errors="ignore")
        middle = len(head) // 2
        boundary = _SENTENCE_BREAK.match(head, middle) or _WORD_BREAK.match(head, middle)
        is_last = start + len(head) == len(text)
        cuts.append(start + (boundary.end() if boundary and not is_last else len(head)))
    return [text[start:end] for start, end in pairwise(cuts)]


def embedded_chunks(text: str) -> list[str]:
    return both_ends(chunks(text))


def both_ends(parts: Sequence[T]) -> list[T]:
    """Return those of a message's parts that are embedded."""
    half = MAX_CHUNKS // 2
    return [*parts] if len(parts) <= MAX_CHUNKS else [*parts[:half], *parts[-half:]]
