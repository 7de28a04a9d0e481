"""Long messages in pieces that an embedder can read whole."""

import re
from itertools import pairwise

CHUNK_BYTES = 400
"""About 100 of the default embedder's 128 tokens, in English and in Chinese alike."""
MOST_CHUNKS = 256
"""Of one message. Beyond them its two ends are embedded, and the middle is found by keyword."""

_SENTENCE_BREAK = re.compile(r".*(?:\n|[.!?]\s|[。！？；])", re.S)
_WORD_BREAK = re.compile(r".*[\s，、]", re.S)


def chunks(text: str) -> list[str]:
    """Slices that join up to the text. Each ends at a sentence or a word where it can."""
    cuts = [0]
    while cuts[-1] < len(text):
        start = cuts[-1]
        head = text[start : start + CHUNK_BYTES].encode()[:CHUNK_BYTES].decode(errors="ignore")
        middle = len(head) // 2
        found = _SENTENCE_BREAK.match(head, middle) or _WORD_BREAK.match(head, middle)
        is_last = start + len(head) == len(text)
        cuts.append(start + (found.end() if found and not is_last else len(head)))
    return [text[start:end] for start, end in pairwise(cuts)]


def embedded_chunks(text: str) -> list[str]:
    found, half = chunks(text), MOST_CHUNKS // 2
    return found if len(found) <= MOST_CHUNKS else found[:half] + found[-half:]
